"""ln Γ and its derivatives, less the leading terms of Stirling's formula that would cancel.

With g(k) = ln Γ(k) − k ln k + k, these are g, −g′ and g″. Each moves k up by recurrence to where
the asymptotic series (DLMF 5.11.1) is exact in float64.
"""

import math
from functools import cache

import numpy as np

from cumulant.numerics.elementwise import Reals, every, polynomial, settle
from cumulant.numerics.quadrature import bregman, integral

LOG_2PI = math.log(2 * math.pi)

_SHIFT = 10
_TABLED = np.arange(1024.0)
BERNOULLI = {16: -3617 / 510, 14: 7 / 6, 12: -691 / 2730, 10: 5 / 66}
BERNOULLI |= {8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
_VALUE = [b / (n * (n - 1)) for n, b in BERNOULLI.items()]
_SLOPE = [b / n for n, b in BERNOULLI.items()]
_CURVATURE = [*BERNOULLI.values()]

# A rational least-squares fit of k · gap to `digamma_gap` in 60 digits, at Chebyshev points for
# gaps from 0 to 4. Its error is below rounding.
_NUMERATOR = (
    0.07357472544075479, 5.031532691853033, 92.24146996534071, 673.0414169951376,
    2334.5104262135255, 4301.131907271951, 4596.770991107643, 3069.5329146566814,
    1343.6341827492433, 391.0727500573077, 74.50536802849928, 8.639342365621523,
    0.5,
)  # fmt: skip
_DENOMINATOR = (
    0.07401278693558129, 5.37044521125514, 107.23211838765086, 863.9459991096799,
    3315.559472985335, 6693.437093279083, 7689.950356876929, 5407.760125418244,
    2458.676936902562, 736.2631106262463, 143.4733967021552, 16.945351397909672,
    1.0,
)  # fmt: skip


def stirling(k: Reals) -> Reals:
    """ln Γ(k) − k ln k + k."""
    low = np.minimum(k, _SHIFT)
    z = np.where(k < _SHIFT, k + _SHIFT, k)
    rising = math.prod((low + j) / z for j in range(1, _SHIFT))
    recurrence = (low + 1) * (np.log(z) - np.log(low)) - np.log(rising) - _SHIFT
    series = (LOG_2PI - np.log(z)) / 2 + polynomial(1 / (z * z), _VALUE) / z
    return series + np.where(k < _SHIFT, recurrence, 0.0)


def factorial_remainder(x: Reals) -> Reals:
    """ln x! − x ln x + x, for x ≥ 0."""
    places = np.asarray(x).astype(np.intp)
    if every(_TABLED.take(places, mode="clip") == x):
        return _remainders().take(places)
    return np.where(x == 0, 0.0, stirling(x) + np.log(x))


@cache
def _remainders() -> Reals:
    return np.r_[0.0, stirling(_TABLED[1:]) + np.log(_TABLED[1:])]


def log_gamma(k: Reals) -> Reals:
    """ln Γ(k)."""
    return stirling(k) + k * (np.log(k) - 1)


def _shift(k: Reals) -> int:
    """One number takes only the steps that it needs."""
    return _SHIFT - int(min(k, _SHIFT)) if type(k) is float and k > 0 else _SHIFT


def digamma_gap(k: Reals) -> Reals:
    """ln k − ψ(k)."""
    r = 1 / (k + (shift := _shift(k)))
    total = r * (0.5 + r * polynomial(r * r, _SLOPE))
    for j in range(shift):
        total += 1 / (k + j)
    return total - (math.log1p if type(k) is float else np.log1p)(shift / k)


def trigamma_gap(k: Reals) -> Reals:
    """ψ′(k) − 1/k."""
    r = 1 / (k + (shift := _shift(k)))
    total = r * r * (0.5 + r * polynomial(r * r, _CURVATURE))
    for j in range(shift):
        z = k + j
        total += 1 / (z * z * (z + 1))
    return total


def trigamma(k: Reals) -> Reals:
    """ψ′(k)."""
    return trigamma_gap(k) + 1 / k


def digamma_gap_drop(k: Reals, step: Reals) -> Reals:
    """`digamma_gap(k) − digamma_gap(k + step)`, also for a tiny step."""
    direct = digamma_gap(k) - digamma_gap(k + step)
    return np.where(step < k / 4, integral(trigamma_gap, k, step), direct)


def stirling_divergence(k: Reals, centre: Reals) -> Reals:
    """The Bregman divergence of `stirling`."""
    step = k - centre
    direct = stirling(k) - stirling(centre) + digamma_gap(centre) * step
    return np.where(abs(step) < centre / 4, bregman(trigamma_gap, centre, step), direct)


def invert_digamma_gap(gap: Reals) -> Reals:
    """The k with ln k − ψ(k) = `gap`. Beyond the fit, by Newton's method on the reciprocal."""
    if every(gap <= 4):
        return polynomial(gap, _NUMERATOR) / polynomial(gap, _DENOMINATOR) / gap
    if np.any(fitted := gap <= 4):
        k = np.empty_like(gap)
        k[fitted], k[~fitted] = invert_digamma_gap(gap[fitted]), invert_digamma_gap(gap[~fitted])
        return k

    def improve(k: Reals) -> Reals:
        current = digamma_gap(k)
        return k + current * (current / gap - 1) / trigamma_gap(k)

    # Minka (2002), Estimating a Gamma distribution; rearranged so that it does not cancel.
    root = (gap * gap + 18 * gap + 9) ** 0.5
    return settle(improve, (3 + (18 * gap + 9) / (root + gap)) / (12 * gap))


def near_inverse_digamma(y: Reals) -> Reals:
    """Roughly the k with ψ(k) = y. Minka (2000), Estimating a Dirichlet distribution."""
    return np.where(y >= -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))


def invert_digamma(y: Reals) -> Reals:
    """The k with ψ(k) = y."""
    return settle(
        lambda k: k - (np.log(k) - digamma_gap(k) - y) / trigamma(k), near_inverse_digamma(y)
    )
