"""A user's kernel: a function that gives SciPy distributions, or one that gives densities."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from finetti import _inputs
from finetti._arguments import show
from finetti._distributions import is_distribution
from finetti._engine import allocate
from finetti._mixture._kernels import FEWER_POINTS, REACH, Cuts, Kernel, moments_of, values_of
from finetti._mixture._lattice import lattice
from finetti._sample import Atoms
from finetti._types import Array

_BINS, _NODES = 1024, 2**14


def own_kernel(function: Any, grid: Array, data: Array) -> Kernel:
    """`data` are some values, which hint at where a density lives."""
    if is_distribution(function):
        return _Laws(function(*grid.T), grid)
    parameters = grid[:, 0] if grid.shape[1] == 1 else grid
    arguments = inspect.signature(function).parameters.values()
    if sum(each.default is each.empty and each.kind < each.KEYWORD_ONLY for each in arguments) == 1:
        return _Laws(function(parameters.copy()), grid)
    return _Densities(lambda x: function(x[:, None].copy(), parameters.copy()), grid, data)


class ByQuantiles(Kernel):
    """A kernel that has no sizes, and whose shape is known through its quantiles."""

    @abstractmethod
    def _ppfs(self, levels: Array) -> Array: ...

    def cuts(self, size: float, fineness: Cuts) -> Array:
        from scipy.special import ndtr

        ladder = self._ppfs(ndtr(np.linspace(-REACH, REACH, 27)))
        if not np.isfinite(ladder).all():
            raise ValueError("the kernel's quantiles are not finite; check the grid's parameters")
        low, high = ladder.min() - self.discrete, ladder.max()
        if self.discrete and high - low <= fineness.most:
            return np.arange(low, high + 1)
        gaps = np.diff(ladder, axis=0)
        # Quantiles crowd at the end of a support, where their spacing says little of the shape.
        widths = np.maximum(gaps, np.median(gaps, axis=0) / 4).clip(min=float(self.discrete))
        centres, usable = ladder[1:] - gaps / 2, widths > 0
        points = lattice(centres[usable], widths[usable], 0.5, 2 * fineness.spacing, fineness.most)
        points = np.floor(points) if self.discrete else points
        return np.unique(np.concatenate([[low, high], points.clip(low, high)]))

    def bins(self, data: Atoms) -> Atoms:
        """Each bin is stood for by its middle member, which the kernel must be able to give."""
        values, counts = values_of(data)
        if len(values) > _BINS:
            places = (values - values[0]) / np.ptp(values) + np.linspace(0, 1, len(values))
            starts = np.flatnonzero(np.diff(np.floor(places * _BINS / 2), prepend=-1))
            totals = np.add.reduceat(counts, starts)
            middles = np.searchsorted(counts.cumsum(), totals.cumsum() - totals / 2)
            values, counts = values[middles], totals
        return Atoms(np.column_stack([values, np.ones(len(values))]), counts)

    def _checked(self, given: object, rows: int) -> Array:
        numbers = _inputs.floats("the kernel's result", given)
        if numbers.shape != (rows, len(self.grid)):
            raise ValueError(
                f"kernel must broadcast a column of {rows} values against the grid's "
                f"{len(self.grid)} points, but its result has shape {numbers.shape}"
            )
        if np.isnan(numbers).any():
            point = self.grid[np.isnan(numbers).any(axis=0).argmax()]
            raise ValueError(f"kernel gave NaN at the grid's point {show(point.tolist())}")
        return numbers


class _Laws(ByQuantiles):
    def __init__(self, laws: Any, grid: Array) -> None:
        super().__init__(grid)
        if not is_distribution(laws):
            raise TypeError(
                "kernel(theta) must return a SciPy distribution, such as stats.laplace(theta), "
                f"got {show(laws)}; for a density, take two arguments (x, theta)"
            )
        self._laws, self._classic = laws, hasattr(laws, "rvs")

    @cached_property
    def discrete(self) -> bool:
        medians = self._ppfs(np.array([0.5]))
        return hasattr(self._laws, "pmf") and bool(np.any(self._laws.pmf(medians) > 0))

    def log_densities(self, rows: Array) -> Array:
        function = self._laws.logpmf if self.discrete else self._laws.logpdf
        # A density may be infinite at the end of its support.
        return self._evaluated(function, rows[:, 0]).clip(max=700)

    def cdfs(self, x: Array, size: float) -> Array:
        return self._evaluated(self._laws.cdf, x)

    def _ppfs(self, levels: Array) -> Array:
        return self._evaluated(self._laws.ppf if self._classic else self._laws.icdf, levels)

    @np.errstate(all="ignore")
    def _evaluated(self, function: Callable[[Array], object], at: Array) -> Array:
        allocate((len(at), len(self.grid)), FEWER_POINTS)
        return self._checked(function(at[:, None]), len(at))

    @np.errstate(all="ignore")
    def moments(self, size: float) -> tuple[Array, Array]:
        laws = self._laws
        return laws.mean(), laws.var() if self._classic else laws.variance()


class _Densities(ByQuantiles):
    """Fitting needs the densities alone. Cdfs and draws come from their numerical integrals."""

    def __init__(self, density: Callable[[Array], object], grid: Array, data: Array) -> None:
        super().__init__(grid)
        self._density = density
        hints = data if len(data) and np.ptp(data) > 0 else np.append(data, grid[:, 0])
        low, self._centre, high = np.quantile(hints, [0.1, 0.5, 0.9], method="nearest")
        self._spread = (high - low) or np.ptp(hints) or 1.0
        self._whole = bool(np.all(data == np.floor(data)))

    @cached_property
    def discrete(self) -> bool:
        counts = np.round(self._centre) + np.arange(-3.0, 4)
        at, between = self._probed(counts).any(), self._probed(counts + 0.5).any()
        return bool(self._whole and at and not between)

    @np.errstate(divide="ignore")
    def log_densities(self, rows: Array) -> Array:
        allocate((len(rows), len(self.grid)), FEWER_POINTS)
        densities = self._checked(self._density(rows[:, 0]), len(rows))
        _inputs.refuse("the kernel's densities", densities, densities < 0, "must not be negative")
        return np.asarray(np.log(densities.clip(max=1e300)))

    def densities(self, x: Array, size: float) -> Array:
        return self._probed(x)

    @np.errstate(all="ignore")
    def _probed(self, x: Array) -> Array:
        """Away from the data, a formula may fail outside its support."""
        densities = _inputs.floats("the kernel's result", self._density(x))
        return self._checked(np.nan_to_num(densities, posinf=0), len(x)).clip(min=0)

    @cached_property
    def _integrals(self) -> tuple[Array, Array, Array]:
        """The edges of cells, a value in each, and each point's cdf at the edges."""
        allocate((_NODES, 4 * len(self.grid)), FEWER_POINTS)
        if self.discrete:
            edges = np.round(self._centre) + np.arange(-_NODES / 2, _NODES / 2)
            values = edges[1:]
        else:
            edges = self._centre + self._spread * np.sinh(np.linspace(-9, 9, _NODES)) / 2
            values = (edges[:-1] + edges[1:]) / 2
        levels = np.zeros((len(edges), len(self.grid)))
        np.cumsum(self._probed(values) * np.diff(edges)[:, None], axis=0, out=levels[1:])
        worst = np.abs(levels[-1] - 1).argmax()
        if abs(levels[-1, worst] - 1) > 0.01:
            raise ValueError(
                f"kernel(x, theta) must be a density, or a pmf that is zero between whole numbers, "
                f"but at {show(self.grid[worst].tolist())} its total is {levels[-1, worst]:.3g}; "
                "normalise it, or let kernel(theta) return a SciPy distribution"
            )
        return edges, values, levels / levels[-1]

    def cdfs(self, x: Array, size: float) -> Array:
        edges, _, levels = self._integrals
        at = np.floor(x) if self.discrete else x
        return np.column_stack([np.interp(at, edges, column) for column in levels.T])

    def _ppfs(self, levels: Array) -> Array:
        edges, _, ladder = self._integrals
        quantiles = np.column_stack([np.interp(levels, column, edges) for column in ladder.T])
        return np.ceil(quantiles) if self.discrete else quantiles

    def moments(self, size: float) -> tuple[Array, Array]:
        _, values, levels = self._integrals
        return moments_of(values[:, None], np.diff(levels, axis=0))
