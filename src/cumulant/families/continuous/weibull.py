"""The Weibull family."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.errors import NotConverged
from cumulant.families.domains import POSITIVE
from cumulant.families.failures import ALL_EQUAL, insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.families.summary import Sample
from cumulant.numerics import gammas
from cumulant.numerics.divergences import expm1_excess, log_ratio
from cumulant.numerics.elementwise import Reals, every, padded
from cumulant.numerics.quadrature import bregman
lazy from cumulant.families.continuous import kernels


class Weibull(Family):
    """(x / scale)^shape is standard exponential: s(x) = x^shape, θ = −scale^−shape.

    The coordinate is ln x, and the spread is the mean of x^shape over its geometric mean, less 1.
    So a fit works where x^shape itself would overflow.
    """

    domains = frozendict(shape=POSITIVE, scale=POSITIVE)
    support = POSITIVE
    structural = ("shape",)
    _labels = ("x^shape",)
    shape: Reals
    scale: Reals

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(shape=shape, scale=scale)

    def _natural(self) -> Reals:
        return padded(-(self.scale**-self.shape))

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls._estimate(*cls._moments(-1 / theta))

    def _log_partition(self) -> Reals:
        return self.shape * np.log(self.scale)

    def _expectation(self) -> Reals:
        return padded(self.scale**self.shape)

    def _fisher(self) -> Reals:
        return padded(self._expectation() ** 2)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return np.log(x)

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        k = cls._given("shape")
        return np.log(k) + (k - 1) * np.log(x)

    @classmethod
    def _recentred(cls, spread: Reals, y: Reals, centre: Reals, difference: Reals) -> Reals:
        t = cls._given("shape") * difference
        return spread * np.exp(t) + expm1_excess(t)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return padded(np.exp(cls._given("shape") * y) * (1 + spread))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return np.log(statistics[..., 0]) / cls._given("shape"), 0.0

    def _population(self) -> Moments:
        return np.log(self.scale) - np.euler_gamma / self.shape, math.expm1(np.euler_gamma)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        t = self.shape * (y - np.log(self.scale))
        return np.log(self.shape) - y + t - np.exp(t) * (1 + spread)

    def _logpdf(self, x: Reals) -> Reals:
        plain = every(self.shape < 50)
        z = np.log(x) - np.log(self.scale) if plain else log_ratio(x, self.scale)
        return (self.shape - 1) * z - np.exp(self.shape * z) + np.log(self.shape / self.scale)

    def _filler(self) -> Filler | None:
        k, unit, level = self.shape, 1 / self.scale, np.log(self.shape / self.scale)
        return (lambda x, out: kernels.weibull(x, out, unit, k, level)) if k < 50 else None

    def _entropy(self) -> Reals:
        return np.euler_gamma * (1 - 1 / self.shape) + np.log(self.scale / self.shape) + 1

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        return abs(np.log1p(spread) + self.shape * (y - np.log(self.scale)))

    def _kl(self, other: Self) -> Reals:
        return expm1_excess(self.shape * log_ratio(self.scale, other.scale))

    _shortcut_takes_batches = True

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        k, logs = cls._given("shape"), kernels.logs(x) if large else np.log(x)
        mean = logs.mean(-1)
        if large and x.ndim == 1:
            spread = kernels.mean_exp(logs, k, float(mean)) - 1
        else:
            spread = np.exp(k * (logs - padded(mean))).mean(-1) - 1
        return (mean, spread) if every((spread > 1e-2) & (spread < math.inf)) else None

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        k = cls._given("shape")
        return (cls._unfixed or cls)(k, np.exp(y + np.log1p(spread) / k))

    @classmethod
    def _profile(cls, sample: Sample) -> Mapping[str, float]:
        """Solve k (mean of ln x weighted by x^k − plain mean) = 1, whose left side rises with k."""
        least, most = float(sample.rows.min()), float(sample.rows.max())
        insist(least < most, ALL_EQUAL)

        def logs(x: Reals) -> Reals:
            return np.log1p((x - most) / most) if least > most / 2 else np.log(x) - math.log(most)

        def tilted(k: float) -> Reals:
            def terms(x: Reals) -> list[Reals]:
                z = logs(x)
                power = np.exp(k * z)
                return [power, moment := power * (z - centre), moment * (z - centre)]

            total, *moments = sample.average(terms)
            return moments / total

        centre, squares = sample.average(lambda x: [z := logs(x), z * z])
        low, high = -1 / centre, math.inf
        k = np.fmax(math.pi / np.sqrt(6 * abs(squares - centre**2) + 1e-9 * squares), low)
        for _ in range(200):
            first, second = tilted(k)
            low, high = (k, high) if k * first < 1 else (low, k)
            step = -np.log(k * first) / (1 + k * (second / first - first))
            if abs(step) < 1e-9:
                return {"shape": k * np.exp(step)}
            k *= np.exp(step)
            if not low < k < high:
                k = math.sqrt(low * high) if high < math.inf else 2 * low
        raise NotConverged("the likelihood equation for Weibull's shape could not be solved")

    def _profile_covariance(self, sample: Sample) -> Reals:
        k, scale = self.shape, self.scale

        def terms(x: Reals) -> list[Reals]:
            t = k * (np.log(x) - np.log(scale))
            power = np.exp(t)
            return [power, moment := power * t, moment * t]

        total, first, second = sample.average(terms)
        first, second = first / total, second / total
        units = np.array([k, scale / k])
        inverse = np.array([[1, first], [first, 1 + second]]) / (1 + second - first**2)
        return np.outer(units, units) * inverse / sample.count

    def _covariance(self) -> Reals:
        return padded((self.scale / self.shape) ** 2, 2)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self.scale * rng.weibull(self.shape, shape)

    def _mean(self) -> Reals:
        return np.exp(np.log(self.scale) + gammas.log_gamma(1 + 1 / self.shape))

    def _variance(self) -> Reals:
        # ln(E[x²] / E[x]²) is a second difference of ln Γ.
        h = 1 / self.shape
        near = bregman(gammas.trigamma, 1 + h, h) + bregman(gammas.trigamma, 1 + h, -h)
        far = gammas.log_gamma(1 + 2 * h) - 2 * gammas.log_gamma(1 + h)
        return self._mean() ** 2 * np.expm1(np.where(h < 0.2, near, far))

    def _scipy(self) -> Any:
        return stats.weibull_min(self.shape, scale=self.scale)
