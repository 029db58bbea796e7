"""The partition function of a conditional model, with one normaliser per case."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from cumulant.engine.partition import RowSum, Tilt
from cumulant.features.base import Features, Work
from cumulant.features.dense import Dense
from cumulant.features.sparse import weighted_gram
from cumulant.numerics import segments
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import fold


class ManyCases(RowSum):
    """A(θ) = Σ_c share_c · ln Σ exp(log_base + θ·f) over the rows of case c.

    Case c has the rows from `edges[c]` up to `edges[c + 1]`, and at least one. The `shares` are
    above 0 and add up to 1. A row's mass is its case's share times its probability in the case.
    """

    alike = False
    """Whether the rows of every case stand for the same outcomes, in the same order."""

    def __init__(
        self, features: Features, edges: Integers, shares: Floats, log_base: Floats | None = None
    ) -> None:
        self.features, self.edges, self.shares, self.log_base = features, edges, shares, log_base

    @property
    def _segments(self) -> Any:
        return segments.for_size(self.entries)

    def fold[T](self, work: Work[T], merge: Callable[[T, T], T], block: int | None = None) -> T:
        def whole_cases(cases: slice) -> T:
            rows = slice(int(self.edges[cases.start]), int(self.edges[cases.stop]))
            return work(self.features.block(rows), rows)

        count = len(self.shares)
        rows = block or self.features.block_rows()
        return fold(whole_cases, merge, count, max(rows * count // self.features.rows, 1))

    def within(self, rows: slice) -> tuple[Integers, Floats]:
        """The edges, counted from the block's first row, and the shares of a block's cases."""
        first, last = np.searchsorted(self.edges, [rows.start, rows.stop])
        return self.edges[first : last + 1] - rows.start, self.shares[first:last]

    def log_sizes(self) -> Floats:
        """The logarithm of each case's number of possible outcomes."""
        return np.log(np.diff(self.edges), dtype=np.float64)

    def at(self, theta: Floats) -> Tilt:
        mass = np.empty(self.features.rows)

        def work(block: Features, rows: slice) -> Floats:
            edges, shares = self.within(rows)
            scores = self.log_mass(block, rows, theta)
            logs = self._segments.softmax(scores, edges, shares, mass[rows])
            return np.append(block.totals(mass[rows]), shares @ logs)

        sums: Floats = self.fold(work, np.add)
        return Tilt(self, theta, float(sums[-1]), sums[:-1], mass, float(mass.min()))

    def case_sums(self, block: Features, edges: Integers, weights: Floats) -> Any:
        """Σ weight·f over the rows of each case in a block, as a dense or a sparse matrix."""
        matrix = block.matrix()
        if isinstance(matrix, np.ndarray):
            return self._segments.sums(matrix, edges, weights)
        return sparse.csr_array((weights, np.arange(block.rows), edges)) @ matrix

    def hessian(self, tilt: Tilt) -> Floats:
        def work(block: Features, rows: slice) -> Floats:
            edges, shares = self.within(rows)
            if isinstance(block, Dense):
                gram: Floats = self._segments.scatter(block.values, edges, tilt.mass[rows], shares)
                return gram
            means = self.case_sums(block, edges, tilt.mass[rows])
            return block.gram(tilt.mass[rows]) - weighted_gram(means, 1 / shares)

        return self.fold(work, np.add, self.features.block_rows(self.features.columns**2))

    def deviations(self, tilt: Tilt, vector: Floats, block: Features, rows: slice) -> Floats:
        edges, shares = self.within(rows)
        scores = block.scores(vector)
        sums = self._segments.sums(scores.reshape(block.rows, -1), edges, tilt.mass[rows])
        scores -= np.repeat(sums / shares[:, None], np.diff(edges), axis=0).reshape(scores.shape)
        return scores

    def summit(self, direction: Floats) -> tuple[float, Floats]:
        shortfall = np.empty(self.features.rows)

        def work(block: Features, rows: slice) -> float:
            edges, shares = self.within(rows)
            scores = block.scores(direction)
            tops = self._segments.lower(scores, edges)
            np.negative(scores, out=shortfall[rows])
            return float(shares @ tops)

        return self.fold(work, float.__add__), shortfall

    def take(self, rows: Integers, log_base: Floats | None) -> Self:
        edges = np.searchsorted(rows, self.edges)
        present = np.diff(edges) > 0
        shares = self.shares[present] / self.shares[present].sum()
        edges = np.append(0, edges[1:][present])
        return type(self)(self.features.take(rows), edges, shares, log_base)


def differences(matrix: Any, edges: Integers, anchors: Integers) -> Any:
    """Each row of a dense or sparse matrix, less the row that is its case's anchor."""
    return matrix - matrix[np.repeat(anchors, np.diff(edges))]
