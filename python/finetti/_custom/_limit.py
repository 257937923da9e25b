"""The limit of a rule that can only be stepped, with the variance that its steps leave out.

Each path is read at three times, each four times the last. Updates that shrink as a power of n make
the variances of the stretches between such times a geometric series, so two of them give the rest.
A contrast of a path's own two stretches, uncorrelated with their sum, stands in for its remainder.

A reading from draws is noisy, so each comes as two independent halves, whose covariances are those
of exact readings. All arrays have shape (times, halves, paths, numbers).
"""

import numpy as np
from numpy.typing import NDArray

from finetti._types import Array

# Fewer paths than this would measure the series too roughly.
FEWEST_PATHS = 1000

_HEAD_START = 128
# The ratio of the series for updates of order 1/n, and for those of order 1/n^0.54.
_USUAL_RATIO, _LARGEST_RATIO = 0.25, 0.9
_MOST_STEPS_OF_A_LATTICE = 50
_NO_LIMIT = (
    "has no limit that can be drawn: along the paths it drifts, reverts, or does not settle. Pass "
    "horizon="
)


def times(n: int) -> list[int]:
    return [(n + _HEAD_START) * factor for factor in (1, 4, 16)]


@np.errstate(all="ignore")
def require_steady(means: Array) -> None:
    """Tests the observations' `means` in the three stretches, of shape (times, paths, columns).

    They caused the updates, so they show a drift that the noise of a reading would hide.
    """
    first, second, third = means
    cause = (first - first.mean(axis=0)) / first.std(axis=0)
    for terms in third - first, (third - second) * cause:
        if _surely_positive(np.sign(terms.mean(axis=0)) * terms - third.std(axis=0) / 4).any():
            raise ValueError(f"the prediction {_NO_LIMIT}")


@np.errstate(all="ignore")
def limits(readings: Array, name: str) -> Array:
    """Each path's limit, or an error if the paths are not those of a martingale that settles."""
    last = readings[-1, 0]
    origin, scale = last[0], np.ptp(readings, axis=(0, 1, 2))
    halves = (readings - origin) / np.where(scale > 0, scale, 1)
    first, second = halves[1] - halves[0], halves[2] - halves[1]
    fixed = (np.ptp(halves, axis=(1, 2)) < 1e-9).all(axis=0)
    # Such as the median of counts, which no remainder may move off the whole numbers.
    lattice = (
        np.count_nonzero(np.diff(np.sort(last, axis=0), axis=0), axis=0) < _MOST_STEPS_OF_A_LATTICE
    )
    early, late, spread = (_products(each, each) for each in (first, second, halves[2]))
    drift, shrink = second.mean(axis=(0, 1)), second[0, 0] / first[0, 0]

    drifts = _surely_positive(
        np.sign(drift) * second.mean(axis=0) - np.sqrt(spread.mean(axis=0).clip(min=0)) / 4
    )
    reverts = _surely_positive(-_products(second + halves[1] / 10, halves[1]))
    wanders = _surely_positive(late - _LARGEST_RATIO * early)
    grows = (np.abs(drift) > 1e-9) & (np.abs(shrink) > _LARGEST_RATIO)
    if np.where(fixed, grows, ~lattice & (drifts | reverts | wanders)).any():
        raise ValueError(
            f"the {name} {_NO_LIMIT}. If the state holds counts, define estimate(state, n) to "
            "return shares"
        )

    measured = _surely_positive(early) & _surely_positive(late)
    ratio = np.where(measured, late.mean(axis=0) / early.mean(axis=0), _USUAL_RATIO)
    ratio = ratio.clip(1e-3, _LARGEST_RATIO)
    wanted = spread.mean(axis=0).clip(min=0) + late.mean(axis=0).clip(min=0) * ratio / (1 - ratio)
    ends = halves[2].mean(axis=0)
    contrast = first.mean(axis=0) * np.sqrt(ratio) - second.mean(axis=0) / np.sqrt(ratio)
    contrast -= contrast.mean(axis=0)
    missing = np.nan_to_num((wanted - ends.var(axis=0)) / contrast.var(axis=0), posinf=0)
    # Where the readings' noise is more than the remainder, it is shrunk away instead.
    excess = 1 - np.sqrt(np.fmin(wanted / ends.var(axis=0), 1))
    ends += np.sqrt(missing.clip(min=0)) * contrast - excess * (ends - ends.mean(axis=0))
    # A number that all paths share, such as a step size, goes on by its own geometric series.
    onward = np.nan_to_num(drift * shrink / (1 - shrink), posinf=0, neginf=0) * scale
    kept = np.where(fixed & np.isfinite(scale), last + onward, last)
    return np.asarray(np.where(fixed | lattice | ~np.isfinite(scale), kept, origin + ends * scale))


def _products(left: Array, right: Array) -> Array:
    """Each path's term of a covariance, taken across the halves."""
    left, right = (each - each.mean(axis=1, keepdims=True) for each in (left, right))
    return np.asarray((left[0] * right[1] + left[1] * right[0]) / 2)


def _surely_positive(terms: Array) -> NDArray[np.bool_]:
    """Whether the mean over the paths is more than five standard errors above zero."""
    return np.asarray(terms.mean(axis=0) > 5 * terms.std(axis=0) / np.sqrt(len(terms)))
