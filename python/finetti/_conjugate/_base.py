"""The verbs of the conjugate rules, whose limit is a parametric law."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _core, _inputs, _populations
from finetti._distributions import Distribution
from finetti._engine import Job, Run, allocate
from finetti._populations import Futures, Query
from finetti._posterior import Axis, Collector, Layout, Part
from finetti._predictive import Parametric, Predictive
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Sample
from finetti._targets import (
    COLUMN_TARGETS,
    Parameters,
    Plan,
    Quantile,
    Reading,
    Schema,
    Statistic,
    Target,
)
from finetti._types import Array

# Share of a parameter's spread over which a target's slope is measured.
_SLOPE_STEP = 1e-3


class State(NamedTuple):
    hyperparameters: tuple[float, ...]
    log_evidence: float
    # Kept because a finite population includes the data.
    sample: Sample


class Hyperparameter:
    """A read-only attribute: the prior's value or, with a final underscore, the current one."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self._learned = name.removesuffix("_"), name.endswith("_")

    def __get__(self, rule: "ConjugateRule | None", owner: type) -> float:
        if rule is None:
            raise AttributeError(f"{self._name} belongs to an instance")
        values = rule._state.hyperparameters if self._learned else rule._prior.values()
        return dict(zip(rule._prior, values, strict=True))[self._name]

    def __set__(self, rule: "ConjugateRule", value: object) -> None:
        raise AttributeError(f"{self._name} cannot be set; make a new rule")


