"""Aldous and Hoover's representation of exchangeable arrays of numbers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _storage
from finetti._arguments import show
from finetti._arrays._frame import room, sizes
from finetti._arrays._surfaces import evaluate, refuse_at
from finetti._engine import Job, allocate, generator
from finetti._types import Array, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

# `h` is called on about so many entries at once.
_ENTRIES = 2**15


class ExchangeableArray:
    """The law of the array X[i, j] = h(U, U_i, V_j, U_ij), of independent uniform variables.

    U is shared by the whole array, U_i by a row and V_j by a column. `h` takes four NumPy arrays
    that broadcast against each other, and returns real numbers or counts.

    >>> sums = ExchangeableArray(lambda overall, row, column, own: row + column + own)
    >>> sums.sample((3, 5), rng=0).shape
    (3, 5)
    """

    def __init__(self, h: Callable[[Array, Array, Array, Array], Any]) -> None:
        if not callable(h):
            raise TypeError(f"h must be a function of (U, U_i, V_j, U_ij), got {show(h)}")
        self._h = h

    def sample(
        self,
        n: int | tuple[int, int],
        *,
        arrays: int | None = None,
        directed: bool = False,
        return_latent: bool = False,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Any:
        """A jointly exchangeable array of side `n`, or a separately exchangeable (rows, columns).

        A joint array has V = U and U_ij = U_ji, so it is symmetric if `h` is symmetric in the row
        and the column. Its diagonal is h(U, U_i, U_i, U_ii).

        Args:
            arrays: Stacks so many independent arrays along a first axis.
            directed: Makes U_ij and U_ji independent.
            return_latent: Returns `(values, (U, U_i, V_j))`.
            rng: A seed or a NumPy Generator.
            threads: Has no effect, since `h` runs on the calling thread; use an executor.
            executor: Any `concurrent.futures.Executor`. It never changes the array.
            progress: Whether to show a bar.
        """
        shape, stream = sizes("n", n, 1), generator(rng)
        count = 1 if arrays is None else _arguments.whole("arrays", arrays, 1)
        if _arguments.flag("directed", directed) and len(shape) == 2:
            raise ValueError("an array of rows and columns has no direction; drop directed=True")
        rows, columns = shape[0], shape[-1]
        what = f"{count:,} by {rows:,} by {columns:,} entries"
        room((count, rows, columns), np.float64, what, "ask for a smaller array")
        overall, *sides = (stream.random(out=allocate((count, k), "")) for k in (1, *shape))
        for each in overall, *sides:
            each.flags.writeable = False
        tiling = _Tiling(self._h, overall, sides[0], sides[-1], len(shape) == 1 and not directed)
        tiles = tiling.tiles()

        def fill(job: Job) -> list[list[NDArray[Any]]]:
            blocks = []
            for index, tile in enumerate(tiles[job.first : job.first + job.paths]):
                blocks.append(tiling.draw(tile, job.generator(index)))
                job.report(index + 1)
            return blocks

        with Job(len(tiles), stream, threads, progress, executor) as job:
            drawn = [blocks for part in job.spread(fill) for blocks in part]
        kind = np.result_type(*{block.dtype for blocks in drawn for block in blocks})
        values = np.empty((count, rows, columns), kind)
        for members, down, across in reversed(tiles):
            there, *back = drawn.pop()
            values[members, down, across] = there
            for block in back:
                values[members, across, down] = block.swapaxes(1, 2)
        pick = 0 if arrays is None else slice(None)
        if _arguments.flag("return_latent", return_latent):
            return values[pick], (overall[pick, 0], sides[0][pick], sides[-1][pick])
        return values[pick]

    def __repr__(self) -> str:
        return f"<ExchangeableArray({show(self._h)})>"

    def __getstate__(self) -> dict[str, Any]:
        return _storage.store(h=self._h)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self._h = _storage.restore(stored)["h"]


class _Tiling:
    """Cuts a stack of arrays into blocks. If it is `mirrored`, a block brings its mirror image."""

    def __init__(
        self, h: Callable[..., Any], overall: Array, rows: Array, columns: Array, mirrored: bool
    ) -> None:
        self.h, self.overall, self.rows, self.columns = h, overall, rows, columns
        self.mirrored = mirrored

    def tiles(self) -> list[tuple[slice, slice, slice]]:
        shape = (*self.rows.shape, self.columns.shape[1])
        height = min(shape[1], max(int(_ENTRIES**0.5), _ENTRIES // shape[2]))
        width = height if self.mirrored else min(shape[2], _ENTRIES // height)
        steps = _ENTRIES // (height * width), height, width
        members, rows, columns = (
            [slice(start, start + step) for start in range(0, size, step)]
            for size, step in zip(shape, steps, strict=True)
        )
        every = ((each, down, across) for each in members for down in rows for across in columns)
        return [tile for tile in every if not self.mirrored or tile[1].start <= tile[2].start]

    def draw(self, tile: tuple[slice, ...], rng: "np.random.Generator") -> list[NDArray[Any]]:
        members, down, across = tile
        overall = self.overall[members, :, None]
        u, v = self.rows[members, down, None], self.columns[members, None, across]
        own = rng.random((len(u), u.shape[1], v.shape[2]))
        if self.mirrored and down == across:
            own = np.triu(own) + np.triu(own, 1).swapaxes(1, 2)
        own.flags.writeable = False
        ends = [(u, v), (v, u)] if self.mirrored and down != across else [(u, v)]
        return [self._entries(overall, row, column, own) for row, column in ends]

    def _entries(self, overall: Array, u: Array, v: Array, own: Array) -> NDArray[Any]:
        values = np.array(evaluate("h", self.h, overall, u, v, own))
        bad = ~np.isfinite(values)
        if bad.any():
            refuse_at(bad, "h must return finite numbers", "h(U, {}, {}, U_ij)", u, v, values)
        return values
