import finetti as ft
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special


def walk(decay, size=20_000, offset=0, columns=2):
    noise = np.random.default_rng(0).normal(size=(size, columns))
    noise[:, -1] = 3 * noise[:, 0] + 4 * noise[:, -1]
    return np.cumsum(noise / (np.arange(1, size + 1)[:, None] + offset) ** decay, axis=0)


@pytest.mark.parametrize(("decay", "offset"), [(0.67, 0), (1, 0), (1.5, 0), (1, 3000)])
def test_the_variance_is_that_of_the_updates_to_come(decay, offset):
    rows = walk(decay, offset=offset)
    post = ft.from_updates(rows, draws=20_000, rng=0)
    sd = np.sqrt(special.zeta(2 * decay, len(rows) + 1 + offset))
    assert_allclose(post.mean, rows[-1])
    assert_allclose(post.std, [sd, 5 * sd], rtol=0.15)
    assert np.corrcoef(post.draws.T)[0, 1] == pytest.approx(0.6, abs=0.04)
    assert "own uncertainty" in repr(post)


@pytest.mark.parametrize("decay", [0, 0.4, 0.5])
def test_slow_updates_have_no_limit(decay):
    with pytest.raises(ValueError, match=r"shrink as 1/n\^.*limit exists only"):
        ft.from_updates(walk(decay))


def test_a_running_mean_is_calibrated():
    def analysis(x, rng):
        return ft.from_updates(np.cumsum(x) / np.arange(1, len(x) + 1), draws=1, rng=rng)

    result = ft.coverage(analysis, truth=lambda rng: (rng.normal(size=1000), 0), repeats=600, rng=0)
    # A rate of 95% falls outside once in 10⁶ studies.
    assert 0.9 < result.rate < 0.99


def test_labels_shapes_and_scales_carry_over():
    rows = walk(1, 500, columns=6)
    assert ft.from_updates(pd.DataFrame(rows[:, :2], columns=["a", "b"])).labels == {
        "point": ("a", "b")
    }
    assert ft.from_updates(rows, grid=range(6)).labels["x"][-1] == 5
    assert ft.from_updates(rows.reshape(500, 2, 3)).draws.shape == (4000, 2, 3)
    assert ft.from_updates(rows[:, 0].tolist()).draws.shape == (4000,)
    scales = np.array([1e-9, 1, 1e9, 1, 1, 1])
    assert_allclose(ft.from_updates(rows * scales).std, ft.from_updates(rows).std * scales)
    rows[:, 1] = 7
    assert ft.from_updates(rows).std[1] == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [([], "at least 30"), (np.ones(99), "do not change"), ([1, np.nan] * 50, "position 1")],
)
def test_bad_predictions_are_named(rows, message):
    with pytest.raises(ValueError, match=message):
        ft.from_updates(rows)
