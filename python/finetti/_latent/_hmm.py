"""The infinite hidden Markov model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _inputs
from finetti._arguments import show
from finetti._chains import ChainState
from finetti._engine import Job
from finetti._latent._data import Data, family
from finetti._latent._queries import Reader, query
from finetti._latent._rule import (
    MOST_POOLED,
    NEGLIGIBLE,
    LatentRule,
    constant,
    log_mean_exp,
)
from finetti._latent._targets import ChangePoints, NextValues, Signal, StatePath
from finetti._markov._targets import TransitionMatrix
from finetti._posterior import Axis, Layout, Part
from finetti._targets import Hyperparameters, Parameters, Schema, Target
from finetti._types import Array, Indices, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

_EMISSIONS = "normal", "poisson", "categorical"


class InfiniteHMM(LatentRule):
    """Regimes without a fixed number: each state has a Hoppe urn, and all share an oracle urn.

    With no target, `posterior` gives the `TransitionMatrix()` among the states of `states_`.
    Before any fit no state exists, and it gives the prior of the `Hyperparameters()`.

    Args:
        emission: "normal", in any dimension, "poisson" or "categorical". By default, numbers are
            normal and other labels categorical.
        concentration: The black balls in each state's urn, which send it to the oracle.
        stickiness: The balls of its own colour that each urn starts with; 0 for none.
        oracle_concentration: The oracle's black balls, which open new states; at most 100. Each
            of these three is learned if it is None.
        chains: How many Markov chains to run.
        warm_up: Each chain's sweeps before the first draw. By default, until the chains agree.
    """

    _kind, _cluster = "hmm", "state"
    _hyperparameters = "concentration", "stickiness", "oracle_concentration"

    def __init__(
        self,
        emission: str | None = None,
        *,
        concentration: float | None = None,
        stickiness: float | None = None,
        oracle_concentration: float | None = None,
        chains: int = 4,
        warm_up: int | None = None,
    ) -> None:
        self._emission = None if emission is None else family("emission", emission, _EMISSIONS)
        self._urns = [
            _arguments.positive_or_none("concentration", concentration, 1e12),
            None if stickiness is None else _arguments.real("stickiness", stickiness, 0, 1e12),
            _arguments.positive_or_none("oracle_concentration", oracle_concentration, 100),
        ]
        super().__init__(self._emission or "normal", chains, warm_up)

    def fit(
        self,
        data: object = None,
        *,
        sequences: object = None,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Starts afresh from one sequence, or from several `sequences`, and warms up the chains.

        A pandas index labels the times. Futures continue the last sequence.
        """
        named, options = _named(data, sequences), (rng, threads, executor, progress)
        self._refit(lambda fit: self._warmed(self._joined(fit.data, named, False), *options))
        self._chains().warn()
        return self

    def partial_fit(
        self,
        data: object = None,
        *,
        sequences: object = None,
        continues: bool = False,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Adds a new sequence, unless it `continues` the last, and warms up new chains on all."""
        named, options = _named(data, sequences), (rng, threads, executor, progress)
        continues = _arguments.flag("continues", continues)
        self._extend(lambda fit: self._warmed(self._joined(fit.data, named, continues), *options))
        self._chains().warn()
        return self

    @property
    def states_(self) -> Indices:
        """Each time's state on one path that sums up the posterior, numbered as they come."""
        return self._partition("states_")

    @property
    def n_states_(self) -> int:
        """The number of states in `states_`. `Clusters()` gives its posterior."""
        return int(self._partition("n_states_").max()) + 1

    @property
    def change_points_(self) -> NDArray[Any]:
        """The first time of each new regime of `states_`: its index label, or its position."""
        rule = self._snapshot()
        data, changes = rule._state.data, np.flatnonzero(np.diff(rule._partition("change_points_")))
        return data.row_labels()[np.setdiff1d(changes + 1, np.array(data.starts, dtype=np.int64))]

    @property
    def concentration_(self) -> float:
        """The concentration's posterior median."""
        return self._learned("concentration")

    @property
    def stickiness_(self) -> float:
        """The stickiness's posterior median."""
        return self._learned("stickiness")

    @property
    def oracle_concentration_(self) -> float:
        """The posterior median of the oracle's concentration."""
        return self._learned("oracle_concentration")

    def change_probability(
        self,
        *,
        draws: int = 1000,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Array:
        """The mean of `ChangePoints()`. No draw is stored, so the sequence may be long."""
        rule = self._snapshot()
        draws = _arguments.whole("draws", draws, 1, MOST_POOLED)
        with Job(draws, rng, threads, progress, executor) as job:
            return rule._mean(job, rule._reader(ChangePoints()).query)

    def simulate_states(
        self,
        steps: int,
        *,
        paths: int = 1,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Indices:
        """The hidden states behind `simulate` with the same seed. New ones follow `states_`'s."""
        rule, steps = self._snapshot(), _arguments.whole("steps", steps, 1)
        reference = rule.states_ if rule.n_ else np.empty(0)
        with Job(_arguments.whole("paths", paths, 1), rng, threads, progress, executor) as job:
            return rule._paths(job, "future_states", (steps, 1), reference)[..., 0].astype(np.int64)

    def score(self, data: object, *, continues: bool = False) -> float:
        """A held-out sequence's log density for each of its steps, as new or as it `continues`."""
        rule = self._snapshot()
        known = rule._state.data
        rows = known.held_out("data", data)
        name = "log_density_onward" if _arguments.flag("continues", continues) else "log_density"
        draws = min(rule._affordable(48, 1000), max(48, 2 * 10**6 // len(rows)))
        with rule._summary_job(draws) as job:
            total = log_mean_exp(rule._draw(job, query(name, 1, rows)))[0]
        return float(total / len(rows) - known.log_scale)

    def _continued(self, *data: Any) -> Self:
        return self.partial_fit(*data, continues=True)

    def _joined(self, data: Data, named: dict[str, object], continues: bool) -> Data:
        for position, (name, sequence) in enumerate(named.items()):
            if self._emission is None and not len(data):
                data = Data("categorical" if _holds_labels(name, sequence) else "normal")
            data = data.plus(name, sequence, begins=position > 0 or not continues)
        return data

    def _cost(self, data: Data, states: Sequence[ChainState]) -> float:
        return 2 * super()._cost(data, states)

    def _given(self, data: Data) -> list[float | None]:
        *others, oracle = self._urns
        return [*others, NEGLIGIBLE if oracle is None and constant(data) else oracle]

    def _own_limit(self) -> Target | Mapping[Any, Target]:
        return TransitionMatrix() if self.n_ else Hyperparameters()

    def _own_targets(self) -> tuple[type[Target], ...]:
        numeric = () if self._state.data.family == "categorical" else (Signal, NextValues)
        return TransitionMatrix, Parameters, StatePath, ChangePoints, *numeric

    def _reader(self, target: Target) -> Reader:
        data = self._state.data
        if isinstance(target, NextValues):
            steps = Axis("step", tuple(range(1, target.steps + 1)), continuous=True)
            ahead = Layout("value", (*data.columns(), steps))

            def values(draws: Array) -> Part:
                rows = data.natural(draws.reshape(-1, target.steps, data.width))
                return Part(rows.swapaxes(1, 2).reshape(-1, *ahead.shape), ahead)

            return Reader(query("future", target.steps * data.width, target.steps), values)
        if not isinstance(target, self._own_targets()):
            return super()._reader(target)
        self._need_data(f"{type(target).__name__}()")
        if isinstance(target, TransitionMatrix):
            return self._transitions(target)
        if isinstance(target, Parameters):
            return self._parameters()
        times = data.row_axis("time", continuous=True)
        if isinstance(target, Signal):
            layout = Layout("signal", (*data.columns(), times))

            def means(draws: Array) -> Part:
                rows = data.natural(draws.reshape(-1, data.width, len(data)).swapaxes(1, 2))
                return Part(rows.swapaxes(1, 2).reshape(-1, *layout.shape), layout)

            return Reader(query("signal", data.rows.size), means)
        asked, layout = query("changes", len(data)), Layout("change", (times,), (0.0, 1.0))
        if isinstance(target, StatePath):
            asked = query("path", len(data), self.states_)
            layout = Layout("state", (times,), (0.0, self.n_states_ - 1.0), steps=True)
        return Reader(asked, lambda draws: Part(draws, layout))

    def _transitions(self, target: TransitionMatrix) -> Reader:
        count = self.n_states_
        states = tuple(range(count))
        rows, axes = Schema(count, None, lambda _: self.predictive()).select("start", target.start)
        axes = (Axis("state", tuple(rows)),) if axes or target.start is None else ()
        layout = Layout("transition", (*axes, Axis("next", states)), (0.0, 1.0))

        def finish(draws: Array) -> Part:
            return Part(draws.reshape(-1, count, count)[:, rows].reshape(-1, *layout.shape), layout)

        return Reader(query("transitions", count**2, self.states_), finish)

    def _parameters(self) -> Reader:
        data, count = self._state.data, self.n_states_

        def finish(numbers: Array) -> Part:
            draws, names = data.parameters(numbers.reshape(len(numbers), count, -1))
            axes = Axis("state", tuple(range(count))), Axis("parameter", names)
            return Part(draws, Layout("state", axes))

        return Reader(query("parameters", count * data.parameter_count(), self.states_), finish)

    def _settings(self) -> dict[str, Any]:
        urns = dict(zip(self._hyperparameters, self._urns, strict=True))
        return {"emission": self._emission, **urns, **super()._settings()}


def _named(data: object, sequences: object) -> dict[str, object]:
    """Each sequence, under the name by which errors call it."""
    if (data is None) == (sequences is None):
        raise TypeError("pass either one sequence as data, or a list of them as sequences=")
    if sequences is None:
        return {"data": data}
    if isinstance(sequences, Mapping):
        return {f"sequences[{key!r}]": each for key, each in sequences.items()}
    if (
        isinstance(sequences, str)
        or hasattr(sequences, "columns")
        or not isinstance(sequences, Iterable)
    ):
        raise TypeError(f"sequences must be a list of sequences, got {show(sequences)}")
    named = {f"sequences[{index}]": each for index, each in enumerate(sequences)}
    for name, each in named.items():
        if not isinstance(each, Iterable):
            raise TypeError(f"{name} must be a sequence, got {show(each)}; pass just one as data")
    return named


def _holds_labels(name: str, sequence: object) -> bool:
    """Whether no entry is a number. A stray word among numbers is an error, and not a symbol."""
    try:
        _inputs.table(name, sequence)
    except TypeError:
        labels, _ = _inputs.encode(name, sequence)
        return not any(_inputs.numeric([label]) for label in labels)
    return False
