"""From a proof that limits are too tight to the narrowest ones that work.

Limits that work are found by meeting the targets within them. Each failure comes with a proof that
rules out more than the limits tried, and often all that do not work (Dinkelbach, 1967). So the
search tries just beyond the last proof, and bisects where proofs gain little.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cumulant.engine.distances import Limits, Linear, Masses, RatioSum
from cumulant.engine.nearest import Nearest, TooTight
from cumulant.errors import NotConverged
from cumulant.numerics.arrays import Floats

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


def widen(problem: Nearest, partition: RatioSum, proof: TooTight) -> Widening:
    """The widening of limits that `proof` shows to be too tight for targets that are possible."""
    search = _Search(problem, partition, FINE if partition.entries < 1e5 else COARSE)
    limits = partition.limits
    upper = search.upper(limits, proof.upper) if np.max(limits.upper) < np.inf else None
    lower = search.lower(limits, proof.lower) if np.max(limits.lower) > 0 else None
    if upper is not None:
        return Widening(upper, lower, (1.0, upper))
    if lower is not None:
        return Widening(upper, lower, (lower, 1.0))
    lower = ROOM * (_Search(problem, partition, 0.1).lower(Limits(limits.lower), 1.0) or 0.0)
    if (both := search.upper(limits.scaled(lower, 1), 1.0)) is None:
        raise NotConverged("the bounds are too tight, and no wider ones were found to work")
    return Widening(None, None, (lower, both))


class _Search:
    def __init__(self, problem: Nearest, partition: RatioSum, precision: float) -> None:
        # Whether limits can hold does not depend on the distance, and this one is the cheapest.
        self.problem, self.partition = problem, replace(partition, distance=Linear())
        self.precision = precision
        self.start: Floats | None = None

    def _attempt(self, limits: Limits) -> Masses | TooTight | None:
        try:
            point = self.problem.minimum(replace(self.partition, limits=limits), self.start)
        except TooTight as proof:
            return proof.with_traceback(None)
        except NotConverged:
            return None
        self.start = point.theta
        return point

    def upper(self, limits: Limits, ruled_out: float) -> float | None:
        if ruled_out == math.inf:
            return None
        if not isinstance(free := self._attempt(Limits(limits.lower)), Masses):
            return None
        works = float((free.mass / self.partition.base / limits.upper).max())
        return self._edge(ruled_out, works, lambda s: limits.scaled(1, s), lambda p: p.upper)

    def lower(self, limits: Limits, ruled_out: float) -> float | None:
        capped = np.max(limits.upper) < np.inf
        if ruled_out < 0 or (capped and not isinstance(self._attempt(limits.scaled(0, 1)), Masses)):
            return None
        return self._edge(min(ruled_out, 1), 0.0, lambda s: limits.scaled(s, 1), lambda p: p.lower)

    def _edge(
        self,
        fails: float,
        works: float,
        limits: Callable[[float], Limits],
        rules_out: Callable[[TooTight], float],
    ) -> float:
        """The multiple nearest to `fails` that works."""
        side = math.copysign(1, works - fails)
        hopeful = True
        while (width := side * (works - fails)) > 1.5 * (step := self.precision * max(fails, 1e-3)):
            trial = fails + side * (step if hopeful else width / 3)
            match self._attempt(limits(trial)):
                case Masses():
                    works, hopeful = trial, not hopeful
                case TooTight() as proof:
                    fails = trial * rules_out(proof)
                    hopeful = not hopeful or side * (fails - trial) > width / 4
                case None:
                    fails, hopeful = trial, False
        return works * (1 + side * MARGIN)
