"""The copula rule for two classes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _core, _inputs
from finetti._arguments import listing
from finetti._copula._base import CopulaRule, Model, plain
from finetti._copula._history import Future
from finetti._copula._stream import State, TooFew, paired, refuse_methods
from finetti._copula._targets import typical_rows
from finetti._engine import PLAIN_RUN, Job, Run, allocate
from finetti._posterior import Part
from finetti._predictive import Parametric
from finetti._recursive import MeanResponse
from finetti._rule import Answer, Request
from finetti._targets import Target
from finetti._types import Array, Labels, Rng

# A future follows the prediction at every row that can come again, so these are thinned.
_MOST_ATOMS, _ROWS_AT_ONCE = 2048, 2048


class ClassLaws(Parametric):
    """One law for each row. `pmf` and `rvs` deal in labels, and the rest in 0 and 1."""

    def __init__(self, classes: Labels, chances: Array) -> None:
        from scipy import stats

        super().__init__(stats.bernoulli(chances))
        self._classes, self._chances = classes, chances

    def mean(self) -> Any:
        return self._chances.copy()

    def var(self) -> Any:
        return self._law.var()

    def interval(self, level: float = 0.95) -> Any:
        raise TypeError("a class has no interval; use pmf, or posterior(MeanResponse(X))")

    def pmf(self, x: ArrayLike) -> Any:
        labels = np.asarray(x, dtype=object)
        first, second = (labels == label for label in self._classes)
        return np.where(second, self._chances, np.where(first, 1 - self._chances, 0.0))[()]

    def _cdf(self, x: Array) -> Array:
        if self._classes != (0, 1):
            raise TypeError("only the classes 0 and 1 have a cdf; use pmf")
        return super()._cdf(x)

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        second = rng.random((count, len(self._chances))) < self._chances
        return np.asarray(_inputs.label_array(self._classes)[second.astype(np.int64)])


class CopulaClassifier(CopulaRule):
    """The probability of each of two classes given covariates, with no assumed shape.

    It is the recursion of Fong, Holmes and Walker (2023). `MeanResponse(X)` is the probability of
    the second of `classes_`. With no target, `posterior` gives that along a single covariate, or
    else at the first 50 rows. It fits in time n².

    Args:
        correlation: One number, or one for each covariate and last the class's. By default they
            are learned, and one near 0 marks a covariate that does not matter.
        orders: How many shuffled orders of the data to average over; 1 means the given order.
    """

    _classes = True

    def fit(self, X: object, y: object, *, rng: Rng = 0, threads: int | None = None) -> Self:
        """Starts afresh from the table `X` and any two labels `y`. `rng` shuffles the orders."""
        return self._refit(lambda state: self._observe(state, X, y, rng, threads, False))

    def partial_fit(
        self, X: object, y: object, *, rng: Rng = 0, threads: int | None = None
    ) -> Self:
        """Adds rows, and learns the scale and the correlations again as `CopulaDensity` does."""
        return self._extend(lambda state: self._observe(state, X, y, rng, threads, True))

    @property
    def classes_(self) -> Labels:
        return self._state.classes

    def predictive(self, X: object) -> ClassLaws:
        """The law of a new class at each row of `X`."""
        rule = self._snapshot()
        return ClassLaws(rule.classes_, rule.predict_proba(X)[:, 1])

    def predict_proba(self, X: object) -> Array:
        """The probability of each of `classes_`, at each row of `X`."""
        rule = self._snapshot()
        return rule._chances(rule._covariates(X), PLAIN_RUN)[1]

    def predict(self, X: object) -> NDArray[Any]:
        """The likelier class at each row of `X`."""
        rule = self._snapshot()
        return np.asarray(_inputs.label_array(rule.classes_)[rule.predict_proba(X).argmax(axis=1)])

    def score(self, X: object, y: object) -> float:
        """The mean log probability of held-out classes."""
        rule = self._snapshot()
        rule._fitted()
        rows = rule._held_out(X, _inputs.codes("y", y, rule.classes_).astype(np.float64))
        chances = rule.predict_proba(rows[:, :-1])
        return float(np.log(np.where(rows[:, -1] > 0, chances[:, 1], chances[:, 0])).mean())

    def _observe(
        self,
        state: State[Model],
        X: object,
        y: object,
        rng: Rng,
        threads: int | None,
        patient: bool,
    ) -> State[Model]:
        labels, codes = _inputs.encode("y", y)
        classes = state.classes
        if not set(labels) <= set(classes):
            classes = _inputs.ordered(dict.fromkeys((*classes, *labels)))
        if len(classes) > 2:
            raise ValueError(
                f"y must hold two classes, got {listing(classes)}; fit one class against the rest"
            )
        if state.classes and classes[0] != state.classes[0]:
            # The one class so far has turned out to be the second.
            state = replace(state, rows=np.column_stack([state.rows[:, :-1], np.ones(state.count)]))
        coded = np.array([classes.index(label) for label in labels], dtype=np.float64)[codes]
        return self._add(
            replace(state, classes=classes), *paired(state, X, coded), rng, threads, patient
        )

    def _learn(self, state: State[Model], run: Run) -> Model:
        if len(state.classes) < 2:
            raise TooFew(
                f"y must hold two classes, but has only one class, {listing(state.classes)}"
            )
        return super()._learn(state, run)

    def _chances(self, X: Array, run: Run) -> tuple[Array, Array]:
        """The rows on the standard scale, and the probability of each class there."""
        model = self._fitted()
        rows = model.standard(np.column_stack([X, np.zeros(len(X))]))
        chances = np.hstack(model.law.levels(rows, run)[:2])
        return rows, chances / chances.sum(axis=1, keepdims=True)

    def _atoms(self) -> Array:
        X = self._state.rows[:, :-1]
        return (
            X
            if len(X) <= _MOST_ATOMS
            else np.random.default_rng(0).choice(X, _MOST_ATOMS, replace=False)
        )

    def _sharpening(self) -> float:
        return 1.5

    def _own_limit(self) -> Target:
        self._fitted()
        return typical_rows(self._state.rows[:, :-1])

    def _applicable(self) -> tuple[type[Target], ...]:
        return (MeanResponse,)

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        refuse_methods(self, request)
        kernels, job, parts = self._future_kernels(), request.job, []
        future, atoms = Future.of(self.n_, request), self._chances(self._atoms(), plain(job))
        for target in targets:
            assert isinstance(target, MeanResponse)
            X, layout = target._at(self._state.names, kernels.covariates, (0.0, 1.0))
            out = allocate((job.paths, len(X)), "ask for fewer draws or rows")
            for first in range(0, len(X), _ROWS_AT_ONCE):
                asked = self._chances(X[first : first + _ROWS_AT_ONCE], plain(job))
                rows, chances = map(np.vstack, zip(atoms, asked, strict=True))
                found = np.empty((job.paths, len(asked[0])))
                _core.copula.class_futures(
                    kernels, future, (rows, chances, len(atoms[0])), found, job.run()
                )
                out[:, first : first + _ROWS_AT_ONCE] = found
            parts.append(Part(out, layout))
        return Answer(parts, "simulate", notes=self._notes())

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        """Each step is a row of X, followed by its class's position in `classes_`."""
        kernels, X, remedy = self._future_kernels(), self._atoms(), "ask for fewer paths or steps"
        out = allocate((job.paths, steps, X.shape[1] + 1), remedy)
        drawn = allocate((job.paths, 2 * steps), remedy)
        start = (*self._chances(X, plain(job)), len(X))
        _core.copula.class_futures(
            kernels, Future(self.n_, steps, "literal"), start, drawn, job.run()
        )
        out[..., :-1], out[..., -1] = X[drawn[:, ::2].astype(np.int64)], drawn[:, 1::2]
        return out
