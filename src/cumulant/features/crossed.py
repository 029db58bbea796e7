"""Features of (row, class) pairs, as an operator on the rows' own features."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from cumulant.features.base import Features
from cumulant.features.sparse import Sparse
from cumulant.numerics.arrays import Floats, Integers


class Crossed(Features):
    """A row for each class in each row of `base`, and a copy of its columns for each class.

    A pair's features are those of its row, in its class's columns. The first class has no columns.
    Blocks hold all the classes of their rows.
    """

    def __init__(self, base: Features, classes: int) -> None:
        self.base, self.classes = base, classes
        self.rows, self.columns = base.rows * classes, base.columns * (classes - 1)
        self.width = base.width

    def block_rows(self, output: int = 0, scratch: int = 0) -> int:
        return max(super().block_rows(output, scratch) // self.classes, 1) * self.classes

    def block(self, rows: slice) -> Self:
        own = slice(rows.start // self.classes, rows.stop // self.classes)
        return type(self)(self.base.block(own), self.classes)

    def take(self, rows: Integers) -> Any:
        own, classes = np.divmod(rows, self.classes)
        if len(rows) == self.classes * len(whole := np.unique(own)):
            return type(self)(self.base.take(whole), self.classes)
        return Sparse(self._placed(self.base.take(own).matrix(), classes))

    def select(self, columns: Integers) -> Features:
        return Sparse(self.matrix()).select(columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Features:
        return cls(parts[0].base.joined([part.base for part in parts]), parts[0].classes)

    def scores(self, theta: Floats) -> Floats:
        others = theta.shape[1:]
        by_feature = theta.reshape(self.classes - 1, self.base.columns, -1).swapaxes(0, 1)
        scores = np.zeros((self.base.rows, self.classes, *others))
        products = self.base.scores(by_feature.reshape(self.base.columns, -1))
        scores[:, 1:] = products.reshape(-1, self.classes - 1, *others)
        return scores.reshape(-1, *others)

    def _by_class(self, mass: Floats) -> Floats:
        return mass.reshape(self.base.rows, self.classes, -1)[:, 1:].reshape(self.base.rows, -1)

    def totals(self, mass: Floats) -> Floats:
        totals = self.base.totals(self._by_class(mass))
        by_class = totals.reshape(self.base.columns, self.classes - 1, -1).swapaxes(0, 1)
        return by_class.reshape(-1, *mass.shape[1:])

    def squares(self, mass: Floats) -> Floats:
        return self.base.squares(self._by_class(mass)).T.ravel()

    def gram(self, mass: Floats) -> Floats:
        gram = np.zeros((self.classes - 1, self.base.columns) * 2)
        for k, own in enumerate(self._by_class(mass).T):
            gram[k, :, k] = self.base.gram(own)
        return gram.reshape(self.columns, self.columns)

    def row_sums(self, weights: Floats) -> Any:
        """Σ weight·f over the classes of each row of `base`, as a dense or a sparse matrix."""
        values, weights = self.base.matrix(), self._by_class(weights)
        if isinstance(values, np.ndarray):
            return (weights[:, :, None] * values[:, None]).reshape(len(values), -1)
        return sparse.hstack([values.multiply(own[:, None]) for own in weights.T], "csr")

    def extremes(self) -> Floats:
        least, most = self.base.extremes()
        return np.tile([np.minimum(least, 0), np.maximum(most, 0)], self.classes - 1)

    def matrix(self) -> Any:
        own, classes = np.divmod(np.arange(self.rows), self.classes)
        return self._placed(self.base.take(own).matrix(), classes)

    def _placed(self, values: Any, classes: Integers) -> Any:
        """Each row of `values` in the columns of its class."""
        entries = sparse.coo_array(values)
        rows, columns = entries.coords
        kept, columns = classes[rows] > 0, columns + (classes[rows] - 1) * self.base.columns
        shape = len(classes), self.columns
        return sparse.csr_array((entries.data[kept], (rows[kept], columns[kept])), shape=shape)
