"""How often credible sets hold a known truth, in repeated samples."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from finetti import _arguments, _inputs, _laws
from finetti._arguments import listing, show
from finetti._distributions import Distribution, is_distribution
from finetti._engine import Job
from finetti._posterior import Layout, Posterior, numbered, text
from finetti._posterior._algebra import by_label
from finetti._posterior._summary import aligned
from finetti._predictive import Parametric
from finetti._rule import BaseRule
from finetti._targets import Cdf, Mean, Quantile, Schema, Target, Variance
from finetti._types import Array, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

_MOST_REPEATS = 10**7
_MOST_LISTED = 12


class _Outcome(NamedTuple):
    """What one sample's sets did for one target."""

    layout: Layout
    held: Array
    width: Array
    band_held: float


@dataclass(frozen=True, eq=False, repr=False)
class Coverage:
    """What `coverage` measured. For a dict of targets, `result[name]` picks one."""

    level: float
    repeats: int
    _means: Mapping[Hashable, _Outcome]

    @property
    def rate(self) -> Any:
        """The share of samples in which each number's interval held its true value."""
        return self._only().held[()]

    @property
    def error(self) -> Any:
        """The standard error of `rate`."""
        return self._error(self.rate)

    @property
    def width(self) -> Any:
        """The mean width of each number's interval."""
        return self._only().width[()]

    @property
    def band(self) -> float:
        """The share of samples in which the simultaneous band held all the true values."""
        return self._only().band_held

    def __getitem__(self, name: Hashable) -> "Coverage":
        if name not in self._means:
            raise KeyError(f"no target {show(name)}; there are: {listing(self._means)}")
        return Coverage(self.level, self.repeats, {name: self._means[name]})

    def __repr__(self) -> str:
        def row(name: str, rate: float, width: str = "") -> list[str]:
            return [name, f"{rate:.1%}", f"{self._error(rate):.1%}", width]

        cells = [["", "covered", "error", "width"]]
        for key, (layout, held, width, band_held) in self._means.items():
            names = [f"{text(key)}[{cell}]" for cell in layout.cell_names()]
            extremes = sorted({int(held.argmin()), int(held.argmax())})
            for index in range(held.size) if held.size <= _MOST_LISTED else extremes:
                name = names[index] if layout.axes else text(key)
                cells.append(row(name, held.flat[index], f"{width.flat[index]:.4g}"))
            if held.size > 1:
                cells.append(row(f"{text(key)}, all {held.size} at once", band_held))
        title = f"Coverage of {100 * self.level:g}% sets in {self.repeats:,} samples"
        return "\n".join([title, *aligned(cells)])

    def _error(self, rate: Any) -> Any:
        return np.sqrt(rate * (1 - rate) / self.repeats)

    def _only(self) -> _Outcome:
        if len(self._means) > 1:
            raise TypeError(f"pick a target first, as result[name], of {listing(self._means)}")
        return next(iter(self._means.values()))


def coverage(
    rule: BaseRule[Any] | Callable[[Any, "np.random.Generator"], Any],
    target: Target | Mapping[Any, Target] | None = None,
    *,
    truth: Any,
    n: int | None = None,
    level: float = 0.95,
    repeats: int = 1000,
    rng: Rng = None,
    threads: int | None = None,
    executor: "Executor | None" = None,
    progress: bool | None = None,
    **options: Any,
) -> Coverage:
    """Fits `rule` to many samples from a `truth`, and counts how often its sets hold the target.

    Args:
        rule: A rule, of which a copy is fitted to each sample. Or any analysis, as a function of
            `(data, rng)` that returns a `Posterior`, a `(low, high)` pair, or a dict of those.
        target: As for `posterior`.
        truth: A SciPy distribution to draw `n` observations from, for the targets `Mean`,
            `Variance`, `Quantile` and `Cdf`. Or a function of `rng` that returns `(data, value)`.
            The data go to `fit`: a tuple as its arguments, a dict as its keywords. The value is
            the target's true one, or a dict of them.
        repeats: How many samples to draw.
        options: Passed on to `posterior`, such as `draws` or `horizon`.
    """
    level = _arguments.fraction("level", level)
    repeats = _arguments.whole("repeats", repeats, 1, _MOST_REPEATS)
    if is_distribution(truth):
        truth = _sampler(Distribution("truth", truth), target, _arguments.whole("n", n, 1))
    elif not callable(truth) or n is not None:
        raise TypeError(
            "truth must be a SciPy distribution with n=, or a function of rng without n=, "
            f"got {show(truth)}"
        )
    if not isinstance(rule, BaseRule) and (isinstance(rule, type) or not callable(rule)):
        raise TypeError(f"rule must be a rule or a function of (data, rng), got {show(rule)}")

    def trials(job: Job) -> list[dict[Hashable, _Outcome]]:
        outcomes = []
        for index in range(job.paths):
            generator = job.generator(index)
            data, value = _pair(truth(generator), "truth must return (data, value)")
            if isinstance(rule, BaseRule):
                fitted = _fitted(rule, data, generator, job.threads)
                settings = {"threads": job.threads, "progress": False, **options}
                result = fitted.posterior(target, rng=generator, **settings)
            else:
                result = rule(data, generator)
            outcomes.append(_judge(result, value, level))
            job.report(index + 1)
        return outcomes

    with Job(repeats, rng, threads, progress, executor) as job:
        outcomes = [each for part in job.spread(trials) for each in part]
    return Coverage(level, repeats, {key: _mean([o[key] for o in outcomes]) for key in outcomes[0]})


