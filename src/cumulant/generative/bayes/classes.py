"""The class and the weight of each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cumulant.discriminative import training
from cumulant.discriminative.labels import Outcomes, read_outcomes
from cumulant.discriminative.weighted import read_weights
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers

# Beyond this many classes a product with dense indicators costs more than one with sparse ones.
_MOST_DENSE = 24


@dataclass(frozen=True, eq=False)
class Classes:
    """Row i is of class `labels[codes[i]]`. Only a shard's `totals` by class can hold a 0."""

    labels: NDArray[Any]
    codes: Integers
    weights: Floats | None
    totals: Floats

    @classmethod
    def read(cls, y: Any, weights: Any, rows: int) -> Classes:
        codes, labels = outcomes_of(y, weights)
        training.require_rows(rows, len(codes))
        weights = None if weights is None else read_weights(weights, rows)
        totals = np.bincount(codes, weights, len(labels)).astype(np.float64)
        if not totals.sum() < 1e100:
            raise InputError("sample_weight must add up to less than 1e100; change its unit")
        if not (present := totals > 0).all():
            codes = np.where(present, present.cumsum() - 1, 0)[codes]
            labels, totals = labels[present], totals[present]
        return cls(labels, codes, weights, totals)

    def __len__(self) -> int:
        return len(self.labels)

    def title(self, k: int) -> str:
        return f"class {self.labels[k : k + 1].tolist()[0]!r}"

    def indicators(self, rows: slice) -> Any:
        """The weight of each of the rows in each class, as a matrix (classes, rows)."""
        codes = self.codes[rows]
        weights = None if self.weights is None else self.weights[rows]
        if len(self) <= _MOST_DENSE:
            own = codes == np.arange(len(self))[:, None]
            return own.astype(np.float64) if weights is None else own * weights
        entries = np.ones(len(codes)) if weights is None else weights
        starts = np.arange(len(codes) + 1)
        return sparse.csc_array((entries, codes, starts), shape=(len(self), len(codes)))

    @cached_property
    def rows(self) -> list[Integers]:
        """For each class, its rows that have weight."""
        small = self.codes.astype(np.min_scalar_type(len(self)))  # which NumPy sorts by radix
        order = np.argsort(small, kind="stable")
        groups = np.split(order, np.bincount(self.codes, minlength=len(self)).cumsum()[:-1])
        weights = self.weights
        return [*groups] if weights is None else [rows[weights[rows] > 0] for rows in groups]

    def examples(self) -> Integers:
        """One row with weight from each class, or −1 for a class that has none."""
        found = np.full(len(self), -1)
        for step in len(self.codes) // (256 * len(self)) + 1, 1:
            rows = np.arange(0, len(self.codes), step)
            rows = rows if self.weights is None else rows[self.weights[rows] > 0]
            np.maximum.at(found, self.codes[rows], rows)
            if found.min() >= 0:
                break
        return found


def outcomes_of(y: Any, weights: Any) -> Outcomes:
    """`read_outcomes`, without soft labels."""
    outcomes = read_outcomes(y, weights)
    if outcomes.labels.ndim > 1:
        raise InputError(f"y must have one label per row, but has shape {outcomes.labels.shape}")
    return outcomes
