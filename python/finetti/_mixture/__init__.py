"""Newton's rule for mixtures, its calibrated form, and kernel urns."""

__all__: list[str] = []
