"""What every rule shares: the verbs, their argument checks, and pickling."""

import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from numpy.typing import NDArray

from finetti import _arguments, _storage
from finetti._arguments import show
from finetti._engine import Job, stacked
from finetti._posterior import ConvergenceWarning, Lineage, Part, Posterior, Source, _convergence
from finetti._targets import Statistic, Target
from finetti._types import Method, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

State = TypeVar("State")
T = TypeVar("T")

_METHODS = ("auto", "exact", "simulate", "gaussian")
_LONGEST_HORIZON = 1e12


class Request(NamedTuple):
    """The checked arguments of `posterior`."""

    job: Job
    horizon: int | None
    future_only: bool
    method: Method
    # A longer horizon, if these paths must be the beginnings of that one's.
    reach: int | None = None

    @property
    def with_data(self) -> bool:
        """Whether the observations themselves are part of the population."""
        return self.horizon is not None and not self.future_only


class Answer(NamedTuple):
    """One part for each target."""

    parts: list[Part]
    method: str
    # Set where the draws depend on which targets were asked for together.
    asked: Hashable = None
    notes: tuple[str, ...] = ()
    # If Markov chains made the draws, how many. Draw i is from chain i mod `chains`.
    chains: int = 0


class BaseRule(ABC, Generic[State]):
    """A rule holds its settings and one immutable state, which each fit replaces whole."""

    # Why the checks cannot count the values on its simulated paths, if they cannot.
    _incomparable = ""

    def __init__(self) -> None:
        # The token tells this fit's futures from those of any other.
        self._fit = self._start(), os.urandom(16)

    @property
    def _state(self) -> State:
        return self._fit[0]

    def _refit(self, learn: Callable[[State], State]) -> Self:
        self._fit = learn(self._start()), os.urandom(16)
        return self

    def _extend(self, learn: Callable[[State], State]) -> Self:
        while True:
            before = self._fit
            after = learn(before[0]), os.urandom(16)
            # If another thread fitted meanwhile, learn again rather than lose its data.
            if self._fit is before:
                self._fit = after
                return self

    def posterior(
        self,
        target: Target | Mapping[Any, Target] | None = None,
        *,
        draws: int = 4000,
        horizon: int | None = None,
        future_only: bool = False,
        method: Method = "auto",
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Posterior:
        """The spread of `target` over this rule's futures. Before any fit, that is its prior.

        Args:
            target: A target, a dict of them to read from the same futures, or None for the rule's
                own limit.
            draws: How many futures to draw.
            horizon: None for the infinite limit, or m for the finite population of the data and
                the next m observations.
            future_only: Leaves the data out of a finite population.
            method: "auto" draws exactly where it can and simulates otherwise. "exact" insists on
                the former. "simulate" takes every step up to `horizon`. "gaussian" is the
                predictive central limit theorem.
            rng: A seed or a NumPy Generator.
            threads: The most threads to use; all cores by default. It never changes the draws.
            executor: Any `concurrent.futures.Executor` to spread the futures over, each task on one
                thread unless `threads` says more. It never changes the draws either.
            progress: Whether to show a bar. By default, terminals and notebooks get one after
                two seconds.
        """
        draws = _arguments.whole("draws", draws, 1)
        if horizon is not None:
            horizon = _arguments.whole("horizon", horizon, 0, _LONGEST_HORIZON)
        _check_method(method, horizon, _arguments.flag("future_only", future_only))
        # A fit on another thread must not change the state halfway through.
        rule = self._snapshot()
        chosen = rule._own_limit() if target is None else target
        targets = list(chosen.values()) if isinstance(chosen, Mapping) else [chosen]
        rule._check_targets(targets)
        if horizon == 0 and (future_only or rule.n_ == 0):
            raise ValueError("horizon=0 leaves this population empty; it must be at least 1")
        with Job(draws, rng, threads, progress, executor) as job:
            answer = rule._spread(targets, Request(job, horizon, future_only, method))
        source = Source(
            rule._fit[1], job.key, (answer.method, horizon, answer.asked), answer.chains
        )
        part = answer.parts[0]
        if isinstance(chosen, Mapping):
            part = Part.joining(dict(zip(chosen, answer.parts, strict=True)))
        notes, worth = answer.notes, math.inf
        if any(map(_ignores_weights, targets, answer.parts)):
            notes += ("f gave one result on every future. Check that it uses the weights.",)
        if answer.chains:
            worth, complaint = _convergence.check(part.flat, answer.chains)
            if complaint:
                warnings.warn(complaint, ConvergenceWarning, stacklevel=2)
                notes += (complaint,)
        return Posterior._of(Lineage(part, (source,), notes, worth), answer.method)

    def simulate(
        self,
        steps: int,
        *,
        paths: int = 1,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> NDArray[Any]:
        """The next `steps` observations of each path, with shape (paths, steps, ...)."""
        steps = _arguments.whole("steps", steps, 1)
        with Job(_arguments.whole("paths", paths, 1), rng, threads, progress, executor) as job:
            return self._snapshot()._spread_paths(steps, job)

    @property
    @abstractmethod
    def n_(self) -> int:
        """The number of observations seen."""

    @abstractmethod
    def predictive(self, *args: Any, **options: Any) -> Any:
        """The law of the next observation."""

    @abstractmethod
    def log_evidence(self) -> float:
        """The log probability of the data: the sum of the one-step-ahead log predictions."""

    @abstractmethod
    def _start(self) -> State:
        """The state before any data."""

    @abstractmethod
    def _own_limit(self) -> Target | Mapping[Any, Target]: ...

    @abstractmethod
    def _applicable(self) -> tuple[type[Target], ...]: ...

    @abstractmethod
    def _answer(self, targets: list[Target], request: Request) -> Answer: ...

    @abstractmethod
    def _simulate(self, steps: int, job: Job) -> NDArray[Any]: ...

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The constructor's arguments, as values that `_storage` takes."""

    @abstractmethod
    def _dump(self) -> dict[str, Any]:
        """The state, as values that `_storage` takes."""

    @abstractmethod
    def _load(self, state: dict[str, Any]) -> State: ...

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Undoes whatever `_settings` did to make the arguments plain."""
        return settings

    def _sliced(self) -> bool:
        """Whether an executor may take any slice of the paths. If not, the rule spreads the job."""
        return True

    def _slices(self, job: Job, task: Callable[[Job], T]) -> list[T]:
        return job.spread(task) if self._sliced() else [task(job)]

    def _spread(self, targets: list[Target], request: Request) -> Answer:
        if request.method == "gaussian":
            return self._answer(targets, request)
        settings = request[1:]
        first, *rest = self._slices(
            request.job, lambda job: self._answer(targets, Request(job, *settings))
        )
        if not rest:
            return first
        slices = zip(*(answer.parts for answer in (first, *rest)), strict=True)
        return first._replace(parts=[Part.stacking(each) for each in slices])

    def _spread_paths(self, steps: int, job: Job) -> NDArray[Any]:
        return stacked(self._slices(job, lambda part: self._simulate(steps, part)))

    def _forecast(self) -> Any:
        """The law of what `simulate` would give next, for the checks."""
        return self.predictive()

    def _continued(self: Any, *data: Any) -> Any:
        """`partial_fit` of what comes next on the same path."""
        return self.partial_fit(*data)

    def _examined(self) -> Self:
        """A copy for the checks, in which `_continued` takes the steps that `simulate` would."""
        return self._snapshot()

    def _snapshot(self) -> Self:
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        return copy

    def _check_targets(self, targets: list[Any]) -> None:
        if not targets:
            raise ValueError("target must not be an empty dict")
        applicable = self._applicable()
        for target in targets:
            if not isinstance(target, applicable):
                names = ", ".join(f"{kind.__name__}(...)" for kind in applicable)
                if isinstance(target, Target):
                    problem = (
                        f"{type(target).__name__} does not apply to this {type(self).__name__}"
                    )
                else:
                    problem = f"target must be a target or a dict of them, got {show(target)}"
                raise TypeError(f"{problem}; the targets that apply are {names}")

    def __getstate__(self) -> dict[str, Any]:
        rule = self._snapshot()
        return _storage.store(settings=rule._settings(), state=rule._dump(), fit=rule._fit[1])

    def __setstate__(self, stored: dict[str, Any]) -> None:
        stored = _storage.restore(stored)
        self._restore(stored["settings"])
        self._fit = self._load(stored["state"]), stored["fit"]

    def _restore(self, settings: dict[str, Any]) -> None:
        type(self).__init__(self, **self._arguments_from(settings))

    def _shown_settings(self) -> dict[str, str]:
        return {name: show(value) for name, value in self._settings().items()}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self._shown_settings().items())
        fitted = f" fitted to n={self.n_:,}" if self.n_ else ""
        return f"<{type(self).__name__}({settings}){fitted}>"


def _ignores_weights(target: Target, part: Part) -> bool:
    draws = part.draws
    return isinstance(target, Statistic) and len(draws) > 1 and bool((draws == draws[0]).all())


def _check_method(method: object, horizon: int | None, future_only: bool) -> None:
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(
            f"method must be one of {_arguments.listing(_METHODS)}, got {show(method)}"
        )
    if horizon is None and method == "simulate":
        raise ValueError(
            "method='simulate' takes every step, so it needs horizon=; for the infinite limit use "
            "method='auto'"
        )
    if horizon is None and future_only:
        raise ValueError("future_only=True needs horizon=, the number of future observations")
    if horizon is not None and method == "gaussian":
        raise ValueError(
            f"method='gaussian' describes the infinite limit, but horizon={horizon}; drop one"
        )
