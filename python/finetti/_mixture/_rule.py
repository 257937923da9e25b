"""Mixtures with an unknown mixing distribution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _inputs
from finetti._arguments import listing, show
from finetti._engine import Job, batches
from finetti._mixture._converged import Converged
from finetti._mixture._model import Model, Sizes
from finetti._mixture._newton import Newton
from finetti._mixture._reading import Reader, takes_every_step
from finetti._mixture._targets import Effects, MixingCdf
from finetti._predictive import Predictive
from finetti._recursive import LINE_TARGETS, Density
from finetti._rule import Answer, BaseRule, Request
from finetti._sample import Atoms, Sample
from finetti._targets import Target
from finetti._types import Array, Labels

_STEPS = ("converged", "newton")
# On a given grid, Newton's rule keeps only this many observations.
_KEPT = 100_000
_MISCOVERS = (
    "step='newton' is coherent but not calibrated: its intervals are often far too narrow or too "
    "wide, and depend on the order of the data. The default, step='converged', covers the truth."
)
_UNIDENTIFIED = (
    "With learned scales, many mixing distributions give the same density, so this describes the "
    "fitted components and no truth behind them. To separate noise from signal, pass scale=."
)


@dataclass
class State:
    sample: Sample
    n: int = 0
    names: Labels | None = None
    # Whether the observations have sizes. If a normal's have none, its scales are learned.
    sized: bool | None = None
    # Where it follows from the sample, it is worked out when it is first needed.
    learner: Converged | Newton | None = None


class Mixture(BaseRule[State]):
    """Each observation comes from a kernel whose parameter is drawn from an unknown distribution.

    With no target, `posterior` gives the density. `MixingCdf` gives the mixing distribution, and
    `shrink` and `Effects` the parameter behind each observation.

    Args:
        kernel: "normal", "poisson" or "binomial". Or your own, with a `grid`: a function of `theta`
            that returns a SciPy distribution, or one of `(x, theta)` that returns densities. `x` is
            a column and `theta` the whole grid.
        grid: The values that the parameter can take, with a column for each if there are several.
            By default a grid is laid over the data.
        step: "converged" completes the data by Pólya's urn, and repeats Newton's update, averaged
            over that population, until it stands still. "newton" is the one pass of (5.2) in
            Fortini and Petrone, whose intervals miscover.
        scale: The normal kernel's standard deviation. Unless it is given here or to `fit`, scales
            are mixed too; only step="newton" on a grid of locations takes 1 instead.
        trials: The binomial kernel's number of trials, unless it is given to `fit`.
        concentration: How many observations the first guess is worth.
        start: The first guess: a positive weight for each point of `grid`. By default it is even.
        decay: Newton's observation i has the weight (concentration + i)^−decay.
        weights: Any other weights for Newton's rule, as a smooth function of an array of i.
    """

    def __init__(
        self,
        kernel: str | Callable[..., Any] = "normal",
        grid: object = None,
        step: Literal["converged", "newton"] = "converged",
        *,
        scale: float | None = None,
        trials: int | None = None,
        concentration: float = 1.0,
        start: object = None,
        decay: float = 1.0,
        weights: Callable[[Array], object] | None = None,
    ) -> None:
        if not isinstance(step, str) or step not in _STEPS:
            raise ValueError(f"step must be one of {listing(_STEPS)}, got {show(step)}")
        self._step = step
        self._model = Model(kernel, grid, start, scale, trials, unit_scale=step == "newton")
        self._concentration = _arguments.positive("concentration", concentration, 1e12)
        self._decay, self._weights = _arguments.real("decay", decay, 0.51, 1), weights
        if weights is not None and not callable(weights):
            raise TypeError(
                f"weights must be a function such as lambda i: 1 / (i + 1), got {show(weights)}"
            )
        if step != "newton" and (weights is not None or decay != 1):
            raise ValueError("decay= and weights= are for step='newton'")
        super().__init__()

    def fit(
        self,
        x: object,
        counts: object = None,
        *,
        scale: object = None,
        exposure: object = None,
        trials: object = None,
    ) -> Self:
        """Starts afresh from the column `x`, whose entries were seen `counts` times.

        Each of the others is a number, or one for each entry.

        Args:
            scale: For the normal kernel, the standard errors of `x`.
            exposure: For the Poisson kernel, what its rate is multiplied by. It is 1 by default.
            trials: For the binomial kernel, how many trials gave `x` successes.
        """

        def learn(state: State) -> State:
            state = self._learn(state, x, counts, Sizes(scale, exposure, trials))
            return replace(state, learner=self._learned(state)) if state.n else state

        return self._refit(learn)

    def partial_fit(
        self,
        x: object,
        counts: object = None,
        *,
        scale: object = None,
        exposure: object = None,
        trials: object = None,
    ) -> Self:
        """Adds observations, as in `fit`. Chunks give the same result as one `fit`."""
        sizes = Sizes(scale, exposure, trials)
        return self._extend(lambda state: self._learn(state, x, counts, sizes))

    @property
    def step(self) -> str:
        return self._step

    @property
    def n_(self) -> int:
        return self._state.n

    @property
    def grid_(self) -> Array:
        """The values of the parameter: a column, or a table if the kernel has several."""
        grid = self._learner().components.kernel.grid
        return grid[:, 0].copy() if grid.shape[1] == 1 else grid.copy()

    @property
    def mixing_(self) -> Array:
        """The estimated probability of each point of `grid_`."""
        return self._learner().mixing.copy()

    def predictive(
        self,
        *,
        scale: float | None = None,
        exposure: float | None = None,
        trials: int | None = None,
    ) -> Predictive:
        """The law of the next observation. By default its scale or size is like the data's."""
        rule = self._snapshot()
        sizes = Sizes(scale, exposure, trials)
        if all(size is None for size in sizes):
            learner = rule._learner().observable
            return learner.components.law(lambda: learner.mixing)
        rows = rule._rows(0, sizes)
        learner = rule._predicting(rows)
        return learner.components.sized(rows[0, 1]).law(lambda: learner.mixing)

    def shrink(
        self,
        x: object = None,
        *,
        scale: object = None,
        exposure: object = None,
        trials: object = None,
    ) -> Array:
        """The empirical Bayes estimate of the parameter behind each entry of `x`: its mean.

        The arguments are those of `fit`; without `x` it takes the fitted observations.
        """
        rule = self._snapshot()
        learner, rows = rule._learner(), rule._rows(x, Sizes(scale, exposure, trials))
        kernel, out = learner.components.kernel, np.empty(len(rows))
        for start, stop in batches(0, len(rows), len(kernel.grid)):
            likelihoods = kernel.likelihoods(rows[start:stop])
            totals = likelihoods @ (learner.mixing * kernel.grid[:, 0])
            out[start:stop] = totals / (likelihoods @ learner.mixing)
        return out

    def score(
        self, x: object, *, scale: object = None, exposure: object = None, trials: object = None
    ) -> float:
        """The mean log density, or log probability, that the rule gives to held-out data."""
        from scipy.special import logsumexp

        rule = self._snapshot()
        rows = rule._rows(x, Sizes(scale, exposure, trials))
        learner = rule._predicting(rows)
        kernel, log_mixing = learner.components.kernel, np.log(learner.mixing)
        parts = batches(0, len(rows), len(kernel.grid))
        logs = (kernel.log_densities(rows[start:stop]) + log_mixing for start, stop in parts)
        return float(sum(logsumexp(each, axis=1).sum() for each in logs) / len(rows))

    def log_evidence(self) -> float:
        """The sum of the one-step-ahead log predictions of step="newton", given its grid."""
        if self._step != "newton":
            raise ValueError(
                "step='converged' does not predict its data one at a time, so it has no evidence; "
                "compare rules by score(x) on held-out data"
            )
        learner = self._learner() if self.n_ else None
        return learner.evidence if isinstance(learner, Newton) else 0.0

    def _start(self) -> State:
        return State(Sample())

    def _continued(self, *data: Any) -> Self:
        """Newton's futures stay on its present grid, where `partial_fit` might lay a new one."""
        laid = self._step == "newton" and (self.n_ or self._streams(self._state))
        before = self._learner() if laid else None
        self.partial_fit(*data)
        if isinstance(before, Newton):
            self._state.learner = before.learn(self._rows(data[0], Sizes()))
        return self

    def _streams(self, state: State) -> bool:
        """Whether Newton's grid is known, so that the data need not be kept."""
        return self._step == "newton" and self._model.has_grid(state.sized)

    def _learn(self, state: State, x: object, counts: object, sizes: Sizes) -> State:
        table = _inputs.table("x", x)
        rows, sized = self._model.rows(table.rows, sizes, state.sized)
        if counts is not None and self._step == "newton":
            raise ValueError(
                "step='newton' depends on the order of the data, which counts= does not give; "
                "pass numpy.repeat(x, counts) in a shuffled order"
            )
        if len(rows) == 0:
            return state
        after = State(state.sample, state.n + len(rows), state.names or table.names, sized)
        if not self._streams(after):
            after.sample, added = state.sample.plus(_inputs.Table(rows, None), counts, 2)
            after.n = state.n + int(added.total())
            self._model.check_possible(added)
            return after
        if state.n < _KEPT:
            kept = _inputs.Table(rows[: _KEPT - state.n].copy(), None)
            after.sample = state.sample.plus(kept, None, 2)[0]
        learner = self._newton(after)
        if state.n and isinstance(state.learner, Newton):
            learner = replace(state.learner, components=learner.components)
        return replace(after, learner=learner.learn(rows))

    def _newton(self, state: State) -> Newton:
        """Newton's rule before its first step."""
        components, start = self._model.components(state.sample, state.sized)
        concentration, decay = self._concentration, self._decay
        weights = self._weights or (lambda step: (concentration + step) ** -decay)
        return Newton(components, weights, start)

    def _learned(self, state: State) -> Converged | Newton:
        if state.learner is None and self._step == "newton":
            state.learner = self._newton(state).learn(state.sample.in_order(2))
        if state.learner is None:
            components, start = self._model.components(state.sample, state.sized)
            prior = self._concentration * start
            known = bool(state.sized)
            state.learner = Converged.fitted(components, prior, state.sample.atoms(2), known)
        return state.learner

    def _learner(self) -> Converged | Newton:
        return self._learned(self._state)

    def _predicting(self, rows: Array) -> Converged | Newton:
        """The learner that predicts observations with the sizes of these `rows`."""
        learner = self._learner()
        components = learner.components
        # Narrowed counts take a table for each size, so they serve the data's one size alone.
        if components.kernel.discrete and len(np.union1d(rows[:, 1], components.sizes)) > 1:
            return learner
        return learner.observable

    def _rows(self, x: object, sizes: Sizes) -> Array:
        """Checked rows (value, size), or without `x` those that were fitted."""
        state = self._state
        if x is not None:
            rows = self._model.rows(_inputs.table("x", x).rows, sizes, state.sized)[0]
        elif state.sample.size < state.n or any(size is not None for size in sizes):
            raise ValueError(f"pass x, which is needed with sizes and past {_KEPT:,} streamed rows")
        else:
            rows = state.sample.atoms(2).rows
        if len(rows) == 0:
            raise ValueError("x must hold at least one observation")
        return rows

    def _observed(self) -> Atoms | None:
        if self._state.sample.size < self.n_:
            return None
        rows, counts = self._state.sample.atoms(2)
        return Atoms(*Atoms(rows[:, :1], counts).distinct())

    def _reader(self, learner: Converged | Newton) -> Reader:
        def asked(target: Effects) -> tuple[Array, Array, Array]:
            rows = self._rows(target.x, Sizes(target.scale, target.exposure, target.trials))
            likelihoods = learner.components.kernel.likelihoods(rows)
            return likelihoods, *learner.doubts(likelihoods)

        names, observed = self._state.names, self._observed
        typical = (lambda: learner.typical) if isinstance(learner, Converged) and self.n_ else None
        return Reader(learner.components, lambda: learner.mixing, observed, names, asked, typical)

    def _own_limit(self) -> Target:
        return Density()

    def _applicable(self) -> tuple[type[Target], ...]:
        return MixingCdf, Effects, *LINE_TARGETS

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        learner = self._learner()
        notes: tuple[str, ...] = (_MISCOVERS,) if self._step == "newton" else ()
        if request.method == "exact":
            raise ValueError("Mixture has no exact sampler; use method='auto'")
        if request.method == "gaussian":
            if not isinstance(learner, Newton):
                raise ValueError(
                    "method='gaussian' needs the martingale of step='newton'; use method='auto'"
                )
            answer = self._reader(learner).gaussian(learner.remaining(), targets, request.job)
            return answer._replace(notes=notes)
        hidden = [isinstance(each, MixingCdf | Effects) for each in targets]
        if any(hidden) and self._state.sized is False:
            notes = (*notes, _UNIDENTIFIED)
        literal = takes_every_step(targets, request, exchangeable=self._step != "newton")
        sources = [learner if each else learner.observable for each in hidden]
        parts = {}
        for source in {id(each): each for each in sources}.values():
            own = [target for target, each in zip(targets, sources, strict=True) if each is source]
            paths = source.paths(request.horizon, literal)
            parts[id(source)] = iter(self._reader(source).read(paths, own, request, literal))
        ordered = [next(parts[id(source)]) for source in sources]
        return Answer(ordered, "simulate", literal, notes)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        learner = self._learner().observable
        paths = learner.paths(steps, literal=True)
        return self._reader(learner).simulate(paths, steps, job.paths, job.run())

    def _settings(self) -> dict[str, Any]:
        optional = {
            "concentration": None if self._concentration == 1 else self._concentration,
            "decay": None if self._decay == 1 else self._decay,
            "weights": self._weights,
        }
        settings = self._model.settings() | {"step": self._step} | optional
        return {name: value for name, value in settings.items() if value is not None}

    def _shown_settings(self) -> dict[str, str]:
        return {name: _shown(value) for name, value in self._settings().items()}

    def _dump(self) -> dict[str, Any]:
        state, learner = self._state, self._state.learner
        rows, counts = state.sample.atoms(2)
        stored: dict[str, Any] = {"n": state.n, "names": state.names, "sized": state.sized}
        stored |= {"rows": rows, "counts": counts}
        if state.n and self._streams(state) and isinstance(learner, Newton):
            return stored | {"mixing": learner.mixing, "evidence": learner.evidence}
        return stored

    def _load(self, state: dict[str, Any]) -> State:
        sample = Sample.load(state | {"names": None})
        loaded = State(sample, state["n"], state["names"], state["sized"])
        if "mixing" in state:
            learned = {"mixing": state["mixing"], "evidence": state["evidence"]}
            loaded.learner = replace(self._newton(loaded), seen=loaded.n, **learned)
        return loaded


def _shown(value: Any) -> str:
    if callable(value):
        return str(getattr(value, "__name__", getattr(value, "name", type(value).__name__)))
    return f"<{len(value):,} points>" if isinstance(value, np.ndarray) else show(value)
