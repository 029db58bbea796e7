"""The partition function of a conditional model, with one normaliser per case."""

from collections.abc import Callable
from typing import Self

import numpy as np
lazy from scipy import sparse

from cumulant.engine.partition import RowSum, Tilt
from cumulant.features.base import Features, Work
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import fold


class ManyCases(RowSum):
    """A(θ) = Σ_c share_c · ln Σ exp(log_base + θ·f) over the rows of case c.

    Case c has the rows from `edges[c]` up to `edges[c + 1]`, and at least one. The `shares` are
    above 0 and add up to 1. A row's mass is its case's share times its probability in the case.
    """

    def __init__(
        self, features: Features, edges: Integers, shares: Floats, log_base: Floats | None = None
    ) -> None:
        self.features, self.edges, self.shares, self.log_base = features, edges, shares, log_base

    def fold[T](self, work: Work[T], merge: Callable[[T, T], T], block: int | None = None) -> T:
        def whole_cases(cases: slice) -> T:
            rows = slice(int(self.edges[cases.start]), int(self.edges[cases.stop]))
            return work(self.features.block(rows), rows)

        count = len(self.shares)
        rows = block or self.features.block_rows()
        return fold(whole_cases, merge, count, max(rows * count // self.features.rows, 1))

    def _cases(self, rows: slice) -> tuple[Integers, Integers, Floats]:
        """The first row within the block, the size and the share of each case in it."""
        first, last = np.searchsorted(self.edges, [rows.start, rows.stop])
        edges = self.edges[first : last + 1]
        return edges[:-1] - rows.start, np.diff(edges), self.shares[first:last]

    def at(self, theta: Floats) -> Tilt:
        mass = np.empty(self.features.rows)

        def work(block: Features, rows: slice) -> Floats:
            starts, sizes, shares = self._cases(rows)
            scores = self.log_mass(block, rows, theta)
            peaks = np.maximum.reduceat(scores, starts)
            terms = np.exp(scores - np.repeat(peaks, sizes), out=mass[rows])
            sums = np.add.reduceat(terms, starts)
            terms *= np.repeat(shares / sums, sizes)
            return np.append(block.totals(terms), shares @ (peaks + np.log(sums)))

        sums: Floats = self.fold(work, np.add)
        return Tilt(self, theta, float(sums[-1]), sums[:-1], mass, float(mass.min()))

    def hessian(self, tilt: Tilt) -> Floats:
        def work(block: Features, rows: slice) -> Floats:
            starts, sizes, shares = self._cases(rows)
            mass = tilt.mass[rows]
            entries = mass / np.repeat(np.sqrt(shares), sizes)
            by_case = (entries, np.arange(block.rows), np.append(starts, block.rows))
            means = sparse.csr_array(by_case) @ block.matrix()
            return np.asarray(block.gram(mass) - means.T @ means)

        return self.fold(work, np.add, self.features.block_rows(self.features.columns**2))

    def deviations(self, tilt: Tilt, vector: Floats, block: Features, rows: slice) -> Floats:
        starts, sizes, shares = self._cases(rows)
        scores = block.scores(vector)
        means = np.add.reduceat(scores.T * tilt.mass[rows], starts, axis=-1) / shares
        scores -= np.repeat(means.T, sizes, axis=0)
        return scores

    def summit(self, direction: Floats) -> tuple[float, Floats]:
        scores = self.features.all_scores(direction)
        tops = np.maximum.reduceat(scores, self.edges[:-1])
        return float(self.shares @ tops), np.repeat(tops, np.diff(self.edges)) - scores

    def take(self, rows: Integers, log_base: Floats | None) -> Self:
        edges = np.searchsorted(rows, self.edges)
        present = np.diff(edges) > 0
        shares = self.shares[present] / self.shares[present].sum()
        return type(self)(self.features.take(rows), np.unique(edges), shares, log_base)
