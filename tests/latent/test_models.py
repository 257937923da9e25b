"""What each latent-variable model finds with its defaults."""

import finetti as ft
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from laws import assert_law, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score
from statsmodels.datasets import nile

QUICK = {"chains": 2, "warm_up": 30}
short_runs = pytest.mark.filterwarnings("ignore::finetti.ConvergenceWarning")


def sticky_path(length, states, rng, stay=0.93):
    return np.cumsum((rng.random(length) > stay) * rng.integers(1, states, length)) % states


@pytest.fixture(scope="module")
def bumps():
    rng = np.random.default_rng(0)
    labels = np.arange(150) % 3
    return labels, ft.DirichletMixture().fit(100 + 80 * labels + 10 * rng.normal(size=150), rng=1)


def test_a_mixture_finds_its_clusters(bumps):
    labels, rule = bumps
    assert_array_equal(rule.labels_, labels)
    post = rule.posterior({"k": ft.Clusters(0.05), "p": ft.Parameters(), "m": ft.Modes()}, rng=2)
    assert post.method == "mcmc"
    # `test_enumeration.py` checks the chances of such counts against exact ones.
    assert post["k"].draws.min() == stats.mode(post["k"].draws).mode == 3
    assert np.median(post["m"].draws) >= 3
    assert post["p"].labels["parameter"] == ("weight", "mean", "sd")
    truth = [[1 / 3, mean, 10] for mean in (100, 180, 260)]
    assert np.all(np.abs(post["p"].mean - truth) < 4 * post["p"].std)
    points = np.linspace(60, 300, 41)
    shares = stats.norm([100, 180, 260], 10).pdf(points[:, None])
    clear = np.abs(points[:, None] - [140, 220]).min(axis=1) > 15
    chances = rule.transform(points)
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(chances[clear], (shares / shares.sum(axis=1, keepdims=True))[clear], atol=0.15)
    together = rule.co_clustering([0, 3, 1], rng=3)
    assert_allclose(together, [[1, 1, 0], [1, 1, 0], [0, 0, 1]], atol=0.15)


def test_a_mixtures_readings_describe_one_law(bumps):
    rule, grid = bumps[1], np.linspace(-200, 600, 801)
    targets = {"f": ft.Density(grid), "F": ft.Cdf(grid), "q": ft.Quantile(0.2), "m": ft.Mean()}
    post = rule.posterior(targets, draws=60, rng=4)
    density, cdf = post["f"].draws, post["F"].draws
    assert_allclose(np.diff(cdf), (density[:, 1:] + density[:, :-1]) / 2, atol=2e-4)
    assert_allclose(
        [np.interp(q, grid, F) for q, F in zip(post["q"].draws, cdf, strict=True)], 0.2, atol=1e-3
    )
    assert np.median(np.abs(density @ grid - post["m"].draws)) < 0.05
    assert_array_equal(rule.posterior(ft.Mean(), draws=60, rng=4).draws, post["m"].draws)
    limit = rule.posterior(ft.Cdf(140), draws=1000, rng=5).draws
    far = rule.posterior(ft.Cdf(140), draws=1000, horizon=3000, future_only=True, rng=6).draws
    assert_same_law(limit, far)


@pytest.mark.parametrize("kind", [ft.DirichletMixture, ft.InfiniteHMM])
@pytest.mark.parametrize("family", ["normal", "poisson"])
@pytest.mark.parametrize("size", [0, 12])
def test_the_next_observation_follows_the_prediction(kind, family, size):
    rule = kind(family).fit([2, 0, 3, 1, 2, 2, 14, 9, 12, 11, 10, 15][:size], rng=0)
    law = rule.predictive()
    # The allowance is for the Monte Carlo error of the prediction itself.
    assert_law(rule.simulate(1, paths=5000, rng=1)[:, 0], law.cdf, allowance=0.03)
    assert_law(law.rvs(2000, rng=2), law.cdf)
    levels = np.array([0.05, 0.5, 0.9])
    assert np.all(law.cdf(law.ppf(levels)) >= levels - 1e-9)
    assert np.all(law.cdf(law.ppf(levels) - 1e-4) < levels)
    if family == "poisson":
        counts = np.arange(600)
        assert_allclose(law.pmf(counts).cumsum(), law.cdf(counts), atol=1e-9)
        assert law.pmf(counts) @ (counts - law.mean()) ** 2 == pytest.approx(law.var())
        assert_array_equal(law.pmf([-1, 0.5, np.inf]), 0)
    else:
        assert_allclose(
            law.pdf(levels), (law.cdf(levels + 1e-5) - law.cdf(levels)) / 1e-5, rtol=1e-2
        )


