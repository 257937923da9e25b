"""Coverage of Mixture's cdf, density and mixing distribution.

Run by itself, it prints held-out log densities on real data, beside two peers.
"""

from functools import partial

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
    "learned scales: gamma(2)": (LEARNED, stats.gamma(2)),
    "learned scales: skewed bumps": (
        LEARNED,
        Blend((0.75, stats.norm()), (0.25, stats.norm(1.5, 1 / 3))),
    ),
    "scale 1: the kernel itself": (UNIT, stats.norm()),
    "scale 1: normal, sd 1.5": (UNIT, stats.norm(0, 1.5)),
    "scale 1: two bumps": (UNIT, bumps(1)),
    "poisson: the kernel itself": (POISSON, stats.poisson(4)),
    "poisson: rare events": (POISSON, stats.poisson(0.3)),
    "poisson: gamma rates": (POISSON, stats.nbinom(2, 0.3)),
    "binomial: beta chances": (ft.Mixture("binomial", trials=20), stats.betabinom(20, 2, 5)),
}
MIXINGS = {
    "normal, sd 1": stats.norm(),
    "normal, sd 5": stats.norm(0, 5),
    "two bumps, sd 0.5": bumps(0.5),
    "gamma(2)": stats.gamma(2),
    "uniform": stats.uniform(-2, 4),
    "80% in a spike of sd 0.1": Blend((0.8, stats.norm(0, 0.1)), (0.2, stats.norm(0, 3))),
}
# The law of an observation given its parameter and size, and the sizes by their levels.
KERNELS = {
    "scale": ("normal", stats.norm, stats.lognorm(0.5).ppf),
    "exposure": ("poisson", lambda rate, size: stats.poisson(rate * size), stats.lognorm(1).ppf),
    "trials": (
        "binomial",
        lambda p, size: stats.binom(size.astype(int), p),
        stats.nbinom(2, 0.1, 1).ppf,
    ),
}
UNEQUAL = {
    "scales: one location": ("scale", stats.norm(0, 1e-9)),
    "scales: t(5) locations": ("scale", stats.t(5)),
    "exposures: one rate": ("exposure", stats.norm(3, 1e-9)),
    "exposures: lognormal rates": ("exposure", stats.lognorm(0.6, scale=3)),
    "trials: one chance": ("trials", stats.norm(0.3, 1e-9)),
    "trials: beta chances": ("trials", stats.beta(3, 6)),
}
MODES = {
    "normal": (stats.norm(), 1),
    "gamma(3)": (stats.gamma(3), 1),
    "two bumps": (bumps(1), 2),
    "a small third bump": (Blend((0.95, bumps(0.7)), (0.05, stats.norm(6, 0.5))), 3),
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


def unequal(name, n):
    """The sizes are the same in each sample, and future observations take after them."""
    argument, law = UNEQUAL[name]
    kernel, noise, sizes = KERNELS[argument]
    sizes, parameters = (
        np.random.default_rng(0).permutation(ppf(even(n))) for ppf in (sizes, law.ppf)
    )
    points = np.quantile(noise(parameters, sizes).rvs(random_state=0), LEVELS, method="lower")
    laws = noise(law.ppf(even(1000))[:, None], np.sort(sizes)[(even(500) * n).astype(int)])
    curves = {"cdf": laws.cdf, "density": laws.pmf if hasattr(laws, "pmf") else laws.pdf}
    truth = {name: [curve(point).mean() for point in points] for name, curve in curves.items()}
    if law.std() > 1e-6:
        truth["mixing cdf"] = LEVELS
    targets = {
        "cdf": ft.Cdf(points),
        "density": ft.Density(points),
        "mixing cdf": ft.MixingCdf(law.ppf(LEVELS)),
    }
    return {
        "rule": partial(sized, kernel, argument, sizes, {name: targets[name] for name in truth}),
        "truth": partial(with_sizes, law, noise, sizes, truth),
    }


def even(count):
    return (np.arange(count) + 0.5) / count


def with_sizes(law, noise, sizes, truth, rng):
    return noise(law.rvs(len(sizes), rng), sizes).rvs(random_state=rng), truth


def sized(kernel, argument, sizes, targets, data, rng):
    rule = ft.Mixture(kernel).fit(data, **{argument: sizes})
    return rule.posterior(targets, draws=DRAWS, rng=rng, threads=1)


def with_modes(law, modes, n, rng):
    return law.rvs(n, rng), modes


def ranges(result):
    """The lowest and the highest rate among the points of each curve."""
    ends = {"lowest": np.min, "highest": np.max}
    return {
        f"{name}, {end}": pick(result[name].rate)
        for name in ("cdf", "density")
        for end, pick in ends.items()
    }


def with_mixing(mixed, result):
    return ranges(result) | {"mixing cdf, lowest": result["mixing cdf"].rate.min() if mixed else ""}


def hidden(result):
    cdf = result["mixing cdf"]
    return {
        "mixing cdf, lowest": cdf.rate.min(),
        "highest": cdf.rate.max(),
        "mean width": f"{cdf.width.mean():.2f}",
        "effects": result["effects"].rate.mean(),
    }


def counted(result):
    return {"coverage": float(result.rate), "mean width": f"{float(result.width):.1f}"}


def studies():
    band = 0.92, 0.98
    for n, share in (50, 1 / 4), (500, 1 / 4), (10**4, 1 / 8):
        for name, (rule, law) in TRUTHS.items():
            yield Study(f"Mixture, n = {n:,}", name, curves(rule, law, n), ranges, band, share)
    for n, share in (500, 1 / 8), (10**4, 1 / 20):
        for name, (_, law) in UNEQUAL.items():
            cells = partial(with_mixing, law.std() > 1e-6)
            yield Study(f"Unequal sizes, n = {n:,}", name, unequal(name, n), cells, band, share)
    for n in 50, 500, 10**4:
        for name, law in MIXINGS.items():
            design = {"rule": partial(behind, law), "truth": partial(noisy, law, n)}
            row = f"{name}, n = {n:,}"
            yield Study("The mixing distribution", row, design, hidden, (0.92, 1), 1 / 20)
    for n in 100, 2000:
        for name, (law, modes) in MODES.items():
            design = {"rule": LEARNED, "target": ft.Modes(), "draws": DRAWS}
            design["truth"] = partial(with_modes, law, modes, n)
            yield Study("Modes", f"{name}, n = {n:,}", design, counted, (0.92, 1), 1 / 32)
    for decay in 1, 0.67:
        rule = ft.Mixture("normal", np.linspace(-5, 5, 101), "newton", decay=decay)
        row = f"two bumps, n = 2,000, decay {decay}"
        yield Study('step="newton"', row, curves(rule, bumps(1), 2000), ranges, None, 1 / 64)


def real_data():
    from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
    from statsmodels.datasets import engel, sunspots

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
