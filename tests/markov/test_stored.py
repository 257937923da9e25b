"""`fixtures/format_1_markov.pickle` holds `stored_rules()`. Never write it again."""

import pickle
import pickletools
from pathlib import Path

import finetti as ft
from numpy.testing import assert_allclose
from scipy import stats

FIXTURE = Path(__file__).parent.parent / "fixtures" / "format_1_markov.pickle"


def stored_rules():
    return [
        ft.HoppeChain().fit("abcabba"),
        ft.HoppeChain(2, {"b": 1, "a": 3}, order=2).fit(sequences=["abba", "bab"]),
        ft.HoppeChain([1, 2], [[0, 1], [2, 3]]).fit(counts=[[0, 3], [2, 5]]),
        ft.HoppeChain(base=stats.poisson(1)).fit([0, 2, 2]),
        ft.ReversibleChain(0.5).fit("abcabba"),
        ft.ReversibleChain(2, graph=[[0, 1], [0, 1]]).fit([0, 1, 1]),
        ft.BetaStacy().fit([1, 2, 4], [1, 0, 1], [0, 0, 0.5]),
        ft.BetaStacy(2, stats.expon(scale=3)).fit([1, 2, 4], [1, 0, 1]),
    ]


def test_format_1_opens_whole():
    for stored, fresh in zip(pickle.loads(FIXTURE.read_bytes()), stored_rules(), strict=True):
        assert repr(stored) == repr(fresh)
        for horizon in None, 3:
            old, new = (each.posterior(draws=9, horizon=horizon, rng=0) for each in (stored, fresh))
            assert old.labels == new.labels
            assert_allclose(old.draws, new.draws)


def test_pickles_name_only_public_classes():
    words = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(stored_rules()))}
    assert not any(word.startswith(("finetti.", "numpy", "scipy")) for word in words)