def test_tilted_clusters_in_a_frame_keep_their_names():
    rng = np.random.default_rng(5)
    labels = np.sort(rng.integers(4, size=3000))
    covariance, centres = [[1, 0.9], [0.9, 1]], np.array([[0, 0], [2, -2], [7, 5], [-6, 1]])
    rows = centres[labels] + rng.multivariate_normal([0, 0], covariance, len(labels))
    frame = pd.DataFrame(rows * [1, 1e6], columns=["a", "b"])
    rule = ft.DirichletMixture().fit(frame, rng=0)
    assert rule.n_clusters_ == 4
    assert adjusted_rand_score(labels, rule.labels_) > 0.99
    truth = np.mean([stats.multivariate_normal(c, covariance).pdf(rows) for c in centres], axis=0)
    assert rule.score(frame[["b", "a"]]) == pytest.approx(np.log(truth / 1e6).mean(), abs=0.02)
    names = rule.posterior(draws=40, rng=1).labels["parameter"]
    assert names == ("weight", "mean a", "mean b", "sd a", "sd b")
    post = rule.posterior({"r": ft.Correlation(), "b": ft.Mean("b")}, horizon=50, draws=40, rng=2)
    assert post["r"].mean == pytest.approx(frame.corr().iloc[0, 1], abs=0.02)


def test_large_counts_keep_their_precision():
    x = np.random.default_rng(0).poisson(np.repeat([1e8, 1.001e8], 40))
    rule = ft.DirichletMixture("poisson").fit(x, rng=0)
    assert_array_equal(rule.labels_, np.repeat([0, 1], 40))
    assert_allclose(rule.predictive().ppf([0.25, 0.75]), [1e8, 1.001e8], rtol=1e-4)


@short_runs
@pytest.mark.parametrize("name", ["outlier", "ties", "heavy", "zeros"])
def test_awkward_data_give_a_proper_density(name):
    rng = np.random.default_rng(6)
    bulk = rng.normal(size=400)
    x = {
        "outlier": np.append(bulk, 1e9),
        "ties": np.round(bulk),
        "heavy": bulk / rng.normal(size=400),
        "zeros": np.where(bulk > 0.5, 3 + bulk, 0),
    }[name]
    law = ft.DirichletMixture(**QUICK).fit(x, rng=0).predictive()
    assert_allclose(law.cdf([-1e14, 1e14]), [0, 1], atol=1e-4)
    assert abs(law.cdf(1.5) - np.mean(x <= 1.5)) < 0.05
    if name in ("outlier", "ties"):
        assert_allclose(law.pdf([0, 0.5]), stats.norm.pdf([0, 0.5]), rtol=0.25)


@short_runs
@settings(max_examples=15)
@given(
    st.lists(
        st.lists(st.floats(-1e3, 1e3, width=16), min_size=2, max_size=2), min_size=1, max_size=8
    )
)
def test_any_small_table_gives_finite_answers(rows):
    for kind in ft.DirichletMixture, ft.InfiniteHMM, ft.LatentFeatures:
        rule = kind(chains=1, warm_up=5).fit(rows, rng=0)
        assert np.isfinite(rule.simulate(3, paths=2, rng=0)).all()
        assert np.isfinite(rule.score(rows))


@short_runs
@pytest.mark.parametrize("concentration", [1e-6, 1e9])
def test_extreme_concentrations_keep_the_weights_whole(concentration):
    x = np.random.default_rng(0).normal(size=30)
    mixture = ft.DirichletMixture(concentration=concentration, **QUICK).fit(x, rng=0)
    assert_allclose(mixture.posterior(ft.Cdf([-1e12, 1e12]), draws=20).mean, [0, 1], atol=1e-9)
    hmm = ft.InfiniteHMM(concentration=concentration, **QUICK).fit(x, rng=0)
    assert_allclose(hmm.posterior(draws=20).draws.sum(axis=-1), 1)


def test_the_nile_changes_regime_after_1898():
    flow = nile.load_pandas().data.set_index("year")["volume"]
    rule = ft.InfiniteHMM().fit(flow, rng=0)
    assert rule.change_points_.tolist() == [1899]
    targets = {"change": ft.ChangePoints(), "level": ft.Signal(), "next": ft.NextValues(3)}
    post = rule.posterior(targets | {"path": ft.StatePath()}, rng=1)
    assert post["change"][1899].probability() > 0.6
    assert_allclose(rule.change_probability(draws=4000, rng=1), post["change"].probability())
    assert_allclose(
        post["level"].mean[[0, -1]], [flow.iloc[:28].mean(), flow.iloc[28:].mean()], atol=15
    )
    assert_array_equal(np.median(post["path"].draws, axis=0), rule.states_)
    assert_allclose(post["next"][1].interval(), [600, 1100], atol=35)
    assert rule.posterior(ft.TransitionMatrix(start=1), rng=2).mean[1] > 0.97


