"""Coverage of the chains and of BetaStacy, with default settings and 1000 draws."""

from functools import partial

import finetti as ft
import numpy as np
from coverage_study import Study
from scipy import integrate, optimize, stats
from speed_markov import double_well

DRAWS = 1000
ALOFI = np.array([[362, 126, 60], [136, 90, 68], [50, 79, 124]])
RING = sum(chance * np.roll(np.eye(12), shift, 1) for shift, chance in {-1: 1, 0: 2, 1: 1}.items())
LADDER = RING * (np.abs(np.arange(12)[:, None] - np.arange(12)) <= 1)
DENSE = np.random.default_rng(0).gamma(0.5, size=(10, 10))
STICKY = np.array([[95, 4, 1], [4, 60, 3], [1, 3, 40]])
DIP = RING * np.where(np.abs(np.arange(12)[:, None] - np.arange(12)) == 11, 0.7, 1)
EVEN = np.ones((6, 6))
WEAK = np.ones((5, 5)) + 0.3 * np.outer(*[[1, 1, 0, -1, -1]] * 2)
# Their slowest timescales are tied, nearly so, or close to zero.
CLOSE = {
    "ring of 12": (RING, 5000),
    "ring of 12 with a weak link": (DIP, 5000),
    "6 equal wells": (EVEN + 40 * np.eye(6), 4000),
    "weak memory, 5 states": (WEAK, 1000),
    "no memory, 6 states": (EVEN, 2000),
}
LIVES = {"Weibull": stats.weibull_min(1.5, scale=10), "lognormal": stats.lognorm(1, scale=8)}
LEVELS = np.array([0.75, 0.5, 0.3])


def stationary(matrix):
    return np.linalg.solve(np.eye(len(matrix)) - matrix.T + 1, np.ones(len(matrix)))


def chain_values(matrix):
    gain = np.eye(len(matrix)) - matrix
    moduli = np.sort(np.abs(np.linalg.eigvals(matrix)))
    return {
        "shares": stationary(matrix),
        "passage": np.linalg.solve(gain[1:, 1:], np.ones(len(matrix) - 1))[-1],
        "timescale": [-1 / np.log(moduli[-2]) if moduli[-2] > 1e-9 else 0],
    }


