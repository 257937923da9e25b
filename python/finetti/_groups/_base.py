"""What the rules with one sequence for each group share."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments
from finetti._engine import Job, stacked
from finetti._groups import _data
from finetti._predictive import Predictive
from finetti._rule import BaseRule, Request
from finetti._species._next import Unordered
from finetti._types import Labels, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

State = TypeVar("State")


class GroupedRule(BaseRule[State]):
    @property
    @abstractmethod
    def groups_(self) -> Labels:
        """The groups' labels, in the order of every result."""

    @abstractmethod
    def _simulate_groups(self, steps: int, groups: Labels, job: Job) -> NDArray[Any]: ...

    def simulate(
        self,
        steps: int,
        *,
        groups: object = None,
        paths: int = 1,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> NDArray[Any]:
        """The next `steps` observations of each group, with shape (paths, steps, groups).

        Args:
            groups: Labels, known or new, or a number n for the labels 0 to n − 1. By default, the
                fitted groups.
        """
        rule, steps = self._snapshot(), _arguments.whole("steps", steps, 1)
        chosen = (rule.groups_ or (0,)) if groups is None else _data.named(groups)
        with Job(_arguments.whole("paths", paths, 1), rng, threads, progress, executor) as job:
            return rule._spread_groups(steps, chosen, job)

    def _spread_groups(self, steps: int, groups: Labels, job: Job) -> NDArray[Any]:
        return stacked(self._slices(job, lambda part: self._simulate_groups(steps, groups, part)))

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        return self._simulate_groups(steps, self.groups_ or (0,), job)

    def _forecast(self) -> Predictive:
        return Round(self._snapshot())

    def _refuse_gaussian(self, request: Request) -> None:
        if request.method == "gaussian":
            raise ValueError(
                f"{type(self).__name__} has no method='gaussian', since its groups are often too "
                "small for a central limit theorem; use method='auto'"
            )


class Round(Unordered):
    """The joint law of the next observations, one from each group."""

    def __init__(self, rule: Any) -> None:
        self._rule = rule

    def pmf(self, x: Any) -> Any:
        """The probability of a row with an entry for each group, or of each of several rows."""
        rows = np.array(x, dtype=object, ndmin=1)
        before, chances = self._rule.log_evidence(), np.empty(rows.shape[:-1])
        for index in np.ndindex(chances.shape):
            after = self._rule._snapshot().partial_fit([rows[index].tolist()])
            chances[index] = np.exp(after.log_evidence() - before)
        return chances[()]

    def _sample(self, count: int, rng: "np.random.Generator") -> NDArray[Any]:
        rows: NDArray[Any] = self._rule.simulate(1, paths=count, rng=rng)[:, 0]
        return rows
