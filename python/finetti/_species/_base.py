"""What the rules of this family share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _core, _inputs
from finetti._engine import PLAIN_RUN, Job
from finetti._posterior import _plots
from finetti._rule import Answer, BaseRule, Request
from finetti._species._abundances import MOST_ITEMS, Abundances, allocate_codes, whole_numbers
from finetti._species._next import NextSpecies
from finetti._species._targets import COMMUNAL, Questions, Scene, Weights, refuse_endless
from finetti._targets import Hyperparameters, Target
from finetti._types import Array, Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Data = TypeVar("Data")
T = TypeVar("T")

Family = tuple[str, float | None, float | None]

# Frequencies from each edge up to the next share a point of the spectrum's plot.
_EDGES = np.array([1, 2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 64, 128, 256, 512, 1024, 2048])


class Fitted(Generic[Data]):
    """Data, and what has been worked out from them so far."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self._known: dict[str, Any] = {}

    def once(self, name: str, work: Callable[[], T]) -> T:
        if name not in self._known:
            self._known[name] = work()
        return self._known[name]  # type: ignore[no-any-return]


def pitman_yor(discount: object, concentration: object) -> tuple[float | None, float | None]:
    """Checks a discount and a concentration, either of which may be None."""
    share = None if discount is None else _arguments.real("discount", discount, 0, 1)
    if share == 1:
        raise ValueError("discount must be below 1, got 1")
    if concentration is None:
        return share, None
    strength = _arguments.real("concentration", concentration, -1, 1e50)
    if strength + (1 if share is None else share) < _arguments.SMALLEST:
        raise ValueError(
            f"concentration must exceed minus the discount, got {strength:g} with "
            f"discount={discount}"
        )
    return share, strength


class GrowingRule(BaseRule[Fitted[Data]]):
    """A rule whose futures hold things that its data do not."""

    _parameters: tuple[str, ...] = ()
    _incomparable = (
        "this rule numbers what is new in order of appearance, so its paths cannot be compared "
        "value by value"
    )

    def _own_limit(self) -> Target:
        return Weights()

    def _spread(self, targets: list[Target], request: Request) -> Answer:
        answer = super()._spread(targets, request)
        refuse_endless(targets, answer)
        return answer

    def _learned(self, name: str) -> float:
        """A parameter's given value, or else the median of a fixed set of posterior draws."""

        def medians() -> Array:
            draws = self.posterior(Hyperparameters(), rng=0, progress=False).draws
            return np.asarray(np.quantile(draws, 0.5, axis=0, method="inverted_cdf"))

        given = self._settings().get(name)
        if given is None:
            given = self._state.once("medians", medians)[self._parameters.index(name)]
        return float(given)

    def _with(self, settings: dict[str, Any]) -> Self:
        """A rule with these `settings`, fitted to the same data."""
        return type(self)(**settings)._refit(lambda _: Fitted(self._state.data))


class PartitionRule(GrowingRule[Abundances]):
    """A rule for which only the species' counts matter."""

    def fit(
        self,
        x: object = None,
        *,
        labels: object = None,
        counts: object = None,
        spectrum: object = None,
    ) -> Self:
        """Starts afresh from one of three forms of the data.

        Args:
            x: Labels that are not numbers, or a dict of their counts. Numbers need a keyword.
            labels: The species of each observation. With `counts`, each is repeated so often.
            counts: How often each species was seen. Zeros are ignored. A dict or a pandas Series
                names the species, and otherwise their positions do.
            spectrum: `{frequency: species}`, how many species were seen so often, or a table of
                those two columns.
        """
        seen = Abundances.read(x, labels, counts, spectrum)
        return self._refit(lambda _: self._admit(seen))

    def partial_fit(
        self,
        x: object = None,
        *,
        labels: object = None,
        counts: object = None,
        spectrum: object = None,
    ) -> Self:
        """Adds observations, given as for `fit` and matched by label."""
        more = Abundances.read(x, labels, counts, spectrum)
        return self._extend(lambda before: self._admit(before.data.plus(more)))

    @property
    def n_(self) -> int:
        return self._seen.items

    @property
    def richness_(self) -> int:
        """The number of species seen."""
        return self._seen.richness

    @property
    def labels_(self) -> Labels:
        """The species seen. Those of a spectrum are numbered from the rarest."""
        return tuple(self._seen.listed.labels.tolist())

    @property
    def spectrum_(self) -> dict[int, int]:
        """How many species were seen once, twice, and so on."""
        return {int(size): int(number) for size, number in zip(*self._seen.classes, strict=True)}

    @abstractmethod
    def discovery_probability(self) -> float:
        """The probability that the next observation is of a new species."""

    def predictive(self) -> NextSpecies:
        rule = self._snapshot()
        joins = rule._state.once("joins", rule._joins)
        return NextSpecies(rule._seen, joins, rule.discovery_probability())

    @abstractmethod
    def _joins(self) -> Array:
        """The probability of one given species of each frequency."""

    @property
    def _seen(self) -> Abundances:
        return self._state.data

    def _admit(self, seen: Abundances) -> Fitted[Abundances]:
        return Fitted(seen)

    def _questions(self, targets: list[Target], request: Request) -> Questions:
        return Questions(targets, Scene(self._seen, self.n_, request, self._parameters))

    def _continued(self, *data: Any) -> Self:
        self._extend(lambda before: Fitted(before.data.listed))
        return self.partial_fit(labels=data[0])

    def _start(self) -> Fitted[Abundances]:
        return Fitted(Abundances())

    def _dump(self) -> dict[str, Any]:
        return self._seen.dump()

    def _load(self, state: dict[str, Any]) -> Fitted[Abundances]:
        return Fitted(Abundances.load(state))