@short_runs
@pytest.mark.parametrize("emission", ["normal", "poisson", "categorical"])
def test_ten_planted_states_are_recovered(emission):
    rng = np.random.default_rng(7)
    path = sticky_path(3000, 10, rng)
    x = {
        "normal": 3 * path + rng.normal(size=len(path)),
        "poisson": rng.poisson(3 * (1 + path) ** 2),
        "categorical": (2 * path + rng.integers(3, size=len(path))) % 20,
    }[emission]
    rule = ft.InfiniteHMM(emission).fit(x, rng=0)
    assert rule.n_states_ == 10
    assert adjusted_rand_score(path, rule.states_) > 0.93
    post = rule.posterior({"k": ft.Clusters(0.01), "p": ft.TransitionMatrix()}, draws=200, rng=1)
    assert np.median(post["k"].draws) == 10
    assert_allclose(post["p"].mean.diagonal(), 0.93, atol=0.04)


@pytest.mark.parametrize(
    ("emission", "x"),
    [
        (None, [5.0] * 200),
        (None, [1.0] * 100 + [1 + 1e-7] + [1.0] * 100),
        (None, 5 + 1e-9 * np.random.default_rng(0).normal(size=200)),
        (None, ["a"] * 150 + ["b"] + ["a"] * 50),
        (None, ["a"] * 50),
        ("poisson", [0] * 200),
    ],
)
def test_nearly_constant_data_have_one_state(emission, x):
    rule = ft.InfiniteHMM(emission).fit(x, rng=0)
    assert (rule.n_states_, len(rule.change_points_)) == (1, 0)
    assert np.median(rule.posterior(ft.Clusters(), draws=400, rng=1).draws) == 1
    assert_allclose(rule.posterior(draws=50, rng=2).draws, 1)


def test_no_transition_is_counted_between_sequences():
    pieces = [["<b>x</b>"] * 15, ["y"] * 15] * 6
    rule = ft.InfiniteHMM().fit(sequences=pieces, rng=0)
    assert (rule.n_states_, len(rule.change_points_)) == (2, 0)
    assert not rule.change_probability(rng=1)[::15].any()
    assert rule.posterior(draws=400, rng=2).mean.diagonal().min() > 0.98
    assert rule.predictive().pmf("y") > 0.95
    assert set(rule.simulate(50, paths=20, rng=3).flat) == {"<b>x</b>", "y"}
    joined = ft.InfiniteHMM().fit(pieces[1], rng=0).partial_fit(pieces[0], continues=True, rng=0)
    assert joined.change_points_.tolist() == [15]


@short_runs
def test_stickiness_and_concentration_are_learned():
    # Many states, so that the rows of the transition matrix are a sample from their urn.
    rng, states, concentration, stickiness = np.random.default_rng(9), 12, 6.0, 18.0
    rows = [rng.dirichlet(concentration / states + stickiness * own) for own in np.eye(states)]
    path = [0]
    for position in rng.random(2500):
        path.append(np.searchsorted(rows[path[-1]].cumsum(), position))
    x = 20 * np.array(path) + rng.normal(size=len(path))
    rule = ft.InfiniteHMM(**QUICK).fit(x, rng=0)
    post = rule.posterior(ft.Hyperparameters(), draws=300, rng=1)
    assert np.all(abs(post.mean[:2] - [concentration, stickiness]) < 4 * post.std[:2])
    assert np.all(post.std < 0.5 * post.mean)
    learned = rule.concentration_, rule.stickiness_, rule.oracle_concentration_
    assert np.all(abs(learned - np.median(post.draws, axis=0)) < 0.6 * post.std)


