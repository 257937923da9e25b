"""The default Mixture against closed forms and plain EM, and on awkward input."""

import _thread
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from laws import assert_law, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

_rng = np.random.default_rng(3)
EFFECTS = _rng.choice([-2.0, 1.5], 2000)
X = EFFECTS + _rng.normal(size=2000)
SIZES = _rng.integers(5, 60, 2000)
GRID = np.linspace(-5, 5, 41)

RULES = {
    "learned scales": (ft.Mixture, X[:200], {}),
    "known scale": (lambda: ft.Mixture(scale=1), X[:200], {}),
    "own scales": (ft.Mixture, X[:200], {"scale": 0.5 + SIZES[:200] % 3 / 4}),
    "poisson": (lambda: ft.Mixture("poisson"), _rng.negative_binomial(2, 0.3, 200), {}),
    "binomial": (
        lambda: ft.Mixture("binomial"),
        _rng.binomial(SIZES[:200], _rng.beta(2, 5, 200)),
        {"trials": SIZES[:200]},
    ),
    "own": (lambda: ft.Mixture(stats.logistic, GRID), X[:200], {}),
    "newton": (lambda: ft.Mixture(step="newton"), X[:200], {}),
}
every_rule = pytest.mark.parametrize("name", RULES)


def fitted(name):
    make, data, sizes = RULES[name]
    return make().fit(data, **sizes)


def test_kernels_that_do_not_overlap_give_the_dirichlet_posterior():
    rule = ft.Mixture("normal", [0, 100, 200], scale=1, concentration=1.5)
    assert_law(rule.posterior(ft.MixingCdf(50), rng=0).draws, stats.beta(0.5, 1).cdf)
    rule.fit([0.3, 99.5, 100.1, 201], counts=[2, 1, 4, 1])
    assert_law(rule.posterior(ft.MixingCdf(50), draws=20_000, rng=1).draws, stats.beta(2.5, 7).cdf)
    ahead = rule.posterior(ft.MixingCdf(50), horizon=12, draws=20_000, rng=2).draws
    assert_law((ahead * 21.5 - 2.5).round(), stats.betabinom(12, 2.5, 7).cdf)


def test_futures_are_the_fixed_points_of_em_on_completed_data():
    """The reference has no bins, no momentum and no single precision."""
    grid, x, scale = GRID[::2], X[:120], 1.3**-0.5
    likelihoods, rng = stats.norm.pdf(x[:, None], grid, scale), np.random.default_rng(3)
    weights, mixing = rng.dirichlet(np.full(120, 0.88), 1500), np.full((1500, 21), 1 / 21)
    for _ in range(300):
        mixing *= weights / (mixing @ likelihoods.T) @ likelihoods
    rule = ft.Mixture("normal", grid, scale=1, concentration=1e-6).fit(x)
    points, laws = [-3, -2, 0, 2], stats.norm(grid[:, None], scale)
    for target, curve in (ft.Cdf(points), laws.cdf), (ft.Density(points), laws.pdf):
        ours, theirs = rule.posterior(target, rng=4).draws, mixing @ curve(points)
        assert_same_law(ours, theirs, allowance=0.03)
        assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.1)


@every_rule
def test_the_prediction_is_the_mean_of_the_futures(name):
    rule = fitted(name)
    law, points = rule.predictive(), np.array([0.0, 2, 3])
    targets = {"F": ft.Cdf(points), "f": ft.Density(points), "mean": ft.Mean()}
    post = rule.posterior(targets, draws=1000, rng=6)
    density = law.pmf if name in ("poisson", "binomial") else law.pdf
    expected = [*law.cdf(points), *density(points), law.mean()]
    # The prediction averages 400 futures, so this is five standard errors.
    assert np.all(np.abs(post.mean - expected) < 0.3 * post.std)
    steps = rule.simulate(2, paths=2000, rng=7)[:, 1].round(1)
    assert_law(steps, lambda at: law.cdf(np.floor(at * 10) / 10 + 0.05), allowance=0.01)
    levels = np.array([0.03, 0.41, 0.97])
    assert np.all(law.cdf(law.ppf(levels)) >= levels - 1e-9)
    assert np.all(law.cdf(law.ppf(levels) - 1e-4) < levels)


@every_rule
def test_all_targets_read_the_same_futures(name):
    def moments(values, weights):
        return [weights @ values, weights @ (values - weights @ values) ** 2]

    targets = {
        "f": ft.Statistic(moments),
        "m": ft.Mean(),
        "v": ft.Variance(),
        "q": ft.Quantile(0.4),
    }
    rule = fitted(name)
    post = rule.posterior(targets, draws=6, rng=8)
    assert_allclose(post["f"].draws.T, [post["m"].draws, post["v"].draws], rtol=2e-3, atol=2e-3)
    levels = rule.posterior(ft.Cdf(post["q"].draws), draws=6, rng=8).draws.diagonal()
    assert np.all((levels > 0.399) & (levels < (0.6 if name in ("poisson", "binomial") else 0.401)))


