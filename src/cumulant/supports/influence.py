"""The Monte Carlo error of a tilt of draws.

The multipliers solve `Σ p·(f − target) = 0`, so their Monte Carlo error is a sandwich. Each draw's
term is divided by 1 − its leverage, as in the jackknife, or a few heavy draws would hide their own
influence.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cumulant.engine.solution import Solution
from cumulant.numerics.arrays import Floats, Mask
from cumulant.storage.kinds import saved


@saved("draws_influence", "held", "mass", "centred", "inverse")
@dataclass(frozen=True, eq=False)
class Influence:
    """How the `held` draws move a solution. `centred` has the features whose limits bind."""

    held: Mask
    mass: Floats
    centred: Floats
    inverse: Floats

    @cached_property
    def leverage(self) -> Floats:
        return np.asarray(self.mass * (1 + np.vecdot(self.centred @ self.inverse, self.centred)))

    def errors(self, effects: Floats) -> Floats:
        """The standard errors of figures on which each draw has these `effects`, a row each."""
        return np.asarray(np.sqrt(np.square(self.mass / (1 - self.leverage)) @ np.square(effects)))

    def unexplained(self, values: Floats) -> Floats:
        """What the constraints leave of the deviations of `values` from their means."""
        moved = values - self.mass @ values
        return moved - self.centred @ (self.inverse @ ((self.centred.T * self.mass) @ moved))


def influence_on(features: Floats, solution: Solution) -> Influence:
    targets, held = solution.terms.targets, solution.probabilities > 0
    binding = np.isfinite(solution.theta) & (targets.equal | (solution.theta != 0))
    mass = solution.probabilities[held]
    centred = np.where(binding, features[held] - solution.means, 0)
    hessian = (centred.T * mass) @ centred + np.diag(targets.softness * binding)
    # What rounding leaves of a constant feature is no variation.
    varies = hessian.diagonal() > np.square(1e-14 * solution.means)
    scale = np.divide(1, np.sqrt(hessian.diagonal()), out=np.zeros(len(varies)), where=varies)
    scales = np.outer(scale, scale)
    inverse = np.linalg.pinv(hessian * scales, rtol=1e-13, hermitian=True) * scales
    return Influence(held, mass, centred, inverse)


def is_heavy(mass: Floats) -> bool:
    """Whether the top log weights vary clearly more than those of an exponential tail.

    The excesses of that tail have a coefficient of variation of 1 ± 1/√count. Under any heavier
    one, the weights have no mean.
    """
    count = int(min(3 * math.sqrt(len(mass)), len(mass) / 5))
    top = np.log(np.partition(mass, -count - 1)[-count - 1 :])
    excess = top[1:] - top[0]
    return bool(excess.std() > (1 + 2.5 / math.sqrt(count)) * excess.mean() + 1e-9)
