"""OnlineGLM against NumPy transcriptions, statsmodels, and its own literal paths."""

import _thread
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, strategies as st
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

PEERS = {
    "logistic": sm.families.Binomial(),
    "gaussian": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
}
SLOPES = np.array([0.6, -0.5, 0.3])
every_family = pytest.mark.parametrize("family", PEERS)
every_step = pytest.mark.parametrize("step", ["fisher", "gradient"])


def data(family, n, intercept=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (n, 3))
    mean = PEERS[family].fitted(intercept + X @ SLOPES)
    if family == "logistic":
        return X, rng.binomial(1, mean)
    return X, rng.normal(mean) if family == "gaussian" else rng.poisson(mean)


def batch(family, X, y):
    covariance = "nonrobust" if family == "logistic" else "HC0"
    return sm.GLM(y, sm.add_constant(X), PEERS[family]).fit(cov_type=covariance, tol=1e-12)


def assert_agrees(rule, peer, spread=0.05):
    post = rule.posterior()
    assert np.all(np.abs(post.mean - peer.params) < 0.2 * peer.bse)
    assert_allclose(post.std, peer.bse, rtol=spread)


def streamed(rule, X, y, size):
    for first in range(0, len(y), size):
        rule.partial_fit(X[first : first + size], y[first : first + size])
    return rule


def test_the_gradient_rule_is_equation_5_6_with_proposition_5_3():
    X, y = data("logistic", 700)
    beta, V, evidence = np.array([0.1, 0, 0.2, 0]), np.zeros((4, 4)), 0
    rule = ft.OnlineGLM("logistic", "gradient", start=beta).fit(X, y)
    for k, (x, outcome) in enumerate(zip(sm.add_constant(X), y, strict=True), 1):
        g = expit(x @ beta)
        step = (outcome - g) * x / (k * np.log(2))
        beta, V = beta + step, V + k**2 * np.outer(step, step) / 700
        evidence += np.log(g if outcome else 1 - g)
    post = rule.posterior(method="gaussian")
    assert_allclose(post.mean, beta, rtol=1e-12)
    assert_allclose(rule.covariance_, V / 700, rtol=1e-10)
    assert_allclose(post.std, np.sqrt(V.diagonal() / 700))
    assert rule.log_evidence() == pytest.approx(evidence, rel=1e-12)
    assert "not calibrated" in repr(post)


def test_a_known_law_of_covariates_gives_equation_5_8():
    X, y = data("logistic", 300)
    rule = ft.OnlineGLM("logistic", "gradient", intercept=False, covariates=X[:7]).fit(X, y)
    g = expit(X[:7] @ rule.coefficients_)
    U = X[:7].T * g * (1 - g) @ X[:7] / 7 / np.log(2) ** 2
    assert_allclose(rule.covariance_, U / 300)
    assert np.isin(rule.simulate(50, rng=0)[..., :3], X[:7]).all()


def test_a_known_law_gives_the_gradient_rule_a_prior():
    rule = ft.OnlineGLM("logistic", "gradient", start=[1, 0], covariates=stats.uniform(-1, 2))
    assert_mean(rule.posterior(draws=1000, rng=1).draws, [1, 0])
    assert_law(rule.simulate(1, paths=4000, rng=2)[:, 0, 0], stats.uniform(-1, 2).cdf, 0.01)


def test_the_gradient_rule_predicts_a_normal_outcome():
    X, y = data("gaussian", 200)
    rule = ft.OnlineGLM("gaussian", "gradient").fit(X, y)
    law = stats.norm(rule.predict(X[:1])[0], np.sqrt(rule.dispersion_))
    assert_law(rule.predictive(X[:1]).rvs(2000, rng=0)[:, 0], law.cdf)


def test_the_gradient_rule_is_not_exchangeable():
    rule = ft.OnlineGLM("logistic", "gradient", intercept=False, covariates=[1, 2])
    assert not ft.check_exchangeable(rule, paths=20_000, rng=0).holds


