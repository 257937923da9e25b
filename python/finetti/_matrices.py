"""Small operations on arrays that several families need."""

import numpy as np

from finetti._types import Array, Indices


def distinct(rows: Array) -> tuple[Array, Indices]:
    """The distinct rows in ascending order, and which of them each row is.

    Far quicker than `np.unique` along an axis.
    """
    order = np.argsort(rows[:, 0]) if rows.shape[1] == 1 else np.lexsort(rows.T[::-1])
    ordered = rows[order]
    first = np.ones(len(rows), dtype=bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    which = np.empty_like(order)
    which[order] = first.cumsum() - 1
    return ordered[first], which


def square_root(covariance: Array) -> Array:
    """R with R·Rᵀ = `covariance`, which may be singular, or mix very different scales."""
    sd = np.sqrt(covariance.diagonal().clip(min=0))
    scale = np.where(sd > 0, sd, 1)
    values, vectors = np.linalg.eigh(covariance / scale / scale[:, None])
    # The symmetric root is unique, so draws do not depend on the signs that LAPACK picks.
    return np.asarray(sd[:, None] * (vectors * np.sqrt(values.clip(min=0)) @ vectors.T))
