"""The reinforced Hoppe urn process."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core, _inputs
from finetti._arguments import show
from finetti._engine import PLAIN_RUN, Job, allocate, stacked
from finetti._markov import _cap, _classes, _guess
from finetti._markov._chain import BaseChain, Drawing
from finetti._markov._guess import Guess
from finetti._markov._tally import PAD, Rows, Tally, declared, keys_of
from finetti._markov._targets import Question, TransitionMatrix
from finetti._predictive import Predictive
from finetti._rule import Request
from finetti._targets import Target
from finetti._types import Array, Indices, Labels, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

_HIGHEST_ORDER = 32
# Matrices with more entries are drawn only in part where that serves, and never past the limit.
_MANY_ENTRIES, _MOST_ENTRIES = 2**18, 2**24
_THINNED = (
    "Transitions that were never seen are drawn by an approximation with their exact means and "
    "covariances."
)


class Urns(NamedTuple):
    """The process as the core takes it. Each node is one value of the hyperparameters."""

    order: int
    contexts: Indices
    counts: Rows
    kind: str
    bases: Rows
    # An urn's concentration is its last state's factor times its node's.
    factors: Array
    concentrations: Array
    weights: Array
    thinned: bool = False
    only: list[int] | None = None

    def sharpened(self, factor: float) -> "Urns":
        """With `factor` times the balls, at the likeliest node."""
        return self._replace(
            counts=self.counts.times(factor),
            bases=self.bases.times(factor) if self.kind == "learned" else self.bases,
            concentrations=self.concentrations * factor,
            weights=1.0 * (self.weights == self.weights.max()),
        )


class _Learned(NamedTuple):
    urns: Urns
    # Every urn that has been used, with those of a sequence's opening steps.
    keys: Indices
    counts: Rows
    log_evidence: float


class HoppeChain(BaseChain):
    """A Markov chain with unknown transitions: each state has a Hoppe urn of its successors.

    After n visits to x, of which t were followed by y, the next state is y with chance
    (a·q(y) + t) / (a + n), where a is the concentration and q the base of x. The rows of the
    limiting matrix are independent Dirichlet laws. With no target, `posterior` gives the
    `TransitionMatrix`, and `Statistic(f)` calls `f(states, matrix)`.

    Args:
        concentration: How many transitions the base is worth in each urn: a number, or one for each
            state. None learns a shared one.
        base: The guess at the next state. One law for all urns is "uniform", weights in a list or
            dict, or a SciPy distribution on whole numbers. A law for each state is a matrix, given
            as `counts=` are, or a NetworkX graph. Its zeros stay zero. None learns a shared one.
        order: How many of the latest states choose the urn.
        states: The labels of the states, in order. By default they are those of `base` or
            `concentration`, where a list numbers them from zero, or else those that the data show.
    """

    def __init__(
        self,
        concentration: object = None,
        base: object = None,
        order: int = 1,
        *,
        states: object = None,
    ) -> None:
        self._order = _arguments.whole("order", order, 1, _HIGHEST_ORDER)
        self._guess = guess = Guess(base, declared(states))
        labels, self._concentration = _guess.concentrations(concentration, guess.states)
        self._implied = guess.implied
        self._fix_states(labels)
        super().__init__()

    @property
    def order(self) -> int:
        return self._order

    @property
    def concentration_(self) -> Any:
        """The given concentration, or the posterior median of a learned one."""
        if self._concentration is not None:
            return np.copy(self._concentration)[()]
        urns = self._model()
        order = np.argsort(urns.concentrations)
        weights, logs = urns.weights[order], np.log(urns.concentrations[order])
        return float(np.exp(np.interp(0.5, weights.cumsum() - weights / 2, logs)))

    @property
    def base_(self) -> Array:
        """The given base as chances, or the posterior mean of a learned one."""
        urns, count = self._model(), len(self.states_)
        if urns.kind == "per_state":
            rows = allocate((count, count), "read single rows from predictive")
            return np.stack([urns.bases.dense(state, count) for state in range(count)], out=rows)
        return np.asarray(urns.weights @ self._bases(0))

    def log_evidence(self) -> float:
        """The log probability of the data, given the first state of each sequence.

        A sequence's opening steps have urns of their own, so all orders explain the same
        observations, and the difference between two evidences is a log Bayes factor.
        """
        return self._learned().log_evidence if self.n_ else 0.0

    def successors(
        self,
        count: int,
        *,
        paths: int = 1,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> NDArray[Any]:
        """The states that will follow the next `count` visits to each state, or each run of states.

        The shape is (paths, states ** order, count). Each row is exchangeable.
        """
        rule, count = self._snapshot(), _arguments.whole("count", count, 1)
        space, urns = rule._space(), rule._model()
        space.check_rows()

        def draw(job: Job) -> NDArray[Any]:
            codes = allocate((job.paths, space.rows * count), "ask for fewer").view(np.int64)
            _core.markov.chain_successors(urns, codes, job.run())
            return codes.reshape(job.paths, space.rows, count)

        with Job(_arguments.whole("paths", paths, 1), rng, threads, progress, executor) as job:
            return np.asarray(_inputs.label_array(space.labels)[stacked(job.spread(draw))])

    def _check(self, tally: Tally) -> None:
        if self._guess.learned or not len(tally.cells):
            return
        impossible = self._guess.chances(tally.labels, tally.cells[:, -2:]) == 0
        if impossible.any():
            source, sink = (show(tally.labels[at]) for at in tally.cells[impossible.argmax(), -2:])
            raise ValueError(
                f"the data move from {source} to {sink}, which base rules out; give it some weight"
            )

    def _learned(self) -> _Learned:
        return self._state.derived("urns", self._learn_urns)

    def _learn_urns(self) -> _Learned:
        labels, guess, given = self._space().labels, self._guess, self._concentration
        _, cells, values = self._tally()
        keys = keys_of(cells[:, :-1], len(labels))
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        counts, contexts = (
            Rows(np.append(firsts, len(keys)), cells[:, -1], values),
            cells[firsts, :-1],
        )
        factors = np.full(len(labels), 1.0 if given is None else given)
        concentrations, weights, shapes, log_evidence = _core.markov.chain_learn(
            counts,
            len(labels),
            None if guess.learned else guess.chances(labels, cells[:, -2:]),
            None if given is None else factors[contexts[:, -1]],
            PLAIN_RUN,
        )
        if guess.learned and given is None:
            base = weights @ shapes.reshape(len(weights), -1)
            most = _cap.largest_concentration(self._pairs(), base / base.sum())
            concentrations = concentrations.clip(max=most)
        kind = "learned" if guess.learned else "shared" if guess.table is None else "per_state"
        bases = Rows.full(shapes.reshape(-1, len(labels))) if guess.learned else guess.rows(labels)
        # The urns of opening steps sort first, and no future returns to them.
        skipped = np.count_nonzero(contexts[:, 0] == PAD)
        offset = counts.starts[skipped]
        later = Rows(counts.starts[skipped:] - offset, counts.columns[offset:], values[offset:])
        rows = contexts[skipped:] @ len(labels) ** np.arange(self._order)[::-1]
        urns = Urns(self._order, rows, later, kind, bases, factors, concentrations, weights)
        return _Learned(urns, keys[firsts], counts, log_evidence)

    def _model(self) -> Urns:
        return self._learned().urns

    def _bases(self, state: int) -> Array:
        """The mean base of a state's urn at each node."""
        urns, count = self._model(), len(self.states_)
        if urns.kind == "learned":
            shapes = urns.bases.values.reshape(-1, count)
            return np.asarray(shapes / shapes.sum(axis=1, keepdims=True))
        base = urns.bases.dense(state if urns.kind == "per_state" else 0, count)
        return np.broadcast_to(base, (len(urns.weights), count))

    def _next(self, run: Labels) -> Array:
        (urns, keys, counts, _), space = self._learned(), self._space()
        context = [PAD] * (self._order - len(run)) + [space.positions[label] for label in run]
        key = keys_of(np.array([context]), len(space.labels))[0]
        seen, row = np.zeros(len(space.labels)), int(np.searchsorted(keys, key))
        if key in keys[row : row + 1]:
            seen = counts.dense(row, len(seen))
        black = urns.concentrations * urns.factors[context[-1]]
        scales = urns.weights / (black + seen.sum())
        return np.asarray(scales.sum() * seen + (scales * black) @ self._bases(context[-1]))

    def _forecast(self) -> Predictive:
        law = super()._forecast()
        # Each fit approximates a learned base anew, so only simulated paths share one law.
        law.exact = not self._guess.learned
        return law

    def _moves(self) -> Indices | None:
        return None if self._guess.table is None else self._guess.table.cells

    def _drawing(
        self, targets: list[Target], questions: list[Question], request: Request
    ) -> Drawing:
        space, urns, moves = self._space(), self._model(), self._moves()
        width = len(urns.bases.values) / (len(urns.bases.starts) - 1)
        entries = width * space.rows
        rows_alone = all(
            isinstance(each, TransitionMatrix) and each.start is not None for each in targets
        )
        if entries > _MANY_ENTRIES and rows_alone and request.horizon is None:
            only = np.unique(np.concatenate([each.reading.rows for each in questions]))
            for question in questions:
                question.reading.rows[:] = np.searchsorted(only, question.reading.rows)
            _check_entries(width * len(only))
            return Drawing(urns._replace(only=only.tolist()), asked=only.tobytes())
        space.check_rows()
        places = None
        if moves is not None and self._order == 1:
            places = self._state.derived("places", lambda: _classes.places(moves, space.rows))
        if request.horizon is not None:
            return Drawing(urns, places)
        sparse = entries > max(_MANY_ENTRIES, 8 * len(urns.counts.values) + 64 * space.rows)
        summaries = all(question.reading.kind != "transitions" for question in questions)
        if sparse and summaries and moves is None and request.method != "exact":
            return Drawing(urns._replace(thinned=True), None, "approximate", notes=(_THINNED,))
        _check_entries(entries)
        return Drawing(urns, places)

    def _settings(self) -> dict[str, Any]:
        return {
            "concentration": np.asarray(self._concentration).tolist(),
            "base": self._guess.dump(),
            "order": self._order,
            "states": self._fixed and self._fixed.labels,
        }

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {**settings, "base": Guess.load(settings["base"])}

    def _shown_settings(self) -> dict[str, str]:
        shown = super()._shown_settings()
        return shown | ({"base": repr(self._guess.law)} if self._guess.law else {})


def _check_entries(entries: float) -> None:
    if entries > _MOST_ENTRIES:
        raise MemoryError(
            f"each drawn matrix would have {entries:,.0f} entries, and the limit is "
            f"{_MOST_ENTRIES:,}; give a sparse base=, or with method='auto' ask for Stationary, "
            "PassageTime or Timescales, or for TransitionMatrix(start) alone"
        )
