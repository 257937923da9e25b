"""Credible sets, tables, plots and exports."""

import sys

import arviz as az
import finetti as ft
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

X = np.random.default_rng(0).normal(size=(400, 3)) * [1, 1e3, 1e-3]
HOSTILE = ["<b>x</b>", "$5 and $6", r"$\frac{$", "_hidden"]


def posterior(target, x=X, **options):
    return ft.BayesianBootstrap().fit(x).posterior(target, **{"rng": 0, **options})


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_intervals_match_the_known_law():
    post, law = ft.GammaPoisson(3, 1).posterior(draws=400_000, rng=0), stats.gamma(3)
    assert_allclose(post.interval(0.9), law.interval(0.9), rtol=0.01)
    assert_allclose(post.interval(0.9), np.quantile(post.draws, [0.05, 0.95]))
    start = optimize.minimize_scalar(lambda p: law.ppf(p + 0.9) - law.ppf(p), bounds=(0, 0.1)).x
    assert_allclose(post.hdi(0.9), law.ppf([start, start + 0.9]), atol=0.06)
    assert_allclose([post.mean, post.std], [post.draws.mean(), post.draws.std(ddof=1)])
    assert type(post.mean) is type(post.interval().low) is float


def test_the_monte_carlo_error_is_the_spread_of_the_mean_over_seeds():
    posts = [posterior(ft.Mean(0), draws=100, rng=seed) for seed in range(400)]
    assert np.std([post.mean for post in posts]) == pytest.approx(
        np.mean([p.mcse for p in posts]), rel=0.18
    )


@pytest.mark.parametrize(
    "target",
    [
        ft.Mean(),
        ft.Cdf(np.linspace(-4, 4, 80), column=0),
        ft.Quantile(np.linspace(0.01, 0.99, 40), column=1),
        {"variance": ft.Variance(), "cdf": ft.Cdf(column=2)},
    ],
)
def test_a_band_holds_whole_fresh_draws_at_its_level(target):
    post, fresh = (posterior(target, draws=10_000, rng=seed) for seed in (0, 1))
    low, high = post.band(0.9)
    assert ((low <= fresh.draws) & (fresh.draws <= high)).all(axis=1).mean() == pytest.approx(
        0.9, abs=0.022
    )
    assert np.all((low <= post.interval(0.9).low) & (post.interval(0.9).high <= high))


def test_a_cdfs_band_is_kolmogorovs_and_stays_open_beyond_the_data():
    post = posterior(ft.Cdf(np.linspace(-6, 6, 900), column=0))
    low, high = post.band()
    assert (low[0], high[-1]) == (0, 1)
    assert_allclose([high[0], 1 - low[-1]], stats.kstwo(400).ppf(0.95), rtol=0.06)
    # Only the cdf itself knows the step of one observation.
    assert (1 - post).band().low[0] == pytest.approx(1 - high[0] + 0.5 / 400)


def test_a_region_holds_fresh_draws_at_its_level():
    post, fresh = (posterior(ft.Mean(), draws=10_000, rng=seed) for seed in (0, 1))
    region = post.region(0.9)
    assert region.contains(fresh.draws).mean() == pytest.approx(0.9, abs=0.022)
    assert region.radius == pytest.approx(stats.chi(3).ppf(0.9), rel=0.03)
    assert region.contains(post.mean) is True
    assert post.mean + 3 * post.std * [0, 0, 1] not in region


def test_a_region_of_shares_lies_in_their_simplex():
    region = ft.PolyaUrn({"a": 20, "b": 30, "c": 50}).posterior(rng=0).region()
    assert region.contains({"c": 0.5, "b": 0.28, "a": 0.22})
    assert not region.contains([0.22, 0.3, 0.5])
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        region.contains([0.5, 0.5])


def test_infinite_draws_are_kept_and_reported():
    plain = posterior(ft.Mean([0, 1]))
    post = plain.map(lambda draw: [np.inf if draw[0] > plain.mean[0] else draw[0], draw[1]])
    assert (post.mean[0], post.std[0], post.interval().high[0], post.band().high[0]) == (
        np.inf,
    ) * 4
    assert np.isfinite([post.interval().low, post.hdi(0.8).low, post.band().low]).all()
    assert "of the draws are infinite" in repr(post)
    assert "infinite" in post[0].plot().get_xlabel()
    with pytest.raises(ValueError, match="finite draws"):
        post.region()


@given(
    st.lists(st.floats(-1e9, 1e9) | st.just(np.inf), min_size=1, max_size=50), st.floats(0.01, 0.99)
)
def test_the_shortest_interval_holds_its_level_and_nothing_shorter_does(values, level):
    supply = iter(values)
    post = posterior(ft.Mean(0), draws=len(values)).map(lambda _: next(supply))
    (low, high), draws = post.hdi(level), post.draws
    assert ((low <= draws) & (draws <= high)).sum() >= level * len(draws)
    for start in draws[np.isfinite(draws) & (low < high)]:
        assert ((start <= draws) & (draws - start < high - low)).sum() < level * len(draws)
    assert post.interval(level).low <= post.interval(level).high


