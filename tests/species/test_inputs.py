"""Data as users hold it, bad input, storage, and what every rule promises."""

import pickle
import pickletools
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import finetti as ft
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from species_cases import COUNTS, RULES, bump, gnedin

WORDS = [word for word, count in zip("abcdefg", COUNTS, strict=True) for _ in range(count)]
PAIRS = [("x", "a"), ("y", "a"), ("x", "a"), ("x", "b")]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "format_1_species.pickle"


def new_species(rule, **options):
    target = ft.NewFeatures() if isinstance(rule, ft.IndianBuffet) else ft.NewSpecies()
    return rule.posterior(target, **{"horizon": 30, "draws": 50, "rng": 0} | options).draws


def stored_rules():
    """The fixture holds these."""
    return [
        ft.Species().fit(WORDS),
        ft.PitmanYor(0.5).fit(counts=[3, 0, 1]),
        ft.GeneralizedGamma(tilt=2).fit(spectrum={1: 5, 4: 2}),
        ft.FiniteDirichlet(20).fit(labels=[7, 7, 9]),
        ft.FiniteLognormal(1.5),
        ft.EnrichedUrn(inner=ft.PitmanYor(0, 1)).fit(PAIRS),
        ft.IndianBuffet(discount=0).fit([[1, 0, 1], [1, 1, 1]]),
    ]


