"""Evidence, predictions and estimates, against references and enumeration."""

import math
from pathlib import Path

import finetti as ft
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from laws import assert_frequencies, assert_law
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import gammaln, logsumexp
from species_cases import COUNTS, RULES, gnedin, partitions_with, shapes, shared_spectrum

every_rule = pytest.mark.parametrize("make", RULES.values(), ids=RULES)
NGG = np.loadtxt(Path(__file__).with_name("ngg_reference.csv"), delimiter=",", skiprows=1)


def tempered(discount, tilt):
    return ft.GibbsType(discount, lambda t: tilt**discount - tilt * t)


@pytest.mark.parametrize(("make", "error"), [(ft.GeneralizedGamma, 1e-10), (tempered, 1e-8)])
def test_the_generalized_gamma_references(make, error):
    assert len(NGG) == 240
    rules = {(discount, tilt): make(discount, tilt) for discount, tilt in NGG[:, :2]}
    for discount, tilt, n, k, log_weight, new in NGG:
        rule = rules[discount, tilt].fit(spectrum=[[1, k - 1], [n - k + 1, 1]])
        assert rule.discovery_probability() == pytest.approx(new, rel=error, abs=0)
        repeats = gammaln(n - k + 1 - discount) - gammaln(1 - discount)
        assert rule.log_evidence() - repeats == pytest.approx(log_weight, rel=1e-13, abs=2e-8)


@every_rule
def test_the_eppf_sums_to_one_and_is_the_law_of_the_walk(make):
    law = {s: partitions_with(s) * np.exp(make().fit(counts=s).log_evidence()) for s in shapes(5)}
    learned = "None" in repr(make()) or isinstance(make(), ft.Species)
    assert sum(law.values()) == pytest.approx(1, abs=2e-4 if learned else 1e-9)
    walks = make().simulate(5, paths=2000 if isinstance(make(), ft.SpeciesRule) else 20_000, rng=1)
    sizes = -np.sort(-(walks[:, :, None] == np.arange(5)).sum(axis=1))
    total = sum(law.values())
    assert_frequencies(sizes, {(*s, 0, 0, 0, 0)[:5]: p / total for s, p in law.items()})


@every_rule
def test_a_prediction_is_a_ratio_of_evidences(make):
    rule = make().fit(counts=COUNTS)
    law = rule.predictive()
    chances = law.pmf(range(8))
    assert chances.sum() == pytest.approx(1)
    assert chances[7] == law.discovery == rule.discovery_probability()
    for species in 0, 1, 7:
        after = make().fit(counts=COUNTS).partial_fit(labels=[species]).log_evidence()
        assert chances[species] == pytest.approx(np.exp(after - rule.log_evidence()), rel=3e-4)
    assert_frequencies(law.rvs(20_000, rng=2), dict(enumerate(chances)))
    assert_frequencies(rule.simulate(1, paths=5000, rng=3)[:, 0], dict(enumerate(chances)))


@settings(max_examples=20)
@given(
    st.floats(0.05, 0.95),
    st.floats(-0.04, 200),
    st.lists(st.integers(1, 10_000), min_size=1, max_size=40),
)
def test_a_power_tilt_is_pitman_yor(discount, concentration, counts):
    concentration = max(concentration, 0.06 - discount)
    known = ft.PitmanYor(discount, concentration).fit(counts=counts)
    rule = ft.GibbsType(discount, lambda t: 7 - concentration * np.log(t)).fit(counts=counts)
    assert rule.log_evidence() == pytest.approx(known.log_evidence(), abs=1e-7)
    assert rule.discovery_probability() == pytest.approx(known.discovery_probability(), rel=1e-7)


def test_a_tilt_may_jump_and_take_only_numbers():
    rule = ft.GibbsType(0.5, lambda t: 0.0 if t < 2 else -np.inf).fit(counts=[1, 1])

    # At discount ½ the total mass t has Lévy's law, and two draws agree on a jump s of it.
    def agree(s, t):
        return math.sqrt(s) * (t - s) ** -1.5 * math.exp(-0.25 / (t - s)) / (4 * math.pi * t**2)

    same, levy = integrate.dblquad(agree, 0, 2, 0, lambda t: t)[0], stats.levy(scale=0.5)
    assert np.exp(rule.log_evidence()) == pytest.approx(1 - same / levy.cdf(2), rel=1e-6)
    assert rule.posterior(ft.GrowthConstant(), draws=500, rng=0).draws.min() > 2**-0.5


