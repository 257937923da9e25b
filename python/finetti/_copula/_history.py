"""The two forms of a fitted copula rule, both on the standard scale, and their futures."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np

from finetti import _core
from finetti._engine import Run
from finetti._rule import Request
from finetti._types import Array, Indices

# Scores, and places on the standard scale, are clipped here.
FARTHEST = 11.0


class Kernels(NamedTuple):
    """A correlation for each column, of which the first are `covariates`."""

    correlations: list[float]
    covariates: int = 0
    classes: bool = False


class Orders(NamedTuple):
    number: int
    shuffled: bool


class Levels(NamedTuple):
    """The prediction of each response of each row, given the columns before it."""

    lower: Array
    upper: Array
    scores: Array
    # The density over that of the first prediction.
    ratios: Array

    @classmethod
    def of(cls, flat: Array, responses: int) -> Self:
        return cls(*flat.reshape(-1, responses, 4).transpose(2, 0, 1))


class Future(NamedTuple):
    seen: int
    horizon: int | None
    # "blocks" draws every observation, but updates the prediction only now and then.
    steps: Literal["pooled", "blocks", "literal", "gaussian"]

    @classmethod
    def of(cls, seen: int, request: Request) -> Self:
        return cls(seen, request.horizon, "literal" if request.method == "simulate" else "pooled")


class History(NamedTuple):
    """Every observation's scores: exact, but quadratic to fit."""

    kernels: Kernels
    events: Array
    orders: int
    later: Array

    @classmethod
    def fit(
        cls, kernels: Kernels, rows: Array, orders: Orders, run: Run, rough: bool = False
    ) -> tuple[Self, float]:
        """Also returns the sum of the rows' log ratios. `rough` means single precision."""
        events, total = _core.copula.fit(kernels, rows, orders, rough, run)
        return cls(
            kernels, events.reshape(-1, rows.shape[1]), orders.number, rows[:0].copy()
        ), total

    def extend(self, rows: Array, seen: int, orders: Orders, run: Run) -> tuple[Self, float]:
        if orders.shuffled:
            rows = np.random.default_rng([int.from_bytes(run.key), seen]).permutation(rows)
        events, total = _core.copula.extend(self, rows, run)
        return self._replace(later=np.vstack([self.later, events.reshape(rows.shape)])), total

    def levels(self, rows: Array, run: Run, rough: bool = False) -> Levels:
        responses = rows.shape[1] - self.kernels.covariates
        return Levels.of(_core.copula.levels(self, rows, rough, run), responses)

    def invert(self, scores: Array, run: Run, rough: bool = False) -> Array:
        """The rows that have these covariates and scores."""
        return _core.copula.invert(self, scores, rough, run).reshape(scores.shape)

    def scatter(self, scores: Array, turns: Indices, run: Run) -> Array:
        """Turns random scores, with any leading axes, into draws from the prediction.

        That is a mixture of the orders, and `turns` picks one along the first axis.
        """
        parts = [self]
        if len(self.later) == 0:
            events = np.split(self.events, self.orders)
            parts = [self._replace(events=each, orders=1) for each in events]
        found = np.empty(scores.shape)
        for index, part in enumerate(parts):
            own = turns % len(parts) == index
            rows = part.invert(scores[own].reshape(-1, scores.shape[-1]), run, rough=True)
            found[own] = rows.reshape(-1, *scores.shape[1:])
        return found

    def dump(self) -> dict[str, Any]:
        return {"events": self.events, "orders": self.orders, "later": self.later}


class Line(NamedTuple):
    """One column's prediction on a grid that follows it."""

    kernels: Kernels
    knots: Array | None

    @classmethod
    def fit(
        cls, kernels: Kernels, rows: Array, orders: Orders, run: Run, rough: bool = False
    ) -> tuple[Self, float]:
        return cls(kernels, None).extend(rows, 0, orders, run)

    def extend(self, rows: Array, seen: int, orders: Orders, run: Run) -> tuple[Self, float]:
        # The order of so few rows hardly matters.
        if len(rows) < seen / 1000 or len(rows) == 1:
            orders = orders._replace(number=1)
        correlation = self.kernels.correlations[0]
        knots, total = _core.copula.line_learn(
            correlation, self.knots, seen, rows.ravel(), orders, run
        )
        return self._replace(knots=knots.reshape(-1, 3)), total

    def levels(self, rows: Array, run: Run, rough: bool = False) -> Levels:
        assert self.knots is not None
        return Levels.of(_core.copula.line_levels(self.knots, rows[:, 0]), 1)

    def invert(self, scores: Array, run: Run, rough: bool = False) -> Array:
        assert self.knots is not None
        return _core.copula.line_invert(self.knots, scores[:, 0])[:, None]

    def dump(self) -> dict[str, Any]:
        assert self.knots is not None
        return {"knots": self.knots}