@pytest.mark.parametrize(
    "data",
    [
        {"x": WORDS},
        {"x": Counter(WORDS)},
        {"labels": np.array(WORDS)},
        {"labels": pd.Series(WORDS, dtype="category")},
        {"labels": pl.Series(WORDS)},
        {"labels": pd.DataFrame({"word": WORDS})},
        {"labels": np.repeat(np.arange(7.0) * 1e9, COUNTS)},
        {"labels": np.repeat(2**64 - 1 - np.arange(7, dtype=np.uint64), COUNTS)},
        {"labels": list("abcdefg"), "counts": COUNTS},
        {"counts": [0, *COUNTS, 0]},
        {"counts": np.array(COUNTS, ">f4")},
        {"counts": pd.Series(WORDS).value_counts()},
        {"counts": pd.Series(COUNTS, dtype="Int64")},
        {"counts": pl.Series(COUNTS)},
        {"spectrum": {1: 3, 2: 2, 4: 1, 9: 1, 5: 0, 0: 80}},
        {"spectrum": pd.Series(COUNTS).value_counts()},
        {"spectrum": pd.DataFrame({"species": [1, 3, 2, 1], "frequency": [9, 1, 2, 4]})},
    ],
)
def test_every_form_of_the_data_gives_one_result(data):
    rule, clean = ft.PitmanYor().fit(**data), ft.PitmanYor().fit(counts=COUNTS)
    assert (rule.n_, rule.richness_, rule.spectrum_) == (20, 7, {1: 3, 2: 2, 4: 1, 9: 1})
    assert_array_equal(new_species(rule), new_species(clean))
    assert len(set(rule.simulate(300, rng=0)[0].tolist())) == len(
        set(clean.simulate(300, rng=0)[0])
    )


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ({"x": np.array(COUNTS)}, TypeError, "labels= or counts="),
        ({"x": {1: 3, 2: 2}}, TypeError, "spectrum="),
        ({}, TypeError, "one of labels="),
        ({"counts": [1], "spectrum": {1: 1}}, TypeError, "one of labels="),
        ({"counts": [1, -2]}, ValueError, "counts must not be negative"),
        ({"counts": [1, 0.5]}, ValueError, "counts must be whole"),
        ({"counts": [1, np.nan]}, ValueError, "1 missing.*position 1"),
        ({"counts": [1e13]}, ValueError, "at most 1e\\+12"),
        ({"counts": [[1, 2], [3, 4]]}, ValueError, "single column"),
        ({"labels": ["a", None, pd.NA]}, ValueError, "2 missing.*position 1"),
        ({"spectrum": [5, 3, 1]}, ValueError, "frequency: species"),
        ({"spectrum": {1.5: 2}}, ValueError, "frequencies of spectrum must be whole"),
    ],
)
def test_bad_data_are_explained_and_change_nothing(data, error, message):
    rule = ft.Species().fit(WORDS)
    before = pickle.dumps(rule)
    for verb in rule.fit, rule.partial_fit:
        with pytest.raises(error, match=message):
            verb(**data)
    assert pickle.dumps(rule) == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ft.PitmanYor(1), "below 1"),
        (lambda: ft.PitmanYor(0.2, -0.2), "exceed minus the discount"),
        (lambda: ft.FiniteDirichlet(3).fit(WORDS), "7 species, but species=3"),
        (lambda: ft.PitmanYor().fit(spectrum={1: 2}).partial_fit(WORDS), "which species is which"),
        (lambda: ft.PitmanYor().fit(counts=[2]).partial_fit(WORDS), "without labels"),
        (lambda: ft.PitmanYor(0, 1).posterior(ft.NewSpecies(), draws=5), "pass horizon="),
        (lambda: ft.PitmanYor(0.5, 1).posterior(ft.Hill([2, 0.5]), draws=5), "pass horizon="),
        (lambda: ft.SpeciesRule(gnedin).posterior(), "pass horizon="),
        (lambda: ft.Species().posterior(ft.Weights("composition")), "positive discount"),
        (lambda: ft.Species().posterior(ft.Effort(95)), "write 0.95"),
        (lambda: ft.Species().posterior(ft.Effort(), horizon=3), "drop horizon"),
        (lambda: ft.Species().posterior(ft.Accumulation([9]), horizon=3), "at most 3"),
        (lambda: ft.Species().posterior(ft.Hill(-1)), "order must be between"),
        (lambda: ft.Species().posterior(method="gaussian"), "method='auto'"),
        (lambda: ft.Species().posterior(horizon=1e9, method="simulate"), "at most 1e8 steps"),
        (lambda: ft.GibbsType(0.5, lambda t: t).simulate(2), "must be integrable"),
        (lambda: ft.GibbsType(0.5, lambda t: np.log(t - 1)).simulate(2), "but it is nan"),
        (lambda: ft.GibbsType(0.5, lambda t: -np.inf).simulate(2), "-inf wherever"),
        (lambda: ft.GibbsType(0.5, lambda t: -1e9 * np.log(t) ** 2).simulate(2), "broader h"),
    ],
)
def test_a_question_without_an_answer_says_why(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_what_is_too_large_or_does_not_apply_names_what_would_do():
    with pytest.raises(MemoryError, match="NewSpecies"):
        ft.Species().fit(spectrum={1: 10**8, 2: 10**7}).posterior()
    with pytest.raises(MemoryError, match="fewer draws"):
        ft.Species().posterior(ft.Entropy(), draws=10**12)
    with pytest.raises(TypeError, match=r"GrowthConstant does not apply.*Hill"):
        ft.Species().posterior(ft.GrowthConstant())
    with pytest.raises(ZeroDivisionError):
        ft.GibbsType(0.5, lambda t: 1 // 0).simulate(1)


@pytest.mark.parametrize(
    "make", [ft.Species, ft.PitmanYor, ft.GeneralizedGamma, ft.FiniteDirichlet]
)
@pytest.mark.parametrize(
    "data", [{"counts": [50]}, {"counts": [40, 12, 9, 4, 4, 3]}, {"spectrum": {1: 137_082, 2: 1}}]
)
def test_extreme_data_give_a_finite_posterior(make, data):
    rule = make().fit(**data)
    draws = new_species(rule, horizon=1000, draws=200)
    assert 0 <= draws.min() <= draws.max() <= 1000
    assert 0 < rule.discovery_probability() < 1
    assert np.isfinite(rule.log_evidence())
    assert np.isfinite(rule.posterior(ft.Entropy(), draws=50, rng=0).draws).all()


@given(
    st.sampled_from([0, 1e-9, 0.5, 0.999]),
    st.sampled_from([1e-6, 1, 1e9]),
    st.lists(st.integers(0, 10**6), max_size=6),
    st.sampled_from([None, 1, 10**9]),
)
def test_weights_sum_to_one_at_any_parameters(discount, concentration, counts, horizon):
    for rule in ft.PitmanYor(discount, concentration), ft.FiniteDirichlet(100, concentration):
        post = rule.fit(counts=counts).posterior(draws=5, horizon=horizon, rng=0)
        assert post.draws.min() >= 0
        assert_allclose(post.draws.sum(axis=1), 1)


def test_labels_come_back_out():
    rule = ft.PitmanYor(0.5, 1).fit({"<b>x</b>": 900, "new 1": 10, "leftover": 90})
    post = rule.posterior(ft.Weights(new=1), rng=0)
    assert post.labels["species"] == ("<b>x</b>", "leftover", "new 1", "new 2", "leftover'")
    assert_allclose(post.mean[:3], rule.predictive().pmf(rule.labels_), atol=1e-3)
    assert "<b>x" not in post._repr_html_()
    walk = rule.simulate(3000, rng=0)[0]
    assert Counter(walk).most_common(1)[0][0] == "<b>x</b>"
    assert rule.partial_fit(walk).richness_ == len(set(walk)) > 3
    assert set(ft.PitmanYor(0, 50).fit(labels=[7, 3]).simulate(2, paths=99, rng=0).flat) == {
        3,
        7,
        8,
        9,
    }


def test_a_stream_equals_one_fit_even_if_pickled_midway():
    for make in ft.Species, lambda: ft.GibbsType(0.5, bump), lambda: ft.SpeciesRule(gnedin):
        streamed = make().fit([])
        for part in WORDS[::2], WORDS[1::2]:
            streamed = pickle.loads(pickle.dumps(streamed.partial_fit(part)))
        assert_array_equal(*(new_species(r, horizon=4) for r in (streamed, make().fit(WORDS))))


def test_format_1_opens_whole_and_names_only_public_classes():
    for stored, fresh in zip(pickle.loads(FIXTURE.read_bytes()), stored_rules(), strict=True):
        assert repr(stored) == repr(fresh)
        assert stored.log_evidence() == pytest.approx(fresh.log_evidence())
        assert_array_equal(*(rule.simulate(5, rng=0) for rule in (stored, fresh)))
    words = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(stored_rules()))}
    assert not any(word.startswith(("finetti.", "numpy", "scipy")) for word in words)


