"""The forms in which a graphon can be given, and their checks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from finetti import _core, _inputs
from finetti._arrays._frame import seedless
from finetti._types import Array

ROUNDING = 1e-9
# Integrals are taken on this many midpoints each way.
_POINTS = 600
# Where a function is tried before any draw: no point is on the diagonal or at a round number.
_PROBE = (np.arange(32) + 0.5**0.5) / 32, (np.arange(32) + 0.1**0.5) / 32


class Placed(NamedTuple):
    """A surface with nodes on it, a row of numbers each, for the core."""

    rows: Array
    columns: Array
    # A grid, with its cells' upper ends unless it is interpolated. None means the dot product.
    values: Array | None = None
    ends: tuple[Array, Array] | None = None
    ceiling: float = 1.0
    capped: bool = False


class Surface(ABC):
    """Latent positions come as one array of shape (graphs, nodes) for each side."""

    # The numbers of rows and of columns, if the surface has nodes of its own.
    shape: tuple[int, int] | None = None

    @abstractmethod
    def place(self, rows: Array, columns: Array, sparsity: float) -> Placed:
        """The nodes on a surface that is nowhere below this one, times the `sparsity`."""

    @abstractmethod
    def rate(self) -> float:
        """Roughly the share of pairs that the sparse sampler visits, before any sparsity."""

    @abstractmethod
    def check(self, symmetric: bool) -> None:
        """Raises if it cannot serve such a graph."""

    def chances(self, u: Array, v: Array) -> Array:
        u, v = np.broadcast_arrays(u, v)
        if u.size == 0:
            return np.empty(u.shape)
        return _core.arrays.chances(self.place(u.ravel(), v.ravel(), 1.0)).reshape(u.shape)

    def density(self, motif: str, bipartite: bool) -> float:
        (u, rows), (v, columns) = self._quadrature(0), self._quadrature(1)
        if not bipartite and not np.array_equal(u, v):
            (u, rows) = (v, columns) = _refined(rows, columns)
        chances = np.ascontiguousarray(self.chances(u[:, None], v))
        shares = rows, columns if bipartite else None
        return _core.arrays.step_density(motif, chances, *shares, seedless())

    def _quadrature(self, side: int) -> tuple[Array, Array]:
        """Points that ascend, and their weights."""
        return midpoints(_POINTS), np.full(_POINTS, 1 / _POINTS)

    def _probe(self, symmetric: bool) -> None:
        u, v = _PROBE[0][:, None], _PROBE[1][None, :]
        chances = in_range(self.chances(u, v), u, v)
        if symmetric:
            refuse_asymmetry(chances, self.chances(v, u), u, v)


@dataclass(frozen=True, eq=False)
class Function(Surface):
    w: Callable[[Array, Array], Any]

    def place(self, rows: Array, columns: Array, sparsity: float) -> Placed:
        return steps(np.ones((1, 1))).place(rows, columns, sparsity)

    def rate(self) -> float:
        return 1.0

    def check(self, symmetric: bool) -> None:
        self._probe(symmetric)

    def chances(self, u: Array, v: Array) -> Array:
        return in_range(self.unchecked(u, v), u, v)

    def unchecked(self, u: Array, v: Array) -> Array:
        if u.ndim != v.ndim:
            u, v = np.broadcast_arrays(u, v)
        return np.ascontiguousarray(evaluate("w", self.w, u, v), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Grid(Surface):
    values: Array
    # The upper ends of the cells on each side. Without them, the values are interpolated.
    ends: tuple[Array, Array] | None

    def place(self, rows: Array, columns: Array, sparsity: float) -> Placed:
        values = self.values if sparsity == 1 else self.values * sparsity
        return Placed(rows.reshape(-1, 1), columns.reshape(-1, 1), values, self.ends)

    def rate(self) -> float:
        if self.ends is None:
            return float(self.values.mean())
        return float(self._quadrature(0)[1] @ self.values @ self._quadrature(1)[1])

    def check(self, symmetric: bool) -> None:
        if not symmetric:
            return
        rows, columns = self.values.shape
        if rows != columns or (self.ends and not np.array_equal(*self.ends)):
            raise ValueError(
                f"an undirected graph needs the same cells on both sides, but this graphon has "
                f"{rows} by {columns} values or two sets of proportions; sample (rows, columns), "
                "or pass directed=True"
            )
        index = np.arange(rows)
        refuse_asymmetry(self.values, self.values.T, index[:, None], index, "values[{}, {}]")

    def _quadrature(self, side: int) -> tuple[Array, Array]:
        if self.ends is None:
            cells = self.values.shape[side] - 1
            count = cells * -(-_POINTS // cells)
            return midpoints(count), np.full(count, 1 / count)
        widths = np.diff(self.ends[side], prepend=0)
        return self.ends[side] - widths / 2, widths


def steps(values: Array, proportions: tuple[Array, Array] | None = None) -> Grid:
    """A step function, with equal cells unless their `proportions` are given."""
    rows, columns = (each.cumsum() for each in proportions or map(np.ones, values.shape))
    return Grid(values, (rows / rows[-1], columns / columns[-1]))


@dataclass(frozen=True, eq=False)
class Product(Surface):
    """The dot product of a row's factors with a column's, which are the same without `right`."""

    left: Array | Callable[[Array], Any]
    right: Array | Callable[[Array], Any] | None

    @property
    def shape(self) -> tuple[int, int] | None:  # type: ignore[override]
        left, right = self.left, self.left if self.right is None else self.right
        return None if callable(left) or callable(right) else (len(left), len(right))

    def place(self, rows: Array, columns: Array, sparsity: float) -> Placed:
        return self._placed(self._factors(0, rows), self._factors(1, columns), sparsity)

    def own_nodes(self, sparsity: float) -> Placed:
        return self._placed(*self._all(), sparsity)

    def rate(self) -> float:
        left, right = self._all()
        return float(np.abs(left).mean(axis=0) @ np.abs(right).mean(axis=0))

    def check(self, symmetric: bool) -> None:
        if self.shape is None:
            self._probe(symmetric)
        elif symmetric and self.right is not None:
            left, right = self._all()
            # A matrix that is not symmetric moves almost any vector unlike its transpose.
            vector = np.random.default_rng(0).random(len(left))
            row = np.abs(left @ (vector @ right) - right @ (vector @ left)).argmax()
            there, back = right @ left[row], left @ right[row]
            refuse_asymmetry(there, back, row, np.arange(len(left)), "the pair ({}, {})")

    def density(self, motif: str, bipartite: bool) -> float:
        if self.shape is None:
            return super().density(motif, bipartite)
        left, right = self._all()
        leaving, arriving = left @ right.mean(axis=0), right @ left.mean(axis=0)
        if motif in ("edge", "wedge"):
            other = leaving if bipartite else arriving
            return float(np.mean(leaving * other if motif == "wedge" else leaving))
        if bipartite:
            step, length = (left.T @ left / len(left)) @ (right.T @ right / len(right)), 2
        else:
            step, length = right.T @ left / len(left), 3 if motif == "triangle" else 4
        return float(np.trace(np.linalg.matrix_power(step, length)))

    def _all(self) -> tuple[Array, Array]:
        if self.shape is None:
            return self._factors(0, midpoints(_POINTS)), self._factors(1, midpoints(_POINTS))
        return np.asarray(self.left), np.asarray(self.left if self.right is None else self.right)

    def _factors(self, side: int, latent: Array) -> Array:
        given, u = self.left if side == 0 or self.right is None else self.right, latent.ravel()
        if not callable(given):
            return given.take((u * len(given)).astype(np.int64), axis=0, mode="clip")
        name = f"the result of {'right' if given is self.right else 'left'}"
        factors = _inputs.table(name, given(u)).rows
        if len(factors) != len(u):
            raise ValueError(
                f"{name} must have a row for each of {len(u)} positions, got shape {factors.shape}"
            )
        return factors

    def _placed(self, left: Array, right: Array, sparsity: float) -> Placed:
        if left.shape[1] != right.shape[1]:
            raise ValueError(
                f"left and right must have equally many factors, got {left.shape[1]} and "
                f"{right.shape[1]}"
            )
        if self.right is None and np.array_equal(left, right):
            left = right = left * sparsity**0.5
        else:
            # Factors of one size on both sides make their lengths a tight bound.
            sizes = [np.abs(each).mean(axis=0) for each in (left, right)]
            scale = np.ones(left.shape[1])
            np.divide(sizes[1] ** 0.5, sizes[0] ** 0.5, out=scale, where=np.all(sizes, axis=0))
            kept = np.all(sizes, axis=0) * sparsity**0.5
            left, right = left * (scale * kept), right * (kept / scale)
        return Placed(left, right, ceiling=sparsity, capped=isinstance(self, Weights))


@dataclass(frozen=True, eq=False)
class Weights(Product):
    """Chung and Lu's model: one factor, and a cap at 1."""

    weights: tuple[Array, ...]

    def density(self, motif: str, bipartite: bool) -> float:
        left, right = self._all()
        if left.max() * right.max() <= 1:
            return super().density(motif, bipartite)
        # The cap spoils the low rank, so nodes of nearly one weight are pooled instead.
        pools = [_pools(each[:, 0]) for each in (left, right)]
        if not bipartite:
            pairs = pools[0] * (pools[1].max() + 1) + pools[1]
            pools = [np.unique(pairs, return_inverse=True)[1]] * 2
        counts = [np.bincount(each).astype(float) for each in pools]
        u, v = (np.bincount(pools[i], (left, right)[i][:, 0]) / counts[i] for i in (0, 1))
        pooled = Placed(np.repeat(u, len(v))[:, None], np.tile(v, len(u))[:, None], capped=True)
        chances = _core.arrays.chances(pooled).reshape(len(u), len(v))
        return steps(chances, (counts[0], counts[1])).density(motif, bipartite)


