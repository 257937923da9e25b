"""Regression that learns from a stream of rows."""

import math
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _core, _inputs, _populations
from finetti._arguments import listing, show
from finetti._engine import Job, allocate
from finetti._glm._covariates import KnownLaw, reservoir
from finetti._glm._learners import Descent, Outlook, Scoring
from finetti._glm._outcomes import Outcomes, outcomes
from finetti._matrices import square_root
from finetti._posterior import Axis, Layout, Part
from finetti._recursive import MeanResponse
from finetti._recursive._targets import matched
from finetti._rule import Answer, BaseRule, Request
from finetti._targets import Parameters, Plan, Target
from finetti._types import Array, Labels

_MEAN_BOUNDS = {"logistic": (0.0, 1.0), "gaussian": (-np.inf, np.inf), "poisson": (0.0, np.inf)}
_STEPS = ("fisher", "gradient")
_MOST_COLUMNS = 1000
_MISCOVERS = (
    "step='gradient' is coherent but not calibrated: its intervals often miss the true "
    "coefficients. The default, step='fisher', covers them."
)


class State(NamedTuple):
    learner: Scoring | Descent
    names: Labels | None
    # A bounded sample of the covariates.
    kept: Array


class Walk(NamedTuple):
    """A future as the core takes it."""

    family: str
    dispersion: float
    seen: int
    coefficients: Array
    design: Array
    directions: Array