@pytest.mark.parametrize("name", ["species", "free", "bump", "own", "enriched", "buffet"])
def test_draws_depend_on_the_seed_alone(name):
    others = {"enriched": stored_rules()[-2], "buffet": stored_rules()[-1]}
    others["free"] = ft.Species().fit(spectrum={1: 30, 2: 9, 5: 4})
    rule = others[name] if name in others else RULES[name]().fit(WORDS)
    draws, horizon = (20, 3) if name == "own" else (300, 500)
    with ThreadPoolExecutor(1) as pool:
        ways = {"threads": 1}, {"threads": 7}, {"executor": pool}
        counts = [new_species(rule, draws=draws, horizon=horizon, **way) for way in ways]
        walks = [rule.simulate(4, paths=20, rng=0, **way) for way in ways]
    for first, *rest in counts, walks:
        for other in rest:
            assert_array_equal(first, other)


def test_ctrl_c_stops_long_calls():
    script = """
import os, signal, threading, time
import finetti as ft
rule = ft.Species().fit(spectrum={size: 10**7 // size**2 for size in range(1, 2000)})
for call in (
    lambda: rule.posterior(ft.Entropy(), horizon=10**11, draws=2),
    lambda: ft.PitmanYor().posterior(ft.NewSpecies(), horizon=10**12, method="simulate"),
    lambda: ft.IndianBuffet().posterior(ft.NewFeatures(), horizon=10**12, method="simulate"),
):
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.process_time()
    try:
        call()
    except KeyboardInterrupt:
        print(time.process_time() - start < 1.1)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.split() == ["True"] * 3, done.stderr


def test_the_spectrum_plot_shows_which_rule_does_not_fit():
    rng = np.random.default_rng(0)
    counts, gaps = rng.poisson(rng.lognormal(1, 0.7, 5000)), []
    for rule in ft.Species(), ft.PitmanYor():
        expected, observed = (
            line.get_ydata() for line in rule.fit(counts=counts).plot_spectrum().lines
        )
        assert observed[0] == np.count_nonzero(counts == 1)
        gaps.append(np.abs((observed - expected) / np.sqrt(expected))[:5].max())
    plt.close("all")
    assert gaps[0] < 5 < 10 < gaps[1]
