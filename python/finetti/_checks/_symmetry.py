"""Checks that certain futures of a rule are equally likely."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from itertools import pairwise, product
from math import comb, prod
from typing import Any

from finetti._checks._sequences import TOLERANCE, Pair, Sequences, counted, enumerated
from finetti._checks._subject import MOST_VALUES, History, Subject
from finetti._checks._verdict import Counterexample, Verdict
from finetti._types import Rng

_PATHS = 200_000
_FALSE_ALARM = 1e-3
_MOST_ROWS = 81


def check_exchangeable(
    rule: Any,
    *,
    values: object = None,
    length: int | None = None,
    paths: int = _PATHS,
    false_alarm: float = _FALSE_ALARM,
    rng: Rng = None,
) -> Verdict:
    """Whether the order of the rule's next observations never changes their probability.

    That is the case exactly if each prediction is symmetric in the past, and the next two
    observations can be swapped. A rule that knows its probabilities has them enumerated. One that
    can only draw is tested on simulated paths.

    Args:
        rule: A rule, whose future from its present fit is checked. Or a function from a tuple of
            past values to the next one's probabilities, as a dict or as a list for 0, 1, 2, ....
        values: What the sequences are made of. By default, all that the rule predicts if those are
            few, and otherwise four typical values, or ranges in a simulation.
        length: The longest sequence. By default there are a few hundred of them.
        paths: How many sequences a simulation draws.
        false_alarm: At most the chance that a simulation faults a rule that has the property.
    """
    sequences = _sequences(Subject(rule, values, rng), length, 3, paths)
    return _invariant("exchangeable", sequences, _tally, false_alarm)


def check_partially_exchangeable(
    rule: Any,
    *,
    values: object = None,
    length: int | None = None,
    paths: int = _PATHS,
    false_alarm: float = _FALSE_ALARM,
    rng: Rng = None,
) -> Verdict:
    """Whether each group's observations can be reordered on their own, as de Finetti asked.

    Each observation is a row with an entry for each group. The arguments are those of
    `check_exchangeable`.
    """
    subject = Subject(rule, values, rng)
    if not all(isinstance(value, tuple) for value in subject.values):
        raise ValueError(
            "partial exchangeability needs observations that are rows, with an entry for each "
            "group; for single values use check_exchangeable"
        )

    if values is None:
        # Reordering one column makes rows that the rule may never have drawn.
        entries = [dict.fromkeys(column) for column in zip(*subject.values, strict=True)]
        if prod(map(len, entries)) <= _MOST_ROWS:
            subject = Subject(rule, list(product(*entries)), rng)

    def columns(sequence: Any) -> Hashable:
        return tuple(map(_tally, zip(*sequence, strict=True)))

    sequences = _sequences(subject, length, 2, paths)
    return _invariant("partially exchangeable", sequences, columns, false_alarm)


def check_markov_exchangeable(
    rule: Any,
    *,
    values: object = None,
    length: int | None = None,
    paths: int = _PATHS,
    false_alarm: float = _FALSE_ALARM,
    rng: Rng = None,
) -> Verdict:
    """Whether paths with the same start and the same transition counts are equally likely.

    The arguments are those of `check_exchangeable`.
    """
    subject = Subject(rule, values, rng)
    if not (subject.exact or subject.finite):
        raise ValueError(
            f"a simulation can count transitions among at most {MOST_VALUES} states, and this rule "
            "has more; define its law(state, n)"
        )
    sequences = _sequences(subject, length, 5, paths)
    return _invariant(
        "Markov exchangeable",
        sequences,
        lambda path: (path[0], _tally(pairwise(path))),
        false_alarm,
    )


def check_martingale(
    rule: Any,
    *,
    values: object = None,
    length: int | None = None,
    paths: int = _PATHS,
    false_alarm: float = _FALSE_ALARM,
    rng: Rng = None,
) -> Verdict:
    """Whether, after any history, the next two observations have one law.

    The predictions are then a martingale and settle on a limit: the observations are conditionally
    identically distributed. This takes a sum over all values, so a rule that has many is simulated.
    The arguments are those of `check_exchangeable`.
    """
    subject = Subject(rule, values, rng)
    sequences = enumerated(subject, length, 3) if subject.exact and subject.finite else None
    if (
        sequences is None
        or abs(sum(map(sequences.weight, sequences.each(sequences.length))) - 1) > TOLERANCE
    ):
        sequences = counted(subject, length, 3, paths)
    later: Counter[History] = Counter()
    for sequence, weight in sequences.weights.items():
        if len(sequence) > 1:
            later[(*sequence[:-2], sequence[-1])] += weight  # type: ignore[assignment]

    def describe(history: History, value: Hashable) -> tuple[Counterexample, str]:
        total = sequences.weight(history)
        now, then = sequences.weight((*history, value)) / total, later[(*history, value)] / total
        return Counterexample((*history, value), (*history, ..., value), (now, then)), (
            f"{f'after {history}' if history else 'at the start'}, the next value is {value!r} "
            f"with probability {now:.6g}, but the one after it with probability {then:.6g}"
        )

    pairs = []
    for size in range(1, sequences.length):
        for sequence in sequences.each(size):
            # A simulation compares the paths that have the value at just one of the two times.
            both = sequences.weight((*sequence, sequence[-1])) if sequences.paths else 0
            weights = sequences.weight(sequence) - both, later[sequence] - both
            pairs.append(Pair(weights, 1, partial(describe, sequence[:-1], sequence[-1])))
    return sequences.verdict("a martingale", pairs, false_alarm)


def _sequences(subject: Subject, length: int | None, fewest: int, paths: int) -> Sequences:
    if subject.exact:
        return enumerated(subject, length, fewest)
    return counted(subject, length, fewest, paths)


def _tally(values: Any) -> Hashable:
    return frozenset(Counter(values).items())


def _invariant(
    claim: str, sequences: Sequences, summary: Callable[[History], Hashable], false_alarm: float
) -> Verdict:
    """Whether all sequences with one `summary` are equally likely."""

    def describe(first: History, second: History) -> tuple[Counterexample, str]:
        high, low = (sequences.weight(each) / (sequences.paths or 1) for each in (first, second))
        explanation = f"{first} has probability or density {high:.6g}, but {second} has {low:.6g}"
        return Counterexample(first, second, (high, low)), explanation

    classes = defaultdict(list)
    for size in range(2, sequences.length + 1):
        for sequence in sequences.each(size):
            classes[summary(sequence)].append(sequence)
    pairs = []
    for members in classes.values():
        ends = max(members, key=sequences.weight), min(members, key=sequences.weight)
        weights = sequences.weight(ends[0]), sequences.weight(ends[1])
        pairs.append(Pair(weights, comb(len(members), 2), partial(describe, *ends)))
    return sequences.verdict(claim, pairs, false_alarm)
