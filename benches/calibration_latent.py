"""Coverage of the latent-variable models with default settings, from 1000 draws."""

from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import stats

SIZE, DRAWS = 500, 1000
# These studies run Markov chains, so they take this share of the repeats.
SHARE = 0.2
TRUTHS = {
    "normal": stats.Normal(),
    "two bumps": stats.Mixture(
        [stats.Normal(mu=-2, sigma=1), stats.Normal(mu=2, sigma=0.7)], weights=[0.6, 0.4]
    ),
    "t(5)": stats.make_distribution(stats.t)(df=5),
    "gamma(3)": stats.make_distribution(stats.gamma)(a=3),
    "Weibull(1.5)": stats.make_distribution(stats.weibull_min)(c=1.5),
    "a spike on a slope": stats.Mixture(
        [stats.make_distribution(stats.beta)(a=2, b=4), stats.Normal(mu=0.6, sigma=0.03)],
        weights=[0.8, 0.2],
    ),
}
MEANS = np.array([0.0, 3.0, 6.0])
TRANSITIONS = np.array([[0.95, 0.03, 0.02], [0.05, 0.9, 0.05], [0.02, 0.08, 0.9]])


def mixture_design(law):
    grid = law.icdf(np.linspace(0.05, 0.95, 19))
    targets = {"density": ft.Density(grid), "cdf": ft.Cdf(grid), "mean": ft.Mean()}
    values = {"density": law.pdf(grid), "cdf": law.cdf(grid), "mean": law.mean()}

    def truth(rng):
        return law.sample(SIZE, rng=rng), values

    return {"rule": ft.DirichletMixture(), "target": targets, "truth": truth, "draws": DRAWS}


def mixture_cells(result):
    return {
        "density, mean of 19 points": result["density"].rate.mean(),
        "at the worst point": result["density"].rate.min(),
        "width": f"{result['density'].width.mean():.3f}",
        "density band": result["density"].band,
        "cdf, mean of 19 points": result["cdf"].rate.mean(),
        "mean": result["mean"].rate,
    }


def regimes(emit, rng):
    path = [0]
    for position in rng.random(SIZE + 4):
        path.append(np.searchsorted(TRANSITIONS[path[-1]].cumsum(), position))
    x, means = emit(np.array(path), rng)
    values = {"transitions": TRANSITIONS, "signal": means[:SIZE], "next": x[SIZE:]}
    return (x[:SIZE], np.array(path[:SIZE])), values


def normal(path, rng):
    return rng.normal(MEANS[path]), MEANS[path]


def poisson(path, rng):
    rates = (1.5 + MEANS[path] / 2) ** 2
    return rng.poisson(rates), rates


def hidden_markov(emission, data, rng):
    (x, path), options = data, {"rng": rng, "threads": 1}
    rule = ft.InfiniteHMM(emission).fit(x, **options)
    targets = {
        "transitions": ft.TransitionMatrix(),
        "signal": ft.Signal(),
        "next": ft.NextValues(5),
    }
    post = rule.posterior(targets, draws=DRAWS, **options)
    # Each true state is read from the summary's state that holds most of it.
    own = [np.bincount(rule.states_[path == state], minlength=1).argmax() for state in range(3)]
    ends = tuple(end[np.ix_(own, own)] for end in post["transitions"].interval())
    return {"transitions": ends, "signal": post["signal"], "next": post["next"]}


def sums_of_features(rng):
    signal = (rng.random((100, 4)) < 0.4) @ rng.normal(size=(4, 20))
    return signal + 0.5 * rng.normal(size=signal.shape), {"signal": signal, "noise_sd": 0.5}


def features(x, rng):
    options = {"rng": rng, "threads": 1}
    targets = {"signal": ft.Signal(), "settings": ft.Hyperparameters()}
    post = ft.LatentFeatures().fit(x, **options).posterior(targets, draws=DRAWS // 2, **options)
    return {"signal": post["signal"], "noise_sd": post["settings"]["noise_sd"]}


def mean_rates(names, result):
    return {name: np.mean(result[name].rate) for name in names}


def studies():
    for name, law in TRUTHS.items():
        yield Study(
            f"DirichletMixture, n = {SIZE}", name, mixture_design(law), mixture_cells, share=SHARE
        )
    for emit in normal, poisson:
        design = {"rule": partial(hidden_markov, emit.__name__), "truth": partial(regimes, emit)}
        cells = partial(mean_rates, ["transitions", "signal", "next"])
        yield Study(f"InfiniteHMM, T = {SIZE}, 3 states", emit.__name__, design, cells, share=SHARE)
    design, cells = (
        {"rule": features, "truth": sums_of_features},
        partial(mean_rates, ["signal", "noise_sd"]),
    )
    yield Study("LatentFeatures, 100 rows of 20", "4 features", design, cells, share=SHARE / 2)
