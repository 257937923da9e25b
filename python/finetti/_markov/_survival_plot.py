"""The plot of a clinical report: step curves, censoring marks, and the numbers at risk."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from finetti import _arguments
from finetti._markov._stacy import BetaStacy
from finetti._posterior import _plots, text
from finetti._types import Rng

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKS = 200
# Points from the axis down to the table's heading, and between its rows.
_TABLE_TOP, _ROW_HEIGHT = 42, 13


def plot_survival(
    arms: BetaStacy | Mapping[Any, BetaStacy],
    ax: "Axes | None" = None,
    *,
    level: float = 0.95,
    simultaneous: bool = False,
    rng: Rng = 0,
) -> "Axes":
    """Draws survival curves with a mark at each censoring, and the numbers at risk below.

    Args:
        arms: A fitted `BetaStacy`, or a dict of them by name.
        simultaneous: Shades a band that holds each whole curve, in place of pointwise intervals.
    """
    named: Mapping[Hashable, Any] = arms if isinstance(arms, Mapping) else {"": arms}
    if not named or not all(isinstance(rule, BetaStacy) for rule in named.values()):
        raise TypeError(f"arms must be a BetaStacy or a dict of them, got {_arguments.show(arms)}")
    level, simultaneous = (
        _arguments.fraction("level", level),
        _arguments.flag("simultaneous", simultaneous),
    )
    axes: Axes = _plots.axes_for(ax)
    lines = [_curve(axes, rule, level, simultaneous, rng) for rule in named.values()]
    kind = "simultaneous band" if simultaneous else "intervals"
    _plots.label(axes, "time", f"survival, with {100 * level:g}% {kind}")
    axes.set(xlim=(0, None), ylim=(0, 1.03))
    if isinstance(arms, Mapping):
        _plots.legend(axes, [(line, text(name)) for line, name in zip(lines, named, strict=True)])
    ticks = np.array([tick for tick in axes.get_xticks() if 0 <= tick <= axes.get_xlim()[1]])
    _write(axes, "number at risk", 0, 0, ha="left")
    for row, (line, (name, rule)) in enumerate(zip(lines, named.items(), strict=True), 1):
        _write(axes, text(name), 0, row, -16, ha="right", color=line.get_color())
        for tick, count in zip(ticks, rule.at_risk(ticks), strict=True):
            _write(axes, str(count), tick, row, ha="center", color=line.get_color())
    return axes


def _curve(ax: Any, rule: BetaStacy, level: float, simultaneous: bool, rng: Rng) -> Any:
    post, law = rule.posterior(rng=rng), rule.predictive()
    grid = np.array(post.labels["time"])
    (line,) = ax.step(grid, law.sf(grid), where="post")
    low, high = post.band(level) if simultaneous else post.interval(level)
    ax.fill_between(grid, low, high, step="post", color=line.get_color(), alpha=0.18, linewidth=0)
    marks = np.unique(rule._risks().censorings)
    marks = marks[marks <= grid[-1]][:: len(marks) // _MOST_MARKS + 1]
    ax.plot(marks, law.sf(marks), "|", color=line.get_color(), markersize=7)
    return line


def _write(ax: Any, words: str, time: float, row: int, shift: float = 0, **style: Any) -> None:
    ax.annotate(
        words,
        (time, 0),
        (shift, -_TABLE_TOP - row * _ROW_HEIGHT),
        textcoords="offset points",
        annotation_clip=False,
        fontsize="small",
        parse_math=False,
        usetex=False,
        **style,
    )
