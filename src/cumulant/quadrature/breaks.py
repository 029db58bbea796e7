"""Finding the jump, kink or singularity that keeps a panel's rule from converging."""

import math
from collections.abc import Callable

import numpy as np

from cumulant.numerics.arrays import Floats, Integers

_STEPS = np.arange(65.0)
_GRADED = 8.0 ** -np.arange(1, 7)


def levelled(heights: Floats) -> Floats:
    """`heights` with a finite step down in place of each that is not finite."""
    finite = np.isfinite(heights)
    if finite.all():
        return heights
    known = heights[finite] if finite.any() else np.zeros(1)
    return np.where(finite, heights, known.min() - np.ptp(known) - 1)


def located(
    heights: Callable[[Integers, Floats], Floats], low: Floats, high: Floats, floors: Floats
) -> Floats:
    """A jump or kink of each of many functions between its `low` and `high`, or NaN for none.

    `heights` evaluates some of them, each on a row of places. Bends below `floors` do not count.
    """
    low, step = low.copy(), (high - low) / 32
    places, last = np.full(len(low), np.nan), np.zeros(len(low))
    which = np.arange(len(low))
    for _ in range(15):
        if not len(which):
            break
        t = low[which, None] + step[which, None] * _STEPS[:33]
        differences = abs(np.diff(heights(which, t), 4))
        low[which] += step[which] * differences.argmax(axis=1)
        step[which] /= 8
        peak = differences.max(axis=1)
        # A kink's differences shrink as the step does, and a smooth function's as its fourth power.
        broken = peak > last[which] / 500
        places[which] = np.where(broken, low[which] + 16 * step[which], np.nan)
        going = broken & ((peak > floors[which]) | (last[which] == 0))
        last[which], which = peak, which[going]
    return places


def cuts_at_break(
    height: Callable[[Floats], Floats], start: float, stop: float, discrete: bool
) -> list[float]:
    """Where to cut a panel so that `height` is smooth on the pieces. Empty if it already is."""
    width, low, high, last = stop - start, start, stop, 0.0
    for zoom in range(15):
        step = math.ceil((high - low) / 64) if discrete else (high - low) / 64
        # The fourth difference at an end needs points beyond it, which may be out of bounds.
        x = low + step * _STEPS
        inset = 1 if discrete else 2 * math.ulp(max(abs(start), abs(stop)))
        x = x[(x >= start + inset * (not discrete)) & (x <= stop - inset)]
        if len(x) < 8 or (discrete and step == 1) or step < 2 * math.ulp(x[-1]):
            break
        differences = abs(np.diff(levelled(height(x)), 4))
        peak = int(differences.argmax())
        # A kink's differences shrink as the step does, and a smooth function's as its fourth power.
        if zoom == 1 and differences[peak] <= last / 2000:
            return []
        last = differences[peak]
        low = start if peak == 0 and x[0] - start <= 2 * step else x[peak]
        high = stop if peak + 5 == len(x) and stop - x[-1] <= 2 * step else x[peak + 4]
    if discrete:
        return [low, high + 1]
    if min(low - start, stop - high) <= 1e-9 * width:
        return list(
            start + width * _GRADED if low - start < stop - high else stop - width * _GRADED
        )
    # The bracket is a hundred floats wide at most.
    x = np.unique(np.linspace(low, high, 257))
    heights = levelled(height(x))
    return [float(x[abs(np.diff(heights)).argmax() + 1])]
