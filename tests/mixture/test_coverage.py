"""The default Mixture on the truths that are hardest to cover. The full study is in benches."""

import finetti as ft
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

EVEN = (np.arange(300) + 0.5) / 300


@pytest.mark.parametrize(
    ("rule", "truth"),
    [
        (ft.Mixture(), stats.norm()),
        (ft.Mixture(scale=1), stats.norm()),
        (ft.Mixture("poisson"), stats.poisson(4)),
    ],
    ids=["learned scales", "on the boundary", "counts on the boundary"],
)
def test_intervals_for_the_peak_cover(rule, truth):
    peak = truth.median()
    height = truth.pmf(peak) if hasattr(truth, "pmf") else truth.pdf(peak)
    result = ft.coverage(
        rule,
        ft.Density(peak),
        truth=lambda rng: (truth.rvs(300, random_state=rng), height),
        repeats=80,
        draws=160,
        rng=5,
    )
    # At a true rate of 92%, this fails once in a million times.
    assert result.rate >= 0.74


@pytest.mark.parametrize(
    ("kernel", "sizes", "laws", "point"),
    [
        ("normal", {"scale": (s := stats.lognorm.ppf(EVEN, 0.5))}, stats.norm(0, s), -1.5),
        ("poisson", {"exposure": (s := 4.0 ** (np.arange(300) % 3))}, stats.poisson(s), 17),
    ],
    ids=["scales", "exposures"],
)
def test_one_parameter_behind_unequal_sizes_is_covered(kernel, sizes, laws, point):
    def posterior(x, rng):
        return ft.Mixture(kernel).fit(x, **sizes).posterior(ft.Cdf(point), draws=160, rng=rng)

    def truth(rng):
        return laws.rvs(random_state=rng), laws.cdf(point).mean()

    # At a true rate of 94%, this fails about once in a million times.
    assert ft.coverage(posterior, truth=truth, repeats=80, rng=0).rate >= 0.78


def test_grouped_trials_predict_as_the_trials_themselves():
    trials = np.random.default_rng(0).negative_binomial(2, 0.1, 10_000) + 1
    rule = ft.Mixture("binomial", [0.3], "newton").fit(0 * trials, trials=trials)
    assert rule.predictive().mean() == pytest.approx(0.3 * trials.mean())
    expected = stats.binom.cdf(np.arange(20)[:, None], trials, 0.3).mean(axis=1)
    assert_allclose(rule.predictive().cdf(range(20)), expected, atol=5e-3)


@pytest.mark.parametrize("rate", [4, 4e6])
def test_a_narrowed_count_keeps_its_mean(rate):
    law = ft.Mixture("poisson", [rate]).fit([rate], counts=[3600]).predictive()
    assert law.mean() == pytest.approx(rate, abs=0.01 * rate**0.5)
    assert law.var() == pytest.approx(rate / 1.1, rel=0.01)
    counts = np.arange(0.0, 50) if rate == 4 else np.arange(rate - 15_000, rate + 1000)
    assert law.pmf(counts).sum() == pytest.approx(law.cdf(counts[-1]), abs=1e-4)


@pytest.mark.parametrize("spread", [0.1, 1])
def test_the_mixing_distribution_is_covered_where_the_data_cannot_see_it(spread):
    rng, levels = np.random.default_rng(0), np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    effects = spread * rng.normal(size=20_000)
    effects[16_000:] = rng.normal(0, 3, 4000)
    rule = ft.Mixture(scale=1).fit(rng.normal(effects))
    target = ft.MixingCdf(np.quantile(effects, levels))
    low, high = rule.posterior(target, draws=1000, rng=1).interval()
    assert np.all((low < levels) & (levels < high))
    # What the data can see stays sharp.
    assert rule.posterior(ft.MixingCdf(4), draws=200, rng=2).std < 0.01


def test_a_lone_observation_is_no_evidence_about_its_own_effect():
    x = 30.0 * np.arange(10)
    post = ft.Mixture(scale=1).fit(x).posterior(ft.Effects(), rng=0)
    assert_allclose(post.std, 1, atol=0.1)
    assert_allclose(post.mean, x, atol=0.15)


def test_chance_clusters_raise_no_spikes():
    rng, points = np.random.default_rng(0), np.linspace(-3, 3, 2000)
    laws = (ft.Mixture().fit(rng.normal(size=200)).predictive() for _ in range(40))
    assert max(law.pdf(points).max() for law in laws) < 0.8


@pytest.mark.parametrize("centres", [[0], [-2, 2], [-5, 0, 5]])
def test_ripples_do_not_count_as_modes(centres):
    x = np.random.default_rng(0).normal(np.resize(centres, 5000))
    post = ft.Mixture().fit(x).posterior(ft.Modes(), draws=400, rng=0)
    assert np.median(post.draws) == len(centres)


def test_learned_scales_say_that_they_hide_no_truth():
    x = stats.norm.ppf(EVEN)
    for scale, target in (None, ft.MixingCdf(0)), (None, ft.Cdf(0)), (1, ft.MixingCdf(0)):
        noted = "pass scale=" in repr(ft.Mixture(scale=scale).fit(x).posterior(target, draws=9))
        assert noted == (scale is None and isinstance(target, ft.MixingCdf))