@every_rule
@pytest.mark.parametrize("horizon", [None, 20])
def test_draws_depend_on_the_seed_alone(name, horizon):
    rule = fitted(name)
    targets = {"G": ft.MixingCdf(), "F": ft.Cdf(1), "f": ft.Density([1]), "effects": ft.Effects()}
    with ThreadPoolExecutor(1) as pool:
        ways = [{"threads": 1}, {"threads": 7}, {"executor": pool}][: 2 + (name != "binomial")]
        first, *others = (
            rule.posterior(targets, draws=37, horizon=horizon, rng=9, **way) for way in ways
        )
        for other in others:
            assert_array_equal(first.draws, other.draws)


@pytest.mark.parametrize("name", ["learned scales", "binomial", "urn"])
def test_a_long_horizon_has_the_law_of_its_literal_paths(name):
    urn = ft.KernelUrn(2, stats.norm(0, 2), [-2, 0, 1])
    rule = urn.fit(X[:200]) if name == "urn" else fitted(name)
    targets = {"m": ft.Mean(), "v": ft.Variance(), "q": ft.Quantile(0.9), "F": ft.Cdf(2.5)}
    options = {"horizon": 1000, "draws": 1200}
    literal = rule.posterior(targets, method="simulate", rng=0, **options).draws
    assert_same_law(rule.posterior(targets, rng=1, **options).draws.round(9), literal.round(9))
    far, limit = (rule.posterior(ft.Cdf(2.5), horizon=m, draws=9, rng=2) for m in (10**12, None))
    assert_allclose(far.draws, limit.draws, atol=1e-4)


def test_a_long_horizon_keeps_the_noise_of_its_own_observations():
    rule = ft.Mixture("poisson", [3.0])
    means = rule.posterior(ft.Mean(), horizon=10**6, rng=0).draws
    assert_law((means * 1e6).round(), stats.poisson(3e6).cdf)


def test_many_draws_come_in_slices_that_change_nothing(monkeypatch):
    rule, targets = fitted("poisson"), {"G": ft.MixingCdf(), "q": ft.Quantile(0.5), "k": ft.Modes()}
    whole = rule.posterior(targets, draws=100, rng=10).draws
    monkeypatch.setattr("finetti._mixture._reading._HELD", 1000)
    assert_array_equal(rule.posterior(targets, draws=100, rng=10).draws, whole)


@every_rule
def test_chunks_equal_one_fit_even_if_pickled_midway(name):
    make, data, sizes = RULES[name]
    rule = make()
    for part in np.split(np.arange(200), [1, 1, 70]):
        rule.partial_fit(data[part], **{key: value[part] for key, value in sizes.items()})
        rule = pickle.loads(pickle.dumps(rule))
    assert repr(rule) == repr(fitted(name))
    assert_array_equal(rule.mixing_, fitted(name).mixing_)


def test_shrinkage_nears_the_oracle_and_effects_are_covered():
    scales = SIZES / 30
    x = np.random.default_rng(0).normal(EFFECTS, scales)
    rule = ft.Mixture().fit(x, scale=scales)
    joint = stats.norm.pdf(x[:, None], [-2, 1.5], scales[:, None])
    oracle = joint @ [-2, 1.5] / joint.sum(axis=1)
    risk, least = (np.mean((each - EFFECTS) ** 2) for each in (rule.shrink(), oracle))
    assert risk < 1.05 * least < 0.6 * np.mean((x - EFFECTS) ** 2)
    post = rule.posterior(ft.Effects(x[:100], scale=scales[:100]), draws=500, rng=11)
    assert np.all(np.abs(post.mean - rule.shrink()[:100]) < 0.3 * post.std + 0.02)
    low, high = post.interval()
    assert np.mean((low - 0.05 <= EFFECTS[:100]) & (high + 0.05 >= EFFECTS[:100])) > 0.9


def test_the_grid_and_its_weights_find_the_groups():
    rule = ft.Mixture(scale=1).fit(X)
    for centre in -2, 1.5:
        near = np.abs(rule.grid_ - centre) < 1.75
        assert rule.mixing_[near].sum() == pytest.approx(np.mean(centre == EFFECTS), abs=0.03)
        assert np.average(rule.grid_[near], weights=rule.mixing_[near]) == pytest.approx(
            centre, 0.1
        )


