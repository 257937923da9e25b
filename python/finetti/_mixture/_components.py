"""The law of a future observation at each point of the grid, and mixtures of those laws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti._engine import allocate, batches
from finetti._mixture._kernels import COARSE, FEWER_POINTS, FINE, Cuts, Kernel
from finetti._predictive import Predictive
from finetti._recursive import SmoothLaw
from finetti._sample import Atoms
from finetti._types import Array


@dataclass(frozen=True)
class Components:
    kernel: Kernel
    # Gives the rows (value, size) whose sizes future observations take after.
    seen: Callable[[], Atoms]
    # More sizes than this are grouped.
    groups: int = 16

    def sized(self, size: float) -> Self:
        """These components, if every future observation has this size."""
        return type(self)(self.kernel, lambda: Atoms(np.array([[0, size]]), None))

    @cached_property
    def _summary(self) -> tuple[Array, Array]:
        """The data's sizes or, if those are many, the means of groups of them."""
        data, power = self.seen(), self.kernel.power
        if np.ptp(data.rows[:, 1]) == 0:
            return data.rows[:1, 1], np.ones(1)
        sizes, index = np.unique(data.rows[:, 1], return_inverse=True)
        shares = np.asarray(np.bincount(index, data.each_count()) / data.total())
        if len(sizes) <= self.groups:
            return sizes, shares
        # A group is narrow both in its share of the data and in its range.
        logs = np.log(sizes / sizes[0])
        groups = np.floor((shares.cumsum() - shares / 2 + logs / logs[-1]) * self.groups / 2)
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        totals = np.add.reduceat(shares, starts)
        means = (np.add.reduceat(shares * sizes**power, starts) / totals) ** (1 / power)
        if not (self.kernel.discrete and np.all(sizes == np.floor(sizes))):
            return means, totals
        # Trials must stay whole, so a group is shared between the two that are around its mean.
        rest, low = np.modf(means.round(9))
        shares = np.append(totals * (1 - rest), totals * rest)
        sizes, index = np.unique(np.append(low, low + 1)[shares > 0], return_inverse=True)
        return sizes, np.asarray(np.bincount(index, shares[shares > 0]))

    @property
    def sizes(self) -> Array:
        return self._summary[0]

    @property
    def shares(self) -> Array:
        return self._summary[1]

    def cdfs(self, x: Array) -> Array:
        """A row for each of the finite `x`."""
        return self._averaged(self.kernel.cdfs, x)

    def densities(self, x: Array) -> Array:
        return self._averaged(self.kernel.densities, x)

    def _averaged(self, curve: Callable[[Array, float], Array], x: Array) -> Array:
        out = allocate((len(x), len(self.kernel.grid)), FEWER_POINTS)
        # Short batches let Ctrl-C in.
        for start, stop in batches(0, len(x), 8 * out.shape[1]):
            pairs = zip(self.sizes, self.shares, strict=True)
            out[start:stop] = sum(share * curve(x[start:stop], size) for size, share in pairs)
        return out

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        means, variances = np.stack([self.kernel.moments(size) for size in self.sizes], axis=1)
        mean = self.shares @ means
        with np.errstate(invalid="ignore"):
            return mean, self.shares @ (variances + (means - mean) ** 2)

    @cached_property
    def nodes(self) -> Array:
        """Points that see every bump; for counts, every value unless those are many."""
        fineness = FINE if self.kernel.discrete else COARSE
        nodes = np.unique(np.concatenate([self.kernel.cuts(size, fineness) for size in self.sizes]))
        if len(self.sizes) > 1 and len(nodes) > FINE.most:
            return np.append(nodes[: -1 : len(nodes) // FINE.most + 1], nodes[-1])
        return nodes

    @cached_property
    def coarse(self) -> Array:
        """Cells that keep 99.5% of what an observation tells."""
        return self._chances(COARSE)

    @cached_property
    def fine(self) -> Array:
        return self._chances(Cuts(FINE.spacing, max(COARSE.most, FINE.most // len(self.sizes))))

    def _chances(self, fineness: Cuts) -> Array:
        """A row for each point, with the probability of each size and cell."""
        pairs = zip(self.sizes, self.shares, strict=True)
        return np.hstack(
            [share * np.diff(self.kernel.ladder(size, fineness)[1]) for size, share in pairs]
        )

    def values(self, points: Array, levels: Array) -> Array:
        """The observations at these levels of their points' laws, which run through the sizes."""
        ends = np.append(0, self.shares.cumsum())
        group, out = np.searchsorted(ends[1:-1], levels, "right"), np.empty(levels.shape)
        for index in np.flatnonzero(np.bincount(group.ravel())):
            own, size = group == index, self.sizes[index]
            within = ((levels[own] - ends[index]) / self.shares[index]).clip(1e-17, 1 - 1e-16)
            out[own] = self.kernel.quantiles(points[own], within, size)
        return out

    def law(self, mixing: Callable[[], Array]) -> Predictive:
        """The mixture. It asks for the `mixing` distribution only once that is needed."""
        return (_Discrete if self.kernel.discrete else _Continuous)(self, mixing)


class _Mixed(Predictive):
    def __init__(self, components: Components, mixing: Callable[[], Array]) -> None:
        self._components, self._mixing = components, mixing

    def mean(self) -> float:
        return float(self._mixing() @ self._components.moments[0])

    def var(self) -> float:
        means, variances = self._components.moments
        return float(self._mixing() @ (variances + (means - self.mean()) ** 2))

    def _pdf(self, x: Array) -> Array:
        return self._mix(self._components.densities, x, np.zeros(x.shape))

    def _cdf(self, x: Array) -> Array:
        return self._mix(self._components.cdfs, x, np.array(x > 0, dtype=np.float64)).clip(max=1)

    def _mix(self, curve: Callable[[Array], Array], x: Array, out: Array) -> Array:
        """Fills in `out` where `x` is finite."""
        mixing, finite = self._mixing(), np.flatnonzero(np.isfinite(x))
        for start, stop in batches(0, len(finite), len(mixing)):
            out.flat[finite[start:stop]] = curve(x.flat[finite[start:stop]]) @ mixing
        return out

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        points = np.searchsorted(self._mixing().cumsum()[:-1], rng.random(count), "right")
        return self._components.values(points.astype(np.float64), rng.random(count))


class _Continuous(_Mixed, SmoothLaw):
    def __init__(self, components: Components, mixing: Callable[[], Array]) -> None:
        _Mixed.__init__(self, components, mixing)
        SmoothLaw.__init__(self, lambda x: (self._cdf(x), self._pdf(x)), lambda: components.nodes)


class _Discrete(_Mixed):
    def _pmf(self, x: Array) -> Array:
        return super()._pdf(x)

    def _pdf(self, x: Array) -> Array:
        raise TypeError("this law is discrete, so it has no pdf; use pmf")

    def _ppf(self, q: Array) -> Array:
        """Bisection among whole numbers."""
        low, high = (np.full(q.shape, end) for end in self._components.nodes[[0, -1]])
        while np.any(high - low > 1):
            middle = np.ceil((low + high) / 2)
            reached = self._cdf(middle) >= q * (1 - 1e-14)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high
