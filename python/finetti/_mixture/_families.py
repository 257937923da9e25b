"""The kernels that the core knows, and the grids that suit them."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from finetti import _arguments, _core, _inputs
from finetti._engine import allocate
from finetti._mixture._kernels import FEWER_POINTS, MOST_POINTS, REACH, Cuts, Kernel, values_of
from finetti._mixture._lattice import bin_keys, binned, bumps, lattice
from finetti._sample import Atoms
from finetti._types import Array

_USUAL_POINTS, _USUAL_BINS = 300, 2000


class Family(Kernel):
    """A kernel that the core knows."""

    name: ClassVar[str]
    # The argument of `fit` that gives the sizes.
    size_name: ClassVar[str]
    # The range of the parameter on the scale where an observation's noise is constant.
    bounds: ClassVar[tuple[float, float]] = -math.inf, math.inf

    @staticmethod
    @abstractmethod
    def steadied(rows: Array) -> tuple[Array, Array]:
        """Each observation on that scale, and its standard deviation there."""

    @staticmethod
    @abstractmethod
    def parameter(places: Array) -> Array:
        """The inverse of `steadied`."""

    @classmethod
    def check(cls, x: Array, sizes: Array) -> None:
        _inputs.refuse(cls.size_name, sizes, sizes < _arguments.SMALLEST, "must be positive")
        for name, values in ("x", x), (cls.size_name, sizes):
            _inputs.refuse(name, values, np.abs(values) > _arguments.LARGEST, "must be below 1e100")

    @classmethod
    def check_grid(cls, grid: Array) -> None:
        low, high = cls.parameter(np.array(cls.bounds))
        values = _inputs.column("grid", grid)
        rule = f"must lie between {low:g} and {high:g}"
        _inputs.refuse("grid", values, (values < low) | (values > high), rule)

    @classmethod
    def around(cls, data: Atoms) -> tuple[Array, Array]:
        """A grid for the data, and the length of the stretch that each point stands for."""
        places, widths = cls.steadied(cls._bins(data).rows)
        spacing = min(0.25, 1.3 * data.total() ** -0.25)
        points = lattice(places, widths, 2.5, spacing, _USUAL_POINTS)
        points = np.unique(points.clip(*cls.bounds))
        if len(points) > MOST_POINTS:
            raise ValueError(
                f"x spreads over {len(points):,} widths of the kernel, and the limit is "
                f"{MOST_POINTS:,}; with so little noise there is nothing to unmix, so check "
                f"{cls.size_name}=, or use Mixture('normal') and let it learn the scales"
            )
        gaps = np.diff(points, prepend=-np.inf, append=np.inf)
        return cls.parameter(points)[:, None], np.minimum(gaps[:-1], gaps[1:]).clip(max=1e300)

    @classmethod
    def _bins(cls, data: Atoms) -> Atoms:
        places, widths = cls.steadied(data.rows)
        # Binning then loses a tenth of a standard error of the variance.
        share = min(0.25, 1.3 * data.total() ** -0.25)
        bins = binned(data, bin_keys(places, widths, share), cls.power)
        while len(bins.rows) > _USUAL_BINS and share < 0.25:
            share *= 2
            bins = binned(data, bin_keys(places, widths, share), cls.power)
        return bins

    def bins(self, data: Atoms) -> Atoms:
        return self._bins(data)

    def log_densities(self, rows: Array) -> Array:
        out = allocate((len(rows), len(self.grid)), FEWER_POINTS)
        _core.mixture.log_densities((self.name, self.grid), np.ascontiguousarray(rows), out)
        return out


class Normal(Family):
    """A grid of locations, or of locations and scales."""

    name, size_name, power, discrete = "normal", "scale", 2, False

    def __init__(self, grid: Array) -> None:
        super().__init__(grid)
        self.names = ("location", "scale")[: grid.shape[1]]
        self._locations = grid[:, 0]
        self._scales = grid[:, 1] if grid.shape[1] > 1 else np.ones(len(grid))

    @staticmethod
    def steadied(rows: Array) -> tuple[Array, Array]:
        return rows[:, 0], rows[:, 1]

    @staticmethod
    def parameter(places: Array) -> Array:
        return places

    @classmethod
    def check_grid(cls, grid: Array) -> None:
        if grid.shape[1] > 2:
            raise ValueError(
                f"grid must hold locations, or rows (location, scale), got {grid.shape}"
            )
        cls.check(grid[:, 0], grid[:, 1:].ravel())

    @staticmethod
    def with_scales(data: Atoms, locations: Array | None) -> tuple[Array, Array]:
        """A grid of locations and scales for the data, and its prior weights."""
        values, counts = values_of(data)
        if len(values) < 2:
            raise ValueError(
                "learning the kernel's scale takes at least two different values of x; fit more, "
                "or pass scale="
            )
        grid, prior = bumps(values, counts)
        if locations is None:
            return grid, prior
        scales, index = np.unique(grid[:, 1], return_inverse=True)
        pairs = np.column_stack([np.tile(locations, len(scales)), scales.repeat(len(locations))])
        return pairs, np.bincount(index, prior).astype(np.float64).repeat(len(locations))

    def bins(self, data: Atoms) -> Atoms:
        if self.grid.shape[1] == 1:
            return self._bins(data)
        values, counts = values_of(data)
        widths = np.full(len(values), self._scales.max())
        reaches = np.searchsorted(values, self._locations + self._scales * [[-3], [3]])
        for point in np.argsort(-self._scales):
            widths[slice(*reaches[:, point])] = self._scales[point]
        rows = np.column_stack([values, np.ones(len(values))])
        share = min(0.25, 2.5 * data.total() ** -0.25)
        return binned(Atoms(rows, counts), bin_keys(values, widths, share), 1)

    def scale(self, size: Any) -> Any:
        """What multiplies each point's scale, for observations of this size."""
        return size

    def log_densities(self, rows: Array) -> Array:
        return super().log_densities(np.column_stack([rows[:, 0], self.scale(rows[:, 1])]))

    def cdfs(self, x: Array, size: float) -> Array:
        from scipy.special import ndtr

        return np.asarray(ndtr((x[:, None] - self._locations) / (self.scale(size) * self._scales)))

    def moments(self, size: float) -> tuple[Array, Array]:
        return self._locations, (self.scale(size) * self._scales) ** 2

    def cuts(self, size: float, fineness: Cuts) -> Array:
        return lattice(self._locations, self.scale(size) * self._scales, REACH, *fineness)

    def quantiles(self, points: Array, levels: Array, size: float) -> Array:
        from scipy.special import ndtri

        index = points.astype(np.int64)
        noise = self.scale(size) * self._scales[index] * ndtri(levels)
        return np.asarray(self._locations[index] + noise)


