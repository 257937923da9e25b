"""Coverage of the rules with groups, with default settings, on data from their models."""

import warnings
from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import sparse, special

DRAWS = 1000


def rates(groups, trials, mean, concentration, slope, rng):
    """The last group is the new one. Its dose is 1."""
    doses = np.append(np.linspace(-2, 2, groups), 1)
    means = special.expit(special.logit(mean) + slope * doses)
    true = rng.beta(concentration * means, concentration * (1 - means))
    sizes = rng.integers(trials // 2, 3 * trials // 2 + 1, groups)
    data = {"successes": rng.binomial(sizes, true[:-1]), "trials": sizes}
    data["covariates"] = doses[:-1] if slope else None
    return data, {"groups": true[:-1], "new": true[-1]}


def species(rule, groups, size, rng):
    """The second half of each group is the future."""
    path = rule.simulate(2 * size, groups=groups, rng=rng, threads=1)[0]
    new = len(set(path[size:].flat) - set(path[:size].flat))
    shared = len(set(path[:, 0]) & set(path[:, 1]))
    return (path[:size],), {"new species": new, "shared by two groups": shared}


def long_run(urns, rng):
    path = urns.simulate(20_050, rng=rng, threads=1)[0]
    return (path[:50],), path[50:].mean(axis=0)


def corpus(topics, words, documents, length, rng):
    """Each topic has a few common words. Each document mixes two or three topics."""
    true = rng.dirichlet(np.full(words, 0.1), topics)
    shares = rng.dirichlet(np.full(topics, 10))
    mixes = rng.dirichlet(shares, documents)
    return (sparse.csr_array(rng.multinomial(length, mixes @ true)), true, shares), 0


def topic_errors(data, rng):
    """Each true topic is set against the named one nearest to it, so a missed topic is a miss."""
    counts, true, shares = data
    with warnings.catch_warnings(action="ignore", category=ft.ConvergenceWarning):
        model = ft.TopicModel().fit(counts, rng=rng, threads=1)
        targets = {"words": ft.Topics(), "shares": ft.Shares()}
        post = model.posterior(targets, draws=DRAWS // 2, rng=rng, threads=1)
    nearest = np.abs(true[:, None] - model.topics_).sum(axis=2).argmin(axis=1)
    top = true.argsort(axis=1)[:, -10:]
    errors = {
        "a topic's ten likeliest words": (
            end[nearest[:, None], top] - np.take_along_axis(true, top, axis=1)
            for end in post["words"].interval()
        ),
        "a topic's share": (end[nearest] - shares for end in post["shares"].interval()),
    }
    return {key: tuple(ends) for key, ends in errors.items()}


def topic_cells(result):
    keys = "a topic's ten likeliest words", "a topic's share"
    return {key: result[key].rate.mean() for key in keys}


def rate_cells(result):
    return {"each group's rate": result["groups"].rate.mean(), "a new group's": result["new"].rate}


def studies():
    for name, design in {
        "30 groups of 20, mean 0.2, concentration 15": (30, 20, 0.2, 15, 0),
        "8 groups of 50, mean 0.5, concentration 10": (8, 50, 0.5, 10, 0),
        "100 groups of 4, mean 0.3, concentration 5": (100, 4, 0.3, 5, 0),
        "50 groups of 2000, mean 0.002, concentration 2000": (50, 2000, 0.002, 2000, 0),
        "12 groups of 100, mean 0.1, concentration 60": (12, 100, 0.1, 60, 0),
        "60 groups of 10, mean 0.7, concentration 12": (60, 10, 0.7, 12, 0),
        "20 doses of 30, slope 0.8, concentration 20": (20, 30, 0.3, 20, 0.8),
    }.items():
        target = {"groups": ft.Mean(), "new": ft.NewGroup(1 if design[-1] else None)}
        setting = {"rule": ft.HierarchicalBernoulli(), "target": target, "draws": DRAWS}
        yield Study(
            "HierarchicalBernoulli", name, setting | {"truth": partial(rates, *design)}, rate_cells
        )
    target = {"new species": ft.NewSpecies(), "shared by two groups": ft.SharedSpecies([0, 1])}
    for name, rule in {
        "Dirichlet, concentrations 50 and 50": ft.Franchise(50, 50, oracle_discount=0),
        "oracle discount 0.5, concentrations 50 and 10": ft.Franchise(50, 10, oracle_discount=0.5),
    }.items():
        setting = {"rule": ft.Franchise(), "target": target, "horizon": 100, "draws": DRAWS}
        yield Study(
            "Franchise, 6 groups of 100 and 100 more (whole numbers, so intervals run over)",
            name,
            setting | {"truth": partial(species, rule, 6, 100)},
            lambda result: {key: result[key].rate for key in target},
            (0.93, 1),
            share=0.5,
        )
    urns = ft.InteractingUrns([20, 20], [1, 6], groups=3)
    yield Study(
        "InteractingUrns, after 50 rounds",
        "3 urns, amounts 1 and 6",
        {"rule": urns, "target": ft.Mean(), "truth": partial(long_run, urns), "draws": DRAWS},
        lambda result: {"each urn's long-run mean": result.rate.mean()},
        share=0.5,
    )
    for topics, words, documents, length in (3, 100, 60, 50), (6, 300, 150, 60):
        yield Study(
            "TopicModel",
            f"{topics} topics of {words} words, {documents} documents of {length}",
            {"rule": topic_errors, "truth": partial(corpus, topics, words, documents, length)},
            topic_cells,
            share=0.1,
        )
