"""Rules and learners that users bring."""

from finetti._custom._rule import Rule
from finetti._custom._updates import from_updates

__all__ = ["Rule", "from_updates"]
