"""Franchise, against sums over every seating. Geweke's test is beside the Rust sampler."""

from collections import Counter, defaultdict
from functools import cache
from itertools import product
from math import prod

import finetti as ft
import numpy as np
import pandas as pd
import pytest
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

DATA = {"p": list("aaaab"), "q": list("aac")}
# The groups' discount and concentration, and then the oracle's.
SETTINGS = [(0, 1.5, 0, 2), (0, 0.7, 0.5, -0.2), (0.6, 1, 0.3, 1), (0.4, -0.3, 0, 1)]


def fitted(setting, data=DATA):
    """Its draws are thinned until they are as good as independent."""
    names = "discount", "concentration", "oracle_discount", "oracle_concentration"
    rule = ft.Franchise(**dict(zip(names, setting, strict=True))).fit(data, rng=0)
    rule._thin = lambda: 8
    return rule


@cache
def stirling(items, blocks, discount):
    if min(items, blocks) == 0:
        return float(items == blocks)
    joined = (items - 1 - blocks * discount) * stirling(items - 1, blocks, discount)
    return joined + stirling(items - 1, blocks - 1, discount)


def gibbs_weight(items, blocks, discount, concentration):
    opened = prod(concentration + block * discount for block in range(1, blocks))
    return opened / special.poch(concentration + 1, items - 1)


def seatings(data, setting):
    """The joint probability of the data and of each total number of tables."""
    cells, joint = Counter((g, x) for g, xs in data.items() for x in xs), defaultdict(float)
    for tables in product(*(range(1, count + 1) for count in cells.values())):
        own, served, weight = Counter(), Counter(), 1.0
        for ((group, species), count), number in zip(cells.items(), tables, strict=True):
            own[group] += number
            served[species] += number
            weight = weight * stirling(count, number, setting[0])
        weight = weight * prod(gibbs_weight(len(data[g]), own[g], *setting[:2]) for g in own)
        weight = weight * gibbs_weight(sum(tables), len(served), *setting[2:])
        joint[sum(tables)] += weight * prod(stirling(t, 1, setting[2]) for t in served.values())
    return joint


def chance(setting, **more):
    """The probability of `more` observations in some groups, after DATA."""
    data = {group: DATA.get(group, []) + list(more.get(group, "")) for group in {*DATA, *more}}
    return sum(seatings(data, setting).values()) / sum(seatings(DATA, setting).values())


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_tables_match_enumeration(setting):
    joint = seatings(DATA, setting)
    draws = fitted(setting).posterior(ft.Tables(), draws=10_000, rng=1).draws
    assert_frequencies(2 * draws, {key: each / sum(joint.values()) for key, each in joint.items()})


def test_learned_concentrations_match_their_integral():
    levels = (np.arange(60) + 0.5) / 60
    grid = levels / (1 - levels)
    joint = sum(seatings(DATA, (0, grid[:, None], 0, grid[None, :])).values())
    draws = fitted((0, None, 0, None)).posterior(ft.Hyperparameters(), draws=10_000, rng=2).draws
    for column, axis in (1, 1), (3, 0):
        cdf = np.append(0, joint.sum(axis=axis).cumsum() / joint.sum())
        levels = draws[:, column] / (1 + draws[:, column])
        assert_law(levels, lambda x, cdf=cdf: np.interp(x, np.linspace(0, 1, 61), cdf), 0.002)


@pytest.mark.parametrize("setting", SETTINGS)
def test_predictions_match_enumeration(setting):
    rule = fitted(setting)
    exact = {g: [chance(setting, **{g: species}) for species in "abcz"] for g in "pqr"}
    for group in "pqr":
        law = rule.predictive(None if group == "r" else group, draws=4000)
        assert_allclose(law.pmf(list("abcz")), exact[group], atol=0.01)
    held = np.log([exact["p"][2], exact["r"][3]]).mean()
    assert rule.score(["c", "y"], ["p", "r"]) == pytest.approx(held, abs=0.05)
    pairs = {"aa": "aa", "cc": "cc", "bc": "bc", "new 1new 1": "zz", "new 1new 2": "zy"}
    steps = rule.simulate(1, groups=["q", "r"], paths=10_000, rng=3)[:, 0].sum(axis=1)
    for outcome, (first, second) in pairs.items():
        assert_mean(steps == outcome, chance(setting, q=first, r=second))


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_limit_has_the_moments_of_the_next_draws(setting):
    targets = {"old": ft.Shares(), "new": ft.NewGroup()}
    post = fitted(setting).posterior(targets, draws=10_000, rng=4)
    p, r = post["old"]["p"].draws, post["new"].draws
    assert_allclose(p.sum(axis=1), 1)
    assert_mean(p[:, 3], chance(setting, p="z"))
    assert_mean(p[:, 2] ** 2, chance(setting, p="cc"))
    assert_mean(p[:, 0] ** 2 * p[:, 1], chance(setting, p="aab"))
    assert_mean(r[:, 1] ** 3, chance(setting, r="bbb"))
    assert_mean(p[:, 2] * r[:, 2], chance(setting, p="c", r="c"))


