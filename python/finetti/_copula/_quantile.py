"""The rule that predicts through its quantile function."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _core, _inputs
from finetti._arguments import show
from finetti._copula._history import Future
from finetti._copula._quantile_fit import (
    LEVELS,
    MIDDLES,
    WEIGHTS,
    QuantileFit,
    QuantileLaws,
    distribution,
    line_law,
    quantiles,
)
from finetti._copula._stream import (
    State,
    Streaming,
    paired,
    refuse_methods,
    require_rows,
    require_spread,
)
from finetti._copula._targets import Conditional, no_marginal
from finetti._engine import Job, Run, allocate, batches
from finetti._posterior import Axis, Layout, Part
from finetti._predictive import Predictive
from finetti._recursive import Density, LineFutures, MeanResponse, read_line
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import COLUMN_TARGETS, Cdf, Quantile, Schema, Target
from finetti._types import Array, Labels

_MOST_TERMS = 100
# Up to this horizon, a sum of updates is too short to be taken as normal.
_SHORT = 200
# A level needs this many observations beyond it for each coefficient.
_FEWEST_BEYOND = 10


class QuantileRule(Streaming[QuantileFit]):
    """Quantiles, and linear quantile regression, by updates of the quantile function.

    It is the martingale of Fong and Yiu, followed at the 199 levels from 0.005 to 0.995. Fit it to
    `X` and `y`, or to a single column. With covariates, the target `Quantile(q)` is that
    quantile's coefficients, intercept first, and `Conditional(Quantile(q), X)` its value at some
    rows. With no target, `posterior` takes the levels 0.1 to 0.9.

    Args:
        step: "converged" solves for the point where the updates balance, and scales each by the
            inverse density there, which calibrates the intervals. "constant" is the published rule:
            one pass in the given order with one gain for all levels, which miscovers.
        smoothing: The published rule's c, between 0 and 1, in ρᵢ² = 1 − c/√i. By default it
            maximises the evidence.
    """

    def __init__(
        self, step: Literal["converged", "constant"] = "converged", smoothing: float | None = None
    ) -> None:
        if not isinstance(step, str) or step not in ("converged", "constant"):
            raise ValueError(f"step must be 'converged' or 'constant', got {show(step)}")
        if smoothing is not None and step != "constant":
            raise ValueError("smoothing= is for step='constant'; step='converged' sets its own")
        self._step = step
        self._smoothing = None if smoothing is None else _arguments.fraction("smoothing", smoothing)
        super().__init__()

    def fit(self, X: object, y: object = None, *, threads: int | None = None) -> Self:
        """Starts afresh from the table `X` and the column `y`, or from one column alone."""
        return self._refit(lambda state: self._add(state, *_rows(state, X, y), 0, threads, False))

    def partial_fit(self, X: object, y: object = None, *, threads: int | None = None) -> Self:
        """Adds rows. From 10,000 of them on, the scale and the gain are frozen.

        Until then it starts afresh whenever the data have grown by a fifth, and at every call up
        to 200 rows. After that, rows must come in no particular order, and memory stops growing.
        """
        return self._extend(lambda state: self._add(state, *_rows(state, X, y), 0, threads, True))

    @property
    def step(self) -> str:
        return self._step

    @property
    def smoothing_(self) -> float:
        return self._fitted().state.smoothing

    @property
    def levels_(self) -> Array:
        return LEVELS.copy()

    @property
    def terms_(self) -> Labels:
        """The name of each coefficient."""
        return "intercept", *((self._width() and self._state.names) or range(self._width()))

    @property
    def coefficients_(self) -> Array:
        """A row for each of `levels_`, and a column for each of `terms_`."""
        fit = self._fitted()
        return fit.unscaled(fit.state.coefficients)

    def predictive(self, X: object = None) -> Predictive:
        """The law of a new response, at each row of `X` if there are covariates."""
        rule = self._snapshot()
        fit = rule._fitted()
        if (X is None) != (rule._width() == 0):
            need = "needs X" if X is None else "takes no X"
            raise TypeError(f"this rule has {rule._width()} covariate(s), so predictive {need}")
        if X is None:
            return line_law(fit.curves(np.empty((1, 0)), fit.state.coefficients)[0])
        return QuantileLaws(fit.curves(rule._covariates(X), fit.state.coefficients))

    def predict(self, X: object, q: ArrayLike = 0.5) -> Array:
        """The quantile at each row of `X`, with a column for each level if `q` is a list."""
        levels = Quantile(q)._levels
        return np.asarray(self.predictive(X).ppf(levels[..., None])).T

    def score(self, X: object, y: object = None) -> float:
        """The mean log density of held-out responses."""
        rule = self._snapshot()
        fit = rule._fitted()
        rows = _rows(rule._state, X, y)[0]
        require_rows(rows)
        laws = QuantileLaws(fit.curves(rows[:, :-1], fit.state.coefficients))
        return float(laws.logpdf(rows[:, -1]).mean())

    def log_evidence(self) -> float:
        """The sum of the one-step-ahead log predictions, which only step="constant" makes."""
        if self._step == "converged":
            raise ValueError(
                "step='converged' fits all rows at once, so it has no evidence; use score on "
                "held-out data, or step='constant'"
            )
        rule = self._snapshot()
        return rule._fitted().log_evidence if rule.n_ else 0.0

    def _width(self) -> int:
        return len(self._fitted().centre)

    def _learn(self, state: State[QuantileFit], run: Run) -> QuantileFit:
        if state.rows.shape[1] > _MOST_TERMS:
            raise ValueError(
                f"X must have fewer than {_MOST_TERMS} columns, got {state.rows.shape[1] - 1}"
            )
        require_spread("y", state.rows[:, -1])
        if self._step == "converged":
            return QuantileFit.converged(state.rows, state.names, run)
        return QuantileFit.published(state.rows, state.names, self._smoothing, run)

    def _update(
        self, state: State[QuantileFit], fit: QuantileFit, rows: Array, run: Run
    ) -> QuantileFit:
        if self._step == "converged":
            rows = np.random.default_rng(state.count).permutation(rows)
        return fit.extended(rows, state.count, run)

    def _own_limit(self) -> Target:
        return Quantile(np.arange(1, 10) / 10)

    def _applicable(self) -> tuple[type[Target], ...]:
        return (Quantile, Conditional, MeanResponse) if self._width() else COLUMN_TARGETS

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        refuse_methods(self, request, gaussian=True)
        # Without covariates, the targets at a horizon describe the finite population.
        finite = request.horizon is not None and self._width() == 0
        future = Future.of(self.n_, request)
        if finite or (request.horizon is not None and request.horizon <= _SHORT):
            future = future._replace(steps="literal")
        method = "simulate" if future.steps == "literal" else "gaussian"
        direct = [
            self._width() > 0 or (isinstance(each, Quantile) and not finite) for each in targets
        ]
        others = [target for target, read in zip(targets, direct, strict=True) if not read]
        rest = iter(read_line(self._on_line(future), others, request).parts if others else ())
        parts = [
            self._read(target, future, request.job) if read else next(rest)
            for target, read in zip(targets, direct, strict=True)
        ]
        return Answer(parts, method, notes=self._notes(targets))

    def _futures(self, future: Future, paths: int, run: Run) -> Array:
        """Each path's last coefficients."""
        fit = self._fitted()
        out = np.empty((paths, fit.state.coefficients.size))
        atoms = fit.terms(fit.atoms if future.steps == "literal" else fit.atoms[:1])
        _core.copula.quantile_futures(fit.state, future, atoms, fit.root, out, run)
        return out.reshape(paths, -1, len(LEVELS))

    def _on_line(self, future: Future) -> LineFutures:
        fit, state = self._fitted(), self._state

        def curves(points: Array, paths: int, run: Run) -> tuple[Array, Array]:
            return distribution(
                fit.curves(fit.atoms[:1], self._futures(future, paths, run))[:, 0], points
            )

        def data() -> Atoms | None:
            return Atoms(np.sort(state.rows, axis=0), None) if len(state.rows) else None

        return LineFutures(
            self.predictive(),
            "",
            curves,
            lambda paths, run: self._walk(future, paths, run)[..., 0],
            data,
            names=state.names,
        )

    def _read(self, target: Target, future: Future, job: Job) -> Part:
        fit, names, width = self._fitted(), self._state.names, self._width()
        X = fit.atoms[:1]
        if isinstance(target, MeanResponse):
            (X, layout), points = target._at(names, width), MIDDLES
        elif isinstance(target, Conditional):
            if isinstance(target.target, Density):
                raise TypeError(
                    "the futures of a QuantileRule are too rough to have a density; ask for "
                    "Quantile or Cdf, or use CopulaRegression"
                )
            X = target._at(names, width)
            points, layout = target._along(
                X, names, QuantileLaws(fit.curves(X, fit.state.coefficients))
            )
        else:
            assert isinstance(target, Quantile)
            points, layout = target._levels.reshape(-1), self._layout(target)

        def read(coefficients: Array) -> Array:
            if isinstance(target, Quantile) and width:
                return fit.unscaled(_interpolated(coefficients, points))
            curves = fit.curves(X, coefficients)
            if isinstance(target, Conditional) and isinstance(target.target, Cdf):
                return distribution(curves, points)[0]
            found = quantiles(curves, points)
            return found @ WEIGHTS if isinstance(target, MeanResponse) else found

        out = allocate((job.paths, *layout.shape), "ask for fewer draws, levels or rows")
        for start, stop in batches(0, job.paths, (len(X) + width) * (len(LEVELS) + len(points))):
            numbers = read(self._futures(future, stop - start, job.run(start)))
            out[start:stop] = numbers.reshape(-1, *layout.shape)
            job.report(stop)
        return Part(out, layout)

    def _layout(self, target: Quantile) -> Layout:
        if self._width() == 0:
            return target._plan(Schema(1, self._state.names, no_marginal)).layout
        levels = target._levels
        outside = (levels < LEVELS[0]) | (levels > LEVELS[-1])
        _inputs.refuse("q", levels, outside, "must lie between 0.005 and 0.995 for coefficients")
        layout = target._plan(Schema(1, None, no_marginal)).layout
        return replace(layout, name="coefficient", axes=(*layout.axes, Axis("term", self.terms_)))

    def _notes(self, targets: list[Target]) -> tuple[str, ...]:
        notes, fit = [], self._fitted()
        if self._step == "constant":
            notes.append(
                "step='constant' is the published rule, whose intervals are too narrow wherever "
                "the density is low; the default step is calibrated."
            )
        inner = (target.target if isinstance(target, Conditional) else target for target in targets)
        tails = [
            np.minimum(each._levels, 1 - each._levels).min()
            for each in inner
            if isinstance(each, Quantile)
        ]
        least = max(LEVELS[0], _FEWEST_BEYOND * (self._width() + 1) / self.n_)
        if tails and min(tails) < least * (1 - 1e-9):
            notes.append(
                f"These data resolve levels no nearer to 0 or 1 than {min(least, 0.5):.2g}; beyond "
                "that, intervals can be too narrow."
            )
        return (*notes, *fit.response.notes())

    def _walk(self, future: Future, paths: int, run: Run) -> Array:
        fit, remedy = self._fitted(), "ask for fewer paths or steps"
        assert future.horizon is not None
        out = allocate((paths, future.horizon, self._width() + 1), remedy)
        drawn = allocate((paths, 2 * future.horizon), remedy)
        _core.copula.quantile_walk(fit.state, future, fit.terms(fit.atoms), drawn, run)
        out[..., :-1] = fit.atoms[drawn[:, ::2].astype(np.int64)]
        out[..., -1] = fit.response.backward(drawn[:, 1::2])
        return out

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        """With covariates, each step is a row of X followed by its y."""
        rows = self._walk(Future(self.n_, steps, "literal"), job.paths, job.run())
        return rows if self._width() else rows[..., 0]

    def _settings(self) -> dict[str, Any]:
        return {"step": self._step, "smoothing": self._smoothing}

    def _load_fit(self, stored: dict[str, Any]) -> QuantileFit:
        return QuantileFit.load(stored)


def _rows(state: State[QuantileFit], X: object, y: object) -> tuple[Array, Labels | None]:
    if X is not None and y is not None:
        return paired(state, X, _inputs.column("y", y))
    rows, names = _inputs.table("y", X if y is None else y)
    if rows.shape[1] > 1 or state.rows.shape[1] > 1:
        raise ValueError(
            "a quantile regression needs both X and y; only a single column goes alone"
        )
    return rows, names


def _interpolated(coefficients: Array, levels: Array) -> Array:
    place = np.interp(levels, LEVELS, np.arange(len(LEVELS)))
    below = place.astype(np.int64).clip(max=len(LEVELS) - 2)
    share = place - below
    return np.asarray(coefficients[..., below] * (1 - share) + coefficients[..., below + 1] * share)
