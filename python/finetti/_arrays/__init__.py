"""Exchangeable arrays: graphons and block models."""

from finetti._arrays._array import ExchangeableArray
from finetti._arrays._block_model import BlockModel
from finetti._arrays._graph import Graph
from finetti._arrays._graphon import Graphon
from finetti._arrays._targets import EdgeProbability, MotifDensity

__all__ = ["BlockModel", "EdgeProbability", "ExchangeableArray", "Graph", "Graphon", "MotifDensity"]
