"""Families with one scale parameter, in which (x / scale)^p is chi-squared."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.gamma import log_moments, power_filler, unsigned_mean
from cumulant.families.domains import NOT_NEGATIVE, POSITIVE, Domain
from cumulant.families.failures import insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.numerics import gammas, laws
from cumulant.numerics.divergences import expm1_excess, log_ratio
from cumulant.numerics.elementwise import Reals, every, padded


class _ScaledChi(Family):
    """(x / scale)^p is chi-squared with ν degrees of freedom: s(x) = x^p, θ = −1 / (2 scale^p).

    As a transformed gamma family it would take ln x^p, which fails at and near x = 0.
    """

    domains = frozendict(scale=POSITIVE)
    support: ClassVar[Domain] = POSITIVE
    _labels: ClassVar[tuple[str, ...]] = ("x²",)
    _power: ClassVar[int] = 2
    _df: ClassVar[int]
    _peer: ClassVar[str]
    scale: Reals

    def __init__(self, scale: ArrayLike) -> None:
        super().__init__(scale=scale)

    def _natural(self) -> Reals:
        return padded(-0.5 * self.scale**-self._power)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls((-2 * theta[..., 0]) ** (-1 / cls._power))

    def _log_partition(self) -> Reals:
        return self._df * self._power / 2 * np.log(self.scale)

    def _fisher(self) -> Reals:
        return padded(2 * self._df * self.scale ** (2 * self._power), 2)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return x**cls._power

    @classmethod
    def _base(cls, log_x: Reals) -> Reals:
        k = cls._df / 2
        return math.log(abs(cls._power) / 2**k / math.gamma(k)) + (k * cls._power - 1) * log_x

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return cls._base(np.log(x) if cls.support is POSITIVE else 0.0)

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return cls._log_base(x)

    def _population(self) -> Moments:
        return self._df * self.scale**self._power, 0.0

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return -0.5 * y / self.scale**self._power - self._log_partition()

    def _logpdf(self, x: Reals) -> Reals:
        return (self._log_base(x) - self._log_partition()) - 0.5 * (x / self.scale) ** self._power

    def _filler(self) -> Filler | None:
        return power_filler(self, self._df / 2, self._population()[0], self._power)

    def _entropy(self) -> Reals:
        log_x = (math.log(self._df) - gammas.digamma_gap(self._df / 2)) / self._power
        return np.log(self.scale) + (self._df / 2 - self._base(log_x))

    def _kl(self, other: Self) -> Reals:
        return self._df / 2 * expm1_excess(self._power * log_ratio(self.scale, other.scale))

    _shortcut_takes_batches = True

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if cls.support is POSITIVE:
            y, spread = log_moments(x, large, cls._power)
            log_x: Reals = np.where(y > 1e-290, (np.log(y) - spread) / cls._power, math.nan)[()]
        else:
            y, log_x = unsigned_mean(x, cls._power, large), 0.0
        return (y, 0 * y, 0.0, cls._base(log_x)) if every(abs(y + log_x) < math.inf) else None

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(y > 1e-290, f"every value of {cls._labels[0]} is 0, or too near 0 for float64")
        return cls((y / cls._df) ** (1 / cls._power))

    def _covariance(self) -> Reals:
        return padded(2 * (self.scale / self._power) ** 2 / self._df, 2)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self.scale * np.power(rng.chisquare(self._df, shape), 1 / self._power)

    def _moment(self, order: int) -> float:
        """E[(x / scale)^order]."""
        k, step = self._df / 2, order / self._power
        return 2**step * math.gamma(k + step) / math.gamma(k) if k + step > 0 else math.inf

    def _mean(self) -> Reals:
        return self.scale * self._moment(1)

    def _variance(self) -> Reals:
        first, second = self._moment(1), self._moment(2)
        return self.scale * self.scale * (second - first**2 if second < math.inf else second)

    def _scipy(self) -> Any:
        return getattr(stats, self._peer)(scale=self.scale)

    def _law(self) -> Any:
        shape, rising = self._df / 2, self._power > 0
        law = laws.of_power(laws.gamma(shape, 0.5), self.scale, self._power, rising)
        return laws.near_zero(law, shape, self.scale * math.sqrt(2), 2) if rising else law


class HalfNormal(_ScaledChi):
    """The size of a normal variable with mean 0 and standard deviation `scale`."""

    support = NOT_NEGATIVE
    _df, _peer = 1, "halfnorm"


class Rayleigh(_ScaledChi):
    """The length of a vector of two independent normal variables with mean 0 and sd `scale`."""

    _df, _peer = 2, "rayleigh"


class Maxwell(_ScaledChi):
    """The length of a vector of three independent normal variables with mean 0 and sd `scale`."""

    _df, _peer = 3, "maxwell"


class Levy(_ScaledChi):
    """`scale` over the square of a standard normal variable: s(x) = 1/x, θ = −scale / 2."""

    _df, _power, _peer = 1, -1, "levy"
    _labels = ("1/x",)
