"""Checks of a rule against the theory and against the facts."""
