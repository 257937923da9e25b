"""Species in groups: the hierarchical Dirichlet and Pitman-Yor processes."""

import math
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _chains, _core, _inputs
from finetti._chains import Chains, ChainState, Kernel, Pace
from finetti._engine import PLAIN_RUN, Job, Run
from finetti._groups import _data
from finetti._groups._base import GroupedRule
from finetti._groups._cells import Cells
from finetti._groups._targets import NewGroup, SharedSpecies, Tables, cut, width
from finetti._posterior import Axis, Layout
from finetti._predictive import Categorical
from finetti._rule import Answer, Request
from finetti._species._next import Unordered, each_label
from finetti._species._targets import NewSpecies, _threshold
from finetti._targets import Hyperparameters, Shares, Target
from finetti._types import Array, Labels, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

# A kind, its groups and its species.
_Reading: TypeAlias = tuple[str, list[int], list[int]]
# The steps in each group, whether the data count too, and whether to take every step.
_Horizon: TypeAlias = tuple[int, bool, bool] | None

_PARAMETERS = "discount", "concentration", "oracle_discount", "oracle_concentration"
_SWEEPS = 200, 6400
# Draws are thinned until about this many make one effective draw.
_DRAWS_PER_EFFECTIVE, _MOST_THINNING = 5, 100
_MOST_STEPS, _MOST_DRAWS = 1e8, 1e7
_COUNT = 0.0, math.inf


class _State(NamedTuple):
    cells: Cells
    # None before any fit.
    chains: Chains | None


class NextInGroup(Unordered):
    """A group's next species. A label that the data lack stands for any new species.

    Attributes:
        probabilities: The probability of each species that some group has seen.
        discovery: The probability of a species that no group has seen.
    """

    exact = False

    def __init__(self, labels: Labels, chances: Array) -> None:
        self._law, self.discovery = Categorical(labels, chances), float(chances[-1])
        self.probabilities = dict(zip(labels[:-1], chances[:-1].tolist(), strict=True))

    def pmf(self, x: Any) -> Any:
        single = isinstance(x, Hashable) and not isinstance(x, range)
        return each_label(x, lambda label: self.probabilities.get(label, self.discovery), single)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._law._sample(count, rng)