def test_learning_integrates_over_the_stated_priors():
    counts = np.random.default_rng(0).zipf(1.4, 400).clip(max=10**6)
    discounts = (np.arange(300) + 0.5)[:, None] / 300
    excess = np.exp(logs := np.linspace(-14, 8, 441))
    concentration, n, k = excess - discounts, counts.sum(), len(counts)
    log = (
        (k - 1) * np.log(discounts) + gammaln(excess / discounts + k - 1)
        - gammaln(excess / discounts) - gammaln(concentration + n) + gammaln(concentration + 1)
        + (gammaln(counts - discounts) - gammaln(1 - discounts)).sum(axis=1, keepdims=True)
        + np.log(0.25 * excess / 300 * 0.05) - 1.25 * np.log1p(excess)
    )  # fmt: skip
    rule = ft.PitmanYor().fit(counts=counts)
    assert rule.log_evidence() == pytest.approx(logsumexp(log), abs=1e-5)
    weights, draws = (
        np.exp(log - logsumexp(log)),
        rule.posterior(ft.Hyperparameters(), draws=50_000, rng=1),
    )
    ends = discounts[:, 0] + 0.5 / 300, logs + 0.025
    assert_law(draws.draws[:, 0], lambda x: np.interp(x, ends[0], weights.sum(1).cumsum()), 0.002)
    assert_law(np.log(draws.draws.sum(1)), lambda x: np.interp(x, ends[1], weights.sum(0).cumsum()))


def test_an_unknown_richness_is_summed_over():
    totals = np.arange(7, 1500)
    prior = gammaln(totals - 0.25) - gammaln(totals + 1) - gammaln(0.75) + np.log(0.25)
    log = prior + [ft.FiniteDirichlet(s, 0.5).fit(counts=COUNTS).log_evidence() for s in totals]
    rule = ft.FiniteDirichlet(weight=0.5).fit(counts=COUNTS)
    assert rule.log_evidence() == pytest.approx(logsumexp(log), abs=1e-6)
    cdf = np.append(0, np.exp(log - logsumexp(log)).cumsum())
    draws = rule.posterior(ft.Richness(), draws=20_000, rng=1).draws
    assert_law(draws, lambda x: cdf[np.searchsorted(totals, x)])


def test_lognormal_evidence_matches_a_plain_simulation():
    rng = np.random.default_rng(0)
    totals = np.arange(1, 301)
    prior = np.exp(gammaln(totals - 0.25) - gammaln(totals + 1) - gammaln(0.75)) / 4
    shares = rng.lognormal(0, 1.5, (8000, 300))
    alike = ((shares**3).cumsum(axis=1) / shares.cumsum(axis=1) ** 3) @ prior
    found = np.exp(ft.FiniteLognormal(1.5).fit(counts=[3]).log_evidence())
    assert abs(found - alike.mean()) < 5 * alike.std() / np.sqrt(8000) + 1e-4


def test_the_law_of_the_number_of_blocks():
    for rule in ft.GeneralizedGamma(0.8, 1.2**1.25), tempered(0.8, 1.2**1.25):
        found = np.exp(rule.log_richness_probability(10, 500))
        assert found == pytest.approx(8.98461803760916e-11, rel=1e-9, abs=0)
    for name in "Dirichlet", "learned Pitman-Yor", "finite", "learned finite", "bump":
        pmf = np.exp(RULES[name]().log_richness_probability(range(16), 14))
        assert pmf.sum() == pytest.approx(1, abs=2e-4)
        draws = RULES[name]().posterior(ft.Richness(), horizon=14, draws=10_000, rng=1).draws
        assert_frequencies(draws, dict(enumerate(pmf / pmf.sum())))


@pytest.mark.parametrize("size", [10**6, 10**9])
def test_leaps_reach_the_law_of_the_blocks_at_large_sizes(size):
    for rule in ft.PitmanYor(0.7, 100), ft.GeneralizedGamma(0.6, 300):
        draws = rule.posterior(ft.Richness(), horizon=size, draws=10_000, rng=1).draws
        grid = np.linspace(0.7 * draws.min(), 1.3 * draws.max(), 300).round()
        pmf = np.exp(rule.log_richness_probability(grid, size))
        cdf = integrate.cumulative_trapezoid(pmf, grid, initial=0)
        assert cdf[-1] == pytest.approx(1, abs=1e-4)
        assert_law(draws, lambda x, grid=grid, cdf=cdf: np.interp(x, grid, cdf))


@pytest.mark.parametrize(
    ("name", "discount", "concentration", "digits"),
    [
        ("naegleria_aerobic", 0.66850, 46.241, 1e-3),
        ("tomato_flower", 0.61191, 741.33, 1e-2),
        ("lepidoptera", 0, 41.99451, 1e-4),
        ("bci", 0, 34.96226, 1e-4),
    ],
)
def test_published_estimates(name, discount, concentration, digits):
    best = ft.PitmanYor().fit(spectrum=shared_spectrum(name)).maximum_likelihood()
    assert best.discount == pytest.approx(discount, abs=1e-5 if discount else 0)
    assert best.concentration == pytest.approx(concentration, abs=digits)
    if name == "lepidoptera":
        assert best.log_evidence() == pytest.approx(-53278.74, abs=0.01)


