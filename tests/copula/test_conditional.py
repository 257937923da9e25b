"""CopulaRegression and CopulaClassifier against their equations."""

import finetti as ft
import numpy as np
import pandas as pd
import plain_copulas as plain
import pytest
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

_rng = np.random.default_rng(5)
X = _rng.normal(3, 2, size=(300, 2))
Y = 10 * np.sin(X[:, 0]) + 4 * _rng.normal(size=300)
LABELS = _rng.random(300) < expit(X[:, 0] - 3)
ROWS, RHO = np.column_stack([X, Y]), np.array([0.9, 0.4, 0.8])
AT = np.array([[1.5, 3], [3, 2], [5, 6]])


def future_rows(n, steps, paths, rng):
    """Pólya's urn over the first n rows."""
    balls = np.tile(np.arange(n), (paths, 1))
    for _ in range(steps):
        drawn = balls[np.arange(paths), rng.integers(balls.shape[1], size=paths)]
        balls = np.column_stack([balls, drawn])
    return balls[:, n:].T


def test_a_regression_follows_the_equations():
    rows, points = ROWS[:200], ROWS[200:]
    total, cdf, pdf = plain.regression(plain.standard(rows), plain.standard(points, rows), RHO)
    rule = ft.CopulaRegression(RHO, orders=1).fit(X[:200], Y[:200])
    law = rule.predictive(X[200:])
    assert rule.log_evidence() == pytest.approx(total - 200 * np.log(Y[:200].std()), abs=1e-6)
    assert_allclose(law.cdf(Y[200:]), cdf, atol=1e-8)
    assert_allclose(law.pdf(Y[200:]), pdf / Y[:200].std(), rtol=1e-6)
    assert_allclose(law.ppf(cdf), Y[200:], atol=1e-5)


def test_a_classifier_follows_the_equations():
    total, chances = plain.classifier(
        plain.standard(X[:200]), LABELS[:200], plain.standard(X[200:], X[:200]), RHO
    )
    rule = ft.CopulaClassifier(RHO, orders=1).fit(X[:200], LABELS[:200])
    assert rule.log_evidence() == pytest.approx(total, abs=1e-8)
    assert_allclose(rule.predict_proba(X[200:])[:, 1], chances, rtol=1e-9)


@pytest.mark.parametrize("noise", [1, 0.01])
def test_the_predictive_moments_integrate_the_density(noise):
    y = X[:, 0] + noise * Y / 8
    law, grid = (
        ft.CopulaRegression(orders=2).fit(X, y).predictive(AT),
        np.linspace(-15, 20, 7001)[:, None],
    )
    masses = law.pdf(grid) * 0.005
    assert_allclose(masses.sum(axis=0), 1, atol=1e-3)
    assert_allclose((masses * grid).sum(axis=0), law.mean(), atol=5e-3)
    assert_allclose((masses * (grid - law.mean()) ** 2).sum(axis=0), law.var(), rtol=0.02)
    assert_law(law.rvs(1000, rng=0)[:, 1], lambda values: law.cdf(values[:, None])[:, 1])


def test_a_regressions_literal_futures_follow_the_equations():
    rows, rng, paths = ROWS[:20], np.random.default_rng(1), 4000
    points = plain.standard(np.column_stack([AT, np.ones(3)]), rows)
    u = plain.regression(plain.standard(rows), points, RHO)[1]
    for i, which in enumerate(future_rows(20, 40, paths, rng), 21):
        w = plain.local_weight(
            points[:, :2], plain.standard(X[:20])[which, None], plain.weight(i), RHO[:2]
        )
        u = (1 - w) * u + w * plain.copula(u, rng.random((paths, 1)), RHO[2])[0]
    rule = ft.CopulaRegression(RHO, 1).fit(X[:20], Y[:20])
    post = rule.posterior(
        ft.Conditional(ft.Cdf(1), AT), horizon=40, method="simulate", draws=paths, rng=2
    )
    assert_same_law(post.draws, u)


def test_a_classifiers_literal_futures_follow_the_equations():
    rng, paths = np.random.default_rng(3), 3000
    both = plain.standard(np.vstack([X[:12], AT]), X[:12])
    q = np.tile(plain.classifier(both[:12], LABELS[:12], both, RHO)[1], (paths, 1))
    for i, which in enumerate(future_rows(12, 25, paths, rng), 13):
        r, w = (
            q[np.arange(paths), which, None],
            plain.local_weight(both, both[which, None], plain.weight(i), RHO[:2]),
        )
        q = plain.class_step(q, r, rng.random((paths, 1)) < r, w, RHO[2])
    rule = ft.CopulaClassifier(RHO, 1).fit(X[:12], LABELS[:12])
    assert_same_law(
        rule.posterior(ft.MeanResponse(AT), horizon=25, draws=paths, rng=4).draws, q[:, 12:]
    )


@pytest.mark.parametrize(("kind", "y"), [(ft.CopulaRegression, Y), (ft.CopulaClassifier, LABELS)])
def test_the_fast_futures_agree_with_long_literal_ones(kind, y):
    rule, options = kind(RHO).fit(X[:60], y[:60]), {"horizon": 2500, "draws": 1200}
    fast = rule.posterior(ft.MeanResponse(AT[:2]), rng=5, **options)
    literal = rule.posterior(ft.MeanResponse(AT[:2]), method="simulate", rng=6, **options)
    assert_same_law(fast.draws, literal.draws)
    assert_allclose(fast.std, literal.std, rtol=0.15)
    assert_mean(
        rule.posterior(ft.MeanResponse(AT), draws=1200, rng=7).draws, rule.predictive(AT).mean()
    )


