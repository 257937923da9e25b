"""Coverage of Mixture's cdf, density and mixing distribution.

Run by itself, it prints held-out log densities on real data, beside two peers.
"""

from functools import partial
from pathlib import Path

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import stats

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
DRAWS = 400


class Blend:
    """A finite mixture of SciPy distributions."""

    def __init__(self, *parts):
        self.weights, self.laws = zip(*parts, strict=True)

    def rvs(self, size, random_state):
        counts = random_state.multinomial(size, self.weights)
        pairs = zip(self.laws, counts, strict=True)
        return random_state.permutation(np.hstack([law.rvs(k, random_state) for law, k in pairs]))

    def pdf(self, x):
        return np.dot(self.weights, [law.pdf(x) for law in self.laws])

    def cdf(self, x):
        return np.dot(self.weights, [law.cdf(x) for law in self.laws])

    def ppf(self, q):
        x = np.linspace(-20, 20, 4001)
        return np.interp(q, self.cdf(x), x)


def bumps(spread):
    return Blend((0.5, stats.norm(-2, spread)), (0.5, stats.norm(2, spread)))


LEARNED, UNIT, POISSON = ft.Mixture(), ft.Mixture(scale=1), ft.Mixture("poisson")
TRUTHS = {
    "learned scales: normal": (LEARNED, stats.norm()),
    "learned scales: two bumps": (LEARNED, bumps(1)),
    "learned scales: lognormal": (LEARNED, stats.lognorm(0.8)),
    "learned scales: t(3)": (LEARNED, stats.t(3)),
    "scale 1: the kernel itself": (UNIT, stats.norm()),
    "scale 1: normal, sd 1.5": (UNIT, stats.norm(0, 1.5)),
    "scale 1: two bumps": (UNIT, bumps(1)),
    "poisson: the kernel itself": (POISSON, stats.poisson(4)),
    "poisson: gamma rates": (POISSON, stats.nbinom(2, 0.3)),
    "binomial: beta chances": (ft.Mixture("binomial", trials=20), stats.betabinom(20, 2, 5)),
}
MIXINGS = {
    "normal, sd 1": stats.norm(),
    "two bumps, sd 0.5": bumps(0.5),
    "gamma(2)": stats.gamma(2),
}


def observed(law, n, rng):
    points = law.ppf(LEVELS)
    density = law.pmf if hasattr(law, "pmf") else law.pdf
    return law.rvs(n, rng), {"cdf": law.cdf(points), "density": density(points)}


def curves(rule, law, n):
    points = law.ppf(LEVELS)
    target = {"cdf": ft.Cdf(points), "density": ft.Density(points)}
    return {"rule": rule, "target": target, "truth": partial(observed, law, n), "draws": DRAWS}


def noisy(law, n, rng):
    effects = law.rvs(n, rng)
    return rng.normal(effects), {"mixing cdf": LEVELS, "effects": effects[:20]}


def behind(law, data, rng):
    targets = {"mixing cdf": ft.MixingCdf(law.ppf(LEVELS)), "effects": ft.Effects(data[:20])}
    return ft.Mixture(scale=1).fit(data).posterior(targets, draws=DRAWS, rng=rng, threads=1)


def ranges(names, result):
    ends = {"lowest": np.min, "highest": np.max}
    return {
        f"{name}, {end}": pick(result[name].rate) for name in names for end, pick in ends.items()
    }


def hidden(result):
    return ranges(["mixing cdf"], result) | {"effects": result["effects"].rate.mean()}


def studies():
    cells, band = partial(ranges, ["cdf", "density"]), (0.92, 0.98)
    for n, share in (500, 1 / 4), (10**4, 1 / 8):
        table = f"Mixture at the quantiles 0.1, 0.3, ..., 0.9, n = {n:,}"
        for name, (rule, law) in TRUTHS.items():
            yield Study(table, name, curves(rule, law, n), cells, band, share)
    for n in 500, 10**4:
        for name, law in MIXINGS.items():
            design = {"rule": partial(behind, law), "truth": partial(noisy, law, n)}
            row = f"{name}, n = {n:,}"
            yield Study("Mixture's mixing distribution", row, design, hidden, None, 1 / 20)
    for decay in 1, 0.67:
        rule = ft.Mixture("normal", np.linspace(-5, 5, 101), "newton", decay=decay)
        row = f"two bumps, n = 2,000, decay {decay}"
        yield Study('step="newton"', row, curves(rule, bumps(1), 2000), cells, None, 1 / 20)


def real_data():
    from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
    from statsmodels.datasets import engel, sunspots

    galaxies = Path(__file__).parents[2] / "shared" / "data" / "galaxies.csv"
    if galaxies.exists():
        yield "galaxy velocities", np.loadtxt(galaxies, skiprows=1, delimiter=",", ndmin=2)[:, -1]
    yield "iris petal length", load_iris().data[:, 2]
    yield "wine proline", load_wine().data[:, 12]
    yield "household income", engel.load().data["income"].to_numpy()
    yield "yearly sunspots", sunspots.load().data["SUNACTIVITY"].to_numpy()
    yield "diabetes progression", load_diabetes().target
    yield "tumour area", load_breast_cancer().data[:, 3]


def held_out():
    from sklearn.mixture import BayesianGaussianMixture
    from sklearn.model_selection import KFold

    def scores(train, test):
        peer = BayesianGaussianMixture(n_components=10, max_iter=1000, random_state=0)
        return (
            ft.Mixture().fit(train).score(test),
            stats.gaussian_kde(train).logpdf(test).mean(),
            peer.fit(train[:, None]).score(test[:, None]),
        )

    print("| data | n | Mixture | gaussian_kde | BayesianGaussianMixture |\n|---|---|---|---|---|")
    for name, values in real_data():
        x = (values - values.mean()) / values.std()
        folds = KFold(10, shuffle=True, random_state=0).split(x)
        means = np.mean([scores(x[train], x[test]) for train, test in folds], axis=0)
        print(f"| {name} | {len(x)} |", " | ".join(f"{mean:.3f}" for mean in means), "|")


if __name__ == "__main__":
    held_out()
