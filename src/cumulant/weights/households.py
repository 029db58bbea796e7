"""Rows that share one weight, which the solver sees as one row with their mean features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import sparse

from cumulant.engine.distances import Limits
from cumulant.errors import ROW, InputError, about_rows
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.rows import Rows, compact
lazy from cumulant.features.sparse import Sparse


def evened(base: Floats, codes: Integers) -> Floats:
    """Each base weight above 0 as the mean of those in its household."""
    used, some = base > 0, np.zeros(int(codes.max()) + 1)
    some[codes[used]] = base[used]
    # Differences from one member's weight keep equal weights exact.
    if not (apart := (base - some[codes]) * used).any():
        return base
    some += np.bincount(codes, apart) / np.maximum(np.bincount(codes, used), 1)
    return some[codes] * used


@dataclass(frozen=True, eq=False)
class Households:
    """Row i is in household `codes[i]`, of which `members[codes[i]]` is one row."""

    rows: Rows
    codes: Integers
    sizes: Integers
    members: Integers

    @classmethod
    def of(cls, rows: Rows, codes: Integers) -> Self:
        """`codes` are over the whole table."""
        own = rows.pick(codes)
        present, own = compact(own, int(own.max()) + 1)
        members = np.empty(len(present), dtype=np.intp)
        members[own] = np.arange(len(own))
        return cls(rows, own, np.bincount(own), members)

    def features(self, features: Features) -> Features:
        count = len(self.codes)
        means = sparse.csc_array((1 / self.sizes[self.codes], self.codes, np.arange(count + 1)))
        return Sparse(means.tocsr() @ features.matrix())

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values).astype(np.float64, copy=False)

    def base(self, weights: Floats) -> Floats:
        """The sum of each household's base weights, which a replicate must leave equal."""
        first = weights[self.members][self.codes]
        if (unequal := abs(weights - first) > 1e-6 * first).any():
            at = unequal.argmax()
            words = (
                f"the rows at index {ROW} and {ROW} are to get the same weight, so they must be in "
                "the same stratum and cluster"
            )
            rows = [*map(self.rows.row, (at, self.members[self.codes[at]]))]
            raise about_rows(InputError, "unequal", [words], rows)
        return self.sums(weights)

    def limits(self, limits: Limits) -> Limits:
        return limits.of(self.members)

    def shared(self, mass: Floats) -> Floats:
        """Each row's part of its household's `mass`."""
        return (mass / self.sizes)[self.codes]
