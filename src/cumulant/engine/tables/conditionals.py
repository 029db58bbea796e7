"""The partition function of a pseudolikelihood: a case for each variable of each row."""

from typing import cast

import numpy as np

from cumulant.engine.cases import ManyCases
from cumulant.engine.partition import Tilt
from cumulant.features.base import Features
from cumulant.features.neighbours import Neighbours
from cumulant.numerics.arrays import Floats


class Conditionals(ManyCases):
    """Where the features are `Neighbours`, the Hessian comes a variable at a time."""

    def hessian(self, tilt: Tilt) -> Floats:
        if not isinstance(features := self.features, Neighbours):
            return super().hessian(tilt)
        count = len(self.shares) // features.contexts.rows

        def work(block: Features, rows: slice) -> Floats:
            shares = self.within(rows)[1][::count]
            return cast(Neighbours, block).scatter(tilt.mass[rows], shares, self.edges[:count])

        size = max(features.block_rows(), 2048 * features.ties.levels)
        return self.fold(work, np.add, size)

    @property
    def hessian_work(self) -> float:
        if not isinstance(features := self.features, Neighbours):
            return super().hessian_work
        return float(
            features.contexts.rows * np.diff(features.ties.edges).max() * len(features.ties.slots)
        )