def test_conditional_targets_read_the_same_futures():
    rule, grid = ft.CopulaRegression().fit(X, Y), np.linspace(-45, 45, 181)
    inner = {"f": ft.Density(grid), "F": ft.Cdf(grid), "q": ft.Quantile([0.1, 0.5])}
    targets = {name: ft.Conditional(target, AT) for name, target in inner.items()}
    post = rule.posterior({**targets, "mean": ft.MeanResponse(AT)}, draws=40, rng=8)
    means = np.trapezoid(post["f"].draws * grid, grid)
    assert np.all(np.abs(means - post["mean"].draws) < 0.1 * post["mean"].std)
    quantiles = np.apply_along_axis(
        lambda cdf: np.interp([0.1, 0.5], cdf, grid), 2, post["F"].draws
    )
    assert np.all(np.abs(quantiles - post["q"].draws) < 0.15 * post["q"].std)


@pytest.mark.parametrize(("kind", "y"), [(ft.CopulaRegression, Y), (ft.CopulaClassifier, LABELS)])
def test_simulated_rows_repeat_the_covariates_and_follow_the_prediction(kind, y):
    rule = kind(RHO, 2).fit(X[:15], y[:15])
    last = rule.simulate(8, paths=3000, rng=9)[:, -1]
    assert np.isin(last[:, 0], X[:15, 0]).all()
    law = rule.predictive(last[:, :2])
    assert_mean(
        (last[:, 2] - law.mean())[:, None] * np.column_stack([np.ones(3000), law.mean()]), 0
    )


def test_the_search_ignores_covariates_that_say_nothing():
    rule = ft.CopulaRegression().fit(np.column_stack([X, np.ones(300), X[:, 1] * 1e6]), Y)
    relevant, *others, _ = rule.correlation_
    assert relevant > 0.85
    assert max(others) < 0.5
    assert_allclose(
        rule.predict(np.column_stack([AT, np.ones(3), AT[:, 1] * 1e6])),
        10 * np.sin(AT[:, 0]),
        atol=3,
    )


def test_labels_names_and_rows_sorted_by_class():
    order = np.argsort(~LABELS, kind="stable")
    frame = pd.DataFrame(X[order], columns=["a", "b"])
    words = pd.Series(np.where(LABELS[order], "yes", "no"), dtype="category")
    rule = ft.CopulaClassifier().partial_fit(frame[:50], words[:50])
    with pytest.raises(ValueError, match="only one class"):
        rule.predict(frame)
    rule.partial_fit(frame[50:][["b", "a"]], words[50:])
    coded = ft.CopulaClassifier().fit(X[order], LABELS[order])
    assert rule.classes_ == ("no", "yes")
    assert_array_equal(rule.predict_proba(frame), coded.predict_proba(X[order]))
    assert_allclose(rule.predict_proba(AT)[:, 1], expit(AT[:, 0] - 3), atol=0.17)
    assert list(rule.predict(AT[::2])) == ["no", "yes"]
    assert rule.score(frame, words) == pytest.approx(
        np.log(rule.predictive(frame).pmf(words)).mean()
    )
    with pytest.raises(ValueError, match="two classes, got 'maybe', 'no', 'yes'"):
        rule.partial_fit(AT[:1], ["maybe"])


def test_separable_classes_and_far_rows_stay_finite():
    rule = ft.CopulaClassifier().fit(X, X[:, 0] > 3)
    draws = rule.posterior(ft.MeanResponse([[0, 3], [6, 3], [1e300, -1e9]]), draws=50, rng=0).draws
    assert draws[:, 0].mean() < 0.05 < 0.95 < draws[:, 1].mean()
    assert np.all((draws >= 0) & (draws <= 1))


def test_a_linear_trend_is_learned_at_once_and_reaches_every_answer():
    y, truth = X @ [3, -2] + Y / 100 - np.sin(X[:, 0]) / 10, AT @ [3, -2]
    rule = ft.CopulaRegression().fit(X[:280], y[:280]).partial_fit(X[280:], y[280:])
    law = rule.predictive(AT)
    post = rule.posterior(
        {"mean": ft.MeanResponse(AT), "median": ft.Conditional(ft.Quantile(0.5), AT)},
        draws=100,
        rng=0,
    )
    for found in law.mean(), law.ppf(0.5), post["mean"].mean, post["median"].mean:
        assert_allclose(found, truth, atol=0.02)
    assert_allclose(law.cdf(truth), 0.5, atol=0.15)
    assert rule.score(X, y) == pytest.approx(-stats.norm(0, 0.04).entropy(), abs=0.15)
    assert np.all(rule.correlation_[:2] < 0.3)
    # Few steps are solved for one by one, and many are read from tables.
    for paths in 1000, 10_000:
        rows = rule.simulate(1, paths=paths, rng=1)[:1000, 0]
        assert_law(rule.predictive(rows[:, :2]).cdf(rows[:, 2]), stats.uniform.cdf)


def test_draws_from_tables_are_the_quantiles_that_a_search_finds():
    law, scores = ft.CopulaRegression().fit(X, Y).predictive(AT), np.linspace(-3.5, 3.5, 60)
    which = np.arange(60) % 3
    assert_allclose(
        stats.norm.ppf(law._evaluate(which, law._draws(which, scores, 10**6))[0]), scores, atol=2e-3
    )


def test_a_classifier_sees_little_but_the_ranks_of_its_covariates():
    first, second = (
        ft.CopulaClassifier().fit(change(X), LABELS).predict_proba(change(AT))
        for change in (np.asarray, lambda rows: np.exp(rows / 2))
    )
    assert_allclose(first, second, atol=0.04)
