"""A rule that a user writes in NumPy."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _inputs, _populations
from finetti._arguments import show
from finetti._custom import _limit, _next, _states, _updates
from finetti._custom._paths import MOST_HELD, Paths, blocks, needs_values
from finetti._engine import Job, allocate, stacked
from finetti._posterior import Part
from finetti._predictive import Predictive, log_chance
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Sample
from finetti._targets import COLUMN_TARGETS, TABLE_TARGETS, Parameters, Schema, Target
from finetti._types import Array

# The paths that vouch for a martingale begin after this many observations.
_BEFORE_THE_PILOT = 32


class _Fit(NamedTuple):
    # That of one path.
    state: Any
    sample: Sample
    # One draw, which shows the shape and the type of an observation.
    example: NDArray[Any]


class Rule(BaseRule[_Fit]):
    """Subclass this with `start`, `draw` and `update` to get all the verbs and the urn targets.

    A state is an array, or a tuple or a dict of arrays. Except in `start`, each array has a first
    axis of paths, and `n` is the number of observations before the next one. An observation is a
    number or a row of numbers. With no target, `posterior` gives the `estimate`.

    Attributes:
        paths_per_block: How many paths each call of `draw` gets, at most. A block is what an
            executor's worker takes, and changing it changes the draws.
    """

    paths_per_block = 4096

    def __init__(self) -> None:
        """A subclass may set what it likes, and need not call this."""

    @abstractmethod
    def start(self) -> Any:
        """The state of one path before any data, with no axis of paths."""

    @abstractmethod
    def draw(self, state: Any, n: int, rng: "np.random.Generator") -> Any:
        """The next observation of each path, from `rng` alone. It must not change the state."""

    @abstractmethod
    def update(self, state: Any, x: Any, n: int) -> Any:
        """The state after each path has seen its entry of `x`. It may overwrite the old one."""

    def estimate(self, state: Any, n: int) -> Any:
        """The numbers that settle on a limit: the state itself, unless you override this."""
        return state

    def law(self, state: Any, n: int) -> Any:
        """Optionally, the law that `draw` follows, for a rule whose observations are numbers.

        Return a SciPy distribution with parameters for each path, or a row of the probabilities of
        0, 1, 2, ... for each path. It gives `log_evidence`, and makes `predictive`, the checks and
        the limit's targets exact and far faster.
        """

    def fit(self, x: object) -> Self:
        """Starts afresh from the observations `x`, in order."""
        return self._refit(lambda fit: self._learn(fit, x))

    def partial_fit(self, x: object) -> Self:
        """Adds the observations that came next."""
        return self._extend(lambda fit: self._learn(fit, x))

    @property
    def n_(self) -> int:
        return self._state.sample.size

    @property
    def state_(self) -> Any:
        """The state after the data, in the form of `start`'s."""
        return _states.each(lambda array: array[0].copy(), self._state.state)

    def predictive(self) -> Predictive:
        """The law of the next observation. Without `law`, its cdf is that of 65,536 draws."""
        rule = self._snapshot()
        return rule._prediction(rule._state.state, rule.n_)

    def log_evidence(self) -> float:
        rule = self._snapshot()
        if rule._state.example.ndim or rule.law(rule._state.state, rule.n_) is None:
            raise ValueError(
                f"{type(self).__name__} has no evidence until it defines law(state, n)"
            )
        pairs = zip(rule._data()[:, 0], rule._replay(), strict=False)
        return float(sum(log_chance(rule._prediction(at.state, at.n), x) for x, at in pairs))

    @cached_property
    def _fit(self) -> tuple[_Fit, bytes]:  # type: ignore[override]
        # This waits for the first use, by when the subclass has set its attributes.
        return self._start(), os.urandom(16)

    def _snapshot(self) -> Self:
        copy = super()._snapshot()
        copy._fit = self._fit
        return copy

    def _start(self) -> _Fit:
        state = _states.each(lambda array: array[None].copy(), self.start())
        drawn = np.asarray(self.draw(_states.repeated(state, 3), 0, np.random.default_rng(0)))
        if drawn.shape[:1] != (3,) or drawn.ndim > 2 or drawn.dtype.kind not in "biuf":
            raise ValueError(
                "draw must return a number or a row of numbers for each path, but for 3 paths it "
                f"gave {drawn.dtype} of shape {drawn.shape}"
            )
        return _Fit(state, Sample(), np.array(drawn[0]))

    def _learn(self, fit: _Fit, x: object) -> _Fit:
        sample, added = fit.sample.plus(_inputs.table("x", x), None, fit.example.size)
        state = _states.repeated(fit.state, 1)
        for n, row in enumerate(_as_drawn(added.rows, fit.example), fit.sample.size):
            state = self.update(state, row, n)
            if n == fit.sample.size:
                _states.check(state, 1)
        _states.check(state, 1)
        return fit._replace(state=state, sample=sample)

    def _data(self) -> Array:
        return self._state.sample.in_order(self._state.example.size)

    def _paths(self, state: Any, n: int, count: int, job: Job) -> Paths:
        return Paths(self, _states.repeated(state, count), n, count, self._state.example.shape, job)

    def _replay(self) -> Iterator[Paths]:
        """One path before each observation, and after the last."""
        path = self._paths(self._start().state, 0, 1, Job(1, 0, None, False))
        for row in _as_drawn(self._data(), self._state.example):
            yield path
            path.state, path.n = self.update(path.state, row, path.n), path.n + 1
        yield path

    def _prediction(self, state: Any, n: int) -> Predictive:
        def sample(count: int, rng: "np.random.Generator") -> Array:
            job = Job(count, 0, None, False)
            sets = (self._paths(state, n, size, job) for _, size in blocks(job, self._block(0)))
            return np.concatenate([each.walk(1, rng, "values", learn=False)[0] for each in sets])

        law = None if self._state.example.ndim else self.law(_states.repeated(state, 1), n)
        return (
            _next.Sampled(sample) if law is None else _next.Exact(_next.distribution(law), sample)
        )

    def _schema(self) -> Schema:
        known: dict[int, Predictive] = {}

        def marginal(column: int) -> Predictive:
            if column not in known:
                law = self.predictive()
                known[column] = law.column(column) if isinstance(law, _next.Sampled) else law
            return known[column]

        return Schema(self._state.example.size, self._state.sample.names, marginal)

    def _own_limit(self) -> Target:
        return Parameters()

    def _applicable(self) -> tuple[type[Target], ...]:
        return (
            Parameters,
            *COLUMN_TARGETS,
            *(TABLE_TARGETS if self._state.example.size > 1 else ()),
        )

    def _block(self, held: int) -> int:
        """The paths in a block, if each holds on to so many observations."""
        most = _arguments.whole("paths_per_block", self.paths_per_block, 1, MOST_HELD)
        return max(1, min(most, MOST_HELD // max(1, held * self._state.example.size)))

    def _sliced(self) -> bool:
        return False

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        if request.method == "exact":
            raise ValueError(f"{type(self).__name__} can only be simulated; use method='auto'")
        allocate((request.job.paths, len(targets)), "ask for fewer draws")
        if request.method == "gaussian":
            return self._gaussian(_populations.without_statistics(targets), request.job)
        if request.horizon is None:
            return Answer(
                self._limits(targets, self._state.state, self.n_, request.job), "simulate"
            )
        return self._at_horizon(targets, request.horizon, request)

    def _at_horizon(self, targets: list[Target], steps: int, request: Request) -> Answer:
        schema, size = self._schema(), self._block((request.reach or steps) * needs_values(targets))
        data = self._data()[: None if request.with_data else 0]
        observed = [target for target in targets if not isinstance(target, Parameters)]
        if request.future_only and len(observed) < len(targets):
            raise ValueError("the estimate has learned from the data, so future_only cannot apply")

        def block(job: Job, start: int, count: int) -> list[Part]:
            paths = self._paths(self._state.state, self.n_, count, job)
            parts = iter(paths.observed(observed, schema, data, steps, job.generator(start), True))
            own = (
                paths.exact(each, schema) if isinstance(each, Parameters) else None
                for each in targets
            )
            return [part or next(parts) for part in own]

        slices = request.job.spread(
            lambda job: [block(job, *each) for each in blocks(job, size)], size
        )
        pieces = [piece for each in slices for piece in each]
        return Answer([Part.stacking(each) for each in zip(*pieces, strict=True)], "simulate", size)

    def _limits(self, targets: list[Target], state: Any, n: int, job: Job) -> list[Part]:
        schema, size = self._schema(), self._block(0)
        keep = "" if all(isinstance(target, Parameters) for target in targets) else "sum"

        def block(job: Job, start: int, count: int) -> tuple[list[Any], Array]:
            paths, readings, means = self._paths(state, n, count, job), [], []
            # Reading has a stream of its own, so that the paths do not depend on the targets.
            walking, reading = job.generator(start).spawn(2)
            for time in _limit.times(n):
                steps = time - paths.n
                means.append(paths.walk(steps, walking, keep).reshape(count, -1) / steps)
                readings.append(paths.readings(targets, schema, reading))
            return readings, np.array(means)

        enough = job.with_paths(max(job.paths, _limit.FEWEST_PATHS))
        slices = enough.spread(lambda job: [block(job, *each) for each in blocks(job, size)], size)
        pieces, means = zip(*(piece for each in slices for piece in each), strict=True)
        _limit.require_steady(np.concatenate(means, axis=1))
        parts = []
        for index in range(len(targets)):
            arrays = [[[half.flat for half in time[index]] for time in piece] for piece in pieces]
            layout = pieces[0][0][index][0].layout
            limits = _limit.limits(np.concatenate(arrays, axis=2), layout.name)[: job.paths]
            parts.append(Part(limits.clip(*layout.bounds).reshape(-1, *layout.shape), layout))
        return parts

    def _gaussian(self, targets: list[Target], job: Job) -> Answer:
        schema, first = self._schema(), _updates.warm_up(self.n_)
        now = self._paths(self._state.state, self.n_, 1, job)
        ends = [part for target in targets if (part := now.exact(target, schema))]
        notes: tuple[str, ...] = ()
        if len(ends) < len(targets):
            # Without a law no update can be read off, so their sum is simulated instead.
            ends = self._limits(targets, now.state, now.n, job.with_paths(self._block(0)))
            draws = np.hstack([part.flat for part in ends])
            mean = draws.mean(axis=0)
            factor = _updates.root(draws - mean)
        else:
            rows = []
            for path in self._replay():
                if path.n == min(self.n_, _BEFORE_THE_PILOT):
                    self._limits(targets, path.state, path.n, Job(1, 0, job.threads, False))
                if path.n >= first:
                    parts = (path.exact(target, schema) for target in targets)
                    rows.append(np.hstack([part.flat[0] for part in parts if part]))
            factor, decay = _updates.remaining(np.array(rows), self.n_)
            mean, notes = rows[-1], (str(decay),)
        noise, cuts = _updates.normals(job, factor), np.cumsum([p.flat.shape[1] for p in ends])[:-1]
        pieces = zip(ends, np.split(mean, cuts), np.split(factor, cuts), strict=True)
        normal = [_updates.normal_part(end.layout, own, root, noise) for end, own, root in pieces]
        return Answer(normal, "gaussian", repr(targets), notes)

    def _spread_paths(self, steps: int, job: Job) -> NDArray[Any]:
        allocate((job.paths, steps, self._state.example.size), "ask for fewer paths or steps")
        return stacked(job.spread(lambda part: self._simulate(steps, part), self._block(0)))

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        def block(start: int, count: int) -> Array:
            paths = self._paths(self._state.state, self.n_, count, job)
            return paths.walk(steps, job.generator(start), "values").swapaxes(0, 1)

        return stacked([block(*each) for each in blocks(job, self._block(0))])

    # A user's attributes and state may be anything, so a namespace keeps `_storage` out of them.
    def _settings(self) -> dict[str, Any]:
        return {"own": SimpleNamespace(**self._attributes())}

    def _restore(self, settings: dict[str, Any]) -> None:
        vars(self).update(vars(settings["own"]))

    def _dump(self) -> dict[str, Any]:
        own = SimpleNamespace(state=self._state.state)
        return {"own": own, "data": self._data(), "names": self._state.sample.names}

    def _load(self, state: dict[str, Any]) -> _Fit:
        sample, _ = Sample().plus(_inputs.Table(state["data"], state["names"]), None, None)
        return self._start()._replace(state=state["own"].state, sample=sample)

    def _shown_settings(self) -> dict[str, str]:
        return {name: show(value) for name, value in self._attributes().items()}

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fit"}


def _as_drawn(rows: Array, example: NDArray[Any]) -> NDArray[Any]:
    """Observations as `update` gets them from `draw`, each as a block of one path."""
    with np.errstate(invalid="ignore"):
        cast = rows if example.dtype.kind == "f" else rows.astype(example.dtype)
    wanted = "0 or 1" if example.dtype == bool else "whole numbers"
    _inputs.refuse("x", rows, cast != rows, f"must be {wanted}, like the rule's draws")
    return cast.reshape(len(rows), 1, *example.shape).copy()