class Franchise(GroupedRule[_State]):
    """Each group has a Pitman-Yor urn, and takes its new colours from one shared oracle urn.

    So the groups share their species, in proportions of their own. With both discounts zero this
    is the hierarchical Dirichlet process, or Chinese restaurant franchise. Settings that are None
    are learned: a discount has a uniform prior, and x = concentration + discount has 1/(1 + x)².

    With no target, `posterior` gives each group's `Shares`. The other targets are `NewGroup`,
    `NewSpecies`, `SharedSpecies`, `Tables` and `Hyperparameters`. A horizon is a number of further
    observations in every group.

    Args:
        concentration: The larger, the more the groups resemble each other.
        oracle_concentration: The larger, the more species there are.
        discount: Above zero, a group keeps asking the oracle at a power-law rate.
        oracle_discount: Above zero, the oracle has a power-law tail of rare species.
        chains: How many Markov chains sample the tables.
        warm_up: Their sweeps in `fit`. By default they run until they agree.
    """

    _incomparable = (
        "a Franchise numbers new species in order of appearance, so its paths cannot be compared "
        "value by value"
    )

    def __init__(
        self,
        concentration: float | None = None,
        oracle_concentration: float | None = None,
        *,
        discount: float | None = 0.0,
        oracle_discount: float | None = None,
        chains: int = 4,
        warm_up: int | None = None,
    ) -> None:
        self._levels = [
            _level("", discount, concentration),
            _level("oracle_", oracle_discount, oracle_concentration),
        ]
        self._chain_count, self._warm_up = _chains.settings(chains, warm_up)
        super().__init__()

    def fit(
        self,
        x: object = None,
        groups: object = None,
        *,
        counts: object = None,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Starts afresh from species' labels, and warms up the chains.

        Args:
            x: Each observation's species. Without `groups`, a dict of such lists by group.
            groups: Each observation's group.
            counts: How often each entry of `x` was seen. Or, without `x`, a dense or sparse table
                with a row for each group and a column for each species.
        """
        cells = Cells.read(x, groups, counts, ())
        self._refit(lambda _: self._learn(cells, rng, threads, executor, progress))._warmed().warn()
        return self

    def partial_fit(
        self,
        x: object = None,
        groups: object = None,
        *,
        counts: object = None,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Adds observations, given as for `fit`, and warms up the chains afresh."""
        more = Cells.read(x, groups, counts, self.groups_)
        self._extend(
            lambda old: self._learn(old.cells.plus(more), rng, threads, executor, progress)
        )
        self._warmed().warn()
        return self

    @property
    def n_(self) -> int:
        return int(self._state.cells.entries[2].sum())

    @property
    def groups_(self) -> Labels:
        return self._state.cells.groups

    @property
    def species_(self) -> Labels:
        """The species seen so far, in the order of every result."""
        return self._state.cells.species

    def predictive(
        self, group: Hashable = None, *, draws: int = 1000, rng: Rng = 0, threads: int | None = None
    ) -> NextInGroup:
        """The law of the next species in `group` or, without one, in a new group.

        Its `discovery` is the chance of a species that no group has seen. It is a mean over `draws`
        states of the chains, with a fixed seed unless `rng` gives another.
        """
        rule = self._snapshot()
        labels = rule._state.cells.with_new(1)
        index = len(rule.groups_) if group is None else _data.position(group, rule.groups_)
        reading = "chances", [index] * len(labels), list(range(len(labels)))
        return NextInGroup(labels, rule._mean(reading, draws, rng, threads))

    def score(
        self,
        x: object = None,
        groups: object = None,
        *,
        counts: object = None,
        draws: int = 1000,
        rng: Rng = 0,
        threads: int | None = None,
    ) -> float:
        """The mean log probability of held-out observations, each as the next of its group.

        They are given as for `fit`. A species that was not fitted scores as any new one.
        """
        rule = self._snapshot()
        held = Cells.read(x, groups, counts, rule.groups_)
        owners, species, repeats = held.entries
        if not len(repeats):
            raise ValueError("score needs at least one observation")
        owners = _data.positions(held.groups, rule.groups_)[owners]
        species = _data.positions(held.species, rule.species_)[species]
        chances = rule._mean(("chances", owners.tolist(), species.tolist()), draws, rng, threads)
        return float(np.average(np.log(chances), weights=repeats))

    def log_evidence(self) -> float:
        raise ValueError(
            "a Franchise's evidence sums over every seating, and has no closed form; compare "
            "models on held-out data with score(x, groups)"
        )

    def _start(self) -> _State:
        return _State(Cells(), None)

    def _learn(
        self,
        cells: Cells,
        rng: Rng,
        threads: int | None,
        executor: "Executor | None",
        progress: bool | None,
    ) -> _State:
        model = *cells.for_core(), self._levels
        chains = _chains.warm_up(
            partial(_core.groups.franchise_start, model),
            partial(_monitor, model),
            len(_PARAMETERS) + 1,
            chains=self._chain_count,
            sweeps=_SWEEPS if self._warm_up is None else (self._warm_up, self._warm_up),
            rng=rng,
            threads=threads,
            progress=progress,
            executor=executor,
        )
        return _State(cells, chains)

    def _warmed(self) -> Chains:
        state = self._state
        if state.chains is not None:
            return state.chains
        # Without data every sweep is a fresh draw from the prior, so any start will do.
        model, run = (*state.cells.for_core(), self._levels), PLAIN_RUN
        return Chains(tuple(_core.groups.franchise_start(model, self._chain_count, run)))

    def _kernel(self, readings: list[_Reading], horizon: _Horizon = None) -> Kernel:
        return partial(_sweep, (*self._state.cells.for_core(), self._levels), (readings, horizon))

    def _thin(self) -> int:
        return min(math.ceil(self._warmed().lag / _DRAWS_PER_EFFECTIVE), _MOST_THINNING)

    def _mean(self, reading: _Reading, draws: int, rng: Rng, threads: int | None) -> Array:
        with Job(_arguments.whole("draws", draws, 1, _MOST_DRAWS), rng, threads, None) as job:
            return self._warmed().mean(self._kernel([reading]), len(reading[1]), job, self._thin())

    def _own_limit(self) -> Target:
        return Shares() if self.groups_ else Hyperparameters()

    def _applicable(self) -> tuple[type[Target], ...]:
        return Shares, NewGroup, NewSpecies, SharedSpecies, Tables, Hyperparameters

    def _sliced(self) -> bool:
        return False

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        self._refuse_gaussian(request)
        if request.method == "exact":
            raise ValueError("method='exact' needs a closed form, and this has none; use 'auto'")
        readings, layouts = zip(*(self._plan(target, request) for target in targets), strict=True)
        steps, literal = request.horizon, request.method == "simulate"
        horizon = None if steps is None else (steps, request.with_data, literal)
        if steps and literal:
            _check_steps(steps, len(self.groups_))
        chains, kernel = self._warmed(), self._kernel(list(readings), horizon)
        out = chains.draw(kernel, width(layouts), request.job, self._thin())
        parts = cut(out, targets, layouts, len(self.groups_))
        return chains.answer(parts, asked=repr((readings, literal)))

    def _plan(self, target: Target, request: Request) -> tuple[_Reading, Layout]:
        groups, name = self.groups_, type(target).__name__
        if isinstance(target, Hyperparameters):
            return ("parameters", [], []), Layout("parameter", (Axis("parameter", _PARAMETERS),))
        unseen = "unseen" if "unseen" not in self.species_ else self._state.cells.with_new(1)[-1]
        species = Axis("species", (*self.species_, unseen))
        if isinstance(target, NewGroup):
            if target.covariates is not None:
                raise ValueError("a Franchise has no covariates; ask for NewGroup()")
            return ("shares", [len(groups)], []), Layout("share", (species,), (0.0, 1.0))
        if not groups:
            raise ValueError(
                f"{name} needs groups, and there are none yet; fit data, or name empty groups as "
                "in fit({'a': [], 'b': []})"
            )
        everyone = list(range(len(groups)))
        if isinstance(target, Shares):
            layout = Layout("share", (Axis("group", groups), species), (0.0, 1.0))
            return ("shares", everyone, []), layout
        if isinstance(target, Tables):
            return ("tables", [], []), Layout("tables in a group", bounds=_COUNT)
        if request.horizon is None:
            raise ValueError(
                f"{name} grows without limit; give horizon=, the number of further observations "
                "in each group"
            )
        if isinstance(target, NewSpecies):
            times, name = _threshold(target, "new species")
            return ("new", [], [times]), Layout(name, bounds=_COUNT)
        assert isinstance(target, SharedSpecies)
        chosen = [_data.position(group, groups) for group in target.groups or ()] or everyone
        return ("shared", chosen, []), Layout("shared species", bounds=_COUNT)

    def _simulate_groups(self, steps: int, groups: Labels, job: Job) -> NDArray[Any]:
        _check_steps(steps, len(groups))
        reading: _Reading = "steps", _data.positions(groups, self.groups_).tolist(), []
        out = self._warmed().draw(
            self._kernel([reading], (steps, False, True)), steps * len(groups), job, self._thin()
        )
        labels = self._state.cells.with_new(max(0, int(out.max()) + 1 - len(self.species_)))
        return _inputs.label_array(labels)[out.reshape(job.paths, steps, -1).astype(np.int64)]

    def _forecast(self) -> NextInGroup:
        raise ValueError("a Franchise refits its chains at every step; use score on held-out data")

    def _settings(self) -> dict[str, Any]:
        values = dict(zip(_PARAMETERS, (*self._levels[0], *self._levels[1]), strict=True))
        return {**values, "chains": self._chain_count, "warm_up": self._warm_up}

    def _dump(self) -> dict[str, Any]:
        cells, chains = self._state
        labels = {"groups": cells.groups, "species": cells.species}
        return {
            **labels,
            "cells": cells.entries,
            "chains": chains and chains.dump(),
        }

    def _load(self, state: dict[str, Any]) -> _State:
        cells = Cells(state["groups"], state["species"], state["cells"])
        return _State(cells, state["chains"] and Chains.load(state["chains"]))


def _level(
    prefix: str, discount: object, concentration: object
) -> tuple[float | None, float | None]:
    cut = None if discount is None else _arguments.real(f"{prefix}discount", discount, 0, 1 - 1e-6)
    if concentration is None:
        return cut, None
    strength = _arguments.real(f"{prefix}concentration", concentration, -1, 1e15)
    if strength + (cut or 0) < _arguments.SMALLEST:
        bound = f"exceed minus the {prefix}discount" if cut else "be positive"
        raise ValueError(f"{prefix}concentration must {bound}, got {strength:g}")
    return cut, strength


def _check_steps(steps: int, groups: int) -> None:
    if steps * max(groups, 1) > _MOST_STEPS:
        raise ValueError(
            f"a simulated future takes every step, at most {_MOST_STEPS:g} in all groups together, "
            f"but {groups} groups would take {steps:,} each"
        )


def _sweep(
    model: Any, question: Any, states: list[ChainState], pace: Pace, out: Array, run: Run
) -> list[ChainState]:
    return _core.groups.franchise_sweep(model, question, states, pace, out, run)


def _monitor(
    model: Any, states: list[ChainState], pace: Pace, out: Array, run: Run
) -> list[ChainState]:
    states = _sweep(
        model, ([("parameters", [], []), ("tables", [], [])], None), states, pace, out, run
    )
    # Concentrations have heavy tails, which would swamp the diagnostics.
    np.arcsinh(out, out=out)
    return states
