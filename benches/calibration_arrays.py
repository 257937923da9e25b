"""Coverage of the block model, with default settings but 1000 draws."""

import warnings
from functools import cache, partial

import finetti as ft
import numpy as np
from coverage_study import Study

SIZE = 120
PAIRS = np.arange(SIZE).reshape(-1, 2)
MOTIFS = ["edge", "wedge", "triangle", "four_cycle"]
TRUTHS = {
    "three blocks": ft.Graphon.blocks(
        [[0.5, 0.1, 0.05], [0.1, 0.3, 0.15], [0.05, 0.15, 0.6]], [0.5, 0.3, 0.2]
    ),
    "(u + v)/2": ft.Graphon.from_grid([[0, 0.5], [0.5, 1]], interpolate=True),
    "abs(u − v)": ft.Graphon(lambda u, v: abs(u - v)),
}


@cache
def densities(name):
    return {motif: TRUTHS[name].density(motif) for motif in MOTIFS}


def truth(name, rng):
    graph = TRUTHS[name].sample(SIZE, rng=rng)
    return graph, densities(name) | {"pairs": TRUTHS[name](*graph.latent[PAIRS.T])}


def analysis(graph, rng):
    targets = {motif: ft.MotifDensity(motif) for motif in MOTIFS}
    targets["pairs"] = ft.EdgeProbability(PAIRS)
    # Runs that warn are counted like the others.
    with warnings.catch_warnings(action="ignore", category=ft.ConvergenceWarning):
        model = ft.BlockModel().fit(graph, rng=rng, threads=1, progress=False)
        return model.posterior(targets, draws=1000, rng=rng, threads=1, progress=False)


def cells(result):
    rates = {f"{motif.replace('_', '-')} density": result[motif].rate for motif in MOTIFS}
    return rates | {"edge probability, mean of 60 pairs": result["pairs"].rate.mean()}


def studies():
    for name in TRUTHS:
        design = {"rule": analysis, "truth": partial(truth, name)}
        yield Study(f"BlockModel, {SIZE} nodes", name, design, cells, share=0.1)
