"""The copula rules' laws of the next observation."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _inputs
from finetti._copula._base import Model
from finetti._copula._history import History, Kernels, Line
from finetti._engine import PLAIN_RUN, Run, allocate, batches
from finetti._predictive import Predictive
from finetti._recursive import SmoothLaw
from finetti._recursive._law import cell_means
from finetti._recursive._targets import matched
from finetti._types import Array, Indices, Labels

_FEWEST_PAIRS, _MOST_PAIRS = 1024, 8192
_DRAWS_FOR_A_TABLE = 30


def special() -> Any:
    from scipy import special

    return special


class LineLaw(SmoothLaw):
    # Its nodes follow the law, so few cells give the cdf to 10⁻⁴ between them.
    _fewest_cells = 384

    def __init__(self, model: Model, run: Run = PLAIN_RUN) -> None:
        self._model, self._run = model, run
        super().__init__(self._evaluate, self._find_nodes)

    def logpdf(self, x: ArrayLike) -> Any:
        points = _inputs.points("x", x)
        found = self._model.at(points.reshape(-1, 1), self._run)[1].reshape(points.shape)
        return np.where(np.isinf(points), -np.inf, found)[()]

    def _evaluate(self, points: Array) -> tuple[Array, Array]:
        levels, log_density = self._model.at(points[:, None], self._run)
        return levels.lower[:, 0].clip(max=1), np.exp(log_density)

    def _find_nodes(self) -> Array:
        """Even steps in score to resolve the bumps, and along the line to resolve the gaps."""
        scores = np.linspace(-6, 6, 96)[:, None]
        found = self._model.law.invert(scores, self._run, rough=True)[:, 0]
        nodes = np.append(found[1:-1], np.linspace(found[0], found[-1], 35))
        return np.unique(self._model.scale.backward(nodes[:, None]))


class JointLaw(Predictive):
    """A law on rows. Its moments come from quasi-random draws."""

    def __init__(
        self, model: Model, future: Kernels, count: int, names: Labels | None, run: Run
    ) -> None:
        assert isinstance(model.law, History)
        self._model, self._history, self._run = model, model.law, run
        self._correlations, self._count, self._names = np.array(future.correlations), count, names
        self._width = len(self._correlations)

    def pdf(self, x: ArrayLike) -> Any:
        return np.exp(self.logpdf(x))

    def logpdf(self, x: ArrayLike) -> Any:
        """The log density of a row, of each row of a table, or along an array's last axis."""
        if isinstance(x, list | tuple | np.ndarray) and not getattr(
            getattr(x, "dtype", None), "names", None
        ):
            points = _inputs.points("x", x)
            shape, x = points.shape[:-1], np.nan_to_num(points).reshape(-1, *points.shape[-1:])
        else:
            shape = (-1,)
        rows = matched("x", _inputs.table("x", x), self._names, self._width)
        return self._model.at(rows, self._run)[1].reshape(shape)[()]

    def mean(self) -> Array:
        return np.asarray(self._pairs.mean(axis=(0, 1)))

    def var(self) -> Array:
        return np.asarray(self._pairs.var(axis=(0, 1)))

    @cached_property
    def _pairs(self) -> Array:
        """Two opposite draws from the kernel of each of many possible next observations."""
        from scipy.stats import qmc

        power = int(np.log2(np.clip(4 * self._count, _FEWEST_PAIRS, _MOST_PAIRS)))
        uniform = qmc.Sobol(2 * self._width, rng=0).random_base2(power)
        centres, offsets = np.hsplit(special().ndtri(uniform.clip(1e-12, 1 - 1e-12)), 2)
        centres *= self._correlations
        offsets *= np.sqrt(1 - self._correlations**2)
        scores = np.stack([centres - offsets, centres + offsets], axis=1)
        # Runs of Sobol's points are even, where every tenth one need not be.
        turns = np.arange(len(scores)) * self._history.orders // len(scores)
        return self._model.scale.backward(self._history.scatter(scores, turns, self._run))

    def _at_scores(self, scores: Array) -> Array:
        found = self._history.invert(scores.reshape(-1, self._width), self._run, rough=True)
        return self._model.scale.backward(found.reshape(scores.shape))

    def _pmf(self, x: Array) -> Array:
        raise TypeError("this law is continuous, so it has no pmf; use pdf")

    def _pdf(self, x: Array) -> Array:
        return np.asarray(self.pdf(x))

    def _cdf(self, x: Array) -> Array:
        raise TypeError("a law on rows has no cdf or ppf; fit a single column")

    def _ppf(self, q: Array) -> Array:
        return self._cdf(q)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        scores = rng.standard_normal((count, self._width))
        turns = rng.integers(self._history.orders, size=count)
        return self._model.scale.backward(self._history.scatter(scores, turns, self._run))


