"""The laws of the targets: against closed forms, plain simulations, and each other."""

import finetti as ft
import numpy as np
import pytest
from laws import assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import digamma, gammaln
from species_cases import COUNTS, RULES, cdf_of, new_species_pmf

CORE = {name: make for name, make in RULES.items() if name != "own"}
CROWDED = {1: 300, 2: 90, 3: 50, 10: 4, 60: 1}
COUNTED = {
    "new": ft.NewSpecies(),
    "twice": ft.NewSpecies(2),
    "thrice": ft.Richness(3),
    "unseen": ft.UnseenMass(),
    "hill": ft.Hill([0, 0.5, 2]),
    "entropy": ft.Entropy(),
}


@pytest.mark.parametrize(("discount", "concentration"), [(0, 40), (0.3, -0.2), (0.8, 25)])
@pytest.mark.parametrize("way", ["leaps", "steps", "community", "walk"])
def test_new_species_have_their_exact_law(discount, concentration, way):
    rule = ft.PitmanYor(discount, concentration).fit(spectrum=CROWDED)
    targets = {"new": ft.NewSpecies()}
    targets |= {"unseen": ft.UnseenMass()} if way in ("community", "walk") else {}
    method = "simulate" if way in ("steps", "walk") else "auto"
    draws = 40_000 if way == "leaps" else 4000
    post = rule.posterior(targets, horizon=3000, method=method, draws=draws, rng=1)
    pmf = new_species_pmf(discount, concentration, rule.n_, rule.richness_, 3000)
    assert_law(post["new"].draws, cdf_of(pmf))
    assert_mean(post["new"].draws, pmf @ np.arange(3001))


@pytest.mark.parametrize("make", CORE.values(), ids=CORE)
@pytest.mark.parametrize(
    ("counts", "horizon", "future_only"), [([], 12, False), (COUNTS, 600, True)]
)
def test_a_community_agrees_with_the_walk(make, counts, horizon, future_only):
    rule = make().fit(counts=counts)
    options = {"horizon": horizon, "future_only": future_only, "draws": 1000}
    targets = {**COUNTED, "weights": ft.Weights(new=2)}
    jumped = rule.posterior(targets, rng=2, **options)
    assert_same_law(
        jumped.draws, rule.posterior(targets, method="simulate", rng=3, **options).draws
    )
    assert_allclose(jumped["weights"].draws.sum(axis=1), 1)
    assert_same_law(jumped["new"].draws, rule.posterior(ft.NewSpecies(), rng=4, **options).draws)


@pytest.mark.parametrize("make", [ft.PitmanYor, ft.FiniteLognormal, ft.FiniteDirichlet, ft.Species])
def test_crowded_classes_agree_with_the_walk(make):
    rule = make().fit(spectrum=CROWDED)
    walked = rule.posterior(COUNTED, horizon=1500, method="simulate", draws=1500, rng=5)
    assert_same_law(walked.draws, rule.posterior(COUNTED, horizon=1500, draws=1500, rng=6).draws)
    for name in "new", "thrice":
        alone = rule.posterior(COUNTED[name], horizon=1500, rng=7)
        assert_same_law(walked[name].draws, alone.draws)


@pytest.mark.parametrize("name", ["Pitman-Yor", "species", "own"])
def test_targets_read_a_walk_as_numpy_does(name):
    rule = RULES[name]().fit(counts=COUNTS)
    counts = (rule.simulate(6, paths=1000, rng=1)[:, :, None] == np.arange(13)).sum(axis=1)
    new, counts = counts[:, 7:], counts + np.pad(COUNTS, (0, 6))
    shares = counts / 26
    hill = [(counts > 0).sum(1), np.sqrt(shares).sum(1) ** 2, 1 / (shares**2).sum(1)]
    plain = [(new > 0).sum(1), (new > 1).sum(1), (counts > 2).sum(1), new.sum(1) / 26, *hill]
    expected = np.column_stack([*plain, stats.entropy(shares, axis=1), shares[:, :9]])
    targets = {**COUNTED, "weights": ft.Weights(new=2)}
    found = rule.posterior(targets, horizon=6, method="simulate", draws=1000, rng=1)
    assert_allclose(found.draws[:, :-1], expected)


