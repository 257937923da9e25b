"""The infinite relational model: a posterior over graphons from one observed graph."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finetti import _arguments, _chains, _inputs
from finetti._arrays import _answers, _network, _reading
from finetti._arrays._frame import sizes
from finetti._arrays._graph import Graph
from finetti._arrays._network import Fit, Reading
from finetti._arrays._reading import Observed
from finetti._arrays._targets import EdgeProbability, MotifDensity
from finetti._chains import Chains
from finetti._engine import Job, allocate
from finetti._latent._targets import Clusters
from finetti._rule import Answer, BaseRule, Request
from finetti._targets import Target
from finetti._types import Indices, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

# A smooth graphon can be cut into steps in many ways, and on a large graph each chain keeps to its
# own. Cuts are as good as each other if their log likelihoods differ by this much for each node.
_TOLERANCE_PER_NODE = 0.15
# The warm-up's sweeps are bounded so that it visits about this many links in each chain.
_WARM_UP_LINKS = 1e9


class BlockModel(BaseRule[Fit | None]):
    """A stochastic block model whose blocks, and their number, are learned from one graph.

    Nodes take their blocks from Pitman and Yor's urn, and each pair of blocks has its own edge
    probability with a Beta(successes, failures) prior. Those left at None are learned, separately
    within blocks and between them. Loops are not modelled, and are ignored.

    Args:
        concentration: How readily nodes open new blocks.
        discount: 0 is the Chinese restaurant process. None learns it.
        node_effects: Lets the nodes of a block differ, by an amount that is learned. False gives
            the plain infinite relational model, whose intervals miss too often unless the graph is
            made of uniform blocks.
        chains: How many Markov chains run side by side.
        warm_up: The sweeps of each chain in `fit`. By default it goes on until the chains agree,
            within a budget that falls as the graph grows.

    >>> model = BlockModel().fit([(0, 1), (1, 2), (0, 2), (2, 3)], missing=[(1, 3)], rng=0)
    >>> 0 < float(model.predictive((1, 3))) < 1
    True
    """

    def __init__(
        self,
        concentration: float | None = None,
        discount: float | None = 0.0,
        *,
        successes: float | None = None,
        failures: float | None = None,
        node_effects: bool = True,
        chains: int = 4,
        warm_up: int | None = None,
    ) -> None:
        if discount is not None and _arguments.real("discount", discount, 0, 1) == 1:
            raise ValueError("discount must be below 1, got 1")
        self.discount = None if discount is None else float(discount)
        self.concentration = _arguments.positive_or_none("concentration", concentration, 1e15)
        self.successes = _arguments.positive_or_none("successes", successes, 1e15)
        self.failures = _arguments.positive_or_none("failures", failures, 1e15)
        self.node_effects = _arguments.flag("node_effects", node_effects)
        self.chains, self.warm_up = _chains.settings(chains, warm_up)
        super().__init__()

    def fit(
        self,
        graph: Any,
        missing: Any = None,
        *,
        directed: bool | None = None,
        bipartite: bool | None = None,
        nodes: Any = None,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Warms up the chains on a graph, in any form that `Graph` takes.

        Args:
            missing: The pairs that were not observed, as node labels (positions for a matrix) or
                as a boolean matrix. They are hidden even if the graph lists them as edges. Any
                other pair that is no edge is an observed non-edge.
        """
        observed = _reading.read(graph, directed, bipartite, nodes, missing)
        self._refit(lambda _: self._warmed(*observed, rng, threads, executor, progress))
        self._fitted.chains.warn()
        return self

    def partial_fit(
        self,
        graph: Any,
        missing: Any = None,
        *,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Adds nodes, edges and missing pairs to the graph, by label, and warms up afresh.

        A pair that was missing stays so unless it is now an edge.
        """

        def learn(old: Fit | None) -> Fit:
            if old is None or old.network.nodes == 0:
                observed = _reading.read(graph, None, None, None, missing)
            else:
                observed = _reading.united(old.graph, old.missing, graph, missing)
            return self._warmed(*observed, rng, threads, executor, progress)

        self._extend(learn)
        self._fitted.chains.warn()
        return self

    def predictive(
        self,
        pairs: Any = None,
        *,
        draws: int = 400,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Any:
        """The mean edge probability of `pairs`, as for `EdgeProbability`, or the whole matrix.

        It averages over `draws` sweeps and stores none. Without `rng`, the fit decides the seed,
        so that a pair gets the same answer in every call.
        """
        fit = self._observed
        found, shape = _reading.asked(pairs, fit.graph)
        remedy = "ask for some pairs= instead of the whole matrix"
        allocate((len(fit.chains.states), *shape), remedy)
        with _job(fit, draws, rng, threads, executor, progress) as job:
            return fit.means(found, job).reshape(shape)[()]

    def score(self, pairs: Any, present: ArrayLike, **options: Any) -> float:
        """The mean log probability that each of `pairs` is an edge or not, as `present` says.

        Hold the pairs out of `fit` with `missing`. The `options` are those of `predictive`.
        """
        outcomes = _inputs.column("present", present)
        _inputs.refuse("present", outcomes, (outcomes != 0) & (outcomes != 1), "must be 0 or 1")
        chances = np.ravel(self.predictive(pairs, **options))
        if len(chances) != len(outcomes) or len(chances) == 0:
            raise ValueError(
                f"present must have an entry for each of {len(chances)} pairs, at least one, got "
                f"{len(outcomes)}"
            )
        with np.errstate(divide="ignore"):
            return float(np.log(np.where(outcomes == 1, chances, 1 - chances)).mean())

    def missing_links(
        self,
        count: int = 10,
        *,
        draws: int = 400,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> list[tuple[Hashable, Hashable, float]]:
        """The `count` likeliest links as (u, v, probability), best first.

        They come from the `missing` pairs or, if there are none, from the non-edges. Past 2048
        nodes, only two million non-edges in the densest pairs of blocks are ranked.
        """
        fit, count = self._observed, _arguments.whole("count", count, 1)
        pairs = fit.missing if len(fit.missing) else fit.candidates()
        with _job(fit, draws, rng, threads, executor, progress) as job:
            chances = fit.means(pairs, job)
        best = np.argsort(-chances, kind="stable")[:count]
        named = _reading.labelled(pairs[best], fit.graph)
        return [(*pair, chance) for pair, chance in zip(named, chances[best].tolist(), strict=True)]

    def communities(
        self,
        *,
        draws: int = 40,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Any:
        """The blocks as sets of nodes, largest first; (rows, columns) of them if it is bipartite.

        Of `draws` partitions, it is the one that agrees most with the others. A block's nodes link
        alike, and need not link to each other.
        """
        fit, draws = self._observed, _arguments.whole("draws", draws, 1, 1000)
        with _job(fit, draws, rng, threads, executor, progress) as job:
            labels = fit.central_partition(job)
        sides = []
        for names, part in zip(
            fit.graph.names, np.split(labels, [fit.graph.frame.rows]), strict=True
        ):
            groups = (np.flatnonzero(part == block).tolist() for block in np.unique(part))
            ranked = sorted(groups, key=lambda group: (-len(group), group[0]))
            sides.append([{names[node] for node in group} for group in ranked])
        return tuple(sides) if fit.graph.bipartite else sides[0]

    def grow(
        self,
        n: int | tuple[int, int],
        *,
        graphs: int | None = None,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Any:
        """A future `Graph`, or a list of so many `graphs`, with `n` or (rows, columns) more nodes.

        Observed pairs stay as they are, and missing ones are drawn. New nodes take the next whole
        numbers as labels, or else "new 1", "new 2" and so on.
        """
        fit, more = self._fitted, sizes("n", n)
        if len(more) != 1 + fit.graph.bipartite:
            wanted = "(rows, columns)" if fit.graph.bipartite else "one number"
            raise ValueError(f"n must be {wanted} for this graph, got {_arguments.show(n)}")
        count = 1 if graphs is None else _arguments.whole("graphs", graphs, 1)
        with Job(count, rng, threads, progress, executor) as job:
            futures = list(fit.futures(more, job))
        return futures[0] if graphs is None else futures

    def log_evidence(self) -> float:
        """Not available: it sums over all partitions. Hold pairs out and use `score`."""
        raise ValueError(
            "a block model's evidence sums over all partitions of the nodes and is intractable; "
            "hide some pairs with missing= and compare their score(pairs, present)"
        )

    @property
    def n_(self) -> int:
        """The number of nodes."""
        return self._state.network.nodes if self._state else 0

    @property
    def graph_(self) -> Graph:
        """The observed edges."""
        return Graph._from(self._observed.graph)

    @property
    def r_hat_(self) -> float:
        """How far the chains disagreed at the end of the warm-up. Near 1 is agreement."""
        return self._observed.chains.r_hat

    @property
    def sweeps_(self) -> int:
        """The sweeps that each chain took to warm up."""
        return self._observed.chains.sweeps

    @property
    def _fitted(self) -> Fit:
        """The fit or, before any, chains on the prior of an undirected graph."""
        if self._state is not None:
            return self._state
        return self._warmed(*_reading.read([], None, None, None), 0, 1, None, False)

    @property
    def _observed(self) -> Fit:
        if not self.n_:
            raise ValueError("this BlockModel has no nodes yet; fit it to a graph first")
        return self._fitted

    def _network_of(self, graph: Observed, missing: Indices) -> _network.Network:
        given = self.discount, self.concentration, self.successes, self.failures
        learned = tuple(value is None for value in given)
        return _network.network(graph, missing, learned, self.node_effects)

    def _warmed(
        self,
        graph: Observed,
        missing: Indices,
        rng: Rng,
        threads: int | None,
        executor: "Executor | None",
        progress: bool | None,
    ) -> Fit:
        network = self._network_of(graph, missing)
        shapes = [self.successes or 1.0, self.failures or 1.0]
        discount = 0.1 if self.discount is None else self.discount
        priors = [discount, self.concentration or 1.0, *shapes, *shapes]
        most = int(np.clip(_WARM_UP_LINKS / network.size, 64, 2048))
        chains = _chains.warm_up(
            partial(_network.start, network, priors),
            _network.kernel(network, Reading("fit")),
            1,
            chains=self.chains,
            sweeps=(self.warm_up, self.warm_up) if self.warm_up else (min(most, 128), most),
            rng=rng,
            threads=threads,
            progress=progress,
            executor=executor,
            tolerance=_TOLERANCE_PER_NODE * network.nodes,
        )
        return Fit(graph, missing, network, chains)

    def _start(self) -> None:
        return None

    def _own_limit(self) -> Target:
        return EdgeProbability() if self.n_ else MotifDensity()

    def _applicable(self) -> tuple[type[Target], ...]:
        return EdgeProbability, MotifDensity, Clusters

    def _sliced(self) -> bool:
        return False

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        if request.method in ("exact", "gaussian"):
            raise ValueError(
                f"method={request.method!r} does not apply: a block model's posterior comes from "
                "Markov chains; use method='auto'"
            )
        of_the_graphon = all(isinstance(target, MotifDensity) for target in targets)
        return _answers.answer(self._fitted if of_the_graphon else self._observed, targets, request)

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        return self._fitted.new_rows(steps, job)

    def _forecast(self) -> Any:
        raise TypeError("a graph is no sequence of observations, so these checks do not apply")

    def _settings(self) -> dict[str, Any]:
        priors = "concentration", "discount", "successes", "failures"
        return {
            name: getattr(self, name) for name in (*priors, "node_effects", "chains", "warm_up")
        }

    def _dump(self) -> dict[str, Any]:
        fit = self._state
        if fit is None:
            return {}
        stored = {"graph": Graph._from(fit.graph), "missing": fit.missing}
        return stored | {"chains": fit.chains.dump()}

    def _load(self, state: dict[str, Any]) -> Fit | None:
        if not state:
            return None
        graph, missing = state["graph"]._observed(), state["missing"]
        network = self._network_of(graph, missing)
        return Fit(graph, missing, network, Chains.load(state["chains"]))


def _job(
    fit: Fit,
    draws: int,
    rng: Rng,
    threads: int | None,
    executor: "Executor | None",
    progress: bool | None,
) -> Job:
    """A job that is seeded by the fit unless the caller gives a seed."""
    draws = _arguments.whole("draws", draws, 1, 1e9)
    return Job(draws, fit.seed if rng is None else rng, threads, progress, executor)
