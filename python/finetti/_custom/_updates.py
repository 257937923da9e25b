"""The predictive central limit theorem for updates that shrink at a rate that is not known."""

import os
from typing import NamedTuple

import numpy as np

from finetti import _arguments, _inputs
from finetti._engine import Job, allocate
from finetti._posterior import Axis, Layout, Lineage, Part, Posterior, Source, numbered
from finetti._types import Array, Rng

_FEWEST_UPDATES = 30
_MOST_NUMBERS = 3000
_BINS = 100
_EXPONENTS = np.linspace(-0.5, 3, 701)
# In units of the number of updates.
_OFFSETS = np.append(0, np.geomspace(0.004, 1, 9))
# An offset makes the exponent far less certain, so it must gain this much deviance.
_PRICE_OF_AN_OFFSET = 6.0


class Decay(NamedTuple):
    """Update i has a size proportional to (i + offset)^-exponent."""

    exponent: float
    error: float
    offset: float

    def __str__(self) -> str:
        base = f"(n + {self.offset:.0f})" if self.offset >= 0.5 else "n"
        return f"The updates shrink as 1/{base}^{self.exponent:.2f} (± {self.error:.2f})."


def from_updates(
    predictions: object, *, grid: object = None, draws: int = 4000, rng: Rng = None
) -> Posterior:
    """Where any online learner's predictions will settle, judged by how they have moved so far.

    This is the normal law of the predictive central limit theorem. The rate at which the updates
    shrink is estimated, one for all the query points, and an error says so if it is too slow for a
    limit to exist. The result is the learner's own uncertainty: it is blind to the learner's bias,
    and `coverage` measures how often it holds a truth.

    Args:
        predictions: A row after each observation, or each batch of a fixed size, in order. Its
            columns are the predictions at fixed query points.
        grid: The query points, if they lie along a curve.
    """
    layout, rows = _labelled(predictions, grid)
    job = Job(_arguments.whole("draws", draws, 1), rng, None, False)
    count = len(rows) - 1
    factor, decay = remaining(rows[warm_up(count) :], count)
    notes = (
        str(decay),
        "This is the learner's own uncertainty about its limit. It need not hold the truth 95% of "
        "the time; ft.coverage measures that.",
    )
    part = normal_part(layout, rows[-1], factor, normals(job, factor))
    return Posterior._of(Lineage(part, (Source(os.urandom(16), job.key, None),), notes), "gaussian")


def warm_up(count: int) -> int:
    """How many of `count` updates to pass over, since the first say little of the last."""
    if count < _FEWEST_UPDATES:
        raise ValueError(
            f"it takes at least {_FEWEST_UPDATES} updates to judge them, got {max(count, 0)}"
        )
    return count // 20


def remaining(rows: Array, count: int) -> tuple[Array, Decay]:
    """A factor of the covariance still to come, from the last `rows` of `count` updates."""
    from scipy.special import zeta

    if rows.shape[1] > _MOST_NUMBERS:
        raise ValueError(
            f"at most {_MOST_NUMBERS} predictions can be followed, got {rows.shape[1]}"
        )
    updates = np.diff(rows, axis=0)
    index = np.arange(count - len(updates) + 1, count + 1, dtype=np.float64)
    scale = np.abs(updates).max(axis=0)
    if not scale.any():
        raise ValueError("the predictions do not change, so they show no uncertainty")
    updates /= np.where(scale > 0, scale, 1)
    squares = updates[:, scale > 0] ** 2
    decay = _decay(squares @ (1 / (index**2 @ squares)), index)
    if decay.exponent - 2 * decay.error <= 0.5:
        raise ValueError(
            f"{decay} A limit exists only if the exponent is above 0.5, and this one is not "
            "clearly so; let the learner's steps shrink faster, or follow it for longer"
        )
    shifted = index + decay.offset
    updates *= (shifted / shifted[-1])[:, None] ** decay.exponent
    to_come = zeta(2 * decay.exponent, shifted[-1] + 1) * shifted[-1] ** (2 * decay.exponent)
    return root(updates) * scale[:, None] * np.sqrt(to_come), decay


def root(rows: Array) -> Array:
    """A matrix whose product with its transpose is the mean outer product of the `rows`."""
    return np.transpose(np.linalg.qr(rows / np.sqrt(len(rows)), mode="r"))


def normals(job: Job, factor: Array) -> Array:
    allocate((job.paths, len(factor)), "ask for fewer draws")
    return job.generator().standard_normal((job.paths, factor.shape[1]))


def normal_part(layout: Layout, mean: Array, factor: Array, noise: Array) -> Part:
    sd = np.hypot.reduce(np.abs(factor), axis=1)
    draws = (mean + noise @ factor.T).reshape(-1, *layout.shape)
    return Part(draws, layout, (mean.reshape(layout.shape), sd.reshape(layout.shape)))


def _decay(sizes: Array, index: Array) -> Decay:
    """Fits the squared `sizes` by quasi-likelihood, which needs no law and allows zeros."""
    starts = np.unique(np.searchsorted(index, np.geomspace(index[0], index[-1], _BINS)[:-1]))
    counts = np.diff(starts, append=len(index))
    totals, middles = np.add.reduceat(sizes, starts), np.add.reduceat(index, starts) / counts
    logs = np.log(middles + _OFFSETS[:, None] * index[-1])
    logs -= logs @ counts[:, None] / len(index)
    losses = np.log(np.exp(2 * _EXPONENTS[:, None, None] * logs) @ totals)

    def fitted(which: int) -> tuple[Decay, float]:
        exponent, offset = _EXPONENTS[losses[:, which].argmin()], _OFFSETS[which] * index[-1]
        levelled = sizes * ((index + offset) / index[-1]) ** (2 * exponent)
        dispersion = float(np.var(levelled / levelled.mean()))
        error = np.sqrt(dispersion / len(index)) / (2 * np.log(index + offset).std())
        return Decay(float(exponent), float(error), float(offset)), dispersion

    least = losses.min(axis=0)
    best, dispersion = fitted(int(least.argmin()))
    gain = 2 * len(index) * (least[0] - least.min())
    return best if gain > _PRICE_OF_AN_OFFSET * dispersion else fitted(0)[0]


def _labelled(predictions: object, grid: object) -> tuple[Layout, Array]:
    shape: tuple[int, ...] = ()
    if isinstance(predictions, list | tuple | np.ndarray):
        values = _inputs.floats("predictions", predictions)
        shape = values.shape
        predictions = values.reshape(len(values), -1) if values.ndim > 2 else values
    rows, names = _inputs.table("predictions", predictions)
    axes = numbered(shape[1:])
    if len(shape) <= 2 and (rows.shape[1] > 1 or len(shape) == 2):
        axes = (Axis("point", names or tuple(range(rows.shape[1]))),)
    if grid is not None:
        points = _inputs.column("grid", grid)
        if len(points) != rows.shape[1]:
            raise ValueError(f"grid must have {rows.shape[1]} points, got {len(points)}")
        axes = (Axis("x", tuple(points.tolist()), continuous=True),)
    return Layout("prediction", axes), rows
