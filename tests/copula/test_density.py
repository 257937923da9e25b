"""CopulaDensity against its equations, its references, and awkward data."""

import pickle
from pathlib import Path

import finetti as ft
import numpy as np
import pandas as pd
import plain_copulas as plain
import pytest
from hypothesis import given, settings, strategies as st
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

GALAXIES = Path(__file__).parents[3] / "shared" / "data" / "galaxies.csv"
_rng = np.random.default_rng(3)
BUMPS = _rng.normal(size=40_000) + np.where(_rng.random(40_000) < 0.2, 2, -2)
TABLE = _rng.normal(size=(150, 3)) @ [[1, 0.7, 0], [0, 0.7, 2], [0, 0, 3]] + [0, 5, -9]
GRID = np.linspace(-5, 5, 21)


@pytest.mark.skipif(not GALAXIES.exists(), reason="the galaxies data are not distributed")
def test_the_galaxies_references():
    x = np.loadtxt(GALAXIES, skiprows=1)
    for rho, expected in (0.8, -94.05049196), (0.9, -77.34425310), (0.95, -74.28105675):
        found = ft.CopulaDensity(rho, orders=1).fit(x).log_evidence() + 82 * np.log(x.std())
        assert found == pytest.approx(expected, abs=1e-7)
    assert ft.CopulaDensity().fit(x).correlation_ == pytest.approx(0.944, abs=0.016)


@pytest.mark.parametrize(
    ("n", "rho", "error"), [(300, 0.6, 1e-7), (300, 0.97, 1e-7), (3300, 0.9, 3e-3)]
)
def test_a_column_follows_the_equations(n, rho, error):
    x = BUMPS[:n, None]
    total, cdf, pdf = plain.density(plain.standard(x), plain.standard(GRID[:, None], x), rho)
    rule = ft.CopulaDensity(rho, orders=1).fit(x)
    assert rule.log_evidence() == pytest.approx(total - n * np.log(x.std()), abs=30 * error)
    assert_allclose(rule.predictive().cdf(GRID), cdf[:, 0], atol=error / 50)
    assert_allclose(rule.predictive().pdf(GRID), pdf / x.std(), rtol=error)


def test_a_table_follows_the_equations():
    rows, points, rho = TABLE[:100], TABLE[100:], np.array([0.9, 0.7, 0.8])
    total, _, pdf = plain.density(plain.standard(rows), plain.standard(points, rows), rho)
    rule, volume = ft.CopulaDensity(rho, orders=1).fit(rows), rows.std(axis=0).prod()
    assert rule.log_evidence() == pytest.approx(total - 100 * np.log(volume), abs=1e-6)
    assert_allclose(rule.predictive().pdf(points), pdf / volume, rtol=1e-6)


def test_blocks_stay_near_the_literal_recursion():
    x = BUMPS[:10_000]
    rng = np.random.default_rng(0)
    literal = [
        ft.CopulaDensity(0.9, 1).fit(rng.permutation(x)).predictive().cdf(GRID) for _ in range(20)
    ]
    # A posterior deviation is 0.008 at the median.
    assert_allclose(
        ft.CopulaDensity(0.9, 20).fit(x).predictive().cdf(GRID),
        np.mean(literal, axis=0),
        atol=0.003,
    )


@pytest.mark.parametrize("columns", [1, 2])
def test_literal_futures_follow_the_equations(columns):
    rows, points, rho, paths = TABLE[:20, :columns], TABLE[20:24, :columns], 0.9, 4000
    _, u, p = plain.density(plain.standard(rows), plain.standard(points, rows), rho)
    rng = np.random.default_rng(1)
    for i in range(21, 61):
        u, p = plain.joint_step(u, p, rng.random((paths, 1, columns)), plain.weight(i), rho)
    rule = ft.CopulaDensity(rho, 1).fit(rows)
    post = rule.posterior(ft.Density(points), horizon=40, method="simulate", draws=paths, rng=2)
    assert_same_law(post.draws, p / rows.std(axis=0).prod())


@pytest.mark.parametrize(("n", "rho"), [(8, 0.8), (82, 0.95), (600, 0.7)])
def test_the_fast_futures_agree_with_long_literal_ones_into_the_tails(n, rho):
    rule = ft.CopulaDensity(rho, 1).fit(BUMPS[:n])
    target = ft.Density(rule.predictive().ppf([1e-4, 1e-3, 0.02, 0.3, 0.5, 0.9, 0.999]))
    options = {"horizon": 2000, "draws": 1500}
    fast, literal = (
        rule.posterior(target, method=each, rng=seed, **options)
        for seed, each in enumerate(["auto", "simulate"])
    )
    assert_same_law(fast.draws, literal.draws)


