"""finetti's regressions and classifiers as scikit-learn estimators.

`import finetti` does not load this module, which needs scikit-learn. After a fit, `rule_` is the
finetti rule, and `posterior` passes its arguments on to it.
"""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

import finetti as ft
from finetti import _arguments, _inputs
from finetti._arguments import listing
from finetti._posterior._export import optional
from finetti._types import Array

optional("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = [
    "CopulaClassifier",
    "CopulaRegressor",
    "OnlineGLMClassifier",
    "OnlineGLMRegressor",
    "QuantileRegressor",
]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    rule_: Any

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._training(X, y, first=True)
        self.rule_ = self._fitted(X, y)
        return self

    def posterior(self, target: Any = None, **options: Any) -> ft.Posterior:
        check_is_fitted(self, "rule_")
        posterior: ft.Posterior = self.rule_.posterior(target, **options)
        return posterior

    def _fitted(self, X: Any, y: Array) -> Any:
        raise NotImplementedError

    def _training(self, X: Any, y: Any, first: bool, classes: Any = None) -> tuple[Any, Array]:
        X, y = validate_data(self, X, y, reset=first, dtype=np.float64)
        y = self._encoded(y, first, classes)
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else dict(zip(names, X.T, strict=True)), y

    def _encoded(self, y: Any, first: bool, classes: Any) -> Array:
        return np.asarray(y, dtype=np.float64)

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self, "rule_")
        return validate_data(self, X, reset=False, dtype=np.float64)


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Two classes with any labels."""

    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        second = self.predict_proba(X)[:, 1] > 0.5
        return np.asarray(self.classes_[second.astype(int)])

    def predict_proba(self, X: Any) -> Array:
        rows = self._rows(X)
        second = self._second(rows)
        return np.column_stack([1 - second, second])

    def _second(self, rows: Array) -> Array:
        """The probability of the second class."""
        raise NotImplementedError

    def _encoded(self, y: Any, first: bool, classes: Any) -> Array:
        check_classification_targets(y)
        known = unique_labels(y if classes is None else classes) if first else self.classes_
        if len(known) > 2:
            raise ValueError(
                "Only binary classification is supported. The type of the target is "
                f"{type_of_target(known)}; wrap this in OneVsRestClassifier."
            )
        if len(known) < 2:
            raise ValueError("y holds only one class; fit both, or give partial_fit classes=")
        if not np.isin(y, known).all():
            raise ValueError(f"y must hold only {listing(known)}, got {listing(np.unique(y))}")
        self.classes_ = known
        return np.asarray(y == known[1], dtype=np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class _Linear(_Estimator):
    fit_intercept: bool

    def partial_fit(self, X: Any, y: Any) -> Self:
        return self._continued(X, y, None)

    def _continued(self, X: Any, y: Any, classes: Any) -> Self:
        first = not hasattr(self, "rule_")
        X, y = self._training(X, y, first, classes)
        self.rule_ = (self._rule() if first else self.rule_).partial_fit(X, y)
        return self

    def _rule(self) -> ft.OnlineGLM:
        raise NotImplementedError

    def _fitted(self, X: Any, y: Array) -> ft.OnlineGLM:
        return self._rule().fit(X, y)

    def _split(self) -> tuple[float, Array]:
        """The intercept and the slopes."""
        coefficients = self.rule_.coefficients_
        return (coefficients[0], coefficients[1:]) if self.rule_.intercept else (0.0, coefficients)


class OnlineGLMClassifier(_Classifier, _Linear):
    """Logistic regression by `finetti.OnlineGLM`, with no penalty and no need to scale features."""

    def __init__(
        self, step: Literal["fisher", "gradient"] = "fisher", fit_intercept: bool = True
    ) -> None:
        self.step, self.fit_intercept = step, fit_intercept

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Adds rows. The first call needs `classes` unless its `y` holds both."""
        return self._continued(X, y, classes)

    @property
    def coef_(self) -> Array:
        return self._split()[1][None]

    @property
    def intercept_(self) -> Array:
        return np.array([self._split()[0]])

    def decision_function(self, X: Any) -> Array:
        return np.asarray(self._rows(X) @ self.coef_[0] + self.intercept_)

    def _rule(self) -> ft.OnlineGLM:
        return ft.OnlineGLM("logistic", self.step, self.fit_intercept)

    def _second(self, rows: Array) -> Array:
        return np.asarray(self.rule_.predict(rows))


class _Rates(ft.OnlineGLM):
    """scikit-learn's Poisson regressions take fractions, for which the sandwich still holds."""

    def _check_response(self, y: Array) -> None:
        _inputs.refuse("y", y, y < 0, "must not be negative")


class OnlineGLMRegressor(RegressorMixin, _Linear):  # type: ignore[misc]
    """Linear or Poisson regression by `finetti.OnlineGLM`."""

    def __init__(
        self,
        family: Literal["gaussian", "poisson"] = "gaussian",
        step: Literal["fisher", "gradient"] = "fisher",
        fit_intercept: bool = True,
    ) -> None:
        self.family, self.step, self.fit_intercept = family, step, fit_intercept

    @property
    def coef_(self) -> Array:
        return self._split()[1]

    @property
    def intercept_(self) -> float:
        return self._split()[0]

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        return np.asarray(self.rule_.predict(rows))

    def _rule(self) -> ft.OnlineGLM:
        kind = _Rates if self.family == "poisson" else ft.OnlineGLM
        return kind(self.family, self.step, self.fit_intercept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags


class _Copula(_Estimator):
    _kind: type[ft.CopulaClassifier | ft.CopulaRegression]

    def __init__(self, correlation: Any = None, orders: int = 10, random_state: Any = 0) -> None:
        self.correlation, self.orders, self.random_state = correlation, orders, random_state

    def _fitted(self, X: Any, y: Array) -> Any:
        seed = self.random_state
        if not isinstance(seed, int | np.integer | np.random.Generator):
            seed = check_random_state(seed).randint(2**31)
        return self._kind(self.correlation, self.orders).fit(X, y, rng=seed)


class CopulaClassifier(_Classifier, _Copula):
    """`finetti.CopulaClassifier`. `random_state` shuffles its orders."""

    _kind = ft.CopulaClassifier

    def _second(self, rows: Array) -> Array:
        return np.asarray(self.rule_.predict_proba(rows)[:, 1])


class CopulaRegressor(RegressorMixin, _Copula):  # type: ignore[misc]
    """`finetti.CopulaRegression`, which predicts the mean. `random_state` shuffles its orders."""

    _kind = ft.CopulaRegression

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        return np.asarray(self.rule_.predict(rows))


class QuantileRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Linear regression of one `quantile` by `finetti.QuantileRule`, with no penalty."""

    def __init__(
        self, quantile: float = 0.5, step: Literal["converged", "constant"] = "converged"
    ) -> None:
        self.quantile, self.step = quantile, step

    def predict(self, X: Any) -> Array:
        return np.asarray(self._rows(X) @ self.coef_ + self.intercept_)

    def posterior(self, target: Any = None, **options: Any) -> ft.Posterior:
        """By default, that of the intercept and `coef_`."""
        return super().posterior(
            ft.Quantile(self.quantile) if target is None else target, **options
        )

    def _fitted(self, X: Any, y: Array) -> ft.QuantileRule:
        rule = ft.QuantileRule(self.step)
        level = _arguments.real("quantile", self.quantile, *rule.levels_[[0, -1]])
        rule.fit(X, y)
        found = np.array([np.interp(level, rule.levels_, term) for term in rule.coefficients_.T])
        self.intercept_, self.coef_ = float(found[0]), found[1:]
        return rule
