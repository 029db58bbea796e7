"""What the families with one probability share."""

from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special

from cumulant.families.discrete.counts import NaturalCounts
from cumulant.families.domains import UNIT, Range
from cumulant.families.family import Family, Moments
from cumulant.numerics.divergences import count_divergence
from cumulant.numerics.elementwise import Reals, padded
from cumulant.numerics.intervals import logit_interval

NEGATIVE = Range("below 0", upper=0.0)


class Chance(NaturalCounts):
    """Counts with a probability `p`.

    A member keeps q = 1 − p and both logarithms, as p alone can round to 0 or 1.
    """

    _kept: ClassVar[tuple[str, ...]] = ("_q", "_log_p", "_log_q")
    p: Reals

    @cached_property
    def _q(self) -> Reals:
        return 1 - self.p

    @cached_property
    def _log_p(self) -> Reals:
        return np.log(self.p)

    @cached_property
    def _log_q(self) -> Reals:
        return np.log1p(-self.p)

    @classmethod
    def _from_logs(cls, log_p: Reals, log_q: Reals) -> Self:
        return cls._made(np.exp(log_p), np.exp(log_q), log_p, log_q)

    @classmethod
    def _from_odds(cls, successes: Reals, failures: Reals) -> Self:
        p, q = successes / (successes + failures), failures / (successes + failures)
        return cls._made(p, q, log_chance(p, q), log_chance(q, p))

    @classmethod
    def _made(cls, p: Reals, q: Reals, log_p: Reals, log_q: Reals) -> Self:
        if cls._unknown():
            raise cls._lacking()
        return cls._unchecked(p=np.asarray(p)[()], _q=q, _log_p=log_p, _log_q=log_q)

    def _jacobian(self, function: Callable[[Self], Reals]) -> Reals:
        """The complex step moves all that the member keeps."""
        p, q, step = self.p, self._q, 1e-20j * self.p * self._q
        logs = self._log_p + step / p, self._log_q - step / q
        moved = self.family._made(p + step, q - step, *logs)
        return padded(function(moved).imag / padded(step.imag))

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments:
        return logit_interval(self._log_p - self._log_q, error / (self.p * self._q), level)

    def _apart(self, other: Self) -> Reals:
        """p less the other's p."""
        return np.where((self.p < 0.5) | (other.p < 0.5), self.p - other.p, other._q - self._q)

    def _trial_kl(self, other: Self) -> Reals:
        """The KL of one trial."""
        return split_divergence(self.p, self._q, self._apart(other), other._log_p, other._log_q)

    def _beta_tails(self, a: Reals, b: Reals) -> tuple[Reals, Reals]:
        """The two tails of the beta law at p."""
        flip = self.p > 0.5
        place = np.where(flip, b, a), np.where(flip, a, b), np.where(flip, self._q, self.p)
        below, above = special.betainc(*place), special.betaincc(*place)
        return np.where(flip, above, below), np.where(flip, below, above)


class FixedChance(Chance):
    """A family whose structural parameter is fixed at 1, where h(x) = 1."""

    domains = frozendict(p=UNIT)
    structural: ClassVar[tuple[str, ...]] = ()

    def __init__(self, p: ArrayLike) -> None:
        Family.__init__(self, p=p)

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return 0.0

    _offset = _log_base

    def _entropy(self) -> Reals:
        return -self._log_density(*self._population())


def log_chance(p: Reals, q: Reals) -> Reals:
    """ln p, where q = 1 − p."""
    return np.where(q < 0.5, np.log1p(-q), np.log(p))[()]


def log_complement(log_p: Reals) -> Reals:
    """ln(1 − p)."""
    return log_chance(-np.expm1(log_p), np.exp(log_p))


def split_divergence(a: Reals, b: Reals, excess: Reals, log_p: Reals, log_q: Reals) -> Reals:
    """The divergence of the split (a, b) from its total shared as (p, q); `excess` is aq − bp."""
    log_total = np.log(a + b)
    first = count_divergence(a, None, excess, log_total + log_p)
    return first + count_divergence(b, None, -excess, log_total + log_q)
