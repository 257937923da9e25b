"""Checks of scalar arguments. Each names the argument, the value and the remedy."""

import math
import reprlib
from collections.abc import Iterable
from itertools import islice
from numbers import Real

import numpy as np

# Products and ratios of two such numbers stay far from overflow.
SMALLEST, LARGEST = 1e-100, 1e100


def show(value: object) -> str:
    """A short rendering of a user's value for a message."""
    return reprlib.repr(value.item() if isinstance(value, np.generic) else value)


def listing(values: Iterable[object], most: int = 10) -> str:
    shown = [show(value) for value in islice(values, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown)


def real(name: str, value: object, low: float = -LARGEST, high: float = LARGEST) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {show(value)}")
    if value < low or not value <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, got {show(value)}")
    return float(value)


def positive(name: str, value: object, high: float = LARGEST) -> float:
    if isinstance(value, Real) and value <= 0:
        raise ValueError(f"{name} must be positive, got {show(value)}")
    return real(name, value, SMALLEST, high)


def positive_or_none(name: str, value: object, high: float) -> float | None:
    return None if value is None else positive(name, value, high)


def whole(name: str, value: object, low: int, high: float = LARGEST) -> int:
    """Accepts 1e6 as well as 1_000_000."""
    number = real(name, value, -math.inf, high)
    if number < low or not number.is_integer():
        raise ValueError(f"{name} must be a whole number, at least {low}, got {show(value)}")
    return int(number)


def fraction(name: str, value: object) -> float:
    """A number strictly between 0 and 1."""
    number = real(name, value)
    if not 0 < number < 1:
        hint = f"; for {number:g}% write {number / 100:g}" if 1 < number < 100 else ""
        raise ValueError(f"{name} must lie strictly between 0 and 1, got {show(value)}{hint}")
    return number


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {show(value)}")
    return bool(value)
