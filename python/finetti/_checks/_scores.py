"""How well rules predict a data set, one observation at a time."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from finetti import _arguments, _inputs
from finetti._arguments import show
from finetti._custom._next import Sampled
from finetti._engine import Job
from finetti._posterior import _plots, text
from finetti._posterior._summary import aligned
from finetti._predictive import chance
from finetti._rule import BaseRule
from finetti._types import Array, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """What `one_step_ahead` measured, under each rule's name.

    Attributes:
        log_scores: The log probability or density that each observation had before it was seen.
        levels: Each observation's place in the predicted cdf, spread at random over an atom. A
            calibrated rule makes them uniform. Rules that predict labels or rows have none.
    """

    log_scores: dict[Hashable, Array]
    levels: dict[Hashable, Array]
    notes: tuple[str, ...]

    @property
    def mean(self) -> dict[Hashable, float]:
        """Each rule's mean log score, the best first."""
        means = {name: float(scores.mean()) for name, scores in self.log_scores.items()}
        return dict(sorted(means.items(), key=lambda item: -item[1]))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws how often the data fell below each predicted quantile, less how often they should.

        A calibrated rule stays inside the grey band 95% of the time.
        """
        if not self.levels:
            raise ValueError("a calibration plot needs predictions that have a cdf")
        axes: Axes = _plots.axes_for(ax)
        entries = []
        for name, levels in self.levels.items():
            ordered = np.concatenate([[0], np.sort(levels), [1]])
            shares = np.append(np.arange(len(levels) + 1) / len(levels), 1)
            entries.append((axes.plot(ordered, shares - ordered)[0], text(name)))
        reach = math.sqrt(math.log(2 / 0.05) / (2 * len(levels)))
        band = axes.axhspan(-reach, reach, color="0.9", zorder=0)
        _plots.label(axes, "predicted level", "observed share less predicted level")
        _plots.legend(axes, [*entries, (band, "95% band")])
        return axes

    def __repr__(self) -> str:
        best = self.log_scores[next(iter(self.mean))]
        cells = [["", "mean log score", "behind the best", "error", "in the 90% interval"]]
        for name, mean in self.mean.items():
            gap = ["", ""]
            if self.log_scores[name] is not best and math.isfinite(mean):
                gaps = best - self.log_scores[name]
                gap = [f"{gaps.mean():.4f}", f"{gaps.std() / math.sqrt(len(gaps)):.4f}"]
            inside = np.abs(self.levels[name] - 0.5) <= 0.45 if name in self.levels else None
            cells.append(
                [text(name), f"{mean:.4f}", *gap, "" if inside is None else f"{inside.mean():.1%}"]
            )
        title = f"{len(best):,} predictions, each one step ahead"
        return "\n".join([title, *aligned(cells), *self.notes])


def one_step_ahead(
    rules: BaseRule[Any] | Mapping[Any, BaseRule[Any]],
    x: Any,
    y: Any = None,
    *,
    start: int = 0,
    rng: Rng = None,
    executor: "Executor | None" = None,
    progress: bool | None = None,
) -> Scores:
    """Has each rule predict each observation and then learn it, and scores the predictions.

    Args:
        rules: A rule, or a dict of them by name. Copies go on from their present fits.
        x: The observations in order, or a regression's covariates.
        y: A regression's responses.
        start: How many of the first observations to learn without scoring them.
        rng: Only spreads the `levels` over atoms.
    """
    named = dict(rules) if isinstance(rules, Mapping) else {type(rules).__name__: rules}
    if not named or not all(isinstance(rule, BaseRule) for rule in named.values()):
        raise TypeError(f"rules must be a rule or a dict of them, got {show(rules)}")
    data = [_inputs.sliceable(each) for each in ([x] if y is None else [x, y])]
    count = len(x if y is None else y)
    start = _arguments.whole("start", start, 0, count - 1)
    listed = list(named.values())
    for rule in listed:
        # The rule's own errors then give positions in the whole data.
        rule._snapshot()._continued(*(each[:] for each in data))

    def scored(job: Job) -> list[Array]:
        chosen = listed[job.first :][: job.paths]
        return [_follow(rule, data, start, count, job, done) for done, rule in enumerate(chosen)]

    with Job(len(listed), rng, None, progress, executor) as job:
        results = [result for part in job.spread(scored) for result in part]
    spread = job.generator().random(count - start)
    scores, levels = {}, {}
    for name, (mass, density, cdf) in zip(named, results, strict=True):
        with np.errstate(divide="ignore"):
            scores[name] = np.log(np.where(mass > 0, mass, density))
        if not np.isnan(cdf).any():
            levels[name] = (cdf - spread * mass).clip(0, 1)
    kinds = np.array([(mass > 0, (mass == 0) & (density > 0)) for mass, density, _ in results])
    mixed = kinds.any(axis=0).all(axis=0).sum()
    note = (
        f"{mixed} values have a probability under one rule and a density under another; such "
        "scores do not compare."
    )
    return Scores(scores, levels, (note,) if mixed else ())


def _follow(rule: Any, data: list[Any], start: int, stop: int, job: Job, done: int) -> Array:
    """The mass, the density and the cdf at each observation."""
    rule, rows = rule._snapshot(), []
    if start:
        rule._continued(*(each[:start] for each in data))
    for index in range(start, stop):
        *covariates, observed = (each[index : index + 1] for each in data)
        law = rule.predictive(*covariates) if covariates else rule._forecast()
        if isinstance(law, Sampled):
            raise ValueError(f"{type(rule).__name__} has no scores until it defines law(state, n)")
        value = np.asarray(observed, dtype=object)
        value = value.reshape(1) if value.size == 1 else value
        try:
            cdf = law.cdf(value) if value.ndim == 1 else np.nan
        except TypeError:
            cdf = np.nan
        rows.append([np.ravel(each)[0] for each in (*chance(law, value), cdf)])
        rule._continued(*covariates, observed)
        job.report(done)
    return np.array(rows, dtype=np.float64).T
