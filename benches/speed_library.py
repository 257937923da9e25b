"""What holds across the library: scaling, latency, memory, import time and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import finetti as ft
import numpy as np
from scipy import stats
from timing import Row, best, deadline, duration, race


def bootstrap(x, target, **options):
    return ft.BayesianBootstrap().fit(x).posterior(target, rng=0, **options)


def fresh(setup, call, measure):
    """How much `call` raises `measure` in a new interpreter."""
    code = (
        f"import time, numpy as np\n{setup}\nbefore = {measure}\n{call}\nprint({measure} - before)"
    )
    return float(subprocess.check_output([sys.executable, "-c", code]))


def interruption_delay(call):
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    due = time.perf_counter() + 0.3
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    raise AssertionError("the call ended before it was interrupted")


def rows():
    x = np.random.default_rng(0).gamma(2, size=10**7)

    for name, call in {
        "mean, n = 2·10⁵": partial(bootstrap, x[:200_000], ft.Mean()),
        "2·10⁴ literal steps": partial(
            bootstrap, x[:500], ft.Mean(), horizon=20_000, method="simulate"
        ),
    }.items():
        yield race(
            f"two threads: {name}", partial(call, threads=2), "one", partial(call, threads=1), 1.8
        )

    for name, target, size, draws in [
        ("mean, n = 10⁵ to 10⁶", ft.Mean(), 10**5, 1000),
        ("mean, n = 10⁶ to 10⁷", ft.Mean(), 10**6, 200),
        ("median, n = 10⁶ to 10⁷", ft.Quantile(0.5), 10**6, 4000),
    ]:
        small, large = best(
            *(partial(bootstrap, x[:n], target, draws=draws) for n in (size, 10 * size))
        )
        growth = large / small
        yield Row(
            f"ten times the input: {name}",
            duration(large),
            duration(small),
            f"{growth:.1f}×",
            "at most 12×",
            growth <= 12,
        )

    few, coins = x[:50], x[:50] > 2
    for name, rule, data, target in [
        ("bootstrap mean", ft.BayesianBootstrap(), few, ft.Mean()),
        ("bootstrap median", ft.BayesianBootstrap(), few, ft.Quantile(0.5)),
        ("Dirichlet process mean", ft.DirichletProcess(1, stats.norm()), few, ft.Mean()),
        ("Pólya urn", ft.PolyaUrn([1, 1]), coins, None),
        ("normal-inverse-gamma", ft.NormalInverseGamma(0, 1, 1, 1), few, None),
    ]:

        def call(rule=rule, data=data, target=target):
            return rule.fit(data).posterior(target, draws=1000, rng=0).interval()

        yield deadline(f"n = 50, 1000 draws: {name}", *best(call), 1e-3)

    for name, code in {
        "`import finetti`, after NumPy": "import finetti",
        "the same, and the first use of a rule": "import finetti; finetti.BayesianBootstrap()",
    }.items():
        yield deadline(name, min(fresh("", code, "time.perf_counter()") for _ in range(7)), 0.05)

    delays = [
        interruption_delay(partial(bootstrap, x, ft.Mean())),
        interruption_delay(partial(bootstrap, few, ft.Mean(), horizon=10**12, method="simulate")),
    ]
    yield deadline("Ctrl-C to `KeyboardInterrupt`", max(delays), 0.5)

    if sys.platform == "linux":
        setup = "import finetti as ft\nx = np.random.default_rng(0).normal(size=10**6)"
        peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024"
        extra = fresh(setup, "ft.BayesianBootstrap().fit(x).posterior(ft.Mean())", peak)
        yield Row("added peak memory: mean, n = 10⁶", f"{extra:.0f} MiB", "input: 8 MiB", "")
