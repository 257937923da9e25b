"""Mixtures of a kernel, and the urn whose balls are kernels."""

from finetti._mixture._rule import Mixture
from finetti._mixture._targets import Effects, MixingCdf
from finetti._mixture._urn import KernelUrn

__all__ = ["Effects", "KernelUrn", "MixingCdf", "Mixture"]
