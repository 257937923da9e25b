"""Coverage of a user's rule, and of `from_updates` on scikit-learn's online learners."""

from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy.special import expit
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from speed_custom import Share

POINTS = np.array([[-1.0], [0.0], [1.0]])


def classes(rng):
    y = rng.random(4000) < 0.5
    return (rng.normal(y - 0.5)[:, None], y), expit(POINTS[:, 0])


def follow(learner, data, rng):
    model, rows = learner(), []
    for x, y in zip(*(np.split(each, 200) for each in data), strict=True):
        rows.append(model.partial_fit(x, y, classes=[False, True]).predict_proba(POINTS)[:, 1])
    return ft.from_updates(rows, draws=1, rng=rng)


def descent(power, step):
    return SGDClassifier(
        "log_loss",
        penalty=None,
        learning_rate="invscaling",
        eta0=step,
        power_t=power,
        shuffle=False,
    )


def cells(result):
    return {f"x = {x:g}": rate for x, rate in zip(POINTS[:, 0], result.rate, strict=True)}


def studies():
    design = {"rule": Share(), "truth": lambda rng: (rng.random(100) < 0.3, 0.3), "draws": 1000}
    table = "The `Share` of the guide, n = 100"
    yield Study(table, "p = 0.3", design, lambda result: {"p": result.rate}, share=0.25)
    table = "`from_updates` of a class's probability, 200 batches of 20"
    for name, learner in {
        "`GaussianNB`": GaussianNB,
        "`SGDClassifier`, steps 1/t": partial(descent, 1, 1),
        "`SGDClassifier`, steps 1/t^0.85": partial(descent, 0.85, 1),
    }.items():
        design = {"rule": partial(follow, learner), "truth": classes}
        yield Study(table, name, design, cells, target=None, share=0.1)
