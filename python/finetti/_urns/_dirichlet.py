"""Urns whose colours are the observations themselves."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core, _inputs, _populations
from finetti._distributions import Distribution
from finetti._engine import Job
from finetti._predictive import Mixed, Predictive
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Atoms, Sample
from finetti._targets import COLUMN_TARGETS, TABLE_TARGETS, Cdf, Quantile, Schema, Target
from finetti._urns import _caveats, _selection
from finetti._urns._hoppe import Black, Hoppe

_LARGEST_CONCENTRATION = 1e12
_CELLS = 1024
_DRAWS_FOR_A_GRID = 2000


class _SampleUrn(BaseRule[Sample]):
    """Hoppe's urn with a ball for each observation, and perhaps black balls."""

    _black: Black | None = None

    def fit(self, x: object, counts: object = None) -> Self:
        """Starts afresh from a column or a table `x`, whose rows were seen `counts` times."""
        return self._refit(lambda sample: self._learn(sample, x, counts))

    def partial_fit(self, x: object, counts: object = None) -> Self:
        """Adds observations. Named columns are matched by name."""
        return self._extend(lambda sample: self._learn(sample, x, counts))

    @property
    def n_(self) -> int:
        return self._state.size

    def predictive(self) -> Predictive:
        if self._black is None:
            return Mixed(self._atoms())
        return Mixed(self._atoms(), self._black.base, self._black.concentration)

    def _learn(self, sample: Sample, x: object, counts: object) -> Sample:
        columns = self._black.base.columns if self._black else None
        return sample.plus(_inputs.table("x", x), counts, columns)[0]

    def _start(self) -> Sample:
        return Sample()

    def _width(self) -> int:
        width = self._black.base.columns if self._black else self._state.columns
        if width is None:
            raise ValueError(
                "BayesianBootstrap has no prior, so it needs at least one observation; call "
                "fit(x) first, or use DirichletProcess"
            )
        return width

    def _atoms(self) -> Atoms:
        return self._state.atoms(self._width())

    def _marginal(self, column: int) -> Predictive:
        """One column's prediction, near enough to lay a grid on."""
        if self._width() == 1 and (self._black is None or self._black.base.has_quantiles):
            return self.predictive()
        if self._black is None:
            rows, counts = self._atoms()
        else:
            rows = self.predictive().rvs(_DRAWS_FOR_A_GRID, rng=0).reshape(_DRAWS_FOR_A_GRID, -1)
            counts = None
        return Mixed(Atoms(*Atoms(rows[:, [column]], counts).distinct()))

    def _own_limit(self) -> Target | Mapping[Any, Target]:
        if self._width() == 1:
            return Cdf()
        return {label: Cdf(column=label) for label in self._schema().labels()}

    def _schema(self) -> Schema:
        return Schema(self._width(), self._state.names, self._marginal)

    def _applicable(self) -> tuple[type[Target], ...]:
        return COLUMN_TARGETS + (TABLE_TARGETS if self._width() > 1 else ())

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        atoms = self._atoms()
        if request.method != "gaussian":
            futures = Hoppe(atoms, self._black).futures(atoms, request)
            return _populations.read(futures, self._schema(), targets, request)
        strength, cells = atoms.total(), None
        if self._black is not None:
            _check_gaussian_base(self._black.base, targets)
            strength, cells = strength + self._black.concentration, self._black.cells()
        return _populations.gaussian((atoms, cells), strength, self._schema(), targets, request.job)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        rows = Hoppe(self._atoms(), self._black).simulate(steps, job)
        return rows[..., 0] if self._width() == 1 else rows

    def _dump(self) -> dict[str, Any]:
        return self._state.dump()

    def _load(self, state: dict[str, Any]) -> Sample:
        return Sample.load(state)


class BayesianBootstrap(_SampleUrn):
    """Predicts that the next observation repeats one of those so far, each as likely as the next.

    The limit puts Dirichlet(1, ..., 1) weights on the observations (Rubin, 1981). It needs no
    model, and never predicts a value that it has not seen. With no target, `posterior` gives the
    cdf of each column.
    """

    def log_evidence(self) -> float:
        """Raises, since this rule makes no prediction of the first observation."""
        raise ValueError(
            "BayesianBootstrap has no prior and so no evidence: it gives every new value "
            "probability zero; use DirichletProcess"
        )

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        shortcut = _selection.quantiles(self._state, self._schema(), targets, request)
        return shortcut or super()._answer(targets, request)

    def _spread(self, targets: list[Target], request: Request) -> Answer:
        answer = super()._spread(targets, request)
        if request.horizon is not None:
            return answer
        parts = [
            replace(part, layout=replace(part.layout, band_margin=0.5 / self.n_))
            if isinstance(target, Cdf)
            else part
            for target, part in zip(targets, answer.parts, strict=True)
        ]
        return answer._replace(parts=parts, notes=_caveats.notes(self.n_, targets, parts))

    def _settings(self) -> dict[str, Any]:
        return {}


class DirichletProcess(_SampleUrn):
    """Hoppe's urn: the next value comes from `base` with chance a / (a + n), else it is a repeat.

    With no target, `posterior` gives the cdf of each column.

    Args:
        concentration: The a above, which is how many observations the base is worth.
        base: Any SciPy distribution: classic or new, discrete, continuous or multivariate.
    """

    _black: Black

    def __init__(self, concentration: float, base: Any) -> None:
        weight = _arguments.positive("concentration", concentration, _LARGEST_CONCENTRATION)
        law = Distribution("base", base)
        # A cell's error falls with the square of its width, and must stay far below the spread.
        count = int(_CELLS * max(1.0, (weight / 1e5) ** 0.25))
        self._black = Black(weight, law, cache(lambda: law.cells(count, weight)))
        super().__init__()

    @property
    def concentration(self) -> float:
        return self._black.concentration

    @property
    def base(self) -> Any:
        return self._black.base.law

    def log_evidence(self) -> float:
        """The log probability of the data. A continuous base gives each new value its density."""
        rows, counts = self._atoms().distinct()
        base, concentration = self._black.base, self.concentration
        log_weights = math.log(concentration) + base.log_density(rows)
        if np.isneginf(log_weights).any():
            return -math.inf
        return _core.urn.hoppe_evidence(concentration, log_weights, counts, not base.discrete)

    def _settings(self) -> dict[str, Any]:
        return {"concentration": self.concentration, "base": self._black.base.dump()}

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {**settings, "base": Distribution.load(settings["base"])}

    def _shown_settings(self) -> dict[str, str]:
        return {"concentration": repr(self.concentration), "base": repr(self._black.base)}


def _check_gaussian_base(base: Distribution, targets: list[Target]) -> None:
    if not base.has_quantiles:
        raise ValueError("method='gaussian' needs a base with quantiles; use method='auto'")
    bounded = all(isinstance(target, Cdf | Quantile) for target in targets)
    if not (bounded or math.isfinite(base.variance())):
        raise ValueError(
            "method='gaussian' needs updates of finite variance, which moments lack under this "
            "base; use method='auto'"
        )
