"""Newton's rule against a NumPy transcription, literal paths, and the theory's verdicts."""

import pickle

import finetti as ft
import numpy as np
import pytest
from hypothesis import given, strategies as st
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

GRID = np.linspace(-5, 5, 41)
_rng = np.random.default_rng(5)
X = _rng.choice([-2, 1.5], 3000) + _rng.normal(size=3000)
SIZES = _rng.integers(5, 30, 3000)
COUNTS = _rng.binomial(SIZES, 0.3)
PAIRS = np.array([(location, scale) for location in GRID[::4] for scale in (0.5, 2)])
CHANCES = np.linspace(0, 1, 21)


def transcription(likelihoods, weights, mixing):
    """Equation (5.2), and the log evidence."""
    evidence = 0
    for row, weight in zip(likelihoods, weights, strict=True):
        evidence += np.log(row @ mixing)
        mixing = (1 - weight) * mixing + weight * row * mixing / (row @ mixing)
    return mixing, evidence


def literal_paths(rule, steps, paths, decay=1):
    """The mixing distribution after (5.2) has fed on its own predictions (5.3)."""
    rng, mixing = np.random.default_rng(0), np.tile(rule.mixing_, (paths, 1))
    for step in range(rule.n_ + 1, rule.n_ + steps + 1):
        points = (mixing.cumsum(axis=1)[:, :-1] < rng.random((paths, 1))).sum(axis=1)
        joint = mixing * np.exp(-0.5 * (rng.normal(GRID[points])[:, None] - GRID) ** 2)
        mixing += (joint / joint.sum(axis=1, keepdims=True) - mixing) * (1 + step) ** -decay
    return mixing


def newton(**options):
    return ft.Mixture("normal", GRID, "newton", **options)


x, counts, sizes = X[:300, None], COUNTS[:300, None], SIZES[:300, None]
KERNELS = {
    "unit scale": ("normal", GRID, x, {}, stats.norm.pdf(x, GRID)),
    "own scales": ("normal", GRID, x, {"scale": sizes / 9}, stats.norm.pdf(x, GRID, sizes / 9)),
    "location and scale": ("normal", PAIRS, x, {}, stats.norm.pdf(x, *PAIRS.T)),
    "poisson": (
        "poisson",
        CHANCES,
        counts,
        {"exposure": sizes},
        stats.poisson.pmf(counts, sizes * CHANCES),
    ),
    "binomial": (
        "binomial",
        CHANCES,
        counts,
        {"trials": sizes},
        stats.binom.pmf(counts, sizes, CHANCES),
    ),
    "family": (stats.laplace, PAIRS, x, {}, stats.laplace.pdf(x, *PAIRS.T)),
    "laws": (
        lambda theta, freedom=3: stats.t(freedom, theta),
        GRID,
        x,
        {},
        stats.t.pdf(x, 3, GRID),
    ),
    "density": (
        lambda x, theta: stats.logistic.pdf(x - theta),
        GRID,
        x,
        {},
        stats.logistic.pdf(x - GRID),
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_the_rule_is_equation_5_2(name):
    kernel, grid, data, sizes, likelihoods = KERNELS[name]
    rule = ft.Mixture(kernel, grid, "newton").fit(data, **sizes)
    even = np.full(len(grid), 1 / len(grid))
    mixing, evidence = transcription(likelihoods, 1 / np.arange(2, 302), even)
    assert_allclose(rule.mixing_, mixing, rtol=1e-10)
    assert rule.log_evidence() == pytest.approx(evidence, rel=1e-12)
    assert rule.score(data, **sizes) == pytest.approx(np.log(likelihoods @ mixing).mean())
    first = grid.reshape(len(grid), -1)[:, 0]
    assert_allclose(rule.shrink(), likelihoods @ (mixing * first) / (likelihoods @ mixing))


@pytest.mark.parametrize("name", KERNELS)
def test_every_future_observation_follows_the_prediction(name):
    kernel, grid, data, sizes, _ = KERNELS[name]
    rule = ft.Mixture(kernel, grid, "newton").fit(data[:8], **{k: v[:8] for k, v in sizes.items()})
    law, steps = rule.predictive(), rule.simulate(5, paths=4000, rng=1)
    for draws in steps[:, 0], steps[:, -1], law.rvs(4000, rng=2):
        assert_law(draws.round(2), lambda at: law.cdf(np.floor(at * 100) / 100 + 0.005))
    assert_mean(steps[:, 0], law.mean())
    assert_mean((steps[:, 0] - law.mean()) ** 2, law.var())
    post = rule.posterior({"F": ft.Cdf([0, 3]), "G": ft.MixingCdf(0.3)}, draws=500, rng=3)
    assert_mean(post["F"].draws, law.cdf([0, 3]))
    assert_mean(post["G"].draws, rule.mixing_ @ (grid.reshape(len(grid), -1)[:, 0] <= 0.3))


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"concentration": 4, "decay": 0.67}, lambda i: (4 + i) ** -0.67),
        ({"weights": lambda i: (2 - 1 / i) / (i + 1)}, lambda i: (2 - 1 / i) / (i + 1)),
    ],
)
def test_weights_and_the_first_guess_can_be_chosen(options, weights):
    start = stats.norm.pdf(GRID, 1, 2)
    rule = pickle.loads(pickle.dumps(newton(start=start, **options).fit(X[:100])))
    expected, _ = transcription(
        stats.norm.pdf(x, GRID), weights(np.arange(1, 301)), start / start.sum()
    )
    assert_allclose(rule.partial_fit(X[100:300]).mixing_, expected, rtol=1e-10)


