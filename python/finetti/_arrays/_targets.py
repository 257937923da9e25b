"""What to learn about a graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from finetti._arrays import _motifs
from finetti._targets import Target


@dataclass(frozen=True, eq=False)
class EdgeProbability(Target):
    """The probability of an edge between the nodes of each pair, observed or not.

    `pairs` holds node labels, or positions for a matrix. It may be one tuple `(u, v)`. Without it,
    the target is the whole matrix, whose diagonal is 0.
    """

    pairs: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.pairs, Iterator):
            object.__setattr__(self, "pairs", list(self.pairs))


@dataclass(frozen=True)
class MotifDensity(Target):
    """The density of "edge", "wedge", "triangle" or "four_cycle", as in `Graphon.density`.

    It is that of the graphon or, with `horizon=m`, of the graph once m more nodes have come (m on
    each side if it is bipartite).
    """

    motif: str = "edge"

    def __post_init__(self) -> None:
        object.__setattr__(self, "motif", _motifs.named(self.motif))
