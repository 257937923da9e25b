"""A picture of futures that settle."""

from typing import TYPE_CHECKING, Any

import numpy as np

from finetti import _arguments
from finetti._engine import Job
from finetti._posterior import _plots
from finetti._rule import BaseRule, Request
from finetti._targets import Target
from finetti._types import Rng

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIMES = 80
_MOST_NUMBERS = 10


def plot_futures(
    rule: BaseRule[Any],
    target: Target | None = None,
    *,
    steps: int = 1000,
    paths: int = 30,
    limit: bool = True,
    ax: "Axes | None" = None,
    rng: Rng = None,
) -> "Axes":
    """Draws `target` along simulated futures, as the horizon grows to `steps`.

    With `limit`, a bar at the right shows the 95% interval of where such paths end.
    """
    if not isinstance(rule, BaseRule):
        raise TypeError(f"rule must be a rule, got {_arguments.show(rule)}")
    steps, rule = _arguments.whole("steps", steps, 2, 1e12), rule._snapshot()
    targets: list[Any] = [rule._own_limit() if target is None else target]
    rule._check_targets(targets)
    job = Job(_arguments.whole("paths", paths, 1, 1000), rng, None, False)
    times, rows = np.unique(np.geomspace(1, steps, _TIMES).round().astype(np.int64)), []
    for time in times.tolist():
        # One seed gives one set of paths, so each horizon is further along the same ones.
        (part,) = rule._answer(targets, Request(job, time, False, "simulate", steps)).parts
        if part.flat.shape[1] > _MOST_NUMBERS:
            raise ValueError(
                f"target must have at most {_MOST_NUMBERS} numbers to trace, got "
                f"{part.flat.shape[1]}; pass one such as Mean() or Cdf(point)"
            )
        rows.append(part.flat)
    axes: Axes = _plots.axes_for(ax)
    ends = rule.posterior(target, rng=job.generator()).interval() if limit else None
    entries, names = [], part.layout.cell_names()
    for index, traces in enumerate(np.moveaxis(np.array(rows), 2, 0)):
        (key,) = axes.plot([], [])
        axes.plot(times, traces, color=key.get_color(), linewidth=0.8, alpha=0.5)
        entries += [(key, names[index])] if len(names) > 1 else []
        if ends is not None:
            span = [np.ravel(end)[index] for end in ends]
            (bar,) = axes.plot(
                [steps * 1.2 ** (index + 1)] * 2, span, color=key.get_color(), linewidth=4
            )
    axes.set_xscale("log")
    _plots.label(axes, "future observations", part.layout.name)
    _plots.legend(axes, entries if ends is None else [*entries, (bar, "95% of limits")])
    return axes
