"""The first panels of an axis: a few around a centre, and an arm towards each difficult end."""

import math
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.quadrature.axis import RANK, START, STOP, Axis, between

# Edges, in units of the expected spread from the centre. The first two bound the active part.
LADDER = np.array([4, 9, 20, 48, 120.0])
# Widths in u. Ranks are narrow at first, since each one that wakes multiplies the reach.
OUTWARD = np.cumsum([1, 1, 2, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96.0])
INWARD = np.cumsum([2, 4, 8, 12, 16, 24, 32, 48, 64, 96.0])
REMOTE = 8 * 2.0 ** np.arange(20)
# Squares are still floats up to exp(±FURTHEST).
FURTHEST = 340.0


@lru_cache(maxsize=64)
def laid_out(
    ends: tuple[float, float],
    discrete: bool,
    singular: Collection[float],
    guess: tuple[float, float] | None = None,
) -> Axis:
    """Panels for mass with the `guess`ed centre and spread. Functions may be infinite at the
    `singular` points.
    """
    lower, upper = ends[0], ends[1] + discrete
    centre, unit = guess or _first_guess(lower, upper)
    if discrete:
        centre, unit = round(centre), max(unit, 1)
    unit = max(unit, 1e-10 * abs(centre))
    steps = unit * (LADDER[:2] if math.isfinite(upper - lower) else LADDER)
    if discrete:  # sums turn into integrals only where x has no room for a half
        steps = np.unique(np.ceil([*steps, *(s for s in 4.0 ** np.arange(5, 21) if s > steps[-1])]))
    # An edge that is close to a singular point would leave a sliver, and a hard panel beside it.
    fixed = {lower, upper, *singular}
    marks = [centre, *(centre - steps), *(centre + steps)]
    marks = [x for x in marks if lower < x < upper and all(abs(x - y) > unit / 2 for y in fixed)]
    middles = [(a + b) / 2 for a, b in pairwise(sorted(fixed)) if {a, b} <= set(singular)]
    for end, side in zip((lower, upper), (-1, 1), strict=True):
        last = side * max(side * x for x in (centre, *marks, *singular))
        if math.isinf(end) and last in singular:
            marks.append(last + side * unit)
    edges = sorted({*fixed, *marks, *middles})
    runs = []
    for index, (start, stop) in enumerate(pairwise(edges)):
        if math.isinf(stop - start):
            side, last = (1, start) if stop == math.inf else (-1, stop)
            runs.append(_outward(centre, side, last))
        elif start in singular or stop in singular:
            side, end = (1, start) if start in singular else (-1, stop)
            runs.append(_inward(end, side, stop - start, arm=index + 2))
        else:
            side = 1 if start >= centre else -1
            rank = np.searchsorted(steps, min(abs(start - centre), abs(stop - centre)) + unit / 4)
            sleeps = math.isinf(ends[side > 0]) and rank >= 2
            sleeps = sleeps and all(side * (start - point) > 0 for point in singular)
            model = np.array([0, 0, 0, 0, side * sleeps, sleeps, 0], dtype=np.float64)
            runs.append(between(np.array([start, stop]), model, discrete))
    for side in (1, -1):
        _number_ranks(runs[::side], side)
    return Axis(np.hstack(runs), discrete)


def _first_guess(lower: float, upper: float) -> tuple[float, float]:
    if math.isfinite(upper - lower):
        return (lower + upper) / 2, (upper - lower) / 16
    centre = min(max(0, lower), upper)
    return centre, max(2, 1e-6 * abs(centre))


def _outward(centre: float, side: int, last: float) -> Floats:
    first = math.log(abs(last - centre))
    edges = [first, *(u for u in first + OUTWARD if u < FURTHEST - 8), FURTHEST]
    return _arm(centre, side, side, np.array(edges), FURTHEST + REMOTE, awake=0)[:, ::side]


def _inward(end: float, side: int, length: float, arm: int) -> Floats:
    first = math.log(length)
    # Nodes closer than 2^16 floats to the end would be too far from where they should be.
    last = max(math.log(2**16 * math.ulp(end)), -FURTHEST)
    last = min(last, first - 1)
    edges = [first, *(u for u in first - INWARD if u > last + 1), last]
    awake = min(len(edges) - 1, 6)
    return _arm(end, side, arm, np.array(edges), last - REMOTE, awake)[:, ::-side]


def _arm(anchor: float, side: int, arm: int, edges: Floats, remote: Floats, awake: int) -> Floats:
    """Panels in u, in the order in which they wake, each with its edges in the order of x."""
    near = between(edges, np.array([0, 0, anchor, side, arm, 0, 0]), False)
    far = between(
        np.append(edges[-1], remote), np.array([0, 0, anchor, side, arm, 0, edges[-1]]), False
    )
    panels = np.hstack([near, far])
    panels[RANK] = np.maximum(np.arange(1, panels.shape[1] + 1) - awake, 0)
    if side * (edges[1] - edges[0]) < 0:
        panels[[START, STOP]] = panels[[STOP, START]]
    return panels


def _number_ranks(runs: list[Floats], side: int) -> None:
    """Rank the sleeping runs of panels towards one infinite end, from the inside out."""
    before = 0
    for run in runs:
        if run[RANK - 1, 0] == side:
            run[RANK] += before
            before += 1
