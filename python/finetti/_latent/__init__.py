"""Dirichlet mixtures, the infinite hidden Markov model and latent features."""
