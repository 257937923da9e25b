"""Checks of a rule against the theory and against the facts."""

from finetti._checks._coverage import Coverage, coverage

__all__ = ["Coverage", "coverage"]
