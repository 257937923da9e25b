import finetti as ft
import numpy as np
import pytest
from catalogue import REALS
from laws import assert_law, assert_mean
from numpy.testing import assert_allclose
from scipy import stats


def test_the_joint_normal_posterior_matches_scipy():
    x = REALS[:10]
    rule = ft.NormalInverseGamma(mean=1, count=2, shape=3, scale=4).fit(x)
    centre, scale = (2 + x.sum()) / 12, 4 + 5 * x.var() + 10 / 12 * (x.mean() - 1) ** 2
    assert_allclose([rule.mean_, rule.count_, rule.shape_, rule.scale_], [centre, 12, 8, scale])
    assert (rule.mean, rule.count, rule.shape, rule.scale) == (1, 2, 3, 4)
    post = rule.posterior(draws=50_000, rng=0)
    assert_law(post["mean"].draws, stats.t(16, centre, np.sqrt(scale / 8 / 12)).cdf)
    assert_law(((post["mean"] - centre) / np.sqrt(post["variance"] / 12)).draws, stats.norm.cdf)


@pytest.mark.parametrize(
    ("rule", "law"),
    [
        (ft.BetaBernoulli(2, 5), stats.beta(2, 5)),
        (ft.GammaPoisson(0.1, 2), stats.gamma(0.1, scale=0.5)),
        (ft.GammaExponential(4, 1e-9), stats.gamma(4, scale=1e9)),
        (ft.NormalNormal(3e-9, 1e-9, 1), stats.norm(3e-9, 1e-9)),
    ],
)
def test_an_unfitted_rule_gives_its_prior(rule, law):
    assert_law(rule.posterior(draws=20_000, rng=1).draws, law.cdf)


@pytest.mark.parametrize(
    ("rule", "family"),
    [
        (ft.GammaPoisson(20, 4), stats.poisson),
        (ft.GammaExponential(20, 4), lambda rate: stats.expon(scale=1 / rate)),
        (ft.NormalNormal(2, 1, 3), lambda mean: stats.norm(mean, 3)),
    ],
)
def test_targets_are_those_of_the_limiting_law(rule, family):
    targets = {
        0: ft.Parameters(),
        1: ft.Mean(),
        2: ft.Variance(),
        3: ft.Quantile(0.8),
        4: ft.Cdf(1),
    }
    parameter, *draws = rule.posterior(targets, draws=50, rng=2).draws.T
    law = family(parameter)
    assert_allclose(draws, [law.mean(), law.var(), law.ppf(0.8), law.cdf(1)])


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_future_totals_have_their_laws(method):
    options = {"horizon": 12, "future_only": True, "method": method, "draws": 20_000, "rng": 3}
    assert_law(
        12 * ft.BetaBernoulli(2, 3).posterior(**options).draws, stats.betabinom(12, 2, 3).cdf
    )
    assert_law(12 * ft.GammaPoisson(2, 3).posterior(**options).draws, stats.nbinom(2, 3 / 15).cdf)
    waits = 12 / ft.GammaExponential(2, 3).posterior(**options).draws
    assert_law(waits, stats.betaprime(12, 2, scale=3).cdf)


def test_a_far_horizon_takes_no_steps_for_a_mean():
    post = ft.GammaPoisson(1e13, 1e12).posterior(horizon=10**12, future_only=True, rng=4)
    assert_mean((post.draws - 10) ** 2, 2e-11)
    with pytest.raises(ValueError, match="horizon must be at most"):
        ft.GammaPoisson(1, 1).posterior(ft.Quantile(0.5), horizon=10**9)


def test_the_gaussian_approximation_sums_the_predictive_updates():
    x = np.random.default_rng(0).poisson(4, 5000)
    steps = np.arange(1, len(x) + 1)
    updates = np.diff((2 + np.cumsum(x)) / (1 + steps), prepend=2)
    post = ft.GammaPoisson(2, 1).fit(x).posterior(method="gaussian")
    assert post.std == pytest.approx(np.linalg.norm(steps * updates) / len(x), rel=0.05)


def test_counts_repeat_values():
    for make in lambda: ft.GammaPoisson(1, 1), lambda: ft.NormalInverseGamma(0, 1, 1, 1):
        weighted, expanded = make().fit([1, 7, 3], [2, 0, 5]), make().fit([1] * 2 + [3] * 5)
        assert weighted.log_evidence() == pytest.approx(expanded.log_evidence())
        assert_allclose(*(rule.posterior(rng=0).draws for rule in (weighted, expanded)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ft.GammaPoisson(1, 1).fit([1, 2.5]), ValueError, r"whole.*2\.5 at position 1"),
        (lambda: ft.GammaExponential(1, 1).fit([-1]), ValueError, "negative"),
        (lambda: ft.BetaBernoulli().fit([0, 2]), ValueError, "only 0, 1"),
        (lambda: ft.NormalNormal(0, 0, 1), ValueError, "sd must be positive"),
        (lambda: ft.NormalNormal(0, 1, 1).fit(np.ones((3, 2))), ValueError, "1 column"),
        (lambda: ft.NormalInverseGamma(0, 1, 1, 1).fit([1e200, 0]), ValueError, "rescale"),
        (
            lambda: ft.NormalInverseGamma(0, 1, 1, 1).posterior(method="gaussian"),
            ValueError,
            "shape above 2",
        ),
        (lambda: ft.GammaExponential(1e-3, 1).simulate(5, paths=99, rng=0), ValueError, "vague"),
        (lambda: setattr(ft.GammaPoisson(1, 1), "shape", 2), AttributeError, "new rule"),
    ],
)
def test_bad_use_names_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
