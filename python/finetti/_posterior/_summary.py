"""A posterior as a table, for terminals and notebooks."""

import html
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from finetti._posterior import _export
from finetti._posterior._parts import Layout
from finetti._types import Array

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 30


class Summary(Mapping[str, Array]):
    """The columns "mean", "std", "low", "high" and "mcse", with an entry for each number."""

    def __init__(
        self, title: str, layout: Layout, level: float, columns: dict[str, Array], notes: list[str]
    ) -> None:
        self._title, self._layout, self._columns = title, layout, columns
        self.level, self.notes = level, notes

    def __getitem__(self, column: str) -> Array:
        return self._columns[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def to_pandas(self) -> "pd.DataFrame":
        """The table, with the posterior's labels as its index."""
        return _export.pandas().DataFrame(self._columns, _export.index(self._layout))  # type: ignore[no-any-return]

    def _cells(self) -> list[list[str]]:
        """The header and the rows, of which a long table keeps evenly spaced ones."""
        tail = 50 * (1 - self.level)
        corner = "" if self._layout.members else ", ".join(axis.name for axis in self._layout.axes)
        cells = [[corner, "mean", "std", f"{tail:.4g}%", f"{100 - tail:.6g}%", "mcse"]]
        names = self._layout.cell_names()
        for row in self._shown_rows():
            mean, std, low, high, mcse = (column[row] for column in self._columns.values())
            spread = min(std, high - low) if high > low else std
            mean, low, high = (_number(value, spread) for value in (mean, low, high))
            cells.append([names[row], mean, _number(std, std), low, high, _number(mcse, 10 * mcse)])
        return cells

    def _shown_rows(self) -> list[int]:
        count = len(self._columns["mean"])
        if count <= _MOST_ROWS:
            return list(range(count))
        # Each target of a dict keeps its share of the rows.
        pieces = [place for _, _, place in self._layout.pieces()]
        each = max(2, _MOST_ROWS // 2 // len(pieces))
        spaced = [np.linspace(place.start, place.stop - 1, each).round() for place in pieces]
        return [int(row) for row in np.unique(spaced)]

    def _footnotes(self) -> list[str]:
        shown, count = len(self._shown_rows()), len(self._columns["mean"])
        cut = f"{shown} of {count} rows shown; summary().to_pandas() has all."
        return [cut, *self.notes] if shown < count else self.notes

    def __repr__(self) -> str:
        return "\n".join([self._title, *aligned(self._cells()), *self._footnotes()])

    def _repr_html_(self) -> str:
        def line(first: str, rest: str, cells: list[str]) -> str:
            tags = [first] + [rest] * (len(cells) - 1)
            inner = (
                f"<{tag}>{_escape(cell)}</{tag}>" for tag, cell in zip(tags, cells, strict=True)
            )
            return f"<tr>{''.join(inner)}</tr>"

        header, *rows = self._cells()
        body = "".join(line("th", "td", row) for row in rows)
        notes = "".join(f"<p>{_escape(note)}</p>" for note in self._footnotes())
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table>'
            f"<caption>{_escape(self._title)}</caption><thead>{line('th', 'th', header)}</thead>"
            f"<tbody>{body}</tbody></table>{notes}</div>"
        )


def aligned(cells: list[list[str]]) -> list[str]:
    """The lines of a table whose first column holds names."""
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells]


def _escape(text: str) -> str:
    # Notebooks typeset whatever lies between two dollars in one run of text.
    return html.escape(text).replace("$", "<span>$</span>")


def _number(value: float, spread: float) -> str:
    """Enough digits to resolve a hundredth of the `spread`."""
    if math.isnan(value):
        return "undefined"
    if value == 0 or not math.isfinite(value) or not 0 < spread < math.inf:
        return f"{value:.6g}"
    decimals = 2 - math.floor(math.log10(spread))
    if -4 <= decimals <= 7 and abs(value) < 1e12:
        return f"{value:.{max(decimals, 0)}f}"
    return f"{value:.{min(max(decimals + math.floor(math.log10(abs(value))), 1), 15) + 1}g}"
