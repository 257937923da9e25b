"""What the urns on finitely many labelled colours share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from finetti import _inputs
from finetti._arguments import LARGEST, SMALLEST, listing
from finetti._predictive import Categorical, Mixed, Predictive
from finetti._rule import BaseRule
from finetti._sample import Atoms
from finetti._targets import COLUMN_TARGETS, Schema, Shares, Statistic, Target
from finetti._types import Array, Labels

State = TypeVar("State")


def amounts(name: str, data: object) -> Array:
    """Weights of balls: zero, or of a size that arithmetic can bear."""
    values = _inputs.weights(name, data)
    extreme = (values > LARGEST) | ((values > 0) & (values < SMALLEST))
    _inputs.refuse(name, values, extreme, f"must be 0 or between {SMALLEST:g} and {LARGEST:g}")
    return values


class ColourUrn(BaseRule[State]):
    def __init__(self, weights: object) -> None:
        entries = _inputs.keyed(weights)
        self._weights = amounts("weights", weights if entries is None else list(entries.values()))
        self._labels: Labels = tuple(range(len(self._weights)) if entries is None else entries)
        if len(self._weights) < 2 or not self._weights.any():
            raise ValueError(
                "weights must have an entry for each of two or more colours, and not all zero, "
                f"got [{listing(self._weights)}]"
            )
        self._numeric = _inputs.numeric(self._labels)
        codes = np.arange(len(self._labels), dtype=np.float64)
        values = _inputs.column("the labels of weights", self._labels) if self._numeric else codes
        # The core's view of each colour: its number, and its value for numeric targets.
        self._rows = np.column_stack([codes, values])
        super().__init__()

    @property
    def labels(self) -> Labels:
        """The colours, in the order of the weights."""
        return self._labels

    @property
    def weights(self) -> Array:
        """The urn's composition before any data."""
        return self._weights.copy()

    @property
    @abstractmethod
    def weights_(self) -> Array:
        """The urn's composition now."""

    def predictive(self) -> Predictive:
        weights = self.weights_
        if not self._numeric:
            return Categorical(self._labels, weights)
        return Mixed(Atoms(*Atoms(self._rows[weights > 0, 1:], weights[weights > 0]).distinct()))

    def _own_limit(self) -> Target | Mapping[Any, Target]:
        return Shares()

    def _applicable(self) -> tuple[type[Target], ...]:
        return (Shares, *COLUMN_TARGETS) if self._numeric else (Shares, Statistic)

    def _schema(self) -> Schema:
        return Schema(1, None, lambda _: self.predictive(), self._labels)

    def _in_order(self, name: str, data: Any) -> Any:
        """Entries for the colours, matched by label if they have labels."""
        entries = _inputs.keyed(data)
        if entries is None:
            return data
        values = list(entries.values())
        return [values[index] for index in _inputs.align(name, list(entries), self._labels)]

    def _labelled(self, codes: Array) -> NDArray[Any]:
        return _inputs.label_array(self._labels)[codes.astype(np.int64)]

    def _weight_settings(self) -> dict[str, Any]:
        weights = self._weights.tolist()
        numbered = all(type(label) is int and label == i for i, label in enumerate(self._labels))
        return {"weights": weights if numbered else dict(zip(self._labels, weights, strict=True))}
