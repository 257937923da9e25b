"""The chain runner, on an autoregression whose stationary law is the standard normal."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import finetti as ft
import numpy as np
import pytest
from finetti import _chains, _storage
from finetti._engine import Job
from laws import assert_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats


def start(count, run):
    return [{"x": np.array([30.0 * chain]), "steps": 0} for chain in range(count)]


def autoregression(memory, states, pace, out, run):
    ends = []
    for chain, state in enumerate(states):
        rng = np.random.default_rng([int.from_bytes(run.key), run.first_path + chain])
        x, steps = state["x"][0], state["steps"]
        for row in out[chain :: len(states)]:
            row[:] = 0
            for _ in range(pace.pooled):
                for _ in range(pace.thin):
                    x, steps = memory * x + (1 - memory**2) ** 0.5 * rng.normal(), steps + 1
                row += x / pace.pooled
        ends.append({"x": np.array([x]), "steps": steps})
    return ends


def warm(memory, sweeps=(20, 2000), executor=None):
    kernel = partial(autoregression, memory)
    options = {"chains": 4, "sweeps": sweeps, "rng": 0, "threads": None, "progress": False}
    return _chains.warm_up(start, kernel, 1, executor=executor, **options), kernel


def job(paths, executor=None):
    return Job(paths, 1, None, False, executor)


def test_a_slower_chain_warms_up_for_longer_and_reaches_its_law():
    quick, (slow, kernel) = warm(0.1)[0], warm(0.9)
    assert 20 <= quick.sweeps < slow.sweeps < 2000
    assert quick.lag < slow.lag
    assert_law(slow.draw(kernel, 1, job(1001), thin=50)[:, 0], stats.norm.cdf)


@pytest.mark.parametrize("sweeps", [1, 2, 7, 100])
def test_equal_bounds_fix_the_length(sweeps):
    chains, _ = warm(0.1, (sweeps, sweeps))
    assert chains.sweeps == chains.states[0]["steps"] == sweeps


def test_chains_that_never_meet_are_reported():
    chains, _ = warm(0.9999, (20, 100))
    with pytest.warns(ft.ConvergenceWarning, match="after 100 sweeps"):
        chains.warn()
    assert "still disagreed" in chains.answer([]).notes[0]


@pytest.mark.parametrize(("tolerance", "agree"), [(0, False), (10, False), (200, True)])
def test_a_steady_gap_within_the_tolerance_is_agreement(tolerance, agree):
    def apart(states, pace, out, run):
        ends = autoregression(0, states, pace, out, run)
        out[::4] += 100
        return ends

    options = {"chains": 4, "sweeps": (100, 400), "rng": 0, "threads": None, "progress": False}
    chains = _chains.warm_up(start, apart, 1, tolerance=tolerance, **options)
    assert chains.sweeps == (100 if agree else 400)
    assert (chains.r_hat < 1.05) == agree


def test_a_mean_is_that_of_the_draws_and_a_pickle_goes_on_alike():
    chains, kernel = warm(0.5)
    draws = chains.draw(kernel, 1, job(40))
    assert_allclose(chains.mean(kernel, 1, job(40)), draws.mean(axis=0))
    stored = pickle.dumps(_storage.store(chains=chains.dump()))
    assert b"numpy" not in stored
    loaded = _chains.Chains.load(_storage.restore(pickle.loads(stored))["chains"])
    assert_array_equal(loaded.draw(kernel, 1, job(40)), draws)


@pytest.mark.parametrize("draws", [3, 42])
def test_an_executor_takes_whole_chains(draws):
    with ThreadPoolExecutor(2) as pool:
        (local, kernel), (spread, _) = warm(0.5), warm(0.5, executor=pool)
        assert local.dump() == spread.dump()
        for read in local.draw, local.mean:
            assert_array_equal(read(kernel, 1, job(draws)), read(kernel, 1, job(draws, pool)))
