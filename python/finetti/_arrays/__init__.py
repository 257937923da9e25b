"""Exchangeable arrays: graphons and block models."""

__all__: list[str] = []
