"""Directions in which the objective never rises.

Along one that falls without bound, the targets are impossible. Along one that levels off, they
lie on a face of what is possible, and every row below that face has probability 0. In a
conditional model the same direction is separation.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cumulant.engine.curvature import Curvature, Setting, curvature_at
from cumulant.engine.newton import Iterate
from cumulant.engine.partition import RowSum, Tilt
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask


class Impossible(Exception):
    """No row scores as much along `direction` as the targets ask for."""

    def __init__(self, direction: Floats) -> None:
        self.direction = direction


class Face(NamedTuple):
    """The only `rows` that can have mass, which are those that score most along `direction`."""

    direction: Floats
    rows: Integers


class Boundary:
    """Tests of one problem's targets against the edge of the means that its rows can reach."""

    def __init__(self, partition: RowSum, targets: Targets, rounding: Floats) -> None:
        self.partition, self.targets, self.rounding = partition, targets, rounding

    @cached_property
    def extremes(self) -> Floats:
        return self.partition.features.all_extremes()

    def check_possible(self, iterate: Iterate[Tilt]) -> None:
        """Raise if the multipliers have grown into a proof that the targets are impossible."""
        point, targets = iterate.point, self.targets
        if point.value - targets.least_score(point.theta) < self.partition.floor:
            direction = point.theta * targets.hard
            deficit = targets.least_score(direction) - self.partition.summit(direction)[0]
            if deficit > abs(direction) @ iterate.curvature.slack / 2:
                raise Impossible(direction)

    def column_face(self) -> Face | None:
        """The face where targets sit at an end of their own feature's range."""
        (least, most), targets = self.extremes, self.targets
        span = most - least
        for sign, limit, end in ((1, targets.lower, most), (-1, targets.upper, least)):
            beyond = np.where(targets.hard, sign * (limit - end), -np.inf)
            rounding = self.rounding + 8 * EPSILON * abs(end)
            if (excess := beyond - rounding - 1e-12 * np.maximum(span, abs(end))).max() > 0:
                raise Impossible(np.where(excess == excess.max(), float(sign), 0.0))
            if (pressed := (beyond >= -rounding / 4) & (span > rounding)).any():
                direction = np.divide(sign, span, out=np.zeros(len(span)), where=pressed)
                top, shortfall = self.partition.summit(direction)
                noise = abs(direction) @ rounding
                if top < targets.least_score(direction) - 1e-9 - noise:
                    raise Impossible(direction)
                return _face(direction, shortfall <= noise / 4)
        return None

    def face(self, iterate: Iterate[Tilt]) -> Face | None:
        """The face that holds the rows whose mass is not vanishing, if it is one."""
        mass, sizes = iterate.point.mass, set()
        for floor in (1e-9, 1e-14):
            lasting = mass > min(max(30 * iterate.decrement**2, floor), mass.max() / 100)
            if (size := int(lasting.sum())) < len(mass) and size not in sizes:
                sizes.add(size)
                if face := self._face_through(np.flatnonzero(lasting), iterate):
                    return face
        return None

    def _face_through(self, lasting: Integers, iterate: Iterate[Tilt]) -> Face | None:
        targets, theta = self.targets, iterate.point.theta
        span = self.extremes[1] - self.extremes[0]
        zeros = np.zeros(len(theta))
        even = self.partition.take(lasting, None)
        curvature = curvature_at(
            even, even.at(zeros), Setting(zeros, zeros, self.rounding, strained=True)
        )
        for guess in (iterate.move.step, theta):
            usable = targets.hard & (targets.equal | (theta != 0)) & (span > 0)
            while (direction := _level_part(guess, usable, span, curvature)).any():
                if not (wrong := ~targets.equal & (direction * theta < 0)).any():
                    break
                usable &= ~wrong
            else:
                continue
            top, shortfall = self.partition.summit(direction)
            rounding = abs(direction) @ (1e-12 * span + self.rounding)
            uneven = max(shortfall[lasting].max(), abs(top - targets.least_score(direction)))
            below = shortfall > rounding + 10 * uneven
            if uneven > 1e-9 + rounding or not below.any():
                continue
            # A row can hold `uneven / shortfall` of the mass. Among nearly dependent features that
            # is much, and then it must have been seen to lose it.
            unexplained = uneven - abs(direction) @ self.rounding
            if unexplained > 0 and np.count_nonzero(direction) == 1:  # no cancellation to blame
                continue
            proved = 1e10 * np.clip(uneven + EPSILON, None, np.maximum(unexplained, 1e-13))
            doubtful = iterate.point.mass[below & (shortfall < proved)]
            if not len(doubtful) or doubtful.sum() + iterate.decrement**2 <= 1e-10:
                return _face(direction, ~below)
        return None


def _face(direction: Floats, kept: Mask) -> Face | None:
    return None if kept.all() else Face(direction, np.flatnonzero(kept))


def _level_part(guess: Floats, usable: Mask, span: Floats, curvature: Curvature) -> Floats:
    """The part of `guess` that gives every row under `curvature` the same score, at size 1."""
    free = np.flatnonzero(usable)
    direction = guess * usable
    if not (size := abs(direction) @ span):
        return direction
    direction = direction / size
    for _ in range(12):
        step = curvature.solve(free, curvature.product(direction)[free]).step
        direction[free] += step
        if (size := abs(direction) @ span) < 1e-9:
            return np.zeros(len(guess))
        direction /= size
        if abs(step) @ span[free] < 1e-13:
            break
    direction[abs(direction) * span < 1e-11] = 0
    return direction
