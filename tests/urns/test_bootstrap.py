import re
from concurrent.futures import ThreadPoolExecutor

import finetti as ft
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats


def bootstrap(x, counts=None):
    return ft.BayesianBootstrap().fit(x, counts)


def frame(rows=300):
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(size=rows), rng.normal(size=rows)
    return pd.DataFrame({"a": a, "b": b + a, "y": 1 + 2 * a - b + a * rng.normal(size=rows)})


def literal_targets(rows, weights):
    """Every target, written out in NumPy."""
    mean = weights @ rows
    covariance = (rows - mean).T * weights @ (rows - mean)
    design = np.column_stack([np.ones(len(rows)), rows[:, :2]])
    root = np.sqrt(weights)[:, None]
    fits = (np.linalg.lstsq(root * x, root[:, 0] * rows[:, 2])[0] for x in (design, rows[:, 1:2]))
    quantiles = np.quantile(rows[:, 1], [0.9, 0.1], weights=weights, method="inverted_cdf")
    sd = np.sqrt(covariance.diagonal())
    correlations = (covariance / np.outer(sd, sd)).ravel()
    cdf = weights @ (rows[:, 2:] <= [3, 1])
    return np.hstack([mean, sd**2, mean[1] / mean[0], correlations, *fits, quantiles, cdf])


TABLE_TARGETS = {
    "mean": ft.Mean(),
    "variance": ft.Variance(),
    "ratio": ft.Ratio("b", "a"),
    "correlation": ft.Correlation(),
    "fit": ft.LeastSquares("y"),
    "through the origin": ft.LeastSquares("y", ["b"], intercept=False),
    "quantile": ft.Quantile([0.9, 0.1], column="b"),
    "cdf": ft.Cdf([3, 1], column="y"),
}


