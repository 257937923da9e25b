"""Kernels that are narrower by a few standard errors, from which observations are predicted.

No mixture is more peaked than its kernel. So if the truth is the kernel itself, or a few copies of
it, all futures would otherwise lie on one side of it. Any other truth is still within reach: its
mixing distribution just spreads a little more.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from finetti._mixture._families import Normal
from finetti._mixture._kernels import FINE, Cuts, Kernel, moments_of
from finetti._sample import Atoms
from finetti._types import Array

# For each size, the share by which an observation's precision rises.
Gain = Callable[[Any], Any]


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


class _NarrowCounts(Kernel):
    """Each law is tilted by a quadratic that, to first order, keeps its total and its mean."""

    discrete = True

    def __init__(self, kernel: Kernel, gain: Gain) -> None:
        super().__init__(kernel.grid)
        self._kernel, self._gain = kernel, gain
        self._totals: dict[float, Array] = {}
        self._cells = lru_cache(maxsize=1)(self._tabulated)

    def log_densities(self, rows: Array) -> Array:
        """Rows of several sizes are normalised to first order alone, which is enough to fit."""
        x, sizes = rows[:, :1], rows[:, 1:]
        logs = self._kernel.log_densities(rows) + self._tilt(x, sizes)
        return logs - np.log(self._total(sizes[0, 0])) if np.ptp(sizes) == 0 else logs

    def densities(self, x: Array, size: float) -> Array:
        factors = np.exp(self._tilt(x[:, None], size)) / self._total(size)
        return np.asarray(self._kernel.densities(x, size) * factors)

    def cdfs(self, x: Array, size: float) -> Array:
        cuts, _, masses = self._cells(size)
        levels = np.vstack([np.zeros(len(self.grid)), masses.cumsum(axis=0)])
        places = np.interp(np.floor(x), cuts, np.arange(len(cuts)))
        cell = places.astype(np.int64).clip(max=len(masses) - 1)
        return np.asarray(levels[cell] + (places - cell)[:, None] * masses[cell])

    def moments(self, size: float) -> tuple[Array, Array]:
        return moments_of(*self._cells(size)[1:])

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

    def _tabulated(self, size: float) -> tuple[Array, Array, Array]:
        """The cuts, the middle of each cell between them, and its mass under each point."""
        cuts = self.cuts(size, FINE)
        middles = (cuts[:-1, None] + 1 + cuts[1:, None]) / 2
        if cuts[-1] - cuts[0] == len(middles):
            masses = self._kernel.densities(cuts[1:], size)
        else:
            masses = np.diff(self._kernel.ladder(size, FINE)[1]).T
        masses = masses * np.exp(self._tilt(middles, size))
        self._totals[size] = masses.sum(axis=0)
        return cuts, middles, masses / self._totals[size]

    def _total(self, size: float) -> Array:
        if size not in self._totals:
            self._cells(size)
        return self._totals[size]
