"""The concentration and the base of a Hoppe chain, in all the forms that users give them."""

from typing import Any

import numpy as np

from finetti import _arguments, _inputs
from finetti._arguments import LARGEST, SMALLEST, show
from finetti._distributions import Distribution, is_distribution
from finetti._markov import _tally
from finetti._markov._tally import Rows, Tally
from finetti._types import Array, Indices, Labels

# A countable base is cut off where this much of it is left on each side.
_TAIL = 1e-12
_MOST_COUNTABLE = 2**20


def per_state(name: str, data: object, states: Labels | None) -> tuple[Labels, Array]:
    """A number for each state. Unless the `states` are known, these decide them."""
    entries = _inputs.keyed(data)
    values = _inputs.weights(name, data if entries is None else list(entries.values()))
    _inputs.refuse(name, values, values > LARGEST, f"must be at most {LARGEST:g}")
    if not values.any():
        raise ValueError(f"{name} must have a positive entry, got {show(data)}")
    if entries is not None:
        states = states or tuple(entries)
        return states, values[_inputs.align(name, list(entries), states)]
    if states is not None and len(values) != len(states):
        raise ValueError(
            f"{name} must have one entry for each of {len(states)} states, got {len(values)}"
        )
    return states or tuple(range(len(values))), values


def concentrations(given: Any, states: Labels | None) -> tuple[Labels | None, Array | float | None]:
    if given is None:
        return states, None
    if _inputs.keyed(given) is None and np.ndim(given) == 0:
        return states, _arguments.positive("concentration", given)
    states, values = per_state("concentration", given, states)
    _inputs.refuse("concentration", values, values < SMALLEST, "must be positive")
    return states, values


class Guess:
    """A base: learned, uniform, one law for all states, or a law for each."""

    def __init__(self, base: Any, states: Labels | None) -> None:
        self.states, self.implied = states, ()
        self.learned = base is None
        self.law: Distribution | None = None
        self.table: Tally | None = None
        self._weights: Array | None = None
        if isinstance(base, str):
            if base != "uniform":
                raise ValueError(f"base can be 'uniform' but no other word, got {show(base)}")
        elif is_distribution(base):
            self._take_law(Distribution("base", base))
        elif _is_table(base):
            self._take_table(_tally.read("base", base, states))
        elif base is not None:
            self.states, self._weights = per_state("base", base, states)

    def _take_law(self, law: Distribution) -> None:
        if not (law.discrete and law.has_quantiles):
            raise ValueError(
                f"base must be a law on whole numbers, such as poisson(3), got {law!r}"
            )
        self.law = law
        if self.states is not None:
            return
        # Far quantiles of a heavy tail take SciPy for ever, so the tails are sought by doubling.
        middle, reach = int(law.ppf(np.array(0.5))), 2.0 ** np.arange(_MOST_COUNTABLE.bit_length())
        inside = law.cdf(middle - reach) + law.sf(middle + reach) <= _TAIL
        if not inside.any():
            raise ValueError(
                f"base {law!r} spreads over more than {_MOST_COUNTABLE:,} states; choose a lighter "
                "tail, or name the possible states with states="
            )
        points = np.arange(middle - reach[inside][0], middle + reach[inside][0] + 1)
        mass = np.exp(law.log_density(points[:, None]))
        kept = (mass > 0) & (mass.cumsum() > _TAIL) & (mass[::-1].cumsum()[::-1] > _TAIL)
        self.implied = tuple(points[kept].astype(np.int64).tolist())

    def _take_table(self, table: Tally) -> None:
        self.states = self.states or table.labels
        self.table = table = _tally.merged([table], self.states)
        _inputs.refuse("base", table.values, table.values > LARGEST, f"must be at most {LARGEST:g}")
        totals = table.totals(0)
        if not totals.all():
            raise ValueError(
                f"base allows no move from {show(self.states[totals.argmin()])}; to make that "
                "state absorbing, put its weight on itself"
            )
        self._chances = table._replace(values=table.values / totals[table.cells[:, 0]])

    def weights(self, labels: Labels) -> Array:
        """What a shared base gives each label, up to a factor."""
        if self.law is None:
            return np.ones(len(labels)) if self._weights is None else self._weights
        return np.exp(self.law.log_density(_inputs.column("the states", labels)[:, None]))

    def chances(self, labels: Labels, pairs: Indices) -> Array:
        """The chance of the second state of each pair after the first."""
        if self.table is not None:
            return self._chances.at(pairs)
        weights = self.weights(labels)
        return np.asarray(weights[pairs[:, 1]] / (weights.sum() or 1))

    def rows(self, labels: Labels) -> Rows:
        if self.table is not None:
            return self._chances.by_state()
        weights = self.weights(labels)
        if not weights.any():
            raise ValueError(f"base gives no chance to any of the states {show(labels)}")
        possible = np.flatnonzero(weights)
        return Rows(np.array([0, len(possible)]), possible, weights[possible] / weights.sum())

    def dump(self) -> Any:
        """Plain values that `load` turns back into a base. The states are stored apart."""
        if self.law is not None:
            return self.law.dump()
        if self.table is not None:
            return self.table.nested()
        if self._weights is not None:
            return self._weights.tolist()
        return None if self.learned else "uniform"

    @staticmethod
    def load(stored: Any) -> Any:
        return Distribution.load(stored) if isinstance(stored, tuple | bytes) else stored


def _is_table(base: Any) -> bool:
    if hasattr(base, "tocoo") or hasattr(base, "adjacency") or hasattr(base, "columns"):
        return True
    if hasattr(base, "items"):
        return any(hasattr(row, "items") for _, row in base.items())
    return base is not None and _inputs.floats("base", base).ndim > 1
