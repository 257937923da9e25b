"""Coverage of the urns at n = 500, with default settings."""

from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import stats

SIZE = 500
LEVELS = [0.1, 0.5, 0.9, 0.95]
BANDS = {"band, 1% to 99%": 0.01, "band, 0.1% to 99.9%": 0.001}
TRUTHS = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "t(5)": stats.t(5),
    "two bumps": stats.Mixture(
        [stats.Normal(mu=-2, sigma=1), stats.Normal(mu=2, sigma=0.7)], weights=[0.6, 0.4]
    ),
    "lognormal": stats.lognorm(1),
}


def column_design(rule, truth):
    quantile = truth.ppf if hasattr(truth, "ppf") else truth.icdf
    targets = {"mean": ft.Mean(), "q": ft.Quantile(LEVELS)}
    for name, tail in BANDS.items():
        targets[name] = ft.Cdf(np.linspace(*quantile([tail, 1 - tail]), 50))
    return {"rule": rule, "target": targets, "truth": truth, "n": SIZE}


def column_cells(result):
    cells = {"mean": result["mean"].rate}
    cells |= {f"q = {level}": rate for level, rate in zip(LEVELS, result["q"].rate, strict=True)}
    return cells | {name: result[name].band for name in BANDS}


def skewed(paying, rng):
    return rng.lognormal(size=SIZE) * (rng.random(SIZE) < paying), paying * np.exp(0.5)


def beside_scipy(x, rng):
    peer = partial(stats.bootstrap, (x,), np.mean, rng=rng)
    bca = peer(n_resamples=4000, batch=200)
    percentile = peer(n_resamples=0, method="percentile", bootstrap_result=bca)
    return {
        "finetti": ft.BayesianBootstrap().fit(x).posterior(ft.Mean(), rng=rng, threads=1),
        "SciPy BCa": tuple(bca.confidence_interval),
        "SciPy percentile": tuple(percentile.confidence_interval),
    }


def peer_cells(result):
    return {name: result[name].rate for name in ("finetti", "SciPy BCa", "SciPy percentile")}


def arms(truth, rng):
    """Two arms of one law, and a table of two columns whose means have a known ratio."""
    first, second = truth.rvs((2, SIZE), random_state=rng)
    views = 1 + rng.poisson(5, SIZE)
    table = {"views": views, "y": 2 * views + first * second}
    values = {"mean": 0, "median": 0, "cdf": 0, "ratio": 2 + truth.mean() ** 2 / 6}
    return (first, second, table, np.linspace(*truth.ppf([0.1, 0.95]), 30)), values


def with_one_seed(data, rng):
    *columns, table, grid = data
    options = {"rng": int(rng.integers(2**32)), "threads": 1}
    targets = {"mean": ft.Mean(), "median": ft.Quantile(0.5), "cdf": ft.Cdf(grid)}
    a, b = (ft.BayesianBootstrap().fit(x).posterior(targets, **options) for x in columns)
    rule, difference = ft.BayesianBootstrap().fit(table), b - a
    top, bottom = (rule.posterior(ft.Mean(each), **options) for each in ("y", "views"))
    return {name: difference[name] for name in targets} | {"ratio": top / bottom}


def arms_cells(result):
    return {
        "difference of means": result["mean"].rate,
        "difference of medians": result["median"].rate,
        "band for a difference of cdfs": result["cdf"].band,
        "ratio of paired means": result["ratio"].rate,
    }


def studies():
    process = ft.DirichletProcess(1, stats.norm(0, 2))
    for table, rule, share in (
        ("Bayesian bootstrap", ft.BayesianBootstrap(), 1),
        ("Dirichlet process, concentration 1, base N(0, 2²)", process, 0.5),
    ):
        for name, truth in TRUTHS.items():
            yield Study(table, name, column_design(rule, truth), column_cells, share=share)
    for name, paying in ("lognormal", 1.0), ("95% zeros, else lognormal", 0.05):
        design = {"rule": beside_scipy, "truth": partial(skewed, paying)}
        yield Study("The mean of skewed data", name, design, peer_cells)
    for name in "normal", "exponential":
        design = {"rule": with_one_seed, "truth": partial(arms, TRUTHS[name])}
        yield Study("Combined posteriors", name, design, arms_cells, share=0.5)
