"""Assertions about laws. Each fails a right sampler with probability below FALSE_ALARM.

The suite makes a few thousand of them, so a change of random streams breaks it by chance less
than once in 200 times. They rest on the Dvoretzky-Kiefer-Wolfowitz inequality, which holds for
discrete laws too, and on exact binomial tails.
"""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-6


def _slack(count, false_alarm=FALSE_ALARM):
    return np.sqrt(np.log(2 / false_alarm) / (2 * count))


def _ecdf(draws, points):
    return np.searchsorted(np.sort(draws), points, side="right") / len(draws)


def _between(values):
    """Points between the distinct values, where rounding cannot move a draw across."""
    values = np.unique(values)
    gaps = np.diff(values)
    middles = (values[:-1] + gaps / 2)[gaps > 1e-11 * np.abs(values[1:]) + 1e-300]
    margin = 1e-9 * np.abs(values).max() + 1e-300
    return np.concatenate([[values[0] - margin], middles, [values[-1] + margin]])


def assert_law(draws, cdf, allowance=0.0):
    """The draws follow `cdf`, up to an `allowance` in Kolmogorov distance for approximations."""
    points = _between(draws)
    distance = np.abs(_ecdf(draws, points) - cdf(points)).max()
    assert distance <= _slack(len(draws)) + allowance


def assert_same_law(first, second, allowance=0.0):
    """Each number of two sets of draws has one law."""
    first, second = (np.reshape(each, (len(each), -1)).T for each in (first, second))
    assert len(first) == len(second)
    for a, b in zip(first, second, strict=True):
        points = _between(np.concatenate([a, b]))
        distance = np.abs(_ecdf(a, points) - _ecdf(b, points)).max()
        # Smirnov's limit, which is conservative at these sizes.
        assert distance <= _slack(len(a) * len(b) / (len(a) + len(b))) + allowance


def assert_frequencies(outcomes, probabilities):
    """Each outcome, a number or a row, comes up as often as the dict of `probabilities` says."""
    values, counts = np.unique(outcomes, axis=0, return_counts=True)
    keys = [tuple(value) if np.ndim(value) else value for value in values.tolist()]
    seen = dict(zip(keys, counts, strict=True))
    assert seen.keys() <= probabilities.keys()
    assert np.isclose(sum(probabilities.values()), 1)
    for outcome, probability in probabilities.items():
        law = stats.binom(len(outcomes), min(probability, 1))
        low, high = law.interval(1 - FALSE_ALARM / len(probabilities))
        assert low <= seen.get(outcome, 0) <= high, outcome


def assert_mean(draws, expected):
    """Each number's mean is as expected, by the central limit theorem."""
    error = np.std(draws, axis=0) / np.sqrt(len(draws))
    gap = np.abs(np.mean(draws, axis=0) - expected)
    assert np.all(gap <= stats.norm.isf(FALSE_ALARM / 2) * error + 1e-12 * np.abs(expected))