class _MomentsOf(Target):
    """The moments of a finite population that stand for the limit's parameters."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def _plan(self, schema: Schema) -> Plan:
        names = self._names
        readings = [Reading(kind, [0]) for kind in ("mean", "variance")[: len(names)]]
        if len(names) == 1:
            return Plan(Layout(names[0]), readings, 1)
        return Plan(Layout("value", (Axis("parameter", names),)), readings, len(names))


class ConjugateRule(BaseRule[State]):
    """The core draws a limit as two numbers: a rate and zero, or a mean and a variance."""

    _kind: ClassVar[str]
    _parameters: ClassVar[tuple[str, ...]]
    _discrete: ClassVar[bool] = False

    def __init__(self, **prior: float) -> None:
        self._prior = prior
        super().__init__()

    def fit(self, x: object, counts: object = None) -> Self:
        """Starts afresh from the column `x`, whose values were seen `counts` times."""
        return self._refit(lambda state: self._learn(state, x, counts))

    def partial_fit(self, x: object, counts: object = None) -> Self:
        """Adds observations."""
        return self._extend(lambda state: self._learn(state, x, counts))

    @property
    def n_(self) -> int:
        return self._state.sample.size

    def predictive(self) -> Predictive:
        return Parametric(self._next_law(*self._state.hyperparameters))

    def log_evidence(self) -> float:
        return self._state.log_evidence

    @abstractmethod
    def _next_law(self, *hyperparameters: float) -> Any:
        """The frozen SciPy law of the next observation."""

    @abstractmethod
    def _limit_law(self, first: Array, second: Array) -> tuple[Any, tuple[Any, ...]]:
        """The SciPy family of the limit, and its arguments."""

    def _check_values(self, values: Array) -> None:
        """Refuses values that the rule cannot predict."""

    def _from_moments(self, moments: Array) -> Array:
        """The parameters that go with a population's moments."""
        return moments

    def _discretise(self, limits: Array, cells: int) -> Iterator[tuple[Array, Array]]:
        """Each limit as weighted values. This serves the laws of a location and a scale."""
        family, arguments = self._limit_law(*limits.T)
        standard = Distribution("the limit", family()).cells(cells)
        for location, scale in np.broadcast(*arguments):
            yield location + scale * standard.values, standard.weights.copy()

    def _start(self) -> State:
        return State(tuple(self._prior.values()), 0.0, Sample())

    def _learn(self, state: State, x: object, counts: object) -> State:
        table = _inputs.table("x", x)
        sample, added = state.sample.plus(table, counts, 1)
        if len(added.rows) == 0:
            return state
        self._check_values(table.rows[:, 0])
        rule = self._kind, state.hyperparameters
        after, log_evidence = _core.conjugate.learn(rule, added.rows[:, 0], added.counts)
        if not all(map(math.isfinite, [*after, log_evidence])):
            raise ValueError("x is too large or too far from the prior to work with; rescale it")
        return State(tuple(after), state.log_evidence + log_evidence, sample)

    def _named(self) -> tuple[str, tuple[float, ...]]:
        return self._kind, self._state.hyperparameters

    def _own_limit(self) -> Target:
        return Parameters()

    def _applicable(self) -> tuple[type[Target], ...]:
        return (Parameters, *COLUMN_TARGETS)

    def _schema(self) -> Schema:
        return Schema(1, self._state.sample.names, lambda _: self.predictive())

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        stand_in = _MomentsOf(self._parameters)
        targets = [stand_in if isinstance(each, Parameters) else each for each in targets]
        if request.horizon is not None:
            return self._at_horizon(targets, request.horizon, request)
        if request.method == "gaussian":
            return self._gaussian(targets, request.job)
        job = request.job
        limits = allocate((job.paths, 2), "ask for fewer draws")
        _core.conjugate.limits(self._named(), limits, job.run())
        return Answer([self._of_limits(target, limits, job) for target in targets], "exact")

    def _at_horizon(self, targets: list[Target], horizon: int, request: Request) -> Answer:
        literal = request.method == "simulate"

        def call(_: Array, query: Query, run: Run) -> list[tuple[Array, Array]]:
            return _core.conjugate.futures(self._named(), horizon, literal, query, run)

        sample = self._state.sample if request.with_data else Sample()
        atoms = sample.atoms()
        futures = Futures(atoms, "simulate" if literal else "exact", call, fresh=horizon)
        answer = _populations.read(futures, self._schema(), targets, request)
        for index, (target, part) in enumerate(zip(targets, answer.parts, strict=True)):
            if isinstance(target, _MomentsOf):
                answer.parts[index] = replace(part, draws=self._from_moments(part.draws))
        return answer

    def _of_limits(self, target: Target, limits: Array, job: Job) -> Part:
        if not isinstance(target, Statistic):
            plan = target._plan(self._schema())
            _populations.room([plan], job)
            return plan.part(self._evaluate(target, plan, limits))
        # A quantile of the cells is off by half a cell, which must stay far below its spread.
        cells = int(np.clip(200 * math.sqrt(self.n_), 2048, 2**18))
        collector = Collector("statistic", job.paths)
        for path, (values, weights) in enumerate(self._discretise(limits, cells)):
            collector.add(target.f(values, weights))
            job.report(path)
        return collector.part()

    def _evaluate(self, target: Target, plan: Plan, limits: Array) -> Array:
        """The plan's numbers under each row of `limits`."""
        if isinstance(target, _MomentsOf):
            return limits[:, : plan.width].copy()
        with np.errstate(all="ignore"):
            family, arguments = self._limit_law(limits[:, :1], limits[:, 1:])
            moments = {"mean": family.mean, "variance": family.var}
            curves = {"cdf": family.cdf, "quantile": family.ppf}
            return np.hstack(
                [
                    curves[kind](points, *arguments) if points else moments[kind](*arguments)
                    for kind, _, points in plan.readings
                ]
            )

    def _gaussian(self, targets: list[Target], job: Job) -> Answer:
        if self._discrete and any(isinstance(target, Quantile) for target in targets):
            raise ValueError(
                "method='gaussian' needs a smooth target, and a quantile of counts jumps; use "
                "method='auto'"
            )
        plans = [
            target._plan(self._schema()) for target in _populations.without_statistics(targets)
        ]
        out = _populations.room(plans, job)
        centre, spread = np.array(_core.conjugate.outlook(self._named())).T
        shifts = _SLOPE_STEP * np.diag(spread)
        limits = np.vstack([centre, centre + shifts, centre - shifts])
        pairs = zip(targets, plans, strict=True)
        values = np.hstack([self._evaluate(target, plan, limits) for target, plan in pairs])
        factor = (values[1:3] - values[3:]).T / (2 * _SLOPE_STEP)
        return Answer(_populations.normal_parts(plans, values[0], factor, out, job), "gaussian")

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        out = allocate((job.paths, steps), "ask for fewer paths or steps")
        _core.conjugate.simulate(self._named(), steps, out, job.run())
        if not np.isfinite(out).all():
            raise ValueError("some futures overflow under so vague a prior; fit data or narrow it")
        return out

    def _settings(self) -> dict[str, Any]:
        return dict(self._prior)

    def _dump(self) -> dict[str, Any]:
        return {**self._state._asdict(), "sample": self._state.sample.dump()}

    def _load(self, state: dict[str, Any]) -> State:
        return State(state["hyperparameters"], state["log_evidence"], Sample.load(state["sample"]))
