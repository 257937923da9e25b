"""The outcome of a check."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Counterexample(NamedTuple):
    """Two sequences or events whose `probabilities` the property would make equal."""

    first: Any
    second: Any
    probabilities: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a rule has a property, as far as a check looked. It is true if the property holds.

    Attributes:
        method: "enumeration" of exact probabilities, or "simulation".
        false_alarm: At most the chance of a counterexample for a rule that has the property.
        scope: What was looked at. Nothing is known beyond it.
    """

    claim: str
    method: str
    false_alarm: float
    scope: str
    counterexample: Counterexample | None = None
    explanation: str = ""

    @property
    def holds(self) -> bool:
        return self.counterexample is None

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        risk = f", false alarms {self.false_alarm:g}" if self.false_alarm else ""
        finding = (
            f"Yes, {self.claim}" if self.holds else f"No, not {self.claim}: {self.explanation}"
        )
        return f"{finding}.\nBy {self.method} of {self.scope}{risk}."
