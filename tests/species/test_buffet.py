"""The Indian buffet."""

import pickle
from collections import Counter
from itertools import product

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import gammaln, logsumexp

MATRIX = np.array([[1, 1, 0, 1, 0, 0], [1, 1, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0], [0, 0, 0, 1, 0, 1]])
SUMS = np.array([3, 3, 3, 1, 1])


def test_one_parameter_has_griffiths_and_ghahramanis_evidence():
    columns = (gammaln(4 - SUMS + 1) + gammaln(SUMS) - gammaln(5)).sum()
    expected = 5 * np.log(2.5) - np.log(2) - 2.5 * (1 + 1 / 2 + 1 / 3 + 1 / 4) + columns
    rule = ft.IndianBuffet(2.5, 1, 0).fit(MATRIX)
    assert rule.log_evidence() == pytest.approx(expected)
    assert_allclose(rule.predictive().mean(), MATRIX.sum(axis=0) / 5)
    assert rule.predictive().new_features == pytest.approx(0.5)
    assert ft.IndianBuffet(None, 1, 0).fit(MATRIX).maximum_likelihood().mass == pytest.approx(2.4)


@pytest.mark.parametrize("settings", [(0.4, 2, 0.5), (0.4, -0.2, 0.6), (0.4, None, None)])
def test_the_evidence_is_the_law_of_the_walk(settings):
    patterns, law = [(1, 0), (0, 1), (1, 1)], {}
    for copies in product(range(3), repeat=3):
        matrix = np.repeat(patterns, copies, axis=0).T
        law[copies] = np.exp(ft.IndianBuffet(*settings).fit(matrix).log_evidence())
    rows = ft.IndianBuffet(*settings).simulate(2, paths=20_000, rng=0)
    drawn = np.transpose([(rows == np.array(each)[:, None]).all(1).sum(1) for each in patterns])
    drawn[drawn.max(axis=1) > 2] = 3
    assert_frequencies(drawn, {**law, (3, 3, 3): 1 - sum(law.values())})


def test_a_learned_mass_is_integrated_over():
    masses = np.exp(np.linspace(-5, 4, 91))
    log = [ft.IndianBuffet(mass, 2, 0.3).fit(MATRIX).log_evidence() for mass in masses]
    log += stats.gamma(0.5, scale=100).logpdf(masses) + np.log(0.1 * masses)
    assert ft.IndianBuffet(None, 2, 0.3).fit(MATRIX).log_evidence() == pytest.approx(logsumexp(log))


def test_new_features_agree_with_simulated_rows():
    rule = ft.IndianBuffet().fit(MATRIX)
    rows = rule.simulate(12, paths=4000, rng=0)
    assert_mean(rows[:, -1, :6], rule.predictive().mean())
    assert_mean(rows[:, 0, 6:].sum(axis=1), rule.predictive().new_features)
    for method in "auto", "simulate":
        post = rule.posterior(ft.NewFeatures(), horizon=12, method=method, rng=1)
        assert_same_law(post.draws, rows[:, :, 6:].any(axis=1).sum(axis=1))
    curve = rule.posterior(
        {"c": ft.Accumulation([1, 2, 4, 16]), "w": ft.Weights(new=2)}, draws=2000, rng=2
    )
    assert_same_law(curve["c"].draws[:, 3] - 5, post.draws)
    assert_mean(curve["c"].draws[:, :3], [SUMS.sum() / 4, 4, 5])
    with pytest.raises(ValueError, match="horizon="):
        rule.posterior(ft.NewFeatures())


def test_the_weights_are_a_beta_process():
    rule = ft.IndianBuffet(3, 2, 0.4).fit(MATRIX)
    post = rule.posterior(ft.Weights(new=3), rng=0)
    assert post.labels["features"][:6] == (0, 1, 3, 4, 5, "new 1")
    for feature, count in enumerate(SUMS):
        assert_law(post.draws[:, feature], stats.beta(count - 0.4, 4 - count + 2.4).cdf)
    assert_mean(post.draws[:, 5:].sum(axis=1), rule.predictive().new_features)


