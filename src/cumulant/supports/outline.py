"""Points that cover the bulk of a density, for plots and tables."""

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.supports.density import Density
from cumulant.supports.spaces import Line, axes_of

_LEVELS = np.array([0.001, 0.02, 0.5, 0.98, 0.999])
_DRAWS = 4000


def outline(density: Density, count: int) -> list[tuple[Floats, bool]]:
    """For each axis, up to `count` rising points, and whether they are spaced by a fixed ratio."""
    lines = axes_of(density.support)
    if len(lines) == 1:
        marks = density.quantile(_LEVELS)[:, None]
    else:
        marks = np.quantile(density.sample(_DRAWS, rng=0), _LEVELS, axis=0, method="inverted_cdf")
    return [_spaced(line, own, count) for line, own in zip(lines, marks.T.tolist(), strict=True)]


def _spaced(line: Line, marks: list[float], count: int) -> tuple[Floats, bool]:
    low, first, middle, last, high = marks
    wide = low > 0 and high > 60 * middle and not (line.discrete and high - low < count)
    if not wide:
        # Heavy tails would crowd the rest into a spike.
        room = last - first + 20 * line.discrete
        low, high = max(low, first - room), min(high, last + room)
        reach = (high - low) / 4 + line.discrete
        low = line.lower if low - line.lower <= reach else low
        high = line.upper if line.upper - high <= reach else high
    x = (np.geomspace if wide else np.linspace)(low, high, count)
    return np.unique(np.round(x) if line.discrete else x), wide
