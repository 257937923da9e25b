"""The law of a rule's next few observations, enumerated or counted, and comparisons within it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _inputs
from finetti._checks._subject import History, Subject, longest, plain
from finetti._checks._verdict import Counterexample, Verdict
from finetti._types import Indices, Labels

# Exact probabilities that differ by less than this share count as equal.
TOLERANCE = 1e-6

_USUAL_SEQUENCES, _MOST_SEQUENCES = 300, 10**5
_MOST_PATHS = 10**7


class Pair(NamedTuple):
    """Weights of two disjoint events that should be equal, the most unequal of `among` pairs."""

    weights: tuple[float, float]
    among: int
    describe: Callable[[], tuple[Counterexample, str]]


@dataclass(frozen=True)
class Sequences:
    """The weight of each sequence up to `length`: its probability or density, or its count."""

    values: Labels
    length: int
    weights: dict[History, float]
    # None for an enumeration.
    paths: int | None

    def each(self, length: int) -> Iterable[History]:
        return product(self.values, repeat=length)

    def weight(self, sequence: History) -> float:
        return self.weights.get(sequence, 0.0)

    def verdict(self, claim: str, pairs: list[Pair], false_alarm: float) -> Verdict:
        """Finds the first of the `pairs` that is unequal beyond rounding, or beyond chance."""
        false_alarm = _arguments.fraction("false_alarm", false_alarm)
        weights = np.reshape([pair.weights for pair in pairs], (-1, 2))
        scope = f"sequences of up to {self.length} of {_arguments.listing(self.values)}"
        if self.paths is None:
            unequal = np.ptp(weights, axis=1) > TOLERANCE * weights.max(axis=1)
            method, false_alarm = "enumeration", 0.0
        else:
            from scipy.special import bdtr

            # Given their total, two equally likely counts split as a fair coin does.
            tails = 2 * bdtr(weights.min(axis=1), weights.sum(axis=1).astype(np.int64), 0.5)
            unequal = tails * sum(pair.among for pair in pairs) < false_alarm
            method, scope = "simulation", f"{self.paths:,} {scope}"
        found = pairs[int(unequal.argmax())].describe() if unequal.any() else ()
        return Verdict(claim, method, false_alarm, scope, *found)


def enumerated(subject: Subject, length: int | None, fewest: int) -> Sequences:
    values = subject.values
    length = longest(length, len(values), fewest, _USUAL_SEQUENCES, _MOST_SEQUENCES)
    weights: dict[History, float] = {(): 1.0}
    level = weights
    for _ in range(length):
        level = {
            (*history, value): weight * chance
            for history, weight in level.items()
            for value, chance in zip(values, subject.chances(history).tolist(), strict=True)
            if chance > 0
        }
        weights = weights | level
    return Sequences(values, length, weights, None)


def counted(subject: Subject, length: int | None, fewest: int, paths: int) -> Sequences:
    """Simulates the sequences. Where the values are many, they count by ranges."""
    paths = _arguments.whole("paths", paths, 100, _MOST_PATHS)
    values, encode = _cells(subject)
    length = longest(length, len(values), fewest, _USUAL_SEQUENCES // 3, _MOST_SEQUENCES)
    rows, counts = np.unique(
        np.ravel_multi_index(
            tuple(encode(subject.simulate(length, paths)).T), (len(values) + 1,) * length
        ),
        return_counts=True,
    )
    weights: Counter[History] = Counter()
    named = (*values, "other")
    for codes, count in zip(
        np.transpose(np.unravel_index(rows, (len(named),) * length)), counts, strict=True
    ):
        sequence = tuple(named[code] for code in codes)
        weights.update({sequence[:stop]: count for stop in range(length + 1)})
    return Sequences(values, length, {key: float(count) for key, count in weights.items()}, paths)


def _cells(subject: Subject) -> tuple[Labels, Callable[[NDArray[Any]], Indices]]:
    """Names for a few cells, and what finds each observation's: one past the last, if none."""
    first = subject.seen[0]
    rows = isinstance(first, tuple)
    if subject.finite or not _inputs.numeric(first if isinstance(first, tuple) else subject.seen):
        position = {value: index for index, value in enumerate(subject.values)}

        def look_up(steps: NDArray[Any]) -> Indices:
            codes = [position.get(value, len(position)) for value in plain(steps)]
            return np.reshape(codes, steps.shape[:2])

        return subject.values, look_up
    glimpse = subject.simulate(1, 5000).reshape(5000, -1)
    levels = [0.5] if rows else [1 / 3, 2 / 3]
    cuts = [np.unique(np.quantile(column, levels, method="lower")) for column in glimpse.T]
    names = [_ranges(each) for each in cuts]

    def locate(steps: NDArray[Any]) -> Indices:
        columns = np.moveaxis(steps.reshape(*steps.shape[:2], -1), -1, 0)
        found = tuple(map(np.searchsorted, cuts, columns))
        return np.asarray(np.ravel_multi_index(found, tuple(map(len, names))))

    longest(2, int(np.prod([float(len(each)) for each in names])), 2, 0, _MOST_SEQUENCES)
    return tuple(product(*names) if rows else names[0]), locate


def _ranges(cuts: NDArray[Any]) -> list[str]:
    between = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(cuts)]
    return [f"≤ {cuts[0]:.4g}", *between, f"> {cuts[-1]:.4g}"]
