"""A continuous law on the line that is known through its cdf and density."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti._distributions import Cells
from finetti._predictive import Predictive
from finetti._types import Array

_MOST_ITERATIONS = 100


def cell_means(edges: Array, cdf: Array, pdf: Array) -> Array:
    """The mean of each cell along the last axis, if the cdf is cubic within it."""
    widths = np.diff(edges)
    lean = np.diff(pdf) * widths / (12 * np.maximum(np.diff(cdf), 1e-200))
    return np.asarray(edges[..., :-1] + widths * (0.5 + lean.clip(-0.5, 0.5)))


class SmoothLaw(Predictive):
    """Finds quantiles, moments and draws from `curves`, which gives the cdf and the density.

    `curves` takes a flat array of finite points. The ascending `nodes` must span all but 1e-9 or
    so of the law, and be close enough to see each of its bumps. A function that gives them is
    called only if they are needed.
    """

    _fewest_cells = 1024

    def __init__(
        self, curves: Callable[[Array], tuple[Array, Array]], nodes: Array | Callable[[], Array]
    ) -> None:
        self._curves, self._nodes = curves, nodes

    def mean(self) -> float:
        values, weights, _ = self._cells
        return float(weights @ values)

    def var(self) -> float:
        values, weights, edges = self._cells
        assert edges is not None
        return float(weights @ ((values - self.mean()) ** 2 + np.diff(edges) ** 2 / 12))

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        """Points that divide the nodes' gaps evenly, with the cdf and density there."""
        nodes = self._nodes() if callable(self._nodes) else self._nodes
        count = len(nodes) - 1
        places = np.linspace(0, count, count * -(-self._fewest_cells // count) + 1)
        points = np.unique(np.interp(places, np.arange(count + 1), nodes))
        cdf, pdf = self._curves(points)
        return points, np.maximum.accumulate(cdf), pdf

    @cached_property
    def _cells(self) -> Cells:
        edges, cdf, pdf = self._table
        weights = np.diff(cdf)
        return Cells(cell_means(edges, cdf, pdf), weights / weights.sum(), edges)

    def _at(self, x: Array) -> tuple[Array, Array]:
        finite = np.isfinite(x)
        cdf, pdf = np.array(x > 0, dtype=np.float64), np.zeros(x.shape)
        if finite.any():
            cdf[finite], pdf[finite] = self._curves(x[finite])
        return cdf, pdf

    def _pmf(self, x: Array) -> Array:
        raise TypeError("this law is continuous, so it has no pmf; use pdf")

    def _pdf(self, x: Array) -> Array:
        return self._at(x)[1]

    def _cdf(self, x: Array) -> Array:
        return self._at(x)[0]

    def _ppf(self, q: Array) -> Array:
        """Newton's method, kept inside a bracket."""
        points, cdf, _ = self._table
        levels = q.reshape(-1)
        span = points[-1] - points[0]
        ends = np.concatenate([[points[0] - 4 * span], points, [points[-1] + 4 * span]])
        index = np.searchsorted(cdf, levels)
        low, high, x = ends[index], ends[index + 1], np.interp(levels, cdf, points)
        active = np.flatnonzero((levels > 0) & (levels < 1))
        for _ in range(_MOST_ITERATIONS):
            if active.size == 0:
                break
            here, level = x[active], levels[active]
            reached, slope = self._curves(here)
            low[active] = np.where(reached < level, here, low[active])
            high[active] = np.where(reached < level, high[active], here)
            with np.errstate(all="ignore"):
                guess = here + (level - reached) / slope
            inside = (guess >= low[active]) & (guess <= high[active])
            close = np.abs(level - reached) <= 1e-9 * np.minimum(level, 1 - level) + 1e-15 * level
            halved = np.where(close, here, (low[active] + high[active]) / 2)
            x[active] = np.where(inside, guess, halved)
            active = active[~close & (x[active] != here)]
        return np.where(levels == 0, -np.inf, np.where(levels == 1, np.inf, x)).reshape(q.shape)

    def _rough_ppf(self, q: Array) -> Array:
        """Quantiles from the table alone, for a density that is linear within each cell."""
        points, cdf, pdf = self._table
        index = (np.searchsorted(cdf, q) - 1).clip(0, len(points) - 2)
        share = ((q - cdf[index]) / np.maximum(np.diff(cdf), 1e-300)[index]).clip(0, 1)
        left = pdf[index] / np.maximum(pdf[index] + pdf[index + 1], 1e-300)
        root = np.sqrt((1 - share) * left**2 + share * (1 - left) ** 2)
        share = share / np.maximum(left + root, 1e-300)
        return np.asarray(points[index] + np.diff(points)[index] * share)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._rough_ppf(rng.random(count))
