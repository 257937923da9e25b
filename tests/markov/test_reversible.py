"""ReversibleChain against Diaconis and Rolles, literal walks and importance sampling."""

import math
from itertools import pairwise, product

import finetti as ft
import networkx as nx
import numpy as np
import pytest
from laws import assert_frequencies, assert_mean, assert_same_law
from numpy.testing import assert_allclose, assert_array_equal

HLA_B = [[91, 160, 261, 108], [213, 351, 161, 249], [251, 224, 388, 201], [66, 239, 254, 152]]
WEIGHTS = np.array([[1, 2, 0, 0.5], [2, 0, 1, 3], [0, 1, 4, 1.5], [0.5, 3, 1.5, 0]])
PATH = [0, 1, 2, 2, 3, 1, 0, 0, 3, 2]
SEVERAL = [[0, 1, 2], [0, 1, 3], [0, 3, 2, 2], [1, 2]]


def chance_of(path, weights):
    """The walk as its definition has it."""
    weights, chance = np.array(weights, dtype=float), 1.0
    for here, there in pairwise(path):
        chance *= weights[here, there] / weights[here].sum()
        weights[here, there] += 1
        weights[there, here] += 1
    return chance


def double_well(steps):
    sites = np.arange(100)
    energy = 3 * ((sites / 49.5 - 1) ** 2 / 0.45 - 1) ** 2
    flow = np.exp(-(energy[:, None] + energy) / 2) * (abs(sites[:, None] - sites) <= 3)
    path = ft.HoppeChain(1e15, flow).simulate(steps, start=20, rng=0)[0]
    return path, -1 / np.log(np.sort(np.linalg.eigvals(flow / flow.sum(1)[:, None]).real)[-2])


@pytest.mark.parametrize("start", [3, None])
def test_the_hla_b_evidence(start):
    evidence = ft.ReversibleChain().fit(counts=HLA_B, start=start).log_evidence()
    assert evidence == pytest.approx(math.log(2.166939224648) - 1961 * math.log(10), abs=1e-9)


def test_the_evidence_and_the_prediction_are_the_walks():
    rule = ft.ReversibleChain(WEIGHTS).fit(PATH)
    assert rule.log_evidence() == pytest.approx(math.log(chance_of(PATH, WEIGHTS)))
    following = [chance_of([*PATH, x], WEIGHTS) / chance_of(PATH, WEIGHTS) for x in range(4)]
    assert_allclose(rule.predictive().pmf(range(4)), following)
    assert (rule.predictive().exact, rule.predictive(0).exact) == (True, False)
    few = [0, 1, 2, 1]
    assert ft.ReversibleChain(2).fit(few).log_evidence() == pytest.approx(
        math.log(chance_of(few, np.full((3, 3), 2)))
    )


@pytest.mark.parametrize("path", [[0], PATH])
def test_the_limit_gives_every_path_the_walks_chance(path):
    rule = ft.ReversibleChain(WEIGHTS).fit(path)
    matrices = rule.posterior(draws=30_000, rng=1).draws
    chances = {}
    for future in product(range(4), repeat=4):
        moves = list(pairwise((path[-1], *future)))
        if all(WEIGHTS[move] for move in moves):
            chances[future] = chance_of([*path, *future], WEIGHTS) / chance_of(path, WEIGHTS)
            assert_mean(math.prod(matrices[:, a, b] for a, b in moves), chances[future])
    assert_frequencies(rule.simulate(4, paths=50_000, rng=2), chances)


def test_a_literal_walk_nears_the_limit():
    rule, targets = (
        ft.ReversibleChain(WEIGHTS).fit(PATH),
        {"P": ft.TransitionMatrix(), "π": ft.Stationary()},
    )
    walked = rule.posterior(targets, draws=2000, horizon=5000, method="simulate", rng=3)
    limit = rule.posterior(targets, draws=10_000, rng=4)
    assert (walked.method, limit.method) == ("simulate", "exact")
    assert_same_law(walked.draws.clip(min=0.02), limit.draws.clip(min=0.02), allowance=0.01)


