"""Every public call, with any one argument replaced by an awkward value."""

import copy
import dataclasses
import inspect
import signal
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import finetti as ft
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from own_rules import KnownShare
from scipy import sparse, stats
from tour import STOPS, call

REFUSALS = (ValueError, TypeError, MemoryError, KeyError)
SECONDS_OF_A_HANG = 60

# No size here is large and yet allowed, since that would be a long call and not a fault.
AWKWARD = [
    *(None, True, 0, 1, -1, 2.5, 1e-300, 1e-6, 1e13, 1e300, 2**64, np.nan, np.inf, -np.inf, 1j),
    *("", "text", b"ab", object(), len, {}, {"a": 1}, {1, 2}, (0, 0), (10**13, 2)),
    *([], [[]], [0], [1], [np.nan], [None, 1], [0, 0, 0], [-1, 2], [1e300, -1e300, 1]),
    *([1e-300, 3e-300, 2e-300], [10**13, 1], ["a", "b"], [[0, 0], [0, 0]], [[1, 2], [3, 4]]),
    *(np.ones((2, 2, 2)), pd.DataFrame(), pd.Series([1, None], dtype="Int64"), sparse.eye_array(2)),
    *([[1, 2], [3]], stats.cauchy(), stats.poisson(1), lambda *_: np.nan),
]  # fmt: skip

USUAL = {"rng": 0, "draws": 8, "steps": 3, "paths": 2, "count": 2, "progress": False, "repeats": 3}


class Site(NamedTuple):
    name: str
    # Makes the callable afresh, since a call may change its owner.
    function: Callable
    usual: dict
    # Puts what the call returned to use.
    then: Callable = lambda result: result

    def arguments(self):
        taken = inspect.signature(self.function()).parameters.values()
        return [each.name for each in taken if each.kind != each.VAR_KEYWORD]


def use(stop, rule):
    target, horizon = (stop.limits[0], None) if stop.limits else (stop.finite[0], 5)
    verbs = [
        partial(rule.posterior, draws=8, rng=0),
        partial(rule.posterior, target, draws=8, horizon=horizon, rng=0),
        partial(rule.simulate, 3, rng=0),
        partial(call, rule.predictive, USUAL | stop.arguments),
        rule.log_evidence,
        partial(repr, rule),
    ]
    return [attempt(verb) for verb in verbs]


def methods(name, make, usual):
    for method, _ in inspect.getmembers(type(make()), inspect.isfunction):
        if not method.startswith("_") and method not in (
            "start",
            "draw",
            "update",
            "law",
            "estimate",
        ):
            yield Site(f"{name}.{method}", lambda method=method: getattr(make(), method), usual)


def rule_sites(stop):
    def fit_and_use(rule):
        return [use(stop, rule), use(stop, call(rule.fit, USUAL | stop.sample()))]

    usual = USUAL | stop.sample() | stop.arguments
    if stop.kind is not KnownShare:
        yield Site(stop.name, lambda: stop.kind, stop.settings, fit_and_use)
    for site in methods(stop.name, lambda: copy.copy(stop.fitted()), usual):
        fits = site.name.endswith("fit")
        yield site._replace(usual=USUAL | stop.sample(), then=partial(use, stop)) if fits else site
    for targets, horizon in (stop.limits, None), (stop.finite, 5):
        ask = partial(stop.fitted().posterior, draws=8, horizon=horizon, rng=0)
        for target in targets:
            given = {each.name: getattr(target, each.name) for each in dataclasses.fields(target)}
            yield Site(f"{stop.name}: {type(target).__name__}", partial(type, target), given, ask)
    law = partial(call, stop.fitted().predictive, USUAL | stop.arguments)
    if isinstance(law(), ft.Predictive):
        yield from methods(f"{stop.name}.predictive()", law, {"x": 1, "q": 0.5})


def other_sites():
    post = ft.BayesianBootstrap().fit([1, 2, 4, 8]).posterior(ft.Quantile([0.3, 0.6]), rng=0)
    yield from methods("Posterior", lambda: post, {"f": np.sum})
    yield Site("Region.contains", lambda: post.region().contains, {})

    def sample(graphon):
        return [attempt(partial(graphon.sample, n, rng=0)) for n in (6, None)]

    half, square = (lambda u, v: (u + v) / 2), [[0.5, 0.1], [0.1, 0.4]]
    given = {"w": half, "values": square, "p": square, "weights": [1, 2, 1], "left": square}
    graphon, array = ft.Graphon(half), ft.ExchangeableArray(lambda a, b, c, d: a + b + c + d)
    yield Site("Graphon", lambda: ft.Graphon, given, sample)
    for name in "from_grid", "blocks", "from_weights", "from_factors", "random":
        yield Site(f"Graphon.{name}", partial(getattr, ft.Graphon, name), given, sample)
    yield Site("ExchangeableArray", lambda: ft.ExchangeableArray, {}, sample)
    yield Site("Graph", lambda: ft.Graph, {"data": [(0, 1), (1, 2), (0, 3)]}, ft.Graph.density)
    for each in graphon, ft.Graphon.blocks(square), array, graphon.sample(6, rng=0):
        yield from methods(type(each).__name__, lambda each=each: each, USUAL | {"n": 6})

    given = {"rule": KnownShare(), "rules": KnownShare(), "summary": np.sum, "length": 3}
    given |= {"x": [0, 1, 1], "truth": stats.bernoulli(0.3), "n": 5, "target": ft.Mean()}
    given |= {"predictions": 1 / np.arange(1, 99), "arms": ft.BetaStacy().fit([1, 2, 3])}
    for name, function in inspect.getmembers(ft, inspect.isfunction):
        usual = USUAL | given | {"rule": ft.BetaBernoulli()} | {"paths": 100}
        yield Site(name, lambda function=function: function, usual)


def all_sites():
    sites = [*(site for stop in STOPS for site in rule_sites(stop)), *other_sites()]
    return [site for site in sites if site.arguments()]


def attempt(function):
    try:
        return function()
    except REFUSALS:
        return None


def holds_nan(result):
    if isinstance(result, ft.Posterior):
        return holds_nan([result.draws, result.interval()])
    if isinstance(result, list | tuple):
        return any(map(holds_nan, result))
    numbers = isinstance(result, float | np.ndarray) and np.asarray(result).dtype.kind == "f"
    return numbers and bool(np.isnan(result).any())


def strain(site, argument, value):
    """Fails unless the call is refused, or gives a result with no NaN and no numerical warning."""

    def hung(*_):
        raise AssertionError("the call hangs")

    signal.signal(signal.SIGALRM, hung)
    signal.alarm(SECONDS_OF_A_HANG)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("ignore", ft.ConvergenceWarning)
            given = site.usual | {argument: value}
            assert not holds_nan(attempt(lambda: site.then(call(site.function(), given))))
    finally:
        signal.alarm(0)
        plt.close("all")
