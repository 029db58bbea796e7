"""The covariance matrix of a sample of vectors, and the reason when it is singular."""

import bisect

import numpy as np

from cumulant import text
from cumulant.families.domains import first_false
from cumulant.families.failures import Degenerate
from cumulant.families.rows import Rows, aligned
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import contracted
from cumulant.numerics.elementwise import Reals, every
lazy from cumulant.numerics import column_kernels

_MARGIN = 1e-14
"""The rounding in a sum of products can give a singular correlation matrix such an eigenvalue."""

_WIDEST_KERNEL = 24


def typical(x: Reals) -> Reals:
    """The median of a few rows: exact for a constant column, and close to the mean of others."""
    few = np.sort(x[:: len(x) // 16 + 1], axis=0)
    return few[len(few) // 2]


def plain_moments(x: Reals, large: bool) -> tuple[Reals, Reals, Reals] | None:
    """The mean of the rows, their covariance and the part of the mean that is rounded off."""
    (n, d), pivot = x.shape, typical(x)
    if large and d <= _WIDEST_KERNEL and x.flags.c_contiguous:
        sums, products = column_kernels.centred_sums(x, pivot)
    else:
        z = x - pivot
        sums, products = contracted(np.ones(n), z), contracted(z.T, z)
    shift = sums / n
    cov = products / n - symmetric.outer(shift, shift)
    if not (every(np.isfinite(cov)) and every(shift * shift <= 4 * cov.diagonal())):
        return None
    mean = pivot + shift
    return mean, cov, shift - (mean - pivot)


def mean_products(rows: Rows, z: Reals) -> Reals:
    """The mean of z zᵀ over the rows, or over each group of them, by matrix products."""
    if z.shape[-1] <= 4:
        return rows.average(symmetric.outer(z, z))
    shares = 1 / rows.each(rows.total) if rows.shares is None else rows.shares
    z = z * aligned(np.sqrt(shares), z)
    if rows.codes is None:
        return _products(z)
    ends = np.cumsum(np.bincount(rows.codes, minlength=len(rows.total)))
    groups = np.split(z[np.argsort(rows.codes, kind="stable")], ends[:-1])
    return np.stack([_products(group) for group in groups])


def _products(z: Reals) -> Reals:
    z = np.moveaxis(z, 0, -2)
    return z.mT @ z


def require_full_rank(cov: Reals) -> None:
    """Raise for the first singular covariance, naming a column that the earlier ones determine."""
    regular = symmetric.is_positive_definite(cov, _MARGIN)
    if not every(regular):
        index = first_false(regular)
        needs = f"It takes independent columns and more than {cov.shape[-1]:,} distinct rows."
        raise Degenerate(f"{_dependence(cov[index])}, so cov is singular. {needs}", index)


def _dependence(cov: Reals) -> str:
    sd = np.sqrt(cov.diagonal())
    if not sd.any():
        return "all rows are equal"
    if not every(sd > 0):
        return f"column {np.argmin(sd > 0) + 1} (counting from 1) is constant"

    def singular(last: int) -> bool:
        return not symmetric.is_positive_definite(cov[: last + 1, : last + 1], _MARGIN)

    j = bisect.bisect_left(range(len(cov)), True, key=singular)
    slopes = abs(symmetric.inverse(cov[:j, :j]) @ cov[:j, j]) * sd[:j]
    used = [str(i + 1) for i in np.flatnonzero(slopes > 1e-6 * slopes.max())]
    return (
        f"column {j + 1} (counting from 1) is a linear function of "
        f"column{'s' * (len(used) > 1)} {text.listing(used)}"
    )


def product_errors(m: Reals) -> Reals:
    """The roots of the diagonal of `symmetric.product_covariance(m)`, without that matrix."""
    root = np.sqrt(symmetric.diagonal(m))
    return symmetric.triangle(np.hypot(m, symmetric.outer(root, root)))


def squared_length(z: Reals) -> Reals:
    return np.einsum("...i,...i", z, z)
