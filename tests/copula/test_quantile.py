"""QuantileRule against its equations, and against linear programming."""

import finetti as ft
import numpy as np
import pandas as pd
import plain_copulas as plain
import pytest
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose
from scipy import optimize, stats

_rng = np.random.default_rng(7)
X = _rng.uniform(0, 2, size=(30_000, 2)) @ [[1, 1e3], [0, 1e3]]
Y = 1 + 2 * X[:, 0] + (1 + X[:, 0]) * _rng.normal(size=30_000)
NORMAL = _rng.normal(size=30_000)


@pytest.mark.parametrize("width", [0, 2])
def test_the_published_rule_follows_its_equations(width):
    rows, y = X[:150, :width], Y[:150]
    terms = np.column_stack([np.ones(150), plain.standard(rows)])
    rule = ft.QuantileRule("constant", smoothing=0.5).fit(rows if width else None, y)
    found = np.column_stack([np.ones(150), rows]) @ rule.coefficients_.T
    assert_allclose(found, terms @ plain.quantile_rule(terms, y, 0.5).T, atol=1e-6)
    assert "published" in repr(rule.posterior(draws=5))


@pytest.mark.parametrize("level", [0.1, 0.5, 0.8])
def test_the_default_is_quantile_regression(level):
    design, y = np.column_stack([np.ones(1000), X[:1000]]), Y[:1000]
    dual = optimize.linprog(-y, A_eq=design.T, b_eq=(1 - level) * design.sum(axis=0), bounds=(0, 1))
    post = ft.QuantileRule().fit(X[:1000], y).posterior(ft.Quantile(level), draws=500, rng=0)
    assert post.labels == {"term": ("intercept", 0, 1)}
    assert np.all(np.abs(post.mean + dual.eqlin.marginals) < post.std)


def test_the_limit_has_the_sandwich_covariance_under_unequal_variances():
    design, level = np.column_stack([np.ones(len(X)), X]), 0.25
    densities = stats.norm.pdf(stats.norm.ppf(level)) / (1 + X[:, 0])
    bread = np.linalg.inv(design.T * densities @ design)
    expected = np.sqrt(np.diag(level * (1 - level) * bread @ design.T @ design @ bread))
    assert_allclose(
        ft.QuantileRule().fit(X, Y).posterior(ft.Quantile(level), draws=2000, rng=1).std,
        expected,
        rtol=0.12,
    )


def test_a_small_noisy_group_gets_its_own_width():
    group = np.arange(600) < 90
    widths = [
        ft.QuantileRule()
        .fit(group, noise * (1 + 4 * group))
        .posterior(ft.Conditional(ft.Quantile(0.1), [1]), draws=300, rng=0)
        .std
        for noise in NORMAL[:12_000].reshape(20, 600)
    ]
    expected = 5 * 0.3 / stats.norm.pdf(stats.norm.ppf(0.1)) / np.sqrt(90)
    assert np.median(widths) == pytest.approx(1.1 * expected, rel=0.2)


def test_the_learned_attributes():
    frame = pd.DataFrame(X[:200], columns=["a", "b"])
    rule = ft.QuantileRule("constant").fit(frame, Y[:200])
    assert rule.terms_ == ("intercept", "a", "b")
    assert_allclose(rule.levels_, np.arange(1, 200) / 200)
    given = [ft.QuantileRule("constant", c).fit(frame, Y[:200]) for c in np.arange(0.05, 1, 0.1)]
    assert rule.smoothing_ == pytest.approx(max(given, key=ft.QuantileRule.log_evidence).smoothing_)


@pytest.mark.parametrize("step", ["converged", "constant"])
def test_the_normal_futures_agree_with_literal_ones(step):
    rule, target = ft.QuantileRule(step).fit(X[:400, :1], Y[:400]), ft.Quantile([0.1, 0.5])
    fast = rule.posterior(target, horizon=300, draws=1500, rng=2)
    literal = rule.posterior(target, horizon=300, draws=1500, method="simulate", rng=3)
    assert (fast.method, literal.method) == ("gaussian", "simulate")
    assert_same_law(fast.draws, literal.draws)
    assert_allclose(fast.std, literal.std, rtol=0.13)
    assert_mean(fast.draws, rule.coefficients_[[19, 99]])


