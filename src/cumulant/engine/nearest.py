"""Runs the solver on a `RatioSum` until the targets are met or the limits are proved too tight."""

import math
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from cumulant.engine.distances import RatioSum
from cumulant.engine.minimum import RESIDUAL
from cumulant.engine.newton import TOLERANCE, Iterate, descend
from cumulant.engine.solution import Solution
from cumulant.engine.starts import approach, is_finite, rough
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import EPSILON, Floats, Mask
lazy from cumulant.engine.spread.sums import Spread, over, varied
lazy from cumulant.shards.base import added

# With no limit on either side, targets that need a ratio beyond this count as impossible.
LARGEST_RATIO = 1e6
# Newton's steps can stall at the kinks of many limits. These leaks lead there by easier problems.
LEAKS = 10.0 ** -np.arange(1, 15)

type Ratios = RatioSum | Spread


class TooTight(Exception):
    """Along some direction the targets `need` a score above the most that the limits allow.

    That is `up − down`: from the rows that score above 0, held at their upper limits, and the
    others, held at their lower ones.
    """

    def __init__(self, need: float, up: float, down: float) -> None:
        self.need, self.up, self.down = need, up, down

    @property
    def upper(self) -> float:
        """The least multiple of the upper limits that this proof leaves open."""
        return (self.need + self.down) / self.up if self.up > 0 else math.inf

    @property
    def lower(self) -> float:
        """The greatest multiple of the lower limits that this proof leaves open."""
        return (self.up - self.need) / self.down if self.down > 0 else -math.inf


