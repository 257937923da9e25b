"""The urn whose balls are kernels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core, _inputs
from finetti._arguments import show
from finetti._distributions import Distribution
from finetti._engine import Job
from finetti._mixture._components import Components
from finetti._mixture._converged import Completion
from finetti._mixture._kernels import MOST_POINTS, Cuts, moments_of
from finetti._mixture._newton import Newton
from finetti._mixture._own import ByQuantiles
from finetti._mixture._reading import Reader, takes_every_step
from finetti._predictive import Predictive
from finetti._recursive import LINE_TARGETS, Density
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Atoms, Sample
from finetti._targets import Target
from finetti._types import Array, Indices

# Nodes of the rule that integrates over a cell's levels.
_NODES = 201


class _Cells(ByQuantiles):
    """The base, restricted to each cell between the `edges` that it can reach."""

    def __init__(self, base: Distribution, edges: Array) -> None:
        ends = np.concatenate([[-np.inf], edges, [np.inf]])
        below, above = base.cdf(ends), base.sf(ends)
        # Past the median, levels are measured from the top, which keeps a far cell's digits.
        upper = below[:-1] >= 0.5
        masses = np.where(upper, -np.diff(above), np.diff(below))
        kept = masses > 1e-280
        super().__init__(np.column_stack([ends[:-1], ends[1:]])[kept])
        self.base, self.masses, self._upper = base, masses[kept], upper[kept]
        self._floors = np.where(upper, -above[:-1], below[:-1])[kept]

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @np.errstate(over="ignore")
    def locate(self, x: Array) -> Indices:
        cells = np.searchsorted(self.grid[:-1, 1], x)
        inside = (x > self.grid[cells, 0]) & (x <= self.grid[cells, 1])
        possible = inside & (self.base.log_density(x[:, None]) > -np.inf)
        _inputs.refuse("x", x, ~possible, "must be values that base can give")
        return cells

    @np.errstate(over="ignore")
    def log_densities(self, rows: Array) -> Array:
        x = rows[:, :1]
        logs = self.base.log_density(x).clip(max=700)[:, None] - np.log(self.masses)
        return np.where((x > self.grid[:, 0]) & (x <= self.grid[:, 1]), logs, -np.inf)

    def cdfs(self, x: Array, size: float) -> Array:
        levels = np.where(self._upper, -self.base.sf(x)[:, None], self.base.cdf(x)[:, None])
        return np.asarray(((levels - self._floors).clip(0, self.masses)) / self.masses)

    def quantiles(self, points: Array, levels: Array, size: float) -> Array:
        cells = points.astype(np.int64)
        reached, upper = self._floors[cells] + levels * self.masses[cells], self._upper[cells]
        out = np.empty(reached.shape)
        out[upper] = self.base.isf((-reached[upper]).clip(min=1e-300))
        out[~upper] = self.base.ppf(reached[~upper].clip(1e-300, 1 - 1e-16))
        low, high = self.grid[cells, 0], self.grid[cells, 1]
        lowest = np.floor(low) + 1 if self.discrete else np.nextafter(low, np.inf)
        # Some laws have no quantiles within rounding of one.
        return np.where(np.isfinite(out), out, lowest).clip(lowest, high)

    def _ppfs(self, levels: Array) -> Array:
        points, levels = np.meshgrid(np.arange(float(len(self.grid))), levels)
        return self.quantiles(points, levels, 1)

    def cuts(self, size: float, fineness: Cuts) -> Array:
        cuts = super().cuts(size, fineness)
        edges = np.floor(self.grid[:-1, 1]) if self.discrete else self.grid[:-1, 1]
        return np.union1d(cuts, edges[(edges > cuts[0]) & (edges < cuts[-1])])

    def moments(self, size: float) -> tuple[Array, Array]:
        from scipy.special import ndtr

        if self.discrete:
            cuts, levels = self.ladder(size, Cuts(1 / 64, 2**14))
            values, weights = (cuts[:-1, None] + 1 + cuts[1:, None]) / 2, np.diff(levels).T
        else:
            scores = np.linspace(-7.5, 7.5, _NODES)
            values, weights = self._ppfs(ndtr(scores)), np.exp(-(scores**2) / 2)[:, None]
            weights = weights / weights.sum()
        means, variances = moments_of(values, weights)
        # A moment that the base lacks is lacking in its tails.
        tails = np.isinf(self.grid).any(axis=1)
        means[tails] += 0 if np.isfinite(self.base.mean()) else self.base.mean()
        variances[tails] += 0 if np.isfinite(self.base.variance()) else np.inf
        return means, variances


class _Histogram(Components):
    """An observation tells its cell, and nothing else about the weights."""

    @cached_property
    def coarse(self) -> Array:
        return np.eye(len(self.kernel.grid))

    @cached_property
    def fine(self) -> Array:
        return self.coarse


@dataclass(frozen=True)
class State:
    sample: Sample
    counts: Array


class KernelUrn(BaseRule[State]):
    """Hoppe's urn, but each ball is spread over its observation's cell in the shape of `base`.

    This is the kernel-based Dirichlet sequence whose kernel has a density. It is exchangeable, and
    its limit is a histogram with Dirichlet weights. With no target, `posterior` gives the density.

    Args:
        concentration: How many observations the base is worth.
        base: A SciPy distribution on the line, continuous or on whole numbers.
        edges: Where one cell ends and the next begins. A cell includes its upper end.
    """

    def __init__(self, concentration: float, base: Any, edges: object) -> None:
        self._concentration = _arguments.positive("concentration", concentration, 1e12)
        law = Distribution("base", base)
        if not law.has_quantiles:
            raise ValueError(f"base must be a distribution on the line, got {law!r}")
        if callable(edges):
            raise TypeError(
                "edges must be numbers: an urn is exchangeable only if its kernel restricts the "
                "base to the observation's cell; for smooth kernels use Mixture"
            )
        self._edges = np.unique(_inputs.column("edges", edges))
        if len(self._edges) > MOST_POINTS:
            raise ValueError(f"edges must be at most {MOST_POINTS:,}, got {len(self._edges):,}")
        self._cells = _Cells(law, self._edges)
        self._components = _Histogram(self._cells, lambda: Atoms(np.ones((1, 2)), None))
        super().__init__()

    def fit(self, x: object, counts: object = None) -> Self:
        """Starts afresh from the column `x`, whose entries were seen `counts` times."""
        return self._refit(lambda state: self._learn(state, x, counts))

    def partial_fit(self, x: object, counts: object = None) -> Self:
        """Adds observations."""
        return self._extend(lambda state: self._learn(state, x, counts))

    @property
    def n_(self) -> int:
        return int(self._state.counts.sum())

    def predictive(self) -> Predictive:
        mixing = self._snapshot()._newton().mixing
        return self._components.law(lambda: mixing)

    def log_evidence(self) -> float:
        """The log probability of the data's cells, times each value's density within its cell."""
        sample, counts = self._state.sample, self._state.counts
        data, cells, seen = sample.atoms(), self._cells, counts > 0
        within = data.each_count() @ cells.base.log_density(data.rows) - counts @ np.log(
            cells.masses
        )
        weights = np.log(self._concentration) + np.log(cells.masses[seen])
        urn = _core.urn.hoppe_evidence(self._concentration, weights, counts[seen], False)
        return float(urn + within)

    def _start(self) -> State:
        return State(Sample(), np.zeros(len(self._cells.grid)))

    def _learn(self, state: State, x: object, counts: object) -> State:
        sample, added = state.sample.plus(_inputs.table("x", x), counts, 1)
        return State(sample, state.counts + self._tally(added))

    def _tally(self, data: Atoms) -> Array:
        cells = self._cells.locate(data.rows[:, 0])
        return np.asarray(np.bincount(cells, data.each_count(), len(self._cells.grid)), np.float64)

    def _balls(self) -> Array:
        return np.asarray(self._concentration * self._cells.masses + self._state.counts)

    def _newton(self) -> Newton:
        """With kernels that do not overlap, Newton's rule is this urn."""
        balls, concentration = self._balls(), self._concentration
        return Newton(
            self._components, lambda step: 1 / (concentration + step), balls / balls.sum(), self.n_
        )

    def _reader(self) -> Reader:
        sample, mixing = self._state.sample, self._newton().mixing
        return Reader(self._components, lambda: mixing, sample.atoms, sample.names)

    def _own_limit(self) -> Target:
        return Density()

    def _applicable(self) -> tuple[type[Target], ...]:
        return LINE_TARGETS

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        reader, horizon = self._reader(), request.horizon
        if request.method == "gaussian":
            return reader.gaussian(1 / (self._balls().sum() + 1), targets, request.job)
        literal = takes_every_step(targets, request, exchangeable=True)
        if literal:
            paths = self._newton().paths(horizon, literal)
        else:
            paths = Completion.of_prior(self._balls()).paths(horizon)
        method = "simulate" if request.method == "simulate" else "exact"
        return Answer(reader.read(paths, targets, request, literal), method, literal)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        paths = self._newton().paths(steps, literal=True)
        return self._reader().simulate(paths, steps, job.paths, job.run())

    def _settings(self) -> dict[str, Any]:
        base, edges = self._cells.base.dump(), self._edges.tolist()
        return {"concentration": self._concentration, "base": base, "edges": edges}

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | {"base": Distribution.load(settings["base"])}

    def _shown_settings(self) -> dict[str, str]:
        shown = {"concentration": repr(self._concentration), "base": repr(self._cells.base)}
        return shown | {"edges": show(self._edges.tolist())}

    def _dump(self) -> dict[str, Any]:
        return self._state.sample.dump()

    def _load(self, state: dict[str, Any]) -> State:
        sample = Sample.load(state)
        return State(sample, self._tally(sample.atoms()))
