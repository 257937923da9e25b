"""The graph of an edge-reinforced walk, the evidence on it, and the choice of one."""

import math
from typing import NamedTuple

import numpy as np

from finetti import _core
from finetti._markov import _classes
from finetti._markov._tally import Rows, Tally
from finetti._types import Array, Indices, Labels

_SAMPLERS = 4
_MOST_COMPLETE, _MOST_COMPLETE_BY_DEFAULT = 2048, 512
# The log prior odds of the complete graph against all others together.
_COMPLETE_ODDS = 3.0


class Edges(NamedTuple):
    """The walk as the core takes it. Each component of the graph has a start."""

    graph: Rows
    counts: Rows
    starts: list[int]
    # Where the walks stand, if the counts could be those of one in each component.
    ends: list[int] | None
    places: Indices | None
    chains: int

    def sharpened(self, factor: float) -> "Edges":
        return self._replace(graph=self.graph.times(factor), counts=self.counts.times(factor))


class Walk(NamedTuple):
    graph: Tally
    edges: Edges
    # By the formula for one path, and the edges that it is for.
    log_evidence: float
    scored: Edges


def complete(labels: Labels, weight: float) -> Tally:
    if len(labels) > _MOST_COMPLETE:
        raise ValueError(
            f"the complete graph takes at most {_MOST_COMPLETE:,} states, got {len(labels):,}; "
            "use graph='seen', or give the graph"
        )
    cells = np.indices((len(labels),) * 2).reshape(2, -1).T
    return Tally(labels, cells, np.full(len(cells), weight))


def undirected(table: Tally, weight: float) -> Tally:
    """The graph with an edge wherever the table has an entry."""
    both = _both_ways(table)
    return with_loops(both._replace(values=np.full(len(both.values), weight)), weight)


def with_loops(graph: Tally, weight: float) -> Tally:
    """Lets each state that has no edge follow itself."""
    lone = np.flatnonzero(np.bincount(graph.cells[:, 0], minlength=len(graph.labels)) == 0)
    cells = np.vstack([graph.cells, np.column_stack([lone, lone])])
    return Tally(graph.labels, cells, np.append(graph.values, np.full(len(lone), weight))).summed()


def _both_ways(table: Tally) -> Tally:
    cells = np.vstack([table.cells, table.cells[:, ::-1]])
    return Tally(table.labels, cells, np.tile(table.values, 2)).summed()


def walk_on(graph: Tally, counts: Tally, begun: list[int]) -> Walk:
    """`begun` lists the states at which sequences began."""
    states = len(graph.labels)
    leaving, arriving = counts.totals(0), counts.totals(1)
    # A component's walk starts where its first sequence did, or else where the counts suggest.
    candidates = np.append(np.array(begun, np.int64), np.argsort(arriving - leaving, kind="stable"))
    component = _classes.components(graph.cells, states)
    starts = candidates[np.unique(component[candidates], return_index=True)[1]]
    surplus = np.bincount(starts, minlength=states) + arriving - leaving
    ends = np.flatnonzero(surplus).tolist() if surplus.min() >= 0 else None
    places = _classes.places(graph.cells, states)
    chains = _SAMPLERS if ends is None else 0
    edges = Edges(graph.by_state(), counts.by_state(), starts.tolist(), ends, places, chains)
    return Walk(graph, edges, _log_evidence(graph, counts, leaving, starts), edges)


def _log_evidence(graph: Tally, counts: Tally, leaving: Array, starts: Indices) -> float:
    """Diaconis and Rolles's formula."""
    _, pairs, crossings = _both_ways(counts)
    once = pairs[:, 0] <= pairs[:, 1]
    pairs, crossings, loops = pairs[once], crossings[once], (pairs[:, 0] == pairs[:, 1])[once]
    halves = np.where(loops, 0.5, 1.0)
    totals = graph.totals(0) + (np.bincount(starts, minlength=len(leaving)) == 0)
    return (
        _core.markov.log_rising(graph.at(pairs) * halves, crossings * halves)
        - _core.markov.log_rising(totals / 2, leaving)
        - math.log(2) * float(crossings[~loops].sum())
    )


def chosen(counts: Tally, weight: float, begun: list[int]) -> Walk:
    """The walk on the complete graph, unless the data favour the graph of their own edges.

    Edges that do not exist would carry weight across every bottleneck. A graph pays for being
    chosen with its prior: its number of edges is uniform, and then so is their place. Its edges
    then start light, since the crossing that revealed each must not count twice.
    """
    states, seen = len(counts.labels), undirected(counts, weight)
    if len(seen.cells) == states * states:
        return walk_on(seen, counts, begun)
    slots = states * (states + 1) // 2
    used = np.count_nonzero(seen.cells[:, 0] <= seen.cells[:, 1])
    price = math.lgamma(slots + 2) - math.lgamma(used + 1) - math.lgamma(slots - used + 1)
    scored = walk_on(seen, counts, begun)
    log_evidence = scored.log_evidence - price - _COMPLETE_ODDS
    if states <= _MOST_COMPLETE_BY_DEFAULT or not len(counts.cells):
        full = walk_on(complete(counts.labels, weight), counts, begun)
        if full.log_evidence >= log_evidence:
            return full
    light = seen._replace(values=seen.values / states)
    return walk_on(light, counts, begun)._replace(log_evidence=log_evidence, scored=scored.edges)
