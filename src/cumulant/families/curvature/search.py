"""The highest of a function's peaks, searched for over the whole range of float64."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from cumulant.families.curvature.climbing import Height, Peak, Top, climb, polish, tolerance
from cumulant.numerics.arrays import Floats, Integers

_NEAR = 10 ** np.arange(-2, 2.01, 0.125)
_FAR = 10.0 ** np.r_[3:20, 20:301:10]
_ANY_SIZE = np.r_[0, _NEAR, _FAR, 1 / _FAR]
_MULTIPLES = np.r_[
    _NEAR, np.arange(0.125, 4, 0.125), 1 + 10.0 ** -np.r_[2:15], 1 - 10.0 ** -np.r_[2:15]
]

_PEAKS_PER_LINE = 6
_RESTARTS_PER_PARAMETER = 8


def highest(function: Callable[[tuple[float, ...]], float], start: Floats) -> Peak | Top:
    """Scan lines through the best point so far and climb their hills, until none is higher.

    Of equally high peaks, the nearest to `start` is returned. The result is a mere `Top` where the
    best point found is not a smooth peak.
    """
    remembered = cache(function)

    def height(point: Floats) -> float:
        return remembered(tuple(point.tolist()))

    rng = np.random.default_rng(0)
    tops = [climb(height, start)]
    best = tops[0]
    starts = [*_hills(height, start)]
    for attempt in range(12):
        tops += [climb(height, point) for point in starts]
        previous, best = best, max(tops, key=lambda top: top.value)
        if attempt and best.value - previous.value <= tolerance(best.value):
            break
        starts = [*_hills(height, best.point), *_scattered(height, best, rng)]

    floor = best.value - tolerance(best.value)
    tied = [_facing(height, top, start, floor) for top in tops if top.value >= floor]
    tied.sort(key=lambda top: math.dist(top.point, start))
    for top in tied[:4]:
        if peak := polish(height, top):
            return peak
    return tied[0]


def _hills(height: Height, centre: Floats) -> Iterator[Floats]:
    """High points on each axis through `centre`, and on the ray that scales all of it at once."""
    for unit in np.eye(len(centre)):
        yield from _on_line(height, centre * (1 - unit), unit, float(centre @ unit))
    if np.count_nonzero(centre) > 1:
        yield from _on_line(height, 0 * centre, centre, 1.0)


def _on_line(height: Height, origin: Floats, direction: Floats, here: float) -> list[Floats]:
    """The best local maxima along a line, and the nearest to `here`."""

    def heights(places: Floats) -> Floats:
        return np.array([*map(height, origin + places[:, None] * direction)])

    sizes = np.r_[_ANY_SIZE, abs(here) * _MULTIPLES]
    places = np.unique(np.r_[sizes, -sizes])
    places = places[np.isfinite(places)]
    nearby = places[abs(places) <= 4 * abs(here)]
    if len(_peaks(heights(nearby))) > 4:
        # The function oscillates, and the usual grid may have stepped over its best hill.
        places = np.union1d(places, here * np.linspace(-4, 4, 4001))
    values = heights(places)
    for _ in range(50):
        peaks = _peaks(values)
        by_height = peaks[np.argsort(-values[peaks], kind="stable")]
        by_distance = peaks[np.argsort(abs(places[peaks] - here))]
        peaks = np.union1d(by_height[:_PEAKS_PER_LINE], by_distance[:2])
        chosen = places[peaks]
        # Halving towards an edge of the domain shows any peak that is pressed against it.
        inside = np.isfinite(values)
        ordinary = (abs(places) < 1e100) & (abs(places) > 1e-100)
        split = (inside[:-1] != inside[1:]) & ordinary[:-1] & ordinary[1:]
        steep = abs(np.diff(values)) > 0.01 * (1 + abs(np.maximum(values[:-1], values[1:])))
        split[np.intersect1d(np.r_[peaks - 1, peaks], np.flatnonzero(steep))] = True
        added = _between(places[:-1][split], places[1:][split])
        known, (places, order) = len(places), np.unique(np.r_[places, added], return_index=True)
        values = np.r_[values, heights(added)][order]
        if len(places) == known:
            break
    return [origin + place * direction for place in chosen]


def _peaks(values: Floats) -> Integers:
    """The places of local maxima. A run of values that differ by rounding alone has at most one."""
    changes = np.diff(np.r_[-np.inf, values, -np.inf])
    noise = 1e-12 * (1 + abs(np.nan_to_num(np.r_[values, 0], neginf=0)))
    moves = np.flatnonzero(abs(changes) > noise)
    turns = (changes[moves[:-1]] > 0) & (changes[moves[1:]] < 0)
    runs = zip(moves[:-1][turns], moves[1:][turns], strict=True)
    return np.array([first + np.argmax(values[first:end]) for first, end in runs], dtype=np.intp)


def _between(low: Floats, high: Floats) -> Floats:
    """Midpoints, on the log scale where the ends differ in size."""
    geometric = np.sign(low) * np.sqrt(abs(low)) * np.sqrt(abs(high))
    wide = (abs(high - low) > np.minimum(abs(low), abs(high))) & (low != 0) & (high != 0)
    return np.where(wide, geometric, low / 2 + high / 2)


def _scattered(height: Height, top: Top, rng: np.random.Generator) -> Iterator[Floats]:
    """Starts around `top` for peaks that no line reaches, as when parameters must move together."""
    count = len(top.point)
    if count == 1:
        return iter(())
    # The axes change the height by about 1e-6, so this is how far one observation leaves in doubt.
    widths = 1e3 * abs(top.axes).max(0)

    def draw() -> Floats:
        scales = np.where(rng.random(count) < 0.5, widths, rng.choice(widths, count))
        shifted = top.point + scales * rng.normal(size=count) * 10 ** rng.uniform(-0.5, 1)
        scaled = top.point * 10 ** rng.normal(size=count) * rng.choice([1, 1, -1], count)
        return np.where(rng.random(count) < 0.7, shifted, scaled)

    wanted = _RESTARTS_PER_PARAMETER * min(count, 5)
    draws = (draw() for _ in range(50 * wanted))
    return itertools.islice((point for point in draws if height(point) > -np.inf), wanted)


def _facing(height: Height, top: Top, start: Floats, floor: float) -> Top:
    """`top` with the signs of `start`, wherever the sign makes no difference to the height."""
    for place in np.flatnonzero(np.sign(top.point) * np.sign(start) < 0):
        mirror = np.where(np.arange(len(start)) == place, -1.0, 1.0)
        if height(top.point * mirror) >= floor:
            top = Top(top.point * mirror, top.value, top.axes * mirror)
    return top
