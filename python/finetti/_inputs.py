"""Users' data, however they hold it, as clean float64 arrays or as an error that says why not."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Complex, Number, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finetti._arguments import listing, show
from finetti._types import Array, Indices, Labels

# Whole numbers are exact in float64 up to 9e15.
MOST_OBSERVATIONS = 1e15


class Table(NamedTuple):
    """Rows in C order, in memory that the caller does not share, and the columns' names."""

    rows: Array
    names: Labels | None


def table(name: str, data: object) -> Table:
    """A column or a table of finite numbers."""
    columns = _named_columns(data)
    if columns is None:
        values = floats(name, data)
        if values.ndim > 2:
            raise ValueError(f"{name} must be a column or a table, got shape {values.shape}")
        rows, names = values if values.ndim == 2 else values.reshape(-1, 1), None
    else:
        arrays = [floats(f"column {show(key)} of {name}", each) for key, each in columns.items()]
        shapes = {array.shape for array in arrays}
        if len(shapes) != 1 or arrays[0].ndim > 1:
            raise ValueError(f"{name} must have columns of one length, got {listing(shapes)}")
        rows = np.column_stack(arrays)
        names = None if list(columns) in ([None], [""]) else tuple(columns)
    if rows.shape[1] == 0:
        raise ValueError(f"{name} has no columns")
    _refuse_missing(name, np.isfinite(rows), names)
    return Table(rows, names)


def column(name: str, data: object) -> Array:
    """One column of finite numbers."""
    return _only_column(name, table(name, data).rows)


def points(name: str, data: object) -> Array:
    """Numbers of any shape at which to evaluate a law. They may be infinite."""
    values = floats(name, data)
    _refuse_missing(name, ~np.isnan(values).reshape(-1, 1), None)
    return values


def weights(name: str, data: object) -> Array:
    values = column(name, data)
    refuse(name, values, values < 0, "must not be negative")
    return values


def counts(name: str, data: object, rows: int) -> Array:
    """How often each of `rows` observations was made."""
    values = weights(name, data)
    refuse(name, values, values != np.floor(values), "must be whole numbers")
    if len(values) != rows:
        raise ValueError(f"{name} must have one entry for each of {rows} rows, got {len(values)}")
    refuse(name, values, values > MOST_OBSERVATIONS, f"must be at most {MOST_OBSERVATIONS:g}")
    return values


def refuse(name: str, values: Array, bad: NDArray[np.bool_], rule: str) -> None:
    """Raises if any of the `values` is `bad`, saying which `rule` it breaks."""
    if bad.any():
        first = int(bad.argmax())
        raise ValueError(
            f"{name} {rule}, but {np.count_nonzero(bad)} of {bad.size} break that; "
            f"the first is {values.flat[first]:g} at position {first}"
        )


def keyed(data: Any) -> dict[Hashable, Any] | None:
    """The entries of a mapping or of a pandas Series; None for anything else."""
    if not hasattr(data, "items"):
        return None
    entries = {_plain(key): value for key, value in data.items()}
    if len(entries) != len(data.keys()):
        raise ValueError(f"labels must be distinct, got {listing(data.keys())}")
    return entries


