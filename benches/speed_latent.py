"""The infinite hidden Markov model beside hmmlearn, and the mixture beside scikit-learn."""

import time
import warnings
from functools import partial

import finetti as ft
import numpy as np
from sklearn.mixture import BayesianGaussianMixture
from timing import Row, best, duration

SIZE = 100_000
SWEEPS = 20


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def beside(workload, ours, peer, theirs, target=None):
    cells = duration(ours), f"{peer}: {duration(theirs)}", f"{theirs / ours:.1f}×"
    return Row(workload, *cells, f"{target}×" if target else "", theirs / ours >= (target or 0))


def hidden_markov(size, states, target=None):
    from hmmlearn.hmm import GaussianHMM

    rng = np.random.default_rng(0)
    path = np.cumsum((rng.random(size) > 0.95) * rng.integers(1, states, size)) % states
    x = 3.0 * path + rng.normal(size=size)
    peer = GaussianHMM(states, implementation="scaling")
    peer.startprob_ = np.full(states, 1 / states)
    peer.transmat_ = np.where(np.eye(states), 0.95, 0.05 / (states - 1))
    peer.means_, peer.covars_ = 3.0 * np.arange(states)[:, None], np.ones((states, 1))
    rule, seconds = timed(partial(ft.InfiniteHMM().fit, x, rng=0))
    # On one thread, so that this is one chain's time for one sweep.
    sweeps = partial(rule.posterior, ft.Clusters(), draws=SWEEPS, rng=0, threads=1)
    ours, theirs = best(sweeps, partial(peer.score_samples, x[:, None]), budget=1.0)
    workload = f"infinite HMM, T = {size:,}, {states} states"
    ours /= SWEEPS * rule._thin()
    yield beside(f"{workload}: one sweep", ours, "hmmlearn forward-backward", theirs, target)
    yield Row(f"{workload}: fit", duration(seconds), "", f"{rule.n_states_} states found")


def mixture(size, columns, clusters, target=None):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(clusters, columns)) * 10 / columns**0.5
    tilts = np.eye(columns) + 0.4 * rng.normal(size=(clusters, columns, columns)) / columns**0.5
    labels = rng.integers(clusters, size=size + 20_000)
    noise = np.einsum("nij,nj->ni", tilts[labels], rng.normal(size=(len(labels), columns)))
    train, test = np.split(centres[labels] + noise, [size])
    peer = BayesianGaussianMixture(n_components=2 * clusters, random_state=0)
    ours, our_time = timed(lambda: ft.DirichletMixture().fit(train, rng=0).score(test))
    theirs, their_time = timed(lambda: peer.fit(train).score(test))
    workload = f"DirichletMixture, n = {size:,}, d = {columns}: fit and score {ours:.4f}"
    name = f"BayesianGaussianMixture({2 * clusters}), score {theirs:.4f}"
    return beside(workload, our_time, name, their_time, target)


def features(size):
    rng = np.random.default_rng(0)
    x = (rng.random((size, 6)) < 0.4) @ rng.normal(size=(6, 36)) + 0.5 * rng.normal(size=(size, 36))
    rule, seconds = timed(partial(ft.LatentFeatures().fit, x, rng=0))
    workload = f"LatentFeatures, {size:,} rows of 36, 6 features: fit"
    return Row(workload, duration(seconds), "", f"{rule.n_features_} features found")


def rows():
    with warnings.catch_warnings():
        # scikit-learn's default of 100 iterations is often too few.
        warnings.filterwarnings("ignore", "Best performing initialization")
        yield from hidden_markov(SIZE, 10, target=2)
        yield from hidden_markov(1000, 3)
        yield mixture(SIZE, 2, 10, target=2)
        yield mixture(10_000, 10, 5)
        yield mixture(300, 1, 3)
        yield features(2000)
