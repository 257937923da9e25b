"""The checks give the verdicts of the theory. Simulated ones run at a false-alarm rate of 1e-6."""

from itertools import pairwise

import finetti as ft
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from laws import FALSE_ALARM, assert_law
from numpy.testing import assert_allclose
from own_rules import Counts, Groups, KnownNormal, KnownShare, Normal, Share, Walk
from scipy import stats

SEEDED = {"false_alarm": FALSE_ALARM, "rng": 0}
FRIEDMAN = ft.ReinforcedUrn([1, 2], [[1, 3], [3, 1]])


def sticky(history):
    """A Markov chain."""
    return [0.5, 0.5] if not history else [0.9, 0.1] if history[-1] == 0 else [0.3, 0.7]


def two_back(history):
    return {"a": 0.8, "b": 0.2} if history[-2:] == ("a", "a") else {"a": 0.4, "b": 0.6}


@pytest.mark.parametrize(
    ("rule", "exchangeable", "martingale", "method"),
    [
        (ft.PolyaUrn({"red": 1, "blue": 2, "green": 0.5}), True, True, "enumeration"),
        (ft.BayesianBootstrap().fit([1.5, 2, 2]), True, True, "enumeration"),
        (ft.DirichletProcess(2, stats.norm()), True, True, "enumeration"),
        (ft.GammaPoisson(2, 1), True, True, "enumeration"),
        (ft.NormalInverseGamma(0, 1, 3, 2).fit([0.3, 1]), True, True, "enumeration"),
        (FRIEDMAN, False, False, "enumeration"),
        (KnownShare(0.6), False, True, "enumeration"),
        (sticky, False, False, "enumeration"),
        (Counts(), True, True, "simulation"),
        (Counts(1, 3), False, False, "simulation"),
        (Normal(), True, True, "simulation"),
        (Walk(0.6), False, False, "simulation"),
        (Share(0.6), False, True, "simulation"),
    ],
)
def test_exchangeable_and_martingale(rule, exchangeable, martingale, method):
    verdict = ft.check_exchangeable(rule, **SEEDED)
    assert (verdict.holds, verdict.method) == (exchangeable, method)
    assert verdict.false_alarm == (FALSE_ALARM if method == "simulation" else 0)
    assert bool(ft.check_martingale(rule, **SEEDED)) == martingale


def test_a_counterexample_can_be_worked_by_hand():
    first, second, probabilities = ft.check_exchangeable(FRIEDMAN).counterexample
    assert (first, second) == ((1, 0), (0, 1))
    assert_allclose(probabilities, [2 / 3 * 4 / 7, 1 / 3 * 5 / 7])
    verdict = ft.check_martingale(FRIEDMAN)
    assert_allclose(verdict.counterexample.probabilities, [1 / 3, 1 / 3 * 2 / 7 + 2 / 3 * 4 / 7])
    assert repr(verdict).startswith("No, not a martingale: at the start, the next value is 0")


def test_markov_exchangeable():
    assert ft.check_markov_exchangeable(sticky)
    assert ft.check_markov_exchangeable(Counts(), **SEEDED)
    assert not ft.check_markov_exchangeable(FRIEDMAN)
    assert not ft.check_markov_exchangeable(Counts(1, 9), **SEEDED)
    first, second, _ = ft.check_markov_exchangeable(two_back).counterexample
    assert first[0] == second[0]
    assert sorted(pairwise(first)) == sorted(pairwise(second))


def test_partially_exchangeable():
    assert ft.check_partially_exchangeable(Groups(0), **SEEDED)
    assert not ft.check_partially_exchangeable(Groups(1), **SEEDED)
    # Rows that are copied whole are exchangeable, but their columns are tied together.
    rows = ft.BayesianBootstrap().fit([[0, 0], [1, 1]])
    assert ft.check_exchangeable(rows)
    assert not ft.check_partially_exchangeable(rows, values=[(0, 0), (0, 1), (1, 0), (1, 1)])
    assert not ft.check_partially_exchangeable(rows)
    with pytest.raises(ValueError, match="rows"):
        ft.check_partially_exchangeable(Counts())


@pytest.mark.parametrize(
    ("rule", "summary", "expected"),
    [
        (ft.NormalNormal(0, 1, 1), np.mean, True),
        (ft.NormalNormal(0, 1, 1), np.max, False),
        (ft.NormalInverseGamma(0, 1, 3, 2), np.mean, False),
        (ft.NormalInverseGamma(0, 1, 3, 2), lambda x: (x.sum(), x @ x), True),
        (ft.GammaPoisson(2, 1), np.sum, True),
        (ft.DirichletProcess(1, stats.norm()), np.sum, False),
        (sticky, lambda x: x[-1], True),
        (Normal(), np.sum, True),
        (Walk(0.3), np.sum, False),
    ],
)
def test_sufficient(rule, summary, expected):
    assert ft.check_sufficient(rule, summary, **SEEDED).holds == expected


