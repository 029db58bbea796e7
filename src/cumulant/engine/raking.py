"""A start for margins alone, by proportional fitting on a table in place of the rows."""

import math

import numpy as np

from cumulant.features.coded import Coded
from cumulant.numerics.arrays import Floats, Integers

# With fewer rows, Newton's steps are as cheap.
FEWEST_ROWS = 2**14
# The misses must fall tenfold in so many sweeps. They do not on a boundary.
PATIENCE = 10


class _Variable:
    """The factors on one variable's levels. `members` has the column of each cell on its side."""

    def __init__(self, members: Integers, shares: Floats) -> None:
        self.columns, self.levels = np.unique(members, return_inverse=True)
        self.shares, self.factors = np.append(shares, 0)[self.columns], np.ones(len(self.columns))
        self.has_rest = self.columns[-1] == len(shares)
        if self.has_rest:  # the levels without a column have what the others leave
            self.shares[-1] = 1 - self.shares.sum()

    def adjust(self, mass: Floats, scales: Floats) -> float:
        """Change `scales` so that `mass · scales` has the margin. Returns its worst miss."""
        ratios = self.shares / np.bincount(self.levels, mass * scales)
        self.factors *= ratios
        scales *= ratios[self.levels]
        return float(abs(ratios - 1).max())


def raked(features: Coded, log_base: Floats | None, shares: Floats) -> Floats | None:
    """The θ that meets the `shares`, if the table is small beside the rows and sweeps settle."""
    cells = math.prod(bundle.cells for bundle in features.bundles)
    if features.rows < FEWEST_ROWS or cells > 2 * features.rows:
        return None
    table, members = features.two_way(None if log_base is None else np.exp(log_base))
    sides = [[_Variable(own, shares) for own in side] for side in members]
    scales, misses = [*map(np.ones, table.shape)], [math.inf] * PATIENCE
    while 1e-13 < misses[-1] <= misses[-PATIENCE] / 10:
        own = []
        for side, turned in enumerate([table, table.T]):
            mass = turned @ scales[1 - side]
            own += [variable.adjust(mass, scales[side]) for variable in sides[side]]
        if not np.isfinite(own).all():
            return None
        misses.append(max(own))
    if misses[-1] > 1e-6:
        return None
    theta = np.zeros(len(shares) + 1)
    for variable in (variable for side in sides for variable in side):
        logs = np.log(variable.factors)
        theta[variable.columns] = logs - logs[-1] * variable.has_rest
    return theta[:-1] if np.isfinite(theta).all() else None
