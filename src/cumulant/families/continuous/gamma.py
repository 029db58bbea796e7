"""The gamma family."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.domains import POSITIVE
from cumulant.families.failures import ALL_EQUAL, insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.families.rows import Rows
from cumulant.numerics import gammas, laws
from cumulant.numerics.divergences import log_divergence, log_ratio
from cumulant.numerics.elementwise import Reals, columns, every, matrix
lazy from cumulant.families.continuous import kernels
lazy from cumulant.numerics import incomplete_gamma, inversion

PLAIN_SPREAD = 1e-4
"""The ln(mean) − mean(ln) down to which plain sums keep 11 digits."""

PLAIN_SHAPE = 1e3
"""The shape up to which the textbook form of a log density keeps 11 digits."""


class Gamma(Family):
    """The density ∝ x^(shape − 1) exp(−rate x): s(x) = (ln x, x), θ = (shape − 1, −rate), h = 1.

    >>> Gamma(shape=2, rate=3).natural
    array([ 1., -3.])
    """

    domains = frozendict(shape=POSITIVE, rate=POSITIVE)
    support = POSITIVE
    _labels = ("ln x", "x")
    shape: Reals
    rate: Reals

    def __init__(self, shape: ArrayLike, rate: ArrayLike) -> None:
        super().__init__(shape=shape, rate=rate)

    def _natural(self) -> Reals:
        return columns(self.shape - 1, -self.rate)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(theta[..., 0] + 1, -theta[..., 1])

    def _log_partition(self) -> Reals:
        return gammas.stirling(self.shape) + self.shape * (log_ratio(self.shape, self.rate) - 1)

    def _fisher(self) -> Reals:
        between = 1 / self.rate
        return matrix([[gammas.trigamma(self.shape), between], [between, self._variance()]])

    def _population(self) -> Moments:
        return self._mean(), gammas.digamma_gap(self.shape)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        k, mean = self.shape, self._mean()
        apart = k * log_divergence(y, mean, y - mean)
        return ((1 - k) * spread - gammas.stirling(k)) - apart - np.log(y)

    def _logpdf(self, x: Reals) -> Reals:
        k = self.shape
        if not every(k < PLAIN_SHAPE / 10):
            return self._log_density(x, 0.0)
        return (k - 1) * np.log(x) - self.rate * x - self._log_partition()

    def _filler(self) -> Filler | None:
        return power_filler(self, self.shape, self._mean(), 1)

    def _kl(self, other: Self) -> Reals:
        mean, centre = self._mean(), other._mean()
        # The difference of the means, from differences that are exact for close members.
        apart = ((self.shape - other.shape) - centre * (self.rate - other.rate)) / self.rate
        close = (abs(self.rate - other.rate) < self.rate / 2) & (abs(mean - centre) < centre / 2)
        means = log_divergence(mean, centre, np.where(close, apart, mean - centre))
        return gammas.stirling_divergence(other.shape, self.shape) + other.shape * means

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return log_divergence(y, centre, difference)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return columns(np.log(y) - spread, y)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics[..., 1], np.log(statistics[..., 1]) - statistics[..., 0]

    _shortcut_takes_batches = True

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        moments = log_moments(x, large)
        return moments if is_plain(*moments) else None

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> Moments | None:
        moments = averaged_logs(rows, y)
        return moments if is_plain(*moments) else None

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(spread > 0, ALL_EQUAL)
        shape = gammas.invert_digamma_gap(spread)
        return cls(shape, shape / y)

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "shape" in given:
            insist(y > 0, ALL_EQUAL)
            return cls(given["shape"], given["shape"] / y)
        rate = given["rate"]
        return cls(gammas.invert_digamma(np.log(y) + np.log(rate) - spread), rate)

    def _covariance(self) -> Reals:
        v, ratio = 1 / gammas.trigamma_gap(self.shape), self.rate / self.shape
        return matrix([[v, v * ratio], [v * ratio, (v + self.shape) * ratio**2]])

    def _errors(self) -> Reals:
        v = 1 / gammas.trigamma_gap(self.shape)
        return columns(np.sqrt(v), np.sqrt(v + self.shape) / self._mean())

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return rng.standard_gamma(self.shape, shape) / self.rate

    def _mean(self) -> Reals:
        return self.shape / self.rate

    def _variance(self) -> Reals:
        return self._mean() / self.rate

    def _scipy(self) -> Any:
        return stats.gamma(self.shape, scale=1 / self.rate)

    def _law(self) -> Any:
        def tails(x: Reals) -> Moments:
            return incomplete_gamma.tails(self.shape, self.rate * x)

        law: Any = laws.gamma(self.shape, self.rate)
        if not every(self.shape < incomplete_gamma.LARGE_SHAPE):
            law = inversion.Law(tails, 0.0, math.inf, False, self.batch_shape)
        return law if every(self.shape >= 1) else laws.near_zero(law, self.shape, 1 / self.rate, 1)


def unsigned_mean(x: Reals, power: int, large: bool) -> Reals:
    """The mean of x to a `power` of 1, 2 or −1 along the last axis; NaN if any x is below 0."""
    if large:
        return kernels.unsigned_mean(x, power)
    total = np.add.reduce(x if power == 1 else x * x if power == 2 else 1 / x, -1)
    return total / x.shape[-1] if x.min() >= 0 else total * np.nan


def log_moments(x: Reals, large: bool, power: int = 1) -> Moments:
    """The mean and ln(mean) − mean(ln) of x to a `power` of 1, 2 or −1, along the last axis.

    They are not both finite unless all x are above 0.
    """
    if large:
        return kernels.log_moments(x, p=power)
    if power != 1:  # A subnormal square has lost digits.
        x = 1 / x if power < 0 else np.where(x >= 1e-153, x * x, math.nan)
    n = x.shape[-1]
    if x.ndim > 1:
        mean = x.mean(-1)
        return mean, np.where(mean > 0, -np.log(x / mean[..., None]).mean(-1), math.nan)
    # Python's floats are several times quicker than NumPy's in the arithmetic that follows.
    mean = float(np.add.reduce(x)) / n
    if not mean > 0:
        return 1.0, math.nan
    if n < 4096 or not 1e-15 < x.min() <= mean * n < 1e15:
        return mean, -float(np.add.reduce(np.log(x / mean))) / n
    # One logarithm serves eight values, whose product cannot leave the range of float64.
    products = np.multiply.reduce(x[n % 8 :].reshape(8, -1))
    products[: n % 8] *= x[: n % 8] / mean
    return mean, -float(np.add.reduce(np.log(products / mean**8))) / n


def averaged_logs(rows: Rows, y: Reals) -> Moments:
    """`log_moments` for `rows` with weights or groups."""
    mean = rows.average(y, empty=y[0])
    ratios = y / rows.each(mean)
    return mean, -rows.average(np.log(ratios, out=ratios), empty=-1.0)


def is_plain(mean: Reals, spread: Reals) -> bool:
    """Whether `log_moments` has kept 11 digits."""
    return every((mean > 1e-290) & (spread > PLAIN_SPREAD) & (spread < math.inf))


def plain_shares(y: Reals, spread: Reals) -> Moments | None:
    """The `log_moments` of shares on the last axis, if they have kept 11 digits."""
    return (y, spread) if is_plain(y.min(-1), np.vecdot(y, spread)) else None


def power_filler(member: Family, shape: float, mean: float, power: int) -> Filler | None:
    """The log density of a `member` under which x^`power` is gamma with this `shape` and `mean`."""
    centre = np.float64(mean) ** (1 / power)
    level = member._logpdf(centre)
    if not (shape < PLAIN_SHAPE and 1e-150 < centre < 1e150):
        return None
    return lambda x, out: kernels.power(x, out, 1 / centre, power, shape * power - 1, shape, level)
