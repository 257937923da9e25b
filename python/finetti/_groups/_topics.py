"""Topics by the hierarchical Dirichlet process."""

import math
import warnings
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finetti import _arguments, _chains, _core, _inputs
from finetti._arguments import show
from finetti._chains import Chains, ChainState, Kernel, Pace
from finetti._engine import Job, Run, allocate, batches, generator
from finetti._groups import _data
from finetti._groups._corpus import Corpus
from finetti._groups._targets import Tables, Topics, cut, width
from finetti._latent._targets import Clusters
from finetti._posterior import Axis, ConvergenceWarning, Layout
from finetti._predictive import Categorical, Predictive
from finetti._rule import Answer, BaseRule, Request
from finetti._targets import Hyperparameters, Shares, Target
from finetti._types import Array, Labels, Rng

if TYPE_CHECKING:
    from concurrent.futures import Executor

_PARAMETERS = "concentration", "oracle_concentration", "word_concentration"
_FEWEST_SWEEPS = 100
# The longest default warm-up, for the largest corpora and for the smallest.
_MOST_SWEEPS = 200, 6400
# Drawing a word's chances costs about as much as relabelling this many tokens.
_TOKENS_PER_WORD = 50
# On real text the small topics never settle. That matters to a fit only if the chains' log
# probabilities differ by this much for each token, beyond this much noise for each root of one.
_MATERIAL_GAP, _NOISE = 0.05, 3
_APART = (
    "The chains found different topics, as is usual on real text. topics_ are the best chain's. "
    "posterior(Shares()).r_hat is near 1 for those that all chains found, and the others' "
    "intervals are too short."
)
# A gap between the chains' monitors that a few tiny topics can explain.
_TOLERANCE = 0.01
_READINGS_OF_THE_MEANS = 50
_DRAWS_PER_EFFECTIVE, _MOST_THINNING = 10, 20
_UNNAMED = np.empty((0, 1))


class _Fit(NamedTuple):
    corpus: Corpus
    chains: Chains
    # Posterior means: each named topic's words, their weights, and the three concentrations.
    topics: Array
    weights: Array
    parameters: Array
    # Whether some chain fits the words much worse than another.
    apart: bool


