"""The species sampling rule of a user's partition probabilities."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._arguments import show
from finetti._engine import Job
from finetti._rule import Answer, Request
from finetti._species._abundances import Abundances, allocate_codes
from finetti._species._base import Fitted, PartitionRule
from finetti._species._targets import COUNTED
from finetti._species._walks import read_walks
from finetti._targets import Target
from finetti._types import Array, Indices

_TOLERANCE = 1e-6
_MOST_REMEMBERED = 2**25


class SpeciesRule(PartitionRule):
    """Predicts by ratios of any exchangeable partition probability function (EPPF).

    The next observation joins a block with the probability of the partition that this makes, over
    that of the present one. Each prediction is checked to sum to 1. Futures are walked step by
    step in Python, so `posterior` needs a `horizon`, and is slow beside the built-in rules.

    Args:
        log_eppf: The log probability of one partition, from an integer array of its blocks' sizes.
    """

    def __init__(self, log_eppf: Callable[[Any], float]) -> None:
        if not callable(log_eppf):
            raise TypeError(f"log_eppf must be a function of block sizes, got {show(log_eppf)}")
        self._log_eppf = log_eppf
        if abs(first := self._log([1])) > _TOLERANCE:
            raise ValueError(
                f"log_eppf([1]) must be 0, since one item has one partition, got {first:g}"
            )
        for sizes in (1, 2), (1, 2, 3):
            logs = [self._log(each) for each in permutations(sizes)]
            if not np.allclose(logs, logs[0], rtol=0, atol=_TOLERANCE):
                raise ValueError(
                    f"log_eppf must ignore the order of the sizes, but not so for {sizes}"
                )
        super().__init__()

    @property
    def log_eppf(self) -> Callable[[Any], float]:
        return self._log_eppf

    def log_evidence(self) -> float:
        """The log probability of the data's partition."""
        return self._log(self._sizes()) if self.n_ else 0.0

    def discovery_probability(self) -> float:
        return float(self._next()[-1])

    def _log(self, sizes: Any) -> float:
        given = self._log_eppf(np.array(sizes, dtype=np.int64))
        value = (
            given if isinstance(given, float) else _inputs.floats("the result of log_eppf", given)
        )
        if np.ndim(value) or not value < np.inf:
            raise ValueError(
                f"log_eppf must return a number or -inf, got {show(given)} for {show(sizes)}"
            )
        return float(value)

    def _sizes(self) -> Indices:
        return np.sort(self._seen.listed.counts).astype(np.int64)

    def _chances(self, sizes: Indices) -> Array:
        """For ascending `sizes`, the chance of one block of each size, then of a new one."""
        if not len(sizes):
            return np.ones(1)
        lasts = np.flatnonzero(np.append(sizes[1:] != sizes[:-1], True))
        now, logs = self._log(sizes), []
        for last in lasts:
            sizes[last] += 1
            logs.append(self._log(sizes))
            sizes[last] -= 1
        chances = np.exp(np.array([*logs, self._log(np.append(1, sizes))]) - now)
        total = chances[:-1] @ np.diff(lasts, prepend=-1) + chances[-1]
        if not abs(total - 1) <= _TOLERANCE + 1e-13 * abs(now):
            raise ValueError(
                f"log_eppf is not an EPPF: after blocks of sizes {show(sizes.tolist())}, the next "
                f"observation's probabilities sum to {total:.8g}"
            )
        return np.asarray(chances / total)

    def _next(self) -> Array:
        rule = self._snapshot()
        return rule._state.once("next", lambda: rule._chances(rule._sizes()))

    def _joins(self) -> Array:
        return self._next()[:-1]

    def _admit(self, seen: Abundances) -> Fitted[Abundances]:
        if seen.items and self._log(seen.listed.counts) == -np.inf:
            raise ValueError("log_eppf gives these data probability 0, so it predicts nothing")
        return Fitted(seen)

    def _walk(self, steps: int, job: Job) -> Indices:
        out, start = allocate_codes((job.paths, steps)), self._sizes()
        # Paths often meet, so each partition's cumulative chances are kept while there is room.
        known: dict[bytes, Array] = {}
        for path, row in enumerate(out):
            sizes, species = start.copy(), list(range(len(start)))
            for step, level in enumerate(job.generator(path).random(steps)):
                if (ends := known.get(key := sizes.tobytes())) is None:
                    chances, classes = (
                        self._chances(sizes),
                        np.unique(sizes, return_inverse=True)[1],
                    )
                    ends = chances[classes].cumsum() / (chances[classes].sum() + chances[-1])
                    if len(known) * (len(key) + 100) < _MOST_REMEMBERED:
                        known[key] = ends
                place = int(ends.searchsorted(level, "right"))
                if place == len(sizes):
                    sizes, species, place = np.append(0, sizes), [len(species), *species], 0
                # Trading places with the last block of its size keeps the sizes ascending.
                last = int(sizes.searchsorted(sizes[place], "right")) - 1
                species[place], species[last] = species[last], species[place]
                sizes[last] += 1
                row[step] = species[last]
            job.report(path + 1)
        return out

    def _applicable(self) -> tuple[type[Target], ...]:
        return COUNTED

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        return read_walks(
            self._walk, self._seen.classes, self._questions(targets, request), request
        )

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        return self._seen.decode(self._walk(steps, job))

    def _settings(self) -> dict[str, Any]:
        return {"log_eppf": self._log_eppf}

    def _shown_settings(self) -> dict[str, str]:
        return {"log_eppf": getattr(self._log_eppf, "__name__", "...")}
