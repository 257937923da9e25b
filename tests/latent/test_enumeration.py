"""Each sampler against its posterior, summed out by hand on a tiny case.

Readings are ten sweeps apart, which leaves them as good as independent, so the false-alarm rates
are about those of `laws.py`.
"""

from collections import defaultdict
from itertools import product

import finetti as ft
import numpy as np
import pytest
from finetti._engine import Job
from finetti._latent._queries import kernel, query
from laws import assert_frequencies
from scipy import special, stats


def readings(rule, name, width, *values):
    asked = kernel(rule._model(), query(name, width, *values))
    return rule._chains().draw(asked, width, Job(8000, 1, None, False), thin=10)


def canonical(labels):
    names = {}
    return tuple(names.setdefault(label, len(names)) for label in labels)


def assert_partitions(rule, weights):
    drawn = [canonical(row) for row in readings(rule, "labels", rule.n_).tolist()]
    assert_frequencies(drawn, normalised(weights))


def normalised(weights):
    return {key: weight / sum(weights.values()) for key, weight in weights.items()}


def seatings(size, concentration, discount):
    """Each partition's probability, one customer at a time."""
    level = {(0,): 1.0}
    for seated in range(1, size):
        level = {
            (*labels, table): chance * weight / (seated + concentration)
            for labels, chance in level.items()
            for table, weight in enumerate(
                [*(np.bincount(labels) - discount), concentration + discount * (max(labels) + 1)]
            )
        }
    return level


def blocks(x, labels):
    return [x[np.equal(labels, label)] for label in set(labels)]


def log_grid(law, count):
    """Nodes that are even in the logarithm, and their weights under `law`."""
    nodes = np.geomspace(*law.ppf([1e-7, 1 - 1e-7]), count)
    return nodes, law.pdf(nodes) * nodes


def test_a_poisson_mixture_with_a_discount():
    x = np.array([0, 1, 4, 9, 11])
    rule = ft.DirichletMixture("poisson", concentration=0.7, discount=0.3).fit(x, rng=0)
    rates, weights = log_grid(stats.expon(scale=1 + np.sqrt(np.mean(x**2))), 400)
    step = np.log(rates[1] / rates[0])

    def evidence(block):
        return step * weights @ stats.poisson.pmf(block[:, None], rates).prod(axis=0)

    prior = seatings(len(x), 0.7, 0.3)
    assert_partitions(
        rule, {z: p * np.prod([*map(evidence, blocks(x, z))]) for z, p in prior.items()}
    )


