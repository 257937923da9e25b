"""The default step of `Mixture`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from finetti import _core
from finetti._engine import PLAIN_RUN, Run
from finetti._mixture._components import Components
from finetti._mixture._narrowed import narrowed
from finetti._mixture._reading import Paths
from finetti._sample import Atoms
from finetti._types import Array

# The estimates average this many fixed futures, which errs by a twentieth of their spread.
_AVERAGED = 400
# Weights cannot turn negative, so a fit follows noise only in part, and its futures would spread
# too little. In predicting, each observation therefore counts for this much.
_WORTH = 0.88


class Completion(NamedTuple):
    """The urn and its likelihoods, as the core takes them."""

    likelihoods: Array
    counts: Array
    prior: Array
    iterations: int
    # If given, each future starts from the first guess reweighted by an urn with these balls.
    start_balls: Array | None = None

    @classmethod
    def of_prior(cls, prior: Array) -> Self:
        """Pólya's urn alone."""
        return cls(np.empty((0, len(prior))), np.empty(0), prior, 0)

    def paths(self, horizon: int | None) -> Paths:
        def ends(out: Array, run: Run) -> None:
            _core.mixture.complete(self, horizon, out, run)

        def steps(record: Array, run: Run) -> None:
            limits = np.empty((len(record), len(self.prior)))
            self.limits(limits, run)
            _core.mixture.sample(limits, record, run)

        return Paths(ends, steps, self.limits)

    def limits(self, out: Array, run: Run) -> None:
        _core.mixture.complete(self, None, out, run)


@dataclass(frozen=True)
class Converged:
    components: Components
    bins: Atoms
    completion: Completion

    @classmethod
    def fitted(cls, components: Components, prior: Array, data: Atoms, known: bool) -> Self:
        """`known` says that the kernel was given, and not chosen to suit the data."""
        if len(data.rows) == 0:
            return cls(components, data, Completion.of_prior(prior))
        # What grouping the sizes changes falls like 1/groups², and must fall like 1/√n.
        components = replace(components, groups=min(128, math.ceil(6 * data.total() ** 0.25)))
        bins = components.kernel.bins(data)
        likelihoods, counts = components.kernel.likelihoods(bins.rows), bins.each_count()
        if not known:
            # The data also chose the components, which matters most in a small sample.
            worth = min(_WORTH, 1 / (1 + 4 / math.sqrt(data.total())))
            completion = Completion(likelihoods, worth * counts, prior, _iterations(bins))
            return cls(components, bins, completion)
        # Later steps barely move the prediction, but gather the mixing distribution into spikes.
        iterations, start = math.ceil(_iterations(bins) / 3), _start_balls(likelihoods, counts)
        return cls(components, bins, Completion(likelihoods, counts, prior, iterations, start))

    @cached_property
    def observable(self) -> Self:
        """The rule that predicts observations."""
        likelihoods, counts, prior, _, start_balls = self.completion
        if start_balls is None:
            return self
        kernel = narrowed(self.components.kernel, self.bins)
        if kernel is not self.components.kernel:
            likelihoods = kernel.likelihoods(self.bins.rows)
        completion = Completion(likelihoods, _WORTH * counts, prior, _iterations(self.bins))
        return type(self)(replace(self.components, kernel=kernel), self.bins, completion)

    @cached_property
    def typical(self) -> Array:
        """Some fixed futures. Random starts would only add noise to their mean."""
        limits = np.empty((_AVERAGED, len(self.completion.prior)))
        self.completion._replace(start_balls=None).limits(limits, PLAIN_RUN)
        return limits

    @cached_property
    def mixing(self) -> Array:
        counts, prior = self.completion.counts.sum(), self.completion.prior
        if counts == 0:
            return np.asarray(prior / prior.sum())
        # A floor at the prior's share keeps rare points from depending on a few futures.
        mixing = np.maximum(self.typical.mean(axis=0), prior / (counts + prior.sum()) / 2)
        return np.asarray(mixing / mixing.sum())

    def doubts(self, likelihoods: Array) -> tuple[Array, Array]:
        """The first guess, and how much of each observation's prior comes from it.

        An observation is one of the balls near it, and must not count as evidence about itself.
        """
        counts, prior = self.completion.counts, self.completion.prior
        near = likelihoods @ self.mixing * (counts.sum() + prior.sum())
        return prior, 1 / near.clip(min=1)

    def paths(self, horizon: int | None, literal: bool) -> Paths:
        return self.completion.paths(horizon)


def _iterations(data: Atoms) -> int:
    """What k steps with momentum leave undone falls like 1/k², and must fall like 1/√n."""
    return math.ceil(9 * math.pow(min(data.total(), 1e9), 0.25))


def _start_balls(likelihoods: Array, counts: Array) -> Array:
    """One ball for each stretch of the grid within which an observation cannot tell points apart.

    The data say little about finer detail, so the iteration leaves it much as it started. Futures
    that all started smooth would agree on it for no reason.
    """
    near = counts @ likelihoods + 1e-300
    points_alike = ((counts * likelihoods.sum(axis=1)) @ likelihoods + 1e-300) / near
    return np.asarray(1 / points_alike)