@pytest.mark.parametrize("future_only", [False, True])
def test_targets_at_a_horizon_are_those_of_simulated_paths(future_only):
    rule, literal = fitted(SETTINGS[2]), []
    for path in rule.simulate(6, paths=5000, rng=5):
        p, q = ([*path[:, i], *([] if future_only else DATA[g])] for i, g in enumerate("pq"))
        new = len({*p, *q} - set("abc"))
        literal.append([new, len({*p} & {*q}), len({*q}), q.count("b") / len(q)])
    targets = {"new": ft.NewSpecies(), "both": ft.SharedSpecies(), "q": ft.SharedSpecies(["q"])}
    post = rule.posterior(
        targets | {"shares": ft.Shares()}, horizon=6, future_only=future_only, draws=5000, rng=6
    )
    assert_same_law(post.draws[:, [0, 1, 2, 8]], np.array(literal))


@pytest.mark.parametrize("setting", [*SETTINGS[1:], (0, 40, 0.4, 2)])
def test_a_jump_to_the_horizon_has_the_law_of_the_steps(setting):
    rule = fitted(setting, DATA | {"r": []})
    counts = {"new": ft.NewSpecies(), "twice": ft.NewSpecies(2), "all": ft.SharedSpecies()}
    everything = counts | {"shares": ft.Shares(), "other": ft.NewGroup()}
    for targets, future_only in (counts["new"], False), (counts, False), (everything, True):
        options = {"horizon": 60, "future_only": future_only, "draws": 3000}
        jumped = rule.posterior(targets, **options, rng=10)
        assert_same_law(
            jumped.draws, rule.posterior(targets, **options, method="simulate", rng=11).draws
        )


def test_a_far_horizon_nears_the_limit():
    rule = fitted(SETTINGS[1])
    far, limit = rule.posterior(horizon=10**11, rng=12), rule.posterior(rng=13)
    assert_same_law(far.draws.clip(1e-6, 1 - 1e-6), limit.draws.clip(1e-6, 1 - 1e-6))


def test_the_prior_has_the_tables_of_a_chinese_restaurant():
    # An oracle that never repeats itself makes each table a species.
    paths = ft.Franchise(1, 1e9, oracle_discount=0).simulate(20, paths=10_000, rng=7)[..., 0]
    assert_mean([len(set(path)) for path in paths.tolist()], 3.597739657)
    discounts = ft.Franchise().posterior(draws=10_000, rng=8)["oracle_discount"].draws
    assert_law(discounts, stats.uniform.cdf)


def test_a_large_count_has_the_right_number_of_tables():
    """For one cell and an oracle that repeats itself, the tables are those of the prior."""
    for discount, customers in (0, 10**6), (0.3, 3000):
        rule = ft.Franchise(1, 1e-9, discount=discount, oracle_discount=0)
        post = rule.fit(["a"], ["p"], counts=[customers], rng=9).posterior(ft.Tables(), rng=9)
        expected = special.digamma(customers + 1) + np.euler_gamma
        if discount:
            expected = (
                special.poch(customers + 1, discount) / special.gamma(1 + discount) - 1
            ) / discount
        assert abs(post.mean - expected) < 5 * post.mcse


def test_every_layout_gives_one_fit():
    table = pd.DataFrame([[0, 1, 0, 2], [0, 0, 1, 4]], index=list("qp"), columns=list("dcba"))
    make = ft.Franchise(warm_up=2, chains=1)._snapshot
    expected = make().fit(DATA, rng=0).posterior(draws=5, rng=0).draws
    for rule in (
        make().fit(list("aaaabaac"), pd.Series(list("pppppqqq"), dtype="category"), rng=0),
        make().fit(list("abacd"), list("ppqqq"), counts=[4, 1, 2, 1, 0], rng=0),
        make().fit(counts=table, rng=0),
        make().fit(counts=sparse.csr_array([[4, 1, 0], [2, 0, 1]]), rng=0),
        make().fit({"q": list("ca")}).partial_fit({"p": DATA["p"], "q": ["a"]}, rng=0),
    ):
        assert_array_equal(rule.posterior(draws=5, rng=0).draws, expected)


def test_labels_of_mixed_kinds_stay_what_they_were():
    assert ft.Franchise(warm_up=2).fit({"p": [1, "1", (2, 3)]}).species_ == (1, "1", (2, 3))


@pytest.mark.parametrize("concentration", [1e-6, 1e9])
@pytest.mark.parametrize("discount", [0, 0.5])
def test_extreme_concentrations_give_shares_that_sum_to_one(concentration, discount):
    rule = ft.Franchise(concentration, concentration, discount=discount).fit(DATA, rng=0)
    post = rule.posterior({"old": ft.Shares(), "new": ft.NewGroup()}, draws=8, rng=0)
    assert_allclose(post.draws.reshape(-1, 4).sum(axis=1), 1)


def test_what_has_no_answer_says_why():
    rule = fitted(SETTINGS[0])
    for call, message in (
        (rule.log_evidence, "score"),
        (lambda: rule.posterior(ft.SharedSpecies()), "give horizon="),
        (lambda: rule.posterior(ft.SharedSpecies(["z"]), horizon=1), "no group 'z'"),
        (lambda: rule.posterior(ft.NewSpecies(), horizon=1e11, method="simulate"), "every step"),
        (
            lambda: fitted((0.9, 1, 0, 1)).posterior(ft.NewSpecies(), horizon=1e12),
            "lower the horizon",
        ),
        (lambda: rule.fit(["a"], ["p"], counts=[1e12]), "at most 1e"),
        (lambda: ft.Franchise().posterior(ft.Shares()), "none yet"),
        (lambda: ft.Franchise(0), "must be positive"),
        (lambda: ft.Franchise(discount=1), "discount must be between"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
