"""Fisher's logarithmic series."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.discrete.chance import NEGATIVE, Chance, log_complement
from cumulant.families.domains import POSITIVE_COUNT, UNIT
from cumulant.families.failures import insist
from cumulant.families.family import Moments
from cumulant.numerics.divergences import expm1_excess
from cumulant.numerics.elementwise import Reals, padded, settle
from cumulant.numerics.masses import Curve
from cumulant.numerics.quadrature import bregman

_TINY = 1e-100
"""Below this, first terms stand in for series whose squares would underflow."""


class LogSeries(Chance):
    """P(x) ∝ pˣ / x on 1, 2, ...: s(x) = x, h(x) = 1/x, θ = ln p, A(θ) = ln(−ln(1 − exp θ)).

    >>> LogSeries.fit([1, 1, 1, 2, 1, 7, 1, 3]).distribution
    LogSeries(p=0.742437)
    """

    # The coordinate is x − 1, whose mean keeps its digits at a small p.
    domains = frozendict(p=UNIT)
    support = POSITIVE_COUNT

    def __init__(self, p: ArrayLike) -> None:
        super().__init__(p=p)

    def _natural(self) -> Reals:
        return padded(self._log_p)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        NEGATIVE.require(theta, "θ")
        return cls._from_logs(theta[..., 0], log_complement(theta[..., 0]))

    def _log_partition(self) -> Reals:
        return np.where(self.p < 0.5, self._log_p + self._log_rest(), np.log(-self._log_q))

    def _log_rest(self) -> Reals:
        """−ln P(1)."""
        return np.log1p(np.where(self.p < _TINY, self.p / 2, expm1_excess(self._log_q) / self.p))

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return x - 1

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return padded(y + 1)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics[..., 0] - 1, 0.0

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return -np.log(x)

    _offset = _log_base

    def _population(self) -> Moments:
        return _mean_above_one(-self._log_q), 0.0

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return y * self._log_p - self._log_rest()

    def _kl(self, other: Self) -> Reals:
        relative = other._apart(self) / self.p
        step = np.where(abs(relative) < 0.5, np.log1p(relative), other._log_p - self._log_p)
        near = bregman(
            lambda t: self._from_logs(t, log_complement(t))._variance(), self._log_p, step
        )
        far = other._log_rest() - self._log_rest() - step * self._population()[0]
        return np.where(abs(step) < np.minimum(-self._log_p / 4, 1), near, far)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(y > 0, "every value is 1, so ln p falls without bound")
        target = np.log1p(y)

        def improve(total: Reals) -> Reals:
            slope = _mean_above_one(-total) / np.expm1(-total)
            return total - (np.log1p(_mean_above_one(total)) - target) / slope

        log_q = -settle(improve, target + np.log1p(target))
        return cls._from_logs(log_complement(log_q), log_q)

    def _covariance(self) -> Reals:
        return padded(self.p / self._variance() * self.p, 2)

    def _curve(self) -> Curve:
        return Curve(
            lambda step, log_p: step * log_p - np.log1p(step), (self._log_p,), 1, 1, np.inf
        )

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        """A mixture of geometric laws. Kemp (1981)."""
        log_ratio = log_complement(self._log_q * (1 - rng.random(shape)))
        return 1 + np.floor(rng.standard_exponential(shape) / -log_ratio)

    def _mean(self) -> Reals:
        return 1 + self._population()[0]

    def _variance(self) -> Reals:
        above = self._population()[0]
        return (1 + above) * (self.p / self._q - above)

    def _scipy(self) -> Any:
        return stats.logser(self.p)


def _mean_above_one(total: Reals) -> Reals:
    """E[x] − 1, from the sum of the series, −ln(1 − p)."""
    return np.where(abs(total) < _TINY, total / 2, expm1_excess(total) / total)
