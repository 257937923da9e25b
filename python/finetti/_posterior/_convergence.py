"""How much the draws of parallel Markov chains are worth. Draw i is from chain i mod `chains`."""

import numpy as np

from finetti._types import Array

_FEWEST_EFFECTIVE = 100
_LARGEST_R_HAT = 1.05
# The automatic check reads this many of a result's numbers, evenly spaced.
_MOST_CHECKED = 64
_NUMBERS_AT_ONCE = 2**20


class ConvergenceWarning(RuntimeWarning):
    """The Markov chains behind a posterior disagree, or their draws are worth too few."""


def diagnose(flat: Array, chains: int) -> tuple[Array, Array]:
    """Each number's effective sample size and split R-hat."""
    width = max(1, _NUMBERS_AT_ONCE // len(flat))
    blocks = (flat[:, start : start + width] for start in range(0, flat.shape[1], width))
    ess, r_hat = np.hstack([_diagnose(block, chains) for block in blocks])
    return ess, r_hat


def check(flat: Array, chains: int) -> tuple[float, str]:
    """The smallest effective sample size, and a complaint if the chains have not converged."""
    ess, r_hat = diagnose(flat[:, :: -(-flat.shape[1] // _MOST_CHECKED)], chains)
    # A short run that was asked for is no failure of the chains.
    if ess.min() >= min(_FEWEST_EFFECTIVE, len(flat) / 10) and (
        r_hat.max() <= _LARGEST_R_HAT or len(flat) < 10 * _FEWEST_EFFECTIVE
    ):
        return ess.min(), ""
    return ess.min(), (
        f"The chains have not converged: the draws are worth as few as {ess.min():.0f}, and R-hat "
        f"reaches {r_hat.max():.3g}. Ask for more draws, or fit more chains."
    )


def _diagnose(flat: Array, chains: int) -> Array:
    length = len(flat) // chains // 2
    if length < 2:
        return np.array([np.full(flat.shape[1], min(len(flat), chains)), np.ones(flat.shape[1])])
    finite = np.where(np.isfinite(flat), flat, 0)
    scale = np.abs(finite).max(axis=0) + np.finfo(float).tiny
    values = np.where(np.isinf(flat), 2 * np.sign(flat), finite / scale)
    # Halves that disagree show a chain that is still drifting.
    halves = np.hstack(np.split(values[: 2 * length * chains].reshape(2 * length, chains, -1), 2))
    means = halves.mean(axis=0)
    power = np.abs(np.fft.rfft(halves - means, 2 * length, axis=0)) ** 2
    covariance = np.fft.irfft(power.mean(axis=1), axis=0)[:length] / (length - 1)
    within = covariance[0]
    pooled = within * (length - 1) / length + means.var(axis=0, ddof=1)
    constant = pooled < 1e-28
    correlation = 1 - (within - covariance) / np.where(constant, 1, pooled)
    # Geyer's estimate: sums of neighbouring lags are positive and falling, until noise takes over.
    pairs = correlation[: length // 2 * 2].reshape(length // 2, 2, -1).sum(axis=1)
    lag = 2 * np.minimum.accumulate(pairs).clip(min=0).sum(axis=0) - 1
    ess = len(flat) / np.where(constant, 1, lag.clip(min=1))
    return np.array([ess, np.where(constant, 1, np.sqrt(pooled / within.clip(min=1e-30)))])
