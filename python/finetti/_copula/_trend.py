"""The linear part of a response, which a local rule would learn only slowly."""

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
    """The last column's least-squares slopes on the others. With no slopes, it is flat."""

    # The middle of each covariate's range, half of its length, and the response's change over that.
    centre: Array = np.empty(0)
    reach: Array = np.empty(0)
    slopes: Array = np.empty(0)

    @classmethod
    def of(cls, rows: Array) -> Self:
        """It is flat unless slopes lower the absolute errors by more than chance would.

        That is Schwarz's criterion under Laplace's law, which outliers do not sway.
        """
        (count, width), low, high = rows.shape, rows.min(axis=0) / 2, rows.max(axis=0) / 2
        centre, reach = low + high, np.where(high > low, high - low, 1)
        if count < _ROWS_PER_COEFFICIENT * width or reach[-1] > _WIDEST:
            return cls()
        scaled = (rows - centre) / reach
        scaled -= scaled.mean(axis=0)
        X, y = scaled[:, :-1], scaled[:, -1]
        slopes = np.linalg.lstsq(X, y, rcond=1e-8)[0] * _SHRINKAGE
        before, after = (np.abs(each - np.median(each)).sum() for each in (y, y - X @ slopes))
        if after * count ** (len(slopes) / (2 * count)) >= before:
            return cls()
        return cls(centre[:-1], reach[:-1], slopes * reach[-1])

    @np.errstate(over="ignore")
    def at(self, rows: Array) -> Array:
        scaled = (rows[:, : len(self.slopes)] - self.centre) / self.reach
        return np.asarray(scaled.clip(-_FARTHEST, _FARTHEST) @ self.slopes)

    def removed(self, rows: Array) -> Array:
        if len(self.slopes) == 0:
            return rows
        return np.column_stack([rows[:, :-1], rows[:, -1] - self.at(rows)])
