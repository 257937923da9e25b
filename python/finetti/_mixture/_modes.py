"""Tells a density's modes from the ripples that noise puts on it."""

import numpy as np

from finetti._types import Array

# The most that a future doubts its own density, in posterior standard deviations.
_MOST_DOUBT = 3
_GOLDEN = (5**0.5 - 1) / 2


def outlines(densities: Array, noise: Array, first_path: int) -> Array:
    """For each density, a zigzag with the fewest peaks of any curve within some `noise` of it.

    A shallow bump may be noise or may be real. So the futures' tolerances are spread evenly, from
    those that believe every bump to those that believe only the clear ones.
    """
    tolerances = _MOST_DOUBT * ((first_path + np.arange(len(densities))) * _GOLDEN % 1)
    level, slope = np.zeros(len(densities)), np.ones(len(densities))
    slopes = np.empty(densities.shape[::-1])
    for point, (column, sd) in enumerate(zip(densities.T, noise, strict=True)):
        # The curve moves only where it would otherwise stray too far.
        moved = level.clip(column - tolerances * sd, column + tolerances * sd)
        slope = slopes[point] = np.where(moved == level, slope, np.sign(moved - level))
        level = moved
    return np.asarray(slopes.cumsum(axis=0).T + len(noise))
