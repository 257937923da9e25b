"""A fitted quantile rule, and its law of the next response."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from finetti import _core
from finetti._arguments import show
from finetti._copula._laws import RowLaws
from finetti._copula._scale import Scale, resolutions, spread
from finetti._copula._stream import BUFFER, TooFew
from finetti._engine import Run, batches
from finetti._recursive import SmoothLaw
from finetti._types import Array, Indices, Labels

LEVELS = _core.copula.quantile_levels()
_SMOOTHINGS = np.linspace(0.05, 0.95, 10)
_NEAR_LEVELS = 0.052
_ARRAYS = "centre", "whitening", "atoms", "root"


class Quantiles(NamedTuple):
    """The state on the standard scale: each term's coefficient at each level."""

    coefficients: Array
    gains: Array
    smoothing: float


@dataclass(frozen=True, eq=False)
class QuantileFit:
    # The terms are 1 and (X − centre) @ whitening.
    centre: Array
    whitening: Array
    response: Scale
    # The rows of X that futures repeat, and a square root of their terms' mean outer product.
    atoms: Array
    root: Array
    state: Quantiles
    log_evidence: float = 0.0

    @classmethod
    def _blank(cls, rows: Array, response: Scale, names: Labels | None) -> Self:
        """The covariates standardised one by one, and no coefficients yet."""
        X, count = rows[:, :-1], len(rows)
        for index in np.flatnonzero(np.ptp(X, axis=0) == 0):
            raise TooFew(
                f"column {show(names[index] if names else index)} of X is constant, and the rule "
                "has an intercept of its own; leave it out"
            )
        centre, width = Scale.of(rows).part(slice(-1))[:2]
        atoms = X if count <= BUFFER else np.random.default_rng(0).choice(X, BUFFER, replace=False)
        nothing = np.empty(0)
        return cls(
            centre, np.diag(1 / width), response, atoms, nothing, Quantiles(nothing, nothing, 0.0)
        )

    @classmethod
    def converged(cls, rows: Array, names: Labels | None, run: Run) -> Self:
        if len(rows) <= rows.shape[1]:
            raise TooFew(f"{rows.shape[1]} coefficients need more rows than that, got {len(rows)}")
        units = resolutions(rows[:, -1:], [True])
        y = spread(rows[:, -1], units, 0)
        response = Scale.of(y[:, None])._replace(resolution=units)
        low, middle, high = np.quantile(y, [[0.25], [0.5], [0.75]])
        response = response._replace(
            centre=middle, width=np.where(high > low, high - low, response.width)
        )
        fit = cls._blank(rows, response, names)
        terms = fit.terms(rows[:, :-1])
        triangle = np.linalg.qr(terms, mode="r") / np.sqrt(len(rows))
        for index in np.flatnonzero(np.abs(triangle.diagonal()[1:]) < 1e-7):
            raise TooFew(
                f"column {show(names[index] if names else index)} of X is collinear with those "
                "before it; leave it out"
            )
        fit = replace(fit, whitening=fit.whitening @ np.linalg.inv(triangle[1:, 1:]))
        columns = np.ascontiguousarray(fit.terms(rows[:, :-1]).T)
        coefficients, gains = _core.copula.converge(columns, response.forward(y), run)
        state = Quantiles(coefficients.reshape(len(columns), -1), _steadied(gains), 0.0)
        return replace(fit, root=np.eye(len(columns)), state=state)

    @classmethod
    def published(
        cls, rows: Array, names: Labels | None, smoothing: float | None, run: Run
    ) -> Self:
        fit = cls._blank(rows, Scale.of(rows[:, -1:]), names)
        terms, y = fit.terms(rows[:, :-1]), fit.response.forward(rows[:, -1])
        _, sizes, axes = np.linalg.svd(terms / np.sqrt(len(rows)), full_matrices=False)
        root = np.zeros((terms.shape[1], terms.shape[1]))
        root[:, : len(sizes)] = axes.T * sizes
        start = np.zeros((terms.shape[1], len(LEVELS)))
        start[0] = y.min() + np.ptp(y) * LEVELS
        gain = np.sqrt([12.0])
        candidates = (
            replace(fit, root=root, state=Quantiles(start, gain, float(each))).extended(
                rows, 0, run
            )
            for each in (_SMOOTHINGS if smoothing is None else [smoothing])
        )
        return max(candidates, key=lambda candidate: candidate.log_evidence)

    def extended(self, rows: Array, seen: int, run: Run) -> Self:
        y = spread(rows[:, -1:], self.response.resolution, seen)
        standard = np.hstack([self.terms(rows[:, :-1]), self.response.forward(y)])
        coefficients, total = _core.copula.quantile_learn(self.state, seen, standard, run)
        state = self.state._replace(coefficients=coefficients.reshape(-1, len(LEVELS)))
        total += float(self.response.log_slope(y).sum())
        return replace(self, state=state, log_evidence=self.log_evidence + total)

    def terms(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X)), (X - self.centre) @ self.whitening])

    def curves(self, X: Array, coefficients: Array) -> Array:
        """Each row's quantiles on the data's scale, sorted where they cross."""
        return self.response.backward(np.sort(self.terms(X) @ coefficients, axis=-1))

    def unscaled(self, coefficients: Array) -> Array:
        """Coefficients on the data's scale, with the axes of terms and levels swapped."""
        scaled = np.swapaxes(coefficients, -1, -2) * self.response.width
        slopes = scaled[..., 1:] @ self.whitening.T
        intercept = scaled[..., 0] + self.response.centre - slopes @ self.centre
        return np.concatenate([intercept[..., None], slopes], axis=-1)

    def dump(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in _ARRAYS},
            "response": tuple(self.response),
            "state": tuple(self.state),
            "log_evidence": self.log_evidence,
        }

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return cls(
            **{name: stored[name] for name in _ARRAYS},
            response=Scale(*stored["response"]),
            state=Quantiles(*stored["state"]),
            log_evidence=stored["log_evidence"],
        )