@pytest.mark.parametrize("method", ["auto", "gaussian"])
@pytest.mark.parametrize("n", [1000, 40_000])
def test_the_limit_loses_no_width(n, method):
    rule = ft.CopulaDensity(0.9, 2).fit(BUMPS[:n])
    post = rule.posterior(ft.Cdf(rule.predictive().ppf(0.5)), draws=5000, method=method, rng=4)
    assert_law(post.draws, stats.norm(0.5, np.sqrt(2 * np.arcsin(0.81) / np.pi / n)).cdf)
    assert post.std == pytest.approx(np.sqrt(2 * np.arcsin(0.81) / np.pi / n), rel=0.05)


def test_the_futures_are_a_martingale_and_all_targets_read_the_same_ones():
    rule = ft.CopulaDensity().fit(BUMPS[:60])
    law, fine = rule.predictive(), np.linspace(-12, 12, 301)
    post = rule.posterior(
        {"f": ft.Density(fine), "m": ft.Mean(), "q": ft.Quantile(0.5), "F": ft.Cdf(-2)},
        draws=1500,
        rng=5,
    )
    assert_mean(post["F"].draws, law.cdf(-2))
    assert_mean(post["f"].draws[:, 100:180:10], law.pdf(fine[100:180:10]))
    assert_allclose(np.trapezoid(post["f"].draws * fine, fine), post["m"].draws, atol=0.02)
    assert np.mean((post["q"].draws <= -2) == (post["F"].draws >= 0.5)) > 0.998


@pytest.mark.parametrize("columns", [1, 2])
def test_every_simulated_step_follows_the_prediction_and_reinforces_it(columns):
    rule = ft.CopulaDensity(0.9).fit(TABLE[:10, :columns])
    steps = rule.simulate(12, paths=3000, rng=6).reshape(3000, 12, columns)
    assert_same_law(steps[:, -1], rule.predictive().rvs(3000, rng=7))
    assert_mean(steps[:, 5], rule.predictive().mean())
    # Given the first, the second is above the median with chance ½ + a(H − ½).
    above = steps[..., 0] > np.median(steps[..., 0])
    expected = 0.25 + plain.weight(11) * np.arcsin(0.9) / (2 * np.pi)
    assert_mean(above[:, 0] & above[:, 1], expected)


def test_a_finite_population_is_the_data_and_the_simulated_steps():
    rule = ft.CopulaDensity(0.9).fit(BUMPS[:30])
    post = rule.posterior(ft.Mean(), horizon=50, draws=100, rng=8)
    assert_allclose(
        post.draws, (BUMPS[:30].sum() + rule.simulate(50, paths=100, rng=8).sum(axis=1)) / 80
    )
    large, options = ft.CopulaDensity(0.8, 2).fit(BUMPS[:2000]), {"horizon": 1500, "draws": 700}
    assert_same_law(
        large.posterior(ft.Mean(), rng=9, **options).draws,
        large.posterior(ft.Mean(), method="simulate", rng=10, **options).draws,
    )


def test_a_tables_moments_have_the_spread_of_its_first_columns_own():
    table = (
        ft.CopulaDensity(0.85)
        .fit(TABLE[:, :2])
        .posterior({"m": ft.Mean(), "r": ft.Correlation()}, draws=1500, rng=11)
    )
    column = ft.CopulaDensity(0.85).fit(TABLE[:, 0]).posterior(ft.Mean(), draws=1500, rng=12)
    assert_same_law(table["m"].draws[:, 0], column.draws)
    low, high = table["r"].interval()
    assert 0.4 < low < np.corrcoef(TABLE.T)[0, 1] < high < 0.9


def test_a_joint_density_is_proper_and_keeps_its_names():
    frame = pd.DataFrame(TABLE[:60, :2], columns=["a", "b"])
    rule = ft.CopulaDensity().fit(frame[:50]).partial_fit(frame[50:][["b", "a"]])
    assert_array_equal(rule.correlation_, ft.CopulaDensity().fit(frame).correlation_)
    mesh = np.stack(np.meshgrid(np.linspace(-6, 6, 121), np.linspace(-1, 11, 121)), axis=-1)
    assert rule.predictive().pdf(mesh).sum() * 0.01 == pytest.approx(1, abs=1e-3)
    assert rule.score(frame[["b", "a"]]) == rule.score(frame.to_numpy())
    assert list(rule.posterior(draws=3, rng=0).labels) == ["a", "b"]


