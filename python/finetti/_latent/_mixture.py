"""The Dirichlet and Pitman-Yor mixture."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from finetti import _arguments, _inputs
from finetti._engine import Job
from finetti._latent._data import Data, family
from finetti._latent._laws import within_support
from finetti._latent._queries import Reader, query
from finetti._latent._rule import MOST_POOLED, NEGLIGIBLE, RowsRule, constant
from finetti._posterior import Axis, Layout, Part
from finetti._recursive import Density, Modes
from finetti._recursive._targets import matched, row_axis
from finetti._targets import Cdf, Mean, Parameters, Quantile, Target, Variance
from finetti._types import Array, Indices, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

_DENSITY_POINTS, _MODE_POINTS = 200, 400
_MOST_PAIRED = 5000


class DirichletMixture(RowsRule):
    """Clusters without a fixed number: each observation's component comes from Hoppe's urn.

    With no target, `posterior` gives the density or, for several columns, the clusters'
    `Parameters()`. The components' prior is scaled to the data and learned.

    Args:
        kernel: "normal", in any dimension and with full covariances, or "poisson".
        concentration: How readily new clusters open. None learns it.
        discount: 0 gives Dirichlet weights, and up to 1 Pitman and Yor's. None learns it.
        chains: How many Markov chains to run.
        warm_up: Each chain's sweeps before the first draw. By default, until the chains agree.
    """

    _kind, _cluster = "mixture", "cluster"
    _hyperparameters = "concentration", "discount"

    def __init__(
        self,
        kernel: str = "normal",
        *,
        concentration: float | None = None,
        discount: float | None = 0.0,
        chains: int = 4,
        warm_up: int | None = None,
    ) -> None:
        self._concentration = _arguments.positive_or_none("concentration", concentration, 1e12)
        self._discount = None if discount is None else _arguments.real("discount", discount, 0, 1)
        if self._discount == 1:
            raise ValueError("discount must be below 1, got 1")
        super().__init__(family("kernel", kernel, ("normal", "poisson")), chains, warm_up)

    @property
    def labels_(self) -> Indices:
        """Each row's cluster in one partition that sums up the posterior, numbered as they come."""
        return self._partition("labels_")

    @property
    def n_clusters_(self) -> int:
        """The number of clusters in `labels_`. `Clusters()` gives its posterior."""
        return int(self._partition("n_clusters_").max()) + 1

    @property
    def concentration_(self) -> float:
        """The concentration's posterior median."""
        return self._learned("concentration")

    @property
    def discount_(self) -> float:
        """The discount's posterior median."""
        return self._learned("discount")

    def transform(self, data: object) -> Array:
        """The chance that each new row belongs to each cluster of `labels_`, if to any of them."""
        rule = self._snapshot()
        labels, rows = rule._partition("transform"), rule._state.data.held_out("data", data)
        with rule._summary_job(rule._predictive_draws()) as job:
            asked = query("transform", len(rows) * rule.n_clusters_, labels, rows)
            return rule._mean(job, asked).reshape(len(rows), -1)

    def co_clustering(
        self,
        rows: object = None,
        *,
        draws: int = 1000,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Array:
        """The chance that each two observations share a cluster. `rows` picks some by position."""
        rule = self._snapshot()
        rule._need_data("co_clustering")
        chosen = np.arange(float(rule.n_)) if rows is None else _inputs.column("rows", rows)
        bad = (chosen < 0) | (chosen >= rule.n_) | (chosen != np.floor(chosen))
        _inputs.refuse("rows", chosen, bad, f"must be positions from 0 to {rule.n_ - 1}")
        if not 0 < len(chosen) <= _MOST_PAIRED:
            raise ValueError(
                f"co_clustering compares from 1 to {_MOST_PAIRED:,} rows, got {len(chosen):,}; "
                "pass the positions of some as rows="
            )
        draws = _arguments.whole("draws", draws, 1, MOST_POOLED)
        with Job(draws, rng, threads, progress, executor) as job:
            return rule._mean(job, query("pairs", len(chosen) ** 2, chosen)).reshape(
                len(chosen), -1
            )

    def _given(self, data: Data) -> list[float | None]:
        if constant(data) and self._concentration is None:
            return [NEGLIGIBLE, self._discount or 0.0]
        return [self._concentration, self._discount]

    def _predictive_draws(self) -> int:
        """Fewer as the data grow and the draws differ less. Each slows every later question."""
        return min(super()._predictive_draws(), max(160, 50_000 // (self.n_ + 40)))

    def _own_limit(self) -> Target | Mapping[Any, Target]:
        return Density() if self._state.data.width == 1 else Parameters()

    def _own_targets(self) -> tuple[type[Target], ...]:
        return (Density, Parameters) + ((Modes,) if self._state.data.width == 1 else ())

    def _reader(self, target: Target) -> Reader:
        data = self._state.data
        if isinstance(target, Density):
            return self._density(*self._points(target))
        if isinstance(target, Modes):
            return self._modes(target)
        if isinstance(target, Parameters):
            return self._parameters()
        if isinstance(target, Mean | Variance):
            return self._moments(target)
        if not (isinstance(target, Cdf | Quantile) and data.width == 1):
            return super()._reader(target)
        plan = target._plan(self._schema())
        plan = replace(plan, layout=replace(plan.layout, steps=data.family == "poisson"))
        points = np.concatenate([reading.points for reading in plan.readings])
        if isinstance(target, Quantile):
            asked = query("quantile", len(points), points)
            return Reader(asked, lambda draws: plan.part(data.natural(draws)))
        asked = query("cdf", len(points), data.standard(points))
        return Reader(asked, lambda draws: plan.part(np.where(np.isinf(points), points > 0, draws)))

    def _points(self, target: Density) -> tuple[Array, Layout]:
        data = self._state.data
        if data.width == 1:
            grid = self.predictive()._grid(_DENSITY_POINTS) if target.grid is None else np.empty(0)
            points, layout = target._line(grid)
            return points[:, None], layout
        if target._table is None:
            raise ValueError(
                f"Density needs a grid here: a table of points with {data.width} columns"
            )
        rows = matched("grid", target._table, data.names, data.width)
        return rows, Layout("density", (row_axis(rows, data.names),), (0.0, np.inf))

    def _density(self, points: Array, layout: Layout) -> Reader:
        data = self._state.data
        rows, possible = within_support(data, points)

        def finish(logs: Array) -> Part:
            density = np.exp(logs - data.log_scale) * possible
            return Part(density.reshape(-1, *layout.shape), layout)

        return Reader(query("log_density", len(rows), rows), finish)

    def _modes(self, target: Modes) -> Reader:
        points = self.predictive()._grid(_MODE_POINTS) if target._points is None else target._points
        curve = self._density(points[:, None], Layout("", (Axis("x", tuple(points)),)))
        layout, discrete = target._layout(), self._state.data.family == "poisson"

        def finish(logs: Array) -> Part:
            modes = target._read(points, curve.finish(logs).draws, discrete)
            return Part(modes.reshape(-1, *layout.shape), layout)

        return Reader(curve.query, finish)

    def _moments(self, target: Mean | Variance) -> Reader:
        data, plan = self._state.data, target._plan(self._schema())
        columns = [reading.columns[0] for reading in plan.readings]

        def finish(numbers: Array) -> Part:
            means, variances = np.split(numbers, 2, axis=1)
            chosen = (
                data.natural(means) if isinstance(target, Mean) else variances * data.units.scale**2
            )
            return plan.part(chosen[:, columns])

        return Reader(query("moments", 2 * data.width), finish)

    def _parameters(self) -> Reader:
        data, labels = self._state.data, self._partition("Parameters()")
        shape = self.n_clusters_, 1 + data.parameter_count()

        def finish(numbers: Array) -> Part:
            draws = numbers.reshape(-1, *shape)
            draws[..., 1:], names = data.parameters(draws[..., 1:])
            axes = Axis("cluster", tuple(range(shape[0]))), Axis("parameter", ("weight", *names))
            return Part(draws, Layout("cluster", axes))

        return Reader(query("parameters", shape[0] * shape[1], labels), finish)

    def _settings(self) -> dict[str, Any]:
        seating = {"concentration": self._concentration, "discount": self._discount}
        return {"kernel": self._family, **seating, **super()._settings()}
