"""Geweke's test that a sampler leaves the joint law of latent variables and data unchanged."""

import numpy as np
from laws import assert_same_law


def assert_invariant(joint, step, read, *, repeats=1000, steps=5, seed=0):
    """Draws from the model, and draws that then went through `steps` steps, have one law.

    Each repeat starts afresh, so the draws are independent and the false-alarm rate is that of
    `laws.py`.

    Args:
        joint: Takes a Generator, and draws `(latent, data)` from the model.
        step: Takes `(latent, data, rng)`, sweeps, draws new data given the new latent variables,
            and returns both.
        read: Takes `(latent, data)`, and returns numbers that do not depend on how clusters are
            numbered. Some should involve both.
    """
    rng = np.random.default_rng(seed)
    fresh = [read(*joint(rng)) for _ in range(repeats)]
    moved = []
    for _ in range(repeats):
        pair = joint(rng)
        for _ in range(steps):
            pair = step(*pair, rng)
        moved.append(read(*pair))
    assert_same_law(np.array(fresh, dtype=float), np.array(moved, dtype=float))
