"""The Indian buffet."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core
from finetti._engine import Job, allocate, stacked
from finetti._rule import Answer, Request
from finetti._species._base import Fitted, GrowingRule, pitman_yor
from finetti._species._incidence import Incidence
from finetti._species._next import NextRow
from finetti._species._rules import EDGE
from finetti._species._targets import Accumulation, NewFeatures, Questions, Scene, Weights
from finetti._targets import Hyperparameters, Target
from finetti._types import Labels


class IndianBuffet(GrowingRule[Incidence]):
    """Rows take features: old ones by their popularity, and a Poisson number of new ones.

    It serves presence-absence surveys and variant discovery as well as latent features. After n
    rows, one that c of them have is taken with chance (c − discount)/(n + concentration).
    `IndianBuffet(mass, 1, 0)` is Griffiths and Ghahramani's buffet. `simulate` gives boolean rows,
    whose columns are the data's up to the last that is used (a frame's `labels_`), then new ones.
    With no target, `posterior` gives the beta process's `Weights`.

    Args:
        mass: The mean number of features in a row. If None it is learned, from a gamma prior of
            shape ½ and mean 50.
        concentration: How little rows share. If None it is learned, as `PitmanYor`'s is.
        discount: Features grow like n^discount. If None it is learned, from a uniform prior.
    """

    _parameters = ("mass", "concentration", "discount")

    def __init__(
        self,
        mass: float | None = None,
        concentration: float | None = None,
        discount: float | None = None,
    ) -> None:
        self._mass = _arguments.positive_or_none("mass", mass, 1e12)
        self._discount, self._concentration = pitman_yor(discount, concentration)
        super().__init__()

    def fit(self, x: object = None, *, counts: object = None, rows: int | None = None) -> Self:
        """Starts afresh from a binary matrix `x`, dense or sparse, with a column for each feature.

        Or from the `counts` of the `rows` that have each feature. Empty columns are ignored.
        """
        return self._refit(lambda _: Fitted(Incidence.read(x, counts, rows, 0)))

    def partial_fit(
        self, x: object = None, *, counts: object = None, rows: int | None = None
    ) -> Self:
        """Adds rows. Their columns are matched by name or else by position, and may be more."""
        return self._extend(
            lambda old: Fitted(old.data.plus(Incidence.read(x, counts, rows, old.data.rows)))
        )

    @property
    def mass(self) -> float | None:
        return self._mass

    @property
    def concentration(self) -> float | None:
        return self._concentration

    @property
    def discount(self) -> float | None:
        return self._discount

    @property
    def mass_(self) -> float:
        """The given mass, or else its posterior median."""
        return self._learned("mass")

    @property
    def concentration_(self) -> float:
        """The given concentration, or else its posterior median."""
        return self._learned("concentration")

    @property
    def discount_(self) -> float:
        """The given discount, or else its posterior median."""
        return self._learned("discount")

    @property
    def n_(self) -> int:
        return self._state.data.rows

    @property
    def richness_(self) -> int:
        """The number of features that some row has."""
        return self._state.data.seen.richness

    @property
    def labels_(self) -> Labels:
        """The features that some row has."""
        return tuple(self._state.data.seen.listed.labels.tolist())

    def log_evidence(self) -> float:
        """The log probability of the matrix up to the order of its columns."""
        from scipy.special import gammaln

        rule = self._snapshot()
        return float(rule._model.log_evidence() - gammaln(rule._state.data.copies + 1).sum())

    def predictive(self) -> NextRow:
        rule = self._snapshot()
        seen, (new, chances) = rule._state.data.seen.listed, rule._model.outlook()
        each = np.array(chances)[np.searchsorted(seen.frequencies, seen.counts)]
        columns = rule._state.data.columns
        means = np.zeros(columns.max(initial=-1) + 1)
        means[columns] = each
        return NextRow(
            dict(zip(rule.labels_, each.tolist(), strict=True)),
            means,
            new,
            lambda size, rng: rule.simulate(1, paths=size, rng=rng)[:, 0],
        )

    def maximum_likelihood(self) -> Self:
        """A fitted rule whose learned parameters are fixed at the maximum of the likelihood.

        Its intervals ignore how uncertain those are, and so run short.
        """
        rule = self._snapshot()
        sums = rule._state.data.seen.frequencies
        shaped = None not in (self._discount, self._concentration)
        if not len(sums) or not (shaped or (sums[-1] > 1 and sums[0] < rule.n_)):
            raise ValueError(
                "the likelihood has no maximum unless some feature is in two rows, and some is "
                "missing from a row"
            )
        best = dict(zip(self._parameters, rule._model.maximum_likelihood(), strict=True))
        if self._discount is None and best["discount"] < EDGE and best["concentration"] > 0:
            return rule._with({**self._settings(), "discount": 0.0}).maximum_likelihood()
        return rule._with(best)

    @property
    def _model(self) -> "_core.species.Features":
        state, settings = self._state, list(self._settings().values())
        rows, classes = state.data.rows, state.data.seen.classes
        return state.once("model", lambda: _core.species.Features(settings, rows, classes))

    def _applicable(self) -> tuple[type[Target], ...]:
        return Weights, NewFeatures, Accumulation, Hyperparameters

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        scene = Scene(self._state.data.seen, self.n_, request, self._parameters, "features")
        questions, literal = Questions(targets, scene), request.method == "simulate"
        for kind, number, _ in questions.readings:
            if kind == "composition" or (kind == "curve" and number > 1):
                raise ValueError("the buffet takes neither representation= nor at_least=; drop it")
            if kind == "mixture" and request.horizon is not None:
                raise ValueError(
                    "the buffet's Weights are its limit; drop horizon=, or use simulate"
                )
        out = questions.room()
        self._model.answer(questions.readings, (request.horizon, literal), out, request.job.run())
        return questions.answer(out, "simulate" if literal else "exact")

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        seen, columns = self._state.data.seen, self._state.data.columns
        old = int(columns.max(initial=-1)) + 1
        allocate((job.total, steps, 1 + old // 8), "ask for fewer steps or paths")
        drawn = self._model.simulate(steps, job.paths, job.run())
        rows = np.zeros((job.paths, steps, old + drawn.shape[2] - seen.richness), dtype=bool)
        rows[..., columns[seen.order]], rows[..., old:] = np.split(drawn, [seen.richness], axis=2)
        return rows

    def _spread_paths(self, steps: int, job: Job) -> NDArray[Any]:
        parts = job.spread(lambda part: self._simulate(steps, part))
        width = max(part.shape[2] for part in parts)
        return stacked([np.pad(p, [(0, 0), (0, 0), (0, width - p.shape[2])]) for p in parts])

    def _forecast(self) -> Any:
        raise ValueError(self._incomparable)

    def _start(self) -> Fitted[Incidence]:
        return Fitted(Incidence())

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters}

    def _dump(self) -> dict[str, Any]:
        return self._state.data.dump()

    def _load(self, state: dict[str, Any]) -> Fitted[Incidence]:
        return Fitted(Incidence.load(state))
