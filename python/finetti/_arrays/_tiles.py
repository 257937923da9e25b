"""Draws the edges of graphs whose nodes are placed, tile by tile."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from finetti import _core
from finetti._arrays._frame import Bits, Frame, crossing, joined, room, room_for_edges, seedless
from finetti._arrays._surfaces import Function, Placed, Product, Surface, in_range, refuse_asymmetry
from finetti._engine import Job
from finetti._types import Array, Indices

if TYPE_CHECKING:
    from concurrent.futures import Executor

_STRIP = _core.arrays.STRIP
# Past this share of pairs, a coin for each is quicker and smaller than a list of edges.
_DENSE_RATE = 1 / 32
# A function is called on so many pairs at once, which stay in the cache.
_PAIRS_AT_ONCE = 2**16


class Draw(NamedTuple):
    """How to draw: the graphon, and the checked arguments of `sample`."""

    surface: Surface
    sparsity: float
    rng: "np.random.Generator"
    method: str = "auto"
    threads: int | None = None
    executor: "Executor | None" = None
    progress: bool | None = False

    def job(self, tiles: int) -> Job:
        return Job(tiles, self.rng, self.threads, self.progress, self.executor)


class _Batch(NamedTuple):
    """All that a worker needs."""

    frame: Frame
    placed: Placed
    sparsity: float
    function: Function | None


def draw(
    how: Draw, frame: Frame, latent: tuple[Array, Array] | None, graphs: int
) -> list[Indices | Bits]:
    """The edges or the bits of each graph. Latent positions serve each graph in turn, or all."""
    surface = how.surface
    if 0 in frame.shape:
        return [room_for_edges(0)] * graphs
    if latent is None:
        assert isinstance(surface, Product)
        placed = surface.own_nodes(how.sparsity)
    else:
        placed = surface.place(*latent, how.sparsity)
    batch = _Batch(frame, placed, how.sparsity, surface if isinstance(surface, Function) else None)
    dense = how.method == "dense"
    if how.method == "auto" and min(frame.shape) >= _STRIP // 2:
        dense = how.sparsity * surface.rate() > _DENSE_RATE
    if dense:
        strips = -(-frame.rows // _STRIP)
        bits = _room_for_bits(graphs * strips, frame)
        with how.job(graphs * strips) as job:
            parts = job.spread(lambda part: _dense(batch, part))
        bits = parts[0] if len(parts) == 1 else np.concatenate(parts, out=bits)
        return list(bits.reshape(graphs, strips, frame.columns))
    with how.job(graphs * _core.arrays.tiles(frame.rows)) as job:
        slices = job.spread(lambda part: _sparse(batch, part))
    edges, tiles = joined([each[0] for each in slices]), [x for each in slices for x in each[1]]
    _core.arrays.pack(edges, tiles, in_order=graphs > 1)
    ends = np.array(tiles)[:, 0].reshape(graphs, -1).sum(axis=1).cumsum()
    return [edges[start:stop] for start, stop in pairwise([0, *ends.tolist()])]


def added(how: Draw, frame: Frame, latent: tuple[Array, Array], old: tuple[int, int]) -> Indices:
    """The edges of the pairs that lie outside the `old` shape."""
    u, v = latent
    (top, left), new = old, (frame.rows - old[0], frame.columns - old[1])
    regions = [
        (crossing(top, new[1]), (u[:top], v[left:]), (0, left)),
        (crossing(0 if frame.symmetric else new[0], left), (u[top:], v[:left]), (top, 0)),
        (Frame(*new, *frame[2:]), (u[top:], v[left:]), old),
    ]
    parts = [listed(draw(how, each, ends, 1)[0], each) + shift for each, ends, shift in regions]
    return joined(parts)


def listed(drawn: Indices | Bits, frame: Frame, threads: int | None = None) -> Indices:
    """One graph's edges."""
    if drawn.dtype == np.int64:
        return drawn.view(np.int64)
    bits = drawn.view(np.uint64)
    edges = room_for_edges(int(np.bitwise_count(bits).sum()))
    _core.arrays.bits_to_edges(bits, frame, edges, seedless(threads))
    return edges


