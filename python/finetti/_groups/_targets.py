"""Targets for rules with groups."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from finetti._arguments import show
from finetti._posterior import Layout, Part
from finetti._targets import Target
from finetti._types import Array


@dataclass(frozen=True, eq=False)
class NewGroup(Target):
    """The rate, or the species' shares, in a group that has not been seen.

    A rule that was fitted with covariates needs the new group's: one value, or a row for each of
    several new groups.
    """

    covariates: object = None


@dataclass(frozen=True)
class SharedSpecies(Target):
    """How many species occur in every one of `groups`, or of all groups, by a horizon.

    For a single group, that is its number of species.
    """

    groups: Iterable[Hashable] | None = None

    def __post_init__(self) -> None:
        if self.groups is None:
            return
        if isinstance(self.groups, str | bytes) or not isinstance(self.groups, Iterable):
            raise TypeError(f"groups must be a list of group labels, got {show(self.groups)}")
        object.__setattr__(self, "groups", tuple(self.groups))
        if not self.groups:
            raise ValueError("groups must name at least one group")


@dataclass(frozen=True)
class Tables(Target):
    """How often a group or a document has asked the oracle, on average: its number of tables."""


@dataclass(frozen=True)
class Topics(Target):
    """Each topic's probability of each word."""


def width(layouts: Sequence[Layout]) -> int:
    return sum(math.prod(layout.shape) for layout in layouts)


def cut(rows: Array, targets: list[Target], layouts: Sequence[Layout], groups: int) -> list[Part]:
    """Each target's part of `rows`, which count the tables of all `groups` together."""
    pieces = (rows[:, width(layouts[:at]) : width(layouts[: at + 1])] for at in range(len(layouts)))
    return [
        Part(
            (piece / groups if isinstance(target, Tables) else piece).reshape(-1, *layout.shape),
            layout,
        )
        for target, layout, piece in zip(targets, layouts, pieces, strict=True)
    ]
