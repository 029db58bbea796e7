"""The one solver loop: damped Newton steps on `A(θ) − θ·t + penalty(θ)`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cumulant.engine.active_set import kinked_move
from cumulant.engine.curvature import Curvature, Move, Setting, curvature_at
from cumulant.engine.line_search import Probe, search, slope
from cumulant.engine.partition import Partition, Point
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import EPSILON, Floats

MOST_STEPS = 500
# The decrement at which a point is the answer.
TOLERANCE = 1e-10
# Below this decrement no step is damped, so that small decrements are true ones.
NEAR = 1e-3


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
        if targets.smooth:
            move = curvature.solve(slice(None), gradient)
            fall = float((move.forgiven - gradient) @ move.step)
        else:
            move = kinked_move(point.theta, point.mean, targets, curvature)
            fall = -slope(targets, point, move)
        decrement = 0.0 if fall <= 0 else math.sqrt(fall)
        return Iterate(point, gradient, curvature, move, decrement, length)

    def fresh(damping: float) -> Iterate[P]:
        strained = last is not None and last.curvature.strained
        faint = last is not None and last.decrement < TOLERANCE
        setting = Setting(gradient, targets.softness, rounding, damping, strained, faint)
        return iterate(curvature_at(partition, point, setting))

    # The Hessian changes by about the length of a step. A dear one is kept while it serves.
    short = 0.1 if partition.entries > 1e6 else 1e-5
    last: Iterate[P] | None = None
    sizes: Floats | None = None  # of the features, before any row has lost its mass
    length, damping, blind = 0.0, 0.0, 0
    for _ in range(MOST_STEPS):
        gradient = targets.gradient(point.theta, point.mean, point.theta)
        current = None
        if last and length == 1 and last.decrement < short and last.curvature.reusable:
            current = iterate(last.curvature)
        if not (last and current and current.decrement < last.decrement / 30):
            current = fresh(damping)
        if damping and current.decrement < NEAR:
            current = fresh(0.0)
        # Rounding can defeat the step where all mass is on a few rows, or limits nearly coincide.
        for remedy in NEAR**2, NEAR, 1.0:
            if current.decrement or (abs(gradient) <= 1e4 * current.curvature.slack).all():
                break
            current = fresh(remedy)
        yield (last := current)
        noise = current.noise
        blind = blind + 1 if noise > 1 else 0  # steps at which no score has a digit left
        if current.decrement == 0 or blind > 20:
            return
        move, start = current.move, Probe(0.0, point, -(current.decrement**2))
        sizes = current.curvature.scale if sizes is None else sizes
        if current.decrement < TOLERANCE:
            # What is left concerns rows of tiny mass. Its slope would be lost in the rounding of
            # the multipliers that have arrived, so those stay where they are.
            rest = move._replace(step=move.step * (abs(move.step) * sizes > 100 * noise))
            if (own := slope(targets, point, rest)) < 0:
                move, start = rest, Probe(0.0, point, own)
        noise += 4 * EPSILON * abs(point.value)
        length, point, _ = search(partition, targets, start, move, noise)
        if length == 0:
            return
        damping = _damping(current, length) if current.curvature.damping or length < 0.1 else 0.0


def _damping[P: Point](last: Iterate[P], length: float) -> float:
    """Levenberg and Marquardt's remedy for steps that were cut to a small part of their length.

    Such a step is all in the directions of least curvature, and the others get nothing of it.
    """
    damping = last.curvature.damping
    if last.decrement < NEAR or (length >= 1 and damping < 1e-9):
        return 0.0
    if length < 0.1:
        size = float(np.linalg.norm(last.move.step * last.curvature.scale))
        return (last.decrement / size) ** 2 / length / 4
    return damping / length / (10 if length >= 1 else 1)
