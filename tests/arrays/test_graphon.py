"""Graphons: the laws of their graphs on both paths, and what they refuse."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import finetti as ft
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from laws import assert_frequencies, assert_law, assert_mean
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

P, SHARES = np.array([[0.9, 0.15], [0.15, 0.5]]), np.array([0.3, 0.7])
SKEW = np.array([[0.8, 0.1], [0.6, 0.3]])
METHODS = pytest.mark.parametrize("method", ["dense", "sparse"])


def average(u, v):
    return (u + v) / 2


def two_factors(u):
    return np.column_stack([u, 0.8 - 0.8 * u]) * 0.8


def gauss(count=3):
    """Exact for these graphons, which are of degree 3 at most in each node's position."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


def law_of_graphs(chances, weights, pairs):
    """Each pattern's probability, summed over every way to put the nodes on weighted points."""
    first, second = np.transpose(pairs)
    places = np.array(list(itertools.product(range(len(weights)), repeat=np.max(pairs) + 1)))
    p, weight = chances[places[:, first], places[:, second]], weights[places].prod(axis=1)
    patterns = itertools.product([0, 1], repeat=len(pairs))
    return {each: weight @ np.where(each, p, 1 - p).prod(axis=1) for each in patterns}


def patterns(graphs, pairs):
    return np.array([graph.to_dense(int) for graph in graphs])[:, *np.transpose(pairs)]


_X, _W = gauss()
FOUR = list(itertools.combinations(range(4), 2))
KINDS = {
    "function": (ft.Graphon(average), average(_X[:, None], _X), _W),
    "interpolated": (
        ft.Graphon.from_grid([[0, 0.5], [0.5, 1]], interpolate=True),
        average(_X[:, None], _X),
        _W,
    ),
    "blocks": (ft.Graphon.blocks(P, SHARES), P, SHARES),
    "factors": (ft.Graphon.from_factors(two_factors), two_factors(_X) @ two_factors(_X).T, _W),
}


@METHODS
@pytest.mark.parametrize("kind", KINDS)
def test_every_graph_on_four_nodes_has_its_exact_probability(kind, method):
    graphon, chances, weights = KINDS[kind]
    count = 5000 if (kind, method) == ("function", "dense") else 20_000
    graphs = graphon.sample(4, graphs=count, method=method, rng=1)
    assert_frequencies(patterns(graphs, FOUR), law_of_graphs(chances, weights, FOUR))


@METHODS
def test_directed_looped_and_bipartite_graphs_have_their_exact_laws(method):
    graphon, options = ft.Graphon.blocks(SKEW, SHARES), {"graphs": 8000, "method": method, "rng": 2}
    pairs = [(0, 0), (0, 1), (1, 0), (1, 1)]
    graphs = graphon.sample(2, directed=True, loops=True, sparsity=0.7, **options)
    assert_frequencies(patterns(graphs, pairs), law_of_graphs(0.7 * SKEW, SHARES, pairs))
    crossing = law_of_graphs(SKEW, SHARES, [(i, j + 2) for i, j in pairs])
    assert_frequencies(patterns(graphon.sample((2, 2), **options), pairs), crossing)


@METHODS
def test_a_grown_graph_keeps_its_old_part_and_has_the_law_of_a_larger_one(method):
    rng, pairs = np.random.default_rng(3), FOUR[:2] + FOUR[3:]
    small = ft.Graphon.blocks(P, SHARES).sample(2, graphs=1200, rng=rng)
    grown = [graph.grow(2, method=method, rng=rng) for graph in small]
    assert_array_equal(patterns(small, [(0, 1)]), patterns(grown, [(0, 1)]))
    assert_frequencies(patterns(grown, pairs), law_of_graphs(P, SHARES, pairs))