def test_johnsons_postulate():
    assert ft.check_sufficientness(ft.PolyaUrn([1, 2, 3]))
    assert ft.check_sufficientness(ft.DirichletProcess(1, stats.norm()))
    assert not ft.check_sufficientness(ft.NormalNormal(0, 1, 1))
    assert not ft.check_sufficientness(ft.ReinforcedUrn([1, 1, 1], [1, 2, 3]))


def test_bad_subjects_are_named():
    with pytest.raises(TypeError, match="must be a rule"):
        ft.check_exchangeable(ft.PolyaUrn)
    with pytest.raises(ValueError, match="sum to 1"):
        ft.check_exchangeable(lambda history: [1, 1])
    with pytest.raises(ValueError, match="smaller length"):
        ft.check_exchangeable(sticky, length=40)


def test_scores_sum_to_the_evidence_and_rank_the_rules():
    x = np.random.default_rng(0).normal(2, 3, 300)
    rules = {"$rigid$": KnownNormal(), "free": ft.NormalInverseGamma(0, 0.1, 1, 1)}
    scores = ft.one_step_ahead(rules, pd.Series(x, index=-np.arange(300.0)), rng=0)
    assert rules["free"].n_ == 0
    assert scores.log_scores["free"].sum() == pytest.approx(rules["free"].fit(x).log_evidence())
    assert list(scores.mean) == ["free", "$rigid$"]
    assert_law(scores.levels["free"], stats.uniform.cdf)
    assert "behind the best" in repr(scores)
    assert scores.plot().get_legend().get_texts()[0].get_text() == "$rigid$"
    plt.close("all")


def test_levels_of_counts_are_uniform_and_labels_have_none():
    counts = np.random.default_rng(1).poisson(0.7, 800)
    scores = ft.one_step_ahead(ft.GammaPoisson(1, 1), counts, start=20, rng=0)
    assert_law(scores.levels["GammaPoisson"], stats.uniform.cdf)
    scores = ft.one_step_ahead(ft.PolyaUrn({"a": 1, "b": 1}), ["a", "b", "a"])
    assert_allclose(np.exp(scores.log_scores["PolyaUrn"]), [1 / 2, 1 / 3, 2 / 4])
    assert scores.levels == {}
    with pytest.raises(ValueError, match="position 2"):
        ft.one_step_ahead(ft.GammaPoisson(1, 1), [1, 2, None])


@pytest.mark.parametrize(
    "rule",
    [
        ft.BetaBernoulli(),
        ft.DirichletProcess(5, stats.uniform()),
        ft.ReinforcedUrn([1, 1], stats.expon()),
        Counts(),
    ],
)
def test_a_trace_follows_one_future(rule):
    lines = ft.plot_futures(rule, ft.Mean(), steps=200, paths=5, rng=0).get_lines()[1:6]
    for line in lines:
        times, means = line.get_data()
        added = np.diff(times * means)
        assert np.all((added > -1e-9) & (added < np.diff(times) + 1e-9))
    assert len(lines) == 5
    plt.close("all")


def test_coverage_of_an_interval_with_a_known_rate():
    # With noise_sd half the true one, a 95% interval holds the mean 67.3% of the time.
    targets = {"mean": ft.Mean(), "F": ft.Cdf([-0.1, 0.1])}
    result = ft.coverage(
        ft.NormalNormal(0, 1e6, 0.5),
        targets,
        truth=stats.norm(),
        n=25,
        repeats=500,
        method="gaussian",
        draws=200,
        rng=0,
    )
    low, high = stats.binom(500, 2 * stats.norm.cdf(0.98) - 1).interval(1 - FALSE_ALARM)
    assert low <= 500 * result["mean"].rate <= high
    assert result["mean"].width == pytest.approx(2 * 1.959964 * 0.1)
    assert result["F"].rate.shape == (2,)
    assert "all 2 at once" in repr(result)


def test_coverage_of_a_random_truth_is_exact_under_the_prior():
    def truth(rng):
        p = rng.beta(2, 3)
        return {"x": [1, 0], "counts": rng.multinomial(9, [p, 1 - p])}, p

    result = ft.coverage(
        ft.BetaBernoulli(2, 3), truth=truth, level=0.8, repeats=600, draws=1000, rng=0
    )
    low, high = stats.binom(600, 0.8).interval(1 - FALSE_ALARM)
    assert low <= 600 * result.rate <= high
    with pytest.raises(TypeError, match="function of rng"):
        ft.coverage(ft.BetaBernoulli(), truth=stats.bernoulli(0.5), n=9)
