"""The fit of a distribution over rows to constraints."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.engine.fit import Fit, Named
from cumulant.engine.terms import Terms
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns


@saved(
    "solution",
    constraints="terms",
    multipliers="theta",
    means="means",
    misses="misses",
    gap="gap",
    log_partition="log_partition",
    relative_entropy="relative_entropy",
    probabilities="probabilities",
    log_probabilities="log_probabilities",
    emptied="emptied",
)
@dataclass(frozen=True, eq=False)
class Solution:
    """`probabilities = prior · exp(theta·f − log_partition)`, or its limit on a boundary.

    `means` and `misses` are those of the features as given. `log_probabilities` is kept only where
    some probability is too small for a float.
    """

    terms: Terms
    theta: Floats
    means: Floats
    misses: Floats
    gap: float
    log_partition: float
    relative_entropy: float
    probabilities: Floats
    log_probabilities: Floats | None
    emptied: int
    """How many rows the prior allows and the targets force to 0."""

    def binding(self, implied: Mask | None) -> Integers:
        """The columns whose targets hold the solution, other than those `implied`."""
        binds = self.terms.targets.equal | (self.theta != 0)
        return np.flatnonzero(binds if implied is None else binds & ~implied)


def entropy_of(probabilities: Floats) -> float:
    """−Σ p ln p."""
    logs = np.log(probabilities, out=np.zeros(len(probabilities)), where=probabilities > 0)
    return 0.0 - float((probabilities * logs).sum())


@dataclass(frozen=True, eq=False, repr=False)
class ConstrainedFit(Fit):
    """What `maxent` and `reweight` both report."""

    _solution: Solution

    def _named(self, values: Floats) -> Named:
        return Named(self._solution.terms.keys, values)

    @cached_property
    def multipliers(self) -> Named:
        """θ, with the sign of `exp(+θ·s)`: 0 for a slack limit, infinite on a boundary."""
        return self._named(self._solution.theta)

    @cached_property
    def achieved(self) -> Named:
        """The mean or total that each constraint measures, under the solution."""
        return self._named(self._solution.means * self._solution.terms.factors)

    @cached_property
    def residuals(self) -> Named:
        return self._named(self._solution.misses * self._solution.terms.factors)

    @property
    def gap(self) -> float:
        return self._solution.gap

    @property
    def relative_entropy(self) -> float:
        """The Kullback–Leibler divergence from the prior, or without one from the uniform."""
        return self._solution.relative_entropy

    def _constraint_tables(self) -> list[str]:
        def row(column: int) -> list[str]:
            return [
                self._solution.terms.statement(column, 6),
                text.number(self.achieved[column]),
                text.number(self.residuals[column], 2),
                text.number(self.multipliers[column]),
            ]

        header = ["constraint", "achieved", "residual", "multiplier"]
        return [text.table(header, len(self.multipliers), row)] if self.multipliers else []

    def _columns(self) -> Columns:
        figures = {"achieved": self.achieved, "residual": self.residuals}
        figures["multiplier"] = self.multipliers
        return {"constraint": [*self.multipliers]} | {k: np.asarray(v) for k, v in figures.items()}

    def _details(self) -> dict[str, Any]:
        return {"achieved": self.achieved, "relative_entropy": self.relative_entropy}