@pytest.mark.parametrize(
    ("name", "parameters", "mean", "interval"),
    [
        ("naegleria_aerobic", (0.67, 46.3), 307.110, (272, 343)),
        ("tomato_flower", (0.612, 741), 1280.68, (1222, 1340)),
    ],
)
def test_published_forecasts(name, parameters, mean, interval):
    rule = ft.PitmanYor(*parameters).fit(spectrum=shared_spectrum(name))
    post = rule.posterior(ft.NewSpecies(), horizon=rule.n_, draws=50_000, rng=0)
    assert abs(post.mean - mean) < 5 * post.mcse
    assert_allclose(post.interval(), interval, atol=2)
    assert name != "naegleria_aerobic" or round(rule.discovery_probability(), 4) == 0.3613


@pytest.mark.parametrize(
    ("make", "truth"),
    [
        (ft.PitmanYor, (0.5, 20)),
        (ft.GeneralizedGamma, (0.5, 400)),
        (ft.FiniteDirichlet, (300, 0.5)),
    ],
)
def test_no_neighbour_beats_the_maximum(make, truth):
    labels = make(*truth).simulate(2000, rng=5)[0]
    best = make().fit(labels=labels).maximum_likelihood()
    first, second = best._settings().values()
    step = 1 if make is ft.FiniteDirichlet else 1e-3
    for near in (
        (first - step, second),
        (first + step, second),
        (first, 0.99 * second),
        (first, 1.01 * second),
    ):
        assert make(*near).fit(labels=labels).log_evidence() < best.log_evidence()


def test_a_maximum_on_the_boundary_is_the_dirichlet_process():
    assert ft.PitmanYor().fit(counts=[40, 12, 9, 4, 4, 3]).maximum_likelihood().discount == 0
    with pytest.raises(ValueError, match="no maximum"):
        ft.PitmanYor().fit(counts=[1, 1, 1]).maximum_likelihood()
    with pytest.raises(ValueError, match=r"PitmanYor\(discount=0\)"):
        ft.GeneralizedGamma().fit(counts=[40, 12, 9, 4, 4, 3]).maximum_likelihood()
    with pytest.raises(ValueError, match="no end"):
        ft.FiniteDirichlet().fit(spectrum={1: 300, 2: 40, 5: 10, 200: 2}).maximum_likelihood()


def test_species_saturates_where_pitman_yor_cannot():
    rng = np.random.default_rng(0)
    shares = rng.lognormal(size=20_000)
    seen, more = (rng.multinomial(n, shares / shares.sum()) for n in (50_000, 500_000))
    truth = np.count_nonzero(more[seen == 0])
    rule = ft.Species().fit(counts=seen)
    assert rule.models_["FiniteLognormal"] > 0.99
    post = rule.posterior(ft.NewSpecies(), horizon=500_000, draws=400, rng=1)
    assert post.mean == pytest.approx(truth, rel=0.1)
    endless = ft.PitmanYor().fit(counts=seen).posterior(ft.NewSpecies(), horizon=500_000, rng=1)
    assert endless.mean > 2 * truth
    evidences = [getattr(ft, name)().fit(counts=COUNTS).log_evidence() for name in rule.models_]
    rule.fit(counts=COUNTS)
    assert rule.log_evidence() == pytest.approx(logsumexp(evidences) - np.log(3))
    assert_allclose(list(rule.models_.values()), np.exp(evidences - logsumexp(evidences)))


def test_a_function_that_is_no_eppf_is_refused():
    with pytest.raises(ValueError, match=r"log_eppf\(\[1\]\) must be 0"):
        ft.SpeciesRule(lambda sizes: -1.0)
    with pytest.raises(ValueError, match="order"):
        ft.SpeciesRule(lambda sizes: 1.0 - sizes[0])
    with pytest.raises(ValueError, match="sum to"):
        ft.SpeciesRule(lambda sizes: 2 * gnedin(sizes)).simulate(3)


def test_the_checks_apply_where_labels_can_be_compared():
    for rule in ft.PitmanYor(0.3, 1), ft.SpeciesRule(gnedin), ft.GeneralizedGamma(0.5, 2):
        assert ft.check_exchangeable(rule)
    with pytest.raises(ValueError, match="order of appearance"):
        ft.check_martingale(ft.PitmanYor(0.3, 1))
