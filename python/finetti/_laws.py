"""Reads targets from SciPy distributions, whose parameters may be one for each path."""

from typing import Any

import numpy as np

from finetti._targets import Plan
from finetti._types import Array


@np.errstate(all="ignore")
def read(law: Any, plan: Plan) -> Array:
    """The plan's numbers, with a row for each law."""
    classic = hasattr(law, "ppf")
    rows = []
    for kind, _, points in plan.readings:
        if kind == "mean":
            rows.append(np.reshape(law.mean(), (1, -1)))
        elif kind == "variance":
            rows.append(np.reshape(law.var() if classic else law.variance(), (1, -1)))
        else:
            curve = law.cdf if kind == "cdf" else law.ppf if classic else law.icdf
            rows.append(curve(np.reshape(points, (-1, 1))))
    return np.vstack(rows, dtype=np.float64).T
