"""A run of rows of a dense or sparse matrix, small enough to stay in the processor's cache."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cumulant.families import sampling
from cumulant.generative.bayes.classes import Classes
from cumulant.numerics.arrays import Floats, Integers, Mask
lazy from cumulant.generative.bayes import kernels

ENTRIES = 2**17
"""Numbers in a block."""


def step(width: float, classes: int) -> int:
    """The rows in a block, if each has `width` numbers and a score for every class."""
    return max(int(ENTRIES / (width + classes)), 64)


def is_large(entries: int) -> bool:
    """Whether a pass over this many numbers repays the loading of a compiled kernel."""
    return entries >= sampling.LARGE


def dense(matrix: Any, rows: slice | Integers) -> NDArray[Any]:
    return np.asarray(matrix[rows] if isinstance(matrix, np.ndarray) else matrix[rows].toarray())


def product(x: NDArray[Any], slopes: Floats) -> Floats:
    """x @ slopes with each class's scores together, which makes sums over the classes quick."""
    return np.asarray((slopes.T @ x.T).T)


@dataclass(frozen=True, eq=False)
class DenseBlock:
    rows: slice
    values: NDArray[Any]

    def holding(self, values: NDArray[Any]) -> Self:
        """The block with other numbers in the places of its `values`."""
        return replace(self, values=values)

    def first(self, marked: Mask) -> tuple[int, int, float]:
        """The row in the whole matrix, the column and the number of the first marked value."""
        row, column = divmod(int(np.argmax(marked)), self.values.shape[1])
        return self.rows.start + row, column, float(self.values[row, column])

    def times(self, slopes: Floats) -> Floats:
        return product(self.values.astype(np.float64, copy=False), slopes)

    def class_sums(self, classes: Classes) -> Floats:
        values = self.values.astype(np.float64, copy=False)
        return np.asarray(classes.indicators(self.rows) @ values)

    def row_sums(self) -> Floats:
        return np.asarray(self.values.sum(axis=1, dtype=np.float64))

    def tidied(self) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class SparseBlock:
    """Views of compressed rows, which scipy's own slices would copy. See `DenseBlock`."""

    rows: slice
    values: NDArray[Any]
    indices: Integers
    starts: Integers
    width: int
    compiled: bool

    def holding(self, values: NDArray[Any]) -> Self:
        return replace(self, values=values)

    def first(self, marked: Mask) -> tuple[int, int, float]:
        place = int(np.argmax(marked))
        row = int(np.searchsorted(self.starts, place, "right")) - 1
        return self.rows.start + row, int(self.indices[place]), float(self.values[place])

    def times(self, slopes: Floats) -> Floats:
        if self.compiled:
            return kernels.sparse_product(self._numbers(), self.indices, self.starts, slopes).T
        return np.asarray(self._matrix() @ slopes)

    def class_sums(self, classes: Classes) -> Floats:
        codes, shape = classes.codes[self.rows], (len(classes), self.width)
        weights = np.ones(len(codes)) if classes.weights is None else classes.weights[self.rows]
        if self.compiled:
            parts = self._numbers(), self.indices, self.starts
            return kernels.sparse_sums(*parts, codes, weights, np.zeros(shape))
        lengths = np.diff(self.starts)
        cells = (codes * self.width).repeat(lengths) + self.indices
        sums = np.bincount(cells, self.values * weights.repeat(lengths), shape[0] * shape[1])
        return sums.astype(np.float64, copy=False).reshape(shape)

    def row_sums(self) -> Floats:
        return np.asarray(self._matrix().sum(axis=1))

    def tidied(self) -> Self:
        """The block with one entry for each cell, as a function of the values needs."""
        parts = self.values, self.indices, self.starts
        matrix = sparse.csr_array(parts, shape=(len(self.starts) - 1, self.width), copy=True)
        matrix.sum_duplicates()
        return replace(self, values=matrix.data, indices=matrix.indices, starts=matrix.indptr)

    def _numbers(self) -> NDArray[Any]:
        """The values in one of two types, so that each kernel is compiled twice at most."""
        own = self.values.dtype == np.int64
        return self.values if own else self.values.astype(np.float64, copy=False)

    def _matrix(self) -> Any:
        parts = self.values.astype(np.float64, copy=False), self.indices, self.starts
        return sparse.csr_array(parts, shape=(len(self.starts) - 1, self.width))


type Block = DenseBlock | SparseBlock


def block_of(matrix: Any, rows: slice) -> Block:
    if isinstance(matrix, np.ndarray):
        return DenseBlock(rows, matrix[rows])
    starts = matrix.indptr[rows.start : rows.stop + 1]
    span, large = slice(starts[0], starts[-1]), is_large(int(matrix.indptr[-1]))
    parts = matrix.data[span], matrix.indices[span], starts - starts[0]
    return SparseBlock(rows, *parts, matrix.shape[1], large)


def column_sums(matrix: Any, classes: Classes) -> Floats:
    """`class_sums` of compressed columns: with its class as its row, each entry adds to a cell."""
    values = matrix.data.astype(np.float64, copy=False)
    if classes.weights is not None:
        values = values * classes.weights.take(matrix.indices)
    rows = classes.codes.astype(matrix.indices.dtype).take(matrix.indices)
    shape = len(classes), matrix.shape[1]
    return np.ascontiguousarray(sparse.csc_array((values, rows, matrix.indptr), shape).toarray())


def may_repeat(matrix: Any) -> bool:
    """Whether a cell may be the sum of several stored entries."""
    return not (isinstance(matrix, np.ndarray) or matrix.has_canonical_format)


def row_length(matrix: Any) -> float:
    """The mean number of values that a row stores."""
    return float(matrix.size / matrix.shape[0])
