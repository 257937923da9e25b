"""Integrates a user's tilt h against the stable total mass T, and bounds it by a power of T."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from finetti import _core, _inputs
from finetti._types import Array

# Beyond this, exp(ln T) is no float.
_REACH = 700.0
# Where the integrand's log is this far below its peak, it is taken as zero.
_DEPTH = 36.0
_MOST_PANELS = 2000
_SAFETY = 0.01
_LEAST_ACCEPTED = 1e-3
# A path is rejected this often with a chance below exp(−50).
MOST_ATTEMPTS = int(50 / _LEAST_ACCEPTED)


@np.errstate(all="ignore")
def evaluate(log_h: Callable[[Any], Any], log_t: Array) -> Array:
    """`log_h` on a whole array if it takes one, and otherwise number by number."""
    t = np.exp(log_t.clip(-_REACH, _REACH))
    try:
        given = log_h(t.copy())
    except (TypeError, ValueError):
        given = None
    if np.shape(given) != t.shape:
        given = [log_h(each) for each in t]
    values = _inputs.floats("the result of log_h", given)
    if values.shape != t.shape:
        raise ValueError(f"log_h must return one number for each t, got shape {values.shape[1:]}")
    # Powers of t overflow long before t does.
    values[np.isnan(values) & (np.abs(log_t) > 70)] = -np.inf
    if (bad := np.isnan(values) | (values == np.inf)).any():
        raise ValueError(
            f"log_h must be a number or -inf for each positive t, but it is {values[bad][0]} at "
            f"t={t[bad][0]:.6g}"
        )
    return values


class Tilt:
    """The law of x = ln T, given so many `items` in so many `blocks`.

    Attributes:
        log_mean: ln E h(T) under the stable prior, given the partition.
        discovery: The probability of a new species.
    """

    def __init__(
        self, log_h: Callable[[Any], Any], discount: float, items: float, blocks: float
    ) -> None:
        self._log_h, self._state = log_h, (discount, items, blocks)
        points = self._scan()
        self._nodes, self._values = [points], [evaluate(log_h, points)]
        edges = points[np.linspace(0, len(points) - 1, 13).round().astype(int)]
        self.log_mean, self.discovery = self._integrate(edges[:-1], edges[1:])

    def _heights(self, x: Array) -> Array:
        return _core.species.total_mass_density(self._state, x, False)[0] + evaluate(self._log_h, x)

    def _scan(self) -> Array:
        """Points that span the integrand's bulk, found by closing in on it."""
        x = np.sinh(np.linspace(-1, 1, 1201) * np.arcsinh(_REACH))
        for _ in range(12):
            heights = self._heights(x)
            if heights.max() == -np.inf:
                raise ValueError("log_h is -inf wherever these data could have put the total mass")
            first, last = np.flatnonzero(heights >= heights.max() - _DEPTH)[[0, -1]]
            ends = heights[np.abs(x) > 0.999 * _REACH]
            if (ends >= heights.max() - 25).any():
                raise ValueError(
                    "h times the stable density does not vanish as t goes to 0 or to infinity, "
                    "within the range of floats; h must be integrable, and the discount not tiny"
                )
            x = x[max(first - 1, 0) : last + 2]
            if len(x) > 100:
                break
            x = np.interp(
                np.linspace(0, len(x) - 1, (200 // len(x) + 1) * (len(x) - 1) + 1),
                np.arange(len(x)),
                x,
            )
        self._peak = float(heights.max())
        return np.asarray(x)

    def _panels(self, low: Array, high: Array) -> Array:
        """Gauss's rule on each panel, for the integrand alone and times the chance of a new one."""
        nodes, weights = np.polynomial.legendre.leggauss(8)
        x = (low[:, None] + np.outer(high - low, nodes + 1) / 2).ravel()
        density, chance = _core.species.total_mass_density(self._state, x, True)
        self._nodes.append(x)
        self._values.append(evaluate(self._log_h, x))
        terms = np.exp((density + self._values[-1] - self._peak).clip(max=_REACH))
        sums = np.stack([terms, terms * chance]).reshape(2, len(low), -1) @ weights
        return np.asarray(sums * (high - low) / 2)

    def _integrate(self, low: Array, high: Array) -> tuple[float, float]:
        # Rounding in the logs puts a floor under the error.
        sizes = np.abs(self._values[0])
        tolerance = 1e-11 + 2e-15 * (abs(self._peak) + np.median(sizes[np.isfinite(sizes)]))
        done, whole = np.zeros(2), self._panels(low, high)
        while len(low):
            middle = (low + high) / 2
            low, high = np.append(low, middle), np.append(middle, high)
            halves = self._panels(low, high)
            both = halves.reshape(2, 2, -1).sum(axis=1)
            rough = np.abs(both[0] - whole[0]) > tolerance * (done[0] + both[0].sum())
            done += both[:, ~rough].sum(axis=1)
            rough = np.tile(rough, 2)
            low, high, whole = low[rough], high[rough], halves[:, rough]
            if len(low) > _MOST_PANELS:
                break
        if len(low) or not 0 < done[0] < np.inf:
            raise ValueError("log_h is too rough to integrate; it must be piecewise smooth in t")
        return self._peak + float(np.log(done[0])), float(done[1] / done[0])

    @cached_property
    def envelope(self) -> tuple[float, float]:
        """The power and the log bound in h(t) ≤ bound·t^−power that accept the most proposals."""
        x, values = np.concatenate(self._nodes), np.concatenate(self._values)
        least = -self._state[0] * self._state[2]

        def waste(log_excess: float) -> tuple[float, float, float]:
            power = least + np.exp(log_excess)
            bound = float((values + power * x).max()) + _SAFETY
            return bound + _core.species.total_mass_moment(self._state, power), power, bound

        low, high = -8.0, 30.0
        for _ in range(60):
            left, right = (2 * low + high) / 3, (low + 2 * high) / 3
            low, high = (low, right) if waste(left) < waste(right) else (left, high)
        log_mass, power, bound = waste(low)
        if (accepted := np.exp(self.log_mean - log_mass)) < _LEAST_ACCEPTED:
            raise ValueError(
                f"h is so unlike any power of t that only {accepted:.1e} of the proposed futures "
                f"would be accepted, and the limit is {_LEAST_ACCEPTED:g}; use a broader h"
            )
        return power, bound

    def rejects(self, log_t: Array, slack: Array) -> Any:
        """Which proposals to draw again, given an exponential variate for each."""
        power, bound = self.envelope
        loss = bound - evaluate(self._log_h, log_t) - power * log_t
        if (loss < 0).any():
            raise ValueError(
                f"h has a peak near t={np.exp(log_t[loss.argmin()]):.6g} that is too narrow to be "
                "found and bounded; use a smoother h"
            )
        return ~(slack > loss)
