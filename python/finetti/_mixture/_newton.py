"""Newton's rule, one observation at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from finetti import _core, _inputs
from finetti._engine import PLAIN_RUN, batches
from finetti._mixture._components import Components
from finetti._mixture._families import Family
from finetti._mixture._reading import Paths
from finetti._types import Array

# The future's weights are exact for this many steps, and then interpolated to 1e-5 or so.
_EXACT_STEPS = 4096
# Up to this horizon every step is taken, on fine cells.
_SHORT = 100


class Walk(NamedTuple):
    """A future as the core takes it."""

    mixing: Array
    chances: Array
    steps: Array
    weights: Array
    seen: int


@dataclass(frozen=True)
class Newton:
    components: Components
    weights: Callable[[Array], object]
    mixing: Array
    seen: int = 0
    evidence: float = 0.0

    @property
    def observable(self) -> Self:
        return self

    def learn(self, rows: Array) -> Self:
        kernel, mixing, evidence = self.components.kernel, self.mixing, self.evidence
        named = (kernel.name, kernel.grid) if isinstance(kernel, Family) else None
        for start, stop in batches(0, len(rows), 2 if named else len(mixing)):
            part = rows[start:stop] if named else kernel.log_densities(rows[start:stop])
            weights = self._at(self.seen + np.arange(start + 1.0, stop + 1))
            mixing, gained = _core.mixture.learn(named, mixing, part, weights, PLAIN_RUN)
            evidence += gained
        return replace(self, mixing=mixing, seen=self.seen + len(rows), evidence=evidence)

    def doubts(self, likelihoods: Array) -> tuple[Array, Array]:
        """The published rule believes its own mixing distribution."""
        return self.mixing, np.zeros(len(likelihoods))

    def paths(self, horizon: int | None, literal: bool) -> Paths:
        literal = horizon is not None and (literal or horizon <= _SHORT)
        return Paths(
            lambda out, run: _core.walk_ends(self._walk(literal), horizon, literal, out, run),
            lambda out, run: _core.walk_steps(self._walk(True), out, run),
        )

    def remaining(self) -> float:
        """The sum of the squares of the weights still to come."""
        return _core.mixture.remaining(self._walk(False))

    def _walk(self, literal: bool) -> Walk:
        steps = self.seen + np.arange(1.0, _EXACT_STEPS + 1)
        steps = np.append(steps, np.unique(np.ceil(steps[-1] * 1.05 ** np.arange(1, 450))))
        chances = self.components.fine if literal else self.components.coarse
        return Walk(self.mixing, chances, steps, self._at(steps), self.seen)

    def _at(self, steps: Array) -> Array:
        weights = _inputs.floats("the result of weights", self.weights(steps.copy()))
        if weights.shape != steps.shape:
            raise ValueError(
                f"weights(i) must give a number for each entry of the array i, got {weights.shape}"
            )
        wrong = ~((weights > 0) & (weights <= 1))
        if wrong.any():
            raise ValueError(
                f"weights must lie above 0 and at most 1, but step {steps[wrong.argmax()]:g} has "
                f"{weights[wrong.argmax()]:g}"
            )
        return weights