def _pools(weights: Array) -> NDArray[np.intp]:
    """Numbers the weights, alike for those within 5% of each other if they are many."""
    if len(weights) > _POINTS:
        weights = np.floor(np.log(np.maximum(weights, weights.max() * 1e-9)) / 0.05)
    return np.unique(weights, return_inverse=True)[1]


def midpoints(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


def _refined(first: Array, second: Array) -> tuple[Array, Array]:
    """The midpoints and widths of the cells that two sets of widths cut together."""
    ends = np.union1d(first.cumsum(), second.cumsum()).clip(max=1)
    widths = np.diff(ends, prepend=0)
    return ends - widths / 2, widths


def evaluate(name: str, function: Callable[..., Any], *arguments: Array) -> NDArray[Any]:
    """A user's vectorised function, as real numbers in the shape of its arguments together."""
    shape = np.broadcast(*arguments).shape
    try:
        given = function(*arguments)
    except (TypeError, ValueError, IndexError) as error:
        error.add_note(
            f"finetti calls {name} with NumPy arrays that broadcast against each other; wrap a "
            "function of single numbers in numpy.vectorize"
        )
        raise
    result: NDArray[Any] = np.asanyarray(given)
    if result.dtype.kind not in "biuf" or isinstance(result, np.ma.MaskedArray):
        result = _inputs.floats(f"the result of {name}", given)
    if result.shape == shape:
        return result
    fits = all(size in (1, full) for size, full in zip(result.shape, shape, strict=False))
    if not fits or result.ndim not in (0, len(shape)):
        raise ValueError(
            f"{name} must return one number for each pair, shape {shape}, got shape {result.shape}"
        )
    return np.broadcast_to(result, shape)


def in_range(chances: Array, u: Any, v: Any, where: str = "W({}, {})") -> Array:
    """The `chances` at (u, v), cleared of rounding, or else an error with the point."""
    if chances.size == 0 or (chances.min() >= 0 and chances.max() <= 1):
        return chances
    bad = ~(np.abs(chances - 0.5) <= 0.5 + ROUNDING)
    if bad.any():
        refuse_at(bad, "a graphon must lie between 0 and 1", where, u, v, chances)
    return chances.clip(0, 1)


def refuse_asymmetry(there: Any, back: Any, u: Any, v: Any, where: str = "W({}, {})") -> None:
    bad = np.abs(there - back) > 1e-6 * np.maximum(np.abs(there), np.abs(back)) + 1e-14
    if bad.any():
        problem = "an undirected graph needs a symmetric graphon (or pass directed=True)"
        refuse_at(bad, problem, where, u, v, there, back)


def refuse_at(
    bad: NDArray[np.bool_], problem: str, where: str, u: Any, v: Any, *values: Any
) -> NoReturn:
    """Names the first `bad` point, with its value and perhaps that of its mirror image."""
    u, v, *found = (np.broadcast_to(each, bad.shape).flat[bad.argmax()] for each in (u, v, *values))
    u, v = (f"{each:.6g}" if isinstance(each, float) else each for each in (u, v))
    places = where.format(u, v), where.format(v, u)
    facts = (f"{place} is {value:.9g}" for place, value in zip(places, found, strict=False))
    raise ValueError(f"{problem}, but {' and '.join(facts)}")
