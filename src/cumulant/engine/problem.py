"""Maximum entropy over rows, in the user's units and words: the front ends' door to the engine."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy

import numpy as np

from cumulant import text
from cumulant.engine.boundary import Impossible
from cumulant.engine.minimum import Minimum, NotFinite, minimise
from cumulant.engine.partition import OneCase, RowSum, Tilt
from cumulant.engine.solution import Solution
from cumulant.engine.starts import approach
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import BadValue, Infeasible, NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask
from cumulant.numerics.pool import serial_blas
lazy from cumulant.engine.clash import Clash, find_clash
lazy from cumulant.engine.stiffness import is_stiff, minimise_stiff

type Reach = tuple[float, float] | None

_MOST_EASED = 1e7


def solve(
    features: Features,
    terms: Terms,
    prior: Floats | None = None,
    implied: Mask | None = None,
    setting: str = "",
) -> Solution:
    """The distribution over the rows of `features` nearest `prior` that meets the `terms`.

    Columns marked as `implied` follow from the others, so their multipliers are 0. `setting` is a
    sentence for the end of an `Infeasible` message.
    """
    with np.errstate(divide="ignore"):
        log_prior = None if prior is None else np.log(prior)
    return solve_from_logs(features, terms, log_prior, implied, setting)


def solve_from_logs(
    features: Features, terms: Terms, log_prior: Floats | None, implied: Mask | None, setting: str
) -> Solution:
    """`solve`, given the logarithm of the prior."""
    with serial_blas, np.errstate(all="ignore"):
        problem = Problem(features, terms, log_prior, implied)
        try:
            return problem.solution(_tempered(problem))
        except NotFinite:
            raise problem.bad_value() from None
        except Impossible as impossible:
            columns, reach, _ = problem.clash(impossible.direction)
            raise infeasible(terms, columns, reach, setting) from None


def _tempered(problem: Problem) -> Minimum:
    """The minimum. Where a steep prior defeats the solver, a milder one shows it where to start."""
    try:
        return problem.minimum()
    except NotConverged:
        if problem.log_base is None or np.ptp(problem.log_base) < 30:
            raise
    milder = copy(problem)
    milder.log_base = problem.log_base / 4
    return problem.minimum(4 * problem.in_user_units(_tempered(milder).point.theta))


def _eased(partition: RowSum, targets: Targets, rounding: Floats) -> Tilt:
    """A start from ever firmer soft targets, whose curvature never collapses as the rows' can."""
    span = np.ptp(partition.features.all_extremes(), axis=0)
    point = partition.at(np.zeros(len(span)))
    for share in 10.0 ** -np.arange(1, 7):
        soft = Targets(targets.lower, targets.upper, np.square(share * span))
        point = approach(partition, soft, rounding, point, 40, share).point
    return point


