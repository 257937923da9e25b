"""The copula rule for a continuous response."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _core, _inputs
from finetti._copula._base import CopulaRule, Model, plain
from finetti._copula._history import Future
from finetti._copula._laws import RegressionLaws, Tables, special
from finetti._copula._stream import State, paired, refuse_methods
from finetti._copula._targets import Conditional, typical_rows
from finetti._engine import Job, allocate, batches
from finetti._posterior import Layout, Part
from finetti._recursive import Density, MeanResponse
from finetti._rule import Answer, Request
from finetti._targets import Cdf, Quantile, Target
from finetti._types import Array, Labels, Rng

# A future is a smooth map of scores, which means and quantiles read at these.
_MEAN_SCORES, _QUANTILE_SCORES = np.linspace(-4, 4, 32), np.linspace(-4.5, 4.5, 64)
_ROWS_AT_ONCE = 64

# Takes cdfs and density ratios of shape (paths, rows, points).
_Read = Callable[[Array, Array], Array]


class CopulaRegression(CopulaRule):
    """The whole law of a response given covariates, with no assumed shape.

    It is the conditional recursion of Fong, Holmes and Walker (2023): each observation updates the
    prediction at nearby covariates as `CopulaDensity` would. Future covariates repeat those seen.
    With no target, `posterior` gives the mean response along a single covariate, or else at the
    first 50 rows. It suits up to a handful of relevant covariates, and fits in time n².

    Args:
        correlation: One number, or one for each covariate and last the response's. By default they
            are learned, and the rule starts from a linear trend if the data show one. One near 0
            then marks a covariate that has no further effect.
        orders: How many shuffled orders of the data to average over; 1 means the given order.
    """

    def fit(self, X: object, y: object, *, rng: Rng = 0, threads: int | None = None) -> Self:
        """Starts afresh from the table `X` and the column `y`. `rng` shuffles the orders."""
        return self._refit(
            lambda state: self._add(state, *self._rows(state, X, y), rng, threads, False)
        )

    def partial_fit(
        self, X: object, y: object, *, rng: Rng = 0, threads: int | None = None
    ) -> Self:
        """Adds rows, and learns the scale and the correlations again as `CopulaDensity` does."""
        return self._extend(
            lambda state: self._add(state, *self._rows(state, X, y), rng, threads, True)
        )

    def predictive(self, X: object) -> RegressionLaws:
        """The law of a new response at each row of `X`."""
        rule = self._snapshot()
        return RegressionLaws(rule._fitted(), rule._covariates(X))

    def predict(self, X: object) -> Array:
        """The mean response at each row of `X`."""
        return self.predictive(X).mean()

    def score(self, X: object, y: object) -> float:
        """The mean log density of held-out responses."""
        rule = self._snapshot()
        rows = rule._held_out(X, _inputs.column("y", y))
        return float(rule.predictive(rows[:, :-1]).logpdf(rows[:, -1]).mean())

    def _rows(self, state: State[Model], X: object, y: object) -> tuple[Array, Labels | None]:
        return paired(state, X, _inputs.column("y", y))

    def _sharpening(self) -> float:
        return 2.0

    def _own_limit(self) -> Target:
        self._fitted()
        return typical_rows(self._state.rows[:, :-1])

    def _applicable(self) -> tuple[type[Target], ...]:
        return MeanResponse, Conditional

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        refuse_methods(self, request)
        inner = [target.target for target in targets if isinstance(target, Conditional)]
        notes = self._notes(any(isinstance(target, Density) for target in inner))
        return Answer([self._read(target, request) for target in targets], "simulate", notes=notes)

    def _read(self, target: Target, request: Request) -> Part:
        model, job, state = self._fitted(), request.job, self._state
        width, points = model.kernels.covariates, np.empty(0)
        layout: Layout
        if isinstance(target, MeanResponse):
            X, layout = target._at(state.names, width)
        else:
            assert isinstance(target, Conditional)
            X = target._at(state.names, width)
            points, layout = target._along(X, state.names, RegressionLaws(model, X, plain(job)))
            target = target.target
        out = allocate((job.paths, *layout.shape), "ask for fewer draws or rows")
        numbers = out.reshape(job.paths, len(X), -1)
        kernels, future, atoms = self._future_kernels(), Future.of(self.n_, request), self._atoms()
        for first in range(0, len(X), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            laws = RegressionLaws(model, X[rows], plain(job))
            scores, read = _reader(target, laws, points)
            for start, stop in batches(0, job.paths, scores.size):
                found = np.empty((stop - start, 2 * scores.size))
                tables = atoms, laws._standard, scores
                _core.copula.conditional_futures(kernels, future, tables, found, job.run(start))
                both = found.reshape(stop - start, len(scores), 2, -1)
                numbers[start:stop, rows] = read(both[:, :, 0], both[:, :, 1])
        return Part(out, layout)

    def _atoms(self) -> Array:
        return self._fitted().standard_covariates(self._state.rows[:, :-1])

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        """Each step is a row of X, followed by its y."""
        model, atoms, remedy = self._fitted(), self._atoms(), "ask for fewer paths or steps"
        out = allocate((job.paths, steps, atoms.shape[1] + 1), remedy)
        drawn = allocate((job.paths, 2 * steps), remedy)
        future = Future(self.n_, steps, "literal")
        self._draw_steps(future, atoms, drawn, job.run())
        which, scores = drawn[:, ::2].astype(np.int64), drawn[:, 1::2]
        laws = RegressionLaws(model, self._state.rows[:, :-1], plain(job))
        found = laws._draws(which.ravel(), scores.ravel(), job.total * steps)
        out[..., :-1], out[..., -1] = laws._X[which], found.reshape(scores.shape)
        return out


def _reader(target: Target, laws: RegressionLaws, points: Array) -> tuple[Array, _Read]:
    """The scores at which to follow each row, and how to read the target from there."""
    if isinstance(target, MeanResponse):
        return _means(laws, laws._tables(slice(None)))
    if isinstance(target, Quantile):
        return _quantiles(laws, laws._tables(slice(None)), points)
    shape = laws._count, len(points)
    rows = np.column_stack([laws._X.repeat(len(points), axis=0), np.tile(points, laws._count)])
    levels, log_densities = laws._model.at(rows, laws._run)
    scores = np.ascontiguousarray(levels.scores.reshape(shape))
    if isinstance(target, Cdf):
        return scores, lambda cdfs, _: np.where(np.isinf(points), points > 0, cdfs)
    densities = np.exp(log_densities).reshape(shape)
    return scores, lambda _, ratios: ratios * densities


def _means(laws: RegressionLaws, tables: Tables) -> tuple[Array, _Read]:
    """A mean falls by the integral of the cdf's rise, which is interpolated in the score."""
    nodes, scale = _MEAN_SCORES, laws._model.response_scale
    middles = (tables.scores[:, 1:] + tables.scores[:, :-1]) / 2
    hats = (1 - np.abs(middles[..., None] - nodes) / (nodes[1] - nodes[0])).clip(min=0)
    weights = np.einsum("rc,rcn->rn", np.diff(scale.backward(tables.points)), hats)
    means, start = laws._integrate(tables)[0] + laws._trend, special().ndtr(nodes)

    def read(cdfs: Array, _: Array) -> Array:
        return np.asarray(means - ((cdfs - start) * weights).sum(axis=2))[..., None]

    return np.tile(nodes, (laws._count, 1)), read


def _quantiles(laws: RegressionLaws, tables: Tables, levels: Array) -> tuple[Array, _Read]:
    """A future's quantile is the present one at the score that it maps to the level."""
    nodes, scale, ndtri = _QUANTILE_SCORES, laws._model.response_scale, special().ndtri

    def read(cdfs: Array, _: Array) -> Array:
        found = np.empty((*cdfs.shape[:2], len(levels)))
        for index, level in enumerate(levels):
            above = (cdfs < level).sum(axis=2, keepdims=True).clip(1, len(nodes) - 1)
            low, high = (
                ndtri(np.take_along_axis(cdfs, above - shift, 2).clip(1e-30, 1 - 1e-16))
                for shift in (1, 0)
            )
            back = (high - ndtri(level)) / np.maximum(high - low, 1e-6)
            found[..., index : index + 1] = nodes[above] - back * (nodes[1] - nodes[0])
        for row, (scores, points) in enumerate(zip(tables.scores, tables.points, strict=True)):
            found[:, row] = np.interp(found[:, row], scores, points)
        return np.asarray(scale.backward(found) + laws._trend[:, None])

    return np.tile(nodes, (laws._count, 1)), read
