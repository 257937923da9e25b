"""Coverage of the urns at n = 500, with default settings."""

from functools import cache, partial

import finetti as ft
import numpy as np
from coverage_study import Study, covers
from scipy import stats

SIZE = 500
LEVELS = [0.1, 0.5, 0.9, 0.95]


@cache
def truths():
    bumps = [stats.Normal(mu=-2, sigma=1), stats.Normal(mu=2, sigma=0.7)]
    return {
        "normal": stats.Normal(),
        "exponential": stats.make_distribution(stats.gamma)(a=1),
        "t(5)": stats.make_distribution(stats.t)(df=5),
        "two bumps": stats.Mixture(bumps, weights=[0.6, 0.4]),
        "lognormal": stats.exp(stats.Normal()),
    }


@cache
def facts(name):
    """The mean, the quantiles, and for each band its grid and true cdf."""
    truth = truths()[name]
    bands = {}
    for tail in 0.01, 0.001:
        grid = np.linspace(*truth.icdf([tail, 1 - tail]), 100)
        bands[f"band, {100 * tail:g}% to {100 - 100 * tail:g}%"] = grid, truth.cdf(grid)
    return truth.mean(), truth.icdf(LEVELS), bands


def column_trial(make, name, rng):
    mean, quantiles, bands = facts(name)
    targets = {"mean": ft.Mean(), "q": ft.Quantile(LEVELS)}
    targets |= {label: ft.Cdf(grid) for label, (grid, _) in bands.items()}
    post = make().fit(truths()[name].sample(SIZE, rng=rng)).posterior(targets, rng=rng, threads=1)
    result = {"mean": covers(post["mean"].interval(), mean)}
    for level, quantile in zip(LEVELS, quantiles, strict=True):
        result[f"q = {level}"] = covers(post["q"][level].interval(), quantile)
    return result | {label: covers(post[label].band(), cdf) for label, (_, cdf) in bands.items()}


@cache
def dirichlet_process():
    return ft.DirichletProcess(1, stats.norm(0, 2))


def skewed_trial(paying, rng):
    x = rng.lognormal(size=SIZE) * (rng.random(SIZE) < paying)
    truth, rule = paying * np.exp(0.5), ft.BayesianBootstrap().fit(x)
    post = rule.posterior(ft.Mean(), rng=rng, threads=1)
    peer = partial(stats.bootstrap, (x,), np.mean, rng=rng)
    bca = peer(n_resamples=4000, batch=200)
    percentile = peer(n_resamples=0, method="percentile", bootstrap_result=bca)
    return {
        "finetti": covers(post.interval(), truth),
        "SciPy BCa": covers(bca.confidence_interval, truth),
        "SciPy percentile": covers(percentile.confidence_interval, truth),
    }


def arms_trial(name, rng):
    """Two arms of one law, drawn with one seed, and two columns of one fit in separate calls."""
    seed, (_, quantiles, _) = int(rng.integers(2**32)), facts(name)
    first, second = truths()[name].sample((2, SIZE), rng=rng)
    targets = {
        "mean": ft.Mean(),
        "median": ft.Quantile(0.5),
        "cdf": ft.Cdf(np.linspace(*quantiles[[0, -1]], 30)),
    }
    a, b = (
        ft.BayesianBootstrap().fit(x).posterior(targets, rng=seed, threads=1)
        for x in (first, second)
    )
    views = 1 + rng.poisson(5, SIZE)
    rule = ft.BayesianBootstrap().fit({"x": first, "views": views, "y": 2 * views + first * second})
    top, bottom = (rule.posterior(ft.Mean(each), rng=seed, threads=1) for each in ("y", "views"))
    return {
        "difference of means": covers((b - a)["mean"].interval(), 0),
        "difference of medians": covers((b - a)["median"].interval(), 0),
        "band for a difference of cdfs": covers((b - a)["cdf"].band(), 0),
        "ratio of paired means": covers((top / bottom).interval(), 2 + facts(name)[0] ** 2 / 6),
    }


def studies():
    for table, make in (
        ("Bayesian bootstrap", ft.BayesianBootstrap),
        ("Dirichlet process, concentration 1, base N(0, 2²)", dirichlet_process),
    ):
        for name in truths():
            yield Study(table, name, partial(column_trial, make, name))
    for name, paying in ("lognormal", 1.0), ("95% zeros, else lognormal", 0.05):
        yield Study("The mean of skewed data", name, partial(skewed_trial, paying))
    for name in "normal", "exponential":
        yield Study("Combined posteriors", name, partial(arms_trial, name))
