"""The two steps of `OnlineGLM`. A learner never changes: learning gives a new one."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from finetti import _core
from finetti._arguments import listing
from finetti._engine import PLAIN_RUN
from finetti._matrices import square_root
from finetti._types import Array, Labels


class Outlook(NamedTuple):
    """Where the coefficients stand, and how they will move."""

    coefficients: Array
    dispersion: float
    # Times its transpose, the covariance of their limit.
    factor: Array
    # Step i adds gain·x·(y − mean)/i.
    gain: Array


@dataclass(frozen=True)
class Scoring:
    """Steps along the inverse of the Fisher information."""

    stream: _core.glm.Fisher
    rows: int = 0

    def learn(self, x: Array, y: Array, whole: bool) -> Self:
        """If these are the `whole` data and their order defeats the stream, solves in batch."""
        if not whole:
            return self._learned(x, y, batch=False)
        # Any fault but the stream's lack of room is raised again by the batch.
        with suppress(ValueError):
            streamed = self._learned(x, y, batch=False)
            if not streamed._found["stale"]:
                return streamed
        return self._learned(x, y, batch=True)

    def _learned(self, x: Array, y: Array, batch: bool) -> Self:
        return type(self)(self.stream.learn(x, y, batch, PLAIN_RUN), self.rows + len(y))

    @cached_property
    def _found(self) -> "_core.glm._Found":
        if self.rows == 0:
            raise ValueError("step='fisher' has no prior to predict from; call fit(X, y) first")
        return self.stream.estimate(PLAIN_RUN)

    @cached_property
    def outlook(self) -> Outlook:
        found = self._found
        terms, origin = len(found["coefficients"]), found["origin"]
        # The core measures columns from `origin`, which changes the intercept alone.
        restore = np.eye(terms)
        if terms > len(origin):
            restore[0, 1:] = -origin
        root = found["root"].reshape(terms, terms)
        whiten = root @ restore.T
        factor = whiten.T
        if found["scatter"].size:
            factor = factor @ square_root(root @ found["scatter"].reshape(terms, terms) @ root.T)
        # Where the model's variance is right, this is the inverse of one row's information.
        gain = factor @ whiten * (self.rows / math.sqrt(found["dispersion"] or 1))
        return Outlook(restore @ found["coefficients"], found["dispersion"], factor, gain)

    def log_evidence(self, family: str) -> float:
        """Laplace's approximation under a prior that is worth one row, as in Schwarz's rule."""
        if self.rows == 0:
            return 0.0
        learned = self._found["free"].count(False) + (family == "gaussian")
        return self._found["log_likelihood"] - learned / 2 * math.log1p(self.rows)

    def check(self, terms: Labels, family: str) -> None:
        """Refuses data from which no interval would be honest."""
        found = self._found
        free = listing(term for term, free in zip(terms, found["free"], strict=True) if free)
        if self.rows <= len(terms):
            raise ValueError(
                f"intervals for {len(terms)} coefficients need more rows than that, got {self.rows}"
            )
        if free and found["separated"]:
            problem = "the classes are separable" if family == "logistic" else "y is all zero"
            raise ValueError(
                f"{problem} in part or all of the data, so there is no finite estimate for {free}; "
                "drop or merge those columns, or fit more rows with every outcome"
            )
        if free:
            raise ValueError(
                f"the data do not determine the coefficients of {free}, since those columns are "
                "constant or collinear; drop one of them"
            )
        if found["stale"]:
            raise ValueError(
                "the coefficients moved too far while the rows streamed in, as happens when rows "
                "are sorted by outcome or the process drifts; shuffle the rows, or pass them all "
                "to fit"
            )

    def dump(self) -> dict[str, Any]:
        return self.stream.dump()

    @classmethod
    def load(cls, family: str, intercept: bool, stored: dict[str, Any]) -> Self:
        return cls(_core.glm.Fisher.load(family, intercept, stored), int(stored["rows"][0]))


@dataclass(frozen=True)
class Descent:
    """The published gradient rule."""

    family: str
    rows: int
    coefficients: Array
    # n·V_n of Proposition 5.3, flattened.
    scatter: Array
    dispersion: float = 1.0
    evidence: float = 0.0

    def learn(self, x: Array, y: Array, whole: bool) -> Self:
        before = self.rows, self.coefficients, self.scatter, self.dispersion, self.evidence
        return type(self)(self.family, *_core.glm.descend(self.family, before, x, y, PLAIN_RUN))

    @cached_property
    def outlook(self) -> Outlook:
        terms = len(self.coefficients)
        factor = square_root(self.scatter.reshape(terms, terms)) / max(self.rows, 1)
        return Outlook(self.coefficients, self.dispersion, factor, _core.glm.GAIN * np.eye(terms))

    def log_evidence(self, family: str) -> float:
        return self.evidence

    def check(self, terms: Labels, family: str) -> None:
        """Any data give this rule a limit."""

    def dump(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)
