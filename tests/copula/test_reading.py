"""The shared targets, read from futures whose laws are known: normals with a random mean."""

import finetti as ft
import numpy as np
import pytest
from finetti._engine import Job
from finetti._recursive import LineFutures, SmoothLaw, read_line
from finetti._rule import Request
from finetti._sample import Atoms
from numpy.testing import assert_allclose
from scipy import stats

CENTRES = np.linspace(-0.5, 0.5, 3000)
LAW = SmoothLaw(lambda x: (stats.norm.cdf(x), stats.norm.pdf(x)), np.linspace(-7, 7, 30))


def read(targets, horizon=None):
    def centres(paths, run):
        return CENTRES[run.first_path :][:paths, None]

    def curves(points, paths, run):
        law = stats.norm(centres(paths, run))
        return law.cdf(points), law.pdf(points)

    def walk(paths, run):
        return centres(paths, run) + np.arange(horizon)[::-1]

    futures = LineFutures(LAW, "exact", curves, walk, lambda: Atoms(np.array([[9.0]]), None))
    request = Request(Job(len(CENTRES), 0, None, False), horizon, False, "auto")
    return [part.draws for part in read_line(futures, targets, request).parts]


def test_a_smooth_law_has_its_quantiles_and_moments():
    levels = np.array([0, 1e-15, 1e-4, 0.3, 0.5, 0.999, 1])
    assert_allclose(LAW.ppf(levels), stats.norm.ppf(levels), atol=1e-9)
    assert_allclose(LAW._rough_ppf(levels[2:-1]), stats.norm.ppf(levels[2:-1]), atol=1e-6)
    assert_allclose([LAW.mean(), LAW.var()], [0, 1], atol=1e-7)
    assert_allclose(LAW.cdf([-np.inf, np.inf]), [0, 1])


def test_targets_of_the_limit():
    mean, cdf, variance, quantile, density, count, mode, statistic = read(
        [
            ft.Mean(),
            ft.Cdf([1, -np.inf, 0, np.inf]),
            ft.Variance(),
            ft.Quantile(0.9),
            ft.Density(0.5),
            ft.Modes(),
            ft.Modes(locate="highest"),
            ft.Statistic(lambda values, weights: weights @ values),
        ]
    )
    for each in mean, mode, statistic, quantile - stats.norm.ppf(0.9):
        assert_allclose(each, CENTRES, atol=1e-4)
    assert_allclose(cdf, stats.norm(CENTRES[:, None]).cdf([1, -np.inf, 0, np.inf]))
    assert_allclose(variance, 1, atol=1e-4)
    assert_allclose(density, stats.norm(CENTRES).pdf(0.5))
    assert np.all(count == 1)


def test_targets_of_a_finite_population():
    mean, median = read([ft.Mean(), ft.Quantile(0.5)], horizon=2)
    assert_allclose(mean, (10 + 2 * CENTRES) / 3)
    assert_allclose(median, 1 + CENTRES)
    assert_allclose(read([ft.Mean(), ft.Quantile(0.1)], horizon=0), 9)
    with pytest.raises(ValueError, match="horizon must be at most"):
        read([ft.Mean()], horizon=10**9)


def test_a_mode_must_hold_its_mass_above_the_dip_before_a_higher_one():
    points, density = np.arange(9) / 10, np.array([[3.0, 1, 2, 4, 2, 5, 5, 0, 0.5]])
    # The lesser peaks hold 0.2, 0.2 and 0.05.
    counts = [ft.Modes(mass=mass)._read(points, density, False) for mass in (0, 0.06, 0.19, 0.21)]
    assert np.ravel(counts).tolist() == [4, 3, 3, 1]
    with pytest.raises(ValueError, match="mass must be"):
        ft.Modes(mass=2)
