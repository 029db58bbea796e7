"""Soft targets that conflict by so many of their sd that θ·f has no digits left.

Their multipliers are then a huge *pull*, which gives one score to every row that has mass, plus a
moderate rest. The pull's scores go into the base measure, with those ties made exact, and its
penalty into the targets. That leaves the same problem in the rest alone. The pull is found from
much softer targets, which are stiffened in stages.
"""

import math

import numpy as np

from cumulant.engine.boundary import Impossible
from cumulant.engine.minimum import UNDECIDED, Minimum, Pulled, minimise
from cumulant.engine.partition import RowSum, Tilt
from cumulant.engine.regression import Regression
from cumulant.engine.targets import Targets
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Mask

# The factor between stages, and so about the size of the scores that each one solves for.
STAGE = 1e3


def is_stiff(minimum: Minimum, targets: Targets) -> bool:
    """Whether soft targets have made the scores too large to keep ten digits."""
    theta = minimum.point.theta
    if (targets.softness * theta) @ theta < 1:
        return False
    return bool(abs(theta) @ _reach(minimum.point, targets) > 1e5)


def minimise_stiff(partition: RowSum, targets: Targets, rounding: Floats) -> Minimum:
    """`minimise`, with the huge part of the multipliers kept apart."""
    features, soft = partition.features, ~targets.hard
    reach = abs(features.all_extremes() - targets.nearest(0.0)).max(axis=0)
    stiffest = (2 * np.log(reach[soft]) - np.log(targets.softness[soft])).max(initial=0)
    stage = math.ceil(max(stiffest / math.log(STAGE), 1)) - 1
    base = np.zeros(features.rows) if partition.log_base is None else partition.log_base
    pull, lift, rows = np.zeros(features.columns), np.zeros(features.rows), np.arange(features.rows)
    theta = np.zeros(features.columns)
    while True:
        # A limit takes part in the pull only while it binds, and is then far from its kink.
        if (released := ~targets.equal & (theta * pull < 0)).any():
            lift -= features.all_scores(pull * released)
            pull[released] = 0
        softness = targets.softness * STAGE ** (stage / 2) * STAGE ** (stage / 2)
        limits = np.where(pull == 0, [targets.lower, targets.upper], targets.pressed(pull))
        lower, upper = limits - softness * pull
        lifted = partition.take(rows, base + lift)
        try:
            minimum = minimise(lifted, Targets(lower, upper, softness), rounding)
        except Impossible:
            if pull.any():  # the first stage met the hard targets, so this proves nothing
                raise NotConverged(UNDECIDED) from None
            raise
        theta = pull + minimum.point.theta
        if (~targets.equal & (theta * pull < 0)).any():
            continue
        if minimum.rows is not None and not pull.any():
            inner = minimise_stiff(partition.restricted(minimum.rows), targets, rounding)
            return inner.within(minimum.rows, minimum.directions)
        held = rows if minimum.rows is None else minimum.rows
        if not stage:
            point = minimum.point
            parts = point.partition, point.theta, point.value, point.mean, point.mass, point.least
            return minimum._replace(point=Pulled(*parts, pull, lift[held]))
        lasting = np.isin(rows, held[minimum.point.mass > 1e-12])
        large = abs(theta) * np.where(soft, _reach(minimum.point, targets), reach) > 30
        scores = lift + features.all_scores(np.where(large, minimum.point.theta, -pull))
        rest, left = _explained(features, scores, lasting, large)
        noise = 1e-13 * (STAGE + (abs(minimum.point.theta) + abs(rest)) @ reach)
        pull = STAGE * (theta - rest) * (large & (abs(theta - rest) * reach > noise))
        lift = STAGE * left * (abs(left) > noise + 10 * abs(left[lasting]).max())
        stage -= 1


def _reach(point: Tilt, targets: Targets) -> Floats:
    """How far each feature lies from its target, where the mass is."""
    return np.sqrt(abs(point.diagonal())) + abs(point.mean - targets.nearest(point.mean))


def _explained(
    features: Features, scores: Floats, rows: Mask, columns: Mask
) -> tuple[Floats, Floats]:
    """Small multipliers of the `columns` that give the `rows` their scores, and what they leave."""
    if not columns.any():
        return np.zeros(features.columns), 0 * scores
    chosen = features.take(np.flatnonzero(rows)).select(np.flatnonzero(columns))
    mass = np.full(chosen.rows, 1 / chosen.rows)
    regression = Regression(chosen, mass, chosen.all_totals(mass), np.zeros(chosen.columns))
    slopes, left = np.zeros(features.columns), scores
    for _ in range(2):  # the second fit removes the rounding of the first
        slopes[columns] += regression.fit(left[rows])[0]
        left = scores - features.all_scores(slopes)
    return slopes, left - left[rows].mean()
