"""Says when the Bayesian bootstrap, which never predicts a new value, is known to run short."""

import math

import numpy as np

from finetti._posterior import Part
from finetti._targets import Mean, Quantile, Ratio, Target, Variance

# At this size, a normal mean's 95% interval covers about 93%.
_FEWEST_OBSERVATIONS = 30
# The draws of a lognormal's mean are about this skewed at n = 500, where it covers under 94%.
_MOST_SKEWNESS = 0.4
_ONE_TAIL = 0.025


def notes(size: int, targets: list[Target], parts: list[Part]) -> tuple[str, ...]:
    """Caveats on the limits of `targets`, after `size` observations."""
    found = []
    for target, part in zip(targets, parts, strict=True):
        if isinstance(target, Quantile):
            level = max(target._levels.flat, key=lambda q: abs(q - 0.5))
            beyond = max(level, 1 - level) ** size
            if beyond > _ONE_TAIL:
                found.append(
                    f"The {level:g} quantile lies beyond all {size:,} observations with chance "
                    f"{beyond:.0%}, and no draw does, so its interval is too short."
                )
        elif size < _FEWEST_OBSERVATIONS:
            found.append(f"From {size} observations, the bootstrap's intervals are too short.")
        elif isinstance(target, Mean) and len(part.flat) > 1 and _constant(part):
            found.append(
                "A column has one value throughout, so its interval has no width. A rare other "
                "value may be unseen; for a rate, use BetaBernoulli."
            )
        elif isinstance(target, Mean | Variance | Ratio) and _skewed(part):
            found.append(
                f"A few extreme observations carry the {part.layout.name}. More extreme ones may "
                "be unseen, so its interval may be too short."
            )
    return tuple(dict.fromkeys(found))


def _constant(part: Part) -> bool:
    return bool((part.flat == part.flat[0]).all(axis=0).any())


def _skewed(part: Part) -> bool:
    with np.errstate(all="ignore"):
        offsets = part.flat - part.flat.mean(axis=0)
        squares = offsets * offsets
        skewness = (squares * offsets).mean(axis=0) / squares.mean(axis=0) ** 1.5
    noise = 3 * math.sqrt(6 / len(offsets))
    return bool((np.abs(skewness) > _MOST_SKEWNESS + noise).any())
