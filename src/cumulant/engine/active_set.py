"""Newton's step under a penalty with kinks: the minimum of the quadratic model plus the penalty.

Each multiplier is free on one side of 0 or held there. The free ones are solved for; any that
would cross 0 are held; and at the minimum on that face, those whose limit is broken are freed.
The model falls at every round, so no face comes twice (Moré and Toraldo, 1991).
"""

import numpy as np

from cumulant.engine.curvature import Curvature, Move
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import Floats, Mask


def kinked_move(theta: Floats, mean: Floats, targets: Targets, curvature: Curvature) -> Move:
    """The step from `theta`, where ∇A is `mean`."""

    def sides(position: Floats, pull: Floats) -> Floats:
        broken = targets.nearest(pull) - pull
        broken[abs(broken) <= curvature.agreement / 10] = 0
        return np.sign(np.where(position == 0, broken, position))

    kinked = ~targets.equal
    position, pull = theta, mean + targets.softness * theta
    side = sides(position, pull)
    forgiven = np.zeros(len(theta))
    faces, travelled = set(), 0.0
    for rounds in range(20 + 4 * len(theta)):
        if not curvature.exact and rounds >= 2 and (position != theta).any():
            break
        travelled = max(travelled, float(abs(position - theta) @ curvature.scale))
        free = np.flatnonzero(~kinked | (side != 0))
        gradient = pull - targets.pressed(side, pull)
        step, forgiven = np.zeros(len(theta)), np.zeros(len(theta))
        step[free], forgiven[free] = curvature.solve(free, gradient[free], travelled)
        crossing = kinked & ((position + step) * side < 0)
        if crossing.any():
            moved, change = _stop_short(position, step, crossing, gradient - forgiven, curvature)
            position, pull = moved, pull + change
            side[crossing & (position == 0)] = 0
            continue
        position = position + step
        if len(free) == len(theta) or side.tobytes() in faces:
            break
        faces.add(side.tobytes())
        pull = pull + curvature.product(step)
        side, last = sides(position, pull), side
        if not (kinked & (last == 0) & (side != 0)).any():
            break
    return Move(position - theta, forgiven)


def _stop_short(
    position: Floats, step: Floats, crossing: Mask, gradient: Floats, curvature: Curvature
) -> tuple[Floats, Floats]:
    """A lower point of the model with no sign changed, and the change in its gradient."""
    reach = np.full(len(step), np.inf)
    reach[crossing] = -position[crossing] / step[crossing]
    first = float(reach.min())
    # A clipped step can hold many multipliers at once; the first crossing is always downhill.
    lengths = [length for length in (1, 0.5, 0.25, 0.06, 0.01) if length > first]
    for length in [*lengths[: 1 if curvature.exact else None], first]:
        moved = np.where(reach <= length, 0, position + length * step)
        change = curvature.product(moved - position)
        if (gradient + change / 2) @ (moved - position) < 0:
            break
    return moved, change
