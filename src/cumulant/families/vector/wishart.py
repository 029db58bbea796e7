"""The Wishart family."""

from typing import Any, Self

import numpy as np
lazy from scipy import stats

from cumulant.families.vector.matrices import WishartForm, scaled_divergence
from cumulant.families.vector.peers import single
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, padded


class Wishart(WishartForm):
    """Positive definite d × d matrices with mean `df` · `scale`, for any df above d − 1.

    s(X) is the upper triangle of X and ln det X, h(X) = 1, and
    θ·s(X) = −tr(scale⁻¹ X)/2 + (df − d − 1)/2 · ln det X.

    >>> Wishart(df=3, scale=[[2, 1], [1, 1]]).mean().tolist()
    [[6.0, 3.0], [3.0, 3.0]]
    """

    _power = 1

    @classmethod
    def _raised(cls, m: Reals) -> Reals:
        return m

    def _means_divergence(self, other: Self) -> Reals:
        return scaled_divergence(self.df, self.scale, other.df, other.scale)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        root = np.linalg.cholesky(self.scale) @ self._bartlett(rng, shape)
        return root @ root.mT

    def _mean(self) -> Reals:
        return self._centre

    def _variance(self) -> Reals:
        diagonal = symmetric.diagonal(self.scale)
        return padded(self.df, 2) * (self.scale**2 + symmetric.outer(diagonal, diagonal))

    def _scipy(self) -> Any:
        single(self)
        return stats.wishart(float(self.df), self.scale)
