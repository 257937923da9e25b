"""The block model's edge probabilities beside singular-value thresholding and Adamic-Adar.

Run `python benches/accuracy_arrays.py`. All fits use the default settings.
"""

import argparse
import warnings
from itertools import combinations

import finetti as ft
import networkx as nx
import numpy as np
from scipy import stats

SIZE = 1000
GRAPHONS = {
    "(u + v)/2": ft.Graphon(lambda u, v: (u + v) / 2),
    "abs(u − v)": ft.Graphon(lambda u, v: abs(u - v)),
    "five blocks, 0.5 within and 0.1 between": ft.Graphon.blocks(0.1 + 0.4 * np.eye(5)),
}
GRAPHS = {"Les Misérables": nx.les_miserables_graph(), "karate club": nx.karate_club_graph()}


def thresholded(matrix):
    values, vectors = np.linalg.eigh(matrix)
    kept = np.abs(values) >= 2.01 * np.sqrt(len(matrix))
    return ((vectors[:, kept] * values[kept]) @ vectors[:, kept].T).clip(0, 1)


def squared_errors(graphon):
    graph, off_diagonal = graphon.sample(SIZE, rng=0), ~np.eye(SIZE, dtype=bool)
    truth, model = graphon(graph.latent[:, None], graph.latent), ft.BlockModel().fit(graph, rng=0)
    estimates = model.predictive(), thresholded(graph.to_dense(float))
    ours, theirs = (np.mean((each - truth)[off_diagonal] ** 2) for each in estimates)
    return f"{ours:.1e}", f"{theirs:.1e}", f"{ours / theirs:.3f}"


def auc(scores, present):
    wins = stats.mannwhitneyu(scores[present], scores[~present]).statistic
    return wins / present.sum() / (~present).sum()


def held_out(graph, seed):
    pairs, rng = list(combinations(graph, 2)), np.random.default_rng(seed)
    hidden = [pairs[index] for index in rng.choice(len(pairs), len(pairs) // 10, replace=False)]
    present = np.array([graph.has_edge(*pair) for pair in hidden])
    model = ft.BlockModel().fit(graph, hidden, rng=rng)
    seen = model.graph_.to_networkx()
    peer = np.array([score for *_, score in nx.adamic_adar_index(seen, hidden)])
    constant = stats.bernoulli(seen.size() / (len(pairs) - len(hidden))).logpmf(present).mean()
    scores = model.score(hidden, present), constant
    return auc(model.predictive(hidden), present), auc(peer, present), *scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=5)
    splits = parser.parse_args().splits
    warnings.simplefilter("ignore", ft.ConvergenceWarning)
    print(f"| graphon, n = {SIZE} | squared error | thresholding | ratio |\n" + "|---" * 4 + "|")
    for name, graphon in GRAPHONS.items():
        print("|", " | ".join([name, *squared_errors(graphon)]), "|", flush=True)
    print(f"\n| graph, {splits} splits | AUC | Adamic-Adar | log score | one probability |")
    print("|---" * 5 + "|")
    for name, graph in GRAPHS.items():
        results = np.array([held_out(graph, seed) for seed in range(splits)])
        cells = map("{:.3f} ± {:.3f}".format, results.mean(axis=0), stats.sem(results))
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