def _fixed_nodes(rng):
    left, right = rng.random((2, 150, 3)) / [1, 2, 3] * 0.8
    weights, mixing = rng.pareto(1.2, 150) + 1, np.array([[0.5, 0.1, 0], [0.1, 0, 1], [0, 1, 0.2]])
    signed = np.column_stack([np.full(150, 0.7), rng.uniform(-0.5, 0.5, 150)])
    capped = np.minimum(1, np.outer(weights, weights) / weights.sum())
    return {
        "weights": (ft.Graphon.from_weights(weights), capped),
        "signed factors": (ft.Graphon.from_factors(signed), signed @ signed.T),
        "two factors": (ft.Graphon.from_factors(left @ mixing, left), left @ mixing @ left.T),
        "directed factors": (ft.Graphon.from_factors(left * 1e9, right / 1e9), left @ right.T),
    }


def assert_chances(graphs, chances):
    """Each pair comes up as often as it should, and so do all together."""
    counts, ways = sum(graph.to_dense(int) for graph in graphs), len(graphs)
    law = stats.binom(ways, chances)
    assert min(law.cdf(counts).min(), law.sf(counts - 1).min()) > 1e-6 / (2 * chances.size)
    assert_mean([graph.to_scipy().sum() for graph in graphs], chances.sum())


@METHODS
@pytest.mark.parametrize("kind", ["weights", "signed factors", "two factors", "directed factors"])
def test_fixed_nodes_keep_their_order(kind, method):
    graphon, chances = _fixed_nodes(np.random.default_rng(4))[kind]
    options = {"directed": "directed" in kind, "sparsity": 0.6, "method": method, "rng": 5}
    assert_chances(graphon.sample(graphs=150, **options), 0.6 * chances * (1 - np.eye(150)))


@METHODS
@pytest.mark.parametrize("kind", ["function", "interpolated", "steps"])
@pytest.mark.parametrize("form", ["undirected", "loops", "directed", "bipartite"])
def test_given_positions_give_each_pair_its_chance_across_tiles(kind, form, method):
    rng = np.random.default_rng(6)
    grid, (u, v) = rng.random((5, 5)).round(), (rng.random(131), rng.random(70))
    grid = grid if form in ("directed", "bipartite") else (grid + grid.T) / 2
    u[:2], v = (0, 1), v if form == "bipartite" else u
    graphon = ft.Graphon.from_grid(grid, interpolate=kind != "steps")
    if kind == "steps":
        chances = grid[np.minimum(u * 5, 4).astype(int)][:, np.minimum(v * 5, 4).astype(int)]
    else:
        hats = [np.maximum(0, 1 - abs(4 * x[:, None] - np.arange(5))) for x in (u, v)]
        chances = (hats[0] @ grid @ hats[1].T).clip(0, 1)
    assert_allclose(graphon(u[:, None], v), chances, atol=1e-12)
    if form in ("undirected", "directed"):
        np.fill_diagonal(chances, 0)
    options = {"directed": form == "directed", "loops": form == "loops", "method": method}
    graphon = ft.Graphon(graphon) if kind == "function" else graphon
    latent = (u, v) if form == "bipartite" else u
    assert_chances(graphon.sample(latent=latent, graphs=60, rng=7, **options), chances)


def test_a_pair_of_weights_has_their_product_over_the_sum():
    graphs = ft.Graphon.from_weights([1.2, 1, 0.8, 0.6, 0.4]).sample(graphs=20_000, rng=8)
    assert_frequencies(patterns(graphs, [(0, 1)])[:, 0], {1: 0.3, 0: 0.7})


def test_weights_keep_their_labels_and_are_matched_by_them():
    graphon = ft.Graphon.from_weights({"a": 4, "b": 0, "c": 0}, {"c": 3, "a": 0, "b": 3})
    graph = pickle.loads(pickle.dumps(graphon)).sample(directed=True)
    assert set(graph.to_networkx().edges) == {("a", "b"), ("a", "c")}


