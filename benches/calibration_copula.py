"""Coverage of the copula rules and the quantile rule, with default settings."""

from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import stats
from scipy.special import expit

LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
TRUTHS = {
    "normal": stats.Normal(),
    "two bumps": stats.Mixture(
        [stats.Normal(mu=-2, sigma=1), stats.Normal(mu=2, sigma=1)], weights=[0.75, 0.25]
    ),
    "lognormal": stats.exp(stats.Normal()),
    "t(3)": stats.make_distribution(stats.t)(df=3),
}
SURFACES = {
    "sine, d = 1": (1, lambda X: 2 * np.sin(2 * X[:, 0])),
    "weak, d = 2": (2, lambda X: 0.2 * X[:, 0]),
    "linear, d = 3": (3, lambda X: X @ [1, 0.5, -0.5]),
    "linear, d = 6": (6, lambda X: X.sum(axis=1) / 2),
}
# The law of the errors, how fast their scale grows with the first covariate, and the columns.
ERRORS = {
    "normal": (stats.norm(), 0, 1),
    "unequal variances": (stats.norm(), 1, 1),
    "lognormal": (stats.lognorm(1), 0, 1),
    "t(3), d = 5": (stats.t(3), 0, 5),
}
AT_LEAST = 0.92, 1


def column(law, size, rng):
    points = law.icdf(LEVELS)
    return law.sample(size, rng=rng), {
        "cdf": LEVELS,
        "density": law.pdf(points),
    }


def column_targets(law):
    """A quantile's interval holds its truth exactly when the cdf's there holds the level."""
    points = law.icdf(LEVELS)
    return {"cdf": ft.Cdf(points), "density": ft.Density(points)}


def streamed(targets, x, rng):
    rule = ft.CopulaDensity()
    for chunk in np.split(x, 20):
        rule.partial_fit(chunk, rng=rng, threads=1)
    return rule.posterior(targets, draws=200, rng=rng, threads=1)


def span(rates):
    return f"{rates.min():.1%} to {rates.max():.1%}"


def column_cells(size, result):
    widths = result["cdf"].width / (2 * 1.96 * np.sqrt(LEVELS * (1 - LEVELS) / size))
    return {
        "cdf and quantile, worst level": result["cdf"].rate.min(),
        "width over the empirical cdf's": f"{widths.min():.2f} to {widths.max():.2f}",
        "density": span(result["density"].rate),
    }


def columns():
    table = "CopulaDensity at the 10%, 25%, 50%, 75% and 90% points"
    for size in 500, 10_000:
        for name, law in TRUTHS.items():
            design = {"rule": ft.CopulaDensity(), "target": column_targets(law), "draws": 200}
            design["truth"] = partial(column, law, size)
            yield Study(
                table,
                f"{name}, n = {size:,}",
                design,
                partial(column_cells, size),
                AT_LEAST,
                0.0375,
            )
    law = TRUTHS["two bumps"]
    design = {
        "rule": partial(streamed, column_targets(law)),
        "truth": partial(column, law, 200_000),
    }
    yield Study(
        "The same for a stream of 20 chunks",
        "two bumps, n = 200,000",
        design,
        partial(column_cells, 200_000),
        AT_LEAST,
        0.005,
    )


def surface(f, size, rows, classes, rng):
    X = rng.normal(size=(size, rows.shape[1]))
    if classes:
        return (X, rng.random(size) < expit(f(X))), expit(f(rows))
    return (X, f(X) + rng.normal(size=size)), f(rows)


def joint(law, rows, rng):
    return law.rvs(500, random_state=rng), law.pdf(rows)


def surface_cells(result):
    return {
        "mean over the rows": result.rate.mean(),
        "range": span(result.rate),
        "width": f"{result.width.mean():.3f}",
    }


def surfaces():
    for size, share, names in (500, 0.0075, SURFACES), (2500, 0.0025, ["linear, d = 3"]):
        table = f"Several columns at ten typical rows, n = {size}"
        for rule in ft.CopulaRegression(), ft.CopulaClassifier():
            for name in names:
                width, f = SURFACES[name]
                rows = np.random.default_rng(0).normal(size=(10, width)).clip(-1.6, 1.6)
                truth = partial(surface, f, size, rows, isinstance(rule, ft.CopulaClassifier))
                design = {
                    "rule": rule,
                    "target": ft.MeanResponse(rows),
                    "truth": truth,
                    "draws": 200,
                }
                yield Study(
                    table, f"{type(rule).__name__}, {name}", design, surface_cells, AT_LEAST, share
                )
        if size == 500:
            law = stats.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]])
            rows = law.rvs(10, random_state=0)
            design = {"rule": ft.CopulaDensity(), "target": ft.Density(rows), "draws": 200}
            design["truth"] = partial(joint, law, rows)
            yield Study(
                table, "CopulaDensity, normal, d = 2", design, surface_cells, AT_LEAST, share
            )


def linear(errors, size, rng):
    law, growth, width = errors
    X, quantiles = rng.uniform(0, 2, (size, width)), law.ppf(LEVELS[::2])
    y = X[:, 0] + (1 + growth * X[:, 0]) * law.rvs(size, random_state=rng)
    return (X, y), np.column_stack([quantiles, 1 + growth * quantiles, np.zeros((3, width - 1))])


def level_cells(result):
    return {
        f"q = {level}": rate.mean() for level, rate in zip(LEVELS[::2], result.rate, strict=True)
    }


def quantiles():
    for step, size, share in (
        ("converged", 500, 0.05),
        ("converged", 10_000, 0.0125),
        ("constant", 500, 0.0125),
    ):
        table = f"QuantileRule(step={step!r}), mean over the coefficients, n = {size:,}"
        for name, errors in ERRORS.items():
            design = {
                "rule": ft.QuantileRule(step),
                "target": ft.Quantile(LEVELS[::2]),
                "draws": 200,
            }
            design["truth"] = partial(linear, errors, size)
            yield Study(
                table, name, design, level_cells, AT_LEAST if step == "converged" else None, share
            )


def studies():
    yield from columns()
    yield from surfaces()
    yield from quantiles()
