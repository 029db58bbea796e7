"""Compiled sweeps of coordinate descent over one class's weights.

The features are compressed columns, and `chosen` lists those that may move. `mass` is each row's
curvature. Every move of a weight takes the intercept along, as if its column were centred.
"""

from typing import Any

from cumulant.numerics.compiled import kernel

type Array = Any

MOST_VISITS = 50
# Visiting a column costs as much as this many of its entries.
OVERHEAD = 10


@kernel
def moments(
    starts: Array, rows: Array, values: Array, chosen: Array, mass: Array, out: Array
) -> None:
    """The total and the total square of each chosen column under `mass`."""
    for place, column in enumerate(chosen):
        total = square = 0.0
        for entry in range(starts[column], starts[column + 1]):
            term = values[entry] * mass[rows[entry]]
            total += term
            square += term * values[entry]
        out[0, place], out[1, place] = total, square


@kernel
def add_scores(
    starts: Array, rows: Array, values: Array, chosen: Array, weights: Array, scores: Array
) -> None:
    """Add the chosen columns, times their `weights`, to `scores`."""
    for place, column in enumerate(chosen):
        weight = weights[place]
        if weight != 0:
            for entry in range(starts[column], starts[column + 1]):
                scores[rows[entry]] += weight * values[entry]


@kernel
def sweep(
    starts: Array,
    rows: Array,
    values: Array,
    chosen: Array,
    order: Array,
    mass: Array,
    pulls: Array,
    slopes: Array,
    totals: Array,
    means: Array,
    bends: Array,
    costs: Array,
    weights: Array,
    lowest: Array,
    highest: Array,
    shift: float,
    l1: float,
    l2: float,
    enough: float,
) -> tuple[float, float]:
    """Move each weight to its best value. Returns the intercept's move and the worst slope met.

    A weight's slope is its entry in `slopes` plus its column times `pulls + shift · mass`. Weights
    whose slope over their cost was above `enough` are visited again, for as much work as the first
    visits took.
    """
    worst, moved = 0.0, shift
    waiting, count, budget = order.copy(), len(order), 0.0
    for turn in range(MOST_VISITS):
        kept, work = 0, 0.0
        for place in waiting[:count]:
            first, last = starts[chosen[place]], starts[chosen[place] + 1]
            slope = slopes[place] + moved * totals[place]
            for entry in range(first, last):
                slope += values[entry] * pulls[rows[entry]]
            work += last - first + OVERHEAD
            old = weights[place]
            aim = bends[place] * old - slope
            new = (aim - min(max(aim, -l1), l1)) / (bends[place] + l2)
            new = min(max(new, lowest[place]), highest[place])
            change = new - old
            steepness = abs(change) * (bends[place] + l2) / costs[place]
            if turn == 0:
                worst = max(worst, steepness)
            if steepness > enough:
                waiting[kept] = place
                kept += 1
            if change != 0:
                weights[place] = new
                moved = moved - change * means[place]
                for entry in range(first, last):
                    pulls[rows[entry]] += change * values[entry] * mass[rows[entry]]
        count, budget = kept, work if turn == 0 else budget - work
        if not count or budget < 0:
            break
    return moved, worst
