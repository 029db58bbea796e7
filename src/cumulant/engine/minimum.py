"""Runs the solver on a sum over rows until an answer, a limit or a contradiction is proved."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cumulant.engine.boundary import Boundary, Face, Impossible
from cumulant.engine.newton import TOLERANCE, Iterate, descend
from cumulant.engine.partition import OneCase, RowSum, Tilt
from cumulant.engine.raking import raked
from cumulant.engine.starts import is_finite, rough, spaced
from cumulant.engine.targets import Targets
from cumulant.errors import NotConverged
from cumulant.features.coded import Coded
from cumulant.numerics.arrays import Floats, Integers

# The share of a feature's size by which its mean may miss, where rounding stops the solver sooner.
RESIDUAL = 1e-9

UNDECIDED = (
    "the targets could be neither met nor proved impossible in double precision. Features that "
    "are nearly combinations of each other, such as many powers of x, are the usual cause: centre "
    "them or use an orthogonal basis"
)


class NotFinite(Exception):
    """Some feature is NaN or infinite."""


@dataclass(frozen=True, eq=False)
class Pulled(Tilt):
    """θ leaves out a huge `pull`, whose scores, less a constant, are a `lift` in the base."""

    pull: Floats
    lift: Floats


class Minimum(NamedTuple):
    """The minimum, which is on `rows` alone if the targets lie on a boundary.

    Then it is the limit of `θ + Σ τ·direction` as each τ grows, the first direction's fastest.
    """

    point: Tilt
    rows: Integers | None = None
    directions: tuple[Floats, ...] = ()

    def within(self, rows: Integers, directions: tuple[Floats, ...]) -> Minimum:
        """This minimum on the `rows` of a face, as one of the whole sum."""
        own = rows if self.rows is None else rows[self.rows]
        return self._replace(rows=own, directions=directions + self.directions)

    def figures(self) -> tuple[Floats, float, float]:
        """θ and A with any pull included, and the divergence from the base."""
        point = self.point
        divergence = float(point.theta @ point.mean) - point.value
        if not isinstance(point, Pulled):
            return point.theta, point.value, divergence
        lifted = float(point.mass @ point.lift)
        value = point.value + float(point.pull @ point.mean) - lifted
        return point.theta + point.pull, value, divergence + lifted


def minimise(
    partition: RowSum, targets: Targets, rounding: Floats, start: Tilt | None = None
) -> Minimum:
    """Raises `Impossible` with its proof if no distribution over the rows meets the targets."""
    boundary = Boundary(partition, targets, rounding)
    cold, start = start is None, start or _start(partition, targets, rounding)
    if not is_finite(start):
        raise NotFinite

    refuted: set[bytes] = set()

    def on(face: Face | None) -> Minimum | None:
        if face is None or face.rows.tobytes() in refuted:
            return None
        try:
            inner = minimise(partition.restricted(face.rows), targets, rounding)
        except Impossible, NotConverged:  # the targets are near this face, but not on it
            refuted.add(face.rows.tobytes())
            return None
        return inner.within(face.rows, (face.direction,))

    def hidden(point: Tilt) -> Minimum | None:
        """The face under rows whose base is too small to show it. Faces do not depend on that."""
        base = partition.log_base
        if point.least > 1e-16 or base is None or np.ptp(base) < 15 or not cold:
            return None
        with suppress(Impossible, NotConverged):
            even = minimise(partition.take(np.arange(len(base)), None), targets, rounding)
            if even.rows is not None and (limit := on(Face(even.directions[0], even.rows))):
                return limit._replace(directions=even.directions + limit.directions[1:])
        return None

    best, idle = None, 0
    closest, heavy = 1e-3, None
    columns_checked, face_sought_at = False, 1.0
    for count, iterate in enumerate(descend(partition, targets, rounding, start)):
        point, decrement = iterate.point, iterate.decrement
        # Were a row's mass vanishing, the decrement would be at least its square root.
        if decrement <= TOLERANCE and point.least > 1e-10 and _meets(iterate):
            return Minimum(point)
        if count:
            boundary.check_possible(iterate)
        settled = decrement <= TOLERANCE and _meets(iterate) and _moves_no_row(iterate)
        if settled and iterate.curvature.definite:
            return (hidden(point) if _grazes(iterate, targets) else None) or Minimum(point)
        if count > 20 and iterate.noise > 1e-7 and (targets.softness * point.theta**2).max() > 1e6:
            raise NotConverged(UNDECIDED)  # `stiffness` has the method for these
        slow = iterate.length > 1 or count >= 8 or decrement <= TOLERANCE
        if slow and not columns_checked:
            columns_checked = True
            if limit := on(boundary.column_face()):
                return limit
        if slow and decrement < min(1e-3, face_sought_at / 10):
            face_sought_at = decrement
            if limit := on(boundary.face(iterate)):
                return limit
        if settled:
            return hidden(point) or Minimum(point)
        if point.least < 1e-12 and decrement < closest:
            closest, heavy = decrement, point.mass > 1e-12
        if decrement < (0.8 * best.decrement if best else 1e-5) and _at_rounding_floor(iterate):
            best, idle = iterate, 0
        elif best and (idle := idle + 1) >= 4:
            break
    if best:
        limit = on(boundary.column_face()) or on(boundary.face(best)) or hidden(best.point)
        return limit or Minimum(best.point)
    if limit := on(boundary.column_face()):
        return limit
    # With all but 1e-13 of the mass on one row, a feature's size under that mass is no measure.
    span = np.ptp(boundary.extremes, axis=0)
    if (
        abs(iterate.gradient) <= 100 * rounding + 1e-20 * np.minimum(span, abs(start.mean))
    ).all() and iterate.point.mass.max() > 1 - 1e-13:
        return Minimum(iterate.point)
    if cold and heavy is not None:  # enormous values of tiny mass may have been in the way
        with suppress(Impossible):
            theta = minimise(
                partition.restricted(np.flatnonzero(heavy)), targets, rounding
            ).point.theta
            return minimise(partition, targets, rounding, partition.at(theta))
    raise NotConverged(UNDECIDED)


def _meets(iterate: Iterate[Tilt], share: float = RESIDUAL) -> bool:
    point, curvature, miss = iterate.point, iterate.curvature, abs(iterate.gradient)
    if not (miss <= share * curvature.scale + 2 * curvature.slack).all():
        return False
    if point.least > 1e-10:
        return True
    # An enormous value of tiny mass inflates a root mean square, but not the terms of the mean.
    size = point.terms + abs(point.theta) * curvature.softness + np.sqrt(curvature.softness)
    return bool((miss <= share * size + 2 * curvature.rounding).all())


def _grazes(iterate: Iterate[Tilt], targets: Targets) -> bool:
    """Whether a mean is at a limit that does not press on it."""
    mean = iterate.point.mean
    room = np.minimum(mean - targets.lower, targets.upper - mean)
    return bool(
        (~targets.equal & (iterate.point.theta == 0) & (room <= iterate.curvature.slack)).any()
    )


def _moves_no_row(iterate: Iterate[Tilt]) -> bool:
    """Whether the next step would leave even the least likely rows as they are."""
    summit = iterate.point.partition.summit
    change = summit(iterate.move.step)[1]
    if change.max() <= 1e-7:
        return True
    return bool((change <= 1e-7 + 1e-9 * summit(iterate.point.theta)[1]).all())


def _at_rounding_floor(iterate: Iterate[Tilt]) -> bool:
    # Nearly dependent features need huge multipliers, whose scores lose digits in any method.
    noise = min(iterate.noise, 1e-6) if iterate.curvature.strained else 0
    return _meets(iterate, RESIDUAL + noise)


def _start(partition: RowSum, targets: Targets, rounding: Floats) -> Tilt:
    """The solution on a table or a sample of the rows if there are many, and otherwise θ = 0."""
    features = partition.features
    rows, columns = features.rows, features.columns
    if isinstance(partition, OneCase) and targets.exact and isinstance(features, Coded):
        theta = raked(features, partition.log_base, targets.lower)
        if theta is not None:
            return partition.at(theta)
    zeros = np.zeros(columns)
    count = max(rows // 32, 200 * columns, 4096)
    if not isinstance(partition, OneCase) or 8 * count > rows:
        return partition.at(zeros)
    sample = partition.restricted(spaced(rows, count))
    if (theta := rough(sample, targets, rounding, sample.at(zeros))) is not None:
        point = partition.at(theta)
        # The sample misleads if it missed rows that dominate the whole sum.
        if point.value - sample.at(theta).value < np.log(rows // count) + 0.5:
            return point
    return partition.at(zeros)
