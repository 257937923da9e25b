# The public names. `__init__.py` reads this file, and imports each on first use.

from ._arrays._array import ExchangeableArray as ExchangeableArray
from ._arrays._block_model import BlockModel as BlockModel
from ._arrays._graph import Graph as Graph
from ._arrays._graphon import Graphon as Graphon
from ._arrays._targets import EdgeProbability as EdgeProbability, MotifDensity as MotifDensity
from ._checks._coverage import Coverage as Coverage, coverage as coverage
from ._checks._scores import Scores as Scores, one_step_ahead as one_step_ahead
from ._checks._sufficiency import (
    check_sufficient as check_sufficient,
    check_sufficientness as check_sufficientness,
)
from ._checks._symmetry import (
    check_exchangeable as check_exchangeable,
    check_markov_exchangeable as check_markov_exchangeable,
    check_martingale as check_martingale,
    check_partially_exchangeable as check_partially_exchangeable,
)
from ._checks._traces import plot_futures as plot_futures
from ._checks._verdict import Counterexample as Counterexample, Verdict as Verdict
from ._conjugate import (
    GammaExponential as GammaExponential,
    GammaPoisson as GammaPoisson,
    NormalInverseGamma as NormalInverseGamma,
    NormalNormal as NormalNormal,
)
from ._copula._classifier import CopulaClassifier as CopulaClassifier
from ._copula._density import CopulaDensity as CopulaDensity
from ._copula._quantile import QuantileRule as QuantileRule
from ._copula._regression import CopulaRegression as CopulaRegression
from ._copula._targets import Conditional as Conditional
from ._core import __version__ as __version__
from ._custom._rule import Rule as Rule
from ._custom._updates import from_updates as from_updates
from ._engine import hardware as hardware
from ._glm._rule import OnlineGLM as OnlineGLM
from ._groups._bernoulli import HierarchicalBernoulli as HierarchicalBernoulli
from ._groups._franchise import Franchise as Franchise
from ._groups._interacting import InteractingUrns as InteractingUrns
from ._groups._targets import (
    NewGroup as NewGroup,
    SharedSpecies as SharedSpecies,
    Tables as Tables,
    Topics as Topics,
)
from ._groups._topics import TopicModel as TopicModel
from ._latent._features import LatentFeatures as LatentFeatures
from ._latent._hmm import InfiniteHMM as InfiniteHMM
from ._latent._mixture import DirichletMixture as DirichletMixture
from ._latent._targets import (
    ChangePoints as ChangePoints,
    Clusters as Clusters,
    NextValues as NextValues,
    Signal as Signal,
    StatePath as StatePath,
)
from ._markov._hoppe import HoppeChain as HoppeChain
from ._markov._reversible import ReversibleChain as ReversibleChain
from ._markov._stacy import BetaStacy as BetaStacy
from ._markov._survival_plot import plot_survival as plot_survival
from ._markov._survival_targets import RestrictedMean as RestrictedMean, Survival as Survival
from ._markov._targets import (
    Absorption as Absorption,
    Forecast as Forecast,
    PassageTime as PassageTime,
    Stationary as Stationary,
    Timescales as Timescales,
    TransitionMatrix as TransitionMatrix,
)
from ._mixture._rule import Mixture as Mixture
from ._mixture._targets import Effects as Effects, MixingCdf as MixingCdf
from ._mixture._urn import KernelUrn as KernelUrn
from ._posterior import (
    ConvergenceWarning as ConvergenceWarning,
    Interval as Interval,
    Posterior as Posterior,
    Region as Region,
    Summary as Summary,
)
from ._predictive import Predictive as Predictive
from ._recursive import Density as Density, MeanResponse as MeanResponse, Modes as Modes
from ._species._buffet import IndianBuffet as IndianBuffet
from ._species._enriched import EnrichedUrn as EnrichedUrn
from ._species._eppf import SpeciesRule as SpeciesRule
from ._species._gibbs import GibbsType as GibbsType
from ._species._rules import (
    FiniteDirichlet as FiniteDirichlet,
    FiniteLognormal as FiniteLognormal,
    GeneralizedGamma as GeneralizedGamma,
    PitmanYor as PitmanYor,
    Species as Species,
)
from ._species._targets import (
    Accumulation as Accumulation,
    Effort as Effort,
    Entropy as Entropy,
    GrowthConstant as GrowthConstant,
    Hill as Hill,
    NewFeatures as NewFeatures,
    NewSpecies as NewSpecies,
    Richness as Richness,
    SampleCoverage as SampleCoverage,
    UnseenMass as UnseenMass,
    Weights as Weights,
)
from ._targets import (
    Cdf as Cdf,
    Correlation as Correlation,
    Hyperparameters as Hyperparameters,
    LeastSquares as LeastSquares,
    Mean as Mean,
    Parameters as Parameters,
    Quantile as Quantile,
    Ratio as Ratio,
    Shares as Shares,
    Statistic as Statistic,
    Target as Target,
    Variance as Variance,
)
from ._urns import (
    BayesianBootstrap as BayesianBootstrap,
    BetaBernoulli as BetaBernoulli,
    DirichletProcess as DirichletProcess,
    PolyaUrn as PolyaUrn,
    ReinforcedUrn as ReinforcedUrn,
)
