"""Compiled sums over the columns of a block of short rows, in one reading of the block."""

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.numerics.compiled import kernel

_LANES = 64
"""Rows taken together: the inner loops run over them, since a row is too short to vectorise."""

_WIDTH = 512


@kernel
def centred_sums(x: Floats, pivot: Floats) -> tuple[Floats, Floats]:
    """Σ z and Σ z zᵀ for z = row − `pivot`."""
    n, d = x.shape
    sums, products = np.zeros(d), np.zeros((d, d))
    z = np.empty((d, 4 * _LANES))
    for start in range(0, n, 4 * _LANES):
        rows = x[start : start + 4 * _LANES]
        count = len(rows)
        for i in range(d):
            total, centre = 0.0, pivot[i]
            for r in range(count):
                value = rows[r, i] - centre
                z[i, r] = value
                total += value
            sums[i] += total
            for j in range(i + 1):
                total = 0.0
                for r in range(count):
                    total += z[i, r] * z[j, r]
                products[i, j] += total
                products[j, i] = products[i, j]
    return sums, products


@kernel
def centred_squares(x: Floats, pivot: Floats) -> tuple[Floats, Floats]:
    """Σ z and Σ z² in each column, for z = row − `pivot`, where the rows are contiguous."""
    lanes = max(_WIDTH // len(pivot), 1)
    flat, width = x.ravel(), lanes * len(pivot)
    centres, sums, squares = np.empty(width), np.zeros(width), np.zeros(width)
    for j in range(width):
        centres[j] = pivot[j % len(pivot)]
    for start in range(0, len(flat), width):
        values = flat[start : start + width]
        for j in range(len(values)):
            apart = values[j] - centres[j]
            sums[j] += apart
            squares[j] += apart * apart
    return _folded(sums, len(pivot)), _folded(squares, len(pivot))


@kernel
def _folded(values: Floats, width: int) -> Floats:
    sums = np.zeros(width)
    for j in range(len(values)):
        sums[j % width] += values[j]
    return sums


@kernel
def cholesky_pivots(x: Floats, skew: float, pivots: Floats) -> bool:
    """Write the squared diagonal of each matrix's Cholesky factor to a row of `pivots`.

    True if all are positive definite, and symmetric to `skew` on the scale of correlations.
    """
    n, d, _ = x.shape
    factor, sound = np.empty((d, d)), True
    for r in range(n):
        for i in range(d):
            for j in range(i + 1):
                value = x[r, i, j]
                sound &= (value - x[r, j, i]) ** 2 / x[r, i, i] <= skew * skew * x[r, j, j]
                for k in range(j):
                    value -= factor[k, i] * factor[j, k]
                # Below the diagonal lies the unit factor L, and above it (L D)ᵀ.
                factor[j, i] = value
                if j < i:
                    factor[i, j] = value / factor[j, j]
            pivots[r, i] = factor[i, i]
            sound &= factor[i, i] > 0
    return sound


@kernel
def share_products(x: Floats, depth: int, tolerance: float) -> tuple[Floats, Floats, float]:
    """For contiguous rows of shares: the sum of each column, products of `depth` entries of each
    column, and Σ ln(row's sum). The last is NaN if an entry or a row's sum is out of bounds.
    """
    n, d = x.shape
    flat, width = x.ravel(), _LANES * d
    sums = np.zeros(width)
    products = np.ones((-(-n // (_LANES * depth)), width))
    excess, faults = 0.0, 0
    for turn in range(-(-n // _LANES)):
        values, product = flat[turn * width : (turn + 1) * width], products[turn // depth]
        for j in range(len(values)):
            sums[j] += values[j]
            product[j] *= values[j]
            faults += not values[j] > 0
        for row in x[turn * _LANES : (turn + 1) * _LANES]:
            total = 0.0
            for j in range(d):
                total += row[j]
            over = total - 1
            excess += over - over * over / 2
            faults += not abs(over) <= tolerance
    return _folded(sums, d), products.reshape(-1, d), np.nan if faults else excess
