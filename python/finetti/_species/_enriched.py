"""The enriched urn, for species nested in groups."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _core, _inputs
from finetti._arguments import show
from finetti._engine import PLAIN_RUN, Job
from finetti._rule import Answer, Request
from finetti._species._abundances import (
    Abundances,
    allocate_codes,
    extended,
    label_array,
    split_keys,
)
from finetti._species._base import Fitted, GrowingRule
from finetti._species._next import Unordered, each_label
from finetti._species._rules import PitmanYor
from finetti._species._targets import COUNTED, Questions, Scene, Weights
from finetti._species._walks import read_walks
from finetti._targets import Target
from finetti._types import Array, Indices, Labels


class _Nest(Abundances):
    """Abundances of (group, species) pairs, which the core numbers group after group."""

    @cached_property
    def _levels(self) -> list[tuple[Labels, Indices]]:
        pairs = self.listed.labels.tolist()
        names = "the groups of labels", "the species of labels"
        return [_inputs.encode(name, [pair[i] for pair in pairs]) for i, name in enumerate(names)]

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self._levels[0][1], kind="stable")

    @property
    def groups(self) -> Labels:
        return self._levels[0][0]

    @cached_property
    def members(self) -> list[Indices]:
        """The positions among the labels of each group's species."""
        ends = np.bincount(self._levels[0][1]).cumsum()
        return np.split(self.order, ends)[:-1]

    def decode(self, codes: Indices) -> NDArray[Any]:
        if not self.items:
            return codes
        names, places = self._levels[1]
        tables = label_array(self.groups), label_array(names)[places[self.order]]
        columns = [extended(tables[i], int(codes[..., i].max()) + 1)[codes[..., i]] for i in (0, 1)]
        return np.stack(columns, axis=-1)

    @classmethod
    def read(cls, x: object, labels: Any, counts: object, spectrum: object) -> Self:
        if x is not None and labels is None:
            labels, counts = (None, x) if isinstance(x, Mapping) else (x, counts)
        if spectrum is not None and labels is None and counts is None:
            counts, spectrum = _from_spectra(spectrum), None
        if labels is None:
            labels, counts = split_keys(counts)
        if labels is None or spectrum is not None:
            raise TypeError(
                "fit needs one of labels= as (group, species) pairs, counts={(group, species): "
                "count} or spectrum={group: {frequency: species}}"
            )
        rows = labels.to_numpy() if hasattr(labels, "to_numpy") else labels
        rows = rows.tolist() if isinstance(rows, np.ndarray) else list(rows)
        for position, row in enumerate(rows):
            if not isinstance(row, tuple | list) or len(row) != 2:
                raise ValueError(
                    f"labels must be (group, species) pairs, but entry {position} is {show(row)}"
                )
        columns = []
        for index, level in enumerate(["groups", "species"]):
            names, codes = _inputs.encode(f"the {level} of labels", [row[index] for row in rows])
            columns.append([names[code] for code in codes.tolist()])
        return super().read(None, list(zip(*columns, strict=True)), counts, None)


def _from_spectra(spectra: object) -> dict[tuple[Hashable, int], float]:
    if not isinstance(spectra, Mapping):
        raise TypeError(f"spectrum must be {{group: {{frequency: species}}}}, got {show(spectra)}")
    listed = {key: Abundances.read(None, None, None, each).listed for key, each in spectra.items()}
    return {(key, i): size for key, each in listed.items() for i, size in enumerate(each.counts)}


class NextPair(Unordered):
    """The next observation's (group, species). A label not in the data means any new one."""

    def __init__(self, rule: "EnrichedUrn", chances: Array) -> None:
        self._rule, seen = rule, rule._state.data
        self._new_group, self._new_in = float(chances[-1]), {}
        #: The probability of each seen pair.
        self.probabilities: dict[Hashable, float] = {}
        left = iter(chances.tolist())
        for group, members in zip(seen.groups, seen.members, strict=True):
            self.probabilities |= {pair: next(left) for pair in seen.listed.labels[members]}
            self._new_in[group] = next(left)
        #: The probability of a new species, in a new group or an old one.
        self.discovery = self._new_group + sum(self._new_in.values())

    def pmf(self, x: Any) -> Any:
        def chance(pair: Any) -> float:
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise TypeError(
                    f"x must be a (group, species) tuple or a list of them, got {show(x)}"
                )
            return self.probabilities.get(pair, self._new_in.get(pair[0], self._new_group))

        return each_label(x, chance, isinstance(x, Hashable))

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        return self._rule.simulate(1, paths=count, rng=rng)[:, 0]


