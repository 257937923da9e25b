"""`Species()` on data that show an abundance curve."""

import finetti as ft
import numpy as np
import pytest
from laws import FALSE_ALARM, assert_frequencies, assert_same_law
from scipy import stats

COMMUNITIES = {
    "lognormal": (lambda rng: rng.lognormal(0, 1.5, 1000), 1000),
    "Zipf that ends": (lambda rng: (np.arange(10_000) + 5.0) ** -1.1, 20_000),
    "two humps": (lambda rng: rng.lognormal(np.repeat([0, 4], [4000, 1000]), 0.8), 40_000),
    "long rare tail": (lambda rng: np.exp(rng.laplace(0, 0.7, 5000)), 20_000),
}


@pytest.mark.parametrize(("abundances", "size"), COMMUNITIES.values(), ids=COMMUNITIES)
def test_intervals_cover_whatever_the_shape(abundances, size):
    rng, repeats, held = np.random.default_rng(0), 60, np.zeros(3)
    for _ in range(repeats):
        shares = abundances(rng)
        shares /= shares.sum()
        seen, more = (rng.multinomial(n, shares) for n in (size, 4 * size))
        rule, options = ft.Species().fit(counts=seen), {"draws": 200, "rng": rng}
        curve = rule.posterior(ft.Accumulation([5 * size, 10**10]), **options)
        low, high = np.c_[curve.interval(), rule.posterior(ft.Entropy(), **options).interval()]
        truth = np.count_nonzero(seen + more), len(shares), stats.entropy(shares)
        held += (low <= truth) & (truth <= high)
    assert held.min() >= stats.binom(repeats, 0.92).ppf(FALSE_ALARM / 3)


def test_the_common_species_do_not_move_the_forecast():
    rare = {size: round(2000 * size**-1.6) for size in range(1, 40)}
    forecasts = []
    for common in {100: 3000}, {300_000: 1}:
        rule = ft.Species().fit(spectrum=rare | common)
        forecasts.append(rule.posterior(ft.NewSpecies(), horizon=5 * rule.n_, rng=1).draws)
    assert_same_law(*forecasts)


@pytest.mark.parametrize("scale", [1e3, 1e6, 1e9])
def test_a_short_forecast_is_good_and_toulmins_and_a_long_one_stays_in_doubt(scale):
    sizes = np.arange(1, 200)
    species = np.round(scale * stats.yulesimon(0.7).pmf(sizes))
    rule = ft.Species().fit(spectrum=np.c_[sizes, species])
    # No count is trusted to more than a part in a thousand.
    noise = 3 * np.sqrt(1 / species[0] + 1e-6)
    assert rule.discovery_probability() == pytest.approx(species[0] / rule.n_, rel=noise)
    near, far = (
        rule.posterior(ft.NewSpecies(), horizon=horizon, draws=500, rng=0)
        for horizon in (rule.n_ // 2, 100 * rule.n_)
    )
    assert near.mean == pytest.approx(-((-0.5) ** sizes) @ species, rel=noise)
    assert near.std < noise * near.mean
    assert far.std > 0.02 * far.mean


@pytest.mark.parametrize("horizon", [3, 700, 10**8])
@pytest.mark.parametrize("spectrum", [{1: 300, 2: 20, 3: 6, 9: 2}, {1: 9, 2: 5, 4: 6, 30: 9}])
def test_counted_discoveries_agree_with_whole_communities(spectrum, horizon):
    rule, options = ft.Species().fit(spectrum=spectrum), {"horizon": horizon, "draws": 3000}
    whole = rule.posterior({"new": ft.NewSpecies(), "u": ft.UnseenMass()}, rng=0, **options)
    assert_same_law(whole["new"].draws, rule.posterior(ft.NewSpecies(), rng=1, **options).draws)


def test_the_prediction_is_the_law_of_the_next_step():
    counts = np.repeat([1, 2, 3, 7, 20, 90], [60, 25, 12, 8, 3, 1])
    rule = ft.Species().fit(counts=counts)
    chances, classes = rule.predictive().pmf(range(110)), np.append(counts, 0)
    law = {size: chances[classes == size].sum() for size in set(classes)}
    assert_frequencies(classes[rule.simulate(1, paths=3000, rng=0)[:, 0]], law)


def test_a_total_richness_is_given_where_the_species_run_out():
    rng = np.random.default_rng(0)
    rule = ft.Species().fit(counts=rng.poisson(rng.lognormal(1.5, 0.6, 5000)))
    post = rule.posterior(ft.Richness(), rng=0)
    # The upper end of the interval may be infinite, since a thin endless tail would not show.
    assert np.quantile(post.draws, [0.025, 0.5, 0.8]) == pytest.approx(5000, rel=0.04)


@pytest.mark.parametrize(
    "spectrum",
    [{3: 10**6}, {1: 6, 15: 2}, {1: 10**9, 15: 10**9}, {1: 10**11, 2: 10**9, 3: 10**7}],
)
def test_spectra_that_no_curve_fits_still_get_an_answer(spectrum):
    rule = ft.Species().fit(spectrum=spectrum)
    targets = {"entropy": ft.Entropy(), "effort": ft.Effort(0.999)}
    assert np.isfinite(rule.posterior(targets, draws=20, rng=0).draws).all()
    assert 0 < rule.discovery_probability() < 1
