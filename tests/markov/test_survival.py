"""BetaStacy against Kaplan and Meier, the Dirichlet process and literal urns."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import finetti as ft
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from laws import assert_law, assert_mean, assert_same_law
from lifelines import KaplanMeierFitter
from lifelines.datasets import load_leukemia
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

TIME = np.array([1, 2, 2, 2, 3, 4, 4, 6, 7, 9.0])
EVENT = np.array([1, 1, 0, 1, 0, 1, 1, 0, 1, 0])
SETTINGS = {
    "bootstrap": (),
    "continuous": (3, stats.weibull_min(1.5, scale=6)),
    "discrete": (3, stats.geom(0.2)),
}
every = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
TARGETS = {"S": ft.Survival([6.5, 2]), "area": ft.RestrictedMean(8), "q": ft.Quantile(0.3)}


def treated():
    arm = load_leukemia().query("Rx == 0")
    return ft.BetaStacy().fit(arm.t, arm.status)


def test_the_leukemia_references():
    rule = treated()
    curve = [0.85714, 0.75294, 0.44818]
    assert_allclose(rule.predictive().sf([6, 10, 23]), curve, atol=5e-6)
    targets = {"S": ft.Survival([6, 10, 23]), "area": ft.RestrictedMean(23)}
    post = rule.posterior(targets, draws=40_000, rng=1)
    assert_mean(post.draws, [*curve, 17.9092])
    normal = rule.posterior(targets, method="gaussian", rng=2)
    assert_allclose(normal.mean, [*curve, 17.9092], rtol=1e-5)
    assert_allclose(normal.std, post.std, rtol=0.02)
    # Greenwood's standard error is 1.55, and the posterior's is smaller by about 1/2n.
    assert normal["area"].std == pytest.approx(1.55, abs=0.06)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1, max_size=12))
def test_the_mean_curve_is_the_product_limit(subjects):
    time, event = np.transpose(subjects)
    grid = np.arange(time.max() + 1)
    expected = np.cumprod([1 - event[time == t].sum() / (time >= t).sum() for t in grid])
    assert_allclose(ft.BetaStacy().fit(time, event).predictive().sf(grid), expected, atol=1e-14)


def test_late_entry_agrees_with_lifelines():
    rng = np.random.default_rng(3)
    entry, life = rng.uniform(0, 2, 400) * (rng.random(400) < 0.7), rng.exponential(3, 400)
    entry, life = entry[life > entry], life[life > entry]
    time, event, grid = life.clip(max=5), life < 5, [0.5, 1, 2, 4]
    expected = KaplanMeierFitter().fit(time, event, entry=entry).predict(grid)
    for settings in (), (1e-9, stats.expon()):
        rule = ft.BetaStacy(*settings).fit(time, event, entry)
        assert_allclose(rule.predictive().sf(grid), expected, rtol=1e-8)
        assert_mean(rule.posterior(ft.Survival(grid), rng=4).draws, expected.to_numpy())


@pytest.mark.parametrize("size", [12, 2000])
def test_without_censoring_it_is_the_bayesian_bootstrap(size):
    time = np.random.default_rng(5).exponential(size=size)
    targets = {"mean": ft.Mean(), "q": ft.Quantile([0.2, 0.5]), "F": ft.Cdf([1, 0.3])}
    rules = ft.BetaStacy().fit(time), ft.BayesianBootstrap().fit(time)
    assert_same_law(
        *(rule.posterior(targets, draws=10_000, rng=i).draws for i, rule in enumerate(rules))
    )


@pytest.mark.parametrize("base", [stats.gamma(2, scale=2), stats.poisson(4)])
@pytest.mark.parametrize("size", [0, 10])
def test_without_censoring_it_is_the_dirichlet_process(base, size):
    ours, process = (
        ft.BetaStacy(5, base).fit(TIME[:size]),
        ft.DirichletProcess(5, base).fit(TIME[:size]),
    )
    assert ours.log_evidence() == pytest.approx(process.log_evidence())
    targets = {"mean": ft.Mean(), "q": ft.Quantile(0.6), "F": ft.Cdf([2.5, 11])}
    first, second = (
        rule.posterior(targets, draws=3000, rng=i).draws for i, rule in enumerate([ours, process])
    )
    assert_same_law(first.clip(max=[99, 99, 0.999, 0.999]), second.clip(max=[99, 99, 0.999, 0.999]))
    law, expected, grid = ours.predictive(), process.predictive(), np.array([0.5, 2, 3.3, 20])
    assert_allclose(law.cdf(grid), expected.cdf(grid))
    assert_allclose(law.pmf(grid), expected.pmf(grid), atol=1e-14)
    assert_allclose(law.ppf([0.03, 0.41, 0.99]), expected.ppf([0.03, 0.41, 0.99]), rtol=1e-8)
    assert_allclose([law.mean(), law.var()], [expected.mean(), expected.var()], rtol=1e-3)


@pytest.mark.parametrize("precision", [0.3, 4, 60])
def test_many_light_cells_multiply_to_the_priors_beta_law(precision):
    base, times = stats.expon(), np.array([0.2, 1.5])
    # A mean needs every cell.
    targets = {"S": ft.Survival(times), "mean": ft.RestrictedMean(1)}
    curves = ft.BetaStacy(precision, base).posterior(targets, draws=10_000, rng=18)["S"].draws
    for alive, draws in zip(base.sf(times), curves.T, strict=True):
        law = stats.beta(precision * alive, precision * (1 - alive))
        assert_law(
            draws.clip(1e-9, 1 - 1e-9),
            lambda x, law=law: np.where(x > 1 - 1e-9, 1, law.cdf(x) * (x > 1e-9)),
        )


def test_discrete_hazards_are_independent_betas():
    base, times = stats.geom(0.2), np.arange(1, 6)
    curves = (
        ft.BetaStacy(3, base)
        .fit(TIME, EVENT)
        .posterior(ft.Survival([0, *times]), draws=20_000, rng=6)
        .draws
    )
    for t, hazards in zip(times, (1 - curves[:, 1:] / curves[:, :-1]).T, strict=True):
        deaths = EVENT[t == TIME].sum()
        law = stats.beta(3 * base.pmf(t) + deaths, 3 * base.sf(t) + (t <= TIME).sum() - deaths)
        assert_law(hazards.clip(min=1e-6), lambda x, law=law: law.cdf(x) * (x > 1e-6))


@pytest.mark.parametrize("name", ["continuous", "discrete"])
def test_the_evidence_sums_the_predictions(name):
    rule, total = ft.BetaStacy(*SETTINGS[name]), 0.0
    entries = np.array([0, 0, 1, 0, 2, 0, 3, 0, 0, 5])
    for time, event, entry in zip(TIME, EVENT, entries, strict=True):
        law = rule.predictive()
        chance = (law.pmf(time) or law.pdf(time)) if event else law.sf(time)
        total += np.log(chance / law.sf(entry))
        rule.partial_fit([time], [event], [entry])
    assert rule.log_evidence() == pytest.approx(total)
    assert ft.check_exchangeable(rule, values=[2, 4, 5], length=3)


@every
def test_a_literal_walk_nears_the_limit(settings):
    rule = ft.BetaStacy(*settings).fit(TIME, EVENT)
    # Only a continuous base has many cells, and then only for areas and quantiles.
    targets = TARGETS["S"] if settings is SETTINGS["continuous"] else TARGETS
    walked = rule.posterior(targets, draws=2000, horizon=1500, method="simulate", rng=7)
    assert_same_law(
        walked.draws, rule.posterior(targets, draws=10_000, rng=8).draws, allowance=0.01
    )


@every
def test_a_horizon_is_the_population_that_simulate_draws(settings):
    rule = ft.BetaStacy(*settings).fit(TIME, EVENT)
    lives = rule.simulate(10, paths=4000, rng=9)
    quantile = np.sort(lives, axis=1)[:, 2]
    literal = [(lives > 6.5).mean(1), (lives > 2).mean(1), lives.clip(max=8).mean(1), quantile]
    for method in "auto", "simulate":
        post = rule.posterior(
            TARGETS, draws=2000, horizon=10, future_only=True, method=method, rng=10
        )
        assert_same_law(post.draws, np.transpose(literal), allowance=0.005)
    law = rule.predictive()
    for draws in lives[:, -1], law.rvs(4000, rng=11):
        assert_law(draws.clip(max=8.5), lambda x: np.where(x < 8.5, law.cdf(x), 1))


def test_the_data_alone_leave_only_the_censored_to_chance():
    post = ft.BetaStacy().fit(TIME, EVENT).posterior(ft.Survival([2, 4]), horizon=0, rng=12)
    assert_array_equal(post.draws[:, 0], 0.7)
    assert_law(np.round(10 * post.draws[:, 1]), stats.betabinom(2, 3, 2, loc=3).cdf)


def test_a_band_reaches_half_a_step_beyond_its_draws():
    rule = ft.BetaStacy().fit(np.arange(1, 41))
    post = rule.posterior(ft.Survival([0.5, 12, 20, 28]), rng=19)
    reach = np.quantile(np.abs(post.draws - post.mean).max(axis=1), 0.95, method="inverted_cdf")
    assert_allclose(post.mean - post.band().low, reach + 0.5 / 40)
    assert "before time 1," in post.notes[0]
    assert "3 in 40" in post.notes[0]


def test_no_tail_is_invented():
    rule = ft.BetaStacy().fit(TIME, EVENT)
    for target in ft.Survival([1, 9.5]), ft.RestrictedMean(10), ft.Mean():
        with pytest.raises(ValueError, match="after time 9, where the follow-up runs out"):
            rule.posterior(target)
    with pytest.raises(ValueError, match="follow-up"):
        rule.predictive().sf(10)
    post = rule.posterior(ft.Quantile(0.9), rng=13)
    assert np.isinf(post.interval().high)
    assert "not reached by time 9" in repr(post)
    assert rule.posterior(draws=1).labels["time"] == (0, 1, 2, 4, 7, 9)
    assert not ft.BetaStacy().fit([1, 2], [0, 1]).posterior(ft.Survival(5)).draws.any()
    for event in [0, 1], [1, 1]:
        with pytest.raises(ValueError, match="after time 1,"):
            ft.BetaStacy().fit([1, 5], event, entry=[0, 2]).posterior(ft.Survival(3))


def test_a_base_carries_the_curve_far_into_its_tail():
    rule = ft.BetaStacy(1, stats.expon()).fit([100], [0])
    assert rule.predictive().sf(101) == pytest.approx(0.5 / np.e)
    assert_mean(rule.posterior(ft.Mean(), draws=2000, rng=14).draws, 0.5 + 101 / 2)
    with pytest.raises(ValueError, match="check its units"):
        rule.fit([3000], [0])


def test_a_new_style_base_will_do():
    bases = stats.truncate(stats.Normal(mu=3, sigma=2), 0, 11), stats.truncnorm(-1.5, 4, 3, 2)
    new, classic = (ft.BetaStacy(2, base).fit(TIME, EVENT) for base in bases)
    assert new.log_evidence() == pytest.approx(classic.log_evidence())
    assert_allclose(*(rule.predictive().ppf([0.1, 0.99, 1]) for rule in (new, classic)))
    assert new.predictive().ppf(1) == 11


def test_degenerate_data():
    none = (
        ft.BetaStacy()
        .fit([2, 5], [0, 0])
        .posterior({"S": ft.Survival(), "area": ft.RestrictedMean(4)})
    )
    assert_array_equal(none.mean, [1, 1, 4])
    assert "Nobody died" in none.notes[0]
    at_once = ft.BetaStacy().fit([0, 0, 3], [1, 0, 1]).posterior(ft.Survival(0), rng=15)
    assert_law(at_once.draws, stats.beta(2, 1).cdf)
    with pytest.raises(ValueError, match="at least one observation"):
        ft.BetaStacy().fit([], []).posterior()
    with pytest.raises(ValueError, match="no prior"):
        treated().log_evidence()
    for precision in 1e-6, 1e9:
        post = ft.BetaStacy(precision, stats.expon()).posterior(
            {"S": ft.Survival(1), "mean": ft.Mean()}, draws=500, rng=16
        )
        assert_allclose(post.mean, [np.exp(-1), 1], rtol=0.3 if precision < 1 else 1e-3)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (([1, 2], [1, 2]), "status == 2"),
        (([1, -2], [1, 1]), "time must not be negative"),
        (([1, None], [1, 1]), "1 missing.*position 1"),
        (([1, 2], [1]), "one entry for each of 2 times"),
        (([1, 2], [1, 1], [0, 2]), "entry must come before time"),
    ],
)
def test_bad_data_are_refused_and_change_nothing(data, words):
    rule = treated()
    before = pickle.dumps(rule)
    for verb in rule.fit, rule.partial_fit:
        with pytest.raises(ValueError, match=words):
            verb(*data)
    assert pickle.dumps(rule) == before


def test_bad_settings_are_refused():
    for settings, words in (
        ((1,), "needs a base"),
        ((-1,), "precision"),
        ((1, stats.norm()), "from 0 on"),
    ):
        with pytest.raises(ValueError, match=words):
            ft.BetaStacy(*settings)
    with pytest.raises(ValueError, match="no finite mean"):
        ft.BetaStacy(1, stats.pareto(0.5)).posterior(ft.Mean())


@every
def test_draws_depend_on_the_seed_and_the_subjects_alone(settings):
    def draws(rule, **options):
        post = rule.posterior(TARGETS, draws=60, rng=17, **options)
        return np.hstack([post.draws, rule.simulate(3, paths=60, rng=17, **options)])

    rule = ft.BetaStacy(*settings).fit(TIME, EVENT)
    expected = draws(rule, threads=1)
    streamed = pickle.loads(pickle.dumps(ft.BetaStacy(*settings).fit(TIME[4:], EVENT[4:])))
    streamed.partial_fit(pd.Series(TIME[:4], dtype="Int64"), pl.Series(EVENT[:4] == 1))
    with ThreadPoolExecutor(2) as pool:
        for other in draws(rule, threads=7), draws(rule, executor=pool), draws(streamed):
            assert_array_equal(other, expected)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_answer_scales_with_the_times(scale):
    for precision in 0, 2:
        plain, scaled = (
            ft.BetaStacy(precision, stats.expon(scale=5 * unit))
            .fit(TIME * unit, EVENT)
            .posterior(ft.RestrictedMean(8 * unit), method="gaussian")
            for unit in (1, scale)
        )
        assert_allclose([scaled.mean, scaled.std], [scale * plain.mean, scale * plain.std])


def test_the_plot_has_steps_marks_and_numbers_at_risk():
    ax = ft.plot_survival({"$5 and $6": treated(), "other": ft.BetaStacy().fit(TIME, EVENT)})
    curve, marks = ax.lines[:2]
    assert curve.get_drawstyle() == "steps-post"
    assert (len(marks.get_xdata()), marks.get_marker()) == (11, "|")
    assert [each.get_text() for each in ax.texts[:5]] == [
        "number at risk",
        "$5 and $6",
        "21",
        "21",
        "15",
    ]
    ax.figure.canvas.draw()
    plt.close(ax.figure)


def test_cells_joined_between_censorings_keep_the_law():
    rng = np.random.default_rng(0)
    time = rng.exponential(size=200)
    entry = time * rng.random(200) * (np.arange(200) % 2)
    rule = ft.BetaStacy(5, stats.expon(scale=2)).fit(time, rng.random(200) < 0.7, entry)
    curve = ft.Survival([0.1, 0.7, 2, 9])
    # A mean needs every cell.
    whole = rule.posterior({"S": curve, "mean": ft.RestrictedMean(1)}, draws=10_000, rng=1)["S"]
    assert_same_law(rule.posterior(curve, draws=10_000, rng=2).draws, whole.draws)
