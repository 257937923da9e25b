"""What the rules that learn their scale share: when they learn it again, and what they keep."""

import os
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from finetti import _inputs
from finetti._arguments import show
from finetti._engine import Job, Run
from finetti._recursive._targets import matched
from finetti._rule import BaseRule, Request
from finetti._types import Array, Labels, Rng

BUFFER = 10_000
_ALWAYS_AFRESH, _GROWTH = 200, 1.2
_MOST_COLUMNS = 200


class Stored(Protocol):
    def dump(self) -> dict[str, Any]: ...


Fit = TypeVar("Fit", bound=Stored)


class TooFew(ValueError):
    """More rows could mend this, so `partial_fit` waits for them."""


@dataclass(frozen=True)
class State(Generic[Fit]):
    count: int = 0
    # The rows as they came, or none of them once they are too many to keep.
    rows: Array = field(default_factory=lambda: np.empty((0, 1)))
    # Those of the columns of x, or of X.
    names: Labels | None = None
    # The fit, or why there is none yet.
    fit: Fit | str = ""
    # How many rows the scale and the correlation were learned from.
    learned: int = 0
    classes: Labels = ()


class Streaming(BaseRule[State[Fit]]):
    @property
    def n_(self) -> int:
        return self._state.count

    @abstractmethod
    def _learn(self, state: State[Fit], run: Run) -> Fit:
        """A fit to all of the state's rows."""

    @abstractmethod
    def _update(self, state: State[Fit], fit: Fit, rows: Array, run: Run) -> Fit:
        """The state's `fit` after more rows, with the scale and the correlation as they were."""

    @abstractmethod
    def _load_fit(self, stored: dict[str, Any]) -> Fit: ...

    def _keeps_rows(self, columns: int) -> bool:
        """Whether it needs its rows even after the buffer."""
        return False

    def _start(self) -> State[Fit]:
        return State()

    def _prior(self) -> Fit:
        raise ValueError(
            f"{type(self).__name__} takes its scale and its future covariates from the data, so it "
            "has no prior; call fit first"
        )

    def _fitted(self) -> Fit:
        fit = self._state.fit
        if not isinstance(fit, str):
            return fit
        if fit:
            raise ValueError(fit)
        return self._prior()

    def _add(
        self,
        state: State[Fit],
        rows: Array,
        names: Labels | None,
        rng: Rng,
        threads: int | None,
        patient: bool,
    ) -> State[Fit]:
        run = Job(1, rng, threads, False).run()
        if len(rows) == 0:
            return state
        if rows.shape[1] > _MOST_COLUMNS:
            raise ValueError(
                f"{type(self).__name__} takes at most {_MOST_COLUMNS} columns, got {rows.shape[1]}"
            )
        count = state.count + len(rows)
        due = count <= _ALWAYS_AFRESH or count >= min(_GROWTH * state.learned, BUFFER)
        kept = rows[:0].copy()
        if len(state.rows) == state.count:
            kept = np.vstack([state.rows, rows]) if state.count else rows
        after = replace(state, count=count, rows=kept, names=state.names or names)
        if isinstance(state.fit, str) or (due and state.learned < BUFFER):
            try:
                after = replace(after, fit=self._learn(after, run), learned=count)
            except TooFew as problem:
                if not patient or count > BUFFER:
                    raise ValueError(str(problem)) from None
                after = replace(after, fit=str(problem))
        else:
            after = replace(after, fit=self._update(state, state.fit, rows, run))
        if count > BUFFER and not self._keeps_rows(rows.shape[1]):
            return replace(after, rows=rows[:0].copy())
        return after

    def _examined(self) -> Self:
        rule = self._snapshot()
        rule._fit = replace(rule._state, fit=rule._fitted(), learned=BUFFER), os.urandom(16)
        return rule

    def _covariates(self, X: object) -> Array:
        """Rows of covariates, with their columns as they were fitted."""
        self._fitted()
        state = self._state
        return matched("X", _inputs.table("X", X), state.names, state.rows.shape[1] - 1)

    def _held_out(self, X: object, y: Array) -> Array:
        self._fitted()
        require_rows(y)
        return paired(self._state, X, y)[0]

    def _dump(self) -> dict[str, Any]:
        state = self._state
        fit = state.fit if isinstance(state.fit, str) else state.fit.dump()
        return {**vars(state), "fit": fit}

    def _load(self, state: dict[str, Any]) -> State[Fit]:
        fit = state["fit"] if isinstance(state["fit"], str) else self._load_fit(state["fit"])
        return State(**{**state, "fit": fit})


def paired(state: State[Any], X: object, y: Array) -> tuple[Array, Labels | None]:
    """Rows of covariates and response, and the names of the former."""
    table = _inputs.table("X", X)
    if len(table.rows) != len(y):
        raise ValueError(f"X and y must have the same length, got {len(table.rows)} and {len(y)}")
    rows = table.rows
    if state.count and len(y):
        rows = matched("X", table, state.names, state.rows.shape[1] - 1)
    return np.column_stack([rows, y]), table.names


def require_rows(held_out: Array) -> None:
    if len(held_out) == 0:
        raise ValueError("a score needs at least one held-out observation")


def require_spread(name: str, column: Array) -> None:
    if column.min() == column.max():
        seen = "1 sample" if len(column) == 1 else f"{len(column):,} samples, all"
        raise TooFew(
            f"{name} needs at least two distinct values to set its scale, but has {seen} at "
            f"{column[0]:g}"
        )


def refuse_methods(
    rule: object, request: Request, gaussian: bool = False, exact: bool = False
) -> None:
    if not {"exact": exact, "gaussian": gaussian}.get(request.method, True):
        lacks = "closed form" if request.method == "exact" else "Gaussian approximation"
        raise ValueError(
            f"method={show(request.method)} does not apply: the futures of this "
            f"{type(rule).__name__} have no {lacks}; use method='auto'"
        )
