"""Python's side of the engine: seeds, progress, the size limit, and batches of paths."""

import math
import time
from collections.abc import Callable, Iterator
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core
from finetti._types import Array, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

MOST_NUMBERS = 2**29
_MOST_THREADS = 1024
_SECONDS_BEFORE_PROGRESS = 2.0


class Hardware(NamedTuple):
    instructions: str
    threads: int


def hardware() -> Hardware:
    """The vector instructions that finetti uses on this CPU, and its default number of threads."""
    return Hardware(*_core.hardware())


class Run(NamedTuple):
    """What the core needs for one call."""

    key: bytes
    first_path: int
    threads: int | None
    report: Callable[[int], None]

    def unreported(self) -> "Run":
        """The same run, for work whose progress is counted elsewhere."""
        return self._replace(report=lambda _: None)


# For work that needs no seed and no progress bar, but that Ctrl-C must be able to stop.
PLAIN_RUN = Run(bytes(32), 0, None, lambda _: None)


class Job:
    """The seed, threads, executor and progress bar of one user call, as a context manager."""

    def __init__(
        self,
        paths: int,
        rng: Rng,
        threads: int | None,
        progress: bool | None,
        executor: "Executor | None" = None,
    ) -> None:
        if executor is not None and not _is_executor(executor):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor() or "
                f"a Dask client's get_executor(), got {_arguments.show(executor)}"
            )
        self.executor = executor
        # A slice has `paths` of the whole call's `total`, from `first` on.
        self.first, self.paths, self.total = 0, paths, paths
        self.threads = threads
        if threads is not None:
            self.threads = _arguments.whole("threads", threads, 1, _MOST_THREADS)
        self._progress = None if progress is None else _arguments.flag("progress", progress)
        self.key = generator(rng).bytes(32)
        self._started = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        self.report(0)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._bar is not None:
            if failure is None:
                self.report(self.paths)
            self._bar.close()

    def run(self, first_path: int = 0) -> Run:
        first = self.first + first_path
        return Run(self.key, first, self.threads, lambda done: self.report(first_path + done))

    def with_paths(self, paths: int) -> Self:
        """This job for more or fewer paths, whose progress is not shown."""
        other = self._silent(paths)
        other.total = paths
        return self if paths == self.paths else other

    def slice(self, start: int, stop: int) -> Self:
        """The job of one worker, which takes one thread unless the caller named a number."""
        part = self._silent(stop - start)
        part.first, part.threads, part.executor = self.first + start, self.threads or 1, None
        return part

    def _silent(self, paths: int) -> Self:
        other = copy(self)
        other.paths, other._progress, other._bar = paths, False, None
        return other

    def spread(self, task: Callable[["Job"], T], grain: int = 1) -> list[T]:
        """`task` of the whole job or, on an executor, of slices cut at multiples of `grain`."""
        if self.executor is None:
            return [task(self)]
        from finetti._executor import spread

        return spread(self.executor, self, task, grain)

    def generator(self, first_path: int = 0) -> "np.random.Generator":
        """NumPy's stream for the batch that starts at `first_path`, for SciPy to draw from."""
        return np.random.default_rng([int.from_bytes(self.key), self.first + first_path])

    def report(self, done: int) -> None:
        if self._bar is None:
            long = time.monotonic() - self._started > _SECONDS_BEFORE_PROGRESS
            if not (long if self._progress is None else self._progress):
                return
            from tqdm.auto import tqdm

            # Left to itself, tqdm keeps quiet where nobody is watching.
            disable = False if self._progress else None
            self._bar = tqdm(total=self.paths, initial=done, unit=" paths", disable=disable)
        self._bar.update(max(0, done - self._bar.n))


def _is_executor(candidate: object) -> bool:
    from concurrent.futures import Executor

    return isinstance(candidate, Executor)


def generator(rng: Rng) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            "rng must be None, a whole number that is not negative, or a NumPy Generator, "
            f"got {_arguments.show(rng)}"
        ) from None


def stacked(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """The paths of a job's slices, as one array."""
    if len(arrays) == 1:
        return arrays[0]
    allocate((sum(map(len, arrays)), *arrays[0].shape[1:]), "ask for fewer paths")
    return np.concatenate(arrays)


def allocate(shape: tuple[int, ...], remedy: str) -> Array:
    """Room for a result, unless it is past the limit."""
    numbers = math.prod(shape)
    if max(numbers, *shape) > MOST_NUMBERS:
        raise MemoryError(
            f"a result of shape {shape} takes {numbers / 2**27:,.1f} GiB, and the limit is "
            f"{MOST_NUMBERS // 2**27} GiB; {remedy}"
        )
    return np.empty(shape)


def batches(start: int, stop: int, numbers_per_path: int) -> Iterator[tuple[int, int]]:
    """Ranges of paths whose working arrays stay near 8 MiB. They never depend on the threads."""
    size = max(1, 2**20 // numbers_per_path if numbers_per_path else stop - start)
    return ((first, min(first + size, stop)) for first in range(start, stop, size))
