"""HoppeChain against closed forms, enumeration and literal walks."""

from itertools import pairwise, product

import finetti as ft
import numpy as np
import pytest
from laws import assert_frequencies, assert_law, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, sparse, special, stats

ALOFI = np.array([[362, 126, 60], [136, 90, 68], [50, 79, 124]])
SHORT = [0, 1, 1, 2, 0, 1, 2, 2, 1, 0, 0, 1]
BASE = np.array([[0.5, 0.5, 0], [0.2, 0.3, 0.5], [0.1, 0.6, 0.3]])


def path_of(matrix, steps, seed):
    rng, path = np.random.default_rng(seed), [0]
    totals = np.cumsum(matrix, axis=1)
    for level in rng.random(steps):
        path.append(int(np.searchsorted(totals[path[-1]], level)))
    return path


def dirichlet_evidence(counts, balls):
    terms = special.gammaln(counts + balls) - special.gammaln(balls + 0 * counts)
    totals = (balls + 0 * counts).sum(axis=1)
    return (
        terms.sum() - (special.gammaln(totals + counts.sum(axis=1)) - special.gammaln(totals)).sum()
    )


@pytest.mark.parametrize("base", ["uniform", [1, 1, 1], np.ones((3, 3))])
def test_the_alofi_evidence(base):
    evidence = ft.HoppeChain(3, base).fit(counts=ALOFI).log_evidence()
    assert evidence == pytest.approx(-1055.875375, abs=1e-6)


def test_rows_are_independent_dirichlet_laws_that_keep_structural_zeros():
    rule = ft.HoppeChain([0.3, 2, 5], BASE).fit(SHORT)
    assert_allclose(rule.base_, BASE)
    assert_array_equal(rule.concentration_, [0.3, 2, 5])
    shapes = rule.counts_ + np.array([[0.3], [2], [5]]) * BASE
    post = rule.posterior(draws=20_000, rng=1)
    assert post.method == "exact"
    assert not post.draws[:, 0, 2].any()
    for row, column in zip(*np.nonzero(shapes), strict=True):
        law = stats.beta(shapes[row, column], shapes[row].sum() - shapes[row, column])
        assert_law(post.draws[:, row, column], law.cdf)
    means = shapes / shapes.sum(axis=1, keepdims=True)
    assert_mean(post.draws[:, 1, 0] * post.draws[:, 2, 0], means[1, 0] * means[2, 0])


@pytest.mark.parametrize(
    "settings", [(2, BASE), (None, "uniform"), (None, None), ([1, 2, 3], None)]
)
def test_a_literal_walk_nears_the_limit(settings):
    rule, targets = (
        ft.HoppeChain(*settings).fit(SHORT),
        {"P": ft.TransitionMatrix(), "π": ft.Stationary()},
    )
    walked = rule.posterior(targets, draws=1500, horizon=4000, method="simulate", rng=2)
    limit = rule.posterior(targets, draws=10_000, rng=3)
    assert walked.method == "simulate"
    # A finite walk cannot resolve chances near zero, so these are left out.
    assert_same_law(walked.draws.clip(min=0.02), limit.draws.clip(min=0.02), allowance=0.01)
    tabled = rule.posterior(targets, draws=1500, horizon=4000, rng=4)
    assert_same_law(walked.draws, tabled.draws)


@pytest.mark.parametrize("settings", [(2, BASE), (None, [1, 2, 3]), (0.5, "uniform", 2)])
def test_paths_have_the_chances_that_the_evidence_gives(settings):
    rule = ft.HoppeChain(*settings).fit(SHORT)
    chances = {}
    for path in product(range(3), repeat=3):
        if settings[1] is not BASE or (0, 2) not in pairwise(path):
            longer = ft.HoppeChain(*settings).fit(SHORT + list(path))
            chances[path] = np.exp(longer.log_evidence() - rule.log_evidence())
    assert_frequencies(rule.simulate(3, paths=50_000, rng=5), chances)
    # Long paths come from a drawn matrix, and begin alike.
    assert_frequencies(rule.simulate(200, paths=5000, rng=6)[:, :3], chances)
    last = [sum(chance for path, chance in chances.items() if path[-1] == x) for x in range(3)]
    assert_mean(rule.posterior(ft.Forecast(3), rng=7).draws, last)
    assert_allclose(rule.predictive(steps=3).pmf(range(3)), last, atol=0.01)


@pytest.mark.parametrize("settings", [(2, BASE), (None, [1, 2, 3]), (None, "uniform", 3)])
def test_the_evidence_sums_the_predictions(settings):
    rule, total = ft.HoppeChain(*settings, states=range(3)).fit(SHORT[:1]), 0.0
    for state in SHORT[1:]:
        total += np.log(rule.predictive().pmf(state))
        rule.partial_fit([state], continues=True)
    assert rule.log_evidence() == pytest.approx(total, rel=1e-8)
    assert ft.HoppeChain(*settings).fit(SHORT).log_evidence() == pytest.approx(total, rel=1e-8)


