"""The default CopulaDensity of one column: its second pass, and its futures of splines."""

import pickle

import finetti as ft
import numpy as np
import pytest
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose
from scipy import interpolate, stats

TRUTH = stats.Mixture([stats.Normal(mu=-3), stats.Normal(mu=3)], weights=[0.7, 0.3])
X = TRUTH.sample(120_000, rng=3)
GRID = np.linspace(-5, 5, 11)


@pytest.mark.parametrize(("horizon", "method"), [(None, "exact"), (70, "auto"), (70, "simulate")])
def test_the_futures_are_an_urn_of_b_splines(horizon, method):
    rule, rng = ft.CopulaDensity().fit(X[:60]), np.random.default_rng(0)
    law, (levels, strength) = rule.predictive(), rule._fitted().law.urn
    knots = np.concatenate([np.zeros(4), levels, np.ones(4)])
    masses = (knots[4:] - knots[:-4]) / 4
    shares = rng.dirichlet(strength * masses, 3000)
    if horizon:
        shares = (strength * masses + rng.multinomial(horizon, shares)) / (strength + horizon)
    ratios = interpolate.BSpline(knots, (shares / masses).T, 3)
    options = {"horizon": horizon, "method": method, "draws": 3000, "rng": 1}
    # Ties are common at a horizon, and rounding must not break them.
    found = rule.posterior(ft.Density(GRID), **options).draws / law.pdf(GRID)
    assert_same_law(found.round(6), ratios(law.cdf(GRID)).T.round(6))
    if horizon is None:
        expected = ratios.antiderivative()(law.cdf(GRID)).T
        assert_same_law(rule.posterior(ft.Cdf(GRID), **options).draws, expected)


def test_the_gaussian_futures_agree_with_the_exact_ones():
    rule, target = ft.CopulaDensity().fit(X[:20_000]), ft.Density([-4, -3, 3])
    exact, gaussian = (
        rule.posterior(target, method=each, draws=2000, rng=0) for each in ("auto", "gaussian")
    )
    assert (exact.method, gaussian.method) == ("exact", "gaussian")
    assert_same_law(exact.draws, gaussian.draws)


def test_simulated_steps_follow_the_prediction_and_lead_to_the_limit():
    rule = ft.CopulaDensity().fit(X[:40])
    steps = rule.simulate(300, paths=2000, rng=2)
    assert_law(steps[:, -1], rule.predictive().cdf)
    # Two exchangeable draws have the covariance of the limit's mean with itself.
    limit = rule.posterior(ft.Mean(), draws=20_000, rng=3)
    halves = steps.reshape(2000, 2, -1).mean(axis=2) - rule.predictive().mean()
    assert_mean(halves.prod(axis=1), limit.std**2)
    population = rule.posterior(ft.Mean(), horizon=300, future_only=True, draws=2000, rng=2)
    assert_allclose(population.draws, steps.mean(axis=1))


def test_default_intervals_cover_on_the_bumps_and_in_the_gap():
    points = np.array([-4, -3, -1, 0, 3])
    targets = {"f": ft.Density(points), "F": ft.Cdf(points)}
    values = {"f": TRUTH.pdf(points), "F": TRUTH.cdf(points)}
    result = ft.coverage(
        ft.CopulaDensity(orders=2),
        targets,
        truth=lambda rng: (TRUTH.sample(3000, rng=rng), values),
        repeats=40,
        draws=200,
        rng=0,
    )
    # At a true rate of 92%, fewer than 26 of 40 happens less than once in a million.
    assert min(result[name].rate.min() for name in targets) >= 26 / 40
    assert result["F"].width[1] < 1.3 * 3.92 * np.sqrt(0.35 * 0.65 / 3000)


def test_a_large_sorted_sample_is_predicted_nearly_as_well_as_by_the_truth():
    rule = ft.CopulaDensity().fit(np.sort(X))
    post = rule.posterior(ft.Density(GRID), draws=500, rng=0)
    assert np.all(np.abs(post.mean - TRUTH.pdf(GRID)) < 4 * post.std)
    assert np.all(post.std < 0.03 * TRUTH.pdf(-3))
    assert -0.005 < rule.log_evidence() / len(X) - TRUTH.logpdf(X).mean() < 0


def test_a_stream_has_bounded_memory_and_agrees_with_one_fit():
    rule, sizes = ft.CopulaDensity(), []
    for chunk in np.split(X, 20):
        sizes.append(len(stored := pickle.dumps(rule.partial_fit(chunk))))
        rule = pickle.loads(stored)
    assert sizes[-1] < min(sizes[0], 1.01 * sizes[1])
    whole = ft.CopulaDensity().fit(X).posterior(ft.Density(GRID), draws=500, rng=0)
    assert np.all(np.abs(rule.predictive().pdf(GRID) - whole.mean) < whole.std)
    with pytest.raises(ValueError, match="future_only=True"):
        rule.posterior(ft.Mean(), horizon=5)


def test_ripples_are_not_modes_unless_asked_for():
    rule = ft.CopulaDensity().fit(X[:1000])
    post = rule.posterior({"real": ft.Modes(), "all": ft.Modes(mass=0)}, draws=500, rng=0)
    assert np.median(post["real"].draws) == 2 < np.median(post["all"].draws)
    assert "0.013 of the probability" in repr(post)


@pytest.mark.parametrize(
    "x", [X[:400] + 1e6 * (np.arange(400) % 2), np.exp(2 * X[:500])], ids=["spikes", "spread"]
)
def test_data_of_many_scales_keep_their_cdf(x):
    rule, points = ft.CopulaDensity().fit(x), np.quantile(x, [0.5, 0.7, 0.9])
    post = rule.posterior(ft.Cdf(points), draws=200, rng=0)
    assert np.all(np.abs(post.mean - [0.5, 0.7, 0.9]) < 3 * post.std)
