"""Species sampling rules and the Indian buffet."""

__all__: list[str] = []
