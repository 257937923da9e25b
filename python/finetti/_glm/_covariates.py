"""The rows from which future covariates are drawn."""

from functools import cache
from typing import Any

import numpy as np

from finetti import _inputs
from finetti._distributions import Distribution, is_distribution
from finetti._types import Array, Indices

KEPT_ROWS = 2048
_DRAWN_ROWS = 2**16


def reservoir(kept: Array, seen: int, rows: Array) -> Array:
    """A uniform sample of the `seen` rows and the new `rows`, given that of the former."""
    times, slots = _replacements()
    first, last = np.searchsorted(times, [seen, seen + len(rows)])
    if len(kept) == KEPT_ROWS and first == last:
        return kept
    kept = np.concatenate([kept, rows[: KEPT_ROWS - len(kept)]])
    latest = np.full(len(kept), -1)
    np.maximum.at(latest, slots[first:last], times[first:last] - seen)
    kept[latest >= 0] = rows[latest[latest >= 0]]
    return kept


@cache
def _replacements() -> tuple[Indices, Indices]:
    """Which rows enter the sample, and where. Row t enters each slot at the rate 1/t."""
    rng, count = np.random.default_rng(0), 24 * KEPT_ROWS
    times = KEPT_ROWS * np.exp(rng.standard_exponential(count).cumsum() / KEPT_ROWS)
    return times.astype(np.int64), rng.integers(KEPT_ROWS, size=count)


class KnownLaw:
    """A user's law of the covariates, as equally likely rows."""

    def __init__(self, given: object) -> None:
        self._law = Distribution("covariates", given) if is_distribution(given) else None
        if self._law is None:
            self.table = _inputs.table("covariates", given)
        else:
            self.table = _inputs.Table(
                self._law.sample(_DRAWN_ROWS, np.random.default_rng(0)), None
            )
        if len(self.table.rows) == 0:
            raise ValueError("covariates must hold at least one row")

    def dump(self) -> dict[str, Any]:
        if self._law is not None:
            return {"law": self._law.dump()}
        return {"rows": self.table.rows, "names": self.table.names}

    @staticmethod
    def load(stored: dict[str, Any]) -> Any:
        """What the constructor was given."""
        if "law" in stored:
            return Distribution.load(stored["law"])
        rows, names = stored["rows"], stored["names"]
        return dict(zip(names, rows.T, strict=True)) if names else rows

    def __repr__(self) -> str:
        return f"<{len(self.table.rows):,} rows>" if self._law is None else repr(self._law)
