"""The copula rule for a density."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _core, _inputs
from finetti._copula._base import CopulaRule, Model, plain
from finetti._copula._graded import Graded
from finetti._copula._history import Future, History, Kernels, Levels
from finetti._copula._laws import JointLaw, LineLaw, special
from finetti._copula._scale import Ranks, Scale
from finetti._copula._stream import State, refuse_methods, require_rows
from finetti._copula._trend import Trend
from finetti._engine import PLAIN_RUN, Job, Run, allocate, batches
from finetti._posterior import Axis, Layout, Part
from finetti._predictive import Mixed
from finetti._recursive import (
    LINE_TARGETS,
    Density,
    Drawn,
    LineFutures,
    Modes,
    read_drawn,
    read_line,
)
from finetti._recursive._targets import matched, row_axis
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import COLUMN_TARGETS, TABLE_TARGETS, Schema, Target
from finetti._types import Array, Rng

_PRIOR_CORRELATION = 0.8
# Over √n, the mass of the peaks that noise alone gives a future of the second pass.
_RIPPLE = 0.4
_MESH, _SHOWN_ROWS = 16, 128


class CopulaDensity(CopulaRule):
    """A smooth density in one or several dimensions, updated through a Gaussian copula.

    It is the recursion of Hahn, Martin and Walker (2018), with the futures of Fong, Holmes and
    Walker (2023). It standardises the data and answers on their scale. With no target, `posterior`
    gives the density. Before any fit, it predicts a standard normal.

    Args:
        correlation: How closely an update follows its observation, up to 0.999: one number, or one
            for each column. By default it maximises the evidence, and the futures are sharper than
            the fit, which calibrates them. A single column then gets a second pass too.
        orders: How many shuffled orders of the data to average over; 1 means the given order. With
            a given correlation as well, that is the published rule, with no care for ties or tails.
    """

    _conditional = False

    def fit(self, x: object, *, rng: Rng = 0, threads: int | None = None) -> Self:
        """Starts afresh from a column or a table. `rng` shuffles the orders."""
        return self._refit(lambda state: self._observe(state, x, rng, threads, patient=False))

    def partial_fit(self, x: object, *, rng: Rng = 0, threads: int | None = None) -> Self:
        """Adds observations. From 10,000 of them on, the scale and the correlation are frozen.

        Until then it starts afresh whenever the data have grown by a fifth, and at every call up
        to 200 rows. A single column needs no more memory after that, however long the stream.
        """
        return self._extend(lambda state: self._observe(state, x, rng, threads, patient=True))

    def predictive(self) -> LineLaw | JointLaw:
        rule = self._snapshot()
        if rule._width() == 1:
            return LineLaw(rule._fitted())
        return rule._joint(PLAIN_RUN)

    def score(self, x: object) -> float:
        """The mean log density of held-out observations."""
        rule = self._snapshot()
        rows = matched("x", _inputs.table("x", x), rule._state.names, rule._width())
        require_rows(rows)
        return float(np.mean(rule.predictive().logpdf(rows)))

    def _observe(
        self, state: State[Model], x: object, rng: Rng, threads: int | None, patient: bool
    ) -> State[Model]:
        table = _inputs.table("x", x)
        rows = table.rows
        if state.count and len(rows):
            rows = matched("x", table, state.names, state.rows.shape[1])
        return self._add(state, rows, table.names, rng, threads, patient)

    def _examined(self) -> Self:
        """The Gaussian copula's own recursion, from the present prediction on."""
        rule, model = super()._examined(), self._fitted()
        rule._correlation = model.kernels.correlations
        if isinstance(model.law, Graded):
            rule._fit = replace(rule._state, fit=replace(model, law=model.law.line)), rule._fit[1]
        return rule

    def _prior(self) -> Model:
        given = self._correlation
        correlations = (
            given if isinstance(given, list) else [_PRIOR_CORRELATION if given is None else given]
        )
        nothing = np.empty((0, len(correlations)))
        law = History(Kernels(correlations), nothing, 1, nothing)
        return Model(Trend(), Scale.standard(len(correlations)), Ranks(), law, 0.0)

    def _width(self) -> int:
        return len(self._fitted().kernels.correlations)

    def _joint(self, run: Run) -> JointLaw:
        return JointLaw(self._fitted(), self._future_kernels(), self.n_, self._state.names, run)

    def _sharpening(self) -> float:
        # In many dimensions, a future would hardly ever come near a point under sharp kernels.
        return 0.3 * self._width()

    def _own_limit(self) -> Target:
        return Density()

    def _applicable(self) -> tuple[type[Target], ...]:
        return LINE_TARGETS if self._width() == 1 else (Density, *COLUMN_TARGETS, *TABLE_TARGETS)

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        on_line = self._width() == 1
        exact = isinstance(self._fitted().law, Graded)
        refuse_methods(self, request, gaussian=on_line, exact=exact)
        future = Future.of(self.n_, request)
        if request.method == "gaussian":
            future = future._replace(steps="gaussian")
        populations = not all(isinstance(target, Density | Modes) for target in targets)
        if populations and request.horizon is not None and future.steps == "pooled":
            future = future._replace(steps="blocks")
        read = self._read_line if on_line else self._read_table
        answer = read(future, targets, request)
        method = "exact" if exact else "simulate"
        return answer._replace(
            method=method if request.method == "auto" else request.method,
            asked=future.steps,
            notes=self._notes(any(isinstance(each, Density) for each in targets)) + answer.notes,
        )

    def _read_line(self, future: Future, targets: list[Target], request: Request) -> Answer:
        state, law = self._state, LineLaw(self._fitted(), plain(request.job))
        follow = self._follower(future, request.job)

        def data() -> Atoms | None:
            return (
                Atoms(np.sort(state.rows, axis=0), None) if len(state.rows) == state.count else None
            )

        futures = LineFutures(
            law,
            "simulate",
            lambda points, paths, run: follow(points.tobytes(), paths, run),
            lambda paths, run: law._rough_ppf(self._walk_line(future, paths, run)),
            data,
            names=state.names,
            ripple=_RIPPLE / np.sqrt(self.n_) if isinstance(self._fitted().law, Graded) else 0.0,
        )
        return read_line(futures, targets, request)

    def _follower(self, future: Future, job: Job) -> Any:
        """A function from some rows, as bytes, to each path's last cdfs and densities there."""
        model, width = self._fitted(), self._width()

        @lru_cache(1)
        def start(packed: bytes) -> tuple[Levels, Array]:
            levels, log_density = model.at(np.frombuffer(packed).reshape(-1, width), plain(job))
            return levels, np.exp(log_density)

        def follow(packed: bytes, paths: int, run: Run) -> tuple[Array, Array]:
            levels, density = start(packed)
            out = np.empty((paths, 2 * len(density)))
            if isinstance(model.law, Graded):
                _core.copula.spline_curves(model.law.urn, future, levels.lower.ravel(), out, run)
            else:
                _core.copula.curves(self._future_kernels(), future, levels.scores.copy(), out, run)
            cdfs, ratios = np.hsplit(out, 2)
            return cdfs, np.multiply(ratios, density, out=ratios)

        return follow

    def _read_table(self, future: Future, targets: list[Target], request: Request) -> Answer:
        job, law = request.job, self._joint(plain(request.job))
        others = [target for target in targets if not isinstance(target, Density)]
        read = iter(self._read_populations(law, future, others, request) if others else ())
        parts = [
            self._read_density(law, future, target, job)
            if isinstance(target, Density)
            else next(read)
            for target in targets
        ]
        notes: tuple[str, ...] = ()
        if others and request.horizon is None:
            notes += (
                "In several dimensions, targets other than Density are drawn to first order in "
                "1/n, and independently of it.",
            )
        return Answer(parts, "simulate", notes=notes)

    def _read_density(self, law: JointLaw, future: Future, target: Density, job: Job) -> Part:
        names, width = self._state.names, self._width()
        known = self._state.rows if self.n_ else law._pairs[:, 0]
        if target._table is None and width == 2:
            low, high = np.quantile(known, [0.002, 0.998], axis=0)
            lines = list(np.linspace(low, high, _MESH, axis=1))
            rows = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, 2)
            labelled = zip(names or ("x0", "x1"), lines, strict=True)
            axes = tuple(
                Axis(str(name), tuple(line.tolist()), continuous=True) for name, line in labelled
            )
        else:
            rows = (
                known[:_SHOWN_ROWS]
                if target._table is None
                else matched("grid", target._table, names, width)
            )
            axes = (row_axis(rows, names),)
        layout, follow = Layout("density", axes, (0.0, np.inf)), self._follower(future, job)
        out = allocate((job.paths, len(rows)), "ask for fewer draws or points")
        for start, stop in batches(0, job.paths, len(rows)):
            out[start:stop] = follow(rows.tobytes(), stop - start, job.run(start))[1]
        return Part(out.reshape(-1, *layout.shape), layout)

    def _read_populations(
        self, law: JointLaw, future: Future, targets: list[Target], request: Request
    ) -> list[Part]:
        def marginal(column: int) -> Mixed:
            return Mixed(Atoms(np.sort(law._pairs[..., column], axis=None)[:, None], None))

        def walk(paths: int, run: Run) -> Drawn:
            rows = law._at_scores(self._walk(future, paths, run))
            return Drawn(rows.reshape(paths, -1), np.ones((1, rows.shape[1])))

        def mix(paths: int, run: Run) -> Drawn:
            weights = np.empty((paths, len(law._pairs)))
            _core.copula.mixing_weights(self.n_, weights, run)
            return Drawn(law._pairs.reshape(1, -1), weights.repeat(2, axis=1))

        schema = Schema(self._width(), self._state.names, marginal)
        if request.horizon is None:
            return read_drawn(mix, 2 * len(law._pairs), None, schema, targets, request)
        data = Atoms(self._state.rows.reshape(-1, schema.width), None)
        return read_drawn(walk, request.horizon, data, schema, targets, request)

    def _walk(self, future: Future, paths: int, run: Run) -> Array:
        """The scores that future observations have under the present prediction."""
        assert future.horizon is not None
        out = allocate((paths, future.horizon, self._width()), "ask for fewer paths or steps")
        self._draw_steps(future, np.empty((0, 1)), out.reshape(paths, -1), run)
        return out

    def _walk_line(self, future: Future, paths: int, run: Run) -> Array:
        """The levels that future observations have under the present prediction."""
        law = self._fitted().law
        if not isinstance(law, Graded):
            return np.asarray(special().ndtr(self._walk(future, paths, run)[..., 0]))
        out = allocate((paths, future.horizon or 0), "ask for fewer paths or steps")
        _core.copula.spline_walk(law.urn, out, run)
        return out

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        model, future = self._fitted(), Future(self.n_, steps, "literal")
        if self._width() == 1:
            levels = self._walk_line(future, job.paths, job.run())
            return LineLaw(model, plain(job))._rough_ppf(levels)
        scores = self._walk(future, job.paths, job.run())
        return self._joint(plain(job))._at_scores(scores)
