"""The block model against enumeration, on planted and real graphs, and on awkward input."""

import itertools
import pickle
import pickletools
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import finetti as ft
import networkx as nx
import numpy as np
import pytest
from finetti._arrays import _motifs
from finetti._engine import Job
from laws import assert_frequencies, assert_mean
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

FIXTURE = Path(__file__).parent.parent / "fixtures" / "format_1_arrays.pickle"
EDGES, MISSING = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (5, 3)], [(0, 5), (4, 1)]
FIXED = {"concentration": 1.5, "discount": 0.2, "successes": 0.6, "failures": 0.8}
KARATE = nx.karate_club_graph()
short = pytest.mark.filterwarnings("ignore::finetti.ConvergenceWarning")


def partitions(count):
    if count == 0:
        return [()]
    return [(*z, k) for z in partitions(count - 1) for k in range(max(z, default=-1) + 2)]


def seating(z, concentration, discount):
    weights = [
        z[:i].count(k) - discount if k in z[:i] else concentration + k * discount
        for i, k in enumerate(z)
    ]
    return np.prod([weight / (concentration + i) for i, weight in enumerate(weights)], axis=0)


def enumerated(form, concentration, discount, successes, failures):
    """Each partition's posterior weight, and the mean chances given it."""
    matrix, seen = np.zeros((6, 6)), 1 - np.eye(6)
    matrix[*np.transpose(EDGES)], seen[*np.transpose(MISSING)] = 1, 0
    if form != "directed":
        matrix, seen = np.maximum(matrix, matrix.T), np.minimum(seen, seen.T)
    priors = {z: seating(z, concentration, discount) for z in partitions(6)}
    if form == "bipartite":
        seen = seen * np.kron(1 - np.eye(2), np.ones((3, 3)))
        priors = {
            (*a, *(k + max(a) + 1 for k in b)): seating(a, concentration, discount)
            * seating(b, concentration, discount)
            for a, b in itertools.product(partitions(3), repeat=2)
        }
    weights, means = {}, {}
    for z, prior in priors.items():
        member = np.eye(max(z) + 1)[list(z)]
        ones, zeros = (member.T @ (x * seen) @ member for x in (matrix, 1 - matrix))
        kept = np.ones_like(ones)
        if form != "directed":
            ones, zeros, kept = (
                *(x - np.diag(np.diag(x)) / 2 for x in (ones, zeros)),
                np.triu(kept),
            )
        a, b = successes + ones, failures + zeros
        fit = special.betaln(a, b) - special.betaln(successes, failures)
        weights[z], means[z] = prior * np.exp((kept * fit).sum()), member @ (a / (a + b)) @ member.T
    total = sum(weights.values())
    return {z: weight / total for z, weight in weights.items()}, means


def small(form, **settings):
    model = ft.BlockModel(**settings, warm_up=200)
    if form != "bipartite":
        return model.fit(EDGES, MISSING, directed=form == "directed", rng=0)
    return model.fit(
        [(2, 3)], [(0, 5), (1, 4)], bipartite=True, nodes=([0, 1, 2], [3, 4, 5]), rng=0
    )


def drawn_partitions(model, draws, thin):
    rows = model._fitted.partitions(Job(draws, 1, None, False), thin)
    labels = [row[: model.n_] for row in rows.tolist()]
    return [[list(dict.fromkeys(z)).index(k) for k in z] for z in labels]


@pytest.mark.parametrize("form", ["undirected", "directed", "bipartite"])
def test_the_posterior_on_six_nodes_is_that_of_enumeration(form):
    model, (law, means) = small(form, **FIXED, node_effects=False), enumerated(form, **FIXED)
    # Four sweeps apart, partitions of six nodes are as good as independent.
    assert_frequencies(drawn_partitions(model, 12_000, 4), law)
    exact = sum(law[z] * means[z] for z in law) * (1 - np.eye(6))
    exact = exact[:3, 3:] if form == "bipartite" else exact
    assert_allclose(model.predictive(draws=8000), exact, atol=0.012)
    post = model.posterior({"p": ft.EdgeProbability(), "k": ft.Clusters()}, draws=4000, rng=2)
    assert np.all(abs(post["p"].mean - exact) <= 5.5 * post["p"].mcse)
    assert "taken as alike" in post.notes[0]
    assert abs(post["k"].mean - sum(law[z] * (max(z) + 1) for z in law)) <= 5 * post["k"].mcse


