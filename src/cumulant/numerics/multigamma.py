"""The multivariate gamma function Γ_d(k), less the leading terms that would cancel.

With g(k) = ln Γ_d(k) − d (k ln k − k), these are g, −g′ and g″, as in `gammas`. Each takes the
`excess` of k over the pole at (d − 1)/2, which keeps the digits of a k near that pole.
"""

import math

import numpy as np

from cumulant.numerics import gammas
from cumulant.numerics.divergences import count_divergence
from cumulant.numerics.elementwise import Reals, padded, settle
from cumulant.numerics.quadrature import bregman


def arguments(d: int, excess: Reals) -> Reals:
    """The arguments of the d gamma functions in the product, from the least up to k."""
    return padded(excess) + np.arange(d) / 2


def _terms(d: int, excess: Reals) -> tuple[Reals, Reals, Reals]:
    each = arguments(d, excess)
    return each, each[..., -1:], np.arange(d)[::-1] / 2


def stirling(d: int, excess: Reals) -> Reals:
    """ln Γ_d(k) − d (k ln k − k)."""
    each, k, below = _terms(d, excess)
    terms = gammas.stirling(each) + count_divergence(each, k, -below) - below * np.log(k)
    return terms.sum(-1) + d * (d - 1) / 4 * math.log(math.pi)


def digamma_gap(d: int, excess: Reals) -> Reals:
    """d ln k − ψ_d(k)."""
    each, _, below = _terms(d, excess)
    return (gammas.digamma_gap(each) + np.log1p(below / each)).sum(-1)


def trigamma_gap(d: int, excess: Reals) -> Reals:
    """ψ_d′(k) − d/k."""
    each, k, below = _terms(d, excess)
    return (gammas.trigamma_gap(each) + below / k / each).sum(-1)


def stirling_divergence(d: int, excess: Reals, centre: Reals, step: Reals) -> Reals:
    """The Bregman divergence of `stirling`, where `step` is `excess` − `centre`."""
    direct = stirling(d, excess) - stirling(d, centre) + digamma_gap(d, centre) * step
    near = bregman(lambda t: trigamma_gap(d, t), centre, step)
    return np.where(abs(step) < centre / 4, near, direct)


def invert_digamma_gap(d: int, gap: Reals) -> Reals:
    """The excess with this `digamma_gap`. That is convex, so Newton's method climbs from below."""
    floor = np.maximum(1 / (2 * gap), d * (d + 1) / (4 * gap) - (d - 1) / 2)
    return settle(lambda e: e + (digamma_gap(d, e) - gap) / trigamma_gap(d, e), floor)
