"""Timing two calls side by side."""

import time
from typing import NamedTuple


class Row(NamedTuple):
    workload: str
    ours: str
    theirs: str
    result: str
    target: str = ""
    met: bool = True


def best(*calls, budget=3.0):
    """Each call's best warm time. They take turns, so a busy spell on the machine hits all."""
    times = [[] for _ in calls]
    while len(times[0]) < 3 or (sum(map(sum, times)) < budget and len(times[0]) < 200):
        for call, record in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            record.append(time.perf_counter() - start)
    return [min(record[1:]) for record in times]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def race(workload, ours, peer, theirs, target=None, scale=1):
    """How many times faster `ours` is than `scale` runs of `theirs`."""
    our_time, their_time = best(ours, theirs)
    ratio = scale * their_time / our_time
    return Row(
        workload,
        duration(our_time),
        f"{peer}: {duration(scale * their_time)}",
        f"{ratio:,.1f}×",
        f"{target:,}×" if target else "",
        ratio >= (target or 0),
    )


def deadline(workload, seconds, limit):
    return Row(workload, duration(seconds), "", "", f"under {duration(limit)}", seconds < limit)
