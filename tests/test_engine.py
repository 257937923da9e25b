"""Threads, signals, forks, callbacks and memory."""

import os
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import finetti as ft
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

X = np.random.default_rng(0).normal(size=5000)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or getrusage")


def run(script):
    """What a fresh interpreter prints."""
    code = "import numpy as np\nimport finetti as ft\n" + dedent(script)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@posix
def test_ctrl_c_stops_any_long_call_and_leaves_the_rule_as_it_was():
    """Each call would run for minutes, so returning at all is the proof. The benches time it."""
    printed = run("""
        import os, pickle, signal, threading, time
        from scipy import stats
        big = ft.BayesianBootstrap().fit(np.arange(1e6))
        for rule, options in [
            (big, dict(target=ft.Mean(), draws=10**6)),
            (big, dict(target=ft.Statistic(lambda v, w: time.sleep(600)), draws=2)),
            (ft.PolyaUrn([1, 1]), dict(horizon=10**12, method="simulate", draws=1, threads=1)),
            (ft.ReinforcedUrn([1, 1], [[1, 2], [3, 1]]), dict(horizon=10**12)),
            (ft.ReinforcedUrn([1, 1], stats.expon()), dict(draws=10**7)),
            (ft.GammaPoisson(1, 1), dict(horizon=10**12, method="simulate")),
            (ft.DirichletProcess(30, stats.norm()), dict(target=ft.Mean(), draws=10**7)),
        ]:
            before = pickle.dumps(rule)
            threading.Timer(0.15, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                rule.posterior(**options)
            except KeyboardInterrupt:
                print(pickle.dumps(rule) == before)
    """)
    assert printed.split() == ["True"] * 7


@posix
def test_a_forked_child_gets_the_parents_draws():
    printed = run("""
        import multiprocessing
        rule = ft.BayesianBootstrap().fit(np.arange(1e4))
        def draws(seed):
            return rule.posterior(ft.Mean(), rng=seed, threads=2).draws
        first = draws(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*[np.array_equal(first, each) for each in pool.map(draws, [0, 0, 1])])
    """)
    assert printed.split() == ["True", "True", "False"]


def test_calls_from_several_threads_get_the_right_draws():
    def draws(rule, seed):
        targets = {"mean": ft.Mean(), "f": ft.Statistic(np.dot)}
        return rule.posterior(targets, draws=200, rng=seed).draws

    shared, own = (ft.DirichletProcess(2, stats.norm()).fit(X) for _ in range(2))
    with ThreadPoolExecutor(6) as pool:
        for seed, found in enumerate(pool.map(draws, [shared] * 12, range(12))):
            assert_array_equal(found, draws(own, seed))


def test_fits_from_several_threads_lose_nothing():
    rule = ft.GammaPoisson(1, 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(rule.partial_fit, np.ones((200, 500))))
    assert rule.n_ == rule.shape_ - 1 == 100_000


def test_other_threads_run_during_a_call():
    """A thread cannot take the GIL from one that never lets go, whatever the switch interval."""
    rule, events = ft.PolyaUrn([1, 1]), []
    interval, go = sys.getswitchinterval(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and events.append("other"))
    sys.setswitchinterval(100)
    try:
        other.start()
        go.set()
        rule.posterior(horizon=10**7, method="simulate", draws=2, rng=0)
        events.append("call")
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert events == ["other", "call"]


@posix
def test_memory_follows_the_result_and_not_the_paths():
    printed = run("""
        import resource, sys
        rule = ft.BayesianBootstrap().fit(np.random.default_rng(0).normal(size=10**6))
        rule.posterior({"mean": ft.Mean(), "median": ft.Quantile(0.5), "cdf": ft.Cdf()})
        rule.posterior(ft.Statistic(np.dot), draws=60)
        ft.PolyaUrn([1, 1]).posterior(horizon=10**8, method="simulate", draws=1)
        if sys.platform == "linux":
            print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        else:
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
    """)
    assert int(printed) < 250_000


def test_importing_loads_nothing_heavy():
    loaded = run("import sys; print(*{name.split('.')[0] for name in sys.modules})").split()
    assert not {"scipy", "pandas", "matplotlib", "narwhals", "tqdm", "xarray"} & set(loaded)


def test_a_callbacks_exception_arrives_with_its_traceback():
    def fragile(values, weights):
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine") as caught:
        ft.BayesianBootstrap().fit(X).posterior(ft.Statistic(fragile))
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda v, w: v[w > w.mean()], ValueError, "same shape every time"),
        (lambda v, w: None, TypeError, "returned None"),
        (lambda v, w: "text", TypeError, "result of f must hold real numbers"),
        (lambda v, w: np.nan, ValueError, "f returned NaN in 50 of 50 draws"),
        (lambda v, w: v.sort(), ValueError, "read-only"),
    ],
)
def test_a_callbacks_bad_result_is_explained(f, error, message):
    with pytest.raises(error, match=message):
        ft.BayesianBootstrap().fit(X).posterior(ft.Statistic(f), draws=50, rng=0)


def test_seeds_follow_spec_7():
    rule, generator = ft.BayesianBootstrap().fit(X[:9]), np.random.default_rng(5)
    seeds = 5, np.random.SeedSequence(5), generator, generator, None, None
    means = [rule.posterior(ft.Mean(), draws=9, rng=seed).mean for seed in seeds]
    assert means[0] == means[1] == means[2]
    assert len(set(means)) == 4


def test_the_progress_bar_reaches_its_end_and_is_otherwise_silent(capsys):
    rule = ft.BayesianBootstrap().fit(X)
    rule.posterior(ft.Mean(), draws=300)
    assert capsys.readouterr() == ("", "")
    rule.posterior(ft.Mean(), draws=300, progress=True)
    assert "300/300" in capsys.readouterr().err