class Counts(Family):
    discrete = True

    @classmethod
    def check(cls, x: Array, sizes: Array) -> None:
        super().check(x, sizes)
        _inputs.refuse("x", x, (x < 0) | (x != np.floor(x)), "must be whole and not negative")
        _inputs.refuse("x", x, x > 1e12, "must be at most 1e12")

    @abstractmethod
    def _largest(self, size: float) -> float: ...

    def densities(self, x: Array, size: float) -> Array:
        possible = (x >= 0) & (x <= self._largest(size)) & (x == np.floor(x))
        return np.asarray(super().densities(np.where(possible, x, 0), size) * possible[:, None])

    def cuts(self, size: float, fineness: Cuts) -> Array:
        means = size * self.grid[:, 0]
        places, widths = self.steadied(np.column_stack([means, np.full(len(means), size)]))

        def counts(steady: Array) -> Array:
            return size * self.parameter(steady.clip(*self.bounds))

        low = math.floor(counts(places - REACH * widths).min()) - 1
        high = min(math.ceil(counts(places + REACH * widths).max()) + 4, self._largest(size))
        if high - low <= fineness.most:
            return np.arange(low, high + 1.0)
        inner = np.floor(counts(lattice(places, widths, REACH, *fineness)))
        return np.unique(np.append([low, high], inner))


class Poisson(Counts):
    name, size_name, names, bounds = "poisson", "exposure", ("rate",), (0, math.inf)

    @staticmethod
    def steadied(rows: Array) -> tuple[Array, Array]:
        return np.sqrt(rows[:, 0] / rows[:, 1]), 0.5 / np.sqrt(rows[:, 1])

    @staticmethod
    def parameter(places: Array) -> Array:
        return places**2

    @property
    def lean(self) -> float:
        return 1.0

    def _largest(self, size: float) -> float:
        return math.inf

    def cdfs(self, x: Array, size: float) -> Array:
        from scipy.special import pdtr

        column = np.floor(x)[:, None]
        return np.asarray(pdtr(column.clip(min=0), size * self.grid[:, 0]) * (column >= 0))

    def moments(self, size: float) -> tuple[Array, Array]:
        return size * self.grid[:, 0], size * self.grid[:, 0]


class Binomial(Counts):
    name, size_name, names, bounds = "binomial", "trials", ("probability",), (0, math.pi / 2)

    @staticmethod
    def steadied(rows: Array) -> tuple[Array, Array]:
        return np.arcsin(np.sqrt((rows[:, 0] / rows[:, 1]).clip(0, 1))), 0.5 / np.sqrt(rows[:, 1])

    @staticmethod
    def parameter(places: Array) -> Array:
        return np.asarray(np.sin(places) ** 2)

    @classmethod
    def check(cls, x: Array, sizes: Array) -> None:
        super().check(x, sizes)
        _inputs.refuse("trials", sizes, sizes != np.floor(sizes), "must be whole numbers")
        _inputs.refuse("trials", sizes, sizes > 1e12, "must be at most 1e12")
        _inputs.refuse("x", x, x > sizes, "must not exceed trials")

    @property
    def lean(self) -> Array:
        return 1 - 2 * self.grid[:, 0]

    def _largest(self, size: float) -> float:
        return size

    def cdfs(self, x: Array, size: float) -> Array:
        from scipy.special import betaincc

        column = np.floor(x)[:, None]
        inside = column.clip(0, size - 1)
        levels = betaincc(inside + 1, size - inside, self.grid[:, 0])
        return np.asarray(np.where(column >= size, 1, levels) * (column >= 0))

    def moments(self, size: float) -> tuple[Array, Array]:
        chances = self.grid[:, 0]
        return size * chances, size * chances * (1 - chances)


FAMILIES: dict[str, type[Family]] = {kind.name: kind for kind in (Normal, Poisson, Binomial)}