def test_learned_priors_are_integrated_over():
    # With one edge of three pairs, the mean chance is a ratio of the prior's moments.
    rng = np.random.default_rng(3)
    alpha, (a, b, c, d) = rng.exponential(2, 400_000), 1 / rng.random((4, 400_000)) - 1
    laws = {False: (a, b), True: (c, d)}

    def moment(z, outcomes):
        total, counts = seating(z, alpha, 0), {}
        for (i, j), edge in outcomes:
            cell, shapes = counts.setdefault(frozenset((z[i], z[j])), [0, 0]), laws[z[i] == z[j]]
            total = total * (shapes[1 - edge] + cell[edge]) / (sum(shapes) + sum(cell))
            cell[edge] += 1
        return total.mean()

    seen = [((0, 1), 1), ((0, 2), 0), ((1, 2), 0)]
    exact = [sum(moment(z, each) for z in partitions(3)) for each in (seen, [*seen, ((0, 1), 1)])]
    model = ft.BlockModel(node_effects=False).fit([(0, 1)], nodes=3, rng=4)
    post = model.posterior(ft.EdgeProbability((0, 1)), draws=12_000, rng=5)
    assert post.mean == pytest.approx(exact[1] / exact[0], abs=5 * post.mcse + 0.003)


def test_the_prior_graphon_and_its_graphs_have_the_priors_moments():
    model, (alpha, discount, a, b) = ft.BlockModel(**FIXED), FIXED.values()
    same, mean = (1 - discount) / (1 + alpha), a / (a + b)
    # The ends of a wedge share their cell just when they share a block.
    wedge = same * mean * (a + 1) / (a + b + 1) + (1 - same) * mean**2
    post = model.posterior({m: ft.MotifDensity(m) for m in ("edge", "wedge")}, draws=1500, rng=6)
    assert_mean(post.draws, [mean, wedge])
    rows = model.simulate(3, paths=1500, rng=7)
    assert_array_equal(rows, rows.swapaxes(1, 2))
    assert_mean(np.transpose([rows[:, 0, 1], rows[:, 0, 1] & rows[:, 1, 2]]), [mean, wedge])


@pytest.mark.parametrize("form", ["undirected", "directed", "bipartite"])
def test_futures_keep_the_data_and_average_to_the_graphon(form):
    model = small(form, **FIXED)
    graphs = model.grow((2, 1) if form == "bipartite" else 2, graphs=500, rng=8)
    observed, (rows, columns) = model.graph_.to_dense(), model.graph_.shape
    matrices, hidden = np.array([graph.to_dense() for graph in graphs]), (0, columns - 1)
    assert np.count_nonzero((matrices[:, :rows, :columns] != observed).any(axis=0)) == (
        4 if form == "undirected" else 2
    )
    assert_mean(matrices[:, *hidden], model.predictive((0, 5), draws=4000))
    assert graphs[0].nodes == (((0, 1, 2, 6, 7), (3, 4, 5, 8)) if form == "bipartite" else range(8))
    model, target = small(form, **FIXED, node_effects=False), ft.MotifDensity("wedge")
    limit = model.posterior(target, draws=1000, rng=9)
    finite = model.posterior(target, draws=300, horizon=12, future_only=True, rng=10)
    assert abs(finite.mean - limit.mean) < 5 * np.hypot(finite.mcse, limit.mcse)
    shapes = {"undirected": (4, 2, 8), "directed": (4, 2, 8, 2), "bipartite": (4, 2, 3)}
    assert model.simulate(2, paths=4, rng=0).shape == shapes[form]


@short
@pytest.mark.parametrize("form", ["undirected", "directed", "bipartite"])
def test_sparse_planted_blocks_are_found(form):
    p = 0.003 + 0.07 * np.roll(np.eye(4), form == "directed", axis=1)
    size = (1200, 1000) if form == "bipartite" else 1200
    graph = ft.Graphon.blocks(p).sample(size, directed=form == "directed", rng=11)
    model = ft.BlockModel(chains=2, warm_up=20).fit(graph.to_scipy(), rng=12)
    groups, blocks = model.communities(draws=4), graph.blocks
    groups, blocks = (groups[0], blocks[0]) if form == "bipartite" else (groups, blocks)
    assert len({stats.mode(blocks[list(group)]).mode for group in groups[:4]}) == 4
    assert sum(stats.mode(blocks[list(group)]).count for group in groups[:4]) > 0.98 * 1200


