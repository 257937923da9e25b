"""What can be learned about a transition matrix.

For a chain of order r, a `start` is a run of r states.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from finetti import _arguments, _inputs
from finetti._arguments import listing, show
from finetti._markov._tally import positions_of
from finetti._posterior import Axis, Layout
from finetti._targets import Target
from finetti._types import Indices, Labels

# Gives the row at which the chain stands.
Here: TypeAlias = Callable[[], int]

_MOST_ROWS = 2**22
_MOST_STEPS = 1e9
_MOST_TIMESCALES = 100
_SHARE, _DURATION = (0.0, 1.0), (0.0, np.inf)


class Reading(NamedTuple):
    """One request to the core."""

    kind: str
    rows: Indices
    numbers: list[int]


class Question(NamedTuple):
    layout: Layout
    reading: Reading


@dataclass(frozen=True)
class Space:
    """A chain's states. Its matrix has a row for each run of `order` of them."""

    labels: Labels
    order: int

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return positions_of(self.labels)

    @property
    def rows(self) -> int:
        rows: int = len(self.labels) ** self.order
        return rows

    def check_rows(self) -> None:
        if self.rows > _MOST_ROWS:
            raise MemoryError(
                f"this chain's matrix has {self.rows:,} rows, and the limit is {_MOST_ROWS:,}; "
                "lower the order, or use predictive, simulate or TransitionMatrix(start=...)"
            )

    def run(self, name: str, given: Any) -> Labels:
        """The states of one context."""
        run = self._run(given)
        if run is None:
            wanted = "one" if self.order == 1 else f"a run of {self.order}"
            raise ValueError(
                f"{name} must be {wanted} of the states {listing(self.labels)}, got {show(given)}"
            )
        return run

    def row(self, run: Labels) -> int:
        row = 0
        for label in run:
            row = row * len(self.labels) + self.positions[label]
        return row

    def contexts(self, name: str, given: Any) -> tuple[Indices, tuple[Axis, ...]]:
        """The rows of one context, a list of them or all, and the axis that they make."""
        if given is None:
            self.check_rows()
            labels = self.labels
            if self.order > 1:
                labels = tuple(product(labels, repeat=self.order))
            return np.arange(self.rows), (Axis(name, labels),)
        single = self._run(given) or isinstance(given, str) or not isinstance(given, Iterable)
        runs = [self.run(name, each) for each in ([given] if single else given)]
        rows = np.array(list(map(self.row, runs)), dtype=np.int64)
        if not 0 < len(runs) == len(set(runs)):
            raise ValueError(f"{name} must name each state once, and at least one: {show(given)}")
        labels = tuple(run[0] if self.order == 1 else run for run in runs)
        return rows, () if single else (Axis(name, labels),)

    def states(self, name: str, given: Any) -> tuple[Indices, tuple[Axis, ...]]:
        return (self if self.order == 1 else Space(self.labels, 1)).contexts(name, given)

    def _run(self, given: Any) -> Labels | None:
        try:
            run = [given] if self.order == 1 else given
            found = tuple(self.labels[self.positions[label]] for label in run)
        except (KeyError, TypeError):
            return None
        return found if len(found) == self.order else None


class ChainTarget(Target):
    def _ask(self, space: Space, here: Here) -> Question:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class TransitionMatrix(ChainTarget):
    """The chance of each next state from one `start`, from a list of them, or from each."""

    start: object = None

    def _ask(self, space: Space, here: Here) -> Question:
        rows, axes = space.contexts("start", self.start)
        layout = Layout("transition", (*axes, Axis("next", space.labels)), _SHARE)
        return Question(layout, Reading("transitions", rows, []))


@dataclass(frozen=True, eq=False)
class Stationary(ChainTarget):
    """The long-run share of time in one `state`, in each of a list of them, or in each.

    At a horizon it is the share of the population's steps that arrive there.
    """

    state: object = None

    def _ask(self, space: Space, here: Here) -> Question:
        states, axes = space.states("state", self.state)
        return Question(Layout("share", axes, _SHARE), Reading("stationary", states, []))


@dataclass(frozen=True, eq=False)
class PassageTime(ChainTarget):
    """The mean number of steps until the chain first reaches `to`: a state, or any of a list.

    It is measured from one `start`, from a list of them, or from each. It is zero from `to`
    itself, and infinite from where the chain may never arrive.
    """

    to: object
    start: object = None

    def _ask(self, space: Space, here: Here) -> Question:
        rows, axes = space.contexts("start", self.start)
        goals, _ = space.states("to", self.to)
        layout = Layout("passage time", axes, _DURATION)
        return Question(layout, Reading("passage", rows, goals.tolist()))


@dataclass(frozen=True, eq=False)
class Absorption(ChainTarget):
    """For each state of `into`, the chance that the chain reaches it before the others.

    It is measured from one `start`, from a list of them, or from each. What follows the states of
    `into` plays no part, so they need not be absorbing.
    """

    into: object
    start: object = None

    def _ask(self, space: Space, here: Here) -> Question:
        rows, axes = space.contexts("start", self.start)
        goals, ends = space.states("into", self.into)
        layout = Layout("absorption", axes + ends, _SHARE)
        return Question(layout, Reading("absorption", rows, goals.tolist()))


@dataclass(frozen=True)
class Timescales(ChainTarget):
    """The `k` slowest relaxation times in steps: −1/ln|λ| for the eigenvalues after the first.

    Where the data cannot tell two apart, their draws are widened to allow for a tie, and the result
    says so. `method="exact"` leaves them those of the drawn matrices.
    """

    k: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", _arguments.whole("k", self.k, 1, _MOST_TIMESCALES))

    def _ask(self, space: Space, here: Here) -> Question:
        if self.k >= space.rows:
            raise ValueError(f"this chain has {space.rows - 1} timescale(s), got k={self.k}")
        layout = Layout("timescale", (Axis("mode", tuple(range(1, self.k + 1))),), _DURATION)
        return Question(layout, Reading("timescales", np.empty(0, dtype=np.int64), [self.k]))


@dataclass(frozen=True, eq=False)
class Forecast(ChainTarget):
    """The chance of each state after a number of `steps`, or after each of an ascending list.

    The chain leaves from `start`, or else from where the data ended.
    """

    steps: ArrayLike
    start: object = None

    def _ask(self, space: Space, here: Here) -> Question:
        given = _inputs.points("steps", self.steps)
        steps = [_arguments.whole("steps", each, 0, _MOST_STEPS) for each in given.flat]
        if not steps or steps != sorted(set(steps)):
            raise ValueError(f"steps must be a number or ascending numbers, got {show(self.steps)}")
        row = here() if self.start is None else space.row(space.run("start", self.start))
        axes = (Axis("steps", tuple(steps)),) if given.ndim else ()
        layout = Layout("forecast", (*axes, Axis("state", space.labels)), _SHARE)
        return Question(layout, Reading("forecast", np.array([row]), steps))


CHAIN_TARGETS = (TransitionMatrix, Stationary, PassageTime, Absorption, Timescales, Forecast)