def align(name: str, given: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[int]:
    """The position in `given` of each `wanted` label. They must be the same labels."""
    position = {label: index for index, label in enumerate(given)}
    if position.keys() != set(wanted) or len(given) != len(wanted):
        raise ValueError(f"{name} must be labelled {listing(wanted)}, got {listing(given)}")
    return [position[label] for label in wanted]


def codes(name: str, data: Any, labels: Labels) -> Indices:
    """The position in `labels` of each entry of one column."""
    if numeric(labels):
        entries: Any = column(name, data)
        known = np.array(labels, dtype=float)
        order = np.argsort(known)
        found = order[np.searchsorted(known[order], entries).clip(max=len(known) - 1)]
        found[known[found] != entries] = -1
    else:
        entries = _entries(name, data)
        position = {label: index for index, label in enumerate(labels)}
        try:
            found = np.array([position.get(entry, -1) for entry in entries], dtype=np.int64)
        except TypeError as error:
            raise TypeError(f"{name} must be one column of labels: {error}") from None
    unknown = np.flatnonzero(found < 0)
    if unknown.size:
        present = np.ones((len(found), 1), dtype=bool)
        present[unknown, 0] = [not _is_missing(entries[index]) for index in unknown]
        _refuse_missing(name, present, None)
        raise ValueError(
            f"{name} must hold only {listing(labels)}, but {unknown.size} of {len(found)} differ; "
            f"the first is {show(entries[unknown[0]])} at position {unknown[0]}"
        )
    return np.asarray(found, dtype=np.int64)


def encode(name: str, data: Any) -> tuple[Labels, Indices]:
    """One column's distinct labels, `ordered`, and the position among them of each entry."""
    values = label_column(name, data)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and values.size:
        return _encode_numbers(name, values)
    entries = values.tolist() if isinstance(values, np.ndarray) else values
    try:
        distinct = dict.fromkeys(entries)
    except TypeError as error:
        raise TypeError(f"{name} must be one column of labels: {error}") from None
    if any(_is_missing(_plain(label)) for label in distinct):
        present = [[not _is_missing(_plain(entry))] for entry in entries]
        _refuse_missing(name, np.array(present), None)
    labels = ordered(map(_plain, distinct))
    position = {label: index for index, label in enumerate(labels)}
    return labels, np.fromiter(map(position.__getitem__, entries), np.int64, len(entries))


def ordered(labels: Iterable[Any]) -> Labels:
    """Labels in ascending order if they can be compared, and otherwise as they came."""
    given = tuple(labels)
    try:
        return tuple(sorted(given))
    except TypeError:
        return given


def label_column(name: str, data: Any) -> Any:
    if isinstance(data, list | tuple):
        return data
    if isinstance(data, str | range):
        return list(data)
    columns = _named_columns(data)
    if columns is not None:
        if len(columns) != 1:
            raise ValueError(f"{name} must be a single column, got {listing(columns)}")
        (data,) = columns.values()
    values = np.asanyarray(data)
    if values.ndim == 0:
        raise TypeError(f"{name} must be a list, array or column of labels, got {show(data)}")
    values = _only_column(name, values)
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "ns":
        # As Python's objects, these would be bare numbers of nanoseconds.
        values = values.astype(f"{values.dtype.kind}8[us]")
    return values.tolist() if isinstance(values, np.ma.MaskedArray) else values


def _encode_numbers(name: str, values: NDArray[Any]) -> tuple[Labels, Indices]:
    if values.dtype.kind == "f":
        _refuse_missing(name, np.isfinite(values)[:, None], None)
    low, high = int(values.min()), int(values.max())
    narrow = high - low <= 4 * len(values) and max(-low, high) < 2**53
    if not narrow or (values.dtype.kind == "f" and (values != np.floor(values)).any()):
        distinct, found = np.unique(values, return_inverse=True)
        return tuple(distinct.tolist()), found
    # Whole numbers in a narrow range need no sort.
    offsets = np.subtract(values, low, dtype=np.int64, casting="unsafe")
    seen = np.bincount(offsets) > 0
    labels = (np.flatnonzero(seen) + low).astype(values.dtype)
    return tuple(labels.tolist()), offsets if seen.all() else (seen.cumsum() - 1)[offsets]


def sliceable(data: Any) -> Any:
    """Something that gives rows of the data, in their own container, for a slice of positions."""
    return getattr(data, "iloc", data)


def numeric(labels: Iterable[Hashable]) -> bool:
    return all(issubclass(kind, Real) for kind in set(map(type, labels)))


def label_array(labels: Labels) -> NDArray[Any]:
    """Labels as an array to index into. Anything but numbers stays the object that it was."""
    return np.array(labels) if numeric(labels) else np.fromiter(labels, object, len(labels))


def _plain(label: Hashable) -> Any:
    return label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label


def _only_column(name: str, rows: NDArray[Any]) -> NDArray[Any]:
    if rows.ndim > 1 and rows.shape[1:] != (1,):
        raise ValueError(f"{name} must be a single column, got shape {rows.shape}")
    return rows.reshape(-1)


def _entries(name: str, data: Any) -> list[Any]:
    values = label_column(name, np.reshape(data, 1) if np.isscalar(data) else data)
    return list(values.tolist() if isinstance(values, np.ndarray) else values)


def _named_columns(data: Any) -> dict[Hashable, Any] | None:
    """The columns of a frame, series, mapping or structured array; None for anything else."""
    if isinstance(data, np.ndarray):
        return {key: data[key] for key in data.dtype.names} if data.dtype.names else None
    if isinstance(data, Sequence | Number):
        return None
    if isinstance(data, Mapping):
        if all(isinstance(key, Number) and np.ndim(each) == 0 for key, each in data.items()):
            raise ValueError(
                f"{show(data)} could be one row or a tally; pass a list of rows, or the values "
                "with counts="
            )
        return dict(data)
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True, eager_only=True)
    if not isinstance(frame, nw.DataFrame | nw.Series):
        return None
    columns = {}
    for series in [frame] if isinstance(frame, nw.Series) else frame.iter_columns():
        values = series.to_numpy()
        if series.dtype in (nw.Categorical, nw.Enum) and values.dtype.kind in "OU":
            values = values.astype(object).view(_Categories)
        columns[_plain(series.name)] = values
    return columns


