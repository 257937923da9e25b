"""The law of the next observation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _inputs
from finetti._distributions import Distribution
from finetti._engine import allocate, generator
from finetti._sample import Atoms
from finetti._types import Array, Labels, Rng


class Predictive(ABC):
    """The law of the next observation, with the methods of a SciPy distribution."""

    # Whether its probabilities are free of Monte Carlo error.
    exact = True

    def pmf(self, x: ArrayLike) -> Any:
        """The probability of exactly `x`."""
        return self._pmf(_inputs.points("x", x))[()]

    # Far in a tail, SciPy overflows on its way to zero.
    @np.errstate(over="ignore")
    def pdf(self, x: ArrayLike) -> Any:
        """The density at `x` of the law's continuous part."""
        return self._pdf(_inputs.points("x", x))[()]

    def cdf(self, x: ArrayLike) -> Any:
        return self._cdf(_inputs.points("x", x))[()]

    def sf(self, x: ArrayLike) -> Any:
        return 1 - self.cdf(x)

    def ppf(self, q: ArrayLike) -> Any:
        """The smallest value at which the cdf reaches `q`."""
        levels = _inputs.points("q", q)
        _inputs.refuse("q", levels, (levels < 0) | (levels > 1), "must lie between 0 and 1")
        return self._ppf(levels)[()]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """An equal-tailed interval for the next observation."""
        tail = (1 - _arguments.fraction("level", level)) / 2
        low, high = self.ppf([tail, 1 - tail])
        return float(low), float(high)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: Rng = None,
        *,
        rng: Rng = None,
    ) -> Any:
        """Independent draws. `random_state` is SciPy's name for `rng`."""
        sizes = () if size is None else size if isinstance(size, tuple) else (size,)
        shape = tuple(_arguments.whole("size", each, 0) for each in sizes)
        allocate((1, *shape), "ask for a smaller size")
        count = math.prod(shape)
        values = self._sample(max(count, 1), generator(random_state if rng is None else rng))
        return values[:count].reshape(shape + values.shape[1:])[()]

    def median(self) -> Any:
        return self.ppf(0.5)

    def std(self) -> Any:
        return np.sqrt(self.var())

    def __repr__(self) -> str:
        return "<Predictive: the next observation's law, with pdf or pmf, cdf, ppf, rvs and mean>"

    def _grid(self, most: int) -> Array:
        """Up to `most` points that show the law's shape."""
        return np.unique(self._ppf((np.arange(most) + 0.5) / most))

    @abstractmethod
    def mean(self) -> Any: ...

    @abstractmethod
    def var(self) -> Any: ...

    @abstractmethod
    def _pmf(self, x: Array) -> Array: ...

    @abstractmethod
    def _pdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _ppf(self, q: Array) -> Array: ...

    @abstractmethod
    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]: ...


def chance(law: Any, x: Any) -> tuple[Any, Any]:
    """The probability of exactly `x`, and the density there. What a law lacks is zero."""

    def attempt(name: str) -> Any:
        try:
            return getattr(law, name)(x)
        except TypeError:
            return None

    mass, density = attempt("pmf"), attempt("pdf")
    if mass is None and density is None:
        raise TypeError(
            f"this rule's prediction has neither a pmf nor a pdf at {_arguments.show(x)}"
        )
    return 0.0 if mass is None else mass, 0.0 if density is None else density


@np.errstate(divide="ignore")
def log_chance(law: Any, x: Any) -> Any:
    """The log probability of `x` if it has one, and otherwise its log density."""
    mass, density = chance(law, x)
    return np.log(np.where(mass > 0, mass, density))[()]


class Parametric(Predictive):
    """A frozen SciPy distribution."""

    def __init__(self, law: Any) -> None:
        self._law = law

    def mean(self) -> float:
        return float(self._law.mean())

    def var(self) -> float:
        return float(self._law.var())

    def sf(self, x: ArrayLike) -> Any:
        return self._law.sf(_inputs.points("x", x))

    def _pmf(self, x: Array) -> Array:
        if not hasattr(self._law, "pmf"):
            raise TypeError("this law is continuous, so it has no pmf; use pdf")
        # SciPy gives NaN at infinity, and 0 off the whole numbers.
        return np.asarray(self._law.pmf(np.where(np.isinf(x), 0.5, x)))

    def _pdf(self, x: Array) -> Array:
        if not hasattr(self._law, "pdf"):
            raise TypeError("this law is discrete, so it has no pdf; use pmf")
        return np.asarray(self._law.pdf(x))

    def _cdf(self, x: Array) -> Array:
        return np.asarray(self._law.cdf(x))

    def _ppf(self, q: Array) -> Array:
        return np.asarray(self._law.ppf(q))

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return np.asarray(self._law.rvs(size=count, random_state=rng))


