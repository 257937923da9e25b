"""Newton's rule beside a NumPy loop, and the default Mixture beside EM in NumPy."""

from functools import partial

import finetti as ft
import numpy as np
from timing import race


def numpy_newton(x, grid):
    mixing = np.full(grid.size, 1 / grid.size)
    for i, value in enumerate(x):
        posterior = mixing * np.exp(-0.5 * (value - grid) ** 2)
        mixing += (posterior / posterior.sum() - mixing) / (i + 2)
    return mixing


def our_newton(x, grid):
    return ft.Mixture("normal", grid, "newton").fit(x).mixing_


def numpy_em(x, draws):
    """The Bayesian bootstrap of 200 bins, then 100 rounds of EM on 100 points, as matrices."""
    counts, edges = np.histogram(x, 200)
    middles, grid = (edges[:-1] + edges[1:]) / 2, np.linspace(x.min(), x.max(), 100)
    kernel = np.exp(-0.5 * (middles[:, None] - grid) ** 2)
    weights = np.random.default_rng(0).standard_gamma(counts, (draws, 200))
    mixing = np.ones((draws, 100))
    for _ in range(100):
        mixing *= weights / (mixing @ kernel.T) @ kernel
    return mixing / mixing.sum(axis=1, keepdims=True) @ kernel.T


def our_default(x, **options):
    return ft.Mixture(**options).fit(x).posterior(rng=0)


def rows():
    rng = np.random.default_rng(0)
    for n, points, target in (10**4, 200, 20), (10**3, 50, None), (10**4, 2000, None):
        given = rng.normal(size=n), np.linspace(-5, 5, points)
        name = f'Mixture(step="newton"), n = {n:,}, {points} points'
        ours, theirs = partial(our_newton, *given), partial(numpy_newton, *given)
        yield race(name, ours, "NumPy, one step at a time", theirs, target)
    for n, name, options in (
        (500, "scale 1", {"scale": 1}),
        (10**4, "scale 1", {"scale": 1}),
        (10**4, "learned scales", {}),
    ):
        x = rng.normal(rng.choice([-2, 2], n))
        name = f"Mixture, {name}, fit and 4000 densities, n = {n:,}"
        ours, theirs = partial(our_default, x, **options), partial(numpy_em, x, 400)
        yield race(name, ours, "NumPy, 100 rounds of EM", theirs, scale=10)
