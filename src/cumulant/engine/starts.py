"""A few Newton steps on an easier problem, which show the solver where to start."""

import math
from itertools import islice

import numpy as np

from cumulant.engine.newton import Iterate, descend
from cumulant.engine.partition import Partition, Point
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import Floats, Integers


def approach[P: Point](
    partition: Partition[P], targets: Targets, rounding: Floats, point: P, steps: int, enough: float
) -> Iterate[P]:
    """The first iterate with a decrement below `enough`, or else the last of so many `steps`."""
    for iterate in islice(descend(partition, targets, rounding, point), steps):
        if iterate.decrement < enough:
            break
    return iterate


def rough[P: Point](
    sample: Partition[P], targets: Targets, rounding: Floats, first: P, enough: float = 0.02
) -> Floats | None:
    """The solution to within the error of sampling, if a few steps from `first` reach it."""
    if not is_finite(first):
        return None
    iterate = approach(sample, targets, rounding, first, 8, enough)
    return iterate.point.theta + iterate.move.step if iterate.decrement < enough else None


def is_finite(point: Point) -> bool:
    """Whether the solver can start there."""
    return math.isfinite(point.value + point.mean.sum())


def spaced(size: int, count: int) -> Integers:
    """`count` of `size` places, one at random from each of equal runs."""
    stride = size // count
    return np.arange(count) * stride + np.random.default_rng(0).integers(stride, size=count)
