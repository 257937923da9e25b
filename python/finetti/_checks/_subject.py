"""One face for what the checks examine: a rule from its present state on, or a plain function."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _inputs
from finetti._arguments import show
from finetti._engine import generator
from finetti._predictive import chance
from finetti._rule import BaseRule
from finetti._types import Array, Labels, Rng

History = tuple[Hashable, ...]

MOST_VALUES = 9
_PATHS_OF_A_GLIMPSE = 5000


class Subject:
    """`values` are all that it predicts, if those are few, and otherwise a few typical ones."""

    def __init__(self, rule: Any, values: object, rng: Rng) -> None:
        if isinstance(rule, type) or not (isinstance(rule, BaseRule) or callable(rule)):
            raise TypeError(
                f"rule must be a rule, or a function from a history to the probabilities of the "
                f"next value, got {show(rule)}"
            )
        self._function: Callable[[History], Any] | None = rule if callable(rule) else None
        self._rules: dict[History, Any] = {} if self._function else {(): rule._examined()}
        self._rng = generator(rng)
        self._given = None if values is None else _labels(values)

    @cached_property
    def seen(self) -> Labels:
        """The values of the first few steps, the commonest first."""
        if self._function:
            first = self._predicted(())
            later = (value for one in first if first[one] for value in self._predicted((one,)))
            return tuple(dict.fromkeys([*first, *later]))
        # A seed of its own makes an enumeration the same every time.
        steps = self._rules[()].simulate(4, paths=_PATHS_OF_A_GLIMPSE, rng=0, progress=False)
        return tuple(value for value, _ in Counter(plain(steps)).most_common())

    @property
    def finite(self) -> bool:
        return len(self.seen) <= MOST_VALUES

    @cached_property
    def values(self) -> Labels:
        if self._given is not None:
            return self._given
        if self.finite or not _inputs.numeric(self.seen):
            return tuple(sorted(self.seen[: MOST_VALUES if self.finite else 4], key=_order))
        numbers = np.array(self.seen, dtype=np.float64)
        if (numbers == np.round(numbers)).all():
            return tuple(sorted(self.seen[:4], key=_order))
        # Even steps of a power of two give different histories exactly equal sums.
        low, middle, high = np.quantile(numbers, [0.25, 0.5, 0.75])
        step = 2 ** np.round(np.log2((high - low) / 2))
        return tuple(((np.round(middle / step) + np.arange(-1, 3)) * step).tolist())

    @cached_property
    def exact(self) -> bool:
        """Whether it can compute its probabilities, and not only draw."""
        law = None if self._function else self._rules[()]._forecast()
        return law is None or law.exact

    def chances(self, history: History) -> Array:
        """The probability of each value after `history`, or its density if it has none."""
        if self._function:
            predicted = self._predicted(history)
            return np.array([predicted.get(value, 0.0) for value in self.values])
        mass, density = chance(self._after(history)._forecast(), list(self.values))
        return np.asarray(np.where(mass > 0, mass, density))

    def shares(self, history: History, below: bool, draws: int) -> Array:
        """The chance that the next observation is each value, or is at or `below` each."""
        if self.exact:
            law = self._after(history)._forecast() if below else None
            return self.chances(history) if law is None else np.asarray(law.cdf(self.values))
        drawn = self._after(history).simulate(1, paths=draws, rng=self._rng, progress=False)
        if below:
            return np.asarray((drawn <= np.array(self.values)).mean(axis=0))
        counts = Counter(plain(drawn))
        return np.array([counts[value] / draws for value in self.values])

    def simulate(self, steps: int, paths: int) -> NDArray[Any]:
        if self._function:
            raise ValueError(
                "a function's probabilities can only be enumerated, which takes all the values "
                f"that it predicts, at most {MOST_VALUES}; write it as an ft.Rule instead"
            )
        if reason := self._rules[()]._incomparable:
            raise ValueError(reason)
        return np.asarray(self._rules[()].simulate(steps, paths=paths, rng=self._rng))

    def _after(self, history: History) -> Any:
        if history not in self._rules:
            self._rules[history] = self._after(history[:-1])._snapshot()._continued([history[-1]])
        return self._rules[history]

    def _predicted(self, history: History) -> dict[Hashable, float]:
        assert self._function is not None
        given = self._function(history)
        entries = _inputs.keyed(given)
        name = f"the prediction after {show(history)}"
        numbers = _inputs.weights(name, given if entries is None else list(entries.values()))
        if abs(numbers.sum() - 1) > 1e-6:
            raise ValueError(f"{name} must be probabilities that sum to 1, got {show(given)}")
        return dict(zip(entries or range(len(numbers)), numbers.tolist(), strict=True))


def plain(steps: NDArray[Any]) -> list[Hashable]:
    """Simulated observations as Python's values: a row as a tuple, a whole number as an int."""
    if steps.dtype.kind == "f" and (steps == np.round(steps)).all() and np.abs(steps).max() < 2**53:
        steps = steps.astype(np.int64)
    listed = steps.reshape(-1, *steps.shape[2:]).tolist()
    return [tuple(row) for row in listed] if steps.ndim > 2 else list(listed)


def longest(length: int | None, values: int, fewest: int, usual: int, most: int) -> int:
    """The given `length`, or else the longest that has at most the `usual` number of sequences."""
    if length is None:
        length = max([fewest, *(steps for steps in range(9) if values**steps <= usual)])
    length = _arguments.whole("length", length, 2, 64)
    if values**length > most:
        raise ValueError(
            f"{values} values make {values**length:,} sequences of length {length}, and the limit "
            f"is {most:,}; pass a smaller length= or fewer values="
        )
    return length


def _labels(values: Any) -> Labels:
    listed: Sequence[Any] = values.tolist() if hasattr(values, "tolist") else list(values)
    labels = tuple(
        dict.fromkeys(tuple(each) if isinstance(each, list) else each for each in listed)
    )
    if len(labels) < 2:
        raise ValueError(f"values must hold at least two different values, got {show(values)}")
    return labels


def _order(value: Any) -> tuple[bool, Any]:
    number = _inputs.numeric([value])
    return not number, value if number else repr(value)
