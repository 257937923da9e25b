"""The species rules whose parameters can be learned."""

import math
from typing import Any, Self

from finetti import _arguments, _core
from finetti._species._abundances import Abundances
from finetti._species._base import Family, Fitted, GibbsRule, ModelRule, pitman_yor
from finetti._species._targets import COMMUNAL, GrowthConstant
from finetti._targets import Hyperparameters, Target

# A maximum this near to an edge is on it.
EDGE = 1e-6


class Species(ModelRule):
    """Assumes no law for the species' abundances. Use this rule unless you know one that holds.

    It fits a smooth abundance curve to the species seen up to 24 times. Among the rarer species
    that no count shows, the curve may bend, end or go on for ever, and the posterior spans those
    cases. Data with too few rare species to show a curve are left to `PitmanYor()`,
    `FiniteDirichlet()` and `FiniteLognormal()`, weighed by their evidence. With no target,
    `posterior` gives the species' `Weights`.
    """

    @property
    def models_(self) -> dict[str, float]:
        """The probability of each of the three rules, if one of them had to be true."""
        names = (family[0] for family in self._families())
        return dict(zip(names, self._weighed.shares(), strict=True))

    def log_evidence(self) -> float:
        """The log probability of the data's partition, averaged over the three rules.

        The free curve has none of its own, since it leaves the common species unexplained.
        """
        return super().log_evidence()

    @property
    def _model(self) -> "_core.species.Model":
        rule = self._snapshot()
        free = rule._state.once("free", lambda: _core.species.Model.free(rule._seen.classes))
        return free or rule._weighed

    def _families(self) -> list[Family]:
        return [(name, None, None) for name in ("PitmanYor", "FiniteDirichlet", "FiniteLognormal")]

    def _settings(self) -> dict[str, Any]:
        return {}


class _Maximised(GibbsRule):
    def maximum_likelihood(self) -> Self:
        """A fitted rule whose learned parameters are fixed at the maximum of the likelihood.

        Its intervals ignore how uncertain those are, and so run short.
        """
        rule = self._snapshot()
        if None in rule._settings().values() and not 1 < rule.richness_ < rule.n_:
            raise ValueError(
                "the likelihood has no maximum unless there are two or more species and one "
                f"repeats, got {rule.richness_:,} species in {rule.n_:,} observations"
            )
        return rule._at(*rule._model.maximum_likelihood())

    def _at(self, first: float, second: float) -> Self:
        return self._with(dict(zip(self._parameters, (first, second), strict=True)))

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters}


class _PowerLaw(_Maximised):
    _discount: float | None

    @property
    def discount(self) -> float | None:
        return self._discount

    @property
    def discount_(self) -> float:
        """The given discount, or else its posterior median."""
        return self._learned("discount")

    def _stable(self) -> bool:
        return self._discount != 0

    def _applicable(self) -> tuple[type[Target], ...]:
        return (*COMMUNAL, GrowthConstant, Hyperparameters)


class PitmanYor(_PowerLaw):
    """Pitman and Yor's urn: a species seen c times weighs c − discount.

    After k species, a new one weighs concentration + k·discount.

    Species never run out: they grow like n^discount, or like ln n at discount 0, which is the
    Dirichlet process. Concentration 0 is the normalized stable process. With no target,
    `posterior` gives the species' `Weights`.

    Args:
        discount: At least 0 and below 1. If None it is learned, from a uniform prior.
        concentration: Above minus the discount. If None it is learned: its sum with the discount
            exceeds x with the prior chance (1 + x)^−¼.
    """

    _parameters = ("discount", "concentration")

    def __init__(self, discount: float | None = None, concentration: float | None = None) -> None:
        self._discount, self._concentration = pitman_yor(discount, concentration)
        super().__init__()

    @property
    def concentration(self) -> float | None:
        return self._concentration

    @property
    def concentration_(self) -> float:
        """The given concentration, or else its posterior median."""
        return self._learned("concentration")

    def _at(self, first: float, second: float) -> Self:
        if self._discount is None and first < EDGE and second > 0:
            return self._with({**self._settings(), "discount": 0.0}).maximum_likelihood()
        return super()._at(first, second)

    def _families(self) -> list[Family]:
        return [("PitmanYor", self._discount, self._concentration)]


