"""Draws, and the layout that says what each of their numbers is."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from finetti import _inputs
from finetti._arguments import listing, show
from finetti._engine import allocate, stacked
from finetti._types import Array, Labels

UNBOUNDED = -math.inf, math.inf


class Axis(NamedTuple):
    name: str
    labels: Labels
    # Whether the labels are points along a curve.
    continuous: bool = False
    # Whether such a curve is drawn on a logarithmic axis.
    logarithmic: bool = False


def numbered(shape: Sequence[int]) -> tuple[Axis, ...]:
    return tuple(Axis(f"axis_{index}", tuple(range(size))) for index, size in enumerate(shape))


def text(label: Hashable, digits: int = 12) -> str:
    """A label on one line, with nothing in it that a terminal would obey."""
    shown = f"{label:.{digits}g}" if isinstance(label, float) else str(label)
    return shown if shown.isprintable() else repr(shown)[1:-1]


def _texts(labels: Labels) -> list[str]:
    """Points of a grid get as few digits as tell them apart."""
    for digits in (5, 8, 12, 17):
        texts = [text(label, digits) for label in labels]
        if len(set(texts)) == len(set(labels)):
            break
    return texts


@dataclass(frozen=True)
class Layout:
    name: str
    axes: tuple[Axis, ...] = ()
    bounds: tuple[float, float] = UNBOUNDED
    # A cdf's band has one width everywhere, since its draws have no spread in the tails.
    even_band: bool = False
    # Added to each side of a band: half an observation's step, along which a smooth truth may lie.
    band_margin: float = 0.0
    # Whether a curve is drawn flat from each point to the next.
    steps: bool = False
    # The targets of a dict, which lie side by side on the only axis.
    members: Mapping[Hashable, "Layout"] = field(default_factory=dict)

    @classmethod
    def joining(cls, members: Mapping[Hashable, "Layout"]) -> Self:
        labels: list[Hashable] = []
        for key, member in members.items():
            cells = [f"{text(key)}[{cell}]" for cell in member.cell_names()]
            labels += cells if member.axes else [key]
        return cls("value", (Axis("target", tuple(labels)),), members=members)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.labels) for axis in self.axes)

    def cell_names(self) -> list[str]:
        """A name for each number, in the order of the flattened draws."""
        if not self.axes:
            return [text(self.name)]
        names = (_texts(axis.labels) for axis in self.axes)
        return [", ".join(cell) for cell in product(*names)]

    def pieces(self) -> Iterator[tuple[Hashable, "Layout", slice]]:
        """Each member, or else the whole, with its place among the flattened numbers."""
        start = 0
        for key, member in (self.members or {self.name: self}).items():
            yield key, member, slice(start, start + math.prod(member.shape))
            start += math.prod(member.shape)

    def derived(self, name: str) -> Self:
        """The layout of an elementwise function of these numbers."""
        members = {key: member.derived(name) for key, member in self.members.items()}
        return replace(self, name=name, bounds=UNBOUNDED, band_margin=0.0, members=members)


@dataclass(frozen=True)
class Part:
    draws: Array
    layout: Layout
    # The exact mean and standard deviation, where the posterior is normal.
    normal: tuple[Array, Array] | None = None

    @classmethod
    def joining(cls, parts: Mapping[Hashable, "Part"]) -> Self:
        layout = Layout.joining({key: part.layout for key, part in parts.items()})
        normals = [part.normal for part in parts.values() if part.normal]
        mean, sd = ([normal[index].reshape(-1) for normal in normals] for index in (0, 1))
        normal = (np.concatenate(mean), np.concatenate(sd)) if len(normals) == len(parts) else None
        return cls(np.hstack([part.flat for part in parts.values()]), layout, normal)

    @classmethod
    def stacking(cls, parts: Sequence["Part"]) -> Self:
        """One target's draws on several sets of paths."""
        return cls(stacked([part.draws for part in parts]), parts[0].layout)

    @property
    def flat(self) -> Array:
        return self.draws.reshape(len(self.draws), -1)

    def select(self, key: Hashable) -> "Part":
        """A member, or the numbers under one label of the first axis."""
        layout = self.layout
        if isinstance(key, Hashable) and key in layout.members:
            layout, index = next(piece[1:] for piece in layout.pieces() if piece[0] == key)
            return self._taken(index, layout)
        position = self._position(key)
        name = f"{layout.name} {text(key)}"
        inner = replace(layout, name=name, axes=layout.axes[1:], members={})
        return self._taken(position, inner)

    def several(self, keys: list[Hashable]) -> "Part":
        """What `select` gives for each of the `keys`, side by side."""
        if not keys:
            raise ValueError("pick at least one label")
        if self.layout.members:
            return Part.joining({key: self.select(key) for key in keys})
        positions = [self._position(key) for key in keys]
        first, *rest = self.layout.axes
        axes = first._replace(labels=tuple(first.labels[each] for each in positions)), *rest
        return self._taken(positions, replace(self.layout, axes=axes))

    def _position(self, key: object) -> int:
        labels = self.layout.axes[0].labels if self.layout.axes else ()
        if not isinstance(key, Hashable) or key not in labels:
            known = listing(self.layout.members or labels)
            raise KeyError(f"no label {show(key)}; there are: {known}")
        return labels.index(key)

    def _taken(self, index: int | slice | list[int], layout: Layout) -> "Part":
        draws = self.draws[:, index].reshape(-1, *layout.shape)
        if self.normal is None:
            return Part(draws, layout)
        mean, sd = (np.reshape(each[index], layout.shape) for each in self.normal)
        return Part(draws, layout, (mean, sd))


class Collector:
    """Gathers what a user's function returns for each draw."""

    def __init__(self, name: str, draws: int) -> None:
        self._name, self._count, self._done = name, draws, 0
        self._labels: Labels | None = None
        self._out = np.empty(0)

    def add(self, result: Any) -> None:
        if not (isinstance(result, float) and self._done and self._out.ndim == 1):
            result = self._checked(result)
        self._out[self._done] = result
        self._done += 1

    def _checked(self, result: Any) -> Array:
        entries = _inputs.keyed(result)
        if self._done == 0 and entries is not None:
            self._labels = tuple(entries)
        if entries is not None and self._labels is not None:
            order = _inputs.align("each result of f", list(entries), self._labels)
            result = [list(entries.values())[index] for index in order]
        if result is None:
            raise TypeError("f must return a number or an array of numbers, but it returned None")
        values = _inputs.floats("the result of f", result)
        if self._done == 0:
            if values.size == 0:
                raise ValueError("f must return at least one number, but it returned none")
            self._out = allocate((self._count, *values.shape), "ask for fewer draws or numbers")
        elif values.shape != self._out.shape[1:]:
            raise ValueError(
                f"f must return the same shape every time, but it gave {self._out.shape[1:]} and "
                f"then {values.shape} on draw {self._done}"
            )
        return values

    def part(self) -> Part:
        refuse_nan(self._out, "f returned NaN")
        axes = numbered(self._out.shape[1:])
        if self._labels is not None:
            axes = (Axis("name", self._labels), *axes[1:])
        return Part(self._out, Layout(self._name, axes))


def refuse_nan(draws: Array, problem: str, cause: str = "") -> None:
    if np.isnan(draws.min()):
        count = np.isnan(draws).reshape(len(draws), -1).any(axis=1).sum()
        raise ValueError(f"{problem} in {count} of {len(draws)} draws{cause and ': '}{cause}")
