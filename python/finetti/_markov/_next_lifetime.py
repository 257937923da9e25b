"""The law of the next lifetime, which at precision 0 is Kaplan and Meier's."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _inputs
from finetti._markov._cells import Bootstrap, Smoothed
from finetti._predictive import Predictive
from finetti._types import Array


class NextLifetime(Predictive):
    """Where the follow-up runs out first, `ppf` and `rvs` give infinity, and the others raise."""

    def __init__(self, urns: Bootstrap | Smoothed) -> None:
        self._urns = urns

    def sf(self, x: ArrayLike) -> Any:
        return self._alive(_inputs.points("x", x), "right")[()]

    def mean(self) -> float:
        times, chances = self._atoms("the mean")
        if isinstance(self._urns, Smoothed) and not np.isfinite(self._urns.base.mean()):
            return math.inf
        return float(chances @ times)

    def var(self) -> float:
        times, chances = self._atoms("the variance")
        if isinstance(self._urns, Smoothed) and not math.isfinite(self._urns.base.variance()):
            return math.inf
        return float(chances @ (times - chances @ times) ** 2)

    def _atoms(self, what: str) -> tuple[Array, Array]:
        self._urns.require_known(what, math.inf)
        cells = self._urns.cells(fine=True)
        return cells.times, -np.diff(cells.mean_curve())

    def _alive(self, x: Array, side: Any) -> Array:
        self._urns.require_known("this probability", x.max(initial=0))
        cells = self._urns.cells(x.ravel())
        return np.asarray(cells.mean_curve()[np.searchsorted(cells.times, x, side)])

    def _cdf(self, x: Array) -> Array:
        return np.asarray(1 - self._alive(x, "right"))

    def _pmf(self, x: Array) -> Array:
        return np.asarray(self._alive(x, "left") - self._alive(x, "right"))

    def _pdf(self, x: Array) -> Array:
        urns = self._urns
        if isinstance(urns, Bootstrap) or urns.base.discrete:
            raise TypeError("this law is discrete, so it has no pdf; use pmf")
        dying = urns.precision * np.exp(urns.base.log_density(x.reshape(-1, 1))).reshape(x.shape)
        balls = urns.precision * urns.base.sf(x) + urns.risks.at(x)
        return np.asarray(self._alive(x, "left") * dying / np.where(balls > 0, balls, 1))

    def _ppf(self, q: Array) -> Array:
        urns, cells = self._urns, self._urns.cells()
        # Raised a little, so that 0.1 of 30 subjects is reached by the third death.
        curve, wanted = cells.mean_curve(), 1 - q.ravel() * (1 - 1e-12 * (q.ravel() < 1))
        index = np.searchsorted(-curve[1:], -wanted)
        if isinstance(urns, Bootstrap):
            return np.append(cells.times, np.inf)[index].reshape(q.shape)
        # Across a cell the curve falls in proportion to the base.
        index = index.clip(max=len(cells.times) - 1)
        share = (wanted - curve[index + 1]) / (curve[index] - curve[index + 1]).clip(min=1e-300)
        top, bottom = cells.levels[index].T
        times = urns.within(cells, index, bottom + share * (top - bottom))
        return np.where(wanted > 0, times, urns.base.law.support()[1]).reshape(q.shape)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._ppf(rng.random(count))
