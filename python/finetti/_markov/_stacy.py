"""The reinforced urn process for censored lifetimes."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _core, _inputs
from finetti._distributions import Distribution
from finetti._engine import Job, allocate
from finetti._markov import _risks, _survival_targets
from finetti._markov._cells import Bootstrap, Cells, Smoothed
from finetti._markov._next_lifetime import NextLifetime
from finetti._markov._risks import Risks
from finetti._markov._survival_targets import LEVELS, LIMITS, POINTS, Question, Survival
from finetti._matrices import square_root
from finetti._posterior import Part
from finetti._predictive import Predictive
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Sample
from finetti._targets import Cdf, Target
from finetti._types import Array

_LARGEST_PRECISION = 1e12
_MOST_BELOW_ZERO = 1e-3
_FEWEST_BALLS = 1e-250
_GRID_POINTS = 250
_MOST_GAUSSIAN = 2000
_FEWER = "ask for fewer draws, or for a shorter grid"


class BetaStacy(BaseRule[Sample]):
    """Right-censored lifetimes, by the reinforced urn process of Muliere, Secchi and Walker.

    Each moment has an urn of balls for dying then and for living on. A subject draws from one urn
    after another until it dies, and adds a ball like each that it drew. With no target,
    `posterior` gives the `Survival` curve.

    Args:
        precision: How many subjects the base is worth. At 0 this is the Bayesian bootstrap for
            censored data, whose mean curve is Kaplan and Meier's and ends with the follow-up.
        base: The prior guess at a lifetime's law: a SciPy distribution, discrete or continuous.
    """

    def __init__(self, precision: float = 0, base: Any = None) -> None:
        self._precision = _arguments.real("precision", precision, 0, _LARGEST_PRECISION)
        self._base = None if base is None else Distribution("base", base)
        if self._precision > 0:
            _arguments.positive("precision", precision)
            if self._base is None:
                raise ValueError("a positive precision needs a base, such as stats.expon(scale=12)")
        if self._base is not None:
            below = np.nextafter(np.zeros(()), -1)
            if not self._base.has_quantiles or self._base.cdf(below) > _MOST_BELOW_ZERO:
                raise ValueError(f"base must be a law of times from 0 on, got {self._base!r}")
        super().__init__()

    def fit(self, time: object, event: object = None, entry: object = None) -> Self:
        """Starts afresh.

        Args:
            time: When each subject died or was last seen.
            event: 1 or True for a death, and 0 or False for a censoring. By default all died.
            entry: When each subject came under observation, if some did so after time 0.
        """
        return self._refit(lambda sample: self._learn(sample, time, event, entry))

    def partial_fit(self, time: object, event: object = None, entry: object = None) -> Self:
        """Adds subjects, given as for `fit`."""
        return self._extend(lambda sample: self._learn(sample, time, event, entry))

    @property
    def precision(self) -> float:
        return self._precision

    @property
    def base(self) -> Any:
        return self._base and self._base.law

    @property
    def n_(self) -> int:
        """The number of subjects."""
        return self._state.size

    def at_risk(self, times: ArrayLike) -> Any:
        """How many subjects were alive and under observation just before each time."""
        return self._risks().at(_inputs.points("times", times)).astype(np.int64)[()]

    def predictive(self) -> Predictive:
        """The law of the next subject's lifetime. Its `sf` is the posterior mean of the curve."""
        return NextLifetime(self._urns(self._risks()))

    def log_evidence(self) -> float:
        """The log probability of the data, given the times of entry and of censoring.

        A continuous base gives each new time of death its density.
        """
        if self._precision == 0 or self._base is None:
            raise ValueError(
                "BetaStacy at precision 0 has no prior and so no evidence; give it a precision "
                "and a base"
            )
        return Smoothed(self._risks(), self._precision, self._base).log_evidence()

    def _start(self) -> Sample:
        return Sample()

    def _learn(self, sample: Sample, time: object, event: object, entry: object) -> Sample:
        rows = _risks.subjects(time, event, entry)
        if self._precision > 0 and self._base is not None:
            times, events = rows.T[:2]
            chances = self._base.sf(times)
            last = (events == 1) & (self._precision * chances < _FEWEST_BALLS)
            chances[last] = np.exp(self._base.log_density(rows[last, :1]))
            reason = f"must be possible under the base {self._base!r} (check its units)"
            _inputs.refuse("time", times, self._precision * chances < _FEWEST_BALLS, reason)
        return sample.plus(_inputs.Table(rows, None), None, 3)[0]

    def _risks(self) -> Risks:
        return Risks.of(self._state.in_order(3))

    def _urns(self, risks: Risks) -> Bootstrap | Smoothed:
        if self._precision > 0 and self._base is not None:
            return Smoothed(risks, self._precision, self._base)
        if not len(risks.exits):
            raise ValueError(
                "BetaStacy at precision 0 has no prior, so it needs at least one observation; "
                "call fit(time, event) first, or give it a precision and a base"
            )
        return Bootstrap(risks)

    def _own_limit(self) -> Target:
        return Survival()

    def _applicable(self) -> tuple[type[Target], ...]:
        return _survival_targets.SURVIVAL_TARGETS

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        risks = self._risks()
        urns = self._urns(risks)
        questions = [_survival_targets.ask(each, lambda: _grid(risks, urns)) for each in targets]
        for kind, numbers, layout in questions:
            if kind != LEVELS:
                urns.require_known(f"the {layout.name}", numbers.max())
        points, limits, levels = (_wanted(questions, kind) for kind in (POINTS, LIMITS, LEVELS))
        if (
            np.isinf(limits).any()
            and isinstance(urns, Smoothed)
            and not urns.base.mean() < math.inf
        ):
            raise ValueError(
                "the base has no finite mean, so nor has the posterior; use RestrictedMean"
            )
        # A continuous base needs cells that end at the points, and small ones for anything else.
        fine = len(limits) + len(levels) > 0
        cells = urns.cells(points, fine)
        if isinstance(urns, Smoothed) and not fine and request.horizon is None:
            cells = cells.joined(points)
        asked: object = None if isinstance(urns, Bootstrap) else (points.tobytes(), fine)
        readings = [points, np.where(np.isinf(limits), cells.times.max(initial=0), limits), levels]
        normal = None
        if request.method == "gaussian":
            out, normal = _gaussian(cells, readings, request.job)
            asked = tuple(each.tobytes() for each in readings)
        else:
            out = _drawn(cells, readings, risks, request)
        offsets = 0, len(points), len(points) + len(limits)
        parts = []
        for target, (kind, numbers, layout) in zip(targets, questions, strict=True):
            take = offsets[kind] + np.searchsorted((points, limits, levels)[kind], numbers)
            take = take.reshape(layout.shape)
            draws, own = out.take(take, axis=1), normal and (normal[0][take], normal[1][take])
            if isinstance(target, Cdf):
                draws, own = 1 - draws, own and (1 - own[0], own[1])
            if kind == POINTS and request.horizon is None:
                # The true curve may lie anywhere along a step of this one.
                layout = replace(layout, band_margin=cells.half_step(numbers.max()))
            parts.append(Part(draws, layout, own))
        method = "exact" if request.method == "auto" else request.method
        return Answer(parts, method, asked, _notes(risks, urns, points, parts))

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        urns = self._urns(self._risks())
        cells, out = urns.cells(), allocate((job.paths, steps), "ask for fewer paths or steps")
        _core.markov.survival_simulate(cells, out, job.run())
        index = out.astype(np.int64)
        if isinstance(urns, Bootstrap):
            return np.append(cells.times, np.inf)[index]
        index = index.clip(max=len(cells.times) - 1)
        low, high = cells.edges.T
        times, wide = low[index], (low < high)[index]
        cell, fraction = index[wide], out[wide] % 1
        top, bottom = cells.levels[cell].T
        times[wide] = urns.within(cells, cell, top - fraction * (top - bottom))
        return np.asarray(times)

    def _settings(self) -> dict[str, Any]:
        return {"precision": self._precision, "base": self._base and self._base.dump()}

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {**settings, "base": settings["base"] and Distribution.load(settings["base"])}

    def _shown_settings(self) -> dict[str, str]:
        return {"precision": repr(self._precision), "base": repr(self._base)}

    def _dump(self) -> dict[str, Any]:
        return self._state.dump()

    def _load(self, state: dict[str, Any]) -> Sample:
        return Sample.load(state)


