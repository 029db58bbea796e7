"""Newton's method for a log-likelihood of a few parameters whose domain has edges."""

from collections.abc import Callable

import numpy as np

from cumulant.errors import NotConverged
from cumulant.numerics.arrays import Floats
from cumulant.numerics.symmetric import inverse

type Objective = Callable[[Floats], float]
"""The value at a point; −inf or NaN outside the domain."""

type Slopes = Callable[[Floats], tuple[Floats, Floats]]
"""The gradient at a point, and a positive definite stand-in for minus the Hessian."""


def ascend(objective: Objective, slopes: Slopes, point: Floats) -> Floats:
    """The peak above `point`. The gain that Newton's step predicts is the test of arrival."""
    value, previous = objective(point), np.inf
    for _ in range(300):
        gradient, curvature = slopes(point)
        step = inverse(curvature) @ gradient
        gain = gradient @ step
        if not gain >= 0:
            break
        # Once rounding drives the steps, the predicted gain stops falling.
        if gain < 1e-28 or previous / 4 < gain < 1e-19:
            return point
        previous = gain
        for _ in range(60):
            trial = objective(point + step)
            if trial >= value - 1e-12 * (1 + abs(value)):
                break
            step = step / 2
        else:
            break
        point, value = point + step, trial
    raise NotConverged("the search for the maximum of the likelihood did not settle")
