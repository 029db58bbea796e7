"""The one solver loop: damped Newton steps on `A(θ) − θ·t + penalty(θ)`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from cumulant.engine.active_set import newton_move
from cumulant.engine.curvature import Curvature, Move, curvature_at
from cumulant.engine.line_search import Probe, search, slope
from cumulant.engine.partition import Partition, Point
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import EPSILON, Floats

MOST_STEPS = 500


class Iterate[P: Point](NamedTuple):
    """A point, and Newton's step from it.

    The `decrement` is the distance to the minimum in standard deviations: no combination of the
    features has a mean further than that from its value at the solution. `length` is the multiple
    of the last step that led here.
    """

    point: P
    gradient: Floats
    curvature: Curvature
    move: Move
    decrement: float
    length: float

    @property
    def noise(self) -> float:
        """The rounding error in a score θ·f."""
        return 4 * EPSILON * (1 + float(abs(self.point.theta) @ self.curvature.scale))


def descend[P: Point](
    partition: Partition[P], targets: Targets, rounding: Floats, point: P
) -> Iterator[Iterate[P]]:
    """Lower and lower points from `point` on. The caller stops when it has its proof."""

    def iterate(curvature: Curvature) -> Iterate[P]:
        move = newton_move(point.theta, point.mean, targets, curvature)
        decrement = math.sqrt(max(-slope(targets, point, move), 0))
        return Iterate(point, gradient, curvature, move, decrement, length)

    # The Hessian changes by about the length of a step. A dear one is kept while it serves.
    short = 0.1 if partition.entries > 1e6 else 1e-5
    last: Iterate[P] | None = None
    length = 0.0
    for _ in range(MOST_STEPS):
        gradient = targets.gradient(point.theta, point.mean, point.theta)
        current = None
        if last and length == 1 and last.curvature.exact and last.decrement < short:
            current = iterate(last.curvature)
        if not (last and current and current.decrement < last.decrement / 30):
            strained = last is not None and last.curvature.strained
            current = iterate(
                curvature_at(partition, point, gradient, targets.softness, rounding, strained)
            )
        yield (last := current)
        if current.decrement == 0:
            return
        start = Probe(0.0, point, -(current.decrement**2))
        noise = current.noise + 4 * EPSILON * abs(point.value)
        length, point, _ = search(partition, targets, start, current.move, noise)
        if length == 0:
            return
