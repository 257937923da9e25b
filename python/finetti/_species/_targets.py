"""What to ask about a community of species or of features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from finetti import _arguments, _inputs
from finetti._arguments import show
from finetti._engine import allocate, batches
from finetti._posterior import Axis, Layout, Part, refuse_nan
from finetti._rule import Answer, Request
from finetti._species._abundances import MOST_ITEMS, Abundances, new_names, whole_numbers
from finetti._targets import Hyperparameters, Target
from finetti._types import Array

_MOST_POINTS = 1000
_SHARE, _COUNT = (0.0, 1.0), (0.0, math.inf)


class Reading(NamedTuple):
    """One request to the core. Its sizes ascend."""

    kind: str
    number: float = 0.0
    sizes: tuple[float, ...] = ()


class Scene(NamedTuple):
    """What a target knows of the rule and the request."""

    seen: Abundances
    # The number of observations.
    size: int
    request: Request
    parameters: tuple[str, ...] = ()
    unit: str = "species"


class Question(NamedTuple):
    layout: Layout
    readings: list[Reading]
    # Turns the readings' numbers into the target's.
    arrange: Callable[[Array], Array] = lambda numbers: numbers
    # How many numbers the readings have, unless as many as the target.
    width: int | None = None


class SpeciesTarget(Target):
    def _question(self, scene: Scene) -> Question:
        raise NotImplementedError


def _threshold(target: "NewSpecies | Richness | Accumulation", name: str) -> tuple[int, str]:
    at_least = _arguments.whole("at_least", target.at_least, 1, _MOST_POINTS)
    return at_least, name if at_least == 1 else f"{name} seen at least {at_least} times"


@dataclass(frozen=True)
class NewSpecies(SpeciesTarget):
    """How many species that the data lack turn up, `at_least` so often, within the `horizon`.

    Without a horizon it is the number of unseen species, which only a finite community has.
    """

    at_least: int = 1

    def _question(self, scene: Scene) -> Question:
        at_least, name = _threshold(self, "new species")
        return Question(Layout(name, bounds=_COUNT), [Reading("new", at_least)])


@dataclass(frozen=True)
class NewFeatures(SpeciesTarget):
    """How many features that the data lack turn up in the next `horizon` rows."""

    def _question(self, scene: Scene) -> Question:
        return Question(Layout("new features", bounds=_COUNT), [Reading("new", 1)])


@dataclass(frozen=True)
class Richness(SpeciesTarget):
    """How many species the population has `at_least` so many times, seen ones included."""

    at_least: int = 1

    def _question(self, scene: Scene) -> Question:
        at_least, name = _threshold(self, "species")
        return Question(Layout(name, bounds=_COUNT), [Reading("richness", at_least)])


@dataclass(frozen=True, eq=False)
class Accumulation(SpeciesTarget):
    """The species or features found in samples of these total `sizes`, `at_least` so often.

    Sizes below the data's are rarefied: they take its observations in a random order. Larger ones
    add future observations. By default the curve runs to the `horizon`, or else to twice the data.
    """

    sizes: ArrayLike | None = None
    at_least: int = 1

    def _question(self, scene: Scene) -> Question:
        at_least, name = _threshold(self, scene.unit)
        horizon, size = scene.request.horizon, scene.size
        if scene.request.future_only:
            raise ValueError("Accumulation's samples begin with the data; drop future_only=True")
        if self.sizes is not None:
            sizes = whole_numbers("sizes", self.sizes)
        elif size or horizon:
            end = size + (size if horizon is None else horizon)
            sizes = np.unique(np.append(np.linspace(0, end, 41).round(), size))
        else:
            raise ValueError("before any fit, Accumulation needs sizes or a horizon")
        if not 0 < len(sizes) <= _MOST_POINTS:
            raise ValueError(f"sizes must have 1 to {_MOST_POINTS} entries, got {len(sizes)}")
        most = size + int(MOST_ITEMS if horizon is None else horizon)
        rule = f"must be at most {most:,}, the data and the {'longest ' * (horizon is None)}horizon"
        _inputs.refuse("sizes", sizes, sizes > most, rule)
        distinct, places = np.unique(sizes, return_inverse=True)
        axis = Axis("sample size", tuple(sizes.astype(np.int64).tolist()), continuous=True)
        layout = Layout(name, () if np.isscalar(self.sizes) else (axis,), _COUNT)
        reading = Reading("curve", at_least, tuple(distinct.tolist()))
        return Question(layout, [reading], lambda numbers: numbers[:, places], len(distinct))


@dataclass(frozen=True)
class UnseenMass(SpeciesTarget):
    """The share of the population that belongs to species which the data lack."""

    def _question(self, scene: Scene) -> Question:
        return Question(Layout("unseen mass", bounds=_SHARE), [Reading("unseen")])


@dataclass(frozen=True)
class SampleCoverage(SpeciesTarget):
    """The share of the population that belongs to species which the data hold."""

    def _question(self, scene: Scene) -> Question:
        return Question(Layout("coverage", bounds=_SHARE), [Reading("unseen")], lambda x: 1 - x)


def _each(
    name: str, axis: str, given: ArrayLike, values: Array, bounds: tuple[float, float]
) -> Layout:
    if not 0 < len(values) <= _MOST_POINTS:
        raise ValueError(f"{axis} must have 1 to {_MOST_POINTS} entries, got {len(values)}")
    axes = (Axis(axis, tuple(values.tolist()), continuous=True),) if np.ndim(given) else ()
    return Layout(name, axes, bounds)


@dataclass(frozen=True, eq=False)
class Effort(SpeciesTarget):
    """How many more observations bring the community's expected `coverage` up to each level."""

    coverage: ArrayLike = 0.95

    def _question(self, scene: Scene) -> Question:
        if scene.request.horizon is not None:
            raise ValueError("Effort finds its own horizon; drop horizon=")
        levels = _inputs.column("coverage", self.coverage)
        readings = [Reading("effort", 1 - _arguments.fraction("coverage", each)) for each in levels]
        return Question(_each("further draws", "coverage", self.coverage, levels, _COUNT), readings)


