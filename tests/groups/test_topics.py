"""TopicModel, against enumeration and planted topics. Geweke's test is beside the Rust sampler."""

from collections import Counter
from itertools import product
from math import prod

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from finetti import _core
from laws import assert_frequencies, assert_mean
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

NINE = [
    text.split()
    for text in (
        "rain wind storm",
        "cloud rain wind sun storm frost",
        "wind frost sun cloud",
        "storm rain storm frost",
        "sun cloud wind",
        "bread",
        "flour bread",
        "flour yeast bread",
        "flour yeast oven",
    )
]


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for index, block in enumerate(rest):
            yield [*rest[:index], [items[0], *block], *rest[index + 1 :]]


def restaurant(blocks, concentration):
    weight = prod(concentration * special.gamma(len(block)) for block in blocks)
    return weight / special.poch(concentration, sum(map(len, blocks)))


def planted(topics, documents, seed):
    rng = np.random.default_rng(seed)
    truth = rng.dirichlet(np.full(400, 0.03), topics)
    mixes = rng.dirichlet(np.full(topics, 0.1), documents)
    return truth, mixes, [rng.choice(400, 80, p=mix @ truth) for mix in mixes]


@pytest.fixture(scope="module")
def twenty():
    truth, mixes, documents = planted(20, 700, 0)
    return truth, mixes[600:], documents[600:], ft.TopicModel().fit(documents[:600], rng=0)


def test_topics_and_tables_match_a_sum_over_every_seating():
    documents, joint = [[0, 0, 1], [1, 2]], Counter()
    for seating in product(*map(partitions, documents)):
        tables = [table for each in seating for table in each]
        for topics in partitions(tables):
            weight = prod(restaurant(each, 1.5) for each in seating) * restaurant(topics, 2)
            for topic in topics:
                counts = np.bincount(np.concatenate(topic))
                weight *= special.poch(0.2, counts).prod() / special.poch(0.6, counts.sum())
            joint[len(topics), len(tables)] += weight
    model = ft.TopicModel(1.5, 2, 0.2).fit(documents, rng=0)
    post = model.posterior({"K": ft.Clusters(), "T": ft.Tables()}, draws=8000, rng=1)
    exact = {key: weight / joint.total() for key, weight in joint.items()}
    assert_frequencies(post.draws[::2] * [1, 2], exact)


def test_ten_documents_of_one_word_have_the_priors_tables():
    model = ft.TopicModel(1, 1).fit([["word"] * 20] * 10, rng=2)
    post = model.posterior(ft.Tables(), draws=4000, rng=2)
    assert post.mcse < 0.015
    assert post.mean == pytest.approx(3.598, abs=5 * post.mcse)


def test_defaults_recover_twenty_planted_topics(twenty):
    truth, mixes, held, model = twenty
    distances = np.abs(truth[:, None, : len(model.vocabulary_)] - model.topics_).sum(axis=2) / 2
    assert len(model.topics_) == 20
    assert distances.min(axis=1).max() < 0.1
    assert model.concentration_ == pytest.approx(2, rel=0.15)
    assert model.word_concentration_ == pytest.approx(0.03, rel=0.15)
    assert_allclose(model.weights_, 1 / 20, atol=0.025)
    found = model.transform(held)[:, distances.argmin(axis=1)]
    assert np.abs(found - mixes).sum(axis=1).mean() / 2 < 0.15
    # Knowing the true mixes too is an advantage that half a document cannot make up.
    logs = [np.log(mix @ truth[:, words[40:]]) for mix, words in zip(mixes, held, strict=True)]
    assert 1 < model.perplexity(held) / np.exp(-np.mean(logs)) < 1.2


def test_draws_are_matched_to_the_named_topics(twenty):
    model = twenty[-1]
    targets = {"words": ft.Topics(), "shares": ft.Shares(), "large": ft.Clusters(0.005)}
    post = model.posterior(targets, draws=16, rng=3)
    assert np.abs(post["words"].mean - model.topics_).sum(axis=1).max() < 0.1
    assert_allclose(post["shares"].mean, model.weights_, atol=0.01)
    assert_array_equal(post["large"].draws, 20)


def test_the_learned_oracle_concentration_is_its_posterior_mean(twenty):
    post = twenty[-1].posterior(ft.Hyperparameters(), draws=50, rng=6)["oracle_concentration"]
    assert twenty[-1].oracle_concentration_ == pytest.approx(post.mean, rel=0.25)


