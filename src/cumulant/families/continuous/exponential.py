"""The exponential family of waiting times."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.gamma import unsigned_mean
from cumulant.families.domains import NOT_NEGATIVE, POSITIVE
from cumulant.families.failures import insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.numerics import laws
from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals, every, padded
lazy from cumulant.families.continuous import kernels


class Exponential(Family):
    """Waiting times with mean 1 / `rate`: s(x) = x, h(x) = 1, θ = −rate, A(θ) = −ln(−θ)."""

    domains = frozendict(rate=POSITIVE)
    support = NOT_NEGATIVE
    is_natural = True
    _labels = ("x",)
    rate: Reals

    def __init__(self, rate: ArrayLike) -> None:
        super().__init__(rate=rate)

    def _natural(self) -> Reals:
        return padded(-self.rate)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(-theta[..., 0])

    def _log_partition(self) -> Reals:
        return -np.log(self.rate)

    def _fisher(self) -> Reals:
        return padded(self._variance(), 2)

    def _population(self) -> Moments:
        return 1 / self.rate, 0.0

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return np.log(self.rate) - self.rate * y

    def _filler(self) -> Filler:
        peak = np.log(self.rate)
        return lambda x, out: x.min() >= 0 and kernels.peaked(x, out, 0.0, self.rate, 0.0, peak)

    def _kl(self, other: Self) -> Reals:
        return log_divergence(other.rate, self.rate, other.rate - self.rate)

    _shortcut_takes_batches = True

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        mean = unsigned_mean(x, 1, large)
        return (mean, 0 * mean) if every(mean < math.inf) else None

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(y > 0, "every value is 0, so the likelihood rises without bound with the rate")
        return cls(1 / y)

    def _covariance(self) -> Reals:
        return padded(self.rate**2, 2)

    def _errors(self) -> Reals:
        return padded(self.rate)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return rng.standard_exponential(shape) / self.rate

    def _mean(self) -> Reals:
        return 1 / self.rate

    def _variance(self) -> Reals:
        return self.rate**-2

    def _scipy(self) -> Any:
        return stats.expon(scale=1 / self.rate)

    def _law(self) -> Any:
        return laws.exponential(self.rate)
