"""Targets: what to learn about the population. The core computes them from their readings."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _inputs
from finetti._arguments import listing, show
from finetti._posterior import UNBOUNDED, Axis, Layout, Part, refuse_nan
from finetti._predictive import Predictive
from finetti._types import Array, Indices, Labels

_GRID_POINTS = 200
_MOST_PREDICTORS = 200


class Reading(NamedTuple):
    """One request to the core. Its points ascend."""

    kind: str
    columns: Sequence[int]
    points: Sequence[float] = ()


@dataclass(frozen=True)
class Schema:
    """What a rule's observations look like to a target."""

    width: int
    names: Labels | None
    marginal: Callable[[int], Predictive]
    # An urn of colours keeps their numbers in a first column that users do not see.
    colours: Labels | None = None

    def labels(self) -> Labels:
        return self.names or tuple(range(self.width))

    def index(self, argument: str, column: Hashable) -> int:
        """The position of a column that is given by name or, failing that, by position."""
        labels = self.labels()
        if not isinstance(column, Hashable):
            raise TypeError(f"{argument} must name one column, got {show(column)}")
        if column in labels:
            return labels.index(column)
        if isinstance(column, int | np.integer) and -self.width <= column < self.width:
            return int(column) % self.width
        raise ValueError(f"{argument} must be one of {listing(labels)}, got {show(column)}")

    def select(self, argument: str, column: object) -> tuple[list[int], tuple[Axis, ...]]:
        """The positions of one column, a list of them or all, and the axis that they make."""
        if column is None:
            indices = list(range(self.width))
        elif isinstance(column, tuple) and column not in self.labels():
            return self.select(argument, list(column))
        elif isinstance(column, Hashable) and not isinstance(column, range):
            return [self.index(argument, column)], ()
        else:
            indices = [self.index(argument, each) for each in np.asarray(column, dtype=object).flat]
        if not indices:
            raise ValueError(f"{argument} must name at least one column")
        axis = Axis("column", tuple(self.labels()[index] for index in indices))
        return indices, () if column is None and self.width == 1 else (axis,)

    def stored(self, *indices: int) -> list[int]:
        return [index + (self.colours is not None) for index in indices]


@dataclass(frozen=True)
class Plan:
    """A target's readings, and how their numbers become its draws."""

    layout: Layout
    readings: list[Reading]
    width: int
    # Where each of the target's numbers is among the readings', unless they are in order.
    take: Indices | None = None
    undefined: str = "the values are too large; rescale the data, or use a less vague prior"

    def arrange(self, numbers: Array) -> Array:
        """Gives the last axis the target's shape."""
        numbers = numbers if self.take is None else numbers[..., self.take]
        return numbers.reshape(numbers.shape[:-1] + self.layout.shape)

    def part(self, numbers: Array, normal: tuple[Array, Array] | None = None) -> Part:
        refuse_nan(numbers, f"the {self.layout.name} is undefined", self.undefined)
        if normal is not None:
            normal = self.arrange(normal[0]), self.arrange(normal[1])
        return Part(self.arrange(numbers), self.layout, normal)


class Target:
    """A number or a curve that describes the population."""

    def _plan(self, schema: Schema) -> Plan:
        raise NotImplementedError


@dataclass(frozen=True)
class Mean(Target):
    """The mean of one `column`, of a list of them, or of each."""

    column: object = None

    def _plan(self, schema: Schema) -> Plan:
        return _each_column("mean", schema, self.column)


@dataclass(frozen=True)
class Variance(Target):
    """The population variance of one `column`, of a list of them, or of each."""

    column: object = None

    def _plan(self, schema: Schema) -> Plan:
        return _each_column("variance", schema, self.column)


@dataclass(frozen=True, eq=False)
class Quantile(Target):
    """The smallest value with a share `q` of the population at or below it. `q` may be a list."""

    q: ArrayLike
    column: object = None
    _levels: Array = field(init=False, repr=False)

    def __post_init__(self) -> None:
        levels = _curve_points("q", self.q)
        _arguments.fraction("q", levels.min())
        _arguments.fraction("q", levels.max())
        object.__setattr__(self, "_levels", levels)

    def _plan(self, schema: Schema) -> Plan:
        return _curve("quantile", "q", self._levels, schema, self.column)


@dataclass(frozen=True, eq=False)
class Cdf(Target):
    """The share of the population at or below each point of `grid`.

    Without a grid, it takes the values that a column can have or, if those are many, 200 of its
    predicted quantiles.
    """

    grid: ArrayLike | None = None
    column: object = None
    _points: Array | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        points = None if self.grid is None else _curve_points("grid", self.grid)
        object.__setattr__(self, "_points", points)

    def _plan(self, schema: Schema) -> Plan:
        points = self._points
        if points is None:
            indices, _ = schema.select("column", self.column)
            grids = [schema.marginal(index)._grid(_GRID_POINTS) for index in indices]
            points = np.unique(np.concatenate(grids))
        return _curve("cdf", "x", points, schema, self.column)


@dataclass(frozen=True)
class Ratio(Target):
    """One column's mean over another's, such as clicks per view where each row is a user."""

    numerator: Hashable
    denominator: Hashable

    def _plan(self, schema: Schema) -> Plan:
        top = schema.index("numerator", self.numerator)
        bottom = schema.index("denominator", self.denominator)
        reading = Reading("ratio", schema.stored(top, bottom))
        return Plan(Layout("ratio"), [reading], 1, undefined="both columns are all zero there")