@dataclass(frozen=True, eq=False)
class Hill(SpeciesTarget):
    """The effective number of species, (Σ share^order)^(1/(1 − order)), of one `order` or each.

    Order 0 is the richness, 1 the exponential of the entropy, and 2 the inverse Simpson index.
    """

    order: ArrayLike = 1.0

    def _question(self, scene: Scene) -> Question:
        orders = _inputs.column("order", self.order)
        readings = [Reading("hill", _arguments.real("order", each, 0, 1000)) for each in orders]
        return Question(_each("Hill number", "order", self.order, orders, _COUNT), readings)


@dataclass(frozen=True)
class Entropy(SpeciesTarget):
    """Shannon's entropy of the species' shares, in nats."""

    def _question(self, scene: Scene) -> Question:
        return Question(Layout("entropy", bounds=_COUNT), [Reading("entropy")])


@dataclass(frozen=True)
class GrowthConstant(SpeciesTarget):
    """The species of n observations over n^discount, or over ln n at discount 0.

    Its limit is what probabilists call the α-diversity.
    """

    def _question(self, scene: Scene) -> Question:
        horizon = scene.request.horizon
        if horizon is not None and horizon + scene.size * scene.request.with_data < 2:
            raise ValueError("GrowthConstant needs a population of two or more; raise horizon=")
        return Question(Layout("growth constant", bounds=_COUNT), [Reading("growth")])


@dataclass(frozen=True)
class Weights(SpeciesTarget):
    """The share of each seen species, of the next `new` ones to be found, and the "leftover".

    The two representations have one law. For the Indian buffet, a weight is the chance that a row
    has the feature, and the leftover is the mean number of other features in a row.

    Args:
        representation: "mixture" mixes Dirichlet weights on the seen species with sticks for the
            unseen. "composition" feeds a Dirichlet base measure to a tilted stable process.
        new: How many sticks to break off the unseen mass.
    """

    representation: Literal["mixture", "composition"] = "mixture"
    new: int = 20

    def _question(self, scene: Scene) -> Question:
        named = isinstance(self.representation, str)
        if not named or self.representation not in ("mixture", "composition"):
            raise ValueError(
                "representation must be 'mixture' or 'composition', got "
                + show(self.representation)
            )
        new, seen = _arguments.whole("new", self.new, 0, 10_000), scene.seen
        allocate(
            (scene.request.job.total, seen.richness + new + 1),
            "ask for fewer draws, for a summary such as NewSpecies() or Entropy(), or for the "
            "mean weights from predictive()",
        )
        labels, leftover = seen.listed.labels.tolist(), "leftover"
        while leftover in labels:
            leftover += "'"

        def arrange(numbers: Array) -> Array:
            for start, stop in batches(0, len(numbers), numbers.shape[1]):
                numbers[start:stop, seen.order] = numbers[start:stop, : len(labels)].copy()
            return numbers

        axis = Axis(scene.unit, (*labels, *new_names(labels, new), leftover))
        layout = Layout("weight", (axis,), _SHARE if scene.unit == "species" else _COUNT)
        return Question(layout, [Reading(self.representation, new)], arrange)


# What the counts of any walk can answer, and what needs the community behind it as well.
COUNTED = (NewSpecies, Richness, Accumulation, UnseenMass, SampleCoverage, Hill, Entropy, Weights)
COMMUNAL = (*COUNTED, Effort)


class Questions:
    """The targets of one call, whose numbers lie side by side in each row."""

    def __init__(self, targets: Sequence[Target], scene: Scene) -> None:
        if scene.request.method == "gaussian":
            raise ValueError(
                "method='gaussian' needs a fixed set of outcomes, which new species break; "
                "use method='auto'"
            )
        self._each = [_question(target, scene) for target in targets]
        self._widths = [each.width or math.prod(each.layout.shape) for each in self._each]
        self._paths = scene.request.job.paths
        self.readings = [reading for each in self._each for reading in each.readings]

    def room(self, extra: int = 0) -> Array:
        return allocate((self._paths, sum(self._widths) + extra), "ask for fewer draws")

    def answer(self, numbers: Array, method: str) -> Answer:
        parts, start = [], 0
        for each, width in zip(self._each, self._widths, strict=True):
            draws = np.ascontiguousarray(each.arrange(numbers[:, start : start + width]))
            refuse_nan(draws, f"the {each.layout.name} is undefined", "use a less extreme prior")
            parts.append(Part(draws.reshape(-1, *each.layout.shape), each.layout))
            start += width
        return Answer(parts, method, asked=tuple(self.readings))


def _question(target: Target, scene: Scene) -> Question:
    if isinstance(target, SpeciesTarget):
        return target._question(scene)
    assert isinstance(target, Hyperparameters)
    layout = Layout("value", (Axis("parameter", scene.parameters),))
    return Question(layout, [Reading("parameters")])


def refuse_endless(targets: Sequence[Target], answer: Answer) -> None:
    """Raises for a count that is more likely than not to be infinite."""
    for target, part in zip(targets, answer.parts, strict=True):
        counts = isinstance(target, NewSpecies | NewFeatures | Richness | Hill)
        if counts and (share := np.isinf(part.flat).mean(axis=0).max()) > 0.5:
            raise ValueError(
                f"{target} is infinite in {share:.0%} of this rule's futures, which never stop "
                "finding new ones; pass horizon=, the number of further observations"
            )
