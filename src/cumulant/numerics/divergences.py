"""Bregman divergences in forms that keep their digits when the two points are close.

Each takes `difference = y − centre` as well, which a caller often knows to more digits than the
subtraction would give.
"""

import math

import numpy as np

from cumulant.numerics.elementwise import Reals, padded, patched, polynomial

_ODD_RECIPROCALS = [1 / k for k in range(13, 1, -2)]
_FACTORIAL_RECIPROCALS = [1 / math.factorial(k) for k in range(12, 1, -1)]


def log_ratio(y: Reals, centre: Reals) -> Reals:
    """ln(y / centre), also where the ratio is near 1 or beyond float64."""
    ratio = y / centre
    logs = patched(np.log(ratio), (ratio < 1e-300) | (ratio > 1e300), _log_difference, y, centre)
    return patched(logs, abs(ratio - 1) < 0.5, lambda y, c: np.log1p((y - c) / c), y, centre)


def _log_difference(y: Reals, centre: Reals) -> Reals:
    return np.log(y) - np.log(centre)


def log1p_shortfall(u: Reals) -> Reals:
    """u − ln(1 + u), by the series of ln(1 + u) = 2 artanh(u / (2 + u)) where u is small."""

    def series(u: Reals) -> Reals:
        s = u / (2 + u)
        return s * (u - 2 * s * s * polynomial(s * s, _ODD_RECIPROCALS))

    return patched(u - np.log1p(u), abs(u) < 0.1, series, u)


def expm1_excess(t: Reals) -> Reals:
    """exp(t) − 1 − t."""

    def series(t: Reals) -> Reals:
        return t * t * polynomial(t, _FACTORIAL_RECIPROCALS)

    return patched(np.expm1(t) - t, abs(t) < 0.1, series, t)


def log_divergence(y: Reals, centre: Reals, difference: Reals) -> Reals:
    """The divergence of −ln: y/c − 1 − ln(y/c), after Itakura and Saito."""
    u = difference / centre
    return patched(u - _log_difference(y, centre), abs(u) < 0.9, log1p_shortfall, u)


def count_divergence(y: Reals, centre: Reals, difference: Reals, log_centre: Reals = None) -> Reals:
    """The divergence of y ln y: y ln(y/c) − (y − c). `log_centre` serves where c underflows.

    It is `bd0` in Loader (2000), Fast and accurate computation of binomial probabilities.
    """
    log_centre = np.log(centre) if log_centre is None else log_centre
    far = np.where(y == 0, 0.0, y * (np.log(y) - log_centre)) - difference
    close = abs(difference) < 0.9 * y
    return patched(far, close, lambda y, apart: y * log1p_shortfall(-apart / y), y, difference)


def is_largest(shares: Reals) -> Reals:
    """A mask of one largest entry along the last axis."""
    return np.arange(shares.shape[-1]) == padded(np.argmax(shares, axis=-1))


def others(values: Reals) -> Reals:
    """For each entry along the last axis, the sum of the other entries, without cancellation."""
    largest = is_largest(values)
    rest = np.where(largest, 0, values).sum(-1, keepdims=True)
    return np.where(largest, rest, values.sum(-1, keepdims=True) - values)


def log_shares(shares: Reals) -> Reals:
    """The logarithms of shares that sum to 1. A share near 1 takes its digits from the others."""
    return np.where(is_largest(shares), np.log1p(-others(shares)), np.log(shares))


def balanced(difference: Reals, centre: Reals) -> Reals:
    """A `difference` that sums to 0, with the entry at the largest `centre` found from the rest."""
    largest = is_largest(centre)
    return np.where(largest, -np.where(largest, 0, difference).sum(-1, keepdims=True), difference)


def log_rounding(x: Reals, y: Reals) -> Reals:
    """ln x − y, where y is ln x rounded. Close values share an anchor, and so its error."""
    fraction, exponent = np.frexp(x)
    anchor = np.round(fraction * 2**16) / 2**16
    coarse = np.log(anchor.astype(np.longdouble)) + exponent * np.log(np.longdouble(2))
    return (coarse - y).astype(np.float64) + np.log1p((fraction - anchor) / anchor)
