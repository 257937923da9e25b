"""Targets for rules whose limit has a density."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from finetti import _arguments, _core, _inputs
from finetti._arguments import show
from finetti._posterior import UNBOUNDED, Axis, Layout
from finetti._targets import Target
from finetti._types import Array, Labels


@dataclass(frozen=True, eq=False)
class Density(Target):
    """The density at each point of `grid`, or the probability there if the law is discrete.

    Without a grid, it takes 200 points that span the prediction. In several dimensions `grid` is a
    table with a row for each point.
    """

    grid: ArrayLike | None = None
    _table: _inputs.Table | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        table = None if self.grid is None else _rows("grid", self.grid)
        object.__setattr__(self, "_table", table)

    def _line(self, default: Array) -> tuple[Array, Layout]:
        """The points on a line, and their layout."""
        points = default if self._table is None else _inputs.column("grid", self._table.rows)
        if np.isscalar(self.grid):
            return points, Layout(f"density {points[0]:g}", bounds=(0.0, np.inf))
        axis = Axis("x", tuple(points.tolist()), continuous=True)
        return points, Layout("density", (axis,), (0.0, np.inf))


@dataclass(frozen=True, eq=False)
class Modes(Target):
    """The number of the density's local maxima, or with `locate`, where they are.

    Args:
        grid: Where to look. By default that is 400 points, which leave out 0.1% of the prediction
            on each side.
        locate: "highest" for the place of the highest mode, or some points for the place of the
            mode that is nearest to each.
        mass: A peak is a mode only if it holds more than this probability above the dip that parts
            it from a higher one. By default that is 0, unless the result's notes say otherwise.
    """

    grid: ArrayLike | None = None
    locate: ArrayLike | str | None = None
    mass: float | None = None
    _points: Array | None = field(init=False, repr=False)
    _near: Array | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        points = None if self.grid is None else np.unique(_inputs.column("grid", self.grid))
        if points is not None and len(points) < 3:
            raise ValueError(f"grid must hold at least 3 distinct points, got {len(points)}")
        if isinstance(self.locate, str) and self.locate != "highest":
            raise ValueError(f"locate must be 'highest' or some points, got {show(self.locate)}")
        if self.mass is not None:
            _arguments.real("mass", self.mass, 0.0, 1.0)
        near = None
        if not (self.locate is None or isinstance(self.locate, str)):
            near = _inputs.column("locate", _rows("locate", self.locate).rows)
        object.__setattr__(self, "_points", points)
        object.__setattr__(self, "_near", near)

    def _layout(self) -> Layout:
        if self.locate is None:
            return Layout("modes", bounds=(1.0, np.inf))
        if self._near is None or np.isscalar(self.locate):
            return Layout("mode")
        return Layout("mode", (Axis("near", tuple(self._near.tolist())),))

    def _read(self, points: Array, density: Array, discrete: bool, ripple: float = 0.0) -> Array:
        """A row of numbers for each row of `density`. An end of the grid can be a mode."""
        widths = np.ones(len(points)) if discrete or len(points) < 2 else np.gradient(points)
        masses = np.empty(density.shape)
        _core.copula.peak_masses(np.ascontiguousarray(density), widths, masses)
        peaks = masses > (ripple if self.mass is None else self.mass)
        if self.locate is None:
            return np.asarray(peaks.sum(axis=1, keepdims=True), dtype=np.float64)
        chosen = density.argmax(axis=1)[:, None]
        if self._near is not None:
            distances = (np.where(peaks, np.abs(points - near), np.inf) for near in self._near)
            chosen = np.column_stack([distance.argmin(axis=1) for distance in distances])
        return points[chosen] if discrete else _summit(points, density, chosen)


@dataclass(frozen=True, eq=False)
class MeanResponse(Target):
    """The mean outcome at each row of `X`. For two classes, that is the second one's probability.

    For the law of a new outcome, use `predictive(X)`.
    """

    X: ArrayLike
    _table: _inputs.Table = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_table", _rows("X", self.X))

    def _at(
        self, names: Labels | None, width: int, bounds: tuple[float, float] = UNBOUNDED
    ) -> tuple[Array, Layout]:
        """The rows, with their columns as they were fitted, and their layout."""
        rows = matched("X", self._table, names, width)
        return rows, Layout("mean response", (row_axis(rows, names),), bounds)


def matched(name: str, table: _inputs.Table, names: Labels | None, width: int) -> Array:
    """A table's rows with the `width` columns of an earlier one, by name if both have names."""
    rows = table.rows
    if table.names and names and max(len(names), len(table.names)) > 1:
        rows = rows[:, _inputs.align(f"the columns of {name}", table.names, names)]
    if rows.shape[1] != width:
        hint = "; write one row as [[...]]" if rows.shape == (width, 1) else ""
        raise ValueError(f"{name} must have {width} column(s), got shape {rows.shape}{hint}")
    return np.ascontiguousarray(rows)


def row_axis(rows: Array, names: Labels | None) -> Axis:
    """A curve along the only column that varies, or else numbered rows."""
    varying = np.flatnonzero(np.ptp(rows, axis=0) > 0) if rows.shape[1] > 1 else [0]
    if len(varying) != 1 or len(np.unique(rows[:, varying[0]])) < len(rows):
        return Axis("row", tuple(range(len(rows))))
    name = str(names[varying[0]]) if names else "x"
    return Axis(name, tuple(rows[:, varying[0]].tolist()), continuous=True)


def _rows(name: str, given: object) -> _inputs.Table:
    table = _inputs.table(name, given)
    if len(table.rows) == 0:
        raise ValueError(f"{name} must hold at least one point")
    return table


def _summit(points: Array, density: Array, chosen: Array) -> Array:
    """The top of the parabola through each chosen point and its neighbours."""
    index = chosen.astype(np.int64)
    inner = index.clip(1, len(points) - 2)
    x0, x1, x2 = (points[inner + shift] for shift in (-1, 0, 1))
    y0, y1, y2 = (np.take_along_axis(density, inner + shift, axis=1) for shift in (-1, 0, 1))
    rise, fall = (y1 - y0) / (x1 - x0), (y1 - y2) / (x2 - x1)
    share = np.divide(rise, rise + fall, out=np.full(rise.shape, 0.5), where=rise + fall > 0)
    return np.where(inner == index, (x0 + x1 + share * (x2 - x0)) / 2, points[index])
