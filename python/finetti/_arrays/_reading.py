"""Graphs and pairs of nodes, however users hold them."""

from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from finetti import _arguments, _inputs
from finetti._arguments import listing, show
from finetti._arrays._frame import Frame, distinct, joined, keys, sizes, without
from finetti._types import Indices, Labels

# The labels of one side's nodes. A range means that they are positions.
Names: TypeAlias = Labels | range

_FORMS = "a matrix of 0 and 1 (dense or sparse), pairs of nodes, a NetworkX graph or an ft.Graph"


class Observed(NamedTuple):
    edges: Indices
    names: tuple[Names, Names]
    directed: bool
    bipartite: bool

    @property
    def frame(self) -> Frame:
        symmetric = not (self.directed or self.bipartite)
        return Frame(len(self.names[0]), len(self.names[1]), symmetric, self.bipartite)


def read(
    data: Any, directed: bool | None, bipartite: bool | None, nodes: Any, missing: Any = None
) -> tuple[Observed, Indices]:
    """A graph's edges and its `missing` pairs, each once. No pair is both."""
    for name, flag in ("directed", directed), ("bipartite", bipartite):
        if flag is not None:
            _arguments.flag(name, flag)
    if directed and bipartite:
        raise ValueError("a bipartite graph has no direction; drop directed=True")
    if missing is not None and not _is_mask(missing, None):
        missing = _listed(missing)
    matrix = False
    if hasattr(data, "_observed"):
        graph = _own(data._observed(), directed, bipartite)
    elif hasattr(data, "is_directed") and hasattr(data, "adj"):
        graph = _networkx(data, directed, bipartite)
    elif _is_matrix(data := _listed(data)):
        graph, matrix = _matrix("graph", data, bipartite), True
    else:
        also = [] if missing is None or _is_matrix(missing) else missing
        graph, nodes = _edge_list(data, also, bool(directed), bool(bipartite), nodes), None
    if nodes is not None:
        raise ValueError("nodes= goes with a list of edges; this graph names its own nodes")
    unseen = np.empty((0, 2), np.int64) if missing is None else pairs("missing", missing, graph)
    if matrix and not graph.bipartite:
        graph = graph._replace(directed=_has_direction(graph, unseen, directed))
    unseen = distinct(unseen, graph.frame)
    edges = without(distinct(graph.edges, graph.frame), unseen, graph.frame)
    return graph._replace(edges=edges), unseen


def pairs(name: str, data: Any, graph: Observed) -> Indices:
    """The positions of pairs that are given by label, or marked in a matrix."""
    data, (rows, columns) = _listed(data), graph.names
    if _is_mask(data, graph.frame.shape):
        mask = _matrix(name, data, True)
        if mask.frame.shape != graph.frame.shape:
            raise ValueError(
                f"{name} must have the graph's shape {graph.frame.shape}, got {mask.frame.shape}"
            )
        found = [
            ends if isinstance(given, range) else _positions(name, given, own)[ends]
            for ends, given, own in zip(mask.edges.T, mask.names, graph.names, strict=True)
        ]
        return np.column_stack(found)
    first, second = _ends(name, data)
    if not graph.bipartite or isinstance(rows, range) or not set(rows).isdisjoint(columns):
        return np.column_stack([_positions(name, first, rows), _positions(name, second, columns)])
    # Where a label tells its side, a pair may name the column first.
    ends = np.sort([_positions(name, each, (*rows, *columns)) for each in (first, second)], axis=0)
    astray = (ends[0] >= len(rows)) | (ends[1] < len(rows))
    if astray.any():
        pair = first[int(astray.argmax())], second[int(astray.argmax())]
        raise ValueError(f"{name} must join the two sides of the graph, but {show(pair)} does not")
    return np.column_stack([ends[0], ends[1] - len(rows)])


def united(old: Observed, hidden: Indices, data: Any, missing: Any) -> tuple[Observed, Indices]:
    """Two graphs as one, by label. A `hidden` pair of the old one stays so unless now an edge."""
    new, unseen = read(data, old.directed, old.bipartite, None, missing)
    sides = [(*a, *b) for a, b in zip(old.names, new.names, strict=True)]
    rows, columns = (names_of("nodes", dict.fromkeys(side)) for side in sides)
    graph = old._replace(names=(rows, columns))
    moved = [_positions("graph", new.names[k], graph.names[k]) for k in (0, 1)]
    edges, unseen = (
        np.column_stack([moved[0][ends[:, 0]], moved[1][ends[:, 1]]])
        for ends in (new.edges, unseen)
    )
    unseen = distinct(joined([without(hidden, edges, graph.frame), unseen]), graph.frame)
    edges = without(distinct(joined([old.edges, edges]), graph.frame), unseen, graph.frame)
    return graph._replace(edges=edges), unseen