class EnrichedUrn(GrowingRule[_Nest]):
    """For nested labels, such as genus and species: an urn of groups, each with an urn of its own.

    Two Dirichlet levels make the enriched Dirichlet process. An observation is a (group, species)
    pair, and targets count pairs; for the groups alone, ask `outer_`. `UnseenMass`,
    `SampleCoverage` and the seen pairs' `Weights` have limits. The other targets need a `horizon`,
    and so do the weights of new pairs. With no target, `posterior` gives the seen pairs' `Weights`.

    Args:
        outer: The `PitmanYor` rule that picks a group. By default its parameters are learned.
        inner: That which picks a species within it. All groups share its parameters.
    """

    def __init__(self, outer: PitmanYor | None = None, inner: PitmanYor | None = None) -> None:
        self._levels = []
        for name, rule in ("outer", outer), ("inner", inner):
            if rule is not None and not (isinstance(rule, PitmanYor) and rule.n_ == 0):
                raise TypeError(f"{name} must be an unfitted PitmanYor rule, got {show(rule)}")
            self._levels.append(
                (None, None) if rule is None else (rule.discount, rule.concentration)
            )
        super().__init__()

    def fit(
        self,
        x: object = None,
        *,
        labels: object = None,
        counts: object = None,
        spectrum: object = None,
    ) -> Self:
        """Starts afresh from one of three forms of the data.

        Args:
            x: The same as `labels`, or as `counts` if it is a dict.
            labels: A (group, species) pair for each observation, or a table of those two columns.
            counts: A dict or a pandas Series of counts by pair, or how often each label repeats.
            spectrum: `{group: {frequency: species}}`. Each group's species are numbered from 0.
        """
        seen = _Nest.read(x, labels, counts, spectrum)
        return self._refit(lambda _: Fitted(seen))

    def partial_fit(
        self, x: object = None, *, labels: object = None, counts: object = None
    ) -> Self:
        """Adds observations, given as for `fit` and matched by label."""
        more = _Nest.read(x, labels, counts, None)
        return self._extend(lambda before: Fitted(before.data.plus(more)))

    @property
    def n_(self) -> int:
        return self._state.data.items

    @property
    def richness_(self) -> int:
        """The number of pairs seen."""
        return self._state.data.richness

    @property
    def labels_(self) -> Labels:
        """The pairs seen."""
        return tuple(self._state.data.listed.labels.tolist())

    @property
    def outer_(self) -> PitmanYor:
        """The outer rule, fitted to the groups."""
        seen = self._state.data
        totals = [seen.listed.counts[members].sum() for members in seen.members]
        return PitmanYor(*self._levels[0]).fit(labels=seen.groups, counts=totals)

    def log_evidence(self) -> float:
        """The log probability of the data's nested partition, over any learned parameters."""
        return self._model.log_evidence()

    def discovery_probability(self) -> float:
        """The probability that the next observation is a new pair."""
        return self.predictive().discovery

    def predictive(self) -> NextPair:
        rule = self._snapshot()
        return NextPair(rule, np.array(rule._model.chances(PLAIN_RUN)))

    @property
    def _model(self) -> "_core.species.Enriched":
        state = self._state

        def build() -> "_core.species.Enriched":
            sizes = [state.data.listed.counts[each].tolist() for each in state.data.members]
            return _core.species.Enriched(self._levels, sizes)

        return state.once("model", build)

    def _own_limit(self) -> Target:
        return Weights(new=0)

    def _applicable(self) -> tuple[type[Target], ...]:
        return COUNTED

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        seen = self._state.data
        if request.horizon is None:
            targets = [
                Weights(t.representation, 0) if isinstance(t, Weights) else t for t in targets
            ]
        questions = Questions(targets, Scene(seen, self.n_, request))
        kinds = [reading.kind for reading in questions.readings]
        if request.horizon is None and set(kinds) <= {"mixture", "unseen"}:
            out = np.empty((request.job.paths, 1 + seen.richness * ("mixture" in kinds)))
            self._model.limits(out, request.job.run())
            columns = [out if kind == "mixture" else out[:, -1:] for kind in kinds]
            return questions.answer(np.hstack(columns), "exact")
        composed = "composition" in kinds
        if request.horizon is not None and request.method != "simulate" and not composed:
            out, reach = questions.room(), (request.horizon, not request.future_only)
            self._model.answer(questions.readings, reach, out, request.job.run())
            return questions.answer(out, "exact")
        classes = seen.listed.counts[seen.order], np.ones(seen.richness)
        return read_walks(
            lambda steps, job: self._walk(steps, job)[..., 1], classes, questions, request
        )

    def _walk(self, steps: int, job: Job) -> Indices:
        out = allocate_codes((job.paths, 2 * steps))
        self._model.simulate(steps, out, job.run())
        return out.reshape(job.paths, steps, 2)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        return self._state.data.decode(self._walk(steps, job))

    def _start(self) -> Fitted[_Nest]:
        return Fitted(_Nest())

    def _settings(self) -> dict[str, Any]:
        return {"outer": self._levels[0], "inner": self._levels[1]}

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {name: PitmanYor(*level) for name, level in settings.items()}

    def _shown_settings(self) -> dict[str, str]:
        return {name: f"PitmanYor{level}" for name, level in self._settings().items()}

    def _dump(self) -> dict[str, Any]:
        return self._state.data.dump()

    def _load(self, state: dict[str, Any]) -> Fitted[_Nest]:
        return Fitted(_Nest.load(state))
