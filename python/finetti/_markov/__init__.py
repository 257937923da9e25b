"""Markov-exchangeable rules and beta-Stacy survival."""
