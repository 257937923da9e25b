"""Reads targets from futures that are mixing distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from finetti import _core, _populations
from finetti._engine import PLAIN_RUN, Job, Run, allocate, batches
from finetti._mixture._components import Components
from finetti._mixture._modes import outlines
from finetti._mixture._targets import Effects, MixingCdf
from finetti._posterior import Axis, Layout, Part
from finetti._predictive import Predictive
from finetti._recursive import Density, Drawn, LineFutures, Modes, SmoothLaw, read_drawn, read_line
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import Cdf, Mean, Plan, Schema, Statistic, Target, Variance
from finetti._types import Array, Labels

_FEWER = "ask for fewer draws, or for a target with fewer numbers"
# The most weights of mixing distributions that are held at once.
_HELD = 2**23
# From this horizon on, independent observations are counted by cell and not drawn one by one.
_LONG = 1000
# At a horizon these describe the rule, and the other targets the finite population.
_OF_THE_RULE = MixingCdf, Effects, Density, Modes


class Paths(NamedTuple):
    """How to draw a rule's futures. Each fills `out` with a row for each path of the `Run`."""

    # Its mixing distribution at the end.
    ends: Callable[[Array, Run], None]
    # For each step, the point that it drew and the observation's level in that point's law.
    steps: Callable[[Array, Run], None]
    # Its mixing distribution in the limit, if the observations are independent given that.
    limits: Callable[[Array, Run], None] | None = None


def takes_every_step(targets: list[Target], request: Request, exchangeable: bool) -> bool:
    """Whether each future observation is drawn. All the targets must see the same paths."""
    if request.method == "simulate":
        return True
    if request.horizon is None or all(isinstance(each, _OF_THE_RULE) for each in targets):
        return False
    listed = any(isinstance(each, Statistic) for each in targets)
    return listed or request.horizon < _LONG or not exchangeable