def test_a_single_column_has_the_urn_targets():
    rule = ft.QuantileRule().fit(NORMAL[:2000])
    post = rule.posterior(
        {"mean": ft.Mean(), "F": ft.Cdf(0), "median": ft.Quantile(0.5)}, draws=1000, rng=4
    )
    assert_allclose(post.std * np.sqrt(2000), [1, 0.5, np.sqrt(np.pi / 2)], rtol=0.17)
    assert_allclose(post["F"].draws >= 0.5, post["median"].draws <= 0)
    assert_law(rule.simulate(2, paths=4000, rng=5)[:, 0], rule.predictive().cdf)
    assert rule.score(NORMAL[2000:]) == pytest.approx(-stats.norm.entropy(), abs=0.04)


def test_conditional_quantiles_never_cross_and_match_the_coefficients():
    rule, rows, levels = ft.QuantileRule().fit(X[:500], Y[:500]), X[:4], [0.2, 0.5, 0.8]
    post = rule.posterior(
        {
            "b": ft.Quantile(levels),
            "q": ft.Conditional(ft.Quantile(levels), rows),
            "m": ft.MeanResponse(rows),
        },
        draws=200,
        rng=6,
    )
    linear = np.column_stack([np.ones(4), rows]) @ post["b"].draws.swapaxes(1, 2)
    assert np.all(np.diff(post["q"].draws) > 0)
    assert np.abs(linear - post["q"].draws).mean() < 0.3 * post["q"].std.mean()
    assert_allclose(rule.predict(rows, levels), post["q"].mean, atol=0.12)
    assert_allclose(post["m"].mean, rule.predictive(rows).mean(), atol=0.12)


def test_a_stream_stays_near_one_fit():
    rule = ft.QuantileRule()
    for rows in np.split(np.arange(len(X)), 6):
        rule.partial_fit(X[rows], Y[rows])
    streamed, whole = (
        each.posterior(ft.Quantile([0.1, 0.5]), draws=500, rng=7)
        for each in (rule, ft.QuantileRule().fit(X, Y))
    )
    assert np.all(np.abs(streamed.mean - whole.mean) < 1.5 * whole.std)
    assert_allclose(streamed.std, whole.std, rtol=0.2)


@pytest.mark.parametrize(
    "y", [np.append(Y[:299], 1e12), _rng.standard_cauchy(300), _rng.poisson(1, 300), 3 * X[:300, 0]]
)
def test_awkward_responses_are_balanced(y):
    rule = ft.QuantileRule().fit(X[:300], y)
    margin = 0.5 if y.dtype.kind == "i" else 1e-6
    for level in 0.25, 0.5, 0.9:
        fitted = rule.predict(X[:300], level)
        assert np.mean(y < fitted - margin) - 0.04 < level < np.mean(y <= fitted + margin) + 0.04
    assert np.isfinite(rule.posterior(draws=20).draws).all()


def test_errors_name_their_cause():
    for columns, cause in (
        (np.ones(50), "column 2 of X is constant"),
        (X[:50, 0] - X[:50, 1], "column 2 of X is collinear"),
    ):
        with pytest.raises(ValueError, match=cause):
            ft.QuantileRule().fit(np.column_stack([X[:50], columns]), Y[:50])
    rule = ft.QuantileRule().fit(X[:50], Y[:50])
    with pytest.raises(ValueError, match="no evidence"):
        rule.log_evidence()
    with pytest.raises(ValueError, match=r"q must lie between 0\.005"):
        rule.posterior(ft.Quantile(0.001))
    with pytest.raises(ValueError, match="both X and y"):
        rule.partial_fit(Y[:5])
    assert "too narrow" in repr(rule.posterior(ft.Quantile(0.05), draws=5))
