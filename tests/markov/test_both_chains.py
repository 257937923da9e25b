"""What the two chains share: symmetry, targets, inputs, and the engine's promises."""

import _thread
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import finetti as ft
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

both = pytest.mark.parametrize("kind", [ft.HoppeChain, ft.ReversibleChain])

PATH = [0, 1, 1, 2, 0, 1, 2, 2, 1, 0, 0, 2, 1]
COUNTS = np.array([[1, 2, 1], [1, 1, 2], [1, 2, 1]])


def chance_by_predictions(rule, path):
    rule, chance = rule.fit(path[:1]), 1.0
    for state in path[1:]:
        chance *= rule.predictive().pmf(state)
        rule.partial_fit([state], continues=True)
    return chance


@pytest.mark.parametrize(
    "make",
    [
        lambda: ft.HoppeChain([0.5, 2, 7], [[1, 2, 3], [1, 1, 1], [5, 1, 2]]),
        lambda: ft.ReversibleChain([[1, 2, 3], [2, 0.5, 1], [3, 1, 2]]),
    ],
)
@given(st.lists(st.lists(st.integers(1, 2), max_size=3), min_size=2, max_size=3), st.data())
def test_paths_with_one_start_and_one_tally_are_equally_likely(make, excursions, data):
    orders = excursions, data.draw(st.permutations(excursions))
    paths = [[0] + [state for each in order for state in (*each, 0)] for order in orders]
    assert sorted(pairwise(paths[0])) == sorted(pairwise(paths[1]))
    first, second = (chance_by_predictions(make(), path) for path in paths)
    assert first == pytest.approx(second, rel=1e-10)


@pytest.mark.parametrize(
    ("rule", "method"),
    [
        (ft.HoppeChain(1, [1, 2]), "enumeration"),
        (ft.HoppeChain(base="uniform").fit("abba"), "enumeration"),
        (ft.HoppeChain(2, "uniform").fit(counts=[[3, 1], [1, 0]]), "enumeration"),
        (ft.HoppeChain().fit(PATH), "simulation"),
        (ft.ReversibleChain(states="ab"), "enumeration"),
        (ft.ReversibleChain().fit(PATH[:4]), "enumeration"),
        (ft.ReversibleChain().fit(sequences=[[0, 1], [0, 1, 1]]), "simulation"),
    ],
)
def test_the_checks_give_the_theorys_verdict(rule, method):
    before, options = pickle.dumps(rule), {"length": 5, "paths": 20_000, "rng": 0}
    verdict = ft.check_markov_exchangeable(rule, false_alarm=1e-6, **options)
    assert (bool(verdict), verdict.method) == (True, method)
    assert not ft.check_exchangeable(rule, **options | {"length": 3})
    assert pickle.dumps(rule) == before


def test_a_second_order_chain_is_not_markov_exchangeable():
    assert not ft.check_markov_exchangeable(ft.HoppeChain(1, [1, 1], order=2), length=6)


