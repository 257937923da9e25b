from typing import TypeAlias

import numpy as np
from finetti._chains import ChainState, Pace
from finetti._engine import Run
from finetti._types import Array, Indices
from numpy.typing import NDArray

__all__ = [
    "bernoulli_draw",
    "bernoulli_likelihood",
    "bernoulli_means",
    "bernoulli_simulate",
    "franchise_start",
    "franchise_sweep",
    "interacting_futures",
    "interacting_learn",
    "interacting_simulate",
    "topics_mixes",
    "topics_search",
    "topics_simulate",
    "topics_sweep",
]

_Wholes: TypeAlias = NDArray[np.uint32]
_Franchise: TypeAlias = tuple[_Wholes, _Wholes, _Wholes, list[tuple[float | None, float | None]]]
_Scheme: TypeAlias = tuple[Array, Array, bool]
_Text: TypeAlias = tuple[_Wholes, _Wholes, int]
_Topics: TypeAlias = tuple[_Text, list[float | None]]

def bernoulli_likelihood(
    factors: tuple[Array, Array], nodes: Array, out: Array, run: Run
) -> None: ...
def bernoulli_means(nodes: tuple[Array, Array], groups: Array, out: Array, run: Run) -> None: ...
def bernoulli_draw(
    nodes: tuple[Array, Array],
    groups: Array,
    future: tuple[str, int],
    salt: int,
    out: Array,
    run: Run,
) -> None: ...
def bernoulli_simulate(
    nodes: tuple[Array, Array], groups: Array, out: Indices, run: Run
) -> None: ...
def franchise_start(model: _Franchise, chains: int, run: Run) -> list[ChainState]: ...
def franchise_sweep(
    model: _Franchise,
    question: tuple[list[tuple[str, list[int], list[int]]], tuple[int, bool, bool] | None],
    states: list[ChainState],
    pace: Pace,
    out: Array,
    run: Run,
) -> list[ChainState]: ...
def interacting_learn(scheme: _Scheme, rounds: _Wholes, run: Run) -> tuple[list[float], float]: ...
def interacting_futures(
    scheme: _Scheme, horizon: int | None, literal: bool, out: Array, run: Run
) -> None: ...
def interacting_simulate(scheme: _Scheme, rounds: int, out: Array, run: Run) -> None: ...
def topics_search(model: _Topics, fewest: int, chains: int, run: Run) -> list[ChainState]: ...
def topics_sweep(
    model: _Topics,
    question: tuple[list[tuple[str, int]], Array],
    states: list[ChainState],
    pace: Pace,
    out: Array,
    run: Run,
) -> list[ChainState]: ...
def topics_mixes(text: _Text, topics: Array, prior: Array, out: Array, run: Run) -> None: ...
def topics_simulate(topics: Array, prior: Array, out: Array, run: Run) -> None: ...
