"""Dirichlet mixtures, the infinite hidden Markov model and latent features."""

from finetti._latent._features import LatentFeatures
from finetti._latent._hmm import InfiniteHMM
from finetti._latent._mixture import DirichletMixture
from finetti._latent._targets import (
    ChangePoints,
    Clusters,
    NextValues,
    Signal,
    StatePath,
)

__all__ = [
    "ChangePoints",
    "Clusters",
    "DirichletMixture",
    "InfiniteHMM",
    "LatentFeatures",
    "NextValues",
    "Signal",
    "StatePath",
]
