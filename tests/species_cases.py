"""Rules, data and slow oracles that the species tests share."""

import math
from collections import Counter
from pathlib import Path

import finetti as ft
import numpy as np
import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"
COUNTS = [9, 1, 4, 1, 2, 1, 2]


def shared_spectrum(name):
    if not (path := SHARED / f"{name}.csv").exists():
        pytest.skip(f"{path.name} is not distributed with finetti")
    return np.loadtxt(path, delimiter=",", skiprows=1)


def bump(t):
    """A tilt with no closed form."""
    return -((np.log(t) + 1) ** 2)


def gnedin(sizes):
    """Gnedin's (2010) EPPF with γ = ½, a mixture over finite communities."""
    n, k = sizes.sum(), len(sizes)
    rising = math.lgamma(k - 0.5) + math.lgamma(0.5 + n - k) - 2 * math.lgamma(0.5)
    total = math.lgamma(n) + math.lgamma(n + 0.5) - math.lgamma(1.5)
    return math.lgamma(k) + rising - total + sum(math.lgamma(size + 1) for size in sizes)


RULES = {
    "Pitman-Yor": lambda: ft.PitmanYor(0.4, 2),
    "Dirichlet": lambda: ft.PitmanYor(0, 3),
    "negative concentration": lambda: ft.PitmanYor(0.7, -0.5),
    "learned Pitman-Yor": ft.PitmanYor,
    "generalized gamma": lambda: ft.GeneralizedGamma(0.6, 5),
    "learned generalized gamma": ft.GeneralizedGamma,
    "finite": lambda: ft.FiniteDirichlet(12, 0.7),
    "large finite": lambda: ft.FiniteDirichlet(3000, 0.01),
    "learned finite": ft.FiniteDirichlet,
    "lognormal": ft.FiniteLognormal,
    "species": ft.Species,
    "bump": lambda: ft.GibbsType(0.5, bump),
    "own": lambda: ft.SpeciesRule(gnedin),
}


def shapes(items, largest=None):
    """Each way to write `items` as a sum, in descending order."""
    if items == 0:
        yield ()
    for first in range(min(items, largest or items), 0, -1):
        yield from ((first, *rest) for rest in shapes(items - first, first))


def partitions_with(shape):
    """How many partitions of a set have these block sizes."""
    repeats = [*shape, *Counter(shape).values()]
    return math.factorial(sum(shape)) // math.prod(map(math.factorial, repeats))


def new_species_pmf(discount, concentration, items, blocks, more):
    """Pitman-Yor's law of the new species in `more` draws, by recursion."""
    pmf = np.zeros(more + 1)
    pmf[0] = 1
    for step in range(more):
        opened = pmf * (concentration + discount * (blocks + np.arange(more + 1)))
        opened /= concentration + items + step
        pmf += np.roll(opened, 1) - opened
    return pmf


def cdf_of(pmf):
    return lambda x: np.append(0, pmf.cumsum())[np.floor(x).astype(int).clip(-1, len(pmf) - 1) + 1]
