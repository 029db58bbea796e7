"""What the Wishart and inverse Wishart families share: one of X and X⁻¹ is Wishart."""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.errors import InputError
from cumulant.families.domains import POSITIVE, POSITIVE_DEFINITE, pairs
from cumulant.families.failures import insist
from cumulant.families.family import Family, Moments
from cumulant.families.vector.scatter import product_errors
from cumulant.inputs.numbers import require
from cumulant.numerics import gammas, multigamma, symmetric
from cumulant.numerics.elementwise import Reals, every, joined, padded
lazy from cumulant.numerics import column_kernels

_SKEW = 1e-14
_LARGEST_KERNEL = 32


class WishartForm(Family):
    """Matrices X for which Y = X^`_power` is Wishart with `df` and scale^`_power`.

    The coordinates are Y, and their spread is ln det(mean) − mean(ln det).
    """

    domains = frozendict(df=POSITIVE, scale=POSITIVE_DEFINITE)
    support = POSITIVE_DEFINITE
    df: Reals
    scale: Reals
    _power: ClassVar[int]

    def __init__(self, df: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(df=df, scale=scale)
        require_df(self.df, self._order)

    @classmethod
    @abstractmethod
    def _raised(cls, m: Reals) -> Reals:
        """m^`_power`."""

    @abstractmethod
    def _means_divergence(self, other: Self) -> Reals:
        """The log-determinant divergence of this member's E[Y] from the other's."""

    @property
    def _order(self) -> int:
        return int(self.scale.shape[-1])

    @property
    def _excess(self) -> Reals:
        return (self.df - (self._order - 1)) / 2

    @cached_property
    def _centre(self) -> Reals:
        """E[Y]."""
        return padded(self.df, 2) * self._raised(self.scale)

    def _natural(self) -> Reals:
        rate = self.scale if self._power < 0 else symmetric.inverse(self.scale)
        exponent = (self._power * self.df - (self._order + 1)) / 2
        return joined(symmetric.trace_form(rate) / -2, padded(exponent))

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        rate = -2 * symmetric.from_trace_form(theta[..., :-1])
        df = cls._power * (2 * theta[..., -1] + (rate.shape[-1] + 1))
        return cls(df, rate if cls._power < 0 else symmetric.inverse(rate))

    def _log_partition(self) -> Reals:
        d, k = self._order, self.df / 2
        log_det = d * np.log(self.df) + self._power * symmetric.log_det(self.scale)
        return multigamma.stirling(d, self._excess) + k * (log_det - d)

    def _fisher(self) -> Reals:
        scale = self._raised(self.scale)
        entries = padded(self.df, 2) * symmetric.product_covariance(scale)
        log_det = gammas.trigamma(multigamma.arguments(self._order, self._excess)).sum(-1)
        return bordered(entries, 2 * self._power * symmetric.triangle(scale), log_det)

    def _population(self) -> Moments:
        return self._centre, multigamma.digamma_gap(self._order, self._excess)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        d, centre = self._order, self._centre
        away = self._divergence(y, centre, y - centre) + spread
        log_det = self._power * (symmetric.log_det(y) - spread)
        return -self.df / 2 * away - (d + 1) / 2 * log_det - multigamma.stirling(d, self._excess)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(spread > 0, "all matrices are equal, so the likelihood rises without bound with df")
        d = y.shape[-1]
        return cls._with_mean(2 * multigamma.invert_digamma_gap(d, spread) + (d - 1), y)

    @classmethod
    def _with_mean(cls, df: Reals, y: Reals) -> Self:
        return cls(df, cls._raised(y / padded(df, 2)))

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self | None:
        if "df" not in given:
            return None
        if not given["df"] > y.shape[-1] - 1:
            raise InputError(f"a fixed df must be {_df_rule(y.shape[-1])}, not {given['df']:g}")
        return cls._with_mean(given["df"], y)

    def _bartlett(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        """Lower triangular B for which B Bᵀ is Wishart with the identity as scale."""
        d = self._order
        shapes = multigamma.arguments(d, self._excess)[..., ::-1]
        squares = np.maximum(2 * rng.standard_gamma(shapes, (*shape, d)), 1e-300)
        below = np.tril(rng.standard_normal((*shape, d, d)), -1)
        return below + symmetric.diagonal_matrix(np.sqrt(squares))

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return cls._raised(POSITIVE_DEFINITE.tidy(x))

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return symmetric.log_det_divergence(y, centre, difference)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        """A Cholesky factor both checks a matrix and gives its determinant."""
        if (pivots := _pivots(x, large)) is None:
            return None
        ones = np.ones(x.shape[-1])
        if not (np.log(pivots / symmetric.diagonal(x)) @ ones).min() > math.log(1e-10):
            return None
        # The mean of the tidied matrices is the tidied mean.
        y = cls._coordinates(x).mean(0) if cls._power < 0 else cls._coordinates(_mean_matrix(x))
        spread = symmetric.log_det(y) - cls._power * np.log(pivots).sum() / len(x)
        return (y, spread) if 0.05 < spread < np.inf else None

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return joined(symmetric.triangle(y), padded(cls._power * (symmetric.log_det(y) - spread)))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        y = symmetric.from_triangle(statistics[..., :-1])
        POSITIVE_DEFINITE.require(y, "the mean matrix")
        return y, symmetric.log_det(y) - cls._power * statistics[..., -1]

    def _statistic_names(self) -> list[str]:
        name = "x" if self._power > 0 else "inv(x)"
        return [*(f"{name}_{i},{j}" for i, j in pairs(self._order)), "ln det x"]

    def _kl(self, other: Self) -> Reals:
        step = (other.df - self.df) / 2
        shapes = multigamma.stirling_divergence(self._order, other._excess, self._excess, step)
        return shapes + other.df / 2 * self._means_divergence(other)

    def _df_error(self) -> Reals:
        return 2 / np.sqrt(multigamma.trigamma_gap(self._order, self._excess))

    def _covariance(self) -> Reals:
        """The estimates of df and of E[Y] are uncorrelated."""
        slopes = -self._power * symmetric.triangle(self.scale) / padded(self.df)
        along = joined(np.ones(1), slopes) * padded(self._df_error())
        entries = symmetric.product_covariance(self.scale) / padded(self.df, 2)
        return symmetric.outer(along, along) + symmetric.block_diagonal(np.zeros((1, 1)), entries)

    def _errors(self) -> Reals:
        df, error = padded(self.df), padded(self._df_error())
        along = symmetric.triangle(self.scale) * (error / df)
        return joined(error, np.hypot(along, product_errors(self.scale) / np.sqrt(df)))

    def _errors_given(self, given: Collection[str]) -> Reals | None:
        return product_errors(self.scale) / padded(np.sqrt(self.df)) if "df" in given else None

    def _dimension(self) -> int:
        return math.comb(self._order + 1, 2) + 1


def _pivots(x: Reals, large: bool) -> Reals | None:
    """The squared diagonals of the Cholesky factors, for symmetric positive definite x."""
    if large and x.shape[-1] <= _LARGEST_KERNEL:
        pivots = np.empty(x.shape[:-1])
        sound = column_kernels.cholesky_pivots(np.ascontiguousarray(x), _SKEW, pivots)
        return pivots if sound else None
    try:
        pivots = symmetric.diagonal(np.linalg.cholesky(x)) ** 2
    except np.linalg.LinAlgError:
        return None
    sizes = symmetric.diagonal(x)
    skew = abs(x - x.mT) / np.sqrt(symmetric.outer(sizes, sizes))
    return pivots if skew.max() < _SKEW else None


def _mean_matrix(x: Reals) -> Reals:
    return (np.ones(len(x)) @ x.reshape(len(x), -1)).reshape(x.shape[1:]) / len(x)


def require_df(df: Reals, order: int) -> None:
    """Raise unless df suits matrices of this order."""
    if not every(df > order - 1):
        require(np.asarray(df), np.asarray(df > order - 1), "df", _df_rule(order))


def _df_rule(order: int) -> str:
    return f"above {order - 1} for {order} × {order} matrices"


def bordered(m: Reals, edge: Reals, corner: Reals) -> Reals:
    """The symmetric matrix m with one more row and column."""
    return joined(joined(m, padded(edge)), joined(edge, padded(corner))[..., None, :], axis=-2)


def scaled_divergence(a: Reals, x: Reals, b: Reals, y: Reals) -> Reals:
    """The log-determinant divergence of a x from b y, for numbers a, b and matrices x, y."""
    a, b = padded(a, 2), padded(b, 2)
    difference = np.where(abs(a - b) < b / 2, a * (x - y) + (a - b) * y, a * x - b * y)
    return symmetric.log_det_divergence(a * x, b * y, difference)
