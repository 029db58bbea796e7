"""The Poisson family."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special, stats

from cumulant.families.discrete.counts import NaturalCounts
from cumulant.families.domains import POSITIVE
from cumulant.families.failures import insist
from cumulant.numerics.divergences import count_divergence
from cumulant.numerics.elementwise import Reals, every, padded
from cumulant.numerics.gammas import factorial_remainder
from cumulant.numerics.masses import Curve


class Poisson(NaturalCounts):
    """Counts with mean `rate`: s(x) = x, h(x) = 1/x!, θ = ln rate, A(θ) = exp θ.

    >>> Poisson.fit([2, 4, 3, 7]).distribution
    Poisson(rate=4)
    """

    domains = frozendict(rate=POSITIVE)
    rate: Reals

    def __init__(self, rate: ArrayLike) -> None:
        super().__init__(rate=rate)

    def _natural(self) -> Reals:
        return padded(np.log(self.rate))

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(np.exp(theta[..., 0]))

    def _log_partition(self) -> Reals:
        return self.rate

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return -special.gammaln(x + 1)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return -count_divergence(y, self.rate, y - self.rate) - spread

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return -factorial_remainder(x)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return count_divergence(y, centre, difference)

    def _kl(self, other: Self) -> Reals:
        return -other._log_density(self.rate, 0.0)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(y > 0, "every value is 0, so ln rate falls without bound")
        return cls(y)

    def _covariance(self) -> Reals:
        return padded(self.rate, 2)

    def _curve(self) -> Curve:
        mode = np.floor(self.rate)
        return Curve(_log_term, (mode, self.rate), mode, 0.0, np.inf)

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        if every(self.rate < 1e4):  # beyond this, scipy cuts its series short in the tails
            return special.pdtr(x, self.rate), special.pdtrc(x, self.rate)
        return super()._tails(x)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return draw_poisson(rng, self.rate, shape)

    def _mean(self) -> Reals:
        return self.rate

    def _variance(self) -> Reals:
        return self.rate

    def _scipy(self) -> Any:
        return stats.poisson(self.rate)


def draw_poisson(rng: np.random.Generator, rate: Reals, shape: tuple[int, ...]) -> Reals:
    """NumPy's test of acceptance loses its digits at huge rates.

    There the Cornish–Fisher expansion takes over, whose error is of order 1 / rate.
    """
    huge = rate > 1e9
    draws = rng.poisson(np.where(huge, 0.0, rate), shape)
    if not np.any(huge):
        return draws
    z = rng.standard_normal(shape)
    return np.where(huge, np.rint(rate + (np.sqrt(rate) * z + (z * z - 1) / 6)), draws)


def _log_term(step: Reals, mode: Reals, rate: Reals) -> Reals:
    x = mode + step
    return -count_divergence(x, rate, step + (mode - rate)) - factorial_remainder(x)