def test_a_random_graphon_is_drawn_afresh_for_each_graph():
    mixture = ft.Graphon.random(lambda rng: ft.Graphon.blocks(rng.random()))
    graphs = mixture.sample(4, graphs=1500, rng=9)
    # With a uniform chance, the number of edges is uniform too.
    assert_frequencies([len(graph.edges) for graph in graphs], dict.fromkeys(range(7), 1 / 7))
    assert_law([graph.graphon(0.5, 0.5) for graph in graphs], stats.uniform.cdf)
    grown = graphs[0].grow(300, rng=10)
    assert grown.density() == pytest.approx(graphs[0].graphon.density(), abs=0.015)


@pytest.mark.parametrize("graphon", [ft.Graphon.blocks([[1.0]]), ft.Graphon(lambda u, v: 1)])
def test_time_follows_the_edges_past_four_billion_pairs(graphon):
    n, law = 10**5, stats.binom(10**5 * (10**5 - 1) // 2, 1e-5)
    edges = graphon.sample(n, sparsity=1e-5, rng=11).edges
    low, high = law.interval(1 - 1e-6)
    assert low <= len(edges) == len(np.unique(edges[:, 0] * n + edges[:, 1])) <= high
    assert_law(edges[:, 1] / n, lambda x: np.clip(x, 0, 1) ** 2, allowance=2 / n)


@settings(max_examples=40)
@given(
    st.integers(0, 140),
    st.integers(0, 140),
    st.sampled_from(["dense", "sparse"]),
    st.sampled_from([{}, {"loops": True}, {"directed": True}, None]),
    st.sampled_from([ft.Graphon(lambda u, v: u * 0 + 1), ft.Graphon.blocks(1.0)]),
)
def test_certain_edges_fill_exactly_the_pairs_in_every_form(n, m, method, options, graphon):
    size, more = (n, m) if options is None else n, (m % 7, n % 70) if options is None else m % 70
    graph = graphon.sample(size, method=method, rng=0, **options or {})
    for each in graph, graph.grow(more, method=method, rng=0):
        full = np.ones(each.shape, bool)
        if options is not None and "loops" not in options:
            np.fill_diagonal(full, False)
        assert_array_equal(each.to_dense(), full)
        assert_array_equal(each.to_scipy().toarray(), full)
        listed = np.argwhere(full if each.directed or each.bipartite else np.triu(full))
        assert_array_equal(each.edges[np.lexsort(each.edges.T[::-1])], listed)


@METHODS
@pytest.mark.parametrize("kind", [*KINDS, "weights", "random"])
def test_a_graph_depends_on_the_seed_alone(kind, method):
    others = {
        "weights": ft.Graphon.from_weights(np.linspace(1, 200, 700)),
        "random": ft.Graphon.random(lambda rng: ft.Graphon.blocks(rng.random())),
    }
    graphon, n = others.get(kind) or KINDS[kind][0], None if kind == "weights" else 700
    options = {"graphs": 2, "method": method, "sparsity": 0.5, "rng": 12}
    first = graphon.sample(n, threads=1, **options)
    stored = pickle.dumps(graphon)
    with ThreadPoolExecutor(2) as pool:
        runs = [{"threads": 7}, {"executor": pool}]
        for each in (pickle.loads(stored).sample(n, **options, **run) for run in runs):
            for ours, theirs in zip(first, each, strict=True):
                assert_array_equal(ours.edges, theirs.edges)
        if n:
            assert_array_equal(*(first[0].grow(99, rng=0, **run).edges for run in runs))
    assert not np.array_equal(first[0].edges, first[1].edges)


def test_an_executor_gets_the_tiles_of_one_graph():
    class Counting(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *call):
            self.tasks += 1
            return super().submit(*call)

    graphon = ft.Graphon.blocks(P / 1000, SHARES)
    with Counting(2) as pool:
        spread = graphon.sample(20_000, rng=13, executor=pool)
    assert pool.tasks == 16
    local = graphon.sample(20_000, rng=13)
    assert_array_equal(spread.edges, local.edges)
    assert_array_equal(spread.latent, local.latent)
    assert_array_equal(local.blocks, local.latent >= 0.3)


def test_growing_with_the_graphs_own_seed_gives_other_nodes():
    latent = ft.Graphon(average).sample(5, rng=0).grow(5, rng=0).grow(5, rng=0).latent
    assert len(set(latent)) == 15


@METHODS
@pytest.mark.parametrize(
    ("graphon", "message"),
    [
        (ft.Graphon(lambda u, v: u + v), r"between 0 and 1, but W\(0\.\d+, 0\.\d+\) is 1\."),
        (ft.Graphon(lambda u, v: np.where(u * v > 0.5, np.nan, 0)), r"W\(0\..*\) is nan"),
        (ft.Graphon(lambda u, v: u * v**2), r"symmetric.*W\(0\..*\) is .* and W\("),
        (ft.Graphon(lambda u, v: np.zeros(3)), "one number for each pair"),
        (ft.Graphon.blocks(SKEW), r"symmetric.*values\[0, 1\] is 0.1 and values\[1, 0\] is 0.6"),
        (ft.Graphon.from_factors(lambda u: 2 * u), "between 0 and 1"),
    ],
)
def test_a_bad_graphon_is_refused_with_the_point(graphon, message, method):
    with pytest.raises(ValueError, match=message):
        graphon.sample(3, method=method, rng=0)


@METHODS
def test_faults_that_only_the_nodes_reveal_are_refused(method):
    spike = ft.Graphon(lambda u, v: np.where((u == 0.5) | (v == 0.5), 2.0, 0.5))
    with pytest.raises(ValueError, match=r"W\(0.25, 0.5\) is 2"):
        spike.sample(latent=[0.25, 0.5], method=method)
    with pytest.raises(ValueError, match=r"1.200000 for the pair \(1, 2\)"):
        ft.Graphon.from_factors([0.1, 0.6, 2]).sample(method=method)
    with pytest.raises(ValueError, match=r"symmetric.*the pair"):
        ft.Graphon.from_factors([0.1, 0.6, 1], [1, 0.5, 0.2]).sample(method=method)
    undefined_on_the_diagonal = ft.Graphon(lambda u, v: np.where(u == v, np.nan, 1 + 1e-12))
    assert len(undefined_on_the_diagonal.sample(70, method=method).edges) == 70 * 69 // 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ft.Graphon(P), TypeError, "from_grid"),
        (lambda: ft.Graphon.from_grid([[0.5, np.nan]]), ValueError, r"values\[0, 1\] is nan"),
        (lambda: ft.Graphon.blocks(P, [1, 2, 3]), ValueError, "proportions"),
        (lambda: ft.Graphon.from_weights([1, -1]), ValueError, "weights must not be negative"),
        (lambda: ft.Graphon.from_weights([1, 1]).sample(5), ValueError, "no other size"),
        (lambda: ft.Graphon.from_weights([1, 1]).sample().grow(1), ValueError, "cannot grow"),
        (lambda: ft.Graphon(average).sample(), TypeError, "needs n"),
        (lambda: ft.Graphon(average).sample(2.5), ValueError, "n must be a whole"),
        (lambda: ft.Graphon(average).sample(3, sparsity=2), ValueError, "sparsity"),
        (lambda: ft.Graphon(average).sample(3, latent=[0.5]), ValueError, "each of 3 nodes"),
        (lambda: ft.Graphon(average).sample(latent=[2]), ValueError, "latent must lie"),
        (lambda: ft.Graphon(average).sample((2, 2), loops=True), ValueError, "bipartite"),
        (lambda: ft.Graphon(lambda u, v: 1 / 0).sample(3), ZeroDivisionError, "division"),
        (lambda: ft.Graphon(lambda u, v: max(u, v)).sample(3), ValueError, "numpy.vectorize"),
        (lambda: ft.Graphon(average).sample(10**7), MemoryError, "10,000,000.*GiB"),
        (lambda: ft.Graphon.blocks(0.01).sample(10**6), MemoryError, "edges would take.*GiB"),
        (lambda: ft.Graphon.blocks(0).sample(10**5).to_dense(), MemoryError, "to_scipy"),
        (lambda: ft.Graphon.random(lambda rng: 0.5).sample(3), TypeError, "draw must return"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
