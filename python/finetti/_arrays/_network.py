"""An observed graph as the core's block model sees it, and that model's chains."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finetti import _core
from finetti._arrays import _tiles
from finetti._arrays._frame import (
    Frame,
    Lists,
    distinct,
    joined,
    keys,
    lists,
    room,
    seedless,
    without,
)
from finetti._arrays._graph import Graph, renamed
from finetti._arrays._reading import Observed
from finetti._arrays._surfaces import Grid
from finetti._chains import Chains, ChainState, Kernel, Pace, stage
from finetti._engine import Job, Run
from finetti._types import Array, Indices

# The discount, the concentration, and two Beta shapes between blocks and within them.
_PRIORS = 6
# Links are sought among all pairs up to this many, and otherwise among about as many likely ones.
_MOST_CANDIDATES = 2**21
# The sweeps behind `simulate` visit about this many links.
_SIMULATED_LINKS = 4e6


class Network(NamedTuple):
    """The columns of a bipartite graph are numbered after its `rows`."""

    nodes: int
    rows: int | None
    directed: bool
    # Each node's neighbours, whether they are missing pairs, and whether they point at the node.
    links: list[tuple[Lists, bool, bool]]
    # Whether to learn the discount, the concentration, the successes and the failures.
    learned: tuple[bool, ...]
    node_effects: bool

    @property
    def size(self) -> int:
        """A sweep's work, counted in visits to a link."""
        return 1 + 20 * self.nodes + sum(len(each[0][1]) for each in self.links)


class Reading(NamedTuple):
    kind: str
    pairs: Indices | None = None
    # The fewest nodes in a block that counts.
    least: float = 0.0


def network(graph: Observed, missing: Indices, learned: tuple[bool, ...], effects: bool) -> Network:
    rows, columns = graph.frame.shape
    nodes, links = rows + columns * graph.bipartite, []
    for pairs, unseen in (graph.edges, False), (missing, True):
        if unseen and len(pairs) == 0:
            continue
        pairs = numbered(pairs, graph)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        links.append((lists(pairs, nodes, not graph.directed), unseen, False))
        if graph.directed:
            links.append((lists(pairs[:, ::-1], nodes, False), unseen, True))
    first_column = rows if graph.bipartite else None
    return Network(nodes, first_column, graph.directed, links, learned, effects)


def numbered(pairs: Indices, graph: Observed) -> Indices:
    shift = np.array([0, graph.frame.rows * graph.bipartite])
    return np.ascontiguousarray(pairs + shift)


def start(network: Network, priors: Sequence[float], chains: int, run: Run) -> list[ChainState]:
    return _states(_core.arrays.block_start(network, priors, chains, run))


def kernel(network: Network, *readings: Reading) -> Kernel:
    return partial(_sweep, network, list(readings))


def _sweep(
    network: Network,
    readings: list[Reading],
    states: list[ChainState],
    pace: Pace,
    out: Array,
    run: Run,
) -> list[ChainState]:
    given = [(state["labels"], state["priors"].tolist()) for state in states]
    return _states(_core.arrays.block_sweep(network, readings, given, pace, out, run))


def _states(returned: Iterable[tuple[Any, Sequence[float]]]) -> list[ChainState]:
    return [{"labels": labels, "priors": np.array(priors)} for labels, priors in returned]


def _state(row: Array) -> tuple[NDArray[np.uint8], list[float]]:
    """A row of `Fit.partitions`, as the core takes it."""
    return row[:-_PRIORS].astype(np.uint8), row[-_PRIORS:].tolist()