@short
@pytest.mark.parametrize("form", ["undirected", "directed", "bipartite"])
def test_node_effects_in_one_block_are_those_of_a_regression(form):
    # With one block, a chance is a product of its two nodes' factors. The truth is such a product.
    rng, size = np.random.default_rng(25), 200
    left, right = rng.normal(1, 0.15, (2, size))
    truth = 0.3 * np.outer(left, left if form == "undirected" else right)
    matrix, hidden = rng.random(truth.shape) < truth, np.zeros(truth.shape, bool)
    hidden[0] = True
    if form == "undirected":
        matrix = np.triu(matrix, 1) | np.triu(matrix, 1).T
    model = ft.BlockModel(concentration=1e-100, chains=1, warm_up=2)
    model.fit(matrix, hidden, bipartite=form == "bipartite", rng=26)
    post = model.posterior({"p": ft.EdgeProbability(), "k": ft.Clusters()}, draws=100, rng=27)
    assert post["k"].draws.max() == 1 + (form == "bipartite")
    factors = post["p"].draws.mean(axis=2) / post["p"].mean.mean()
    degrees = matrix[1:, 1:].mean(axis=1) / matrix[1:, 1:].mean()
    noise = (1 / matrix[1:, 1:].mean() - 1) / (size - 1)
    excess = (degrees - 1) ** 2 / noise - 1
    # The prior's variance is the degrees' excess over the noise, less 1.5 standard errors.
    prior = excess.mean() - 1.5 * np.linalg.norm(excess) / len(excess)
    credibility = prior / (1 + prior)
    slope = np.polyfit(degrees, factors.mean(axis=0)[1:], 1)[0]
    assert slope == pytest.approx(credibility, abs=0.04)
    assert factors[:, 1:].var(axis=0).mean() == pytest.approx(credibility * noise, rel=0.1)
    # The hidden row has its prior. From 100 draws, a variance has a standard error of 14%.
    assert factors[:, 0].var() == pytest.approx(prior * noise, rel=0.7)


def test_edge_probabilities_cover_a_smooth_graphon():
    graphon, pairs = ft.Graphon(lambda u, v: 0.1 + 0.8 * u * v), np.arange(300).reshape(-1, 2)
    graph = graphon.sample(300, rng=28)
    truth = graphon(*graph.latent[pairs.T])
    # The chains cut the graphon in different places, which is no reason for `fit` to warn.
    model = ft.BlockModel(warm_up=40).fit(graph, rng=29)
    assert (model.sweeps_, model.r_hat_ < 1.2) == (40, True)
    with warnings.catch_warnings(action="ignore", category=ft.ConvergenceWarning):
        low, high = model.posterior(ft.EdgeProbability(pairs), draws=200, rng=30).interval()
    # Of 150 independent intervals at 95%, fewer than 128 cover less than once in 10⁵ graphs.
    assert np.count_nonzero((low < truth) & (truth < high)) >= 128
    assert np.mean(high - low) < 0.2


@short
@pytest.mark.parametrize("missing", [None, [(0, 1), (0, 50)]])
def test_a_motifs_density_follows_its_count_where_the_blocks_miss_it(missing):
    # One block cannot know that these edges come in 200 separate triangles.
    graph = nx.disjoint_union_all([nx.cycle_graph(3)] * 200)
    fits = (
        ft.BlockModel(1e-100, node_effects=effects, warm_up=2).fit(graph, missing, rng=31)
        for effects in (True, False)
    )
    posts = [model.posterior(ft.MotifDensity("triangle"), draws=400, rng=32) for model in fits]
    anchored, plain = (post.draws * special.comb(600, 3) for post in posts)
    assert plain.mean() == pytest.approx(2**3 / 6, rel=0.05)
    assert anchored.mean() == pytest.approx(200, rel=0.05)
    # The noise of a Poisson count joins that of the block's own density.
    assert anchored.std() == pytest.approx(
        np.hypot(200**0.5, 200 * stats.variation(plain)), rel=0.2
    )


