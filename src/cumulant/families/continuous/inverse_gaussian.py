"""The inverse Gaussian family."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special, stats

from cumulant.families.continuous.gamma import PLAIN_SHAPE, Gamma, unsigned_mean
from cumulant.families.domains import POSITIVE
from cumulant.families.failures import ALL_EQUAL, insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals, columns, matrix, polynomial
from cumulant.numerics.gammas import LOG_2PI
from cumulant.numerics.inversion import Law
from cumulant.numerics.quadrature import integral
lazy from cumulant.families.continuous import kernels

_EXPONENTIAL_INTEGRAL = [(-1) ** k * math.factorial(k) for k in range(7, -1, -1)]


class InverseGaussian(Family):
    """The density √(shape / 2πx³) exp(−shape (x − mean)² / (2 mean² x)).

    s(x) = (x, 1/x), h(x) = 1/√(2πx³) and θ = (−shape / (2 mean²), −shape / 2).

    >>> InverseGaussian.fit([1.0, 4.0]).distribution
    InverseGaussian(mean=2.5, shape=4.44444)
    """

    # The spread is mean(1/x) − 1/mean(x).
    domains = frozendict(mean=POSITIVE, shape=POSITIVE)
    support = POSITIVE
    _labels = ("x", "1/x")
    mu: Reals
    shape: Reals

    def __init__(self, mean: ArrayLike, shape: ArrayLike) -> None:
        super().__init__(mean=mean, shape=shape)

    def _natural(self) -> Reals:
        return columns(self.shape / self.mu / self.mu, self.shape) / -2

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(np.sqrt(-theta[..., 1]) / np.sqrt(-theta[..., 0]), -2 * theta[..., 1])

    def _log_partition(self) -> Reals:
        return -self.shape / self.mu - np.log(self.shape) / 2

    def _fisher(self) -> Reals:
        between = -self.mu / self.shape
        reciprocal = (1 / self.mu + 2 / self.shape) / self.shape
        return matrix([[self._variance(), between], [between, reciprocal]])

    def _population(self) -> Moments:
        return self.mu, 1 / self.shape

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        away = self._recentred(spread, y, self.mu, y - self.mu)
        return (np.log(self.shape) - LOG_2PI - self.shape * away) / 2

    def _filler(self) -> Filler | None:
        half = self.shape / self.mu / 2
        return two_sided_filler(self, self.mu, -1.5, half, half)

    def _entropy(self) -> Reals:
        # E[ln x] = ln mean − exp(z) E₁(z), whose two factors leave float64 for a large z.
        z = 2 * self.shape / self.mu
        series = polynomial(1 / z, _EXPONENTIAL_INTEGRAL) / z
        mean_log = np.log(self.mu) - np.where(z > 500, series, np.exp(z) * special.exp1(z))
        return (1 + LOG_2PI - np.log(self.shape) + 3 * mean_log) / 2

    def _kl(self, other: Self) -> Reals:
        means = other.shape * self._divergence(self.mu, other.mu, self.mu - other.mu)
        return (log_divergence(other.shape, self.shape, other.shape - self.shape) + means) / 2

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return (difference / centre) ** 2 / y

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return columns(y, 1 / y + spread)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics[..., 0], statistics[..., 1] - 1 / statistics[..., 0]

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return cls._offset(x) - LOG_2PI / 2

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return -1.5 * np.log(x)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if not (moments := Gamma._shortcut(x, large)):
            return None
        mean, gap = moments[:2]
        spread = unsigned_mean(x, -1, large) - 1 / mean
        return mean, spread, 0.0, -1.5 * (math.log(mean) - gap)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(spread > 0, ALL_EQUAL)
        return cls(y, 1 / spread)

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "shape" in given:
            return cls(y, given["shape"])
        mean = given["mean"]
        return cls._estimate(mean, cls._recentred(spread, y, mean, y - mean))

    def _covariance(self) -> Reals:
        return matrix([[self._variance(), 0.0], [0.0, 2 * self.shape**2]])

    def _errors(self) -> Reals:
        return columns(self.mu * np.sqrt(self.mu / self.shape), math.sqrt(2) * self.shape)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        """Michael, Schucany and Haas (1976), by the root that does not cancel."""
        w = rng.standard_normal(shape) ** 2 * (self.mu / self.shape / 2)
        ratio = 1 + w + np.sqrt(w) * np.sqrt(w + 2)
        return self.mu * np.where(rng.random(shape) * (1 + ratio) < 1, ratio, 1 / ratio)

    def _mean(self) -> Reals:
        return self.mu

    def _variance(self) -> Reals:
        return self.mu**2 * (self.mu / self.shape)

    def _scipy(self) -> Any:
        return stats.invgauss(self.mu / self.shape, scale=self.shape)

    def _law(self) -> Law:
        """scipy's quantiles lose their digits for a narrow member, and far out in the tails."""

        def fall(t: Reals) -> Reals:
            """Minus the slope of erfcx."""
            return 2 / math.sqrt(math.pi) - 2 * t * special.erfcx(t)

        def tails(x: Reals) -> tuple[Reals, Reals]:
            root = np.sqrt(self.shape / 2) / np.sqrt(x)
            a, step = np.minimum(root * ((x - self.mu) / self.mu), 30.0), 2 * root
            weight, second = np.exp(-a * a) / 2, special.erfcx(root * (1 + x / self.mu))
            below = special.erfc(-a) / 2 + weight * second
            short = step < np.maximum(a, 1) / 4
            above = weight * np.where(short, integral(fall, a, step), special.erfcx(a) - second)
            return np.where(below < 0.5, below, 1 - above), np.where(below < 0.5, 1 - below, above)

        return Law(tails, 0.0, np.inf, False, self.batch_shape)


def two_sided_filler(
    member: Family, centre: float, power: float, up: float, down: float
) -> Filler | None:
    """The log density of a `member` ∝ r^power exp(−up r − down / r), where r = x / `centre`."""
    if not (up + down < PLAIN_SHAPE and 1e-150 < centre < 1e150):
        return None
    level = member._logpdf(centre) + down

    def fill(x: Reals, out: Reals) -> bool:
        if safe := kernels.power(x, out, 1 / centre, 1, float(power), up, level):
            out -= down * centre / x
        return safe

    return fill
