"""Targets of a response at given covariates."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from finetti import _inputs
from finetti._arguments import show
from finetti._copula._laws import RowLaws
from finetti._posterior import Layout
from finetti._predictive import Predictive
from finetti._recursive import Density, MeanResponse
from finetti._recursive._targets import _rows, matched, row_axis
from finetti._targets import Cdf, Quantile, Schema, Target
from finetti._types import Array, Labels

_GRID_POINTS, _SHOWN_ROWS = 96, 50


@dataclass(frozen=True, eq=False)
class Conditional(Target):
    """A `Quantile`, `Cdf` or `Density` of the response, at each row of `X`.

    The rows are the first axis of the result. For the mean, use `MeanResponse(X)`.
    """

    target: Quantile | Cdf | Density
    X: ArrayLike
    _table: _inputs.Table = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.target, Quantile | Cdf | Density):
            raise TypeError(
                f"target must be Quantile(q), Cdf(grid) or Density(grid), got {show(self.target)}; "
                "for the mean, use MeanResponse(X)"
            )
        object.__setattr__(self, "_table", _rows("X", self.X))

    def _at(self, names: Labels | None, width: int) -> Array:
        return matched("X", self._table, names, width)

    def _along(self, rows: Array, names: Labels | None, laws: RowLaws) -> tuple[Array, Layout]:
        """The levels or the responses that the target asks for, and the result's layout."""
        target = self.target
        if isinstance(target, Cdf | Density) and target.grid is None:
            low, high = laws.interval(0.998)
            target = replace(target, grid=np.linspace(low.min(), high.max(), _GRID_POINTS))
        points: Array | None
        if isinstance(target, Density):
            points, layout = target._line(np.empty(0))
        else:
            points = target._levels if isinstance(target, Quantile) else target._points
            layout = target._plan(Schema(1, None, no_marginal)).layout
        assert points is not None
        axes = (row_axis(rows, names), *layout.axes)
        return points.reshape(-1), replace(layout, axes=axes, steps=False)


def typical_rows(X: Array) -> MeanResponse:
    """The mean response along a single covariate, or else at the first rows."""
    if X.shape[1] > 1:
        return MeanResponse(X[:_SHOWN_ROWS])
    return MeanResponse(
        np.unique(np.quantile(X, np.linspace(0.01, 0.99, _SHOWN_ROWS), method="nearest"))
    )


def no_marginal(_: int) -> Predictive:
    raise AssertionError("a target with a grid needs no marginal")
