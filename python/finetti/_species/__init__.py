"""Species sampling rules and the Indian buffet."""

from finetti._species._buffet import IndianBuffet
from finetti._species._enriched import EnrichedUrn
from finetti._species._eppf import SpeciesRule
from finetti._species._gibbs import GibbsType
from finetti._species._rules import (
    FiniteDirichlet,
    FiniteLognormal,
    GeneralizedGamma,
    PitmanYor,
    Species,
)
from finetti._species._targets import (
    Accumulation,
    Effort,
    Entropy,
    GrowthConstant,
    Hill,
    NewFeatures,
    NewSpecies,
    Richness,
    SampleCoverage,
    UnseenMass,
    Weights,
)

__all__ = [
    "Accumulation",
    "Effort",
    "EnrichedUrn",
    "Entropy",
    "FiniteDirichlet",
    "FiniteLognormal",
    "GeneralizedGamma",
    "GibbsType",
    "GrowthConstant",
    "Hill",
    "IndianBuffet",
    "NewFeatures",
    "NewSpecies",
    "PitmanYor",
    "Richness",
    "SampleCoverage",
    "Species",
    "SpeciesRule",
    "UnseenMass",
    "Weights",
]
