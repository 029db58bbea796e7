"""The negative binomial's r by maximum likelihood, with the mean at the sample's mean.

The score for r is the mean of ψ(r + x) − ψ(r) − ln(1 + mean / r). It is written here as the
difference of two positive terms of order 1 / r², which keeps its digits near the Poisson limit.
"""

from collections.abc import Callable

import numpy as np

from cumulant.errors import NotConverged
from cumulant.families.failures import insist
from cumulant.families.sampling import Sample
from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals, falling_root
from cumulant.numerics.gammas import digamma_gap_drop, trigamma_gap
from cumulant.numerics.quadrature import integral


def estimate(counts: Sample, what: str) -> Reals:
    """The one root of the score, which exists if the variance of `what` exceeds its mean."""
    mean = _mean(counts)
    variance = _average(counts, lambda x, mean: [(x - mean) ** 2], mean)[0]
    insist(mean > 0, "every value is 0, so the mean falls to 0")
    insist(
        variance > mean * (1 + 1e-13),
        f"the variance of {what} is not above the mean, so r rises without bound towards Poisson",
    )
    t = np.log(mean * mean / (variance - mean))
    low, high, root = (np.full(np.shape(t), value) for value in (-np.inf, np.inf, np.nan))
    for _ in range(200):
        rise, fall, rise_slope, fall_slope = _score(counts, mean, r := np.exp(t))
        low, high = np.where(rise > fall, t, low), np.where(rise > fall, high, t)
        step = np.log(rise / fall) / (r * (rise_slope / rise - fall_slope / fall))
        arrived = (abs(step) < 1e-9) | (abs(rise / fall - 1) < 1e-15)
        found = np.where(arrived, np.exp(t + step), np.where(high - low < 1e-13, r, np.nan))
        root = np.where(np.isnan(root), found, root)
        if not np.isnan(root).any():
            return root[()]
        t = t + np.copysign(np.fmin(abs(step), 3), rise - fall)
        t = np.where(
            np.isnan(root), np.where((low < t) & (t < high), t, (low + high) / 2), np.log(r)
        )
    raise NotConverged("the likelihood equation for r could not be solved in float64")


def estimate_given(counts: Sample, p: Reals) -> tuple[Reals, Reals]:
    """r and n times its variance for a known p, from mean(ψ(r + x) − ψ(r)) = −ln p."""
    mean = _mean(counts)
    insist(mean > 0, "every value is 0, so r falls to 0")

    def terms(x: Reals, r: Reals) -> list[Reals]:
        bend = x / (r + x) / r + (trigamma_gap(r) - trigamma_gap(r + x))
        return [np.log1p(x / r) + digamma_gap_drop(r, x), bend]

    def equation(log_r: Reals) -> tuple[Reals, Reals]:
        rise, bend = _average(counts, terms, r := np.exp(log_r))
        return np.log(rise / -np.log(p)), -r * bend / rise

    r = np.exp(falling_root(equation, -300.0, 300.0, np.log(mean / -np.log(p))))
    return r, 1 / _average(counts, terms, r)[1]


def variance_of_r(counts: Sample, r: Reals) -> Reals:
    """n times it, from the observed information, in which r and the mean are orthogonal."""
    *_, rise_slope, fall_slope = _score(counts, _mean(counts), r)
    return 1 / (rise_slope - fall_slope)


def _average(counts: Sample, terms: Callable[..., list[Reals]], *values: Reals) -> Reals:
    """A vector of counts says of r only what its total does."""
    if counts.family.support.ndim:
        return counts.average(lambda x, *rest: terms(x.sum(-1), *rest), *values)
    return counts.average(terms, *values)


def _mean(counts: Sample) -> Reals:
    return _average(counts, lambda x: [x])[0]


def _score(counts: Sample, mean: Reals, r: Reals) -> Reals:
    """The score's two terms, and minus their derivatives."""

    def bend(z: Reals) -> Reals:
        return -trigamma_gap(z * (1 + 1e-20j)).imag / (1e-20 * z)

    def terms(x: Reals, mean: Reals, r: Reals) -> list[Reals]:
        drop = trigamma_gap(r) - trigamma_gap(r + x)
        if (near := (x > 0) & (x < r / 1e3)).any():
            drop[near] = integral(bend, np.broadcast_to(r, x.shape)[near], x[near])
        fall = log_divergence(r + x, r + mean, x - mean)
        drop *= x > 0
        return [digamma_gap_drop(r, x), fall, drop, ((x - mean) / (r + mean)) ** 2 / (r + x)]

    return _average(counts, terms, mean, r)
