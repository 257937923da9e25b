"""Copula rules for densities, regressions and quantiles."""

__all__: list[str] = []
