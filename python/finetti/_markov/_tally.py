"""Sparse tables over labelled states: transition counts, bases and edge weights."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from finetti import _inputs
from finetti._arguments import listing, show
from finetti._types import Array, Indices, Labels

# Stands for the states before a sequence began.
PAD = -1


class Rows(NamedTuple):
    """Compressed rows, as the core takes them."""

    starts: Indices
    columns: Indices
    values: Array

    @classmethod
    def full(cls, values: Array) -> Self:
        count, width = values.shape
        return cls(np.arange(count + 1) * width, np.tile(np.arange(width), count), values.ravel())

    def times(self, factor: float) -> Self:
        return self._replace(values=self.values * factor)

    def dense(self, row: int, width: int) -> Array:
        own, out = slice(*self.starts[row : row + 2]), np.zeros(width)
        out[self.columns[own]] = self.values[own]
        return out


class Tally(NamedTuple):
    """Each cell is a context and the state that followed it, as positions among the labels."""

    labels: Labels
    cells: Indices
    values: Array

    def keys(self) -> Indices:
        return keys_of(self.cells, len(self.labels))

    def summed(self) -> Self:
        """With each cell once, in ascending order."""
        keys = self.keys()
        if (keys[1:] > keys[:-1]).all():
            return self
        order = np.argsort(keys)
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        values = np.add.reduceat(self.values[order], firsts)
        return type(self)(self.labels, self.cells[order[firsts]], values)

    def among(self, name: str, labels: Labels, positions: Mapping[Hashable, int]) -> Self:
        """The same cells as `positions` among other labels, in the same order."""
        if self.labels == labels:
            return self._replace(labels=labels)
        if unknown := [label for label in self.labels if label not in positions]:
            raise ValueError(
                f"{name} holds {listing(unknown)}, but the states are {listing(labels)}; name all "
                "of them with states="
            )
        lookup = np.array([*map(positions.__getitem__, self.labels), PAD])
        return type(self)(labels, lookup[self.cells], self.values)

    def by_state(self) -> Rows:
        """A summed table of pairs, with a row for every state."""
        starts = np.searchsorted(self.cells[:, 0], np.arange(len(self.labels) + 1))
        return Rows(starts, self.cells[:, 1], self.values)

    def totals(self, side: int) -> Array:
        """A table of pairs, summed for each first state (`side` 0) or each second."""
        return np.bincount(self.cells[:, side], self.values, len(self.labels)).astype(np.float64)

    def at(self, pairs: Indices) -> Array:
        """The entries of a summed table of pairs."""
        keys, wanted = np.append(self.keys(), -1), keys_of(pairs, len(self.labels))
        found = np.searchsorted(keys[:-1], wanted)
        return np.where(keys[found] == wanted, np.append(self.values, 0)[found], 0.0)

    def nested(self) -> dict[Hashable, dict[Hashable, float]]:
        """A table of pairs as plain values."""
        rows: dict[Hashable, dict[Hashable, float]] = {label: {} for label in self.labels}
        for (source, sink), value in zip(self.cells.tolist(), self.values.tolist(), strict=True):
            rows[self.labels[source]][self.labels[sink]] = value
        return rows

    def dump(self) -> dict[str, Any]:
        return {"labels": self.labels, "cells": self.cells, "values": self.values}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)


def declared(states: object) -> Labels | None:
    """The checked `states=` of a rule."""
    if states is None:
        return None
    labels, codes = _inputs.encode("states", states)
    if not 0 < len(labels) == len(codes):
        raise ValueError(f"states must name each state once, got {show(states)}")
    return tuple(labels[code] for code in codes)


def positions_of(labels: Labels) -> dict[Hashable, int]:
    return dict(zip(labels, range(len(labels)), strict=True))


def check_size(states: int, order: int) -> None:
    if (states + 1) ** (order + 1) >= 2**63:
        raise ValueError(
            f"{states:,} states have too many histories for order={order}; lower the order"
        )


def keys_of(cells: Indices, states: int) -> Indices:
    """A number for each row of positions, which sorts as the rows do."""
    check_size(states, cells.shape[1] - 1)
    keys = cells[:, 0] - PAD
    for column in cells.T[1:]:
        keys *= states + 1
        keys += column - PAD
    return keys


def merged(tallies: Sequence[Tally], labels: Labels) -> Tally:
    positions = positions_of(labels)
    parts = [tally.among("the data", labels, positions) for tally in tallies]
    cells, values = zip(*((part.cells, part.values) for part in parts), strict=True)
    return Tally(labels, np.concatenate(cells), np.concatenate(values)).summed()


def labels_in(tallies: Sequence[Tally]) -> Labels:
    return tuple(dict.fromkeys(chain.from_iterable(tally.labels for tally in tallies)))


def read(name: str, data: Any, states: Labels | None, order: int = 1) -> Tally:
    """The positive entries of a matrix, however it is held. Without labels, it has the `states`."""
    if hasattr(data, "adjacency"):
        data = {
            node: {other: edge.get("weight", 1) for other, edge in edges.items()}
            for node, edges in data.adjacency()
        }
    if isinstance(data, Mapping) or (hasattr(data, "items") and np.ndim(data) == 1):
        return _from_entries(name, _inputs.keyed(data) or {}, order).summed()
    if hasattr(data, "tocoo"):
        entries = data.tocoo()
        shape, flat = entries.shape, np.ravel_multi_index(entries.coords, entries.shape)
        values = _inputs.weights(name, entries.data)
    else:
        framed = hasattr(data, "columns")
        dense = _inputs.table(name, data).rows if framed else _inputs.floats(name, data)
        shape, values = dense.shape, _inputs.weights(name, dense.ravel())
        flat = np.arange(len(values))
        if framed and hasattr(data, "index"):
            return _from_frame(name, data, dense, order)
        states = tuple(data.columns) if framed else states
    count = shape[-1] if shape else 0
    if count == 0 or shape not in ((count,) * (order + 1), (count**order, count)):
        raise ValueError(
            f"{name} must have a column for each state and a row for each "
            f"{'state' if order == 1 else f'run of {order} states'}, got shape {shape}"
        )
    if states is not None and len(states) != count:
        raise ValueError(f"{name} has {count} states, but there are {len(states)}")
    cells = np.transpose(np.unravel_index(flat[values > 0], (count,) * (order + 1)))
    return Tally(states or tuple(range(count)), cells, values[values > 0]).summed()


def _from_frame(name: str, frame: Any, dense: Array, order: int) -> Tally:
    """Matches rows and columns by label, since a cross-tabulation need not be square."""
    sources, sinks = frame.index.tolist(), frame.columns.tolist()
    if order == 1 and sources == list(range(len(sinks))) and not set(sources) & set(sinks):
        sources = sinks
    contexts = [_run(name, (each,) if order == 1 else each, order) for each in sources]
    labels, codes = _inputs.encode(name, [*sinks, *chain.from_iterable(contexts)])
    rows, columns = np.nonzero(dense)
    cells = np.column_stack([codes[len(sinks) :].reshape(-1, order)[rows], codes[columns]])
    tally = Tally(labels, cells, dense[rows, columns])
    if len(sinks) == len(labels):
        labels = tuple(labels[code] for code in codes[: len(sinks)])
    return merged([tally], labels)


def _from_entries(name: str, entries: dict[Hashable, Any], order: int) -> Tally:
    runs: list[tuple[Hashable, ...]] = []
    mentioned: list[Hashable] = []
    numbers = []
    for key, entry in entries.items():
        row = _inputs.keyed(entry)
        if row is None:
            runs.append(_run(name, key, order + 1))
            numbers.append(entry)
        else:
            context = _run(name, (key,) if order == 1 else key, order)
            runs += [(*context, sink) for sink in row]
            numbers += row.values()
            mentioned += context
    labels, codes = _inputs.encode(name, [*mentioned, *chain.from_iterable(runs)])
    cells, values = codes[len(mentioned) :].reshape(-1, order + 1), _inputs.weights(name, numbers)
    return Tally(labels, cells[values > 0], values[values > 0])


def _run(name: str, key: Any, length: int) -> tuple[Hashable, ...]:
    if not isinstance(key, tuple | str) or len(key) != length:
        raise ValueError(f"{name} must be keyed by tuples of {length} states, got {show(key)}")
    return tuple(key)
