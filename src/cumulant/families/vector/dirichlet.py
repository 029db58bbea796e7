"""The Dirichlet family."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.gamma import PLAIN_SHAPE, averaged_logs, plain_shares
from cumulant.families.domains import POSITIVE, SHARES, TOLERANCE, Vectors, numbered
from cumulant.families.failures import insist
from cumulant.families.family import Family, Moments
from cumulant.families.rows import Rows
from cumulant.families.vector.peers import single
from cumulant.numerics import dirichlet
from cumulant.numerics.divergences import others
from cumulant.numerics.elementwise import Reals, every
lazy from cumulant.numerics import column_kernels

_DEPTH = 16
"""Shares multiplied together before one logarithm is taken."""

_TINY = 1e-300


class Dirichlet(Family):
    """Shares that sum to 1: s(x) = ln x, h(x) = 1, θ = α − 1, A = Σ ln Γ(α) − ln Γ(Σα).

    >>> Dirichlet(alpha=[1, 3, 4]).mean().tolist()
    [0.125, 0.375, 0.5]
    """

    domains = frozendict(alpha=Vectors(POSITIVE, 2))
    support = SHARES
    alpha: Reals

    def __init__(self, alpha: ArrayLike) -> None:
        super().__init__(alpha=alpha)

    def _natural(self) -> Reals:
        return self.alpha - 1

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(theta + 1)

    def _log_partition(self) -> Reals:
        return dirichlet.log_beta(self.alpha)

    def _fisher(self) -> Reals:
        return dirichlet.fisher(self.alpha)

    def _population(self) -> Moments:
        return dirichlet.population(self.alpha)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return dirichlet.log_density(self.alpha, y, spread)

    def _logpdf(self, x: Reals) -> Reals:
        if self.batch_shape or self.alpha.sum() > PLAIN_SHAPE:
            return super()._logpdf(x)
        # With small α the textbook formula loses no digit that matters, and is much shorter.
        theta, total = self._natural(), x @ np.ones(x.shape[-1])
        return np.log(x) @ theta - (np.log(total) * theta.sum() + self._log_beta)

    @cached_property
    def _log_beta(self) -> Reals:
        return self._log_partition()

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        cause = "all rows are equal, so the likelihood rises without bound with the sum of alpha"
        insist(dirichlet.deficit(y, spread) > 0, cause)
        return cls(dirichlet.estimate(y, spread))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return draw_shares(rng, self.alpha, (*shape, self.alpha.shape[-1]))

    def _mean(self) -> Reals:
        return dirichlet.shares(self.alpha)

    def _variance(self) -> Reals:
        mean = self._mean()
        return mean * others(mean) / (self.alpha.sum(-1, keepdims=True) + 1)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return SHARES.tidy(x)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return dirichlet.divergence(y, centre, difference)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        if large:
            x = np.ascontiguousarray(x)
            sums, products, excess = column_kernels.share_products(x, _DEPTH, TOLERANCE)
            products = products if products.min() > _TINY else x
        else:
            totals = x @ np.ones(x.shape[-1])
            if not every(abs(totals - 1) <= TOLERANCE):
                return None
            sums, products, excess = np.ones(len(x)) @ x, x, np.log(totals).sum()
        y = sums / sums.sum()
        spread = np.log(y) - (np.ones(len(products)) @ np.log(products) - excess) / len(x)
        return plain_shares(y, spread)

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> Moments | None:
        return plain_shares(*averaged_logs(rows, y))

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return dirichlet.mean_logs(y, spread)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return dirichlet.moments(statistics)

    def _statistic_names(self) -> list[str]:
        return numbered("ln x", self.alpha.shape[-1])

    def _kl(self, other: Self) -> Reals:
        return dirichlet.kl(self.alpha, other.alpha)

    def _covariance(self) -> Reals:
        return dirichlet.covariance(self.alpha)

    def _errors(self) -> Reals:
        return np.sqrt(dirichlet.variances(self.alpha))

    def _scipy(self) -> Any:
        single(self)
        return stats.dirichlet(self.alpha)


def draw_shares(rng: np.random.Generator, alpha: Reals, shape: tuple[int, ...]) -> Reals:
    """Dirichlet draws. A share too small for float64 is rounded up, to stay in the support."""
    if alpha.min() >= 0.1:
        sizes = rng.standard_gamma(alpha, shape)
    else:
        # Every gamma variate of a row could underflow; Γ(α + 1) U^(1/α) has the law of Γ(α).
        logs = np.log(rng.standard_gamma(alpha + 1, shape)) - rng.exponential(size=shape) / alpha
        sizes = np.exp(logs - logs.max(-1, keepdims=True))
    return np.maximum(dirichlet.shares(sizes), np.finfo(np.float64).tiny)
