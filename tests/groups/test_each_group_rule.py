"""What must hold for each rule with groups: seeds, executors, pickles and Ctrl-C."""

import _thread
import pickle
import pickletools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import finetti as ft
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FIXTURE = Path(__file__).parent.parent / "fixtures" / "format_1_groups.pickle"
DOCUMENTS = [list("aabab"), list("cdcc"), list("ab"), list("dd")]


def stored_rules():
    return [
        ft.HierarchicalBernoulli(concentration=5).fit({"a": [1, 0, 1], "b": [0]}),
        ft.Franchise(discount=None, warm_up=2).fit(dict(enumerate(DOCUMENTS)), rng=0),
        ft.InteractingUrns({"x": 1, "y": 2}, lambda g, _: 1 + g, groups=2).fit([["x", "y"]]),
        ft.TopicModel(warm_up=2).fit(DOCUMENTS, rng=0),
    ]


@pytest.mark.parametrize("rule", stored_rules(), ids=lambda rule: type(rule).__name__)
def test_draws_depend_on_the_seed_alone_and_survive_a_pickle(rule):
    def results(rule, **options):
        post = rule.posterior(draws=7, rng=1, **options)
        return post.draws, rule.simulate(5, paths=9, rng=1, **options)

    stored, expected = pickle.dumps(rule), results(rule, threads=1)
    words = {str(argument) for _, argument, _ in pickletools.genops(stored)}
    assert not any(word.startswith(("finetti.", "numpy", "scipy")) for word in words)
    with ThreadPoolExecutor(2) as pool:
        for found in results(rule, executor=pool), results(pickle.loads(stored), threads=7):
            assert_array_equal(found[0], expected[0])
            assert_array_equal(found[1], expected[1])


def test_a_topic_fit_is_the_same_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    documents = rng.integers(300, size=(340, 100)) + 300 * rng.integers(2, size=(340, 1))
    first, second = (
        ft.TopicModel(warm_up=2).fit(documents, rng=0, threads=threads) for threads in (1, 7)
    )
    assert_array_equal(first.topics_, second.topics_)
    assert_array_equal(*(first.transform(documents[:50], threads=each) for each in (1, 7)))


def test_format_1_opens_whole():
    for stored, fresh in zip(pickle.loads(FIXTURE.read_bytes()), stored_rules(), strict=True):
        assert repr(stored) == repr(fresh)
        post = stored.posterior(draws=4, rng=0)
        assert np.all((post.draws >= 0) & (post.draws <= 1))
        if isinstance(fresh, ft.HierarchicalBernoulli | ft.InteractingUrns):
            assert_allclose(post.draws, fresh.posterior(draws=4, rng=0).draws)


@pytest.mark.parametrize(
    ("rule", "data"),
    [
        (ft.TopicModel(), {"documents": np.arange(400_000).reshape(4000, -1) % 997}),
        (ft.Franchise(discount=None, warm_up=1e8), {"counts": np.full((20, 20), 10**6)}),
        (
            ft.HierarchicalBernoulli(),
            {"successes": np.arange(20_000) % 7, "trials": 9, "covariates": np.arange(20_000)},
        ),
    ],
    ids=["topics", "franchise", "bernoulli"],
)
def test_ctrl_c_stops_a_fit_and_changes_nothing(rule, data):
    threading.Timer(0.2, _thread.interrupt_main).start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        rule.fit(**data, threads=1)
    assert time.process_time() - start < 0.2 + 0.5
    assert rule.n_ == 0
