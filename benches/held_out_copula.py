"""Held-out log density of CopulaDensity beside SciPy's and scikit-learn's estimators.

Five folds of data that statsmodels and scikit-learn bundle. All three see standardised columns.
"""

import warnings

import finetti as ft
import numpy as np
from scipy.stats import gaussian_kde
from sklearn import datasets as sklearn_data
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from sklearn.model_selection import KFold
from statsmodels import datasets as statsmodels_data


def samples():
    def frame(name):
        return getattr(statsmodels_data, name).load_pandas().data

    cancer = sklearn_data.load_breast_cancer(as_frame=True).data
    yield "Nile flow", frame("nile")[["volume"]]
    yield "sunspots", frame("sunspots")[["SUNACTIVITY"]]
    yield "Engel's incomes", frame("engel")[["income"]]
    yield "tumour area", cancer[["mean area"]]
    yield "CO₂ at Mauna Loa", frame("co2").dropna()
    yield "Engel's income and food", frame("engel")
    yield (
        "tumour radius, texture, concavity",
        cancer[["mean radius", "mean texture", "mean concavity"]],
    )
    yield "wine", sklearn_data.load_wine().data


def scores(train, test):
    mixture = BayesianGaussianMixture(n_components=10, random_state=0).fit(train)
    return (
        ft.CopulaDensity().fit(train).score(test),
        gaussian_kde(train.T).logpdf(test.T).mean(),
        mixture.score(test),
    )


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(
        "| data | n × d | CopulaDensity | gaussian_kde | BayesianGaussianMixture |\n"
        + "|---" * 5
        + "|"
    )
    for name, table in samples():
        rows = np.asarray(table, dtype=float)
        rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
        folds = KFold(5, shuffle=True, random_state=0).split(rows)
        means = np.mean([scores(rows[train], rows[test]) for train, test in folds], axis=0)
        cells = [f"**{each:.3f}**" if each == means.max() else f"{each:.3f}" for each in means]
        print("|", " | ".join([name, "{} × {}".format(*rows.shape), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