class RowLaws(Predictive):
    """One law for each row of covariates.

    Arguments broadcast against the rows, as for a SciPy law with arrays of parameters.
    """

    def __init__(self, count: int) -> None:
        self._count = count

    def logpdf(self, y: ArrayLike) -> Any:
        return self._at(_inputs.points("y", y))[1][()]

    def interval(self, level: float = 0.95) -> Any:
        tail = (1 - _arguments.fraction("level", level)) / 2
        return self.ppf(tail), self.ppf(1 - tail)

    @abstractmethod
    def _evaluate(self, which: Indices, y: Array) -> tuple[Array, Array]:
        """The cdf and the log density of each finite `y`, under the row that `which` names."""

    @abstractmethod
    def _invert(self, which: Indices, levels: Array) -> Array: ...

    def _broadcast(self, values: Array) -> tuple[Indices, Array]:
        if self._count != 1 and values.shape[-1:] not in ((), (1,), (self._count,)):
            raise ValueError(
                f"this is one law for each of {self._count} rows, which shape {values.shape} does "
                "not broadcast against; for every value at every row, pass values[:, None]"
            )
        allocate(np.broadcast_shapes(values.shape, (self._count,)), "ask for fewer values")
        which, values = np.broadcast_arrays(np.arange(self._count, dtype=np.int64), values)
        return which, values

    def _at(self, y: Array) -> tuple[Array, Array]:
        which, y = self._broadcast(y)
        finite = np.isfinite(y)
        cdf, log_pdf = np.array(y > 0, dtype=np.float64), np.full(y.shape, -np.inf)
        cdf[finite], log_pdf[finite] = self._evaluate(which[finite], y[finite])
        return cdf, log_pdf

    def _pmf(self, x: Array) -> Array:
        raise TypeError("this law is continuous, so it has no pmf; use pdf")

    def _pdf(self, x: Array) -> Array:
        return np.exp(self._at(x)[1])

    def _cdf(self, x: Array) -> Array:
        return self._at(x)[0]

    def _ppf(self, q: Array) -> Array:
        which, q = self._broadcast(q)
        inside, found = (q > 0) & (q < 1), np.where(q > 0, np.inf, -np.inf)
        found[inside] = self._invert(which[inside], q[inside])
        return found

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        levels = rng.random(out=allocate((count, self._count), "ask for a smaller size"))
        return self._ppf(levels.clip(min=1e-300))


class Tables(NamedTuple):
    """For each row, ascending points on the standard scale, and the prediction there."""

    points: Array
    cdfs: Array
    scores: Array
    densities: Array


