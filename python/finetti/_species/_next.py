"""The law of the next species, and of the next row of features."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._predictive import Predictive
from finetti._species._abundances import Abundances
from finetti._types import Array


class Unordered(Predictive):
    """A law on things that are not numbers."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("this law is not on numbers, so it has only pmf and rvs")

    def mean(self) -> Any:
        return self._refuse()

    def var(self) -> Any:
        return self._refuse()

    _pmf = _pdf = _cdf = _ppf = _refuse


def each_label(x: Any, chance: Callable[[Hashable], float], single: bool) -> Any:
    """The `chance` of a `single` label, or of each in a collection."""
    if single:
        return np.float64(chance(x))
    names, codes = _inputs.encode("x", x)
    return np.array([chance(name) for name in names])[codes]


class NextSpecies(Unordered):
    """The next observation's species. A label that the data lack stands for any new species.

    Attributes:
        discovery: The probability of a new species.
    """

    def __init__(self, seen: Abundances, joins: Array, discovery: float) -> None:
        self._seen, self._joins, self.discovery = seen, joins, discovery

    @cached_property
    def probabilities(self) -> dict[Hashable, float]:
        """The probability of each seen species."""
        seen = self._seen.listed
        chances = self._joins[np.searchsorted(seen.frequencies, seen.counts)]
        return dict(zip(seen.labels.tolist(), chances.tolist(), strict=True))

    def pmf(self, x: Any) -> Any:
        single = isinstance(x, Hashable) and not isinstance(x, range)
        if isinstance(x, tuple):
            single = any(isinstance(label, tuple) for label in self.probabilities)
            single = single and not all(isinstance(each, tuple) for each in x)
        return each_label(x, lambda label: self.probabilities.get(label, self.discovery), single)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        species = np.append(self._seen.species, 1).astype(np.int64)
        chances = np.append(self._joins, self.discovery) * species
        classes = rng.choice(len(species), count, p=chances / chances.sum())
        return self._seen.decode(species.cumsum()[classes] - 1 - rng.integers(species[classes]))


class NextRow(Unordered):
    """The next row's features. `mean` and `var` cover the data's columns, and `rvs` goes on."""

    def __init__(
        self,
        probabilities: dict[Hashable, float],
        chances: Array,
        discovery: float,
        sample: Callable[[int, "np.random.Generator"], NDArray[Any]],
    ) -> None:
        self._chances, self._draw = chances, sample
        #: The chance of each seen feature.
        self.probabilities = probabilities
        #: The mean number of new features.
        self.new_features = discovery

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a row of features has only mean, var, rvs, probabilities and new_features")

    _pmf = _pdf = _cdf = _ppf = _refuse

    def mean(self) -> Array:
        return self._chances.copy()

    def var(self) -> Array:
        return self._chances * (1 - self._chances)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._draw(count, rng)
