"""How far to go along a step. The objective is convex, so its slope says more than its value."""

import math
from typing import NamedTuple

import numpy as np

from cumulant.engine.curvature import Move
from cumulant.engine.partition import Partition, Point
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import Floats

LONGEST = 16


class Probe[P: Point](NamedTuple):
    """The point at `length` steps from the start, and the objective's slope on arriving there."""

    length: float
    point: P
    slope: float


def slope(targets: Targets, point: Point, move: Move, heading: float = 1) -> float:
    """The slope along the move on leaving `point` (`heading` 1) or on reaching it (−1)."""
    theta = point.theta
    side = theta if targets.smooth else np.where(theta == 0, heading * move.step, theta)
    return float((targets.gradient(theta, point.mean, side) - move.forgiven) @ move.step)


def search[P: Point](
    partition: Partition[P], targets: Targets, start: Probe[P], move: Move, noise: float
) -> Probe[P]:
    """A point well below `start`, or `start` if there is none. Values are exact to `noise`."""

    def probe(length: float) -> Probe[P]:
        point = partition.at(start.point.theta + length * move.step)
        if not math.isfinite(point.value):
            return Probe(length, point, math.inf)
        return Probe(length, point, slope(targets, point, move, -1))

    far = probe(1.0)
    if far.slope < start.slope / 4:
        # Towards a boundary Newton's steps are all alike, so take several at once.
        limit = min(LONGEST, _first_kink(targets, start.point.theta, move.step))
        while 2 * far.length < limit + 1e-9 and (further := probe(2 * far.length)).slope < 0:
            far = further
    if far.slope <= 0:
        return far

    def rise(end: Probe[P]) -> float:
        before, after = start.point, end.point
        penalty = targets.value(after.theta) - targets.value(before.theta)
        forgiven = end.length * float(np.dot(move.forgiven, move.step).sum())
        return after.value - before.value + penalty - forgiven

    def lower(end: Probe[P]) -> bool:
        if end.slope <= 0:
            return True
        allowed = noise if end.slope <= -start.slope / 2 else 0
        return rise(end) <= 0.01 * end.length * start.slope + allowed

    if lower(far):
        return far

    near = start
    for _ in range(60):
        # The tangents meet where the slope turns, however steep the far side is.
        width = far.length - near.length
        share = (far.slope - (rise(far) - rise(near)) / width) / (far.slope - near.slope)
        share = min(max(share, 0.1 if near.length else 1e-6), 0.5) if share == share else 0.5
        middle = probe(near.length + share * width)
        if middle.slope < 0.9 * start.slope:
            near = middle
        elif lower(middle):
            return middle
        else:
            far = middle
        if far.length - near.length <= 1e-9 * far.length:
            break
    return near


def _first_kink(targets: Targets, theta: Floats, step: Floats) -> float:
    closing = ~targets.equal & (theta * step < 0)
    return float((-theta[closing] / step[closing]).min(initial=np.inf)) * (1 - 1e-6)
