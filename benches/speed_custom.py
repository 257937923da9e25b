"""What `ft.Rule` adds to a bare NumPy loop, and what an executor adds to a long job."""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import finetti as ft
import numpy as np
from distributed import Client, LocalCluster
from timing import Row, best, duration


class Share(ft.Rule):
    def start(self):
        return 0.5

    def draw(self, p, n, rng):
        return rng.random(len(p)) < p

    def update(self, p, x, n):
        return p + (x - p) / (n + 3)


def bare(paths, steps):
    rng, p = np.random.default_rng(0), np.full(paths, 0.5)
    for n in range(steps):
        p = p + ((rng.random(paths) < p) - p) / (n + 3)
    return p


def overhead(workload, ours, peer, theirs, limit):
    ratio = ours / theirs
    beside = f"{peer}: {duration(theirs)}"
    return Row(workload, duration(ours), beside, f"{ratio:.2f}", f"under {limit}", ratio < limit)


def once(call, **options):
    start = time.perf_counter()
    call(**options)
    return time.perf_counter() - start


def rows():
    for paths in 200, 4000:
        ours = partial(Share().posterior, draws=paths, horizon=5000, rng=0)
        ours, theirs = best(ours, partial(bare, paths, 5000))
        yield overhead(f"`ft.Rule`, {paths} paths of 5000 steps", ours, "bare loop", theirs, 1.2)

    rule = ft.BayesianBootstrap().fit(np.random.default_rng(0).normal(size=10**6))
    call = partial(rule.posterior, ft.Mean(), rng=0, progress=False)
    call = partial(call, draws=int(4000 * 10 / once(call, draws=4000)))
    local, cores = once(call), ft.hardware().threads
    cluster = LocalCluster(
        host="127.0.0.1", n_workers=cores, threads_per_worker=1, dashboard_address=None
    )
    with cluster, Client(cluster) as client, ProcessPoolExecutor(cores) as pool:
        for name, executor in ("a process pool", pool), ("Dask", client.get_executor()):
            spread = once(call, executor=executor)
            yield overhead(f"a job of ten seconds on {name}", spread, "threads", local, 1.15)
