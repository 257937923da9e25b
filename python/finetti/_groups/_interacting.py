"""Urns whose reinforcement depends on what the other urns draw."""

from collections.abc import Callable, Hashable
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core, _inputs
from finetti._arguments import listing, show
from finetti._engine import PLAIN_RUN, Job, allocate
from finetti._groups import _data
from finetti._groups._base import GroupedRule, Round
from finetti._posterior import Axis, Layout, Part
from finetti._predictive import Predictive
from finetti._rule import Answer, Request
from finetti._targets import Mean, Shares, Target
from finetti._types import Array, Labels
from finetti._urns import PolyaUrn

_MOST_CALLS = 200_000


class _State(NamedTuple):
    groups: Labels
    # Each urn's balls of each colour, and its draws of each.
    weights: Array
    counts: Array
    log_evidence: float


class _Listed(NamedTuple):
    """What a reinforcement function returned for each urn and each draw of the others."""

    amounts: Array


class InteractingUrns(GroupedRule[_State]):
    """One urn for each group. All draw at once, and each adds balls of the colour that it drew.

    How many it adds may depend on what the other urns drew in that round, never on its own draw.
    So each urn's predictions are a martingale, and the sequences are partially conditionally
    identically distributed: exchangeable within each group in the long run, but not at first.

    With no target, `posterior` gives each group's `Shares`. Where the colours are numbers, `Mean`
    applies too.

    Args:
        weights: The starting balls of each colour, as for `PolyaUrn`. Or a dict of those by group.
        reinforcement: A positive number, which makes independent Pólya urns. Or one for each
            colour: an urn adds the mean of those for the colours that the others drew. Or a
            function of `(group, others)`, where `others` maps each other group to its colour. It
            is called once for every possible draw, when the rule is made.
        groups: The groups' labels, or their number. Otherwise `weights` or the first fit sets them.
    """

    def __init__(self, weights: Any, reinforcement: Any = 1.0, groups: object = None) -> None:
        self._groups = () if groups is None else _data.named(groups)
        entries = (
            dict(weights.iterrows()) if hasattr(weights, "iterrows") else _inputs.keyed(weights)
        )
        if entries is None and np.ndim(_inputs.floats("weights", weights)) == 2:
            entries = dict(enumerate(weights))
            if len(entries) == len(self._groups):
                entries = dict(zip(self._groups, weights, strict=True))
        if entries and all(hasattr(each, "__len__") for each in entries.values()):
            self._groups = self._groups or tuple(entries)
            _inputs.align("weights", list(entries), self._groups)
            urns = [PolyaUrn(entries[group]) for group in self._groups]
        else:
            urns = [PolyaUrn(weights)]
        self._colours = urns[0].labels
        # One row for all groups, or one for each.
        self._weights = np.array(
            [
                urn.weights[_inputs.align("each group's weights", urn.labels, self._colours)]
                for urn in urns
            ]
        )
        self._listed = callable(reinforcement) or isinstance(reinforcement, _Listed)
        self._amounts = self._read_amounts(reinforcement)
        super().__init__()

    def fit(self, x: object, groups: object = None) -> Self:
        """Starts afresh from the colours `x`. Every group has as many, in the order drawn.

        Without `groups`, `x` is a dict of sequences by group, or a table with a row for each round
        and a column for each group.
        """
        return self._refit(lambda state: self._learn(state, x, groups))

    def partial_fit(self, x: object, groups: object = None) -> Self:
        """Adds the rounds that came next, given as for `fit`."""
        return self._extend(lambda state: self._learn(state, x, groups))

    @property
    def n_(self) -> int:
        return int(self._state.counts.sum())

    @property
    def groups_(self) -> Labels:
        return self._state.groups

    @property
    def labels(self) -> Labels:
        """The colours, in the order of the weights."""
        return self._colours

    @property
    def weights_(self) -> Array:
        """Each urn's composition now, in a row."""
        return self._state.weights.copy()

    def predictive(self, group: Hashable = None) -> Predictive:
        """The law of a group's next colour or, without a group, of the whole next round."""
        state = self._placed()
        if group is None:
            return Round(self._snapshot())
        weights = state.weights[_data.position(group, state.groups)]
        return PolyaUrn(dict(zip(self._colours, weights, strict=True))).predictive()

    def log_evidence(self) -> float:
        return self._state.log_evidence

    def _read_amounts(self, reinforcement: Any) -> Array:
        if isinstance(reinforcement, _Listed):
            return reinforcement.amounts
        if callable(reinforcement):
            return self._list_amounts(reinforcement)
        if (entries := _inputs.keyed(reinforcement)) is not None:
            _inputs.align("reinforcement", list(entries), self._colours)
            reinforcement = [entries[colour] for colour in self._colours]
        elif np.ndim(reinforcement) == 0:
            reinforcement = [reinforcement] * len(self._colours)
        if len(reinforcement) != len(self._colours):
            raise ValueError(
                f"reinforcement must have an entry for each of {len(self._colours)} colours, "
                f"got {len(reinforcement)}"
            )
        return np.array([[_arguments.positive("reinforcement", each) for each in reinforcement]])

    def _list_amounts(self, function: Callable[[Hashable, dict[Hashable, Hashable]], Any]) -> Array:
        count = len(self._groups)
        if not count:
            raise ValueError("a reinforcement function needs groups=, their labels or their number")
        if count * len(self._colours) ** min(count - 1, 64) > _MOST_CALLS:
            raise ValueError(
                f"{count} urns of {len(self._colours)} colours have over {_MOST_CALLS:,} draws "
                "to list; give one amount for each colour, or write the rule as an ft.Rule"
            )

        def amounts(group: Hashable) -> list[float]:
            others = [other for other in self._groups if other != group]
            draws = product(self._colours, repeat=count - 1)
            given = (function(group, dict(zip(others, draw, strict=True))) for draw in draws)
            return [_arguments.positive("the result of reinforcement", each) for each in given]

        return np.array([amounts(group) for group in self._groups])

    def _start(self) -> _State:
        return self._fresh(self._groups)

    def _fresh(self, groups: Labels) -> _State:
        counts = np.zeros((len(groups), len(self._colours)))
        return _State(groups, self._weights + counts, counts, 0.0)

    def _placed(self) -> _State:
        state = self._state
        if not state.groups:
            raise ValueError("these urns have no groups yet; fit them, or make them with groups=")
        return state

    def _scheme(self, state: _State) -> tuple[Array, Array, bool]:
        return state.weights, self._amounts, self._listed

    def _learn(self, state: _State, x: object, groups: object) -> _State:
        data = _data.grouped(x, groups, state.groups)
        colours = _inputs.codes("x", data.values, self._colours)
        data.check("x", len(colours))
        if not len(colours):
            return state
        state = state if state.groups else self._fresh(data.labels)
        _inputs.align("the groups of x", data.labels, state.groups)
        urns = _data.positions(data.labels, state.groups)[data.groups]
        sizes = np.bincount(urns, minlength=len(state.groups))
        if np.ptp(sizes):
            raise ValueError(
                "the urns draw in rounds, so every group needs as many observations, but "
                f"{listing(state.groups)} have {listing(sizes)}"
            )
        rounds = colours[np.argsort(urns, kind="stable")].reshape(len(sizes), -1).T
        weights, log_evidence = _core.groups.interacting_learn(
            self._scheme(state), rounds.astype(np.uint32).ravel(), PLAIN_RUN
        )
        shape = state.counts.shape
        counts = np.bincount(urns * shape[1] + colours, minlength=state.counts.size).reshape(shape)
        return _State(
            state.groups,
            np.reshape(weights, shape),
            state.counts + counts,
            state.log_evidence + log_evidence,
        )

    def _own_limit(self) -> Target:
        return Shares()

    def _applicable(self) -> tuple[type[Target], ...]:
        return (Shares, Mean) if _inputs.numeric(self._colours) else (Shares,)

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        self._refuse_gaussian(request)
        state, job = self._placed(), request.job
        exact = np.ptp(self._amounts) == 0 and request.method != "simulate"
        if request.method == "exact" and not exact:
            raise ValueError("method='exact' needs a closed form, and this has none; use 'auto'")
        out = allocate((job.paths, state.weights.size), "ask for fewer draws")
        _core.groups.interacting_futures(
            self._scheme(state), request.horizon, not exact, out, job.run()
        )
        shares = out.reshape(-1, *state.weights.shape) + state.counts * request.with_data
        shares /= shares.sum(axis=2, keepdims=True)
        axes = Axis("group", state.groups), Axis("colour", self._colours)

        def part(target: Target) -> Part:
            if not isinstance(target, Mean):
                return Part(shares, Layout("share", axes, (0.0, 1.0)))
            if target.column is not None:
                raise ValueError("Mean() takes no column here; pick a group with post[group]")
            return Part((shares * np.array(self._colours)).sum(axis=2), Layout("mean", axes[:1]))

        return Answer([part(target) for target in targets], "exact" if exact else "simulate")

    def _simulate_groups(self, steps: int, groups: Labels, job: Job) -> NDArray[Any]:
        state = self._state if self.groups_ else self._fresh(groups)
        columns = [_data.position(group, state.groups) for group in groups]
        out = allocate((job.paths, steps * len(state.groups)), "ask for fewer paths or steps")
        _core.groups.interacting_simulate(self._scheme(state), steps, out, job.run())
        codes = out.reshape(job.paths, steps, -1)[..., columns].astype(np.int64)
        return _inputs.label_array(self._colours)[codes]

    def _settings(self) -> dict[str, Any]:
        rows = [dict(zip(self._colours, row, strict=True)) for row in self._weights.tolist()]
        return {
            "weights": rows[0] if len(rows) == 1 else dict(zip(self._groups, rows, strict=True)),
            "reinforcement": self._amounts if self._listed else self._amounts[0].tolist(),
            "groups": self._groups or None,
        }

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        amounts = settings["reinforcement"]
        listed = isinstance(amounts, np.ndarray)
        return {**settings, "reinforcement": _Listed(amounts) if listed else amounts}

    def _shown_settings(self) -> dict[str, str]:
        shown = {name: show(value) for name, value in self._settings().items()}
        return shown | {"reinforcement": "<function>"} if self._listed else shown

    def _dump(self) -> dict[str, Any]:
        return self._state._asdict()

    def _load(self, state: dict[str, Any]) -> _State:
        return _State(**state)
