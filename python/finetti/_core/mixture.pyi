from finetti._engine import Run
from finetti._mixture._converged import Completion
from finetti._mixture._newton import Walk
from finetti._types import Array

__all__ = [
    "complete",
    "learn",
    "log_densities",
    "means",
    "origins",
    "remaining",
    "sample",
    "tally",
]

def log_densities(named: tuple[str, Array], data: Array, out: Array) -> None: ...
def learn(
    named: tuple[str, Array] | None, mixing: Array, data: Array, weights: Array, run: Run
) -> tuple[Array, float]: ...
def complete(given: Completion, horizon: int | None, out: Array, run: Run) -> None: ...
def remaining(walk: Walk) -> float: ...
def means(mixings: Array, functions: Array, out: Array, run: Run) -> None: ...
def origins(
    mixings: Array, likelihoods: Array, guess: Array, doubts: Array, out: Array, run: Run
) -> None: ...
def sample(mixings: Array, out: Array, run: Run) -> None: ...
def tally(steps: int, masses: Array, run: Run) -> None: ...
