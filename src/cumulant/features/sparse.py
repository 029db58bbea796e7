"""Features held in a SciPy sparse matrix."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from cumulant.features.base import Features, Frame, safe_units
from cumulant.features.dense import Dense
from cumulant.numerics.arrays import Floats, Integers


class Sparse(Features):
    """Compressed rows without duplicate entries."""

    def __init__(self, values: Any) -> None:
        self.values: Any = sparse.csr_array(values, dtype=np.float64)
        if not self.values.has_canonical_format:
            self.values = self.values.copy()  # the user's arrays may be shared
            self.values.sum_duplicates()
        self.rows, self.columns = self.values.shape
        self.width = self.values.nnz / max(self.rows, 1)
        self._blocks: dict[tuple[int, int], Self] = {}

    @cached_property
    def _transposed(self) -> Any:
        return self.values.T

    def _with_entries(self, entries: Floats) -> Any:
        values = self.values
        return sparse.csr_array((entries, values.indices, values.indptr), shape=values.shape)

    def block(self, rows: slice) -> Self:
        if rows.stop - rows.start == self.rows:
            return self
        # SciPy copies the rows of a slice, so each is cut once.
        key = (rows.start, rows.stop)
        if key not in self._blocks:
            self._blocks[key] = type(self)(self.values[rows])
        return self._blocks[key]

    def take(self, rows: Integers) -> Self:
        return type(self)(self.values[rows])

    def select(self, columns: Integers) -> Self:
        return type(self)(self.values[:, columns])

    def standardised(self, targets: Floats) -> Frame:
        entries, columns = self.values.data, self.values.indices
        sizes = np.zeros(self.columns)
        np.maximum.at(sizes, columns, abs(entries))
        unit = safe_units(sizes)
        # A column that has zeros has no offset, and moving it would fill them.
        full = np.bincount(columns, minlength=self.columns) == self.rows
        origin = np.zeros(self.columns)
        if not full.any() and (unit == 1).all():
            return Frame(self, origin, unit)
        origin[full] = np.clip(targets[full], *self.select(np.flatnonzero(full)).extremes())
        moved = self._with_entries((entries - origin[columns]) / unit[columns])
        return Frame(Sparse(moved), origin, unit)

    def moved(self, origin: Floats, unit: Floats) -> Features:
        values = self.values
        if len(full := np.flatnonzero(origin)):
            row = sparse.csr_array((origin[full], full, [0, len(full)]), shape=(1, self.columns))
            values = values - row[np.zeros(self.rows, np.intp)]
        return Sparse(values if (unit == 1).all() else values @ sparse.diags_array(1 / unit))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Features:
        return cls(sparse.vstack([part.values for part in parts], "csr"))

    def scores(self, theta: Floats) -> Floats:
        return np.asarray(self.values @ theta)

    def totals(self, mass: Floats) -> Floats:
        return np.asarray(self._transposed @ mass)

    def squares(self, mass: Floats) -> Floats:
        return np.asarray(self._with_entries(np.square(self.values.data)).T @ mass)

    def gram(self, mass: Floats) -> Floats:
        return weighted_gram(self.values, mass)

    def extremes(self) -> Floats:
        by_column = self.values.tocsc()
        return np.array([by_column.min(axis=0).toarray(), by_column.max(axis=0).toarray()])

    def matrix(self) -> Any:
        return self.values


def weighted_gram(matrix: Any, weights: Floats) -> Floats:
    """Mᵀ diag(weights) M, for a dense or a sparse M."""
    if isinstance(matrix, np.ndarray):
        return Dense(matrix).gram(weights)
    if 10 * matrix.nnz > matrix.shape[0] * matrix.shape[1]:  # this full, an array is quicker
        return Dense(matrix.toarray()).gram(weights)
    rows = matrix.tocsr()
    entries = rows.data * np.repeat(weights, np.diff(rows.indptr))
    weighted = sparse.csr_array((entries, rows.indices, rows.indptr), shape=rows.shape)
    return np.asarray((rows.T @ weighted).toarray())
