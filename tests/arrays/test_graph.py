"""Graphs in every form, their motifs and their pictures, and arrays of numbers."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import finetti as ft
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from laws import assert_frequencies, assert_law, assert_mean
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

MOTIFS = {
    "edge": [(0, 1)],
    "wedge": [(0, 1), (1, 2)],
    "triangle": [(0, 1), (1, 2), (2, 0)],
    "four_cycle": [(0, 1), (1, 2), (2, 3), (3, 0)],
}
AVERAGE = {"edge": 1 / 2, "wedge": 13 / 48, "triangle": 5 / 32, "four_cycle": 97 / 1152}
PAIRS = [("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")]
MATRIX = nx.to_numpy_array(nx.Graph(PAIRS), dtype=int)
TABLE = pd.DataFrame(MATRIX, list("abcd"), list("abcd"))


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans())
def test_a_graphs_densities_are_those_of_enumeration(seed, directed):
    graph = ft.Graphon.blocks(0.6).sample(6, directed=directed, loops=True, rng=seed)
    matrix = graph.to_dense()
    ways = np.array(list(itertools.permutations(range(6), 4))).T
    for motif, edges in MOTIFS.items():
        present = np.all([matrix[ways[i], ways[j]] for i, j in edges], axis=0)
        assert graph.density(motif) == pytest.approx(present.mean())
    a, b, c, d = np.array(list(itertools.product(range(4), range(4), range(6), range(6)))).T
    a, b, c, d = (each[(a != b) & (c != d)] for each in (a, b, c, d))
    crossing, wedges = ft.Graph(matrix[:4]), matrix[a, c] & matrix[a, d]
    cycles = wedges & matrix[b, c] & matrix[b, d]
    found = [crossing.density(motif) for motif in ("edge", "wedge", "four_cycle")]
    assert_allclose(found, [matrix[:4].mean(), wedges.mean(), cycles.mean()])


def test_densities_converge_to_the_graphons_integrals():
    graphon = ft.Graphon.from_grid([[0, 0.5], [0.5, 1]], interpolate=True)
    small, large = graphon.sample(12, graphs=300, rng=0), graphon.sample(2500, sparsity=0.04, rng=1)
    for motif, exact in AVERAGE.items():
        assert graphon.density(motif) == pytest.approx(exact, abs=1e-6)
        assert_mean([graph.density(motif) for graph in small], exact)
        # Five standard errors, which come from the mean of 2500 uniform positions.
        edges = len(MOTIFS[motif])
        assert large.density(motif) == pytest.approx(exact * 0.04**edges, rel=0.06 * edges)


def test_every_form_of_a_graphon_has_the_same_densities():
    rng = np.random.default_rng(2)
    left, right, weights = rng.random((7, 2)) / 2, rng.random((7, 2)), np.array([9.0, 7, 2, 1, 1])
    chances, capped = left @ right.T, np.minimum(1, np.outer(weights, weights) / 20)
    sums = {"edge": "ab", "wedge": "ab,bc", "triangle": "ab,bc,ca", "four_cycle": "ab,bc,cd,da"}
    crossing = {"edge": "ab", "wedge": "ab,ac", "four_cycle": "ab,cb,cd,ad"}
    for graphon, values in [
        (ft.Graphon.from_factors(left, right), chances),
        (ft.Graphon.from_grid(chances), chances),
        (ft.Graphon.from_weights(weights), capped),
        (ft.Graphon(ft.Graphon.from_grid(chances[:6, :6])), chances[:6, :6]),
        (ft.Graphon.from_grid(chances[:2, :3]), chances[:2, :3].repeat(3, 0).repeat(2, 1)),
    ]:
        for bipartite, formulas in enumerate([sums, crossing]):
            for motif, formula in formulas.items():
                total = np.einsum(formula + "->", *[values] * len(formula.split(",")))
                exact = total / len(values) ** len(set(formula) - {","})
                assert graphon.density(motif, bipartite=bool(bipartite)) == pytest.approx(exact)


@pytest.mark.parametrize(
    "data",
    [
        PAIRS,
        PAIRS + [pair[::-1] for pair in PAIRS],
        set(PAIRS),
        np.array(PAIRS),
        nx.Graph(PAIRS),
        nx.Graph(PAIRS).edges,
        nx.MultiGraph(PAIRS * 2),
        pd.DataFrame(PAIRS).astype("category"),
        nx.to_pandas_edgelist(nx.Graph(PAIRS)).assign(weight=2.5),
        pl.DataFrame(PAIRS, orient="row"),
        TABLE,
        TABLE[list("dbca")].astype("Int64"),
        pl.from_pandas(TABLE),
    ],
)
def test_labelled_forms_keep_their_labels(data):
    graph = pickle.loads(pickle.dumps(ft.Graph(data)))
    assert (graph.nodes, graph.directed, graph.bipartite) == (tuple("abcd"), False, False)
    assert_array_equal(graph.to_dense(), MATRIX)
    assert nx.utils.graphs_equal(graph.to_networkx(), nx.Graph(PAIRS))


@pytest.mark.parametrize(
    "data",
    [
        MATRIX,
        MATRIX.tolist(),
        tuple(map(tuple, MATRIX)),
        np.asfortranarray(MATRIX, ">f4"),
        MATRIX.astype(bool),
        sparse.csr_array(MATRIX),
        sparse.coo_matrix(MATRIX),
        np.argwhere(np.triu(MATRIX)).astype(np.uint8),
        np.argwhere(MATRIX).astype(float),
        np.argwhere(MATRIX).tolist(),
        ft.Graph(MATRIX),
    ],
)
def test_unlabelled_forms_are_one_graph(data):
    graph = ft.Graph(data)
    assert repr(graph) == "<Graph: undirected, 4 nodes, 4 edges>"
    assert_array_equal(graph.to_scipy().toarray(), MATRIX)


def test_direction_and_sides_survive_a_round_trip():
    directed = ft.Graph(PAIRS, directed=True, nodes=list("edcba"))
    assert set(directed.to_networkx().edges) == set(PAIRS)
    assert ft.Graph(directed.to_dense()).directed
    women = nx.davis_southern_women_graph()
    graph = ft.Graph(women)
    assert (graph.shape, graph.bipartite) == ((18, 14), True)
    assert set(map(frozenset, graph.to_networkx().edges)) == set(map(frozenset, women.edges))
    numbered = ft.Graph(graph.to_scipy())
    assert_array_equal(ft.Graph(numbered.to_networkx()).to_dense(), graph.to_dense())


def test_a_large_matrix_is_the_same_on_any_threads():
    graphs = [ft.Graphon.blocks(1e-3).sample(17_001, loops=True, rng=3, threads=k) for k in (1, 7)]
    first, second = (graph.to_scipy() for graph in graphs)
    assert_array_equal(first.indices, second.indices)
    upper = sparse.coo_array((np.ones(len(graphs[0].edges)), graphs[0].edges.T), first.shape)
    assert (first != upper.maximum(upper.T)).nnz == 0


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (2 * MATRIX, {}, r"only 0 and 1.*is 2 at \(0, 1\)"),
        (sparse.csr_array(MATRIX * 0.5), {}, "only 0 and 1"),
        (np.where(MATRIX, np.nan, 0), {}, "8 missing"),
        ([("a", None)], {}, "missing"),
        (np.triu(MATRIX), {"directed": False}, r"symmetric matrix, but \(0, 1\)"),
        (PAIRS, {"nodes": list("abc")}, "'d', which is not among"),
        ([(0, -1)], {"nodes": 3}, "-1, which is not among"),
        ([(0, 1, 2.5)], {}, "pairs of nodes"),
        (nx.Graph(PAIRS), {"bipartite": True}, "attribute 'bipartite'"),
    ],
)
def test_a_bad_graph_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        ft.Graph(data, **options)


def test_pictures_show_the_values_and_keep_labels_as_text():
    image = ft.Graphon.from_grid([[0.1, 0.9], [0.4, 0.2]]).plot().images[0].get_array()
    assert_allclose(image[:: len(image) - 1, :: len(image) - 1], [[0.1, 0.9], [0.4, 0.2]])
    image = ft.Graphon.blocks(np.eye(2)).sample(900, rng=4).plot().images[0].get_array()
    assert image[:150, :150].mean() > 0.99
    assert image[:150, 250:].max() == 0
    ax = ft.Graph([("$5 and $6", "<b>x</b>"), ("a", "<b>x</b>")]).plot(order=[{"a"}])
    ax.figure.canvas.draw()
    assert [each.get_text() for each in ax.get_yticklabels()] == ["a", "<b>x</b>", "$5 and $6"]
    assert not any(each.get_parse_math() for each in ax.get_xticklabels())
    plt.close("all")


def effects(overall, row, column, own):
    return sum(
        k * stats.norm.ppf(x)
        for k, x in zip((1, 2, 3, 4), (overall, row, column, own), strict=True)
    )


@pytest.mark.parametrize(
    ("size", "directed", "mirror"), [((2, 2), False, 1), (2, False, 29), (2, True, 13)]
)
def test_an_array_has_the_covariances_of_its_effects(size, directed, mirror):
    x = ft.ExchangeableArray(effects).sample(size, directed=directed, arrays=40_000, rng=5)
    assert_law(x[:, 0, 1], stats.norm(0, 30**0.5).cdf)
    assert_mean(x[:, 0, 1] * x[:, 1, 0], mirror)
    assert_mean(x[:, 0, 1] * x[:, 0, 0], 5 if size == (2, 2) else 11)


def test_a_joint_array_of_counts_is_symmetric_across_tiles_and_executors():
    law = ft.ExchangeableArray(lambda overall, u, v, own: (3 * own).astype(int) + (u * v > 0.25))
    x, (_, u, v) = law.sample(400, return_latent=True, rng=6)
    assert x.dtype.kind == "i"
    assert_array_equal(x, x.T)
    assert_frequencies(
        (x - (np.outer(u, v) > 0.25))[np.triu_indices(400)], dict.fromkeys(range(3), 1 / 3)
    )
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(pickle.loads(pickle.dumps(law)).sample(400, rng=6, executor=pool), x)


def test_a_bad_array_is_refused():
    with pytest.raises(ValueError, match=r"finite numbers, but h\(U, 0\..*is inf"):
        ft.ExchangeableArray(lambda *_: np.inf).sample(3)
    with pytest.raises(MemoryError, match="GiB"):
        ft.ExchangeableArray(effects).sample(10**7)
