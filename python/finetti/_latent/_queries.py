"""What crosses to the core: a model with its data, and the questions put to its chains."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from finetti import _core
from finetti._chains import ChainState, Kernel, Pace
from finetti._engine import Run
from finetti._posterior import Part
from finetti._types import Array


class Model(NamedTuple):
    kind: str
    # In standard units.
    rows: Array
    # The rows after the first at which a sequence begins.
    starts: Sequence[int]
    family: str
    prior: Sequence[float]
    # None for each hyperparameter that is learned.
    given: Sequence[float | None]


class Query(NamedTuple):
    """One of the core's `Ask`s, how many numbers it reads, and its arguments."""

    name: str
    width: int
    values: Array


class Reader(NamedTuple):
    """A target's query, and what makes its draws of the numbers read."""

    query: Query
    finish: Callable[[Array], Part]


def query(name: str, width: int, *values: ArrayLike) -> Query:
    flat = [np.ravel(each) for each in ((), *values)]
    return Query(name, width, np.concatenate(flat, dtype=np.float64))


def kernel(model: Model, *queries: Query) -> Kernel:
    return partial(_advance, model, queries)


def _advance(
    model: Model,
    queries: Sequence[Query],
    states: list[ChainState],
    pace: Pace,
    out: Array,
    run: Run,
) -> list[ChainState]:
    return _core.latent.advance(model, queries, states, pace, out, run)
