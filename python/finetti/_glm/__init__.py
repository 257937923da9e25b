"""Online generalized linear models."""

from finetti._glm._rule import OnlineGLM

__all__ = ["OnlineGLM"]
