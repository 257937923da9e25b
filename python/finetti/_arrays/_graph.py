"""One graph, sampled or observed, and the forms that it converts to."""

from itertools import count, islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from finetti import _core, _storage
from finetti._arrays import _motifs, _plots, _reading, _tiles
from finetti._arrays._frame import Bits, Frame, lists, room, seedless
from finetti._arrays._reading import Names, Observed
from finetti._posterior._export import optional
from finetti._types import Array, Indices, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from scipy.sparse import csr_array

    from finetti._arrays._graphon import Graphon


class Origin(NamedTuple):
    """What a graph was drawn from."""

    graphon: "Graphon"
    # The positions of the nodes, or of the rows and of the columns. Fixed nodes have none.
    latent: tuple[Array, ...]
    sparsity: float


class Graph:
    """A graph that `Graphon.sample` or `BlockModel.grow` drew, or one of your own.

    Args:
        data: A matrix of 0 and 1 (NumPy, SciPy sparse or a data frame), pairs of node labels, or a
            NetworkX graph, whose weights are ignored. Repeated edges count once.
        directed: By default a NetworkX graph knows, a square matrix is directed unless it is
            symmetric, and pairs are undirected.
        bipartite: By default true of a matrix whose rows and columns differ, and of a NetworkX
            graph whose nodes have the attribute "bipartite".
        nodes: For pairs: the number of nodes or all their labels, isolated ones included, or
            (rows, columns) of those. By default, the labels that occur.
    """

    _drawn: Indices | Bits
    _frame: Frame
    _bipartite: bool
    _names: tuple[Names, Names] | None = None
    _origin: Origin | None = None
    _threads: int | None = None

    def __init__(
        self,
        data: Any,
        *,
        directed: bool | None = None,
        bipartite: bool | None = None,
        nodes: Any = None,
    ) -> None:
        graph = _reading.read(data, directed, bipartite, nodes)[0]
        self.__dict__.update(self._from(graph).__dict__)

    @classmethod
    def _of(
        cls,
        drawn: Indices | Bits,
        frame: Frame,
        bipartite: bool,
        origin: Origin | None = None,
        threads: int | None = None,
    ) -> Self:
        graph = object.__new__(cls)
        graph._drawn, graph._frame, graph._bipartite = drawn, frame, bipartite
        graph._origin, graph._threads = origin, threads
        return graph

    @classmethod
    def _from(cls, observed: Observed) -> Self:
        graph = cls._of(observed.edges, observed.frame, observed.bipartite)
        graph._names = observed.names
        return graph

    def _observed(self) -> Observed:
        return Observed(self.edges, self._sides, self.directed, self._bipartite)

    @property
    def _sides(self) -> tuple[Names, Names]:
        return self._names or (range(self._frame.rows), range(self._frame.columns))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the adjacency matrix."""
        return self._frame.shape

    @property
    def directed(self) -> bool:
        return not (self._frame.symmetric or self._bipartite)

    @property
    def bipartite(self) -> bool:
        return self._bipartite

    @property
    def nodes(self) -> Any:
        """The label at each position; in a bipartite graph, the rows' and the columns'."""
        return self._sides if self._bipartite else self._sides[0]

    @property
    def edges(self) -> Indices:
        """The two positions of each edge, shape (m, 2). An undirected edge has the lower first."""
        if "_edges" not in self.__dict__:
            self._edges = _tiles.listed(self._drawn, self._frame, self._threads)
            self._edges.flags.writeable = False
        return self._edges

    @property
    def graphon(self) -> "Graphon":
        """The graphon that it was drawn from. For a random graphon, the one that came up."""
        return self._source("graphon").graphon

    @property
    def latent(self) -> Any:
        """Each node's position in [0, 1], or (rows, columns) of them.

        Nodes that were given by weights or factors have those instead.
        """
        origin = self._source("latent positions")
        sides = origin.latent or origin.graphon._own_nodes()
        return (sides[0], sides[-1]) if self._bipartite or len(sides) == 2 else sides[0]

    @property
    def blocks(self) -> Any:
        """Each node's block, or (rows, columns) of them, if the graphon is a step function."""
        origin = self._source("blocks")
        sides = origin.graphon._blocks_at(origin.latent)
        return tuple(sides) if self._bipartite else sides[0]

    def to_dense(self, dtype: DTypeLike = bool) -> NDArray[Any]:
        """The adjacency matrix. It is boolean by default, so pass a `dtype` to multiply it."""
        rows, columns = self.shape
        what, remedy = f"a matrix of {rows:,} by {columns:,}", "use to_scipy() or edges"
        matrix = room(self.shape, dtype, what, remedy)
        if self._drawn.dtype == np.uint64:
            flags = matrix if matrix.dtype == bool else np.empty(self.shape, bool)
            bits = self._drawn.view(np.uint64)
            _core.arrays.bits_to_matrix(bits, self._frame, flags, seedless(self._threads))
            return flags.astype(dtype, copy=False)
        first, second = self._drawn.T
        matrix[first, second] = 1
        if self._frame.symmetric:
            matrix[second, first] = 1
        return matrix

    def to_scipy(self, dtype: DTypeLike = np.int32) -> "csr_array[Any, tuple[int, int]]":
        """The adjacency matrix in compressed rows, with both triangles if it is undirected."""
        from scipy.sparse import csr_array

        starts, columns = lists(self.edges, self._frame.rows, self._frame.symmetric, self._threads)
        return csr_array((np.ones(len(columns), dtype), columns, starts), shape=self.shape)

    def to_networkx(self) -> Any:
        """A `Graph` or `DiGraph` with these labels.

        A bipartite graph's nodes have the attribute "bipartite". Columns without labels are
        numbered after the rows, and labels that both sides use become (side, label).
        """
        networkx = optional("networkx", "networkx")
        graph = networkx.DiGraph() if self.directed else networkx.Graph()
        rows, columns = self._sides
        if not self._bipartite:
            graph.add_nodes_from(rows)
        else:
            if isinstance(rows, range) and isinstance(columns, range):
                columns = range(len(rows), len(rows) + len(columns))
            elif not set(rows).isdisjoint(columns):
                rows, columns = tuple((0, x) for x in rows), tuple((1, x) for x in columns)
            graph.add_nodes_from(rows, bipartite=0)
            graph.add_nodes_from(columns, bipartite=1)
        graph.add_edges_from((rows[i], columns[j]) for i, j in self.edges.tolist())
        return graph

    def density(self, motif: str = "edge") -> float:
        """The share of the ways to lay `motif` on distinct nodes in which all its edges exist.

        It is an unbiased estimate of `Graphon.density`, which describes the motifs.
        """
        name = _motifs.named(motif, self._bipartite)
        return _motifs.density(name, self.edges, self._frame, self._bipartite)

    def grow(
        self,
        n: int | tuple[int, int],
        *,
        latent: Any = None,
        method: str = "auto",
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> "Graph":
        """A larger graph from the same graphon: this one, and `n` or (rows, columns) more nodes.

        The other arguments are those of `Graphon.sample`, with `latent` for the new nodes.
        """
        graphon = self._source("graphon to grow from; fit a BlockModel and use its grow").graphon
        return graphon._grow(self, n, latent, method, rng, threads, executor, progress)

    def plot(self, ax: Any = None, *, order: Any = None) -> Any:
        """Draws the adjacency matrix, with squares of nodes averaged if they are many.

        Args:
            order: A number to sort each node by, or groups of node labels such as
                `BlockModel.communities()` gives; (rows, columns) of them for a bipartite graph. By
                default, the latent positions if it has them, and otherwise the degrees.
        """
        if order is None and self._origin and self._origin.latent:
            order = self.latent
        return _plots.adjacency(self._observed(), order, ax)

    def _source(self, wanted: str) -> Origin:
        if self._origin is None:
            raise AttributeError(f"this graph was not drawn from a graphon, so it has no {wanted}")
        return self._origin

    def __repr__(self) -> str:
        rows, columns = self.shape
        kind = "bipartite" if self._bipartite else "directed" if self.directed else "undirected"
        nodes = f"{rows:,} by {columns:,}" if self._bipartite else f"{rows:,}"
        dense = self._drawn.dtype == np.uint64
        edges = np.bitwise_count(self._drawn).sum() if dense else len(self._drawn)
        return f"<Graph: {kind}, {nodes} nodes, {edges:,} edges>"

    def __getstate__(self) -> dict[str, Any]:
        return _storage.store(
            drawn=self._drawn,
            frame=tuple(self._frame),
            bipartite=self._bipartite,
            names=self._names,
            origin=self._origin and tuple(self._origin),
        )

    def __setstate__(self, stored: dict[str, Any]) -> None:
        stored = _storage.restore(stored)
        self._drawn, self._names = stored["drawn"], stored["names"]
        self._frame, self._bipartite = Frame(*stored["frame"]), stored["bipartite"]
        if stored["origin"]:
            self._origin = Origin(*stored["origin"])


def renamed(names: tuple[Names, Names], more: tuple[int, ...]) -> tuple[Names, Names]:
    """Labels for `more` nodes too: the next whole numbers, or else "new 1", "new 2" and so on."""
    if all(isinstance(side, range) for side in names):
        return range(len(names[0]) + more[0]), range(len(names[1]) + more[-1])
    taken: set[Any] = {*names[0], *names[1]}
    fresh: Any = (label for index in count(1) if (label := f"new {index}") not in taken)
    if all(isinstance(label, int) for label in taken):
        fresh = count(max(taken, default=-1) + 1)
    sides = [(*side, *islice(fresh, size)) for side, size in zip(names, more, strict=False)]
    return sides[0], sides[-1]