class Nearest:
    """Features and targets made ready once, to be solved for any base, distance and limits."""

    def __init__(self, features: Features, terms: Terms, implied: Mask | None = None) -> None:
        self.terms = terms
        self.all_features, self.origin, self.unit = features.standardised(terms.targets.nearest(0))
        self.all_targets = targets = terms.targets.in_frame(self.origin, self.unit)
        self.solved = np.arange(features.columns) if implied is None else np.flatnonzero(~implied)
        self.features = self.all_features
        if implied is not None:
            self.features, targets = self.features.select(self.solved), targets.select(self.solved)
        self.targets = Targets(
            np.append(targets.lower, 1), np.append(targets.upper, 1), np.append(targets.softness, 0)
        )
        self.rounding = np.append(8 * EPSILON * abs(self.origin / self.unit)[self.solved], 0)

    def minimum(self, partition: Ratios, start: Floats | None = None) -> Any:
        """The masses that meet the targets. Raises `TooTight` or `NotConverged`."""
        if (found := self._settled(partition, self._first(partition, start), 100)) is not None:
            return found
        theta = np.zeros(len(self.rounding))
        for leak in LEAKS:
            eased = varied(partition, partial(replace, leak=leak))
            if is_finite(point := eased.at(theta)):
                theta = approach(
                    eased, self.targets, self.rounding, point, 50, TOLERANCE
                ).point.theta
            if (found := self._settled(partition, partition.at(theta), 8)) is not None:
                return found
        raise NotConverged(
            "the targets could be neither met nor proved impossible in double precision. Bounds "
            "at the very edge of what is possible are the usual cause: widen them a little"
        )

    def _settled(self, partition: Ratios, point: Any, steps: int) -> Any:
        """The minimum, or None if so many `steps` from `point` neither reach nor refute it."""
        if not is_finite(point):
            return None
        best, idle, last = None, 0, math.inf
        for iterate in islice(descend(partition, self.targets, self.rounding, point), steps):
            miss = _miss(iterate)
            if miss == 0 or (iterate.decrement <= TOLERANCE and miss <= RESIDUAL):
                return iterate.point
            if iterate.decrement > min(last / 3, 10):
                self._check_possible(iterate)
            last = iterate.decrement
            if best is None or miss < 0.8 * _miss(best):
                best, idle = iterate, 0
            elif (idle := idle + 1) >= 4 and _miss(best) <= RESIDUAL:
                break
        if best is not None and _miss(best) <= RESIDUAL:
            return best.point
        self._check_possible(iterate)
        return None

    def solution(self, point: Any, mean: Floats | None = None) -> Solution:
        """`point` in the user's units. Its `relative_entropy` is not worked out.

        A point over shards has no masses, so it needs the `mean` of all the features.
        """
        mass = point.mass if mean is None else np.empty(0)
        theta = np.zeros(len(self.unit))
        theta[self.solved] = point.theta[:-1]
        mean = self.all_features.all_totals(mass) if mean is None else mean
        multipliers = theta / self.unit
        return Solution(
            self.terms,
            multipliers,
            mean * self.unit + self.origin,
            misses=(mean - self.all_targets.nearest(mean)) * self.unit,
            gap=self.targets.gap(point.theta, point.mean),
            log_partition=float(multipliers @ self.origin - point.theta[-1]),
            relative_entropy=math.nan,
            probabilities=mass,
            log_probabilities=None,
            emptied=0,
        )

    def start(self, solution: Solution) -> Floats:
        """The solver's multipliers for a `solution` whose solved ones are finite."""
        theta = solution.theta[self.solved]
        intercept = theta @ self.origin[self.solved] - solution.log_partition
        return np.append(theta * self.unit[self.solved], intercept)

    def _check_possible(self, iterate: Iterate[Any]) -> None:
        """Raise if the multipliers, or the way that they are heading, prove the limits tight."""
        proofs = []
        for guess in (iterate.point.theta, iterate.move.step):
            direction = guess * (self.targets.hard & np.isfinite(self.targets.pressed(guess)))
            proof = _score(iterate.point.partition, direction, self.targets.least_score(direction))
            noise = abs(direction) @ iterate.curvature.slack / 2
            if proof.need - proof.up + proof.down > noise + 1e-13 * (proof.up + abs(proof.down)):
                proofs.append(proof)
        if proofs:
            raise max(proofs, key=lambda proof: (proof.upper, -proof.lower))

    def _from_sample(self, partition: RatioSum) -> Floats | None:
        """The solution on a sample of the rows, if there are many."""
        rows = partition.features.rows
        count = max(rows // 32, 200 * len(self.rounding))
        if rows < max(8 * count, 50_000):
            return None
        sample = partition.sampled(np.sort(np.random.default_rng(0).integers(rows, size=count)))
        if (theta := self.rough(sample)) is None:
            return None
        # The sample misleads if it missed rows that would dominate the sum.
        return theta if partition.features.all_scores(theta[:-1]).max() + theta[-1] < 8 else None

    def rough(self, sample: RatioSum) -> Floats | None:
        """The solution to within the error of sampling, if a few steps reach it."""
        return rough(sample, self.targets, self.rounding, sample.at(np.zeros(len(self.rounding))))

    def _first(self, partition: Ratios, start: Floats | None) -> Any:
        zeros = np.zeros(len(self.rounding))
        if isinstance(partition, RatioSum):
            start = self._from_sample(partition) if start is None else start
            return partition.at(zeros if start is None else start)
        point = partition.start(zeros if start is None else start)
        return point if start is None or abs(point.mean[-1] - 1) < 0.5 else partition.start(zeros)


def _miss(iterate: Iterate[Any]) -> float:
    """The worst residual that rounding does not explain, as a share of its feature's size."""
    curvature = iterate.curvature
    return float(((abs(iterate.gradient) - curvature.slack) / curvature.scale).max(initial=0))


def _score(partition: Ratios, direction: Floats, need: float) -> TooTight:
    # On an open side no row may score, and the intercept can see to that.
    shift = over(partition, partial(_shift, direction), max)[1]
    up, down = over(partition, partial(_stretch, direction, shift), added)
    return TooTight(float(need + shift - direction[-1]), float(up), float(down))


def _open_sides(rows: RatioSum) -> tuple[bool, bool]:
    return np.min(rows.limits.lower) == -np.inf, np.max(rows.limits.upper) == np.inf


def _shift(direction: Floats, rows: RatioSum) -> tuple[float, float]:
    """How far out the rows are on the one open side, and the intercept that makes up for it."""
    below, above = _open_sides(rows)
    if below == above:
        return 0.0, direction[-1]
    side = 1 if above else -1
    scores = rows.features.all_scores(side * direction[:-1])
    top = float(scores.max(where=rows.base > 0, initial=-side * direction[-1]))
    return top, -side * top


def _stretch(direction: Floats, shift: float, rows: RatioSum) -> tuple[float, float]:
    (lower, upper), (below, above) = rows.limits, _open_sides(rows)
    if below and above:
        lower, upper = -LARGEST_RATIO, LARGEST_RATIO
    elif below or above:
        lower, upper = 0.0 if below else lower, 0.0 if above else upper
    scores = rows.features.all_scores(direction[:-1])
    scores += shift
    scores *= rows.base
    up = (np.maximum(scores, 0) * upper).sum()
    return up, -(np.minimum(scores, 0, out=scores) * lower).sum()
