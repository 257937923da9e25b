"""What must hold for every rule in the catalogue."""

import copy
import pickle

import finetti as ft
import numpy as np
import pytest
from catalogue import CASES, FEW
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)

DRAWS = 20_000
TARGETS = {
    "mean": ft.Mean(),
    "variance": ft.Variance(),
    "q": ft.Quantile([0.2, 0.5]),
    "F": ft.Cdf(1),
}


def test_the_limit_has_its_known_law(case):
    assert_law(case.fitted().posterior(case.target, draws=DRAWS, rng=1).draws, case.law.cdf)


def test_a_long_walk_nears_the_limit(case):
    post = case.fitted().posterior(case.target, draws=3000, horizon=3000, method="simulate", rng=2)
    assert post.method == "simulate"
    assert_law(post.draws, case.law.cdf, allowance=0.01)


@pytest.mark.parametrize("future_only", [False, True])
@pytest.mark.parametrize("horizon", [1, 25])
def test_the_methods_agree_at_a_horizon(case, horizon, future_only):
    rule = case.fitted()
    options = {"draws": DRAWS, "horizon": horizon, "future_only": future_only}
    jumped = rule.posterior(TARGETS, rng=3, **options).draws
    assert_same_law(jumped, rule.posterior(TARGETS, method="simulate", rng=4, **options).draws)
    values = rule.simulate(horizon, paths=DRAWS, rng=5)
    if not future_only:
        values = np.hstack([values, np.tile(case.data[:FEW], (DRAWS, 1))])
    quantiles = np.quantile(values, [0.2, 0.5], axis=1, method="inverted_cdf")
    literal = [values.mean(axis=1), values.var(axis=1), *quantiles, (values <= 1).mean(axis=1)]
    assert_same_law(jumped, np.transpose(literal))


def test_the_gaussian_approximation_nears_the_limit(case):
    rule = case.fitted(600)
    if not case.martingale:
        with pytest.raises(ValueError, match="martingale"):
            rule.posterior(case.target, method="gaussian")
        return
    targets = {"own": case.target, "mean": ft.Mean(), "variance": ft.Variance(), "F": ft.Cdf(0.5)}
    exact = rule.posterior(targets, draws=8000, rng=6)
    normal = rule.posterior(targets, draws=8000, method="gaussian", rng=7)
    assert normal.method == "gaussian"
    assert_same_law(exact.draws, normal.draws, allowance=0.02)
    assert_allclose(normal.std, exact.std, rtol=0.05, atol=1e-12)
    scale = np.outer(exact.std, exact.std) + 1e-20
    assert_allclose(np.cov(normal.draws.T) / scale, np.cov(exact.draws.T) / scale, atol=0.12)


def test_the_next_observation_follows_the_prediction(case):
    for rule in [case.fitted(), case.make()][: 1 + case.prior]:
        law = rule.predictive()
        steps = rule.simulate(6, paths=DRAWS, rng=8)
        assert steps.shape == (DRAWS, 6)
        assert_law(steps[:, 0], law.cdf)
        assert_law(law.rvs(DRAWS, rng=9), law.cdf)
        assert_mean(steps[:, 0], law.mean())
        assert_mean((steps[:, 0] - law.mean()) ** 2, law.var())
        levels = np.array([0.03, 0.41, 0.97])
        assert np.all(law.cdf(law.ppf(levels)) >= levels - 1e-12)
        assert np.all(law.cdf(law.ppf(levels) - 1e-6) < levels)
        if case.martingale:
            assert_law(steps[:, -1], law.cdf)
            assert_mean(rule.posterior(ft.Cdf(1), draws=DRAWS, rng=10).draws, law.cdf(1))


def test_the_evidence_sums_the_predictions(case):
    if not case.prior:
        with pytest.raises(ValueError, match="no prior"):
            case.fitted().log_evidence()
        return
    rule, total = case.make(), 0.0
    assert rule.log_evidence() == 0
    for index in range(30):
        part = case.data[index : index + 1]
        law = rule.predictive()
        total += np.log(law.pmf(part[0]) if case.data.dtype.kind == "i" else law.pdf(part[0]))
        rule.partial_fit(part, **case.extras(part))
    assert rule.log_evidence() == pytest.approx(total, rel=1e-10)
    assert case.fitted(30).log_evidence() == pytest.approx(total, rel=1e-10)


