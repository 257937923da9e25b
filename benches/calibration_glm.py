"""Coverage and width of OnlineGLM's coefficients, beside statsmodels's batch fit."""

from functools import partial

import finetti as ft
import numpy as np
import statsmodels.api as sm
from coverage_study import Study
from scipy.special import expit

PLAIN = np.array([0.5, 1, -1, 0.5, 0])
RARE = np.array([-4, 1, -1, 0.5, 0])
COUNTS = np.array([0.5, 0.5, -0.3, 0.2, 0])
UNITS = np.array([1e6, 1e-3, 1, 50])
PEERS = {
    "logistic": sm.families.Binomial(),
    "gaussian": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
}


def normal(n, rng):
    return rng.normal(size=(n, 4))


def awkward(n, rng):
    """Two correlated columns, a skewed one, and a category that one row in ten has."""
    first, second = rng.normal(size=(2, n))
    skewed, category = rng.exponential(size=n), rng.random(n) < 0.1
    return np.column_stack([first, 0.8 * first + 0.6 * second, skewed, category])


def coin(eta, X, rng):
    return rng.random(len(eta)) < expit(eta)


def overdispersed(eta, X, rng):
    return rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta)))


def counts(eta, X, rng):
    return rng.poisson(np.exp(eta))


def unequal(eta, X, rng):
    return rng.normal(eta, 0.2 + abs(X[:, 0]))


def heavy(eta, X, rng):
    return eta + rng.standard_t(3, len(X))


# The family, the coefficients, the covariates, the outcome, and the peer's covariance.
TRUTHS = {
    "logistic": ("logistic", PLAIN, normal, coin, "nonrobust"),
    "logistic, rare events": ("logistic", RARE, normal, coin, "nonrobust"),
    "logistic, awkward columns": ("logistic", PLAIN, awkward, coin, "nonrobust"),
    "normal": ("gaussian", PLAIN, normal, lambda eta, X, rng: rng.normal(eta), "nonrobust"),
    "normal, unequal variances": ("gaussian", PLAIN, normal, unequal, "HC0"),
    "t(3) noise, awkward columns": ("gaussian", PLAIN, awkward, heavy, "nonrobust"),
    "Poisson": ("poisson", COUNTS, normal, counts, "nonrobust"),
    "Poisson, rare events": ("poisson", RARE, normal, counts, "nonrobust"),
    "overdispersed counts": ("poisson", COUNTS, normal, overdispersed, "HC0"),
}


def sample(name, n, rng):
    _, coefficients, covariates, outcome, _ = TRUTHS[name]
    X = covariates(n, rng)
    y = outcome(coefficients[0] + X @ coefficients[1:], X, rng)
    if covariates is awkward:
        return (X * UNITS, y), coefficients / np.append(1, UNITS)
    return (X, y), coefficients


def beside_statsmodels(name, data, rng):
    family, *_, covariance = TRUTHS[name]
    X, y = data
    peer = sm.GLM(1.0 * y, sm.add_constant(X), PEERS[family]).fit(cov_type=covariance)
    post = ft.OnlineGLM(family).fit(X, y).posterior(rng=rng)
    return {"finetti": post.interval(), "statsmodels": tuple(peer.conf_int().T)}


def cells(result):
    ours, theirs = result["finetti"], result["statsmodels"]
    return {
        "lowest": ours.rate.min(),
        "highest": ours.rate.max(),
        "statsmodels": f"{theirs.rate.min():.1%} to {theirs.rate.max():.1%}",
        "largest ratio of widths": f"{(ours.width / theirs.width).max():.3f}",
    }


def gradient(data, rng):
    return ft.OnlineGLM("logistic", "gradient").fit(*data).posterior(method="gaussian").interval()


def studies():
    for n, share in (500, 1), (10**4, 0.5):
        for name in TRUTHS:
            design = {"rule": partial(beside_statsmodels, name), "truth": partial(sample, name, n)}
            yield Study(f"OnlineGLM's coefficients, n = {n:,}", name, design, cells, share=share)
    for n in 500, 10**4:
        design = {"rule": gradient, "truth": partial(sample, "logistic", n)}
        yield Study(
            'step="gradient", by Proposition 5.3',
            f"logistic, n = {n:,}",
            design,
            lambda result: {"lowest": result.rate.min(), "highest": result.rate.max()},
            target=None,
            share=0.25,
        )