def test_the_number_of_large_clusters_among_tied_counts():
    # The three values are too far apart to share a cluster, so each is partitioned on its own, and
    # the weight of a block depends on its size alone.
    values, size, least, concentration = [0, 300, 900], 50, 8, 1.0
    x = np.repeat(values, size)
    rule = ft.DirichletMixture("poisson", concentration=concentration).fit(x, rng=0)
    mean, sizes, law = 1 + np.sqrt(np.mean(x**2.0)), np.arange(1, size + 1), [1.0]
    for value in values:
        logs = special.gammaln(1 + value * sizes) - (1 + value * sizes) * np.log(sizes + 1 / mean)
        weights = concentration / mean * np.exp(logs - sizes * logs[-1] / size)
        # Entry (n, k) sums over the partitions of n values that have k large blocks.
        sums = np.zeros((size + 1, size // least + 2))
        sums[0, 0] = 1
        for n in sizes:
            for last in sizes[:n]:
                sums[n] += weights[last - 1] / n * np.roll(sums[n - last], int(last >= least))
        law = np.convolve(law, sums[-1])
    assert_frequencies(readings(rule, "clusters", 1, least)[:, 0], normalised(dict(enumerate(law))))


def test_a_normal_mixture_of_rounded_values_with_everything_learned():
    rule = ft.DirichletMixture().fit([0, 0, 1, 6], rng=0)
    model = rule._model()
    x, (blur,) = model.rows[:, 0], model.prior
    assert blur == pytest.approx(np.diff(x)[1] ** 2 / 12)
    (count, a), (scale, b) = (
        log_grid(stats.gamma(0.5, scale=0.5 / len(x) ** 0.25), 90),
        log_grid(stats.gamma(0.5, scale=1 / len(x) ** 0.5), 90),
    )
    count = count[:, None]

    def evidence(block):
        n = len(block)
        spread = scale + n * (block.var() + blur) + count * n / (count + n) * block.mean() ** 2
        return (
            special.poch(2, n / 2) * np.sqrt(count / (count + n)) * scale**2 / spread ** (2 + n / 2)
        )

    prior = defaultdict(float)
    for concentration, weight in zip(*log_grid(stats.expon(scale=0.5), 60), strict=True):
        for z, chance in seatings(len(x), concentration, 0).items():
            prior[z] += weight * chance
    fits = {z: a @ np.prod([*map(evidence, blocks(x, z))], axis=0) @ b for z in prior}
    assert_partitions(rule, {z: prior[z] * fits[z] for z in prior})


def urn_paths(length, concentration, stickiness, oracle_concentration):
    """Each path's probability under the hierarchical Hoppe urns, ball by ball."""
    level = {((0,), (0,)): 1.0}
    for _ in range(length - 1):
        later = defaultdict(float)
        for (path, oracle), chance in level.items():
            added = [to for start, to in zip(path, path[1:], strict=False) if start == path[-1]]  # noqa: RUF007
            share = chance / (len(added) + stickiness + concentration)
            for to, balls in [*((to, 1) for to in added), (path[-1], stickiness)]:
                later[(*path, to), oracle] += share * balls
            share *= concentration / (len(oracle) + oracle_concentration)
            for to, balls in [*((to, 1) for to in oracle), (max(path) + 1, oracle_concentration)]:
                later[(*path, to), (*oracle, to)] += share * balls
        level = later
    paths = defaultdict(float)
    for (path, _), chance in level.items():
        paths[path] += chance
    return paths


@pytest.mark.parametrize("stickiness", [0, 0.8])
def test_the_hidden_markov_model_follows_the_urns_before_and_after_data(stickiness):
    urns = {"concentration": 1.5, "stickiness": stickiness, "oracle_concentration": 2}
    prior = urn_paths(5, *urns.values())
    assert_frequencies(ft.InfiniteHMM(**urns).simulate_states(5, paths=20_000, rng=2), prior)

    x = np.array([0, 0, 1, 0, 1])
    rule = ft.InfiniteHMM("categorical", **urns).fit(x, rng=0)

    def evidence(path):
        return np.prod([special.beta(1 + b.sum(), 1 + len(b) - b.sum()) for b in blocks(x, path)])

    weights = {path: chance * evidence(path) for path, chance in prior.items()}
    assert_partitions(rule, weights)

    # Two more symbols have the ratio of the evidences as their law.
    longer, futures, seen = urn_paths(7, *urns.values()), {}, x
    for future in product([0, 1], repeat=2):
        x = np.append(seen, future)
        futures[future] = sum(chance * evidence(path) for path, chance in longer.items())
    futures = normalised(futures)
    assert_frequencies(rule.simulate(2, paths=10_000, rng=3), futures)
    assert rule.predictive().pmf(1) == pytest.approx(futures[1, 0] + futures[1, 1], abs=0.03)
    assert np.exp(2 * rule.score([1, 1], continues=True)) == pytest.approx(futures[1, 1], abs=0.03)


@pytest.mark.parametrize("most", [2, 100])
def test_the_latent_features_of_two_rows(most):
    rule = ft.LatentFeatures(concentration=1.2, max_features=most).fit(
        [[2, 0.1, -1], [1.8, 1, -1.2]], rng=0
    )
    x = rule._model().rows
    (noise, a), (spread, b) = (
        log_grid(stats.expon(), 80),
        log_grid(stats.invgamma(2, scale=0.5), 60),
    )
    noise, ((xx, xy), (_, yy)) = noise[:, None], x @ x.T
    weights = defaultdict(float)
    # The features of the first row alone, of the second alone and of both are Poisson in number.
    for first, second, both in product(range(9), repeat=3):
        if first + second + both > most:
            continue
        p, q, r = noise + (first + both) * spread, noise + (second + both) * spread, both * spread
        volume = p * q - r**2
        fit = np.exp(-(q * xx - 2 * r * xy + p * yy) / volume / 2) / volume**1.5
        prior = stats.poisson.pmf([first, second, both], 0.6).prod()
        weights[first + second + both, both] += prior * (a @ fit @ b)
    asked = kernel(rule._model(), query("clusters", 1, 1), query("clusters", 1, 2))
    drawn = rule._chains().draw(asked, 2, Job(8000, 1, None, False), thin=10)
    assert_frequencies(drawn, normalised(weights))
