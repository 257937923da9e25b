"""Markov-exchangeable rules and beta-Stacy survival."""

from finetti._markov._hoppe import HoppeChain
from finetti._markov._reversible import ReversibleChain
from finetti._markov._stacy import BetaStacy
from finetti._markov._survival_plot import plot_survival
from finetti._markov._survival_targets import RestrictedMean, Survival
from finetti._markov._targets import (
    Absorption,
    Forecast,
    PassageTime,
    Stationary,
    Timescales,
    TransitionMatrix,
)

__all__ = [
    "Absorption",
    "BetaStacy",
    "Forecast",
    "HoppeChain",
    "PassageTime",
    "RestrictedMean",
    "ReversibleChain",
    "Stationary",
    "Survival",
    "Timescales",
    "TransitionMatrix",
    "plot_survival",
]