@short
def test_hidden_friendships_are_ranked_above_hidden_strangers():
    graph, rng = nx.les_miserables_graph(), np.random.default_rng(13)
    hidden = [pair for pair in itertools.combinations(graph, 2) if rng.random() < 0.1]
    present = np.array([graph.has_edge(*pair) for pair in hidden])
    model = ft.BlockModel(warm_up=60).fit(graph, hidden, rng=14)
    chances = model.predictive(hidden)
    assert (chances[present, None] > chances[~present]).mean() > 0.9
    assert model.score(hidden, present) > 0.6 * -stats.bernoulli(present.mean()).entropy()
    links = model.missing_links(5)
    assert [link[2] for link in links] == sorted(chances, reverse=True)[:5]
    assert all(graph.has_edge(u, v) for u, v, _ in links)
    assert model.graph_.to_networkx().size() == graph.size() - present.sum()


@short
def test_a_large_graphs_links_come_from_its_densest_blocks():
    p = [[0.7, 0.001], [0.001, 0.002]]
    graph = ft.Graphon.blocks(p, [1, 60]).sample(2100, rng=15)
    links = ft.BlockModel(chains=1, warm_up=10).fit(graph, rng=16).missing_links(20, draws=2)
    first, second, chances = np.transpose(links)
    assert not graph.blocks[np.append(first, second).astype(int)].any()
    assert not graph.to_dense()[first.astype(int), second.astype(int)].any()
    assert_allclose(chances, 0.7, atol=0.1)


@short
def test_every_form_of_the_data_gives_the_same_draws():
    matrix, pairs = nx.to_numpy_array(KARATE, weight=None), [(0, 1), (9, 4)]
    mask = np.zeros((34, 34), bool)
    mask[*np.transpose(pairs)] = True
    lopsided = matrix * ~mask

    def answer(graph, missing, **run):
        model = ft.BlockModel(warm_up=10).fit(graph, missing, rng=17, **run)
        model = pickle.loads(pickle.dumps(model))
        draws = model.posterior(ft.MotifDensity("triangle"), draws=9, rng=18, **run).draws
        return [
            *draws,
            *model.predictive(pairs, draws=8, **run),
            *model.simulate(1, rng=0, **run).flat,
        ]

    first = answer(KARATE, pairs, threads=1)
    assert answer(lopsided, mask, threads=7) == first
    assert answer(sparse.csc_array(matrix), sparse.coo_array(mask)) == first
    with ThreadPoolExecutor(2) as pool:
        assert answer(np.argwhere(matrix), iter(pairs), executor=pool) == first


@short
def test_labels_come_out_and_pairs_may_name_either_side_first():
    model = ft.BlockModel(warm_up=10).fit(nx.davis_southern_women_graph(), rng=19)
    assert model.predictive(("E1", "Flora Price")) == model.predictive([("Flora Price", "E1")])[0]
    post = model.posterior(draws=8, rng=20)
    assert (post.labels["row"][0], post.labels["column"][0]) == ("Evelyn Jefferson", "E1")
    alone = model.posterior(ft.EdgeProbability([("Evelyn Jefferson", "E1")]), draws=8, rng=20)
    assert_array_equal(alone.draws[:, 0], post.draws[:, 0, 0])
    assert model.grow((1, 1), rng=0).nodes[1][-2:] == ("E14", "new 2")
    with pytest.raises(ValueError, match="two sides"):
        model.predictive(("E1", "E2"))
    with pytest.raises(ValueError, match="no triangles"):
        model.posterior(ft.MotifDensity("triangle"))


@short
def test_more_data_join_the_graph():
    streamed = ft.BlockModel(warm_up=10).partial_fit(EDGES[:3], [(2, 3)])
    streamed.partial_fit(EDGES[3:], MISSING, rng=21)
    whole = ft.BlockModel(warm_up=10).fit(EDGES, MISSING, rng=21)
    assert_array_equal(streamed.predictive(draws=8), whole.predictive(draws=8))