def test_each_chain_has_a_search_of_its_own():
    # One sweep cannot reorder topics, so chains from one search would number them alike.
    model = ft.TopicModel(warm_up=1).fit(planted(6, 60, 1)[2], rng=7)
    first, second = (state["labels"] for state in model._state.chains.states)
    assert np.mean(first == second) < 0.6


def test_a_chain_that_fits_far_worse_is_reported_and_names_no_topic(monkeypatch):
    def search(model, fewest, chains, run):
        good, _ = found(model, fewest, chains, run)
        return [good | {"labels": 0 * good["labels"], "weights": np.array([1.0, 0])}, good]

    found = _core.groups.topics_search
    monkeypatch.setattr(_core.groups, "topics_search", search)
    with pytest.warns(ft.ConvergenceWarning, match="found different topics"):
        model = ft.TopicModel(warm_up=1).fit(planted(4, 60, 1)[2], rng=8)
    assert len(model.topics_) == 4
    assert "found different topics" in model.posterior(ft.Shares(), draws=2, rng=8).notes[0]


def test_a_mix_and_the_next_word_match_enumeration(twenty):
    model = twenty[-1]
    words = [model.top_words(1)[topic][0] for topic in (0, 1)]
    prior = model.concentration_ * model.weights_
    first, second = model.topics_[:, words].T
    joint = np.outer(first, second) * (np.outer(prior, prior) + np.diag(prior))
    mix = (prior + (joint.sum(axis=0) + joint.sum(axis=1)) / joint.sum()) / (prior.sum() + 2)
    assert_allclose(model.transform([words] * 500).mean(axis=0), mix, atol=0.003)
    assert_allclose(model.predictive(words).pmf(words), mix @ model.topics_[:, words], rtol=0.2)
    pairs = model.simulate(2, paths=100_000, rng=4)
    assert_mean(pairs[:, 0] == words[0], model.predictive().pmf(words[0]))
    twice = ((prior @ first) ** 2 + prior @ first**2) / special.poch(prior.sum(), 2)
    assert_mean((pairs == words[0]).all(axis=1), twice)


def test_nine_tiny_documents_and_an_empty_one_give_a_handful_of_topics():
    model = ft.TopicModel().fit([*NINE, []], rng=5)
    assert 1 <= len(model.topics_) <= 5
    assert np.median(model.posterior(ft.Clusters(), rng=5).draws) <= 6
    assert_allclose(model.topics_.sum(axis=1), 1)
    assert_allclose(model.transform([[], ["unknown"]]), [model.weights_] * 2)
    assert model.transform([]).shape == (0, len(model.topics_))


def test_every_layout_gives_one_fit():
    frame = pd.DataFrame(map(Counter, NINE)).fillna(0).sort_index(axis=1)
    make = ft.TopicModel(chains=1, warm_up=2)._snapshot
    expected = make().fit(NINE, rng=0)
    for model in (
        make().fit((tuple(reversed(each)) for each in NINE), rng=0),
        make().fit(pd.Series(NINE), rng=0),
        make().fit(pl.Series(NINE), rng=0),
        make().fit([np.array(each) for each in NINE], rng=0),
        make().fit(frame, rng=0),
        make().fit(sparse.csc_matrix(frame), vocabulary=frame.columns, rng=0),
        make().fit(NINE[:4], vocabulary=frame.columns).partial_fit(NINE[4:], rng=0),
    ):
        assert model.vocabulary_ == expected.vocabulary_
        assert_array_equal(model.topics_, expected.topics_)
    for held in frame.iloc[:, ::-1], sparse.csr_array(frame):
        assert_array_equal(expected.transform(held), expected.transform(NINE))
        assert 1 < expected.perplexity(held) < 30


@pytest.mark.parametrize("concentration", [1e-6, 1e9])
def test_extreme_concentrations_give_topics_that_sum_to_one(concentration):
    model = ft.TopicModel(concentration, 1, concentration, chains=1, warm_up=2).fit(NINE, rng=0)
    assert_allclose(model.posterior(draws=3, rng=0).draws.sum(axis=2), 1)
    assert_allclose(model.transform(NINE).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        (["two words"], "split text into words"),
        ([1, 2], "list of tokens"),
        ([[(0, 2), (5, 1)]], "a word and its count"),
        ([["a", None]], "1 missing"),
        ([[], []], "at least one token"),
        (np.array([[0, 2, 1], [3, 0, 0]]), "tokens or counts"),
        (sparse.csr_array([[0.5, 1]]), "whole numbers"),
        (sparse.csr_array([[1e12, 1]]), "at most 1e"),
    ],
)
def test_bad_documents_say_why(documents, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ft.TopicModel().fit(documents)
