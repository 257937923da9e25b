"""Every rule, with data and a target. One line here puts a rule through `test_every_rule.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import finetti as ft
import numpy as np
from scipy import stats

_rng = np.random.default_rng(2027)
REALS = _rng.normal(1, 2, 600).round(6)
TIMES = _rng.exponential(2, 600).round(6)
COUNTS = _rng.poisson(3, 600)
COINS = _rng.binomial(1, 0.3, 600)
COLOURS = _rng.choice(3, 600, p=[0.5, 0.3, 0.2])

# Tests of small samples, where laws are far from normal, fit this many observations.
FEW = 8


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[], Any]
    data: Any
    target: Any
    # The target's limit after FEW observations, from theory.
    law: Any
    # Whether its predictions are a martingale.
    martingale: bool = True
    prior: bool = True
    # Arguments of `fit` besides the data, for a slice of it.
    extras: Callable[[Any], dict] = lambda part: {}

    def fitted(self, size=FEW):
        return self.make().fit(self.data[:size], **self.extras(self.data[:size]))


def _beta(hits, ones=0.0, zeros=0.0):
    return stats.beta(ones + hits[:FEW].sum(), zeros + FEW - hits[:FEW].sum())


def _dirichlet_process(name, concentration, base, data, point):
    below = concentration * base.cdf(point)
    law = _beta(data <= point, below, concentration - below)
    return Case(name, lambda: ft.DirichletProcess(concentration, base), data, ft.Cdf(point), law)


def _normal_mean(mean, sd, noise_sd):
    precision = sd**-2 + FEW * noise_sd**-2
    return stats.norm((mean / sd**2 + REALS[:FEW].sum() / noise_sd**2) / precision, precision**-0.5)


def _normal_variance(mean, count, shape, scale):
    squares = (
        FEW * REALS[:FEW].var() + count * FEW / (count + FEW) * (REALS[:FEW].mean() - mean) ** 2
    )
    return stats.invgamma(shape + FEW / 2, scale=scale + squares / 2)


def _twos(part):
    return {"amounts": np.full(len(part), 2.0)}


_ALWAYS_TWO = stats.randint(2, 3)
_BLOCKS = [[1, 1, 0], [0.5, 1.5, 0], [0, 0, 2]]

# fmt: off
CASES = [
    Case("bootstrap", ft.BayesianBootstrap, REALS, ft.Cdf(1), _beta(REALS <= 1), prior=False),
    Case("bootstrap with ties", ft.BayesianBootstrap, COINS, ft.Mean(), _beta(COINS), prior=False),
    _dirichlet_process("sticks", 3, stats.norm(0, 2), REALS, 0.5),
    _dirichlet_process("cells", 80, stats.norm(1, 2), REALS, -2),
    _dirichlet_process("discrete base", 5, stats.poisson(2), COUNTS, 2),
    _dirichlet_process("discrete cells", 60, stats.poisson(3), COUNTS, 2),
    Case("kernel urn", lambda: ft.KernelUrn(3, stats.norm(1, 2), [-1, 1, 2.5]), REALS, ft.Cdf(1), _beta(REALS <= 1, 1.5, 1.5)),
    Case("three colours", lambda: ft.PolyaUrn([1, 0.5, 2]), COLOURS, ft.Cdf(0), _beta(COLOURS == 0, 1, 2.5)),
    Case("coin", lambda: ft.BetaBernoulli(0.5, 2), COINS, ft.Parameters(), _beta(COINS, 0.5, 2)),
    Case("two more", lambda: ft.ReinforcedUrn([1, 3], 2), COINS, ft.Mean(), _beta(COINS, 1.5, 0.5)),
    Case("random amounts", lambda: ft.ReinforcedUrn([1, 3], _ALWAYS_TWO), COINS, ft.Mean(), _beta(COINS, 1.5, 0.5), extras=_twos),
    Case("blocks", lambda: ft.ReinforcedUrn([1, 1, 3], _BLOCKS), COLOURS, ft.Cdf(1), _beta(COLOURS <= 1, 1, 1.5), martingale=False),
    Case("poisson", lambda: ft.GammaPoisson(2, 0.5), COUNTS, ft.Parameters(), stats.gamma(2 + COUNTS[:FEW].sum(), scale=1 / (0.5 + FEW))),
    Case("exponential", lambda: ft.GammaExponential(3, 2), TIMES, ft.Parameters(), stats.gamma(3 + FEW, scale=1 / (2 + TIMES[:FEW].sum()))),
    Case("normal", lambda: ft.NormalNormal(-1, 3, 2), REALS, ft.Parameters(), _normal_mean(-1, 3, 2)),
    Case("normal, unknown variance", lambda: ft.NormalInverseGamma(0, 2, 3, 4), REALS, ft.Variance(), _normal_variance(0, 2, 3, 4)),
]
# fmt: on