def test_a_learned_concentration_is_integrated_over():
    def weight(log):
        prior = stats.expon.pdf(np.exp(log), scale=3) * np.exp(log)
        return prior * np.exp(dirichlet_evidence(ALOFI, np.exp(log) / 3) + 1055)

    total = integrate.quad(weight, -10, 12)[0]
    rule = ft.HoppeChain(base="uniform").fit(counts=ALOFI)
    assert rule.log_evidence() == pytest.approx(np.log(total) - 1055, abs=1e-6)
    below = integrate.quad(weight, -10, np.log(rule.concentration_))[0]
    assert below / total == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("concentration", [4, [0.5, 30]])
@pytest.mark.parametrize("counts", [[[3, 1], [2, 0]], [[50, 4], [4, 1]], [[900, 30], [30, 200]]])
def test_a_learned_base_is_near_its_exact_posterior(counts, concentration):
    counts, black = np.array(counts), np.broadcast_to(concentration, 2)[:, None]
    shares = stats.beta(0.5, 0.5).ppf((np.arange(1000) + 0.5) / 1000)
    logs = np.array([dirichlet_evidence(counts, black * [q, 1 - q]) for q in shares])
    rule = ft.HoppeChain(concentration).fit(counts=counts)
    assert rule.log_evidence() == pytest.approx(special.logsumexp(logs) - np.log(1000), abs=0.1)
    assert rule.base_[0] == pytest.approx(special.softmax(logs) @ shares, abs=0.03)
    rows = [rule.predictive(state).pmf([0, 1]) for state in (0, 1)]
    assert_mean(rule.posterior(draws=20_000, rng=8).draws, rows)


def test_the_evidence_finds_the_order_even_in_short_sequences():
    first = np.reshape(path_of(BASE, 5999, 9), (-1, 4))
    second = [0, 1]
    for noise in np.random.default_rng(10).choice(3, 5998, p=[0.6, 0.2, 0.2]):
        second.append((second[-1] + second[-2] + noise) % 3)
    for truth, data in (1, first), (2, np.reshape(second, (-1, 6))):
        fits = [ft.HoppeChain(order=order).fit(sequences=data) for order in (1, 2, 3)]
        assert len({rule.n_ for rule in fits}) == 1
        assert np.argmax([rule.log_evidence() for rule in fits]) + 1 == truth


def test_the_successors_of_each_state_are_a_polya_sequence():
    rule = ft.HoppeChain(2, BASE).fit(SHORT)
    rows = rule.successors(6, paths=20_000, rng=11)
    assert rows.shape == (20_000, 3, 6)
    for state, shapes in enumerate(rule.counts_ + 2 * BASE):
        law = stats.betabinom(6, shapes[1], shapes.sum() - shapes[1])
        assert_law((rows[:, state] == 1).sum(axis=1), law.cdf)


def test_a_countable_base_reaches_states_that_were_never_seen():
    base = stats.poisson(3)
    rule = ft.HoppeChain(2, base).fit([1, 60, 1, 2, 1])
    grid = np.arange(70)
    expected = (2 * base.pmf(grid) + (grid == 2) + (grid == 60)) / 4
    assert_allclose(rule.predictive().pmf(grid), expected, atol=1e-11)
    assert_law(
        rule.simulate(1, paths=20_000, rng=12)[:, 0],
        lambda x: expected.cumsum()[x.clip(-1, 69).astype(int)] * (x > 0),
    )
    assert rule.log_evidence() == pytest.approx(base.logpmf([60, 1, 2, 1]).sum() + np.log(2 / 3))
    with pytest.raises(ValueError, match="lighter tail"):
        ft.HoppeChain(1, stats.zipf(1.5))


def jumps(states, steps):
    rng = np.random.default_rng(13)
    return rng.integers(states, size=(states, 3)), rng.integers(3, size=steps)


def sparse_path(states, steps):
    (links, choices), path = jumps(states, steps), [0]
    links[:, 0] = (np.arange(states) + 1) % states
    links = links.tolist()
    for choice in choices.tolist():
        path.append(links[path[-1]][choice])
    return np.array(path)