class ModelRule(PartitionRule):
    """A rule that the core integrates over its parameters."""

    @abstractmethod
    def _families(self) -> list[Family]: ...

    @property
    def _weighed(self) -> "_core.species.Model":
        """The families, each with the weight of its evidence."""
        state = self._state
        return state.once(
            "model", lambda: _core.species.Model(self._families(), state.data.classes)
        )

    @property
    def _model(self) -> "_core.species.Model":
        """What the predictions come from."""
        return self._weighed

    def log_evidence(self) -> float:
        """The log probability of the data's partition (the EPPF), over any learned parameters."""
        return self._weighed.log_evidence()

    def discovery_probability(self) -> float:
        return self._model.discovery()

    def plot_spectrum(self, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
        """Draws how many species have each frequency, beside what the fitted rule expects.

        Points outside the band show that the rule does not fit, so its forecasts are in doubt.
        """
        from scipy import stats

        level, rule = _arguments.fraction("level", level), self._snapshot()
        seen = rule._seen
        if not seen.items:
            raise ValueError("plot_spectrum needs data; call fit first")
        edges = _EDGES[: np.searchsorted(_EDGES, seen.frequencies[-1], "right") + 1]
        each = rule._model.spectrum(edges[-1] - 1)
        edges = edges[edges <= len(each) + 1]
        shares = np.add.reduceat(each, edges[:-1] - 1).clip(0, 1)
        observed = np.histogram(seen.frequencies, edges - 0.5, weights=seen.species)[0]
        x, widths = np.sqrt(edges[:-1] * (edges[1:] - 1)), np.diff(edges)
        low, high = stats.binom(seen.richness, shares).interval(level)
        axes: Axes = _plots.axes_for(ax)
        (line,) = axes.plot(x, seen.richness * shares / widths)
        style = {"color": line.get_color(), "alpha": 0.25, "linewidth": 0}
        axes.fill_between(x, low / widths, high / widths, **style)  # type: ignore[arg-type]
        (points,) = axes.plot(x, observed / widths, "o", color="black", markersize=3.5)
        axes.set_xscale("log")
        axes.set_yscale("symlog", linthresh=1 / widths[-1], linscale=0.3)
        axes.set_ylim(0, 2 * axes.dataLim.y1)
        _plots.label(axes, "times seen", "species with that frequency")
        expected = f"{type(self).__name__}, with {100 * level:g}% band"
        _plots.legend(axes, [(points, "observed"), (line, expected)])
        return axes

    def _joins(self) -> Array:
        return np.array(self._model.joins(PLAIN_RUN))

    def _applicable(self) -> tuple[type[Target], ...]:
        return COMMUNAL

    def _questions(self, targets: list[Target], request: Request) -> Questions:
        questions = super()._questions(targets, request)
        if any(each.kind == "composition" for each in questions.readings) and not self._stable():
            raise ValueError(
                "representation='composition' needs a Gibbs-type prior with a positive discount; "
                "use 'mixture'"
            )
        return questions

    def _stable(self) -> bool:
        """Whether it is a tilted stable process."""
        return False

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        questions, literal = self._questions(targets, request), request.method == "simulate"
        out, reach = questions.room(), (request.horizon, not request.future_only, literal)
        self._model.answer(questions.readings, reach, None, out, request.job.run())
        return questions.answer(out, "simulate" if literal else "exact")

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        out = allocate_codes((job.paths, steps))
        self._model.simulate(steps, None, out, job.run())
        return self._seen.decode(out)


class GibbsRule(ModelRule):
    """A rule whose chance of a new species depends only on the numbers of items and species."""

    def log_richness_probability(self, richness: ArrayLike, size: int) -> Any:
        """The log prior probability that `size` observations hold exactly `richness` species.

        For the law after the data, draw `posterior(Richness(), horizon=...)`.
        """
        size = _arguments.whole("size", size, 1, MOST_ITEMS)
        given = _inputs.points("richness", richness)
        logs = [
            self._log_blocks(size, blocks) if 1 <= blocks <= size else -np.inf
            for blocks in whole_numbers("richness", given.ravel())
        ]
        return np.reshape(logs, given.shape)[()]

    def _log_blocks(self, items: float, blocks: float) -> float:
        return _core.species.log_blocks(self._families()[0], items, blocks)
