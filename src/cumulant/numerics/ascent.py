"""Newton's method for a batch of log-likelihoods of a few parameters, whose domains have edges."""

from collections.abc import Callable

import numpy as np

from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.symmetric import inverse

type Objective = Callable[[Floats, Integers], Floats]
"""The values at some points, of the problems with these numbers; −inf or NaN outside the domain."""

type Slopes = Callable[[Floats, Integers], tuple[Floats, Floats]]
"""The gradients there, and positive definite stand-ins for minus the Hessians."""


def ascend(objective: Objective, slopes: Slopes, starts: Floats) -> tuple[Floats, Mask]:
    """The peak above each row of `starts`, and whether it was reached.

    The gain that Newton's step predicts is the test of arrival.
    """
    points = starts.copy()
    active: Integers = np.arange(len(starts))
    values, previous = np.array(objective(points, active)), np.full(len(starts), np.inf)
    arrived = np.zeros(len(starts), dtype=np.bool_)
    for _ in range(300):
        if not len(active):
            break
        gradient, curvature = slopes(points[active], active)
        steps = np.matvec(inverse(curvature), gradient)
        gain = np.vecdot(gradient, steps)
        # Once rounding drives the steps, the predicted gain stops falling.
        settled = (gain < 1e-28) | ((previous[active] / 4 < gain) & (gain < 1e-19))
        arrived[active], previous[active] = settled & (gain >= 0), gain
        moving = ~settled & (gain >= 0)
        active = _advanced(objective, points, values, active[moving], steps[moving])
    return points, arrived


def _advanced(
    objective: Objective, points: Floats, values: Floats, rows: Integers, steps: Floats
) -> Integers:
    """Move these `rows` in place, halving each step until it does not fall. Returns those moved."""
    waiting = rows
    for _ in range(60):
        if not len(waiting):
            break
        trial = objective(points[waiting] + steps, waiting)
        good = trial >= values[waiting] - 1e-12 * (1 + abs(values[waiting]))
        points[waiting[good]] += steps[good]
        values[waiting[good]] = trial[good]
        waiting, steps = waiting[~good], steps[~good] / 2
    return np.setdiff1d(rows, waiting) if len(waiting) else rows