@pytest.mark.parametrize("size", [2, 255, 257, 16_385, 70_000])
def test_quantiles_and_the_cdf_have_their_laws_at_every_depth_of_the_tree(size):
    rule = bootstrap(np.random.default_rng(0).permutation(size))
    post = rule.posterior(
        {"q": ft.Quantile(0.3), "F": ft.Cdf([0, size // 2 - 1])}, draws=20_000, rng=1
    )
    assert_law(post["q"].draws, stats.binom(size - 1, 0.3).cdf)
    assert_law(post["F"].draws[:, 0], stats.beta(1, size - 1).cdf)
    assert_law(post["F"].draws[:, 1], stats.beta(size // 2, size - size // 2).cdf)


@pytest.mark.parametrize("size", [40, 3000])
def test_the_mean_follows_literal_dirichlet_weights(size):
    rng = np.random.default_rng(1)
    x = rng.lognormal(size=size)
    draws = bootstrap(x).posterior(ft.Mean(), draws=50_000, rng=2).draws
    assert_same_law(draws, rng.dirichlet(np.ones(size), 5000) @ x)
    assert_mean((draws - x.mean()) ** 2, x.var() / (size + 1))


@pytest.mark.parametrize("horizon", [30, 5000, 10**6, 10**12])
def test_a_finite_horizon_is_beta_binomial(horizon):
    post = bootstrap(np.arange(700)).posterior(ft.Cdf(99), horizon=horizon, future_only=True, rng=3)
    if horizon > 10**6:
        assert_law(post.draws, stats.beta(100, 600).cdf)
    else:
        cumulative = stats.betabinom(horizon, 100, 600).pmf(np.arange(horizon + 1)).cumsum()
        assert_law(post.draws * horizon, lambda k: np.append(0, cumulative)[np.ceil(k).astype(int)])


@pytest.mark.parametrize("options", [{}, {"horizon": 100}, {"horizon": 900, "method": "simulate"}])
def test_native_targets_equal_their_definitions_on_each_future(options):
    rule = bootstrap(frame())
    native = rule.posterior(TABLE_TARGETS, draws=50, rng=4, **options)
    literal = rule.posterior(ft.Statistic(literal_targets), draws=50, rng=4, **options)
    same = np.isclose(native.draws, literal.draws, rtol=1e-9)
    # At a horizon, NumPy's rounding can step past a level that the counts reach exactly.
    assert np.delete(same, [-4, -3], axis=1).all() if options else same.all()


@pytest.mark.parametrize(
    ("rule", "counts", "options"),
    [
        (ft.BayesianBootstrap(), None, {}),
        (ft.BayesianBootstrap(), None, {"horizon": 7, "future_only": True}),
        (ft.BayesianBootstrap(), None, {"horizon": 301, "method": "simulate"}),
        # These two put the quantiles far from the ranks where they would usually be.
        (ft.BayesianBootstrap(), [10_000] + [1] * 19_999, {}),
        (ft.DirichletProcess(30, stats.multivariate_normal([9, 9])), None, {}),
    ],
)
def test_curves_of_a_long_table_equal_their_definitions_on_each_future(rule, counts, options):
    rows = np.random.default_rng(1).normal(size=(20_000, 2)).round(3)
    levels, grid = [0.001, 0.37, 0.9991], [-9, -1, 0.2, 0.201, 9]

    def curves(values, weights):
        found = np.quantile(values, levels, weights=weights, method="inverted_cdf")
        return [*found, *(weights @ (values[:, None] <= grid))]

    targets = {"q": ft.Quantile(levels, column=1), "cdf": ft.Cdf(grid, column=1)}
    native, literal = (
        rule.fit(rows, counts).posterior(each, draws=23, rng=4, **options).draws
        for each in (targets, ft.Statistic(curves, column=1))
    )
    assert_allclose(native, literal, atol=1e-12)


def test_the_gaussian_approximation_of_every_target_nears_the_exact_posterior():
    rule = bootstrap(frame(8000).clip(upper=6))
    targets = {**TABLE_TARGETS, "correlation": ft.Correlation("a", "y")}
    exact, normal = (rule.posterior(targets, method=each, rng=5) for each in ("exact", "gaussian"))
    assert_allclose(normal.std, exact.std, rtol=0.1)
    assert np.all(np.abs(normal.mean - exact.mean) < 0.35 * exact.std)
    assert_allclose(np.corrcoef(normal.draws.T), np.corrcoef(exact.draws.T), atol=0.12)


def test_the_gaussian_approximation_is_proposition_2_6():
    x, grid = np.random.default_rng(2).normal(size=3000), np.array([-1, 0, 1.5])
    steps = np.arange(1, len(x) + 1)[:, None]
    predictions = np.cumsum(x[:, None] <= grid, axis=0) / steps
    scaled = steps[1:] * np.diff(predictions, axis=0)
    covariance = scaled.T @ scaled / len(x) ** 2
    post = bootstrap(x).posterior(ft.Cdf(grid), method="gaussian", draws=100_000, rng=6)
    assert_allclose(post.mean, predictions[-1])
    assert_allclose(
        post.interval().high - post.mean, 1.96 * np.sqrt(covariance.diagonal()), rtol=0.005
    )
    assert_allclose(post.region().covariance, covariance, atol=0.02 * covariance.max())


def test_gaussian_least_squares_is_the_sandwich_even_when_ill_conditioned():
    rng = np.random.default_rng(3)
    x = rng.uniform(10, 12, 500)
    design = np.vander(x, 4, increasing=True)
    y = np.sin(x) + (x - 9) * rng.normal(size=500)
    inverse = np.linalg.pinv(design)
    errors = np.linalg.norm(inverse * (y - design @ inverse @ y), axis=1) * np.sqrt(500 / 501)
    post = bootstrap(np.column_stack([design[:, 1:], y])).posterior(
        ft.LeastSquares(3), method="gaussian"
    )
    assert_allclose(post.mean, inverse @ y, rtol=1e-5)
    assert_allclose(post.std, errors, rtol=1e-3)


@pytest.mark.parametrize("counts", [[1000, 1, 1], [2, 0, 1]])
def test_counts_are_the_expanded_data(counts):
    weighted = bootstrap([0, 1, 1], counts).posterior(ft.Mean(), draws=20_000, rng=7).draws
    expanded = (
        bootstrap(np.repeat([0, 1, 1], counts)).posterior(ft.Mean(), draws=20_000, rng=7).draws
    )
    assert_array_equal(weighted, expanded)
    assert_law(weighted, stats.beta(sum(counts[1:]), counts[0]).cdf)


def test_counts_of_rows_and_huge_counts():
    post = bootstrap([[0, 5], [1, 5], [9, 9]], [3e12, 1e12, 0]).posterior(ft.Mean(0), rng=8)
    assert_law(post.draws, stats.norm(0.25, np.sqrt(0.25 * 0.75 / 4e12)).cdf)


def test_medians_of_tiny_and_tied_samples():
    median = ft.Quantile(0.5)
    assert_frequencies(bootstrap([0, 10]).posterior(median, rng=9).draws, {0: 0.5, 10: 0.5})
    tied = bootstrap([1, 2, 3, 3, 3, 4, 5]).posterior(median, rng=9)
    assert_frequencies(tied.draws, {1: 1 / 64, 2: 6 / 64, 3: 50 / 64, 4: 6 / 64, 5: 1 / 64})
    assert tied.interval() == (2, 4)


@pytest.mark.parametrize("method", ["exact", "gaussian"])
@pytest.mark.parametrize("x", [[0.1], [0.1] * 3, [0.1] * 1000])
def test_equal_values_give_a_degenerate_answer(x, method):
    targets = {
        "mean": ft.Mean(),
        "var": ft.Variance(),
        "q": ft.Quantile(0.3),
        "F": ft.Cdf([0, 0.1]),
    }
    post = bootstrap(x).posterior(targets, method=method, rng=0)
    for ends in post.interval(), post.hdi(), post.band():
        assert_array_equal(ends, [[0.1, 0, 0.1, 0, 1]] * 2)
    assert post.region().contains([0.1, 0, 0.1, 0, 1])


@pytest.mark.parametrize("method", ["exact", "gaussian"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_answers_scale_with_the_data(scale, method):
    powers = {
        "mean": 1,
        "variance": 2,
        "ratio": 0,
        "correlation": 0,
        "fit": [1, 0, 0],
        "quantile": 1,
    }
    targets = {name: TABLE_TARGETS[name] for name in powers}
    plain, scaled = (
        bootstrap(frame() * by).posterior(targets, method=method, rng=1) for by in (1, scale)
    )
    for name, power in powers.items():
        assert_allclose(
            scaled[name].interval() / np.power(scale, power), plain[name].interval(), rtol=1e-7
        )


def test_a_large_offset_costs_no_digits():
    x = np.random.default_rng(4).integers(0, 1000, 200)
    near, far = (bootstrap(x + by).posterior(ft.Variance(), rng=2).draws for by in (0, 10**12))
    assert_allclose(far, near, rtol=1e-10)


@pytest.mark.parametrize("horizon", [None, 1000])
@pytest.mark.parametrize("decimals", [12, 5, 3])
def test_selection_gives_the_draws_of_a_sort(decimals, horizon):
    x = np.random.default_rng(5).normal(size=100_000).round(decimals)
    quantile = ft.Quantile([0.5, 1e-5, 0.9999])
    selected = bootstrap(x).posterior(quantile, horizon=horizon, draws=300, rng=3)
    both = bootstrap(x).posterior(
        {"q": quantile, "F": ft.Cdf(0)}, horizon=horizon, draws=300, rng=3
    )
    assert_array_equal(selected.draws, both["q"].draws)


NORMAL = np.random.default_rng(0).normal(size=400)


@pytest.mark.parametrize(
    ("x", "target", "note"),
    [
        (NORMAL[:100], ft.Quantile([0.5, 0.99]), "0.99 quantile .* 100 observations .* 37%"),
        (NORMAL[:100], ft.Quantile(0.001), "chance 90%"),
        (NORMAL[:12], ft.Mean(), "From 12 observations"),
        (np.zeros(200), ft.Mean(), "one value throughout"),
        ([0] * 497 + [3, 20, 90], ft.Mean(), "extreme observations carry the mean"),
    ],
)
def test_the_result_says_where_the_bootstrap_runs_short(x, target, note):
    with ThreadPoolExecutor(2) as pool:
        post = bootstrap(x).posterior(target, rng=0, executor=pool)
    assert re.search(note, str(post))
    assert (post - 1).notes == post.notes


def test_ordinary_results_have_no_caveat():
    targets = {"mean": ft.Mean(), "tail": ft.Quantile([0.01, 0.99]), "cdf": ft.Cdf()}
    assert not bootstrap(NORMAL).posterior(targets, rng=0).notes


def test_undefined_targets_name_the_cause():
    rule = bootstrap(frame().assign(twice=lambda rows: 2 * rows.a, zero=0.0))
    for method in "exact", "gaussian":
        with pytest.raises(ValueError, match="collinear"):
            rule.posterior(ft.LeastSquares("y", ["a", "twice"]), method=method)
        with pytest.raises(ValueError, match="constant"):
            rule.posterior(ft.Correlation("a", "zero"), method=method)
        with pytest.raises(ValueError, match="all zero"):
            rule.posterior(ft.Ratio("zero", "zero"), method=method)
    with pytest.raises(ValueError, match=r"column must be one of 'a'.*got 'c'"):
        rule.posterior(ft.Mean("c"))


def test_rows_are_simulated_and_predicted_whole():
    rule = bootstrap([[1, 10], [2, 20]], counts=[3, 1])
    chances = {(1, 10): 0.75, (2, 20): 0.25}
    assert_frequencies(rule.simulate(3, paths=4000, rng=0)[:, 2], chances)
    assert_frequencies(rule.predictive().rvs(4000, rng=0), chances)
    assert_allclose(rule.predictive().pmf([[2, 20], [2, 10]]), [0.25, 0])
    assert_allclose(rule.predictive().mean(), [1.25, 12.5])
    assert rule.posterior(rng=0)[1].labels == {"x": (10.0, 20.0)}


@given(
    st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 3)), min_size=1, max_size=600),
    st.lists(st.floats(0.001, 0.999), min_size=1, max_size=5),
    st.sampled_from([None, 1, 50, 100_000]),
)
def test_a_quantile_is_where_the_cdf_reaches_its_level(x, levels, horizon):
    grid = np.unique(x)
    targets = {"q": ft.Quantile(levels), "F": ft.Cdf(grid), "mean": ft.Mean()}
    post = bootstrap(x).posterior(targets, draws=5, horizon=horizon, rng=0)
    for quantiles, cdf, mean in zip(*(post[name].draws for name in targets), strict=True):
        assert cdf[-1] == 1
        assert_array_equal(quantiles, grid[np.searchsorted(cdf, np.array(levels) - 1e-13)])
        assert mean == pytest.approx(np.diff(cdf, prepend=0) @ grid, abs=1e-6)
