"""Conjugate rules. The Beta-Bernoulli rule is Pólya's urn, so it is with the urns."""

from finetti._conjugate._rules import (
    GammaExponential,
    GammaPoisson,
    NormalInverseGamma,
    NormalNormal,
)

__all__ = ["GammaExponential", "GammaPoisson", "NormalInverseGamma", "NormalNormal"]
