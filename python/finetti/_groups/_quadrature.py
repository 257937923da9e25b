"""Integrates over the hyperparameters of the hierarchical Bernoulli model.

A node is a log concentration and then the coefficients of the mean's logit, the intercept first.
The nodes are a lattice, bent to follow the posterior: along the log concentration it is a trapezoid
rule, and across it each node is placed by the Laplace approximation at its own concentration. The
weights are exact ratios of densities, so that approximation only decides where to look.
"""

import math
from typing import NamedTuple

import numpy as np

from finetti import _core
from finetti._engine import Job
from finetti._matrices import distinct
from finetti._types import Array

SLOPE_SD = 2.5
# The correlation within a group is Beta(shape, 1). At 1/2 the rates' spread is uniform, which often
# pools them too much. At 1 their variance is, which leaves a new group's interval too wide.
_CORRELATION_SHAPE = 0.75
# Irrational steps, one for each coefficient: the golden ratio, and the roots of primes.
_PRIMES = (2, 3, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73)
_STEPS = np.array([(1 + 5**0.5) / 2, *np.sqrt(_PRIMES)])
MOST_COVARIATES = len(_PRIMES)

_LOG_CONCENTRATIONS = -40.0, 60.0
# Log concentrations whose density is this far below the peak's are left out.
_NEGLIGIBLE = 25.0
_PROFILE_POINTS = 41
_MOST_NEWTON_STEPS = 100
_FEWEST_EFFECTIVE, _MOST_NODES = 300, 2**19


class Nodes(NamedTuple):
    values: Array
    weights: Array
    log_evidence: float

    @property
    def weighted(self) -> tuple[Array, Array]:
        return self.values, self.weights


