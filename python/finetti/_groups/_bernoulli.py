"""Rates of many small groups, shrunk toward each other or toward a regression."""

import hashlib
from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core, _inputs
from finetti._arguments import LARGEST, show
from finetti._engine import PLAIN_RUN, Job, allocate
from finetti._groups import _data
from finetti._groups._base import GroupedRule
from finetti._groups._quadrature import Integral, Nodes
from finetti._groups._tallies import Tallies
from finetti._groups._targets import NewGroup
from finetti._matrices import distinct
from finetti._posterior import Axis, Layout, Part
from finetti._predictive import Mixed, Predictive
from finetti._recursive._targets import MeanResponse, matched, row_axis
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import Hyperparameters, Mean, Target
from finetti._types import Array, Labels

_UNIT = 0.0, 1.0


class _State(NamedTuple):
    tallies: Tallies
    # None before any fit.
    nodes: Nodes | None


class HierarchicalBernoulli(GroupedRule[_State]):
    """Outcomes 0 and 1 in groups, whose rates come from one unknown Beta law.

    Small groups are pulled toward the rest by as much as the data warrant. The law's mean and
    concentration are integrated out by quadrature, so there is no chain to converge. With
    covariates, the logit of the mean is linear in them.

    With no target, `posterior` gives each group's rate, which is its `Mean`. The other targets are
    `NewGroup`, `Hyperparameters` and, with covariates, `MeanResponse`.

    Args:
        mean: The mean of the groups' rates. If it is learned, its prior is uniform.
        concentration: How many trials that mean is worth. If it is learned, the correlation of two
            outcomes in one group, 1/(1 + concentration), has a Beta(3/4, 1) prior.
    """

    def __init__(self, mean: float | None = None, concentration: float | None = None) -> None:
        self._mean = None if mean is None else _arguments.fraction("mean", mean)
        self._concentration = _arguments.positive_or_none("concentration", concentration, LARGEST)
        super().__init__()

    def fit(
        self,
        x: object = None,
        groups: object = None,
        *,
        successes: object = None,
        trials: object = None,
        covariates: object = None,
        threads: int | None = None,
    ) -> Self:
        """Starts afresh from outcomes, or from `successes` out of `trials`.

        Args:
            x: Outcomes 0 and 1. Without `groups`, a dict of them by group, or a table with a
                column for each group.
            groups: The group of each outcome, or of each number of successes. Without it, those
                are labelled by their keys or their positions.
            covariates: Numbers that describe the groups, such as a dose: a row for each entry of
                the data, a dict or a pandas object indexed by group, or a row for each group in
                sorted order. Each is standardised, and its slope has a N(0, 2.5²) prior.
        """
        data = x, groups, successes, trials, covariates
        return self._refit(lambda state: self._learn(state.tallies.plus(*data), threads))

    def partial_fit(
        self,
        x: object = None,
        groups: object = None,
        *,
        successes: object = None,
        trials: object = None,
        covariates: object = None,
        threads: int | None = None,
    ) -> Self:
        """Adds observations of known or new groups, given as for `fit`."""
        data = x, groups, successes, trials, covariates
        return self._extend(lambda state: self._learn(state.tallies.plus(*data), threads))

    @property
    def n_(self) -> int:
        return int(self._state.tallies.counts.sum())

    @property
    def groups_(self) -> Labels:
        return self._state.tallies.labels

    @property
    def rates_(self) -> Array:
        """Each group's posterior mean rate, which is its chance of a success next."""
        rule = self._snapshot()
        rows, which = distinct(rule._state.tallies.rows())
        return rule._chances(rows)[which]

    @property
    def mean_(self) -> float:
        """The chance of a success in a new group whose covariates are the groups' average."""
        rule = self._snapshot()
        tallies = rule._state.tallies
        return float(rule._chances(tallies.rows(tallies.scale()[0][None]))[0])

    @property
    def concentration_(self) -> float:
        """The posterior median. The mean is infinite, since the groups may all be alike."""
        nodes = self._nodes()
        return float(np.exp(nodes.values[np.searchsorted(nodes.weights.cumsum(), 0.5), 0]))

    def predictive(self, group: Hashable = None, *, covariates: object = None) -> Predictive:
        """The law of the next outcome in `group` or, without one, in a new group."""
        rule = self._snapshot()
        if group is None:
            rows = rule._new_groups(covariates)[0]
            if len(rows) > 1:
                raise ValueError("covariates must be one group's; for several, use MeanResponse")
        elif covariates is None:
            rows = rule._state.tallies.rows()[[_data.position(group, rule.groups_)]]
        else:
            raise ValueError("covariates is for a new group; leave out either it or the group")
        chance = rule._chances(rows)[0]
        return Mixed(Atoms(np.array([[0.0], [1.0]]), np.array([1 - chance, chance])))

    def log_evidence(self) -> float:
        """The log probability of the outcomes in one order, with no binomial coefficients."""
        nodes = self._state.nodes
        return nodes.log_evidence if nodes and self.n_ else 0.0

    def _start(self) -> _State:
        return _State(Tallies(), None)

    def _learn(self, tallies: Tallies, threads: int | None) -> _State:
        if self._mean is not None and tallies.covariates.size:
            raise ValueError("with covariates the mean is a regression; leave mean=None")
        job = Job(1, 0, threads, False)
        return _State(
            tallies, Integral(tallies.rows(), self._mean, self._concentration, job).nodes()
        )

    def _nodes(self) -> Nodes:
        nodes = self._state.nodes or self._learn(Tallies(), None).nodes
        assert nodes is not None
        return nodes

    def _chances(self, rows: Array) -> Array:
        out = np.empty((len(rows), 1))
        _core.groups.bernoulli_means(self._nodes().weighted, rows, out, PLAIN_RUN)
        return out[:, 0]

    def _new_groups(self, covariates: Any) -> tuple[Array, tuple[Axis, ...]]:
        """The core's rows for new groups, and their axis unless one was asked for alone."""
        tallies = self._state.tallies
        width = tallies.covariates.shape[1]
        if (covariates is None) == bool(width):
            raise ValueError(
                f"a new group needs its covariates {_arguments.listing(tallies.terms())}"
                if width
                else f"this rule was fitted without covariates, but got {show(covariates)}"
            )
        if covariates is None:
            return tallies.rows(np.empty((1, 0))), ()
        table = _inputs.table("covariates", covariates)
        rows = matched("covariates", table, tallies.names, width)
        if len(rows) == 0:
            raise ValueError("covariates must hold at least one row")
        values = covariates.values() if isinstance(covariates, dict) else [covariates]
        alone = all(map(np.isscalar, values))
        return tallies.rows(rows), () if alone else (row_axis(rows, tallies.names),)

    def _own_limit(self) -> Target:
        return Mean() if self.groups_ else NewGroup()

    def _applicable(self) -> tuple[type[Target], ...]:
        regression = (MeanResponse,) if self._state.tallies.covariates.size else ()
        return (Mean, NewGroup, Hyperparameters, *regression)

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        self._refuse_gaussian(request)
        nodes = self._nodes()
        parts = [self._part(target, nodes, request) for target in targets]
        return Answer(parts, "simulate" if request.method == "simulate" else "exact")

    def _part(self, target: Target, nodes: Nodes, request: Request) -> Part:
        tallies = self._state.tallies
        if isinstance(target, Mean):
            if target.column is not None or not tallies.labels:
                raise ValueError(
                    "Mean() is each fitted group's rate, and takes no column; pick a group with "
                    "post[group], or ask for NewGroup()"
                )
            layout = Layout("rate", (Axis("group", tallies.labels),), _UNIT)
            return Part(_rates(nodes, tallies.rows(), 0, request), layout)
        if isinstance(target, NewGroup):
            rows, axes = self._new_groups(target.covariates)
            salt = int.from_bytes(hashlib.sha256(rows.tobytes()).digest()[:8])
            layout = Layout("rate of a new group", axes, _UNIT)
            return Part(_rates(nodes, rows, salt, request).reshape(-1, *layout.shape), layout)
        chosen = _draw(nodes, tallies.rows()[:0], ("rate", 0), 0, request.job)[:, 0]
        values = nodes.values[chosen.astype(np.int64)]
        if isinstance(target, MeanResponse):
            rows, layout = target._at(tallies.names, tallies.covariates.shape[1], _UNIT)
            out = allocate((len(values), len(rows)), "ask for fewer draws or rows")
            return Part(
                _expit(np.einsum("ij,kj->ik", values[:, 1:], tallies.rows(rows)[:, 2:], out=out)),
                layout,
            )
        names: Labels = ("mean",)
        columns = [_expit(values[:, 1])]
        if tallies.covariates.size:
            centre, sd = tallies.scale()
            slopes = values[:, 2:] / sd
            names, columns = (
                ("intercept", *tallies.terms()),
                [values[:, 1] - (slopes * centre).sum(axis=1), slopes],
            )
        layout = Layout("parameter", (Axis("parameter", (*names, "concentration")),))
        return Part(np.column_stack([*columns, np.exp(values[:, 0])]), layout)

    def _simulate_groups(self, steps: int, groups: Labels, job: Job) -> NDArray[Any]:
        tallies = self._state.tallies
        found, rows = _data.positions(groups, tallies.labels), tallies.rows()
        if (found == len(rows)).any():
            rows = np.vstack([rows, self._new_groups(None)[0]])
        out = allocate((job.paths, steps * len(groups)), "ask for fewer paths or steps")
        outcomes = out.view(np.int64)
        _core.groups.bernoulli_simulate(self._nodes().weighted, rows[found], outcomes, job.run())
        return outcomes.reshape(job.paths, steps, len(groups))

    def _settings(self) -> dict[str, Any]:
        return {"mean": self._mean, "concentration": self._concentration}

    def _dump(self) -> dict[str, Any]:
        tallies, nodes = self._state
        return {
            "groups": tallies.labels,
            "counts": tallies.counts,
            "covariates": tallies.covariates,
            "names": tallies.names,
            "nodes": nodes and (nodes.values, nodes.weights, nodes.log_evidence),
        }

    def _load(self, state: dict[str, Any]) -> _State:
        tallies = Tallies(state["groups"], state["counts"], state["covariates"], state["names"])
        return _State(tallies, state["nodes"] and Nodes(*state["nodes"]))


def _draw(nodes: Nodes, rows: Array, future: tuple[str, int], salt: int, job: Job) -> Array:
    """Each path's node, and then its future for each of the `rows`."""
    out = allocate((job.paths, 1 + len(rows)), "ask for fewer draws; rates_ has the means")
    _core.groups.bernoulli_draw(nodes.weighted, rows, future, salt, out, job.run())
    return out


def _rates(nodes: Nodes, rows: Array, salt: int, request: Request) -> Array:
    if request.horizon is None:
        return _draw(nodes, rows, ("rate", 0), salt, request.job)[:, 1:]
    seen = rows[:, :2] * request.with_data
    sizes = seen.sum(axis=1) + request.horizon
    if not sizes.all():
        raise ValueError("horizon=0 leaves a group empty; it must be at least 1")
    future = "walked" if request.method == "simulate" else "successes", request.horizon
    rates: Array = (_draw(nodes, rows, future, salt, request.job)[:, 1:] + seen[:, 0]) / sizes
    return rates


def _expit(logits: Array) -> Array:
    return np.exp(-np.logaddexp(0, -logits))