def test_a_mixtures_learned_seating_is_the_median_given_its_clusters():
    # Clusters this far apart and this tight are certain, but for a rare split.
    sizes, rng = np.array([60, 20, 8, 4, 2, 2, 1, 1, 1, 1]), np.random.default_rng(10)
    x = rng.poisson(np.repeat(1e7 * np.arange(1, 11), sizes))
    rule = ft.DirichletMixture("poisson", discount=None).fit(x, rng=0)
    discount, opening = np.meshgrid(np.arange(0.0025, 1, 0.005), np.arange(0.005, 8, 0.01))
    logs = sum(np.log(opening + k * discount) for k in range(9)) - 2 * opening
    logs += sum(special.gammaln(n - discount) - special.gammaln(1 - discount) for n in sizes)
    logs += special.gammaln(opening - discount + 1) - special.gammaln(opening - discount + 100)
    weights = np.exp(logs - logs.max())
    for learned, grid in (rule.discount_, discount), (rule.concentration_, opening - discount):
        assert weights[grid < learned].sum() / weights.sum() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "laws"),
    [
        (ft.InfiniteHMM, [stats.lomax(1), stats.lomax(1), stats.expon(scale=1 / 20)]),
        (ft.LatentFeatures, [stats.expon(), stats.weibull_min(2)]),
    ],
)
def test_an_unfitted_rule_gives_the_prior_of_its_hyperparameters(kind, laws):
    draws = kind().posterior(draws=8000, rng=0).draws
    for column, law in zip(draws[::9].T, laws, strict=False):
        assert_law(column, law.cdf)


def test_dates_label_the_times():
    dates = pd.date_range("2020-01-01", periods=60)
    x = pd.Series(np.repeat([0, 9], 30) + np.random.default_rng(0).normal(size=60), dates)
    rule = ft.InfiniteHMM().fit(x, rng=0)
    assert list(rule.change_points_) == [np.datetime64("2020-01-31")]
    signal = rule.posterior(ft.Signal(), draws=200, rng=1)
    assert signal.to_pandas().columns[30] == dates[30]
    assert signal.plot().lines[0].get_xdata()[30] == dates[30]


def test_planted_features_are_recovered():
    rng = np.random.default_rng(8)
    values, has = rng.random((4, 36)) < 0.3, rng.random((300, 4)) < 0.5
    clean = 10 * has @ values.astype(float)
    x = clean + 3 * rng.normal(size=clean.shape)
    rule = ft.LatentFeatures().fit(x[:150], rng=0)
    assert rule.n_features_ == 4
    order = np.abs(rule.features_[:, None] - 10 * values).sum(axis=2).argmin(axis=0)
    assert_allclose(rule.features_[order], 10 * values, atol=2)
    assert_array_equal(rule.assignments_[:, order], has[:150])
    assert_array_equal(rule.transform(x[150:])[:, order] > 0.5, has[150:])
    assert rule.noise_sd_ == pytest.approx(3, rel=0.05)
    given_four = stats.gamma(1 + 4, scale=1 / (1 + (1 / np.arange(1, 151)).sum()))
    assert given_four.cdf(rule.concentration_) == pytest.approx(0.5, abs=0.2)
    truth = stats.norm.logpdf(x - clean, scale=3)[150:].sum(axis=1).mean() - 4 * np.log(2)
    assert truth - 1.5 < rule.score(x[150:]) < truth
    assert np.std(rule.posterior(ft.Signal(), draws=40, rng=1).mean - clean[:150]) < 0.8
    assert rule.posterior(draws=40, rng=2).draws.shape == (40, 4, 36)


def test_the_features_density_is_that_of_their_simulation():
    rule = ft.LatentFeatures().fit([0.1, 3, 3.2, -0.1, 2.9, 0, 5.1, 2, 4.9, 0.2], rng=0)
    law, grid = rule.predictive(), np.linspace(-20, 25, 451)
    cdf = np.cumsum(law.pdf(grid)) / 10
    assert cdf[-1] == pytest.approx(1, abs=0.02)
    drawn = law.rvs(5000, rng=1)
    assert_law(drawn, lambda x: np.interp(x, grid + 0.05, cdf), allowance=0.04)
    assert_allclose([law.mean(), law.std()], [drawn.mean(), drawn.std()], atol=0.3)


@short_runs
def test_features_stop_at_their_limit_and_say_so():
    rng = np.random.default_rng(11)
    x = (rng.random((60, 5)) < 0.5) @ rng.normal(size=(5, 20)) + 0.1 * rng.normal(size=(60, 20))
    post = (
        ft.LatentFeatures(max_features=3, **QUICK).fit(x, rng=0).posterior(ft.Clusters(), draws=9)
    )
    assert_array_equal(post.draws, 3)
    assert any("max_features=3" in note for note in post.notes)


def test_noise_has_no_features():
    rule = ft.LatentFeatures().fit(np.random.default_rng(0).normal(size=(80, 20)), rng=0)
    assert rule.features_.shape == (0, 20)
    with pytest.raises(ValueError, match="no feature"):
        rule.posterior()
