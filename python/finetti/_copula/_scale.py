"""The map between the data's scale and the standard one, on which the rules work."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from finetti._types import Array

# A normal first prediction cannot learn from values further out than this many deviations.
_FARTHEST = 6.0
_LARGEST = 1e100
_KNOWN_SCORES = np.linspace(-4, 4, 17)


class Scale(NamedTuple):
    """Each field has one number for each column."""

    centre: Array
    width: Array
    # Where `bend` is positive, (y − pivot)/bend goes through arcsinh before it is standardised.
    pivot: Array
    bend: Array
    # Where positive, values count as rounded to this, and are spread evenly over that range.
    resolution: Array

    @classmethod
    def standard(cls, columns: int) -> Self:
        zeros = np.zeros(columns)
        return cls(zeros, zeros + 1, zeros, zeros, zeros)

    @classmethod
    def of(cls, rows: Array, tame: bool = False) -> Self:
        """With `tame`, it bends the columns whose tails are long."""
        fields = np.array([(*_standardiser(column, tame), 0.0) for column in rows.T])
        return cls(*fields.T)

    def part(self, columns: slice) -> Self:
        return type(self)(*(field[columns] for field in self))

    def notes(self) -> tuple[str, ...]:
        units = ", ".join(f"{unit:.3g}" for unit in self.resolution if unit)
        return (f"The data have many ties, and were taken as rounded to {units}.",) if units else ()

    @np.errstate(over="ignore")
    def forward(self, rows: Array) -> Array:
        if self.bend.any():
            rows = np.where(self.bend > 0, np.arcsinh(self._bent(rows)), rows)
        return np.ascontiguousarray(((rows - self.centre) / self.width).clip(-_LARGEST, _LARGEST))

    @np.errstate(over="ignore")
    def backward(self, standard: Array) -> Array:
        rows = self.centre + self.width * standard
        if not self.bend.any():
            return rows
        bent = (self.pivot + self.bend * np.sinh(rows.clip(-600, 600))).clip(-1e300, 1e300)
        return np.where(self.bend > 0, bent, rows)

    def log_slope(self, rows: Array) -> Array:
        """The log derivative of `forward`, at each entry."""
        slope = np.broadcast_to(-np.log(self.width), rows.shape)
        if not self.bend.any():
            return slope
        unit = np.where(self.bend > 0, self.bend, 1)
        stretch = np.log(np.hypot(1, self._bent(rows))) + np.log(unit)
        return np.asarray(slope - np.where(self.bend > 0, stretch, 0))

    def log_first(self, rows: Array) -> Array:
        """The log density of each entry under the first prediction."""
        return self.log_slope(rows) - (self.forward(rows) ** 2 + math.log(2 * math.pi)) / 2

    @np.errstate(over="ignore")
    def _bent(self, rows: Array) -> Array:
        return ((rows - self.pivot) / np.where(self.bend > 0, self.bend, 1)).clip(-1e300, 1e300)


class Ranks(NamedTuple):
    """Maps covariates to their normal scores, for which a Gaussian copula's kernels are made."""

    # For each covariate, a row of some of its values and a row of their scores.
    tables: tuple[Array, ...] = ()

    @classmethod
    def of(cls, X: Array) -> Self:
        from scipy.special import ndtr, ndtri

        tables = []
        for column in np.sort(X, axis=0).T:
            values = np.unique(np.quantile(column, ndtr(_KNOWN_SCORES), method="nearest"))
            middles = column.searchsorted(values) + column.searchsorted(values, "right")
            tables.append(np.stack([values, ndtri(middles / (2 * len(column)))]))
        return cls(tuple(tables))

    def forward(self, standard: Array) -> Array:
        """Replaces the first columns of these standard rows."""
        rows = standard.copy()
        for index, (values, scores) in enumerate(self.tables):
            rows[:, index] = np.interp(rows[:, index], values, scores)
        return rows


def resolutions(rows: Array, wanted: Iterable[bool]) -> Array:
    """The unit that each `wanted` column seems rounded to, or 0."""
    pairs = zip(rows.T, wanted, strict=True)
    return np.array([_resolution(column) if each else 0.0 for column, each in pairs])


def spread(rows: Array, units: Array, seen: int) -> Array:
    """Undoes rounding to these `units`, at random but with a seed that is set by `seen`."""
    if not units.any():
        return rows
    return rows + units * (np.random.default_rng(seen).random(rows.shape) - 0.5)


def _moments(column: Array) -> tuple[float, float]:
    """The mean and the population deviation, without overflow. A constant gets deviation 1."""
    low, high = column.min(), column.max()
    if low == high:
        return low, 1.0
    size = max(-low, high)
    scaled = column / size
    return size * scaled.mean(), max(size * scaled.std(), math.ulp(0))


def _standardiser(column: Array, tame: bool) -> tuple[float, float, float, float]:
    centre, width = _moments(column)
    if tame:
        low, pivot, high = np.quantile(column, [0.25, 0.5, 0.75])
        bend = (high - low) / 1.349
        farthest = max(column.max() - centre, centre - column.min()) / width
        if bend > 0 and (farthest > _FARTHEST or width / 3 > bend):
            with np.errstate(over="ignore"):
                return (
                    *_moments(np.arcsinh(((column - pivot) / bend).clip(-1e300, 1e300))),
                    pivot,
                    bend,
                )
    return centre, width, 0.0, 0.0


def _resolution(column: Array) -> float:
    """The unit that a column seems rounded to, or 0 if its ties are too few to matter."""
    values, counts = np.unique(column, return_counts=True)
    many = len(values) <= 0.9 * len(column) or counts.max() >= max(4, len(column) / 100)
    if len(values) == 1 or not many:
        return 0.0
    gaps = np.diff(values)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return float(min(np.median(np.repeat(nearest, counts - 1)), np.median(gaps)))
