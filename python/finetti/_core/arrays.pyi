from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from finetti._arrays._frame import Bits, Frame, Lists
from finetti._arrays._network import Network, Reading
from finetti._arrays._surfaces import Placed
from finetti._chains import Pace
from finetti._engine import Run
from finetti._types import Array, Indices
from numpy.typing import NDArray

__all__ = [
    "MOST_BLOCKS",
    "STRIP",
    "bits_to_edges",
    "bits_to_matrix",
    "block_future",
    "block_rows",
    "block_start",
    "block_sweep",
    "chances",
    "compress",
    "count_cycles",
    "draw_dense",
    "draw_sparse",
    "pack",
    "step_density",
    "thin",
    "tiles",
    "toss",
]

MOST_BLOCKS: int
STRIP: int

_State: TypeAlias = tuple[NDArray[np.uint8], Sequence[float]]

def bits_to_edges(bits: Bits, shape: Frame, out: Indices, run: Run) -> None: ...
def bits_to_matrix(bits: Bits, shape: Frame, out: NDArray[np.bool_], run: Run) -> None: ...
def block_future(
    network: Network, state: _State, more: tuple[int, int], missing: Indices, run: Run
) -> list[Array]: ...
def block_rows(
    network: Network, states: Sequence[_State], steps: int, out: NDArray[np.bool_], run: Run
) -> None: ...
def block_start(
    network: Network, priors: Sequence[float], chains: int, run: Run
) -> list[_State]: ...
def block_sweep(
    network: Network,
    readings: list[Reading],
    states: list[_State],
    pace: Pace,
    out: Array,
    run: Run,
) -> list[_State]: ...
def chances(placed: Placed) -> Array: ...
def compress(
    edges: Indices,
    symmetric: bool,
    scratch: NDArray[np.int32],
    starts: NDArray[np.int32],
    neighbours: NDArray[np.int32],
    run: Run,
) -> None: ...
def count_cycles(leaving: Lists, directed: tuple[Lists, Lists] | None, run: Run) -> list[float]: ...
def draw_dense(placed: Placed, shape: Frame, bits: Bits, run: Run) -> None: ...
def draw_sparse(
    placed: Placed, shape: Frame, tiles: int, allocate: Callable[[int], Indices], run: Run
) -> tuple[Indices, list[tuple[int, int]]]: ...
def pack(edges: Indices, tiles: list[tuple[int, int]], in_order: bool) -> None: ...
def step_density(
    name: str, chances: Array, rows: Array, columns: Array | None, run: Run
) -> float: ...
def thin(edges: Indices, chances: Array, counts: list[int], run: Run) -> list[int]: ...
def tiles(rows: int) -> int: ...
def toss(chances: Array, shape: Frame, left: int, words: Bits, run: Run) -> bool: ...
