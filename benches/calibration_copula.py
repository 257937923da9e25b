"""Coverage of the copula rules and the quantile rule, with default settings.

A dagger marks a truth that played no part in setting the rules' constants.
"""

from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import stats
from scipy.special import expit

AT_LEAST = 0.92, 1
LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


def normals(weights, means, deviations):
    parts = [stats.Normal(mu=mu, sigma=sigma) for mu, sigma in zip(means, deviations, strict=True)]
    return stats.Mixture(parts, weights=weights)


COLUMNS = {
    "normal": stats.Normal(),
    "two bumps": normals([0.75, 0.25], [-2, 2], [1, 1]),
    "lognormal": stats.exp(stats.Normal()),
    "t(3)": stats.make_distribution(stats.t)(df=3),
    "three bumps†": normals([0.25, 0.5, 0.25], [-4, 0, 3], [1, 0.7, 0.4]),
    "a deep gap†": normals([0.5, 0.5], [-3, 2], [1, 0.5]),
    "gamma(2)†": stats.make_distribution(stats.gamma)(a=2),
    "Laplace†": stats.make_distribution(stats.laplace)(),
}
# The number of covariates, their law, the mean or the log odds, and a regression's errors.
NORMAL, UNIFORM = stats.norm(), stats.uniform(-1.73, 3.46)
SURFACES = {
    "sine, d = 1": (1, NORMAL, lambda X: 2 * np.sin(2 * X[:, 0]), NORMAL),
    "linear, d = 3": (3, NORMAL, lambda X: X @ [1, 0.5, -0.5], NORMAL),
    "linear, d = 6": (6, NORMAL, lambda X: X.sum(axis=1) / 2, NORMAL),
    "bowl, little noise, d = 2": (
        2,
        UNIFORM,
        lambda X: X[:, 0] ** 2 + np.sin(2 * X[:, 1]),
        stats.norm(0, 0.3),
    ),
    "kink, skewed noise, d = 1†": (1, UNIFORM, lambda X: 2 * np.abs(X[:, 0]) - 2, stats.expon(-1)),
    "hill, t(4) noise, d = 3†": (
        3,
        NORMAL,
        lambda X: 3 * np.exp(-(X[:, :2] ** 2).sum(axis=1) / 2) - 1,
        stats.t(4),
    ),
    "skewed covariates, d = 4": (
        4,
        stats.lognorm(0.6),
        lambda X: 2 * np.log(X[:, 0]) - np.sqrt(X[:, 1] * X[:, 2]) + 1,
        stats.norm(0, 0.5),
    ),
    "saturation, d = 2†": (2, stats.expon(), lambda X: 3 * np.tanh(X[:, 0]) - X[:, 1] - 1, NORMAL),
}
# The columns' independent laws, and what the first adds to the last.
JOINTS = {
    "normal, d = 2": ([COLUMNS["normal"]] * 2, lambda x: x),
    "normal, d = 5": ([COLUMNS["normal"]] * 5, lambda x: x),
    "banana, d = 2": ([COLUMNS["normal"]] * 2, lambda x: x**2 / 2),
    "two clusters, d = 2": ([COLUMNS["two bumps"], COLUMNS["normal"]], np.tanh),
    "skewed wave, d = 3†": ([COLUMNS["gamma(2)†"], COLUMNS["normal"], COLUMNS["t(3)"]], np.sin),
}
# The covariates' law and number, the errors' law, and how fast their scale grows with the first.
SPREAD = stats.uniform(0, 2)
LINES = {
    "normal": (SPREAD, 1, NORMAL, 0),
    "unequal variances": (SPREAD, 1, NORMAL, 1),
    "lognormal": (SPREAD, 1, stats.lognorm(1), 0),
    "t(3), d = 5": (SPREAD, 5, stats.t(3), 0),
    "a group of 15%, with triple the noise": (stats.bernoulli(0.15), 1, NORMAL, 2),
    "lognormal covariates, Cauchy noise, d = 2": (stats.lognorm(1), 2, stats.cauchy(), 0.5),
    "exponential covariates, Laplace noise, d = 3†": (stats.expon(), 3, stats.laplace(), 1),
}


def span(rates):
    return f"{rates.min():.1%} to {rates.max():.1%}"


def column(law, size, rng):
    return law.sample(size, rng=rng), {"cdf": LEVELS, "density": law.pdf(law.icdf(LEVELS))}


def column_targets(law):
    """A quantile's interval holds its truth exactly when the cdf's there holds the level."""
    points = law.icdf(LEVELS)
    return {"cdf": ft.Cdf(points), "density": ft.Density(points)}


def streamed(targets, x, rng):
    rule = ft.CopulaDensity()
    for chunk in np.split(x, 20):
        rule.partial_fit(chunk, rng=rng, threads=1)
    return rule.posterior(targets, draws=1000, rng=rng, threads=1)


