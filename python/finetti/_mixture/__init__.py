"""Mixtures of a kernel, and the urn whose balls are kernels."""
