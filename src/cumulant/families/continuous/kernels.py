"""Compiled passes over large samples of continuous families. Arrays must be contiguous.

A kernel that writes log densities to `out` returns whether every x was in its safe range.
"""

import math

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.numerics.compiled import kernel
from cumulant.numerics.elementwise import Reals

_RUN = 512
"""A product of this many mantissas, each from 1 to 2, cannot overflow."""

_FRACTION = 2**52 - 1
_ONE = 1023 << 52
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_TWO_TO_52 = int(np.float64(2**52).view(np.int64))
_LN_2 = math.log(2)
_EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_ARTANH = tuple(2 / n for n in range(19, 0, -2))


def log_moments(
    x: Floats, start: float = 0.0, slope: float = 1.0, p: int = 1
) -> tuple[Reals, Reals]:
    """The mean and ln(mean) − mean(ln) of (start + slope · x)^p, along the last axis.

    p is 1, 2 or −1. The second is not finite unless every base is a positive normal number.
    """
    out = np.empty((2, *x.shape[:-1]))
    _log_moments(x.reshape(-1, x.shape[-1]), start, slope, p, out.reshape(2, -1))
    return out[0], out[1]


def centred_sums(x: Floats) -> tuple[Reals, Reals, Reals]:
    """A centre c near the mean, Σ (x − c) and Σ (x − c)², along the last axis."""
    out = np.empty((3, *x.shape[:-1]))
    _centred_sums(x.reshape(-1, x.shape[-1]), out.reshape(3, -1))
    return out[0], out[1], out[2]


def unsigned_mean(x: Floats, p: int) -> Reals:
    """The mean of x^p along the last axis, where p is 1, 2 or −1. NaN if any x is below 0."""
    out = np.empty(x.shape[:-1])
    _unsigned_means(x.reshape(-1, x.shape[-1]), p, out.reshape(-1))
    return out[()]


def logs(x: Floats) -> Floats:
    """`np.log(x)`, in vector lanes."""
    out = np.empty(x.shape)
    return out if power(x.ravel(), out.ravel(), 1.0, 1, 1.0, 0.0, 0.0) else np.log(x)


