"""How often each species was seen, from labels, counts or a spectrum."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._arguments import show
from finetti._engine import allocate
from finetti._types import Array, Indices, Labels

MOST_ITEMS = 1e12
_MOST_LISTED = 10**7


def _empty() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Abundances:
    """The core numbers species in ascending order of their counts, and new ones on from there."""

    # Each count that occurs, and how many species have it.
    frequencies: Array = field(default_factory=_empty)
    species: Array = field(default_factory=_empty)
    # Each species' label and count. A spectrum has neither.
    labels: NDArray[Any] | None = None
    counts: Array | None = None
    # Whether the labels are only positions in an array of counts.
    positional: bool = False

    def __post_init__(self) -> None:
        if self.items > MOST_ITEMS:
            raise ValueError(f"the counts must sum to at most {MOST_ITEMS:g}, got {self.items:g}")

    @classmethod
    def of(cls, labels: NDArray[Any], counts: Array, positional: bool = False) -> Self:
        if not counts.all():
            labels, counts = labels[counts > 0], counts[counts > 0]
        frequencies, species = np.unique(counts, return_counts=True)
        return cls(frequencies, species.astype(np.float64), labels, counts, positional)

    @classmethod
    def read(cls, x: object, labels: object, counts: object, spectrum: object) -> Self:
        """The arguments of `fit`."""
        others = [each is not None for each in (labels, counts, spectrum)]
        if (x is None) != any(others) or (others[2] and sum(others) > 1):
            raise TypeError("fit needs one of labels=, counts= or spectrum={frequency: species}")
        if spectrum is not None:
            return cls(*_classes(spectrum))
        if x is not None:
            labels, counts = (None, x) if isinstance(x, Mapping) else (x, None)
        if labels is None:
            labels, counts = split_keys(counts)
        if labels is None:
            values = whole_numbers("counts", counts)
            return cls.of(np.arange(len(values)), values, positional=True)
        names, codes = _inputs.encode("labels", labels)
        if x is not None and names and _inputs.numeric(names):
            raise TypeError(
                f"{show(x)} could be the species of each observation or how often each species was "
                "seen; pass it as labels= or counts=, or as spectrum={frequency: species}"
            )
        repeats = None if counts is None else _inputs.counts("counts", counts, len(codes))
        tally = np.bincount(codes, repeats, len(names)).astype(np.float64)
        return cls.of(label_array(names), tally)

    @cached_property
    def items(self) -> int:
        return int(self.frequencies @ self.species)

    @cached_property
    def richness(self) -> int:
        return int(self.species.sum())

    @property
    def classes(self) -> tuple[Array, Array]:
        return self.frequencies, self.species

    @cached_property
    def order(self) -> Indices:
        """The position among the labels of each of the core's species."""
        return np.argsort(self.listed.counts, kind="stable")

    @cached_property
    def listed(self) -> Any:
        """With a label and a count for each species. Those of a spectrum are the core's numbers."""
        if self.counts is not None:
            return self
        if self.richness > _MOST_LISTED:
            raise ValueError(
                f"this needs a list of the spectrum's {self.richness:,} species, and the limit is "
                f"{_MOST_LISTED:,}"
            )
        counts = np.repeat(self.frequencies, self.species.astype(np.int64))
        return type(self)(*self.classes, np.arange(len(counts)), counts)

    def plus(self, more: Self) -> Self:
        if not (self.items and more.items):
            return more if more.items else self
        if self.labels is None or more.labels is None:
            raise ValueError(
                "a spectrum does not say which species is which, so partial_fit cannot join it to "
                "other data; use labels= or counts=, or fit the whole spectrum"
            )
        named = object in (self.labels.dtype, more.labels.dtype)
        if named and (self.positional or more.positional):
            raise ValueError(
                "counts without labels cannot be matched to named species; pass counts as a dict "
                "or a Series"
            )
        alike = self.labels.dtype == more.labels.dtype != object
        both = [self.labels, more.labels]
        joined = np.concatenate(both) if alike else [*both[0].tolist(), *both[1].tolist()]
        names, codes = _inputs.encode("labels", joined)
        counts = np.bincount(codes, np.append(self.listed.counts, more.listed.counts))
        positional = self.positional and more.positional
        return self.of(label_array(names), counts.astype(np.float64), positional)

    def decode(self, codes: Indices) -> NDArray[Any]:
        """The labels of the core's species."""
        if self.labels is None or not self.items:
            return codes
        return extended(self.labels[self.order], int(codes.max()) + 1)[codes]

    def dump(self) -> dict[str, Any]:
        if self.labels is None or self.counts is None:
            return {"frequencies": self.frequencies, "species": self.species}
        labels = self.labels.tolist()
        return {"labels": labels, "counts": self.counts, "positional": self.positional}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        if "labels" not in state:
            return cls(state["frequencies"], state["species"])
        return cls.of(label_array(state["labels"]), state["counts"], state["positional"])


def label_array(labels: Labels) -> NDArray[Any]:
    """Numbers as numbers if new species can be numbered on from them, and otherwise as objects."""
    array = _inputs.label_array(labels)
    if array.dtype.kind in "if" and np.abs(array).max(initial=0) < 2**52:
        return array
    return np.fromiter(labels, object, len(labels))


def extended(labels: NDArray[Any], size: int) -> NDArray[Any]:
    """At least `size` labels: numbers go on from the largest, and others get "new 1", "new 2"."""
    new = max(size - len(labels), 0)
    if labels.dtype != object:
        return np.append(labels, int(labels.max(initial=-1)) + 1 + np.arange(new))
    return np.append(labels, np.array(new_names(labels.tolist(), new), dtype=object))


def new_names(taken: Iterable[Any], size: int) -> list[str]:
    known = set(taken)
    names = (f"new {index}" for index in count(1))
    return list(islice((name for name in names if name not in known), size))


def split_keys(data: Any) -> tuple[Any, Any]:
    """The keys and the values of a mapping or a pandas Series. Anything else has no keys."""
    if isinstance(data, Mapping):
        return list(data), list(data.values())
    return (data.index, data) if hasattr(data, "iloc") and data.ndim == 1 else (None, data)


def whole_numbers(name: str, data: object) -> Array:
    values = _inputs.column(name, data)
    return _inputs.counts(name, values, len(values))


def allocate_codes(shape: tuple[int, ...]) -> Indices:
    return allocate(shape, "ask for fewer steps or paths").view(np.int64)


def _classes(spectrum: Any) -> tuple[Array, Array]:
    frequencies, species = split_keys(spectrum)
    if frequencies is None:
        rows, names = _inputs.table("spectrum", spectrum)
        if rows.shape[1] != 2:
            raise ValueError(
                "spectrum must be {frequency: species}, or a table of those two columns, got "
                f"{show(spectrum)}"
            )
        swapped = names is not None and (names[1] == "frequency" or names[0] == "species")
        frequencies, species = rows.T[::-1] if swapped else rows.T
    sizes = whole_numbers("the frequencies of spectrum", frequencies)
    numbers = whole_numbers("the numbers of species in spectrum", species)
    kept = (sizes > 0) & (numbers > 0)
    distinct, codes = np.unique(sizes[kept], return_inverse=True)
    return distinct, np.bincount(codes, numbers[kept]).astype(np.float64)
