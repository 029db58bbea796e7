"""The continuous Bernoulli family."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.errors import InputError
from cumulant.families.bounded.truncated_exponential import TruncatedExponential
from cumulant.families.domains import UNIT, Range
from cumulant.families.family import Family, Moments
from cumulant.numerics.elementwise import Reals, logistic, padded
from cumulant.numerics.intervals import logit_interval


class ContinuousBernoulli(TruncatedExponential):
    """A density ∝ pˣ (1 − p)¹⁻ˣ from 0 to 1: the truncated exponential with rate = −logit p.

    s(x) = x, h(x) = 1, θ = logit p, A(θ) = ln((exp θ − 1) / θ).

    >>> ContinuousBernoulli.fit([0.0, 0.4, 0.6, 1.0]).distribution
    ContinuousBernoulli(p=0.5)
    """

    domains = frozendict(p=UNIT)
    support = Range("from 0 to 1", 0.0, 1.0, closed=True)
    structural = ()
    lower, upper = np.float64(0), np.float64(1)
    known = frozendict(lower=lower, upper=upper)
    _kept = ("rate", "_rounded")
    _rounded = False
    """Whether p was rounded from the rate, and so has fewer digits."""
    p: Reals

    def __init__(self, p: ArrayLike) -> None:
        Family.__init__(self, p=p)

    @cached_property
    def rate(self) -> Reals:
        """ln((1 − p) / p), the rate at which the density falls."""
        p = self.p
        near_half = np.log1p((1 - 2 * p) / p)
        return np.where(abs(p - 0.5) < 0.25, near_half, np.log1p(-p) - np.log(p))[()]

    @classmethod
    def _from_rate(cls, rate: Reals) -> Self:
        return cls._unchecked(p=logistic(-rate), rate=rate, _rounded=True)

    def _rate_less(self, other: Self) -> Reals:
        direct = super()._rate_less(other)
        if self._rounded or other._rounded:
            return direct
        odds = (other.p - self.p) / (self.p * (1 - other.p))
        return np.where(abs(odds) < 0.5, np.log1p(odds), direct)

    def _stretch(self) -> Reals:
        """The derivative of p by its log odds."""
        if np.any(abs(self.rate) > 300):
            raise InputError(
                "p is too near 0 or 1 for float64 to hold its standard error; "
                "use TruncatedExponential with lower=0 and upper=1"
            )
        return self.p * logistic(self.rate)

    def _jacobian(self, function: Callable[[Self], Reals]) -> Reals:
        """The complex step moves the rate too, as p alone can round to 1."""
        step = 1e-20 * self._stretch()
        moved = self._unchecked(p=self.p + 1j * step, rate=self.rate - 1e-20j)
        return padded(function(moved).imag / padded(step))

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments:
        return logit_interval(-self.rate, error / self._stretch(), level)

    def _errors(self) -> Reals:
        return padded(self._stretch() / np.sqrt(self._variance()))

    def _covariance(self) -> Reals:
        return padded(self._errors() ** 2)