def test_a_hundred_thousand_states():
    rule = ft.HoppeChain(states=range(10**5)).fit(sparse_path(10**5, 500_000))
    assert np.isfinite(rule.log_evidence())
    assert rule.simulate(1000, rng=14).shape == (1, 1000)
    shares = rule.posterior(ft.Stationary(), draws=2, rng=15)
    assert_allclose(shares.draws.sum(axis=1), 1)
    assert (shares.method, len(shares.notes)) == ("approximate", 1)
    row = rule.posterior(ft.TransitionMatrix(0), draws=3, rng=16)
    assert (row.method, row.draws.shape) == ("exact", (3, 10**5))
    with pytest.raises(MemoryError, match=r"Stationary\(state\)"):
        rule.posterior()


def test_thinned_matrices_give_the_law_of_whole_ones():
    rule = ft.HoppeChain(1, "uniform", states=range(520)).fit(sparse_path(520, 3000))
    targets = {"share": ft.Stationary([0, 7]), "time": ft.PassageTime(7, start=0)}
    thinned = rule.posterior(targets, draws=500, rng=17)
    whole = rule.posterior(targets, draws=120, method="exact", rng=18)
    assert (thinned.method, whole.method) == ("approximate", "exact")
    assert_same_law(thinned.draws, whole.draws)
    alone = rule.posterior(ft.TransitionMatrix([9, 0]), draws=2000, rng=19).draws
    shapes = rule.counts_[0] + 1 / 520
    assert_law(alone[:, 1, 1], stats.beta(shapes[1], shapes.sum() - shapes[1]).cdf)


def test_a_learned_base_does_not_wash_out_weak_dependence():
    rule = ft.HoppeChain().fit(counts=40 + 12 * np.outer(*[[1, 1, 0, -1, -1]] * 2))
    assert rule.concentration_ == pytest.approx(2.5)
    assert rule.predictive(0).pmf(0) == pytest.approx(52 / 200, abs=0.001)


def test_a_learned_base_does_not_bridge_a_bottleneck():
    sites = np.arange(40)
    flow = np.minimum.outer(*[np.exp(-3 * np.cos(sites / 39 * 2 * np.pi + np.pi))] * 2)
    flow *= np.abs(sites[:, None] - sites) <= 1
    counts = np.round(1e5 * flow / flow.sum())
    slowest = -1 / np.log(np.sort(np.linalg.eigvals(counts / counts.sum(1)[:, None]).real)[-2])
    low, high = (
        ft.HoppeChain()
        .fit(counts=counts)
        .posterior(ft.Timescales(), draws=200, rng=20)
        .interval(0.5)
    )
    assert low < slowest < high


@pytest.mark.parametrize("kind", [ft.HoppeChain, ft.ReversibleChain])
def test_rare_moves_to_neighbours_do_not_speed_up_a_passage(kind):
    sites = np.arange(100)
    energy = 4 * ((sites / 49.5 - 1) ** 2 / 0.45 - 1) ** 2
    flow = np.exp(-(energy[:, None] + energy) / 2 - (sites[:, None] - sites) ** 2 / 18)
    rule = kind().fit(ft.HoppeChain(1e15, flow).simulate(10**5, start=20, rng=24)[0])
    assert np.count_nonzero(rule.counts_ == 1) > 100
    passage = ft.PassageTime(80, start=20)
    empirical = ft.HoppeChain(1e-9, "uniform", states=rule.states_).fit(counts=rule.counts_)
    ours, plain = (
        np.median(each.posterior(passage, draws=1000, rng=25).draws) for each in (rule, empirical)
    )
    assert ours == pytest.approx(plain, rel=0.08)


@pytest.mark.parametrize("concentration", [1e-6, 1e9, None])
def test_every_drawn_row_sums_to_one(concentration):
    counts = sparse.csr_array([[5, 1, 0], [1, 5, 1], [0, 0, 0]])
    post = (
        ft.HoppeChain(concentration)
        .fit(counts=counts)
        .posterior({"P": ft.TransitionMatrix(), "π": ft.Stationary()}, rng=21)
    )
    assert_allclose(post["P"].draws.sum(axis=2), 1)
    assert_allclose(post["π"].draws.sum(axis=1), 1)


def test_a_higher_order_has_a_row_for_each_run():
    rule = ft.HoppeChain(1e-3, "uniform", order=2).fit("aab" * 50)
    assert_array_equal(rule.counts_, [[0, 50], [49, 0], [49, 0], [0, 0]])
    assert rule.posterior(draws=1).labels["start"][1] == ("a", "b")
    assert "".join(rule.simulate(6, rng=22)[0]) == "aabaab"
    post = rule.posterior({"π": ft.Stationary(), "T": ft.PassageTime("b", "ba")}, rng=23)
    assert_allclose(np.median(post.draws, axis=0), [2 / 3, 1 / 3, 2])
    with pytest.raises(ValueError, match="goes on from 2 states"):
        rule.partial_fit("a").simulate(1)
