"""The conjugate rules for counts, waiting times and normal data."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from finetti import _inputs
from finetti._arguments import positive, real
from finetti._conjugate._base import ConjugateRule, Hyperparameter
from finetti._distributions import scipy_stats
from finetti._types import Array


class _GammaRule(ConjugateRule):
    _parameters = ("rate",)
    shape, rate = Hyperparameter(), Hyperparameter()
    shape_, rate_ = Hyperparameter(), Hyperparameter()

    def __init__(self, shape: float, rate: float) -> None:
        super().__init__(shape=positive("shape", shape), rate=positive("rate", rate))

    def _check_values(self, values: Array) -> None:
        _inputs.refuse("x", values, values < 0, "must not be negative")


class GammaPoisson(_GammaRule):
    """Poisson counts, with a Gamma(`shape`, `rate`) prior on their rate.

    With no target, `posterior` gives that rate.
    """

    _kind = "GammaPoisson"
    _discrete = True

    def _check_values(self, values: Array) -> None:
        super()._check_values(values)
        _inputs.refuse("x", values, values != np.floor(values), "must be whole numbers")

    def _next_law(self, *hyperparameters: float) -> Any:
        shape, rate = hyperparameters
        return scipy_stats().nbinom(shape, rate / (rate + 1))

    def _limit_law(self, first: Array, second: Array) -> tuple[Any, tuple[Any, ...]]:
        return scipy_stats().poisson, (first,)

    def _discretise(self, limits: Array, cells: int) -> Iterator[tuple[Array, Array]]:
        from scipy.special import pdtr

        for rate in limits[:, 0]:
            reach = 8 * math.sqrt(rate) + 12
            low, step = math.floor(max(0, rate - reach)), math.ceil(2 * reach / cells)
            ends = np.arange(low + step - 1, rate + reach + step, step, dtype=np.float64)
            weights = np.diff(pdtr(ends, rate), prepend=0)
            yield ends - (step - 1) / 2, weights / weights.sum()


class GammaExponential(_GammaRule):
    """Exponential waiting times, with a Gamma(`shape`, `rate`) prior on their rate.

    With no target, `posterior` gives that rate, the inverse of the mean time.
    """

    _kind = "GammaExponential"

    def _next_law(self, *hyperparameters: float) -> Any:
        shape, rate = hyperparameters
        return scipy_stats().lomax(shape, scale=rate)

    def _limit_law(self, first: Array, second: Array) -> tuple[Any, tuple[Any, ...]]:
        return scipy_stats().expon, (0.0, self._from_moments(first))

    def _from_moments(self, moments: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / moments


class _NormalRule(ConjugateRule):
    mean, mean_ = Hyperparameter(), Hyperparameter()

    def _limit_law(self, first: Array, second: Array) -> tuple[Any, tuple[Any, ...]]:
        return scipy_stats().norm, (first, np.sqrt(second))


class NormalNormal(_NormalRule):
    """Normal data of known `noise_sd`, with a Normal(`mean`, `sd`) prior on their mean.

    With no target, `posterior` gives that mean.
    """

    _kind = "NormalNormal"
    _parameters = ("mean",)
    sd, sd_, noise_sd = Hyperparameter(), Hyperparameter(), Hyperparameter()

    def __init__(self, mean: float, sd: float, noise_sd: float) -> None:
        sd, noise_sd = positive("sd", sd), positive("noise_sd", noise_sd)
        positive("noise_sd / sd", noise_sd / sd)
        super().__init__(mean=real("mean", mean), sd=sd, noise_sd=noise_sd)

    def _next_law(self, *hyperparameters: float) -> Any:
        mean, sd, noise_sd = hyperparameters
        return scipy_stats().norm(mean, math.hypot(sd, noise_sd))


class NormalInverseGamma(_NormalRule):
    """Normal data of unknown mean and variance. With no target, `posterior` gives both.

    The variance has an InverseGamma(`shape`, `scale`) prior. Given it, the mean has a normal
    prior about `mean` that is worth `count` observations.
    """

    _kind = "NormalInverseGamma"
    _parameters = ("mean", "variance")
    count, shape, scale = Hyperparameter(), Hyperparameter(), Hyperparameter()
    count_, shape_, scale_ = Hyperparameter(), Hyperparameter(), Hyperparameter()

    def __init__(self, mean: float, count: float, shape: float, scale: float) -> None:
        super().__init__(
            mean=real("mean", mean),
            count=positive("count", count),
            shape=positive("shape", shape),
            scale=positive("scale", scale),
        )

    def _next_law(self, *hyperparameters: float) -> Any:
        mean, count, shape, scale = hyperparameters
        return scipy_stats().t(2 * shape, mean, math.sqrt(scale / shape * (1 + 1 / count)))