@pytest.mark.parametrize("representation", ["mixture", "composition"])
@pytest.mark.parametrize("counts", [[], COUNTS])
def test_pitman_yor_weights_are_betas_and_sticks(representation, counts):
    rule = ft.PitmanYor(0.3, 2).fit(counts=counts)
    post = rule.posterior(ft.Weights(representation, new=3), draws=10_000, rng=1)
    k, total = len(counts), 2 + sum(counts)
    assert post.labels["species"] == (*range(k), "new 1", "new 2", "new 3", "leftover")
    assert_allclose(post.draws.sum(axis=1), 1)
    for species, count in enumerate(counts):
        assert_law(post.draws[:, species], stats.beta(count - 0.3, total - count + 0.3).cdf)
    for stick in range(3):
        share = post.draws[:, k + stick] / post.draws[:, k + stick :].sum(axis=1)
        assert_law(share, stats.beta(0.7, 2 + 0.3 * (k + stick + 1)).cdf)


@pytest.mark.parametrize("name", ["Pitman-Yor", "generalized gamma", "bump"])
def test_the_two_descriptions_agree_with_each_other_and_with_long_urn_runs(name):
    rule = RULES[name]().fit(counts=COUNTS)

    def draw(representation, **options):
        targets = {"w": ft.Weights(representation, 1), "h": ft.Hill(2), "g": ft.GrowthConstant()}
        return rule.posterior(targets, **options).draws

    mixture = draw("mixture", draws=8000, rng=1)
    assert_same_law(mixture, draw("composition", draws=8000, rng=2))
    # Weights below 1/horizon, and the growth of the richness, settle last.
    walked = draw("mixture", horizon=20_000, method="simulate", draws=1000, rng=3)
    assert_same_law(mixture, walked, allowance=0.03)
    assert_mean(mixture[:, :7], rule.predictive().pmf(range(7)))


def test_a_tilt_has_the_futures_of_the_generalized_gamma():
    rules = ft.GeneralizedGamma(0.4, 50), ft.GibbsType(0.4, lambda t: -50 * t)
    for spectrum, horizon in ({}, 1000), (CROWDED, 10**5), ({1: 99_999, 900_001: 1}, 10**6):
        for target, reach in (ft.NewSpecies(), horizon), (ft.GrowthConstant(), None):
            posts = (
                r.fit(spectrum=spectrum).posterior(target, horizon=reach, rng=1) for r in rules
            )
            assert_same_law(*(post.draws for post in posts))


@pytest.mark.parametrize(("discount", "concentration"), [(0, 0.5), (0, 900), (0.5, 5), (0.95, 50)])
def test_limits_have_their_known_moments(discount, concentration):
    rule = ft.PitmanYor(discount, concentration).fit(spectrum=CROWDED)
    sizes, species = np.transpose(list(CROWDED.items()))
    fresh, total = concentration + discount * rule.richness_, concentration + rule.n_
    targets = {"u": ft.UnseenMass(), "c": ft.SampleCoverage(), "h": ft.Entropy(), "s": ft.Hill(2)}
    post = rule.posterior({**targets, "g": ft.GrowthConstant()}, draws=10_000, rng=1)
    assert_law(post["u"].draws, stats.beta(fresh, total - fresh).cdf)
    assert_allclose((post["u"] + post["c"]).draws, 1)
    shapes = sizes - discount
    logs = species @ (shapes * digamma(shapes + 1)) + fresh * digamma(1 - discount)
    assert_mean(post["h"].draws, digamma(total + 1) - logs / total)
    squares = species @ (shapes * (shapes + 1)) + fresh * (1 - discount)
    assert_mean(1 / post["s"].draws, squares / total / (total + 1))
    scale = np.exp(gammaln(total) - gammaln(total + discount))
    assert_mean(post["g"].draws, fresh / discount * scale if discount else concentration)


