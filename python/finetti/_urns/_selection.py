"""A few bootstrap quantiles of a long column, without sorting it.

The weights belong to ranks, so the core can say at which rank each future's quantile lies before
any value is looked at. The draws are the same as after a sort.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from finetti import _populations
from finetti._rule import Answer, Request
from finetti._sample import Atoms, Sample
from finetti._targets import Plan, Quantile, Schema, Target
from finetti._types import Array, Indices
from finetti._urns._hoppe import Hoppe

_FEWEST_ROWS = 50_000
_MOST_LEVELS = 4

# A column whose ties get merged has weights that belong to values instead. Among 8√n of its rows,
# 160 or more pairs would tie on average, and as few as this with probability under 1e-25.
_MOST_TIES = 40


@dataclass(frozen=True)
class _Ranks(Target):
    quantile: Target

    def _plan(self, schema: Schema) -> Plan:
        plan = self.quantile._plan(schema)
        return replace(plan, readings=[reading._replace(kind="rank") for reading in plan.readings])


def quantiles(
    sample: Sample, schema: Schema, targets: list[Target], request: Request
) -> Answer | None:
    """The answer, if this shortcut applies."""
    levels = sum(each._levels.size if isinstance(each, Quantile) else math.inf for each in targets)
    if (
        levels > _MOST_LEVELS
        or request.method not in ("auto", "exact")
        or sample.size < _FEWEST_ROWS
    ):
        return None
    values = sample.unsorted()
    if values is None:
        return None
    rows = np.random.default_rng(0).choice(len(values), 8 * math.isqrt(len(values)), replace=False)
    probe = np.sort(values[rows])
    if np.count_nonzero(probe[1:] == probe[:-1]) > _MOST_TIES:
        return None
    atoms = Atoms(values[:, None], None)
    futures = Hoppe(atoms).futures(atoms, request)
    answer = _populations.read(futures, schema, [_Ranks(each) for each in targets], request)
    for index, part in enumerate(answer.parts):
        found = [_select(values, probe, ranks) for ranks in part.flat.T.astype(np.int64)]
        answer.parts[index] = replace(part, draws=np.transpose(found).reshape(part.draws.shape))
    return answer


def _select(values: Array, probe: Array, ranks: Indices) -> Array:
    """The order statistics at `ranks`. The sorted `probe` shows which values to look among."""
    margin = 2.5 * math.sqrt(len(probe))
    places = np.array([ranks.min(), ranks.max()]) * len(probe) / len(values) + [-margin, margin]
    low, high = np.concatenate([[-np.inf], probe, [np.inf]])[
        places.clip(0, len(probe) + 1).astype(int)
    ]
    near = values >= low
    skipped = len(values) - np.count_nonzero(near)
    near &= values <= high
    window = np.sort(np.compress(near, values))
    if not skipped <= ranks.min() <= ranks.max() < skipped + len(window):
        return np.sort(values)[ranks]
    return window.take(ranks - skipped)
