"""Compiled sums over the columns of a block of short rows, in one reading of the block."""

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.numerics.compiled import kernel

_LANES = 64
"""Rows taken together: the inner loops run over them, since a row is too short to vectorise."""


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
def centred_squares(x: Floats, pivot: Floats) -> tuple[Floats, float]:
    """Σ z and Σ |z|² for z = row − `pivot`, where the rows are contiguous."""
    flat, width = x.ravel(), _LANES * len(pivot)
    centres, sums, squares = np.empty(width), np.zeros(width), 0.0
    centres.reshape(_LANES, -1)[:] = pivot
    for start in range(0, len(flat), width):
        values = flat[start : start + width]
        for j in range(len(values)):
            apart = values[j] - centres[j]
            sums[j] += apart
            squares += apart * apart
    return sums.reshape(_LANES, -1).sum(0), squares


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
    return sums.reshape(-1, d).sum(0), products.reshape(-1, d), np.nan if faults else excess
