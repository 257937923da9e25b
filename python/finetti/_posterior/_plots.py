"""A histogram for a number, a band for a curve, and a forest plot for labelled numbers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from finetti._arguments import show
from finetti._posterior._export import optional
from finetti._posterior._parts import text

if TYPE_CHECKING:
    from finetti._posterior._posterior import Posterior

_MOST_BARS = 30
_MOST_PANELS = 24
_MOST_TICKS = 60


def plot(posterior: "Posterior", ax: Any, level: float, title: str | None) -> Any:
    keys = list(posterior._part.layout.members)
    if ax is not None or not 0 < len(keys) <= _MOST_PANELS:
        ax = axes_for(ax)
        _draw(posterior, ax, level, title)
        return ax
    pyplot = optional("matplotlib.pyplot", "plot")
    # The targets of a dict have scales of their own.
    columns = 2 if len(keys) == 4 else min(len(keys), 3)
    rows = -(-len(keys) // columns)
    figure = pyplot.figure(figsize=(4.4 * columns, 3.3 * rows), layout="constrained")
    for position, key in enumerate(keys, 1):
        panel = figure.add_subplot(rows, columns, position)
        _draw(posterior[key], panel, level, title)
        panel.set_title(text(key), parse_math=False, usetex=False)
    return figure.axes[0]


def axes_for(ax: object) -> Any:
    """The user's axes, or new ones."""
    pyplot = optional("matplotlib.pyplot", "plot")
    if not (ax is None or isinstance(ax, pyplot.Axes)):
        raise TypeError(f"ax must be one matplotlib Axes, got {show(ax)}")
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _draw(posterior: "Posterior", ax: Any, level: float, title: str | None) -> None:
    axes = posterior._part.layout.axes
    if not axes:
        _histogram(posterior, ax, level, title)
    elif axes[-1].continuous and len(axes[-1].labels) > 1 and len(axes) <= 2:
        _curves(posterior, ax, level, title)
    else:
        _forest(posterior, ax, level, title)


def label(ax: Any, x: str, y: str) -> None:
    ax.set_xlabel(text(x), parse_math=False, usetex=False)
    ax.set_ylabel(text(y), parse_math=False, usetex=False)
    ax.spines[["top", "right"]].set_visible(False)


def _named(title: str | None, entry: str) -> str:
    return entry if title is None else f"{text(title)}: {entry}"


def legend(ax: Any, entries: list[tuple[Any, str]]) -> None:
    """Adds to the entries of earlier plots on these axes, so that arms can be overlaid."""
    earlier = ax.get_legend()
    if earlier is not None:
        names = [each.get_text() for each in earlier.get_texts()]
        kept = list(zip(earlier.legend_handles, names, strict=True))
        entries = kept + [entry for entry in entries if entry[1] not in names]
    box = ax.legend([handle for handle, _ in entries], ["-"] * len(entries), frameon=False)
    for shown, (_, name) in zip(box.get_texts(), entries, strict=True):
        shown.set(text=name, parse_math=False, usetex=False, fontsize="small")


def _histogram(posterior: "Posterior", ax: Any, level: float, title: str | None) -> None:
    draws = posterior.draws
    finite = draws[np.isfinite(draws)]
    values, counts = np.unique(finite, return_counts=True)
    low, high = posterior.interval(level)
    if len(values) <= _MOST_BARS:
        colour = ax.plot(values, counts / len(draws), "o", markersize=4)[0].get_color()
        ax.vlines(values, 0, counts / len(draws), color=colour)
        heights = "probability"
    else:
        # A few far draws must not squeeze the rest into one bin.
        bulk = np.quantile(finite, [0.002, 0.998])
        first, last = bulk if bulk[0] < bulk[1] else values[[0, -1]]
        edges = np.unique(np.linspace(first, last, 41))
        density = np.histogram(finite, edges)[0] / np.diff(edges) / len(draws)
        colour = ax.plot([], [])[0].get_color()
        ax.stairs(density, edges, fill=True, color=colour, alpha=0.45)
        heights = "density"
    ends = np.clip([low, high], *values[[0, -1]]) if len(values) else []
    marks = {
        "color": colour,
        "linewidth": 4,
        "solid_capstyle": "butt",
        "clip_on": False,
        "zorder": 3,
    }
    (bar,) = ax.plot(ends, np.zeros(len(ends)), **marks)
    ax.set_ylim(0, 1.15 * ax.dataLim.y1 if len(values) else 1)
    ax.locator_params(axis="x", nbins=6)
    infinite = 1 - len(finite) / len(draws)
    note = f" ({infinite:.1%} of draws are infinite)" if infinite else ""
    label(ax, posterior._part.layout.name + note, heights)
    legend(ax, [(bar, _named(title, f"{100 * level:g}% interval"))])


def _curves(posterior: "Posterior", ax: Any, level: float, title: str | None) -> None:
    layout = posterior._part.layout
    labels = layout.axes[-1].labels
    x = np.array(labels, dtype=None if isinstance(labels[0], np.datetime64) else np.float64)
    order = np.argsort(x)
    groups = layout.axes[0].labels if len(layout.axes) == 2 else ()
    step = "post" if layout.steps else None
    entries = []
    for group in groups or [None]:
        curve = posterior[group] if groups else posterior
        centre = curve._moments()[0][order]
        (line,) = ax.plot(x[order], centre, drawstyle="steps-post" if step else "default")
        named = bool(groups) or title is not None
        entries.append((line, _named(title, text(group)) if groups else text(title or "mean")))
        sets = (
            (curve.interval(level), 0.3, "pointwise"),
            (curve.band(level), 0.15, "simultaneous"),
        )
        for (low, high), alpha, kind in sets:
            style = {"color": line.get_color(), "alpha": alpha, "linewidth": 0, "step": step}
            area = ax.fill_between(x[order], low[order], high[order], **style)
            entries += [] if named else [(area, f"{100 * level:g}% {kind}")]
    if layout.axes[-1].logarithmic:
        ax.set_xscale("log")
    label(ax, layout.axes[-1].name, layout.name)
    legend(ax, entries)


def _forest(posterior: "Posterior", ax: Any, level: float, title: str | None) -> None:
    layout = posterior._part.layout
    names = layout.cell_names()
    rows = np.arange(len(names))
    (points,) = ax.plot(posterior._moments()[0], rows, "o", markersize=4)
    low, high = (np.ravel(end) for end in posterior.interval(level))
    ax.hlines(rows, low, high, color=points.get_color())
    every = -(-len(names) // _MOST_TICKS)
    ax.set_yticks(rows[::every], names[::every], parse_math=False, usetex=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    label(ax, f"{layout.name}, with {100 * level:g}% intervals", "")
    if title is not None:
        legend(ax, [(points, text(title))])