@pytest.mark.parametrize("data", [{"sequence": PATH}, {"sequences": SEVERAL}])
@pytest.mark.parametrize("weight", [WEIGHTS, 1e-6, 1e9])
def test_draws_satisfy_detailed_balance(data, weight):
    targets = {"P": ft.TransitionMatrix(), "π": ft.Stationary()}
    post = ft.ReversibleChain(weight).fit(**data).posterior(targets, draws=1000, rng=5)
    flows = post["π"].draws[:, :, None] * post["P"].draws
    assert_allclose(flows, flows.transpose(0, 2, 1), rtol=1e-9, atol=1e-14)
    assert_allclose(post["P"].draws.sum(axis=2), 1)


def test_several_sequences_reweigh_the_limit_of_the_first():
    proposals = ft.ReversibleChain(WEIGHTS).fit(SEVERAL[0]).posterior(draws=200_000, rng=6).draws
    moves = [move for each in SEVERAL[1:] for move in pairwise(each)]
    likelihood = math.prod(proposals[:, a, b] for a, b in moves)
    # The likelihood is at most this, so rejection is exact.
    bound = likelihood.max()
    kept = proposals[np.random.default_rng(7).random(len(proposals)) * bound < likelihood]
    rule = ft.ReversibleChain(WEIGHTS).fit(sequences=SEVERAL)
    post = rule.posterior(draws=12_000, rng=8)
    assert post.method == "mcmc"
    assert post.ess.min() > 6000
    assert len(kept) > 2000
    assert_same_law(post.draws[::3], kept)
    first = math.log(chance_of(SEVERAL[0], WEIGHTS))
    assert rule.log_evidence() == pytest.approx(first + math.log(likelihood.mean()), abs=0.06)


@pytest.mark.parametrize("scale", [0.2, 1, 30])
def test_sequences_that_could_be_joined_have_the_evidence_of_one_path_less_the_joins(scale):
    """The chance of the joins, given the rest, is the mean of their entries in drawn matrices."""
    path = ft.ReversibleChain(20 * WEIGHTS).simulate(60, rng=18)[0]
    cut, weights = np.flatnonzero(path[:-1] != path[1:])[5], scale * WEIGHTS
    pieces = ft.ReversibleChain(weights).fit(sequences=np.split(path, [cut + 1]))
    post = pieces.posterior(ft.TransitionMatrix(path[cut]), rng=19)
    assert post.method == "mcmc"
    expected = math.log(chance_of(path, weights) / post.mean[path[cut + 1]])
    assert pieces.log_evidence() == pytest.approx(expected, abs=0.06)


def test_many_sequences_on_a_star_have_the_evidence_of_its_hubs_urn():
    """On a tree each state has an urn of its own, with half of each weight at the start."""
    star = np.zeros((4, 4))
    star[0, 1:] = star[1:, 0] = 1, 2, 3
    rule = ft.ReversibleChain(star).fit(sequences=[[0, 1]] * 700 + [[0, 2]] * 40 + [[0, 3]])
    urn = ft.PolyaUrn(star[0, 1:] / 2).fit([0, 1, 2], counts=[700, 40, 1])
    assert rule.log_evidence() == pytest.approx(urn.log_evidence(), abs=0.05)


def test_a_metastable_chain_is_drawn_without_a_loss_of_worth():
    path, slowest = double_well(300_000)
    targets = {"π": ft.Stationary(), "t": ft.Timescales()}
    rule = ft.ReversibleChain().fit(path)
    assert rule.graph_.nnz < 700
    whole = rule.posterior(targets, draws=400, rng=9)
    pieces = (
        ft.ReversibleChain().fit(sequences=np.split(path, 10)).posterior(targets, draws=400, rng=10)
    )
    assert (whole.method, pieces.method) == ("exact", "mcmc")
    wells = [post["π"].map(lambda shares: shares[:45].sum()) for post in (whole, pieces)]
    assert wells[1].ess > 200
    assert_same_law(*(each.draws for each in wells), allowance=0.02)
    low, high = whole["t"].interval(0.999)
    assert low < slowest < high


