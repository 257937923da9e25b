"""Reads targets from futures that are laws on the line."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from finetti import _core, _populations
from finetti._engine import Run, allocate, batches
from finetti._populations import Futures, Listings, Query, Supply
from finetti._posterior import Layout, Part
from finetti._predictive import Predictive
from finetti._recursive._law import SmoothLaw
from finetti._recursive._targets import Density, Modes
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import COLUMN_TARGETS, Cdf, Schema, Target
from finetti._types import Array, Labels

LINE_TARGETS: tuple[type[Target], ...] = (Density, Modes, *COLUMN_TARGETS)

_DENSITY_POINTS, _MODE_POINTS = 200, 400
_LONGEST_POPULATION = 10**7


class Drawn(NamedTuple):
    """A row of values and a row of weights for each path. A lone row serves all paths.

    With `edges`, each weight is spread evenly over its cell.
    """

    values: Array
    weights: Array
    edges: Array | None = None


@dataclass(frozen=True)
class LineFutures:
    """How to draw one rule's futures. Every call with the same `Run` must see the same paths."""

    # A `SmoothLaw`, unless the law is discrete and has a `support`.
    predictive: Predictive
    method: str
    # Takes (points, paths, run), and gives each path's last cdf and density (or pmf) there, both
    # of shape (paths, points). The points are finite and ascend.
    curves: Callable[[Array, int, Run], tuple[Array, Array]]
    # Takes (paths, run), and gives each path's observations up to the horizon.
    walk: Callable[[int, Run], Array]
    # The observations in ascending order, or None if the rule has not kept them.
    data: Callable[[], Atoms | None]
    # The ascending values that hold all but 1e-9 or so of a discrete law.
    support: Array | None = None
    names: Labels | None = None
    notes: tuple[str, ...] = ()
    # The mass up to which a peak of a future is taken for noise, and not for a mode.
    ripple: float = 0.0


def read_line(futures: LineFutures, targets: list[Target], request: Request) -> Answer:
    """Answers any of the `LINE_TARGETS`.

    At a horizon, `Density` and `Modes` describe the prediction made there, and the other targets
    the finite population.
    """
    schema = Schema(1, futures.names, lambda _: futures.predictive)
    on_curves = (Density, Modes, Cdf) if request.horizon is None else (Density, Modes)
    pointwise: list[Target] = [target for target in targets if isinstance(target, on_curves)]
    others = [target for target in targets if not isinstance(target, on_curves)]
    first = iter(_read_curves(futures, schema, pointwise, request) if pointwise else ())
    second = iter(_read_populations(futures, schema, others, request) if others else ())
    parts = [next(first if isinstance(target, on_curves) else second) for target in targets]
    notes = futures.notes
    if futures.ripple and any(isinstance(each, Modes) and each.mass is None for each in targets):
        notes += (
            f"Peaks that hold under {futures.ripple:.2g} of the probability cannot be told from "
            "noise, and are not taken for modes; Modes(mass=) sets that limit.",
        )
    return Answer(parts, futures.method, notes=notes)


def read_drawn(
    draw: Callable[[int, Run], Drawn],
    size: int,
    data: Atoms | None,
    schema: Schema,
    targets: list[Target],
    request: Request,
) -> list[Part]:
    """Reads urn targets from populations of `size` rows, which `draw(paths, run)` gives."""
    if size > _LONGEST_POPULATION:
        raise ValueError(
            f"this rule draws every member of a finite population, so horizon must be at most "
            f"{_LONGEST_POPULATION:,}, got {size:,}; use horizon=None for the limit"
        )
    if not request.with_data:
        data = Atoms(np.empty((0, schema.width)), None)
    elif data is None:
        raise ValueError(
            "this rule has not kept all of its data, so it cannot put them in a finite "
            "population; pass future_only=True, or horizon=None"
        )

    def call(_: Array, query: Query, run: Run) -> Listings:
        # The core wants at least one atom on each path.
        nothing = Drawn(np.zeros((1, schema.width)), np.zeros((1, 1)))
        drawn = draw(len(query.out), run) if size else nothing
        return _core.copula.read_drawn(drawn, query, run)

    futures = Futures(data, "", call, Supply(size), size)
    return _populations.read(futures, schema, targets, request).parts


