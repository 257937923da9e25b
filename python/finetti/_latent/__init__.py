"""Dirichlet mixtures, the infinite hidden Markov model and latent features."""

from finetti._latent._targets import Clusters

__all__ = ["Clusters"]
