"""The result of `posterior`."""

import warnings
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from finetti import _arguments
from finetti._posterior import _algebra, _convergence, _export, _pairing, _plots, _sets
from finetti._posterior._pairing import Lineage
from finetti._posterior._parts import Part
from finetti._posterior._sets import Interval, Region
from finetti._posterior._summary import Summary
from finetti._types import Array, Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Posterior(NDArrayOperatorsMixin):
    """A target's draws over a rule's futures. Get one from a rule's `posterior`.

    Arithmetic, comparisons and NumPy's ufuncs give new posteriors. Draws from one fit and one seed
    stay paired, and all others are made independent. `post[label]` picks one target of a dict, or
    one label of the first axis, and a list picks several.
    """

    _lineage: Lineage
    _method: str
    # Makes pandas leave `series - post` to this class.
    __pandas_priority__ = 5000
    __iter__ = None

    def __init__(self) -> None:
        raise TypeError("a Posterior comes from a rule, as in rule.fit(x).posterior(target)")

    @classmethod
    def _of(cls, lineage: Lineage, method: str) -> Self:
        posterior = object.__new__(cls)
        posterior._lineage, posterior._method = lineage, method
        return posterior

    @property
    def _part(self) -> Part:
        return self._lineage.part

    @property
    def draws(self) -> Array:
        """The draws along the first axis. They are read-only."""
        draws = self._part.draws.view()
        draws.flags.writeable = False
        return draws

    @property
    def method(self) -> str:
        """One of "exact", "simulate", "gaussian", "mcmc" or "approximate". A "+" joins a mix."""
        return self._method

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of this result should know, such as that its rule is known to miscover."""
        return self._lineage.notes

    @property
    def labels(self) -> dict[str, Labels]:
        """The name and the labels of each axis of one draw."""
        return {axis.name: axis.labels for axis in self._part.layout.axes}

    @property
    def mean(self) -> Any:
        mean = self._moments()[0]
        if np.isnan(mean).any():
            warnings.warn("draws are both inf and -inf, so have no mean", RuntimeWarning, 2)
        return self._shaped(mean)

    @property
    def median(self) -> Any:
        return self.quantile(0.5)

    @property
    def std(self) -> Any:
        return self._shaped(self._moments()[1])

    @property
    def mcse(self) -> Any:
        """The Monte Carlo standard error of `mean`: zero for a Gaussian approximation's."""
        return self._shaped(self._mcse(self._moments()[1]))

    @property
    def ess(self) -> Any:
        """How many independent draws these are worth: fewer, if Markov chains made them."""
        return self._shaped(self._diagnostics[0].copy())

    @property
    def r_hat(self) -> Any:
        """The split R-hat of the Markov chains behind the draws, or 1 if there were none."""
        sources = self._lineage.sources
        if len(sources) > 1 and any(source.chains for source in sources):
            raise ValueError("r_hat describes one run of chains; read it before combining")
        return self._shaped(self._diagnostics[1].copy())

    def quantile(self, q: float) -> Any:
        """The value below which each number lies with probability `q`: a one-sided bound."""
        q, part = _arguments.fraction("q", q), self._part
        normal = part.normal
        return self._shaped(
            _sets.normal_quantile(*normal, q) if normal else _sets.quantile(part.flat, q)
        )

    def interval(self, level: float = 0.95) -> Interval:
        """The equal-tailed credible interval of each number."""
        return self._pointwise(_sets.equal_tailed, level)

    def hdi(self, level: float = 0.95) -> Interval:
        """The shortest credible interval of each number."""
        return self._pointwise(_sets.highest_density, level)

    def band(self, level: float = 0.95) -> Interval:
        """Bounds that hold all the numbers at once, with probability `level`."""
        part = self._part
        ends = _sets.band(part.flat, _arguments.fraction("level", level), part.layout)
        if part.normal:
            low, high = (np.ravel(end) for end in self.interval(level))
            ends = (low, high) if len(low) == 1 else (np.fmin(ends[0], low), np.fmax(ends[1], high))
        return Interval(*map(self._shaped, ends))

    def region(self, level: float = 0.95) -> Region:
        """A joint credible ellipsoid."""
        return Region(self._part.flat, _arguments.fraction("level", level), self._part.layout)

    def probability(self) -> Any:
        """The probability of an event, as in `(b > a).probability()`."""
        _algebra.require_events(self._part.draws, "probability()")
        return self._shaped(self._part.flat.mean(axis=0))

    def map(self, f: Callable[[Any], object]) -> Self:
        """The posterior of `f` of one draw. For a dict of targets, a draw is a dict."""
        if not callable(f):
            raise TypeError(f"f must be a function of one draw, got {_arguments.show(f)}")
        if isinstance(f, np.ufunc):
            return self._apply(_algebra.Elementwise(f, (None,)), self)
        return self._apply(_algebra.EachDraw(f), self)

    def summary(self, level: float = 0.95) -> Summary:
        """A table of each number's mean, spread, equal-tailed interval and Monte Carlo error."""
        part, (mean, std) = self._part, self._moments()
        low, high = (np.ravel(end) for end in self.interval(level))
        columns = {"mean": mean, "std": std, "low": low, "high": high, "mcse": self._mcse(std)}
        infinite = np.isinf(part.flat).any(axis=1).mean()
        notes = list(self.notes)
        if infinite:
            notes.append(f"{100 * infinite:.3g}% of the draws are infinite.")
        if self._chains:
            ess, r_hat = self._diagnostics
            notes.append(
                f"{self._chains} chains: effective size at least {ess.min():,.0f}, "
                f"R-hat at most {r_hat.max():.3f}."
            )
        title = f"Posterior ({self._method}, {len(part.draws):,} draws)"
        return Summary(title, part.layout, level, columns, notes)

    def plot(
        self, ax: "Axes | None" = None, *, level: float = 0.95, label: str | None = None
    ) -> "Axes":
        """Draws a number's histogram, a curve's bands, or labelled numbers' intervals.

        Without `ax`, each target of a dict gets a panel, and the first panel is returned. A `label`
        names this posterior in the legend, where several share one `ax`.
        """
        axes: Axes = _plots.plot(self, ax, _arguments.fraction("level", level), label)
        return axes

    def to_pandas(self) -> "pd.DataFrame":
        """The draws, one a row, under their labels."""
        frame: pd.DataFrame = _export.to_pandas(self._part)
        return frame

    def to_arviz(self) -> Any:
        """The draws by chain: `InferenceData` for ArviZ 0.x, else a `DataTree`."""
        return _export.to_arviz(self._part, self._chains or 1)

    def __getitem__(self, label: Hashable | list[Hashable]) -> Self:
        return self._apply(_algebra.Selection(label), self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # Posteriors never change, so `post += 1` makes a new one.
        in_place = list(options) == ["out"] and options["out"][0] is self
        elementwise = method == "__call__" and ufunc.nout == 1 and ufunc.signature is None
        if not elementwise or (options and not in_place) or any(each is None for each in inputs):
            return NotImplemented
        operands = tuple(None if isinstance(each, Posterior) else each for each in inputs)
        posteriors = [each for each in inputs if isinstance(each, Posterior)]
        return self._apply(_algebra.Elementwise(ufunc, operands), *posteriors)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a posterior is not an array; use its draws, mean, quantile(q) or map(f)")

    def __bool__(self) -> bool:
        raise TypeError("a posterior is neither true nor false; use .probability(), and & or |")

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _apply(self, function: Callable[..., Part], *operands: "Posterior") -> Self:
        methods = sorted({method for each in operands for method in each._method.split("+")})
        lineage = _pairing.apply(function, [each._lineage for each in operands])
        return self._of(lineage, "+".join(methods))

    def _moments(self) -> tuple[Array, Array]:
        normal = self._part.normal
        return (
            (normal[0].flatten(), normal[1].flatten()) if normal else _sets.moments(self._part.flat)
        )

    @property
    def _chains(self) -> int:
        """How many chains the draws still take turns from. Combining shuffles them."""
        first, *others = self._lineage.sources
        return 0 if others else first.chains

    @cached_property
    def _diagnostics(self) -> tuple[Array, Array]:
        flat = self._part.flat
        if self._chains:
            return _convergence.diagnose(flat, self._chains)
        ones = np.ones(flat.shape[1])
        return ones * min(len(flat), self._lineage.worth), ones

    def _mcse(self, std: Array) -> Array:
        return np.zeros_like(std) if self._part.normal else std / np.sqrt(self._diagnostics[0])

    def _pointwise(
        self, find: Callable[[Array, float], tuple[Array, Array]], level: float
    ) -> Interval:
        level, part = _arguments.fraction("level", level), self._part
        ends = _sets.normal_interval(*part.normal, level) if part.normal else find(part.flat, level)
        return Interval(*map(self._shaped, ends))

    def _shaped(self, numbers: Array) -> Any:
        shape = self._part.layout.shape
        return numbers.reshape(shape) if shape else numbers.item()
