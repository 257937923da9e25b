"""Online generalized linear models."""

__all__: list[str] = []
