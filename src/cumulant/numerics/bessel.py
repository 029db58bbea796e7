"""The modified Bessel function I_v(x) of one order v ≥ 0, at x ≥ 0, in forms that keep digits.

F(x) = Γ(v + 1) (2/x)^v I_v(x) is the mean of exp(x cos φ) over the sphere in 2v + 2 dimensions.
So ln F is a log-partition function, and its derivative is the ratio I_{v+1} / I_v.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from cumulant.numerics.elementwise import Reals, polynomial, settle
from cumulant.numerics.gammas import LOG_2PI, factorial_remainder
from cumulant.numerics.quadrature import bregman

_DEPTH = 52
_ASYMPTOTIC = 40.0


class Ratio(NamedTuple):
    """r = I_{v+1}(x) / I_v(x), with 1 − r, dr/dx and r/x, each to full relative accuracy."""

    value: Reals
    complement: Reals
    slope: Reals
    over_x: Reals


def ratio(order: float, x: Reals) -> Ratio:
    """The mean and variance of cos φ, and more: see `Ratio`."""
    d, slope = _fraction(order, x)
    over_x = 1 / (x + d)
    return Ratio(x * over_x, d * over_x, (d - x * slope) * over_x * over_x, over_x)


def invert_ratio(order: float, value: Reals, complement: Reals) -> Reals:
    """The x at which the ratio is `value`, where `complement` = 1 − `value` is above 0."""
    return _refined(order, value / complement, _interpolated(order, value))


def log_mean(order: float, x: Reals) -> Reals:
    """ln F(x), which is ln I₀(x) for order 0."""
    near = _is_near(order, x)
    return np.where(near, _series(order, x * near), _debye(order, x) + x)


def log_scaled_mean(order: float, x: Reals) -> Reals:
    """ln F(x) − x."""
    near = _is_near(order, x)
    return np.where(near, _series(order, x * near) - x, _debye(order, x))


def divergence(order: float, x: Reals, centre: Reals, step: Reals = None) -> Reals:
    """The Bregman divergence of ln F: the KL from concentration `centre` to x, at one mean.

    `step` is x − centre, where the caller knows it to more digits.
    """
    step = x - centre if step is None else step
    rise = log_scaled_mean(order, x) - log_scaled_mean(order, centre)
    near = bregman(lambda t: ratio(order, t).slope, centre, step)
    short = abs(step) < np.hypot(centre, order + 2) / 4
    return np.where(short, near, rise + ratio(order, centre).complement * step)


def _fraction(order: float, x: Reals) -> tuple[Reals, Reals]:
    """The d for which the ratio is x / (x + d), and dd/dx, from Perron's continued fraction.

    Gautschi and Slavik (1978), On the computation of modified Bessel function ratios.
    """
    x = x if np.ndim(x) else float(x)
    base, twice = 2 * float(order) + 2, 2 * x
    tail = slope = 0.0
    for k in range(_DEPTH, 0, -1):
        rest, top = base + k - tail, base + 2 * k - 1
        reciprocal = 1 / (rest + twice)
        factor = top * reciprocal
        tail, slope = factor * x, factor * reciprocal * (rest + x * slope)
    return base - tail, -slope


def _refined(order: float, odds: Reals, d: Reals) -> Reals:
    """Newton's method for x = odds · d(x), from a guess at d."""

    def improve(x: Reals) -> Reals:
        d, slope = _fraction(order, x)
        return odds * (d - x * slope) / (1 - odds * slope)

    return settle(improve, odds * d)


def _interpolated(order: float, value: Reals) -> Reals:
    """d at this `value` of the ratio, closely enough that one Newton step finishes it."""
    t = 4 * (value if np.ndim(value) else float(value)) - 2
    last = previous = 0.0
    for coefficient in _chebyshev(float(order)):
        last, previous = t * last - previous + coefficient, last
    return last - t / 2 * previous


@lru_cache(64)
def _chebyshev(order: float) -> list[float]:
    def exact(t: Reals) -> Reals:
        r, odds = (1 + t) / 2, (1 + t) / (1 - t)
        # Banerjee, Dhillon, Ghosh and Sra (2005) give the start.
        return _refined(order, odds, (2 * order + 2 - r * r) / (1 + r)) / odds

    return [*map(float, np.polynomial.chebyshev.chebinterpolate(exact, 64)[::-1])]


def _is_near(order: float, x: Reals) -> Reals:
    return (np.hypot(order, x) < _ASYMPTOTIC) | (x < 2 * math.sqrt(order + 1))


def _series(order: float, x: Reals) -> Reals:
    """DLMF 10.25.2."""
    square, total = x * x / 4, 0.0
    for k in range(60, 0, -1):
        total = (total + 1) * square / (k * (order + k))
    return np.log1p(total)


def _debye(order: float, x: Reals) -> Reals:
    """ln F − x by DLMF 10.41.3, in powers of 1 / √(v² + x²) so that it serves small orders too."""
    x = np.where(_is_near(order, x), _ASYMPTOTIC, x)
    radius = np.hypot(order, x)
    terms = [polynomial((order / radius) ** 2, u) for u in _debye_polynomials()]
    total = np.log(polynomial(1 / radius, terms)) - (LOG_2PI + np.log(radius)) / 2
    if not order:
        return total
    exponent = 2 * x / (radius + order + x) + np.log1p(x / (radius + order) * x / (2 * order))
    return total + factorial_remainder(np.float64(order)) - order * exponent


@cache
def _debye_polynomials() -> list[list[float]]:
    """U_k(p) / p^k as polynomials in p², the highest k and power first (DLMF 10.41.10)."""
    p = np.polynomial.Polynomial([0.0, 1.0])
    u, found = p**0, []
    for k in range(14):
        found.append(u.coef[k::2][::-1].tolist())
        u = p**2 * (1 - p**2) * u.deriv() / 2 + ((1 - 5 * p**2) * u).integ() / 8
    return found[::-1]
