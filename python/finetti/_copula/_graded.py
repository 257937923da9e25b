"""The second pass over a single column, with kernels that are graded along the line.

A Gaussian copula smooths the levels of the data, so it never sees into a gap, which holds few of
them. Here kernels are as narrow as the first pass makes them where the data are dense, and widen
only slowly from there. The same kernels make the futures, so those know where data are scarce.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from finetti._copula._history import FARTHEST, History, Kernels, Levels, Line, Orders
from finetti._engine import Run, batches
from finetti._types import Array

# Widths are in a graded unit: one of the first pass's score, but growing at most at this rate.
_GROWTH = 0.15
# The widest kernel's deviation at n = 1. It falls like n^(-1/5), as the best smoothing does.
_WIDEST = 1.4
_NODES_IN_WIDEST = 12
# The kernels' deviations over the widest, and the updates that each makes.
_WIDTHS, _UPDATES = 0.5 ** np.arange(0, 3, 0.5), 5
# An update trusts the present prediction as much as this many observations under its kernel.
_TRUST = 2.0
# Fits are judged around each node, in a window of this many widest deviations. As in Akaike's
# criterion, they lose `_PENALTY` in log density for each deviation of their own that holds data.
_WINDOW, _PENALTY = 1.5, 0.7
# The balls that an observation is worth in the futures' urn, and the fewest between two knots.
_WORTH, _FEWEST_BALLS = 0.8, 0.15
_ROOT_TWO_PI = np.sqrt(2 * np.pi)


class Urn(NamedTuple):
    """The knots of a copula of splines, and the number of balls that its futures start with."""

    levels: Array
    strength: float


@dataclass(frozen=True, eq=False)
class Graded:
    """One column's prediction, from its first pass and a fine histogram."""

    kernels: Kernels
    # Points on the standard scale, a `spacing` of the graded units apart.
    nodes: Array
    spacing: float
    # The first pass's log density at each node, and the observations that are nearest to it.
    first: Array
    counts: Array

    @classmethod
    def after(cls, law: History | Line, rows: Array, total: int, run: Run) -> Self:
        """From a first pass over these `rows`, with nodes fine enough for `total` of them."""
        spacing = _WIDEST * total**-0.2 / _NODES_IN_WIDEST
        nodes = _nodes(law, spacing, run)
        # Finer detail than the widest kernel's is the noise of the first, large steps.
        ratios = np.log(law.levels(nodes[:, None], run, rough=True).ratios[:, 0])
        smooth = _blurred(ratios, _NODES_IN_WIDEST) / _blurred(nodes**0, _NODES_IN_WIDEST)
        return cls(law.kernels, nodes, spacing, smooth - nodes**2 / 2, 0 * nodes)._with(rows)

    @property
    def line(self) -> Line:
        return self._second_pass[0]

    @property
    def urn(self) -> Urn:
        return self._second_pass[1]

    def extend(self, rows: Array, seen: int, orders: Orders, run: Run) -> tuple[Self, float]:
        """Also returns the sum of the rows' log ratios, each predicted from earlier blocks."""
        law, total = self, 0.0
        rows = np.random.default_rng(seen).permutation(rows)
        while len(rows):
            block, rows = np.split(rows, [1 + seen // 4])
            for start, stop in batches(0, len(block), 4):
                # Sorted values are found faster.
                ratios = law.levels(np.sort(block[start:stop], axis=0), run).ratios
                total += float(np.log(ratios).sum())
            law, seen = law._with(block), seen + len(block)
        return law, total

    def levels(self, rows: Array, run: Run, rough: bool = False) -> Levels:
        return self.line.levels(rows, run)

    def invert(self, scores: Array, run: Run, rough: bool = False) -> Array:
        return self.line.invert(scores, run)

    def dump(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("nodes", "spacing", "first", "counts")}

    def _with(self, rows: Array) -> Self:
        below = np.searchsorted(np.sort(rows, axis=None), (self.nodes[1:] + self.nodes[:-1]) / 2)
        return replace(self, counts=self.counts + np.diff(below, prepend=0, append=len(rows)))

    @cached_property
    def _second_pass(self) -> tuple[Line, Urn]:
        """Ever narrower kernels update the first pass, and each place mixes the results."""
        counts, count, lengths = self.counts, self.counts.sum(), np.gradient(self.nodes)
        widths = (_WIDTHS * _WIDEST * count**-0.2 / self.spacing).clip(min=1.5)
        masses, window = np.exp(self.first) * lengths, _WINDOW * widths[0]
        fits, merits = np.empty((2, len(widths), len(counts)))
        for index, width in enumerate(widths):
            trust = _TRUST / (width * _ROOT_TWO_PI)
            seen = _blurred(counts, width)
            for _ in range(_UPDATES):
                expected = _blurred(masses * (count / masses.sum()), width)
                masses = masses * (1 + _blurred((seen - expected) / (expected + trust), width))
            fits[index] = fit = masses / masses.sum()
            # Poisson's likelihood, so that a fit gains nothing by drawing mass into the window.
            merit = counts * (np.log(fit) - _PENALTY / (width * seen + 0.1)) - count * fit
            merits[index] = _blurred(merit, window) * window * _ROOT_TWO_PI
        shares = np.exp(merits - merits.max(axis=0))
        shares /= shares.sum(axis=0)
        knots, cdf = _curve(self.nodes, (shares * fits).sum(axis=0) / lengths)
        return Line(self.kernels, knots), _urn(cdf, (1 / widths) @ shares, count)


def _nodes(law: History | Line, spacing: float, run: Run) -> Array:
    """Even steps in a unit that is nowhere longer than a unit of score, and grows slowly."""
    scores = np.linspace(-2.5, 2.5, 21)
    # Within a spike, rounding can leave them out of order.
    quantiles = np.sort(law.invert(scores[:, None], run, rough=True)[:, 0])
    quantiles = quantiles.clip(1 - FARTHEST, FARTHEST - 1)
    places = np.array([-FARTHEST, *(quantiles[1:] + quantiles[:-1]) / 2, FARTHEST])
    units = np.array([np.inf, *(np.diff(quantiles) / np.diff(scores)).clip(min=1e-8), np.inf])
    units = (units + _GROWTH * np.abs(places[:, None] - places)).min(axis=1)
    # From each place to the next, the unit rises to a peak and falls, both at the full rate.
    peaks = (units[1:] + units[:-1] + _GROWTH * np.diff(places)) / 2
    corners = np.insert(units, np.arange(1, len(units)), peaks)
    along, lengths = (
        np.append(0, np.abs(np.diff(each)).cumsum() / _GROWTH)
        for each in (corners, np.log(corners))
    )
    steps = np.linspace(0, lengths[-1], round(lengths[-1] / spacing) + 1)
    last = np.searchsorted(lengths, steps, side="right") - 1
    reached = np.exp(np.interp(steps, lengths, np.log(corners)))
    return np.asarray(along[last] + np.abs(reached - corners[last]) / _GROWTH - FARTHEST)


def _blurred(values: Array, width: float) -> Array:
    """The convolution with a normal kernel whose deviation is `width` nodes."""
    reach = int(4 * width) + 1
    kernel = np.exp(-((np.arange(-reach, reach + 1) / width) ** 2) / 2)
    return np.convolve(values, kernel / kernel.sum())[reach:-reach]


def _curve(nodes: Array, density: Array) -> tuple[Array, Array]:
    """The knots of a `Line` with this density, and its cdf at them."""
    from statistics import NormalDist

    # Simpson's rule, for a log density that is linear between nodes.
    left, right = density[:-1], density[1:]
    cells = np.diff(nodes) * (left + 4 * np.sqrt(left * right) + right) / 6
    masses = np.concatenate([density[:1] / FARTHEST, cells, density[-1:] / FARTHEST])
    lower, upper = masses.cumsum()[:-1], masses[::-1].cumsum()[-2::-1]
    total = masses.sum()
    sizes = list(map(NormalDist().inv_cdf, (np.minimum(lower, upper) / total).tolist()))
    scores = np.copysign(sizes, lower - upper).clip(-FARTHEST, FARTHEST)
    slopes = density / total * _ROOT_TWO_PI * np.exp(scores**2 / 2)
    return np.column_stack([nodes, scores, slopes]), lower / total


def _urn(cdf: Array, sharpness: Array, count: float) -> Urn:
    """Knots one kernel deviation apart, unless next to no mass lies between them.

    Such splines resolve finer detail than the fit does, by enough to cover its bias.
    """
    deviations, least = sharpness.cumsum(), _FEWEST_BALLS / (_WORTH * count)
    levels = np.interp(np.arange(deviations[-1]), deviations, cdf)
    levels = levels[(levels > least) & (levels < 1 - least)]
    return Urn(levels[np.unique(levels // least, return_index=True)[1]], _WORTH * count)
