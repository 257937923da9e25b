"""KernelUrn against the formula of Example 3.13. The catalogue holds its laws."""

import finetti as ft
import numpy as np
import pytest
from laws import assert_law
from numpy.testing import assert_allclose
from scipy import stats

EDGES = np.array([-1, 0.5, 2])
DATA = np.array([-3, 0.5, 0.7, 1.2, 2, 5])


def test_the_prediction_spreads_each_ball_over_its_cell():
    base, ends = stats.norm(1, 2), np.array([-np.inf, *EDGES, np.inf])
    cells = [stats.truncnorm((ends[i] - 1) / 2, (ends[i + 1] - 1) / 2, 1, 2) for i in range(4)]
    parts = [(3, base), *zip([1, 1, 3, 1], cells, strict=True)]
    law, at = ft.KernelUrn(3, base, EDGES).fit(DATA).predictive(), np.linspace(-4.1, 6, 30)
    assert_allclose(law.pdf(at), sum(balls * part.pdf(at) for balls, part in parts) / 9)
    assert_allclose(law.cdf(at), sum(balls * part.cdf(at) for balls, part in parts) / 9)
    assert law.mean() == pytest.approx(sum(balls * part.mean() for balls, part in parts) / 9)
    second = sum(balls * part.moment(2) for balls, part in parts) / 9
    assert law.var() == pytest.approx(second - law.mean() ** 2)


def test_the_sequence_is_exchangeable_and_a_martingale():
    rule = ft.KernelUrn(2, stats.binom(4, 0.4), [0, 2])
    for verdict in ft.check_exchangeable(rule), ft.check_martingale(rule):
        assert verdict.holds
        assert verdict.method == "enumeration"


def test_a_cell_for_each_value_gives_the_dirichlet_process():
    base, data = stats.poisson(3), [0, 2, 2, 7]
    ours, theirs = (
        ft.KernelUrn(2, base, range(30)).fit(data),
        ft.DirichletProcess(2, base).fit(data),
    )
    assert ours.log_evidence() == pytest.approx(theirs.log_evidence())
    assert_allclose(ours.predictive().pmf(range(9)), theirs.predictive().pmf(range(9)))
    assert ours.predictive().var() == pytest.approx(theirs.predictive().var())


def test_a_cell_far_in_the_tail_keeps_its_shape():
    rule = ft.KernelUrn(1e-6, stats.norm(), [12]).fit([12.1])
    assert_law(rule.simulate(1, paths=4000, rng=0)[:, 0], stats.truncnorm(12, np.inf).cdf)
    assert rule.predictive().pdf(12.1) == pytest.approx(stats.truncnorm.pdf(12.1, 12, np.inf), 1e-5)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"values that base can give.*-1 at position 1"):
        ft.KernelUrn(1, stats.expon(), EDGES).fit([1, -1])
    with pytest.raises(TypeError, match="for smooth kernels use Mixture"):
        ft.KernelUrn(1, stats.norm(), stats.norm)
    with pytest.raises(ValueError, match="the mean is undefined"):
        ft.KernelUrn(1, stats.cauchy(), EDGES).posterior(ft.Mean())
