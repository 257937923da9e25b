"""What can be learned about a survival curve."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from finetti import _inputs
from finetti._arguments import LARGEST
from finetti._engine import batches
from finetti._markov._cells import Cells
from finetti._posterior import Axis, Layout
from finetti._targets import Cdf, Mean, Quantile, Target, _curve_points
from finetti._types import Array

# The kinds of reading, in the core's order.
POINTS, LIMITS, LEVELS = range(3)


@dataclass(frozen=True, eq=False)
class Survival(Target):
    """The share of the population that outlives each time of `grid`.

    Without a grid it takes the times of death, or up to 250 of them, from 0 to the last exit.
    """

    grid: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.grid is not None:
            object.__setattr__(self, "grid", _curve_points("grid", self.grid))


@dataclass(frozen=True, eq=False)
class RestrictedMean(Target):
    """The mean time lived up to `limit`, which is the area under the curve. It may be a list."""

    limit: ArrayLike

    def __post_init__(self) -> None:
        limits = _curve_points("limit", self.limit)
        outside = (limits < 0) | (limits > LARGEST)
        _inputs.refuse("limit", limits, outside, f"must be between 0 and {LARGEST:g}")
        object.__setattr__(self, "limit", limits)


SURVIVAL_TARGETS = (Survival, RestrictedMean, Quantile, Cdf, Mean)


class Question(NamedTuple):
    kind: int
    numbers: Array
    layout: Layout


def ask(target: Target, grid: Callable[[], Array]) -> Question:
    if getattr(target, "column", None) is not None:
        raise ValueError(f"lifetimes have no columns; leave column= out of {type(target).__name__}")
    if isinstance(target, Survival | Cdf):
        times = grid() if target.grid is None else _curve_points("grid", target.grid)
        name = "survival" if isinstance(target, Survival) else "cdf"
        return _question(POINTS, name, "time", times)
    if isinstance(target, RestrictedMean):
        return _question(LIMITS, "restricted mean", "limit", np.asarray(target.limit))
    if isinstance(target, Quantile):
        return _question(LEVELS, "quantile", "q", target._levels)
    return Question(LIMITS, np.array([np.inf]), Layout("mean", bounds=(0.0, np.inf)))


def _question(kind: int, name: str, axis: str, numbers: Array) -> Question:
    axes = (Axis(axis, tuple(numbers.tolist()), continuous=True),) if numbers.ndim else ()
    name = name if numbers.ndim else f"{name} {numbers:g}"
    curve = kind == POINTS
    layout = Layout(name, axes, (0.0, 1.0 if curve else np.inf), even_band=curve, steps=curve)
    return Question(kind, numbers.reshape(-1), layout)


def moments(cells: Cells, points: Array, limits: Array) -> tuple[Array, Array]:
    """The exact mean and covariance of the shares alive at `points` and the areas up to `limits`.

    The curve over its mean is a martingale, and each reading is a weighted sum of its increments.
    """
    times, dying, outliving = cells[:3]
    curve, starts = cells.mean_curve(), np.append(0.0, times)
    areas = np.append(0.0, np.cumsum(curve[:-1] * np.diff(starts)))
    reached, passed = (np.searchsorted(times, each, "right") for each in (points, limits))
    alive, lived = curve[reached], areas[passed] + curve[passed] * (limits - starts[passed])
    # Where the curve is all but zero its relative spread overflows, and no longer matters.
    spread = dying / np.where(curve[1:] > 1e-100, outliving * (dying + outliving + 1), np.inf)
    sd = np.sqrt(np.append(1.0, np.cumprod(1 + spread)[:-1]) * spread)
    covariance = np.zeros((len(points) + len(limits),) * 2)
    for first, last in batches(0, len(times), len(covariance)):
        cell = np.arange(first, last)[:, None]
        weights = np.hstack([alive * (cell < reached), (lived - areas[cell + 1]) * (cell < passed)])
        weights *= sd[cell]
        covariance += weights.T @ weights
    return np.append(alive, lived), covariance