@both
@pytest.mark.parametrize("states", [3, 40, 300])
def test_targets_are_functions_of_the_drawn_matrix(kind, states):
    steps = np.random.default_rng(1).integers(-2, 3, 40 * states * (1 + states // 10))
    rule, others = kind().fit(steps.cumsum() % states), np.arange(2, states)

    def by_numpy(labels, matrix):
        assert_array_equal(labels, range(states))
        gain = np.eye(states) - matrix
        moduli = np.sort(np.abs(np.linalg.eigvals(matrix)))[::-1]
        return np.concatenate(
            [
                np.linalg.solve(gain.T + 1, np.ones(states)),
                [0, *np.linalg.solve(gain[1:, 1:], np.ones(states - 1))],
                [1, 0, *np.linalg.solve(gain[2:, 2:], matrix[others, 0])],
                -1 / np.log(moduli[1:3]),
                np.linalg.matrix_power(matrix, 5)[2],
            ]
        )

    targets = {
        "π": ft.Stationary(),
        "T": ft.PassageTime(0),
        "A": ft.Absorption([0, 1]),
        "t": ft.Timescales(2),
        "F": ft.Forecast([0, 5], start=2),
        "f": ft.Statistic(by_numpy),
    }
    post = rule.posterior(targets, draws=2, rng=2)
    ours = [post[key].draws for key in "πT"]
    ours += [post["A"].draws[..., 0], post["t"].draws, post["F"][5].draws]
    assert_allclose(np.hstack(ours), post["f"].draws, rtol=1e-5, atol=1e-10)


@both
@pytest.mark.parametrize("stay", [0, 10])
def test_tied_timescales_are_widened_to_hold_the_tie(kind, stay):
    """The exact draws hold it in under 20% of samples. At 93%, 7 misses in 12 have chance 10⁻⁵."""
    weights = np.ones((8, 8)) + stay * np.eye(8)
    truth, held = -1 / np.log(stay / (stay + 8)) if stay else 0, 0
    for path in ft.HoppeChain(1e15, weights).simulate(3000, paths=12, rng=11):
        post = kind().fit(path).posterior(ft.Timescales(2), draws=200, rng=12)
        low, high = post.interval()
        held += low[0] <= truth <= high[0]
    assert held > 5
    assert (post.method, "widened" in post.notes[0]) == ("approximate", True)
    assert np.all(post.draws[:, 0] >= post.draws[:, 1])
    exact = kind().fit(path).posterior(ft.Timescales(2), draws=200, method="exact", rng=12)
    assert (exact.method, "miss a tie" in exact.notes[0]) == ("exact", True)
    assert exact.draws[:, 0].max() == pytest.approx(post.draws[:, 0].max(), rel=0.02)


@both
def test_separate_timescales_are_those_of_the_drawn_matrices(kind):
    rule = kind().fit(counts=[[950, 40, 10], [40, 600, 300], [10, 300, 600]])
    post = rule.posterior({"t": ft.Timescales(2), "P": ft.TransitionMatrix()}, draws=500, rng=13)
    moduli = -np.sort(-np.abs(np.linalg.eigvals(post["P"].draws)))
    assert_allclose(post["t"].draws, -1 / np.log(moduli[:, 1:]))
    assert not post.notes


def test_a_reducible_chain_names_its_classes_and_keeps_its_other_targets():
    base = {"out": {"out": 1}, "shop": {"out": 1, "shop": 1, "paid": 1}, "paid": {"paid": 1}}
    rule = ft.HoppeChain(3, base).fit(sequences=[["shop", "shop", "paid"], ["shop", "out"]])
    with pytest.raises(
        ValueError, match=r"reducible, with 2 closed classes, \{'out'\}, \{'paid'\}"
    ):
        rule.posterior(ft.Stationary())
    targets = {
        "P": ft.TransitionMatrix("shop"),
        "A": ft.Absorption("paid", "shop"),
        "T": ft.PassageTime("paid", "shop"),
    }
    post = rule.posterior(targets, draws=50, rng=3)
    assert_allclose(post["A"].draws, (post["P"]["paid"] / (1 - post["P"]["shop"])).draws)
    assert np.isinf(post["T"].draws).all()


@both
def test_sequences_are_not_joined_and_what_they_do_not_link_is_noted(kind):
    rule = kind().fit(sequences=["aaa", "", "bb", "b"])
    assert_array_equal(rule.counts_, [[2, 0], [0, 1]])
    assert_array_equal(kind().fit("aaa").partial_fit("bb").counts_, rule.counts_)
    assert_array_equal(
        kind().fit("aaa").partial_fit("bb", continues=True).counts_, [[2, 1], [0, 1]]
    )
    assert "{'a'}, {'b'}" in rule.posterior(ft.Stationary(), rng=4).notes[0]


def forms():
    path, pairs = np.array(PATH), pd.DataFrame(pairwise(PATH))
    for form in tuple, pd.Series, pl.Series, pd.DataFrame, pd.Categorical, lambda x: x[:, None]:
        yield {"sequence": form(path)}
    for dtype in "f4", ">i2", "u1", object:
        yield {"sequence": path.astype(dtype)}
    yield {"sequence": pd.Series(PATH, dtype="Int64")}
    yield {"sequences": pd.Series([PATH])}
    yield {"sequences": {"only": path}}
    for form in np.asfortranarray, sparse.coo_array, sparse.csc_matrix, pd.DataFrame:
        yield {"counts": form(COUNTS)}
    yield {"counts": COUNTS.tolist(), "start": 0}
    yield {"counts": pd.crosstab(pairs[0], pairs[1]).iloc[::-1]}
    yield {"counts": pairs.value_counts()}
    yield {"counts": pd.DataFrame(COUNTS).to_dict("index")}


@both
def test_every_form_of_the_data_gives_one_result(kind):
    clean = kind().fit(PATH)
    for data in forms():
        rule = kind().fit(**data)
        assert (rule.states_, rule.n_, rule.log_evidence()) == ((0, 1, 2), 12, clean.log_evidence())
        assert_array_equal(rule.simulate(9, rng=5), clean.simulate(9, rng=5))
        assert_array_equal(*(each.posterior(draws=3, rng=5).draws for each in (rule, clean)))


@both
@pytest.mark.parametrize(
    "labels", [("<b>x</b>", "$5 and $6", "z"), ((0, 1), (0, 2), (1, 0)), (2.5, "b", frozenset())]
)
def test_any_hashable_labels_come_back(kind, labels):
    rule = kind(states=labels).fit([labels[state] for state in PATH])
    assert_array_equal(rule.counts_, COUNTS)
    assert set(rule.simulate(200, rng=6)[0]) == set(labels)
    assert rule.predictive().pmf(labels[2]) == kind().fit(PATH).predictive().pmf(2)
    post = rule.posterior(ft.PassageTime(labels[0]), draws=20, rng=6)
    assert post.labels == {"start": labels}
    assert "<b>x" not in post._repr_html_()
    assert kind().fit([labels[state] for state in PATH]).n_ == 12


def test_dates_stay_dates():
    days = pd.Series(pd.to_datetime(["2020-01-02", "2020-01-01"]), dtype="M8[ns]")
    assert ft.HoppeChain().fit(days).states_ == (days[1], days[0])


@pytest.mark.parametrize(
    "make", [ft.HoppeChain, ft.ReversibleChain, lambda: ft.HoppeChain(order=3)]
)
@pytest.mark.parametrize("pickled", [False, True])
def test_a_stream_equals_one_fit(make, pickled):
    path = np.array(list("edcba"))[np.random.default_rng(7).integers(0, np.arange(300) // 60 + 1)]
    streamed = make()
    for part in np.split(path, [0, 1, 2, 50, 51, 130, 280]):
        streamed.partial_fit(part, continues=True)
        streamed = pickle.loads(pickle.dumps(streamed)) if pickled else streamed
    whole = make().fit("zzz").fit(path)
    assert (repr(streamed), streamed.log_evidence()) == (repr(whole), whole.log_evidence())
    assert_array_equal(*(rule.simulate(50, rng=8) for rule in (streamed, whole)))


@both
@pytest.mark.parametrize(
    ("data", "error", "words"),
    [
        ({"sequence": [0, None, 1, np.nan]}, ValueError, r"2 missing.*position 1"),
        ({"sequence": np.array([0, 1, np.inf])}, ValueError, r"1 missing.*position 2"),
        ({"sequence": np.ma.masked_equal([0, 1, 2], 1)}, ValueError, "position 1"),
        ({"sequence": [0, 3]}, ValueError, "holds 3, but the states are 0, 1, 2"),
        ({"sequence": [[0, 1], [1]]}, TypeError, "sequences="),
        ({"sequence": COUNTS}, ValueError, "counts="),
        ({"sequences": [0, 1]}, TypeError, "each of the sequences"),
        ({"counts": -COUNTS}, ValueError, "counts must not be negative"),
        ({"counts": COUNTS / 2}, ValueError, "counts must be whole"),
        ({"counts": COUNTS * 1e15}, ValueError, "counts must sum to at most"),
        ({"counts": COUNTS[:2]}, ValueError, r"shape \(2, 3\)"),
        ({"counts": COUNTS, "start": 5}, ValueError, "start must be one of the states"),
        ({"sequence": PATH, "counts": COUNTS}, TypeError, "exactly one"),
        ({}, TypeError, "exactly one"),
    ],
)
def test_bad_data_are_refused_and_change_nothing(kind, data, error, words):
    rule = kind(states=range(3)).fit(PATH)
    before = pickle.dumps(rule)
    for verb in rule.fit, rule.partial_fit:
        with pytest.raises(error, match=words):
            verb(**data)
    assert pickle.dumps(rule) == before


@both
def test_little_data_and_bad_questions(kind):
    with pytest.raises(ValueError, match="no states"):
        kind().fit([]).posterior()
    assert kind().fit([]).log_evidence() == 0
    for data in "a", "aaaa":
        assert_allclose(kind().fit(data).posterior(ft.Stationary(), draws=3).draws, 1)
    assert_array_equal(
        *(rule.posterior(rng=9).draws for rule in (kind(states="ab"), kind(states="ab").fit([])))
    )
    rule = kind().fit(PATH)
    assert_allclose(rule.posterior(horizon=0, draws=1).draws[0], COUNTS / 4)
    for question, error, words in (
        ({"target": ft.Mean()}, TypeError, "Stationary"),
        ({"target": ft.Timescales(3)}, ValueError, "has 2 timescale"),
        ({"target": ft.PassageTime("x")}, ValueError, "to must be one of the states"),
        ({"target": ft.Forecast([2, 1])}, ValueError, "ascending"),
        ({"target": ft.Statistic(lambda *_: 1 / 0)}, ZeroDivisionError, "zero"),
        ({"method": "gaussian"}, ValueError, "martingale"),
        ({"draws": 10**12}, MemoryError, "GiB"),
    ):
        with pytest.raises(error, match=words):
            rule.posterior(**question)
    with pytest.raises(ValueError, match="where the chain stands"):
        kind().fit(counts=[[1, 2], [2, 1]]).predictive()


RULES = [
    ft.HoppeChain().fit(PATH),
    ft.ReversibleChain().fit(PATH),
    ft.ReversibleChain().fit(sequences=[PATH, PATH]),
]


@pytest.mark.parametrize("rule", RULES, ids=["hoppe", "reversible", "sampled"])
def test_draws_depend_on_the_seed_alone(rule):
    targets = {"π": ft.Stationary(), "f": ft.Statistic(lambda _, matrix: matrix[0, 0])}

    def results(**options):
        posts = (
            rule.posterior(targets, draws=202, horizon=m, rng=10, **options) for m in (None, 300)
        )
        return np.hstack(
            [*(post.draws for post in posts), rule.simulate(5, paths=202, rng=10, **options)]
        )

    with ThreadPoolExecutor(2) as pool:
        for options in {"threads": 2}, {"threads": 7}, {"executor": pool}:
            assert_array_equal(results(threads=1), results(**options))


@pytest.mark.parametrize("rule", RULES, ids=["hoppe", "reversible", "sampled"])
def test_ctrl_c_stops_a_long_walk(rule):
    threading.Timer(0.05, _thread.interrupt_main).start()
    began = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        rule.posterior(horizon=10**11)
    assert time.process_time() - began < 2