@every_family
def test_futures_follow_the_gradient_rule(family):
    X, y = data(family, 60, intercept=-1)
    X /= 3
    rule = ft.OnlineGLM(family, "gradient").fit(X, y)
    ends = rule.posterior(horizon=30, method="simulate", draws=3, rng=3).draws
    for end, path in zip(ends, rule.simulate(30, paths=3, rng=3), strict=True):
        refitted = ft.OnlineGLM(family, "gradient").fit(X, y).partial_fit(path[:, :3], path[:, 3])
        assert_allclose(end, refitted.coefficients_, rtol=1e-10)


def test_the_fast_limit_has_the_law_of_long_literal_paths():
    rule = ft.OnlineGLM("logistic", "gradient").fit(*data("logistic", 15, intercept=-2))
    fast = rule.posterior(draws=6000, rng=4).draws
    literal = rule.posterior(draws=6000, horizon=3000, method="simulate", rng=5).draws
    assert_same_law(fast, literal)
    assert_mean(fast, rule.coefficients_)
    for tail in np.quantile(literal, [0.01, 0.99], axis=0):
        below = (fast < tail).mean(axis=0)
        # Five standard errors of the difference.
        assert_allclose(np.minimum(below, 1 - below), 0.01, atol=0.009)


def test_the_limit_loses_no_width_at_large_n():
    rule = ft.OnlineGLM("logistic", "gradient").fit(*data("logistic", 300_000))
    normal = rule.posterior(method="gaussian")
    assert_allclose(rule.posterior(draws=2000, rng=6).std, normal.std, rtol=0.1)


@every_family
def test_the_default_limit_is_where_its_literal_paths_lead(family):
    X, y = data(family, 400)
    if family != "logistic":
        y = y * (1 + 2 * (np.arange(400) % 2) * (X[:, 0] > 1))
    rule = ft.OnlineGLM(family).fit(X, y)
    literal = rule.posterior(horizon=3600, method="simulate", draws=2000, rng=7).draws
    # Nine tenths of the variance has come by then.
    rescaled = rule.coefficients_ + (literal - rule.coefficients_) / np.sqrt(0.9)
    assert_same_law(rescaled, rule.posterior(rng=8).draws, allowance=0.01)
    assert_allclose(rescaled.std(axis=0), rule.posterior().std, rtol=0.08)
    assert_same_law(literal, rule.posterior(horizon=3600, draws=2000, rng=9).draws)


@every_family
def test_a_small_fit_is_the_batch_fit(family):
    X, y = data(family, 600)
    rule, peer = ft.OnlineGLM(family).fit(X, y), batch(family, X, y)
    assert_allclose(rule.coefficients_, peer.params, rtol=1e-8)
    assert_allclose(rule.covariance_, peer.cov_params(), rtol=0.04, atol=2e-5)
    pearson = peer.resid_response @ peer.resid_response / peer.family.variance(peer.mu).sum()
    expected = {"logistic": 1, "gaussian": peer.scale, "poisson": max(1, pearson * 600 / 596)}
    assert rule.dispersion_ == pytest.approx(expected[family])
    assert rule.terms_ == ("intercept", 0, 1, 2)
    learned = 4 + (family == "gaussian")
    assert rule.log_evidence() == pytest.approx(peer.llf - learned / 2 * np.log(601))
    assert_allclose(rule.predict(X[:5]), peer.fittedvalues[:5])
    assert rule.score(X, y) == pytest.approx(peer.llf / 600, abs=0.01)


@every_family
@pytest.mark.parametrize("intercept", [0.2, -4, -7])
def test_a_long_stream_agrees_with_the_batch_fit(family, intercept):
    X, y = data(family, 60_000, intercept)
    X[:, 2] = np.arange(len(y)) % 7 == 0
    # With few events, the early rows' information is taken at noisier coefficients.
    assert_agrees(streamed(ft.OnlineGLM(family), X, y, 7000), batch(family, X, y), spread=0.1)


