"""Compiled passes over large samples of continuous families."""

import math

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.numerics.compiled import kernel

_RUN = 512
"""A product of this many mantissas, each from 1 to 2, cannot overflow."""

_FRACTION = 2**52 - 1
_ONE = 1023 << 52
_LN_2 = math.log(2)


@kernel
def centred_sums(x: Floats, centre: float) -> tuple[float, float]:
    """Σ (x − centre) and Σ (x − centre)²."""
    total = squares = 0.0
    for i in range(len(x)):
        apart = x[i] - centre
        total += apart
        squares += apart * apart
    return total, squares


@kernel
def gamma_moments(x: Floats) -> tuple[float, float]:
    """The mean and ln(mean) − mean(ln). It multiplies mantissas and adds exponents, so that it
    takes one logarithm per run. The spread is NaN unless every value is a positive normal number.
    """
    total = logs = 0.0
    exponents = bad = 0
    for start in range(0, len(x), _RUN):
        run = x[start : start + _RUN]
        part, product = 0.0, 1.0
        for i in range(len(run)):
            bits = np.float64(run[i]).view(np.int64)
            bad |= bits | (bits - (1 << 52))
            exponents += np.int64(np.uint64(bits) >> np.uint64(52))
            product *= np.int64(bits & _FRACTION | _ONE).view(np.float64)
            part += run[i]
        total += part
        product, exponent = math.frexp(product)
        exponents += exponent
        logs += math.log(product)
    mean = total / len(x)
    fraction, exponent = math.frexp(mean)
    whole = (exponent + 1023) * len(x) - exponents
    return mean, math.nan if bad < 0 else math.log(fraction) + (whole * _LN_2 - logs) / len(x)
