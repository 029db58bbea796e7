"""Compiled passes over many angles, with a sine and cosine that vectorise."""

import math

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.numerics.compiled import kernel

# Taylor's series, highest power first. Their error is below 2e-17 up to π/2.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))

_MOST_TURNS = 16.0
"""Whole turns come off in plain arithmetic, whose error grows with their number."""


@kernel
def _half_angle(angle: float) -> tuple[float, float, bool]:
    """± the sine and cosine of half the `angle`, and whether it is out of range or NaN."""
    turns = np.rint(angle * (1 / math.tau))
    half = angle * 0.5 - turns * math.pi
    square, sine, cosine = half * half, 0.0, 0.0
    for k in range(len(_SINE)):
        sine = sine * square + _SINE[k]
        cosine = cosine * square + _COSINE[k]
    return sine * half, cosine, not abs(turns) <= _MOST_TURNS


@kernel
def circular_means(x: Floats, out: Floats) -> None:
    """Each row's means of sin and 1 − cos about its first angle; NaN if one is out of range."""
    for j in range(len(x)):
        row = x[j]
        pivot, sines, versines, refused = row[0], 0.0, 0.0, 0
        for i in range(len(row)):
            sine, cosine, outside = _half_angle(row[i] - pivot)
            sines += sine * cosine
            versines += sine * sine
            refused += outside
        out[0, j] = 2 * sines / len(row)
        out[1, j] = math.nan if refused else 2 * versines / len(row)


@kernel
def log_densities(x: Floats, mean: float, kappa: float, peak: float, out: Floats) -> bool:
    """Write peak − kappa (1 − cos(x − mean)), and tell whether all the angles were in range."""
    refused = 0
    for i in range(len(x)):
        sine, _, outside = _half_angle(x[i] - mean)
        out[i] = peak - 2 * kappa * sine * sine
        refused += outside
    return not refused