class Problem:
    """The rows that the prior allows and the columns that matter, moved and scaled."""

    def __init__(
        self,
        features: Features,
        terms: Terms,
        log_prior: Floats | None,
        implied: Mask | None,
        summing: Callable[[Features, Floats | None], RowSum] = OneCase,
    ) -> None:
        self.summing = summing
        self.terms, self.size, self.allowed = terms, features.rows, None
        if log_prior is not None and log_prior.min() == -np.inf:
            self.allowed = np.flatnonzero(log_prior > -np.inf)
            features, log_prior = features.take(self.allowed), log_prior[self.allowed]
        self.given, self.log_base = features, log_prior
        self.features, self.origin, self.unit = features.standardised(terms.targets.nearest(0.0))
        self.targets = terms.targets.in_frame(self.origin, self.unit)
        # Moving the origin loses nothing, but large values and targets were rounded before it.
        self.rounding = 8 * EPSILON * abs(self.origin / self.unit)
        if self.rounding.any():  # a feature that varies by more than that is not a constant
            least, most = self.features.block(slice(0, min(features.rows, 256))).extremes()
            span = most - least
            np.minimum(
                self.rounding, 1e-4 * span, out=self.rounding, where=span > 2 * self.rounding
            )
        self.solved = None if implied is None else np.flatnonzero(~implied)

    def minimum(self, multipliers: Floats | None = None) -> Minimum:
        """`multipliers`, in the user's units, are a place to start."""
        features, targets, rounding = self.features, self.targets, self.rounding
        if (solved := self.solved) is not None:
            features, targets = features.select(solved), targets.select(solved)
            rounding = rounding[solved]
        partition, start = self.summing(features, self.log_base), None
        if multipliers is not None:
            start = partition.at((multipliers * self.unit)[... if solved is None else solved])
        if not targets.softness.any():
            try:
                return minimise(partition, targets, rounding, start)
            except NotConverged:
                if partition.entries > _MOST_EASED:
                    raise
            return minimise(partition, targets, rounding, _eased(partition, targets, rounding))
        with suppress(NotConverged):
            if not is_stiff(minimum := minimise(partition, targets, rounding, start), targets):
                return minimum
        return minimise_stiff(partition, targets, rounding)

    def all_columns(self, values: Floats) -> Floats:
        return _scattered(values, self.solved, self.features.columns, 0)

    def in_user_units(self, theta: Floats) -> Floats:
        """Multipliers or a direction from the solver, for the features as they were given."""
        return self.all_columns(theta) / self.unit

    def solution(self, minimum: Minimum) -> Solution:
        point, targets = minimum.point, self.targets

        def all_rows(values: Floats, fill: float) -> Floats:
            on_allowed = _scattered(values, minimum.rows, self.features.rows, fill)
            return _scattered(on_allowed, self.allowed, self.size, fill)

        theta, value, divergence = minimum.figures()
        theta, mean = self.all_columns(theta), point.mean
        if self.solved is not None:
            mass = _scattered(point.mass, minimum.rows, self.features.rows, 0)
            mean = self.features.all_totals(mass)
        means = mean * self.unit + self.origin
        multipliers = theta / self.unit
        log_partition = value + float(multipliers @ self.origin)
        directions = [*map(self.in_user_units, minimum.directions)]
        multipliers, log_partition = at_limit(
            multipliers, log_partition, directions, self.terms.targets
        )
        logs = None
        if point.least < 1e-300:
            logs = point.partition.features.all_scores(point.theta) - point.value
            logs += 0 if point.partition.log_base is None else point.partition.log_base
        uniform = math.log(self.size) if self.log_base is None else 0
        return Solution(
            self.terms,
            multipliers,
            means,
            misses=(mean - targets.nearest(mean)) * self.unit,
            gap=targets.gap(theta, mean),
            log_partition=log_partition,
            relative_entropy=divergence + uniform,
            probabilities=all_rows(point.mass, 0),
            log_probabilities=None if logs is None else all_rows(logs, -np.inf),
            emptied=self.features.rows - len(point.mass),
        )

    def bad_value(self) -> BadValue:
        """The error for the first NaN or infinity, or else for the value that overflowed."""
        column = np.argmax(abs(self.given.all_extremes()).max(axis=0), keepdims=True)
        values = self.given.select(column).all_scores(np.ones(1))
        row = int(np.argmax(abs(values)))
        return BadValue(
            f"the feature of {self.terms.subject(column[0])}",
            "of a size like its other values" if np.isfinite(values[row]) else "finite",
            text.number(values[row]),
            (row if self.allowed is None else int(self.allowed[row]),),
        )

    def clash(self, proof: Floats) -> Clash:
        """A smallest set of columns that clash, with the last one's range in the user's units."""
        found = find_clash(self.features, self.targets, self.rounding, self.all_columns(proof))
        if found.reach is None:
            return found
        last = found.columns[-1]
        ends = np.array(found.reach) * self.unit[last] + self.origin[last]
        ends[abs(ends) <= 8 * EPSILON * abs(self.origin[last])] = 0  # what moving the origin left
        ends *= self.terms.factors[last]
        return found._replace(reach=(float(ends[0]), float(ends[1])))


def at_limit(
    multipliers: Floats, log_partition: float, directions: Sequence[Floats], targets: Targets
) -> tuple[Floats, float]:
    """Both after going without end along the `directions`, the first fastest."""
    for direction in reversed(directions):
        multipliers = np.where(direction == 0, multipliers, direction * np.inf)
        limits = targets.pressed(direction)
        if abs(growth := direction @ limits) > 1e-9 * (abs(direction) @ abs(limits)):
            log_partition = math.copysign(math.inf, growth)
    return multipliers, log_partition


def infeasible(
    terms: Terms, columns: Integers, reach: Reach, setting: str, digits: int = 12
) -> Infeasible:
    """The error for `columns` that clash."""
    if reach is not None and terms.statement(columns[-1]).endswith(
        tuple(f" {text.number(end, digits)}" for end in reach)
    ):
        digits = 17  # or the target would seem to be in range
    statements = [terms.statement(column, max(digits, 12)) for column in columns]
    sentences = [f"{text.listing(statements)} cannot hold together."]
    if len(columns) == 1:
        sentences = [f"{statements[0]} cannot hold."]
    if reach is not None:
        least, most = (text.number(end, digits) for end in reach)
        values = f"be {least}" if least == most else f"range from {least} to {most}"
        others = statements[0] if len(columns) == 2 else "the others"
        given = f"Given {others}, " if len(columns) > 1 else ""
        sentences.append(f"{given}{terms.subject(columns[-1])} can only {values}.")
    return Infeasible(" ".join([*sentences, setting]).strip(), statements, reach)


def _scattered(values: Floats, places: Integers | None, size: int, fill: float) -> Floats:
    """`values` at `places` among `size` entries. No `places` means all of them."""
    if places is None:
        return values
    scattered = np.full(size, float(fill))
    scattered[places] = values
    return scattered
