import finetti as ft
import numpy as np
import pytest
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose
from scipy import stats

X = np.array([0.3, 1.2, 1.2, 2.5, 4.0])

BASES = {
    "frozen": stats.gamma(2, scale=1.5),
    "unfrozen": stats.norm,
    "heavy tails": stats.cauchy(1),
    "new style": stats.Normal(mu=1, sigma=2),
    "mixture": stats.Mixture([stats.Normal(mu=-1), stats.Normal(mu=4)]),
    "histogram": stats.rv_histogram(([1, 0, 2], [0, 1, 2, 3]), density=False),
    "counts": stats.nbinom(3, 0.5),
    "table": stats.rv_discrete(values=([0.5, 1.2, 7], [0.2, 0.3, 0.5])),
}


@pytest.mark.parametrize("concentration", [2, 500])
@pytest.mark.parametrize("base", BASES.values(), ids=BASES)
def test_the_cdf_and_quantiles_have_their_beta_posteriors(base, concentration):
    rule = ft.DirichletProcess(concentration, base).fit(X)
    post = rule.posterior({"F": ft.Cdf(1.4), "q": ft.Quantile(0.6)}, draws=8000, rng=0)

    def cdf_law(t):
        below = concentration * base.cdf(t) + np.searchsorted(X, t, side="right")
        return stats.beta(below + 1e-200, concentration + len(X) - below + 1e-200)

    assert_law(post["F"].draws, cdf_law(1.4).cdf)
    assert_law(post["q"].draws, lambda t: cdf_law(t).sf(0.6))


def test_the_prior_mean_under_a_cauchy_base_is_cauchy():
    for concentration in 0.5, 20, 300:
        post = ft.DirichletProcess(concentration, stats.cauchy()).posterior(ft.Mean(), rng=1)
        assert_law(post.draws, stats.cauchy.cdf)


@pytest.mark.parametrize("concentration", [1e-6, 0.3, 30, 40, 1e5, 1e9, 1e12])
def test_any_concentration_gives_the_right_spread(concentration):
    base = stats.expon()
    rule = ft.DirichletProcess(concentration, base).fit(X)
    law, total = rule.predictive(), concentration + len(X)
    post = rule.posterior({"mean": ft.Mean(), "F": ft.Cdf(0.7)}, draws=1500, rng=2)
    assert_mean(post.draws, [law.mean(), law.cdf(0.7)])
    assert_mean((post["mean"].draws - law.mean()) ** 2, law.var() / (total + 1))
    assert_law(post["F"].draws, stats.beta(total * law.cdf(0.7), total * law.sf(0.7)).cdf)
    for each in rule, ft.DirichletProcess(concentration, base):
        sums = each.posterior(ft.Statistic(lambda _, weights: weights.sum()), draws=20, rng=3)
        assert_allclose(sums.draws, 1, rtol=1e-12)


def test_a_tiny_concentration_puts_everything_on_one_draw_from_the_base():
    post = ft.DirichletProcess(1e-6, stats.norm(5)).posterior(
        {0: ft.Mean(), 1: ft.Variance()}, rng=4
    )
    assert_law(post[0].draws, stats.norm(5).cdf)
    assert post[1].interval() == (0, 0)


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_block_sizes_follow_ewens_formula(method):
    def blocks(_, weights):
        return np.bincount(np.rint(4 * weights).astype(int), minlength=5)[1:]

    post = ft.DirichletProcess(2, stats.norm()).posterior(
        ft.Statistic(blocks), horizon=4, method=method, rng=5
    )
    ways = {
        (0, 0, 0, 1): 6 * 2,
        (1, 0, 1, 0): 8 * 4,
        (0, 2, 0, 0): 3 * 4,
        (2, 1, 0, 0): 6 * 8,
        (4, 0, 0, 0): 16,
    }
    assert_frequencies(post.draws, {key: count / 120 for key, count in ways.items()})


def test_cells_and_a_walk_agree_at_a_long_horizon():
    rule = ft.DirichletProcess(900, stats.gamma(2)).fit(X)
    targets = {
        "mean": ft.Mean(),
        "variance": ft.Variance(),
        "q": ft.Quantile([0.01, 0.5]),
        "F": ft.Cdf(3),
    }
    options = {"horizon": 3000, "draws": 3000, "rng": 6}
    jumped, walked = (
        rule.posterior(targets, method=each, **options) for each in ("exact", "simulate")
    )
    assert_same_law(jumped.draws, walked.draws, allowance=0.02)


def test_a_multivariate_base():
    base = stats.multivariate_normal([0, 1], [[1, 0.8], [0.8, 1]])
    rows = np.array([[2.0, 2], [1, -1], [1, -1]])
    rule = ft.DirichletProcess(4, base).fit(rows)
    below = 4 * stats.norm(1).cdf(0) + 2
    assert_law(rule.posterior(ft.Cdf(0, column=1), rng=7).draws, stats.beta(below, 7 - below).cdf)
    assert_mean(rule.posterior(ft.Mean(), rng=7).draws, rule.predictive().mean())
    assert_mean(rule.simulate(2, paths=4000, rng=7)[:, 1], [4 / 7, 4 / 7])
    assert rule.log_evidence() == pytest.approx(np.log(4 / 5 / 6) + base.logpdf(rows[:2]).sum())
    assert list(rule.posterior(draws=10)[0].labels) == ["x"]
    with pytest.raises(ValueError, match="2 column"):
        rule.fit([1, 2, 3])


def test_the_evidence_is_stable_at_the_extremes():
    x = np.linspace(-1, 1, 50)
    assert ft.DirichletProcess(1e12, stats.norm()).fit(x).log_evidence() == pytest.approx(
        stats.norm.logpdf(x).sum(), abs=1e-8
    )
    assert ft.DirichletProcess(1, stats.expon()).fit(x).log_evidence() == -np.inf
    far = ft.DirichletProcess(1, stats.poisson(1)).fit([400, 400])
    assert far.log_evidence() == pytest.approx(stats.poisson(1).logpmf(400) - np.log(2))


@pytest.mark.parametrize(
    ("concentration", "base", "error", "message"),
    [
        (0, stats.norm(), ValueError, "concentration must be positive"),
        (np.nan, stats.norm(), ValueError, "concentration"),
        (None, stats.norm(), TypeError, "concentration must be a number"),
        (1, "norm", TypeError, "base must be a SciPy distribution"),
        (1, stats.gamma, ValueError, "base must be one distribution"),
        (1, stats.norm(0, -1), ValueError, "base must be one distribution"),
        (1, stats.norm([0, 1, 2]), ValueError, "base must be one distribution"),
    ],
)
def test_bad_settings_are_named(concentration, base, error, message):
    with pytest.raises(error, match=message):
        ft.DirichletProcess(concentration, base)


def test_the_gaussian_approximation_refuses_moments_of_infinite_variance():
    with pytest.raises(ValueError, match="finite variance"):
        ft.DirichletProcess(1, stats.cauchy()).fit(X).posterior(ft.Mean(), method="gaussian")
