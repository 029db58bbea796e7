"""The most likely coefficients of a conditional model: the front ends' door to the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cumulant.engine.boundary import Impossible
from cumulant.engine.cases import ManyCases
from cumulant.engine.estimability import (
    Exclusions,
    require_determined,
    require_identified,
    separated,
)
from cumulant.engine.minimum import NotFinite, minimise
from cumulant.engine.newton import TOLERANCE, descend
from cumulant.engine.outliers import dwarfed, require_no_outlier
from cumulant.engine.partition import Partition, Point, Tilt
from cumulant.engine.separation import separating_face
from cumulant.engine.starts import approach, rough, spaced
from cumulant.engine.targets import Targets
from cumulant.errors import InputError, NotConverged
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import serial_blas
from cumulant.numerics.segments import rows_of
from cumulant.storage.kinds import saved
lazy from cumulant.engine.spread.sums import over

_TRACE = 1e-300
# Up to this many coefficients, the active set finds an L1 solution unaided.
_FEW = 200
OVERFLOW = "the offsets or weights differ by more than a float can hold"
FAINT = (
    "the fit could not be proved in double precision, because the penalty is too faint for "
    "features of this size. Raise alpha, or set it to 0"
)
STUCK = (
    "the likelihood could be neither maximised nor proved to have no maximum in double precision. "
    "The usual causes are features that are nearly combinations of each other, and values that "
    "dwarf the rest of their column: mend those, or add a penalty"
)


@saved("conditional_penalty", "alpha", "l1_ratio")
class Penalty(NamedTuple):
    """`alpha · (l1_ratio · Σ|θ| + (1 − l1_ratio) · Σθ²/2)`."""

    alpha: float
    l1_ratio: float

    @classmethod
    def of(cls, alpha: object, l1_ratio: object) -> Penalty:
        strength, ratio = numbers.as_floats(alpha, "alpha"), numbers.as_floats(l1_ratio, "l1_ratio")
        if strength.ndim or ratio.ndim:
            raise InputError("alpha and l1_ratio must each be one number")
        numbers.require(
            strength, (strength >= 0) & (strength < np.inf), "alpha", "finite, 0 or more"
        )
        numbers.require(ratio, (ratio >= 0) & (ratio <= 1), "l1_ratio", "between 0 and 1")
        return cls(float(strength), float(ratio))

    @property
    def parts(self) -> tuple[float, float]:
        """The factors on Σ|θ| and on Σθ²/2."""
        return self.alpha * self.l1_ratio, self.alpha * (1 - self.l1_ratio)


def penalised(observed: Floats, l1: Floats | float, l2: Floats | float) -> Targets:
    """The limits that stand for a penalty of `l1·|θ| + l2·θ²/2` on the mean log-likelihood."""
    # A weak L1 penalty is within rounding of a hard limit, which would pass for separation.
    softness = np.zeros(len(observed)) + np.maximum(l2, _TRACE * np.sign(l1))
    return Targets(observed - l1, observed + l1, softness)


@dataclass(frozen=True, eq=False)
class Choices:
    """What was observed in `total` cases, counted by their weights.

    The `outcome` is the observed mass of each row, which adds up to its case's share. `names` are
    those of the features. These are `anchored` if they are 0 on every row that was chosen.
    """

    cases: ManyCases
    outcome: Floats
    total: float
    names: Sequence[str]
    anchored: bool = False

    @cached_property
    def observed(self) -> Floats:
        """The mean of the features over what was chosen."""
        if self.anchored:
            return np.zeros(len(self.names))
        return self.cases.fold(lambda block, rows: block.totals(self.outcome[rows]), np.add)

    def log_likelihood(self, point: Tilt) -> float:
        """Σ count · ln probability, over the rows."""
        offset = 0.0 if self.cases.log_base is None else self.outcome @ self.cases.log_base
        return min(self.total * float(point.theta @ self.observed + offset - point.value), 0.0)

    def entropy(self, point: Tilt) -> float:
        """The mean entropy of a case's probabilities."""
        offset = 0.0 if self.cases.log_base is None else point.mass @ self.cases.log_base
        return max(float(point.value - point.theta @ point.mean - offset), 0.0)

    def targets(self, l1: Floats | float, l2: Floats | float) -> Targets:
        """The limits that stand for a penalty of `l1·|θ| + l2·θ²/2` on the log-likelihood."""
        return penalised(self.observed, l1 / self.total, l2 / self.total)

    def sample(self) -> Choices | None:
        """Some of the cases, standing for all, if there are enough to make that worth while."""
        cases, size = self.cases, len(self.cases.shares)
        count = max(size // 24, 100 * len(self.names), 1024)
        if 6 * count > size:
            return None
        picked = spaced(size, count)
        rows = rows_of(cases.edges, picked)
        outcome = self.outcome[rows] / cases.shares[picked].sum()
        return Choices(cases.restricted(rows), outcome, self.total, self.names, self.anchored)


def most_likely(
    choices: Choices,
    l1: Floats | float = 0.0,
    l2: Floats | float = 0.0,
    rounding: Floats | float | None = 0.0,
) -> Tilt:
    """The minimum of `−log-likelihood + Σ l1·|θ| + Σ l2·θ²/2`.

    `rounding` is the error in each feature's values: less variation than that counts as none. It is
    None if the coefficients are known to be identified.
    Raises `Unidentified` or `Separated` if the minimum is not unique or not attained.
    """
    cases, zeros = choices.cases, np.zeros(len(choices.names))
    free = zeros + l1 + l2 == 0
    with serial_blas, np.errstate(all="ignore"):
        sample = choices.sample()
        few = sample.cases if sample else None
        if rounding is not None:
            require_identified(cases, few, free, zeros + rounding, choices.names)
        targets = choices.targets(l1, l2)
        start = warm_start(cases.at, targets, sample, l1, l2) if sample else None
        if not targets.smooth and len(zeros) > _FEW:
            start = _eased(cases, targets, start or cases.at(zeros))
        found = maximum_or_limit(choices, targets, start)
        if isinstance(found, Tilt):
            return found
        possible = np.isin(np.arange(cases.features.rows), found.rows, kind="table")
        left, extremes = Exclusions.of(cases, possible), cases.features.all_extremes()
        error = separated(left, extremes, found.directions, free, choices.names)
        error.possible = possible
        raise error


class Limit(NamedTuple):
    """The likelihood rises for ever along the `directions`, which leave only these `rows`."""

    rows: Integers
    directions: tuple[Floats, ...]


def maximum_or_limit(choices: Choices, targets: Targets, start: Tilt | None) -> Tilt | Limit:
    """The solution for cases that identify their coefficients, or the proof of separation."""
    cases, free = choices.cases, targets.hard
    try:
        try:
            point, rows, directions = minimise(cases, targets, np.zeros(len(free)), start)
        except NotConverged, Impossible, np.linalg.LinAlgError:
            raise NotConverged(STUCK if free.any() else FAINT) from None
        if rows is not None:
            # Beside an outlier, the differences between the other rows pass for ties.
            outlying = dwarfed(cases.features, cases.features.all_extremes())
            if np.array(directions)[:, outlying].any():
                raise NotConverged(STUCK)
            return Limit(rows, directions)
        if free.all() and point.least < 1e-10:
            require_determined(cases, point, choices.observed, choices.names)
    except NotFinite:
        raise InputError(OVERFLOW) from None
    except NotConverged:
        if face := separating_face(cases, choices.outcome, free):
            return Limit(face.rows, (face.direction,))
        require_no_outlier(cases.features, choices.names)
        raise
    return point


def settled[P: Point](
    cases: Partition[P],
    targets: Targets,
    point: P,
    diagnose: Callable[[Floats], None] | None = None,
) -> P:
    """Newton's steps to the end, for an A whose rows `minimise` cannot look at.

    `diagnose` is given any step that looks like one towards a separation, and raises if it is.
    """
    sought_at, last = 1.0, np.inf
    for iterate in descend(cases, targets, np.zeros(len(point.theta)), point):
        decrement, step = iterate.decrement, iterate.move.step
        ended = decrement <= TOLERANCE + iterate.noise or last / 2 <= decrement < 1e-8
        creeping = last / 30 < decrement < min(1e-3, sought_at / 10)
        last = decrement
        if not (ended or (creeping and diagnose)):
            continue
        # Towards a separation, each step moves some row's score by about 1.
        moved = over(cases, partial(_largest_move, iterate.point.theta, step), max)
        if ended and moved < (0.01 if decrement <= iterate.noise else 1e-7):
            return iterate.point
        if diagnose and moved > 0.01 and decrement < sought_at / 10:
            sought_at = decrement
            diagnose(step)
    raise NotConverged(STUCK)


def _largest_move(theta: Floats, step: Floats, cases: ManyCases) -> float:
    """Of any row's score. That of a row far below the others counts in proportion."""
    if (moves := cases.summit(step)[1]).max() >= 1e-7:
        moves /= 1 + cases.summit(theta)[1] / 100
    return float(moves.max())


def _eased(cases: ManyCases, targets: Targets, point: Tilt) -> Tilt:
    """A start near an L1 solution, by proximal steps with an ever weaker pull to the last one.

    Far from it, so many coefficients are free that the Hessian is singular, and Newton's step
    crosses 0 in some of them almost at once.
    """
    sizes, zeros = abs(cases.features.all_extremes()).max(axis=0), np.zeros(len(point.theta))
    for strength in np.geomspace(10, 1e-6, 11):
        pull = strength * sizes * (targets.upper - targets.lower) / 2
        if (pull <= targets.softness).all():
            break
        centre = pull * point.theta
        near = Targets(targets.lower + centre, targets.upper + centre, targets.softness + pull)
        point = approach(cases, near, zeros, point, 20, 1e-3 * min(strength, 0.1) ** 0.5).point
    return point


def gap(point: Point, targets: Targets) -> float:
    """The duality gap. A residual that rounding leaves is priced at no more than its multiplier.

    Under a very weak penalty, the penalty's own price for it would be far too high.
    """
    residuals = targets.gradient(point.theta, point.mean, point.theta)
    return min(float(abs(point.theta) @ abs(residuals)), targets.gap(point.theta, point.mean))


def warm_start[P: Point](
    at: Callable[[Floats], P],
    targets: Targets,
    sample: Choices,
    l1: Floats | float,
    l2: Floats | float,
) -> P | None:
    """The point `at` the sample's rough solution, unless all the cases fit that worse than 0."""
    zeros = np.zeros(len(sample.names))
    first = sample.cases.at(zeros)
    if (theta := rough(sample.cases, sample.targets(l1, l2), zeros, first, 0.05)) is None:
        return None
    point = at(theta)
    # The sample's A at 0 stands for that of all the cases, give or take its error.
    return point if point.value + targets.value(theta) < first.value + 0.1 else None
