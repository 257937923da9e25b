"""The observations that a latent-variable model keeps, and the units in which it sees them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._arguments import listing, show
from finetti._posterior import Axis
from finetti._recursive._targets import matched
from finetti._types import Array, Labels

_MOST_ROWS = 10**7
_MOST_COLUMNS = {"normal": 100, "additive": 10**4, "poisson": 1}
_MOST_SYMBOLS = 10**4
_LARGEST_COUNT = 1e9
# In standard units: the farthest observation, and the narrowest component's variance.
_FARTHEST, _LEAST_BLUR = 1e12, 1e-10


class Units(NamedTuple):
    """The core sees (x − centre) / scale, under a `prior` that suits those numbers."""

    centre: Array
    scale: Array
    prior: Sequence[float] = ()


@dataclass(frozen=True, eq=False)
class Data:
    # "normal", "poisson", "categorical", or "additive" for sums of features.
    family: str
    # A symbol is held as its position in `symbols`.
    rows: Array = field(default_factory=lambda: np.empty((0, 1)))
    names: Labels | None = None
    symbols: Labels = ()
    # The rows after the first at which a sequence begins.
    starts: tuple[int, ...] = ()
    # The rows' pandas index, if it says more than their positions.
    index: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    def plus(self, name: str, given: object, begins: bool = False) -> Self:
        """These observations and then the `given` ones, which may begin a sequence."""
        old, names, symbols = self.rows, self.names, self.symbols
        if self.family == "categorical":
            seen, codes = _inputs.encode(name, given)
            symbols = _inputs.ordered(dict.fromkeys(symbols + seen))
            if len(symbols) > _MOST_SYMBOLS:
                raise ValueError(
                    f"categorical emissions take at most {_MOST_SYMBOLS:,} symbols, and {name} "
                    f"brings them to {len(symbols):,}; pool the rare ones"
                )
            old = _positions(self.symbols, symbols)[old.astype(np.int64)]
            new = _positions(seen, symbols)[codes, None]
        elif len(self):
            new = self._numbers(name, _inputs.table(name, given))
        else:
            table = _inputs.table(name, given)
            old, names = table.rows[:0], table.names
            new = replace(self, rows=old)._numbers(name, table)
        if len(old) + len(new) > _MOST_ROWS:
            raise ValueError(
                f"this model takes at most {_MOST_ROWS:,} rows, got {len(old) + len(new):,}; fit "
                "a sample of them"
            )
        starts = (*self.starts, len(old)) if begins and len(old) and len(new) else self.starts
        index = _index(given) if len(new) else self.index
        if len(old) and len(new):
            known = [each for each in (self.index, index) if each is not None]
            alike = len(known) == 2 and known[0].dtype.kind == known[1].dtype.kind
            index = np.concatenate(known) if alike else None
        return type(self)(self.family, np.concatenate([old, new]), names, symbols, starts, index)

    def held_out(self, name: str, given: object) -> Array:
        """Further rows, in standard units."""
        if self.family == "categorical":
            rows = _inputs.codes(name, given, self.symbols)[:, None].astype(np.float64)
        else:
            rows = self._numbers(name, _inputs.table(name, given))
        if len(rows) == 0:
            raise ValueError(f"{name} must hold at least one observation")
        return self.standard(rows)

    def _numbers(self, name: str, table: _inputs.Table) -> Array:
        if table.rows.shape == (0, 1):
            return self.rows[:0]
        rows, most = matched(name, table, self.names, self.width), _MOST_COLUMNS[self.family]
        if self.width > most:
            raise ValueError(f"{name} must have at most {most:,} column(s), got {self.width:,}")
        if self.family == "poisson":
            bad = (rows < 0) | (rows != np.floor(rows)) | (rows > _LARGEST_COUNT)
            _inputs.refuse(name, rows, bad, f"must be whole numbers from 0 to {_LARGEST_COUNT:g}")
        _inputs.refuse(name, rows, np.abs(rows) > 1e100, "must be at most 1e100 in size")
        return rows

    @cached_property
    def units(self) -> Units:
        zeros, ones = np.zeros(self.width), np.ones(self.width)
        if self.family == "categorical":
            if not self.symbols:
                raise ValueError("categorical emissions need their symbols; fit some data first")
            return Units(zeros, ones, [len(self.symbols)])
        if self.family == "normal":
            centre, scale, blur = np.transpose([_normal_units(each) for each in self.rows.T])
            farthest = (np.abs(self.rows - centre) / scale).max(initial=0)
            if farthest > _FARTHEST:
                raise ValueError(
                    f"an observation lies {farthest:.3g} times its column's spread from the "
                    f"median, and the limit is {_FARTHEST:g}; leave it out, or take logarithms"
                )
            return Units(centre, scale, blur.tolist())
        size = _root_mean_square(self.rows)
        if self.family == "poisson":
            return Units(zeros, ones, [1 + size])
        return Units(zeros, ones * (size or 1))

    @property
    def log_scale(self) -> float:
        """What a row's log density loses on the way back from standard units."""
        return float(np.log(self.units.scale).sum())

    @np.errstate(over="ignore")
    def standard(self, rows: Array) -> Array:
        centre, scale, _ = self.units
        return np.asarray(((rows - centre) / scale).clip(-1e3 * _FARTHEST, 1e3 * _FARTHEST))

    def natural(self, rows: Array) -> Array:
        """Undoes `standard` along the last axis."""
        return np.asarray(self.units.centre + self.units.scale * rows)

    def observations(self, rows: Array) -> NDArray[Any]:
        """Rows in standard units, as users would hold them."""
        if self.family == "categorical":
            return _inputs.label_array(self.symbols)[rows[..., 0].astype(np.int64)]
        return self.natural(rows)[..., 0] if self.width == 1 else self.natural(rows)

    def columns(self) -> tuple[Axis, ...]:
        """An axis for the columns, if there are several."""
        return (Axis("column", self.names or tuple(range(self.width))),) if self.width > 1 else ()

    def row_labels(self) -> NDArray[Any]:
        """The index, unless it is missing or repeats itself; and then the positions."""
        index = self.index
        distinct = index is not None and len(set(index.tolist())) == len(index)
        return index if index is not None and distinct else np.arange(len(self))

    def row_axis(self, name: str, continuous: bool = False) -> Axis:
        labels = self.row_labels()
        kind = labels.dtype.kind
        listed: Any = labels if kind in "mM" else labels.tolist()
        return Axis(name, tuple(listed), continuous and kind in "iufM")

    def parameters(self, numbers: Array) -> tuple[Array, Labels]:
        """Components' parameters along the last axis, in the data's units, and their names."""
        if self.family != "normal":
            return numbers, self.symbols or ("rate",)
        means, spreads = np.split(numbers, 2, axis=-1)
        columns = [f" {label}" for axis in self.columns() for label in axis.labels] or [""]
        names = tuple(kind + column for kind in ("mean", "sd") for column in columns)
        return np.concatenate([self.natural(means), spreads * self.units.scale], axis=-1), names

    def parameter_count(self) -> int:
        return 2 * self.width if self.family == "normal" else len(self.symbols) or 1

    def dump(self) -> dict[str, Any]:
        index: Any = self.index
        if index is not None:
            index = index.tolist() if index.dtype == object else index
        named = {"names": self.names, "symbols": self.symbols, "starts": self.starts}
        return {"family": self.family, "rows": self.rows, "index": index, **named}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        index = stored["index"]
        index = np.fromiter(index, object) if isinstance(index, list) else index
        named = stored["names"], stored["symbols"], stored["starts"]
        return cls(stored["family"], stored["rows"], *named, index)


