"""Graphons beside tuned NumPy and NetworKit, and the block model on a million edges."""

import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import finetti as ft
import numpy as np
from scipy import sparse
from speed_urns import stream
from timing import Row, best, deadline, duration, race

BLOCKS = np.full((10, 10), 1e-5) + 1e-4 * np.eye(10)


def average(u, v):
    return (u + v) * 0.5


def numpy_dense(n, tile=512):
    """Single precision, on two threads, in tiles that stay in cache."""
    latent, adjacency = stream(n).random(n, dtype=np.float32), np.empty((n, n), bool)

    def strip(i):
        rng = stream(i)
        for j in range(i, n, tile):
            p = average(latent[i : i + tile, None], latent[None, j : j + tile])
            edges = rng.random(p.shape, dtype=np.float32) < p
            if i == j:
                edges = np.triu(edges, 1)
                edges = edges | edges.T
            adjacency[i : i + tile, j : j + tile] = edges
            adjacency[j : j + tile, i : i + tile] = edges.T

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(strip, range(0, n, tile)))
    return adjacency


def numpy_blocks(p, size):
    """Geometric jumps, in equal blocks of consecutive nodes."""
    rng, sources, sinks = stream(), [], []
    for a, b in zip(*np.triu_indices(len(p)), strict=True):
        expected = size * size * p[a, b]
        gaps = rng.standard_exponential(int(expected + 8 * expected**0.5)) / -np.log1p(-p[a, b])
        cells = np.cumsum(gaps.astype(np.int64) + 1) - 1
        cells = cells[: np.searchsorted(cells, size * size)]
        i = cells // size
        j = cells - i * size
        if a == b:
            upper = i < j
            i, j = i[upper], j[upper]
        sources.append((i + a * size).astype(np.int32))
        sinks.append((j + b * size).astype(np.int32))
    return np.concatenate(sources), np.concatenate(sinks)


def numpy_compressed(p, size):
    """Both triangles, as `to_scipy` gives."""
    i, j = numpy_blocks(p, size)
    entries = np.ones(2 * len(i), np.int8), (np.append(i, j), np.append(j, i))
    return sparse.csr_array(entries, shape=(len(p) * size,) * 2)


def dense_rows():
    grid = ft.Graphon.from_grid([[0, 0.5], [0.5, 1]], interpolate=True)
    points = (np.arange(256) + 0.5) / 256
    for name, graphon, n, target in [
        ("an interpolated grid", grid, 10**4, 3),
        ("256 steps", ft.Graphon.from_grid(average(points[:, None], points)), 10**4, 3),
        ("a Python function", ft.Graphon(average), 10**4, 1),
        ("an interpolated grid", grid, 300, None),
    ]:
        yield race(
            f"dense graph from {name}, n = {n:,}, to a matrix",
            lambda graphon=graphon, n=n: graphon.sample(n, rng=0).to_dense(),
            "NumPy",
            lambda n=n: numpy_dense(n),
            target,
        )


def sparse_rows():
    for size, target in (10**5, 5), (10**3, None):
        p = BLOCKS * 10**5 / size
        yield race(
            f"10 blocks, n = {10 * size:,}, mean degree 20",
            lambda p=p, size=size: ft.Graphon.blocks(p).sample(10 * size, rng=0).edges,
            "NumPy",
            lambda p=p, size=size: numpy_blocks(p, size),
            target,
        )
    yield race(
        "10 blocks, n = 1,000,000, mean degree 20, as CSR",
        lambda: ft.Graphon.blocks(BLOCKS).sample(10**6, rng=0).to_scipy(),
        "NumPy and SciPy",
        lambda: numpy_compressed(BLOCKS, 10**5),
        3,
    )


def weighted_rows():
    weights = 1 + stream().pareto(2.5, 10**6)
    weights = np.round(weights * 20 / weights.mean())
    workload = "Chung-Lu, n = 1,000,000, mean degree 20"

    def ours():
        return ft.Graphon.from_weights(weights).sample(rng=0).edges

    if find_spec("networkit") is None:
        yield Row(workload, duration(*best(ours)), "NetworKit is not installed", "")
        return
    from networkit.generators import ChungLuGenerator

    degrees = weights.astype(int).tolist()
    yield race(workload, ours, "NetworKit", lambda: ChungLuGenerator(degrees).generate(), 15)


def model_rows():
    graph, start = ft.Graphon.blocks(10 * BLOCKS).sample(10**5, rng=0), time.perf_counter()
    ft.BlockModel().fit(graph, rng=0, progress=False)
    yield deadline(
        "block model fit, 100,000 nodes, 1,000,000 edges", time.perf_counter() - start, 60
    )


def rows():
    for group in dense_rows, sparse_rows, weighted_rows, model_rows:
        yield from group()
