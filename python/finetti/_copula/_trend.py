"""The linear part of the responses, which a local rule would learn only slowly."""

from typing import NamedTuple, Self

import numpy as np

from finetti._types import Array

# With fewer rows than this for each coefficient, residuals understate the errors on new rows.
_ROWS_PER_COEFFICIENT = 10
# Leaves a response that is exactly linear some spread.
_SHRINKAGE = 1 - 1e-6
# These bounds keep every product finite.
_FARTHEST, _WIDEST = 1e6, 1e280


class Trend(NamedTuple):
    """Each column's least-squares slopes on those before it."""

    # The middle of each column's range, and half of its length.
    centre: Array
    reach: Array
    # Column j has column j's change over each earlier column's reach.
    slopes: Array

    @classmethod
    def flat(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns), np.zeros((columns, columns)))

    @classmethod
    def of(cls, rows: Array, covariates: int) -> Self:
        """A response gets slopes only if they lower its absolute errors by more than chance would.

        That is Schwarz's criterion under Laplace's law, which outliers do not sway.
        """
        (count, width), low, high = rows.shape, rows.min(axis=0) / 2, rows.max(axis=0) / 2
        trend = cls(low + high, np.where(high > low, high - low, 1), np.zeros((width, width)))
        scaled = trend._scaled(rows)
        scaled -= scaled.mean(axis=0)
        for index in range(max(1, covariates), min(width, count // _ROWS_PER_COEFFICIENT)):
            X, y = scaled[:, :index], scaled[:, index]
            slopes = np.linalg.lstsq(X, y, rcond=1e-8)[0] * _SHRINKAGE
            before, after = (np.abs(each - np.median(each)).sum() for each in (y, y - X @ slopes))
            if after * count ** (index / (2 * count)) < before and trend.reach[index] < _WIDEST:
                trend.slopes[:index, index] = slopes * trend.reach[index]
        return trend

    def removed(self, rows: Array) -> Array:
        return rows - self._scaled(rows) @ self.slopes if self.slopes.any() else rows

    def restored(self, residuals: Array) -> Array:
        rows = residuals.copy()
        for index in np.flatnonzero(self.slopes.any(axis=0)):
            rows[:, index] += self._scaled(rows) @ self.slopes[:, index]
        return rows

    @np.errstate(over="ignore")
    def _scaled(self, rows: Array) -> Array:
        return np.asarray(((rows - self.centre) / self.reach).clip(-_FARTHEST, _FARTHEST))
