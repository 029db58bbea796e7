"""The normal family with a diagonal covariance."""

from typing import Any

from cumulant.families.continuous.normal import Normal
from cumulant.families.products.repeated import Repeated
from cumulant.families.vector.multivariate_normal import MultivariateNormal
from cumulant.numerics.symmetric import diagonal_matrix


class DiagonalNormal(Repeated):
    """Independent normal entries, each with its own `mean` and `sd`: s(x) = (x, x²), h(x) = 1.

    >>> DiagonalNormal.fit([[0, 0], [2, 14]]).distribution
    DiagonalNormal(mean=[1, 7], sd=[1, 7])
    """

    _parent = Normal

    def _scipy(self) -> Any:
        return MultivariateNormal(self._mean(), diagonal_matrix(self._variance()))._scipy()