@pytest.mark.parametrize("options", [{}, {"horizon": 40}, {"horizon": 40, "method": "simulate"}])
def test_draws_depend_on_the_seed_alone(case, options):
    rule = case.fitted(600)
    first, *others = (
        rule.posterior(TARGETS, draws=1000, rng=11, threads=threads, **options)
        for threads in (1, 2, 7)
    )
    for other in others:
        assert_array_equal(first.draws, other.draws)
    assert not np.array_equal(
        first.draws, rule.posterior(TARGETS, draws=1000, rng=12, **options).draws
    )
    for name, target in TARGETS.items():
        alone = rule.posterior(target, draws=1000, rng=11, **options)
        assert_allclose(alone.draws, first[name].draws, rtol=1e-11)
    assert_array_equal(*(rule.simulate(300, paths=500, rng=1, threads=each) for each in (1, 7)))


@pytest.mark.parametrize("options", [{}, {"horizon": 9}, {"horizon": 9, "method": "simulate"}])
def test_a_statistic_sees_the_same_futures(case, options):
    def moments(values, weights):
        assert np.all(np.diff(values) > 0)
        assert weights.sum() == pytest.approx(1)
        return {"mean": weights @ values, "variance": weights @ (values - weights @ values) ** 2}

    targets = {"f": ft.Statistic(moments), "mean": ft.Mean(), "variance": ft.Variance()}
    post = case.fitted().posterior(targets, draws=60, rng=13, **options)
    for name in "mean", "variance":
        assert_allclose(post["f"][name].draws, post[name].draws, rtol=2e-4, atol=1e-12)


def test_a_stream_equals_one_fit_even_if_pickled_midway(case):
    streamed = case.make()
    for part in np.array_split(case.data, 7):
        streamed = pickle.loads(pickle.dumps(streamed.partial_fit(part, **case.extras(part))))
    whole = case.fitted(FEW).fit(case.data, **case.extras(case.data))
    assert streamed.n_ == whole.n_ == len(case.data)
    assert repr(streamed) == repr(whole)
    assert_allclose(
        *(rule.posterior(TARGETS, draws=50, rng=14).draws for rule in (streamed, whole)), rtol=1e-9
    )


def test_a_failed_fit_changes_nothing(case):
    rule = case.fitted()
    before = pickle.dumps(rule)
    bad = np.array([1, 0, np.nan, 1, np.nan])
    for verb in rule.fit, rule.partial_fit:
        with pytest.raises(ValueError, match=r"2 missing or infinite values.*position 2"):
            verb(bad, **case.extras(bad))
    assert pickle.dumps(rule) == before


def test_a_copy_learns_on_its_own(case):
    rule = case.fitted()
    twin = copy.copy(rule).partial_fit(case.data, **case.extras(case.data))
    assert (rule.n_, twin.n_) == (FEW, FEW + len(case.data))


def test_no_data_gives_the_prior(case):
    emptied = case.fitted().fit([])
    if not case.prior:
        for verb in emptied.posterior, emptied.predictive, lambda: emptied.simulate(1):
            with pytest.raises(ValueError, match="at least one observation"):
                verb()
        return
    assert_array_equal(*(rule.posterior(draws=50, rng=15).draws for rule in (emptied, case.make())))


@pytest.mark.parametrize("method", ["auto", "simulate"])
def test_no_future_leaves_the_data(case, method):
    post = case.fitted().posterior(ft.Mean(), horizon=0, method=method, draws=5)
    assert_allclose(post.draws, case.data[:FEW].mean())


def test_a_target_that_does_not_apply_lists_those_that_do(case):
    with pytest.raises(TypeError, match=r"Correlation does not apply.*Quantile"):
        case.fitted().posterior(ft.Correlation())
