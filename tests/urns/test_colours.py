"""Pólya's urn and the reinforced urns."""

from itertools import product

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats


@pytest.mark.parametrize(
    "weights", [(1, 1), (2, 3), (0.05, 0.3), (0.9, 1.1), (1e-2, 40), (3e8, 1e9)]
)
def test_two_colours_settle_on_a_beta_law(weights):
    post = ft.PolyaUrn(weights).posterior(draws=100_000, rng=0)
    assert post.method == "exact"
    assert_law(post.draws[:, 0], stats.beta(*weights).cdf)


def test_many_colours_settle_on_a_dirichlet_law():
    weights = np.linspace(0, 3, 700)
    shares = ft.PolyaUrn(weights).posterior(rng=1).draws
    assert_allclose(shares.sum(axis=1), 1)
    assert not shares[:, 0].any()
    for colours in [40], [699], slice(100, 600, 3):
        weight = weights[colours].sum()
        assert_law(shares[:, colours].sum(axis=1), stats.beta(weight, weights.sum() - weight).cdf)


@pytest.mark.parametrize("scale", [1e-6, 1e-90])
def test_tiny_weights_pick_one_colour(scale):
    shares = ft.PolyaUrn(np.array([1, 3]) * scale).posterior(rng=2).draws
    assert_allclose(shares.sum(axis=1), 1)
    assert_frequencies(shares.argmax(axis=1), {0: 0.25, 1: 0.75})


@pytest.mark.parametrize("method", ["exact", "simulate"])
@pytest.mark.parametrize("horizon", [4, 21])
def test_a_finite_horizon_is_dirichlet_multinomial(horizon, method):
    rule = ft.PolyaUrn([0.5, 1, 2]).fit([0, 0, 2])
    law = stats.dirichlet_multinomial([2.5, 1, 3], horizon)
    outcomes = [each for each in product(range(horizon + 1), repeat=3) if sum(each) == horizon]
    chances = dict(zip(outcomes, law.pmf(outcomes), strict=True))
    options = {"horizon": horizon, "method": method, "draws": 100_000, "rng": 3}
    future = np.rint(rule.posterior(future_only=True, **options).draws * horizon)
    assert_frequencies(future, chances)
    assert_allclose(rule.posterior(**options).draws * (horizon + 3), np.add(future, [2, 0, 1]))


def test_a_walk_longer_than_its_list_of_balls_keeps_its_law():
    steps = ft.PolyaUrn([2, 3]).simulate(2_200_000, paths=2, rng=4)
    assert_allclose(steps[:, :1_000_000].mean(axis=1), steps[:, -100_000:].mean(axis=1), atol=0.01)


LABELLED = ["b", "a", "b", "c"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"x": LABELLED},
        {"x": np.array(LABELLED)},
        {"x": pd.Series(LABELLED, dtype="category")},
        {"x": pl.Series(LABELLED, dtype=pl.Categorical)},
        {"x": pd.DataFrame({"colour": LABELLED})},
        {"x": ["c", "b", "a"], "counts": [1, 2, 1]},
        {"counts": [1, 2, 1]},
        {"counts": pd.Series(LABELLED).value_counts()},
    ],
)
def test_labels_come_in_any_form_and_come_out(arguments):
    urn = ft.PolyaUrn({"a": 1, "b": 1, "c": 2}).fit(**arguments)
    assert_array_equal(urn.weights_, [2, 3, 3])
    assert urn.posterior(rng=0).labels == {"colour": ("a", "b", "c")}
    assert urn.predictive().pmf("a") == 0.25
    assert_array_equal(urn.predictive().pmf(["c", "z"]), [0.375, 0])
    assert (
        set(urn.simulate(50, paths=9, rng=0).flat)
        == set(urn.predictive().rvs(99, rng=0))
        == set("abc")
    )


def test_numeric_labels_are_values_in_any_order():
    urn = ft.PolyaUrn(pd.Series({10: 2.0, -1: 1.0, 4: 3.0}))
    post = urn.posterior({"share": ft.Shares(), "mean": ft.Mean(), "F": ft.Cdf(5)}, rng=0)
    assert_allclose(post["mean"].draws, post["share"].draws @ [10, -1, 4], atol=1e-12)
    assert_allclose(post["F"].draws, 1 - post["share"][10].draws)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ft.PolyaUrn([1, -1]), ValueError, "weights must not be negative"),
        (lambda: ft.PolyaUrn([0, 0]), ValueError, "not all zero"),
        (lambda: ft.PolyaUrn([1, 0]).fit([1]), ValueError, "has weight 0"),
        (lambda: ft.PolyaUrn([1, 1]).fit([0, 2]), ValueError, r"first is 2\.0 at position 1"),
        (lambda: ft.PolyaUrn({"a": 1, "b": 1}).fit(["a", None]), ValueError, "missing.*position 1"),
        (lambda: ft.PolyaUrn({"a": 1, "b": 1}).posterior(ft.Mean()), TypeError, "Shares"),
        (lambda: ft.BetaBernoulli().fit(counts=[3, 4]), TypeError, "outcomes"),
        (lambda: ft.ReinforcedUrn([1, 1], [[1, -1], [0, 1]]), ValueError, "negative"),
        (lambda: ft.ReinforcedUrn([1, 1], np.eye(3)), ValueError, r"shape \(2, 2\)"),
        (lambda: ft.ReinforcedUrn([1, 1], stats.norm()), ValueError, "never negative"),
        (lambda: ft.ReinforcedUrn([1, 1], stats.expon()).fit([0]), ValueError, "amounts="),
        (lambda: ft.ReinforcedUrn([1, 0], [1, 2]).fit([0, 1]), ValueError, "position 1"),
        (lambda: ft.ReinforcedUrn([1, 1], stats.pareto(1.5)).posterior(), ValueError, "horizon="),
    ],
)
def test_bad_urns_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


