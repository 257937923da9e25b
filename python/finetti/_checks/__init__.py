"""Checks of a rule against the theory and against the facts."""

from finetti._checks._coverage import Coverage, coverage
from finetti._checks._scores import Scores, one_step_ahead
from finetti._checks._sufficiency import check_sufficient, check_sufficientness
from finetti._checks._symmetry import (
    check_exchangeable,
    check_markov_exchangeable,
    check_martingale,
    check_partially_exchangeable,
)
from finetti._checks._traces import plot_futures
from finetti._checks._verdict import Counterexample, Verdict

__all__ = [
    "Counterexample",
    "Coverage",
    "Scores",
    "Verdict",
    "check_exchangeable",
    "check_markov_exchangeable",
    "check_martingale",
    "check_partially_exchangeable",
    "check_sufficient",
    "check_sufficientness",
    "coverage",
    "one_step_ahead",
    "plot_futures",
]
