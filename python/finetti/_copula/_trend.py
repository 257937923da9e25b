"""The linear part of the responses, which a local rule would learn only slowly."""

from typing import NamedTuple, Self

import numpy as np

from finetti._types import Array

# With fewer rows than this for each coefficient, residuals understate the errors on new rows.
_ROWS_PER_COEFFICIENT = 10
# Leaves a response that is exactly linear some spread.
_SHRINKAGE = 1 - 1e-6


class Trend(NamedTuple):
    """Each column's least-squares slopes on those before it. It is flat beyond the data's range."""

    low: Array
    high: Array
    # Column j has column j's change over each earlier column's whole range.
    slopes: Array

    @classmethod
    def flat(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns), np.zeros((columns, columns)))

    @classmethod
    def of(cls, rows: Array, covariates: int) -> Self:
        """A response gets slopes only if they lower its absolute errors by more than chance would.

        That is Schwarz's criterion under Laplace's law, which outliers do not sway.
        """
        count, width = rows.shape
        trend = cls(rows.min(axis=0), rows.max(axis=0), np.zeros((width, width)))
        shares = trend._shares(rows)
        shares -= shares.mean(axis=0)
        for index in range(max(1, covariates), min(width, count // _ROWS_PER_COEFFICIENT)):
            X, y = shares[:, :index], shares[:, index]
            slopes = np.linalg.lstsq(X, y, rcond=1e-8)[0] * _SHRINKAGE
            before, after = (np.abs(each - np.median(each)).sum() for each in (y, y - X @ slopes))
            if after * count ** (index / (2 * count)) < before and trend._ranges[index] < 1e290:
                trend.slopes[:index, index] = slopes * trend._ranges[index]
        return trend

    def removed(self, rows: Array) -> Array:
        return rows - self._shares(rows) @ self.slopes if self.slopes.any() else rows

    def restored(self, residuals: Array) -> Array:
        rows = residuals.copy()
        for index in np.flatnonzero(self.slopes.any(axis=0)):
            rows[:, index] += self._shares(rows) @ self.slopes[:, index]
        return rows

    @property
    @np.errstate(over="ignore")
    def _ranges(self) -> Array:
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def _shares(self, rows: Array) -> Array:
        """How far along its column's range each entry lies."""
        return (rows.clip(self.low, self.high) / 2 - self.low / 2) / (self._ranges / 2)