class _Categories(np.ndarray[Any, Any]):
    """Categorical entries. Polars can store these only as text, numbers included."""


def _is_missing(entry: object) -> bool:
    nameless = entry is None or type(entry).__name__ in ("NAType", "NaTType", "MaskedConstant")
    return nameless or (isinstance(entry, float) and not np.isfinite(entry))


def floats(name: str, data: object) -> Array:
    """A new float64 array in C order, with NaN for each missing entry."""
    try:
        values = np.asanyarray(data)
    except ValueError:
        raise ValueError(f"{name} must have rows of one length, got {show(data)}") from None
    if isinstance(values, np.ma.MaskedArray):
        filled = floats(name, values.filled(0))
        return np.where(np.ma.getmaskarray(values), np.nan, filled)
    if values.dtype.kind in "biuf":
        return np.array(values, dtype=np.float64, order="C")
    if values.dtype.kind in "mM":
        raise TypeError(f"{name} holds times ({values.dtype}); convert them to numbers of a unit")
    if values.ndim == 0 and not (isinstance(data, Number | str | np.ndarray) or _is_missing(data)):
        raise TypeError(
            f"{name} must be real numbers in a list, a dense array or a collected frame, got the "
            f"{type(data).__name__} {show(data)}"
        )
    # NumPy turns a whole list into text if one entry is, which would hide the culprit.
    entries = np.asarray(data, dtype=object).reshape(-1)
    categorical = isinstance(data, _Categories)
    try:
        if not all(map(_is_number, set(map(type, entries)))):
            entries = np.array([_float(name, *each, categorical) for each in enumerate(entries)])
        return entries.astype(np.float64).reshape(values.shape)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64; rescale it") from None


def _is_number(kind: type) -> bool:
    # A Decimal is a Number, but neither Real nor Complex.
    return issubclass(kind, Real | np.bool_) or (
        issubclass(kind, Number) and not issubclass(kind, Complex)
    )


def _float(name: str, position: int, entry: Any, categorical: bool) -> float:
    if _is_missing(entry):
        return np.nan
    if _is_number(type(entry)) or categorical:
        try:
            return float(entry)
        except (TypeError, ValueError):
            pass
    raise TypeError(
        f"{name} must hold real numbers in a list, array or frame, but position {position} has the "
        f"{type(entry).__name__} {show(entry)}; convert it or leave it out"
    )


def _refuse_missing(name: str, present: NDArray[np.bool_], names: Labels | None) -> None:
    if present.all():
        return
    row, index = divmod(int(present.argmin()), present.shape[1])
    where = f"position {row}"
    if present.shape[1] > 1:
        where += f" of column {show(names[index] if names else index)}"
    count = present.size - np.count_nonzero(present)
    raise ValueError(
        f"{name} has {count} missing or infinite {'value' if count == 1 else 'values'}, the first "
        f"at {where}; drop or fill NaN, None and masked entries first"
    )
