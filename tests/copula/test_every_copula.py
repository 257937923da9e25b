"""What must hold for all four rules."""

import _thread
import pickle
import pickletools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format_1_copula.pickle"
_steps = np.arange(1.0, 301)
X = np.column_stack([np.sin(_steps), np.cos(_steps**2)])
Y = X[:, 0] + np.sin(_steps**3)

CASES = {
    "column": (ft.CopulaDensity, (Y,), ft.Quantile(0.5)),
    "table": (ft.CopulaDensity, (X,), ft.Density(X[:3])),
    "regression": (ft.CopulaRegression, (X, Y), ft.MeanResponse(X[:3])),
    "classifier": (ft.CopulaClassifier, (X, Y > 0), ft.MeanResponse(X[:3])),
    "quantiles": (ft.QuantileRule, (X, Y), ft.Quantile(0.5)),
    "one column's quantiles": (ft.QuantileRule, (Y,), ft.Mean()),
}
every_case = pytest.mark.parametrize(("kind", "data", "target"), CASES.values(), ids=CASES)


def part(data, rows):
    return [each[rows] for each in data]


def draws(rule, target, **options):
    return rule.posterior(target, draws=40, rng=1, **options).draws


@every_case
def test_draws_depend_on_the_seed_alone(kind, data, target):
    rule = kind().fit(*data)
    expected = draws(rule, target, threads=1)
    assert_array_equal(draws(kind().fit(*data, threads=1), target, threads=7), expected)
    with ThreadPoolExecutor(1) as pool:
        assert_array_equal(draws(rule, target, executor=pool), expected)
        assert_array_equal(
            *(rule.simulate(3, paths=9, rng=2, executor=each) for each in (None, pool))
        )


@every_case
def test_a_stream_goes_on_from_a_pickle(kind, data, target):
    kept, stored = kind(), kind()
    for rows in slice(1), slice(1, 280), slice(280, 290), slice(290, 300):
        kept.partial_fit(*part(data, rows))
        stored = pickle.loads(pickle.dumps(stored.partial_fit(*part(data, rows))))
    assert stored.n_ == 300
    assert_array_equal(draws(stored, target), draws(kept, target))
    words = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(stored))}
    assert not any(word.startswith(("finetti.", "numpy", "scipy")) for word in words)


@every_case
def test_containers_make_no_difference_and_bad_data_no_change(kind, data, target):
    data = part(data, slice(40))
    rule = kind().fit(*data)
    expected, before = draws(rule, target), pickle.dumps(rule)
    for convert in np.ndarray.tolist, np.asfortranarray, pd.DataFrame, pl.DataFrame:
        assert_array_equal(draws(kind().fit(*map(convert, data)), target), expected)
    spoiled = [*data[:-1], np.where(np.indices(data[-1].shape)[0] == 2, np.nan, data[-1])]
    for verb in rule.fit, rule.partial_fit:
        with pytest.raises(ValueError, match=r"missing or infinite.*position 2"):
            verb(*spoiled)
    assert pickle.dumps(rule) == before


@every_case
def test_the_own_limit_plots_and_impossible_requests_say_why(kind, data, target):
    rule = kind().fit(*part(data, slice(40)))
    assert rule.posterior(draws=10).plot().has_data()
    if rule.posterior(target, draws=1).method != "exact":
        with pytest.raises(ValueError, match="no closed form"):
            rule.posterior(target, method="exact")
    with pytest.raises(MemoryError):
        rule.posterior(target, draws=10**12)
    with pytest.raises(TypeError, match="does not apply"):
        rule.posterior(ft.Shares())


def test_one_step_ahead_scores_the_regressions():
    scores = ft.one_step_ahead(
        {"copula": ft.CopulaRegression(0.7, 2), "quantile": ft.QuantileRule()},
        X[:33],
        Y[:33],
        start=30,
    )
    assert np.isfinite(list(scores.mean.values())).all()


def test_sizes_and_settings_are_refused_quickly():
    with pytest.raises(ValueError, match="at most 100,000 rows"):
        ft.CopulaRegression().fit(np.arange(200_000), np.arange(200_000))
    with pytest.raises(ValueError, match=r"correlation must be between 0 and 0\.999"):
        ft.CopulaDensity(1)
    with pytest.raises(ValueError, match="one for each of 3 columns"):
        ft.CopulaRegression([0.5, 0.5]).fit(X, Y)
    with pytest.raises(ValueError, match="call fit first"):
        ft.CopulaClassifier().posterior()


def test_ctrl_c_stops_a_fit_and_leaves_the_rule():
    rule, rows = ft.CopulaDensity(0.8).fit(Y), np.random.default_rng(0).normal(size=(60_000, 2))
    threading.Timer(0.15, _thread.interrupt_main).start()
    started = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        rule.fit(rows)
    assert time.process_time() - started < 2
    assert rule.n_ == 300


def stored_rules():
    rules = [kind().fit(*part(data, slice(12))) for kind, data, _ in CASES.values()]
    return [*rules, ft.CopulaDensity(0.8, 1000).fit(Y[:101])]


def test_format_1_opens_whole():
    """The fixture holds `stored_rules()`, and is never written again."""
    cases = [*CASES.values(), CASES["column"]]
    for stored, fresh, (_, data, target) in zip(
        pickle.loads(FIXTURE.read_bytes()), stored_rules(), cases, strict=True
    ):
        assert repr(stored) == repr(fresh)
        assert_allclose(stored.score(*data), fresh.score(*data), rtol=0.01)
        assert np.isfinite(draws(stored, target)).all()
