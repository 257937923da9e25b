"""Kernels: the law of an observation at each point of a grid.

An observation is a row of a value and its size: a normal's scale, a count's exposure, or its
trials. Results have a row for each value and a column for each point.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from finetti._engine import allocate
from finetti._sample import Atoms
from finetti._types import Array, Labels

MOST_POINTS = 4000
FEWER_POINTS = "use a grid with fewer points"
# A normal score beyond which lies 1e-10 of a law.
REACH = 6.4


class Cuts(NamedTuple):
    """How finely to cut the sample space: in kernel widths, unless that makes too many cells."""

    spacing: float
    most: int


COARSE, FINE = Cuts(1 / 4, 512), Cuts(1 / 64, 2048)


class Kernel(ABC):
    # The power of the sizes whose mean stands for several of them.
    power = 1
    names: Labels = ("parameter",)

    def __init__(self, grid: Array) -> None:
        self.grid = np.ascontiguousarray(grid)

    @property
    @abstractmethod
    def discrete(self) -> bool: ...

    @property
    def lean(self) -> Array | float:
        """Each point's third central moment over its variance, where that is known."""
        return 0.0

    @abstractmethod
    def log_densities(self, rows: Array) -> Array: ...

    @abstractmethod
    def cdfs(self, x: Array, size: float) -> Array: ...

    @abstractmethod
    def moments(self, size: float) -> tuple[Array, Array]:
        """Each point's mean and variance."""

    @abstractmethod
    def cuts(self, size: float, fineness: Cuts) -> Array:
        """Ascending values that leave almost nothing at or below the first, or above the last."""

    @abstractmethod
    def bins(self, data: Atoms) -> Atoms:
        """The data in bins so narrow that the sampling error hides their width."""

    def densities(self, x: Array, size: float) -> Array:
        return np.exp(self.log_densities(np.column_stack([x, np.full(len(x), size)])))

    def likelihoods(self, rows: Array) -> Array:
        """Each row's largest is one."""
        logs = self.log_densities(rows)
        highest = logs.max(axis=1, keepdims=True)
        if not np.isfinite(highest).all():
            value = rows[np.isfinite(highest).argmin(), 0]
            raise ValueError(f"x = {value:g} is impossible at every point of the grid; widen it")
        logs -= highest
        return np.exp(logs, out=logs)

    def ladder(self, size: float, fineness: Cuts) -> tuple[Array, Array]:
        """The cuts, and a row for each point with its cdf there, from exactly zero to one."""
        cuts = self.cuts(size, fineness)
        allocate((len(cuts), 4 * len(self.grid)), FEWER_POINTS)
        levels = np.maximum.accumulate(self.cdfs(cuts, size)).clip(0, 1).T.copy()
        levels[:, 0], levels[:, -1] = 0, 1
        return cuts, levels

    def quantiles(self, points: Array, levels: Array, size: float) -> Array:
        """Each level's quantile under its point, by interpolation in narrow cells."""
        cuts, ladder = self.ladder(size, FINE)
        # Adding the point's number makes all rows one ascending list.
        rungs = (ladder + np.arange(len(ladder))[:, None]).ravel()
        wanted = points + levels.clip(1e-12, 1 - 1e-12)
        above = np.searchsorted(rungs, wanted)
        share = (wanted - rungs[above - 1]) / (rungs[above] - rungs[above - 1])
        cell = above % len(cuts)
        rise = share * (cuts[cell] - cuts[cell - 1])
        return np.asarray(cuts[cell - 1] + (np.ceil(rise) if self.discrete else rise))


def values_of(data: Atoms) -> tuple[Array, Array]:
    """The distinct values in ascending order, whatever their sizes, and how often each was seen."""
    values, counts = Atoms(data.rows[:, :1], data.counts).distinct()
    return values[:, 0], counts


def moments_of(values: Array, weights: Array) -> tuple[Array, Array]:
    """The mean and variance of each column's law."""
    means = (values * weights).sum(axis=0)
    return means, ((values - means) ** 2 * weights).sum(axis=0)
