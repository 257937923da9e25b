"""The pairs of a graph, and its edges as arrays."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from finetti import _arguments, _core
from finetti._arguments import show
from finetti._engine import MOST_NUMBERS, PLAIN_RUN, Run
from finetti._types import Indices

MOST_NODES = 2**28

# A word for each column of each strip of 64 rows.
Bits: TypeAlias = NDArray[np.uint64]
# The `indptr` and the `indices` of a compressed matrix.
Lists: TypeAlias = tuple[NDArray[np.int32], NDArray[np.int32]]


class Frame(NamedTuple):
    rows: int
    columns: int
    # Whether (i, j) and (j, i) are one pair, which is kept with i ≤ j.
    symmetric: bool
    # Whether (i, i) is a pair.
    diagonal: bool

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns


def crossing(rows: int, columns: int) -> Frame:
    """All pairs between two sets of nodes."""
    return Frame(rows, columns, False, True)


def sizes(name: str, size: Any, least: int = 0) -> tuple[int, ...]:
    """A number of nodes, or of rows and of columns."""
    if not isinstance(size, tuple | list):
        return (_arguments.whole(name, size, least, MOST_NODES),)
    if len(size) != 2:
        raise ValueError(f"{name} must be a number or (rows, columns), got {show(size)}")
    return tuple(_arguments.whole(name, each, least, MOST_NODES) for each in size)


def room(shape: tuple[int, ...], dtype: DTypeLike, what: str, remedy: str) -> NDArray[Any]:
    """Zeros for a result, unless it is past the limit."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > 8 * MOST_NUMBERS:
        raise MemoryError(
            f"{what} would take {size / 2**30:,.1f} GiB, and the limit is "
            f"{MOST_NUMBERS // 2**27} GiB; {remedy}"
        )
    return np.zeros(shape, dtype)


def room_for_edges(count: int) -> Indices:
    return room((count, 2), np.int64, f"{count:,} edges", "ask for fewer nodes, graphs or edges")


def joined(parts: list[Indices]) -> Indices:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts, out=room_for_edges(sum(map(len, parts))))


def seedless(threads: int | None = None) -> Run:
    """A run for work that draws nothing."""
    return PLAIN_RUN._replace(threads=threads)


def keys(pairs: Indices, frame: Frame) -> Indices:
    """One number for each pair, the same both ways round if the frame is symmetric."""
    rows, columns = pairs.T
    if frame.symmetric:
        rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
    return np.asarray(rows * frame.columns + columns)


def distinct(pairs: Indices, frame: Frame) -> Indices:
    """Each pair once, in ascending order."""
    ordered = np.sort(keys(pairs, frame))
    ordered = ordered[np.diff(ordered, prepend=-1) > 0]
    return np.column_stack(np.divmod(ordered, max(frame.columns, 1)))


def without(pairs: Indices, others: Indices, frame: Frame) -> Indices:
    return pairs[~np.isin(keys(pairs, frame), keys(others, frame))]


def lists(edges: Indices, rows: int, symmetric: bool, threads: int | None = None) -> Lists:
    """The columns of each row, in the order of the `edges`."""
    starts = np.zeros(rows + 1, np.int32)
    neighbours = np.empty(len(edges) * (1 + symmetric), np.int32)
    edges, scratch = np.ascontiguousarray(edges), np.empty((len(neighbours), 2), np.int32)
    _core.arrays.compress(edges, symmetric, scratch, starts, neighbours, seedless(threads))
    return starts, neighbours[: starts[-1]]