def _steadied(gains: Array) -> Array:
    """Averages the curvatures' shapes, which change slowly with the level, but not their sizes."""
    terms = math.isqrt(len(gains) // len(LEVELS))
    curvatures = np.linalg.inv(gains.reshape(terms, terms, -1).transpose(2, 0, 1))
    sizes = np.trace(curvatures, axis1=1, axis2=2)[:, None, None]
    near = np.abs(LEVELS[:, None] - LEVELS) < _NEAR_LEVELS
    shapes = np.tensordot(near / near.sum(axis=1, keepdims=True), curvatures / sizes, 1)
    return np.linalg.inv(shapes * sizes).transpose(1, 2, 0).ravel()


def _everywhere(curves: Array, values: Array) -> tuple[Array, Indices, Array]:
    flat = curves.reshape(-1, len(LEVELS))
    return (
        flat,
        np.arange(len(flat), dtype=np.int64).repeat(len(values)),
        np.tile(values, len(flat)),
    )


def quantiles(curves: Array, levels: Array) -> Array:
    """Every curve's quantile at every level."""
    return _core.copula.quantile_invert(*_everywhere(curves, levels)).reshape(
        *curves.shape[:-1], -1
    )


def distribution(curves: Array, points: Array) -> tuple[Array, Array]:
    """Every curve's cdf and density at every point."""
    found = _core.copula.quantile_law(*_everywhere(curves, points)).reshape(
        *curves.shape[:-1], -1, 2
    )
    return found[..., 0], np.exp(found[..., 1])


def _cells() -> tuple[Array, Array]:
    """Levels and weights that integrate a quantile curve, tails included."""
    outer = LEVELS[0] * np.exp(-np.arange(64, 0, -1) / 4)
    edges = np.concatenate([[0], outer, LEVELS, 1 - outer[::-1], [1]])
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


MIDDLES, WEIGHTS = _cells()


def line_law(curve: Array) -> SmoothLaw:
    return SmoothLaw(
        lambda points: distribution(curve, points), lambda: np.unique(quantiles(curve, MIDDLES))
    )


class QuantileLaws(RowLaws):
    def __init__(self, curves: Array) -> None:
        super().__init__(len(curves))
        self._curves = curves

    def mean(self) -> Array:
        return np.array(self._moments[0])

    def var(self) -> Array:
        return np.array(self._moments[1])

    @cached_property
    def _moments(self) -> Array:
        moments = np.empty((2, self._count))
        for start, stop in batches(0, self._count, len(MIDDLES)):
            values = quantiles(self._curves[start:stop], MIDDLES)
            mean = values @ WEIGHTS
            moments[:, start:stop] = mean, (values - mean[:, None]) ** 2 @ WEIGHTS
        return moments

    def _evaluate(self, which: Indices, y: Array) -> tuple[Array, Array]:
        found = _core.copula.quantile_law(self._curves, which, y)
        return found[::2], found[1::2]

    def _invert(self, which: Indices, levels: Array) -> Array:
        return _core.copula.quantile_invert(self._curves, which, levels)