@given(st.lists(st.integers(0, 2), max_size=30), st.randoms())
def test_a_polya_urn_is_exchangeable(x, random):
    shuffled = random.sample(x, len(x))
    literal = ft.ReinforcedUrn([0.5, 1, 2], 1).fit(shuffled).log_evidence()
    assert ft.PolyaUrn([0.5, 1, 2]).fit(x).log_evidence() == pytest.approx(literal)


def test_paths_of_a_matrix_urn_match_enumeration():
    weights, matrix = np.array([1, 2, 0.5]), np.array([[0, 2, 1], [1, 0.5, 0], [3, 0, 4]])
    chances = {}
    for path in product(range(3), repeat=3):
        urn, chances[path] = weights, 1.0
        for colour in path:
            chances[path] *= urn[colour] / urn.sum()
            urn = urn + matrix[colour]
    rule = ft.ReinforcedUrn(weights, matrix)
    assert_frequencies(rule.simulate(3, paths=100_000, rng=5), chances)
    assert rule.fit([2, 0, 1]).log_evidence() == pytest.approx(np.log(chances[2, 0, 1]))


@pytest.mark.parametrize(
    ("weights", "reinforcement", "limit"),
    [
        ([1, 5], [[3, 1], [1, 3]], [0.5, 0.5]),
        ([1, 0], [[0, 4], [1, 0]], [1 / 3, 2 / 3]),
        ([1e-3, 9], [2, 1], [1, 0]),
        ([0, 9, 1], [5, 1, 0], [0, 1, 0]),
        ([1, 1], [[1, 1], [0, 1]], [0, 1]),
        ([1, 1], [[2, 1], [0, 1]], [0.5, 0.5]),
        ([1, 3], 0, [0.25, 0.75]),
        ([1, 1, 1], [[0, 1, 3], [0, 0, 0], [0, 0, 0]], [0, 0.25, 0.75]),
        ([9, 1], [stats.expon(), stats.expon(scale=2)], [0, 1]),
    ],
)
def test_certain_limits(weights, reinforcement, limit):
    post = ft.ReinforcedUrn(weights, reinforcement).posterior(draws=200, rng=6)
    assert post.method == "exact"
    assert_allclose(post.draws, np.tile(limit, (200, 1)), atol=1e-7)


def test_tied_colours_share_the_limit_as_in_a_polya_urn():
    post = ft.ReinforcedUrn([1, 3, 50], [2, 2, 1]).posterior(draws=20_000, rng=7)
    assert_law(post.draws[:, 0], stats.beta(0.5, 1.5).cdf)
    assert not post.draws[:, 2].any()


@pytest.mark.parametrize(
    "matrix",
    [[[0.1, 1, 0.5], [0, 1, 0], [0, 0, 1]], [[0, 4, 0], [1, 0, 0], [0, 0, 2]]],
    ids=["fed", "uneven"],
)
def test_a_limit_with_no_closed_form_matches_long_walks(matrix):
    rule = ft.ReinforcedUrn([2, 0.5, 1], matrix)
    limit = rule.posterior(draws=10_000, rng=8)
    assert limit.method == "simulate"
    walked = rule.posterior(horizon=10_000, draws=5000, rng=9)
    assert_same_law(limit.draws[:, 2], walked.draws[:, 2], allowance=0.01)


def test_random_reinforcement_matches_a_literal_simulation():
    rng, paths = np.random.default_rng(0), 5000
    urns = np.tile([1.0, 2.0], (paths, 1))
    for _ in range(3000):
        second = rng.random(paths) * urns.sum(axis=1) > urns[:, 0]
        urns[np.arange(paths), second.astype(int)] += rng.gamma(0.5, 2, paths)
    post = ft.ReinforcedUrn([1, 2], stats.gamma(0.5, scale=2)).posterior(draws=10_000, rng=10)
    assert_same_law(post.draws[:, 0], urns[:, 0] / urns.sum(axis=1))


def test_random_reinforcement_loses_no_variance_in_a_full_urn():
    """The steps before the remainder carry almost none of the variance here."""
    rule = ft.ReinforcedUrn([1e6, 3e6], stats.expon())
    draws = rule.posterior(draws=20_000, rng=11).draws[:, 0]
    variance = 0.25 * 0.75 * 2 / 4e6
    assert_mean((draws - 0.25) ** 2, variance)
    assert rule.posterior(method="gaussian").std[0] ** 2 == pytest.approx(variance, rel=1e-5)


def test_a_labelled_matrix_is_matched_by_name():
    matrix = pd.DataFrame({"b": {"b": 4, "a": 2}, "a": {"b": 3, "a": 1}})
    for given_as in matrix, {"b": {"b": 4, "a": 3}, "a": [1, 2]}:
        urn = ft.ReinforcedUrn({"a": 1, "b": 1}, given_as).fit(["a"])
        assert_array_equal(urn.weights_, [2, 3])


def test_labels_that_are_tuples_stay_whole():
    law = ft.PolyaUrn({(0, 1): 1, (1, 1): 3}).predictive()
    assert law.pmf([(0, 1), (1, 1), (2, 2)]).tolist() == [0.25, 0.75, 0]
    assert law.pmf((1, 1)) == 0.75