def _wanted(questions: list[Question], kind: int) -> Array:
    own = [question.numbers for question in questions if question.kind == kind]
    return np.unique(np.concatenate(own)) if own else np.empty(0)


def _grid(risks: Risks, urns: Bootstrap | Smoothed) -> Array:
    deaths = np.unique(risks.deaths)
    deaths = deaths[:: len(deaths) // _GRID_POINTS + 1]
    if isinstance(urns, Bootstrap):
        end = min(urns.known_until, risks.exits[-1])
        return np.unique(np.concatenate([[0], deaths[deaths < end], [end]]))
    end = risks.exits[-1] if len(risks.exits) else float(urns.base.ppf(np.array(0.99)))
    even = np.linspace(0, end, _GRID_POINTS // 2)
    return np.unique(np.append(deaths, np.floor(even) if urns.base.discrete else even))


def _drawn(cells: Cells, readings: list[Array], risks: Risks, request: Request) -> Array:
    job = request.job
    subjects: Any = None
    if request.horizon is not None:
        # The fate of a censored subject is drawn from the first cell after it was last seen.
        firsts = np.searchsorted(cells.times, risks.censorings, "right")
        joining = np.bincount(firsts, minlength=len(cells.times) + 1) * 1.0
        joining[-1] += len(risks.deaths) - cells.deaths.sum()
        deaths, joining = (each * request.with_data for each in (cells.deaths, joining))
        joining[0] += request.horizon
        subjects = deaths, joining, request.method == "simulate"
    out = allocate((job.paths, sum(map(len, readings))), _FEWER)
    _core.markov.survival_read(
        cells, [each.tolist() for each in readings], subjects, out, job.run()
    )
    return out


def _gaussian(cells: Cells, readings: list[Array], job: Job) -> tuple[Array, tuple[Array, Array]]:
    points, limits, levels = readings
    if len(levels) or len(points) + len(limits) > _MOST_GAUSSIAN:
        raise ValueError(
            f"method='gaussian' takes up to {_MOST_GAUSSIAN} survival probabilities and means, and "
            "no quantiles; use method='auto'"
        )
    mean, covariance = _survival_targets.moments(cells, points, limits)
    noise = job.generator().standard_normal(out=allocate((job.paths, len(mean)), _FEWER))
    return mean + noise @ square_root(covariance).T, (mean, np.sqrt(covariance.diagonal()))


def _notes(
    risks: Risks, urns: Bootstrap | Smoothed, points: Array, parts: list[Part]
) -> tuple[str, ...]:
    if isinstance(urns, Smoothed):
        return ()
    notes = []
    if len(risks.late_entries) == len(risks.exits):
        notes.append(
            f"This is conditional on living to the first entry, {risks.late_entries[0]:g}."
        )
    if not len(risks.deaths):
        notes.append("Nobody died, so precision 0 sees no risk at all; a base would give a bound.")
    elif ((points > 0) & (points < risks.deaths[0])).any():
        first = risks.deaths[:1]
        notes.append(
            f"Nobody died before time {first[0]:g}, so intervals have no width there. The risk "
            f"could still be about 3 in {risks.at(first)[0]:,.0f}."
        )
    if any(np.isinf(part.draws).any() for part in parts):
        notes.append(f"A quantile that is not reached by time {urns.known_until:g} is infinite.")
    return tuple(notes)
