"""InteractingUrns, against a literal enumeration of their rounds."""

from itertools import product

import finetti as ft
import numpy as np
import pandas as pd
import pytest
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

WEIGHTS = {"a": [1, 2], "b": [0.5, 0.5], "c": [3, 1]}


def follow_a(group, others):
    return 1 + others["c"] if group == "a" else 0.5 + 4 * others["a"]


def mean_of_others(group, others):
    return np.mean([[1, 6][colour] for colour in others.values()])


def probability(rounds, reinforcement):
    urns, total = {group: list(weights) for group, weights in WEIGHTS.items()}, 1.0
    for row in rounds:
        for group, colour in zip(urns, row, strict=True):
            total *= urns[group][colour] / sum(urns[group])
            others = {key: each for key, each in zip(urns, row, strict=True) if key != group}
            urns[group][colour] += reinforcement(group, others)
    return total


@pytest.mark.parametrize(("given", "literal"), [(follow_a, follow_a), ([1, 6], mean_of_others)])
def test_paths_and_evidence_match_enumeration(given, literal):
    urns, tables = ft.InteractingUrns(WEIGHTS, given), list(product([0, 1], repeat=9))
    exact = {table: probability(np.reshape(table, (3, 3)), literal) for table in tables}
    assert_frequencies(urns.simulate(3, paths=100_000, rng=0).reshape(-1, 9), exact)
    for table in tables[::37]:
        assert np.exp(urns.fit(np.reshape(table, (3, 3))).log_evidence()) == pytest.approx(
            exact[table]
        )


def test_each_sequence_is_identically_distributed_but_the_rounds_are_not_exchangeable():
    urns = ft.InteractingUrns(WEIGHTS, follow_a).fit([[0, 1, 1], [1, 1, 0]])
    next_ones = [urns.predictive(group).pmf(1) for group in "abc"]
    assert_mean(urns.simulate(30, paths=20_000, rng=1)[:, -1], next_ones)
    assert_mean(urns.posterior(ft.Mean(), rng=2).draws, next_ones)
    assert urns.predictive().pmf([1, 1, 1]) == pytest.approx(np.prod(next_ones))
    assert not ft.check_exchangeable(ft.InteractingUrns([1, 1], [1, 6], groups=2), length=2)
    assert ft.check_exchangeable(ft.InteractingUrns([1, 1], groups=2), length=3)


def test_the_limit_is_that_of_a_long_walk_even_after_much_data():
    urns = ft.InteractingUrns([1, 1], [1, 6], groups=2)
    urns.fit(urns.simulate(300, rng=3)[0] | (np.arange(300) % 3 == 0)[:, None])
    limit = urns.posterior(ft.Mean(), draws=4000, rng=4).draws
    walked = urns.posterior(ft.Mean(), horizon=9000, future_only=True, draws=4000, rng=5).draws
    assert_same_law(limit, walked)
    # The standard error of each ratio is 1.6%, and the walk's own sampling adds about 1%.
    assert_allclose(limit.std(axis=0), walked.std(axis=0), rtol=0.09)


def test_one_amount_makes_independent_polya_urns():
    urns = ft.InteractingUrns({"x": 2, "y": 6}, 2).fit({"p": "xxy", "q": "yyy"})
    post = urns.posterior(draws=20_000, rng=6)
    assert post.method == "exact"
    assert_law(post["p"]["x"].draws, stats.beta(3, 4).cdf)
    for method in "auto", "simulate":
        post = urns.posterior(horizon=5, method=method, draws=20_000, rng=7)
        assert_law(8 * post["p"]["x"].draws - 2, stats.betabinom(5, 3, 4).cdf)


def test_every_layout_gives_one_fit():
    wide = pd.DataFrame({"c": [1, 0, 0], "a": [0, 1, 1], "b": [1, 1, 0]})
    long, make = wide.stack().reset_index(), ft.InteractingUrns(WEIGHTS, follow_a)._snapshot
    expected = make().fit(wide[list("abc")].to_numpy())
    for urns in (
        make().fit(wide),
        make().fit(wide.to_dict("list")),
        make().fit(long[0], long.level_1),
        make().fit(wide[:1]).partial_fit(wide[1:]),
    ):
        assert_array_equal(urns.weights_, expected.weights_)
        assert urns.log_evidence() == pytest.approx(expected.log_evidence())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ft.InteractingUrns([1, 1]).fit({"a": [0], "b": [0, 1]}), "as many observations"),
        (lambda: ft.InteractingUrns([1, 1], [1, 2]).fit({"a": [0]}), "two or more groups"),
        (lambda: ft.InteractingUrns([1, 0]).fit([[0, 1]]), "weight 0"),
        (lambda: ft.InteractingUrns([1, 1], [1, 0]), "must be positive"),
        (lambda: ft.InteractingUrns([1, 1], follow_a), "needs groups="),
        (lambda: ft.InteractingUrns([1, 1], follow_a, groups=40), "draws to list"),
        (lambda: ft.InteractingUrns([1, 1], lambda *_: -1, groups=2), "result of reinforcement"),
        (lambda: ft.InteractingUrns([1, 1]).posterior(), "no groups yet"),
        (lambda: ft.InteractingUrns(WEIGHTS).fit({"a": [0], "z": [0]}), "must be labelled"),
    ],
)
def test_bad_input_says_why(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_each_urn_adds_the_amount_for_what_the_other_drew():
    urns = ft.InteractingUrns({"x": 4, "y": 1}, {"x": 1, "y": 5}).fit({"a": "xyy", "b": "xxy"})
    assert_array_equal(urns.weights_, [[4 + 1, 1 + 1 + 5], [4 + 1 + 5, 1 + 5]])
