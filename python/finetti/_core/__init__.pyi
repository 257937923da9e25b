from finetti._core import (
    arrays,
    conjugate,
    copula,
    glm,
    groups,
    latent,
    markov,
    mixture,
    species,
    urn,
)
from finetti._distributions import Cells
from finetti._engine import Run
from finetti._glm._rule import Walk as _RegressionWalk
from finetti._mixture._newton import Walk as _MixtureWalk
from finetti._populations import Listings, Query
from finetti._targets import Reading
from finetti._types import Array

__all__ = [
    "__version__",
    "arrays",
    "conjugate",
    "copula",
    "glm",
    "groups",
    "hardware",
    "latent",
    "linearise",
    "markov",
    "mixture",
    "read_listed",
    "species",
    "urn",
    "walk_ends",
    "walk_steps",
]

__version__: str

def hardware() -> tuple[str, int]: ...
def linearise(
    rows: Array,
    balls: Array | None,
    cells: Cells | None,
    strength: float,
    readings: list[Reading],
    run: Run,
) -> tuple[Array, Array, Array]: ...
def read_listed(rows: Array, per_path: int, weight: float, query: Query, run: Run) -> Listings: ...
def walk_ends(
    walk: _RegressionWalk | _MixtureWalk, horizon: int | None, literal: bool, out: Array, run: Run
) -> None: ...
def walk_steps(walk: _RegressionWalk | _MixtureWalk, out: Array, run: Run) -> None: ...
