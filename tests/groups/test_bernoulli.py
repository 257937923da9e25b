"""HierarchicalBernoulli, against integrals and simulations that share none of its code."""

from itertools import product

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

SUCCESSES, TRIALS = np.array([0, 3, 9, 1, 12]), np.array([6, 10, 14, 12, 20])
DOSES = np.array([0.0, 2, 4, 1, 8])


def fitted(**options):
    return ft.HierarchicalBernoulli().fit(successes=SUCCESSES, trials=TRIALS, **options)


def brute_force(successes, trials, doses=None, points=300):
    """Gauss-Legendre in the prior's own uniform coordinates: weights, and each group's shapes."""
    levels, weights = special.roots_sh_legendre(points)
    axes = 2 if doses is None else 3
    mean, share, *slope = (each.reshape(-1, 1) for each in np.meshgrid(*[levels] * axes))
    weights = np.prod(np.meshgrid(*[weights] * axes), axis=0).ravel()
    if slope:
        shift = 2.5 * special.ndtri(slope[0]) * stats.zscore(doses)
        mean = special.expit(special.logit(mean) + shift)
    concentration = share ** (-4 / 3) - 1
    a, b = mean * concentration, (1 - mean) * concentration
    ones, zeros = a + successes, b + trials - successes
    fit = special.betaln(ones, zeros) - special.betaln(a, b)
    return weights * np.exp(fit.sum(axis=1)), ones, zeros


@pytest.mark.parametrize(
    ("successes", "trials"),
    [(SUCCESSES, TRIALS), ([0, 0, 0], [5, 9, 30]), ([4, 0], [4, 7]), ([1], [1]), ([50] * 4, 100)],
)
def test_the_quadrature_matches_a_product_rule(successes, trials):
    weights, ones, zeros = brute_force(np.array(successes), np.array(trials))
    rule = ft.HierarchicalBernoulli().fit(successes=successes, trials=trials)
    assert rule.log_evidence() == pytest.approx(np.log(weights.sum()), abs=1e-5)
    assert_allclose(rule.rates_, weights @ (ones / (ones + zeros)) / weights.sum(), rtol=1e-4)


def test_the_learned_concentration_is_the_posterior_median():
    weights, ones, zeros = brute_force(SUCCESSES, TRIALS)
    below = (ones + zeros - TRIALS)[:, 0] < fitted().concentration_
    assert weights[below].sum() / weights.sum() == pytest.approx(0.5, abs=0.01)


def test_the_regression_matches_a_product_rule():
    weights, ones, zeros = brute_force(SUCCESSES, TRIALS, DOSES, 50)
    rule = fitted(covariates=DOSES)
    assert rule.log_evidence() == pytest.approx(np.log(weights.sum()), abs=1e-3)
    assert_allclose(rule.rates_, weights @ (ones / (ones + zeros)) / weights.sum(), rtol=1e-3)


def test_the_draws_follow_the_mixture():
    weights, ones, zeros = brute_force(np.append(SUCCESSES, 0), np.append(TRIALS, 0), points=40)
    post = fitted().posterior({"old": ft.Mean(), "new": ft.NewGroup()}, draws=40_000, rng=0)
    grid = np.linspace(0, 1, 201)
    for group, draws in (2, post["old"][2].draws), (5, post["new"].draws):
        cdf = special.betainc(ones[:, group], zeros[:, group], grid[:, None]) @ weights
        inner = draws.clip(0.02, 0.98)

        def law(x, cdf=cdf):
            return np.where(x < 0.02, 0, np.where(x > 0.98, 1, np.interp(x, grid, cdf / cdf[-1])))

        assert_law(inner, law)