def test_a_table_draws_from_its_orders_what_it_simulates_from_their_mean():
    rule = ft.CopulaDensity().fit(TABLE)
    drawn, simulated = rule.predictive().rvs(2000, rng=1), rule.simulate(1, paths=2000, rng=2)[:, 0]
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(TABLE.T))).T
    assert_same_law(drawn @ whitening, simulated @ whitening)
    assert_mean(drawn, rule.predictive().mean())
    assert "gap" in repr(rule.posterior(ft.Density(TABLE[:2]), draws=5))


AWKWARD = {
    "sorted": np.sort(BUMPS[:3000]),
    "cauchy": _rng.standard_cauchy(400),
    "long cauchy": _rng.standard_cauchy(5000),
    "outlier": np.append(BUMPS[:200], 1e9),
    "ties": _rng.poisson(2, 500),
    "many ties": _rng.poisson(2, 5000),
    "mostly zero": _rng.lognormal(size=600) * (_rng.random(600) < 0.1),
    "two values": [0, 10],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_give_a_proper_density_that_fits_them(name):
    x = np.array(AWKWARD[name], dtype=float)
    rule = ft.CopulaDensity().fit(x)
    law = rule.predictive()
    points = law.ppf(stats.norm.cdf(np.linspace(-4.5, 4.5, 600)))
    fine = np.interp(np.linspace(0, 599, 6000), np.arange(600), points)
    assert np.trapezoid(law.pdf(fine), fine) == pytest.approx(1, abs=4e-3)
    values = np.unique(x)
    between = (values[1:] + values[:-1]) / 2
    assert np.abs(law.cdf(between) - (x[:, None] <= between).mean(axis=0)).max() < 1.5 / np.sqrt(
        len(x)
    )
    post = rule.posterior({"median": ft.Quantile(0.5), "f": ft.Density()}, draws=50, rng=0)
    assert np.isfinite(post.draws).all()
    assert np.isfinite(rule.log_evidence())


@pytest.mark.parametrize(
    "x", [np.arange(3200.0), np.repeat([0.0, 1, 2], 4000), np.append(BUMPS[:5000], 1e12)]
)
def test_the_published_rule_survives_data_that_defeat_it(x):
    rule = ft.CopulaDensity(0.99, orders=1).fit(x)
    cdf = rule.predictive().cdf(np.linspace(x.min() - 1, x.max() + 1, 500))
    assert np.all(np.diff(cdf) >= -1e-9)
    assert np.isfinite(rule.log_evidence())
    assert len(pickle.dumps(rule)) < 300_000


@settings(max_examples=20)
@given(
    st.lists(st.integers(-50, 50), min_size=2, max_size=30, unique=True),
    st.sampled_from([1e-9, 1e9, 1e-200, 1e200]),
)
def test_the_answer_scales_with_the_data(values, factor):
    x = np.array(values, dtype=float)
    first, second = (ft.CopulaDensity(0.9).fit(each).predictive() for each in (x, x * factor))
    assert_allclose(second.cdf(GRID * factor), first.cdf(GRID), atol=1e-8)
    assert_allclose(second.logpdf(x * factor) + np.log(factor), first.logpdf(x), atol=1e-7)


@pytest.mark.parametrize("n", [300, 2000])
def test_between_fresh_starts_the_evidence_sums_the_predictions(n):
    rule = ft.CopulaDensity().fit(BUMPS[:n])
    total = rule.log_evidence()
    for value in BUMPS[n : n + 20]:
        total += rule.predictive().logpdf(value)
        rule.partial_fit([value])
    assert rule.log_evidence() == pytest.approx(total, abs=1e-6)


def test_the_prior_and_too_few_values():
    rule = ft.CopulaDensity()
    assert_allclose(rule.predictive().pdf(GRID), stats.norm.pdf(GRID))
    assert_mean(rule.posterior(ft.Cdf(1), draws=1000, rng=0).draws, stats.norm.cdf(1))
    for x in [3], [3, 3, 3]:
        with pytest.raises(ValueError, match="two distinct values"):
            rule.fit(x)
    with pytest.raises(ValueError, match="two distinct values"):
        rule.partial_fit([3]).predictive()
    assert rule.partial_fit([4]).predictive().ppf(0.5) == pytest.approx(3.5, abs=0.1)
    assert "miscover" in repr(ft.CopulaDensity(0.2).fit([1, 2]).posterior(draws=5))


def test_the_checks_find_a_martingale_that_is_not_exchangeable():
    rule = ft.CopulaDensity(0.8).fit(BUMPS[:5])
    assert ft.check_martingale(rule, rng=0)
    assert ft.check_martingale(ft.CopulaDensity().fit(BUMPS[:50]), rng=0)
    assert not ft.check_exchangeable(rule, rng=0)
