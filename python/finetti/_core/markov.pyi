from finetti._engine import Run
from finetti._markov._cells import Cells
from finetti._markov._graph import Edges
from finetti._markov._hoppe import Urns
from finetti._markov._tally import Rows
from finetti._markov._targets import Reading
from finetti._types import Array, Indices

__all__ = [
    "chain_evidence_correction",
    "chain_learn",
    "chain_read",
    "chain_simulate",
    "chain_successors",
    "log_rising",
    "survival_read",
    "survival_simulate",
]

def chain_evidence_correction(edges: Edges, run: Run) -> tuple[float, float]: ...
def chain_learn(
    counts: Rows, states: int, chances: Array | None, concentrations: Array | None, run: Run
) -> tuple[Array, Array, Array, float]: ...
def chain_read(
    model: Urns | Edges,
    readings: list[Reading],
    places: Indices | None,
    horizon: tuple[int, int, bool, bool] | None,
    out: Array,
    run: Run,
) -> None: ...
def chain_simulate(
    model: Urns | Edges, start: int, labels: Indices, out: Indices, run: Run
) -> None: ...
def chain_successors(urns: Urns, out: Indices, run: Run) -> None: ...
def log_rising(bases: Array, steps: Array) -> float: ...
def survival_read(
    cells: Cells,
    readings: list[list[float]],
    subjects: tuple[Array, Array, bool] | None,
    out: Array,
    run: Run,
) -> None: ...
def survival_simulate(cells: Cells, out: Array, run: Run) -> None: ...
