"""A user's state: an array with a row for each path, or a tuple or a dict of such states."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._posterior import Layout, Part, numbered, refuse_nan


def each(function: Callable[[NDArray[Any]], Any], state: Any) -> Any:
    """The state with `function` applied to each of its arrays."""
    if isinstance(state, dict):
        return {key: each(function, value) for key, value in state.items()}
    if isinstance(state, tuple):
        values = [each(function, value) for value in state]
        return getattr(type(state), "_make", tuple)(values)
    return function(np.asarray(state))


def repeated(state: Any, paths: int) -> Any:
    """Copies of one path's state, which `update` may overwrite."""
    return each(lambda array: np.repeat(array, paths, axis=0), state)


def check(state: Any, paths: int) -> None:
    for array in _arrays(state):
        if array.shape[:1] != (paths,):
            raise ValueError(
                f"update must return the new state, each array with a row for each of the {paths} "
                f"path(s), got {'None' if array.dtype == object else f'shape {array.shape}'}"
            )
        if array.dtype.kind == "f":
            refuse_nan(array, "update gave NaN")


def part(estimate: Any, paths: int, name: str = "estimate") -> Part:
    """A labelled copy of what `estimate` returned."""
    if isinstance(estimate, tuple):
        estimate = dict(
            zip(getattr(estimate, "_fields", range(len(estimate))), estimate, strict=True)
        )
    if isinstance(estimate, dict):
        return Part.joining({key: part(value, paths, str(key)) for key, value in estimate.items()})
    values = _inputs.floats("the result of estimate", estimate)
    if values.shape[:1] != (paths,):
        raise ValueError(f"estimate must return a row for each path, got shape {values.shape}")
    refuse_nan(values, "estimate gave NaN")
    return Part(values, Layout(name, numbered(values.shape[1:])))


def _arrays(state: Any) -> Iterator[NDArray[Any]]:
    found: list[NDArray[Any]] = []
    each(found.append, state)
    return iter(found)