def test_counts_shrink_as_under_their_conjugate_priors():
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, 30, 20_000)
    claims = rng.poisson(sizes * rng.gamma(3, 0.1, len(sizes)))
    rule = ft.Mixture("poisson").fit(claims, exposure=sizes)
    assert_allclose(rule.shrink([0, 3, 8], exposure=10), np.array([3, 6, 11]) / 20, rtol=0.08)
    assert_allclose(
        rule.predictive(exposure=10).pmf([0, 3]), stats.nbinom.pmf([0, 3], 3, 0.5), 0.08
    )
    rule = ft.Mixture("binomial").fit(rng.binomial(sizes, rng.beta(2, 6, len(sizes))), trials=sizes)
    assert_allclose(rule.shrink([0, 3, 7], trials=12), np.array([2, 5, 9]) / 20, rtol=0.08)


@pytest.mark.parametrize(
    ("laws", "density", "grid", "data"),
    [
        (stats.laplace, stats.laplace.pdf, GRID, X[:200]),
        (stats.poisson, stats.poisson.pmf, GRID + 5.1, RULES["poisson"][1]),
        (stats.gamma, stats.gamma.pdf, GRID + 6.5, np.exp(X[:200] / 2)),
    ],
)
def test_the_two_forms_of_a_kernel_agree(laws, density, grid, data):
    targets = {"F": ft.Cdf([1, 3]), "f": ft.Density(2), "m": ft.Mean(), "q": ft.Quantile(0.3)}
    first, second = (
        ft.Mixture(kernel, grid).fit(data).posterior(targets, draws=16, rng=12).draws
        for kernel in (laws, density)
    )
    assert_allclose(first, second, atol=3e-3)


AWKWARD = {
    "sorted": np.sort(X),
    "heavy tails": np.random.default_rng(0).standard_cauchy(2000),
    "a far outlier": np.append(X[:300], 1e9),
    "many ties": X.round(),
    "mostly zeros": np.where(X > 2, X, 0),
    "two values": np.array([0.0, 10]),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_give_a_proper_density_that_fits(name):
    data = AWKWARD[name]
    rule = ft.Mixture().fit(data)
    law = rule.predictive()
    points = np.sinh(np.linspace(-24, 24, 20_000))
    assert np.trapezoid(law.pdf(points), points) == pytest.approx(1, abs=0.01)
    values = np.unique(data)
    middles = (values[:-1] + values[1:]) / 2
    gap = np.abs(law.cdf(middles) - (data[:, None] <= middles).mean(axis=0)).max()
    assert gap < (0.4 if name == "mostly zeros" else 0.06)
    assert np.isfinite(rule.posterior(draws=16, rng=0).draws).all()


@settings(max_examples=25)
@given(
    st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 6)), min_size=2, max_size=30, unique=True)
)
def test_any_data_give_mixing_distributions(data):
    post = ft.Mixture().fit(data).posterior(ft.MixingCdf(column="scale"), draws=16, rng=0)
    assert np.all(np.diff(post.draws, prepend=0) >= -1e-12)
    assert_allclose(post.draws[:, -1], 1)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("scale", [None, 0.8])
def test_the_answer_scales_with_the_data(unit, scale):
    plain, scaled = (
        ft.Mixture(scale=scale and scale * each)
        .fit(X[:300].round(1) * each)
        .posterior(ft.Density([-2 * each, each]), draws=32, rng=13)
        for each in (1, unit)
    )
    assert_allclose(scaled.draws * unit, plain.draws, rtol=1e-4)


def test_data_as_users_hold_it():
    data = RULES["poisson"][1]
    expected = ft.Mixture("poisson").fit(data.astype(float)).mixing_
    values, counts = np.unique(data, return_counts=True)
    for arguments in (
        [data.tolist()],
        [data.astype(">i4")[::-1]],
        [pd.Series(data, dtype="Int64")],
        [pl.DataFrame({"claims": data})],
        [values, counts],
    ):
        assert_array_equal(ft.Mixture("poisson").fit(*arguments).mixing_, expected)


def test_degenerate_data():
    assert ft.Mixture(scale=2).fit([7]).shrink() == pytest.approx(7, abs=0.5)
    assert ft.Mixture("poisson").fit(np.zeros(1000)).predictive().pmf(0) > 0.99
    assert ft.Mixture("binomial", trials=5).fit([5] * 1000).shrink([5]) > 0.99
    assert ft.Mixture("binomial", trials=5).predictive().mean() == pytest.approx(2.5, abs=0.02)
    huge = ft.Mixture("poisson").fit(np.random.default_rng(0).poisson(1e9, 100))
    assert_allclose(huge.predictive().interval(), stats.poisson(1e9).interval(0.95), rtol=3e-5)
    for concentration in 1e-6, 1e9:
        rule = ft.Mixture(scale=1, concentration=concentration).fit(X[:50])
        assert_allclose(rule.posterior(ft.Cdf(np.inf), draws=16).draws, 1)