def asked(data: Any, graph: Observed) -> tuple[Indices | None, tuple[int, ...]]:
    """The positions of the pairs, unless all are wanted, and the shape of the answer."""
    if data is None:
        return None, graph.frame.shape
    single = _is_one_pair(data, graph)
    found = pairs("pairs", [data] if single else data, graph)
    return found, () if single else (len(found),)


def _is_one_pair(data: Any, graph: Observed) -> bool:
    def is_node(label: Any) -> bool:
        if isinstance(label, tuple):
            return any(not isinstance(side, range) and label in side for side in graph.names)
        return np.ndim(label) == 0

    return isinstance(data, tuple) and len(data) == 2 and all(map(is_node, data))


def labelled(found: Indices, graph: Observed) -> list[tuple[Any, Any]]:
    return [(graph.names[0][row], graph.names[1][column]) for row, column in found.tolist()]


def _listed(data: Any) -> Any:
    """Spends an iterator once, and turns views and sets of pairs into lists."""
    if hasattr(data, "shape") or hasattr(data, "columns") or isinstance(data, list | tuple):
        return data
    if isinstance(data, dict | str | bytes) or not isinstance(data, Iterable):
        raise TypeError(f"expected {_FORMS}, got {show(data)}")
    return list(data)


def _is_matrix(data: Any) -> bool:
    """Two columns are pairs, unless several rows that are not tuples hold only 0 and 1."""
    if hasattr(data, "tocoo"):
        return True
    if len(data) == 0:
        return getattr(data, "shape", None) == (0, 0)
    if hasattr(data, "columns") and {"source", "target"} <= set(data.columns):
        return False
    first: Any = data[0] if isinstance(data, list | tuple) else None
    if isinstance(first, tuple) and (len(first) == 2 or len(first) != len(data)):
        return False
    shape = data.shape if first is None and hasattr(data, "shape") else (0, *np.shape(first))
    if len(shape) != 2 or shape[1] != 2:
        return len(shape) == 2
    values = np.asarray(data)
    return len(values) > 1 and values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all().item()


def _is_mask(data: Any, shape: tuple[int, int] | None) -> bool:
    if hasattr(data, "tocoo"):
        return True
    if shape is None or not _is_matrix(data):
        return False
    return np.shape(data)[1] != 2 or np.asarray(data).dtype == bool


def _own(graph: Observed, directed: bool | None, bipartite: bool | None) -> Observed:
    if directed not in (None, graph.directed) or bipartite not in (None, graph.bipartite):
        raise ValueError("an ft.Graph knows whether it is directed or bipartite; drop the argument")
    return graph


def _networkx(data: Any, directed: bool | None, bipartite: bool | None) -> Observed:
    sides = dict(data.nodes(data="bipartite"))
    links = list(data.edges())
    marked = set(sides.values()) == {0, 1} and all(sides[u] != sides[v] for u, v in links)
    if bipartite and not marked:
        raise ValueError(
            "a bipartite NetworkX graph needs the node attribute 'bipartite', 0 or 1, and edges "
            "only between the two sides"
        )
    if bipartite is None:
        bipartite = marked and not directed and not data.is_directed()
    names = [tuple(node for node in sides if not bipartite or sides[node] == k) for k in (0, 1)]
    if directed and not data.is_directed():
        links += [(v, u) for u, v in links]
    directed = not bipartite and (data.is_directed() if directed is None else directed)
    position = {node: index for side in names for index, node in enumerate(side)}
    if bipartite:
        links = [(v, u) if sides[u] else (u, v) for u, v in links]
    edges = np.fromiter((position[node] for link in links for node in link), np.int64)
    return Observed(edges.reshape(-1, 2), (names[0], names[1]), directed, bipartite)


def _matrix(name: str, data: Any, bipartite: bool | None) -> Observed:
    """Takes a square matrix as directed, since its direction depends on what is missing."""
    if hasattr(data, "tocoo"):
        if data.ndim != 2:
            raise ValueError(f"{name} must be a matrix, got shape {data.shape}")
        sizes(f"the shape of {name}", data.shape)
        entries = data.tocsr().tocoo()
        (rows, columns), values, shape = entries.coords, entries.data, data.shape
    else:
        plain = type(data) is np.ndarray and data.dtype.kind in "biu"
        dense = data if plain else _inputs.table(name, data).rows
        rows, columns = np.nonzero(dense)
        values, shape = dense[rows, columns], dense.shape
    bad = (values != 0) & (values != 1)
    if bad.any():
        first = bad.argmax()
        raise ValueError(
            f"{name} must hold only 0 and 1, but {np.count_nonzero(bad)} entries differ; the first "
            f"is {values[first]:g} at ({rows[first]}, {columns[first]}). For weights, pass "
            f"{name} > 0; for edges, pass two columns"
        )
    edges = np.column_stack([rows, columns]).astype(np.int64)[values == 1]
    down = names_of("the rows", data.index) if hasattr(data, "iloc") else range(shape[0])
    across = names_of("the columns", data.columns) if hasattr(data, "columns") else range(shape[1])
    texts = [list(map(str, side)) for side in (down, across) if not isinstance(side, range)]
    square = shape[0] == shape[1] and (len(texts) < 2 or sorted(texts[0]) == sorted(texts[1]))
    if bipartite is False and not square:
        raise ValueError(
            f"{name} must have the same nodes as rows and as columns, or be bipartite; it has "
            f"shape {shape}"
        )
    if bipartite or not square:
        return Observed(edges, (down, across), False, True)
    if len(texts) == 2:
        edges[:, 1] = np.array(_inputs.align(name, texts[0], texts[1]))[edges[:, 1]]
    names = across if isinstance(down, range) else down
    return Observed(edges, (names, names), True, False)