def _sampler(law: Distribution, target: Any, size: int) -> Callable[..., tuple[Array, Any]]:
    def value(target: Any) -> Any:
        if isinstance(target, Mapping):
            return {key: value(each) for key, each in target.items()}
        known = isinstance(target, Mean | Variance | Quantile | Cdf) and law.has_quantiles
        if not known or (isinstance(target, Cdf) and target.grid is None):
            raise TypeError(
                "a distribution gives the true Mean(), Variance(), Quantile(q) or Cdf(grid), not "
                f"{show(target)}; let truth be a function of rng that returns (data, value)"
            )
        plan = target._plan(Schema(1, None, lambda _: Parametric(law.law)))
        return plan.arrange(_laws.read(law.law, plan)[0])

    values = value(target)
    return lambda rng: (law.sample(size, rng)[:, 0], values)


def _fitted(rule: Any, data: Any, rng: "np.random.Generator", threads: int | None) -> Any:
    fit = rule._snapshot().fit
    offered = {"rng": rng, "threads": threads, "progress": False}
    taken = {key: offered[key] for key in inspect.signature(fit).parameters if key in offered}
    if isinstance(data, dict):
        return fit(**taken | data)
    return fit(*data, **taken) if isinstance(data, tuple) else fit(data, **taken)


def _pair(given: Any, problem: str) -> tuple[Any, Any]:
    if not (isinstance(given, tuple | list) and len(given) == 2):
        raise TypeError(f"{problem}, got {show(given)}")
    return given[0], given[1]


def _judge(result: Any, value: Any, level: float) -> dict[Hashable, _Outcome]:
    if isinstance(result, Posterior) and result._part.layout.members:
        result = {key: result[key] for key in result._part.layout.members}
    if not isinstance(result, Mapping):
        outcome = _outcome(result, value, level)
        return {outcome.layout.name: outcome}
    values = value if isinstance(value, Mapping) else dict.fromkeys(result, value)
    _inputs.align("the true values", list(values), list(result))
    return {key: _outcome(each, values[key], level) for key, each in result.items()}


def _outcome(result: Any, value: Any, level: float) -> _Outcome:
    if isinstance(result, Posterior):
        layout, ends = result._part.layout, tuple(result.interval(level))
        band = tuple(result.band(level)) if layout.axes else ends
    else:
        given = _pair(result, "the analysis must return a Posterior or (low, high)")
        band = ends = tuple(_inputs.points("an interval", end) for end in given)
        layout = Layout("interval", numbered(np.shape(ends[0])))
    truth = _inputs.points("the true value", by_label(value, layout, "the true value"))
    if truth.shape not in ((), layout.shape):
        raise ValueError(f"the true value must have shape {layout.shape}, got {truth.shape}")
    low, high = (np.asarray(end, dtype=np.float64) for end in ends)
    width = np.subtract(high, low, out=np.zeros(layout.shape), where=high != low)
    band_held = np.all((band[0] <= truth) & (truth <= band[1]))
    return _Outcome(
        layout, np.asarray((low <= truth) & (truth <= high), float), width, float(band_held)
    )


def _mean(outcomes: list[_Outcome]) -> _Outcome:
    layouts, held, width, band_held = zip(*outcomes, strict=True)
    if len({layout.shape for layout in layouts}) > 1:
        raise ValueError("the target's shape differs among the samples; give it a fixed grid")
    means = (np.asarray(np.mean(each, axis=0)) for each in (held, width))
    return _Outcome(layouts[0], next(means), next(means), float(np.mean(band_held)))
