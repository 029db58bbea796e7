"""The multivariate normal family."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.domains import POSITIVE_DEFINITE, REAL_VECTOR, numbered, pairs
from cumulant.families.failures import insist_squares
from cumulant.families.family import Family, Moments
from cumulant.families.vector import scatter
from cumulant.families.vector.peers import single
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, joined
from cumulant.numerics.gammas import LOG_2PI
lazy from cumulant.families.rows import Rows


class MultivariateNormal(Family):
    """Vectors with mean μ and covariance Σ.

    s(x) is x and the upper triangle of x xᵀ, h(x) = 1, and θ·s(x) = μᵀΣ⁻¹x − xᵀΣ⁻¹x / 2.

    >>> MultivariateNormal.fit([[0, 0], [2, 0], [0, 4], [2, 4]]).distribution
    MultivariateNormal(mean=[1, 2], cov=[[1, 0], [0, 4]])
    """

    domains = frozendict(mean=REAL_VECTOR, cov=POSITIVE_DEFINITE)
    support = REAL_VECTOR
    mu: Reals
    cov: Reals

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        super().__init__(mean=mean, cov=cov)

    @cached_property
    def _whitener(self) -> Reals:
        return symmetric.whitener(self.cov)

    @cached_property
    def _log_peak(self) -> Reals:
        return np.log(symmetric.diagonal(self._whitener)).sum(-1) - self.mu.shape[-1] * LOG_2PI / 2

    def _squared_length(self, z: Reals) -> Reals:
        white = np.matvec(self._whitener, z) if self.batch_shape else z @ self._whitener.T
        return scatter.squared_length(white)

    def _natural(self) -> Reals:
        precision = symmetric.inverse(self.cov)
        return joined(np.matvec(precision, self.mu), symmetric.trace_form(precision) / -2)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        linear, quadratic = _split(theta)
        cov = symmetric.inverse(-2 * symmetric.from_trace_form(quadratic))
        POSITIVE_DEFINITE.require(cov, "cov")
        return cls(np.matvec(cov, linear), cov)

    def _log_partition(self) -> Reals:
        return self._squared_length(self.mu) / 2 - self._log_peak

    def _fisher(self) -> Reals:
        i, j = np.triu_indices(self.mu.shape[-1])
        unit = np.eye(self.mu.shape[-1])
        # x xᵀ = z zᵀ + μ zᵀ + z μᵀ + constant, and z = x − μ is uncorrelated with z zᵀ.
        slopes = joined(
            unit, self.mu[..., i, None] * unit[j] + self.mu[..., j, None] * unit[i], axis=-2
        )
        products = symmetric.block_diagonal(0 * self.cov, symmetric.product_covariance(self.cov))
        return symmetric.sandwich(slopes, self.cov) + products

    def _population(self) -> Moments:
        return self.mu, self.cov

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        squares = self._squared_length(y - self.mu)
        if np.ndim(spread):
            # Σ⁻¹Σ would carry the rounding of an ill-conditioned Σ into a trace that is exactly d.
            excess = (self._whitener @ (spread - self.cov) * self._whitener).sum((-2, -1))
            squares = squares + y.shape[-1] + excess
        return self._log_peak - squares / 2

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist_squares(y, symmetric.diagonal(spread))
        scatter.require_full_rank(spread)
        return cls._unchecked(mean=y, cov=POSITIVE_DEFINITE.tidy(spread))

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "cov" in given:
            return cls(y, given["cov"])
        mean = given["mean"]
        return cls._estimate(mean, cls._recentred(spread, y, mean, y - mean))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        z, root = rng.standard_normal((*shape, self.mu.shape[-1])), np.linalg.cholesky(self.cov)
        return self.mu + (np.matvec(root, z) if self.batch_shape else z @ root.T)

    def _mean(self) -> Reals:
        return self.mu

    def _variance(self) -> Reals:
        return symmetric.diagonal(self.cov)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return symmetric.outer(difference, difference)

    @classmethod
    def _spread(cls, rows: Rows, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return scatter.mean_products(rows, difference)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        return scatter.plain_moments(x, large)

    @classmethod
    def _width(cls, event: tuple[int, ...]) -> int:
        """Blocks of 512 rows or more keep the matrix products efficient."""
        return min(event[0], 64)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return joined(y, symmetric.triangle(symmetric.outer(y, y) + spread))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        y, products = _split(statistics)
        return y, symmetric.from_triangle(products) - symmetric.outer(y, y)

    def _statistic_names(self) -> list[str]:
        d = self.mu.shape[-1]
        return [*numbered("x", d), *(f"x_{i} x_{j}" for i, j in pairs(d))]

    def _kl(self, other: Self) -> Reals:
        shapes = symmetric.log_det_divergence(self.cov, other.cov, self.cov - other.cov)
        return (shapes + other._squared_length(self.mu - other.mu)) / 2

    def _covariance(self) -> Reals:
        return symmetric.block_diagonal(self.cov, symmetric.product_covariance(self.cov))

    def _errors(self) -> Reals:
        return joined(np.sqrt(self._variance()), scatter.product_errors(self.cov))

    def _errors_given(self, given: Collection[str]) -> Reals:
        return np.sqrt(self._variance()) if "cov" in given else scatter.product_errors(self.cov)

    def _dimension(self) -> int:
        d = int(self.mu.shape[-1])
        return d * (d + 3) // 2

    def _scipy(self) -> Any:
        single(self)
        # Given a matrix, scipy takes columns in very different units for a singular covariance.
        root = stats.Covariance.from_cholesky(np.linalg.cholesky(self.cov))
        return stats.multivariate_normal(self.mu, root)


def _split(values: Reals) -> Moments:
    d = symmetric.order(values.shape[-1] + 1) - 1
    return values[..., :d], values[..., d:]
