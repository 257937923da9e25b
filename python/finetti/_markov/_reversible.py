"""The edge-reinforced random walk."""

import warnings
from typing import Any, Self

import numpy as np

from finetti import _arguments, _core, _inputs
from finetti._arguments import LARGEST, SMALLEST, show
from finetti._engine import PLAIN_RUN
from finetti._markov import _graph, _tally
from finetti._markov._chain import BaseChain, Drawing
from finetti._markov._graph import Edges, Walk
from finetti._markov._tally import Tally, declared
from finetti._markov._targets import Question
from finetti._posterior import ConvergenceWarning
from finetti._rule import Request
from finetti._targets import Target
from finetti._types import Array, Indices, Labels

_HEAVIEST_SCORED = 1e12
# Standard errors of the log evidence. Near 1, a single particle has all the weight.
_LARGE_ERROR, _USELESS_ERROR = 0.1, 0.5


class ReversibleChain(BaseChain):
    """A chain in detailed balance: the edge-reinforced random walk of Diaconis and Rolles (2006).

    The walk takes each edge at its state with a chance in proportion to the edge's weight, which
    then grows by one; a loop's grows by two. The limit is a reversible matrix. It is drawn exactly
    for one sequence, and by Markov chains that report their effective size for several. With no
    target, `posterior` gives the `TransitionMatrix`, and `Statistic(f)` calls `f(states, matrix)`.

    Args:
        weight: The starting weight of every edge. Or a symmetric matrix of them, given as `counts=`
            are or as a NetworkX graph, whose zeros are not edges.
        graph: The edges, if `weight` is a number: "complete" (with loops), "seen" in the data, or
            a matrix or NetworkX graph. None takes the complete graph unless the evidence favours
            the edges seen, whose weight is then divided by the number of states.
        states: The labels of the states, in order. By default they are those of the graph, where a
            matrix numbers them from zero, or else those that the data show.
    """

    def __init__(
        self, weight: object = 1.0, *, graph: object = None, states: object = None
    ) -> None:
        labels = declared(states)
        self._weight, self._choice = 1.0, graph if isinstance(graph, str) else None
        self._given: Tally | None = None
        if self._choice not in (None, "complete", "seen"):
            raise ValueError(f"graph must be 'complete', 'seen' or a graph, got {show(graph)}")
        if np.isscalar(weight) or weight is None or getattr(weight, "ndim", 1) == 0:
            self._weight = _arguments.positive("weight", weight)
            if graph is not None and self._choice is None:
                self._given = _graph.undirected(_table("graph", graph, labels), self._weight)
        elif graph is None:
            self._given = _graph.with_loops(_symmetric(_table("weight", weight, labels)), 1.0)
        else:
            raise TypeError("a matrix of weights is its own graph; leave graph= out")
        self._fix_states(labels if self._given is None else self._given.labels)
        super().__init__()

    @property
    def graph_(self) -> Any:
        """The starting weights on the graph in use, as a SciPy sparse array."""
        from scipy.sparse import csr_array

        starts, columns, values = self._model().graph
        return csr_array((values, columns, starts), shape=(len(starts) - 1,) * 2, copy=True)

    def log_evidence(self) -> float:
        """The log probability of the data, given the first state of each sequence.

        Less that of a `HoppeChain`, it is the log Bayes factor for reversibility. If the default
        has chosen the edges seen, it includes their prior probability. One path has a closed form.
        For several it is a Monte Carlo estimate with a fixed seed, which aims at a standard error
        of 0.01 and warns if it is above 0.1.
        """
        rule = self._snapshot()
        if not rule.n_:
            return 0.0
        if not rule._state.starts:
            raise ValueError("the evidence depends on where the path began; fit counts with start=")
        walk = rule._walk()
        if not walk.scored.chains:
            return walk.log_evidence
        if walk.scored.graph.values.sum() > _HEAVIEST_SCORED:
            raise ValueError(
                f"the evidence of several sequences loses its digits once the weights sum to over "
                f"{_HEAVIEST_SCORED:g}; lower them"
            )
        correction, error = rule._state.derived(
            "evidence", lambda: _core.markov.chain_evidence_correction(walk.scored, PLAIN_RUN)
        )
        if not error < _USELESS_ERROR:
            raise ValueError(
                "the evidence of these sequences did not settle; merge rare states, or fit one "
                "sequence"
            )
        if error > _LARGE_ERROR:
            message = f"This log evidence has a standard error of about {error:.2g}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return walk.log_evidence + correction

    def _check(self, tally: Tally) -> None:
        if self._given is not None and (impossible := self._given.at(tally.cells) == 0).any():
            source, sink = (show(tally.labels[at]) for at in tally.cells[impossible.argmax()])
            raise ValueError(
                f"the data move from {source} to {sink}, but the graph has no such edge"
            )

    def _walk(self) -> Walk:
        return self._state.derived("walk", self._lay_walk)

    def _lay_walk(self) -> Walk:
        space, counts = self._space(), self._tally()
        begun = [space.positions[label] for label in self._state.starts]
        if self._given is not None:
            return _graph.walk_on(self._given, counts, begun)
        if self._choice == "seen":
            return _graph.walk_on(_graph.undirected(counts, self._weight), counts, begun)
        if self._choice == "complete":
            return _graph.walk_on(_graph.complete(space.labels, self._weight), counts, begun)
        return _graph.chosen(counts, self._weight, begun)

    def _model(self) -> Edges:
        return self._walk().edges

    def _samplers(self) -> int:
        return self._model().chains

    def _moves(self) -> Indices:
        return self._walk().graph.cells

    def _next(self, run: Labels) -> Array | None:
        state, count = self._row(run), len(self.states_)
        edges, (_, cells, values) = self._model(), self._tally()
        if state not in (edges.ends or ()):
            return None
        arriving = np.bincount(cells[:, 0], values * (cells[:, 1] == state), count)
        return edges.graph.dense(state, count) + edges.counts.dense(state, count) + arriving

    def _examined(self) -> Self:
        # A simulated path keeps to the graph that it began on.
        rule = self._snapshot()
        rule._given = self._walk().graph
        rule._fix_states(rule._given.labels)
        return rule

    def _drawing(
        self, targets: list[Target], questions: list[Question], request: Request
    ) -> Drawing:
        return Drawing(self._model(), self._model().places)

    def _settings(self) -> dict[str, Any]:
        return {
            "weight": self._weight if self._given is None else self._given.nested(),
            "graph": self._choice if self._given is None else None,
            "states": self._fixed and self._fixed.labels,
        }


def _table(name: str, data: object, labels: Labels | None) -> Tally:
    table = _tally.read(name, data, labels)
    if not table.labels:
        raise ValueError(f"{name} has no states")
    return _tally.merged([table], labels or table.labels)


def _symmetric(weights: Tally) -> Tally:
    values = weights.values
    extreme = (values < SMALLEST) | (values > LARGEST)
    _inputs.refuse("weight", values, extreme, f"must be 0 or between {SMALLEST:g} and {LARGEST:g}")
    mirrored = weights.at(weights.cells[:, ::-1])
    if (uneven := ~np.isclose(values, mirrored, rtol=1e-9, atol=0)).any():
        first = uneven.argmax()
        source, sink = (show(weights.labels[at]) for at in weights.cells[first])
        raise ValueError(
            f"weight must be symmetric, but it is {values[first]:g} from {source} to {sink} and "
            f"{mirrored[first]:g} back"
        )
    return weights._replace(values=(values + mirrored) / 2)
