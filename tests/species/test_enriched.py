"""The enriched urn."""

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from laws import assert_frequencies, assert_mean, assert_same_law
from numpy.testing import assert_allclose

COUNTS = {("oak", "red"): 5, ("ash", "white"): 2, ("oak", "white"): 1, ("elm", "wych"): 1}
PAIRS = [pair for pair, count in COUNTS.items() for _ in range(count)]


def enriched_dirichlet():
    return ft.EnrichedUrn(ft.PitmanYor(0, 2), ft.PitmanYor(0, 0.5))


@pytest.mark.parametrize("make", [enriched_dirichlet, ft.EnrichedUrn])
def test_the_evidence_sums_the_predictions(make):
    rule, total = make(), 0.0
    for pair in PAIRS[::2] + PAIRS[1::2]:
        total += np.log(rule.predictive().pmf(pair))
        rule.partial_fit([pair])
    assert rule.log_evidence() == pytest.approx(total, abs=1e-4)


def test_fixed_levels_multiply():
    parts = [(2, [6, 2, 1]), (0.5, [5, 1]), (0.5, [2])]
    expected = sum(ft.PitmanYor(0, each).fit(counts=sizes).log_evidence() for each, sizes in parts)
    table = {"genus": [pair[0] for pair in PAIRS], "species": [pair[1] for pair in PAIRS]}
    for data in (
        {"x": COUNTS},
        {"labels": pd.DataFrame(table)},
        {"labels": pl.DataFrame(table)},
        {"counts": pd.DataFrame(table).value_counts()},
        {"spectrum": {"oak": {5: 1, 1: 1}, "ash": {2: 1}, "elm": {1: 1}}},
    ):
        rule = enriched_dirichlet().fit(**data)
        assert rule.log_evidence() == pytest.approx(expected)
        assert rule.outer_.discovery_probability() == pytest.approx(2 / 11)
    with pytest.raises(ValueError, match="pairs, but entry 0"):
        rule.fit(["oak"])
    with pytest.raises(ValueError, match="species of labels has 1 missing"):
        rule.fit([("oak", None)])


def test_paths_follow_the_predictions():
    rule = ft.EnrichedUrn().fit(COUNTS)
    pairs = [*COUNTS, *((group, "new 1") for group in ("oak", "ash", "elm", "new 1"))]
    drawn = [pairs.index(tuple(pair)) for pair in rule.predictive().rvs(10_000, rng=0)]
    assert_frequencies(drawn, dict(enumerate(rule.predictive().pmf(pairs))))
    walks = enriched_dirichlet().simulate(2, paths=10_000, rng=1)[:, 1]
    assert_frequencies(walks, {(0, 0): 2 / 9, (0, 1): 1 / 9, (1, 1): 2 / 3})


def test_the_limit_agrees_with_long_walks():
    rule = enriched_dirichlet().fit(COUNTS)
    targets = {"w": ft.Weights(new=0), "u": ft.UnseenMass()}
    limit = rule.posterior(targets, rng=0)
    assert_allclose(limit["w"].draws.sum(axis=1), 1)
    rng = np.random.default_rng(0)
    assert_same_law(limit["w"]["ash", "white"].draws, rng.beta(2, 9, 8000) * rng.beta(2, 0.5, 8000))
    walked = rule.posterior(
        targets, horizon=200, future_only=True, method="simulate", draws=2000, rng=1
    )
    for post in limit, walked:
        assert_mean(post["u"].draws, rule.discovery_probability())
        assert_mean(
            post["w"].draws[:, :-1], rule.predictive().pmf(list(post["w"].labels["species"][:-1]))
        )
    with pytest.raises(ValueError, match="horizon="):
        rule.posterior(ft.NewSpecies())


@pytest.mark.parametrize(("counts", "future_only"), [({}, False), (COUNTS, False), (COUNTS, True)])
def test_a_jump_agrees_with_the_walk(counts, future_only):
    rule = ft.EnrichedUrn(ft.PitmanYor(0.3, 1), ft.PitmanYor(None, 2)).fit(counts=counts)
    simple = {"new": ft.NewSpecies()} | (
        {} if future_only else {"c": ft.Accumulation([5, 40, 500])}
    )
    targets = {**simple, "twice": ft.Richness(2), "h": ft.Entropy(), "w": ft.Weights(new=2)}
    options = {"horizon": 500, "future_only": future_only, "draws": 1500}
    walked = rule.posterior(targets, method="simulate", rng=0, **options)
    assert_same_law(walked.draws, rule.posterior(targets, rng=1, **options).draws)
    leapt = rule.posterior(simple, rng=2, **options)
    for name in simple:
        assert_same_law(walked[name].draws, leapt[name].draws)


def test_a_long_horizon_is_reached_at_once():
    # With one group, the pairs are the inner urn's species.
    rule = ft.EnrichedUrn(ft.PitmanYor(0, 1e-9), ft.PitmanYor(0.5, 3)).fit(
        {("a", 1): 5, ("a", 2): 1}
    )
    inner, options = ft.PitmanYor(0.5, 3).fit(counts=[5, 1]), {"horizon": 10**11, "draws": 2000}
    assert_same_law(*(r.posterior(ft.NewSpecies(), rng=0, **options).draws for r in (rule, inner)))
    with pytest.raises(ValueError, match="shorter horizon"):
        ft.EnrichedUrn(ft.PitmanYor(0.9, 1)).posterior(ft.NewSpecies(), horizon=10**11, draws=1)
