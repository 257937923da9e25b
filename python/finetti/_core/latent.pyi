from collections.abc import Sequence

from finetti._chains import ChainState, Pace
from finetti._engine import Run
from finetti._latent._queries import Model, Query
from finetti._types import Array

__all__ = ["advance", "consensus", "predict", "read_blend", "start"]

def start(model: Model, count: int, run: Run) -> list[ChainState]: ...
def advance(
    model: Model,
    queries: Sequence[Query],
    states: list[ChainState],
    pace: Pace,
    out: Array,
    run: Run,
) -> list[ChainState]: ...
def predict(model: Model, states: list[ChainState], thin: int, draws: int, run: Run) -> Array: ...
def read_blend(blend: Array, query: Query, out: Array, run: Run) -> None: ...
def consensus(draws: Array, run: Run) -> Array: ...
