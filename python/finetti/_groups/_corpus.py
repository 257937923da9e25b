"""Documents, however users hold them, as one run of numbered tokens."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._arguments import show
from finetti._groups import _data
from finetti._types import Indices, Labels

_MOST_TOKENS, _LONGEST_DOCUMENT = 1e9, 1e7


@dataclass(frozen=True)
class Corpus:
    vocabulary: Labels = ()
    words: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))
    lengths: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    # Whether the tokens came in an order of their own.
    ordered: bool = False

    @classmethod
    def read(cls, documents: Any, columns: Labels | None) -> Self:
        """`columns` names those of a matrix that has no names."""
        if hasattr(documents, "tocoo") or hasattr(documents, "columns"):
            return cls._from_counts(documents, columns)
        if isinstance(documents, np.ndarray) and documents.ndim == 2:
            _refuse_counts(documents)
            tokens, lengths = documents.reshape(-1), np.full(len(documents), documents.shape[1])
        else:
            tokens, lengths = _flattened(documents)
        _check_size(lengths)
        vocabulary, words = _inputs.encode("the tokens of documents", tokens)
        if vocabulary and all(map(_is_tally, vocabulary)):
            raise TypeError(
                f"documents hold pairs such as {show(vocabulary[0])}, which look like a word and "
                "its count; repeat each word, or put the counts in a sparse matrix"
            )
        return cls(vocabulary, words.astype(np.uint32), lengths, True)

    @classmethod
    def _from_counts(cls, table: Any, columns: Labels | None) -> Self:
        if len(table.shape) != 2:
            raise ValueError(
                f"documents must have a row for each document, got shape {table.shape}"
            )
        (height, width), names, rows, words, counts = _data.count_table("documents", table)
        vocabulary = names or columns or tuple(range(width))
        if len(vocabulary) != width:
            raise ValueError(
                f"documents must have a column for each of {len(vocabulary)} words, got {width}"
            )
        lengths = np.bincount(rows, counts, height)
        _check_size(lengths)
        order = np.argsort(rows, kind="stable")
        tokens = np.repeat(words[order].astype(np.uint32), counts[order].astype(np.int64))
        return cls(vocabulary, tokens, lengths.astype(np.int64))

    def numbered(self) -> Self:
        """Whole numbers stand for columns, so the unused ones below them are words too."""
        words: tuple[Any, ...] = self.vocabulary
        if not words or any(type(word) is not int for word in words):
            return self
        dense = min(words) >= 0 and max(words) < 16 * len(words) + 1024
        return self.under(tuple(range(max(words) + 1))) if dense else self

    def under(self, vocabulary: Labels) -> Self:
        """Renumbered for `vocabulary`, without the tokens that it lacks."""
        words = _data.positions(self.vocabulary, vocabulary).astype(np.uint32)[self.words]
        return type(self)(vocabulary, words, self.lengths, self.ordered).only(
            words < len(vocabulary)
        )

    def only(self, kept: NDArray[np.bool_]) -> Self:
        if kept.all():
            return self
        lengths = np.bincount(self.owners()[kept], minlength=len(self.lengths))
        return type(self)(self.vocabulary, self.words[kept], lengths, self.ordered)

    def plus(self, other: "Corpus") -> Self:
        vocabulary = tuple(dict.fromkeys((*self.vocabulary, *other.vocabulary)))
        lengths = np.append(self.lengths, other.lengths)
        _check_size(lengths)
        return type(self)(vocabulary, np.append(self.words, other.under(vocabulary).words), lengths)

    def sorted(self) -> Self:
        """Each document's tokens in ascending order, so that lists and matrices fit alike."""
        keys = self.owners() << 32 | self.words
        keys.sort()
        return type(self)(self.vocabulary, keys.astype(np.uint32), self.lengths)

    def halves(self, rng: "np.random.Generator") -> tuple[Self, Self]:
        """Each document's first and second half. Tokens with no order are shuffled first."""
        owners, whole = self.owners(), self
        if not self.ordered:
            words = self.sorted().words[np.argsort(owners + rng.random(len(owners)) / 2)]
            whole = type(self)(self.vocabulary, words, self.lengths)
        middles = self.lengths.cumsum() - (self.lengths + 1) // 2
        first = np.arange(len(owners)) < middles[owners]
        return whole.only(first), whole.only(~first)

    def owners(self) -> Indices:
        """Each token's document."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def for_core(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], int]:
        return (
            self.words,
            np.append(0, self.lengths.cumsum()).astype(np.uint32),
            len(self.vocabulary),
        )


def _flattened(documents: Any) -> tuple[Any, Indices]:
    if isinstance(documents, str | bytes | Mapping) or not isinstance(documents, Iterable):
        raise TypeError(
            "documents must be a list of token lists, or a sparse matrix of counts with a row for "
            f"each document, got {show(documents)}"
        )
    listed = [_tokens(index, document) for index, document in enumerate(documents)]
    return _data.end_to_end(listed), np.fromiter(map(len, listed), np.int64, len(listed))


def _tokens(index: int, document: Any) -> Any:
    if isinstance(document, str | bytes | Mapping) or not isinstance(document, Iterable):
        raise TypeError(
            f"each document must be a list of tokens, but the one at position {index} is "
            f"{show(document)}; split text into words first, and put counts in a sparse matrix"
        )
    return document if type(document) in (list, tuple, np.ndarray) else list(document)


def _is_tally(token: object) -> bool:
    return isinstance(token, tuple) and len(token) == 2 and isinstance(token[1], Real)


def _refuse_counts(rows: NDArray[Any]) -> None:
    """Rows of numbers are tokens only if they could hardly be counts."""
    if rows.dtype.kind not in "biuf" or not rows.size or (rows == rows.flat[0]).all():
        return
    if rows.max() < rows.shape[1] or np.count_nonzero(rows) < 0.8 * rows.size:
        raise ValueError(
            "documents is a dense array, whose rows could be tokens or counts; pass "
            "documents.tolist() for tokens, or scipy.sparse.csr_array(documents) for counts"
        )


def _check_size(lengths: NDArray[Any]) -> None:
    if lengths.sum() > _MOST_TOKENS or lengths.max(initial=0) > _LONGEST_DOCUMENT:
        raise ValueError(
            f"documents must hold at most {_MOST_TOKENS:g} tokens, and {_LONGEST_DOCUMENT:g} in "
            f"any one, got {lengths.sum():g} and {lengths.max():g}"
        )