def paths(matrix, values, pieces, steps, rng):
    """A huge concentration makes the rule the Markov chain of its base."""
    chain = ft.HoppeChain(1e15, matrix)
    starts = rng.choice(len(matrix), pieces, p=stationary(matrix).clip(min=0))
    drawn = [chain.simulate(steps // pieces, start=each, rng=rng, threads=1)[0] for each in starts]
    return {"sequences": drawn}, values


def chain_design(kind, weights, steps, pieces=1):
    matrix, states = weights / weights.sum(axis=1, keepdims=True), len(weights)
    values = chain_values(matrix)
    targets = {
        "shares": ft.Stationary(),
        "passage": ft.PassageTime(0, states - 1),
        "timescale": ft.Timescales(),
    }
    truth = partial(paths, matrix, values, pieces, steps)
    return {"rule": kind(states=range(states)), "target": targets, "truth": truth, "draws": DRAWS}


def chain_cells(result):
    shares = result["shares"].rate
    return {
        "shares, on average": shares.mean(),
        "lowest": shares.min(),
        "highest": shares.max(),
        "passage time": result["passage"].rate,
        "slowest timescale": result["timescale"].rate[0],
        "its width": f"{result['timescale'].width[0]:.3g}",
    }


def normal_steps():
    """A double well whose longer jumps are rare, so that some 200 are seen just once."""
    sites = np.arange(100)
    energy = 4 * ((sites / 49.5 - 1) ** 2 / 0.45 - 1) ** 2
    flow = np.exp(-(energy[:, None] + energy) / 2 - (sites[:, None] - sites) ** 2 / 18)
    return flow / flow.sum(axis=1, keepdims=True)


def wells(kind, data, rng):
    targets = {"shares": ft.Stationary(), "passage": ft.PassageTime(80, start=20)}
    post = kind().fit(**data).posterior(targets, draws=DRAWS // 2, rng=rng, threads=1)
    left = np.array(post["shares"].labels["state"]) < 50
    return {"mass": post["shares"].map(lambda shares: shares @ left), "passage": post["passage"]}


def wells_design(kind, matrix, steps):
    others = np.ix_(*[np.delete(np.arange(100), 80)] * 2)
    values = {
        "mass": 0.5,
        "passage": np.linalg.solve((np.eye(100) - matrix)[others], np.ones(99))[20],
    }
    return {"rule": partial(wells, kind), "truth": partial(paths, matrix, values, 1, steps)}


def wells_cells(result):
    return {"mass of one well": result["mass"].rate, "passage time": result["passage"].rate}


def censoring_scale(life):
    """The mean of the exponential censoring that hides 30% of the deaths."""
    lives = life.ppf((np.arange(2000) + 0.5) / 2000)
    return optimize.brentq(lambda scale: np.exp(-lives / scale).mean() - 0.7, 0.1, 1e3)


def cohort(life, scale, size, late, values, rng):
    lives, entry = life.rvs(4 * size, random_state=rng), rng.uniform(0, 5, 4 * size)
    entry *= late & (rng.random(4 * size) < 0.5)
    lives, entry = (each[lives > entry][:size] for each in (lives, entry))
    censoring = entry + rng.exponential(scale, size)
    return (np.minimum(lives, censoring), lives <= censoring, entry), values


def survival_design(rule, life, size, late=False):
    times, grid = life.isf(LEVELS), life.isf(np.linspace(0.99, LEVELS[-1], 30))
    targets = {
        "S": ft.Survival(times),
        "area": ft.RestrictedMean(times[-1]),
        "median": ft.Quantile(0.5),
        "curve": ft.Survival(grid),
    }
    area = integrate.quad(life.sf, 0, times[-1])[0]
    values = {"S": LEVELS, "area": area, "median": life.median(), "curve": life.sf(grid)}
    truth = partial(cohort, life, censoring_scale(life), size, late, values)
    return {"rule": rule, "target": targets, "truth": truth, "draws": DRAWS}


def survival_cells(result):
    cells = {f"S = {level}": rate for level, rate in zip(LEVELS, result["S"].rate, strict=True)}
    others = {"restricted mean": result["area"].rate, "median": result["median"].rate}
    return cells | others | {"band": result["curve"].band}


def two_arms(truth, rng):
    return (truth(rng)[0], truth(rng)[0]), 0


def difference(targets, arms, rng):
    options = {"draws": DRAWS, "rng": int(rng.integers(2**32)), "threads": 1}
    first, second = (ft.BetaStacy().fit(*arm).posterior(targets, **options) for arm in arms)
    return second - first


def chain_studies():
    for kind, truths in (
        (
            ft.HoppeChain,
            {
                "Alofi rain": (ALOFI, 1000),
                "Alofi, short": (ALOFI, 200),
                "sticky, 3 states": (STICKY, 2000),
                "dense, 10 states": (DENSE, 2000),
                "ladder of 12": (LADDER, 5000),
            },
        ),
        (
            ft.ReversibleChain,
            {
                "Alofi, symmetrised": (ALOFI + ALOFI.T, 1000),
                "sticky, 3 states": (STICKY, 2000),
                "sticky, 10 sequences": (STICKY, 2000, 10),
                "dense, 10 states": (DENSE + DENSE.T, 2000),
                "ladder of 12": (LADDER, 5000),
            },
        ),
    ):
        for name, truth in (truths | CLOSE).items():
            row = f"{name}, n = {truth[1]}"
            yield Study(kind.__name__, row, chain_design(kind, *truth), chain_cells, share=0.5)
    for kind in ft.HoppeChain, ft.ReversibleChain:
        for name, *truth in (
            ("short steps, n = 10⁶", double_well(), 10**6),
            ("normal steps, n = 10⁵", normal_steps(), 10**5),
        ):
            row, design = f"{kind.__name__}, {name}", wells_design(kind, *truth)
            yield Study("Double wells of 100 states", row, design, wells_cells, share=0.15)


def survival_studies():
    table, weibull = "BetaStacy, 30% censored", LIVES["Weibull"]
    for name, life in LIVES.items():
        for size in 50, 200:
            yield Study(
                table,
                f"{name}, n = {size}",
                survival_design(ft.BetaStacy(), life, size),
                survival_cells,
            )
    design = survival_design(ft.BetaStacy(), weibull, 200, late=True)
    yield Study(table, "Weibull, n = 200, half enter late", design, survival_cells)
    design = survival_design(ft.BetaStacy(), weibull, 100)
    arms = {
        "rule": partial(difference, design["target"]),
        "truth": partial(two_arms, design["truth"]),
    }
    yield Study(table, "Weibull, difference of two arms of 100", arms, survival_cells)
    design = survival_design(ft.BetaStacy(2, stats.expon(scale=15)), weibull, 100)
    yield Study(
        "BetaStacy, precision 2, exponential base of mean 15",
        "Weibull, n = 100",
        design,
        survival_cells,
        share=0.25,
    )


def studies():
    yield from chain_studies()
    yield from survival_studies()
