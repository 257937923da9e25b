"""The shape of a graph of possible moves: its closed classes, and an order that keeps it narrow."""

from typing import Any

import numpy as np

from finetti._arguments import listing
from finetti._types import Indices, Labels

# Below this many states, neither a sparse matrix nor an order saves time.
_FEW = 32


def adjacency(pairs: Indices, states: int) -> Any:
    """A matrix with a one for each pair. It is sparse unless the states are few."""
    if states < _FEW:
        matrix = np.zeros((states, states))
        matrix[tuple(pairs.T)] = 1
        return matrix
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(states, states))


def components(pairs: Indices, states: int) -> Indices:
    """A number for each state, which those that lead to each other share."""
    if len(pairs) == states * states:
        return np.zeros(states, dtype=np.int64)
    graph = adjacency(pairs, states)
    if states < _FEW:
        routes = np.linalg.matrix_power(graph + np.eye(states), 2 ** states.bit_length()) > 0
        return np.asarray((routes & routes.T).argmax(axis=1))
    from scipy.sparse.csgraph import connected_components

    return connected_components(graph, connection="strong")[1].astype(np.int64)


def several_closed(pairs: Indices, labels: Labels) -> str:
    """Names the classes that the distinct moves in `pairs` stay within, if there are several."""
    component = components(pairs, len(labels))
    sources, sinks = component[pairs.T]
    closed = np.zeros(len(labels), dtype=bool)
    closed[sources] = True
    closed[sources[sources != sinks]] = False
    if (count := np.count_nonzero(closed)) < 2:
        return ""
    members = (np.flatnonzero(component == each) for each in np.flatnonzero(closed)[:5])
    names = (listing((labels[at] for at in each), 6) for each in sorted(members, key=min))
    shown = ", ".join(f"{{{name}}}" for name in names)
    return f"{count:,} closed classes, {shown}{', ...' if count > 5 else ''}"


def places(pairs: Indices, states: int) -> Indices | None:
    """Where to put each state so that neighbours are close, unless they are best as they are."""
    if states < _FEW or len(pairs) > states * states // 2:
        return None
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    found = np.argsort(reverse_cuthill_mckee(adjacency(pairs, states)))
    before, after = (np.abs(np.diff(each)).max(initial=0) for each in (pairs, found[pairs]))
    return found if after < before else None