def _has_direction(graph: Observed, unseen: Indices, directed: bool | None) -> bool:
    if directed:
        return True
    seen = without(graph.edges, unseen, graph.frame._replace(symmetric=True))
    lone = ~np.isin(keys(seen[:, ::-1], graph.frame), keys(seen, graph.frame))
    if directed is False and lone.any():
        (pair,) = labelled(seen[lone][:1], graph)
        raise ValueError(
            f"an undirected graph needs a symmetric matrix, but {show(pair)} is 1 and its mirror "
            "image is 0"
        )
    return bool(lone.any())


def _edge_list(data: Any, also: Any, directed: bool, bipartite: bool, nodes: Any) -> Observed:
    ends = _ends("graph", data)
    if nodes is None:
        more = _ends("missing", also)
        groups = [[ends[k], more[k]] for k in (0, 1)] if bipartite else [[*ends, *more]]
        found = [
            {x for each in group for x in _inputs.encode("graph", each)[0]} for group in groups
        ]
        sides = [names_of("nodes", _ordered(each)) for each in found]
    elif bipartite and not (isinstance(nodes, tuple | list) and len(nodes) == 2):
        raise ValueError(f"nodes must be (rows, columns) for a bipartite graph, got {show(nodes)}")
    else:
        sides = [names_of("nodes", each) for each in (nodes if bipartite else [nodes])]
    graph = Observed(np.empty((0, 2), np.int64), (sides[0], sides[-1]), directed, bipartite)
    edges = [_positions("graph", ends[side], graph.names[side]) for side in (0, 1)]
    return graph._replace(edges=np.column_stack(edges))


def _ordered(labels: set[Any]) -> Labels:
    try:
        return tuple(sorted(labels))
    except TypeError:
        # A set's own order changes from one run to the next.
        return tuple(sorted(labels, key=repr))


def names_of(name: str, given: Any) -> Names:
    if isinstance(given, Number):
        return range(sizes(name, given)[0])
    labels = tuple(given.tolist() if hasattr(given, "tolist") else given)
    if len(set(labels)) != len(labels):
        raise ValueError(f"{name} must have distinct labels, got {listing(labels)}")
    counted = all(type(label) is int and label == index for index, label in enumerate(labels))
    return range(len(labels)) if counted else labels


def _ends(name: str, data: Any) -> tuple[Any, Any]:
    """The first and the second node of each pair."""
    if len(data) == 0:
        return [], []
    if hasattr(data, "columns"):
        heads = ["source", "target"] if {"source", "target"} <= set(data.columns) else data.columns
        if len(heads) == 2:
            return np.asarray(data[heads[0]]), np.asarray(data[heads[1]])
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        if data.shape[1] == 2:
            return data[:, 0], data[:, 1]
    elif all(_is_pair(pair) for pair in data):
        return [pair[0] for pair in data], [pair[1] for pair in data]
    raise ValueError(f"{name} must be pairs of nodes, such as [(0, 1), (4, 2)], got {show(data)}")


def _is_pair(pair: Any) -> bool:
    return hasattr(pair, "__len__") and not isinstance(pair, str | Mapping | set) and len(pair) == 2


def _positions(name: str, given: Any, names: Names) -> Indices:
    labels, codes = _inputs.encode(name, given)
    if isinstance(names, range):
        found = [int(x) if isinstance(x, int | float) and _within(x, names) else -1 for x in labels]
    else:
        position = {label: index for index, label in enumerate(names)}
        found = [position.get(label, -1) for label in labels]
    if -1 in found:
        raise ValueError(
            f"{name} names {show(labels[found.index(-1)])}, which is not among the nodes "
            f"{listing(names)}"
        )
    return np.array(found, dtype=np.int64)[codes]


def _within(number: float, nodes: range) -> bool:
    return number == int(number) and 0 <= number < len(nodes)
