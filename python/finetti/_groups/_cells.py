"""How often each group has seen each species, stored only where it has."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._groups import _data
from finetti._species._abundances import new_names
from finetti._types import Array, Indices, Labels

_MOST_IN_A_CELL, _MOST_IN_ALL = 1e8, 2e9


@dataclass(frozen=True)
class Cells:
    groups: Labels = ()
    species: Labels = ()
    # Three rows: each cell's group, species and count. They ascend by group and then by species.
    entries: Indices = field(default_factory=lambda: np.empty((3, 0), np.int64))

    @classmethod
    def read(cls, x: Any, groups: Any, counts: Any, known: Labels) -> Self:
        if x is None:
            return cls._gathered(*_from_table(counts, groups))
        data = _data.grouped(x, groups, known)
        species, codes = _inputs.encode("x", data.values)
        data.check("x", len(codes))
        repeats = (
            np.ones(len(codes)) if counts is None else _inputs.counts("counts", counts, len(codes))
        )
        return cls._gathered(data.labels, species, data.groups, codes, repeats)

    def plus(self, other: "Cells") -> Self:
        groups, *owners = _data.joined(self.groups, other.groups)
        species, *kinds = _data.joined(self.species, other.species)
        both = self.entries, other.entries
        rows = np.concatenate(
            [moved[entries[0]] for moved, entries in zip(owners, both, strict=True)]
        )
        columns = np.concatenate(
            [moved[entries[1]] for moved, entries in zip(kinds, both, strict=True)]
        )
        return self._gathered(
            groups, species, rows, columns, np.append(both[0][2], both[1][2]) * 1.0
        )

    @classmethod
    def _gathered(
        cls, groups: Labels, species: Labels, rows: Indices, columns: Indices, counts: Array
    ) -> Self:
        """Sums the counts of equal cells, and drops the species that have none."""
        seen, width = counts > 0, max(len(species), 1)
        cells, which = np.unique(rows[seen] * width + columns[seen], return_inverse=True)
        totals = np.bincount(which, counts[seen], len(cells))
        if totals.max(initial=0) > _MOST_IN_A_CELL or totals.sum() > _MOST_IN_ALL:
            raise ValueError(
                f"counts must be at most {_MOST_IN_A_CELL:g} for a species in a group and "
                f"{_MOST_IN_ALL:g} in all, got {totals.max():g} and {totals.sum():g}"
            )
        kept, columns = np.unique(cells % width, return_inverse=True)
        entries = np.array([cells // width, columns, totals], dtype=np.int64)
        return cls(groups, tuple(species[index] for index in kept), entries)

    def for_core(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]:
        starts = np.searchsorted(self.entries[0], np.arange(len(self.groups) + 1))
        species, counts = self.entries[1:].astype(np.uint32)
        return starts.astype(np.uint32), species, counts

    def with_new(self, more: int) -> Labels:
        """The species and `more` new ones: the next whole numbers, or "new 1", "new 2", ..."""
        species: tuple[Any, ...] = self.species
        if all(isinstance(label, Integral) for label in species):
            first = max(species, default=-1) + 1
            return (*species, *range(first, first + more))
        return (*species, *new_names(species, more))


def _from_table(counts: Any, groups: Any) -> tuple[Labels, Labels, Indices, Indices, Array]:
    if counts is None or len(getattr(counts, "shape", None) or np.shape(counts)) != 2:
        raise TypeError(
            "fit needs the labels x and their groups, or counts= as a table with a row for each "
            "group and a column for each species"
        )
    (height, width), names, rows, columns, values = _data.count_table("counts", counts)
    if groups is None:
        groups = list(counts.index) if hasattr(counts, "loc") else np.arange(height)
    data = _data.Grouped(None, *_inputs.encode("groups", groups))
    data.check("counts", height)
    species, order = _inputs.encode("the columns of counts", names or np.arange(width))
    return data.labels, species, data.groups[rows], order[columns], values
