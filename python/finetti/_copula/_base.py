"""What the three copula rules share: their settings, and the fit."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from finetti import _arguments, _core, _inputs
from finetti._copula import _search
from finetti._copula._graded import Graded
from finetti._copula._history import Future, History, Kernels, Levels, Line, Orders
from finetti._copula._scale import Ranks, Scale, resolutions, spread
from finetti._copula._stream import BUFFER, State, Streaming, require_spread
from finetti._copula._trend import Trend
from finetti._core.copula import MOST_CORRELATION
from finetti._engine import PLAIN_RUN, Job, Run
from finetti._types import Array

# Below this, the rule forgets its first prediction more slowly than its intervals shrink.
FLOOR = 0.7
# Up to this orders × n², the recursion itself is as fast as the grid, and a search can afford it.
_EXACT_WORK = 10**7
_MOST_QUADRATIC, _MOST_SEARCHED, _MOST_ORDERS = 100_000, 3000, 1000


@dataclass(frozen=True, eq=False)
class Model:
    """Rows lose their `trend` and go through `scale` and `ranks`. The `law` is the result's."""

    trend: Trend
    scale: Scale
    ranks: Ranks
    law: History | Line | Graded
    log_evidence: float

    @property
    def kernels(self) -> Kernels:
        return self.law.kernels

    @property
    def response_scale(self) -> Scale:
        return self.scale.part(slice(self.kernels.covariates, None))

    def standard(self, rows: Array) -> Array:
        return self.ranks.forward(self.scale.forward(self.trend.removed(rows)))

    def standard_covariates(self, X: Array) -> Array:
        return self.ranks.forward(self.scale.part(slice(X.shape[1])).forward(X))

    def at(self, rows: Array, run: Run) -> tuple[Levels, Array]:
        """The levels of each row's responses, and their log density given its covariates."""
        levels = self.law.levels(self.standard(rows), run)
        return levels, np.log(levels.ratios).sum(axis=1) + self.log_first(rows)

    def log_first(self, rows: Array) -> Array:
        """Each row's log density under the first prediction."""
        if self.kernels.classes:
            return np.zeros(len(rows))
        responses = self.trend.removed(rows)[:, self.kernels.covariates :]
        return np.asarray(self.response_scale.log_first(responses).sum(axis=1))

    def dump(self) -> dict[str, Any]:
        return {
            "trend": tuple(self.trend),
            "scale": tuple(self.scale),
            "ranks": self.ranks.tables,
            "kernels": tuple(self.kernels),
            "law": (type(self.law).__name__, self.law.dump()),
            "log_evidence": self.log_evidence,
        }

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        form, fields = stored["law"]
        forms = {"History": History, "Line": Line, "Graded": Graded}
        law = forms[form](Kernels(*stored["kernels"]), **fields)
        trend, scale = Trend(*stored["trend"]), Scale(*stored["scale"])
        return cls(trend, scale, Ranks(stored["ranks"]), law, stored["log_evidence"])


