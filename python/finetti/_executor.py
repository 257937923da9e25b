"""Spreads a job's paths over a `concurrent.futures.Executor`, in slices that it schedules."""

import os
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, as_completed
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

from finetti._pickling import dumps

if TYPE_CHECKING:
    from finetti._engine import Job

T = TypeVar("T")

# Enough to even out unequal workers, and to lose little when one dies.
_SLICES_PER_WORKER = 8


def spread(executor: Executor, job: "Job", task: Callable[["Job"], T], grain: int) -> list[T]:
    """The results of `task` on slices of the job, in order. They begin at multiples of `grain`."""
    parcel, workers = _deliver(executor, dumps(task))
    pending: dict[Future[bytes], int] = {}
    try:
        for start, stop in _slices(job.paths, grain, _SLICES_PER_WORKER * workers):
            pending[executor.submit(_work, parcel, job.slice(start, stop))] = stop - start
        done = 0
        for future in as_completed(pending):
            future.result()
            done += pending[future]
            job.report(done)
        return [pickle.loads(future.result()) for future in pending]
    finally:
        for future in pending:
            future.cancel()


def _deliver(executor: Executor, parcel: bytes) -> tuple[Any, int]:
    """What stands for the `parcel` in each call, and how many calls run at once."""
    # The standard interface tells neither, so these are read as Dask and joblib read them.
    client = getattr(executor, "_client", None)
    if client is None:
        return parcel, getattr(executor, "_max_workers", None) or os.cpu_count() or 1
    (stored,) = client.scatter([parcel], broadcast=True, hash=False)
    return stored, max(1, sum(client.nthreads().values()))


def _slices(paths: int, grain: int, most: int) -> Iterator[tuple[int, int]]:
    grains = -(-paths // grain)
    count = min(grains, most)
    bounds = [min(paths, grains * index // count * grain) for index in range(count + 1)]
    return pairwise(bounds)


def _work(parcel: bytes, job: "Job") -> bytes:
    return dumps(pickle.loads(parcel)(job))
