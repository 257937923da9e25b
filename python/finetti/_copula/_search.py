"""Chooses the correlations."""

from collections.abc import Callable
from functools import cache

import numpy as np

from finetti._copula._history import History, Line
from finetti._core.copula import MOST_CORRELATION
from finetti._engine import Run
from finetti._types import Array

# Steps on the scale of artanh(correlation).
_STEPS = (0.6, 0.2)
# The prior deviation of one column from the others of its group, on that scale.
_SPREAD = 0.7
# How many posterior deviations the predicted cdf may stray from the empirical one, at these levels.
_TOLERANCE = 1.1
_LEVELS = np.linspace(0.02, 0.98, 49)


def best(evidence: Callable[[Array], float], groups: list[slice], floors: Array) -> Array:
    """Climbs along each group of columns together, and then along each column.

    The evidence comes in single precision and has no gradient, so each climb ends on a parabola.
    """
    low, high = np.arctanh(floors), np.arctanh(MOST_CORRELATION)
    axes = np.eye(len(floors))

    def correlations(point: Array) -> Array:
        return np.tanh(point).clip(floors, MOST_CORRELATION)

    @cache
    def height(place: tuple[float, ...]) -> float:
        point = np.array(place)
        penalty = sum(point[group].var() * len(point[group]) for group in groups) / _SPREAD**2 / 2
        return evidence(correlations(point)) - float(penalty)

    def climb(start: Array, direction: Array) -> Array:
        def moved(steps: float) -> Array:
            return np.asarray((start + steps * direction).clip(low, high))

        def at(steps: float) -> float:
            return height(tuple(moved(steps).tolist()))

        top = 0
        for way in (1, -1):
            while at(top + way) > at(top):
                top += way
        rise, fall = at(top) - at(top - 1), at(top) - at(top + 1)
        vertex = top + (rise - fall) / (rise + fall) / 2 if rise + fall > 0 else top
        return moved(max(top, vertex, key=at))

    together = [axes[group].sum(axis=0) for group in groups]
    alone = [axis for group in groups if len(axes[group]) > 1 for axis in axes[group]]
    point = np.maximum(low + 0.6, 1.0 / np.sqrt(len(floors)))
    for step in _STEPS:
        for direction in together + alone:
            point = climb(point, step * direction)
    return correlations(point)


def faithful(
    fit: Callable[[list[float]], tuple[History | Line, float]],
    correlation: float,
    values: Array,
    run: Run,
) -> tuple[History | Line, float]:
    """The fit at the first correlation, from this one up, whose bias is within its own intervals.

    The evidence favours smooth densities, and their bias in the cdf outgrows the posterior's
    width as n grows. The empirical cdf has no bias, so the gap between the two shows it.
    """
    from statistics import NormalDist

    count = len(values)
    ranks = np.unique((_LEVELS * count).astype(np.int64))
    points, levels = np.sort(values)[ranks, None], (ranks + 0.5) / count
    squares = np.square([NormalDist().inv_cdf(level) for level in levels])[:, None]
    while True:
        law, total = fit([correlation])
        # Sheppard's integral for the variance of H(u, V), which the limit has 4/n times.
        angle = np.arcsin(correlation**2)
        heights = np.exp(-squares / (1 + np.sin(angle * np.linspace(0.05, 0.95, 10))))
        deviations = np.sqrt(4 / count * angle * heights.mean(axis=1) / (2 * np.pi))
        gaps = np.abs(law.levels(points, run).lower[:, 0] - levels) - 0.5 / count
        excess = (gaps / deviations).max() / _TOLERANCE
        if excess <= 1 or correlation == MOST_CORRELATION:
            return law, total
        raised = np.arctanh(correlation) + max(0.15, 0.5 * np.log(excess))
        correlation = min(float(np.tanh(raised)), MOST_CORRELATION)