def test_bad_input_is_named_and_changes_nothing():
    rule = fitted("binomial")
    before = pickle.dumps(rule)
    for data, sizes, message in (
        ([1, np.nan], {"trials": 5}, "1 missing or infinite value.*position 1"),
        ([1, 6], {"trials": 5}, "must not exceed trials"),
        ([1.5], {"trials": 5}, "x must be whole"),
        ([1], {"trials": 2.5}, "trials must be whole"),
        ([0], {"trials": 0}, "trials must be positive"),
        ([1, 2, 3], {"trials": [4, 5]}, "one number or 3, got 2"),
        ([1], {}, "needs trials="),
        ([1], {"scale": 1}, "scale= does not apply.*takes trials="),
        ([1], {"trials": 5, "counts": [-1]}, "counts must not be negative"),
    ):
        for verb in rule.fit, rule.partial_fit:
            with pytest.raises(ValueError, match=message):
                verb(data, **sizes)
    assert pickle.dumps(rule) == before
    for call, message in (
        (lambda: ft.Mixture("gamma"), "kernel must be one of 'normal'"),
        (lambda: ft.Mixture(grid=200), "grid must list"),
        (lambda: ft.Mixture("binomial", [0.5, 2]), "between 0 and 1"),
        (lambda: ft.Mixture(stats.laplace), "needs grid="),
        (lambda: ft.Mixture().posterior(), "at least one observation"),
        (lambda: ft.Mixture().fit([3, 3]), "two different values"),
        (lambda: ft.Mixture().fit(X).partial_fit([1], scale=1), "has learned its scales"),
        (lambda: ft.Mixture(scale=1e-6).fit(X), "nothing to unmix"),
        (lambda: ft.Mixture(scale=1).fit([1e20]), "too narrow for float64"),
        (lambda: ft.Mixture(stats.expon, GRID).partial_fit([-9]), "x = -9 is impossible"),
        (lambda: ft.Mixture(lambda x, theta: x, GRID).fit([1]), "must broadcast"),
        (lambda: ft.Mixture(stats.gamma, GRID).fit([1]), "NaN at the grid's point"),
        (
            lambda: ft.Mixture(lambda x, t: np.exp(-abs(x - t)), GRID).fit(X[:9]).posterior(),
            "total is 2",
        ),
        (rule.log_evidence, "score"),
        (lambda: rule.posterior(method="gaussian"), "martingale"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(ZeroDivisionError):
        ft.Mixture(lambda x, theta: 1 // 0, GRID).partial_fit([1])
    with pytest.raises(TypeError, match=r"Ratio does not apply.*MixingCdf"):
        rule.posterior(ft.Ratio(0, 1))
    with pytest.raises(MemoryError):
        rule.posterior(draws=10**12)


@pytest.mark.parametrize("verb", ["fit", "posterior"])
def test_ctrl_c_stops_a_long_call(verb):
    rule = (
        ft.Mixture("normal", np.linspace(-5, 5, 4000), "newton") if verb == "fit" else fitted("own")
    )
    data = np.resize(X, 2_000_000)
    call = (
        (lambda: rule.fit(data))
        if verb == "fit"
        else lambda: rule.posterior(ft.Mean(), draws=10**7)
    )
    size, started = rule.n_, time.process_time()
    threading.Timer(0.15, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        call()
    assert rule.n_ == size
    assert time.process_time() - started < 1.3


def stored_rules():
    return [
        ft.Mixture("binomial", trials=3),
        ft.Mixture().fit({"speed": X[:30]}),
        ft.Mixture("poisson", concentration=2).fit([0, 1, 4], [9, 5, 2], exposure=[1, 1, 2]),
        ft.Mixture("normal", [-2, 0, 2], "newton", scale=2, start=[1, 2, 1], decay=0.8).fit(X[:9]),
        ft.KernelUrn(2, stats.norm(0, 2), [-1, 1]).fit(X[:9]),
    ]


def test_format_1_opens_and_goes_on():
    fixture = Path(__file__).parent.parent / "fixtures" / "format_1_mixture.pickle"
    for pair in zip(pickle.loads(fixture.read_bytes()), stored_rules(), strict=True):
        assert repr(pair[0]) == repr(pair[1])
        old, new = (rule.partial_fit([1, 2]).posterior(ft.Cdf(1), draws=9, rng=0) for rule in pair)
        assert_allclose(old.draws, new.draws, rtol=1e-4)
