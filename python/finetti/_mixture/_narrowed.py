"""Kernels that are narrower by a few standard errors, from which observations are predicted.

No mixture is more peaked than its kernel. So if the truth is the kernel itself, or a few copies of
it, all futures would otherwise lie on one side of it. Any other truth is still within reach: its
mixing distribution just spreads a little more.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from finetti._mixture._families import Normal
from finetti._mixture._kernels import Cuts, Kernel, moments_of
from finetti._sample import Atoms
from finetti._types import Array

# For each size, the share by which an observation's precision rises.
Gain = Callable[[Any], Any]

_CELLS = Cuts(1 / 64, 1024)
# The most numbers that are kept in one kernel's tables.
_KEPT = 2**24


def narrowed(kernel: Kernel, data: Atoms) -> Kernel:
    """A user's continuous kernel is left as it is."""
    sizes, normal = data.rows[:, 1], isinstance(kernel, Normal)
    best, exponent = (sizes.min(), -2) if normal else (sizes.max(), 1)
    # The most precise observations tell the most about the parameters' spread.
    information = data.each_count() @ (sizes / best) ** (2 * exponent)

    @np.errstate(over="ignore")
    def gain(size: Any) -> Any:
        """The same variance of the parameter for every size: about four standard errors of it."""
        return np.minimum(0.3, 6 / math.sqrt(information) * np.divide(size, best) ** exponent)

    if normal:
        return _NarrowNormal(kernel.grid, gain)
    return _NarrowCounts(kernel, gain) if kernel.discrete else kernel


class _NarrowNormal(Normal):
    def __init__(self, grid: Array, gain: Gain) -> None:
        super().__init__(grid)
        self._gain = gain

    def scale(self, size: Any) -> Any:
        return size / np.sqrt(1 + self._gain(size))


class _Table(NamedTuple):
    cuts: Array
    # A row for each cut, with each point's cdf there.
    levels: Array
    # What each point's tilted law summed to.
    totals: Array


class _NarrowCounts(Kernel):
    """Each law is tilted by a quadratic that, to first order, keeps its total and its mean."""

    discrete = True

    def __init__(self, kernel: Kernel, gain: Gain) -> None:
        super().__init__(kernel.grid)
        self._kernel, self._gain = kernel, gain
        self._tables: dict[float, _Table] = {}

    def log_densities(self, rows: Array) -> Array:
        """Rows of several sizes are normalised to first order alone, which is enough to fit."""
        x, sizes = rows[:, :1], rows[:, 1:]
        logs = self._kernel.log_densities(rows) + self._tilt(x, sizes)
        return logs - np.log(self._table(sizes[0, 0]).totals) if np.ptp(sizes) == 0 else logs

    def densities(self, x: Array, size: float) -> Array:
        factors = np.exp(self._tilt(x[:, None], size)) / self._table(size).totals
        return np.asarray(self._kernel.densities(x, size) * factors)

    def cdfs(self, x: Array, size: float) -> Array:
        cuts, levels, _ = self._table(size)
        rest, cell = np.modf(np.interp(np.floor(x), cuts, np.arange(len(cuts))))
        below, above = (levels.take(cell.astype(np.int64) + up, 0, mode="clip") for up in (0, 1))
        return np.asarray(below + rest[:, None] * (above - below))

    def moments(self, size: float) -> tuple[Array, Array]:
        cuts, levels, _ = self._table(size)
        return moments_of(_middles(cuts)[:, None], np.diff(levels, axis=0))

    def cuts(self, size: float, fineness: Cuts) -> Array:
        return self._kernel.cuts(size, fineness)

    def bins(self, data: Atoms) -> Atoms:
        return self._kernel.bins(data)

    @np.errstate(all="ignore")
    def _tilt(self, x: Array, size: Any) -> Array:
        means, variances = self._kernel.moments(size)
        quadratic = (x - means) * (x - means - self._kernel.lean) / variances - 1
        # A point without spread stays as it is, and no count becomes impossible.
        return np.asarray(np.nan_to_num(-self._gain(size) / 2 * quadratic).clip(-10, 10))

    def _table(self, size: float) -> _Table:
        if size in self._tables:
            return self._tables[size]
        cuts = self.cuts(size, _CELLS)
        middles = _middles(cuts)
        masses = self._kernel.densities(np.floor(middles), size)
        if np.any(middles % 1):
            masses = (masses + self._kernel.densities(np.ceil(middles), size)) / 2
        masses *= np.diff(cuts)[:, None] * np.exp(self._tilt(middles[:, None], size))
        levels = np.vstack([np.zeros(len(self.grid)), masses.cumsum(axis=0)])
        table = _Table(cuts, levels / levels[-1], levels[-1].copy())
        if len(self._tables) * _CELLS.most * len(self.grid) < _KEPT:
            self._tables[size] = table
        return table


def _middles(cuts: Array) -> Array:
    """The mean of the whole numbers above each cut, up to the next."""
    return (cuts[:-1] + 1 + cuts[1:]) / 2
