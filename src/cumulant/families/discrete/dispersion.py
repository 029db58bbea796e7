"""The negative binomial's r by maximum likelihood, with the mean at the sample's mean.

The score for r is the mean of ψ(r + x) − ψ(r) − ln(1 + mean / r). It is written here as the
difference of two positive terms of order 1 / r², which keeps its digits near the Poisson limit.
"""

import math

import numpy as np

from cumulant.errors import NotConverged
from cumulant.families.failures import insist
from cumulant.families.summary import Sample
from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals
from cumulant.numerics.gammas import digamma_gap_drop, trigamma_gap
from cumulant.numerics.quadrature import integral


def estimate(counts: Sample, what: str) -> float:
    """The one root of the score, which exists if the variance of `what` exceeds its mean."""
    mean = counts.average(lambda x: [x])[0]
    variance = counts.average(lambda x: [(x - mean) ** 2])[0]
    insist(mean > 0, "every value is 0, so the mean falls to 0")
    insist(
        variance > mean * (1 + 1e-13),
        f"the variance of {what} is not above the mean, so r rises without bound towards Poisson",
    )
    t, low, high = math.log(mean * mean / (variance - mean)), -math.inf, math.inf
    for _ in range(200):
        rise, fall, rise_slope, fall_slope = _score(counts, mean, r := math.exp(t))
        low, high = (t, high) if rise > fall else (low, t)
        step = np.log(rise / fall) / (r * (rise_slope / rise - fall_slope / fall))
        if abs(step) < 1e-9 or abs(rise / fall - 1) < 1e-15:
            return math.exp(t + step)
        if high - low < 1e-13:
            return r
        t += math.copysign(np.fmin(abs(step), 3), rise - fall)
        t = t if low < t < high else (low + high) / 2
    raise NotConverged("the likelihood equation for r could not be solved in float64")


def variance_of_r(counts: Sample, r: float) -> float:
    """From the observed information, in which r and the mean are orthogonal."""
    *_, rise_slope, fall_slope = _score(counts, counts.average(lambda x: [x])[0], r)
    return float(1 / (counts.count * (rise_slope - fall_slope)))


def _score(counts: Sample, mean: float, r: float) -> Reals:
    """The score's two terms, and minus their derivatives."""

    def bend(z: Reals) -> Reals:
        return -trigamma_gap(z * (1 + 1e-20j)).imag / (1e-20 * z)

    def terms(x: Reals) -> list[Reals]:
        drop = np.where(x < r / 1e3, integral(bend, r, x), trigamma_gap(r) - trigamma_gap(r + x))
        fall = log_divergence(r + x, r + mean, x - mean)
        return [digamma_gap_drop(r, x), fall, drop, ((x - mean) / (r + mean)) ** 2 / (r + x)]

    return counts.average(terms)
