"""The observations that a rule has seen."""

from typing import Any, NamedTuple, Self

import numpy as np

from finetti import _inputs
from finetti._matrices import distinct
from finetti._types import Array, Labels

# One weight for a tied value costs as much as this many for single observations.
TIES_WORTH_MERGING = 6


class Atoms(NamedTuple):
    """Rows, and how often each was seen. No counts mean once each."""

    rows: Array
    counts: Array | None

    def each_count(self) -> Array:
        return np.ones(len(self.rows)) if self.counts is None else self.counts

    def total(self) -> float:
        return float(len(self.rows) if self.counts is None else self.counts.sum())

    def distinct(self) -> tuple[Array, Array]:
        """The distinct rows in ascending order, and their counts."""
        rows, which = distinct(self.rows)
        return rows, np.bincount(which, self.counts).astype(np.float64, copy=False)


class Sample:
    """Never changes its contents, so a failed or interrupted call leaves a rule as it was."""

    def __init__(self, chunks: tuple[Atoms, ...] = (), names: Labels | None = None) -> None:
        self._chunks = chunks
        self._atoms: Atoms | None = None
        self.names = names

    @property
    def size(self) -> int:
        return int(sum(chunk.total() for chunk in self._chunks))

    @property
    def columns(self) -> int | None:
        return self._chunks[0].rows.shape[1] if self._chunks else None

    def plus(self, x: _inputs.Table, counts: object, columns: int | None) -> tuple[Self, Atoms]:
        """This sample with more observations, and those on their own.

        `columns` is how many the rule needs, if it has a need.
        """
        rows, names = x
        repeats = None if counts is None else _inputs.counts("counts", counts, len(rows))
        if repeats is not None:
            rows, repeats = rows[repeats > 0], repeats[repeats > 0]
        added = Atoms(rows, repeats)
        if len(rows) == 0:
            return self, added
        if names and self.names and max(len(names), len(self.names)) > 1:
            order = _inputs.align("the columns of x", names, self.names)
            added = Atoms(np.ascontiguousarray(rows[:, order]), repeats)
        columns = columns or self.columns
        if columns and rows.shape[1] != columns:
            raise ValueError(f"x must have {columns} column(s), got shape {rows.shape}")
        if self.size + added.total() > _inputs.MOST_OBSERVATIONS:
            raise ValueError(f"counts must sum to at most {_inputs.MOST_OBSERVATIONS:g}")
        # Merging chunks of like size keeps a long stream's copying at n log n.
        chunks = [*self._chunks, added]
        while len(chunks) > 1 and len(chunks[-2].rows) < 2 * len(chunks[-1].rows):
            chunks[-2:] = [_join(tuple(chunks[-2:]))]
        return type(self)(tuple(chunks), self.names or names), added

    def atoms(self, columns: int = 1) -> Atoms:
        """All observations. A single column is sorted, and is the same however it was given."""
        if not self._chunks:
            return Atoms(np.empty((0, columns)), None)
        if self._atoms is None:
            atoms = _join(self._chunks)
            if atoms.rows.shape[1] == 1:
                atoms = _canonical(atoms)
            atoms.rows.flags.writeable = False
            self._atoms, self._chunks = atoms, (atoms,)
        return self._atoms

    def in_order(self, columns: int) -> Array:
        """The rows as they came, for a rule that gives no counts and never asks for `atoms`."""
        return _join(self._chunks).rows if self._chunks else np.empty((0, columns))

    def unsorted(self) -> Array | None:
        """A single column without counts, as it came, unless `atoms` has sorted it already."""
        if self._atoms is not None or self.columns != 1:
            return None
        rows, counts = _join(self._chunks)
        return rows[:, 0] if counts is None else None

    def dump(self) -> dict[str, Any]:
        rows, counts = self.atoms()
        return {"rows": rows, "counts": counts, "names": self.names}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        atoms = Atoms(state["rows"], state["counts"])
        return cls((atoms,) if len(atoms.rows) else (), state["names"])


def _join(chunks: tuple[Atoms, ...]) -> Atoms:
    if len(chunks) == 1:
        return chunks[0]
    rows = np.concatenate([chunk.rows for chunk in chunks])
    if all(chunk.counts is None for chunk in chunks):
        return Atoms(rows, None)
    return Atoms(rows, np.concatenate([chunk.each_count() for chunk in chunks]))


def _canonical(atoms: Atoms) -> Atoms:
    """Sorts one column, and merges its ties if and only if they are many."""
    if atoms.counts is not None:
        rows, counts = atoms.distinct()
        if len(rows) * TIES_WORTH_MERGING <= counts.sum():
            return Atoms(rows, counts)
        return Atoms(np.repeat(rows, counts.astype(np.int64), axis=0), None)
    values = np.sort(atoms.rows[:, 0])
    rises = values[1:] != values[:-1]
    if (np.count_nonzero(rises) + 1) * TIES_WORTH_MERGING > len(values):
        return Atoms(values[:, None], None)
    starts = np.append(0, np.flatnonzero(rises) + 1)
    return Atoms(values[starts, None], np.diff(starts, append=len(values)).astype(np.float64))