class OnlineGLM(BaseRule[State | None]):
    """A generalized linear model that learns row by row, in memory that does not grow.

    With no target, `posterior` gives the coefficients, the intercept first. `MeanResponse(X)`
    gives the mean outcome at some rows, and `predictive(X)` the law of a new one.

    Args:
        family: "logistic" for outcomes 0 and 1, "gaussian" for reals, or "poisson" for counts.
        step: "fisher" steps along the inverse of the Fisher information. It agrees with a batch
            fit, ignores the columns' scales, and allows for overdispersion and unequal variances.
            "gradient" is online gradient descent, (5.6) of Fortini and Petrone, which miscovers.
        intercept: Whether to add a constant term.
        start: The gradient rule's first coefficients, which are zero by default.
        covariates: The law of a row of X, if it is known: a SciPy distribution, or a table of
            equally likely rows. By default, futures draw from the rows that were fitted.
    """

    def __init__(
        self,
        family: Literal["logistic", "gaussian", "poisson"],
        step: Literal["fisher", "gradient"] = "fisher",
        intercept: bool = True,
        *,
        start: object = None,
        covariates: object = None,
    ) -> None:
        for name, value, known in ("family", family, _MEAN_BOUNDS), ("step", step, _STEPS):
            if not isinstance(value, str) or value not in known:
                raise ValueError(f"{name} must be one of {listing(known)}, got {show(value)}")
        if start is not None and step != "gradient":
            raise ValueError("start= is for step='gradient'; step='fisher' needs no start")
        self._family, self._step = family, step
        self._intercept = _arguments.flag("intercept", intercept)
        self._first = None if start is None else _inputs.column("start", start)
        self._known = None if covariates is None else KnownLaw(covariates)
        super().__init__()

    def fit(self, X: object, y: object) -> Self:
        """Starts afresh from the table `X` and the column `y`, in any order of rows."""
        return self._refit(lambda state: self._learn(state, X, y, whole=True))

    def partial_fit(self, X: object, y: object) -> Self:
        """Adds rows. Columns are matched by name. Chunks give the same result as one `fit`."""
        return self._extend(lambda state: self._learn(state, X, y, whole=False))

    @property
    def family(self) -> str:
        return self._family

    @property
    def step(self) -> str:
        return self._step

    @property
    def intercept(self) -> bool:
        return self._intercept

    @property
    def n_(self) -> int:
        return self._state.learner.rows if self._state else 0

    @property
    def terms_(self) -> Labels:
        """The name of each coefficient."""
        state = self._shaped()
        columns = state.names or range(state.kept.shape[1])
        return ("intercept", *columns) if self._intercept else tuple(columns)

    @property
    def coefficients_(self) -> Array:
        return self._outlook().coefficients.copy()

    @property
    def covariance_(self) -> Array:
        """The covariance of the coefficients' limit, as in `method="gaussian"`."""
        factor = self._snapshot()._factor()
        return factor @ factor.T

    @property
    def dispersion_(self) -> float:
        """The variance of a Gaussian outcome, or of a count over its mean."""
        return self._outlook().dispersion

    def predict(self, X: object) -> Array:
        """The mean outcome at each row of `X`."""
        rule = self._snapshot()
        return rule._means(rule._outlook().coefficients[None], rule._design_of(X)).ravel()

    def predictive(self, X: object) -> Outcomes:
        """The law of a new outcome at each row of `X`."""
        rule = self._snapshot()
        outlook, design = rule._outlook(), rule._design_of(X)
        variances: Array | float = outlook.dispersion
        freedom = math.inf
        if self._family == "gaussian" and self._step == "fisher":
            variances = variances + np.square(design @ outlook.factor).sum(axis=1)
            freedom = rule.n_ - design.shape[1]
        means = rule._means(outlook.coefficients[None], design)[0]
        return outcomes(self._family, means, variances, freedom)

    def score(self, X: object, y: object) -> float:
        """The mean log probability, or density, that the rule gives to held-out outcomes."""
        law = self.predictive(X)
        return float(law.logpdf(self._response(y, len(law.mean()))).mean())

    def log_evidence(self) -> float:
        """The log probability of y given X. For step="fisher" it is Schwarz's approximation."""
        return self._state.learner.log_evidence(self._family) if self._state else 0.0

    def _start(self) -> State | None:
        if self._known is not None:
            return self._blank(self._known.table.rows.shape[1], self._known.table.names)
        return None

    def _forecast(self) -> Any:
        """A whole row's law can only be drawn from, so the checks simulate."""
        return SimpleNamespace(exact=False)

    def _continued(self, *data: Any) -> Self:
        if len(data) == 2:
            return self.partial_fit(*data)
        # A simulated observation is a row of covariates and then the outcome.
        rows = np.asarray(data[0])
        return self.partial_fit(rows[:, :-1], rows[:, -1])

    def _blank(self, columns: int, names: Labels | None) -> State:
        if columns > _MOST_COLUMNS:
            raise ValueError(f"X must have at most {_MOST_COLUMNS} columns, got {columns}")
        kept, terms = np.empty((0, columns)), columns + self._intercept
        if self._step == "fisher":
            stream = _core.glm.Fisher(self._family, self._intercept, columns)
            return State(Scoring(stream), names, kept)
        first = np.zeros(terms) if self._first is None else self._first
        if len(first) != terms:
            raise ValueError(f"start must have {terms} numbers, one a term, got {len(first)}")
        return State(Descent(self._family, 0, first, np.zeros(terms * terms)), names, kept)

    def _learn(self, state: State | None, X: object, y: object, whole: bool) -> State | None:
        if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.flags.aligned:
            # To check and copy a clean array would cost as much as the fit. The core refuses what
            # is not finite, and the checked path then says where that is.
            with suppress(ValueError):
                return self._learn_table(state, _inputs.Table(X, None), y, whole)
        return self._learn_table(state, _inputs.table("X", X), y, whole)

    def _learn_table(
        self, state: State | None, table: _inputs.Table, y: object, whole: bool
    ) -> State | None:
        response = self._response(y, len(table.rows))
        if len(response) == 0:
            return state
        learner, names, kept = state or self._blank(table.rows.shape[1], table.names)
        rows = matched("X", table, names, kept.shape[1])
        kept = reservoir(kept, learner.rows, rows)
        return State(learner.learn(rows, response, whole), names or table.names, kept)

    def _response(self, y: object, rows: int) -> Array:
        values = _inputs.column("y", y)
        if len(values) != rows:
            raise ValueError(
                f"y must have one entry for each of X's {rows} rows, got {len(values)}"
            )
        self._check_response(values)
        return values

    def _check_response(self, y: Array) -> None:
        if self._family == "logistic":
            _inputs.refuse("y", y, (y != 0) & (y != 1), "must be 0 or 1 (or False or True)")
        if self._family == "poisson":
            _inputs.refuse("y", y, (y < 0) | (y != np.floor(y)), "must be whole and not negative")

    def _shaped(self) -> State:
        if self._state is None:
            raise ValueError("OnlineGLM does not know its columns yet; call fit(X, y) first")
        return self._state

    def _outlook(self) -> Outlook:
        return self._shaped().learner.outlook

    def _design(self, rows: Array) -> Array:
        return np.column_stack([np.ones(len(rows)), rows]) if self._intercept else rows

    def _design_of(self, X: object) -> Array:
        state = self._shaped()
        return self._design(matched("X", _inputs.table("X", X), state.names, state.kept.shape[1]))

    def _means(self, coefficients: Array, design: Array) -> Array:
        """A row of means for each row of `coefficients`."""
        out = allocate((len(coefficients), len(design)), "ask for fewer draws or rows")
        # Unlike BLAS, this gives a draw the same rounding however the draws are sliced.
        np.einsum("dt,tr->dr", coefficients, np.ascontiguousarray(design.T), out=out)
        _core.glm.respond(self._family, out)
        return out

    def _future_rows(self) -> Array:
        return self._shaped().kept if self._known is None else self._known.table.rows

    def _factor(self) -> Array:
        """A square root of the covariance: the sandwich, V_n/n or, for a known law, U_n/n."""
        outlook = self._checked_outlook()
        if self.n_ == 0:
            raise ValueError("method='gaussian' needs data; fit some, or use method='auto'")
        if self._step == "fisher" or self._known is None:
            return outlook.factor
        design = self._design(self._future_rows())
        variances = self.predictive(self._future_rows()).var()
        expected = design.T * variances @ design / len(design)
        return _core.glm.GAIN * square_root(expected / self.n_)

    def _checked_outlook(self) -> Outlook:
        self._shaped().learner.check(self.terms_, self._family)
        return self._outlook()

    def _walk(self) -> Walk:
        coefficients, dispersion, _, gain = self._checked_outlook()
        design = self._design(self._future_rows())
        return Walk(self._family, dispersion, self.n_, coefficients, design, design @ gain.T)

    def _own_limit(self) -> Target:
        return Parameters()

    def _applicable(self) -> tuple[type[Target], ...]:
        return Parameters, MeanResponse

    def _spread(self, targets: list[Target], request: Request) -> Answer:
        if request.method == "exact":
            raise ValueError("OnlineGLM has no exact sampler; use method='auto'")
        if request.future_only:
            raise ValueError(
                "at a horizon, OnlineGLM gives the coefficients that it will have learned by then, "
                "which build on the data; drop future_only"
            )
        if self._step == "fisher" and request.horizon is None:
            request = request._replace(method="gaussian")
        return super()._spread(targets, request)

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        job, layout = request.job, Layout("coefficient", (Axis("term", self.terms_),))
        plan = Plan(layout, [], len(self.terms_))
        out, method = _populations.room([plan], job), "gaussian"
        if request.method == "gaussian":
            centre = self._outlook().coefficients
            (own,) = _populations.normal_parts([plan], centre, self._factor(), out, job)
        else:
            literal, method = request.method == "simulate", "simulate"
            _core.walk_ends(self._walk(), request.horizon, literal, out, job.run())
            own = plan.part(out)
        parts = [
            self._mean_response(each, own) if isinstance(each, MeanResponse) else own
            for each in targets
        ]
        return Answer(parts, method, notes=(_MISCOVERS,) if self._step == "gradient" else ())

    def _mean_response(self, target: MeanResponse, coefficients: Part) -> Part:
        state = self._shaped()
        rows, layout = target._at(state.names, state.kept.shape[1], _MEAN_BOUNDS[self._family])
        return Part(self._means(coefficients.draws, self._design(rows)), layout)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        """Each step is a row of X, followed by its y."""
        rows, remedy = self._future_rows(), "ask for fewer paths or steps"
        out = allocate((job.paths, steps, rows.shape[1] + 1), remedy)
        drawn = allocate((job.paths, 2 * steps), remedy)
        _core.walk_steps(self._walk(), drawn, job.run())
        out[..., :-1], out[..., -1] = rows[drawn[:, ::2].astype(np.int64)], drawn[:, 1::2]
        return out

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"family": self._family, "step": self._step}
        settings["intercept"] = self._intercept
        if self._first is not None:
            settings["start"] = self._first.tolist()
        if self._known is not None:
            settings["covariates"] = self._known.dump()
        return settings

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if "covariates" in settings:
            return settings | {"covariates": KnownLaw.load(settings["covariates"])}
        return settings

    def _shown_settings(self) -> dict[str, str]:
        known = {} if self._known is None else {"covariates": repr(self._known)}
        return super()._shown_settings() | known

    def _dump(self) -> dict[str, Any]:
        if self._state is None:
            return {}
        learner, names, kept = self._state
        return {"learner": learner.dump(), "names": names, "kept": kept}

    def _load(self, state: dict[str, Any]) -> State | None:
        if not state:
            return None
        learner: Scoring | Descent
        if self._step == "fisher":
            learner = Scoring.load(self._family, self._intercept, state["learner"])
        else:
            learner = Descent.load(state["learner"])
        return State(learner, state["names"], state["kept"])
