"""Families in which a power of x has a gamma law."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.gamma import Gamma, is_plain, log_moments, power_filler
from cumulant.families.domains import POSITIVE
from cumulant.families.family import Filler, Moments
from cumulant.families.transformed import Transformed
from cumulant.numerics import gammas, laws
from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals, every, matrix
from cumulant.numerics.quadrature import integral


class _GammaPower(Transformed):
    """x to the `_power` belongs to the gamma family or to a part of it."""

    support = POSITIVE
    _power: ClassVar[int]

    @classmethod
    def _forward(cls, x: Reals) -> Reals:
        return x if cls._power == 1 else x * x if cls._power == 2 else 1 / x

    @classmethod
    def _backward(cls, y: Reals) -> Reals:
        return y ** (1 / cls._power)

    @classmethod
    def _stretch(cls, y: Reals, spread: Reals) -> Reals:
        return math.log(abs(cls._power)) + (1 - 1 / cls._power) * (np.log(y) - spread)

    @property
    def _gamma(self) -> Any:
        return self._inner if self._parent is Gamma else self._inner._inner

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        # A subnormal square has lost digits; as 0, it makes a fit ask for another unit.
        return np.where(x < 1e-153, 0.0, x * x) if cls._power == 2 else cls._forward(x)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        moments = log_moments(x, large, cls._power)
        return moments if is_plain(*moments) else None

    def _logpdf(self, x: Reals) -> Reals:
        usual, ordinary = super()._logpdf(x), (x > 1e-150) & (x < 1e150)
        if every(ordinary):
            return usual
        gamma, p = self._gamma, self._power
        powers = (gamma.shape * p - 1) * np.log(x) - (x * gamma.rate ** (1 / p)) ** p
        return np.where(ordinary, usual, powers + math.log(abs(p)) - gamma._log_partition())

    def _filler(self) -> Filler | None:
        return power_filler(self, self._gamma.shape, self._gamma._mean(), self._power)


class _GammaRoot(_GammaPower):
    _power = 2
    _labels: ClassVar[tuple[str, ...]] = ("ln x²", "x²")

    def _log_mean_ratio(self) -> Reals:
        """ln(E[x] / √E[x²]) = ln Γ(k + ½) − ln Γ(k) − ½ ln k, which tends to 0."""
        k = self._gamma.shape
        large = integral(lambda t: np.log1p(t / k) - gammas.digamma_gap(k + t), 0.0, 0.5)
        return np.where(
            k > 2, large, gammas.log_gamma(k + 0.5) - gammas.log_gamma(k) - np.log(k) / 2
        )

    def _mean(self) -> Reals:
        return np.sqrt(self._gamma._mean()) * np.exp(self._log_mean_ratio())

    def _variance(self) -> Reals:
        return -self._gamma._mean() * np.expm1(2 * self._log_mean_ratio())

    def _law(self) -> Any:
        return laws.near_zero(super()._law(), self._gamma.shape, self._gamma.rate**-0.5, 2)


class InverseGamma(_GammaPower):
    """1/x is gamma with this `shape` and the rate `scale`: s(x) = (−ln x, 1/x), h(x) = 1/x²."""

    domains = frozendict(shape=POSITIVE, scale=POSITIVE)
    _parent, _power, _rising = Gamma, -1, False
    _labels = ("−ln x", "1/x")
    shape: Reals
    scale: Reals

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(shape=shape, scale=scale)

    def _mean(self) -> Reals:
        return self.scale / np.maximum(self.shape - 1, 0)

    def _variance(self) -> Reals:
        return self._mean() ** 2 / np.maximum(self.shape - 2, 0)

    def _scipy(self) -> Any:
        return stats.invgamma(self.shape, scale=self.scale)


class Nakagami(_GammaRoot):
    """x² is gamma with this `shape` and the mean `spread`: s(x) = (ln x², x²), h(x) = 2x."""

    domains = frozendict(shape=POSITIVE, spread=POSITIVE)
    _parent = Gamma
    shape: Reals
    spread: Reals

    def __init__(self, shape: ArrayLike, spread: ArrayLike) -> None:
        super().__init__(shape=shape, spread=spread)

    def _inward(self) -> Mapping[str, Reals]:
        return {"shape": self.shape, "rate": self.shape / self.spread}

    @classmethod
    def _outward(cls, inner: Any) -> Mapping[str, Reals]:
        return {"shape": inner.shape, "spread": inner._mean()}

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "shape" in given:
            return cls(given["shape"], y)
        centre = given["spread"]
        return cls(Gamma._estimate(y, spread + log_divergence(y, centre, y - centre)).shape, centre)

    def _kl(self, other: Self) -> Reals:
        means = log_divergence(self.spread, other.spread, self.spread - other.spread)
        return gammas.stirling_divergence(other.shape, self.shape) + other.shape * means

    # The parameters are orthogonal, which the change from shape and rate shows only by cancelling.
    def _information(self) -> Reals:
        return matrix([[gammas.trigamma_gap(self.shape), 0.0], [0.0, self.shape / self.spread**2]])

    def _covariance(self) -> Reals:
        return matrix([[1 / gammas.trigamma_gap(self.shape), 0], [0, self.spread**2 / self.shape]])

    def _scipy(self) -> Any:
        return stats.nakagami(self.shape, scale=np.sqrt(self.spread))


class _Freedom(_GammaPower):
    domains = frozendict(df=POSITIVE)
    _parent = Gamma.fixed(rate=0.5)
    df: Reals

    def __init__(self, df: ArrayLike) -> None:
        super().__init__(df=df)

    def _inward(self) -> Mapping[str, Reals]:
        return {"shape": self.df / 2}

    @classmethod
    def _outward(cls, inner: Any) -> Mapping[str, Reals]:
        return {"df": 2 * inner.shape}


class ChiSquared(_Freedom):
    """The gamma law with shape `df`/2 and rate ½: s(x) = ln x, h(x) = exp(−x/2), θ = df/2 − 1."""

    _power = 1
    _labels = ("ln x",)

    def _mean(self) -> Reals:
        return self.df

    def _variance(self) -> Reals:
        return 2 * self.df

    def _scipy(self) -> Any:
        return stats.chi2(self.df)


class Chi(_Freedom, _GammaRoot):
    """x² is chi-squared: s(x) = ln x², h(x) = 2x exp(−x²/2), θ = df/2 − 1."""

    _labels = ("ln x²",)

    def _scipy(self) -> Any:
        return stats.chi(self.df)