def test_labels_reach_pandas_and_arviz():
    frame = pd.DataFrame(X, columns=["a", "b", "y"])
    targets = {
        "fit": ft.LeastSquares("y"),
        "q": ft.Quantile([0.1, 0.9]),
        "r": ft.Correlation("a", "b"),
    }
    post = posterior(targets, frame, draws=200)
    assert list(post["fit"].to_pandas()) == ["intercept", "a", "b"]
    assert_array_equal(post["q"].to_pandas()["b", 0.9], post["q"].draws[:, 1, 1])
    table = post.summary(0.8).to_pandas()
    assert tuple(table.loc["r", ["low", "high"]]) == post["r"].interval(0.8)
    data = post.to_arviz()
    assert_array_equal(data.posterior["fit"].sel(fit_term="b")[0], post["fit"]["b"].draws)
    assert len(az.summary(data, kind="stats")) == 10


def test_it_prints_as_a_table():
    post = ft.NormalNormal(1234.5, 2, 1).posterior(method="gaussian", draws=10)
    assert repr(post).splitlines() == [
        "Posterior (gaussian, 10 draws)",
        "         mean   std     2.5%    97.5%  mcse",
        "mean  1234.50  2.00  1230.58  1238.42     0",
    ]
    assert len(repr(posterior(None)).splitlines()) < 25


def test_labels_stay_text_in_notebooks_and_terminals():
    post = ft.PolyaUrn(dict.fromkeys([*HOSTILE, "\x1b[2J\n"], 1)).posterior(draws=10)
    html = post._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "<b>" not in html
    assert "$5 and $6" not in html
    assert "$5 and $6" in repr(post)
    assert "\x1b" not in repr(post)


@pytest.mark.parametrize(
    "target",
    [ft.Mean(), ft.Cdf([0, 1]), {label: ft.Mean(label) for label in HOSTILE}],
    ids=["forest", "curves", "panels"],
)
def test_labels_stay_text_in_plots(target):
    figure = posterior(target, dict.fromkeys(HOSTILE, X[:, 0]), draws=100).plot().figure
    figure.canvas.draw()
    texts = [text for text in figure.findobj(Text) if text.get_text() in HOSTILE]
    assert {text.get_text() for text in texts} == set(HOSTILE)
    assert not any(text.get_parse_math() for text in texts)


def test_plots_show_the_posterior_on_the_given_axes():
    _, (left, right) = plt.subplots(1, 2)
    curve, number = posterior(ft.Cdf([1, -1, 0], column=0)), posterior(ft.Mean(0))
    assert curve.plot(left) is left
    assert_allclose(left.lines[0].get_xydata().T, [[-1, 0, 1], np.sort(curve.mean)])
    assert_allclose(number.plot(ax=right).lines[-1].get_xdata(), number.interval())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[plot\] extra"):
        posterior(ft.Mean()).plot()


def test_a_band_stays_near_draws_that_jump_between_two_levels():
    shares = ft.PolyaUrn([1] * 40).posterior(rng=0)
    # Each number is rarely 10, and the first is so half of the time.
    post = 10 * (shares > np.append(0.017, np.full(39, 0.15))) + shares
    low, high = post.band()
    assert high.max() < 13
    assert np.mean(((low <= post.draws) & (post.draws <= high)).all(axis=1)) >= 0.95


def test_quantiles_are_those_of_the_draws_or_of_the_normal_law():
    rule = ft.NormalNormal(0, 1, 1).fit([1.0, 2.0, 3.0])
    exact, normal = (rule.posterior(method=each, rng=0) for each in ("exact", "gaussian"))
    for q in 0.03, 0.5, 0.9:
        assert exact.quantile(q) == pytest.approx(np.quantile(exact.draws, q))
        assert normal.quantile(q) == pytest.approx(stats.norm.ppf(q, normal.mean, normal.std))
    assert exact.median == exact.quantile(0.5)
    endless = 1 / (exact > 1)
    assert (endless.median, endless.quantile(0.99)) == (1, np.inf)


def test_a_list_picks_several_labels_of_the_same_futures():
    rule = ft.BayesianBootstrap().fit({"a": [1, 2, 4], "b": [0, 5, 3], "c": [9, 7, 7]})
    both = rule.posterior({"mean": ft.Mean(), "top": ft.Quantile(0.9), "v": ft.Variance()}, rng=0)
    picked = both[["v", "mean"]]["mean"][["c", "a"]]
    assert picked.labels == {"column": ("c", "a")}
    assert not (picked["a"] - both["mean"]["a"]).draws.any()
    for wrong in ["a", "z"], slice(2):
        with pytest.raises(KeyError, match="no label"):
            picked[wrong]


def test_a_posterior_does_not_pass_for_an_array():
    with pytest.raises(TypeError, match="use its draws"):
        np.quantile(ft.BetaBernoulli().posterior(rng=0), 0.5)


def test_a_statistic_that_cannot_see_the_weights_is_refused_or_flagged():
    for f in np.median, np.average, lambda x: x.mean():
        with pytest.raises(TypeError, match="then their weights"):
            ft.Statistic(f)
    rule = ft.BayesianBootstrap().fit(range(50))
    assert not rule.posterior(ft.Statistic(np.dot), rng=0).notes
    assert "uses the weights" in str(rule.posterior(ft.Statistic(lambda x, w: x.mean()), rng=0))
