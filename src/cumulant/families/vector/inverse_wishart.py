"""The inverse Wishart family."""

from typing import Any, Self

import numpy as np
lazy from scipy import stats

from cumulant.families.vector.matrices import WishartForm, scaled_divergence
from cumulant.families.vector.peers import single
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, padded


class InverseWishart(WishartForm):
    """Positive definite d × d matrices whose inverse is Wishart with `df` and `scale`⁻¹.

    s(X) is the upper triangle of X⁻¹ and ln det X, h(X) = 1, and
    θ·s(X) = −tr(scale X⁻¹)/2 − (df + d + 1)/2 · ln det X.

    >>> InverseWishart(df=5, scale=[[2, 1], [1, 1]]).mean().tolist()
    [[1.0, 0.5], [0.5, 0.5]]
    """

    _power = -1

    @classmethod
    def _raised(cls, m: Reals) -> Reals:
        return symmetric.inverse(m)

    def _means_divergence(self, other: Self) -> Reals:
        """Inverting both matrices swaps their roles, which spares the inversions."""
        return scaled_divergence(self.df, other.scale, other.df, self.scale)

    def _root(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        """R for which R Rᵀ is a draw."""
        lower = self._bartlett(rng, shape)
        return np.linalg.cholesky(self.scale) @ np.linalg.inv(lower.mT)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        root = self._root(rng, shape)
        return root @ root.mT

    def _mean(self) -> Reals:
        spare = padded(self.df - (self._order + 1), 2)
        return np.where(spare > 0, self.scale / spare, np.inf)

    def _variance(self) -> Reals:
        free, diagonal = padded(self.df - self._order, 2), symmetric.diagonal(self.scale)
        top = (free + 1) * self.scale**2 + (free - 1) * symmetric.outer(diagonal, diagonal)
        return np.where(free > 3, top / (free * (free - 1) ** 2 * (free - 3)), np.inf)

    def _scipy(self) -> Any:
        single(self)
        return stats.invwishart(float(self.df), self.scale)