def test_the_bayes_factor_tells_a_current_from_none():
    for drift, reversible in (0, True), (0.1, False):
        ring = sum(
            chance * np.roll(np.eye(3), shift, 1)
            for shift, chance in enumerate([0.4, 0.3 + drift, 0.3 - drift])
        )
        path = ft.HoppeChain(1e15, ring).simulate(3000, rng=11)[0]
        factor = (
            ft.ReversibleChain().fit(path).log_evidence()
            - ft.HoppeChain(3, "uniform").fit(path).log_evidence()
        )
        assert (factor > 0) == reversible


def test_the_default_graph_is_complete_until_the_evidence_favours_the_edges_seen():
    assert_array_equal(ft.ReversibleChain(2).fit("abcb").graph_.toarray(), np.full((3, 3), 2))
    line = np.eye(3, k=1) + np.eye(3, k=-1)
    assert_allclose(ft.ReversibleChain(2).fit("abcb" * 200).graph_.toarray(), 2 / 3 * line)


def test_any_graph_will_do():
    graph = nx.relabel_nodes(
        nx.cycle_graph(60), dict(enumerate(np.random.default_rng(12).permutation(60).tolist()))
    )
    rule = ft.ReversibleChain(5, graph=graph)
    post = rule.posterior({"P": ft.TransitionMatrix(), "π": ft.Stationary()}, draws=2000, rng=13)
    assert_array_equal(post["P"].draws[0] > 0, nx.to_numpy_array(graph, rule.states_) > 0)
    assert_allclose(np.einsum("di,dij->dj", post["π"].draws, post["P"].draws), post["π"].draws)
    ahead, beyond = list(nx.dfs_preorder_nodes(graph, 0))[1:3]
    assert_mean(post["P"].draws[:, 0, ahead] * post["P"].draws[:, ahead, beyond], 1 / 2 * 5 / 11)


def test_each_component_is_a_walk_of_its_own():
    weights = np.kron(np.eye(2), WEIGHTS)
    both = ft.ReversibleChain(weights).fit(sequences=[PATH, [5, 6, 7]])
    parts = [ft.ReversibleChain(WEIGHTS).fit(each) for each in (PATH, [1, 2, 3])]
    assert both.log_evidence() == pytest.approx(sum(part.log_evidence() for part in parts))
    assert_same_law(both.posterior(rng=14).draws[:, 4:, 4:], parts[1].posterior(rng=15).draws)
    with pytest.raises(ValueError, match=r"\{0, 1, 2, 3\}, \{4, 5, 6, 7\}"):
        both.posterior(ft.Stationary())
    mixed = (
        ft.ReversibleChain(weights)
        .fit(sequences=[*SEVERAL, [5, 6, 7]])
        .posterior(draws=6000, rng=16)
    )
    assert_same_law(mixed.draws[::3, 4:, 4:], parts[1].posterior(rng=17).draws)


def test_bad_graphs_are_refused():
    with pytest.raises(ValueError, match="loses its digits"):
        ft.ReversibleChain(1e30).fit(sequences=SEVERAL).log_evidence()
    with pytest.raises(ValueError, match="symmetric, but it is 2 from 0 to 1 and 3 back"):
        ft.ReversibleChain([[1, 2], [3, 1]])
    with pytest.raises(ValueError, match="from 0 to 2, but the graph has no such edge"):
        ft.ReversibleChain(WEIGHTS).fit([0, 2])
    with pytest.raises(ValueError, match="weight must be positive"):
        ft.ReversibleChain(0)
    with pytest.raises(ValueError, match="start="):
        ft.ReversibleChain().fit(counts=[[1, 2], [2, 1]]).log_evidence()
