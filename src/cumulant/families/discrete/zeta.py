"""The zeta family of power laws."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.discrete.counts import Counts
from cumulant.families.domains import POSITIVE_COUNT, Range
from cumulant.families.failures import insist
from cumulant.families.family import Moments
from cumulant.numerics import zeta
from cumulant.numerics.elementwise import Reals, padded, settle
from cumulant.numerics.quadrature import bregman


class Zeta(Counts):
    """Zipf's law on 1, 2, ...: s(x) = ln x, h(x) = 1, θ = −exponent, A(θ) = ln ζ(−θ).

    >>> Zeta.fit([1, 1, 1, 2, 1, 7, 1, 3]).distribution
    Zeta(exponent=2.13345)
    """

    domains = frozendict(exponent=Range("finite and above 1", 1.0))
    support = POSITIVE_COUNT
    _labels = ("ln x",)
    _kept = ("_excess",)
    exponent: Reals

    def __init__(self, exponent: ArrayLike) -> None:
        super().__init__(exponent=exponent)

    @cached_property
    def _excess(self) -> Reals:
        return self.exponent - 1

    @cached_property
    def _cumulants(self) -> tuple[Reals, Reals, Reals]:
        return _cumulants(self._excess)

    def _natural(self) -> Reals:
        return padded(-self.exponent)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(-theta[..., 0])

    def _log_partition(self) -> Reals:
        return self._cumulants[0]

    def _fisher(self) -> Reals:
        return padded(self._cumulants[2], 2)

    def _population(self) -> Moments:
        return self._cumulants[1], 0.0

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return np.log(x)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return -self.exponent * y - self._log_partition()

    def _kl(self, other: Self) -> Reals:
        step = other._excess - self._excess
        near = bregman(lambda excess: _cumulants(excess)[2], self._excess, step)
        far = other._log_partition() - self._log_partition() + step * self._cumulants[1]
        return np.where(abs(step) < np.minimum(self._excess / 4, 1), near, far)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(y > 0, "every value is 1, so the exponent rises without bound")

        def improve(excess: Reals) -> Reals:
            _, mean, variance = _cumulants(excess)
            return excess + np.log(mean / y) * mean / variance

        # Both starts lie below the root, from where Newton's method climbs the convex ln E[ln x].
        start = np.maximum(1 / (y + np.euler_gamma), np.log2(1 + math.log(2) / y) - 1)
        excess = settle(improve, start)
        return cls._unchecked(exponent=excess + 1, _excess=excess)

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        below, above = zeta.split(self._excess, x)
        return below / (below + above), above / (below + above)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        """Devroye (1986), X.6.1, in floats: NumPy's version drops the tail beyond int64."""
        excess = np.broadcast_to(self._excess, shape).ravel()
        draws, waiting = np.empty(len(excess)), np.arange(len(excess))
        while count := len(waiting):
            power = excess[waiting]
            draws[waiting] = np.floor(np.exp(rng.standard_exponential(count) / power))
            x = np.minimum(draws[waiting], 1e100)
            chance = np.expm1(-power * math.log(2)) / (x * np.expm1(-power * np.log1p(1 / x)))
            waiting = waiting[rng.random(count) > chance]
        return draws.reshape(shape)

    def _lowered(self, by: int) -> Reals:
        """ζ(exponent − `by`) − 1."""
        return np.where(self._excess > by, zeta.log_moments(self._excess - by)[0], np.inf)

    def _mean(self) -> Reals:
        return (1 + self._lowered(1)) / (1 + self._lowered(0))

    def _variance(self) -> Reals:
        a, b, c = map(self._lowered, range(3))
        return np.where(self._excess > 2, (a - 2 * b + c + a * c - b * b) / (1 + a) ** 2, np.inf)

    def _scipy(self) -> Any:
        return stats.zipf(self.exponent)


def _cumulants(excess: Reals) -> tuple[Reals, Reals, Reals]:
    """A, and the mean and variance of ln x."""
    rest, first, second = zeta.log_moments(excess)
    mean = first / (1 + rest)
    return np.log1p(rest), mean, second / (1 + rest) - mean * mean
