"""Sums of k^(−s) for s > 1, by the Euler–Maclaurin formula (DLMF 25.2.9).

They take `excess` = s − 1, which holds more digits than s near the pole.
"""

import math
from functools import cache

import numpy as np

from cumulant.numerics.elementwise import Reals, padded, polynomial
from cumulant.numerics.gammas import BERNOULLI

_FIRST = 16.0
_LOGS = np.log(np.arange(2, _FIRST))
_UNDERFLOW = 1100.0


def log_moments(excess: Reals) -> tuple[Reals, Reals, Reals]:
    """ζ(s) − 1, −ζ′(s) and ζ″(s): the sums from k = 2 of k^(−s) times 1, ln k and (ln k)²."""
    s, log = np.minimum(excess + 1, _UNDERFLOW), math.log(_FIRST)
    terms, last = np.exp(-padded(s) * _LOGS), _FIRST**-s
    value, slope, bend = (polynomial(s, each) for each in _corrections())
    pole = _FIRST / excess
    value, slope, bend = value + pole, slope - pole / excess, bend + 2 * pole / excess / excess
    return (
        terms.sum(-1) + last * value,
        terms @ _LOGS + last * (log * value - slope),
        terms @ _LOGS**2 + last * (log * (log * value - 2 * slope) + bend),
    )


def split(excess: Reals, x: Reals) -> tuple[Reals, Reals]:
    """The sums of k^(−s) up to the whole number x, and beyond it."""
    s, k = np.minimum(excess + 1, _UNDERFLOW), np.arange(1, _FIRST)
    terms, early = k ** -padded(s), k <= padded(x)
    start = np.maximum(x + 1, _FIRST)
    near, far = (first**-s * _correction(s, first) for first in (_FIRST, start))
    between = -(_FIRST**-excess) * np.expm1(-excess * np.log(start / _FIRST)) / excess
    below = (terms * early).sum(-1) + between + (near - far)
    return below, (terms * ~early).sum(-1) + start**-excess / excess + far


def _correction(s: Reals, first: Reals) -> Reals:
    """What the sum from `first` has above the integral, in units of its first term."""
    total, rising = 0.5, s / first
    for n, bernoulli in reversed(BERNOULLI.items()):
        total = total + rising * (bernoulli / math.factorial(n))
        rising = rising * (s + n - 1) / first * (s + n) / first
    return total


@cache
def _corrections() -> list[list[float]]:
    """`_correction` at `_FIRST` as a polynomial in s, and two derivatives."""
    correction = _correction(np.polynomial.Polynomial([0.0, 1.0]), _FIRST)
    return [correction.deriv(order).coef[::-1].tolist() for order in range(3)]
