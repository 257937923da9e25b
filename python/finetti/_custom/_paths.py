"""Steps a user's rule on a block of paths, and reads targets from where they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from finetti import _core, _laws, _populations
from finetti._custom import _next, _states
from finetti._engine import Job, Run, allocate
from finetti._populations import Futures, Listings, Query
from finetti._posterior import Part, refuse_nan
from finetti._rule import Request
from finetti._sample import Atoms
from finetti._targets import Mean, Parameters, Schema, Statistic, Target
from finetti._types import Array

if TYPE_CHECKING:
    from finetti._custom._rule import Rule

# The most observations that are held at once, 256 MiB of them.
MOST_HELD = 2**25
_STEPS_BETWEEN_REPORTS = 256


def blocks(job: Job, size: int) -> Iterator[tuple[int, int]]:
    for start in range(0, job.paths, size):
        yield start, min(size, job.paths - start)
        job.report(min(start + size, job.paths))


def needs_values(targets: list[Target]) -> bool:
    """Whether reading the targets from observations takes more than their sum."""
    return not all(isinstance(target, Mean | Parameters) for target in targets)


@dataclass
class Paths:
    """Copies of a rule that have each seen `n` observations."""

    rule: "Rule"
    state: Any
    n: int
    count: int
    # That of one observation.
    shape: tuple[int, ...]
    job: Job

    def walk(
        self, steps: int, rng: "np.random.Generator", keep: str = "", learn: bool = True
    ) -> Array:
        """Takes `steps`. It keeps the observations' "values", by step and path, or their "sum"."""
        shape, state, n = (self.count, *self.shape), self.state, self.n
        values, summed = keep == "values", keep == "sum"
        kept = allocate((steps, *shape), "take fewer steps") if values else np.zeros((1, *shape))
        draw, update, total = self.rule.draw, self.rule.update, kept[:1].reshape(-1, *shape[1:])
        for step in range(steps):
            x = draw(state, n, rng)
            if getattr(x, "shape", None) != shape:
                raise ValueError(f"draw must return an array of shape {shape}, got {np.shape(x)}")
            if values:
                kept[step] = x
            elif summed:
                total += x
            if learn:
                state, n = update(state, x, n), n + 1
            if step % _STEPS_BETWEEN_REPORTS == 0:
                _states.check(state, self.count)
                self.job.report(0)
        _states.check(state, self.count)
        if kept.size:
            refuse_nan(kept.swapaxes(0, 1), "draw gave NaN")
        self.state, self.n = state, n
        return kept

    def exact(self, target: Target, schema: Schema) -> Part | None:
        """The target under each path's state or `law`, unless only draws can tell."""
        if isinstance(target, Parameters):
            return _states.part(self.rule.estimate(self.state, self.n), self.count)
        law = (
            None
            if isinstance(target, Statistic) or self.shape
            else self.rule.law(self.state, self.n)
        )
        if law is None:
            return None
        plan = target._plan(schema)
        numbers = _laws.read(_next.distribution(law), plan)
        return plan.part(np.broadcast_to(numbers, (self.count, plan.width)))

    def observed(
        self,
        targets: list[Target],
        schema: Schema,
        data: Array,
        steps: int,
        rng: "np.random.Generator",
        learn: bool,
    ) -> list[Part]:
        """The targets of the `data` together with each path's next `steps` observations."""
        keep = "values" if needs_values(targets) else "sum" if targets else ""
        kept = self.walk(steps, rng, keep, learn)
        if not targets:
            return []
        weight = 1 if keep == "values" else steps
        rows = np.divide(kept.swapaxes(0, 1), max(weight, 1), order="C")

        def call(_: Array, query: Query, run: Run) -> Listings:
            own = rows[run.first_path :].reshape(-1, schema.width)
            return _core.read_listed(own, len(kept), weight, query, run)

        futures = Futures(Atoms(data, None), "simulate", call, fresh=len(kept))
        request = Request(Job(self.count, 0, self.job.threads, False), steps, False, "simulate")
        return _populations.read(futures, schema, targets, request).parts

    def readings(
        self, targets: list[Target], schema: Schema, rng: "np.random.Generator"
    ) -> list[tuple[Part, Part]]:
        """Two independent readings of each target under each path's prediction."""
        exact = [self.exact(target, schema) for target in targets]
        sampled = [target for target, part in zip(targets, exact, strict=True) if part is None]
        first, second = (iter(self._sampled(sampled, schema, rng)) for _ in range(2))
        return [(part, part) if part else (next(first), next(second)) for part in exact]

    def _sampled(
        self, targets: list[Target], schema: Schema, rng: "np.random.Generator"
    ) -> list[Part]:
        steps, nothing, pieces = self.n // 2, np.empty((0, schema.width)), []
        size = max(1, MOST_HELD // (steps * schema.width)) if needs_values(targets) else self.count
        for start in range(0, self.count if targets else 0, size):
            state = _states.each(lambda array, start=start: array[start : start + size], self.state)  # type: ignore[misc]
            some = replace(self, state=state, count=min(size, self.count - start))
            pieces.append(some.observed(targets, schema, nothing, steps, rng, learn=False))
        return [Part.stacking(each) for each in zip(*pieces, strict=True)]
