"""Checks that a rule's predictions depend on the past only through some summary of it."""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _inputs
from finetti._checks._sequences import TOLERANCE
from finetti._checks._subject import History, Subject, longest
from finetti._checks._verdict import Counterexample, Verdict
from finetti._types import Rng

_USUAL_HISTORIES, _MOST_HISTORIES = 100, 10**5


def check_sufficient(
    rule: Any,
    summary: Callable[[NDArray[Any]], Any],
    *,
    values: object = None,
    length: int | None = None,
    paths: int = 50_000,
    false_alarm: float = 1e-3,
    rng: Rng = None,
) -> Verdict:
    """Whether histories of one length with the same `summary` always give the same prediction.

    `summary` takes a history as an array, and returns a number or several, as `np.sum` does. The
    other arguments are those of `check_exchangeable`, with `paths` draws after each history.
    """
    if not callable(summary):
        raise TypeError(f"summary must be a function of a history, got {_arguments.show(summary)}")

    def key(history: History, value: Any, below: bool) -> Hashable:
        result = np.ravel(summary(np.array(history))).tolist()
        # Rounding must not part sums that differ only in their order.
        return tuple(float(f"{each:.12g}") if isinstance(each, float) else each for each in result)

    subject = Subject(rule, values, rng)
    return _check("predictively sufficient", subject, key, length, paths, false_alarm)


def check_sufficientness(
    rule: Any,
    *,
    values: object = None,
    length: int | None = None,
    paths: int = 50_000,
    false_alarm: float = 1e-3,
    rng: Rng = None,
) -> Verdict:
    """Johnson's postulate: a value's chance depends only on its own count and on n.

    For a rule with many values, the chance of a value at or below t must depend only on how many
    were. Among exchangeable rules with three or more values, only Pólya's and Hoppe's urns and
    independent draws have it. The arguments are those of `check_sufficient`.
    """

    def key(history: Any, value: Any, below: bool) -> Hashable:
        return sum(each <= value if below else each == value for each in history)

    subject = Subject(rule, values, rng)
    return _check("true to Johnson's postulate", subject, key, length, paths, false_alarm)


def _check(
    claim: str,
    subject: Subject,
    key: Callable[[History, Any, bool], Hashable],
    length: int | None,
    paths: int,
    false_alarm: float,
) -> Verdict:
    values = subject.values
    length = longest(length, len(values), 2, _USUAL_HISTORIES, _MOST_HISTORIES)
    paths = _arguments.whole("paths", paths, 100, 10**7)
    false_alarm = _arguments.fraction("false_alarm", false_alarm)
    below = not subject.finite and _inputs.numeric(values)
    # By Hoeffding's inequality, no share is off by more than half of this.
    shares = sum(len(values) ** (size + 1) for size in range(length + 1))
    slack = math.sqrt(2 * math.log(2 * shares / false_alarm) / paths)
    scope = f"histories of up to {length} of {_arguments.listing(values)}"
    settings = "simulation", false_alarm, f"{paths:,} draws after {scope}"
    if subject.exact:
        slack, settings = TOLERANCE, ("enumeration", 0.0, scope)

    def predictions(history: History) -> Iterator[tuple[History, Any, float]]:
        chances = subject.shares(history, below, paths)
        possible = (
            subject.chances(history)
            if subject.exact
            else np.ones(len(values))
            if below
            else chances
        )
        for value, chance, allowed in zip(values, chances.tolist(), possible, strict=True):
            yield history, value, chance
            if len(history) < length and allowed:
                yield from predictions((*history, value))

    extremes: dict[Hashable, list[tuple[float, History]]] = {}
    for history, value, chance in sorted(predictions(()), key=lambda each: len(each[0])):
        if not history:
            continue
        group = extremes.setdefault((len(history), value, key(history, value, below)), [])
        group[:] = sorted([*group, (chance, history)], key=lambda each: each[0])[
            :: max(len(group), 1)
        ]
        (low, second), (high, first) = group[0], group[-1]
        if high - low > slack:
            explanation = (
                f"the next value is {'at most ' * below}{value!r} with probability {high:.6g} "
                f"after {first}, but {low:.6g} after {second}"
            )
            return Verdict(
                claim, *settings, Counterexample(first, second, (high, low)), explanation
            )
    return Verdict(claim, *settings)