@dataclass(frozen=True)
class Reader:
    components: Components
    mixing: Callable[[], Array]
    data: Callable[[], Atoms | None]
    names: Labels | None
    # For an `Effects`: the likelihoods of its observations, a first guess, and the doubts.
    asked: Callable[[Effects], tuple[Array, Array, Array]] | None = None
    # Some fixed futures. If given, bumps within their spread may not count as modes.
    typical: Callable[[], Array] | None = None

    def simulate(self, paths: Paths, steps: int, count: int, run: Run) -> Array:
        out = allocate((count, steps), "ask for fewer paths or steps")
        # Each batch builds the kernel's tables anew, so they are large.
        for start, stop in batches(0, count, (2 * steps + len(self._grid)) // 16 + 1):
            record = allocate((stop - start, 2 * steps), "ask for fewer steps")
            paths.steps(record, _shifted(run, start))
            out[start:stop] = self.components.values(record[:, ::2], record[:, 1::2])
        return out

    def read(
        self, paths: Paths, targets: list[Target], request: Request, literal: bool
    ) -> list[Part]:
        job, size = request.job, max(1, _HELD // len(self._grid))
        allocate((job.paths,), _FEWER)
        if job.paths <= size:
            return self._read(paths, targets, request, literal)
        slices = []
        for start in range(0, job.paths, size):
            part = job.slice(start, min(start + size, job.paths))
            part.threads = job.threads
            slices.append(self._read(paths, targets, request._replace(job=part), literal))
            allocate((job.paths, sum(each.flat.shape[1] for each in slices[0])), _FEWER)
            job.report(start + part.paths)
        return [Part.stacking(each) for each in zip(*slices, strict=True)]

    def gaussian(self, variance: float, targets: list[Target], job: Job) -> Answer:
        """The normal limit of Newton's rule, whose future weights' squares sum to `variance`."""
        mixing, plans, blocks = self.mixing(), [], []
        for target in targets:
            if isinstance(target, Variance):
                means, variances = self.components.moments
                functions = (variances + (means - mixing @ means) ** 2)[None]
                layout = target._plan(self._schema).layout
            elif isinstance(target, MixingCdf | Density | Cdf | Mean):
                functions, layout = self._linear(target)
            else:
                raise ValueError(
                    "method='gaussian' gives MixingCdf, Density, Cdf, Mean and Variance, but not "
                    f"{type(target).__name__}; use method='auto'"
                )
            plans.append(Plan(layout, [], len(functions)))
            blocks.append(functions)
        functions, out = np.vstack(blocks), _populations.room(plans, job)
        joint = self.components.coarse * mixing[:, None]
        centre, chances = functions @ mixing, joint.sum(axis=0)
        # Each cell's update of each number, times the root of the cell's probability.
        updates = (functions - centre[:, None]) @ joint / np.sqrt(chances.clip(min=1e-300))
        factor = np.transpose(np.linalg.qr(updates.T, mode="r")) * np.sqrt(variance)
        parts = _populations.normal_parts(plans, centre, factor, out, job)
        return Answer(parts, "gaussian", functions.tobytes())

    @property
    def _grid(self) -> Array:
        return self.components.kernel.grid

    @cached_property
    def _law(self) -> Predictive:
        return self.components.law(self.mixing)

    @property
    def _schema(self) -> Schema:
        return Schema(1, self.names, lambda _: self._law)

    def _read(
        self, paths: Paths, targets: list[Target], request: Request, literal: bool
    ) -> list[Part]:
        job, horizon = request.job, request.horizon

        @cache
        def drawn(fill: Callable[[Array, Run], None]) -> Array:
            mixings = np.empty((job.paths, len(self._grid)))
            fill(mixings, job.run())
            return mixings

        def batch(mixings: Array, count: int, run: Run) -> Array:
            return mixings[run.first_path - job.first :][:count]

        def modes(target: Modes) -> Part:
            def curves(points: Array, count: int, run: Run) -> tuple[Array, Array]:
                table = self.components.densities(points)
                densities = _means(batch(drawn(paths.ends), count, run), table, run)
                if self.typical and target.locate is None:
                    noise = _means(self.typical(), table, PLAIN_RUN).std(axis=0)
                    densities = outlines(densities, noise, run.first_path)
                # Only the second is read.
                return densities, densities

            return read_line(self._line(curves), [target], request).parts[0]

        def observations(count: int, run: Run) -> Drawn:
            values = self.simulate(paths, horizon or 0, count, run)
            return Drawn(values, np.ones((1, values.shape[1])))

        def cells(count: int, run: Run) -> Drawn:
            values, chances, edges = self._cells
            limits = drawn(paths.limits if horizon and paths.limits else paths.ends)
            masses = _means(batch(limits, count, run), chances, run)
            if horizon:
                _core.mixture.tally(horizon, masses, run.unreported())
            return Drawn(values[None], masses, edges)

        def part(target: Target) -> Part | None:
            if isinstance(target, Effects):
                return self._effects(target, drawn(paths.ends), job)
            if isinstance(target, Modes):
                return modes(target)
            if isinstance(target, Variance) and horizon is None:
                return self._variance(target, drawn(paths.ends), job)
            if isinstance(target, MixingCdf | Density) or (
                isinstance(target, Cdf | Mean) and horizon is None
            ):
                functions, layout = self._linear(target)
                numbers = _means(drawn(paths.ends), functions, job.run())
                return Plan(layout, [], len(functions)).part(
                    numbers.clip(*layout.bounds, out=numbers)
                )
            return None

        parts = [part(target) for target in targets]
        others = [target for target, done in zip(targets, parts, strict=True) if done is None]
        rest: list[Part] = []
        if others:
            draw, size = (observations, horizon or 0) if literal else (cells, len(self._cells[0]))
            data = self.data() if request.with_data else None
            rest = read_drawn(draw, size, data, self._schema, others, request)
        return [done or rest.pop(0) for done in parts]

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array | None]:
        """A value in each narrow cell, a row with its chance under each point, and the edges."""
        values, edges = self.components.nodes[1:], None
        if isinstance(self._law, SmoothLaw):
            values, _, edges = self._law._cells
        cdfs = self.components.cdfs(values if edges is None else edges[1:])
        return values, np.diff(cdfs, axis=0, prepend=0).clip(min=0), edges

    def _variance(self, target: Variance, mixings: Array, job: Job) -> Part:
        means, variances = self.components.moments
        shifted = means - np.median(means)
        first, second = _means(mixings, np.array([shifted, variances + shifted**2]), job.run()).T
        return target._plan(self._schema).part((second - first**2)[:, None])

    def _line(self, curves: Callable[[Array, int, Run], tuple[Array, Array]]) -> LineFutures:
        support = self.components.nodes[1:] if self.components.kernel.discrete else None
        return LineFutures(self._law, "", curves, _no_walk, self.data, support, self.names)

    def _linear(self, target: MixingCdf | Density | Cdf | Mean) -> tuple[Array, Layout]:
        """A row for each of the target's numbers, with its value at each point of the grid."""
        if isinstance(target, Mean):
            return self.components.moments[0][None], target._plan(self._schema).layout
        if isinstance(target, MixingCdf):
            return self._mixing_cdf(target)

        curve = self.components.cdfs if isinstance(target, Cdf) else self.components.densities
        tables: list[Array] = []

        def curves(points: Array, count: int, run: Run) -> tuple[Array, Array]:
            """Shows each component as if it were a path. The target reads one of the two alone."""
            if not tables:
                tables.append(curve(points).T)
            return (tables[0][run.first_path :][:count],) * 2

        request = Request(Job(len(self._grid), 0, 1, False), None, False, "auto")
        (part,) = read_line(self._line(curves), [target], request).parts
        return np.ascontiguousarray(part.flat.T), part.layout

    def _mixing_cdf(self, target: MixingCdf) -> tuple[Array, Layout]:
        names = self.components.kernel.names
        labels = names if len(names) == self._grid.shape[1] else None
        column = Schema(self._grid.shape[1], labels, lambda _: self._law).index(
            "column", target.column
        )
        values = self._grid[:, column]
        points = np.unique(values) if target._points is None else target._points
        name = f"mixing cdf {points.flat[0]:g}"
        axes: tuple[Axis, ...] = ()
        if points.ndim:
            axis = Axis(
                str(labels[column]) if labels else "parameter", tuple(points.tolist()), True
            )
            name, axes = "mixing cdf", (axis,)
        functions = allocate((points.size, len(values)), _FEWER)
        np.less_equal(values, points.reshape(-1, 1), out=functions)
        return functions, Layout(name, axes, (0.0, 1.0), even_band=True, steps=True)

    def _effects(self, target: Effects, mixings: Array, job: Job) -> Part:
        assert self.asked is not None
        kernel, (likelihoods, guess, doubts) = self.components.kernel, self.asked(target)
        count = len(likelihoods)
        out = allocate((job.paths, count), "ask for fewer draws or observations, or use shrink")
        _core.mixture.origins(mixings, likelihoods, guess, doubts, out, job.run())
        for start, stop in batches(0, job.paths, count):
            out[start:stop] = self._grid[:, 0][out[start:stop].astype(np.int64)]
        if np.isscalar(target.x):
            return Part(out[:, 0], Layout(str(kernel.names[0])))
        axis = Axis("observation", tuple(range(count)))
        return Part(out, Layout(str(kernel.names[0]), (axis,)))


def _means(mixings: Array, functions: Array, run: Run) -> Array:
    out = allocate((len(mixings), len(functions)), _FEWER)
    _core.mixture.means(mixings, np.ascontiguousarray(functions), out, run.unreported())
    return out


def _shifted(run: Run, start: int) -> Run:
    return run._replace(
        first_path=run.first_path + start, report=lambda done: run.report(start + done)
    )


def _no_walk(count: int, run: Run) -> Array:
    raise AssertionError("the limit takes no steps")
