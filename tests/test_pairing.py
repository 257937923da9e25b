"""Arithmetic on posteriors."""

import pickle

import finetti as ft
import numpy as np
import pandas as pd
import pytest
from laws import assert_frequencies, assert_law, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

X = np.random.default_rng(0).lognormal(size=200)
FRAME = pd.DataFrame({"views": X, "clicks": X * np.random.default_rng(1).uniform(0.4, 0.6, 200)})


def arm(target=None, x=X, rng=0):
    return ft.BayesianBootstrap().fit(x).posterior(target or ft.Mean(), rng=rng)


def test_two_fits_are_independent_even_with_one_seed_and_equal_data():
    a, b = (ft.NormalNormal(0, 1, 1).posterior(rng=0) for _ in range(2))
    assert_array_equal(a.draws, b.draws)
    assert_law((b - a).draws, stats.norm(0, np.sqrt(2)).cdf)
    median = ft.Quantile(0.5)
    independent = arm(median, rng=1).draws - arm(median, rng=2).draws
    assert_same_law((arm(median) - arm(median)).draws, independent)


def test_one_fit_and_one_seed_stay_paired_across_calls_and_targets():
    rule = ft.BayesianBootstrap().fit(FRAME)
    clicks, views = (rule.posterior(ft.Mean(name), rng=0) for name in ("clicks", "views"))
    assert_allclose(
        (clicks / views).draws, rule.posterior(ft.Ratio("clicks", "views"), rng=0).draws
    )
    median = pickle.loads(pickle.dumps(rule)).posterior(ft.Quantile(0.5, "views"), rng=0)
    assert_array_equal((views - median).draws, views.draws - median.draws)
    assert (clicks / rule.posterior(ft.Mean("views"), rng=1)).std > 5 * (clicks / views).std


def test_a_refit_is_another_fit():
    rule = ft.BayesianBootstrap()
    a, b = (rule.fit(X).posterior(ft.Mean(), rng=0) for _ in range(2))
    assert (b - a).std == pytest.approx(np.sqrt(2) * a.std, rel=0.06)


def test_an_operand_stays_paired_with_itself_in_any_expression():
    a, b, c = arm(), arm(), arm()
    assert_allclose(((b - a) / a).draws, (b / a - 1).draws, atol=1e-12)
    assert not ((a - b) + (b - a)).draws.any()
    assert_allclose(((a - b) + (c - a).map(lambda d: d) + (b - c)).draws, 0, atol=1e-12)
    assert_frequencies(((b > a) & (b > c)).draws, {0: 2 / 3, 1: 1 / 3})
    assert_frequencies((~(a > b) | (c < b)).draws, {0: 1 / 3, 1: 2 / 3})


def test_an_ab_test_is_reproducible_and_has_the_known_answer():
    def chance():
        a, b = (ft.BetaBernoulli().fit(x).posterior(draws=50_000, rng=0) for x in ([0], [1]))
        return b > a

    assert_frequencies(chance().draws, {0: 1 / 6, 1: 5 / 6})
    assert chance().probability() == chance().probability() == chance().mean


def test_futures_that_cannot_be_paired_are_refused():
    rule = ft.BayesianBootstrap().fit(FRAME)
    with pytest.raises(ValueError, match="cannot be paired"):
        rule.posterior(ft.Mean(0), rng=0) - rule.posterior(ft.Mean(0), horizon=5, rng=0)
    with pytest.raises(ValueError, match="cannot be paired"):
        np.divide(*(rule.posterior(ft.Mean(each), method="gaussian", rng=0) for each in (0, 1)))
    with pytest.raises(ValueError, match="same draws="):
        arm() - rule.posterior(ft.Mean(0), draws=10)


def test_labels_are_matched_and_kept():
    a, b = arm(x=FRAME), arm(x=2 * FRAME[["clicks", "views"]])
    assert_allclose((b / a).mean, 2, rtol=0.03)
    assert (b / a).labels == {"column": ("clicks", "views")}
    assert_allclose((pd.Series({"clicks": 1, "views": 0}) * a).mean, [0, a.mean[1]])
    assert_allclose((a / a["views"]).draws[:, 0], 1)
    with pytest.raises(ValueError, match="same labels"):
        arm(ft.Cdf()) - arm(ft.Cdf(), X + 1)


def test_dicts_of_targets_combine_member_by_member():
    targets = {"mean": ft.Mean(), "q": ft.Quantile([0.25, 0.75])}
    a, b = arm(targets), arm(targets, X + 1)
    assert_array_equal((b - a)["q"].draws, (b["q"] - a["q"]).draws)
    spread = a.map(lambda draw: draw["q"][1] - draw["q"][0])
    assert_array_equal(spread.draws, (a["q"][0.75] - a["q"][0.25]).draws)


def test_numbers_and_ufuncs_apply_to_each_draw():
    post = original = arm()
    assert_allclose((1 - np.float64(2) * abs(-post) ** 2).draws, 1 - 2 * post.draws**2)
    assert_array_equal(np.log(post).draws, post.map(np.log).draws)
    post += 1
    assert_array_equal(post.draws, original.draws + 1)


def test_meaningless_operations_are_refused():
    post = arm()
    with pytest.raises(ValueError, match="ratio is undefined in 4000 of 4000 draws"):
        (post - post) / (post - post)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(post > 1)
    with pytest.raises(TypeError, match="events"):
        post.probability()
    with pytest.raises(KeyError, match="no label 'x'"):
        post["x"]
