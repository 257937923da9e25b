"""The species rules beside Numba and preseqR. Needs `pip install numba`, and R with preseqR.

`RSCRIPT` names the Rscript to use. A baseline that is missing is left out.
"""

import os
import shutil
import subprocess
from importlib.util import find_spec

import finetti as ft
import numpy as np
from timing import Row, best, duration, race

PATHS, STEPS, SIZE = 1000, 10_000, 10**6
PRESEQ = """
suppressMessages(library(preseqR))
spectrum <- as.matrix(read.table(file("stdin")))
once <- function() {
  fit <- ds.rSAC.bootstrap(spectrum)
  c(fit$lb(2), fit$ub(2))
}
cat(min(replicate(3, system.time(once())[["elapsed"]])))
"""


def numba_urn():
    import numba

    @numba.njit(parallel=True)
    def walk(discount, concentration, paths, steps):
        out = np.empty((paths, steps), np.int64)
        for path in numba.prange(paths):
            repeats, count, blocks = np.empty(steps, np.int32), 0, 1
            out[path, 0] = 0
            for step in range(1, steps):
                position = np.random.random() * (concentration + step)  # noqa: NPY002
                if position >= step - discount * blocks:
                    species, blocks = blocks, blocks + 1
                else:
                    if position < count:
                        species = repeats[int(position)]
                    else:
                        species = int((position - count) / (1 - discount))
                    repeats[count], count = species, count + 1
                out[path, step] = species
        return out

    return walk


def preseq_seconds(counts):
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if rscript is None:
        return None
    table = "\n".join(
        f"{r} {f}" for r, f in zip(*np.unique(counts, return_counts=True), strict=True)
    )
    done = subprocess.run([rscript, "-e", PRESEQ], input=table, capture_output=True, text=True)
    return float(done.stdout) if done.returncode == 0 else None


def forecast(horizon, target=None, **data):
    def call():
        rule = ft.Species().fit(**data)
        return rule.posterior(target or ft.NewSpecies(), horizon=horizon, rng=0).interval()

    return call


def alone(workload, call):
    return Row(workload, duration(best(call, budget=0.2)[0]), "", "")


def rows():
    rng = np.random.default_rng(0)
    if find_spec("numba"):
        walk = numba_urn()
        for discount, concentration in (0.5, 10.0), (0.8, 100.0), (0.1, 1.0):
            rule = ft.PitmanYor(discount, concentration)
            yield race(
                f"Pitman-Yor urn ({discount}, {concentration:g}), 1000 literal paths of 10⁴ steps",
                lambda rule=rule: rule.simulate(STEPS, paths=PATHS, rng=0),
                "Numba, parallel",
                lambda rule=rule: walk(rule.discount, rule.concentration, PATHS, STEPS),
                2,
            )
    endless = np.unique(rng.zipf(1.218, SIZE), return_counts=True)[1]
    shares = np.arange(1, 10**6 + 1) ** -1.13
    finite = rng.multinomial(SIZE, shares / shares.sum())
    for name, counts in ("endless Zipf", endless), ("finite Zipf", finite[finite > 0]):
        workload = f"Species: fit and interval at 2n, n = 10⁶, k = {len(counts):,} ({name})"
        ours, theirs = best(forecast(SIZE, counts=counts), budget=0.5)[0], preseq_seconds(counts)
        if theirs is None:
            yield Row(workload, duration(ours), "", "")
        else:
            peer, ratio = f"preseqR: {duration(theirs)}", theirs / ours
            yield Row(workload, duration(ours), peer, f"{ratio:.1f}×", "10×", ratio >= 10)
    billion = {size: int(6e7 * size**-1.8) for size in range(1, 10**4)}
    small = np.unique(rng.zipf(1.6, 50), return_counts=True)[1]
    yield alone("the same from a spectrum, n = 1.6 × 10⁹", forecast(10**9, spectrum=billion))
    yield alone("the same, n = 50", forecast(50, counts=small))
    yield alone(
        "accumulation curve at 41 sizes, n = 10⁶", forecast(None, ft.Accumulation(), counts=endless)
    )
    yield alone("entropy, n = 10⁶", forecast(None, ft.Entropy(), counts=endless))
