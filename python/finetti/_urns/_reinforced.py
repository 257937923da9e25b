"""Urns with a replacement matrix or with random reinforcement."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _core, _inputs, _populations
from finetti._arguments import show
from finetti._distributions import Distribution, is_distribution
from finetti._engine import Job, Run, allocate
from finetti._populations import Futures, Query, Supply
from finetti._rule import Answer, Request
from finetti._sample import Atoms
from finetti._targets import Target
from finetti._types import Array
from finetti._urns import _colours, _destinies
from finetti._urns._polya import polya_answer

_MOST_COLOURS = 1000


class Scheme(NamedTuple):
    """The urn as the core takes it. `added` is the matrix, or amounts for `steps` steps a path."""

    weights: Array
    added: Array
    steps: int | None


class _State(NamedTuple):
    weights: Array
    counts: Array
    log_evidence: float


class ReinforcedUrn(_colours.ColourUrn[_State]):
    """An urn where a draw adds any number of balls of any colours.

    This is a measure-valued Pólya sequence. It need not be exchangeable, so the order of the data
    matters to the evidence. With no target, `posterior` gives the `Shares`.

    Args:
        weights: The starting balls of each colour, as for `PolyaUrn`.
        reinforcement: A matrix whose row i is added when colour i is drawn. Or what a draw adds to
            its own colour: a number or a SciPy distribution, or one of either for each colour.
    """

    def __init__(self, weights: object, reinforcement: Any) -> None:
        super().__init__(weights)
        if len(self._labels) > _MOST_COLOURS:
            raise ValueError(
                f"weights must have at most {_MOST_COLOURS} colours, got {len(self._labels)}"
            )
        self._laws = self._read_laws(reinforcement)
        self._matrix = np.empty((0, 0)) if self._laws else self._read_matrix(reinforcement)

    def fit(self, x: object, amounts: object = None) -> Self:
        """Starts afresh from the colours `x`, in the order in which they were drawn.

        A random reinforcement is part of each observation: `amounts` is what each draw added.
        """
        return self._refit(lambda state: self._learn(state, x, amounts))

    def partial_fit(self, x: object, amounts: object = None) -> Self:
        """Adds the draws that came next, given as for `fit`."""
        return self._extend(lambda state: self._learn(state, x, amounts))

    @property
    def n_(self) -> int:
        return int(self._state.counts.sum())

    @property
    def weights_(self) -> Array:
        return self._state.weights.copy()

    def log_evidence(self) -> float:
        """The log probability of the colours, in order, each given the amounts before it."""
        return self._state.log_evidence

    def _read_laws(self, reinforcement: Any) -> list[Distribution]:
        if is_distribution(reinforcement):
            given = [reinforcement]
        elif isinstance(reinforcement, list | tuple | dict):
            given = self._in_order("reinforcement", reinforcement)
            if not any(map(is_distribution, given)):
                return []
            self._check_length(len(given))
        else:
            return []
        laws = [Distribution("reinforcement", law) for law in given]
        for law in laws:
            if not law.has_quantiles or law.law.support()[0] < 0:
                raise ValueError(
                    f"reinforcement must be a number that is never negative, got {law}"
                )
        return laws

    def _read_matrix(self, reinforcement: Any) -> Array:
        size = len(self._labels)
        if hasattr(reinforcement, "iterrows"):
            reinforcement = dict(reinforcement.iterrows())
        rows = self._in_order("reinforcement", reinforcement)
        if isinstance(rows, list | tuple):
            rows = [self._in_order("each row of reinforcement", row) for row in rows]
        given = _inputs.points("reinforcement", rows)
        values = _colours.amounts("reinforcement", given.reshape(-1))
        if given.ndim == 0:
            return values * np.eye(size)
        if given.ndim == 1:
            self._check_length(len(values))
            return np.diag(values)
        if given.shape != (size, size):
            raise ValueError(f"reinforcement must have shape {(size, size)}, got {given.shape}")
        return given

    def _check_length(self, length: int) -> None:
        if length != len(self._labels):
            raise ValueError(
                f"reinforcement must have an entry for each of {len(self._labels)} colours, "
                f"got {length}"
            )

    def _start(self) -> _State:
        return _State(self._weights, np.zeros(len(self._labels)), 0.0)

    def _learn(self, state: _State, x: object, amounts: object) -> _State:
        codes = _inputs.codes("x", x, self._labels)
        if not self._laws:
            if amounts is not None:
                raise ValueError("amounts is for random reinforcement, and this urn's is fixed")
            scheme = Scheme(state.weights, self._matrix, None)
        else:
            if amounts is None and len(codes):
                raise ValueError(
                    "with random reinforcement the colours alone do not fix the urn; pass "
                    "amounts=, the weight that each draw added"
                )
            added = _colours.amounts("amounts", [] if amounts is None else amounts)
            if len(added) != len(codes):
                raise ValueError(f"amounts must have {len(codes)} entries like x, got {len(added)}")
            scheme = Scheme(state.weights, added[:, None], len(codes))
        weights, log_evidence = _core.urn.reinforced_learn(scheme, codes)
        counts = state.counts + np.bincount(codes, minlength=len(weights))
        return _State(weights, counts, state.log_evidence + log_evidence)

    def _moments(self) -> tuple[Array, Array]:
        """The mean and mean square of each colour's random amounts."""
        means = np.array([law.mean() for law in self._laws])
        squares = np.array([law.variance() for law in self._laws]) + means**2
        if not np.isfinite(squares).all():
            raise ValueError("the limit needs a reinforcement of finite variance; give horizon=")
        return np.resize(means, len(self._labels)), np.resize(squares, len(self._labels))

    def _polya_step(self) -> float:
        """The c of a matrix that is c times the identity, and otherwise zero."""
        matrix = self._matrix
        plain = not self._laws and np.array_equal(matrix, matrix[0, 0] * np.eye(len(matrix)))
        return float(matrix[0, 0]) if plain else 0.0

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        weights, seen = self._state.weights, Atoms(self._rows, self._state.counts)
        step = self._polya_step()
        if request.method == "gaussian" and not step:
            step = self._martingale_step()
        if step:
            balls = Atoms(self._rows, weights / step)
            return polya_answer(balls, seen, self._schema(), targets, request)
        return _populations.read(self._futures(seen, request), self._schema(), targets, request)

    def _martingale_step(self) -> float:
        """The fixed reinforcement whose updates have the same variance in the long run."""
        if len({repr(law) for law in self._laws}) != 1:
            raise ValueError(
                "method='gaussian' needs predictions that are a martingale, with each draw adding "
                "to its own colour alone, by one amount or one law for all; use method='auto'"
            )
        means, squares = self._moments()
        return float(squares[0] / means[0]) if means[0] else 0.0

    def _futures(self, seen: Atoms, request: Request) -> Futures:
        weights, steps, remainder = self._state.weights, request.horizon, None
        if steps is None:
            if self._laws:
                ending = _destinies.of_amounts(weights, *self._moments())
            else:
                ending = _destinies.of_matrix(weights, self._matrix)
            weights, steps, remainder = ending.weights, ending.steps, ending[2:]
        exact = request.horizon is None and steps == 0
        if request.method == "exact" and not exact:
            raise ValueError("method='exact' needs a closed form, and this has none; use 'auto'")

        def call(supplied: Array, query: Query, run: Run) -> list[tuple[Array, Array]]:
            scheme = self._scheme(weights, supplied, request.reach or steps)
            return _core.urn.reinforced_futures(scheme, steps, remainder, query, run)

        supply = self._supply(request.reach or steps)
        return Futures(seen, "exact" if exact else "simulate", call, supply)

    def _scheme(self, weights: Array, supplied: Array, steps: int) -> Scheme:
        return (
            Scheme(weights, supplied, steps) if self._laws else Scheme(weights, self._matrix, None)
        )

    def _supply(self, steps: int) -> Supply:
        def sample(count: int, rng: "np.random.Generator") -> Array:
            return np.hstack([law.sample(count, rng) for law in self._laws])

        return Supply(steps, len(self._laws), sample) if self._laws else Supply()

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        out = allocate((job.paths, steps), "ask for fewer paths or steps")
        for start, stop, supplied in self._supply(steps).batches(job):
            scheme = self._scheme(self._state.weights, supplied, steps)
            _core.urn.reinforced_simulate(scheme, steps, out[start:stop], job.run(start))
        return self._labelled(out)

    def _settings(self) -> dict[str, Any]:
        laws = [law.dump() for law in self._laws]
        return {**self._weight_settings(), "matrix": self._matrix.tolist(), "laws": laws}

    @classmethod
    def _arguments_from(cls, settings: dict[str, Any]) -> dict[str, Any]:
        laws = [Distribution.load(law) for law in settings["laws"]]
        reinforcement = laws[0] if len(laws) == 1 else laws or settings["matrix"]
        return {"weights": settings["weights"], "reinforcement": reinforcement}

    def _shown_settings(self) -> dict[str, str]:
        laws = repr(self._laws[0] if len(self._laws) == 1 else self._laws)
        reinforcement = laws if self._laws else show(self._matrix.tolist())
        return {"weights": show(self._weight_settings()["weights"]), "reinforcement": reinforcement}

    def _dump(self) -> dict[str, Any]:
        return self._state._asdict()

    def _load(self, state: dict[str, Any]) -> _State:
        return _State(**state)
