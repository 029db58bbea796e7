"""Linear programs over the means that distributions on the rows can have.

An optimum needs no more rows than there are limits. So each program runs on a small pool of rows,
and a pass over all of them adds those that would improve it, until none does.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy import optimize, sparse

from cumulant.engine.targets import Targets
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers, Mask

# In units of a feature's range.
TOLERANCE = 1e-9


class Unresolved(Exception):
    """The program has no answer at this precision, or has used up its share of work."""


class Optimum(NamedTuple):
    value: float
    mean: Floats
    prices: Floats


class Hull:
    """The convex hull of the rows of `features`, whose columns lie within `extremes`."""

    def __init__(
        self, features: Features, targets: Targets, extremes: Floats, pool: Integers
    ) -> None:
        self.features, self.pool = features, np.unique(pool)
        self.span = extremes[1] - extremes[0]
        self.span[self.span == 0] = 1
        self.lower, self.upper = targets.lower / self.span, targets.upper / self.span
        self.allowance = np.inf
        """How many more entries of linear programs and passes may be spent."""
        self.proofs: list[Floats] = []
        """The directions in which no row was found to improve an optimum."""
        self._pooled = self._read(self.pool)

    def _read(self, rows: Integers) -> Any:
        return sparse.csr_array(self.features.take(rows).matrix()).multiply(1 / self.span).T.tocsr()

    def clash(self, columns: Integers) -> Integers | None:
        """Some of `columns` whose limits cannot hold together, or None if all can."""
        # The dual of the largest miss is a proof of least L1 norm, which tends to be short.
        optimum = self._optimum(columns, np.ones((len(columns), 1)), enough=TOLERANCE)
        if optimum.value <= TOLERANCE:
            return None
        return np.flatnonzero(abs(optimum.prices) > TOLERANCE)

    def sacrifice(self, columns: Integers, kept: Integers) -> Mask:
        """Few of `columns` whose limits, once dropped, let the rest and the `kept` ones hold."""
        give = sparse.eye_array(len(columns), format="csc")[:, ~np.isin(columns, kept)]
        mean = self._optimum(columns, give, enough=np.inf).mean
        return np.asarray(np.maximum(self.lower - mean, mean - self.upper) > TOLERANCE)

    def reach(self, column: int, others: Integers) -> tuple[float, float]:
        """The least and the greatest mean of `column` while the limits of the `others` hold."""
        if self.clash(others) is not None:
            raise Unresolved
        rigid = np.zeros((len(others), 0))
        aim = np.zeros(len(self.span))
        ends = []
        for aim[column] in (1.0, -1.0):
            ends.append(self._optimum(others, rigid, aim).mean[column] * self.span[column])
        return float(ends[0]), float(ends[1])

    def _optimum(
        self, columns: Integers, give: Any, aim: Floats | None = None, enough: float = -np.inf
    ) -> Optimum:
        """Minimise `aim·mean + Σ miss`, where the limits of `columns` widen by `give @ miss`."""
        aim = np.zeros(len(self.span)) if aim is None else aim
        limits = np.concat([self.upper[columns], -self.lower[columns]])
        finite = np.isfinite(limits)
        give = -sparse.csr_array(give)
        while True:
            pooled, size = self._pooled[columns], len(self.pool)
            sides: Any = sparse.block_array([[pooled, give], [-pooled, give]], format="csr")[finite]
            self._spend(sides.nnz + 3000)
            result = optimize.linprog(
                np.concat([aim @ self._pooled, np.ones(give.shape[1])]),
                A_ub=sides,
                b_ub=limits[finite],
                A_eq=np.array([np.arange(sides.shape[1]) < size]),
                b_eq=[1],
                method="highs-ds",
                options={
                    "presolve": False,
                    "primal_feasibility_tolerance": TOLERANCE / 10,
                    "dual_feasibility_tolerance": TOLERANCE / 10,
                },
            )
            if result.x is None or result.fun is None or result.status:
                raise Unresolved
            duals, prices = np.zeros(len(limits)), np.zeros(len(aim))
            duals[finite] = result.ineqlin.marginals
            prices[columns] = duals[: len(columns)] - duals[len(columns) :]
            price = float(result.eqlin.marginals[0])
            if result.fun <= enough or not self._grow(prices - aim, price, 2 * len(columns) + 8):
                return Optimum(result.fun, self._pooled @ result.x[:size], prices)

    def _grow(self, prices: Floats, price: float, most: int) -> bool:
        """Add up to `most` of the rows that would improve the last optimum, if there are any."""
        self._spend(self.features.rows * self.features.width / 1000)
        gains = self.features.all_scores(prices / self.span)
        gains[self.pool] = -np.inf
        better = np.flatnonzero(gains > TOLERANCE / 10 - price)
        if not len(better):
            self.proofs.append(prices / self.span)
            return False
        # Equal gains mostly mean equal rows, of which one is enough.
        better = better[np.unique(gains[better], return_index=True)[1][-most:]]
        self.pool = np.concat([self.pool, better])
        self._pooled = sparse.hstack([self._pooled, self._read(better)], "csr")
        return True

    def _spend(self, entries: float) -> None:
        self.allowance -= entries
        if self.allowance < 0:
            raise Unresolved
