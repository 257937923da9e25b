"""Parallel Markov chains, for every model with latent variables.

A rule's `fit` calls `warm_up` and keeps the `Chains`. They never change: each later question
continues copies of them.
"""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np

from finetti import _arguments
from finetti._engine import Job, Run, allocate
from finetti._posterior import ConvergenceWarning, Part, _convergence
from finetti._rule import Answer
from finetti._types import Array, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

# One chain's latent variables: named arrays of numbers, and plain numbers.
ChainState: TypeAlias = dict[str, Any]


class Pace(NamedTuple):
    """A reading follows every `thin` sweeps, and a row is the mean of `pooled` readings."""

    thin: int = 1
    pooled: int = 1


# `kernel(states, pace, out, run)` hands its arguments to the core's `Engine::sweep`, which fills
# `out`, and returns the new states. It leaves the old ones as they were, and it pickles.
Kernel: TypeAlias = Callable[[list[ChainState], Pace, Array, Run], list[ChainState]]

_MOST_CHAINS = 256
_MOST_READINGS = 256
_SETTLED_R_HAT = 1.05
_SETTLED_WORTH = 10
# Past this, a warm-up that ran out of sweeps is reported.
_ALARMING_R_HAT = 1.2


@dataclass(frozen=True)
class Chains:
    states: tuple[ChainState, ...]
    # The sweeps that each chain took to warm up.
    sweeps: int = 0
    # At the end of the warm-up: the worst monitor's R-hat, and its sweeps per effective draw.
    r_hat: float = 1.0
    lag: float = 1.0

    def draw(self, kernel: Kernel, width: int, job: Job, thin: int = 1) -> Array:
        """`job.paths` readings of `width` numbers. Row i is from chain i mod their number."""
        out = allocate((job.paths, width), "ask for fewer draws, or a target with fewer numbers")
        advance(kernel, self.states, Pace(thin), out, job.run(), job)
        return out

    def mean(self, kernel: Kernel, width: int, job: Job, thin: int = 1) -> Array:
        """The mean of `job.paths` readings, rounded up to equal shares. None is stored."""
        out = allocate((len(self.states), width), "ask for fewer numbers at once")
        advance(kernel, self.states, Pace(thin, -(-job.paths // len(out))), out, job.run(), job)
        mean: Array = out.mean(axis=0)
        return mean

    def answer(self, parts: list[Part], *notes: str, asked: Any = None) -> Answer:
        """Marks `parts`, cut from the rows of `draw`, as the work of these chains."""
        return Answer(parts, "mcmc", asked, (*notes, *self._complaints()), len(self.states))

    def warn(self) -> None:
        """Tells the caller of `fit`, which calls this, if the warm-up ran out of sweeps."""
        for complaint in self._complaints():
            warnings.warn(complaint, ConvergenceWarning, stacklevel=3)

    def _complaints(self) -> list[str]:
        complaint = (
            f"The chains still disagreed after {self.sweeps:,} sweeps of warm-up (R-hat "
            f"{self.r_hat:.3g}). Fit again with a larger warm_up=."
        )
        return [complaint] if self.r_hat > _ALARMING_R_HAT else []

    def dump(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)


def settings(chains: object, warm_up: object) -> tuple[int, int | None]:
    """The checked `chains=` and `warm_up=` of a rule."""
    sweeps = None if warm_up is None else _arguments.whole("warm_up", warm_up, 1, 1e9)
    return _arguments.whole("chains", chains, 1, _MOST_CHAINS), sweeps


def warm_up(
    start: Callable[[int, Run], Sequence[ChainState]],
    kernel: Kernel,
    monitors: int,
    *,
    chains: int,
    sweeps: tuple[int, int],
    rng: Rng,
    threads: int | None,
    progress: bool | None,
    executor: "Executor | None" = None,
    tolerance: float = 0.0,
) -> Chains:
    """Runs chains in rounds, each as long as all before it, until they agree.

    Args:
        start: Makes that many first states.
        kernel: Reads `monitors` numbers that do not depend on how clusters are numbered.
        sweeps: The fewest and the most for each chain. Equal numbers fix the length.
        tolerance: A gap between the chains' monitors that is too small to matter, however steady.
    """
    fewest, most = min(sweeps), sweeps[1]
    with Job(chains * most, rng, threads, progress, executor) as job:
        warm = Chains(tuple(start(chains, stage(job, "start"))))
        goals = [fewest // 2, fewest] if fewest > 1 else [fewest]
        while goals[-1] < most:
            goals.append(2 * goals[-1] if 3 * goals[-1] <= most else most)
        for goal in goals:
            warm, settled = _round(warm, kernel, monitors, goal - warm.sweeps, job, tolerance)
            if settled and goal >= fewest:
                break
    return warm


def stage(job: Job, name: str, report: Callable[[int], None] | None = None) -> Run:
    """A run whose streams are independent of those of the job's other stages."""
    key = hashlib.sha256(job.key + name.encode()).digest()
    return job.run()._replace(key=key, report=report or (lambda _: job.report(0)))


def advance(
    kernel: Kernel,
    states: Sequence[ChainState],
    pace: Pace,
    out: Array,
    run: Run,
    job: Job | None = None,
) -> tuple[ChainState, ...]:
    """Every sweep goes through here. If the `job` has an executor, each chain is a task of it."""
    if job is None or job.executor is None:
        return tuple(kernel(list(states), pace, out, run))
    count, (rows, width), key = len(states), out.shape, run.key

    def alone(part: Job, index: int) -> tuple[ChainState, Array]:
        chain = part.first + index
        own = np.empty((len(range(chain, rows, count)), width))
        return kernel([states[chain]], pace, own, part.run(index)._replace(key=key))[0], own

    slices = job.with_paths(count).spread(lambda part: [alone(part, i) for i in range(part.paths)])
    ends, readings = zip(*(chain for each in slices for chain in each), strict=True)
    for chain, own in enumerate(readings):
        out[chain::count] = own
    return ends


def _round(
    warm: Chains, kernel: Kernel, monitors: int, more: int, job: Job, tolerance: float
) -> tuple[Chains, bool]:
    count, thin = len(warm.states), -(-more // _MOST_READINGS)
    readings = -(-more // thin)
    trace = np.empty((readings * count, monitors))
    run = stage(job, str(warm.sweeps), lambda done: job.report(warm.sweeps * count + done * thin))
    states = advance(kernel, warm.states, Pace(thin), trace, run, job)
    ess, r_hat = _convergence.diagnose(trace, count)
    if tolerance:
        spread = trace.var(axis=0)
        r_hat = np.sqrt((spread + tolerance**2) / (spread / r_hat**2 + tolerance**2))
        own_means = np.tile(trace.reshape(readings, count, -1).mean(axis=0), (readings, 1))
        ess = _convergence.diagnose(trace - own_means, count)[0]
    worth, worst = float(ess.min()), float(r_hat.max())
    lag = len(trace) * thin / worth
    warm = Chains(states, warm.sweeps + readings * thin, worst, lag)
    return warm, worst <= _SETTLED_R_HAT and worth >= _SETTLED_WORTH * count
