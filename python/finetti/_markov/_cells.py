"""Cuts time into cells, each with an urn of balls for dying in it and for outliving it."""

import math
from typing import NamedTuple

import numpy as np

from finetti import _core
from finetti._distributions import Distribution
from finetti._markov._risks import Risks
from finetti._types import Array, Indices

# The fine partition is even in the base's normal scores, and leaves 1e-12 of it at each end.
_FINE_CELLS, _REACH = 1024, 7.0
_FEWEST_BALLS = 1e-290


class Cells(NamedTuple):
    # When each cell's deaths are taken to happen.
    times: Array
    dying: Array
    outliving: Array
    # How many of the data died there.
    deaths: Array
    # Where the cell begins and ends, and the base's chance of lasting so long; none without a base.
    edges: Array
    levels: Array

    def mean_curve(self) -> Array:
        """The expected share alive before the first cell, and after each."""
        return np.append(1.0, np.cumprod(self.outliving / (self.dying + self.outliving)))

    def half_step(self, time: float) -> float:
        """Half of the most that one death up to `time` takes off the mean curve."""
        steps = self.mean_curve()[:-1] / (self.dying + self.outliving)
        return float(steps[(self.deaths > 0) & (self.times <= time)].max(initial=0)) / 2

    def joined(self, points: Array) -> "Cells":
        """Fewer cells, whose limiting curve has the same law at `points`.

        Where nobody enters or leaves, one urn's survivors are the next one's balls, and the product
        of their Beta chances is again Beta.
        """
        left = np.abs(self.outliving[:-1] - (self.dying + self.outliving)[1:]) > 0.5
        cuts = np.flatnonzero(left | (np.diff(np.searchsorted(points, self.times)) > 0))
        firsts, lasts = np.append(0, cuts + 1), np.append(cuts, len(self.times) - 1)
        dying, deaths = (np.add.reduceat(each, firsts) for each in (self.dying, self.deaths))
        none = np.empty((0, 2))
        return Cells(self.times[lasts], dying, self.outliving[lasts], deaths, none, none)


class Bootstrap:
    """At precision 0 there is a cell for each time of death, and nothing after the follow-up."""

    def __init__(self, risks: Risks) -> None:
        firsts = np.flatnonzero(np.diff(risks.deaths, prepend=-1.0))
        times, dying = risks.deaths[firsts], np.diff(firsts, append=len(risks.deaths)) * 1.0
        outliving = risks.at(times) - dying
        self.known_until = risks.followed_until()
        extinct = times[outliving == 0]
        if len(extinct) and extinct[0] <= self.known_until:
            # A curve that ends at zero is whole, unless later entrants prove it wrong.
            whole = extinct[0] == risks.exits[-1]
            self.known_until = math.inf if whole else math.nextafter(extinct[0], 0)
        own, none = slice(np.searchsorted(times, self.known_until, "right")), np.empty((0, 2))
        self._cells = Cells(times[own], dying[own], outliving[own], dying[own], none, none)

    def cells(self, points: Array | None = None, fine: bool = False) -> Cells:
        return self._cells

    def require_known(self, what: str, time: float) -> None:
        if time > self.known_until:
            raise ValueError(
                f"{what} needs the curve after time {self.known_until:g}, where the follow-up "
                "runs out, and precision 0 has no prior to fill it in; stop there, as in "
                "RestrictedMean(limit), or give BetaStacy a precision and a base"
            )


class Smoothed:
    """With a base, each knot has a cell of its own and one for the stretch before it.

    The number at risk is constant along a stretch, so the curve is exact at every knot.
    """

    known_until = math.inf

    def __init__(self, risks: Risks, precision: float, base: Distribution) -> None:
        self.risks, self.precision, self.base = risks, precision, base

    def require_known(self, what: str, time: float) -> None:
        pass

    def cells(self, points: Array | None = None, fine: bool = False) -> Cells:
        """The knots are the data's times, the `points`, and perhaps a `fine` partition."""
        base, risks = self.base, self.risks
        extra = [
            np.empty(0) if points is None else points,
            self._partition() if fine else np.empty(0),
        ]
        knots = np.unique(np.concatenate([[0], risks.exits, risks.late_entries, *extra]))
        knots = knots[(knots >= 0) & np.isfinite(knots)]
        after = np.minimum.accumulate(base.sf(knots))
        before = np.append(1.0, after[:-1])
        reached = after
        if base.discrete:
            reached = after + self._mass(knots)
            reached = np.where(reached < before * (1 - 1e-12), reached, before)
        ends = np.concatenate([[0], knots.repeat(2), [np.inf]])
        heights = np.concatenate([[1], np.column_stack([reached, after]).ravel(), [0]])
        deaths, at_risk = np.zeros(len(ends) - 1), np.append(risks.at(knots).repeat(2), 0)
        deaths[1::2] = risks.dying(knots)
        dying = deaths - self.precision * np.diff(heights)
        outliving = self.precision * heights[1:] + (at_risk - deaths)
        own = np.flatnonzero(dying > _FEWEST_BALLS)
        edges, levels = (np.column_stack([each[own], each[own + 1]]) for each in (ends, heights))
        low, high = edges.T
        times = np.where(np.isfinite(high), (low + high) / 2, low)
        if base.discrete:
            times[low < high] = self.isf(levels[low < high].mean(axis=1))
        times = np.fmin(np.fmax(times, np.nextafter(low, np.inf)), np.nextafter(high, 0))
        times = np.where(low == high, low, times)
        return Cells(times, dying[own], outliving[own], deaths[own], edges, levels)

    def isf(self, levels: Array) -> Array:
        """The base's, and NaN where SciPy loses it in a tail."""
        with np.errstate(all="ignore"):
            times = self.base.isf(levels)
        return np.where(np.isfinite(times), times, np.nan)

    def within(self, cells: Cells, index: Indices, levels: Array) -> Array:
        """The times inside some cells at which the base falls to `levels`."""
        low, high = cells.edges[index].T
        times, wide = low.copy(), low < high
        times[wide] = np.fmin(np.fmax(self.isf(levels[wide]), low[wide]), high[wide])
        return np.asarray(times)

    def _mass(self, times: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.exp(self.base.log_density(times[:, None]))

    def _partition(self) -> Array:
        from scipy.special import ndtr

        levels = ndtr(np.linspace(_REACH, -_REACH, _FINE_CELLS + 1))
        # Those who outlive the data follow the base's tail, however far out that is.
        tail = self.base.sf(self.risks.exits[-1:])[:, None] * levels[_FINE_CELLS // 4 :: 2]
        return self.isf(np.append(levels, tail))

    def log_evidence(self) -> float:
        """The first death at a time has the base's chance or density, and others repeat it."""
        risks, rising = self.risks, _core.markov.log_rising
        knots = np.unique(np.concatenate([risks.exits, risks.late_entries]))
        at_risk, deaths = risks.at(knots), risks.dying(knots)
        balls = self.precision * np.append(1.0, self.base.sf(knots))
        total = rising(balls[1:], at_risk - deaths) - rising(balls[:-1], at_risk)
        with np.errstate(divide="ignore"):
            logs = math.log(self.precision) + self.base.log_density(knots[deaths > 0, None])
        repeats = 1 + np.exp(logs) if self.base.discrete else np.ones_like(logs)
        return total + float(logs.sum()) + rising(repeats, deaths[deaths > 0] - 1)
