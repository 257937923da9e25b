"""Chooses the correlations."""

from collections.abc import Callable
from functools import cache

import numpy as np

from finetti._core.copula import MOST_CORRELATION
from finetti._types import Array

# Steps on the scale of artanh(correlation).
_STEPS = (0.6, 0.2)
# The prior deviation of one column from the others of its group, on that scale.
_SPREAD = 0.7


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
