"""The linear-Gaussian model on the Indian buffet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments
from finetti._chains import ChainState
from finetti._engine import batches
from finetti._latent._data import Data
from finetti._latent._laws import RowLaw
from finetti._latent._queries import Reader, query
from finetti._latent._rule import RowsRule, log_mean_exp
from finetti._latent._targets import Signal
from finetti._posterior import Axis, Layout, Part
from finetti._predictive import Predictive
from finetti._targets import Hyperparameters, Parameters, Target
from finetti._types import Array


class LatentFeatures(RowsRule):
    """Each row is a sum of features that it takes from the Indian buffet, plus normal noise.

    With no target, `posterior` gives the features' values, which are its `Parameters()`; before
    any fit, the prior of the `Hyperparameters()`. A row with no features has mean zero, so subtract
    any baseline first, and do not centre the columns.

    Args:
        concentration: A row's mean number of features; at most 100. None learns it. The noise and
            the size of the features' values are always learned.
        max_features: The most features, up to 1000. Data that are far from sums of a few features
            take as many as they may, and time grows with the square of their number. Results say
            when the chains are at this limit.
        chains: How many Markov chains to run.
        warm_up: Each chain's sweeps before the first draw. By default, until the chains agree.
    """

    _kind, _cluster = "features", "feature"
    _hyperparameters = "concentration", "noise_sd", "feature_sd"

    def __init__(
        self,
        *,
        concentration: float | None = None,
        max_features: int = 100,
        chains: int = 4,
        warm_up: int | None = None,
    ) -> None:
        self._concentration = _arguments.positive_or_none("concentration", concentration, 100)
        self._most = _arguments.whole("max_features", max_features, 1, 1000)
        super().__init__("additive", chains, warm_up)

    @property
    def assignments_(self) -> NDArray[np.bool_]:
        """Whether each row has each feature, in one summary. The commonest come first."""
        return self._assignments("assignments_")

    @property
    def n_features_(self) -> int:
        """The number of features in `assignments_`. `Clusters()` gives its posterior."""
        return int(self._assignments("n_features_").shape[1])

    @property
    def features_(self) -> Array:
        """The posterior mean values of the features of `assignments_`, a row for each."""
        rule = self._snapshot()
        if rule._assignments("features_").shape[1] == 0:
            return np.empty((0, rule._state.data.width))

        def means() -> Array:
            reader = rule._parameters()
            with rule._summary_job(rule._affordable(48, 400)) as job:
                mean = reader.finish(rule._mean(job, reader.query)[None]).draws
            return mean.reshape(rule.n_features_, -1)

        return rule._state.kept("features", means).copy()

    @property
    def concentration_(self) -> float:
        """The concentration's posterior median."""
        return self._learned("concentration")

    @property
    def noise_sd_(self) -> float:
        """The posterior median of the noise's standard deviation."""
        return self._learned("noise_sd")

    def transform(self, data: object) -> Array:
        """The chance that each new row has each feature of `features_`, by mean-field steps."""
        rule = self._snapshot()
        reference, rows = rule._assignments("transform"), rule._state.data.held_out("data", data)
        count = reference.shape[1]
        if count == 0:
            return np.empty((len(rows), 0))
        with rule._summary_job(48) as job:
            asked = query("transform", len(rows) * count, count, reference.T, rows)
            return rule._mean(job, asked).reshape(len(rows), count)

    def predictive(self) -> Predictive:
        """The law of the next row: a mean over draws, whose seed `fit` fixed."""
        return _NextRow(self._snapshot())

    def _assignments(self, wanted: str) -> NDArray[np.bool_]:
        """The likeliest chain's last state, after the draws have voted on each of its entries."""
        rule = self._snapshot()
        rule._need_data(wanted)

        def summary() -> NDArray[np.bool_]:
            best = max(rule._chains().states, key=lambda state: state["numbers"][0])
            columns: NDArray[np.bool_] = best["labels"].reshape(-1, rule.n_) > 0
            if columns.size:
                with rule._summary_job(rule._affordable(48, 400)) as job:
                    votes = rule._mean(job, query("labels", columns.size, columns))
                columns = votes.reshape(columns.shape) > 0.5
            counts = columns.sum(axis=1)
            kept = columns[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]].T
            kept.flags.writeable = False
            return kept

        return rule._state.kept("assignments", summary)

    def _cost(self, data: Data, states: Sequence[ChainState]) -> float:
        features = 2 + _most_used(data, states)
        return (len(data) + 50) * features * (30 + features + data.width) / 6

    def _notes(self) -> list[str]:
        note = f"The chains are at max_features={self._most}; the data may hold more."
        return [note] * (_most_used(self._state.data, self._chains().states) == self._most)

    def _given(self, data: Data) -> list[float | None]:
        return [self._concentration, self._most]

    def _own_limit(self) -> Target | Mapping[Any, Target]:
        return Parameters() if self.n_ else Hyperparameters()

    def _own_targets(self) -> tuple[type[Target], ...]:
        return Parameters, Signal

    def _reader(self, target: Target) -> Reader:
        data = self._state.data
        if isinstance(target, Parameters):
            return self._parameters()
        if isinstance(target, Signal):
            self._need_data("Signal()")
            return self._rows("signal", Layout("signal", (data.row_axis("row"), *data.columns())))
        reader = super()._reader(target)
        if isinstance(target, Hyperparameters):
            scales = np.array([1, data.units.scale[0], data.units.scale[0]])
            return Reader(reader.query, lambda draws: reader.finish(draws * scales))
        return reader

    def _parameters(self) -> Reader:
        reference = self._assignments("Parameters()")
        if reference.shape[1] == 0:
            raise ValueError(
                "these data show no feature, so there are no values to draw; ask for Clusters(), "
                "Signal() or Hyperparameters()"
            )
        axes = Axis("feature", tuple(range(reference.shape[1]))), *self._state.data.columns()
        return self._rows("parameters", Layout("feature", axes), reference.T)

    def _rows(self, name: str, layout: Layout, *values: NDArray[Any]) -> Reader:
        scale = self._state.data.units.scale[0]
        asked = query(name, int(np.prod(layout.shape)), *values)
        return Reader(asked, lambda draws: Part(scale * draws.reshape(-1, *layout.shape), layout))

    def _settings(self) -> dict[str, Any]:
        buffet = {"concentration": self._concentration, "max_features": self._most}
        return {**buffet, **super()._settings()}


