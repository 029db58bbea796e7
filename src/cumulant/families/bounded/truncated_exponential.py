"""The exponential family on a bounded interval.

About the middle, and in units of half the width, it is the law of cos φ for a von Mises–Fisher
direction in three dimensions. So its cumulants are those of the Bessel function of order 1/2.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.bounded.truncation import Truncated, require_order
from cumulant.families.domains import REAL
from cumulant.families.failures import insist
from cumulant.families.family import Filler, Moments
from cumulant.numerics import bessel
from cumulant.numerics.elementwise import Reals, every, padded
from cumulant.numerics.frozen import frozen

_FLAT = 1e-17
"""A density that changes by less than this share over the interval is uniform in float64."""


class TruncatedExponential(Truncated):
    """A density ∝ exp(−rate x) from `lower` to `upper`: s(x) = x, h(x) = 1, θ = −rate.

    The ends are finite, and `fit` needs both. A rate of 0 is uniform, and a negative one rises.

    >>> TruncatedExponential.fit([0.5, 1.0, 3.0], lower=0, upper=4).distribution
    TruncatedExponential(rate=0.389949, lower=0, upper=4)
    """

    domains = frozendict(rate=REAL, lower=REAL, upper=REAL)
    support = REAL
    is_natural = True
    _labels = ("x",)
    rate: Reals

    def __init__(self, rate: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> None:
        super().__init__(rate=rate, lower=lower, upper=upper)
        require_order(self.lower, self.upper)

    @classmethod
    def _from_rate(cls, rate: Reals) -> Self:
        cls._ends()
        return cls._unchecked(rate=cls._checked("rate", rate))

    @cached_property
    def _half(self) -> Reals:
        return self.upper / 2 - self.lower / 2

    @cached_property
    def _kappa(self) -> Reals:
        return abs(self.rate) * self._half

    @cached_property
    def _ratio(self) -> bessel.Ratio:
        return bessel.ratio(0.5, self._kappa)

    @cached_property
    def _anchor(self) -> tuple[Reals, Reals, Reals]:
        """The middle, or the top of a steep density; ln p there; and E[x] less that point."""
        steep, inward = self._kappa > 1, np.sign(self.rate) * self._half
        end = np.where(self.rate > 0, self.lower, self.upper)
        logs = bessel.log_scaled_mean(0.5, self._kappa), bessel.log_mean(0.5, self._kappa)
        return (
            np.where(steep, end, self.lower / 2 + self.upper / 2),
            -np.log(2 * self._half) - np.where(steep, *logs),
            inward * np.where(steep, self._ratio.complement, -self._ratio.value),
        )

    def _natural(self) -> Reals:
        return padded(-self.rate)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls._from_rate(-theta[..., 0])

    def _log_partition(self) -> Reals:
        return -self._log_density(0.0, 0.0)

    def _fisher(self) -> Reals:
        return padded(self._variance(), 2)

    def _population(self) -> Moments:
        return self._mean(), 0.0

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        point, log_density, _ = self._anchor
        return log_density - self.rate * (y - point)

    def _filler(self) -> Filler:
        return self._peaked(self.lower if self.rate > 0 else self.upper, abs(self.rate), np.inf)

    def _entropy(self) -> Reals:
        _, log_density, lead = self._anchor
        return self.rate * lead - log_density

    def _rate_less(self, other: Self) -> Reals:
        return self.rate - other.rate

    def _kl(self, other: Self) -> Reals:
        opposed = np.sign(self.rate) * np.sign(other.rate) <= 0
        step = np.sign(self.rate) * other._rate_less(self) * self._half
        step = np.where(opposed, other._kappa - self._kappa, step)
        turn = 2 * other._kappa * self._ratio.value * opposed
        return bessel.divergence(0.5, other._kappa, self._kappa, step) + turn

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        lower, upper = cls._ends()
        least, most = x.min(), x.max()
        # Further from 0, a plain sum would lose the digits of the distance to an end.
        if not (lower <= least and most <= upper and max(-least, most) < 100 * (most - least)):
            return None
        mean = np.add.reduce(x, -1) / x.shape[-1]
        # Rounding must not hide that every value of a sample is at one end.
        inside = (mean - lower > 1e-12 * abs(lower)) & (upper - mean > 1e-12 * abs(upper))
        return (mean, 0 * mean) if every(inside) else None

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        lower, upper = cls._ends()
        insist((lower < y) & (y < upper), "every value is at one end, so the rate has no bound")
        return cls._from_rate(rate_for_mean(y, lower, upper))

    def _covariance(self) -> Reals:
        return 1 / self._fisher()

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._law().ppf(rng.random(shape))

    def _mean(self) -> Reals:
        return self._anchor[0] + self._anchor[2]

    def _variance(self) -> Reals:
        return self._ratio.slope * self._half * self._half

    def _law(self) -> _Law:
        return _Law(self.rate, self.lower, self.upper)

    def _scipy(self) -> Any:
        width = self.upper - self.lower
        if every(self.rate == 0):
            return stats.uniform(self.lower, width)
        if not every(self.rate > 0):
            return frozen(self.logpdf, self._law(), self._draw, self.lower, self.upper, whole=False)
        return stats.truncexpon(self.rate * width, self.lower, 1 / self.rate)


def rate_for_mean(mean: Reals, lower: Reals, upper: Reals) -> Reals:
    half, lead = upper / 2 - lower / 2, (lower / 2 + upper / 2) - mean
    margin = np.minimum(mean - lower, upper - mean)
    return np.sign(lead) * bessel.invert_ratio(0.5, abs(lead) / half, margin / half) / half


@dataclass(frozen=True)
class _Law:
    rate: Reals
    lower: Reals
    upper: Reals

    def cdf(self, x: Reals) -> Reals:
        x, width, size = np.clip(x, self.lower, self.upper), self.upper - self.lower, abs(self.rate)
        share = np.expm1(-size * (x - self.lower)) / np.expm1(-size * width)
        share = share * np.exp(np.minimum(self.rate, 0) * (self.upper - x))
        return np.where(size * width < _FLAT, (x - self.lower) / width, share)

    def sf(self, x: Reals) -> Reals:
        return self._mirrored().cdf(-x)

    def ppf(self, q: Reals) -> Reals:
        width = self.upper - self.lower
        fall = self.rate * width
        relative = q * np.expm1(-fall)
        rest = np.where(relative < -0.5, np.log((1 - q) + q * np.exp(-fall)), np.log1p(relative))
        from_lower = self.lower + np.where(abs(fall) < _FLAT, q * width, -rest / self.rate)
        from_upper = self.upper - np.log(q + (1 - q) * np.exp(fall)) / self.rate
        return np.clip(np.where(fall < -40, from_upper, from_lower), self.lower, self.upper)

    def isf(self, q: Reals) -> Reals:
        return -self._mirrored().ppf(q)

    def _mirrored(self) -> _Law:
        return _Law(-self.rate, -self.upper, -self.lower)