class Integral:
    def __init__(
        self, groups: Array, mean: float | None, concentration: float | None, job: Job
    ) -> None:
        """Each row of `groups` has the successes, the failures, a one, and any covariates."""
        successes, failures, design = groups[:, 0], groups[:, 1], groups[:, 2:]
        outcomes = _gathered(np.append(successes, failures), np.vstack([design, -design]))
        self._factors = outcomes, _gathered(successes + failures, design[:, :0])
        self._concentration, self._job = concentration, job
        # The coefficients that are learned: all, or none.
        self._free = design.shape[1] if mean is None else 0
        odds = (successes.sum() + 1, failures.sum() + 1) if mean is None else (mean, 1 - mean)
        self._guess = np.append(math.log(odds[0] / odds[1]), np.zeros(design.shape[1] - 1))

    def nodes(self) -> Nodes:
        dimensions = self._free + (self._concentration is None)
        count = (1, 2**9, 2**12, 2**14, 2**14, 2**14)[dimensions] if dimensions < 6 else 2**16
        reach = self._reach()
        while True:
            nodes = self._lattice(count, *reach)
            if dimensions < 2 or 1 / (nodes.weights @ nodes.weights) >= _FEWEST_EFFECTIVE:
                return nodes
            if (count := 4 * count) > _MOST_NODES:
                raise ValueError(
                    f"{self._free - 1} covariates are too many for these groups to pin down; use "
                    "fewer, or leave out those that separate the successes from the failures"
                )

    def _reach(self) -> tuple[float, float, Array]:
        """The log concentration is centre + scale·sinh(t). Returns those two, and t's grid."""
        if self._concentration is not None:
            return math.log(self._concentration), 0.0, np.zeros(1)
        low, high = _LOG_CONCENTRATIONS
        while True:
            grid, step = np.linspace(low, high, _PROFILE_POINTS, retstep=True)
            height = self._profile(grid)[0]
            kept = grid[height >= height.max() - _NEGLIGIBLE]
            width, low, high = high - low, kept[0] - step, kept[-1] + step
            if high - low > width / 3:
                break
        weights = np.exp(height - height.max())
        centre = np.average(grid, weights=weights)
        scale = np.average(np.abs(grid - centre), weights=weights) + step / 4
        ends = np.arcsinh((np.array([low, high]) - centre) / scale)
        return centre, scale, np.linspace(ends[0], ends[1], _PROFILE_POINTS)

    def _lattice(self, count: int, centre: float, scale: float, knots: Array) -> Nodes:
        free, index = self._free, np.arange(count) + 0.5
        along = knots[0] + (knots[-1] - knots[0]) * index / count
        logs = np.log(scale * np.cosh(along) * np.ptp(knots)) if scale else np.zeros(count)
        _, modes, roots = self._profile(centre + scale * np.sinh(knots))
        values = np.column_stack(
            [centre + scale * np.sinh(along), np.tile(self._guess, (count, 1))]
        )
        across = np.outer(index, _STEPS[:free]) % 1 if scale or free > 1 else index[:, None] / count
        # Logistic scores reach far into the tails. In many dimensions that would waste the nodes.
        spread = 0.6 + 1.2 / max(free, 1) ** 2
        scores = spread * np.log(across / (1 - across))
        for term in range(free):
            line = [np.interp(along, knots, roots[:, term, other]) for other in range(term + 1)]
            offset = (np.transpose(line) * scores[:, : term + 1]).sum(axis=1)
            values[:, 1 + term] = np.interp(along, knots, modes[:, term]) + offset
            logs += np.log(line[term] * spread / (across[:, term] * (1 - across[:, term])))
        logs += self._evaluate(values, 1)[:, 0] + self._log_prior(values)
        weights = np.exp(logs - logs.max())
        total, kept = weights.sum(), weights > 1e-17
        return Nodes(values[kept], weights[kept] / total, float(logs.max() + np.log(total / count)))

    def _profile(self, log_concentrations: Array) -> tuple[Array, Array, Array]:
        """At each: Laplace's log density, the coefficients' mode, and their covariance's root."""
        count, free = len(log_concentrations), self._free
        best = np.column_stack([log_concentrations, np.tile(self._guess, (count, 1))])
        if not free:
            return self._evaluate(best, 1)[:, 0] + self._log_prior(best), best, best
        height, steps, covariances = self._expand(best)
        moving = np.arange(count)
        for _ in range(_MOST_NEWTON_STEPS):
            sds = np.sqrt(np.diagonal(covariances[moving], axis1=1, axis2=2))
            moving = moving[(np.abs(steps[moving]) > 0.01 * sds).any(axis=1)]
            if not moving.size:
                break
            trial = best[moving] + np.pad(steps[moving], ((0, 0), (1, 0)))
            found = self._expand(trial)
            rose = found[0] > height[moving]
            steps[moving[~rose]] /= 3
            for kept, new in zip((best, height, steps, covariances), (trial, *found), strict=True):
                kept[moving[rose]] = new[rose]
        roots = np.asarray(np.linalg.cholesky(covariances), np.float64)
        return height + np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1), best[:, 1:], roots

    def _expand(self, nodes: Array) -> tuple[Array, Array, Array]:
        """The log density, a damped Newton step, and the inverse of the curvature."""
        free = self._free
        found = self._evaluate(nodes, 1 + free + free**2)
        pull = np.tanh(nodes[:, 1] / 2)
        gradient = found[:, 1 : 1 + free] - np.column_stack([pull, nodes[:, 2:] / SLOPE_SD**2])
        curvature = found[:, 1 + free :].reshape(-1, free, free) + np.eye(free) / SLOPE_SD**2
        curvature[:, 0, 0] += (1 - pull**2) / 2 - 1 / SLOPE_SD**2
        bends, axes = np.linalg.eigh(curvature)
        covariances = axes / bends.clip(min=0.05)[:, None, :] @ axes.transpose(0, 2, 1)
        steps = np.einsum("nij,nj->ni", covariances, gradient)
        steps /= np.abs(steps).max(axis=1, keepdims=True).clip(min=2) / 2
        return found[:, 0] + self._log_prior(nodes), steps, covariances

    def _evaluate(self, nodes: Array, width: int) -> Array:
        out = np.empty((len(nodes), width))
        _core.groups.bernoulli_likelihood(self._factors, nodes, out, self._job.run())
        return out

    def _log_prior(self, nodes: Array) -> Array:
        """The mean is uniform, the slopes are normal, and 1/(1 + concentration) is Beta."""
        logs = np.zeros(len(nodes))
        if self._concentration is None:
            shape = _CORRELATION_SHAPE
            logs += nodes[:, 0] - (1 + shape) * np.logaddexp(0, nodes[:, 0]) + math.log(shape)
        if self._free:
            logs += nodes[:, 1] - 2 * np.logaddexp(0, nodes[:, 1])
            slopes = (nodes[:, 2:] / SLOPE_SD) ** 2 + math.log(2 * math.pi * SLOPE_SD**2)
            logs -= slopes.sum(axis=1) / 2
        return logs


def _gathered(counts: Array, design: Array) -> Array:
    """The distinct rows with a positive count, with how often each occurs in the second column."""
    rows, which = distinct(np.column_stack([counts, design])[counts > 0])
    return np.insert(rows, 1, np.bincount(which, minlength=len(rows)), axis=1)
