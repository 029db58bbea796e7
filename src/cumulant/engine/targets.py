"""The targets t and the penalty, which together are the part of the objective outside A."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.storage.kinds import saved


@saved("targets", "lower", "upper", "softness")
@dataclass(frozen=True, eq=False)
class Targets:
    """Limits on each feature's mean, which add `Σ softness·θ²/2 − θ·limit` to the objective.

    The limit is `lower` where θ > 0 and `upper` where θ < 0. So equal limits are an equality, an
    infinite one is a sign bound on θ, and an interval is an L1 penalty. A `softness` above 0 is an
    L2 penalty: the limit may be missed at a cost of `miss² / (2·softness)` nats.
    """

    lower: Floats
    upper: Floats
    softness: Floats

    @cached_property
    def equal(self) -> Mask:
        return np.equal(self.lower, self.upper)

    @cached_property
    def smooth(self) -> bool:
        """Whether the penalty has no kink at θ = 0."""
        return bool(self.equal.all())

    @cached_property
    def exact(self) -> bool:
        """Whether there is no penalty at all."""
        return self.smooth and not self.softness.any()

    @property
    def hard(self) -> Mask:
        return np.equal(self.softness, 0)

    def select(self, columns: Integers) -> Targets:
        return Targets(self.lower[columns], self.upper[columns], self.softness[columns])

    def in_frame(self, origin: Floats, unit: Floats) -> Targets:
        """The same limits on `(feature − origin) / unit`."""
        lower, upper = (self.lower - origin) / unit, (self.upper - origin) / unit
        return Targets(lower, upper, self.softness / unit / unit)

    def nearest(self, mean: Floats | float) -> Floats:
        """The values within the limits that are closest to `mean`."""
        return np.minimum(np.maximum(mean, self.lower), self.upper)

    def pressed(self, side: Floats, mean: Floats | float = 0.0) -> Floats:
        """The limits that multipliers with the signs of `side` hold; nearest `mean` where 0."""
        if self.smooth:
            return self.lower
        return np.where(side > 0, self.lower, np.where(side < 0, self.upper, self.nearest(mean)))

    def least_score(self, direction: Floats) -> float:
        """The least value of `direction·mean` within the limits."""
        return float(direction @ self.pressed(direction))

    def value(self, theta: Floats) -> float:
        """What the targets add to A(θ)."""
        return float(theta @ (self.softness * theta / 2 - self.pressed(theta)))

    def gradient(self, theta: Floats, mean: Floats, side: Floats) -> Floats:
        """The objective's gradient where ∇A is `mean`, on the given `side` of each kink."""
        if self.exact:
            return mean - self.lower
        pull = mean + self.softness * theta
        return pull - self.pressed(side, pull)

    def gap(self, theta: Floats, mean: Floats) -> float:
        """The primal objective less the dual one, with no term allowed to cancel another."""
        gradient = self.gradient(theta, mean, theta)
        terms = abs(theta * gradient)
        np.divide(gradient * gradient, 2 * self.softness, out=terms, where=~self.hard)
        return float(terms.sum())
