from finetti._engine import Run
from finetti._populations import Listings, Query
from finetti._types import Array, Indices
from finetti._urns._hoppe import Urn
from finetti._urns._reinforced import Scheme

__all__ = [
    "fresh_atoms",
    "hoppe_evidence",
    "hoppe_futures",
    "hoppe_simulate",
    "reinforced_futures",
    "reinforced_learn",
    "reinforced_simulate",
]

def fresh_atoms(concentration: float, total: float, horizon: float | None) -> float: ...
def hoppe_futures(
    urn: Urn, horizon: int | None, literal: bool, query: Query, run: Run
) -> Listings: ...
def hoppe_simulate(urn: Urn, steps: int, out: Array, run: Run) -> None: ...
def hoppe_evidence(total: float, log_weights: Array, counts: Array, diffuse: bool) -> float: ...
def reinforced_learn(scheme: Scheme, colours: Indices) -> tuple[Array, float]: ...
def reinforced_futures(
    scheme: Scheme, steps: int, remainder: tuple[Array, Array] | None, query: Query, run: Run
) -> Listings: ...
def reinforced_simulate(scheme: Scheme, steps: int, out: Array, run: Run) -> None: ...
