"""The urns beside tuned NumPy and SciPy. Every timed call includes its fit."""

from concurrent.futures import ThreadPoolExecutor

import finetti as ft
import numpy as np
from scipy import stats
from timing import race

DRAWS = 4000


def stream(index=0):
    return np.random.Generator(np.random.SFC64(index))


def numpy_sums(columns):
    """Exponential weights times `columns`, on two threads, in blocks that stay in cache."""
    block = max(1, 100_000 // len(columns))

    def share(index):
        rng, weights = stream(index), np.empty((block, len(columns)))
        blocks = -(-DRAWS // (2 * block))
        return np.vstack([rng.standard_exponential(out=weights) @ columns for _ in range(blocks)])

    with ThreadPoolExecutor(2) as pool:
        return np.vstack(list(pool.map(share, range(2))))[:DRAWS]


def numpy_mean(x):
    sums = numpy_sums(np.column_stack([x, np.ones_like(x)]))
    return sums[:, 0] / sums[:, 1]


def numpy_median(x):
    return np.sort(x)[stream().binomial(x.size - 1, 0.5, DRAWS)]


def numpy_least_squares(rows):
    design = np.column_stack([np.ones(len(rows)), rows])
    first, second = np.triu_indices(design.shape[1])
    gram = np.empty((DRAWS, design.shape[1], design.shape[1]))
    gram[:, first, second] = gram[:, second, first] = numpy_sums(
        design[:, first] * design[:, second]
    )
    return np.linalg.solve(gram[:, :-1, :-1], gram[:, :-1, -1:])


def numpy_cdf(x, grid):
    cells = np.diff(np.searchsorted(np.sort(x), grid, "right"), prepend=0, append=len(x))
    return stream().dirichlet(cells + 1e-100, DRAWS).cumsum(axis=1)[:, :-1]


def numpy_walk(weights, steps):
    rng, white = stream(), np.full(DRAWS, float(weights[0]))
    for step in range(steps):
        white += rng.random(DRAWS) * (sum(weights) + step) < white
    return white


def scipy_bootstrap(x, statistic, draws):
    return stats.bootstrap(
        (x,),
        statistic,
        n_resamples=draws,
        batch=max(1, 10**6 // x.size),
        method="percentile",
        rng=0,
    )


def bootstrap(x, target):
    return lambda: ft.BayesianBootstrap().fit(x).posterior(target, rng=0)


def rows():
    rng = np.random.default_rng(0)
    small, large = rng.lognormal(size=10**4), rng.lognormal(size=10**6)
    table, grid = rng.normal(size=(10**4, 6)), np.linspace(0.1, 10, 200)
    target = 6 if ft.hardware().instructions == "AVX512" else 3

    name, mean = "bootstrap mean, n = 10⁴", bootstrap(small, ft.Mean())
    yield race(name, mean, "NumPy, 2 threads", lambda: numpy_mean(small), target)
    yield race(name, mean, "SciPy", lambda: scipy_bootstrap(small, np.mean, DRAWS))
    name, median = "bootstrap median, n = 10⁶", bootstrap(large, ft.Quantile(0.5))
    yield race(name, median, "NumPy, one sort", lambda: numpy_median(large), 1)
    yield race(
        name,
        median,
        "SciPy, 40 draws × 100",
        lambda: scipy_bootstrap(large, np.median, 40),
        1000,
        100,
    )
    yield race(
        "bootstrap least squares, n = 10⁴, 5 predictors",
        bootstrap(table, ft.LeastSquares(5)),
        "NumPy, 2 threads",
        lambda: numpy_least_squares(table),
    )
    for size, x in ("10⁴", small), ("10⁶", large):
        yield race(
            f"bootstrap cdf at 200 points, n = {size}",
            bootstrap(x, ft.Cdf(grid)),
            "NumPy, Dirichlet on the cells",
            lambda x=x: numpy_cdf(x, grid),
        )
    yield race(
        "Pólya urn, 5000 literal steps",
        lambda: ft.PolyaUrn([2, 3]).posterior(horizon=5000, method="simulate", rng=0),
        "NumPy",
        lambda: numpy_walk([2, 3], 5000),
    )
