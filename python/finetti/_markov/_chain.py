"""What the chains share: their data, their verbs, and the reading of targets."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _chains, _core, _inputs
from finetti._arguments import listing
from finetti._engine import PLAIN_RUN, Job, Run, allocate, batches
from finetti._markov import _classes, _history, _tally, _ties
from finetti._markov._history import Batch, History
from finetti._markov._tally import PAD, Tally
from finetti._markov._targets import (
    CHAIN_TARGETS,
    ChainTarget,
    Forecast,
    Question,
    Reading,
    Space,
    Stationary,
    Timescales,
    TransitionMatrix,
)
from finetti._posterior import Collector, Part, refuse_nan
from finetti._predictive import Categorical, Mixed, Predictive
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Atoms
from finetti._targets import Statistic, Target
from finetti._types import Array, Indices, Labels, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

_FEWER = (
    "ask for fewer draws, or for fewer numbers, as with Stationary(state), PassageTime(to, start), "
    "TransitionMatrix(start) or Timescales(k)"
)
_FORECAST_DRAWS, _FORECAST_NUMBERS = 4000, 2**24
# With every ball this many times over, a drawn matrix is as good as the mean one.
_SHARPNESS = 1e4

# Has the core fill an array from a model.
_Draw: TypeAlias = Callable[[Any, Array, Run], None]


class Drawing(NamedTuple):
    """How the core draws a chain's futures."""

    model: Any
    places: Indices | None = None
    method: str = "exact"
    # Set where the draws depend on what was asked for.
    asked: Hashable = None
    notes: tuple[str, ...] = ()


