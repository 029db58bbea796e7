"""The normal-gamma family, conjugate to a normal's mean and precision."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.families.continuous.gamma import Gamma
from cumulant.families.domains import POSITIVE, REAL, Tuples
from cumulant.families.failures import insist
from cumulant.families.family import Family, Moments
from cumulant.families.formulas import spread_parts
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import EPSILON
from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals, columns, joined, matrix
from cumulant.numerics.gammas import LOG_2PI


class NormalGamma(Family):
    """Pairs (μ, τ): τ is gamma(`shape`, `rate`), and μ is normal with mean `m` and precision k τ.

    s = (τμ, τμ², ln τ, τ), h = 1, and θ = (k m, −k/2, shape − 1/2, −rate − k m²/2).

    >>> NormalGamma(m=5, k=2, shape=3, rate=4).mean().tolist()
    [5.0, 0.75]
    """

    # The coordinates are (τμ, τ). Their spread is the τ-weighted scatter of μ, and the gamma
    # family's spread of τ.
    domains = frozendict(m=REAL, k=POSITIVE, shape=POSITIVE, rate=POSITIVE)
    support = Tuples(REAL, parts=(REAL, POSITIVE))
    _labels = ("x_2 x_1", "x_2 x_1²", "ln x_2", "x_2")
    m: Reals
    k: Reals
    shape: Reals
    rate: Reals

    def __init__(self, m: ArrayLike, k: ArrayLike, shape: ArrayLike, rate: ArrayLike) -> None:
        super().__init__(m=m, k=k, shape=shape, rate=rate)

    @cached_property
    def _precision(self) -> Gamma:
        return Gamma._unchecked(shape=self.shape, rate=self.rate)

    def _natural(self) -> Reals:
        m, k = self.m, self.k
        return columns(k * m, -k / 2, self.shape - 0.5, -self.rate - k * m * m / 2)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        linear, quadratic, power, decay = np.moveaxis(theta, -1, 0)
        m = linear / (-2 * quadratic)
        return cls(m, -2 * quadratic, power + 0.5, -decay - linear * m / 2)

    def _log_partition(self) -> Reals:
        return self._precision._log_partition() + (LOG_2PI - np.log(self.k)) / 2

    def _fisher(self) -> Reals:
        # With z = μ − m, each of τz and τz² is uncorrelated with the other and with τ.
        m, k = self.m, self.k
        normal = symmetric.diagonal_matrix(columns(self._precision._mean() / k, 2 / k**2))
        slopes = matrix([[1, 0, 0, m], [2 * m, 1, 0, m * m], [0, 0, 1, 0], [0, 0, 0, 1]])
        parts = symmetric.block_diagonal(normal, self._precision._fisher())
        return symmetric.sandwich(slopes, parts)

    def _population(self) -> Moments:
        tau, gap = self._precision._population()
        return columns(tau * self.m, tau), columns(1 / self.k, gap)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        scatter, gap = spread_parts(spread)
        return self._joint(y[..., 1], gap, scatter + _squares(y, self.m))

    def _logpdf(self, x: Reals) -> Reals:
        return self._joint(x[..., 1], 0.0, x[..., 1] * (x[..., 0] - self.m) ** 2)

    def _joint(self, tau: Reals, gap: Reals, squares: Reals) -> Reals:
        normal = np.log(self.k) - LOG_2PI + np.log(tau) - gap - self.k * squares
        return self._precision._log_density(tau, gap) + normal / 2

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        (scatter, gap), tau = spread_parts(spread), y[..., 1]
        m = y[..., 0] / tau
        rising = "so the likelihood rises without bound with"
        insist(scatter > tau * (2 * EPSILON * m) ** 2, f"all the means are equal, {rising} k")
        insist(gap > 0, f"all the precisions are equal, {rising} shape")
        precision = Gamma._estimate(tau, gap)
        return cls(m, 1 / scatter, precision.shape, precision.rate)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        tau = np.maximum(self._precision._draw(rng, shape), np.finfo(np.float64).tiny)
        return columns(rng.normal(self.m, 1 / (np.sqrt(self.k) * np.sqrt(tau)), shape), tau)

    def _mean(self) -> Reals:
        return columns(np.where(self.shape > 0.5, self.m, np.inf), self._precision._mean())

    def _variance(self) -> Reals:
        location = np.where(self.shape > 1, self.rate / self.k / (self.shape - 1), np.inf)
        return columns(location, self._precision._variance())

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return columns(x[..., 0] * x[..., 1], x[..., 1])

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        gap = log_divergence(y[..., 1], centre[..., 1], difference[..., 1])
        return columns(_squares(y, centre[..., 0] / centre[..., 1]), gap)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        mu, tau = np.ascontiguousarray(x.T)
        if not (moments := Gamma._shortcut(tau, large)):
            return None
        (mean, gap), m = moments[:2], tau @ mu / len(x) / moments[0]
        scatter = tau @ (mu - m) ** 2 / len(x)
        plain = mean * m * m < 1e6 * scatter < np.inf
        return (np.array([mean * m, mean]), np.array([scatter, gap])) if plain else None

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        scatter, gap = spread_parts(spread)
        normal = columns(y[..., 0], scatter + _squares(y, 0.0))
        return joined(normal, Gamma._statistics(y[..., 1], gap))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        tau, gap = Gamma._moments(statistics[..., 2:])
        y = columns(statistics[..., 0], tau)
        return y, columns(statistics[..., 1] - _squares(y, 0.0), gap)

    def _event_shape(self) -> tuple[int, ...]:
        return (2,)

    def _kl(self, other: Self) -> Reals:
        squares = other.k * self._precision._mean() * (self.m - other.m) ** 2
        normal = log_divergence(other.k, self.k, other.k - self.k) + squares
        return self._precision._kl(other._precision) + normal / 2

    def _covariance(self) -> Reals:
        normal = columns(1 / (self.k * self._precision._mean()), 2 * self.k**2)
        blocks = symmetric.diagonal_matrix(normal), self._precision._covariance()
        return symmetric.block_diagonal(*blocks)


def _squares(y: Reals, m: Reals) -> Reals:
    """τ (μ − m)², for y = (τμ, τ)."""
    apart = y[..., 0] - y[..., 1] * m
    return apart * (apart / y[..., 1])
