"""Reads targets from futures that the core draws as weighted atoms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finetti import _core, _inputs
from finetti._distributions import Cells
from finetti._engine import Job, Run, allocate, batches
from finetti._matrices import square_root
from finetti._posterior import Collector, Part
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import Plan, Reading, Schema, Shares, Statistic, Target
from finetti._types import Array

_MOST_SUPPLIED = 2**25
_FEWER = "ask for fewer draws, or for a target with fewer numbers, such as Mean() or Quantile(q)"

# Each future's fresh atoms, and the weights of all its atoms.
Listings = list[tuple[Array, Array]]


class Query(NamedTuple):
    """The core stores the `readings` in `out` or, if there are none, returns the populations."""

    rows: Array
    counts: Array | None
    with_data: bool
    readings: list[Reading]
    out: Array


@dataclass(frozen=True)
class Supply:
    """Values that SciPy draws ahead for the core: `per_path` rows of `columns` for each path."""

    per_path: int = 0
    columns: int = 1
    sample: Callable[[int, "np.random.Generator"], Array] | None = None

    def __post_init__(self) -> None:
        if self.per_path * self.columns > _MOST_SUPPLIED:
            raise MemoryError(
                f"each path needs {self.per_path * self.columns:,} draws from a SciPy "
                f"distribution, and the limit is {_MOST_SUPPLIED:,}; take fewer steps, or use a "
                "smaller concentration"
            )

    def batches(self, job: Job) -> Iterator[tuple[int, int, Array]]:
        """Ranges of paths, each with its rows."""
        if self.sample is None or self.per_path == 0:
            yield 0, job.paths, np.empty((0, self.columns))
            return
        # A slice draws the batches of the whole call that it touches, and keeps its own rows.
        for first, last in batches(-job.first, job.total - job.first, self.per_path * self.columns):
            start, stop = max(first, 0), min(last, job.paths)
            if start < stop:
                rows = self.sample((last - first) * self.per_path, job.generator(first))
                own = slice((start - first) * self.per_path, (stop - first) * self.per_path)
                yield start, stop, rows[own]
                job.report(stop)


@dataclass(frozen=True)
class Futures:
    """How to have the core draw one rule's futures."""

    atoms: Atoms
    method: str
    # Takes the rows that were supplied for the paths of the query.
    call: Callable[[Array, Query, Run], Listings]
    supply: Supply = Supply()
    # At most about this many fresh atoms in one future.
    fresh: int = 0


def read(futures: Futures, schema: Schema, targets: list[Target], request: Request) -> Answer:
    job = request.job
    plans = [_plan(target, schema) for target in targets]
    readings, out = _room([plan for plan in plans if plan], job)
    listed = {
        index: _Listed(target, schema, futures.atoms, request)
        for index, target in enumerate(targets)
        if isinstance(target, Statistic) and schema.colours is None
    }
    rows, counts = futures.atoms
    per_path = futures.supply.per_path
    for start, stop, supplied in futures.supply.batches(job):
        if readings:
            query = Query(rows, counts, request.with_data, readings, out[start:stop])
            run = job.run(start)
            futures.call(supplied, query, run.unreported() if listed else run)
        # A future depends on its seed alone, so drawing it again gives the same one.
        for first, last in (
            batches(start, stop, len(rows) + 2 * futures.fresh + 32) if listed else ()
        ):
            query = Query(rows, counts, request.with_data, [], np.empty((last - first, 0)))
            own = supplied[(first - start) * per_path : (last - start) * per_path]
            for path, population in enumerate(futures.call(own, query, job.run(first)), first):
                for statistic in listed.values():
                    statistic.add(*population)
                job.report(path)

    parts, blocks = [], _blocks([plan for plan in plans if plan], out)
    for index, (target, plan) in enumerate(zip(targets, plans, strict=True)):
        part = plan.part(next(blocks)) if plan else listed[index].collector.part()
        if plan and isinstance(target, Statistic):
            part = _of_shares(target, schema, part.draws)
        parts.append(part)
    return Answer(parts, futures.method)


