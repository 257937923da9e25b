"""Chains and survival beside tuned NumPy, quantecon and deeptime. Our calls include their fit."""

from functools import partial
from importlib.util import find_spec

import finetti as ft
import numpy as np
from finetti._posterior._convergence import diagnose
from timing import Row, best, duration, race

DRAWS = 1000


def stream():
    return np.random.Generator(np.random.SFC64(0))


def double_well():
    """A walk on 100 sites that jumps up to three at a time, over a barrier of 3 kT."""
    sites = np.arange(100)
    energy = 3 * ((sites / 49.5 - 1) ** 2 / 0.45 - 1) ** 2
    flow = np.exp(-(energy[:, None] + energy) / 2) * (abs(sites[:, None] - sites) <= 3)
    return flow / flow.sum(axis=1, keepdims=True)


def numpy_stationary(counts):
    states = len(counts)
    rows = stream().standard_gamma(np.broadcast_to(counts, (DRAWS, states, states)))
    rows /= rows.sum(axis=2, keepdims=True)
    return np.linalg.solve(np.eye(states) - rows.mT + 1, np.ones((DRAWS, states, 1)))[..., 0]


def numpy_restricted_mean(time, event, limit):
    order = np.argsort(time)
    time = time[order]
    deaths = np.flatnonzero(event[order] & (time < limit))
    curve = stream().standard_exponential((DRAWS, deaths.size))
    curve /= deaths + 1.0 - time.size
    np.exp(np.cumsum(curve, axis=1, out=curve), out=curve)
    return time[deaths[0]] + curve @ np.diff(np.append(time[deaths], limit))


def stationary(counts):
    return ft.HoppeChain().fit(counts=counts).posterior(ft.Stationary(), draws=DRAWS, rng=0)


def restricted_mean(time, event):
    return ft.BetaStacy().fit(time, event).posterior(ft.RestrictedMean(15), draws=DRAWS, rng=0)


def our_wells(paths):
    targets = {"time": ft.Timescales(), "shares": ft.Stationary(range(50))}
    post = ft.ReversibleChain().fit(sequences=paths).posterior(targets, draws=DRAWS, rng=0)
    return np.column_stack([post["time"].draws, post["shares"].draws.sum(axis=1)])


def deeptime_wells(counts):
    from deeptime.markov.msm import BayesianMSM, MaximumLikelihoodMSM

    start = MaximumLikelihoodMSM(reversible=True).fit_fetch(counts)
    models = BayesianMSM(DRAWS, reversible=True).fit_fetch(start, ignore_counting_mode=True).samples
    return np.array([[m.timescales(1)[0], m.stationary_distribution[:50].sum()] for m in models])


def effective_rate(sample, chains):
    """Effective draws a second of the slowest timescale, and of one well's mass."""
    draws = []
    (seconds,) = best(lambda: draws.append(sample()), budget=0)
    return np.median([diagnose(each, chains)[0] for each in draws], axis=0) / seconds


def simulation_rows(counts):
    def ours():
        return ft.HoppeChain().fit(counts=counts).simulate(10**7, rng=0)

    name = "one chain of 10⁷ steps, 100 states"
    if find_spec("quantecon"):
        from quantecon import MarkovChain

        peer = MarkovChain(counts / counts.sum(axis=1, keepdims=True))
        yield race(name, ours, "quantecon", lambda: peer.simulate(10**7, 0, random_state=0), 5)
    else:
        yield Row(name, duration(*best(ours)), "install quantecon to compare", "")


def reversible_rows():
    path = ft.HoppeChain(1e15, double_well()).simulate(10**6, start=20, rng=0)[0]
    theirs = None
    if find_spec("deeptime"):
        counts = ft.ReversibleChain().fit(path).counts_
        theirs = effective_rate(partial(deeptime_wells, counts), 1)
    for pieces, chains in (1, 1), (10, 4):
        ours = effective_rate(partial(our_wells, np.split(path, pieces)), chains)
        for index, quantity in enumerate(["slowest timescale", "mass of one well"]):
            name = f"reversible double well, {pieces} sequence(s), {quantity}"
            rate = f"{ours[index]:,.0f} effective draws/s"
            if theirs is None:
                yield Row(name, rate, "install deeptime to compare", "")
            else:
                ratio = ours[index] / theirs[index]
                peer = f"deeptime: {theirs[index]:.3g}/s"
                yield Row(name, rate, peer, f"{ratio:,.0f}×", "10×", ratio >= 10)


def stationary_rows():
    for states, target in (100, 4), (10, None), (300, None):
        counts = np.random.default_rng(0).poisson(100, (states, states))
        name = f"1000 transition matrices with stationary laws, {states} states"
        calls = partial(stationary, counts), "NumPy", partial(numpy_stationary, counts)
        yield race(name, *calls, target)


def survival_rows():
    for name, size, target in ("10⁴", 10**4, 5), ("100", 100, None), ("10⁵", 10**5, None):
        rng = np.random.default_rng(0)
        life, censoring = 10 * rng.weibull(1.5, size), rng.exponential(25, size)
        data = np.minimum(life, censoring), life <= censoring
        calls = partial(restricted_mean, *data), "NumPy", partial(numpy_restricted_mean, *data, 15)
        yield race(f"restricted mean survival, n = {name}, 1000 draws", *calls, target)


def rows():
    yield from simulation_rows(np.random.default_rng(0).poisson(100, (100, 100)))
    yield from stationary_rows()
    yield from reversible_rows()
    yield from survival_rows()
