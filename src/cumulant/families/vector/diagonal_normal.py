"""The normal family with a diagonal covariance."""

from typing import Any

from cumulant.families.continuous.normal import Normal, moments_about
from cumulant.families.products.repeated import Repeated
from cumulant.families.vector.multivariate_normal import MultivariateNormal
from cumulant.families.vector.scatter import typical
from cumulant.numerics.elementwise import Reals
from cumulant.numerics.symmetric import diagonal_matrix
lazy from cumulant.numerics import column_kernels


class DiagonalNormal(Repeated):
    """Independent normal entries, each with its own `mean` and `sd`: s(x) = (x, x²), h(x) = 1.

    >>> DiagonalNormal.fit([[0, 0], [2, 14]]).distribution
    DiagonalNormal(mean=[1, 7], sd=[1, 7])
    """

    _parent = Normal

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if not (large and x.flags.c_contiguous):
            return super()._shortcut(x, large)
        sums, squares = column_kernels.centred_squares(x, pivot := typical(x))
        return moments_about(pivot, sums / len(x), squares / len(x))

    def _scipy(self) -> Any:
        return MultivariateNormal(self._mean(), diagonal_matrix(self._variance()))._scipy()