@dataclass(frozen=True)
class Fit:
    graph: Observed
    missing: Indices
    network: Network
    chains: Chains

    @property
    def seed(self) -> int:
        """For answers that should be the same in every call."""
        first = self.chains.states[0]
        return zlib.crc32(first["labels"].tobytes() + first["priors"].tobytes())

    def means(self, pairs: Indices | None, job: Job) -> Array:
        """The mean probability of some pairs, or of all."""
        rows, columns = self.graph.frame.shape
        width = rows * columns if pairs is None else len(pairs)
        if width == 0:
            return np.empty(0)
        reading = Reading("chances", None if pairs is None else numbered(pairs, self.graph))
        return self.chains.mean(kernel(self.network, reading), width, job)

    def partitions(self, job: Job, thin: int = 1) -> Array:
        """Draws of the nodes' blocks, each followed by the priors' numbers."""
        read = kernel(self.network, Reading("state"))
        return self.chains.draw(read, self.network.nodes + _PRIORS, job, thin)

    def central_partition(self, job: Job) -> Indices:
        """The draw that disagrees with the others on the fewest pairs of nodes (Binder's loss)."""
        draws = self.partitions(job, thin=4)[:, :-_PRIORS].astype(np.int64)
        shared = np.zeros((len(draws), len(draws)))
        for first, second in zip(*np.triu_indices(len(draws)), strict=True):
            cells = np.bincount(draws[first] * (draws[second].max() + 1) + draws[second])
            shared[first, second] = shared[second, first] = cells @ cells
        return np.asarray(draws[np.argmin(shared.diagonal() - 2 * shared.mean(axis=1))])

    def candidates(self) -> Indices:
        """The non-edges, or in a large graph those in the chains' densest pairs of blocks."""
        frame, states = self.graph.frame, self.chains.states
        if frame.rows * frame.columns <= 2 * _MOST_CANDIDATES:
            pairs = np.indices(frame.shape).reshape(2, -1).T
        else:
            pairs = joined(
                [self._densest(each, _MOST_CANDIDATES // len(states)) for each in states]
            )
        pairs = without(distinct(pairs, frame), self.graph.edges, frame)
        return pairs if self.graph.bipartite else pairs[pairs[:, 0] != pairs[:, 1]]

    def _densest(self, state: ChainState, quota: int) -> Indices:
        """About `quota` non-edges, from the pairs of blocks with the highest chances."""
        labels, frame = state["labels"].astype(np.int64), self.graph.frame
        sides = labels[: frame.rows], labels[-frame.columns :]
        rows, columns = ([np.flatnonzero(side == k) for k in np.unique(side)] for side in sides)
        cells = [(down, across) for down in rows for across in columns]
        samples = numbered(np.array([(down[0], across[-1]) for down, across in cells]), self.graph)
        means, plain = np.empty((1, len(cells))), self.network._replace(node_effects=False)
        _sweep(plain, [Reading("chances", samples)], [state], Pace(0, 8), means, seedless())
        found, edges = [], np.append(keys(self.graph.edges, frame), -1)
        for index in np.argsort(-means[0]):
            down, across = cells[index]
            taken = np.arange(min(len(down) * len(across), quota))
            pairs = np.column_stack([down[taken // len(across)], across[taken % len(across)]])
            wanted = keys(pairs, frame)
            found.append(pairs[edges[np.searchsorted(edges[:-1], wanted)] != wanted])
            quota -= len(found[-1])
            if quota <= 0:
                break
        return joined(found)

    def completed(self, job: Job, count: int) -> Iterable[Graph]:
        """So many graphs with the missing pairs drawn, or the graph itself if none is missing."""
        if len(self.missing) == 0:
            return [Graph._from(self.graph)]
        return self.futures((0,) * (1 + self.graph.bipartite), job.with_paths(count))

    def new_rows(self, steps: int, job: Job) -> NDArray[np.bool_]:
        """Each new row of the adjacency matrix, and beside it the new column if it is directed."""
        graph = self.graph
        columns = graph.frame.columns + steps * (not graph.bipartite)
        what = f"{job.paths:,} paths of {steps:,} new rows"
        out = room((job.paths, steps, columns, 1 + graph.directed), bool, what, "use grow instead")
        # Where the paths are very many, several leave from one state.
        affordable = int(np.clip(_SIMULATED_LINKS / self.network.size, 256, 20_000))
        states = list(map(_state, self.partitions(job.with_paths(min(job.paths, affordable)))))
        if out.size:
            flat = out.reshape(job.paths, -1)
            _core.arrays.block_rows(self.network, states, steps, flat, stage(job, "future"))
        return out if graph.directed else out[..., 0]

    def futures(self, more: tuple[int, ...], job: Job, with_data: bool = True) -> Iterable[Graph]:
        """For each path, the graph with its missing pairs filled in and `more` nodes on each side.

        Without the data, only the new nodes.
        """
        graph, run = self.graph, stage(job, "future")
        old = graph.frame.shape if with_data else (0, 0)
        frame = Frame(old[0] + more[0], old[1] + more[-1], *graph.frame[2:])
        names = renamed(graph.names, more) if with_data else None
        seats = more[0], more[-1] * graph.bipartite
        missing = numbered(self.missing if with_data else self.missing[:0], graph)
        for index, state in enumerate(map(_state, self.partitions(job))):
            *new, flat, hidden = _core.arrays.block_future(
                self.network, state, seats, missing, run._replace(first_path=index)
            )
            chances = flat.reshape((round(len(flat) ** 0.5),) * 2)
            known = state[0][: old[0]], state[0][graph.frame.rows :][: old[1]]
            u, v = (np.concatenate([known[k], new[k]], dtype=np.float64) for k in (0, 1))
            v = v if graph.bipartite else u
            # Block k is the step from k to k + 1, scaled to the unit interval.
            ends, rng = np.arange(1, len(chances) + 1) / len(chances), job.generator(index)
            how = _tiles.Draw(Grid(chances, (ends, ends)), 1.0, rng, threads=job.threads)
            latent = (u + 0.5) / len(chances), (v + 0.5) / len(chances)
            parts = [_tiles.added(how, frame, latent, old)]
            if with_data:
                parts = [graph.edges, self.missing[rng.random(len(hidden)) < hidden], *parts]
            future = Graph._of(joined(parts), frame, graph.bipartite, threads=job.threads)
            future._names = names
            yield future
