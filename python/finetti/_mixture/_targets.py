"""Targets that look behind a mixture's kernel."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field

from numpy.typing import ArrayLike

from finetti._targets import Target, _curve_points
from finetti._types import Array


@dataclass(frozen=True, eq=False)
class MixingCdf(Target):
    """The share of the kernel's parameters at or below each point of `grid`.

    Args:
        grid: By default, the rule's own grid.
        column: Which parameter, if the kernel has several: "location", "scale", or a position.
    """

    grid: ArrayLike | None = None
    column: Hashable = 0
    _points: Array | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        points = None if self.grid is None else _curve_points("grid", self.grid)
        object.__setattr__(self, "_points", points)


@dataclass(frozen=True, eq=False)
class Effects(Target):
    """The parameter behind each observation: its true location, rate or probability.

    Its posterior includes the doubt about the mixing distribution, and `Mixture.shrink` gives a
    point estimate. The arguments are those of `Mixture.fit`; without `x` it takes the fitted
    observations.
    """

    x: ArrayLike | None = None
    _: KW_ONLY
    scale: ArrayLike | None = None
    exposure: ArrayLike | None = None
    trials: ArrayLike | None = None
