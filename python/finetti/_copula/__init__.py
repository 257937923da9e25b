"""Copula rules for densities, regressions and quantiles."""

from finetti._copula._classifier import CopulaClassifier
from finetti._copula._density import CopulaDensity
from finetti._copula._quantile import QuantileRule
from finetti._copula._regression import CopulaRegression
from finetti._copula._targets import Conditional
from finetti._recursive import Density, MeanResponse, Modes

__all__ = [
    "Conditional",
    "CopulaClassifier",
    "CopulaDensity",
    "CopulaRegression",
    "Density",
    "MeanResponse",
    "Modes",
    "QuantileRule",
]
