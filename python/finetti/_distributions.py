"""One face for SciPy's distributions: classic and new, discrete, continuous and multivariate."""

import pickle
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from finetti._arguments import show
from finetti._types import Array

# The normal score at which cells end. Beyond it lies 1e-12 of the mass.
_REACH = 7.0

_Catalogued: TypeAlias = tuple[str, list[Any], dict[str, Any]]


class Cells(NamedTuple):
    """A partition of the line: a typical value and a weight for each cell, and their bounds."""

    values: Array
    weights: Array
    edges: Array | None


def scipy_stats() -> Any:
    """`scipy.stats`, which takes most of a second to import and so waits until it is needed."""
    from scipy import stats

    return stats


def is_distribution(candidate: object) -> bool:
    return hasattr(candidate, "rvs") or hasattr(candidate, "icdf")


class Distribution:
    def __init__(self, name: str, law: Any) -> None:
        example = "such as scipy.stats.norm(0, 1)"
        if not is_distribution(law):
            raise TypeError(f"{name} must be a SciPy distribution, {example}, got {show(law)}")
        self.name, self.law = name, law
        self._classic = hasattr(law, "rvs")
        self.has_quantiles = hasattr(law, "ppf") or not self._classic
        try:
            probe = self.sample(3, np.random.default_rng(0))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must be one distribution with valid parameters, {example}: {error}"
            ) from error
        self.columns = probe.shape[1]
        if self.has_quantiles and np.ndim(law.support()[0]):
            raise ValueError(f"{name} must be one distribution, not an array of them")
        point = probe[0, 0] if self.columns == 1 else probe[0]
        # The pmf of a new-style truncated law recurses for ever, so those go by their class.
        kinds = [kind.__name__ for kind in type(law).__mro__]
        self.discrete = "DiscreteDistribution" in kinds or (
            self._classic and hasattr(law, "pmf") and bool(law.pmf(point) > 0)
        )

    def sample(self, count: int, rng: "np.random.Generator") -> Array:
        """`count` rows."""
        law = self.law
        if self._classic:
            values = law.rvs(size=count, random_state=rng)
        else:
            values = law.sample(count, rng=rng)
        rows = np.ascontiguousarray(values, dtype=np.float64).reshape(count, -1)
        if not np.isfinite(rows).all():
            raise ValueError(f"{self.name} gave values that are not finite; check its parameters")
        return rows

    def cdf(self, x: Array) -> Array:
        return np.asarray(self.law.cdf(x), dtype=np.float64)

    def ppf(self, q: Array) -> Array:
        return np.asarray(self.law.ppf(q) if self._classic else self.law.icdf(q), dtype=np.float64)

    def sf(self, x: Array) -> Array:
        return np.asarray(self.law.sf(x) if self._classic else self.law.ccdf(x), dtype=np.float64)

    def isf(self, q: Array) -> Array:
        return np.asarray(self.law.isf(q) if self._classic else self.law.iccdf(q), dtype=np.float64)

    @np.errstate(over="ignore")
    def log_density(self, rows: Array) -> Array:
        """The log of the mass or the density at each row."""
        function = self.law.logpmf if self.discrete else self.law.logpdf
        if self.columns == 1:
            return np.asarray(function(rows[:, 0]), dtype=np.float64).reshape(-1)
        # Multivariate laws disagree on which axis holds the coordinates, so ask row by row.
        return np.array([function(row) for row in rows], dtype=np.float64)

    # SciPy works out higher moments along the way, and warns if those do not exist.
    @np.errstate(all="ignore")
    def mean(self) -> Array:
        mean = self.law.mean
        return np.asarray(mean() if callable(mean) else mean, dtype=np.float64)

    @np.errstate(all="ignore")
    def variance(self) -> float:
        return float(self.law.var() if self._classic else self.law.variance())

    def cells(self, count: int, total: float = 1.0) -> Cells:
        """About `count` cells that share `total`, evenly spaced in normal scores."""
        from scipy.special import ndtr

        levels = ndtr(np.linspace(-_REACH, _REACH, 2 * count + 1))
        edges = np.maximum.accumulate(self.ppf(levels[::2]))
        ends, middles = levels[::2], levels[1::2]
        if self.discrete:
            ends = np.concatenate([[0], self.cdf(np.unique(edges)[:-1]), [1]])
            middles = (ends[:-1] + ends[1:]) / 2
        values = np.maximum.accumulate(self.ppf(middles))
        if not (np.isfinite(edges).all() and np.isfinite(values).all()):
            raise ValueError(f"the quantiles of {self.name} are not finite far in its tails")
        weights = np.diff(ends)
        return Cells(values, weights * (total / weights.sum()), None if self.discrete else edges)

    def dump(self) -> _Catalogued | bytes:
        """A name and parameters where SciPy's catalogue has the law, and otherwise its pickle."""
        if catalogued := _catalogued(self.law):
            return catalogued
        from finetti._pickling import dumps

        return dumps(self.law)

    @staticmethod
    def load(state: _Catalogued | bytes) -> Any:
        """The SciPy object that `dump` stored."""
        if isinstance(state, bytes):
            return pickle.loads(state)
        name, arguments, keywords = state
        return getattr(scipy_stats(), name)(*arguments, **keywords)

    def __repr__(self) -> str:
        catalogued = _catalogued(self.law)
        if catalogued is None:
            return repr(self.law)
        name, arguments, keywords = catalogued
        shown = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in keywords.items())]
        return f"{name}({', '.join(shown)})"


def _catalogued(law: Any) -> _Catalogued | None:
    stats = scipy_stats()
    if type(law) is stats.Normal:
        return "Normal", [], {"mu": float(law.mu), "sigma": float(law.sigma)}
    family = getattr(law, "dist", None)
    name = getattr(family, "name", None)
    if not (isinstance(name, str) and type(getattr(stats, name, None)) is type(family)):
        return None
    keywords = {key: np.asarray(value).tolist() for key, value in law.kwds.items()}
    return name, [np.asarray(value).tolist() for value in law.args], keywords
