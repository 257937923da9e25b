"""What a chain remembers of its data: the transitions, and where sequences began and ended."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from finetti import _inputs
from finetti._arguments import show
from finetti._markov import _tally
from finetti._markov._tally import PAD, Tally
from finetti._types import Indices, Labels

T = TypeVar("T")

# Long sequences are counted in stretches, between which Ctrl-C is heard.
_STRETCH = 2**21


class Batch(NamedTuple):
    tally: Tally
    # The distinct first states of its sequences.
    starts: Labels
    # The last few states of the last one, if they are known.
    recent: Labels


@dataclass(frozen=True)
class History:
    """Never changes its contents, so a failed or interrupted call leaves a rule as it was."""

    chunks: tuple[Tally, ...]
    starts: Labels = ()
    recent: Labels = ()
    _derived: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return int(sum(chunk.values.sum() for chunk in self.chunks))

    def plus(self, batch: Batch) -> Self:
        if not batch.tally.labels:
            return self
        if self.size + batch.tally.values.sum() > _inputs.MOST_OBSERVATIONS:
            raise ValueError(f"counts must sum to at most {_inputs.MOST_OBSERVATIONS:g}")
        # Merging chunks of like size keeps a long stream's copying at n log n.
        chunks = [*(chunk for chunk in self.chunks if chunk.labels), batch.tally]
        while len(chunks) > 1 and len(chunks[-2].values) <= 2 * len(chunks[-1].values):
            chunks[-2:] = [_tally.merged(chunks[-2:], _tally.labels_in(chunks[-2:]))]
        order = batch.tally.cells.shape[1] - 1
        if order > 1:
            _tally.check_size(len(_tally.labels_in(chunks)), order)
        starts = tuple(dict.fromkeys(self.starts + batch.starts)) if batch.starts else self.starts
        return type(self)(tuple(chunks), starts, batch.recent)

    def derived(self, name: str, make: Callable[[], T]) -> T:
        """Something that follows from the transitions and the starts, worked out once."""
        if name not in self._derived:
            self._derived[name] = make()
        value: T = self._derived[name]
        return value


def of_sequence(sequence: Any, order: int, before: Labels) -> Batch:
    if (
        isinstance(sequence, list | tuple)
        and sequence
        and isinstance(sequence[0], list | np.ndarray)
    ):
        raise TypeError("sequence must hold one state at each step; for several use sequences=")
    if isinstance(sequence, np.ndarray) and sequence.ndim == 2 and sequence.shape[1] > 1:
        raise ValueError(
            f"sequence must be a single column, got shape {sequence.shape}; for a table use "
            "sequences= or counts="
        )
    labels, codes = _inputs.encode("sequence", sequence)
    return _counted(labels, codes, np.array([len(codes)]), order, before)


def of_sequences(sequences: Any, order: int, before: Labels) -> Batch:
    if isinstance(sequences, str) or not isinstance(sequences, Iterable):
        raise TypeError(f"sequences must be a list of sequences, got {show(sequences)}")
    if hasattr(sequences, "columns"):
        raise TypeError(
            "sequences must be a list of sequences, not a frame; group it first, as in "
            "frame.groupby('visit')['page'].agg(list)"
        )
    if isinstance(sequences, np.ndarray) and sequences.ndim == 2:
        joined, lengths = sequences.ravel(), [sequences.shape[1]] * len(sequences)
    else:
        given = sequences.values() if isinstance(sequences, Mapping) else sequences
        parts = [_inputs.label_column("each of the sequences", each) for each in given]
        lengths = list(map(len, parts))
        if len({getattr(part, "dtype", None) for part in parts}) == 1 and hasattr(
            parts[0], "dtype"
        ):
            joined = np.concatenate(parts)
        else:
            joined = np.fromiter(chain.from_iterable(parts), object, sum(lengths))
    labels, codes = _inputs.encode("sequences", joined)
    return _counted(labels, codes, np.array(lengths, dtype=np.int64), order, before)


def _counted(labels: Labels, codes: Indices, lengths: Indices, order: int, before: Labels) -> Batch:
    """Counts the sequences that lie end to end in `codes`. The first goes on from `before`."""
    if not len(codes):
        return Batch(empty(order), (), ())
    labels = tuple(dict.fromkeys(labels + before))
    _tally.check_size(len(labels), order)
    firsts = (lengths.cumsum() - lengths)[lengths > 0]
    padded = np.insert(codes, firsts.repeat(order), PAD)
    padded[order - len(before) : order] = [labels.index(label) for label in before]
    runs = np.lib.stride_tricks.sliding_window_view(padded, order + 1)
    stretches = [_stretch(labels, runs[at : at + _STRETCH]) for at in range(0, len(runs), _STRETCH)]
    starts = dict.fromkeys(codes[firsts[bool(before) :]].tolist())
    last = padded[-order:]
    return Batch(
        _tally.merged(stretches, labels),
        tuple(labels[code] for code in starts),
        tuple(labels[code] for code in last[last != PAD]),
    )


def _stretch(labels: Labels, runs: Indices) -> Tally:
    shape = (len(labels) + 1,) * runs.shape[1]
    keys = _tally.keys_of(runs, len(labels))
    if shape[0] ** len(shape) <= 4 * len(keys):
        counts = np.bincount(keys)
        keys, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        keys, counts = np.unique(keys, return_counts=True)
    cells = np.transpose(np.unravel_index(keys, shape)) + PAD
    moves = (cells[:, -2:] != PAD).all(axis=1)
    return Tally(labels, cells[moves], counts[moves].astype(np.float64))


def of_counts(tally: Tally, start: Labels) -> Batch:
    """Finds the two ends of the walk that made the counts, if one walk could have."""
    values, labels = tally.values, tally.labels
    _inputs.refuse("counts", values, values != np.floor(values), "must be whole numbers")
    given = np.array([labels.index(label) for label in start], dtype=np.int64)
    contexts = np.vstack([tally.cells[:, :-1], tally.cells[:, 1:], *([given] if start else [])])
    net = Tally(labels, contexts, np.concatenate([-values, values, [1.0] * bool(start)])).summed()
    short, over = net.values < 0, net.values > 0

    def named(chosen: Any) -> Labels:
        return tuple(labels[code] for code in net.cells[chosen][0])

    if start:
        return Batch(tally, start[:1], start if short.any() else named(over))
    if net.values[over].sum() == 1:
        return Batch(tally, named(short)[:1], named(over))
    return Batch(tally, (), ())


def empty(order: int) -> Tally:
    return Tally((), np.empty((0, order + 1), dtype=np.int64), np.empty(0))
