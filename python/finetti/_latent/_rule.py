"""What the latent-variable models share: `fit` warms up chains, and questions continue them."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from finetti import _chains, _core
from finetti._chains import Chains, ChainState
from finetti._engine import Job, Run, allocate, generator
from finetti._latent._data import Data
from finetti._latent._laws import Blend
from finetti._latent._queries import Model, Query, Reader, kernel, query
from finetti._latent._targets import Clusters
from finetti._posterior import Axis, Layout, Part
from finetti._predictive import Categorical, Predictive
from finetti._recursive import Drawn, read_drawn
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Atoms
from finetti._targets import COLUMN_TARGETS, TABLE_TARGETS, Hyperparameters, Schema, Target
from finetti._types import Array, Indices, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

# As a concentration, this all but rules out a second cluster.
NEGLIGIBLE = 1e-12
# The most draws of a mean, which no limit on memory bounds.
MOST_POOLED = 10**7


@dataclass(frozen=True, eq=False)
class Fit:
    data: Data
    # None before any fit.
    chains: Chains | None = None
    # Seeds the summaries, which are worked out when first asked for, and then kept.
    seed: int = 0
    summaries: dict[Hashable, Any] = field(default_factory=dict)

    def kept(self, name: Hashable, work: Callable[[], T]) -> T:
        if name not in self.summaries:
            self.summaries[name] = work()
        summary: T = self.summaries[name]
        return summary


class LatentRule(BaseRule[Fit]):
    _kind: ClassVar[str]
    # The names of the core's hyperparameters, and what one of its clusters is called.
    _hyperparameters: ClassVar[tuple[str, ...]]
    _cluster: ClassVar[str]

    def __init__(self, family: str, chains: int, warm_up: int | None) -> None:
        self._family = family
        self._count, self._sweeps = _chains.settings(chains, warm_up)
        super().__init__()

    @property
    def n_(self) -> int:
        return len(self._state.data)

    def log_evidence(self) -> float:
        """Raises, since the sum over all latent structures is intractable."""
        raise ValueError(
            f"{type(self).__name__} has no evidence in closed form, since that sums over all its "
            "latent variables; compare models by score(held_out_data)"
        )

    def predictive(self) -> Predictive:
        """The law of the next observation: a mean over draws, whose seed `fit` fixed."""
        rule = self._snapshot()
        fit, data = rule._state, rule._state.data

        def blend() -> Array:
            with rule._summary_job(rule._predictive_draws()) as job:
                states = list(rule._chains().states)
                return _core.latent.predict(
                    rule._model(), states, rule._thin(), job.paths, job.run()
                )

        law: Predictive = Blend(fit.kept("predictive", blend), data)
        if data.family == "categorical":
            law = _Symbols(data.symbols, law.pmf(np.arange(len(data.symbols))))
        return law

    @abstractmethod
    def _given(self, data: Data) -> list[float | None]:
        """The hyperparameters that the core takes, with None for those that it learns."""

    @abstractmethod
    def _own_targets(self) -> tuple[type[Target], ...]:
        """The targets that the chains answer without a horizon."""

    def _start(self) -> Fit:
        return Fit(Data(self._family))

    def _warmed(
        self,
        data: Data,
        rng: Rng,
        threads: int | None,
        executor: "Executor | None",
        progress: bool | None,
    ) -> Fit:
        model, stream = self._model_of(data), generator(rng)
        with Job(self._count, stream, threads, progress) as job:
            first = _core.latent.start(model, job.paths, job.run())
        cost = self._cost(data, first)
        sweeps = _within(1e6 / cost, 40, 200), _within(6e7 / cost, 320, 6400)
        chains = _chains.warm_up(
            lambda *_: first,
            kernel(model, query("fit", 1)),
            1,
            chains=self._count,
            sweeps=(self._sweeps, self._sweeps) if self._sweeps else sweeps,
            rng=stream,
            threads=threads,
            progress=progress,
            executor=executor,
        )
        return Fit(data, chains, int(stream.integers(2**63)))

    def _model_of(self, data: Data) -> Model:
        family = "normal" if data.family == "additive" else data.family
        rows = data.standard(data.rows)
        return Model(self._kind, rows, data.starts, family, data.units.prior, self._given(data))

    def _model(self) -> Model:
        return self._state.kept("model", lambda: self._model_of(self._state.data))

    def _chains(self) -> Chains:
        fit = self._state

        def of_the_prior() -> Chains:
            chains = self._warmed(fit.data, 0, None, None, False).chains
            assert chains is not None
            return chains

        return fit.chains or fit.kept("chains", of_the_prior)

    def _cost(self, data: Data, states: Sequence[ChainState]) -> float:
        """Roughly a sweep's time, in that of one number in a mixture."""
        return (len(data) + 100) * (1 + data.width / 4)

    def _affordable(self, fewest: int, most: int, work: float = 5e6) -> int:
        """How many sweeps come to that much `work`. The default is a summary's."""
        return _within(work / self._cost(self._state.data, self._chains().states), fewest, most)

    def _predictive_draws(self) -> int:
        return self._affordable(48, 1000)

    def _thin(self) -> int:
        """The sweeps between readings: more where they are cheap, and where the chains are slow."""
        return min(self._affordable(1, 16, 2e4), max(2, round(self._chains().lag / 3)))

    def _summary_job(self, draws: int) -> Job:
        return Job(draws, self._state.seed, None, None)

    def _draw(self, job: Job, *queries: Query) -> Array:
        width = sum(each.width for each in queries)
        return self._chains().draw(kernel(self._model(), *queries), width, job, self._thin())

    def _mean(self, job: Job, asked: Query) -> Array:
        return self._chains().mean(kernel(self._model(), asked), asked.width, job, self._thin())

    def _need_data(self, wanted: str) -> None:
        if not self.n_:
            raise NoDataError(f"{wanted} describes the data, so call fit first")

    def _learned(self, name: str) -> float:
        """A hyperparameter's posterior median. Some have no mean."""
        rule = self._snapshot()

        def medians() -> Array:
            reader = rule._reader(Hyperparameters())
            with rule._summary_job(rule._affordable(48, 1000)) as job:
                return np.asarray(
                    np.median(reader.finish(rule._draw(job, reader.query)).draws, axis=0)
                )

        return float(rule._state.kept("medians", medians)[self._hyperparameters.index(name)])

    def _partition(self, wanted: str) -> Indices:
        """The summary partition, read-only."""
        rule = self._snapshot()
        rule._need_data(wanted)

        def summary() -> Indices:
            with rule._summary_job(rule._affordable(24, 400)) as job:
                draws = rule._draw(job, query("labels", rule.n_))
                labels = _core.latent.consensus(draws, _chains.stage(job, "summary")).astype(
                    np.int64
                )
            labels.flags.writeable = False
            return labels

        return rule._state.kept("partition", summary)

    def _applicable(self) -> tuple[type[Target], ...]:
        own = (*self._own_targets(), Clusters, Hyperparameters)
        return tuple(dict.fromkeys((*own, *self._population_targets())))

    def _population_targets(self) -> tuple[type[Target], ...]:
        data = self._state.data
        if data.family == "categorical":
            return ()
        return COLUMN_TARGETS + (TABLE_TARGETS if data.width > 1 else ())

    def _reader(self, target: Target) -> Reader:
        if isinstance(target, Clusters):
            self._need_data("Clusters()")
            asked = query("clusters", 1, target._smallest(self.n_))
            return Reader(asked, partial(target._part, name=f"{self._cluster}s"))
        if isinstance(target, Hyperparameters):
            names = self._hyperparameters
            layout = Layout("hyperparameter", (Axis("name", names),))
            return Reader(query("hyperparameters", len(names)), lambda draws: Part(draws, layout))
        raise ValueError(
            f"this {type(self).__name__} reads {type(target).__name__} from a finite population "
            "only; pass horizon=, the number of future observations"
        )

    def _schema(self) -> Schema:
        def marginal(_: int) -> Predictive:
            if data.width > 1:
                raise ValueError("Cdf needs a grid here, since the rows have several columns")
            return self.predictive()

        data = self._state.data
        return Schema(data.width, data.names, marginal)

    def _sliced(self) -> bool:
        return False

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        if request.method in ("exact", "gaussian"):
            raise ValueError(
                f"{type(self).__name__} has latent variables, which only Markov chains can draw, "
                f"so method={request.method!r} does not apply; use method='auto'"
            )
        if request.horizon is not None:
            parts = self._at_horizon(targets, request.horizon, request)
            return self._chains().answer(parts, *self._notes())
        readers = [self._reader(target) for target in targets]
        numbers = self._draw(request.job, *(reader.query for reader in readers))
        blocks = np.split(numbers, np.cumsum([reader.query.width for reader in readers])[:-1], 1)
        parts = [reader.finish(block) for reader, block in zip(readers, blocks, strict=True)]
        return self._chains().answer(parts, *self._notes())

    def _notes(self) -> list[str]:
        return []

    def _at_horizon(self, targets: list[Target], horizon: int, request: Request) -> list[Part]:
        data = self._state.data
        for target in targets:
            if not isinstance(target, self._population_targets()):
                raise ValueError(
                    f"{type(target).__name__} describes this model and not a finite population, "
                    "so it takes no horizon; use horizon=None"
                )
        future = np.empty((request.job.paths, 0))
        if horizon:
            asked = query("future", horizon * data.width, horizon)
            drawn = self._draw(request.job, asked).reshape(request.job.paths, horizon, -1)
            future = data.natural(drawn).reshape(len(drawn), -1)

        def members(paths: int, run: Run) -> Drawn:
            return Drawn(future[run.first_path :][:paths], np.ones((1, horizon)))

        known = Atoms(np.sort(data.rows, axis=0) if data.width == 1 else data.rows, None)
        return read_drawn(members, horizon, known, self._schema(), targets, request)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        data = self._state.data
        return data.observations(self._paths(job, "future", (steps, data.width)))

    def _paths(self, job: Job, name: str, shape: tuple[int, int], *more: Array | Indices) -> Array:
        """Futures of the given shape. Where they are very many, several leave from one state."""
        allocate((job.paths, *shape), "ask for fewer paths or steps")
        each = -(-job.paths // self._affordable(256, 20_000, 2e7))
        asked = query(name, each * shape[0] * shape[1], shape[0], *more)
        drawn = self._draw(job.with_paths(-(-job.paths // each)), asked)
        return (
            drawn.reshape(len(drawn), each, *shape).swapaxes(0, 1).reshape(-1, *shape)[: job.paths]
        )

    def _settings(self) -> dict[str, Any]:
        return {"chains": self._count, "warm_up": self._sweeps}

    def _dump(self) -> dict[str, Any]:
        fit = self._state
        return {
            "data": fit.data.dump(),
            "chains": fit.chains and fit.chains.dump(),
            "seed": fit.seed,
        }

    def _load(self, state: dict[str, Any]) -> Fit:
        chains = state["chains"] and Chains.load(state["chains"])
        return Fit(Data.load(state["data"]), chains, state["seed"])


class RowsRule(LatentRule):
    """A model of exchangeable rows."""

    def fit(
        self,
        data: object,
        *,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Starts afresh from a column or a table, and warms up the chains."""
        options = rng, threads, executor, progress
        self._refit(lambda fit: self._warmed(fit.data.plus("data", data), *options))
        self._chains().warn()
        return self

    def partial_fit(
        self,
        data: object,
        *,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Adds rows, and warms up new chains on all of them. Named columns are matched by name."""
        options = rng, threads, executor, progress
        self._extend(lambda fit: self._warmed(fit.data.plus("data", data), *options))
        self._chains().warn()
        return self

    def score(self, data: object) -> float:
        """The mean log density that `predictive()` gives the held-out rows."""
        rule = self._snapshot()
        law: Any = rule.predictive()
        return float(law._log_density(rule._state.data.held_out("data", data)).mean())


class NoDataError(ValueError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` works on a fitted attribute."""


class _Symbols(Categorical):
    exact = False


def _within(number: float, fewest: int, most: int) -> int:
    return min(max(int(number), fewest), most)


def log_mean_exp(logs: Array) -> Array:
    """Along the first axis."""
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(logs - top).mean(axis=0)))


def constant(data: Data) -> bool:
    """Whether the data are copies of one value, which says nothing for a second cluster."""
    return len(data) > 1 and bool((data.rows == data.rows[0]).all())