def test_a_finite_community_is_dirichlet():
    shapes = np.append(np.repeat(list(CROWDED), list(CROWDED.values())), np.zeros(555)) + 0.2
    shares = np.random.default_rng(0).dirichlet(shapes, 2000)
    rule = ft.FiniteDirichlet(1000, 0.2).fit(spectrum=CROWDED)
    post = rule.posterior(
        {"h": ft.Hill([0, 0.3, 4]), "e": ft.Effort(0.99), "n": ft.NewSpecies()}, rng=1
    )
    assert_array_equal(post["n"].draws, 555)
    hill = [(shares**order).sum(axis=1) ** (1 / (1 - order)) for order in (0, 0.3, 4)]
    assert_same_law(post["h"].draws, np.transpose(hill))
    for effort in np.quantile(post["e"].draws, [0.1, 0.5, 0.9]):
        left = (shares[:, 445:] * (1 - shares[:, 445:]) ** effort).sum(axis=1)
        assert_same_law(1.0 * (left <= 0.01), 1.0 * (post["e"].draws <= effort))


def test_effort_follows_the_power_law():
    rule = ft.PitmanYor(0.75, 10).fit(spectrum={1: 7 * 10**7, 2: 3 * 10**7, 87 * 10**7: 1})
    now = rule.discovery_probability()
    effort = rule.posterior(ft.Effort([0.5, 1 - now / 2, 1 - now / 1e4]), draws=50, rng=0)
    assert_allclose(effort.mean, [0, 15e9, 1e25], rtol=2e-3)


@pytest.mark.parametrize("at_least", [1, 3])
@pytest.mark.parametrize(
    "spectrum", [{1: 6, 2: 3, 4: 3, 30: 1}, {1: 2500, 3: 1500, 5: 600, 400: 2}]
)
def test_rarefaction_shuffles_the_data(spectrum, at_least):
    rule, rng = ft.PitmanYor().fit(spectrum=spectrum), np.random.default_rng(0)
    sizes = (rule.n_ * np.array([0.8, 0.1, 0.4, 0.97, 0, 1])).astype(int)
    labels = np.repeat(
        np.arange(rule.richness_), np.repeat(list(spectrum), list(spectrum.values()))
    )
    orders = (rng.permutation(labels) for _ in range(1500))
    plain = np.array([[(np.bincount(o[:s]) >= at_least).sum() for s in sizes] for o in orders])
    draws = rule.posterior(ft.Accumulation(sizes, at_least), rng=1).draws
    assert_same_law(draws, plain)
    assert_same_law(draws[:, 0] - draws[:, 2], plain[:, 0] - plain[:, 2])


@pytest.mark.parametrize(("size", "at_least"), [(40, 1), (98, 1), (150, 2), (4890, 1)])
def test_the_ends_of_a_gaussian_rarefaction_keep_their_skewed_law(size, at_least):
    spectrum, rng = {1: 1200, 2: 500, 5: 300, 10: 100, 200: 1}, np.random.default_rng(0)
    counts = np.repeat(list(spectrum), list(spectrum.values()))
    few = min(size, 4900 - size)
    picks = np.repeat(np.arange(2101), counts)[
        [rng.choice(4900, few, False) for _ in range(30_000)]
    ]
    picks.sort(axis=1)
    # An item that opens a run of r equal labels shows a species picked r times or more.
    opens = np.diff(picks, prepend=-1) > 0
    run = counts[picks] if few < size else np.full(picks.shape, at_least)
    ends = np.take_along_axis(
        np.pad(picks, [(0, 0), (0, 200)], constant_values=-1), np.arange(few) + run - 1, 1
    )
    reached = (opens & (ends == picks)).sum(axis=1)
    rule = ft.PitmanYor(0.5, 1).fit(spectrum=spectrum)
    draws = rule.posterior(ft.Accumulation(size, at_least), draws=100_000, rng=1).draws
    assert_same_law(draws, 2101 - reached if few < size else reached)


