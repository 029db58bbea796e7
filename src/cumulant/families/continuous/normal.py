"""The normal family."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.domains import POSITIVE, REAL
from cumulant.families.failures import ALL_EQUAL, insist, insist_squares
from cumulant.families.family import Family, Filler, Moments
from cumulant.families.rows import Rows
from cumulant.numerics import laws
from cumulant.numerics.divergences import expm1_excess, log_ratio
from cumulant.numerics.elementwise import Reals, columns, every, matrix
from cumulant.numerics.gammas import LOG_2PI
lazy from cumulant.families.continuous import kernels


class Normal(Family):
    """The normal law: s(x) = (x, x²), h(x) = 1, θ = (mean / sd², −1 / (2 sd²)).

    >>> Normal.fit([1.0, 2.0, 6.0]).distribution
    Normal(mean=3, sd=2.16025)
    """

    domains = frozendict(mean=REAL, sd=POSITIVE)
    support = REAL
    _labels = ("x", "x²")
    mu: Reals
    sd: Reals

    def __init__(self, mean: ArrayLike, sd: ArrayLike) -> None:
        super().__init__(mean=mean, sd=sd)

    def _natural(self) -> Reals:
        return columns(self.mu / self.sd / self.sd, -0.5 / self.sd / self.sd)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        variance = -0.5 / theta[..., 1]
        return cls(theta[..., 0] * variance, np.sqrt(variance))

    def _log_partition(self) -> Reals:
        return ((self.mu / self.sd) ** 2 + LOG_2PI) / 2 + np.log(self.sd)

    def _fisher(self) -> Reals:
        mean, v = self.mu, self.sd**2
        return matrix([[v, 2 * mean * v], [2 * mean * v, 2 * v * (v + 2 * mean**2)]])

    def _population(self) -> Moments:
        return self.mu, self.sd**2

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        constant = (spread / self.sd / self.sd + LOG_2PI) / 2 + np.log(self.sd)
        return -0.5 * ((y - self.mu) / self.sd) ** 2 - constant

    def _filler(self) -> Filler:
        unit, peak = math.sqrt(0.5) / self.sd, self._log_density(self.mu, 0.0)
        return lambda x, out: kernels.peaked(x, out, self.mu, 0.0, unit, peak)

    def _entropy(self) -> Reals:
        return (1 + LOG_2PI) / 2 + np.log(self.sd)

    def _kl(self, other: Self) -> Reals:
        scales = expm1_excess(2 * log_ratio(self.sd, other.sd))
        return (scales + ((self.mu - other.mu) / other.sd) ** 2) / 2

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return difference * difference

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return columns(y, y * y + spread)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics[..., 0], statistics[..., 1] - statistics[..., 0] ** 2

    _shortcut_takes_batches = True

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        n = x.shape[-1]
        if large:
            centre, total, squares = kernels.centred_sums(x)
        else:
            centre = np.add.reduce(x, -1) / n
            apart = x - (centre[..., None] if x.ndim > 1 else centre)
            total, squares = np.add.reduce(apart, -1), np.add.reduce(apart * apart, -1)
        return moments_about(centre, total / n, squares / n)

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> tuple[Reals, ...] | None:
        centre = rows.average(y, empty=y[0])
        apart = y - rows.each(centre)
        return moments_about(centre, rows.average(apart), rows.average(apart * apart, empty=1.0))

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist_squares(y, spread)
        insist(spread > 0, ALL_EQUAL)
        return cls(y, spread**0.5)

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "sd" in given:
            return cls(y, given["sd"])
        return cls._estimate(given["mean"], spread + (y - given["mean"]) ** 2)

    def _information(self) -> Reals:
        return matrix([[1 / self.sd**2, 0.0], [0.0, 2 / self.sd**2]])

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return rng.normal(self.mu, self.sd, shape)

    def _mean(self) -> Reals:
        return self.mu

    def _variance(self) -> Reals:
        return self.sd**2

    def _scipy(self) -> Any:
        return stats.norm(self.mu, self.sd)

    def _law(self) -> Any:
        return laws.normal(self.mu, self.sd)


def moments_about(centre: Reals, shift: Reals, square: Reals) -> tuple[Reals, ...] | None:
    """A `_shortcut` from the means of x − `centre` and its square, unless they cancel."""
    spread = square - shift * shift
    if not every((shift * shift < 100 * spread) & (spread < math.inf)):
        return None
    mean = centre + shift
    return mean, spread, shift - (mean - centre)
