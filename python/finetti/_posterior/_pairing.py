"""Keeps draws from the same futures paired, and makes all others independent.

Two arms drawn with one seed share their random numbers, so their draws cannot be subtracted row by
row. Within one expression, the k-th set of futures is shuffled by the k-th fixed permutation, and
the first is left alone. A result remembers its operands, because a later expression may meet its
futures in another order and must then work it out again.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from finetti._posterior._parts import Part


class Source(NamedTuple):
    """One fit and one seed."""

    fit: bytes
    key: bytes
    # The method, the horizon, and anything else that changes the futures.
    settings: Hashable
    # How many Markov chains took turns at the draws; 0 if the draws are independent.
    chains: int = 0


@dataclass(frozen=True)
class Lineage:
    """A part, the futures that it came from and, if those are several, how it was made."""

    part: Part
    sources: tuple[Source, ...]
    notes: tuple[str, ...] = ()
    # The smallest effective sample size behind it, if any came from Markov chains.
    worth: float = math.inf
    function: Callable[..., Part] | None = None
    operands: tuple["Lineage", ...] = ()

    def _under(self, sources: tuple[Source, ...]) -> Part:
        """The part as it is when `sources` are shuffled in this order."""
        if sources[: len(self.sources)] == self.sources:
            return self.part
        if self.function is not None:
            return self.function(*(operand._under(sources) for operand in self.operands))
        draws = self.part.draws
        order = np.random.default_rng(sources.index(self.sources[0])).permutation(len(draws))
        return replace(self.part, draws=draws[order])


def apply(function: Callable[..., Part], operands: Sequence[Lineage]) -> Lineage:
    """Applies `function` to the operands' parts, with their draws rightly matched."""
    counts = sorted({len(operand.part.draws) for operand in operands})
    if len(counts) > 1:
        raise ValueError(f"posteriors need the same draws= to combine, got {counts}")
    sources = tuple(dict.fromkeys(source for operand in operands for source in operand.sources))
    if len({source[:2] for source in sources}) < len(sources):
        raise ValueError(
            "these posteriors share a fit and a seed, but their futures cannot be paired: they "
            "differ in horizon or method, or are separate Gaussian approximations. Ask for them in "
            "one call, as posterior({'a': ..., 'b': ...}), or use two seeds for independent draws"
        )
    part = function(*(operand._under(sources) for operand in operands))
    notes = tuple(dict.fromkeys(note for operand in operands for note in operand.notes))
    worth = min(operand.worth for operand in operands)
    if len(sources) == 1:
        return Lineage(part, sources, notes, worth)
    return Lineage(part, sources, notes, worth, function, tuple(operands))
