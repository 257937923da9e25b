"""Exchangeable arrays: graphons and block models."""