class GeneralizedGamma(_PowerLaw):
    """The normalized generalized gamma process: a stable process tilted by exp(−tilt·total mass).

    Its species grow like n^discount, with less prior spread than Pitman-Yor's. Discount ½ is the
    normalized inverse Gaussian process. With no target, `posterior` gives the species' `Weights`.

    Args:
        discount: Strictly between 0 and 1. If None it is learned, from a uniform prior.
        tilt: Zero or more. If None it is learned: discount·tilt^discount, which plays the part of
            a concentration, exceeds x with the prior chance (1 + x)^−¼.
    """

    _parameters = ("discount", "tilt")

    def __init__(self, discount: float | None = None, tilt: float | None = None) -> None:
        self._discount = (
            None if discount is None else _arguments.real("discount", discount, EDGE, 1 - EDGE)
        )
        self._tilt = None if tilt is None else _arguments.real("tilt", tilt, 0)
        super().__init__()

    @property
    def tilt(self) -> float | None:
        return self._tilt

    @property
    def tilt_(self) -> float:
        """The given tilt, or else its posterior median, which can overflow at small discounts."""
        return self._learned("tilt")

    def _at(self, first: float, second: float) -> Self:
        if first < EDGE or second > _arguments.LARGEST:
            raise ValueError(
                "the likelihood is largest at or near discount 0, where the tilt is out of range; "
                "that limit is PitmanYor(discount=0)"
            )
        return super()._at(first, second if self._tilt is None else self._tilt)

    def _families(self) -> list[Family]:
        return [
            ("PitmanYor" if self._tilt == 0 else "GeneralizedGamma", self._discount, self._tilt)
        ]


class FiniteDirichlet(_Maximised):
    """A finite community whose shares are Dirichlet, with one `weight` for each of its `species`.

    `Richness()` gives the posterior of the total number of species. With no target, `posterior`
    gives their `Weights`.

    Args:
        species: How many there are, seen or not. If None it is learned, and exceeds x with a prior
            chance of about x^−¼.
        weight: Small for uneven shares, and large for equal ones. If None it is learned, and
            exceeds x with the prior chance 1/(1 + x).
    """

    _parameters = ("species", "weight")

    def __init__(self, species: int | None = None, weight: float | None = None) -> None:
        self._species = None if species is None else _arguments.whole("species", species, 1, 1e15)
        self._weight = None if weight is None else _arguments.real("weight", weight, 1e-8, 1e10)
        super().__init__()

    @property
    def species(self) -> int | None:
        return self._species

    @property
    def weight(self) -> float | None:
        return self._weight

    @property
    def species_(self) -> float:
        """The given number of species, or else its posterior median."""
        return self._learned("species")

    @property
    def weight_(self) -> float:
        """The given weight, or else its posterior median."""
        return self._learned("weight")

    def _at(self, first: float, second: float) -> Self:
        if self._species is not None:
            return super()._at(first, second)
        if first * EDGE * 100 > self.richness_ and self._weight is None and second < 1e-3:
            raise ValueError(
                "the likelihood keeps rising with the number of species, so these data show no "
                "end to them; use PitmanYor"
            )
        settings = (
            {"species": each(first), "weight": self._weight} for each in (math.floor, math.ceil)
        )
        rules = (self._with(each).maximum_likelihood() for each in settings)
        return max(rules, key=lambda rule: rule.log_evidence())

    def _admit(self, seen: Abundances) -> Fitted[Abundances]:
        if self._species is not None and seen.richness > self._species:
            raise ValueError(
                f"the data hold {seen.richness:,} species, but species={self._species}; raise it, "
                "or leave it at None"
            )
        return Fitted(seen)

    def _log_blocks(self, items: float, blocks: float) -> float:
        return (
            -math.inf
            if blocks > (self._species or math.inf)
            else super()._log_blocks(items, blocks)
        )

    def _families(self) -> list[Family]:
        return [("FiniteDirichlet", self._species, self._weight)]

    def _applicable(self) -> tuple[type[Target], ...]:
        return (*COMMUNAL, Hyperparameters)


class FiniteLognormal(ModelRule):
    """A finite community with lognormal abundances, whose number of species is learned.

    That number has the prior of `FiniteDirichlet`'s, and `Richness()` gives its posterior. With no
    target, `posterior` gives the species' `Weights`.

    Args:
        spread: The standard deviation of the log abundances, up to 10. If None it is learned, and
            a tenth of it is Beta(1, 3) a priori.
    """

    _parameters = ("species", "spread")

    def __init__(self, spread: float | None = None) -> None:
        self._deviation = None if spread is None else _arguments.real("spread", spread, 1e-4, 10)
        super().__init__()

    @property
    def spread(self) -> float | None:
        return self._deviation

    @property
    def species_(self) -> float:
        """The posterior median of the number of species."""
        return self._learned("species")

    @property
    def spread_(self) -> float:
        """The given spread, or else its posterior median."""
        return self._learned("spread")

    def _families(self) -> list[Family]:
        return [("FiniteLognormal", None, self._deviation)]

    def _applicable(self) -> tuple[type[Target], ...]:
        return (*COMMUNAL, Hyperparameters)

    def _settings(self) -> dict[str, Any]:
        return {"spread": self._deviation}
