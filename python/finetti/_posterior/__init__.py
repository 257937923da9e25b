"""Draws with labels: their credible sets, arithmetic, tables and plots."""

from finetti._posterior._convergence import ConvergenceWarning
from finetti._posterior._pairing import Lineage, Source
from finetti._posterior._parts import (
    UNBOUNDED,
    Axis,
    Collector,
    Layout,
    Part,
    numbered,
    refuse_nan,
    text,
)
from finetti._posterior._posterior import Posterior
from finetti._posterior._sets import Interval, Region
from finetti._posterior._summary import Summary

__all__ = [
    "UNBOUNDED",
    "Axis",
    "Collector",
    "ConvergenceWarning",
    "Interval",
    "Layout",
    "Lineage",
    "Part",
    "Posterior",
    "Region",
    "Source",
    "Summary",
    "numbered",
    "refuse_nan",
    "text",
]
