"""Widens the posterior of timescales that the data cannot tell from their neighbours.

Noise pushes close eigenvalues apart, so the largest of a tied group is drawn too high. The noise in
the data does that once to the mean matrix, and the noise in a draw does it again. The second push
can be measured, and says how large both may have been.
"""

import math

import numpy as np

from finetti._arguments import listing
from finetti._types import Array

# At an exact tie the push grows as the root of the noise's variance, so both together are
# √2 / (√2 − 1) times the second. That is only their average, and the first is itself random, so
# the draws get some standard deviations more.
_BOTH_PUSHES, _SLACK = 3.4, 0.75
# In standard deviations: the gap within which modes are close, and the least push that counts.
_CLOSE, _LEAST_PUSH = 6.0, 0.1
_FEWEST_DRAWS = 30


def widened(draws: Array, centre: Array) -> tuple[Array, list[int]]:
    """The draws with each pushed mode stretched back, and the numbers of those modes.

    `centre` has the timescales of the mean matrix, with the next one if there is one. Each mode's
    draws keep their order, and their far end stays where it is.
    """
    count, modes = draws.shape
    if count < _FEWEST_DRAWS:
        return draws, []
    rates, central = _rates(draws), np.append(_rates(centre), 1.0)
    mean, sd, gaps = rates.mean(axis=0), rates.std(axis=0), np.diff(central)[:modes]
    push = mean - central[:modes]
    close = np.minimum(gaps, np.append(np.inf, gaps[:-1])) < _CLOSE * sd
    pushed = close & (np.abs(push) > sd * max(_LEAST_PUSH, 3 / math.sqrt(count)))
    if not pushed.any():
        return draws, []
    reach = pushed * (_BOTH_PUSHES * push + _SLACK * np.sign(push) * sd)
    ranks = (rates.argsort(axis=0).argsort(axis=0) + 0.5) / count
    shifts = -reach * np.where(push < 0, ranks, 1 - ranks)
    # A rate falls by a factor, so that it stays positive.
    factors = np.exp(shifts.clip(max=0) / mean.clip(min=1e-300))
    with np.errstate(divide="ignore"):
        moved = -1 / np.log1p(-(rates * factors + shifts.clip(min=0)).clip(max=1))
    moved = np.where(pushed, moved, draws)
    # Where two modes would cross, the one that has moved more takes the other along.
    lowered = np.minimum.accumulate(moved, axis=1)
    raised = np.maximum.accumulate(moved[:, ::-1], axis=1)[:, ::-1]
    ordered = np.where(shifts.sum(axis=1, keepdims=True) > 0, lowered, raised)
    return ordered, (np.flatnonzero(pushed) + 1).tolist()


def note(modes: list[int], widen: bool) -> str:
    problem = f"The data cannot tell timescale {listing(modes)} from a neighbour, or from zero."
    if widen:
        return f"{problem} The draws are widened to allow for a tie."
    return (
        f"{problem} Noise pushes them apart, so these draws miss a tie; method='auto' widens them."
    )


@np.errstate(divide="ignore")
def _rates(timescales: Array) -> Array:
    """One less the eigenvalues' moduli."""
    return -np.expm1(-1 / timescales)