@pytest.mark.parametrize(
    "rule",
    [
        ft.Mixture("binomial", [0.1, 0.5, 0.8], "newton", trials=2),
        ft.Mixture("binomial", step="newton", trials=1, decay=0.7).fit([1, 0]),
        ft.Mixture("normal", [-2, 0, 2], "newton"),
    ],
    ids=["binomial", "coin", "normal"],
)
def test_the_rule_is_a_martingale_but_not_exchangeable(rule):
    assert ft.check_martingale(rule, paths=40_000, false_alarm=1e-6, rng=4).holds
    verdict = ft.check_exchangeable(rule)
    assert not verdict.holds
    assert verdict.method == "enumeration"
    assert sorted(verdict.counterexample.first) == sorted(verdict.counterexample.second)


@pytest.mark.parametrize("horizon", [1, 30])
def test_paths_have_the_law_of_the_transcription(horizon):
    rule = newton().fit(X[:6])
    post = rule.posterior(ft.MixingCdf([-2, 0, 3]), horizon=horizon, method="simulate", rng=5)
    assert_same_law(post.draws, literal_paths(rule, horizon, 4000).cumsum(axis=1)[:, [12, 20, 32]])
    assert "not calibrated" in repr(post)


def test_all_targets_see_the_paths_that_simulate_gives():
    rule, options = newton().fit(X[:20]), {"horizon": 150, "draws": 5, "rng": 6}
    post = rule.posterior({"G": ft.MixingCdf(), "mean": ft.Mean()}, **options)
    for index, path in enumerate(rule.simulate(150, paths=5, rng=6)):
        learned = newton().fit(np.append(X[:20], path)).mixing_.cumsum()
        assert_allclose(post["G"].draws[index], learned, atol=1e-3)
        assert post["mean"].draws[index] == pytest.approx(np.append(X[:20], path).mean())


@pytest.mark.parametrize(("n", "decay"), [(0, 1), (30, 1), (30, 0.8)])
def test_the_fast_limit_has_the_law_of_long_literal_paths(n, decay):
    rule, target = newton(decay=decay).fit(X[:n]), ft.MixingCdf([-4.5, -2, 0, 4])
    literal = rule.posterior(target, horizon=1500, method="simulate", draws=2000, rng=7).draws
    fast = rule.posterior(target, horizon=1500 if decay < 1 else None, draws=4000, rng=8).draws
    assert_same_law(fast, literal, allowance=0.01)
    for level in 0.02, 0.98:
        tail = np.quantile(literal, level, axis=0)
        # Five standard errors of the difference.
        assert_allclose((fast < tail).mean(axis=0), level, atol=0.019)


@pytest.mark.parametrize(("n", "decay"), [(3000, 1), (300_000, 1), (300_000, 0.85)])
def test_the_gaussian_approximation_is_the_formula_and_no_width_is_lost(n, decay):
    rule = newton(decay=decay).fit(np.resize(X, n))
    at, below = np.linspace(-12, 12, 2401), (GRID[:, None] <= [-2, 0]).astype(float)
    joint = stats.norm.pdf(at[:, None], GRID) * rule.mixing_
    density, centre = joint.sum(axis=1), rule.mixing_ @ below
    variance = 0.01 * density @ (joint @ below / density[:, None] - centre) ** 2
    squares = (n + 1.5) ** (1 - 2 * decay) / (2 * decay - 1)
    targets = {"G": ft.MixingCdf([-2, 0]), "f": ft.Density(1), "v": ft.Variance(), "m": ft.Mean()}
    normal = rule.posterior(targets, method="gaussian", rng=9)
    assert_allclose(normal["G"].mean, centre)
    assert_allclose(normal["G"].std, np.sqrt(squares * variance), rtol=0.005)
    drawn = rule.posterior(targets, rng=10)
    assert_allclose(drawn.std, normal.std, rtol=0.06)
    assert_same_law(drawn.draws, normal.draws, allowance=0.01)


@given(cuts=st.lists(st.integers(0, 300), max_size=4), grid=st.sampled_from([None, GRID]))
def test_chunks_equal_one_fit_even_if_pickled_midway(cuts, grid):
    rule = ft.Mixture("normal", grid, "newton", scale=0.8)
    for part in np.split(X[:300], sorted(cuts)):
        rule = pickle.loads(pickle.dumps(rule.partial_fit(part)))
    whole = ft.Mixture("normal", grid, "newton", scale=0.8).fit(X[:300])
    assert_array_equal(rule.mixing_, whole.mixing_)
    assert rule.log_evidence() == pytest.approx(whole.log_evidence())


def test_a_stream_on_a_given_grid_takes_bounded_memory():
    rule, data = newton(), np.resize(X, 150_000)
    first, second = (len(pickle.dumps(rule.partial_fit(data))) for _ in range(2))
    assert first == second
    with pytest.raises(ValueError, match="has not kept all of its data"):
        rule.posterior(ft.Mean(), horizon=5)
    with pytest.raises(ValueError, match="pass x"):
        rule.shrink()


def test_an_observation_far_from_the_grid_goes_to_its_end():
    rule = newton().fit([1e6])
    assert rule.mixing_[-1] == pytest.approx(0.5 + 0.5 / 41)
    assert rule.log_evidence() == pytest.approx(stats.norm.logpdf(1e6 - 5) - np.log(41))


def test_bad_weights_are_named():
    with pytest.raises(ValueError, match="at most 1, but step 1 has 2"):
        newton(weights=lambda i: 2 / i).fit(X)
    with pytest.raises(ValueError, match="too slowly"):
        newton(weights=lambda i: (i + 1) ** -0.4).posterior()
    with pytest.raises(ValueError, match="depends on the order"):
        newton().fit([1, 2], counts=[3, 4])
    with pytest.raises(ValueError, match="but not Quantile"):
        newton().posterior(ft.Quantile(0.5), method="gaussian")
