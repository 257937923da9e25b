"""Pictures of a graphon and of a sorted adjacency matrix."""

from collections.abc import Collection
from typing import Any

import numpy as np

from finetti import _inputs
from finetti._arguments import show
from finetti._arrays._reading import Names, Observed
from finetti._arrays._surfaces import Surface, midpoints
from finetti._posterior import text
from finetti._posterior._plots import axes_for
from finetti._types import Array, Indices

_PIXELS = 400
_MOST_TICKS = 40


def graphon(surface: Surface, ax: Any) -> Any:
    ax, points = axes_for(ax), midpoints(_PIXELS)
    chances = surface.chances(points[:, None], np.nextafter(points, 1)[None, :])
    image = _shade(ax, chances, (0, 1, 1, 0))
    ax.figure.colorbar(image, ax=ax, label="edge probability", shrink=0.8)
    ax.set(xlabel="v", ylabel="u")
    return ax


def adjacency(graph: Observed, order: Any, ax: Any) -> Any:
    shape, edges = graph.frame.shape, graph.edges
    if 0 in shape:
        raise ValueError("a graph without nodes has nothing to plot")
    if graph.frame.symmetric:
        edges = np.vstack([edges, edges[edges[:, 0] != edges[:, 1], ::-1]])
    if graph.bipartite and order is not None and len(order) != 2:
        raise ValueError(f"order must be (rows, columns) for a bipartite graph, got {show(order)}")
    orders = order if graph.bipartite and order is not None else (order, order)
    sides = [
        _sorted(orders[k], graph.names[k], edges[:, k if graph.bipartite else 0]) for k in (0, 1)
    ]
    rows, columns = (
        np.argsort(nodes) * min(len(nodes), _PIXELS) // len(nodes) for nodes, _ in sides
    )
    pairs = np.outer(np.bincount(rows), np.bincount(columns))
    pixels = rows[edges[:, 0]] * pairs.shape[1] + columns[edges[:, 1]]
    shares = np.bincount(pixels, minlength=pairs.size).reshape(pairs.shape) / pairs
    ax = axes_for(ax)
    _shade(ax, shares, (0, shape[1], shape[0], 0))
    drawers = (ax.axhline, ax.set_yticks, 0), (ax.axvline, ax.set_xticks, 90)
    for (nodes, borders), names, (line, ticks, angle) in zip(
        sides, graph.names, drawers, strict=True
    ):
        for border in borders:
            line(border, color="tab:orange", linewidth=0.6)
        if len(nodes) <= _MOST_TICKS:
            labels = [text(names[node]) for node in nodes]
            style = {"parse_math": False, "usetex": False, "fontsize": "x-small", "rotation": angle}
            ticks(np.arange(len(nodes)) + 0.5, labels, **style)
    return ax


def _shade(ax: Any, values: Array, extent: tuple[int, int, int, int]) -> Any:
    rows, columns = values.shape
    aspect = "equal" if max(rows, columns) <= 3 * min(rows, columns) else "auto"
    top = values.max() or 1
    return ax.imshow(values, cmap="Blues", vmin=0, vmax=top, extent=extent, aspect=aspect)


def _sorted(order: Any, names: Names, ends: Indices) -> tuple[Indices, list[int]]:
    """One side's nodes in order, with ties by falling degree, and the borders between groups."""
    key, borders = np.zeros(len(names)), []
    if order is not None and isinstance(next(iter(order), None), Collection):
        group = {label: index for index, labels in enumerate(order) for label in labels}
        key = np.array([group.get(label, len(order)) for label in names])
        borders = (np.flatnonzero(np.diff(np.sort(key))) + 1).tolist()
    elif order is not None:
        key = _inputs.column("order", order)
        if len(key) != len(names):
            raise ValueError(f"order must have a number for each of {len(names)} nodes")
    return np.lexsort((-np.bincount(ends, minlength=len(names)), key)), borders