def test_fixed_hyperparameters_give_independent_beta_laws():
    rule = ft.HierarchicalBernoulli(0.25, 8).fit(successes=SUCCESSES, trials=TRIALS)
    assert_law(rule.posterior(draws=20_000, rng=1)[1].draws, stats.beta(5, 13).cdf)
    fit = special.betaln(2 + SUCCESSES, 6 + TRIALS - SUCCESSES) - special.betaln(2, 6)
    assert rule.log_evidence() == pytest.approx(fit.sum())
    for method in "auto", "simulate":
        options = {"horizon": 7, "future_only": True, "method": method, "draws": 20_000, "rng": 2}
        assert_law(7 * rule.posterior(**options)[1].draws, stats.betabinom(7, 5, 13).cdf)
    assert_allclose(rule.posterior(horizon=0, draws=2).mean, SUCCESSES / TRIALS)


@pytest.mark.parametrize("fixed", [{"mean": 0.3}, {"concentration": 4}, {}])
def test_simulated_outcomes_have_the_probability_that_the_evidence_gives(fixed):
    rule = ft.HierarchicalBernoulli(**fixed)
    paths = rule.simulate(2, groups=2, paths=40_000, rng=3).reshape(-1, 4)
    tables = list(product([0, 1], repeat=4))
    chances = [np.exp(rule.fit(np.reshape(table, (2, 2))).log_evidence()) for table in tables]
    assert_frequencies(paths, dict(zip(tables, chances, strict=True)))


def test_the_posterior_of_data_from_the_prior_is_the_prior():
    """Geweke's identity, for a sampler that needs no chain."""
    rng, moved = np.random.default_rng(4), []

    def prior():
        mean, concentration = rng.random(), rng.random() ** (-4 / 3) - 1
        return mean, concentration, rng.beta(mean * concentration, (1 - mean) * concentration, 3)

    for _ in range(200):
        rule = ft.HierarchicalBernoulli().fit(successes=rng.binomial(4, prior()[2]), trials=4)
        moved.append(rule.posterior(ft.Hyperparameters(), draws=1, rng=rng).draws[0])
    assert_same_law(np.array(moved), np.array([prior()[:2] for _ in range(5000)]))


def test_a_prediction_is_a_ratio_of_evidences():
    for group in 2, None:
        after = fitted().partial_fit([1], [9 if group is None else group])
        chance = np.exp(after.log_evidence() - fitted().log_evidence())
        assert fitted().predictive(group).pmf(1) == pytest.approx(chance, rel=1e-5)
    assert fitted().mean_ == pytest.approx(chance, rel=1e-5)


def test_a_regression_is_recovered_on_the_users_scale():
    rng = np.random.default_rng(5)
    doses = rng.uniform(0, 1e6, 150)
    means = special.expit(-2 + 3e-6 * doses)
    successes = rng.binomial(60, rng.beta(40 * means, 40 * (1 - means)))
    rule = ft.HierarchicalBernoulli().fit(
        successes=successes, trials=60, covariates={"dose": doses}
    )
    targets = {"own": ft.Hyperparameters(), "line": ft.MeanResponse([2e5]), "new": ft.NewGroup(2e5)}
    post = rule.posterior(targets, draws=20_000, rng=5)
    low, high = post["own"].interval(0.9999)
    assert np.all((low < [-2, 3e-6, 40]) & (high > [-2, 3e-6, 40]))
    logits = post["own"]["intercept"].draws + 2e5 * post["own"]["dose"].draws
    assert_allclose(post["line"].draws[:, 0], special.expit(logits))
    assert_mean(post["new"].draws, rule.predictive(covariates=2e5).mean())


