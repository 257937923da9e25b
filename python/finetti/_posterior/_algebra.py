"""Functions of draws, with their labels matched and carried along."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from finetti import _inputs
from finetti._arguments import listing
from finetti._posterior._parts import Collector, Layout, Part, numbered, refuse_nan
from finetti._types import Array

_NAMES = {"subtract": "difference", "add": "sum", "divide": "ratio", "multiply": "product"}
_LOGIC = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}


def require_events(draws: Array, action: str) -> None:
    if not ((draws == 0) | (draws == 1)).all():
        raise TypeError(f"{action} needs a posterior of events, such as (post > 0) or (b > a)")


@dataclass(frozen=True)
class Elementwise:
    """A ufunc of parts and constants. Each None among the `operands` stands for the next part."""

    ufunc: np.ufunc
    operands: tuple[Any, ...]

    def __call__(self, *parts: Part) -> Part:
        guide = max((part.layout for part in parts), key=lambda layout: len(layout.axes))
        constants = [_constant(each, guide) for each in self.operands if each is not None]
        rank = max([len(guide.axes), *(constant.ndim for constant in constants)])
        draws, fixed = (_aligned(part, guide, rank) for part in parts), iter(constants)
        arrays = [next(draws if each is None else fixed) for each in self.operands]
        if self.ufunc in _LOGIC:
            for array in arrays:
                require_events(array, "each side of &, |, ^ or ~")
        with np.errstate(all="ignore"):
            result = _LOGIC.get(self.ufunc, self.ufunc)(*arrays)
        name = _NAMES.get(self.ufunc.__name__, self.ufunc.__name__)
        refuse_nan(result, f"the {name} is undefined", "look for 0/0, inf - inf or a bad domain")
        if result.dtype == bool:
            name = "event"
        elif len(parts) == 1 and name in _NAMES.values():
            name = "value"
        same = result.shape[1:] == guide.shape
        layout = guide.derived(name) if same else Layout(name, numbered(result.shape[1:]))
        return Part(result.astype(np.float64, copy=False), layout)


@dataclass(frozen=True)
class EachDraw:
    """A user's function of one draw."""

    f: Callable[[Any], object]

    def __call__(self, part: Part) -> Part:
        members = {key: part.select(key).draws for key in part.layout.members}
        collector = Collector("value", len(part.draws))
        for index, draw in enumerate(part.draws):
            own = {key: draws[index].copy() for key, draws in members.items()}
            collector.add(self.f(own if members else draw.copy()))
        result = collector.part()
        unlabelled = result.layout.axes == numbered(part.layout.shape)
        return replace(result, layout=part.layout.derived("value")) if unlabelled else result


@dataclass(frozen=True)
class Selection:
    key: Any

    def __call__(self, part: Part) -> Part:
        return part.several(self.key) if isinstance(self.key, list) else part.select(self.key)


def _constant(value: object, guide: Layout) -> Array:
    return _inputs.points("the other operand", by_label(value, guide, "the other operand"))


def by_label(value: object, layout: Layout, name: str) -> object:
    """A dict or a Series in the order of the last axis; anything else as it is."""
    entries = _inputs.keyed(value)
    if entries is None or not layout.axes:
        return value
    values = list(entries.values())
    return [values[index] for index in _inputs.align(name, list(entries), layout.axes[-1].labels)]


def _aligned(part: Part, guide: Layout, rank: int) -> Array:
    """The draws, with their axes matched by label to the guide's last ones."""
    draws = part.draws
    for back, (axis, wanted) in enumerate(
        zip(part.layout.axes[::-1], guide.axes[::-1], strict=False)
    ):
        if axis.labels != wanted.labels:
            draws = np.take(draws, _positions(axis.labels, wanted.labels), axis=-1 - back)
    return draws.reshape(len(draws), *[1] * (rank + 1 - draws.ndim), *draws.shape[1:])


def _positions(given: Sequence[Any], wanted: Sequence[Any]) -> list[int]:
    try:
        return _inputs.align("", given, wanted)
    except ValueError:
        raise ValueError(
            f"posteriors need the same labels to combine, got [{listing(wanted, 4)}] and "
            f"[{listing(given, 4)}]; give both one grid, or pick a label with post[label]"
        ) from None
