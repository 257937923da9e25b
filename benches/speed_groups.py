"""Topics beside tomotopy's HDP, and the hierarchical rules' own times.

tomotopy samples another law, so it is a yardstick for speed alone.
"""

import time

import finetti as ft
import numpy as np
from timing import Row, best, duration, race

SWEEPS = 20


def planted_topics(count=20, documents=5000):
    """True topics, training documents of 200 tokens, and 500 held-out ones."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(5000, 0.02), count)
    mixes = rng.dirichlet(np.full(count, 0.1), documents + 500)
    words = [np.searchsorted(np.cumsum(mix @ topics), rng.random(200)) for mix in mixes]
    tokens = np.minimum(words, 4999)
    return topics, tokens[:documents], tokens[documents:]


def tomotopy_sweeps(documents):
    import tomotopy

    model = tomotopy.HDPModel(initial_k=30, alpha=1, eta=0.02, gamma=1, seed=0)
    for document in documents:
        model.add_doc(list(map(str, document)))
    model.train(40, workers=2)
    return lambda: model.train(SWEEPS, workers=2)


def topic_rows(count, documents, target=None):
    truth, training, held = planted_topics(count, documents)
    start = time.perf_counter()
    model = ft.TopicModel().fit(training, rng=0)
    seconds, perplexity = time.perf_counter() - start, model.perplexity(held)
    distances = np.abs(truth[:, None, : len(model.vocabulary_)] - model.topics_).sum(axis=2) / 2
    found = np.count_nonzero(distances.min(axis=1) < 0.2)
    name = f"{training.size:,} tokens, {count} planted topics"
    result = f"{found} found among {len(model.topics_)}, perplexity {perplexity:.0f}"
    goal = "all, under 670" if target else ""
    yield Row(
        f"topic fit, {name}",
        duration(seconds),
        "",
        result,
        goal,
        found == count and perplexity < 670,
    )
    if target:
        # One chain, so that a sweep has to share its own work among the threads.
        single = ft.TopicModel(chains=1, warm_up=1).fit(training, rng=0)
        yield race(
            f"{SWEEPS} sweeps of one chain, {name}",
            lambda: single.posterior(ft.Tables(), draws=SWEEPS, rng=0),
            "tomotopy HDP",
            tomotopy_sweeps(training),
            target,
        )


def hierarchy_rows():
    rng = np.random.default_rng(0)
    for groups, columns in (50, 0), (100_000, 0), (50, 1), (1000, 3):
        trials = rng.integers(5, 200, groups)
        data = {"successes": rng.binomial(trials, rng.beta(3, 12, groups)), "trials": trials}
        data["covariates"] = rng.normal(size=(groups, columns)) if columns else None
        (seconds,) = best(lambda data=data: ft.HierarchicalBernoulli().fit(**data), budget=0.3)
        name = f"hierarchical Bernoulli fit, {groups:,} groups, {columns} covariates"
        yield Row(name, duration(seconds), "", "")
    labels = ft.Franchise(20, 10, oracle_discount=0.3).simulate(400, groups=50, rng=0)[0]
    (seconds,) = best(
        lambda: ft.Franchise().fit(labels, rng=0).posterior(ft.NewGroup(), rng=0), budget=0.3
    )
    yield Row("franchise fit and 4000 draws, 50 groups of 400", duration(seconds), "", "")


def rows():
    yield from topic_rows(20, 5000, target=2)
    yield from topic_rows(5, 200)
    yield from topic_rows(80, 5000)
    yield from hierarchy_rows()
