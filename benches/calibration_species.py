"""Coverage of the species rules and the Indian buffet, with all their parameters learned."""

import re
from functools import cache, partial
from pydoc_data.topics import topics

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import stats

SIZE = 1000
DRAWS = 1000
# A horizon that stands for the whole community, and has an answer even where that is infinite.
ENDLESS = 10**12


def urn_future(rule, rng):
    walk = rule.simulate(2 * SIZE, rng=rng, threads=1)[0]
    return {"counts": np.bincount(walk[:SIZE])}, walk.max() - walk[:SIZE].max()


def two_ways(data, rng):
    options = {"horizon": SIZE, "draws": DRAWS, "rng": rng, "threads": 1}
    learned = ft.PitmanYor().fit(**data)
    rules = {"PitmanYor()": learned, "plug-in estimates": learned.maximum_likelihood()}
    return {name: rule.posterior(ft.NewSpecies(), **options) for name, rule in rules.items()}


def community(abundances, size, rng):
    shares = abundances(rng)
    shares = shares / shares.sum()
    seen, more, most = (rng.multinomial(times * size, shares) for times in (1, 1, 10))
    truth = {
        "new in n": np.count_nonzero(more[seen == 0]),
        "new in 10n": np.count_nonzero(most[seen == 0]),
        "unseen mass": shares[seen == 0].sum(),
        "entropy": stats.entropy(shares),
        "richness": np.count_nonzero(seen + rng.multinomial(ENDLESS, shares)),
    }
    return seen, truth


def questions(counts, rng):
    rule, options = ft.Species().fit(counts=counts), {"draws": DRAWS, "rng": rng, "threads": 1}
    limits = rule.posterior({"unseen mass": ft.UnseenMass(), "entropy": ft.Entropy()}, **options)
    return {
        "new in n": rule.posterior(ft.NewSpecies(), horizon=rule.n_, **options),
        "new in 10n": rule.posterior(ft.NewSpecies(), horizon=10 * rule.n_, **options),
        "unseen mass": limits["unseen mass"],
        "entropy": limits["entropy"],
        "richness": rule.posterior(ft.Richness(), horizon=ENDLESS, **options),
    }


def lognormal(species, spread, rng):
    return rng.lognormal(0, spread, species)


def dirichlet(species, weight, rng):
    return rng.gamma(weight, size=species)


def zipf_mandelbrot(species, shift, power, rng):
    return (np.arange(species) + shift) ** -power


def log_series(alpha, rng):
    return rng.gamma(alpha / 5000, size=5000)


def broken_stick(species, rng):
    """MacArthur's expected shares."""
    return np.cumsum(1 / np.arange(species, 0, -1))


def humps(sizes, gap, spread, rng):
    return rng.lognormal(gap * np.repeat(np.arange(len(sizes)), sizes), spread)


def log_uniform(species, decades, rng):
    return 10 ** rng.uniform(0, decades, species)


def log_laplace(species, scale, rng):
    return np.exp(rng.laplace(0, scale, species))


def log_t(species, degrees, scale, rng):
    return np.exp(scale * stats.t(degrees).ppf((np.arange(species) + 0.5) / species))


def weibull(species, shape, rng):
    return rng.weibull(shape, species)


@cache
def word_counts():
    words = re.findall("[a-z]+", " ".join(topics.values()).lower())
    return np.unique(words, return_counts=True)[1]


def manual(rng):
    return word_counts()


# The prior of `Species()` was chosen on communities like the first table's, and not the second's.
COMMUNITIES = {
    "Species() on communities like those it was tuned on": [
        ("500 lognormal, spread 1", partial(lognormal, 500, 1.0), 1000),
        ("1000 lognormal, spread 1.5", partial(lognormal, 1000, 1.5), 1000),
        ("20,000 lognormal, spread 1", partial(lognormal, 20_000, 1.0), 50_000),
        ("60 lognormal, spread 1.5", partial(lognormal, 60, 1.5), 60),
        ("500 Dirichlet, weight 1", partial(dirichlet, 500, 1.0), 1000),
        ("30,000 Zipf-Mandelbrot, power 1.1", partial(zipf_mandelbrot, 30_000, 5, 1.1), 30_000),
        ("10,000 in two humps", partial(humps, (8000, 2000), 3, 0.7), 30_000),
        ("3000 in three humps", partial(humps, (1000, 1500, 500), 2, 0.5), 10_000),
        ("5000 log-Laplace", partial(log_laplace, 5000, 0.7), 20_000),
    ],
    "Species() on other communities": [
        ("log-series, α = 50", partial(log_series, 50), 5000),
        ("300 broken stick", partial(broken_stick, 300), 2000),
        ("5000 Zipf-Mandelbrot, power 1.6", partial(zipf_mandelbrot, 5000, 20, 1.6), 10_000),
        ("2000 Zipf, power 0.7", partial(zipf_mandelbrot, 2000, 1, 0.7), 3000),
        ("2000 log-uniform over 3 decades", partial(log_uniform, 2000, 3), 20_000),
        ("4000 log-t, 5 degrees", partial(log_t, 4000, 5, 0.8), 15_000),
        ("1500 Weibull, shape ½", partial(weibull, 1500, 0.5), 8000),
        ("3100 in a rare and a common hump", partial(humps, (3000, 100), 5, 1.0), 20_000),
        ("4000 in four humps", partial(humps, (500, 2000, 1000, 500), 1.5, 0.4), 25_000),
        ("100,000 lognormal, spread 2.5", partial(lognormal, 100_000, 2.5), 10**6),
        ("the words of Python's manual", manual, 10_000),
    ],
}


def buffet_future(rule, rng):
    rows = rule.simulate(200, rng=rng, threads=1)[0]
    return rows[:100], np.count_nonzero(~rows[:100].any(axis=0))


def rates(result):
    return {name: result[name].rate for name in result._means}


def with_widths(result):
    widths = (result[name].width for name in ("new in n", "new in 10n", "entropy"))
    return {**rates(result), "widths": "{:.0f}; {:.0f}; {:.3f}".format(*widths)}


def studies():
    truths = [(0.25, 30), (0.5, 10), (0.67, 46), (0.8, 5), (0.6, 700), (0, 100)]
    for parameters in truths:
        design = {"rule": two_ways, "truth": partial(urn_future, ft.PitmanYor(*parameters))}
        yield Study("New species, n = m = 1000", f"PitmanYor{parameters}", design, rates)
    for parameters in truths:
        design = {
            "rule": ft.Species(),
            "target": ft.NewSpecies(),
            "truth": partial(urn_future, ft.PitmanYor(*parameters)),
            "horizon": SIZE,
            "draws": DRAWS,
        }
        table = "Species() on power laws, n = m = 1000"
        yield Study(table, f"PitmanYor{parameters}", design, rates, share=0.5)
    for table, members in COMMUNITIES.items():
        for name, abundances, size in members:
            design = {"rule": questions, "truth": partial(community, abundances, size)}
            yield Study(table, f"{name}; n = {size:,}", design, with_widths, share=0.25)
    for parameters in (20, 1, 0), (10, 5, 0.3), (10, 1, 0.6):
        design = {
            "rule": ft.IndianBuffet(),
            "target": ft.NewFeatures(),
            "truth": partial(buffet_future, ft.IndianBuffet(*parameters)),
            "horizon": 100,
            "draws": DRAWS,
        }
        table = "IndianBuffet(), 100 rows and 100 more"
        yield Study(table, f"IndianBuffet{parameters}", design, rates, share=0.25)
