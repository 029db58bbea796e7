"""The normal-inverse-Wishart family, conjugate to a normal's mean vector and covariance."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.families.domains import (
    POSITIVE,
    POSITIVE_DEFINITE,
    REAL,
    REAL_VECTOR,
    Vectors,
    numbered,
)
from cumulant.families.failures import insist
from cumulant.families.family import Family, Moments
from cumulant.families.formulas import spread_parts
from cumulant.families.vector.inverse_wishart import InverseWishart
from cumulant.families.vector.matrices import require_df
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import EPSILON
from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals, columns, joined, padded
from cumulant.numerics.gammas import LOG_2PI


class _MeansAndCovariances(Vectors):
    ndim = 2

    def fits(self, shape: tuple[int, ...]) -> bool:
        return shape[-2] - 1 == shape[-1] > 0

    def layout(self) -> str:
        return "a mean on top of a covariance matrix, d + 1 rows of d, along its last two axes"

    def condition(self, x: Reals) -> tuple[Any, str]:
        valid, rule = POSITIVE_DEFINITE.condition(x[..., 1:, :])
        return valid, f"a mean on top of {rule}"

    def example(self, size: int, variant: float = 1.0) -> Reals:
        return _stacked(
            REAL_VECTOR.example(size, variant), POSITIVE_DEFINITE.example(size, variant)
        )


class NormalInverseWishart(Family):
    """Pairs (μ, Σ): Σ is inverse Wishart(`df`, `scale`), and μ is normal(`m`, Σ / `k`).

    An observation has shape (d + 1, d): `x[..., 0, :]` is μ and `x[..., 1:, :]` is Σ. s is Σ⁻¹μ,
    μᵀΣ⁻¹μ and the inverse Wishart's statistics, and h = 1. The coordinates are Σ⁻¹μ on top of Σ⁻¹.

    >>> NormalInverseWishart(m=[1, 2], k=1, df=5, scale=[[2, 0], [0, 4]]).mean().tolist()
    [[1.0, 2.0], [1.0, 0.0], [0.0, 2.0]]
    """

    domains = frozendict(m=REAL_VECTOR, k=POSITIVE, df=POSITIVE, scale=POSITIVE_DEFINITE)
    support = _MeansAndCovariances(REAL)
    m: Reals
    k: Reals
    df: Reals
    scale: Reals

    def __init__(self, m: ArrayLike, k: ArrayLike, df: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(m=m, k=k, df=df, scale=scale)
        require_df(self.df, self._order)

    @property
    def _order(self) -> int:
        return int(self.m.shape[-1])

    @cached_property
    def _matrix(self) -> InverseWishart:
        return InverseWishart._unchecked(df=self.df, scale=self.scale)

    def _natural(self) -> Reals:
        linear = padded(self.k) * self.m
        inner = self._matrix._natural() + _coupling(linear, self.m)
        return joined(linear, padded(self.k / -2), inner)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        linear, quadratic, inner = _split(theta)
        POSITIVE.require(k := -2 * quadratic, "k")
        m = linear / padded(k)
        matrix = InverseWishart._from_natural(inner - _coupling(linear, m))
        return cls(m, k, matrix.df, matrix.scale)

    def _log_partition(self) -> Reals:
        return self._matrix._log_partition() + self._order * (LOG_2PI - np.log(self.k)) / 2

    def _fisher(self) -> Reals:
        # With z = μ − m, each of Σ⁻¹z and zᵀΣ⁻¹z is uncorrelated with the other and with Σ.
        d, m, k = self._order, self.m, padded(self.k, 2)
        parts = symmetric.block_diagonal(
            self._matrix._centre / k, 2 * d / k**2, self._matrix._fisher()
        )
        slopes = np.zeros_like(parts) + np.eye(parts.shape[-1])
        rows = symmetric.outer(np.eye(d), m[..., None, :])
        slopes[..., :d, d + 1 : -1] = symmetric.trace_form(rows + rows.mT) / 2
        slopes[..., d, :d] = 2 * m
        slopes[..., d, d + 1 : -1] = symmetric.trace_form(symmetric.outer(m, m))
        return symmetric.sandwich(slopes, parts)

    def _population(self) -> Moments:
        precision, gap = self._matrix._population()
        return _stacked(_times(precision, self.m), precision), columns(self._order / self.k, gap)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        scatter, gap = spread_parts(spread)
        return self._joint(y[..., 1:, :], gap, scatter + _squares(y, self.m))

    def _logpdf(self, x: Reals) -> Reals:
        precision, z = InverseWishart._coordinates(x[..., 1:, :]), x[..., 0, :] - self.m
        return self._joint(precision, 0.0, np.vecdot(z, _times(precision, z)))

    def _joint(self, precision: Reals, gap: Reals, squares: Reals) -> Reals:
        log_det = self._order * (np.log(self.k) - LOG_2PI) + symmetric.log_det(precision) - gap
        return self._matrix._log_density(precision, gap) + (log_det - self.k * squares) / 2

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        (scatter, gap), precision, m = spread_parts(spread), y[..., 1:, :], _location(y)
        noise = 4 * EPSILON * _times(abs(precision), abs(m))
        floor = np.vecdot(noise, _times(abs(symmetric.inverse(precision)), noise))
        insist(scatter > floor, "all the means are equal, so the likelihood rises without bound")
        matrix = InverseWishart._estimate(precision, gap)
        return cls(m, m.shape[-1] / scatter, matrix.df, matrix.scale)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        root = self._matrix._root(rng, shape)
        z = rng.standard_normal((*shape, self._order)) / padded(np.sqrt(self.k))
        return _stacked(self.m + np.matvec(root, z), root @ root.mT)

    def _mean(self) -> Reals:
        return _stacked(
            np.where(padded(self.df) > self._order, self.m, np.inf), self._matrix._mean()
        )

    def _variance(self) -> Reals:
        location = symmetric.diagonal(self._matrix._mean()) / padded(self.k)
        return _stacked(location, self._matrix._variance())

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        precision = InverseWishart._coordinates(x[..., 1:, :])
        return _stacked(_times(precision, x[..., 0, :]), precision)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        gap = InverseWishart._divergence(*(each[..., 1:, :] for each in (y, centre, difference)))
        return columns(_squares(y, _location(centre)), gap)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        scatter, gap = spread_parts(spread)
        squares = padded(scatter + np.vecdot(y[..., 0, :], _location(y)))
        return joined(y[..., 0, :], squares, InverseWishart._statistics(y[..., 1:, :], gap))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        linear, squares, inner = _split(statistics)
        precision, gap = InverseWishart._moments(inner)
        y = _stacked(linear, precision)
        return y, columns(squares - np.vecdot(linear, _location(y)), gap)

    def _statistic_names(self) -> list[str]:
        inner = [name.replace("x", "Σ") for name in self._matrix._statistic_names()]
        return [*numbered("(inv(Σ) μ)", self._order), "μ' inv(Σ) μ", *inner]

    def _event_shape(self) -> tuple[int, ...]:
        return self._order + 1, self._order

    def _kl(self, other: Self) -> Reals:
        z = self.m - other.m
        squares = other.k * np.vecdot(z, _times(self._matrix._centre, z))
        normal = self._order * log_divergence(other.k, self.k, other.k - self.k) + squares
        return self._matrix._kl(other._matrix) + normal / 2

    def _covariance(self) -> Reals:
        location = self.scale / padded(self.k * self.df, 2)
        k = padded(2 * self.k**2 / self._order, 2)
        return symmetric.block_diagonal(location, k, self._matrix._covariance())

    def _errors(self) -> Reals:
        location = np.sqrt(symmetric.diagonal(self.scale) / padded(self.k * self.df))
        return joined(location, padded(self.k * (2 / self._order) ** 0.5), self._matrix._errors())


def _stacked(vector: Reals, m: Reals) -> Reals:
    return joined(vector[..., None, :], m, axis=-2)


def _times(m: Reals, vector: Reals) -> Reals:
    """m @ vector, with the same bits for any layout of m, so that `_squares` can be exactly 0."""
    return (m * vector[..., None, :]).sum(-1)


def _location(y: Reals) -> Reals:
    """μ, for y = Σ⁻¹μ on top of Σ⁻¹. One refinement removes the inverse's rounding."""
    linear, precision = y[..., 0, :], y[..., 1:, :]
    cov = symmetric.inverse(precision)
    first = _times(cov, linear)
    return first + _times(cov, linear - _times(precision, first))


def _squares(y: Reals, m: Reals) -> Reals:
    """(μ − m)ᵀ Σ⁻¹ (μ − m), for y = Σ⁻¹μ on top of Σ⁻¹."""
    apart = y[..., 0, :] - _times(y[..., 1:, :], m)
    return np.vecdot(apart, _times(symmetric.inverse(y[..., 1:, :]), apart))


def _coupling(linear: Reals, m: Reals) -> Reals:
    """What the normal factor adds to the inverse Wishart's natural parameters."""
    return joined(symmetric.trace_form(symmetric.outer(linear, m)), np.ones(1)) / -2


def _split(values: Reals) -> tuple[Reals, Reals, Reals]:
    d = symmetric.order(values.shape[-1] - 1) - 1
    return values[..., :d], values[..., d], values[..., d + 1 :]
