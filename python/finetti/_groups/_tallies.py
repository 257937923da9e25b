"""Each group's successes, trials and covariates, from the forms in which users hold them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from finetti import _inputs
from finetti._arguments import show
from finetti._groups import _data
from finetti._groups._quadrature import MOST_COVARIATES
from finetti._recursive._targets import matched
from finetti._types import Array, Labels

# Beyond this, the likelihood loses digits.
_MOST_TRIALS = 1e12


@dataclass(frozen=True)
class Tallies:
    labels: Labels = ()
    # Each group's successes and failures.
    counts: Array = field(default_factory=lambda: np.empty((0, 2)))
    covariates: Array = field(default_factory=lambda: np.empty((0, 0)))
    names: Labels | None = None

    def plus(self, x: Any, groups: Any, successes: Any, trials: Any, covariates: Any) -> Self:
        data, counts = _entries(x, groups, successes, trials, self.labels)
        labels, old, new = _data.joined(self.labels, data.labels)
        owners = new[data.groups]
        sums = [np.bincount(owners, each, len(labels)) for each in counts]
        totals = np.column_stack(sums).astype(np.float64)
        totals[old] += self.counts
        if totals.sum() > _MOST_TRIALS:
            raise ValueError(f"trials must sum to at most {_MOST_TRIALS:g}, got {totals.sum():g}")
        width, names = self.covariates.shape[1], self.names
        given, rows = np.empty(0, np.int64), np.empty((0, width))
        if covariates is not None:
            table, each_entry = _covariates(covariates, data, groups)
            given, rows = owners if each_entry else new, table.rows
            if not self.labels:
                width, names = rows.shape[1], table.names
            elif not width:
                raise ValueError("the earlier groups have no covariates; fit all the data afresh")
            rows = matched("covariates", table, names, width)
        given, rows = (
            np.append(old, given),
            np.vstack([self.covariates.reshape(len(old), width), rows]),
        )
        merged = np.full((len(labels), width), np.nan)
        merged[given] = rows
        if (lacking := np.isnan(merged).any(axis=1)).any():
            raise ValueError(f"the new group {show(labels[lacking.argmax()])} needs covariates=")
        if (varying := (merged[given] != rows).any(axis=1)).any():
            raise ValueError(
                "covariates must be the same for all of a group's observations, but they vary in "
                f"group {show(labels[given[varying.argmax()]])}; make each value a group of its own"
            )
        tallies = type(self)(labels, totals, merged, names)
        tallies._check_covariates()
        return tallies

    def scale(self) -> tuple[Array, Array]:
        """Each covariate's mean and standard deviation over the groups."""
        if not self.covariates.size:
            return np.empty(0), np.empty(0)
        size = np.abs(self.covariates).max(axis=0)
        return size * (self.covariates / size).mean(axis=0), size * (self.covariates / size).std(
            axis=0
        )

    def rows(self, covariates: Array | None = None) -> Array:
        """The core's view of these groups or, given their `covariates`, of new ones."""
        counts = self.counts if covariates is None else np.zeros((len(covariates), 2))
        centre, sd = self.scale()
        scores = ((self.covariates if covariates is None else covariates) - centre) / sd
        return np.column_stack([counts, np.ones(len(counts)), scores])

    def terms(self) -> Labels:
        return self.names or tuple(range(self.covariates.shape[1]))

    def _check_covariates(self) -> None:
        width = self.covariates.shape[1]
        if width > MOST_COVARIATES:
            raise ValueError(f"covariates must have at most {MOST_COVARIATES} columns, got {width}")
        if self.covariates.size and (constant := np.ptp(self.covariates, axis=0) == 0).any():
            raise ValueError(
                f"the covariate {show(self.terms()[constant.argmax()])} is the same in every "
                "group; leave it out, since the intercept is always there"
            )


def _entries(
    x: Any, groups: Any, successes: Any, trials: Any, known: Labels
) -> tuple[_data.Grouped, tuple[Array, Array]]:
    """Each entry's group, and its successes and failures."""
    if (x is None) == (successes is None) or (successes is not None and trials is None):
        raise TypeError(
            "fit needs either the outcomes x and their groups, or successes= and trials="
        )
    if trials is None:
        data = _data.grouped(x, groups, known)
        ones = _inputs.column("x", data.values)
        _inputs.refuse(
            "x", ones, (ones != 0) & (ones != 1), "must be 0 or 1 unless trials= is given"
        )
        data.check("x", len(ones))
        return data, (ones, 1 - ones)
    successes = x if successes is None else successes
    if groups is None and (entries := _inputs.keyed(successes)) is not None:
        groups, successes = list(entries), list(entries.values())
        if (sizes := _inputs.keyed(trials)) is not None:
            _inputs.align("trials", list(sizes), groups)
            trials = [sizes[group] for group in groups]
    ones = _inputs.column("successes", successes)
    ones = _inputs.counts("successes", ones, len(ones))
    if groups is None:
        groups = known if len(known) == len(ones) else np.arange(len(ones))
    data = _data.Grouped(ones, *_inputs.encode("groups", groups))
    data.check("successes", len(ones))
    trials = _inputs.counts(
        "trials", np.full(len(ones), trials) if np.isscalar(trials) else trials, len(ones)
    )
    _inputs.refuse("successes", ones, ones > trials, "must not exceed the trials")
    return data, (ones, trials - ones)


def _covariates(given: Any, data: _data.Grouped, groups: Any) -> tuple[_inputs.Table, bool]:
    """The table, and whether its rows go with the entries rather than with the groups."""
    if isinstance(given, Mapping) and all(label in given for label in data.labels):
        rows = [given[label] for label in data.labels]
        if rows and all(isinstance(row, Mapping) for row in rows):
            return _inputs.table(
                "covariates", {key: [row.get(key) for row in rows] for key in rows[0]}
            ), False
        return _inputs.table("covariates", rows), False
    table = _inputs.table("covariates", given)
    each_entry = len(table.rows) == len(data.groups)
    if hasattr(given, "loc"):
        # An index that merely numbers the rows of the data says nothing of the groups.
        index, theirs = given.index, groups.index if hasattr(groups, "loc") else None
        plain = groups is not None and (
            index.equals(theirs) or type(index).__name__ == "RangeIndex"
        )
        found = _data.positions(data.labels, tuple(index))
        if not (plain and each_entry) and index.is_unique and (found < len(index)).all():
            return table._replace(rows=table.rows[found]), False
        if not each_entry and not plain:
            raise ValueError("the index of covariates must hold each group's label once")
    if not each_entry and len(table.rows) != len(data.labels):
        raise ValueError(
            f"covariates must have a row for each of the {len(data.labels)} groups in sorted order "
            f"or for each of the {len(data.groups)} entries, or be a dict by group; got "
            f"{len(table.rows)} rows"
        )
    return table, each_entry