def test_every_layout_gives_one_fit():
    names = list("edcba")
    x = np.concatenate([np.arange(n) < s for s, n in zip(SUCCESSES, TRIALS, strict=True)])
    long = pd.DataFrame({"x": x, "g": np.repeat(names, TRIALS), "dose": np.repeat(DOSES, TRIALS)})
    long, polar = long.sample(frac=1, random_state=0), pl.from_pandas(long)
    wide = pd.DataFrame({"s": SUCCESSES, "n": TRIALS, "dose": DOSES}, index=names)
    lists = {name: part.tolist() for name, part in long.groupby("g")["x"]}
    make, expected = ft.HierarchicalBernoulli, fitted(groups=names, covariates=DOSES)
    streamed = make().fit(long.x[:30], long.g[:30], covariates=long.dose[:30])
    for rule in (
        make().fit(long.x, long.g.astype("category"), covariates=long[["dose"]]),
        make().fit(polar["x"], polar["g"], covariates=wide.dose),
        make().fit(successes=wide.s, trials=wide.n[::-1], covariates=wide.dose.sort_values()),
        make().fit(lists, covariates=dict(zip(names, DOSES, strict=True))),
        make().fit(x, np.repeat(names, TRIALS), covariates=DOSES[::-1]),
        streamed.partial_fit(long.x[30:], long.g[30:], covariates=long.dose[30:]),
    ):
        assert rule.groups_ == tuple("abcde")
        assert_array_equal(rule.rates_, expected.rates_)


@pytest.mark.parametrize(
    ("successes", "trials", "covariates"),
    [
        ([10**9, 2 * 10**9, 15 * 10**8], [10**10] * 3, None),
        ([10**9 + 3, 10**9, 10**9 - 70], [10**10] * 3, None),
        ([0, 1, 0, 3], [10**7] * 4, None),
        ([0, 0, 0, 20, 20, 20], [20] * 6, [1, 2, 3, 4, 5, 6]),
        ([1, 5, 9, 20], [20] * 4, [[1, 2], [2, 4], [3, 6], [4, 8]]),
    ],
)
def test_extreme_data_give_rates_that_the_data_allow(successes, trials, covariates):
    rule = ft.HierarchicalBernoulli().fit(successes=successes, trials=trials, covariates=covariates)
    low, high = stats.binom.interval(1 - 1e-6, trials, rule.rates_)
    assert np.all((low <= successes) & (successes <= high))
    assert 1 / np.square(rule._state.nodes.weights).sum() > 300


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 500), st.integers(0, 500)), min_size=1, max_size=6))
def test_swapping_the_outcomes_mirrors_the_rates(counts):
    ones, zeros = np.transpose(counts)
    first, second = (
        ft.HierarchicalBernoulli().fit(successes=each, trials=ones + zeros)
        for each in (ones, zeros)
    )
    assert_allclose(first.rates_, 1 - second.rates_, atol=1e-5)
    assert first.log_evidence() == pytest.approx(second.log_evidence(), abs=1e-4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [0, 2], "groups": "ab"}, "must be 0 or 1"),
        ({"x": [0, np.nan], "groups": "ab"}, "1 missing.*position 1"),
        ({"x": [0, 1], "groups": ["a", None]}, "1 missing.*position 1"),
        ({"x": [0, 1, 1], "groups": "ab"}, "each of the 3 entries"),
        ({"x": [0, 1]}, "needs groups="),
        ({"successes": [1]}, "successes= and trials="),
        ({"successes": [3], "trials": [2]}, "must not exceed"),
        ({"successes": [0.5], "trials": [2]}, "whole numbers"),
        ({"successes": [1, 1], "trials": 2, "covariates": [3, 3]}, "same in every group"),
        ({"successes": [1, 1], "trials": 2, "covariates": [1, 2, 3]}, "a row for each"),
        ({"x": [0, 1, 1], "groups": "aab", "covariates": [1, 2, 3]}, "vary in group 'a'"),
    ],
)
def test_bad_data_say_why_and_change_nothing(data, message):
    rule = fitted()
    with pytest.raises((TypeError, ValueError), match=message):
        rule.fit(**data)
    assert rule.n_ == TRIALS.sum()


def test_a_new_group_needs_covariates_exactly_when_the_fit_had_them():
    with pytest.raises(ValueError, match="needs its covariates"):
        fitted(covariates=DOSES).posterior(ft.NewGroup())
    with pytest.raises(ValueError, match="needs covariates="):
        fitted(covariates=DOSES).partial_fit([1], [7])
    with pytest.raises(ValueError, match="without covariates"):
        fitted().predictive(covariates=3)
    with pytest.raises(ValueError, match="no group 7"):
        fitted().predictive(7)
