"""Credible intervals for a year's progression of diabetes in 442 patients.

The data are those of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn bundles them.
"""

import finetti as ft
from sklearn.datasets import load_diabetes

patients = load_diabetes(as_frame=True, scaled=False).frame
patients = patients.rename(columns={"target": "progression"})
print(f"finetti {ft.__version__}, {ft.hardware()}\n")

targets = {
    "mean": ft.Mean("progression"),
    "median": ft.Quantile(0.5, column="progression"),
    "90th percentile": ft.Quantile(0.9, column="progression"),
    "correlation with BMI": ft.Correlation("progression", "bmi"),
}
print(ft.BayesianBootstrap().fit(patients).posterior(targets, rng=0))

heavy = patients.bmi >= 30
lighter = ft.BayesianBootstrap().fit(patients.progression[~heavy])
heavier = ft.BayesianBootstrap().fit(patients.progression[heavy])
gap = heavier.posterior(ft.Quantile(0.5), rng=0) - lighter.posterior(ft.Quantile(0.5), rng=0)
low, high = gap.interval(0.95)
print(f"\nAt a BMI of 30 or more, the median is higher by {low:.0f} to {high:.0f} (95%).")

ax = lighter.posterior(rng=0).plot(label="BMI under 30")
heavier.posterior(rng=0).plot(ax, label="BMI 30 or more")
ax.set(xlabel="progression after one year", ylabel="share of patients at or below")
ax.figure.savefig("diabetes.png")
print("Saved both distributions, with their 95% bands, as diabetes.png.")
