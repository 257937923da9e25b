"""The law of a user's rule's next observation, from its `law` or from its draws."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._distributions import is_distribution
from finetti._predictive import Mixed, Predictive
from finetti._sample import Atoms
from finetti._types import Array

Sampler = Callable[[int, "np.random.Generator"], Array]

# These give a cdf to within 0.005.
_DRAWS_FOR_A_LAW = 2**16


def distribution(given: Any) -> Any:
    """What `law` returned, with the methods of a SciPy distribution."""
    return given if is_distribution(given) else _Rows(given)


class _Rows:
    """A row of probabilities of 0, 1, 2, ... for each path. Arguments are columns."""

    def __init__(self, rows: object) -> None:
        self._rows = _inputs.floats("the result of law", rows)
        if (
            not (self._rows.ndim == 2 and self._rows.min() >= 0)
            or np.abs(self._rows.sum(axis=1) - 1).max() > 1e-6
        ):
            raise ValueError(
                "law must return a SciPy distribution, or for each path a row of probabilities "
                f"that sum to 1, got {self._rows!r}"
            )
        self._values = np.arange(self._rows.shape[1])

    def mean(self) -> Any:
        return self._rows @ self._values

    def var(self) -> Any:
        return self._rows @ self._values**2 - self.mean() ** 2

    def pmf(self, x: Array) -> Any:
        return (x == self._values) @ self._rows.T

    def cdf(self, x: Array) -> Any:
        return (x >= self._values) @ self._rows.T

    def ppf(self, q: Array) -> Any:
        return (self._rows.cumsum(axis=1)[:, :-1] < q[..., None] * (1 - 1e-15)).sum(axis=-1)


class Exact(Predictive):
    """The `law` of a single path."""

    def __init__(self, law: Any, sample: Sampler) -> None:
        self._law, self._draw = law, sample
        self._classic = hasattr(law, "ppf")

    def mean(self) -> float:
        return float(np.ravel(self._law.mean())[0])

    def var(self) -> float:
        return float(np.ravel(self._law.var() if self._classic else self._law.variance())[0])

    def _at(self, method: str, x: Array) -> Array:
        if not hasattr(self._law, method):
            raise TypeError(f"this law has no {method}; use {'pdf' if method == 'pmf' else 'pmf'}")
        return np.asarray(getattr(self._law, method)(x.reshape(-1, 1)), float).reshape(x.shape)

    def _pmf(self, x: Array) -> Array:
        return self._at("pmf", x)

    def _pdf(self, x: Array) -> Array:
        return self._at("pdf", x)

    def _cdf(self, x: Array) -> Array:
        return self._at("cdf", x)

    def _ppf(self, q: Array) -> Array:
        return self._at("ppf" if self._classic else "icdf", q)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._draw(count, rng)


class Sampled(Mixed):
    """The law of many seeded draws. Its own draws are new ones."""

    exact = False

    def __init__(self, sample: Sampler) -> None:
        rows = sample(_DRAWS_FOR_A_LAW, np.random.default_rng(0)).reshape(_DRAWS_FOR_A_LAW, -1)
        super().__init__(Atoms(*Atoms(rows, None).distinct()))
        self._draw = sample

    def column(self, index: int) -> Mixed:
        return Mixed(Atoms(*Atoms(self._atoms.rows[:, [index]], self._atoms.counts).distinct()))

    def _pdf(self, x: Array) -> Array:
        raise TypeError("draws give no density; define the rule's law(state, n)")

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._draw(count, rng)
