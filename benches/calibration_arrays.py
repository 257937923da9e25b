"""Coverage of the block model, with default settings but 1000 draws."""

import warnings
from functools import cache, partial

import finetti as ft
import numpy as np
from coverage_study import Study

MOTIFS = ["edge", "wedge", "triangle", "four_cycle"]


def uneven_degrees(u, v):
    """Two communities, in each of which the busiest node has three times the quietest's edges."""
    same = (u < 0.5) == (v < 0.5)
    return np.where(same, 0.3, 0.06) * (0.5 + 2 * u % 1) * (0.5 + 2 * v % 1)


# Each graphon, how it is sampled, and its share of the repeats.
TRUTHS = {
    "three blocks": (
        ft.Graphon.blocks([[0.5, 0.1, 0.05], [0.1, 0.3, 0.15], [0.05, 0.15, 0.6]], [0.5, 0.3, 0.2]),
        {"n": 120},
        0.1,
    ),
    "(u + v)/2": (ft.Graphon(lambda u, v: (u + v) / 2), {"n": 120}, 0.1),
    "abs(u − v)": (ft.Graphon(lambda u, v: abs(u - v)), {"n": 120}, 0.1),
    "two communities, uneven degrees": (ft.Graphon(uneven_degrees), {"n": 240}, 0.04),
    "directed, logistic in 4(u − v)": (
        ft.Graphon(lambda u, v: 0.6 / (1 + np.exp(4 * (v - u)))),
        {"n": 240, "directed": True},
        0.04,
    ),
    "sparse, 0.3 exp(−6 abs(u − v))": (
        ft.Graphon(lambda u, v: 0.3 * np.exp(-6 * abs(u - v))),
        {"n": 400},
        0.04,
    ),
}


@cache
def densities(name):
    return {motif: TRUTHS[name][0].density(motif) for motif in MOTIFS}


def pairs_of(graph):
    return np.arange(graph.shape[0]).reshape(-1, 2)


def truth(name, rng):
    graphon, form, _ = TRUTHS[name]
    graph = graphon.sample(**form, rng=rng)
    return graph, densities(name) | {"pairs": graphon(*graph.latent[pairs_of(graph).T])}


def analysis(graph, rng):
    targets = {motif: ft.MotifDensity(motif) for motif in MOTIFS}
    targets["pairs"] = ft.EdgeProbability(pairs_of(graph))
    # Runs that warn are counted like the others.
    with warnings.catch_warnings(action="ignore", category=ft.ConvergenceWarning):
        model = ft.BlockModel().fit(graph, rng=rng, threads=1, progress=False)
        return model.posterior(targets, draws=1000, rng=rng, threads=1, progress=False)


def cells(result):
    rates = {f"{motif.replace('_', '-')} density": result[motif].rate for motif in MOTIFS}
    pairs = result["pairs"]
    edges = {"edge probability": pairs.rate.mean(), "its width": f"{pairs.width.mean():.3f}"}
    return {"samples": str(result.repeats)} | rates | edges


def studies():
    for name, (_, form, share) in TRUTHS.items():
        design = {"rule": analysis, "truth": partial(truth, name)}
        yield Study("BlockModel", f"{name}, {form['n']} nodes", design, cells, share=share)
