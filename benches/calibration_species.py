"""Coverage of the species rules and the Indian buffet, with all their parameters learned."""

from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study

SIZE = 1000
DRAWS = 1000


def urn_future(rule, rng):
    walk = rule.simulate(2 * SIZE, rng=rng, threads=1)[0]
    return {"counts": np.bincount(walk[:SIZE])}, walk.max() - walk[:SIZE].max()


def two_ways(data, rng):
    options = {"horizon": SIZE, "draws": DRAWS, "rng": rng, "threads": 1}
    learned = ft.PitmanYor().fit(**data)
    rules = {"PitmanYor()": learned, "plug-in estimates": learned.maximum_likelihood()}
    return {name: rule.posterior(ft.NewSpecies(), **options) for name, rule in rules.items()}


def community(abundances, rng):
    shares = abundances(rng)
    shares /= shares.sum()
    seen, more = rng.multinomial(SIZE, shares, size=2)
    truth = {
        "new species": np.count_nonzero(more[seen == 0]),
        "unseen mass": shares[seen == 0].sum(),
        "entropy": -shares @ np.log(shares),
        "richness": len(shares),
    }
    return seen, truth


def questions(counts, rng):
    rule, options = ft.Species().fit(counts=counts), {"draws": DRAWS // 2, "rng": rng, "threads": 1}
    limits = rule.posterior({"unseen mass": ft.UnseenMass(), "entropy": ft.Entropy()}, **options)
    return {
        "new species": rule.posterior(ft.NewSpecies(), horizon=SIZE, **options),
        "unseen mass": limits["unseen mass"],
        "entropy": limits["entropy"],
        # Far enough to see every species of these communities.
        "richness": rule.posterior(ft.Richness(), horizon=10**12, **options),
    }


def lognormal(species, spread, rng):
    return rng.lognormal(0, spread, species)


def dirichlet(species, weight, rng):
    return rng.gamma(weight, size=species)


def buffet_future(rule, rng):
    rows = rule.simulate(200, rng=rng, threads=1)[0]
    return rows[:100], np.count_nonzero(~rows[:100].any(axis=0))


def rates(result):
    return {name: result[name].rate for name in result._means}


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
        yield Study(table, f"PitmanYor{parameters}", design, rates, share=0.25)
    for name, abundances in {
        "500 lognormal, spread 1": partial(lognormal, 500, 1.0),
        "1000 lognormal, spread 1.5": partial(lognormal, 1000, 1.5),
        "500 Dirichlet, weight 1": partial(dirichlet, 500, 1.0),
    }.items():
        design = {"rule": questions, "truth": partial(community, abundances)}
        yield Study(
            "Species() on finite communities, n = m = 1000", name, design, rates, share=0.125
        )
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