class Mixed(Predictive):
    """Weighted atoms, and perhaps a base with the weight `concentration`."""

    def __init__(
        self, atoms: Atoms, base: Distribution | None = None, concentration: float = 0.0
    ) -> None:
        self._atoms, self._base, self._concentration = atoms, base, concentration
        self._total = atoms.total() + concentration
        self._flat = atoms.rows.shape[1] == 1
        counts = atoms.counts
        before = (
            np.arange(len(atoms.rows) + 1.0) if counts is None else np.append(0, counts.cumsum())
        )
        self._before: Array = before

    def mean(self) -> Any:
        total = self._atoms.each_count() @ self._atoms.rows
        if self._base is not None:
            total = total + self._concentration * self._base.mean()
        return float(total[0] / self._total) if self._flat else total / self._total

    def var(self) -> float:
        values, mean = self._line("variance"), self.mean()
        total = self._atoms.each_count() @ (values - mean) ** 2
        if self._base is not None:
            total += self._concentration * (self._base.variance() + (self._base.mean() - mean) ** 2)
        return float(total / self._total)

    def _line(self, wanted: str) -> Array:
        """The atoms of a law on the line, which are in ascending order."""
        if not self._flat or not (self._base is None or self._base.has_quantiles):
            raise TypeError(f"a law on rows has no {wanted}; fit a single column")
        return self._atoms.rows[:, 0]

    def _grid(self, most: int) -> Array:
        values = self._line("cdf")
        if self._base is None and np.count_nonzero(values[1:] != values[:-1]) < most:
            return np.unique(values)
        return super()._grid(most)

    def _from_base(self, x: Array) -> Array:
        assert self._base is not None
        density = np.exp(self._base.log_density(x.reshape(-1, self._base.columns)))
        return (self._concentration * density).reshape(x.shape if self._flat else x.shape[:-1])

    def _check_rows(self, x: Array) -> None:
        columns = self._atoms.rows.shape[1]
        if not self._flat and x.shape[-1:] != (columns,):
            raise ValueError(f"x must be rows of {columns} numbers, got shape {x.shape}")

    def _pmf(self, x: Array) -> Array:
        self._check_rows(x)
        rows = self._atoms.rows
        if self._flat:
            first, last = np.searchsorted(rows[:, 0], x), np.searchsorted(rows[:, 0], x, "right")
            mass = np.where(last > first, self._count(first, last), 0.0)
        else:
            counts = self._atoms.each_count()
            mass = np.apply_along_axis(lambda row: counts @ (rows == row).all(axis=1), -1, x)
        if self._base is not None and self._base.discrete:
            mass = mass + self._from_base(x)
        return np.asarray(mass / self._total)

    def _count(self, first: Any, last: Any) -> Any:
        """The weight of the atoms from `first` up to `last`."""
        # A lone atom is read directly, since a difference of totals loses a tiny weight.
        lone = np.append(self._atoms.each_count(), 0)[first]
        return np.where(last == first + 1, lone, self._before[last] - self._before[first])

    def _pdf(self, x: Array) -> Array:
        if self._base is None or self._base.discrete:
            raise TypeError("this law is discrete, so it has no pdf; use pmf")
        self._check_rows(x)
        return np.asarray(self._from_base(x) / self._total)

    def _base_below(self, x: Array) -> Any:
        return 0.0 if self._base is None else self._concentration * self._base.cdf(x)

    def _cdf(self, x: Array) -> Array:
        atoms = self._before[np.searchsorted(self._line("cdf"), x, "right")]
        return np.asarray((atoms + self._base_below(x)) / (self._before[-1] + self._concentration))

    def _ppf(self, q: Array) -> Array:
        values = self._line("ppf")
        reached = self._before[1:] + self._base_below(values)
        # Lowered a little, so that 0.1 of 30 observations is reached by the third.
        mass = q * (self._before[-1] + self._concentration) * np.where(q < 1, 1 - 1e-15, 1)
        index = np.searchsorted(reached, mass)
        atom = np.append(values, np.inf)[index]
        if self._base is None:
            return np.asarray(atom)
        level = np.where(q < 1, (mass - self._before[index]) / self._concentration, 1)
        between = np.where(level <= 1, self._base.ppf(level.clip(0, 1)), np.inf)
        last = values[-1] if len(values) else -np.inf
        return np.asarray(np.minimum(atom, np.where(q < 1, between, np.maximum(between, last))))

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        rows = self._atoms.rows
        position = rng.random(count) * (self._before[-1] + self._concentration)
        index = np.searchsorted(self._before[1:], position, "right")
        known = index < len(rows)
        values = np.empty((count, rows.shape[1]))
        values[known] = rows[index[known]]
        if self._base is not None and not known.all():
            values[~known] = self._base.sample(count - int(known.sum()), rng)
        return values[:, 0] if self._flat else values


class Categorical(Mixed):
    """Weighted labels that are not numbers."""

    def __init__(self, labels: Labels, weights: Array) -> None:
        super().__init__(Atoms(np.arange(len(labels), dtype=np.float64)[:, None], weights))
        self._labels = labels

    def pmf(self, x: Any) -> Any:
        position = {label: index for index, label in enumerate(self._labels)}
        if isinstance(x, Hashable) and (x in position or isinstance(x, str | bytes)):
            return super().pmf(position.get(x, -1))
        # NumPy would take a list of tuples apart.
        labels = x if isinstance(x, list | tuple) else np.asarray(x, dtype=object).flat
        try:
            return super().pmf([position.get(label, -1) for label in labels])
        except TypeError:
            raise TypeError(
                f"x must be a label or a list of labels, got {_arguments.show(x)}"
            ) from None

    def mean(self) -> Any:
        return self._line("mean")

    def _line(self, wanted: str) -> Array:
        raise TypeError(f"labels that are not numbers have no {wanted}; use pmf or rvs")

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return _inputs.label_array(self._labels)[super()._sample(count, rng).astype(np.int64)]
