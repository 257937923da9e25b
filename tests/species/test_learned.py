"""The learned attributes find the parameters that made the data."""

import finetti as ft
import numpy as np
import pytest


def walk(rule):
    return {"labels": rule.simulate(30_000, rng=0)[0]}


def lognormal(_):
    rng = np.random.default_rng(0)
    return {"counts": rng.poisson(rng.lognormal(1, 1.2, 4000))}


def rows(rule):
    return {"x": rule.simulate(400, rng=0)[0]}


@pytest.mark.parametrize(
    ("kind", "truth", "sample", "error"),
    [
        (ft.PitmanYor, {"discount": 0.4, "concentration": 500}, walk, 0.3),
        (ft.GeneralizedGamma, {"discount": 0.5, "tilt": 1e6}, walk, None),
        (ft.FiniteDirichlet, {"species": 3000, "weight": 0.7}, walk, 0.2),
        (ft.FiniteLognormal, {"species": 4000, "spread": 1.2}, lognormal, 0.1),
        (ft.IndianBuffet, {"mass": 300, "concentration": 30, "discount": 0.4}, rows, 0.4),
    ],
)
def test_an_attribute_is_the_median_of_a_posterior_that_holds_the_truth(kind, truth, sample, error):
    rule = kind().fit(**sample(None if sample is lognormal else kind(**truth)))
    post = rule.posterior(ft.Hyperparameters(), draws=20_000, rng=1)
    for (name, value), draws in zip(truth.items(), post.draws.T, strict=True):
        learned = getattr(rule, f"{name}_")
        assert draws.min() < value < draws.max()
        # The attribute is the median of 4000 draws, so this allows six standard errors.
        assert np.mean(draws < learned) < 0.55
        assert np.mean(draws <= learned) > 0.45
        assert error is None or learned == pytest.approx(value, rel=error)


def test_a_given_parameter_is_its_own_attribute():
    rule = ft.GeneralizedGamma(tilt=3).fit(counts=[4, 1, 1])
    assert (rule.tilt_, rule.tilt, rule.discount) == (3, 3, None)
    assert ft.FiniteLognormal(1.5).fit(counts=[4, 1, 1]).spread_ == 1.5
    assert ft.IndianBuffet(mass=2).mass_ == 2


def test_each_rule_lists_and_counts_what_it_has_seen():
    nested = ft.EnrichedUrn().fit({("oak", "red"): 5, ("ash", "white"): 2})
    assert (nested.richness_, set(nested.labels_)) == (2, {("oak", "red"), ("ash", "white")})
    buffet = ft.IndianBuffet().fit([[1, 0, 1], [1, 0, 0]])
    assert (buffet.richness_, buffet.labels_) == (2, (0, 2))
