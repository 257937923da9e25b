"""Every rule speaks the same language."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import finetti as ft
import matplotlib.pyplot as plt
import numpy as np
import pytest
from finetti._predictive import log_chance
from finetti._rule import BaseRule
from numpy.testing import assert_array_equal
from tour import STOPS, call

# Few draws keep these tests quick, and are too few for chains to look settled.
pytestmark = pytest.mark.filterwarnings("ignore::finetti.ConvergenceWarning")
each_stop = pytest.mark.parametrize("stop", STOPS, ids=lambda stop: stop.name)


def questions(stop):
    limits = [(target, None) for target in [None, *stop.limits] if stop.limits]
    return limits + [(target, 15) for target in stop.finite]


def public(base):
    members = (getattr(ft, name) for name in ft.__all__)
    return {each for each in members if isinstance(each, type) and issubclass(each, base)} - {base}


def test_the_tour_is_whole():
    assert public(BaseRule) - {stop.kind for stop in STOPS} == {ft.Rule}
    own = {type(stop.fitted()._own_limit()) for stop in STOPS}
    asked = {type(target) for stop in STOPS for target in stop.limits + stop.finite}
    assert public(ft.Target) - asked - own == set()


@each_stop
def test_shared_arguments_have_one_name_and_one_form(stop):
    for name, method in inspect.getmembers(stop.kind, inspect.isfunction):
        taken = inspect.signature(method).parameters
        assert not {"seed", "random_state", "n_jobs", "verbose"} & set(taken)
        if not name.startswith("_") and name != "draw":
            for shared in {"rng", "threads", "executor", "progress"} & set(taken):
                assert taken[shared].kind == inspect.Parameter.KEYWORD_ONLY


@each_stop
def test_draws_depend_on_the_seed_alone_and_survive_a_pickle(stop):
    rule = stop.fitted()
    twin = pickle.loads(pickle.dumps(rule))
    assert repr(twin) == repr(rule)
    with ThreadPoolExecutor(1) as pool:
        runs = [(rule, {"threads": 1}), (twin, {"threads": 7}), (rule, {"executor": pool})]
        for index, (target, horizon) in enumerate(questions(stop)):
            first, *others = (
                each.posterior(target, draws=12, horizon=horizon, rng=1, **run).draws
                for each, run in runs[: 3 if index < 2 else 2]
            )
            assert len(first) == 12
            assert not np.isnan(first).any()
            for other in others:
                assert_array_equal(first, other)
        first, *others = (each.simulate(4, paths=3, rng=2, **run) for each, run in runs)
    assert first.shape[:2] == (3, 4)
    for other in others:
        assert_array_equal(first, other)


@each_stop
def test_a_result_is_labelled_shown_and_exported(stop):
    target, horizon = questions(stop)[0]
    post = stop.fitted().posterior(target, draws=40, horizon=horizon, rng=3)
    assert tuple(map(len, post.labels.values())) == post.draws.shape[1:]
    assert post.to_pandas().shape == (40, post.draws[0].size)
    assert post.method in repr(post)
    assert np.all(post.band().low <= post.interval().low)
    assert post.plot().has_data()
    plt.close("all")


@each_stop
def test_a_foreign_target_and_bad_data_are_refused_and_change_nothing(stop):
    rule = pickle.loads(pickle.dumps(stop.fitted()))
    before = pickle.dumps(rule)
    foreign = ft.Topics() if stop.kind is ft.BetaStacy else ft.Survival()
    with pytest.raises(TypeError, match=r"does not apply.*the targets that apply"):
        rule.posterior(foreign)
    data = stop.sample()
    name = next(iter(data))
    data[name] = np.array(data[name], dtype=np.float64)
    data[name].flat[1] = np.nan
    data[name] = data[name].tolist()
    for verb in rule.fit, rule.partial_fit:
        with pytest.raises(ValueError, match=r"missing|NaN"):
            call(verb, data)
    assert pickle.dumps(rule) == before


@each_stop
def test_partial_fit_adds_and_fit_starts_afresh(stop):
    rule = pickle.loads(pickle.dumps(stop.fitted()))
    size = rule.n_
    assert call(rule.partial_fit, stop.sample(seed=1) | {"rng": 0}) is rule
    assert rule.n_ > size or stop.kind is ft.BlockModel
    assert call(rule.fit, stop.sample() | {"rng": 0}).n_ == size
    assert_array_equal(*(each.simulate(4, paths=3, rng=0) for each in (rule, stop.fitted())))


SCORED = [
    stop
    for stop in STOPS
    if set(stop.sample()) in ({"x"}, {"X", "y"}, {"sequence"})
    and stop.kind not in (ft.IndianBuffet, ft.InteractingUrns)
]


@pytest.mark.parametrize("stop", SCORED, ids=lambda stop: stop.name)
def test_a_score_is_that_of_the_prediction_from_the_data_before(stop):
    data = list(stop.sample().values())
    scores = ft.one_step_ahead(stop.kind(**stop.settings), *data, start=38, rng=0)
    *covariates, observed = (each[38:39] for each in data)
    law = stop.kind(**stop.settings).fit(*(each[:38] for each in data)).predictive(*covariates)
    (scored,) = scores.log_scores.values()
    assert scored[0] == pytest.approx(np.ravel(log_chance(law, observed))[0])
