"""From a proof that limits are too tight to the narrowest ones that work.

Limits that work are found by meeting the targets within them. Each failure comes with a proof that
rules out more than the limits tried, and often all that do not work (Dinkelbach, 1967). So the
search tries just beyond the last proof, and bisects where proofs gain little.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.distances import Limits, Linear, RatioSum
from cumulant.engine.nearest import Nearest, Ratios, TooTight
from cumulant.errors import NotConverged
from cumulant.numerics.arrays import Floats
lazy from cumulant.engine.spread.sums import over, varied

# How near the narrowest limits the answer is: on small problems, and where passes are dear.
FINE, COARSE = 1e-9, 3e-3
# Limits can seem to work while they are short by less than the solver's tolerance.
MARGIN = 5e-9
# Where both limits must give, the lower one gets this share of the most that it could ever be.
ROOM = 0.8


class Widening(NamedTuple):
    """Multiples of the limits that work: of the `upper` alone, the `lower` alone, and `both`."""

    upper: float | None
    lower: float | None
    both: tuple[float, float]

    @classmethod
    def covering(cls, parts: Iterable[Widening]) -> Widening:
        """Multiples that work for all of several problems."""
        uppers, lowers, pairs = zip(*parts, strict=True)
        return cls(
            None if None in uppers else max(uppers),
            None if None in lowers else min(lowers),
            (min(pair[0] for pair in pairs), max(pair[1] for pair in pairs)),
        )


class NeedsWidening(Exception):
    """The limits are too tight. The error for the user covers all groups, so it is made above."""

    def __init__(self, widening: Widening, setting: str = "") -> None:
        self.widening, self.setting = widening, setting


def widen(problem: Nearest, partition: Ratios, proof: TooTight) -> Widening:
    """The widening of limits that `proof` shows to be too tight for targets that are possible."""
    search = _Search(problem, partition, FINE if partition.entries < 1e5 else COARSE)
    floor, cap = _greatest(partition)
    upper = search.upper(1.0, proof.upper) if cap < np.inf else None
    lower = search.lower(1.0, proof.lower, capped=cap < np.inf) if floor > 0 else None
    if upper is not None:
        return Widening(upper, lower, (1.0, upper))
    if lower is not None:
        return Widening(upper, lower, (lower, 1.0))
    lower = ROOM * (_Search(problem, partition, 0.1).lower(math.inf, 1.0, capped=False) or 0.0)
    if (both := search.upper(lower, 1.0)) is None:
        raise NotConverged("the bounds are too tight, and no wider ones were found to work")
    return Widening(None, None, (lower, both))


def can_be_negative(problem: Nearest, partition: Ratios) -> bool:
    """Whether only upper limits hold the ratios, and the targets can be met without them."""
    if _greatest(partition)[0] > -math.inf:
        return False
    return _Search(problem, partition, FINE).attempt(1.0, math.inf) is True


def _greatest(partition: Ratios) -> Floats:
    """The greatest lower limit, and the greatest upper one."""
    return over(partition, _greatest_limits, lambda a, b: np.maximum(a, b))


def _greatest_limits(rows: RatioSum) -> Floats:
    return np.array([np.max(end) for end in rows.limits])


def _within(lower: float, upper: float, rows: RatioSum) -> RatioSum:
    # Whether limits can hold does not depend on the distance, and this one is the cheapest.
    limits = rows.limits.scaled(lower, 1 if upper == math.inf else upper)
    return replace(
        rows, distance=Linear(), limits=Limits(limits.lower) if upper == math.inf else limits
    )


def _multiple_needed(lower: float, theta: Floats, rows: RatioSum) -> float:
    mass = _within(lower, math.inf, rows).masses(theta)
    return float((mass / rows.base / rows.limits.upper).max())


class _Search:
    """Tries multiples of the lower and the upper limits."""

    def __init__(self, problem: Nearest, partition: Ratios, precision: float) -> None:
        self.problem, self.partition, self.precision = problem, partition, precision
        self.start: Any = None

    def attempt(self, lower: float, upper: float) -> bool | TooTight:
        try:
            partition = varied(self.partition, partial(_within, lower, upper))
            self.start = self.problem.minimum(partition, self.start).theta
        except TooTight as proof:
            return proof.with_traceback(None)
        except NotConverged:
            return False
        return True

    def upper(self, lower: float, ruled_out: float) -> float | None:
        if ruled_out == math.inf or self.attempt(lower, math.inf) is not True:
            return None
        works = over(self.partition, partial(_multiple_needed, lower, self.start), max)
        return self._edge(1, ruled_out, works, lambda s: (lower, s), lambda p: p.upper)

    def lower(self, upper: float, ruled_out: float, *, capped: bool) -> float | None:
        if ruled_out < 0 or (capped and self.attempt(0, upper) is not True):
            return None
        return self._edge(-1, min(ruled_out, 1), 0.0, lambda s: (s, upper), lambda p: p.lower)

    def _edge(
        self,
        side: int,
        fails: float,
        works: float,
        multiples: Callable[[float], tuple[float, float]],
        rules_out: Callable[[TooTight], float],
    ) -> float:
        """The multiple nearest to `fails`, on this `side` of it, that works."""
        hopeful = True
        while (width := side * (works - fails)) > 1.5 * (step := self.precision * max(fails, 1e-3)):
            trial = fails + side * (step if hopeful else width / 3)
            match self.attempt(*multiples(trial)):
                case True:
                    works, hopeful = trial, not hopeful
                case TooTight() as proof:
                    fails = trial * rules_out(proof)
                    hopeful = not hopeful or side * (fails - trial) > width / 4
                case False:
                    fails, hopeful = trial, False
        return side * max(side * works, side * fails) * (1 + side * MARGIN)