def _most_used(data: Data, states: Sequence[ChainState]) -> int:
    """The features of the chain that has most."""
    return max(len(state["labels"]) for state in states) // max(len(data), 1)


class _NextRow(RowLaw):
    """Each question continues the rule's chains, since the law has 2^K components."""

    def __init__(self, rule: LatentFeatures) -> None:
        super().__init__(rule._state.data)
        self._rule, self._draws = rule, rule._affordable(48, 400)

    def _log_density(self, rows: Array) -> Array:
        logs = np.empty(len(rows))
        for start, stop in batches(0, len(rows), self._draws // 16):
            with self._rule._summary_job(self._draws) as job:
                asked = query("log_density", stop - start, rows[start:stop])
                logs[start:stop] = log_mean_exp(self._rule._draw(job, asked))
        return logs - self._data.log_scale

    def _moments(self) -> tuple[Array, Array]:
        with self._rule._summary_job(self._draws) as job:
            means, squares = np.split(
                self._rule._mean(job, query("moments", 2 * self._data.width)), 2
            )
        return means, squares - means**2

    def _cdf(self, x: Array) -> Array:
        raise TypeError("a sum of latent features has no cdf in closed form; use rvs or pdf")

    def _ppf(self, q: Array) -> Array:
        return self._cdf(q)

    def _grid(self, most: int) -> Array:
        return np.unique(np.quantile(self.rvs(2000, rng=0), (np.arange(most) + 0.5) / most))

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._rule.simulate(1, paths=count, rng=rng)[:, 0]
