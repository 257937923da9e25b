"""Copula rules for densities, regressions and quantiles."""

from finetti._recursive import Density, MeanResponse, Modes

__all__ = ["Density", "MeanResponse", "Modes"]