def gaussian(
    prediction: tuple[Atoms, Cells | None],
    strength: float,
    schema: Schema,
    targets: list[Target],
    job: Job,
) -> Answer:
    """Proposition 2.6 for an urn that is worth `strength` observations."""
    plans = [target._plan(schema) for target in without_statistics(targets)]
    readings, out = _room(plans, job)
    atoms, cells = prediction
    estimate, jacobian, covariance = _core.linearise(*atoms, cells, strength, readings, job.run())
    jacobian = jacobian.reshape(len(estimate), -1)
    with np.errstate(all="ignore"):
        covariance = jacobian @ covariance.reshape(jacobian.shape[1], -1) @ jacobian.T
    undefined = ~np.isfinite(estimate + covariance.diagonal())
    factor = square_root(np.where(undefined | undefined[:, None], 0, covariance))
    factor[undefined] = np.nan
    return Answer(normal_parts(plans, estimate, factor, out, job), "gaussian", repr(readings))


def without_statistics(targets: list[Target]) -> list[Target]:
    if any(isinstance(target, Statistic) for target in targets):
        raise ValueError(
            "method='gaussian' needs a target's derivative, which Statistic(f) does not give; "
            "use method='auto'"
        )
    return targets


def normal_parts(plans: list[Plan], mean: Array, factor: Array, out: Array, job: Job) -> list[Part]:
    """Fills `out` with mean + factor·z for standard normal z, and splits it among the plans."""
    np.matmul(job.generator().standard_normal((job.paths, factor.shape[1])), factor.T, out=out)
    out += mean
    sd = np.hypot.reduce(np.abs(factor), axis=1)
    blocks = zip(plans, *(_blocks(plans, each) for each in (out, mean, sd)), strict=True)
    return [plan.part(draws, (mean, sd)) for plan, draws, mean, sd in blocks]


def room(plans: list[Plan], job: Job) -> Array:
    return allocate((job.paths, sum(plan.width for plan in plans)), _FEWER)


def _room(plans: list[Plan], job: Job) -> tuple[list[Reading], Array]:
    return [reading for plan in plans for reading in plan.readings], room(plans, job)


def _blocks(plans: list[Plan], numbers: Array) -> Iterator[Array]:
    start = 0
    for plan in plans:
        yield numbers[..., start : start + plan.width]
        start += plan.width


def _plan(target: Target, schema: Schema) -> Plan | None:
    if not isinstance(target, Statistic):
        return target._plan(schema)
    schema.select("column", target.column)
    return None if schema.colours is None else Shares()._plan(schema)


def _of_shares(target: Statistic, schema: Schema, shares: Array) -> Part:
    labels = _inputs.label_array(schema.colours or ())
    labels.flags.writeable = False
    collector = Collector("statistic", len(shares))
    for weights in shares:
        collector.add(target.f(labels, weights))
    return collector.part()


class _Listed:
    """Shows each population to a `Statistic`, in the form that its docstring promises."""

    def __init__(self, target: Statistic, schema: Schema, atoms: Atoms, request: Request) -> None:
        indices, axes = schema.select("column", target.column)
        self._f, self._width = target.f, schema.width
        self._columns = indices if axes else indices[0]
        self._known = atoms.rows[:, self._columns]
        self._finite = request.horizon is not None
        self._distinct, self._ranks = _distinct(self._known)
        self._distinct.flags.writeable = False
        self.collector = Collector("statistic", request.job.paths)

    def add(self, fresh: Array, weights: Array) -> None:
        values, ranks = self._distinct, self._ranks
        weights, more = weights[: len(self._known)], weights[len(self._known) :]
        # Each statistic gets weights of its own, which it may overwrite.
        weights = np.array(weights if ranks is None else np.bincount(ranks, weights), np.float64)
        if fresh.size:
            added = fresh.reshape(-1, self._width)[:, self._columns]
            values, weights = _merged(values, weights, added, more)
        if self._finite:
            values, weights = values[weights > 0], weights[weights > 0]
        self.collector.add(self._f(values, weights))


def _merged(values: Array, weights: Array, added: Array, more: Array) -> tuple[Array, Array]:
    """Adds atoms to those of a table, or of a column in order, which is not sorted again."""
    if values.ndim > 1:
        return np.concatenate([values, added]), np.append(weights, more)
    added, ranks = np.unique(added, return_inverse=True)
    sums, places = np.bincount(ranks, more), np.searchsorted(values, added)
    new = places == np.searchsorted(values, added, "right")
    weights[places[~new]] += sums[~new]
    return np.insert(values, places[new], added[new]), np.insert(weights, places[new], sums[new])


def _distinct(values: Array) -> tuple[Array, NDArray[Any] | None]:
    """One column's distinct values, and where each entry is among them unless nothing moved."""
    if values.ndim > 1 or (values[1:] > values[:-1]).all():
        return values, None
    return np.unique(values, return_inverse=True)
