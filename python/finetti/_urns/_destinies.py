"""Where a reinforced urn ends, from the spectrum of its reinforcement.

In continuous time the urn is a branching process (Athreya and Karlin, 1968). It grows at the
largest eigenvalue of the mean reinforcement, and what stays random is one martingale for each
class of colours that grows at that rate. The core finishes each path with gamma variables that
match those martingales' means and covariances.
"""

from typing import NamedTuple

import numpy as np

from finetti._types import Array

# Growth rates closer than this, relatively, count as tied.
_TIE = 1e-9
_NEGLIGIBLE = 1e-7
_STEPS = 512
_MOST_STEPS = 2**16


class Ending(NamedTuple):
    """From `weights`, take `steps` literal steps; then finish. With no steps the law is exact."""

    weights: Array
    steps: int
    shapes: Array
    destinies: Array


def of_matrix(weights: Array, matrix: Array) -> Ending:
    from scipy.sparse import csgraph

    links = (matrix > 0).astype(np.float64)
    distances = csgraph.dijkstra(links, indices=np.flatnonzero(weights), min_only=True)
    live = np.isfinite(distances)
    matrix = matrix * live[:, None]
    count, classes = csgraph.connected_components(links, connection="strong")
    blocks = (matrix[np.ix_(classes == each, classes == each)] for each in range(count))
    growth = max(float(np.linalg.eigvals(block).real.max()) for block in blocks)

    # Powers of the resolvent just above the growth rate keep only the fastest-growing part.
    identity = np.eye(len(weights))
    scale = growth or float(matrix.max()) or 1.0
    destinies = np.linalg.inv((growth / scale + _TIE) * identity - matrix / scale) * live[:, None]
    if not np.isfinite(destinies).all():
        raise ValueError("this reinforcement's limit is too ill-conditioned to find; give horizon=")
    for _ in range(2):
        destinies /= destinies.max()
        destinies = destinies @ destinies
    destinies /= destinies.max()
    destinies[destinies < _NEGLIGIBLE * destinies.max(axis=1, keepdims=True)] = 0
    if growth == 0:
        return _certain(weights, weights @ destinies)

    sources = destinies.max(axis=1) > _NEGLIGIBLE
    destinies = destinies[sources]
    overlaps = destinies @ destinies.T
    sizes = overlaps.diagonal()
    if np.allclose(overlaps**2, np.outer(sizes, sizes), rtol=_NEGLIGIBLE, atol=0):
        return _certain(weights, destinies.sum(axis=0))
    shapes = np.linalg.inv(2 * growth * identity - matrix).T[sources].clip(min=0)
    # If colours that share a destiny share it equally, the classes form a Pólya urn.
    polya = ((overlaps == 0) | np.isclose(overlaps, sizes, rtol=1e-5, atol=0)).all()
    return Ending(weights, 0 if polya else 2 * _STEPS, np.ascontiguousarray(shapes), destinies)


def of_amounts(weights: Array, means: Array, squares: Array) -> Ending:
    """For random amounts with these first two moments, each added to the colour drawn."""
    fastest = means[weights > 0].max()
    if fastest == 0:
        return _certain(weights, weights)
    winners = (weights > 0) & (means >= fastest * (1 - _TIE))
    if winners.sum() == 1:
        return _certain(weights, winners.astype(np.float64))
    jumps = squares[winners] / fastest
    # Rare large amounts take longer to average out.
    steps = int(min(_STEPS * jumps.max() / fastest, _MOST_STEPS))
    selection = np.eye(len(weights))[winners]
    # Colours grow independently in continuous time, so the losers can be left out.
    return Ending(weights * winners, steps, selection / jumps[:, None], selection * jumps[:, None])


def _certain(weights: Array, limit: Array) -> Ending:
    return Ending(weights, 0, np.full((1, len(weights)), 1 / weights.sum()), limit[None, :])
