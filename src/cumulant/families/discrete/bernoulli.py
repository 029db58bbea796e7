"""One trial, in minimal and in overcomplete form."""

from typing import Any, Self

import numpy as np
lazy from scipy import stats

from cumulant.families.discrete.binomial import Binomial, unpacked
from cumulant.families.discrete.chance import FixedChance
from cumulant.families.domains import SHARES, Range
from cumulant.families.family import Moments
from cumulant.numerics.elementwise import Reals, columns, matrix


class _Trial(FixedChance, Binomial):
    """The binomial family with n = 1."""

    support = Range("0 or 1", 0.0, 1.0, closed=True, discrete=True)
    n = np.float64(1)
    known = frozendict(n=n)

    @classmethod
    def _support(cls) -> Range:
        return cls.support

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return y * self._log_p + unpacked(1.0, y, spread)[1] * self._log_q

    @classmethod
    def _recentred(cls, spread: Reals, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return columns(0.0, unpacked(1.0, y, spread)[1])

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        return self._q + 0 * x, self.p + 0 * x

    def _scipy(self) -> Any:
        return stats.bernoulli(self.p)

    def minimal(self) -> Bernoulli:
        """The same distribution with s(x) = x."""
        return Bernoulli._made(self.p, self._q, self._log_p, self._log_q)

    def overcomplete(self) -> OvercompleteBernoulli:
        """The same distribution with s(x) = (x, 1 − x) and θ = (ln p, ln(1 − p))."""
        return OvercompleteBernoulli._made(self.p, self._q, self._log_p, self._log_q)


class Bernoulli(_Trial):
    """1 with probability `p`, or else 0: s(x) = x, h(x) = 1, θ = logit p, A(θ) = ln(1 + exp θ).

    >>> Bernoulli.fit([True, False, False, False]).distribution
    Bernoulli(p=0.25)
    """


class OvercompleteBernoulli(_Trial):
    """`Bernoulli` with s(x) = (x, 1 − x), θ = (ln p, ln(1 − p)) and A(θ) = ln Σ exp θ.

    Adding a number to both entries of θ changes A alone.

    >>> OvercompleteBernoulli.from_natural([2.0, 2.0]).minimal()
    Bernoulli(p=0.5)
    """

    is_natural = False
    is_minimal = False
    _labels = ("x", "1 − x")
    _kept = (*_Trial._kept, "_shift")
    _shift: Reals = 0.0

    def _natural(self) -> Reals:
        return columns(self._log_p + self._shift, self._log_q + self._shift)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        member = super()._from_natural(theta[..., :1] - theta[..., 1:2])
        return member._keeping(_shift=np.logaddexp(theta[..., 0], theta[..., 1]))

    def _log_partition(self) -> Reals:
        return self._shift

    def _expectation(self) -> Reals:
        return columns(self.p, self._q)

    def _fisher(self) -> Reals:
        v = self._variance()
        return matrix([[v, -v], [-v, v]])

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return columns(y, unpacked(1.0, y, spread)[1])

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        SHARES.require(statistics, "expectation")
        return statistics[..., 0], columns(0.0, statistics[..., 1])

    def _dimension(self) -> int:
        return 1
