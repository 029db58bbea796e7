"""Newton's method on a function known only by its values, whatever the units of its arguments.

Differences are taken along a basis that follows the principal axes of the curvature. The length of
each axis comes from the function's own response, never from the size of the point.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cumulant.numerics.arrays import EPSILON, Floats

type Height = Callable[[Floats], float]
"""The value at a point; −inf outside the domain."""

# Central differences on the points ±1, ±2, ... (Fornberg 1988), by their reach.
_SLOPE = {1: [1 / 2], 4: [4 / 5, -1 / 5, 4 / 105, -1 / 280]}
_BEND = {1: [1.0], 3: [3 / 2, -3 / 20, 1 / 90], 4: [8 / 5, -1 / 5, 8 / 315, -1 / 560]}


@dataclass(frozen=True, eq=False)
class Top:
    """Where a climb ended. The rows of `axes` are steps over which the function bends a little."""

    point: Floats
    value: float
    axes: Floats


@dataclass(frozen=True, eq=False)
class Peak:
    """A strict local maximum, the inverse of minus its Hessian, and the gain of the last step."""

    point: Floats
    axes: Floats
    covariance: Floats
    gain: float


def tolerance(value: float) -> float:
    """The difference below which two heights count as equal."""
    return 1e-12 * (1 + abs(value))


def climb(height: Height, point: Floats) -> Top:
    """Go uphill until nothing more is gained, which may be at a peak, an edge or a plateau."""
    value, bend = height(point), 1e-6
    axes = np.diag(np.where(point == 0, 1.0, point) * 1e-3)
    for _ in range(80):
        axes = np.array([_sized(height, point, axis, bend * (1 + abs(value))) for axis in axes])
        slope, curvature = _differences(height, point, axes, 1)
        if not np.isfinite(curvature).all():
            break
        sizes, turn = np.linalg.eigh(curvature)
        axes, slope = turn.T @ axes, turn.T @ slope
        step = slope / np.maximum(abs(sizes), EPSILON * abs(value) + 1e-300)
        if slope @ step < tolerance(value) / 100:
            break
        point = _along(height, point, step @ axes)
        previous, value = value, height(point)
        if value - previous < tolerance(value) / 100:
            bend /= 1000
            if bend < 1e-13:
                break
    return Top(point, value, axes)


def polish(height: Height, top: Top) -> Peak | None:
    """The smooth peak at `top`, to nearly full precision; None if there is no such peak."""
    point, axes = top.point, top.axes
    peak = None
    for _ in range(6):
        axes = np.array([_sharpest(height, point, axis) for axis in axes])
        slope, curvature = _differences(height, point, axes, 4)
        if not np.isfinite(curvature).all():
            return None
        sizes, turn = np.linalg.eigh(curvature)
        if not sizes[0] > 1e3 * EPSILON * abs(top.value):
            return None
        step = np.linalg.solve(curvature, slope)
        point = point + step @ axes
        # Cancellation inside the function can lift `top` a little above the true peak.
        if not height(point) >= top.value - tolerance(top.value) - 1e-4 * sizes[0]:
            return None
        # Only axes that are nearly principal give the least curvature without cancellation.
        bends = np.sqrt(np.diag(curvature))
        upright = np.linalg.eigvalsh(curvature / np.outer(bends, bends))[0] > 0.1
        movement = np.max((abs(step @ axes) - np.spacing(abs(point))) / abs(axes).max(0))
        if upright and movement < 1e-3:
            peak = Peak(
                point, axes, axes.T @ np.linalg.solve(curvature, axes), float(slope @ step) / 2
            )
            if movement < 1e-9:
                break
        axes = axes if upright else turn.T @ axes
    return peak


def jacobian(function: Callable[[Floats], Floats], point: Floats, axes: Floats) -> Floats:
    """The derivatives of a vector at a batch of peaks, by differences along their `axes`."""
    slopes = [
        sum(
            weight * (function(point + j * axis) - function(point - j * axis))
            for j, weight in enumerate(_SLOPE[4], 1)
        )
        for axis in np.moveaxis(axes, -2, 0)
    ]
    return np.linalg.solve(axes, np.stack(slopes, axis=-2)).mT


def _rises(height: Height, point: Floats, step: Floats, reach: int) -> tuple[Floats, Floats]:
    """The changes of height 1 to `reach` steps ahead, and behind."""
    base = height(point)
    ahead, behind = (
        np.array([height(point + sign * j * step) - base for j in range(1, reach + 1)])
        for sign in (1, -1)
    )
    return ahead, behind


def _differences(height: Height, point: Floats, axes: Floats, reach: int) -> tuple[Floats, Floats]:
    """The gradient and minus the Hessian, in units of the `axes`."""
    rises = np.array([_rises(height, point, axis, reach) for axis in axes])
    slope = (rises[:, 0] - rises[:, 1]) @ _SLOPE[reach]
    curvature = np.diag(-rises.sum(1) @ _BEND[reach])
    for i, j in itertools.combinations(range(len(axes)), 2):
        between = -np.add(*_rises(height, point, (axes[i] + axes[j]) / 2, reach)) @ _BEND[reach]
        curvature[i, j] = curvature[j, i] = 2 * between - (curvature[i, i] + curvature[j, j]) / 2
    return slope, curvature


def _sized(height: Height, point: Floats, axis: Floats, wanted: float) -> Floats:
    """The multiple of `axis` over which the second difference is about `wanted`."""
    short, long = 0.0, np.inf
    length = 1.0
    for attempt in range(40):
        bend = abs(np.add(*_rises(height, point, length * axis, 1))[0])
        if wanted / 30 <= bend <= wanted * 30:
            return length * axis
        short, long = (length, long) if bend < wanted else (short, length)
        if long < 4 * short:
            return short / 8 * axis
        if short and long < np.inf:
            length = np.sqrt(short) * np.sqrt(long)
        else:
            limit = 10.0 ** (attempt + 2)
            length *= np.clip(np.sqrt(wanted / bend), 1 / limit, limit)
        if not 0 < length < np.inf:
            break
    return axis


def _sharpest(height: Height, point: Floats, axis: Floats) -> Floats:
    """The multiple of `axis` where differences of order 6 and 8 agree best; 0 if none do."""
    base = abs(height(point))
    axis = _sized(height, point, axis, 3e-3 * (1 + base))
    best, least = 0 * axis, 1e-3
    for _ in range(40):
        # Steps on the grid of float64 are taken exactly, however large the point.
        grain = 2 * np.spacing(abs(point) + 4 * abs(axis))
        axis = np.round(axis / grain) * grain
        sums = -np.add(*_rises(height, point, axis, 4))
        bend = np.dot(sums, _BEND[4])
        error = (abs(bend - sums[:3] @ _BEND[3]) + 100 * EPSILON * base) / abs(bend)
        if error < least:
            best, least = axis, error
        elif best.any() or bend == 0:
            break
        if error < 1e-10:
            break
        axis = axis / 2
    return best


def _along(height: Height, point: Floats, step: Floats) -> Floats:
    """A higher point at some power of 2 times `step`, or else `point`."""
    value = height(point)
    for _ in range(60):
        if height(point + step) > value:
            while height(point + 2 * step) > height(point + step):
                step = 2 * step
            return point + step
        step = step / 2
    return point