def _room_for_bits(tiles: int, frame: Frame) -> Bits:
    what = f"dense graphs of {frame.rows:,} by {frame.columns:,} nodes"
    remedy = "ask for fewer nodes or graphs, or pass a small sparsity="
    return room((tiles, frame.columns), np.uint64, what, remedy)


def _dense(batch: _Batch, job: Job) -> Bits:
    frame, placed, sparsity, function = batch
    bits = _room_for_bits(job.paths, frame)
    if function is None:
        _core.arrays.draw_dense(placed, frame, bits, job.run())
        return bits
    rows, columns = placed.rows.reshape(-1, frame.rows), placed.columns.reshape(-1, frame.columns)
    rows.flags.writeable = columns.flags.writeable = False
    for tile, words in enumerate(bits):
        graph, strip = divmod(job.first + tile, -(-frame.rows // _STRIP))
        top, run = strip * _STRIP, job.run(tile)
        u = rows[graph % len(rows), top : top + _STRIP, None]
        for left, right in _chunks(frame, top):
            v = columns[graph % len(columns), None, left:right]
            chances = function.unchecked(u, v)
            if left == top:
                chances = _on_the_diagonal(chances, u, v, frame)
            if sparsity < 1:
                chances = sparsity * in_range(chances, u, v)
            if not _core.arrays.toss(chances, frame, left, words, run):
                _core.arrays.toss(in_range(chances, u, v), frame, left, words, run)
        job.report(tile + 1)
    return bits


def _chunks(frame: Frame, top: int) -> Iterator[tuple[int, int]]:
    """The columns of a strip, with the square on the diagonal apart."""
    width, last = _PAIRS_AT_ONCE // _STRIP, frame.columns
    before = () if frame.symmetric else range(0, min(top, last), width)
    starts = [*before, top, *range(top + _STRIP, last, width)]
    return pairwise([*(start for start in starts if start < last), last])


def _on_the_diagonal(chances: Array, u: Array, v: Array, frame: Frame) -> Array:
    chances = chances.copy()
    if not frame.diagonal:
        np.fill_diagonal(chances, 0)
    if frame.symmetric:
        refuse_asymmetry(chances, chances.T, u, v)
    return chances


def _sparse(batch: _Batch, job: Job) -> tuple[Indices, list[tuple[int, int]]]:
    """Edges with gaps between the tiles, and each tile's number of edges and of slots."""
    frame, placed, _, function = batch
    edges, tiles = _core.arrays.draw_sparse(placed, frame, job.paths, room_for_edges, job.run())
    if function is None and placed.ends is not None:
        return edges, tiles
    # After thinning, the gaps may be most of the array.
    _core.arrays.pack(edges, tiles, in_order=True)
    counts = [count for count, _ in tiles]
    if function is not None:
        chances = _chances(batch, function, edges, np.cumsum(counts), job.first)
        counts = _core.arrays.thin(edges, chances, counts, job.run())
    used = edges[: sum(counts)]
    return used.copy() if 2 * len(used) < len(edges) else used, [(each, each) for each in counts]


def _chances(batch: _Batch, function: Function, pairs: Indices, ends: Indices, first: int) -> Array:
    """The function at the `pairs` of the tiles from `first` on, which stop at `ends`."""
    frame, chances = batch.frame, np.empty(ends[-1])
    sides = batch.placed.rows, batch.placed.columns
    graphs = (first + np.arange(len(ends))) // _core.arrays.tiles(frame.rows)
    for start in range(0, len(chances), _PAIRS_AT_ONCE):
        stop = min(start + _PAIRS_AT_ONCE, len(chances))
        graph = np.repeat(graphs, np.diff(ends.clip(start, stop), prepend=start))
        u, v = (
            side.take(nodes + graph * size if len(side) > size else nodes)
            for side, size, nodes in zip(sides, frame.shape, pairs[start:stop].T, strict=True)
        )
        chances[start:stop] = function.chances(u, v)
        if frame.symmetric and start == 0:
            refuse_asymmetry(chances[:stop], function.chances(v, u), u, v)
    return chances
