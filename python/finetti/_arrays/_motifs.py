"""The densities of small subgraphs in a graph."""

import math

import numpy as np

from finetti import _core
from finetti._arguments import listing, show
from finetti._arrays._frame import Frame, Lists, distinct, keys, lists, seedless
from finetti._types import Indices

NODES = {"edge": 2, "wedge": 3, "triangle": 3, "four_cycle": 4}


def named(motif: object, bipartite: bool = False) -> str:
    name = motif.replace("-", "_") if isinstance(motif, str) else None
    if name is None or name not in NODES:
        raise ValueError(f"motif must be one of {listing(NODES)}, got {show(motif)}")
    if bipartite and name == "triangle":
        raise ValueError("a bipartite graph has no triangles; its shortest cycle is 'four_cycle'")
    return name


def density(motif: str, edges: Indices, frame: Frame, bipartite: bool) -> float:
    """The share of the ways to lay `motif` on distinct nodes in which all its edges are present."""
    rows, columns = frame.shape
    ways = _ways(motif, frame, bipartite)
    if not bipartite:
        edges = edges[edges[:, 0] != edges[:, 1]]
    if ways == 0:
        raise ValueError(f"this graph has too few nodes to hold the motif {motif!r}")
    if motif == "edge":
        return len(edges) * (1 + frame.symmetric) / ways
    if motif == "wedge":
        return _wedges(edges, frame, bipartite) / ways
    if bipartite:
        both = Frame(rows + columns, rows + columns, True, False)
        # Half of the closed walks start on a column.
        return _cycles(edges + np.array([0, rows]), both)[1] / 2 / ways
    return _cycles(edges, frame)[NODES[motif] - 3] / ways


def places(motif: str, frame: Frame, bipartite: bool) -> float:
    """How many distinct copies of `motif` the complete graph holds."""
    turns = NODES[motif] if motif in ("triangle", "four_cycle") else 1
    mirrored = motif == "wedge" if bipartite else frame.symmetric
    return _ways(motif, frame, bipartite) / (turns * (1 + mirrored))


def _ways(motif: str, frame: Frame, bipartite: bool) -> int:
    across = 0 if not bipartite else 1 if motif == "edge" else 2
    return math.perm(frame.rows, NODES[motif] - across) * math.perm(frame.columns, across)


def _wedges(edges: Indices, frame: Frame, bipartite: bool) -> float:
    leaving, arriving = (np.bincount(ends, minlength=frame.rows).astype(float) for ends in edges.T)
    if not bipartite and not frame.symmetric:
        return float(leaving @ arriving - len(_mutual(edges, frame)))
    degrees = leaving if bipartite else leaving + arriving
    return float(degrees @ (degrees - 1))


def _mutual(edges: Indices, frame: Frame) -> Indices:
    return edges[np.isin(keys(edges, frame), keys(edges[:, ::-1], frame))]


def _cycles(edges: Indices, frame: Frame) -> list[float]:
    def ascending(pairs: Indices) -> Lists:
        return lists(distinct(pairs, frame), frame.rows, frame.symmetric)

    by_degree = np.argsort(np.bincount(edges.ravel(), minlength=frame.rows))
    edges = np.argsort(by_degree)[edges]
    directed = None
    if not frame.symmetric:
        directed = ascending(edges[:, ::-1]), ascending(_mutual(edges, frame))
    return _core.arrays.count_cycles(ascending(edges), directed, seedless())