class CopulaRule(Streaming[Model]):
    _conditional: ClassVar[bool] = True
    _classes: ClassVar[bool] = False

    def __init__(self, correlation: object = None, orders: int = 10) -> None:
        self._correlation: float | list[float] | None = None
        if np.ndim(np.asarray(correlation, dtype=object)) > 0:
            self._correlation = list(map(_correlation, _inputs.column("correlation", correlation)))
        elif correlation is not None:
            self._correlation = _correlation(correlation)
        count = _arguments.whole("orders", orders, 1, _MOST_ORDERS)
        self._orders = Orders(count, count > 1)
        super().__init__()

    @property
    def correlation(self) -> float | list[float] | None:
        return self._correlation

    @property
    def orders(self) -> int:
        return self._orders.number

    @property
    def correlation_(self) -> Any:
        """The correlation in use: a number for one column, and else one for each, with y's last."""
        correlations = self._fitted().kernels.correlations
        return correlations[0] if len(correlations) == 1 else np.array(correlations)

    def log_evidence(self) -> float:
        """The sum of the one-step-ahead log predictions on the data's scale, averaged over orders.

        A learned correlation and trend count as known.
        """
        rule = self._snapshot()
        return rule._fitted().log_evidence if rule.n_ else 0.0

    def _keeps_rows(self, columns: int) -> bool:
        return columns > 1

    def _learn(self, state: State[Model], run: Run) -> Model:
        count, width = state.rows.shape
        covariates = width - 1 if self._conditional else 0
        self._refuse_size(count, width)
        for index in range(covariates, width - self._classes):
            label = state.names[index] if state.names and not covariates else index
            name = "y" if covariates else "x" if width == 1 else f"column {_arguments.show(label)}"
            require_spread(name, state.rows[:, index])
        adapts = self._correlation is None or self._orders.shuffled
        continuous = np.arange(width) < width - self._classes
        units = resolutions(state.rows, adapts & continuous & (np.arange(width) >= covariates))
        rows, learns = spread(state.rows, units, 0), self._conditional and self._correlation is None
        trend = Trend.of(rows) if learns and not self._classes else Trend()
        residuals = trend.removed(rows)
        scale = Scale.of(residuals[:, continuous], adapts)
        if self._classes:
            scale = Scale(*np.hstack([scale, Scale.standard(1)]))
        standard = scale.forward(residuals)
        ranks = Ranks.of(standard[:, :covariates]) if learns else Ranks()
        law, total = self._passes(ranks.forward(standard), covariates, run)
        model = Model(trend, scale._replace(resolution=units), ranks, law, total)
        return replace(model, log_evidence=total + float(model.log_first(rows).sum()))

    def _update(self, state: State[Model], fit: Model, rows: Array, run: Run) -> Model:
        self._refuse_size(state.count + len(rows), rows.shape[1])
        rows = spread(rows, fit.scale.resolution, state.count)
        law, total = fit.law.extend(fit.standard(rows), state.count, self._orders, run)
        total += float(fit.log_first(rows).sum())
        return replace(fit, law=law, log_evidence=fit.log_evidence + total)

    def _passes(
        self, rows: Array, covariates: int, run: Run
    ) -> tuple[History | Line | Graded, float]:
        """The prediction after these standard rows, and the sum of their log ratios."""
        count, width = rows.shape
        if width > 1 or self._correlation is not None:
            return self._recursion(rows, covariates, run)
        if count > BUFFER:
            rows = np.random.default_rng(int.from_bytes(run.key)).permutation(rows)
        first, total = self._recursion(rows[:BUFFER], covariates, run)
        graded = Graded.after(first, rows[:BUFFER], count, run)
        law, rest = graded.extend(rows[BUFFER:], BUFFER, self._orders, run)
        return law, total + rest

    def _recursion(self, rows: Array, covariates: int, run: Run) -> tuple[History | Line, float]:
        count, width = rows.shape
        form = Line if width == 1 and self.orders * count**2 > _EXACT_WORK else History
        kernels = Kernels([], covariates, self._classes)
        correlations = self._given(width) or self._search(form, kernels, rows, run)
        return form.fit(kernels._replace(correlations=correlations), rows, self._orders, run)

    def _given(self, width: int) -> list[float] | None:
        given = self._correlation
        if isinstance(given, list) and len(given) != width:
            last = ", with y's last" if self._conditional else ""
            raise ValueError(
                f"correlation must be one number, or one for each of {width} columns{last}; "
                f"got {len(given)}"
            )
        return [given] * width if isinstance(given, float) else given

    def _search(
        self, form: type[History | Line], kernels: Kernels, rows: Array, run: Run
    ) -> list[float]:
        count, width = rows.shape
        if form is Line:
            orders = Orders(2, True)
        else:
            rows = rows[np.linspace(0, count - 1, min(count, _MOST_SEARCHED)).astype(np.int64)]
            # The evidence of a small sample varies most with its order, and costs least.
            most = max(self.orders, min(40, 10**6 // count**2)) if self._orders.shuffled else 1
            orders = self._orders._replace(number=min(most, max(2, _EXACT_WORK // len(rows) ** 2)))
        # A constant covariate says nothing, and any correlation would only inflate every weight.
        varies = (np.ptp(rows, axis=0) > 0) | (np.arange(width) >= kernels.covariates)

        def evidence(correlations: Array) -> float:
            trial = kernels._replace(correlations=(correlations * varies).tolist())
            return form.fit(trial, rows, orders, run, rough=True)[1]

        groups = [slice(kernels.covariates)] * self._conditional + [slice(kernels.covariates, None)]
        floors = np.where(np.arange(width) < kernels.covariates, 0.0, FLOOR)
        return list(map(float, _search.best(evidence, groups, floors) * varies))

    def _refuse_size(self, count: int, width: int) -> None:
        if width > 1 and count > _MOST_QUADRATIC:
            raise ValueError(
                f"with several columns {type(self).__name__} takes time n², so it fits at most "
                f"{_MOST_QUADRATIC:,} rows, got {count:,}; fit a sample of them"
            )

    def _draw_steps(self, future: Future, atoms: Array, out: Array, run: Run) -> None:
        """Fills `out` with the scores that future observations have under the present prediction.

        With covariates, each comes after the index of its row of `atoms`.
        """
        kernels = self._future_kernels()
        if len(kernels.correlations) > 1 and (future.horizon or 0) > _MOST_QUADRATIC:
            raise ValueError(
                f"with several columns a path of m steps takes time m², so it has at most "
                f"{_MOST_QUADRATIC:,}, got {future.horizon:,}; for the limit, use horizon=None"
            )
        _core.copula.walk(kernels, future, atoms, out, run)

    def _future_kernels(self) -> Kernels:
        """With several columns and learned correlations, the future's kernels are sharper.

        Many passes of one kernel resolve finer detail than a single pass does, and the fit keeps
        the noise of its first, large steps. Futures with the same kernel vary too little to cover
        either. Any kernel keeps them a martingale around the fit. The fit's weights sum to 2 log n,
        so the power falls like its inverse.
        """
        kernels = self._fitted().kernels
        if self._correlation is not None or len(kernels.correlations) == 1 or self.n_ == 0:
            return kernels
        power = min(0.5, self._sharpening() / np.log(self.n_))
        # The evidence overlooks slight bends. Allowing for one in each of many covariates would
        # leave a future no rows near any point.
        least = np.clip(1.2 / max(1, kernels.covariates), 0.1, 0.3)
        correlations = np.maximum(kernels.correlations, least) ** power
        if self._conditional:
            correlations[:-1] *= np.ptp(self._state.rows[:, :-1], axis=0) > 0
        return kernels._replace(correlations=correlations.clip(max=MOST_CORRELATION).tolist())

    @abstractmethod
    def _sharpening(self) -> float:
        """That power times log n. Simulation set it."""

    def _notes(self, densities: bool = False) -> tuple[str, ...]:
        model, notes = self._fitted(), []
        if self._correlation is not None and self.n_:
            notes.append(
                "With a given correlation these are the published futures, which can miscover "
                "badly; the default, correlation=None, guards against that."
            )
        elif densities and len(model.kernels.correlations) > 1 and self.n_:
            notes.append(
                "With several columns, a density is too high in any gap between its bumps, and "
                "its intervals do not allow for that."
            )
        return (*notes, *model.scale.notes())

    def _settings(self) -> dict[str, Any]:
        return {"correlation": self._correlation, "orders": self.orders}

    def _load_fit(self, stored: dict[str, Any]) -> Model:
        return Model.load(stored)


def plain(job: Job) -> Run:
    """For the work around a job's paths, which needs no seed and shows no progress."""
    return PLAIN_RUN._replace(threads=job.threads)


def _correlation(value: object) -> float:
    return _arguments.real("correlation", value, 0.0, MOST_CORRELATION)
