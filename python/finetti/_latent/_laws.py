"""The predictions of latent-variable models, which are means over a chain's draws."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _core
from finetti._engine import Job
from finetti._latent._data import Data
from finetti._latent._queries import query
from finetti._predictive import Predictive
from finetti._recursive._reading import span
from finetti._types import Array, Rng


class RowLaw(Predictive):
    """A law on rows like those of the `data`, known in their standard units."""

    exact = False

    def __init__(self, data: Data) -> None:
        self._data = data

    @abstractmethod
    def _log_density(self, rows: Array) -> Array:
        """In the data's units, at rows in standard units."""

    @abstractmethod
    def _moments(self) -> tuple[Array, Array]:
        """Each column's mean and variance, in standard units."""

    def mean(self) -> Any:
        return self._per_column(self._data.natural(self._moments()[0]))

    def var(self) -> Any:
        """The variance of each column."""
        return self._per_column(self._data.units.scale**2 * self._moments()[1])

    def _per_column(self, numbers: Array) -> Any:
        return numbers if self._data.width > 1 else float(numbers[0])

    @property
    def _discrete(self) -> bool:
        return self._data.family in ("poisson", "categorical")

    def _pmf(self, x: Array) -> Array:
        if not self._discrete:
            raise TypeError("this law is continuous, so it has no pmf; use pdf")
        return self._density(x)

    def _pdf(self, x: Array) -> Array:
        if self._discrete:
            raise TypeError("this law is discrete, so it has no pdf; use pmf")
        return self._density(x)

    def _density(self, x: Array) -> Array:
        width = self._data.width
        if width > 1 and x.shape[-1:] != (width,):
            raise ValueError(f"x must be rows of {width} numbers, got shape {x.shape}")
        rows, possible = within_support(self._data, x.reshape(-1, width))
        density = np.exp(self._log_density(rows)) * possible if len(rows) else np.empty(0)
        return density.reshape(x.shape[:-1] if width > 1 else x.shape)


class Blend(RowLaw):
    """A mixture of the components of many draws."""

    def __init__(self, numbers: Array, data: Data) -> None:
        super().__init__(data)
        self._numbers = numbers

    def _read(self, name: str, size: int, values: Array, rng: Rng = 0) -> Array:
        out = np.empty((size, 1))
        with Job(size, rng, None, False) as job:
            _core.latent.read_blend(self._numbers, query(name, 1, values), out, job.run())
        return out[:, 0]

    def _log_density(self, rows: Array) -> Array:
        return self._read("log_density", len(rows), rows) - self._data.log_scale

    def _moments(self) -> tuple[Array, Array]:
        means, variances = np.split(self._read("moments", 2 * self._data.width, np.empty(0)), 2)
        return means, variances

    def _cdf(self, x: Array) -> Array:
        self._need_line("cdf")
        cdf = self._read("cdf", x.size, self._data.standard(x.reshape(-1, 1))).reshape(x.shape)
        return np.where(np.isinf(x), x > 0, cdf)

    def _ppf(self, q: Array) -> Array:
        self._need_line("ppf")
        return self._data.natural(self._read("quantile", q.size, q)).reshape(q.shape)

    def _need_line(self, wanted: str) -> None:
        if self._data.width > 1:
            raise TypeError(f"a law on rows has no {wanted}; fit a single column")

    def _grid(self, most: int) -> Array:
        """A density's grid. The tails are long, so it leaves out a little more as data are few."""
        points = span(self, most, max(1e-3, 0.25 / (len(self._data) + 10)))
        return np.unique(np.round(points)) if self._discrete else points

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        rows = self._read("future", count * self._data.width, np.empty(0), rng)
        return self._data.observations(rows.reshape(count, -1))


def within_support(data: Data, rows: Array) -> tuple[Array, NDArray[np.bool_]]:
    """The rows in standard units, with zero for those that cannot occur; and which can."""
    possible = np.isfinite(rows)
    if data.family in ("poisson", "categorical"):
        possible &= (rows >= 0) & (rows == np.floor(rows))
    return data.standard(np.where(possible, rows, 0)), np.asarray(possible.all(axis=1))