def test_a_category_that_comes_late_is_still_fitted_exactly():
    X, y = data("logistic", 50_000)
    X[:, 2] = np.arange(len(y)) >= 49_940
    assert_agrees(streamed(ft.OnlineGLM("logistic"), X, y, 9000), batch("logistic", X, y))


def test_overdispersion_and_unequal_variances_widen_the_intervals():
    rng = np.random.default_rng(1)
    X, counts = data("poisson", 20_000)
    noisy = rng.normal(X @ SLOPES, X[:, 0] ** 2)
    for family, y in ("poisson", counts * rng.poisson(1, len(X))), ("gaussian", noisy):
        rule = ft.OnlineGLM(family).fit(X, y)
        assert_agrees(rule, batch(family, X, y))
        assert (
            rule.posterior().std[1]
            > 1.3 * sm.GLM(y, sm.add_constant(X), PEERS[family]).fit().bse[1]
        )


@every_family
@every_step
@given(sizes=st.lists(st.integers(0, 5000), min_size=1, max_size=4))
def test_chunks_equal_one_fit_even_if_pickled_midway(family, step, sizes):
    X, y = data(family, 9000, intercept=-0.5)
    X /= 3
    rule, cuts = ft.OnlineGLM(family, step), np.cumsum(sizes)
    for rows, outcomes in zip(np.split(X, cuts), np.split(y, cuts), strict=True):
        rule = pickle.loads(pickle.dumps(rule.partial_fit(rows, outcomes)))
    assert (
        rule.__getstate__()["state"] == ft.OnlineGLM(family, step).fit(X, y).__getstate__()["state"]
    )


def test_memory_does_not_grow():
    X, y = data("logistic", 50_000)
    rule, sizes = ft.OnlineGLM("logistic"), []
    for _ in range(20):
        sizes.append(len(pickle.dumps(rule.partial_fit(X, y))))
    assert max(sizes) < 80_000


def test_futures_draw_from_the_whole_stream():
    X = np.arange(100_000.0)[:, None]
    rule = ft.OnlineGLM("gaussian").fit(X, np.random.default_rng(0).normal(size=len(X)))
    assert_law(np.unique(rule.simulate(30_000, rng=0)[0, :, 0]), stats.uniform(0, len(X)).cdf)


@every_family
@pytest.mark.parametrize("n", [800, 40_000])
@pytest.mark.parametrize("sign", [1, -1])
def test_rows_sorted_by_outcome_are_right_or_refused(family, n, sign):
    X, y = data(family, n)
    order = np.argsort(sign * y, kind="stable")
    X, y, peer = X[order], y[order], batch(family, X, y)
    assert_agrees(ft.OnlineGLM(family).fit(X, y), peer)
    rule = streamed(ft.OnlineGLM(family), X, y, 1000)
    if n == 800:
        assert_agrees(rule, peer)
    else:
        with pytest.raises(ValueError, match="sorted by outcome"):
            rule.posterior()


def test_a_stream_of_one_class_stops_before_memory_runs_out():
    X, rule = np.random.default_rng(0).normal(size=(100_000, 20)), ft.OnlineGLM("logistic")
    with pytest.raises(ValueError, match=r"can hold no more.*sorted by outcome"):
        streamed(rule, np.tile(X, (5, 1)), np.zeros(500_000), 100_000)
    assert rule.n_ == 200_000