@dataclass(frozen=True)
class Correlation(Target):
    """Pearson's correlation of two columns.

    Without names, it is that of a table's two columns, or the matrix of a wider table's.
    """

    first: Hashable = None
    second: Hashable = None

    def _plan(self, schema: Schema) -> Plan:
        undefined = "a column is constant there; leave it out, or fit more data"
        if self.first is None and self.second is None and schema.width > 2:
            rows, columns = np.tril_indices(schema.width)
            take = np.empty((schema.width, schema.width), dtype=np.int64)
            take[rows, columns] = take[columns, rows] = np.arange(len(rows))
            pairs = zip(rows.tolist(), columns.tolist(), strict=True)
            readings = [Reading("correlation", pair) for pair in pairs]
            axes = Axis("column", schema.labels()), Axis("with", schema.labels())
            layout = Layout("correlation", axes, (-1.0, 1.0))
            return Plan(layout, readings, len(rows), take.ravel(), undefined)
        pair = [0, 1]
        if self.first is not None or self.second is not None:
            pair = [schema.index("first", self.first), schema.index("second", self.second)]
        layout = Layout("correlation", bounds=(-1.0, 1.0))
        return Plan(layout, [Reading("correlation", pair)], 1, undefined=undefined)


@dataclass(frozen=True)
class LeastSquares(Target):
    """The population's least-squares coefficients for `response`, with the intercept first.

    The `predictors` are all other columns unless listed. Nothing assumes a linear truth or equal
    variances.
    """

    response: Hashable
    predictors: Sequence[Hashable] | None = None
    intercept: bool = True

    def _plan(self, schema: Schema) -> Plan:
        response = schema.index("response", self.response)
        predictors, _ = schema.select("predictors", self.predictors)
        if self.predictors is None:
            predictors.remove(response)
        if len(predictors) > _MOST_PREDICTORS:
            raise ValueError(
                f"LeastSquares takes at most {_MOST_PREDICTORS} predictors, got {len(predictors)}"
            )
        labels = tuple(schema.labels()[index] for index in predictors)
        kind = "through_origin"
        if _arguments.flag("intercept", self.intercept):
            kind, labels = "least_squares", ("intercept", *labels)
        return Plan(
            Layout("coefficient", (Axis("term", labels),)),
            [Reading(kind, [*predictors, response])],
            len(labels),
            undefined="a predictor is constant or collinear with others there; leave it out of "
            "predictors=, or fit more rows",
        )


@dataclass(frozen=True)
class Shares(Target):
    """The share of each colour of an urn."""

    def _plan(self, schema: Schema) -> Plan:
        assert schema.colours is not None
        count = len(schema.colours)
        layout = Layout("share", (Axis("colour", schema.colours),), (0.0, 1.0))
        return Plan(layout, [Reading("shares", [count])], count)


@dataclass(frozen=True)
class Parameters(Target):
    """What the observations' law depends on: a rate, coefficients, components, or an `estimate`.

    At a horizon a conjugate rule's are the finite population's: its mean, its inverse, or its
    variance.
    """


@dataclass(frozen=True)
class Hyperparameters(Target):
    """A rule's concentrations, discounts and other settings, whether given or learned."""


@dataclass(frozen=True)
class Statistic(Target):
    """`f(values, weights)`, called once for each future on the calling thread.

    The weights sum to one. For a single column the values are distinct and ascending, for an urn
    of colours they are all its labels in order, and for a table they are its rows, or the chosen
    `column`s of them. `f` returns a number, an array of a fixed shape, or a dict of numbers.
    """

    f: Callable[[NDArray[Any], Array], object]
    column: object = None

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise TypeError(f"f must be a function of (values, weights), got {show(self.f)}")
        if not _takes_weights(self.f):
            raise TypeError(
                "f must take the values and then their weights, which are all that differs between "
                "futures; write it like lambda x, w: np.average(x, weights=w)"
            )


COLUMN_TARGETS: tuple[type[Target], ...] = (Mean, Variance, Quantile, Cdf, Statistic)
TABLE_TARGETS: tuple[type[Target], ...] = (Ratio, Correlation, LeastSquares)


def _takes_weights(f: Callable[..., object]) -> bool:
    try:
        names = list(inspect.signature(f).bind("values", "weights").arguments)
    except TypeError:
        return False
    except ValueError:
        # A compiled function may have no signature.
        return True
    return "axis" not in names


def _each_column(kind: str, schema: Schema, column: object) -> Plan:
    indices, axes = schema.select("column", column)
    layout = Layout(kind, axes, (0.0, np.inf) if kind == "variance" else UNBOUNDED)
    return Plan(layout, [Reading(kind, schema.stored(i)) for i in indices], len(indices))


def _curve_points(name: str, given: object) -> Array:
    points = _inputs.points(name, given)
    if points.ndim > 1:
        points = _inputs.column(name, points)
    if points.size == 0:
        raise ValueError(f"{name} must hold at least one number")
    return points


def _curve(kind: str, axis: str, points: Array, schema: Schema, column: object) -> Plan:
    indices, axes = schema.select("column", column)
    ascending, take = points.reshape(-1), None
    if (ascending[1:] < ascending[:-1]).any():
        ascending, ranks = np.unique(ascending, return_inverse=True)
        take = (np.arange(len(indices))[:, None] * len(ascending) + ranks).ravel()
    name = kind if points.ndim else f"{kind} {points:g}"
    if points.ndim:
        axes += (Axis(axis, tuple(points.tolist()), continuous=True),)
    readings = [Reading(kind, schema.stored(index), ascending.tolist()) for index in indices]
    layout = Layout(name, axes)
    if kind == "cdf":
        layout = Layout(name, axes, (0.0, 1.0), even_band=True, steps=True)
    return Plan(layout, readings, len(indices) * len(ascending), take)
