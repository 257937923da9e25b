"""Observations in groups, however they are laid out."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from finetti import _arguments, _inputs
from finetti._arguments import listing, show
from finetti._types import Array, Indices, Labels

_MOST_NUMBERED = 10**6


class Grouped(NamedTuple):
    """One column of observations, and the position among `labels` of each one's group."""

    values: Any
    labels: Labels
    groups: Indices

    def check(self, name: str, count: int) -> None:
        if count != len(self.groups):
            raise ValueError(
                f"groups must have a label for each of the {count} entries of {name}, "
                f"got {len(self.groups)}"
            )


def grouped(x: Any, groups: object, known: Labels) -> Grouped:
    """A column with its `groups`, a dict of sequences, or a table with a column for each group.

    A table without names has the `known` groups, in their order.
    """
    if groups is not None:
        return Grouped(x, *_inputs.encode("groups", groups))
    columns = dict(x) if isinstance(x, Mapping) else _columns(x, known)
    sequences = [
        _inputs.label_column(f"group {show(key)} of x", each) for key, each in columns.items()
    ]
    labels, order = _inputs.encode("the groups of x", list(columns))
    return Grouped(end_to_end(sequences), labels, np.repeat(order, list(map(len, sequences))))


def end_to_end(sequences: list[Any]) -> Any:
    """One column. Only arrays of one type are joined as arrays, since NumPy would recast labels."""
    filled = [each for each in sequences if len(each)]
    if all(type(each) is np.ndarray for each in filled) and len({a.dtype for a in filled}) == 1:
        return np.concatenate(filled)
    return list(chain.from_iterable(filled))


def _columns(x: Any, known: Labels) -> dict[Hashable, Any]:
    table = x if hasattr(x, "shape") else np.array(x, dtype=object)
    if table.shape == (0,):
        return {}
    if len(table.shape) != 2:
        raise TypeError(
            "fit needs groups=, with a label for each observation. Without it, x must be a dict of "
            f"sequences by group, or a table with a column for each group, got {show(x)}"
        )
    if (named := _inputs._named_columns(table)) is not None:
        return named
    if known and len(known) != table.shape[1]:
        raise ValueError(
            f"x must have a column for each of the groups {listing(known)}, got {table.shape[1]}"
        )
    return dict(zip(known or range(table.shape[1]), table.T, strict=True))


def named(groups: object, name: str = "groups") -> Labels:
    """The labels that an argument lists, or as many numbers as it asks for."""
    if isinstance(groups, str | bytes) or not isinstance(groups, Iterable):
        return tuple(range(_arguments.whole(name, groups, 1, _MOST_NUMBERED)))
    labels, order = _inputs.encode(name, list(groups))
    if not 0 < len(labels) == len(order):
        raise ValueError(f"{name} must list one or more distinct labels, got {show(groups)}")
    return tuple(labels[index] for index in order)


def joined(old: Labels, new: Labels) -> tuple[Labels, Indices, Indices]:
    """All the labels, and where the `old` and the `new` ones are among them."""
    labels = _inputs.ordered(dict.fromkeys((*old, *new)))
    return labels, positions(old, labels), positions(new, labels)


def positions(wanted: Iterable[Hashable], labels: Labels) -> Indices:
    """Where each label is. One that is missing is past the end."""
    position = {label: index for index, label in enumerate(labels)}
    return np.fromiter((position.get(label, len(labels)) for label in wanted), np.int64)


def position(group: Hashable, labels: Labels) -> int:
    try:
        return labels.index(group)
    except ValueError:
        raise ValueError(
            f"there is no group {show(group)}; the groups are: {listing(labels) or 'none yet'}"
        ) from None


class CountTable(NamedTuple):
    """A table's shape and column names, and the row, column and value of each count but zeros."""

    shape: tuple[int, ...]
    names: Labels | None
    rows: Indices
    columns: Indices
    counts: Array


def count_table(name: str, data: Any) -> CountTable:
    """A table of counts, dense or sparse."""
    if hasattr(data, "tocoo"):
        sparse = data.tocoo()
        shape, names, (rows, columns), values = sparse.shape, None, sparse.coords, sparse.data
    else:
        dense, names = _inputs.table(name, data)
        shape, (rows, columns) = dense.shape, dense.nonzero()
        values = dense[rows, columns]
    counts = _inputs.counts(f"the entries of {name}", values, len(values))
    return CountTable(shape, names, rows.astype(np.int64), columns.astype(np.int64), counts)
