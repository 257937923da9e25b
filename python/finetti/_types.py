"""Type aliases that the modules share."""

from collections.abc import Hashable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Labels: TypeAlias = tuple[Hashable, ...]
Method: TypeAlias = Literal["auto", "exact", "simulate", "gaussian"]
Rng: TypeAlias = (
    "int | np.integer | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator"
    " | np.random.Generator | None"
)
