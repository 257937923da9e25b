"""Censored lifetimes, and who is at risk when."""

from typing import NamedTuple, Self

import numpy as np

from finetti import _inputs
from finetti._arguments import LARGEST
from finetti._types import Array


def subjects(time: object, event: object, entry: object) -> Array:
    """A checked row of time, event and entry for each subject."""
    times = _inputs.weights("time", time)
    _inputs.refuse("time", times, times > LARGEST, f"must be at most {LARGEST:g}")
    events = np.ones_like(times) if event is None else _inputs.column("event", event)
    entries = np.zeros_like(times) if entry is None else _inputs.weights("entry", entry)
    for name, values in ("event", events), ("entry", entries):
        if len(values) != len(times):
            raise ValueError(
                f"{name} must have one entry for each of {len(times)} times, got {len(values)}"
            )
    coding = "must be 1 for a death and 0 for a censoring (recode a status of 1/2 as status == 2)"
    _inputs.refuse("event", events, (events != 0) & (events != 1), coding)
    _inputs.refuse("entry", entries, (entries > 0) & (entries >= times), "must come before time")
    return np.column_stack([times, events, entries])


class Risks(NamedTuple):
    """Ascending times. A subject is at risk after its entry, or from 0 on, up to its exit.

    So at a tie, deaths come before censorings.
    """

    exits: Array
    deaths: Array
    censorings: Array
    late_entries: Array

    @classmethod
    def of(cls, rows: Array) -> Self:
        time, event, entry = rows.T
        return cls(*map(np.sort, (time, time[event == 1], time[event == 0], entry[entry > 0])))

    def at(self, times: Array) -> Array:
        """How many are at risk at each time."""
        waiting = len(self.late_entries) - np.searchsorted(self.late_entries, times)
        return (len(self.exits) - np.searchsorted(self.exits, times) - waiting).astype(np.float64)

    def dying(self, times: Array) -> Array:
        before, through = (np.searchsorted(self.deaths, times, side) for side in ("left", "right"))
        return (through - before).astype(np.float64)

    def followed_until(self) -> float:
        """The first time after which nobody is at risk."""
        if not len(self.late_entries):
            return float(self.exits[-1])
        return float(self.exits[self.at(np.nextafter(self.exits, np.inf)).argmin()])