@short
@pytest.mark.parametrize(
    ("matrix", "mean"), [(np.zeros((20, 20)), 0), (np.ones((20, 20)), 1), (np.zeros((1, 1)), 0)]
)
@pytest.mark.parametrize("concentration", [None, 1e-6, 1e9])
def test_degenerate_graphs_get_finite_answers(matrix, mean, concentration):
    model = ft.BlockModel(concentration, None, warm_up=30).fit(matrix, rng=22)
    assert model.predictive(draws=20)[0, -1] == pytest.approx(mean, abs=0.05)
    post = model.posterior(ft.MotifDensity("four_cycle"), draws=8, rng=23)
    assert np.all((post.draws >= 0) & (post.draws <= 1 + 1e-12))
    assert any("loops" in note for note in post.notes) == (mean == 1)


@short
def test_bad_questions_are_refused_and_change_nothing():
    model = ft.BlockModel(warm_up=1).fit(sparse.eye_array(500, k=1), rng=24)
    before = pickle.dumps(model)
    for call, error, message in [
        (lambda: model.fit(KARATE, [(0, 99)]), ValueError, "missing names 99"),
        (lambda: model.fit(KARATE, np.eye(3, dtype=bool)), ValueError, "the graph's shape"),
        (lambda: model.fit("karate"), TypeError, "NetworkX"),
        (model.posterior, MemoryError, r"EdgeProbability\(pairs\)"),
        (lambda: model.posterior(ft.Mean()), TypeError, "MotifDensity"),
        (lambda: model.posterior(ft.Clusters(), horizon=3), ValueError, "only MotifDensity"),
        (lambda: model.posterior(ft.Clusters(), method="gaussian"), ValueError, "Markov chains"),
        (lambda: model.score([(0, 1)], [2]), ValueError, "0 or 1"),
        (model.log_evidence, ValueError, "score"),
        (ft.BlockModel().predictive, ValueError, "fit it"),
        (lambda: ft.BlockModel(discount=1), ValueError, "discount"),
        (lambda: ft.MotifDensity("star"), ValueError, "four_cycle"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert pickle.dumps(model) == before


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
def test_ctrl_c_stops_a_fit():
    model, before = (
        ft.BlockModel(warm_up=10**8),
        signal.signal(signal.SIGALRM, signal.default_int_handler),
    )
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            model.fit(KARATE)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert model.n_ == 0


def stored():
    graphon = ft.Graphon.blocks([[0.9, 0.2], [0.2, 0.5]], [1, 2])
    graphs = [graphon.sample(9, method=method, rng=0) for method in ("dense", "sparse")]
    model = ft.BlockModel(**FIXED, warm_up=200).fit([("a", "b"), ("b", "c")], [("a", "c")], rng=0)
    return [model, *graphs, ft.Graphon.from_weights([2, 1, 1])]


def test_a_stored_graphons_arrays_are_still_read_only():
    surface = pickle.loads(pickle.dumps(ft.Graphon.from_weights([2, 1, 1])))._given
    assert [side.flags.writeable for side in surface.weights] == [False]


def test_format_1_opens_whole_and_names_only_public_classes():
    data = FIXTURE.read_bytes()
    model, dense, listed, weights = pickle.loads(data)
    exact = stored()[0].predictive(draws=4000)
    assert_allclose(model.predictive(draws=4000), exact, atol=0.02)
    assert model.missing_links()[0][:2] == ("a", "c")
    for graph in dense, listed:
        assert graph.graphon(0.1, 0.9) == 0.2
        assert_array_equal(graph.grow(3, rng=0).to_dense()[:9, :9], graph.to_dense())
    assert weights(0, 0.5) == pytest.approx(0.5)
    words = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(stored()))}
    assert not any(word.startswith(("finetti.", "numpy", "scipy")) for word in words)


@pytest.mark.parametrize(
    ("shape", "directed", "copies"),
    [(4, False, [12, 4, 3]), (4, True, [24, 8, 6]), ((2, 3), False, [6, None, 3])],
)
def test_the_copies_of_each_motif_in_a_complete_graph(shape, directed, copies):
    graph = ft.Graphon.blocks(1).sample(shape, directed=directed, rng=0)
    for motif, count in zip(["wedge", "triangle", "four_cycle"], copies, strict=True):
        assert count is None or _motifs.places(motif, graph._frame, graph.bipartite) == count