class TopicModel(BaseRule[_Fit | None]):
    """Documents as mixtures of shared topics, whose number is learned.

    Each document is a Hoppe urn that takes its topics from one oracle urn, and each topic is a
    Pólya urn of words. Concentrations that are None are learned, under the prior 1/(1 + x)².

    With no target, `posterior` gives the `Topics`. The other targets are their `Shares`, the number
    of `Clusters`, `Tables` and `Hyperparameters`.

    Args:
        concentration: The larger, the more topics a document mixes.
        oracle_concentration: The larger, the more topics there are.
        word_concentration: Each word's starting weight in a topic. The smaller, the sharper.
        chains: How many Markov chains run, each from a search for topics of its own.
        warm_up: Their sweeps in `fit`. By default they run until they agree.
    """

    def __init__(
        self,
        concentration: float | None = None,
        oracle_concentration: float | None = None,
        word_concentration: float | None = None,
        *,
        chains: int = 2,
        warm_up: int | None = None,
    ) -> None:
        given = concentration, oracle_concentration, word_concentration
        self._fixed = [
            None if value is None else _arguments.real(name, value, 1e-9, most)
            for name, value, most in zip(_PARAMETERS, given, (1e12, 1e3, 1e12), strict=True)
        ]
        self._chain_count, self._warm_up = _chains.settings(chains, warm_up)
        super().__init__()

    def fit(
        self,
        documents: object,
        *,
        vocabulary: object = None,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Starts afresh: searches for topics, and warms up the chains.

        Args:
            documents: Lists of tokens, or a sparse matrix or a data frame of counts with a row for
                each document and a column for each word.
            vocabulary: All the words, in the order of a matrix's columns. By default it is the
                tokens seen, sorted. Tokens that are whole numbers stand for columns.
        """
        if vocabulary is None:
            corpus = Corpus.read(documents, None).numbered()
        else:
            words = _data.named(vocabulary, "vocabulary")
            given = Corpus.read(documents, words)
            corpus = given.under(words)
            if len(corpus.words) < len(given.words):
                lacking = _data.positions(given.vocabulary, words).argmax()
                raise ValueError(f"vocabulary lacks the token {show(given.vocabulary[lacking])}")
        return self._refit(
            lambda _: self._learn(corpus, rng, threads, executor, progress)
        )._warned()

    def partial_fit(
        self,
        documents: object,
        *,
        rng: Rng = None,
        threads: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = None,
    ) -> Self:
        """Adds documents, and fits all of them afresh. New words extend the vocabulary."""
        more = Corpus.read(documents, self.vocabulary_ if self._state else None)

        def learn(old: _Fit | None) -> _Fit:
            corpus = old.corpus.plus(more) if old else more.numbered()
            return self._learn(corpus, rng, threads, executor, progress)

        return self._extend(learn)._warned()

    @property
    def n_(self) -> int:
        """The number of tokens seen."""
        return len(self._state.corpus.words) if self._state else 0

    @property
    def vocabulary_(self) -> Labels:
        return self._fitted().corpus.vocabulary

    @property
    def topics_(self) -> Array:
        """Each topic's mean probability of each word, in a row. The commonest topic is first."""
        return self._fitted().topics.copy()

    @property
    def weights_(self) -> Array:
        """Each topic's expected share of a new document."""
        return self._fitted().weights.copy()

    @property
    def concentration_(self) -> float:
        return float(self._fitted().parameters[0])

    @property
    def oracle_concentration_(self) -> float:
        return float(self._fitted().parameters[1])

    @property
    def word_concentration_(self) -> float:
        return float(self._fitted().parameters[2])

    def top_words(self, count: int = 10) -> list[list[Hashable]]:
        """Each topic's likeliest words, in order."""
        fit, count = self._fitted(), _arguments.whole("count", count, 1)
        ranks = np.argsort(-fit.topics, axis=1, kind="stable")[:, :count]
        return [[fit.corpus.vocabulary[word] for word in row] for row in ranks]

    def transform(
        self,
        documents: object,
        *,
        rng: Rng = 0,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Array:
        """Each document's mean mix of the `topics_`, in a row. Unknown words are left out.

        It is a mean over Gibbs sweeps, with a fixed seed unless `rng` gives another.
        """
        fit = self._fitted()
        return _mixes(fit, _known(fit, documents), rng, threads, progress)

    def score(
        self,
        documents: object,
        *,
        rng: Rng = 0,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> float:
        """The mean log probability of the tokens in the second half of each held-out document.

        The first half gives the document's mix. Counts are halved at random, and unknown words are
        left out.
        """
        fit, stream = self._fitted(), generator(rng)
        first, second = _known(fit, documents).halves(stream)
        if not len(second.words):
            raise ValueError("documents must hold at least one token of the fitted vocabulary")
        mixes, owners = _mixes(fit, first, stream, threads, progress), second.owners()
        words, total = np.ascontiguousarray(fit.topics.T), 0.0
        for start, stop in batches(0, len(owners), len(fit.topics)):
            pairs = mixes[owners[start:stop]], words[second.words[start:stop]]
            total += np.log(np.einsum("ij,ij->i", *pairs)).sum()
        return float(total / len(owners))

    def perplexity(
        self,
        documents: object,
        *,
        rng: Rng = 0,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> float:
        """exp(−`score`): among how many equally likely words a guess would be as hard."""
        return math.exp(-self.score(documents, rng=rng, threads=threads, progress=progress))

    def predictive(self, document: object = None, *, rng: Rng = 0) -> Predictive:
        """The law of the next word of a `document`, or of the first word of a new one."""
        fit = self._fitted()
        mix = fit.weights
        if document is not None:
            corpus = _known(fit, document if hasattr(document, "tocoo") else [document])
            if len(corpus.lengths) != 1:
                raise ValueError(f"document must be one row, got {len(corpus.lengths)}")
            mix = _mixes(fit, corpus, rng, 1, False)[0]
        return Categorical(fit.corpus.vocabulary, mix @ fit.topics)

    def log_evidence(self) -> float:
        raise ValueError(
            "a TopicModel's evidence sums over every labelling, and has no closed form; compare "
            "models on held-out documents with score or perplexity"
        )

    def _start(self) -> None:
        return None

    def _fitted(self) -> _Fit:
        if (fit := self._state) is None:
            raise ValueError("a TopicModel has no vocabulary until it is fitted; call fit first")
        return fit

    def _learn(
        self,
        corpus: Corpus,
        rng: Rng,
        threads: int | None,
        executor: "Executor | None",
        progress: bool | None,
    ) -> _Fit:
        tokens, stream = len(corpus.words), generator(rng)
        if not tokens:
            raise ValueError("documents must hold at least one token")
        corpus = corpus.sorted()
        model = corpus.for_core(), self._fixed
        # Smaller topics come and go from sweep to sweep.
        fewest = math.ceil(math.sqrt(tokens) / 2)
        sweeps = _FEWEST_SWEEPS, int(np.clip(_MOST_SWEEPS[0] * _lightness(corpus), *_MOST_SWEEPS))
        chains = _chains.warm_up(
            partial(_core.groups.topics_search, model, fewest),
            partial(_monitor, model, tokens),
            2,
            chains=self._chain_count,
            sweeps=sweeps if self._warm_up is None else (self._warm_up, self._warm_up),
            rng=stream,
            threads=threads,
            progress=progress,
            executor=executor,
            tolerance=_TOLERANCE,
        )
        # A mean over chains that found different topics would blur them, so take the best one's.
        job = Job(self._chain_count, stream, threads, False, executor)
        fits = chains.draw(_kernel(model, [("fit", 0)], _UNNAMED), 1, job)[:, 0]
        shortfalls = (fits.max() - fits - _NOISE * math.sqrt(tokens)).clip(min=0)
        best = Chains((chains.states[shortfalls.argmin()],))
        named = _named_topics(corpus, best.states[0], fewest)
        kernel = _kernel(model, [("weights", 0), ("parameters", 0), ("mean words", 0)], named)
        job = Job(_READINGS_OF_THE_MEANS, stream, threads, False, executor)
        means = best.mean(kernel, len(named) + len(_PARAMETERS) + named.size, job)
        weights, parameters, topics = np.split(means, [len(named), len(named) + len(_PARAMETERS)])
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        topics = topics.reshape(named.shape)[order]
        apart = bool(shortfalls.max() > _MATERIAL_GAP * tokens)
        return _Fit(corpus, chains, topics, weights[order], parameters, apart)

    def _warned(self) -> Self:
        """Tells the caller of `fit` if the chains disagree in a way that matters."""
        if self._fitted().apart:
            warnings.warn(_APART, ConvergenceWarning, stacklevel=3)
        elif self._warm_up is not None:
            self._fitted().chains.warn()
        return self

    def _own_limit(self) -> Target:
        return Topics()

    def _applicable(self) -> tuple[type[Target], ...]:
        return Topics, Shares, Clusters, Tables, Hyperparameters

    def _spread(self, targets: list[Target], request: Request) -> Answer:
        return self._answer(targets, request)

    def _answer(self, targets: list[Target], request: Request) -> Answer:
        if request.horizon is not None or request.method != "auto":
            raise ValueError(
                "a TopicModel's posterior comes from Markov chains and has no horizon; leave out "
                "method= and horizon=, or use simulate for new documents"
            )
        fit = self._fitted()
        readings, layouts = zip(*(self._plan(target) for target in targets), strict=True)
        kernel = _kernel((fit.corpus.for_core(), self._fixed), list(readings), fit.topics)
        # The number of topics moves more slowly than the monitors, so always thin cheap sweeps.
        lightness = _lightness(fit.corpus)
        wanted = max(fit.chains.lag, lightness) / _DRAWS_PER_EFFECTIVE
        thin = math.ceil(min(wanted, lightness, _MOST_THINNING))
        out = fit.chains.draw(kernel, width(layouts), request.job, thin)
        parts = cut(out, targets, layouts, len(fit.corpus.lengths))
        asked = readings.count(("words", 0)) > 1 and readings
        return fit.chains.answer(parts, *[_APART] * fit.apart, asked=asked)

    def _plan(self, target: Target) -> tuple[tuple[str, int], Layout]:
        topics = Axis("topic", tuple(range(len(self._fitted().topics))))
        if isinstance(target, Clusters):
            return ("clusters", target._smallest(self.n_)), Layout("topics", bounds=(0, math.inf))
        if isinstance(target, Tables):
            return ("tables", 0), Layout("tables in a document", bounds=(0, math.inf))
        if isinstance(target, Hyperparameters):
            return ("parameters", 0), Layout("parameter", (Axis("parameter", _PARAMETERS),))
        if isinstance(target, Shares):
            return ("weights", 0), Layout("share", (topics,), (0.0, 1.0))
        return ("words", 0), Layout(
            "probability", (topics, Axis("word", self.vocabulary_)), (0.0, 1.0)
        )

    def _simulate(self, steps: int, job: Job) -> NDArray[Any]:
        fit, out = self._fitted(), allocate((job.paths, steps), "ask for fewer paths or steps")
        _core.groups.topics_simulate(fit.topics, fit.parameters[0] * fit.weights, out, job.run())
        return _inputs.label_array(fit.corpus.vocabulary)[out.astype(np.int64)]

    def _settings(self) -> dict[str, Any]:
        values = dict(zip(_PARAMETERS, self._fixed, strict=True))
        return {**values, "chains": self._chain_count, "warm_up": self._warm_up}

    def _dump(self) -> dict[str, Any]:
        if (fit := self._state) is None:
            return {}
        return {
            "vocabulary": fit.corpus.vocabulary,
            "words": fit.corpus.words,
            "lengths": fit.corpus.lengths,
            "chains": fit.chains.dump(),
            "means": [fit.topics, fit.weights, fit.parameters],
            "apart": fit.apart,
        }

    def _load(self, state: dict[str, Any]) -> _Fit | None:
        if not state:
            return None
        corpus = Corpus(state["vocabulary"], state["words"], state["lengths"])
        topics, weights, parameters = state["means"]
        return _Fit(
            corpus, Chains.load(state["chains"]), topics, weights, parameters, state["apart"]
        )


def _lightness(corpus: Corpus) -> float:
    """How many times the sweeps of a million tokens a corpus gets. A smaller one gets more."""
    return math.sqrt(1e6 / (len(corpus.words) + _TOKENS_PER_WORD * len(corpus.vocabulary)))


def _named_topics(corpus: Corpus, state: ChainState, fewest: int) -> Array:
    """The smoothed frequencies of the words in a chain's lasting topics."""
    shape = len(state["weights"]) - 1, len(corpus.vocabulary)
    cells = state["labels"].astype(np.int64) * shape[1] + corpus.words
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    sizes = counts.sum(axis=1)
    weights: Array = counts[sizes >= min(fewest, sizes.max())] + state["concentrations"][2]
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _known(fit: _Fit, documents: object) -> Corpus:
    return Corpus.read(documents, fit.corpus.vocabulary).under(fit.corpus.vocabulary)


def _mixes(
    fit: _Fit, corpus: Corpus, rng: Rng, threads: int | None, progress: bool | None
) -> Array:
    out = allocate((len(corpus.lengths), len(fit.topics)), "pass fewer documents at once")
    text, prior = corpus.sorted().for_core(), fit.parameters[0] * fit.weights
    with Job(len(out), rng, threads, progress) as job:
        _core.groups.topics_mixes(text, fit.topics, prior, out, job.run())
    return out


def _kernel(model: Any, readings: list[tuple[str, int]], named: Array) -> Kernel:
    return partial(_sweep, model, (readings, named))


def _sweep(model: Any, question: Any, *arguments: Any) -> list[ChainState]:
    return _core.groups.topics_sweep(model, question, *arguments)


def _monitor(
    model: Any, tokens: int, states: list[ChainState], pace: Pace, out: Array, run: Run
) -> list[ChainState]:
    """Reads the log probability for each token, and the log of the number of tables."""
    states = _kernel(model, [("fit", 0), ("tables", 0)], _UNNAMED)(states, pace, out, run)
    out[:, 0] /= tokens
    out[:, 1] = np.log(out[:, 1])
    return states
