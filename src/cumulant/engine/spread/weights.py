"""The masses nearest their base that meet some targets, over shards."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.distances import VANISHING, Entropy, Linear, RatioSum
from cumulant.engine.nearest import Nearest, TooTight
from cumulant.engine.problem import at_limit
from cumulant.engine.solution import Solution
from cumulant.engine.spread.sums import Spread, picked, pilot_share
from cumulant.engine.spread.witnesses import Edge, Witnesses, on_face
from cumulant.engine.terms import Terms
from cumulant.engine.widening import NeedsWidening, can_be_negative, widen
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.pool import serial_blas
from cumulant.shards.base import Shards, added


class Weighing(NamedTuple):
    """What a shard needs to work out its rows' masses. Rows off the `edges` have none."""

    origin: Floats
    unit: Floats
    solved: Integers | None
    edges: Sequence[Edge] = ()
    theta: Floats = np.empty(0)

    def on_face(self, rows: RatioSum) -> RatioSum | None:
        if not self.edges:
            return rows
        kept = np.flatnonzero(on_face(self.edges, rows.features))
        return rows.take(kept) if len(kept) else None

    def framed(self, rows: RatioSum) -> RatioSum:
        features = rows.features.moved(self.origin, self.unit)
        return replace(
            rows, features=features if self.solved is None else features.select(self.solved)
        )

    def mass(self, rows: RatioSum) -> Floats:
        if not self.edges:
            return self.framed(rows).masses(self.theta)
        mass = np.zeros(rows.features.rows)
        if len(kept := np.flatnonzero(on_face(self.edges, rows.features))):
            mass[kept] = self.framed(rows.take(kept)).masses(self.theta)
        return mass


class _Outcome(NamedTuple):
    mean: Floats
    rows: int
    vanishing: int


def nearest(
    shards: Shards[RatioSum],
    like: Features,
    count: int,
    terms: Terms,
    implied: Mask | None,
    setting: str,
    bounded: bool,
) -> tuple[Solution, Weighing]:
    """`shards` have `count` rows in all, with features `like` these and a base that adds up to 1.

    Raises `Infeasible`, or `NeedsWidening` if only the limits are in the way.
    """
    with serial_blas, np.errstate(all="ignore"):
        share = pilot_share(count, like.columns, like.width)
        pilot = RatioSum.joined(shards.gather(partial(_sampled, share)))
        problem = Nearest(pilot.features, terms, implied)
        weighing = Weighing(
            problem.origin, problem.unit, None if implied is None else problem.solved
        )
        witnesses, left = Witnesses(shards, pilot.features), count + 1
        start = problem.rough(weighing.framed(pilot))
        growth = count / pilot.features.rows
        while True:
            face = shards.map(weighing.on_face)
            whole = Spread(
                face.map(weighing.framed), growth * pilot.entries, growth * pilot.hessian_work
            )
            try:
                point = problem.minimum(whole, start)
            except (TooTight, NotConverged) as failure:
                possible = can_be_negative(problem, whole)
                edges = [] if possible else witnesses.face(terms, implied, setting)
                if isinstance(failure, TooTight) and bounded:
                    raise NeedsWidening(widen(problem, whole, failure)) from None
                if edges and not weighing.edges:
                    weighing, start = weighing._replace(edges=edges), None
                    continue
                raise NotConverged(str(failure)) from None
            weighing = weighing._replace(theta=point.theta)
            outcome = face.fold(partial(_outcome, weighing), added)
            if not outcome.vanishing or outcome.rows >= left:
                break
            # The rows that are losing their mass show which way the boundary would be.
            direction = np.zeros(like.columns)
            direction[problem.solved] = -point.theta[:-1]
            below = Edge(problem.origin, problem.unit, direction, point.theta[-1] + 8, -np.inf)
            witnesses.grow([*(edge._replace(top=np.inf) for edge in weighing.edges), below])
            if not (edges := witnesses.face(terms, implied, setting)):
                break
            weighing, left, start = weighing._replace(edges=edges), outcome.rows, None
        return _solution(problem, point, outcome, weighing, count, pilot, bounded), weighing


def _solution(
    problem: Nearest,
    point: Any,
    outcome: _Outcome,
    weighing: Weighing,
    count: int,
    pilot: RatioSum,
    bounded: bool,
) -> Solution:
    found = replace(problem.solution(point, outcome.mean), emptied=count - outcome.rows)
    if bounded or not isinstance(pilot.distance, Entropy):
        return found
    directions = [edge.direction / edge.unit for edge in weighing.edges]
    theta, log_partition = at_limit(
        found.theta, found.log_partition, directions, found.terms.targets
    )
    divergence = float(point.theta @ point.mean)
    return replace(found, theta=theta, log_partition=log_partition, relative_entropy=divergence)


def _sampled(share: float, rows: RatioSum) -> RatioSum:
    some = rows.take(picked(rows.features.rows, share))
    base = some.base * (rows.base.sum() / some.base.sum())
    return replace(some, features=some.features.joined([some.features]), base=base)


def _outcome(weighing: Weighing, rows: RatioSum) -> _Outcome:
    mass = weighing.framed(rows).masses(weighing.theta)
    mean = rows.features.moved(weighing.origin, weighing.unit).all_totals(mass)
    can_vanish = not isinstance(rows.distance, Linear) and not np.any(rows.limits.lower > 0)
    vanishing = np.count_nonzero(mass < VANISHING * rows.base) if can_vanish else 0
    return _Outcome(mean, len(mass), int(vanishing))