def span(law: Predictive, count: int, tail: float = 1e-3) -> Array:
    """`count` points that show a law: evenly spaced, unless long tails would hide its bulk."""
    low, first, middle, third, high = law._ppf(np.array([tail, 0.25, 0.5, 0.75, 1 - tail]))
    if high - low <= count / 10 * (third - first):
        return np.linspace(low, high, count)
    scale = max(third - first, 1e-12 * (high - low))
    ends = np.arcsinh((np.array([low, high]) - middle) / scale)
    return np.unique(middle + scale * np.sinh(np.linspace(ends[0], ends[1], count)))


class _Reader(NamedTuple):
    points: Array
    layout: Layout
    # Takes the cdfs and densities at the points.
    read: Callable[[Array, Array], Array]


def _reader(target: Target, futures: LineFutures, schema: Schema) -> _Reader:
    law, support = futures.predictive, futures.support

    def grid(given: object, count: int) -> Array:
        if given is not None:
            return np.empty(0)
        if support is None:
            return span(law, count)
        low, high = law._ppf(np.array([1e-3, 1 - 1e-3]))
        inside = support[(support >= low) & (support <= high)]
        return np.asarray(inside[:: 1 + len(inside) // (2 * count)])

    if isinstance(target, Density):
        return _Reader(*target._line(grid(target.grid, _DENSITY_POINTS)), lambda _, pdf: pdf)
    if isinstance(target, Modes):
        points = grid(None, _MODE_POINTS) if target._points is None else target._points
        read = partial(target._read, points, discrete=support is not None, ripple=futures.ripple)
        return _Reader(points, target._layout(), lambda _, pdf: read(pdf))
    plan = target._plan(schema)
    points = np.concatenate([reading.points for reading in plan.readings])
    layout = plan.layout if support is not None else _smooth(plan.layout)
    return _Reader(points if plan.take is None else points[plan.take], layout, lambda cdf, _: cdf)


def _smooth(layout: Layout) -> Layout:
    return Layout(layout.name, layout.axes, layout.bounds, layout.even_band)


def _read_curves(
    futures: LineFutures, schema: Schema, targets: list[Target], request: Request
) -> list[Part]:
    job, readers = request.job, [_reader(target, futures, schema) for target in targets]
    points = np.unique(np.concatenate([reader.points for reader in readers]))
    finite = points[np.isfinite(points)]
    outs = [allocate((job.paths, *each.layout.shape), "ask for fewer draws") for each in readers]
    for start, stop in batches(0, job.paths, len(points)):
        cdf, pdf = futures.curves(
            finite if len(finite) else np.zeros(1), stop - start, job.run(start)
        )
        for (at, layout, read), out in zip(readers, outs, strict=True):
            if np.array_equal(at, finite):
                numbers = read(cdf, pdf)
            else:
                index = np.searchsorted(finite, at).clip(max=cdf.shape[1] - 1)
                numbers = read(np.where(np.isinf(at), at > 0, cdf[:, index]), pdf[:, index])
            out[start:stop] = numbers.reshape(-1, *layout.shape)
        job.report(stop)
    return [Part(out, reader.layout) for out, reader in zip(outs, readers, strict=True)]


def _read_populations(
    futures: LineFutures, schema: Schema, targets: list[Target], request: Request
) -> list[Part]:
    if request.horizon is not None:

        def walk(paths: int, run: Run) -> Drawn:
            values = futures.walk(paths, run)
            return Drawn(values, np.ones((1, values.shape[1])))

        data = futures.data() if request.with_data else None
        return read_drawn(walk, request.horizon, data, schema, targets, request)

    values, edges = futures.support, None
    if values is None:
        assert isinstance(futures.predictive, SmoothLaw)
        values, _, edges = futures.predictive._cells
    cuts = values if edges is None else edges[1:]

    def cells(paths: int, run: Run) -> Drawn:
        cdf, _ = futures.curves(cuts, paths, run)
        weights = np.empty_like(cdf)
        weights[:, 0] = cdf[:, 0]
        np.subtract(cdf[:, 1:], cdf[:, :-1], out=weights[:, 1:])
        return Drawn(values[None], np.maximum(weights, 0, out=weights), edges)

    return read_drawn(cells, len(values), None, schema, targets, request)
