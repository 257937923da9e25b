"""Real pools of processes give the local draws. The Dask cluster listens on loopback only."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import finetti as ft
import numpy as np
import pytest
from catalogue import CASES, REALS
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from scipy import stats

# Other tests leave threads behind, which Python 3.12 warns about on a fork.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module", params=["fork", "spawn", "dask"])
def executor(request):
    if request.param == "dask":
        yield request.getfixturevalue("client").get_executor()
        return
    with ProcessPoolExecutor(2, multiprocessing.get_context(request.param)) as pool:
        yield pool


def assert_as_local(call, executor):
    assert_array_equal(call(rng=0), call(rng=0, executor=executor))


def draws_of(rule, target=None, **options):
    return lambda **run: rule.posterior(target, **options, **run).draws


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_rule_slices_its_paths(case):
    rule = case.fitted(40)
    with ThreadPoolExecutor(1) as pool:
        for options in {}, {"horizon": 30}, {"horizon": 30, "method": "simulate"}:
            assert_as_local(draws_of(rule, case.target, draws=101, **options), pool)
        assert_as_local(lambda **run: rule.simulate(7, paths=13, **run), pool)


def test_processes_give_the_local_draws(executor):
    class Share(ft.Rule):
        paths_per_block = 50

        def start(self):
            return 0.5

        def draw(self, p, n, rng):
            return rng.random(len(p)) < p

        def update(self, p, x, n):
            return p + (x - p) / (n + 3)

    process = ft.DirichletProcess(3, stats.Normal(mu=5, sigma=2)).fit(REALS)
    targets = {"q": ft.Quantile([0.1, 0.5]), "f": ft.Statistic(lambda x, w: w @ np.abs(x))}
    assert_as_local(draws_of(process, targets, draws=301), executor)
    assert_as_local(draws_of(Share().fit([1, 0, 0]), draws=301, horizon=50), executor)


def test_a_workers_error_reaches_the_caller(executor):
    with pytest.raises(ZeroDivisionError):
        ft.BayesianBootstrap().fit(REALS).posterior(
            ft.Statistic(lambda x, w: 1 // 0), executor=executor
        )


def test_a_task_takes_one_thread_unless_told_otherwise():
    class Recording(ThreadPoolExecutor):
        def submit(self, work, parcel, job):
            seen.add(job.threads)
            return super().submit(work, parcel, job)

    for threads, expected in (None, {1}), (3, {3}):
        seen = set()
        with Recording(2) as pool:
            ft.BetaBernoulli().posterior(executor=pool, threads=threads)
        assert seen == expected
    with pytest.raises(TypeError, match="get_executor"):
        ft.BetaBernoulli().posterior(executor=4)


def test_dask_gets_the_fitted_state_once(client, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda data, **how: sent.extend(data) or scatter(data, **how)
    )
    # Dask warns, which fails the test, if a task of its own carries more than 10 MB.
    x = np.random.default_rng(0).normal(size=2 * 10**6)
    ft.BayesianBootstrap().fit(x).posterior(ft.Mean(), draws=16, executor=client.get_executor())
    assert len(sent) == 1
    assert x.nbytes < len(sent[0]) < 1.1 * x.nbytes


def test_a_killed_dask_worker_changes_no_draw(client, tmp_path):
    rule, mark = ft.BayesianBootstrap().fit(REALS), tmp_path / "killed"
    doomed = rule.posterior(ft.Statistic(lambda x, w: w @ x), draws=640, rng=0).draws

    def fatal(x, w):
        if w @ x == doomed[330] and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return w @ x

    post = rule.posterior(ft.Statistic(fatal), draws=640, rng=0, executor=client.get_executor())
    assert mark.exists()
    assert_array_equal(post.draws, doomed)
