"""Targets for models with latent structure."""

from dataclasses import dataclass

import numpy as np

from finetti import _arguments
from finetti._posterior import Layout, Part
from finetti._targets import Target
from finetti._types import Array


@dataclass(frozen=True)
class Clusters(Target):
    """How many clusters, topics, states, blocks or features the data occupy.

    A model that can always open one more tends to keep a few tiny ones. With `min_share`, only
    those that hold at least that share of the observations count.
    """

    min_share: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "min_share", _arguments.real("min_share", self.min_share, 0, 1))

    def _smallest(self, items: float) -> int:
        """The fewest of `items` observations that make a cluster count."""
        return max(1, int(np.ceil(self.min_share * items * (1 - 1e-12))))

    def _part(self, counts: Array, name: str = "clusters") -> Part:
        """From each draw's number of clusters that are not below `_smallest`."""
        return Part(counts.reshape(-1), Layout(name, bounds=(0.0, np.inf)))


@dataclass(frozen=True)
class Signal(Target):
    """Each observation without its noise: its state's mean, or the sum of its features."""


@dataclass(frozen=True)
class StatePath(Target):
    """The hidden state at each time, numbered like the rule's `states_`."""


@dataclass(frozen=True)
class ChangePoints(Target):
    """Whether the hidden state at each time differs from the one before. See `probability()`."""


@dataclass(frozen=True)
class NextValues(Target):
    """Each of the next `steps` observations, so that `interval()` is a forecast interval."""

    steps: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", _arguments.whole("steps", self.steps, 1, 1e7))
