"""Bayesian predictive inference.

Pick a rule for predicting the next observation, fit it, and ask for the posterior of a target:

>>> import finetti as ft
>>> post = ft.BayesianBootstrap().fit([3, 1, 4, 1, 5, 9, 2, 6]).posterior(ft.Mean(), rng=0)
>>> low, high = post.interval(0.95)
"""

from finetti import _arrays, _checks, _copula, _glm, _groups, _latent, _markov, _mixture, _species
from finetti._arrays import *  # noqa: F403
from finetti._checks import *  # noqa: F403
from finetti._conjugate import GammaExponential, GammaPoisson, NormalInverseGamma, NormalNormal
from finetti._copula import *  # noqa: F403
from finetti._core import __version__
from finetti._custom import Rule, from_updates
from finetti._engine import hardware
from finetti._glm import *  # noqa: F403
from finetti._groups import *  # noqa: F403
from finetti._latent import *  # noqa: F403
from finetti._markov import *  # noqa: F403
from finetti._mixture import *  # noqa: F403
from finetti._posterior import ConvergenceWarning, Interval, Posterior, Region, Summary
from finetti._predictive import Predictive
from finetti._species import *  # noqa: F403
from finetti._targets import (
    Cdf,
    Correlation,
    Hyperparameters,
    LeastSquares,
    Mean,
    Parameters,
    Quantile,
    Ratio,
    Shares,
    Statistic,
    Target,
    Variance,
)
from finetti._urns import (
    BayesianBootstrap,
    BetaBernoulli,
    DirichletProcess,
    PolyaUrn,
    ReinforcedUrn,
)

__all__ = [
    "BayesianBootstrap",
    "BetaBernoulli",
    "Cdf",
    "ConvergenceWarning",
    "Correlation",
    "DirichletProcess",
    "GammaExponential",
    "GammaPoisson",
    "Hyperparameters",
    "Interval",
    "LeastSquares",
    "Mean",
    "NormalInverseGamma",
    "NormalNormal",
    "Parameters",
    "PolyaUrn",
    "Posterior",
    "Predictive",
    "Quantile",
    "Ratio",
    "Region",
    "ReinforcedUrn",
    "Rule",
    "Shares",
    "Statistic",
    "Summary",
    "Target",
    "Variance",
    "__version__",
    "from_updates",
    "hardware",
]
__all__ += _arrays.__all__
__all__ += _checks.__all__
__all__ += _copula.__all__
__all__ += _glm.__all__
__all__ += _groups.__all__
__all__ += _latent.__all__
__all__ += _markov.__all__
__all__ += _mixture.__all__
__all__ += _species.__all__

# Pickles name classes by their module, so they must not see the private ones, which may move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
