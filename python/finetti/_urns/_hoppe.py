"""The core's Hoppe urn, which serves Pólya's urn, the bootstrap and the Dirichlet process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from finetti import _core
from finetti._distributions import Cells, Distribution
from finetti._engine import Job, Run, allocate
from finetti._populations import Futures, Query, Supply
from finetti._rule import Request
from finetti._sample import Atoms
from finetti._types import Array

# Past this many fresh atoms a future, cells of the base are the faster.
_MOST_STICKS = 1000


class Urn(NamedTuple):
    """The urn as the core takes it."""

    rows: Array
    balls: Array | None
    concentration: float
    supply: tuple[Array, int] | None
    cells: Cells | None


@dataclass(frozen=True)
class Black:
    """The black balls: their weight, the base that paints new colours, and its cells."""

    concentration: float
    base: Distribution
    cells: Callable[[], Cells]


@dataclass(frozen=True)
class Hoppe:
    balls: Atoms
    black: Black | None = None

    @property
    def _concentration(self) -> float:
        return self.black.concentration if self.black else 0.0

    def futures(self, observed: Atoms, request: Request) -> Futures:
        literal = request.method == "simulate"
        fresh, cells = self._fresh_atoms(request.reach or request.horizon), None
        if self.black and self.black.base.has_quantiles and fresh > _MOST_STICKS and not literal:
            cells = self.black.cells()
            fresh = len(cells.values)
        supply = self._supply(fresh if cells is None else 0)

        def call(supplied: Array, query: Query, run: Run) -> list[tuple[Array, Array]]:
            urn = self._urn(supplied, supply, cells)
            return _core.urn.hoppe_futures(urn, request.horizon, literal, query, run)

        return Futures(observed, "simulate" if literal else "exact", call, supply, fresh)

    def simulate(self, steps: int, job: Job) -> Array:
        """Rows of future observations, with shape (paths, steps, columns)."""
        out = allocate((job.paths, steps, self.balls.rows.shape[1]), "ask for fewer paths or steps")
        supply = self._supply(self._fresh_atoms(steps))
        for start, stop, supplied in supply.batches(job):
            rows = out[start:stop].reshape(stop - start, -1)
            _core.urn.hoppe_simulate(self._urn(supplied, supply, None), steps, rows, job.run(start))
        return out

    def _fresh_atoms(self, horizon: int | None) -> int:
        if self.black is None:
            return 0
        total = self.balls.total() + self._concentration
        return max(1, int(_core.urn.fresh_atoms(self._concentration, total, horizon)))

    def _supply(self, per_path: int) -> Supply:
        if self.black is None:
            return Supply()
        return Supply(per_path, self.black.base.columns, self.black.base.sample)

    def _urn(self, supplied: Array, supply: Supply, cells: Cells | None) -> Urn:
        rows = (supplied, supply.per_path) if supply.per_path else None
        return Urn(*self.balls, self._concentration, rows, cells)
