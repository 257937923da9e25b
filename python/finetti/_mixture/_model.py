"""A `Mixture`'s kernel, grid and first guess: what was given, completed from the data."""

from typing import Any, NamedTuple

import numpy as np

from finetti import _arguments, _inputs
from finetti._arguments import listing, show
from finetti._mixture._components import Components
from finetti._mixture._families import FAMILIES, Binomial, Normal, Poisson
from finetti._mixture._kernels import MOST_POINTS, Kernel
from finetti._mixture._own import own_kernel
from finetti._sample import Atoms, Sample
from finetti._types import Array


class Sizes(NamedTuple):
    """The arguments that give the observations' sizes. Each kernel takes one at most."""

    scale: Any = None
    exposure: Any = None
    trials: Any = None


class Model:
    def __init__(
        self,
        kernel: Any,
        grid: object,
        start: object,
        scale: object,
        trials: object,
        unit_scale: bool,
    ) -> None:
        if not (callable(kernel) or (isinstance(kernel, str) and kernel in FAMILIES)):
            problem = ValueError if isinstance(kernel, str) else TypeError
            raise problem(
                f"kernel must be one of {listing(FAMILIES)} or a function, got {show(kernel)}"
            )
        self._kernel, self._family = kernel, None if callable(kernel) else FAMILIES[kernel]
        self._grid = None if grid is None else self._checked_grid(grid)
        self._start = None if start is None else self._checked_start(start)
        if self._family is None and grid is None:
            raise ValueError("your own kernel needs grid=, the values that its parameter can take")
        self._given = Sizes(
            None if scale is None else _arguments.positive("scale", scale),
            trials=None if trials is None else _arguments.whole("trials", trials, 1, 1e12),
        )
        # The size of an observation that comes without one.
        self._size = self._pick(self._given)
        if self._size is None and self._family is not Binomial:
            known = self._family is not Normal or (unit_scale and grid is not None)
            self._size = 1.0 if known or self._has_scales else None

    def settings(self) -> dict[str, Any]:
        given = {"kernel": self._kernel, "grid": self._grid, "start": self._start}
        return given | {"scale": self._given.scale, "trials": self._given.trials}

    def has_grid(self, sized: bool | None) -> bool:
        return self._grid is not None and bool(sized)

    def rows(self, x: Array, sizes: Sizes, sized: bool | None) -> tuple[Array, bool]:
        """Checked rows (value, size), and whether they came with sizes as `sized` data did."""
        values, given = _inputs.column("x", x), self._pick(sizes)
        given = self._size if given is None else given
        name = self._family.size_name if self._family else "size"
        if given is None and (sized or self._family is Binomial) and len(values):
            raise ValueError(f"x needs {name}=, as one number or one for each entry")
        if given is not None and sized is False:
            raise ValueError(
                "this rule has learned its scales, so scale= does not apply; fit afresh"
            )
        column = _inputs.column(name, 1.0 if given is None else given)
        if len(column) not in (1, len(values)):
            raise ValueError(f"{name} must be one number or {len(values)}, got {len(column)}")
        rows = np.empty((len(values), 2))
        rows[:, 0], rows[:, 1] = values, column
        if self._family:
            self._family.check(values, rows[:, 1])
        return rows, given is not None

    def check_possible(self, data: Atoms) -> None:
        """Tries a user's kernel on new data at once, since a later failure could not be undone."""
        if self._family is None and self._grid is not None and len(data.rows):
            kernel = own_kernel(self._kernel, self._grid, data.rows[:, 0])
            ends = data.rows[[data.rows[:, 0].argmin(), data.rows[:, 0].argmax()]]
            kernel.likelihoods(np.vstack([kernel.bins(data).rows, ends]))

    def components(self, sample: Sample, sized: bool | None) -> tuple[Components, Array]:
        """The components for the data, and the first guess at their probabilities."""
        sized = self._size is not None if sized is None else sized
        grid, start = self._grid, self._start
        if grid is None or not sized:
            grid, start = self._laid(sample.atoms(2), sized)
        if self._family is None:
            kernel: Kernel = own_kernel(self._kernel, grid, sample.atoms(2).rows[:, 0])
        else:
            kernel = self._family(grid)
        start = np.ones(len(grid)) if start is None else start / start.max()
        components = Components(kernel, lambda: self._sizes(sample))
        return components, (start / start.sum()).clip(min=1e-100)

    def _sizes(self, sample: Sample) -> Atoms:
        return sample.atoms(2) if sample.size else Atoms(np.array([[0, self._size]]), None)

    def _laid(self, data: Atoms, sized: bool) -> tuple[Array, Array]:
        assert self._family is not None
        if len(data.rows) == 0 and self._family is Binomial and self._size:
            return Binomial.parameter(np.linspace(*Binomial.bounds, 200))[:, None], np.ones(200)
        if len(data.rows) == 0:
            extra = {Normal: " and scale=", Poisson: "", Binomial: " and trials="}[self._family]
            raise ValueError(
                f"Mixture has no prior without grid={extra}, so it needs at least one observation; "
                "call fit(x) first"
            )
        if sized:
            return self._family.around(data)
        if self._grid is None:
            return Normal.with_scales(data, None)
        grid, start = Normal.with_scales(data, self._grid[:, 0])
        return grid, start if self._start is None else start * np.resize(self._start, len(start))

    @property
    def _has_scales(self) -> bool:
        return self._family is Normal and self._grid is not None and self._grid.shape[1] == 2

    def _pick(self, sizes: Sizes) -> Any:
        """The one argument that this kernel takes."""
        own = self._family.size_name if self._family and not self._has_scales else None
        for name, value in sizes._asdict().items():
            if value is not None and name != own:
                takes = f"; it takes {own}=" if own else ""
                raise ValueError(f"{name}= does not apply to this kernel and grid{takes}")
        return getattr(sizes, own) if own else None

    def _checked_grid(self, given: object) -> Array:
        grid = _inputs.table("grid", given).rows
        if np.isscalar(given) or not 0 < len(grid) <= MOST_POINTS:
            raise ValueError(
                f"grid must list between 1 and {MOST_POINTS:,} values of the parameter, such as "
                f"numpy.linspace(-5, 5, 200), got {show(given) if len(grid) < 2 else len(grid)}"
            )
        if self._family:
            self._family.check_grid(grid)
        return grid

    def _checked_start(self, given: object) -> Array:
        start = _inputs.column("start", given)
        if self._grid is None or len(start) != len(self._grid):
            raise ValueError("start must have one weight for each point of grid=, which it needs")
        _inputs.refuse("start", start, start <= 0, "must be positive")
        return start
