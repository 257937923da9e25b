"""A binary matrix, reduced to what the Indian buffet needs of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _inputs
from finetti._arguments import show
from finetti._species._abundances import MOST_ITEMS, Abundances, label_array
from finetti._types import Array, Indices

Prints = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Incidence:
    rows: int = 0
    # The features that any row has, and how many rows have each.
    seen: Abundances = field(default_factory=Abundances)
    # For each, the sum of its rows' hashes, which tells equal columns. Counts alone have none.
    prints: Prints | None = field(default_factory=lambda: np.empty(0, np.uint64))

    @classmethod
    def read(cls, x: Any, counts: object, rows: object, first: int) -> Self:
        """The arguments of `fit`, whose rows are numbered from `first`."""
        if (x is None) == (counts is None) or (counts is None) != (rows is None):
            raise TypeError(
                "fit needs a binary matrix, or else counts= for each feature with rows="
            )
        if x is None:
            size, seen = (
                _arguments.whole("rows", rows, 0, MOST_ITEMS),
                Abundances.read(None, None, counts, None),
            )
            if seen.items and seen.frequencies[-1] > size:
                raise ValueError(
                    f"counts must be at most rows={size}, got {seen.frequencies[-1]:g}"
                )
            return cls(size, seen, None)
        size, labels, row, column = _ones(x)
        columns, codes = (
            np.unique(column, return_inverse=True) if labels is None else (None, column)
        )
        names = label_array(labels) if labels is not None else np.asarray(columns, dtype=np.int64)
        prints = np.zeros(len(names), np.uint64)
        np.add.at(prints, codes, _hashes(row + first))
        sums = np.bincount(codes, minlength=len(names)).astype(np.float64)
        return cls(size, Abundances.of(names, sums, labels is None), prints[sums > 0])

    def plus(self, more: Self) -> Self:
        seen, prints = self.seen.plus(more.seen), None
        if self.prints is not None and more.prints is not None:
            prints = np.zeros(seen.richness, np.uint64)
            place = {label: index for index, label in enumerate(seen.listed.labels.tolist())}
            for part, own in (self.seen, self.prints), (more.seen, more.prints):
                prints[[place[label] for label in part.listed.labels.tolist()]] += own
        return type(self)(self.rows + more.rows, seen, prints)

    @property
    def columns(self) -> Indices:
        """Where each seen feature stands in a row."""
        return self.seen.listed.labels if self.seen.positional else np.arange(self.seen.richness)

    @cached_property
    def copies(self) -> Array:
        """How many columns follow each pattern."""
        if self.prints is None:
            raise ValueError(
                "the evidence depends on which columns are equal, which counts hide; fit the matrix"
            )
        return np.unique(self.prints, return_counts=True)[1].astype(np.float64)

    def dump(self) -> dict[str, Any]:
        prints = None if self.prints is None else self.prints.astype("<u8").tobytes()
        return {"rows": self.rows, "seen": self.seen.dump(), "prints": prints}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        stored = state["prints"]
        prints = None if stored is None else np.frombuffer(stored, "<u8").astype(np.uint64)
        return cls(state["rows"], Abundances.load(state["seen"]), prints)


def _hashes(rows: Indices) -> Prints:
    """SplitMix64's output for each row number."""
    mixed = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed


def _ones(x: Any) -> tuple[int, Any, Indices, Indices]:
    """The number of rows, the columns' names if they have any, and the place of each one."""
    if hasattr(x, "tocoo") and x.ndim == 2:
        entries = x.tocsr(copy=True)
        entries.sum_duplicates()
        entries = entries.tocoo()
        size, names, row, column, values = x.shape[0], None, entries.row, entries.col, entries.data
    else:
        if type(x) is np.ndarray and x.dtype.kind in "biu" and x.ndim == 2:
            matrix, names = x, None
        elif (np.ndim(x) == 1 and len(x)) or hasattr(x, "tocoo"):
            raise ValueError(f"x must be a matrix with a row for each sample, got {show(x)}")
        elif 0 in np.shape(x):
            matrix, names = np.zeros((len(x), 0)), None
        else:
            matrix, names = _inputs.table("x", x)
        size, (row, column) = len(matrix), np.nonzero(matrix)
        values = matrix[row, column]
    if (bad := (values != 0) & (values != 1)).any():
        at = int(bad.argmax())
        raise ValueError(
            f"x must hold only 0 and 1, but {np.count_nonzero(bad)} entries differ; the first is "
            f"{values[at]:g} in row {row[at]}, column {column[at]}. For presence, pass x > 0"
        )
    return size, names, row[values == 1].astype(np.int64), column[values == 1].astype(np.int64)
