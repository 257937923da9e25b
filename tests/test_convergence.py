"""What `Posterior` reports of draws that Markov chains made."""

import finetti as ft
import numpy as np
import pytest
from finetti._posterior import Layout, Part
from finetti._rule import Answer
from scipy import signal

CHAINS = 4


class Autoregression(ft.NormalNormal):
    """Stands in for a sampler: its chains have a known autocorrelation."""

    def __init__(self, memory, offsets=0.0):
        super().__init__(0, 1, 1)
        self.memory, self.offsets = memory, offsets

    def _answer(self, targets, request):
        noise = request.job.generator().normal(size=(500 + request.job.paths // CHAINS, CHAINS))
        draws = signal.lfilter([1], [1, -self.memory], noise, axis=0)[500:] + self.offsets
        return Answer([Part(draws.ravel(), Layout("x"))], "mcmc", notes=("A note.",), chains=CHAINS)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_effective_size_is_that_of_theory(memory):
    post = Autoregression(memory).posterior(draws=200_000, rng=0)
    # The estimate's standard error is at most 4%.
    assert post.ess == pytest.approx(200_000 * (1 - memory) / (1 + memory), rel=0.2)
    assert post.mcse == pytest.approx(post.std / np.sqrt(post.ess))
    assert post.r_hat == pytest.approx(1, abs=0.01)
    assert (1e9 * post).ess == pytest.approx(post.ess)
    assert post.to_arviz().posterior["x"].shape == (CHAINS, 50_000)


def test_chains_that_disagree_give_a_warning_and_a_note():
    with pytest.warns(ft.ConvergenceWarning, match="R-hat"):
        post = Autoregression(0, offsets=np.arange(CHAINS)).posterior(rng=0)
    assert post.r_hat > 1.3
    assert "not converged" in repr(post + 1)


def test_a_combination_is_worth_no_more_than_its_chains():
    slow = Autoregression(0.8).posterior(rng=0)
    exact = ft.BayesianBootstrap().fit(range(50)).posterior(ft.Mean(), rng=0)
    assert (exact.ess, exact.r_hat, exact.notes) == (4000, 1, ())
    assert (exact - slow).ess == pytest.approx(slow.ess)
    assert (exact - slow).notes == ("A note.",)
    with pytest.raises(ValueError, match="before combining"):
        _ = (exact - slow).r_hat


def test_constant_and_infinite_draws_have_diagnostics():
    post = Autoregression(0.5).posterior(rng=0)
    assert ((0 * post).ess, (0 * post).r_hat) == (4000, 1)
    assert 500 < (1 / (post > 0)).ess < 4000
