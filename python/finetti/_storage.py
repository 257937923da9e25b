"""What a pickle holds: plain values, which depend on no other library's internals.

A state may nest dicts, lists and tuples of plain values, arrays and users' functions. The last two
are stored in a `bytearray`, which no label can be: an array as a .npy file, a function as a pickle.
Anything else is left to pickle as it is.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

# Raise this when a state changes shape, and migrate the older shapes in `restore`.
FORMAT = 1


def store(**state: Any) -> dict[str, Any]:
    return {"format": FORMAT, **_each(_pack, state)}


def restore(stored: dict[str, Any]) -> dict[str, Any]:
    if stored.get("format") != FORMAT:
        raise ValueError(
            f"this rule was stored in format {stored.get('format')!r}, and this version of finetti "
            f"reads format {FORMAT}; upgrade finetti"
        )
    return dict(_each(_unpack, stored))


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: _each(change, each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_each(change, each) for each in value])
    return change(value)


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        file = io.BytesIO()
        np.save(file, np.asarray(value, order="C"), allow_pickle=False)
        return bytearray(file.getbuffer())
    if callable(value):
        from finetti._pickling import dumps

        return bytearray(dumps(value))
    return value.item() if isinstance(value, np.floating | np.bool_ | np.signedinteger) else value


def _unpack(value: Any) -> Any:
    if not isinstance(value, bytearray):
        return value
    if not value.startswith(np.lib.format.MAGIC_PREFIX):
        return pickle.loads(value)
    array = np.load(io.BytesIO(value))
    return array.astype(array.dtype.newbyteorder("="), copy=False)
