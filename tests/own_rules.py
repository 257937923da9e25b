"""Rules as users would write them, each with a known limit."""

import finetti as ft
import numpy as np
from scipy import stats


class Counts(ft.Rule):
    """Pólya's urn with nothing but the three required methods, and a state that never settles."""

    def __init__(self, own=1, other=0):
        self.own, self.other = own, other

    def start(self):
        return 1.0, 1.0

    def draw(self, state, n, rng):
        ones, zeros = state
        return rng.random(len(ones)) * (ones + zeros) < ones

    def update(self, state, x, n):
        ones, zeros = state
        return ones + np.where(x, self.own, self.other), zeros + np.where(x, self.other, self.own)


class Share(ft.Rule):
    """A share that moves towards each outcome. At `decay` 1 it is Pólya's urn."""

    def __init__(self, decay=1.0):
        self.decay = decay

    def start(self):
        return 0.5

    def draw(self, p, n, rng):
        return rng.random(len(p)) < p

    def update(self, p, x, n):
        return p + (x - p) / (n + 3) ** self.decay


class KnownShare(Share):
    def law(self, p, n):
        return np.column_stack([1 - p, p])


class Normal(ft.Rule):
    """NormalNormal(0, 1, 1)."""

    def start(self):
        return {"mean": 0.0, "variance": 1.0}

    def draw(self, state, n, rng):
        return state["mean"] + np.sqrt(1 + state["variance"]) * rng.standard_normal(
            len(state["mean"])
        )

    def update(self, state, x, n):
        state["mean"] += (x - state["mean"]) / (n + 2)
        state["variance"] /= 1 + state["variance"]
        return state


class KnownNormal(Normal):
    def law(self, state, n):
        return stats.norm(state["mean"], np.sqrt(1 + state["variance"]))


class Walk(ft.Rule):
    """A martingale whose steps shrink as 1/n^decay, so that its limit is exactly normal."""

    def __init__(self, decay):
        self.decay = decay

    def start(self):
        return 0.0

    def draw(self, mean, n, rng):
        return mean + rng.standard_normal(len(mean))

    def update(self, mean, x, n):
        return mean + (x - mean) / (n + 1) ** self.decay


class Groups(ft.Rule):
    """Two urns of 0 and 1. Each learns `leak` of the other's draw, by turns or as a pool."""

    def __init__(self, leak):
        self.leak = leak

    def start(self):
        return [0.5, 0.5]

    def draw(self, p, n, rng):
        return rng.random(p.shape) < p

    def update(self, p, x, n):
        return p + ((1 - self.leak) * x + self.leak * x[:, ::-1] - p) / (n + 2)
