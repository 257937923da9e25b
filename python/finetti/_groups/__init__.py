"""Hierarchical urns and models with latent structure."""

__all__: list[str] = []
