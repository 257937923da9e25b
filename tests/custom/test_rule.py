"""A user's rule, against the theory of the rules that it imitates."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import finetti as ft
import numpy as np
import pandas as pd
import pytest
from laws import assert_law, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from own_rules import Counts, Groups, KnownNormal, KnownShare, Normal, Share, Walk
from scipy import special, stats

COINS = np.random.default_rng(0).random(300) < 0.3
REALS = np.random.default_rng(1).normal(1, 1, 300)
FIXTURE = Path(__file__).parent.parent / "fixtures" / "format_1_custom.pickle"


def beta(size):
    return stats.beta(1 + COINS[:size].sum(), 1 + size - COINS[:size].sum())


@pytest.mark.parametrize("size", [0, 8, 300])
@pytest.mark.parametrize(
    ("rule", "target"), [(Counts(), ft.Mean()), (Share(), None), (KnownShare(), ft.Mean())]
)
def test_an_urn_settles_on_its_beta_law(rule, target, size):
    post = rule.fit(COINS[:size]).posterior(target, rng=1)
    assert_law(post.draws, beta(size).cdf)
    assert post.std == pytest.approx(beta(size).std(), rel=0.06)


@pytest.mark.parametrize("decay", [0.6, 0.75, 1, 1.5])
def test_the_limit_loses_no_width_however_slowly_it_comes(decay):
    rule = Walk(decay).fit(REALS[:100])
    law = stats.norm(rule.state_, np.sqrt(special.zeta(2 * decay, 101)))
    post = rule.posterior(rng=2)
    # At 0.6 more than half of the variance is extrapolated, with an error near 5% of the width.
    assert post.std == pytest.approx(law.std(), rel=0.25 if decay == 0.6 else 0.07)
    assert_law(post.draws, law.cdf, allowance=0.03 * (decay == 0.6))


@pytest.mark.parametrize("rule", [Normal(), KnownNormal()])
def test_the_urn_targets_match_a_conjugate_rule(rule):
    targets = {"mean": ft.Mean(), "q": ft.Quantile(0.9), "F": ft.Cdf([-0.5, 1])}
    ours, exact = (each.fit(REALS[:20]) for each in (rule, ft.NormalNormal(0, 1, 1)))
    for options in {}, {"horizon": 30}, {"horizon": 30, "future_only": True}:
        first = ours.posterior(targets, draws=1500, rng=3, **options)
        assert_same_law(first.draws, exact.posterior(targets, draws=1500, rng=4, **options).draws)


def test_a_shared_number_goes_to_its_own_limit():
    post = Normal().fit(REALS[:20]).posterior(draws=10, rng=5)
    assert_allclose(post["variance"].draws, 0, atol=1e-5)
    assert post["mean"].std > 0.05


def test_a_median_of_outcomes_stays_whole():
    assert set(Counts().posterior(ft.Quantile(0.5), draws=200, rng=6).draws) == {0, 1}


def test_a_statistic_sees_the_same_futures():
    targets = {"f": ft.Statistic(lambda values, weights: weights @ values), "mean": ft.Mean()}
    post = Normal().fit(REALS[:5]).posterior(targets, draws=50, horizon=20, rng=7)
    assert_allclose(post["f"].draws, post["mean"].draws)


def test_rows_keep_their_names():
    rule = Groups(0).fit(pd.DataFrame({"a": COINS[:8], "b": COINS[8:16]}))
    assert_law(rule.posterior(ft.Mean("a"), rng=8).draws, beta(8).cdf, allowance=0.08)
    assert rule.simulate(3, paths=5, rng=0).shape == (5, 3, 2)
    assert rule.posterior(ft.Mean(), horizon=9, rng=0).labels == {"column": ("a", "b")}


@pytest.mark.parametrize(
    ("rule", "target"), [(Counts(), ft.Mean()), (Share(), None), (KnownShare(), ft.Mean())]
)
def test_the_gaussian_approximation_nears_the_limit(rule, target):
    post = rule.fit(COINS).posterior(target, method="gaussian", rng=9)
    assert post.method == "gaussian"
    assert post.mean == pytest.approx(beta(300).mean(), abs=0.003)
    assert post.std == pytest.approx(beta(300).std(), rel=0.25)


@pytest.mark.parametrize("method", ["auto", "gaussian"])
@pytest.mark.parametrize(
    ("rule", "target"), [(Counts(), None), (Counts(1, 3), ft.Mean()), (Walk(0.3), None)]
)
def test_what_does_not_settle_as_a_martingale_asks_for_a_horizon(rule, target, method):
    with pytest.raises(ValueError, match="horizon"):
        rule.fit(COINS[:40]).posterior(target, method=method, rng=10)


def test_predictions_and_evidence_match_the_built_in_rules():
    for ours, theirs, data in (
        (KnownShare(), ft.BetaBernoulli(), COINS[:30]),
        (KnownNormal(), ft.NormalNormal(0, 1, 1), REALS[:30]),
    ):
        assert ours.fit(data).log_evidence() == pytest.approx(theirs.fit(data).log_evidence())
        first, second = ours.predictive(), theirs.predictive()
        for name, at in ("cdf", [[0.0, 0.7]]), ("ppf", [0.2, 0.9]), ("cdf", 0.5):
            assert_allclose(getattr(first, name)(at), getattr(second, name)(at), strict=True)
        assert (first.mean(), first.var()) == pytest.approx((second.mean(), second.var()))
        assert_law(first.rvs(5000, rng=0), second.cdf)
    assert Normal().predictive().cdf(1) == pytest.approx(stats.norm.cdf(2**-0.5), abs=0.01)
    with pytest.raises(ValueError, match="law"):
        Normal().log_evidence()


def test_a_stream_equals_one_fit_even_if_pickled_midway():
    streamed = Normal()
    for part in np.array_split(REALS, 7):
        streamed = pickle.loads(pickle.dumps(streamed.partial_fit(part)))
    whole = Normal().fit(REALS)
    whole.simulate(5, rng=0)
    assert streamed.state_ == whole.state_
    assert_array_equal(
        *(each.posterior(ft.Mean(), horizon=5, rng=0).draws for each in (streamed, whole))
    )


def test_format_1_opens_whole():
    stored = pickle.loads(FIXTURE.read_bytes())
    assert (stored.own, stored.n_, stored.state_) == (2, 3, (5, 3))
    assert stored.posterior(ft.Mean(), horizon=0).mean == pytest.approx(2 / 3)


@pytest.mark.parametrize("options", [{}, {"horizon": 50}])
def test_blocks_give_the_same_draws_on_an_executor(options):
    rule = Share().fit(COINS[:5])
    rule.paths_per_block = 400
    with ThreadPoolExecutor(2) as pool:
        runs = [{"rng": 0}, {"rng": 0, "executor": pool}]
        assert_array_equal(*(rule.posterior(draws=900, **options, **run).draws for run in runs))
        assert_array_equal(*(rule.simulate(9, paths=900, **run) for run in runs))


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("draw", lambda self, p, n, rng: rng.random(), "for each path"),
        ("draw", lambda self, p, n, rng: p if n < 3 else 0.5, "shape"),
        ("draw", lambda self, p, n, rng: p * np.nan, "NaN"),
        ("update", lambda self, p, x, n: None, "None"),
        ("update", lambda self, p, x, n: p.mean(), "row for each"),
        ("update", lambda self, p, x, n: p * np.nan, "NaN"),
        ("law", lambda self, p, n: p, "probabilities"),
    ],
)
def test_a_mistake_in_a_method_is_named(name, method, message):
    with pytest.raises(ValueError, match=message):
        type("Broken", (Share,), {name: method})().posterior(ft.Mean(), rng=0)


def test_a_failed_fit_changes_nothing():
    rule = Share().fit([1, 0, 1])
    for bad, message in ([1, 2], "0 or 1"), ([1, np.nan], "missing"):
        with pytest.raises(ValueError, match=message):
            rule.partial_fit(bad)
    assert (rule.n_, rule.state_) == (3, pytest.approx(0.6))
    with pytest.raises(MemoryError):
        rule.posterior(draws=10**12)
