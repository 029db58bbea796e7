"""The Weibull family."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.domains import POSITIVE
from cumulant.families.failures import ALL_EQUAL, insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.families.sampling import NARROW, Sample
from cumulant.numerics import gammas, laws
from cumulant.numerics.divergences import expm1_excess, log_ratio, log_rounding
from cumulant.numerics.elementwise import Reals, every, falling_root, matrix, padded
from cumulant.numerics.quadrature import bregman
lazy from cumulant.families.continuous import kernels


class Weibull(Family):
    """(x / scale)^shape is standard exponential: s(x) = x^shape, θ = −scale^−shape."""

    # The coordinate is ln x, and the spread is the mean of x^shape over its geometric mean, less 1.
    # So a fit works where x^shape itself would overflow.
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
    def _rounds(cls) -> bool:
        return True

    @classmethod
    def _rounding(cls, x: Reals, y: Reals) -> Reals:
        return log_rounding(x, y)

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
        z = _logs(x, self.scale, every(self.shape < 50))
        return (self.shape - 1) * z - np.exp(self.shape * z) + log_ratio(self.shape, self.scale)

    def _filler(self) -> Filler | None:
        k, unit, level = self.shape, 1 / self.scale, log_ratio(self.shape, self.scale)
        return (lambda x, out: kernels.weibull(x, out, unit, k, level)) if k < 50 else None

    def _entropy(self) -> Reals:
        return np.euler_gamma * (1 - 1 / self.shape) + log_ratio(self.scale, self.shape) + 1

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
        accurate = (spread > 1e-2) & (spread < math.inf) & (NARROW * k * abs(mean) < 1)
        return (mean, spread) if every(accurate) else None

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        k = cls._given("shape")
        return (cls._unfixed or cls)(k, np.exp(y + np.log1p(spread) / k))

    @classmethod
    def _profile(cls, sample: Sample) -> Mapping[str, Reals]:
        """Solve k (mean of ln x weighted by x^k − plain mean) = 1, whose left side rises with k."""
        least, most = sample.least(), -sample.least(np.negative)
        insist(least < most, ALL_EQUAL)
        plain = every(least < 0.9 * most)
        centre, squares = sample.average(lambda x, top: [z := _logs(x, top, plain), z * z], most)

        def equation(log_k: Reals) -> tuple[Reals, Reals]:
            first, second = _tilted(sample, k := np.exp(log_k), most, centre, plain)
            return -np.log(np.maximum(k * first, 0)), -1 - k * (second / first - first)

        low = -np.log(-centre)
        start = np.log(math.pi / np.sqrt(6 * abs(squares - centre**2) + 1e-9 * squares))
        return {"shape": np.exp(falling_root(equation, low - 1, 700.0, np.fmax(start, low)))}

    @classmethod
    def _profile_given(cls, sample: Sample) -> tuple[Reals, Reals]:
        """Solve mean(t (exp t − 1)) = 1 for t = k ln(x / scale). Each term rises with k."""
        scale = cls.known["scale"]
        (squares,) = sample.average(lambda x: [log_ratio(x, scale) ** 2])
        insist(squares > 0, "every value equals the scale, so the shape rises without bound")

        def terms(x: Reals, k: Reals) -> list[Reals]:
            t = k * log_ratio(x, scale)
            return [t * np.expm1(t), t * t * np.exp(t)]

        def equation(log_k: Reals) -> tuple[Reals, Reals]:
            first, second = sample.average(terms, np.exp(log_k))
            return -np.log(first), -1 - second / first

        k = np.exp(falling_root(equation, -10.0, 700.0, -np.log(squares) / 2))
        return k, k * k / (1 + sample.average(terms, k)[1])

    def _profile_covariance(self, sample: Sample) -> Reals:
        k, unit = self.shape, self.scale / self.shape
        first, second = _tilted(sample, k, self.scale, 0 * k, every(k < 50))
        first, second = k * first, k * k * second
        mixed = k * unit * first
        terms = matrix([[k * k, mixed], [mixed, unit * unit * (1 + second)]])
        return terms / padded(1 + second - first**2, 2)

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

    def _law(self) -> Any:
        return laws.of_power(laws.exponential(1.0), self.scale, self.shape)


def _logs(x: Reals, unit: Reals, plain: bool) -> Reals:
    return np.log(x) - np.log(unit) if plain else log_ratio(x, unit)


def _tilted(sample: Sample, k: Reals, unit: Reals, centre: Reals, plain: bool) -> Reals:
    """The first two moments of ln(x / `unit`) about `centre`, under weights x^k."""

    def terms(x: Reals, k: Reals, unit: Reals, centre: Reals) -> list[Reals]:
        z = _logs(x, unit, plain)
        power = np.exp(k * z)
        z -= centre
        return [power, moment := power * z, moment * z]

    total, *moments = sample.average(terms, k, unit, centre)
    return np.array(moments) / total
