"""Credible sets from draws. Every function takes draws with shape (draws, numbers)."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from finetti import _inputs
from finetti._posterior._algebra import by_label
from finetti._posterior._parts import Layout
from finetti._types import Array

# A direction with less than this share of the largest variance is a constraint, such as a sum of 1.
_FLAT = 1e-12
_MOST_REGION_NUMBERS = 2000


class Interval(NamedTuple):
    """Two ends, each a number or an array with the shape of one draw."""

    low: Any
    high: Any


def moments(draws: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation, which is infinite if any draw is."""
    with np.errstate(invalid="ignore", over="ignore"):
        # Measuring from a draw keeps constants exact, and scaling keeps squares in range.
        origin = np.where(np.isfinite(draws[0]), draws[0], 0)
        offsets = draws - origin
        scale = np.abs(offsets).max(axis=0)
        offsets /= np.where(np.isfinite(scale) & (scale > 0), scale, 1)
        shift = offsets.mean(axis=0)
        offsets -= shift
        spread = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / max(len(draws) - 1, 1))
        return origin + shift * scale, np.where(np.isfinite(scale), spread * scale, np.inf)


def normal_interval(mean: Array, sd: Array, level: float) -> tuple[Array, Array]:
    reach = -NormalDist().inv_cdf((1 - level) / 2) * sd
    return mean - reach, mean + reach


def equal_tailed(draws: Array, level: float) -> tuple[Array, Array]:
    return _equal_tailed(_ordered(draws), level)


def quantile(draws: Array, q: float) -> Array:
    ordered = _ordered(draws)
    return _from_end(ordered, q) if q <= 0.5 else _from_end(ordered[::-1], 1 - q)


def normal_quantile(mean: Array, sd: Array, q: float) -> Array:
    return mean + NormalDist().inv_cdf(q) * sd


def highest_density(draws: Array, level: float) -> tuple[Array, Array]:
    """The shortest interval that holds `level` of the draws."""
    ordered = _ordered(draws)
    inside = math.ceil(level * len(draws))
    lows, highs = ordered[: len(draws) - inside + 1], ordered[inside - 1 :]
    with np.errstate(invalid="ignore"):
        best = np.where(lows == highs, 0, highs - lows).argmin(axis=0)
    numbers = np.arange(draws.shape[1])
    return lows[best, numbers], highs[best, numbers]


def band(draws: Array, level: float, layout: Layout) -> tuple[Array, Array]:
    """Bounds that hold all the numbers at once in `level` of the draws.

    Each side of each number is measured in units of its pointwise interval, and all are widened by
    one factor. A cdf instead has one width throughout.
    """
    ordered = _ordered(draws)
    low, high = _equal_tailed(ordered, level)
    if draws.shape[1] == 1:
        return low, high
    centre = ordered[len(draws) // 2].copy()
    mean, sd = moments(draws)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        floor = np.where(np.isfinite(sd), sd, 0)
        below = np.where(np.isfinite(ordered[0]), np.maximum(centre - low, floor), np.inf)
        above = np.where(np.isfinite(ordered[-1]), np.maximum(high - centre, floor), np.inf)
        for _, piece, place in layout.pieces():
            if piece.even_band and np.isfinite(sd[place]).all():
                centre[place] = mean[place]
                below[place] = above[place] = max(below[place].max(), above[place].max())
        offsets = draws - centre
        # `fmax` passes over the NaN of a number that has no spread, or an infinite one.
        excess = np.fmax.reduce(offsets / np.where(offsets < 0, -below, above), axis=1, initial=0)
        # The slack keeps tied draws on the edge inside, despite rounding.
        factor = np.quantile(excess, level, method="inverted_cdf") * (1 + 1e-12)
        lows = np.where(np.isfinite(below), centre - factor * below, ordered[0])
        highs = np.where(np.isfinite(above), centre + factor * above, ordered[-1])
        # One factor overshoots a number whose draws jump between two levels.
        margin = (ordered[-1] - ordered[0]) / 4
        least, most = np.fmax(lows, ordered[0] - margin), np.fmin(highs, ordered[-1] + margin)
    for _, piece, place in layout.pieces():
        if not piece.even_band:
            lows[place], highs[place] = least[place], most[place]
        slack = piece.band_margin if sd[place].any() else 0
        lows[place] = (lows[place] - slack).clip(*piece.bounds)
        highs[place] = (highs[place] + slack).clip(*piece.bounds)
    return np.fmin(lows, low), np.fmax(highs, high)


def _ordered(draws: Array) -> Array:
    # Sorting along the contiguous axis is several times faster.
    ordered = np.array(draws.T, order="C")
    ordered.sort()
    return ordered.T


def _equal_tailed(ordered: Array, level: float) -> tuple[Array, Array]:
    return _from_end(ordered, (1 - level) / 2), _from_end(ordered[::-1], (1 - level) / 2)


def _from_end(ordered: Array, tail: float) -> Array:
    """NumPy's default quantile, made safe for infinite draws."""
    position = tail * (len(ordered) - 1)
    rank, share = int(position), position % 1
    outer, inner = ordered[rank], ordered[min(rank + 1, len(ordered) - 1)]
    with np.errstate(invalid="ignore"):
        between = outer + share * (inner - outer)
    return np.asarray(np.where(np.isinf(outer) | np.isinf(inner), outer, between))


class Region:
    """An ellipsoid that holds `level` of the posterior.

    It is the set of points whose Mahalanobis distance from `centre`, under `covariance`, is at
    most `radius`. Where the draws obey a linear constraint, so must a point inside.
    """

    def __init__(self, draws: Array, level: float, layout: Layout) -> None:
        count, numbers = draws.shape
        if not np.isfinite(draws).all():
            raise ValueError("a region needs finite draws; use band() for these")
        if numbers > min(_MOST_REGION_NUMBERS, count // 2):
            raise ValueError(
                f"a region takes at most {_MOST_REGION_NUMBERS} numbers and needs twice as many "
                f"draws, got {numbers} numbers and {count} draws; use band()"
            )
        self.level, self._layout = level, layout
        self._mean, sd = moments(draws)
        self._scale = np.where(sd > 0, sd, np.maximum(np.abs(self._mean), 1e-100))
        standard = (draws - self._mean) / self._scale
        correlation = standard.T @ standard / (count - 1)
        variances, directions = np.linalg.eigh(correlation)
        self._whiten = directions / np.sqrt(variances.clip(min=_FLAT * max(variances[-1], 1)))
        self.centre = self._mean.reshape(layout.shape)[()]
        self.covariance = correlation * np.outer(self._scale, self._scale)
        self.radius = float(np.quantile(self._distance(draws), level, method="inverted_cdf"))

    def _distance(self, points: Array) -> Any:
        return np.linalg.norm((points - self._mean) / self._scale @ self._whiten, axis=-1)

    def contains(self, point: object) -> Any:
        """Whether a point is inside. It may be labelled, and an array of points gives an array."""
        shape = self._layout.shape
        points = _inputs.points("point", by_label(point, self._layout, "point"))
        leading = points.shape[: max(points.ndim - len(shape), 0)]
        if points.shape != leading + shape:
            raise ValueError(f"point must have shape {shape}, got {points.shape}")
        with np.errstate(invalid="ignore", over="ignore"):
            inside = self._distance(points.reshape(*leading, -1)) <= self.radius * (1 + 1e-9) + 1e-6
        return inside if leading else bool(inside)

    def __contains__(self, point: object) -> bool:
        return bool(self.contains(point))

    def __repr__(self) -> str:
        return f"<Region: {100 * self.level:g}% ellipsoid in {len(self._mean)} dimension(s)>"