def test_every_form_of_the_matrix_gives_one_result():
    clean, frame = ft.IndianBuffet().fit(MATRIX), pd.DataFrame(MATRIX, columns=list("fedcba"))
    forms = (
        MATRIX.tolist(),
        MATRIX > 0,
        np.asfortranarray(MATRIX, "f4"),
        frame,
        pl.from_pandas(frame),
    )
    rules = [
        ft.IndianBuffet().fit(x)
        for x in (*forms, sparse.csc_array(MATRIX), sparse.coo_matrix(MATRIX))
    ]
    rules.append(ft.IndianBuffet().fit(frame[:1]).partial_fit(frame[1:].iloc[:, ::-1]))
    rules.append(
        pickle.loads(pickle.dumps(ft.IndianBuffet().fit(MATRIX[:2, :4]))).partial_fit(MATRIX[2:])
    )
    for rule in rules:
        assert rule.log_evidence() == pytest.approx(clean.log_evidence())
    assert Counter(rules[3].predictive().probabilities).most_common()[-1][0] in "ab"
    counted = ft.IndianBuffet().fit(counts=MATRIX.sum(axis=0), rows=4)
    assert_array_equal(counted.simulate(3, rng=0), clean.simulate(3, rng=0))
    with pytest.raises(ValueError, match="fit the matrix"):
        counted.log_evidence()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": 2 * MATRIX}, "only 0 and 1.*row 0, column 0"),
        ({"x": sparse.coo_array(([1, 1], ([0, 0], [2, 2])))}, "is 2 in row 0, column 2"),
        ({"x": [[1, np.nan]]}, "missing"),
        ({"x": [1, 0, 1]}, "must be a matrix"),
        ({"counts": [5], "rows": 4}, "at most rows=4"),
    ],
)
def test_bad_matrices_are_explained(data, message):
    with pytest.raises(ValueError, match=message):
        ft.IndianBuffet().fit(**data)


def test_degenerate_matrices_have_finite_posteriors():
    for matrix in [], np.zeros((5, 3)), np.ones((5, 3)), np.eye(300), [[1, 1]]:
        post = (
            ft.IndianBuffet().fit(matrix).posterior(ft.NewFeatures(), horizon=9, draws=200, rng=0)
        )
        assert np.isfinite(post.draws).all()
    with pytest.raises(ValueError, match="fewer steps or paths"):
        ft.IndianBuffet(1e9, 1, 0).simulate(100)


def test_the_maximum_recovers_the_parameters():
    best = (
        ft.IndianBuffet()
        .fit(ft.IndianBuffet(60, 5, 0.5).simulate(800, rng=0)[0])
        .maximum_likelihood()
    )
    assert_allclose([best.mass, best.concentration, best.discount], [60, 5, 0.5], rtol=0.3)


def test_many_distinct_sums_keep_the_mean_of_the_plain_likelihood():
    rng, rows = np.random.default_rng(0), 3000
    sums = rng.binomial(rows, rng.beta(0.2, 0.4, 1500))
    sums, logs = sums[sums > 0], np.linspace(-3, 1, 401)[:, None]
    each = gammaln(rows - sums + np.exp(logs)) - gammaln(rows + np.exp(logs)) + logs
    discoveries = 500 * (np.exp(logs) / (np.exp(logs) + np.arange(rows))).sum(axis=1)
    log = each.sum(axis=1) - discoveries + logs[:, 0] - 1.25 * np.log1p(np.exp(logs[:, 0]))
    rule = ft.IndianBuffet(500, None, 0).fit(counts=sums, rows=rows)
    novelty = 500 * np.exp(logs[:, 0]) / (np.exp(logs[:, 0]) + rows)
    expected = np.exp(log - logsumexp(log)) @ novelty
    assert rule.predictive().new_features == pytest.approx(expected, rel=1e-6)
