"""The copula rules beside JAX, if that is installed, and beside statsmodels."""

from importlib.util import find_spec

import finetti as ft
import numpy as np
from timing import Row, best, duration, race


def bumps(size):
    rng = np.random.default_rng(0)
    return rng.standard_normal(size) + np.where(rng.random(size) < 0.2, 2, -2)


def alone(workload, call):
    return Row(workload, duration(*best(call, budget=0.5)), "", "")


def beside_jax():
    import copula_jax

    # The correlation that the galaxies data get; a higher one costs more.
    rule = ft.CopulaDensity(0.94).fit(bumps(82))
    grid, x = np.linspace(-6, 6, 200), bumps(2000)
    cdf, target = rule.predictive().cdf(grid), ft.Density(grid)
    theirs, limit, literal = best(
        lambda: copula_jax.futures(cdf, 82, 0.94, 1000, 5000),
        lambda: rule.posterior(target, draws=1000),
        lambda: rule.posterior(target, draws=1000, horizon=5000, method="simulate"),
    )
    for name, ours, goal in ("the limit", limit, 40), ("5000 literal steps", literal, 4):
        workload = f"copula density, n = 82, 200 points, 1000 draws: {name}"
        peer, ratio = f"JAX, 5000 steps: {duration(theirs)}", theirs / ours
        yield Row(workload, duration(ours), peer, f"{ratio:,.1f}×", f"{goal}×", ratio >= goal)
    default = ft.CopulaDensity().fit(bumps(82))
    (ours,) = best(lambda: default.posterior(target, draws=1000))
    workload, ratio = "the same with the default rule: the limit", theirs / ours
    yield Row(workload, duration(ours), peer, f"{ratio:,.1f}×", "40×", ratio >= 40)
    workload = "copula fit with the search for the correlation, n = 2000"
    yield race(workload, lambda: ft.CopulaDensity().fit(x), "JAX", lambda: copula_jax.fit(x), 20)


def sizes():
    samples = [bumps(10**power) for power in (5, 6)]
    small, large = best(*(lambda x=x: ft.CopulaDensity().fit(x) for x in samples), budget=0)
    peer, ratio = f"n = 10⁵: {duration(small)}", large / small
    yield Row(
        "copula fit, n = 10⁶",
        duration(large),
        peer,
        f"{ratio:.1f}× the time",
        "at most 12×",
        ratio <= 12,
    )
    yield alone("copula fit, n = 82", lambda: ft.CopulaDensity().fit(samples[0][:82]))
    rule = ft.CopulaDensity().fit(samples[1])
    yield alone("copula density, n = 10⁶, 200 points, 4000 draws", rule.posterior)


def regressions():
    from statsmodels.regression.quantile_regression import QuantReg

    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 5))
    y, design = X[:, 0] + rng.normal(size=len(X)), np.column_stack([np.ones(len(X)), X])
    yield race(
        "quantile regression, n = 10⁴, d = 5, intervals at 9 levels",
        lambda: ft.QuantileRule().fit(X, y).posterior().interval(),
        "statsmodels",
        lambda: [QuantReg(y, design).fit(level / 10).conf_int() for level in range(1, 10)],
    )
    for rule, response in (ft.CopulaRegression(), y[:1000]), (ft.CopulaClassifier(), y[:1000] > 0):
        name = type(rule).__name__
        yield alone(
            f"{name} fit, n = 1000, d = 5", lambda rule=rule, y=response: rule.fit(X[:1000], y)
        )
        yield alone(
            f"{name} posterior at 50 rows, 1000 draws", lambda rule=rule: rule.posterior(draws=1000)
        )


def rows():
    if find_spec("jax"):
        yield from beside_jax()
    else:
        yield Row("4 and 5. copula rule", "", "skipped: pip install jax", "")
    yield from sizes()
    yield from regressions()