class RegressionLaws(RowLaws):
    def __init__(self, model: Model, X: Array, run: Run = PLAIN_RUN) -> None:
        super().__init__(len(X))
        self._model, self._X, self._run = model, X, run
        self._standard = model.standard_covariates(X)
        self._trend = model.trend.at(X)

    def mean(self) -> Array:
        return np.asarray(self._moments[0] + self._trend)

    def var(self) -> Array:
        return np.array(self._moments[1])

    def _evaluate(self, which: Indices, y: Array) -> tuple[Array, Array]:
        levels, log_density = self._model.at(np.column_stack([self._X[which], y]), self._run)
        return levels.lower[:, 0].clip(max=1), log_density

    def _invert(self, which: Indices, levels: Array) -> Array:
        return self._at_scores(which, special().ndtri(levels).clip(-10, 10), rough=False)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        scores = rng.standard_normal(out=allocate((count, self._count), "ask for a smaller size"))
        which = np.tile(np.arange(self._count), count)
        return self._draws(which, scores.ravel(), scores.size).reshape(scores.shape)

    def _at_scores(self, which: Indices, scores: Array, rough: bool) -> Array:
        rows = np.column_stack([self._standard[which], scores])
        return self._responses(which, self._model.law.invert(rows, self._run, rough)[:, -1])

    def _responses(self, which: Indices, standard: Array) -> Array:
        return np.asarray(self._model.response_scale.backward(standard) + self._trend[which])

    def _draws(self, which: Indices, scores: Array, total: int) -> Array:
        """The responses at random `scores`, which are some of a `total`.

        Each takes a few passes over the data, so for many it is cheaper to tabulate every row.
        """
        if total < _DRAWS_FOR_A_TABLE * self._count:
            return self._at_scores(which, scores, rough=True)
        found, order = np.empty(len(scores)), np.argsort(which, kind="stable")
        rows, starts = np.unique(which[order], return_index=True)
        groups = np.split(order, starts[1:])
        for start, stop in self._batches(len(rows)):
            points, _, known, densities = self._tables(rows[start:stop])
            slopes = (densities * np.sqrt(2 * np.pi) * np.exp(known**2 / 2)).clip(min=1e-30)
            tables = np.stack([points, known, slopes], axis=2)
            for knots, group in zip(tables, groups[start:stop], strict=True):
                line = Line(self._model.kernels, knots)
                found[group] = line.invert(scores[group, None], self._run)[:, 0]
        return self._responses(which, found)

    def _batches(self, count: int) -> Iterator[tuple[int, int]]:
        return batches(0, count, 32 * (self._X.shape[1] + 16))

    @cached_property
    def _moments(self) -> Array:
        moments = np.empty((2, self._count))
        for start, stop in self._batches(self._count):
            moments[:, start:stop] = self._integrate(self._tables(slice(start, stop)))
        return moments

    @np.errstate(over="ignore")
    def _integrate(self, tables: Tables) -> tuple[Array, Array]:
        """The residuals' mean and variance, by Gauss's rule of two points in each cell."""
        points, cdfs, _, densities = tables
        centres, reach = cell_means(points, cdfs, densities), np.diff(points) / np.sqrt(12)
        values = self._model.response_scale.backward(np.hstack([centres - reach, centres + reach]))
        weights = np.tile(np.diff(cdfs), 2)
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * values).sum(axis=1)
        return mean, ((np.sqrt(weights) * (values - mean[:, None])) ** 2).sum(axis=1)

    def _tables(self, rows: slice | Indices) -> Tables:
        """Starts on an even grid, and halves the cells that could hide the largest errors."""
        covariates = self._standard[rows]

        def at(points: Array) -> Array:
            table = np.column_stack([covariates.repeat(points.shape[1], axis=0), points.ravel()])
            lower, upper, scores, ratios = self._model.law.levels(table, self._run, rough=True)
            densities = ratios * np.exp(-(table[:, -1:] ** 2) / 2) / np.sqrt(2 * np.pi)
            found = [table[:, -1:], lower / (lower + upper), scores, densities]
            return np.reshape(found, (4, *points.shape))

        table = at(np.tile(np.linspace(-8.5, 8.5, 32), (len(covariates), 1)))
        for _ in range(5):
            points, cdfs = table[:2]
            errors = np.diff(points) * np.sqrt(np.abs(np.diff(cdfs)))
            worst = np.argsort(errors, axis=1, kind="stable")[:, -16:]
            middles = np.take_along_axis(points[:, :-1] + np.diff(points) / 2, worst, axis=1)
            table = np.concatenate([table, at(middles)], axis=2)
            table = np.take_along_axis(table, np.argsort(table[:1], axis=2), axis=2)
        points, cdfs, scores = np.maximum.accumulate(table[:3], axis=2)
        return Tables(points, cdfs, scores, table[3])
