"""Markov-exchangeable rules and beta-Stacy survival."""

__all__: list[str] = []
