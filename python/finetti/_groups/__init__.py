"""Rules that borrow strength across groups, and the topic model that stands on them."""

from finetti._groups._bernoulli import HierarchicalBernoulli
from finetti._groups._franchise import Franchise
from finetti._groups._interacting import InteractingUrns
from finetti._groups._targets import NewGroup, SharedSpecies, Tables, Topics
from finetti._groups._topics import TopicModel

__all__ = [
    "Franchise",
    "HierarchicalBernoulli",
    "InteractingUrns",
    "NewGroup",
    "SharedSpecies",
    "Tables",
    "TopicModel",
    "Topics",
]
