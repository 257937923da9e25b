"""The default step of `Mixture`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from finetti import _core
from finetti._engine import PLAIN_RUN, Run
from finetti._mixture._components import Components
from finetti._mixture._reading import Paths
from finetti._sample import Atoms
from finetti._types import Array

# The prediction averages this many fixed futures, which puts it within a twentieth of a
# posterior standard deviation of their mean.
_AVERAGED = 400
# Where the data also chose the components, each observation counts for this much.
_WORTH = 0.88


class Completion(NamedTuple):
    """The urn and its likelihoods, as the core takes them."""

    likelihoods: Array
    counts: Array
    prior: Array
    # The fewest and the most.
    iterations: tuple[int, int]

    @classmethod
    def of_prior(cls, prior: Array) -> Self:
        """Pólya's urn alone."""
        return cls(np.empty((0, len(prior))), np.empty(0), prior, (0, 0))

    def ends(self, horizon: int | None, out: Array, run: Run) -> None:
        _core.mixture.complete(self, horizon, out, run)

    def sample(self, record: Array, run: Run) -> None:
        """Given the limit, future observations are independent."""
        limits = np.empty((len(record), len(self.prior)))
        self.ends(None, limits, run)
        _core.mixture.sample(limits, record, run)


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
        bins = components.kernel.bins(data)
        # What k steps with momentum leave undone falls like 1/k², and must fall like 1/√n.
        most = math.ceil(9 * min(data.total(), 1e9) ** 0.25)
        # Early steps leave a mixing distribution smooth and late ones lumpy. The data can hardly
        # tell which is right, so the futures span both.
        iterations = math.ceil(most / 5) if known else most, most
        balls = bins.each_count() * (1 if known else _WORTH)
        likelihoods = components.kernel.likelihoods(bins.rows)
        return cls(components, bins, Completion(likelihoods, balls, prior, iterations))

    @cached_property
    def observable(self) -> Self:
        """The rule that predicts observations. All its futures take the most steps, and its kernel
        is narrower by a few standard errors.

        No mixture is more peaked than its kernel. So if the truth is the kernel itself, or a few
        copies of it, all futures would otherwise lie on one side of it.
        """
        likelihoods, balls, prior, (fewest, most) = self.completion
        if fewest == most:
            return self
        power = 1 + min(0.3, 6 / math.sqrt(self.bins.total()))
        kernel = self.components.kernel.sharpened(power, self.components.sizes)
        if kernel is not self.components.kernel:
            likelihoods = kernel.likelihoods(self.bins.rows)
        completion = Completion(likelihoods, balls, prior, (most, most))
        return type(self)(replace(self.components, kernel=kernel), self.bins, completion)

    @cached_property
    def mixing(self) -> Array:
        counts, prior = self.completion.counts.sum(), self.completion.prior
        if counts == 0:
            return np.asarray(prior / prior.sum())
        limits = np.empty((_AVERAGED, len(prior)))
        self.completion.ends(None, limits, PLAIN_RUN)
        # A floor at the prior's share keeps rare points from depending on a few futures.
        mixing = np.maximum(limits.mean(axis=0), prior / (counts + prior.sum()) / 2)
        return np.asarray(mixing / mixing.sum())

    def paths(self, horizon: int | None, literal: bool) -> Paths:
        completion = self.completion
        return Paths(lambda out, run: completion.ends(horizon, out, run), completion.sample)
