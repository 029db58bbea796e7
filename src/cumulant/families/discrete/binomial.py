"""The binomial family."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special, stats

from cumulant.errors import InputError
from cumulant.families.discrete.chance import Chance, split_divergence
from cumulant.families.domains import COUNT, UNIT, Range, shown
from cumulant.families.failures import insist
from cumulant.families.family import Moments
from cumulant.numerics.divergences import count_divergence
from cumulant.numerics.elementwise import Reals, columns, every, padded
from cumulant.numerics.gammas import factorial_remainder
from cumulant.numerics.masses import Curve

TRIALS = Range("a whole number from 1 to 2^53", 1.0, 2.0**53, closed=True, discrete=True)


class Binomial(Chance):
    """Successes in `n` trials: s(x) = x, h(x) = C(n, x), θ = logit p, A(θ) = n ln(1 + exp θ).

    >>> Binomial.fit([2, 4, 3], n=10).distribution
    Binomial(n=10, p=0.3)
    """

    # A sample's spread is a pair: its mean divergence, and its mean number of failures. Where those
    # are rare, n less the mean would lose their digits.
    domains = frozendict(n=TRIALS, p=UNIT)
    structural: ClassVar[tuple[str, ...]] = ("n",)
    n: Reals

    def __init__(self, n: ArrayLike, p: ArrayLike) -> None:
        super().__init__(n=n, p=p)

    @classmethod
    def fixed(cls, **values: Any) -> type[Any]:
        """The subfamily in which the named parameters have these values."""
        if np.ndim(values.get("n", 0)):
            raise InputError(
                "n must be one number; for different numbers of trials, use "
                "Bernoulli.fit([1, 0], weights=[all successes, all failures])"
            )
        return super().fixed(**values)

    @classmethod
    def _support(cls) -> Range:
        if (n := cls.known.get("n")) is None:
            return COUNT
        return Range(f"a whole number from 0 to {shown(n, 'n')}", 0.0, n, True, True)

    def _natural(self) -> Reals:
        near_half = np.log1p((2 * self.p - 1) / self._q)
        return padded(np.where(abs(self.p - 0.5) < 0.1, near_half, self._log_p - self._log_q))

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls._from_logs(-np.logaddexp(0, -theta[..., 0]), -np.logaddexp(0, theta[..., 0]))

    def _log_partition(self) -> Reals:
        return -self.n * self._log_q

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        n = cls._given("n")
        fewer = np.minimum(x, n - x)
        saturated = special.xlogy(fewer, fewer / n) + (n - fewer) * np.log1p(-fewer / n)
        return cls._offset(x) - saturated

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        divergence, rest = unpacked(self.n, y, spread)
        excess = y * self._q - rest * self.p
        return -split_divergence(y, rest, excess, self._log_p, self._log_q) - divergence

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        n = cls._given("n")
        return factorial_remainder(n) - (factorial_remainder(x) + factorial_remainder(n - x))

    @classmethod
    def _recentred(cls, spread: Reals, y: Reals, centre: Reals, difference: Reals) -> Reals:
        n = cls._given("n")
        own, rest = unpacked(n, y, spread)
        common = count_divergence(rest, rest + difference, -difference)
        failures = np.where(n - centre < 1, _lift(n, centre, rest), common)
        return columns(own + count_divergence(y, centre, difference) + failures, rest)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if (plain := super()._shortcut(x, large)) is None:
            return None
        n = cls._given("n")
        return plain[0], packed(n, plain[0], (n - x).mean(-1)), *plain[2:]

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        n, y = cls._given("n"), statistics[..., 0]
        return y, packed(n, y, n - y)

    def _population(self) -> Moments:
        return self._mean(), packed(self.n, self._mean(), self.n * self._q)

    def _kl(self, other: Self) -> Reals:
        return self.n * self._trial_kl(other)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        n = cls._given("n")
        insist(y > 0, "every value is 0, so the log odds fall without bound")
        rest = unpacked(n, y, spread)[1]
        insist(rest > 0, f"every value is {shown(n, 'n')}, so the log odds rise without bound")
        return cls._from_odds(y, rest)

    def _covariance(self) -> Reals:
        return padded(self.p * self._q / self.n, 2)

    def _curve(self) -> Curve:
        return binomial_curve(self.n, self.p, self._q, self._log_p, self._log_q)

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        if every(self.n <= 1e5):
            return self._beta_tails(x + 1, self.n - x)[::-1]
        return super()._tails(x)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        fewer = rng.binomial(np.int64(self.n), np.minimum(self.p, self._q), shape)
        return np.where(self.p > self._q, self.n - fewer, fewer)

    def _mean(self) -> Reals:
        return self.n * self.p

    def _variance(self) -> Reals:
        return self.n * self.p * self._q

    def _scipy(self) -> Any:
        return stats.binom(np.int64(self.n), self.p)


def packed(n: Reals, y: Reals, rest: Reals) -> Reals:
    """The spread of no divergence, at y successes and `rest` failures."""
    return columns(_lift(n, y, rest), rest)


def unpacked(n: Reals, y: Reals, spread: Reals) -> tuple[Reals, Reals]:
    """The divergence and the failures in a spread. That of single observations is a plain 0."""
    if np.ndim(spread) <= np.ndim(y):
        return spread, n - y
    return spread[..., 0] - _lift(n, y, spread[..., 1]), spread[..., 1]


def _lift(n: Reals, y: Reals, rest: Reals) -> Reals:
    """With under one failure on average, a spread holds the mean r ln r, which needs no centre."""
    return np.where((n - y < 1) & (rest > 0), rest * np.log(rest), 0.0)


def binomial_curve(n: Reals, p: Reals, q: Reals, log_p: Reals, log_q: Reals) -> Curve:
    mode = np.minimum(np.floor((n + 1) * p), n)
    parameters = mode, n - mode, mode * q - (n - mode) * p, log_p, log_q
    return Curve(_log_term, parameters, mode, 0.0, n)


def _log_term(step: Reals, mode: Reals, rest: Reals, excess: Reals, *logs: Reals) -> Reals:
    a, b = mode + step, rest - step
    remainders = factorial_remainder(a) + factorial_remainder(b)
    return -split_divergence(a, b, excess + step, *logs) - remainders
