"""Every rule with data of any size, and every target that it takes.

One entry here puts a rule through `test_tour.py`, `test_stress.py` and `benches/tour.py`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import finetti as ft
import numpy as np
from own_rules import KnownShare
from scipy import stats


@dataclass(frozen=True, eq=False)
class Stop:
    kind: type
    settings: dict
    # Takes a size and a generator, and returns the keywords of `fit`.
    data: Callable
    # Targets that have a limit, and those that need a horizon.
    limits: list
    finite: list = field(default_factory=list)
    # Values for other methods' required arguments, by name.
    arguments: dict = field(default_factory=dict)
    variant: str = ""
    # The size that counts as large for this rule.
    large: int = 10**5

    @property
    def name(self):
        return f"{self.kind.__name__} {self.variant}".strip()

    def sample(self, size=40, seed=0):
        return self.data(size, np.random.default_rng(seed))

    @cache  # noqa: B019
    def fitted(self):
        return call(self.kind(**self.settings).fit, {"rng": 0}, **self.sample())


def call(method, offered, **given):
    """Calls `method` with the `given` keywords, and those `offered` that it takes."""
    taken = inspect.signature(method).parameters
    return method(**{name: offered[name] for name in taken if name in offered} | given)


def bumps(size, rng):
    return rng.normal(rng.choice([-2, 2], size))


def reals(size, rng):
    return {"x": bumps(size, rng)}


def table(size, rng):
    return {"x": rng.normal(size=(size, 3)) + rng.gamma(3, size=(size, 1))}


def times(size, rng):
    return {"x": rng.exponential(size=size)}


def counts(size, rng):
    return {"x": rng.poisson(rng.choice([1, 6], size))}


def coins(size, rng):
    return {"x": rng.binomial(1, 0.3, size)}


def colours(size, rng):
    return {"x": rng.choice(3, size)}


def regression(size, rng):
    rows = rng.normal(size=(size, 2))
    return {"X": rows, "y": rows @ [1, -0.5] + rng.normal(size=size)}


def classes(size, rng):
    rows = rng.normal(size=(size, 2))
    return {"X": rows, "y": (rows[:, 0] > rng.logistic(size=size)).astype(int)}


def abundances(size, rng):
    return {"labels": rng.zipf(1.7, size)}


def pairs(size, rng):
    return {"labels": np.column_stack([rng.zipf(2.5, size), rng.zipf(1.7, size)])}


def incidence(size, rng):
    return {"x": rng.random((size, 50)) < 0.7 / np.arange(1, 51)}


def walk(size, rng):
    return {"sequence": rng.choice([-1, 0, 1], size).cumsum() % (4 if size < 1000 else 20)}


def lifetimes(size, rng):
    death, exit_ = rng.exponential([[1], [2.5]], (2, size))
    return {"time": np.minimum(death, exit_), "event": death <= exit_}


def grouped(size, rng):
    return np.arange(size) % max(4, size // 100)


def outcomes(size, rng):
    groups = grouped(size, rng)
    return {"x": rng.binomial(1, rng.beta(2, 4, size)[groups]), "groups": groups}


def sites(size, rng):
    return {"x": np.minimum(rng.zipf(1.7, size), 200), "groups": grouped(size, rng)}


def rounds(size, rng):
    return {"x": rng.choice(2, (size, 2))}


def documents(size, rng):
    length, words = (10, 4) if size < 1000 else (100, 100)
    topics = rng.choice(3, (size // length, 1))
    return {"documents": (words * topics + rng.choice(words, (len(topics), length))).tolist()}


def regimes(size, rng):
    return {"data": rng.normal(4 * ((rng.random(size) < 0.05).cumsum() % 3))}


def features(size, rng):
    return {"data": rng.normal((rng.random((size, 2)) < 0.5) @ np.repeat(np.eye(2), 3, 1), 0.2)}


def network(size, rng):
    nodes = max(12, size // 10)
    first = rng.choice(nodes, size)
    second = (first + 2 * rng.integers(1, nodes // 2, size)) % nodes
    return {"graph": np.column_stack([first, second]).tolist(), "nodes": nodes}


def ewens(sizes):
    from scipy.special import gammaln

    return gammaln(sizes).sum() - gammaln(sizes.sum() + 1)


GRID, ROWS = [-1.0, 0.5, 2.0], [[0.0, 1.0], [1.0, -1.0]]
NUMBERS = [ft.Mean(), ft.Variance(), ft.Quantile([0.25, 0.5]), ft.Cdf(GRID)]
COLUMN = [*NUMBERS, ft.Statistic(lambda values, weights: weights @ np.abs(values))]
TABLE = [*NUMBERS, ft.Ratio(0, 1), ft.Correlation(), ft.LeastSquares(0)]
CONDITIONAL = [ft.MeanResponse(ROWS), ft.Conditional(ft.Quantile(0.9), ROWS)]
HELD_OUT = {"X": ROWS, "y": [0, 1]}
SHAPES = [ft.Density(GRID), ft.Modes()]
MASS = [ft.UnseenMass(), ft.SampleCoverage(), ft.Weights()]
DIVERSITY = [ft.Entropy(), ft.Hill(2)]
SPECIES = [*MASS, *DIVERSITY, ft.Accumulation(), ft.Effort(0.99)]
POWER_LAW = [*SPECIES, ft.GrowthConstant(), ft.Weights("composition")]
FOUND = [ft.NewSpecies(), ft.Richness(), ft.NewSpecies(2)]
CHAIN = [
    ft.Stationary(),
    ft.PassageTime(0),
    ft.Timescales(2),
    ft.Absorption([0, 2]),
    ft.Forecast(3),
]
SURVIVAL = [ft.Survival([0.2, 0.5]), ft.RestrictedMean(1), ft.Quantile(0.25)]
LATENT = [ft.Clusters(), ft.Hyperparameters(), ft.Parameters()]
NORMAL = stats.norm(0, 2)

# fmt: off
STOPS = [
    Stop(ft.BayesianBootstrap, {}, reals, COLUMN),
    Stop(ft.BayesianBootstrap, {}, table, TABLE, variant="table"),
    Stop(ft.DirichletProcess, {"concentration": 2, "base": NORMAL}, reals, COLUMN),
    Stop(ft.PolyaUrn, {"weights": [1, 2, 1]}, colours, [ft.Shares(), *COLUMN]),
    Stop(ft.ReinforcedUrn, {"weights": [1, 2], "reinforcement": [[3, 1], [1, 3]]}, coins, [ft.Shares(), *COLUMN]),
    Stop(ft.BetaBernoulli, {}, coins, COLUMN),
    Stop(ft.GammaPoisson, {"shape": 2, "rate": 1}, counts, COLUMN),
    Stop(ft.GammaExponential, {"shape": 2, "rate": 1}, times, COLUMN),
    Stop(ft.NormalNormal, {"mean": 0, "sd": 1, "noise_sd": 2}, reals, COLUMN),
    Stop(ft.NormalInverseGamma, {"mean": 0, "count": 1, "shape": 2, "scale": 2}, reals, COLUMN),
    Stop(KnownShare, {}, coins, [ft.Mean(), ft.Cdf(0)], large=1000),
    Stop(ft.CopulaDensity, {}, reals, [*COLUMN, *SHAPES]),
    Stop(ft.CopulaDensity, {}, lambda size, rng: {"x": regression(size, rng)["X"]}, [ft.Density(ROWS)], variant="table", large=300),
    Stop(ft.CopulaRegression, {}, regression, CONDITIONAL, arguments=HELD_OUT, large=300),
    Stop(ft.CopulaClassifier, {}, classes, [ft.MeanResponse(ROWS)], arguments=HELD_OUT, large=300),
    Stop(ft.QuantileRule, {}, regression, [ft.Quantile(0.5), *CONDITIONAL], arguments=HELD_OUT, large=10**4),
    Stop(ft.Mixture, {}, reals, [*COLUMN, *SHAPES, ft.MixingCdf(GRID), ft.Effects(GRID)]),
    Stop(ft.Mixture, {"kernel": "poisson"}, counts, [*NUMBERS, ft.MixingCdf([2, 4])], variant="poisson"),
    Stop(ft.Mixture, {"step": "newton", "scale": 1}, reals, [*COLUMN, *SHAPES, ft.MixingCdf(GRID)], variant="newton"),
    Stop(ft.KernelUrn, {"concentration": 2, "base": NORMAL, "edges": GRID}, reals, [*COLUMN, ft.Density(GRID)]),
    Stop(ft.OnlineGLM, {"family": "logistic"}, classes, [ft.MeanResponse(ROWS)], arguments=HELD_OUT),
    Stop(ft.OnlineGLM, {"family": "gaussian", "step": "gradient"}, regression, [ft.MeanResponse(ROWS)], arguments=HELD_OUT, variant="gradient"),
    Stop(ft.Species, {}, abundances, SPECIES, FOUND),
    Stop(ft.PitmanYor, {}, abundances, POWER_LAW, FOUND),
    Stop(ft.FiniteDirichlet, {}, abundances, [*SPECIES, *FOUND]),
    Stop(ft.FiniteLognormal, {}, abundances, [*SPECIES, *FOUND]),
    Stop(ft.GeneralizedGamma, {}, abundances, POWER_LAW, FOUND),
    Stop(ft.GibbsType, {"discount": 0.5, "log_h": np.negative}, abundances, POWER_LAW, FOUND),
    Stop(ft.SpeciesRule, {"log_eppf": ewens}, abundances, [], FOUND[:1], large=100),
    Stop(ft.EnrichedUrn, {}, pairs, MASS, [*FOUND, *DIVERSITY]),
    Stop(ft.IndianBuffet, {}, incidence, [ft.Weights(), ft.Accumulation()], [ft.NewFeatures()]),
    Stop(ft.HoppeChain, {}, walk, CHAIN),
    Stop(ft.ReversibleChain, {}, walk, CHAIN),
    Stop(ft.BetaStacy, {}, lifetimes, SURVIVAL),
    Stop(ft.BetaStacy, {"precision": 2, "base": stats.expon()}, lifetimes, [*SURVIVAL, ft.Mean()], variant="with a base"),
    Stop(ft.HierarchicalBernoulli, {}, outcomes, [ft.NewGroup(), ft.Hyperparameters()]),
    Stop(ft.Franchise, {}, sites, [ft.NewGroup(), ft.Tables(), ft.Hyperparameters()], [ft.NewSpecies(), ft.SharedSpecies()], large=10**4),
    Stop(ft.InteractingUrns, {"weights": [1, 1], "reinforcement": [1, 2]}, rounds, [ft.Mean()]),
    Stop(ft.TopicModel, {}, documents, [ft.Shares(), ft.Clusters(), ft.Tables(), ft.Hyperparameters()], large=10**4),
    Stop(ft.DirichletMixture, {}, lambda size, rng: {"data": bumps(size, rng)}, [*LATENT, *NUMBERS, *SHAPES], large=1000),
    Stop(ft.InfiniteHMM, {}, regimes, [*LATENT, ft.NextValues(3), ft.Signal(), ft.StatePath(), ft.ChangePoints()], large=1000),
    Stop(ft.LatentFeatures, {}, features, [*LATENT, ft.Signal()], large=300),
    Stop(ft.BlockModel, {}, network, [ft.EdgeProbability([(0, 2)]), ft.MotifDensity("triangle"), ft.Clusters()], arguments={"pairs": [(0, 2)], "present": [1], "n": 3}, large=3000),
]
# fmt: on
