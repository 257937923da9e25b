from typing import Self, TypedDict, final, type_check_only

from finetti._engine import Run
from finetti._types import Array

__all__ = ["GAIN", "Fisher", "descend", "respond"]

GAIN: float

@type_check_only
class _Found(TypedDict):
    origin: Array
    coefficients: Array
    root: Array
    scatter: Array
    dispersion: float
    log_likelihood: float
    free: list[bool]
    separated: bool
    stale: bool

@final
class Fisher:
    def __new__(cls, name: str, intercept: bool, columns: int) -> Self: ...
    def learn(self, x: Array, y: Array, batch: bool, run: Run) -> Fisher: ...
    def estimate(self, run: Run) -> _Found: ...
    def dump(self) -> dict[str, Array]: ...
    @staticmethod
    def load(name: str, intercept: bool, stored: dict[str, Array]) -> Fisher: ...

def descend(
    name: str, state: tuple[int, Array, Array, float, float], x: Array, y: Array, run: Run
) -> tuple[int, Array, Array, float, float]: ...
def respond(name: str, predictors: Array) -> None: ...