@kernel
def _centred_sums(x: Floats, out: Floats) -> None:
    for j in range(len(x)):
        row = x[j]
        centre = row[:: len(row) // 8 + 1].mean()
        total = squares = 0.0
        for i in range(len(row)):
            apart = row[i] - centre
            total += apart
            squares += apart * apart
        out[0, j], out[1, j], out[2, j] = centre, total, squares


@kernel
def _unsigned_means(x: Floats, p: int, out: Floats) -> None:
    for j in range(len(x)):
        row, total, signs = x[j], 0.0, 0
        if p < 0:
            for i in range(len(row)):
                signs |= _bits(row[i])
                total += 1 / row[i]
        else:
            for i in range(len(row)):
                signs |= _bits(row[i])
                total += row[i] * (row[i] if p == 2 else 1.0)
        out[j] = total / len(row) if signs >= 0 else math.nan


@kernel
def _log_moments(x: Floats, start: float, slope: float, p: int, out: Floats) -> None:
    """It multiplies mantissas and adds exponents, and so takes one logarithm for a whole row."""
    n = x.shape[1]
    for j in range(len(x)):
        total, product, exponents, bad = 0.0, 1.0, 0, 0
        for first in range(0, n, _RUN):
            run = x[j, first : first + _RUN]
            part = 0.0
            for i in range(len(run)):
                value = start + slope * run[i]
                bits = _bits(value)
                bad |= (bits + (1 << 52)) | bits | (bits - (1 << 52))
                exponents += _exponent(bits)
                product *= _number(bits & _FRACTION | _ONE)
                part += value if p == 1 else value * value if p == 2 else 1 / value
            total += part
            exponents += _exponent(_bits(product)) - 1023
            product = _number(_bits(product) & _FRACTION | _ONE)
        bits = _bits(total / n)
        whole = (_exponent(bits) - 1023) * n - p * (exponents - 1023 * n)
        spread = _log(_number(bits & _FRACTION | _ONE)) + (whole * _LN_2 - p * _log(product)) / n
        out[0, j], out[1, j] = total / n, spread if bad >= 0 and total < math.inf else math.nan


@kernel
def power(x: Floats, out: Floats, unit: float, p: int, a: float, b: float, c: float) -> bool:
    """a ln r − b (r^p − 1) + c for r = unit · x, where p is 1, 2 or −1."""
    safe = True
    if p < 0:
        for i in range(len(x)):
            r = unit * x[i]
            safe &= _ordinary(r)
            out[i] = a * _log(r) - b * (1 / r - 1) + c
    else:
        for i in range(len(x)):
            r = unit * x[i]
            safe &= _ordinary(r)
            out[i] = a * _log(r) - b * (r * (r if p == 2 else 1.0) - 1) + c
    return safe


@kernel
def two_powers(x: Floats, out: Floats, a: float, sign: float, b: float, c: float) -> bool:
    """a ln x + b ln(1 + sign · x) + c."""
    safe = True
    for i in range(len(x)):
        other = 1 + sign * x[i]
        safe &= _ordinary(x[i]) & (other > 0)
        out[i] = a * _log(x[i]) + b * _log(other) + c
    return safe


@kernel
def peaked(x: Floats, out: Floats, centre: float, a: float, b: float, peak: float) -> bool:
    """peak − a |x − centre| − (b (x − centre))²."""
    safe = True
    for i in range(len(x)):
        apart = abs(x[i] - centre)
        out[i] = value = peak - a * apart - (b * apart) ** 2
        safe &= value > -math.inf
    return safe


@kernel
def log_normal(x: Floats, out: Floats, centre: float, unit: float, peak: float) -> bool:
    """peak − ln x − (unit (ln x − centre))² / 2."""
    safe = unit < 1e3
    for i in range(len(x)):
        safe &= _ordinary(x[i])
        y = _log(x[i])
        out[i] = peak - y - 0.5 * (unit * (y - centre)) ** 2
    return safe


@kernel
def logit_normal(x: Floats, out: Floats, centre: float, unit: float, peak: float) -> bool:
    """peak − ln(x (1 − x)) − (unit (logit x − centre))² / 2."""
    safe = unit < 1e3
    for i in range(len(x)):
        safe &= _ordinary(x[i]) & (x[i] < 1)
        up, down = _log(x[i]), _log(1 - x[i])
        out[i] = peak - up - down - 0.5 * (unit * (up - down - centre)) ** 2
    return safe


@kernel
def weibull(x: Floats, out: Floats, unit: float, k: float, c: float) -> bool:
    """(k − 1) ln r − r^k + c for r = unit · x."""
    safe = True
    for i in range(len(x)):
        r = unit * x[i]
        z = _log(r)
        safe &= _ordinary(r) & (abs(k * z) < 700)
        out[i] = (k - 1) * z - _exp(k * z) + c
    return safe


@kernel
def mean_exp(x: Floats, slope: float, centre: float) -> float:
    """The mean of exp(slope (x − centre)), or NaN if a term is near the ends of float64."""
    total, safe = 0.0, True
    for i in range(len(x)):
        t = slope * (x[i] - centre)
        safe &= abs(t) < 700
        total += _exp(t)
    return total / len(x) if safe else math.nan


@kernel
def _exp(t: float) -> float:
    """exp t for |t| below 700, to a relative error of |t| times the rounding unit."""
    whole = np.floor(t * (1 / _LN_2) + 0.5)
    rest, series = t - whole * _LN_2, 0.0
    for coefficient in _EXPONENTIAL:
        series = series * rest + coefficient
    return series * _number(_bits(whole + (2.0**52 + 1023)) << 52)


@kernel
def _ordinary(value: float) -> bool:
    return (value > 1e-150) & (value < 1e150)


@kernel
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@kernel
def _number(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@kernel
def _exponent(bits: int) -> int:
    return np.int64(np.uint64(bits) >> np.uint64(52))  # type: ignore[return-value]


@kernel
def _log(value: float) -> float:
    """ln of a positive normal number m · 2^e, with m from √½ to √2, by the series of artanh."""
    bits = _bits(value) + (_ONE - _ROOT_HALF)
    m = _number((bits & _FRACTION) + _ROOT_HALF)
    # AVX2 cannot convert 64-bit integers, so the exponent goes into the mantissa of 2^52. Passing
    # the difference through its bits keeps the compiler from reordering that subtraction.
    e = _number(_bits(_number(_exponent(bits) | _TWO_TO_52) - (2.0**52 + 1023)) & -2)
    s = (m - 1) / (m + 1)
    square, series = s * s, 0.0
    for coefficient in _ARTANH:
        series = series * square + coefficient
    return e * _LN_2 + s * series