@every_family
@pytest.mark.parametrize("n", [300, 20_000])
def test_columns_need_no_scaling(family, n):
    X, y = data(family, n)
    units = np.array([1e9, 1e-9, 1])
    plain = ft.OnlineGLM(family).fit(X, y).posterior()
    scaled = ft.OnlineGLM(family).fit(X * units + [0, 0, 1e7], y).posterior()
    assert_allclose(scaled.mean[1:] * units, plain.mean[1:], rtol=1e-5)
    assert_allclose(scaled.std[1:] * units, plain.std[1:], rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_gaussian_answer_scales_with_y(unit):
    X, y = data("gaussian", 10_000)
    plain, scaled = (ft.OnlineGLM("gaussian").fit(X, y * each).posterior() for each in (1, unit))
    assert_allclose(np.array(scaled.interval()) / unit, plain.interval(), rtol=1e-8)


@pytest.mark.parametrize("n", [200, 20_000])
def test_undetermined_coefficients_are_named_and_predictions_go_on(n):
    X, y = data("logistic", n)
    columns = {"a": X[:, 0], "b": X[:, 1]}
    for extra, outcomes, message in (
        ({"c": np.full(n, 0.1)}, y, "of 'c', since those columns are constant or collinear"),
        ({"c": X[:, 0] - 3 * X[:, 1]}, y, "'a', 'b', 'c', since those columns are constant or col"),
        ({}, X[:, 0] > 0, "separable"),
        ({}, 0 * y, "separable"),
        ({"c": (y == 1) & (X[:, 2] > 1.5)}, y, "separable.*no finite estimate for 'c';"),
    ):
        rule = ft.OnlineGLM("logistic").fit(columns | extra, outcomes)
        with pytest.raises(ValueError, match=message):
            rule.posterior()
        assert rule.predict(columns | extra).mean() == pytest.approx(outcomes.mean(), abs=1e-3)


def test_degenerate_data():
    X, y = data("gaussian", 10_000)
    assert_allclose(
        ft.OnlineGLM("gaussian").fit(X, 0 * y + 3).posterior().draws[0], [3, 0, 0, 0], atol=1e-9
    )
    assert_allclose(ft.OnlineGLM("gaussian").fit(X, X @ SLOPES).posterior().std, 0, atol=1e-9)
    with pytest.raises(ValueError, match="y is all zero"):
        ft.OnlineGLM("poisson").fit(X, 0 * y).posterior()
    with pytest.raises(ValueError, match="need more rows than that, got 1"):
        ft.OnlineGLM("gaussian").fit(X[:1], y[:1]).posterior()
    with pytest.raises(ValueError, match=r"call fit\(X, y\) first"):
        ft.OnlineGLM("gaussian").fit([], []).posterior()
    huge = np.random.default_rng(0).poisson(1e9 * np.exp(X @ SLOPES))
    assert_agrees(ft.OnlineGLM("poisson").fit(X, huge), batch("poisson", X, huge))


def test_data_as_users_hold_it():
    X, y = data("logistic", 200)
    X = X.astype(np.float32)
    expected = ft.OnlineGLM("logistic").fit(X.astype(float), y).coefficients_
    frame = pd.DataFrame(X, columns=["a", "b", "<b>c</b>"])
    for table, outcomes in (
        (X.tolist(), y.astype(bool).tolist()),
        (np.asfortranarray(X, float), y[:, None]),
        (np.repeat(X.astype(float), 2, axis=1)[:, ::2], y.astype(">i4")),
        (frame.astype("Float64"), pd.Series(y, dtype="category")),
        (pl.from_pandas(frame), pl.Series(y)),
    ):
        assert_array_equal(ft.OnlineGLM("logistic").fit(table, outcomes).coefficients_, expected)
    rule = (
        ft.OnlineGLM("logistic").fit(frame[:90], y[:90]).partial_fit(frame.iloc[90:, ::-1], y[90:])
    )
    assert_array_equal(rule.coefficients_, expected)
    assert_array_equal(rule.predict(frame.iloc[:, ::-1]), rule.predict(X))
    assert rule.posterior().labels == {"term": ("intercept", *frame.columns)}


@every_step
def test_bad_input_is_named_and_changes_nothing(step):
    X, y = data("poisson", 50)
    rule = ft.OnlineGLM("poisson", step).fit(X / 3, y)
    before = pickle.dumps(rule)
    for table, outcomes, message in (
        (np.where(X > 1.6, np.nan, X), y, r"X has \d+ missing.*column"),
        (X, y + 0.5, "y must be whole"),
        (X, y - 1, "y must be whole and not negative"),
        (X, y[1:], "one entry for each of X's 50 rows"),
        (X[:, :2], y, "X must have 3 column"),
        (X * 1e200, y, "too large|diverged"),
    ):
        with pytest.raises(ValueError, match=message):
            rule.partial_fit(table, outcomes)
    assert pickle.dumps(rule) == before
    with pytest.raises(ValueError, match="y must be 0 or 1"):
        ft.OnlineGLM("logistic", step).fit(X, 1 + (y > 0))
    with pytest.raises(ValueError, match="family must be one of 'logistic'"):
        ft.OnlineGLM("probit", step)
    with pytest.raises(TypeError, match=r"Mean does not apply.*MeanResponse"):
        rule.posterior(ft.Mean())
    with pytest.raises(MemoryError):
        rule.posterior(draws=10**12)


@every_family
def test_predictions_and_their_bands(family):
    X, y = data(family, 2000)
    rule, new = ft.OnlineGLM(family).fit(X, y), np.linspace([-1, 0, 0], [1, 0, 0], 9)
    post = rule.posterior({"mean": ft.MeanResponse(new), "beta": ft.Parameters()}, rng=10)
    linear = post["beta"].draws @ sm.add_constant(new, has_constant="add").T
    assert_allclose(post["mean"].draws, PEERS[family].fitted(linear))
    assert post["beta"].region().contains(rule.coefficients_)
    law = rule.predictive(new)
    assert_allclose(law.mean(), rule.predict(new))
    assert_mean(law.rvs(3000, rng=11), law.mean())
    low, high = rule.predictive(X).interval(0.9)
    assert np.mean((low <= y) & (y <= high)) > 0.88
    *columns, outcomes = rule.simulate(1, paths=8000, rng=12)[:, 0].T
    law = rule.predictive(np.transpose(columns))
    assert_mean(outcomes - law.mean(), 0)
    assert_mean((outcomes - law.mean()) ** 2 - law.var(), 0)


@every_step
@pytest.mark.parametrize("options", [{}, {"horizon": 40, "method": "simulate"}])
def test_draws_depend_on_the_seed_alone(step, options):
    X, y = data("logistic", 300)
    rule = ft.OnlineGLM("logistic", step).fit(X, y)
    targets = {"beta": ft.Parameters(), "mean": ft.MeanResponse(X[:9])}
    with ThreadPoolExecutor(3) as pool:
        ways = [{"threads": 1}, {"threads": 2}, {"threads": 7}, {"executor": pool}]
        first, *others = (
            rule.posterior(targets, draws=300, rng=13, **options, **way) for way in ways
        )
        for other in others:
            assert_array_equal(first.draws, other.draws)
        assert_array_equal(*(rule.simulate(9, paths=50, rng=1, **way) for way in ways[::3]))


@every_step
def test_ctrl_c_stops_a_fit(step):
    X = np.random.default_rng(0).random((10_000, 900))
    rule, timer = ft.OnlineGLM("logistic", step), threading.Timer(0.15, _thread.interrupt_main)
    timer.start()
    started = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        rule.fit(X, X[:, 0] > 0.5)
    assert rule.n_ == 0
    assert time.process_time() - started < 1


def stored_rules():
    X, y = data("poisson", 4000)
    return [
        ft.OnlineGLM("logistic"),
        ft.OnlineGLM("poisson").fit({"a": X[:, 0]}, y),
        ft.OnlineGLM("logistic", "gradient", False, start=[1], covariates=[0, 1]).fit(
            X[:9, 0], y[:9] > 1
        ),
    ]


def test_format_1_opens_and_goes_on():
    fixture = Path(__file__).parent.parent / "fixtures" / "format_1_glm.pickle"
    X, y = data("poisson", 4000, seed=1)
    for pair in zip(pickle.loads(fixture.read_bytes()), stored_rules(), strict=True):
        assert repr(pair[0]) == repr(pair[1])
        more = y if pair[0].family == "poisson" else y > 1
        old, new = (rule.partial_fit(X[:, 0], more).posterior(draws=9, rng=0) for rule in pair)
        assert old.labels == new.labels
        assert_allclose(old.draws, new.draws, rtol=1e-6)
