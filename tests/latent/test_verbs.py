"""What holds for every latent-variable model.

`fixtures/format_1_latent.pickle` holds `stored_rules()`. Never write it again.
"""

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

pytestmark = pytest.mark.filterwarnings("ignore::finetti.ConvergenceWarning")
every_model = pytest.mark.parametrize(
    "kind", [ft.DirichletMixture, ft.InfiniteHMM, ft.LatentFeatures]
)

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format_1_latent.pickle"
X = np.round(8 * np.repeat([0, 6, 0], 20) + 8 * np.random.default_rng(0).normal(size=60))
TARGETS = {"k": ft.Clusters(), "h": ft.Hyperparameters(), "p": ft.Parameters()}


def fitted(kind, x=X, **options):
    return kind(chains=3, warm_up=10).fit(x, rng=1, **options)


def draws(rule, **options):
    return rule.posterior(TARGETS, draws=31, rng=2, **options).draws


def stored_rules():
    dated = pd.Series(X, pd.date_range("2020-01-01", periods=len(X)), name="flow")
    return [
        ft.DirichletMixture("poisson", discount=None),
        fitted(ft.DirichletMixture, {"a": X, "b": X[::-1]}),
        fitted(ft.InfiniteHMM, dated),
        fitted(ft.InfiniteHMM, None, sequences=[list("aab"), list("bbbb")]),
        fitted(ft.LatentFeatures),
    ]


def test_format_1_opens_whole():
    for stored, fresh in zip(pickle.loads(FIXTURE.read_bytes()), stored_rules(), strict=True):
        assert repr(stored) == repr(fresh)
        assert_array_equal(stored._state.data.row_labels(), fresh._state.data.row_labels())
        assert stored.simulate(3, rng=0).shape == fresh.simulate(3, rng=0).shape
    words = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(stored_rules()))}
    assert not any(word.startswith(("finetti.", "numpy", "pandas")) for word in words)


@every_model
def test_draws_depend_on_the_seed_alone(kind):
    x = np.tile(X, 3)
    rule = fitted(kind, x, threads=1)
    expected = draws(rule, threads=1)
    assert_array_equal(draws(fitted(kind, x, threads=7), threads=7), expected)
    assert_array_equal(draws(pickle.loads(pickle.dumps(rule))), expected)
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(draws(fitted(kind, x, executor=pool), executor=pool), expected)
        assert_array_equal(*(rule.simulate(4, paths=9, rng=3, executor=e) for e in (None, pool)))
        options = {"horizon": 5, "draws": 20, "rng": 4}
        means = (rule.posterior(ft.Mean(), executor=e, **options).draws for e in (None, pool))
        assert_array_equal(*means)


@every_model
def test_any_container_gives_the_same_draws(kind):
    expected = draws(fitted(kind))
    for x in X.tolist(), X.astype(">i4"), X[:, None], pd.Series(X, dtype="Int64"), pl.Series(X):
        assert_array_equal(draws(fitted(kind, x)), expected)


@every_model
@pytest.mark.parametrize("factor", [2.0**-30, 2.0**30])
def test_the_answer_scales_with_the_data(kind, factor):
    plain, scaled = fitted(kind), fitted(kind, factor * X)
    assert_allclose(scaled.simulate(5, rng=0), factor * plain.simulate(5, rng=0))
    assert scaled.score(factor * X) == pytest.approx(plain.score(X) - np.log(factor))


@every_model
def test_more_data_are_added_and_a_failed_fit_changes_nothing(kind):
    rule = fitted(kind, {"a": X[:30], "b": -X[:30]})
    before = pickle.dumps(rule)
    for verb in rule.fit, rule.partial_fit:
        with pytest.raises(ValueError, match=r"1 missing or infinite value.*position 1"):
            verb({"a": [1, None], "b": [2, 3]})
    assert pickle.dumps(rule) == before
    rule._continued({"b": -X[30:], "a": X[30:]})
    assert_array_equal(rule._state.data.rows, np.column_stack([X, -X]))
    assert rule.simulate(4, paths=2).shape == (2, 4, 2)


