"""Online generalized linear models."""