def family(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, got {show(value)}")
    return value


def _positions(labels: Labels, among: Labels) -> Array:
    position: dict[Hashable, int] = {label: index for index, label in enumerate(among)}
    return np.array([position[label] for label in labels], dtype=np.float64)


def _index(given: Any) -> NDArray[Any] | None:
    if not hasattr(given, "iloc"):
        return None
    index = given.index
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    if getattr(index, "tz", None) is not None:
        index = index.tz_localize(None)
    return np.array(index)


def _root_mean_square(values: Array) -> float:
    largest = float(np.abs(values).max(initial=0))
    return largest and largest * float(np.sqrt(np.mean((values / largest) ** 2)))


def _normal_units(column: Array) -> tuple[float, float, float]:
    """A centre and a scale that outliers do not move, and the variance that rounding adds."""
    if len(column) == 0:
        return 0.0, 1.0, _LEAST_BLUR
    ordered = np.sort(column)
    low, centre, high = (float(ordered[(len(ordered) - 1) * part // 4]) for part in (1, 2, 3))
    scale = (high - low) / 1.35 or _root_mean_square(column - centre) or abs(centre) or 1.0
    gaps = np.diff(ordered)
    step = np.quantile(gaps[gaps > 0], 0.25, method="lower") if gaps.any() and not gaps.all() else 0
    return centre, scale, max((step / scale) ** 2 / 12, _LEAST_BLUR)
