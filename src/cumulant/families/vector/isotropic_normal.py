"""The normal family whose covariance is a multiple of the identity."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.families.continuous.normal import Normal
from cumulant.families.domains import POSITIVE, REAL_VECTOR, numbered
from cumulant.families.failures import insist, insist_squares
from cumulant.families.family import Family, Moments
from cumulant.families.vector.matrices import bordered
from cumulant.families.vector.multivariate_normal import MultivariateNormal
from cumulant.families.vector.scatter import squared_length, typical
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, joined, padded
from cumulant.numerics.gammas import LOG_2PI
lazy from cumulant.numerics import column_kernels


class IsotropicNormal(Family):
    """Independent normal entries with one `sd`: s(x) = (x, |x|²), h(x) = 1, θ = (mean, −1/2) / sd².

    >>> IsotropicNormal.fit([[0, 0], [2, 14]]).distribution
    IsotropicNormal(mean=[1, 7], sd=5)
    """

    domains = frozendict(mean=REAL_VECTOR, sd=POSITIVE)
    support = REAL_VECTOR
    mu: Reals
    sd: Reals

    def __init__(self, mean: ArrayLike, sd: ArrayLike) -> None:
        super().__init__(mean=mean, sd=sd)

    @cached_property
    def _entrywise(self) -> Normal:
        return Normal._unchecked(mean=self.mu, sd=padded(self.sd))

    def _natural(self) -> Reals:
        return joined(self.mu, np.array([-0.5])) / padded(self.sd) / padded(self.sd)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        POSITIVE.require(variance := -0.5 / theta[..., -1], "sd²")
        return cls(theta[..., :-1] * padded(variance), np.sqrt(variance))

    def _log_partition(self) -> Reals:
        return self._entrywise._log_partition().sum(-1)

    def _fisher(self) -> Reals:
        each = self._entrywise._fisher()
        means = symmetric.diagonal_matrix(each[..., 0, 0])
        return bordered(means, each[..., 0, 1], each[..., 1, 1].sum(-1))

    def _population(self) -> Moments:
        return self.mu, self.mu.shape[-1] * self.sd**2

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        squares = squared_length((y - self.mu) / padded(self.sd)) + spread / self.sd / self.sd
        return -squares / 2 - self.mu.shape[-1] * (LOG_2PI / 2 + np.log(self.sd))

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist_squares(abs(y).max(-1), spread)
        insist(
            spread > 0, "all rows are equal, so the likelihood rises without bound as sd shrinks"
        )
        return cls(y, np.sqrt(spread / y.shape[-1]))

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "sd" in given:
            return cls(y, given["sd"])
        return cls._estimate(given["mean"], spread + squared_length(y - given["mean"]))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._entrywise._draw(rng, (*shape, self.mu.shape[-1]))

    def _mean(self) -> Reals:
        return self.mu

    def _variance(self) -> Reals:
        return self._entrywise._variance()

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return squared_length(difference)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        pivot = typical(x)
        if large:
            sums, each = column_kernels.centred_squares(np.ascontiguousarray(x), pivot)
            squares = each.sum()
        else:
            sums, squares = np.ones(len(x)) @ (z := x - pivot), np.vdot(z, z)
        shift = sums / len(x)
        spread, mean = squares / len(x) - shift @ shift, pivot + shift
        return (mean, spread, shift - (mean - pivot)) if shift @ shift < spread < np.inf else None

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return joined(y, padded(squared_length(y) + spread))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        y = statistics[..., :-1]
        return y, statistics[..., -1] - squared_length(y)

    def _statistic_names(self) -> list[str]:
        return [*numbered("x", self.mu.shape[-1]), "|x|²"]

    def _kl(self, other: Self) -> Reals:
        return self._entrywise._kl(other._entrywise).sum(-1)

    def _covariance(self) -> Reals:
        return symmetric.diagonal_matrix(self._errors() ** 2)

    def _errors(self) -> Reals:
        return joined(self._entrywise.sd, padded(self.sd / np.sqrt(2 * self.mu.shape[-1])))

    def _scipy(self) -> Any:
        return MultivariateNormal(self.mu, symmetric.diagonal_matrix(self._variance()))._scipy()