class BaseChain(BaseRule[History]):
    _order = 1
    # The states if they are fixed, and otherwise some that exist whatever the data.
    _fixed: Space | None = None
    _implied: Labels = ()

    def fit(
        self,
        sequence: object = None,
        *,
        sequences: object = None,
        counts: object = None,
        start: object = None,
    ) -> Self:
        """Starts afresh from one of three forms of data.

        Args:
            sequence: The states of one path, as any hashable labels. A string is its characters.
            sequences: Several paths. No transition is counted from one to the next.
            counts: How often each state followed each: an array, a SciPy sparse matrix, a labelled
                frame, `{(from, to): count}` or `{from: {to: count}}`.
            start: The state at which the path behind the `counts` began.
        """
        return self._refit(lambda old: self._learn(old, sequence, sequences, counts, start, False))

    def partial_fit(
        self,
        sequence: object = None,
        *,
        sequences: object = None,
        counts: object = None,
        start: object = None,
        continues: bool = False,
    ) -> Self:
        """Adds data, given as for `fit`. They begin a new path, unless it `continues` the last."""
        joins = _arguments.flag("continues", continues)
        return self._extend(lambda old: self._learn(old, sequence, sequences, counts, start, joins))

    def simulate(
        self,
        steps: int,
        *,
        paths: int = 1,
        start: object = None,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> NDArray[Any]:
        """The next `steps` states of each path, with shape (paths, steps).

        Paths leave from `start`, or else from where the data ended, or else from the first state.
        """
        rule = self if start is None else self._standing(self._space().run("start", start))
        return BaseRule.simulate(
            rule, steps, paths=paths, rng=rng, threads=threads, executor=executor, progress=progress
        )

    def predictive(self, start: object = None, *, steps: int = 1, rng: Rng = 0) -> Predictive:
        """The law of the state `steps` after `start`, or else after the end of the data.

        Where that has no closed form, it is the mean of the draws of `Forecast` from `rng`, and its
        `exact` is False.
        """
        rule, steps = self._snapshot(), _arguments.whole("steps", steps, 1)
        space = rule._space()
        run = rule._known_end() if start is None else space.run("start", start)
        weights = rule._next(run) if steps == 1 else None
        exact = weights is not None
        if weights is None:
            draws = min(_FORECAST_DRAWS, max(100, _FORECAST_NUMBERS // len(space.labels)))
            weights = rule._standing(run).posterior(Forecast(steps), draws=draws, rng=rng).mean
        law: Predictive = Categorical(space.labels, weights)
        if _inputs.numeric(space.labels):
            values = np.array(space.labels, dtype=np.float64)[weights > 0, None]
            law = Mixed(Atoms(*Atoms(values, weights[weights > 0]).distinct()))
        law.exact = exact
        return law

    @property
    def n_(self) -> int:
        """The number of transitions seen."""
        return self._state.size

    @property
    def states_(self) -> Labels:
        """The states, in the order of every axis."""
        return self._tally().labels

    @property
    def counts_(self) -> Array:
        """How often each state followed each state, or each run of `order` states."""
        labels, cells, values = self._tally()
        counts = allocate((len(labels),) * (self._order + 1), "read single rows from predictive")
        counts.fill(0)
        whole = cells[:, 0] != PAD
        counts[tuple(cells[whole].T)] = values[whole]
        return counts.reshape(len(labels) ** self._order, len(labels))

    @abstractmethod
    def _check(self, tally: Tally) -> None:
        """Raises if new data are impossible under this rule."""

    @abstractmethod
    def _next(self, run: Labels) -> Array | None:
        """Weights for the state after `run`, if they have a closed form."""

    @abstractmethod
    def _model(self) -> Any:
        """The process as the core takes it."""

    @abstractmethod
    def _drawing(
        self, targets: list[Target], questions: list[Question], request: Request
    ) -> Drawing:
        """How to draw what the `questions` ask. There is one for each target."""

    @abstractmethod
    def _moves(self) -> Indices | None:
        """The pairs of states that can follow each other, unless all rows allow the same."""

    def _samplers(self) -> int:
        """How many Markov chains it takes to draw from the posterior."""
        return 0

    def _fix_states(self, states: Labels | None) -> None:
        if states is not None:
            _tally.check_size(len(states), self._order)
            self._fixed = Space(states, self._order)

    def _start(self) -> History:
        return History((_history.empty(self._order),))

    def _learn(
        self, old: History, sequence: Any, sequences: Any, counts: Any, start: Any, continues: bool
    ) -> History:
        if sum(each is not None for each in (sequence, sequences, counts)) != 1:
            raise TypeError("fit takes exactly one of a sequence, sequences= and counts=")
        if start is not None and counts is None:
            raise TypeError("start= goes with counts=; a sequence shows its own start")
        if continues and counts is not None:
            raise TypeError("continues=True goes with a sequence; give counts= their start=")
        if continues and old.size and not old.recent:
            raise ValueError("continues=True needs the last state, which the counts do not show")
        before = old.recent if continues else ()
        if sequence is not None:
            batch = _history.of_sequence(sequence, self._order, before)
        elif sequences is not None:
            batch = _history.of_sequences(sequences, self._order, before)
        else:
            batch = self._counted(old, counts, start)
        tally, fixed = batch.tally, self._fixed
        self._check(tally.among("the data", fixed.labels, fixed.positions) if fixed else tally)
        return old.plus(batch)

    def _counted(self, old: History, counts: Any, start: Any) -> Batch:
        known = self._fixed.labels if self._fixed else None
        tally = _tally.read("counts", counts, known, self._order)
        earlier = _tally.labels_in(old.chunks)
        unlabelled = hasattr(counts, "tocoo") or isinstance(counts, list | tuple | np.ndarray)
        if unlabelled and not set(earlier) <= set(tally.labels):
            tally = _tally.read("counts", counts, _inputs.ordered(earlier), self._order)
        run = () if start is None else Space(tally.labels, self._order).run("start", start)
        return _history.of_counts(tally, run)

    def _tally(self) -> Tally:
        chunks = self._state.chunks

        def merge() -> Tally:
            if self._fixed:
                return _tally.merged(chunks, self._fixed.labels)
            labels = dict.fromkeys(self._implied + _tally.labels_in(chunks))
            return _tally.merged(chunks, _inputs.ordered(labels))

        return self._state.derived("tally", merge)

    def _pairs(self) -> Tally:
        """How often each state followed each, whatever came before."""
        labels, cells, values = self._tally()
        return self._state.derived("pairs", Tally(labels, cells[:, -2:], values).summed)

    def _space(self) -> Space:
        if not self.states_:
            raise ValueError(f"this {type(self).__name__} has no states; fit it, or pass states=")
        return self._fixed or self._state.derived("space", lambda: Space(self.states_, self._order))

    def _end(self) -> Labels:
        return self._state.recent or self._space().labels[:1] * self._order

    def _known_end(self) -> Labels:
        if self.n_ and not self._state.recent:
            raise ValueError("the counts do not show where the chain stands; name a start")
        return self._end()

    def _row(self, run: Labels) -> int:
        if len(run) < self._order:
            raise ValueError(
                f"a chain of order {self._order} goes on from {self._order} states, but the last "
                f"sequence is only {listing(run)}; pass start="
            )
        return self._space().row(run)

    def _standing(self, run: Labels) -> Self:
        rule = self._snapshot()
        rule._fit = replace(rule._state, recent=run), rule._fit[1]
        return rule

    def _forecast(self) -> Predictive:
        return self._standing(self._end()).predictive()

    def _continued(self, *data: Any) -> Self:
        if not self.states_:
            return self.partial_fit(*data)
        return self._standing(self._end()).partial_fit(*data, continues=True)

    def _own_limit(self) -> Target:
        return TransitionMatrix()

    def _applicable(self) -> tuple[type[Target], ...]:
        return (*CHAIN_TARGETS, Statistic)

    def _sliced(self) -> bool:
        return not self._samplers()

    def _spread(self, targets: list[Target], request: Request) -> Answer:
        answer = super()._spread(targets, request)
        for index, target in enumerate(targets):
            if not isinstance(target, Timescales) or request.horizon is not None:
                continue
            part, widen = answer.parts[index], request.method != "exact"
            draws, modes = _ties.widened(part.draws, self._central_timescales(target, request))
            if modes:
                answer = answer._replace(notes=(*answer.notes, _ties.note(modes, widen)))
            if modes and widen:
                answer.parts[index] = replace(part, draws=draws)
                answer = answer._replace(method="approximate")
        return answer

    def _central_timescales(self, target: Timescales, request: Request) -> Array:
        """Those of the mean matrix, and the next one unless it is lost among many like it."""
        question = target._ask(self._space(), lambda: 0)
        drawing, out = self._drawing([target], [question], request), np.zeros((1, target.k + 1))
        for count in target.k + 1, target.k:
            readings = [question.reading._replace(numbers=[count])]
            with suppress(ValueError):
                model = drawing.model.sharpened(_SHARPNESS)
                _read(readings, drawing.places, None, model, out[:, :count], PLAIN_RUN)
                break
        return np.asarray(out[0])

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        job, space, limit = request.job, self._space(), request.horizon is None
        self._check_method(request)
        questions = [
            (target if isinstance(target, ChainTarget) else TransitionMatrix())._ask(
                space, lambda: self._row(self._known_end())
            )
            for target in targets
        ]
        # A sampler's draws cannot be made again in batches, so its matrices are all kept.
        batched = [isinstance(each, Statistic) and not self._samplers() for each in targets]
        kept = [each for each, later in zip(questions, batched, strict=True) if not later]
        widths = [math.prod(question.layout.shape) for question in kept]
        out = allocate((job.paths, sum(widths)), _FEWER)
        notes = self._judge_classes(targets) if limit else ()
        drawing = self._drawing(targets, questions, request)
        horizon = None
        if request.horizon is not None:
            literal = request.method == "simulate"
            horizon = self._row(self._end()), request.horizon, request.with_data, literal

        def reader(readings: list[Reading]) -> _Draw:
            return partial(_read, readings, drawing.places, horizon)

        if kept:
            self._fill(reader([each.reading for each in kept]), drawing.model, out, job)
        blocks, parts = iter(np.split(out, np.cumsum(widths)[:-1], axis=1)), []
        for target, (layout, reading), later in zip(targets, questions, batched, strict=True):
            if isinstance(target, Statistic):
                size = math.prod(layout.shape)
                source = _in_batches(reader([reading]), drawing.model, size, job)
                parts.append(self._statistic(target, source if later else next(blocks), job))
            else:
                parts.append(Part(next(blocks).reshape(job.paths, *layout.shape), layout))
                refuse_nan(parts[-1].draws, f"the {layout.name} is undefined")
        method = "mcmc" if self._samplers() else drawing.method if limit else "simulate"
        return Answer(parts, method, drawing.asked, drawing.notes + notes, self._samplers())

    def _check_method(self, request: Request) -> None:
        if request.method == "gaussian":
            raise ValueError(
                "method='gaussian' needs predictions that are a martingale, and a chain's change "
                "with its state; use method='auto'"
            )
        if request.method == "exact" and (request.horizon is not None or self._samplers()):
            raise ValueError(
                "method='exact' needs a closed form, which a chain has neither at a horizon nor "
                "for a ReversibleChain of several sequences; use method='auto'"
            )

    def _judge_classes(self, targets: list[Target]) -> tuple[str, ...]:
        """Refuses a stationary law that is not unique, and notes one that the prior decides."""
        if all(isinstance(each, TransitionMatrix | Forecast | Statistic) for each in targets):
            return ()
        moves, tally = self._moves(), self._tally()

        def closed(name: str, pairs: Indices) -> str:
            return self._state.derived(name, lambda: _classes.several_closed(pairs, tally.labels))

        if moves is not None and (classes := closed("possible classes", moves)):
            if any(isinstance(target, Stationary) for target in targets):
                raise ValueError(
                    f"the chain is reducible, with {classes}, so it has no single stationary law; "
                    "fit each class on its own, or ask for Absorption(into)"
                )
            return ()
        classes = closed("seen classes", self._pairs().cells)
        note = f"The data never leave {classes}, so moves among those come from the prior alone."
        return (note,) if classes else ()

    def _statistic(self, target: Statistic, matrices: Any, job: Job) -> Part:
        if target.column is not None:
            raise ValueError("a chain has no columns; leave column= out of Statistic")
        labels = _inputs.label_array(self.states_)
        labels.flags.writeable = False
        collector = Collector("statistic", job.paths)
        for matrix in matrices:
            collector.add(target.f(labels, matrix.reshape(-1, len(labels))))
        return collector.part()

    def _fill(self, draw: _Draw, model: Any, out: Array, job: Job) -> None:
        if not self._samplers():
            return draw(model, out, job.run())

        def kernel(states: list[Any], _: object, out: Array, run: Run) -> list[Any]:
            draw(model._replace(chains=len(states)), out, run)
            return states

        _chains.advance(kernel, [{}] * self._samplers(), _chains.Pace(), out, job.run(), job)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        labels, row = _inputs.label_array(self._space().labels), self._row(self._end())
        # The core writes whole-number labels itself, which saves a pass over the result.
        direct = labels.dtype == np.int64
        numbers = labels if direct else np.arange(len(labels))
        out = allocate((job.paths, steps), "ask for fewer paths or steps")
        self._fill(partial(_walk, row, numbers), self._model(), out, job)
        return out.view(np.int64) if direct else labels[out.view(np.int64)]

    def _dump(self) -> dict[str, Any]:
        history = self._state
        return {"tally": self._tally().dump(), "starts": history.starts, "recent": history.recent}

    def _load(self, state: dict[str, Any]) -> History:
        return History((Tally.load(state["tally"]),), state["starts"], state["recent"])


def _read(
    readings: list[Reading], places: Indices | None, horizon: Any, model: Any, out: Array, run: Run
) -> None:
    _core.markov.chain_read(model, readings, places, horizon, out, run)


def _walk(row: int, labels: Indices, model: Any, out: Array, run: Run) -> None:
    _core.markov.chain_simulate(model, row, labels, out.view(np.int64), run)


def _in_batches(draw: _Draw, model: Any, size: int, job: Job) -> Any:
    """Each path's numbers. A future depends on its seed alone, so these are the same futures."""
    for first, last in batches(0, job.paths, size):
        out = allocate((last - first, size), _FEWER)
        draw(model, out, job.run(first))
        yield from out
        job.report(last)