def column_cells(law, size, result):
    cdf, density = result["cdf"], result["density"]
    widths = cdf.width / (2 * 1.96 * np.sqrt(LEVELS * (1 - LEVELS) / size))
    relative = np.median(density.width / law.pdf(law.icdf(LEVELS)))
    return {
        "cdf and quantile": span(cdf.rate),
        "width over the empirical cdf's": f"{widths.min():.2f} to {widths.max():.2f}",
        "density, lowest": density.rate.min(),
        "highest": density.rate.max(),
        "median width over the density": f"{relative:.2f}",
    }


def columns():
    table = "CopulaDensity at the 10%, 25%, 50%, 75% and 90% points"
    for size in 100, 500, 10_000:
        for name, law in COLUMNS.items():
            design = {"rule": ft.CopulaDensity(), "target": column_targets(law), "draws": 1000}
            design["truth"] = partial(column, law, size)
            cells = partial(column_cells, law, size)
            yield Study(table, f"{name}, n = {size:,}", design, cells, AT_LEAST, 0.075)
    law, size = COLUMNS["two bumps"], 200_000
    design = {"rule": partial(streamed, column_targets(law)), "truth": partial(column, law, size)}
    cells, row = partial(column_cells, law, size), f"two bumps, n = {size:,}"
    yield Study("The same for a stream of 20 chunks", row, design, cells, AT_LEAST, 0.04)


def surface(name, size, rows, classes, rng):
    width, covariates, f, errors = SURFACES[name]
    X = covariates.rvs((size, width), random_state=rng)
    if classes:
        return (X, rng.random(size) < expit(f(X))), expit(f(rows))
    return (X, f(X) + errors.rvs(size, random_state=rng)), f(rows)


def joint_rows(name, size, rng):
    laws, shift = JOINTS[name]
    rows = np.column_stack([law.sample(size, rng=rng) for law in laws])
    density = np.prod([law.pdf(each) for law, each in zip(laws, rows.T, strict=True)], axis=0)
    rows[:, -1] += shift(rows[:, 0])
    return rows, density


def joint(name, size, density, rng):
    return joint_rows(name, size, rng)[0], density


def row_cells(result):
    return {
        "mean over the rows": result.rate.mean(),
        "range": span(result.rate),
        "width": f"{result.width.mean():.3g}",
    }


def tables():
    for size, share in (500, 0.025), (2500, 0.005):
        table = f"Several columns at ten typical rows, n = {size}"
        for rule in ft.CopulaRegression(), ft.CopulaClassifier():
            for name, (width, covariates, *_) in SURFACES.items():
                if size == 500 or name[-1] == "†":
                    rows = covariates.ppf(np.random.default_rng(0).uniform(0.05, 0.95, (10, width)))
                    classes = isinstance(rule, ft.CopulaClassifier)
                    design = {"rule": rule, "target": ft.MeanResponse(rows), "draws": 200}
                    design["truth"] = partial(surface, name, size, rows, classes)
                    row = f"{type(rule).__name__}, {name}"
                    yield Study(table, row, design, row_cells, AT_LEAST, share)
        for name in JOINTS if size == 500 else list(JOINTS)[-2:]:
            rows, density = joint_rows(name, 10, np.random.default_rng(0))
            design = {"rule": ft.CopulaDensity(), "target": ft.Density(rows), "draws": 200}
            design["truth"] = partial(joint, name, size, density)
            yield Study(table, f"CopulaDensity, {name}", design, row_cells, AT_LEAST, share)


def linear(name, size, rng):
    covariates, width, errors, growth = LINES[name]
    X, quantiles = covariates.rvs((size, width), random_state=rng), errors.ppf(LEVELS[::2])
    y = X[:, 0] + (1 + growth * X[:, 0]) * errors.rvs(size, random_state=rng)
    return (X, y), np.column_stack([quantiles, 1 + growth * quantiles, np.zeros((3, width - 1))])


def level_cells(result):
    rates = zip(LEVELS[::2], result.rate, strict=True)
    return {**{f"q = {level}": rate.mean() for level, rate in rates}, "lowest": result.rate.min()}


def quantiles():
    for step, size, share in (
        ("converged", 500, 0.1),
        ("converged", 10_000, 0.075),
        ("constant", 500, 0.0125),
    ):
        table = f"QuantileRule(step={step!r}), mean over the coefficients, n = {size:,}"
        target = AT_LEAST if step == "converged" else None
        for name in LINES if target else list(LINES)[:4]:
            design = {"rule": ft.QuantileRule(step), "target": ft.Quantile(LEVELS[::2])}
            design |= {"truth": partial(linear, name, size), "draws": 400}
            yield Study(table, name, design, level_cells, target, share)


def studies():
    yield from columns()
    yield from tables()
    yield from quantiles()
