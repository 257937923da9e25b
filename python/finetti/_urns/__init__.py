"""Reinforced urns."""

from finetti._urns._dirichlet import BayesianBootstrap, DirichletProcess
from finetti._urns._polya import BetaBernoulli, PolyaUrn
from finetti._urns._reinforced import ReinforcedUrn

__all__ = ["BayesianBootstrap", "BetaBernoulli", "DirichletProcess", "PolyaUrn", "ReinforcedUrn"]