@every_model
def test_a_horizon_adds_simulated_values_to_the_data(kind):
    rule = fitted(kind)
    future = rule.simulate(7, paths=20, rng=5)
    post = rule.posterior({"m": ft.Mean(), "q": ft.Quantile(0.5)}, horizon=7, draws=20, rng=5)
    population = np.hstack([future, np.tile(X, (20, 1))])
    assert_allclose(post["m"].draws, population.mean(axis=1))
    assert_allclose(post["q"].draws, np.median(population, axis=1))
    assert_allclose(rule.posterior(ft.Mean(), horizon=0, draws=3).draws, X.mean())


@every_model
def test_a_verb_without_an_answer_says_why(kind):
    rule = fitted(kind)
    with pytest.raises(ValueError, match="score"):
        rule.log_evidence()
    with pytest.raises(ValueError, match="latent variables"):
        rule.posterior(ft.Clusters(), method="gaussian")
    with pytest.raises(ValueError, match="takes no horizon"):
        rule.posterior(ft.Clusters(), horizon=3)
    with pytest.raises(ValueError, match="pass horizon="):
        rule.posterior(ft.Statistic(np.dot))
    with pytest.raises(TypeError, match=r"Shares does not apply.*Clusters"):
        rule.posterior(ft.Shares())
    with pytest.raises(MemoryError, match="GiB"):
        rule.posterior(ft.Clusters(), draws=1e12)
    with pytest.raises(ValueError, match="call fit first"):
        kind().posterior(ft.Parameters())
    assert not any(hasattr(kind(), name) for name in ("labels_", "states_", "features_"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ft.DirichletMixture("gamma"), "kernel must be one of"),
        (lambda: ft.DirichletMixture(discount=1), "below 1"),
        (lambda: ft.DirichletMixture("poisson").fit([1, 2.5]), "whole numbers.*position 1"),
        (lambda: ft.DirichletMixture().fit(np.ones((3, 101))), "at most 100 column"),
        (lambda: ft.DirichletMixture().fit([1, 2, 3, 4, 1e20]), "take logarithms"),
        (
            lambda: ft.DirichletMixture(concentration=1e9, chains=1).fit(np.arange(1100)),
            "1000 clusters",
        ),
        (lambda: fitted(ft.DirichletMixture).co_clustering([60]), "positions from 0 to 59"),
        (lambda: ft.InfiniteHMM(oracle_concentration=1e9), "oracle_concentration"),
        (lambda: ft.InfiniteHMM("categorical").simulate(3), "need their symbols"),
        (lambda: ft.InfiniteHMM().fit([1.5, "n/a", 2]), "position 1"),
        (lambda: ft.InfiniteHMM().fit(["a", None]), "missing"),
        (lambda: ft.InfiniteHMM().fit(sequences=[1, 2]), r"sequences\[0\] must be a sequence"),
        (lambda: fitted(ft.InfiniteHMM, list("abab")).score(["c"]), "only 'a', 'b'"),
        (lambda: ft.Clusters(5), "min_share"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@every_model
def test_ctrl_c_stops_a_fit_and_leaves_the_rule(kind):
    rule, x = kind(warm_up=10**8), np.random.default_rng(0).normal(size=(20_000, 3))
    timer = threading.Timer(0.15, _thread.interrupt_main)
    started = time.process_time()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        rule.fit(x)
    assert time.process_time() - started < 0.65 * ft.hardware().threads
    assert rule.n_ == 0


def test_the_checks_simulate_these_rules():
    options = {"paths": 5000, "rng": 0, "false_alarm": 1e-6}
    verdict = ft.check_exchangeable(fitted(ft.DirichletMixture, X[18:23]), **options)
    assert verdict
    assert verdict.method == "simulation"
    assert not ft.check_exchangeable(fitted(ft.InfiniteHMM), **options)
