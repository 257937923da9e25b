"""Plain values for pickles, which then depend on no other library's internals."""

from typing import Any

import numpy as np

from finetti._types import Array

# Raise this when a state changes shape, and migrate the older shapes in `migrate`.
FORMAT = 1


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """A stored rule's state in the current format."""
    if state.get("format") != FORMAT:
        raise ValueError(
            f"this rule was stored in format {state.get('format')!r}, and this version of finetti "
            f"reads format {FORMAT}; upgrade finetti"
        )
    return state


def pack(array: Array) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.astype("<f8", copy=False).tobytes()


def unpack(packed: tuple[tuple[int, ...], bytes]) -> Array:
    shape, data = packed
    return np.frombuffer(data, dtype="<f8").astype(np.float64).reshape(shape)