@pytest.mark.parametrize("make", [ft.PitmanYor, ft.FiniteLognormal, ft.Species])
def test_pooled_crowds_keep_the_law_of_smooth_sums(make):
    rng = np.random.default_rng(0)
    rule = make().fit(counts=rng.poisson(rng.lognormal(2, 1.3, 1000)))
    targets = {"entropy": ft.Entropy(), "hill": ft.Hill([0.95, 2, 4]), "unseen": ft.UnseenMass()}
    # So high an order needs every species' own rate.
    each = rule.posterior({**targets, "top": ft.Hill(50)}, draws=2000, rng=1).draws[:, :-1]
    assert_same_law(rule.posterior(targets, draws=2000, rng=2).draws, each)


def test_entropy_stays_finite_where_its_exponential_overflows():
    post = ft.PitmanYor(0.9995, 1).posterior(ft.Entropy(), draws=200, rng=0)
    assert_mean(post.draws, digamma(2) - digamma(0.0005))


@pytest.mark.parametrize("name", ["Pitman-Yor", "generalized gamma", "species"])
def test_a_curve_passes_through_its_horizons(name):
    rule = RULES[name]().fit(spectrum=CROWDED)
    sizes = rule.n_ + np.array([0, 7, 400, 401, 9000])
    targets = {"curve": ft.Accumulation(sizes), "new": ft.NewSpecies()}
    post = rule.posterior(targets, horizon=9000, draws=2000, rng=1)
    curve = post["curve"].draws - rule.richness_
    assert_array_equal(curve[:, 4], post["new"].draws)
    assert np.all((np.diff(curve) >= 0) & (np.diff(curve) <= np.diff(sizes)))
    assert_same_law(curve[:, 4], rule.posterior(ft.NewSpecies(), horizon=9000, rng=2).draws)
    assert_same_law(curve[:, 2], rule.posterior(ft.NewSpecies(), horizon=400, rng=3).draws)


def test_a_billion_observations_keep_their_exact_mean_and_spread():
    rule = ft.PitmanYor(0.6, 1000).fit(spectrum={1: 6 * 10**6, 3: 4 * 10**6, 982: 10**6})
    targets = {"new": ft.NewSpecies(), "twice": ft.NewSpecies(2)}
    leapt = rule.posterior(ft.NewSpecies(), horizon=10**9, draws=20_000, rng=1).draws
    assert_mean(leapt, (1000 / 0.6 + 11e6) * ((2e9 + 999.8) ** 0.6 / (1e9 + 999.8) ** 0.6 - 1))
    assert_same_law(leapt, rule.posterior(targets, horizon=10**9, rng=2)["new"].draws)


@pytest.mark.parametrize(("species", "spread"), [(60_000, 1.5), (10**7, 4.5)])
def test_the_normal_forecast_of_large_lognormal_counts_agrees_with_communities(species, spread):
    rng = np.random.default_rng(0)
    shares = np.exp(spread * stats.norm.isf(rng.random(200_000) * min(1, 200_000 / species)))[
        :species
    ]
    rule = ft.FiniteLognormal().fit(counts=rng.multinomial(100_000, shares / shares.sum()))
    quick = rule.posterior(ft.NewSpecies(), horizon=300_000, draws=40_000, rng=1)
    targets = {"new": ft.NewSpecies(), "unseen": ft.UnseenMass()}
    slow = rule.posterior(targets, horizon=300_000, rng=2)["new"]
    assert_same_law(quick.draws, slow.draws)
    assert quick.std == pytest.approx(slow.std, rel=5 / np.sqrt(2 * 3600))
