"""The scikit-learn estimators."""

import subprocess
import sys

import finetti as ft
import numpy as np
import pytest
from finetti.sklearn import (
    CopulaClassifier,
    CopulaRegressor,
    OnlineGLMClassifier,
    OnlineGLMRegressor,
    QuantileRegressor,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

ESTIMATORS = [
    OnlineGLMClassifier(),
    OnlineGLMRegressor(),
    OnlineGLMRegressor("poisson"),
    CopulaClassifier(orders=2),
    CopulaRegressor(orders=2),
    QuantileRegressor(),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_own_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_regressor_is_least_squares_and_keeps_its_names():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    ours, theirs = OnlineGLMRegressor().fit(X, y), LinearRegression().fit(X, y)
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], rtol=1e-9)
    assert ours.posterior().labels == {"term": ("intercept", *X.columns)}
    assert_allclose(ours.posterior(ft.MeanResponse(X[:3]), rng=0).mean, ours.predict(X[:3]), 0.01)


def test_the_classifier_streams_text_labels_one_class_at_a_time():
    X, y = load_breast_cancer(return_X_y=True)
    X, labels = X[:, :3], np.array(["malignant", "benign"])[y]
    streamed = OnlineGLMClassifier()
    for first in range(0, len(y), 10):
        rows = slice(first, first + 10)
        streamed.partial_fit(X[rows], labels[rows], classes=["benign", "malignant"])
    assert_array_equal(streamed.coef_, OnlineGLMClassifier().fit(X, labels).coef_)
    assert streamed.score(X, labels) > 0.9
    with pytest.raises(ValueError, match="only 'benign', 'malignant'"):
        streamed.partial_fit(X[:1], ["other"])


def test_the_quantile_regressor_leaves_its_share_below():
    X, y = load_diabetes(return_X_y=True)
    fitted = QuantileRegressor(0.8).fit(X, y)
    assert np.mean(y < fitted.predict(X)) == pytest.approx(0.8, abs=0.02)
    post = fitted.posterior(draws=400, rng=0)
    assert np.all(np.abs(post.mean - [fitted.intercept_, *fitted.coef_]) < 0.3 * post.std)


def test_finetti_itself_does_not_load_scikit_learn():
    code = "import sys, finetti; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
