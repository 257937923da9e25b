"""Pickled rules open in every later version.

`fixtures/format_1.pickle` holds `stored_rules()`. Never write it again: a new format gets a new
file, and a new rule gets a file of its own.
"""

import pickle
import pickletools
from collections import namedtuple
from pathlib import Path

import finetti as ft
import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_rules import Counts
from scipy import stats

FIXTURE = Path(__file__).parent / "fixtures" / "format_1.pickle"


def stored_rules():
    return [
        ft.BayesianBootstrap(),
        ft.BayesianBootstrap().fit([3, 1, 2], counts=[50, 1, 2]),
        ft.BayesianBootstrap().fit({"a": [1, 2, 4], "b": [0, 5, 3]}),
        ft.DirichletProcess(2, stats.gamma(3, scale=2)).fit([1.5, 4, 4]),
        ft.PolyaUrn({"red": 1, "blue": 2}).fit(["red", "red"]),
        ft.ReinforcedUrn([1, 2], [[2, 1], [0, 3]]).fit([0, 1, 1]),
        ft.ReinforcedUrn([1, 2], stats.expon(scale=2)).fit([0, 1], amounts=[0.5, 3]),
        ft.BetaBernoulli(2, 3).fit([1, 1, 0]),
        ft.GammaPoisson(2, 1).fit([0, 3, 3]),
        ft.GammaExponential(3, 1).fit([0.5, 2]),
        ft.NormalNormal(0, 2, 1).fit([0.5, 2]),
        ft.NormalInverseGamma(0, 1, 3, 2).fit([0.5, 2]),
    ]


def test_format_1_opens_whole():
    for stored, fresh in zip(pickle.loads(FIXTURE.read_bytes()), stored_rules(), strict=True):
        assert repr(stored) == repr(fresh)
        if not isinstance(fresh, ft.BayesianBootstrap):
            assert stored.log_evidence() == pytest.approx(fresh.log_evidence())
        for horizon in (None, 3) if fresh.n_ else ():
            old, new = (
                rule.posterior(draws=20, horizon=horizon, rng=0) for rule in (stored, fresh)
            )
            assert old.labels == new.labels
            assert_allclose(old.draws, new.draws)


def test_pickles_name_only_public_classes():
    words = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(stored_rules()))}
    assert "finetti" in words
    assert not any(word.startswith(("finetti.", "numpy", "scipy")) for word in words)


def test_a_base_outside_scipys_catalogue_keeps_its_parameters():
    mixture = stats.Mixture([stats.Normal(mu=1), stats.Normal(mu=3)])
    for base in stats.Normal(mu=2), mixture, stats.rv_histogram(([1], [1, 3]), density=False):
        assert pickle.loads(pickle.dumps(ft.DirichletProcess(1, base))).predictive().mean() == 2


def test_a_later_format_asks_for_an_upgrade():
    rule = ft.BayesianBootstrap()
    with pytest.raises(ValueError, match=r"format 99.*upgrade finetti"):
        rule.__setstate__({**rule.__getstate__(), "format": 99})


Pair = namedtuple("Pair", "first second")


def test_a_users_own_attributes_and_labels_come_back_as_they_were():
    own = Counts()
    own.extras = [Pair(np.float32(1), bytearray(b"raw")), np.array([None]), own.start]
    pair, objects, start = pickle.loads(pickle.dumps(own)).extras
    assert (type(pair.first), pair.second, objects[0], start()) == (
        np.float32,
        b"raw",
        None,
        (1, 1),
    )
    urn = pickle.loads(pickle.dumps(ft.PolyaUrn({Pair(1, 2): 1, Pair(3, 4): 2})))
    assert urn.simulate(1, rng=0)[0, 0].first in (1, 3)
