"""The Gibbs-type prior with any tilt."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core
from finetti._engine import Job, Run
from finetti._rule import Answer, Request
from finetti._species._abundances import allocate_codes
from finetti._species._base import Family, GibbsRule
from finetti._species._targets import COMMUNAL, GrowthConstant, Reading
from finetti._species._tilt import MOST_ATTEMPTS, Tilt
from finetti._targets import Target
from finetti._types import Array


class GibbsType(GibbsRule):
    """A stable process whose total mass T has its density multiplied by h(T), then normalized.

    Every Gibbs-type prior with a positive discount has this form. h = t^−concentration is
    `PitmanYor`, and h = exp(−tilt·t) is `GeneralizedGamma`. Futures are Pitman-Yor's, accepted by
    their total mass, so they are exact. With no target, `posterior` gives the species' `Weights`.

    Args:
        discount: From 0.01 to 0.99.
        log_h: ln h(t) up to a constant, for a positive number t or an array of them. It must be
            piecewise smooth, and may be -inf.
    """

    def __init__(self, discount: float, log_h: Callable[[Any], Any]) -> None:
        self._discount = _arguments.real("discount", discount, 0.01, 0.99)
        if not callable(log_h):
            raise TypeError(f"log_h must be a function of t, got {_arguments.show(log_h)}")
        self._log_h = log_h
        super().__init__()

    @property
    def discount(self) -> float:
        return self._discount

    @property
    def log_h(self) -> Callable[[Any], Any]:
        return self._log_h

    def log_evidence(self) -> float:
        rule = self._snapshot()
        stable = rule._model.log_evidence()
        return stable + rule._tilt.log_mean - rule._log_scale if rule.n_ > 1 else 0.0

    def discovery_probability(self) -> float:
        return self._tilt.discovery if self.n_ else 1.0

    @cached_property
    def _log_scale(self) -> float:
        return Tilt(self._log_h, self._discount, 1, 1).log_mean

    @property
    def _tilt(self) -> Tilt:
        # One item says nothing, so the prior is the posterior after it.
        state = self._state
        shape = max(state.data.items, 1), max(state.data.richness, 1)
        return state.once("tilt", lambda: Tilt(self._log_h, self._discount, *shape))

    def _families(self) -> list[Family]:
        return [("PitmanYor", self._discount, 0.0)]

    def _joins(self) -> Array:
        return super()._joins() * (1 - self._tilt.discovery) / ((1 - self._model.discovery()) or 1)

    def _log_blocks(self, items: float, blocks: float) -> float:
        tilt = Tilt(self._log_h, self._discount, items, blocks)
        return super()._log_blocks(items, blocks) + tilt.log_mean - self._log_scale

    def _stable(self) -> bool:
        return True

    def _applicable(self) -> tuple[type[Target], ...]:
        return (*COMMUNAL, GrowthConstant)

    def _draw(self, propose: Callable[[Any, Any, Run], None], trials: Array, job: Job) -> None:
        """Has each path proposed until its row of `trials` is accepted."""
        family: Family = "Proposal", self._discount, self._tilt.envelope[0]
        model, pending = _core.species.Model([family], self._seen.classes), np.ones(job.paths, bool)
        for attempt in range(MOST_ATTEMPTS):
            key = hashlib.sha256(job.key + attempt.to_bytes(8)).digest()
            propose(model, pending, job.run()._replace(key=key, report=lambda _: None))
            pending[pending] = self._tilt.rejects(*trials[pending].T)
            job.report(job.paths - int(pending.sum()))
            if not pending.any():
                return
        raise ValueError("log_h accepts no future; it must give one value for each t, every time")

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        questions, literal = self._questions(targets, request), request.method == "simulate"
        out, reach = questions.room(2), (request.horizon, not request.future_only, literal)
        readings = [*questions.readings, Reading("trial")]
        self._draw(
            lambda model, pending, run: model.answer(readings, reach, pending, out, run),
            out[:, -2:],
            request.job,
        )
        return questions.answer(out, "simulate" if literal else "exact")

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        out = allocate_codes((job.paths, steps + 2))
        trials = out.view(np.float64)[:, -2:]
        self._draw(
            lambda model, pending, run: model.simulate(steps, pending, out, run), trials, job
        )
        return self._seen.decode(out[:, :-2].copy())

    def _settings(self) -> dict[str, Any]:
        return {"discount": self._discount, "log_h": self._log_h}

    def _shown_settings(self) -> dict[str, str]:
        return {"discount": f"{self._discount:g}", "log_h": getattr(self._log_h, "__name__", "...")}
