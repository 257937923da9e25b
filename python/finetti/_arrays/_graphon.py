"""Graphons, and the exchangeable graphs that they make."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from finetti import _arguments, _inputs, _storage
from finetti._arguments import listing, show
from finetti._arrays import _motifs, _plots, _tiles
from finetti._arrays._frame import Frame, crossing, joined, sizes
from finetti._arrays._graph import Graph, Origin
from finetti._arrays._reading import Names, names_of
from finetti._arrays._surfaces import Function, Grid, Product, Surface, Weights, in_range, steps
from finetti._arrays._tiles import Draw
from finetti._engine import Job, allocate, generator
from finetti._types import Array, Indices, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

_METHODS = ("auto", "dense", "sparse")
_MOST_GRAPHS = 10**7


class Graphon:
    """The law of an exchangeable graph: nodes i and j are joined with probability w(U_i, U_j).

    The positions U_i are independent and uniform on [0, 1]. `w` takes two NumPy arrays that
    broadcast against each other, and is called on the calling thread. The class methods make
    graphons that sample faster, without calling Python.

    >>> graph = Graphon(lambda u, v: (u + v) / 2).sample(100, rng=0)
    >>> graph.to_dense().shape
    (100, 100)
    """

    # A random graphon has the function that draws it instead of a surface.
    _given: Surface | Callable[["np.random.Generator"], Any]
    # The labels that came with weights.
    _names: tuple[Names, Names] | None = None

    def __init__(self, w: Callable[[Array, Array], Any]) -> None:
        if not callable(w):
            raise TypeError(
                f"w must be a function of (u, v), got {show(w)}; for a matrix, use "
                "Graphon.from_grid or Graphon.blocks"
            )
        self._given = Function(w)

    @classmethod
    def _of(cls, given: Surface | Callable[["np.random.Generator"], Any]) -> Self:
        graphon = object.__new__(cls)
        graphon._given = given
        return graphon

    @classmethod
    def from_grid(cls, values: ArrayLike, *, interpolate: bool = False) -> Self:
        """A step function on equal cells.

        With `interpolate`, it is bilinear between evenly spaced points that include 0 and 1, so
        [[0, 0.5], [0.5, 1]] gives (u + v)/2.
        """
        grid = _chances("values", values)
        if not _arguments.flag("interpolate", interpolate):
            return cls._of(steps(grid))
        doubled = [(0, int(size == 1)) for size in grid.shape]
        return cls._of(Grid(np.pad(grid, doubled, mode="edge"), None))

    @classmethod
    def blocks(cls, p: ArrayLike, proportions: Any = None) -> Self:
        """The stochastic block model, in which blocks k and l are joined with probability p[k, l].

        Each node falls in a block by the `proportions`, which are equal by default and need not
        sum to 1. A bipartite graph may have (rows, columns) of them.
        """
        grid = _chances("p", p)
        if proportions is None:
            return cls._of(steps(grid))
        sides = proportions if _is_two_sided(proportions) else (proportions, proportions)
        rows, columns = (_weights("proportions", side) for side in sides)
        if (len(rows), len(columns)) != grid.shape or not (rows.any() and columns.any()):
            raise ValueError(
                f"proportions must have an entry for each block of p, shape {grid.shape}, and not "
                f"all zero, got {show(proportions)}"
            )
        return cls._of(steps(grid, (rows, columns)))

    @classmethod
    def from_weights(cls, weights: ArrayLike, right: ArrayLike | None = None) -> Self:
        """Chung and Lu's model: i and j are joined with probability min(1, w_i·w_j / Σw).

        Node i has the weight `weights[i]`, which is about its expected degree, so `sample` takes
        no size. The weights `right` are the in-degrees of a directed graph or the columns' degrees
        in a bipartite one. They are scaled to the same sum. A dict or a pandas Series labels the
        nodes.
        """
        given = {"weights": weights} | ({} if right is None else {"right": right})
        sides = tuple(_weights(name, side) for name, side in given.items())
        rows = _labels(weights, len(sides[0]))
        columns = rows if right is None else _labels(right, len(sides[1]))
        if rows != columns and set(rows) == set(columns):
            sides, columns = (sides[0], sides[1][_inputs.align("right", columns, rows)]), rows
        root = sides[0].sum() ** 0.5
        factors = [(side / (side.sum() or 1) * root)[:, None] for side in sides]
        graphon = cls._of(Weights(factors[0], None if right is None else factors[1], sides))
        graphon._names = rows, columns
        return graphon

    @classmethod
    def from_factors(cls, left: Any, right: Any = None) -> Self:
        """A graphon of low rank: i and j are joined with probability left[i] · right[j].

        Both are matrices with a row for each node, and then `sample` takes no size, or both are
        functions from an array of positions to such a matrix. `right` defaults to `left`. A
        product outside [0, 1] is an error.
        """
        if right is not None and callable(left) != callable(right):
            raise TypeError("left and right must both be matrices, or both be functions")
        if not callable(left):
            left, right = _table("left", left), None if right is None else _table("right", right)
            if right is not None and left.shape[1] != right.shape[1]:
                raise ValueError(
                    f"left and right must have equally many factors, got shapes {left.shape} and "
                    f"{right.shape}"
                )
        return cls._of(Product(left, right))

    @classmethod
    def random(cls, draw: Callable[["np.random.Generator"], Any]) -> Self:
        """A mixture of graphons: `draw(rng)` returns one, or its function, afresh for each graph.

        Every exchangeable graph is such a mixture.
        """
        if not callable(draw):
            raise TypeError(f"draw must be a function of rng, got {show(draw)}")
        return cls._of(draw)

    def __call__(self, u: ArrayLike, v: ArrayLike) -> Any:
        """The probability of an edge between positions `u` and `v`, which broadcast."""
        rows, columns = _positions("u", u), _positions("v", v)
        chances = self._surface.chances(np.atleast_1d(rows), np.atleast_1d(columns))
        return in_range(chances, rows, columns).reshape(np.broadcast(rows, columns).shape)[()]

    @overload
    def sample(self, n: Any = None, *, graphs: None = None, **options: Any) -> Graph: ...
    @overload
    def sample(self, n: Any = None, *, graphs: int, **options: Any) -> list[Graph]: ...
    def sample(  # type: ignore[misc]
        self,
        n: int | tuple[int, int] | None = None,
        *,
        graphs: int | None = None,
        directed: bool = False,
        loops: bool = False,
        sparsity: float = 1.0,
        latent: Any = None,
        method: str = "auto",
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Graph | list[Graph]:
        """A graph on `n` nodes, or a bipartite one on (rows, columns).

        Args:
            n: Left out if `latent`, weights or factors give the nodes. Two sets of weights or
                factors make a bipartite graph if their lengths differ, or if `n` is their shape.
            graphs: Returns a list of so many independent graphs.
            directed: Draws (i, j) and (j, i) independently, so the graphon need not be symmetric.
            loops: Lets a node join itself.
            sparsity: A factor in (0, 1] on every probability.
            latent: The nodes' positions in [0, 1], or (rows, columns) of them, for all graphs.
            method: "dense" tosses a coin for each pair, "sparse" jumps from edge to edge, and
                "auto" picks the faster. The law is the same.
            rng: A seed or a NumPy Generator.
            threads: The most threads to use. It never changes the graph.
            executor: Any `concurrent.futures.Executor` to spread the tiles over. It never changes
                the graph either.
            progress: Whether to show a bar.
        """
        count = 1 if graphs is None else _arguments.whole("graphs", graphs, 1, _MOST_GRAPHS)
        sparsity = _arguments.positive("sparsity", sparsity, 1)
        form = _arguments.flag("directed", directed), _arguments.flag("loops", loops)
        method, given = _method(method), _latent(latent)
        if isinstance(self._given, Surface):
            how = Draw(self._given, sparsity, generator(rng), method, threads, executor, progress)
            drawn = self._sample(how, n, given, *form, count)
            return drawn[0] if graphs is None else drawn

        def afresh(job: Job) -> list[Graph]:
            drawn = []
            for index in range(job.paths):
                stream = job.generator(index)
                graphon = self._realised(stream)
                how = Draw(graphon._surface, sparsity, stream, method, job.threads)
                drawn += graphon._sample(how, n, given, *form, 1)
                job.report(index + 1)
            return drawn

        with Job(count, rng, threads, progress, executor) as job:
            drawn = [graph for part in job.spread(afresh) for graph in part]
        return drawn[0] if graphs is None else drawn

    def density(self, motif: str = "edge", *, bipartite: bool = False) -> float:
        """The probability that a few random nodes have all the edges of `motif`.

        The motifs are "edge", "wedge" (a path of two edges), "triangle" and "four_cycle". If the
        graphon is not symmetric, their arrows run one way round. A `bipartite` wedge is a row with
        two columns. It is exact for steps and factor matrices, and otherwise a midpoint rule on 600
        points each way.
        """
        surface, bipartite = self._surface, _arguments.flag("bipartite", bipartite)
        bipartite |= surface.shape is not None and len(set(surface.shape)) == 2
        return surface.density(_motifs.named(motif, bipartite), bipartite)

    def plot(self, ax: Any = None) -> Any:
        """Draws the graphon as a matrix, with (0, 0) at the top left."""
        return _plots.graphon(self._surface, ax)

    @property
    def _surface(self) -> Surface:
        if not isinstance(self._given, Surface):
            raise TypeError("a random graphon has no fixed values; use sample(n).graphon")
        return self._given

    def _realised(self, rng: "np.random.Generator") -> "Graphon":
        if isinstance(self._given, Surface):
            return self
        drawn = self._given(rng)
        if not callable(drawn):
            raise TypeError(f"draw must return a Graphon or a function, got {show(drawn)}")
        return drawn._realised(rng) if isinstance(drawn, Graphon) else Graphon(drawn)

    def _sample(
        self, how: Draw, n: Any, given: list[Array] | None, directed: bool, loops: bool, count: int
    ) -> list[Graph]:
        shape = _shape(how.surface, n, given)
        bipartite = len(shape) == 2
        if bipartite and (directed or loops):
            raise ValueError("a bipartite graph has no direction and no loops; drop the argument")
        frame = crossing(*shape) if bipartite else Frame(shape[0], shape[0], not directed, loops)
        how.surface.check(frame.symmetric)
        sides = [] if how.surface.shape else _placed(shape, given, count, how.rng)
        drawn = _tiles.draw(how, frame, (sides[0], sides[-1]) if sides else None, count)
        graphs = []
        for index, each in enumerate(drawn):
            origin = Origin(self, tuple(side[index % len(side)] for side in sides), how.sparsity)
            graphs.append(Graph._of(each, frame, bipartite, origin, how.threads))
            if self._names:
                graphs[-1]._names = self._names[0], self._names[bipartite]
        return graphs

    def _grow(self, graph: Graph, n: Any, latent: Any, method: str, rng: Rng, *run: Any) -> Graph:
        _, old, sparsity = graph._source("graphon")
        if not old:
            raise ValueError("weights and factors fix the nodes, so this graph cannot grow")
        how = Draw(self._surface, sparsity, generator(rng), _method(method), *run)
        more = _shape(how.surface, n, given := _latent(latent))
        if len(more) != len(old):
            wanted = "(rows, columns)" if graph.bipartite else "one number"
            raise ValueError(f"n must be {wanted} for this graph, got {show(n)}")
        # Reusing the graph's own seed must not repeat its nodes.
        how = how._replace(
            rng=np.random.default_rng([*how.rng.integers(2**63, size=4), *graph.shape])
        )
        new = _placed(more, given, 1, how.rng)
        sides = tuple(_frozen(np.append(a, b)) for a, b in zip(old, new, strict=True))
        rows, columns = sizes("the grown graph's size", (len(sides[0]), len(sides[-1])))
        frame = graph._frame._replace(rows=rows, columns=columns)
        edges = joined([graph.edges, _tiles.added(how, frame, (sides[0], sides[-1]), graph.shape)])
        return Graph._of(edges, frame, graph.bipartite, Origin(self, sides, sparsity), how.threads)

    def _own_nodes(self) -> tuple[Array, ...]:
        surface = self._surface
        assert isinstance(surface, Product)
        if isinstance(surface, Weights):
            return surface.weights
        return tuple(np.asarray(each) for each in (surface.left, surface.right) if each is not None)

    def _blocks_at(self, latent: tuple[Array, ...]) -> list[Indices]:
        surface = self._surface
        if not isinstance(surface, Grid) or surface.ends is None:
            raise AttributeError("this graph's graphon is not a step function, so it has no blocks")
        sides = zip(surface.ends, latent, strict=False)
        return [np.searchsorted(ends[:-1], positions, "right") for ends, positions in sides]

    def __repr__(self) -> str:
        given = self._given
        if isinstance(given, Grid):
            rows, columns = given.values.shape
            return f"<Graphon: {rows} by {columns} {'steps' if given.ends else 'interpolated'}>"
        if isinstance(given, Product):
            nodes = f" of {given.shape[0]:,} nodes" if given.shape else ""
            return f"<Graphon: {'weights' if isinstance(given, Weights) else 'factors'}{nodes}>"
        return f"<Graphon: {'function' if isinstance(given, Function) else 'random'}>"

    def __getstate__(self) -> dict[str, Any]:
        given = self._given
        kind, fields = "Random", [given]
        if isinstance(given, Surface):
            kind, fields = type(given).__name__, list(vars(given).values())
        return _storage.store(kind=kind, fields=fields, names=self._names)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        kinds = {kind.__name__: kind for kind in (Function, Grid, Product, Weights)}
        stored = _storage.restore(stored)
        kind, fields = stored["kind"], stored["fields"]
        # Graphs share these arrays, so they stay read-only.
        for field in fields:
            for each in field if isinstance(field, tuple) else [field]:
                if isinstance(each, np.ndarray):
                    _frozen(each)
        self._given = kinds[kind](*fields) if kind in kinds else fields[0]
        self._names = stored["names"]


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _method(method: object) -> str:
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(f"method must be one of {listing(_METHODS)}, got {show(method)}")
    return method


def _table(name: str, data: Any) -> Array:
    rows = _inputs.table(name, data.toarray() if hasattr(data, "toarray") else data).rows
    if len(rows) == 0:
        raise ValueError(f"{name} must have at least one row")
    _inputs.refuse(name, rows, np.abs(rows) > _arguments.LARGEST, "must be at most 1e+100")
    return _frozen(rows)


def _weights(name: str, data: Any) -> Array:
    weights = _inputs.weights(name, list(data.values()) if isinstance(data, dict) else data)
    return _table(name, weights)[:, 0]


def _labels(data: Any, count: int) -> Names:
    keys = data.index if hasattr(data, "iloc") else data if isinstance(data, dict) else count
    return names_of("weights", keys)


def _chances(name: str, data: Any) -> Array:
    values = _inputs.floats(name, data.toarray() if hasattr(data, "toarray") else data)
    if values.size == 0 or (values.ndim != 2 and values.size != 1):
        raise ValueError(f"{name} must be a matrix of probabilities, got shape {values.shape}")
    values = values if values.ndim == 2 else values.reshape(1, 1)
    rows, columns = np.arange(len(values))[:, None], np.arange(values.shape[1])
    return in_range(values, rows, columns, name + "[{}, {}]")


def _positions(name: str, data: Any) -> Array:
    values = _inputs.points(name, data)
    _inputs.refuse(name, values, (values < 0) | (values > 1), "must lie between 0 and 1")
    return values


def _is_two_sided(data: Any) -> bool:
    return isinstance(data, tuple | list) and len(data) == 2 and np.ndim(data[0]) == 1


def _latent(latent: Any) -> list[Array] | None:
    if latent is None:
        return None
    sides = latent if _is_two_sided(latent) else [latent]
    return [_positions("latent", _inputs.column("latent", side)) for side in sides]


def _shape(surface: Surface, n: Any, latent: list[Array] | None) -> tuple[int, ...]:
    """The number of nodes, or of rows and of columns, on which all the arguments agree."""
    asked = None if n is None else sizes("n", n)
    if surface.shape:
        rows, columns = surface.shape
        own = (rows,) if rows == columns else (rows, columns)
        if latent is not None or asked not in (None, own, surface.shape):
            raise ValueError(
                f"this graphon has {rows:,} nodes of its own, so sample() takes no other size and "
                "no latent="
            )
        return asked or own
    if latent is None:
        if asked is None:
            raise TypeError("sample needs n, the number of nodes or (rows, columns)")
        return asked
    found = tuple(map(len, latent))
    if asked not in (None, found):
        raise ValueError(f"latent must have a position for each of {n} nodes, got {listing(found)}")
    return found


def _placed(
    shape: tuple[int, ...], given: list[Array] | None, graphs: int, rng: "np.random.Generator"
) -> list[Array]:
    """Each side's positions, with a row for each graph or one for all."""
    if given is not None:
        return [_frozen(side[None]) for side in given]
    rooms = (allocate((graphs, size), "ask for fewer nodes or graphs") for size in shape)
    return [_frozen(rng.random(out=each)) for each in rooms]
