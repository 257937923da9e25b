"""The laws of new outcomes, one for each row of covariates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _inputs
from finetti._distributions import scipy_stats
from finetti._predictive import Parametric
from finetti._types import Array


class Outcomes(Parametric):
    """Arguments broadcast against the rows, as for a SciPy law with arrays of parameters."""

    def mean(self) -> Any:
        return self._law.mean()

    def var(self) -> Any:
        return self._law.var()

    def interval(self, level: float = 0.95) -> Any:
        return self._law.interval(_arguments.fraction("level", level))

    @np.errstate(over="ignore")
    def _pdf(self, x: Array) -> Array:
        return super()._pdf(x)

    @np.errstate(over="ignore")
    def logpdf(self, y: ArrayLike) -> Array:
        """The log density, or for a discrete law the log probability."""
        law, y = self._law, _inputs.points("y", y)
        return np.asarray(law.logpmf(y) if hasattr(law, "pmf") else law.logpdf(y))

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return np.asarray(self._law.rvs((count, len(self._law.median())), random_state=rng))


def outcomes(family: str, means: Array, variances: Array | float, freedom: float) -> Outcomes:
    """`variances` are a Gaussian's, whose estimate has `freedom` degrees, or a count's per mean."""
    stats = scipy_stats()
    if family == "logistic":
        return Outcomes(stats.bernoulli(means))
    if family == "gaussian":
        # A perfect fit leaves only rounding.
        scale = np.maximum(np.sqrt(variances), np.spacing(np.abs(means)))
        if np.isinf(freedom):
            return Outcomes(stats.norm(means, scale))
        return Outcomes(stats.t(max(freedom, 3), means, scale))
    if np.all(variances <= 1 + 1e-9):
        return Outcomes(stats.poisson(means))
    return Outcomes(stats.nbinom(np.maximum(means / (variances - 1), 1e-300), 1 / variances))
