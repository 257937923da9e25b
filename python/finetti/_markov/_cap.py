"""Caps a concentration that is learned together with its base.

Such a base pulls all rows toward one law, which does two kinds of harm:

- It weakens all dependence at once, and so shortens timescales. Half a ball for each state, as in
  Jeffreys's prior, is too little to matter.
- It cannot learn that a chain moves only to its neighbours, and the jumps that it would add cut
  through every bottleneck. By Good and Turing's argument, the data will go on making a kind of move
  about as often as they have made moves of that kind that were seen just once.
"""

import math

import numpy as np

from finetti._markov._classes import adjacency
from finetti._markov._tally import Tally
from finetti._types import Array

# With more routes of two steps than this, a graph has hubs that leave it no bottleneck.
_MOST_ROUTES = 2**24
_LOG_RANGE, _HALVINGS = 60.0, 20


def largest_concentration(pairs: Tally, base: Array) -> float:
    """The most that gives neither too many unseen moves, nor too many beyond two seen ones."""
    states, (sources, sinks) = len(base), pairs.cells.T
    most = states / 2
    if len(sources) in (0, states * states):
        return most
    visits, once = pairs.totals(0), pairs.values == 1
    unseen = 1 - pairs._replace(values=base[sinks]).totals(0)
    most = _lowered(most, visits, unseen, int(once.sum()))
    moves = sources != sinks
    if np.bincount(sources, minlength=states)[sinks].sum() > _MOST_ROUTES or not moves.any():
        return most
    one = adjacency(pairs.cells[moves], states)
    two = one @ one + adjacency(np.arange(states).repeat(2).reshape(-1, 2), states)
    leaps = int(np.count_nonzero(once & (two[sources, sinks] == 0)))
    return _lowered(most, visits, 1 - (one + two > 0) @ base, leaps)


def _lowered(most: float, visits: Array, chances: Array, singletons: float) -> float:
    """`chances` are those of a black ball making a kind of move from each state."""
    allowed = singletons + 2 * math.sqrt(singletons) + 1
    weights, others = (visits * chances)[visits > 0], visits[visits > 0] - 1

    def too_many(concentration: float) -> bool:
        return bool(weights @ (concentration / (others + concentration)) > allowed)

    if not too_many(most):
        return most
    low, high = -_LOG_RANGE, math.log(most)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if too_many(math.exp(middle)) else (middle, high)
    return math.exp(high)
