"""OnlineGLM with its intervals, beside scikit-learn's single pass and statsmodels's batch fit."""

from functools import partial

import finetti as ft
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import SGDClassifier
from timing import race

FAMILIES = {
    "logistic": sm.families.Binomial(),
    "gaussian": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
}


def data(family, rows, columns, intercept=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    mean = FAMILIES[family].fitted(intercept + X @ rng.normal(size=columns) / np.sqrt(columns))
    if family == "logistic":
        return X, rng.binomial(1, mean)
    return X, rng.normal(mean) if family == "gaussian" else rng.poisson(mean)


def ours(family, X, y):
    return ft.OnlineGLM(family).fit(X, y).posterior(rng=0).interval()


def one_pass(X, y):
    return SGDClassifier(loss="log_loss").partial_fit(X, y, classes=[0, 1])


def batch(family, X, y):
    return sm.GLM(y, sm.add_constant(X), FAMILIES[family]).fit(cov_type="HC0").conf_int()


def in_chunks(learn, X, y, size):
    for first in range(0, len(y), size):
        learn(X[first : first + size], y[first : first + size])


def rows():
    for name, shape, intercept, target in (
        ("n = 10⁵, d = 10", (10**5, 10), 0, 2),
        ("n = 10⁶, d = 10", (10**6, 10), 0, 2),
        ("n = 10⁵, d = 10, 3% events", (10**5, 10), -4, 2),
    ):
        X, y = data("logistic", *shape, intercept)
        call, peer = partial(ours, "logistic", X, y), partial(one_pass, X, y)
        name = f"online logistic regression with intervals, {name}"
        yield race(name, call, "scikit-learn partial_fit, no intervals", peer, target)
    X, y = data("logistic", 10**4, 10)
    yield race(
        "logistic regression in 100 chunks of 100 rows, d = 10",
        lambda: in_chunks(ft.OnlineGLM("logistic").partial_fit, X, y, 100),
        "scikit-learn partial_fit",
        lambda: in_chunks(
            partial(SGDClassifier("log_loss").partial_fit, classes=[0, 1]), X, y, 100
        ),
        2,
    )
    for family, count, columns in (
        ("logistic", 500, 4),
        ("logistic", 20_000, 100),
        ("gaussian", 10**5, 10),
        ("poisson", 10**5, 10),
    ):
        X, y = data(family, count, columns)
        name = f"{family} regression with intervals, n = {count:,}, d = {columns}"
        yield race(
            name, partial(ours, family, X, y), "statsmodels", partial(batch, family, X, y), 2
        )
