"""Pólya's urn, and the Beta-Bernoulli rule that is its case of two colours."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core, _inputs, _populations
from finetti._engine import Job
from finetti._posterior import Layout
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import Mean, Parameters, Plan, Schema, Target
from finetti._types import Array
from finetti._urns._colours import ColourUrn
from finetti._urns._hoppe import Hoppe


class PolyaUrn(ColourUrn[Array]):
    """Each ball drawn goes back with one more of its colour. The shares settle on a Dirichlet law.

    With no target, `posterior` gives the `Shares`. Where the labels are numbers, targets such as
    `Mean` and `Quantile` apply too.

    Args:
        weights: The starting balls of each colour, whole or not. A list numbers the colours from
            zero; a dict or a pandas Series labels them.
    """

    def fit(self, x: object = None, counts: object = None) -> Self:
        """Starts afresh from the colours `x`, each seen `counts` times.

        Without `x`, `counts` has an entry for each colour, or is a dict or Series by label.
        """
        return self._refit(lambda seen: self._learn(seen, x, counts))

    def partial_fit(self, x: object = None, counts: object = None) -> Self:
        """Adds observations, given as for `fit`."""
        return self._extend(lambda seen: self._learn(seen, x, counts))

    @property
    def n_(self) -> int:
        return int(self._state.sum())

    @property
    def weights_(self) -> Array:
        return self._weights + self._state

    def log_evidence(self) -> float:
        with np.errstate(divide="ignore"):
            log_weights = np.log(self._weights)
        return _core.urn.hoppe_evidence(self._weights.sum(), log_weights, self._state, False)

    def _start(self) -> Array:
        return np.zeros(len(self._labels))

    def _learn(self, seen: Array, x: object, counts: object) -> Array:
        if x is None and counts is None:
            raise TypeError("fit needs the observations x, or counts= for each colour")
        if x is None and (entries := _inputs.keyed(counts)) is not None:
            x, counts = list(entries), list(entries.values())
        codes = np.arange(len(seen)) if x is None else _inputs.codes("x", x, self._labels)
        repeats = None if counts is None else _inputs.counts("counts", counts, len(codes))
        seen = seen + np.bincount(codes, repeats, len(seen))
        if (impossible := (seen > 0) & (self._weights == 0)).any():
            label = _arguments.show(self._labels[impossible.argmax()])
            raise ValueError(f"x holds {label}, which has weight 0; give it a positive weight")
        if seen.sum() > _inputs.MOST_OBSERVATIONS:
            raise ValueError(f"counts must sum to at most {_inputs.MOST_OBSERVATIONS:g}")
        return seen

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        balls, seen = Atoms(self._rows, self.weights_), Atoms(self._rows, self._state)
        return polya_answer(balls, seen, self._schema(), targets, request)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        balls = Atoms(self._rows[:, :1].copy(), self.weights_)
        return self._labelled(Hoppe(balls).simulate(steps, job)[..., 0])

    def _settings(self) -> dict[str, Any]:
        return self._weight_settings()

    def _dump(self) -> dict[str, Any]:
        return {"counts": self._state}

    def _load(self, state: dict[str, Any]) -> Array:
        return np.asarray(state["counts"])


def polya_answer(
    balls: Atoms, seen: Atoms, schema: Schema, targets: list[Target], request: Request
) -> Answer:
    if request.method == "gaussian":
        return _populations.gaussian((balls, None), balls.total(), schema, targets, request.job)
    return _populations.read(Hoppe(balls).futures(seen, request), schema, targets, request)


class _Probability(Mean):
    def _plan(self, schema: Schema) -> Plan:
        return replace(super()._plan(schema), layout=Layout("probability", bounds=(0.0, 1.0)))


class BetaBernoulli(PolyaUrn):
    """Outcomes 0 and 1, with a Beta(`successes`, `failures`) prior on the probability of a 1.

    With no target, `posterior` gives that probability. For k successes in n trials, use
    `fit([1, 0], counts=[k, n - k])`.
    """

    def __init__(self, successes: float = 1.0, failures: float = 1.0) -> None:
        ones = _arguments.positive("successes", successes)
        super().__init__([_arguments.positive("failures", failures), ones])

    @property
    def successes(self) -> float:
        return float(self._weights[1])

    @property
    def failures(self) -> float:
        return float(self._weights[0])

    @property
    def successes_(self) -> float:
        return float(self.weights_[1])

    @property
    def failures_(self) -> float:
        return float(self.weights_[0])

    def _learn(self, seen: Array, x: object, counts: object) -> Array:
        if x is None and _inputs.keyed(counts) is None:
            raise TypeError("fit needs the outcomes x, as in fit([1, 0], counts=[k, n - k])")
        return super()._learn(seen, x, counts)

    def _own_limit(self) -> Target:
        return Parameters()

    def _applicable(self) -> tuple[type[Target], ...]:
        return (Parameters, *super()._applicable())

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        targets = [_Probability() if isinstance(each, Parameters) else each for each in targets]
        return super()._answer(targets, request)

    def _settings(self) -> dict[str, Any]:
        return {"successes": self.successes, "failures": self.failures}
