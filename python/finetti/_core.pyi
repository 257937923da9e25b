from finetti._distributions import Cells
from finetti._engine import Run
from finetti._populations import Query
from finetti._targets import Reading
from finetti._types import Array, Indices
from finetti._urns._hoppe import Urn
from finetti._urns._reinforced import Scheme

__all__ = [
    "__version__",
    "conjugate_futures",
    "conjugate_learn",
    "conjugate_limits",
    "conjugate_outlook",
    "conjugate_simulate",
    "fresh_atoms",
    "hardware",
    "hoppe_evidence",
    "hoppe_futures",
    "hoppe_simulate",
    "linearise",
    "reinforced_futures",
    "reinforced_learn",
    "reinforced_simulate",
]

__version__: str

_Listings = list[tuple[Array, Array]]
_Named = tuple[str, tuple[float, ...]]

def hardware() -> tuple[str, int]: ...
def linearise(
    rows: Array,
    balls: Array | None,
    cells: Cells | None,
    strength: float,
    readings: list[Reading],
    run: Run,
) -> tuple[Array, Array, Array]: ...
def fresh_atoms(concentration: float, total: float, horizon: float | None) -> float: ...
def hoppe_futures(
    urn: Urn, horizon: int | None, literal: bool, query: Query, run: Run
) -> _Listings: ...
def hoppe_simulate(urn: Urn, steps: int, out: Array, run: Run) -> None: ...
def hoppe_evidence(total: float, log_weights: Array, counts: Array, diffuse: bool) -> float: ...
def reinforced_learn(scheme: Scheme, colours: Indices) -> tuple[Array, float]: ...
def reinforced_futures(
    scheme: Scheme, steps: int, remainder: tuple[Array, Array] | None, query: Query, run: Run
) -> _Listings: ...
def reinforced_simulate(scheme: Scheme, steps: int, out: Array, run: Run) -> None: ...
def conjugate_learn(
    rule: _Named, values: Array, counts: Array | None
) -> tuple[list[float], float]: ...
def conjugate_limits(rule: _Named, out: Array, run: Run) -> None: ...
def conjugate_outlook(rule: _Named) -> list[tuple[float, float]]: ...
def conjugate_futures(
    rule: _Named, horizon: int, literal: bool, query: Query, run: Run
) -> _Listings: ...
def conjugate_simulate(rule: _Named, steps: int, out: Array, run: Run) -> None: ...
