"""Copula rules for densities, regressions and quantiles."""
