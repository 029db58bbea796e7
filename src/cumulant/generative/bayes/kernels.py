"""Compiled passes over sparse counts and coded labels, which NumPy would have to expand.

Indices are cast to unsigned integers, which spares numba its test for negative ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.compiled import kernel

_TILE = 256
"""Rows taken together, so that a matrix in either memory order is read from the cache."""


@kernel
def sparse_sums(
    values: NDArray[Any],
    indices: Integers,
    starts: Integers,
    codes: Integers,
    weights: Floats,
    sums: Floats,
) -> Floats:
    """Add each weighted row to the row of `sums` for its class."""
    for i in range(len(codes)):
        k, weight = np.uint64(codes[i]), weights[i]
        for place in range(starts[i], starts[i + 1]):
            at = np.uint64(place)
            sums[k, np.uint64(indices[at])] += weight * values[at]
    return sums


@kernel
def sparse_product(
    values: NDArray[Any], indices: Integers, starts: Integers, slopes: Floats
) -> Floats:
    """The compressed rows times `slopes`, as (classes, rows)."""
    classes = slopes.shape[1]
    scores, sums = np.empty((classes, len(starts) - 1)), np.zeros(classes)
    for i in range(len(starts) - 1):
        place, end = starts[i], starts[i + 1]
        # Four entries at a time share one short loop over the classes.
        while place + 4 <= end:
            a, b = np.uint64(indices[place]), np.uint64(indices[place + 1])
            c, d = np.uint64(indices[place + 2]), np.uint64(indices[place + 3])
            p, q, r, s = values[place], values[place + 1], values[place + 2], values[place + 3]
            for k in range(classes):
                pair = p * slopes[a, k] + q * slopes[b, k]
                sums[k] += pair + r * slopes[c, k] + s * slopes[d, k]
            place += 4
        for rest in range(place, end):
            a, p = np.uint64(indices[rest]), values[rest]
            for k in range(classes):
                sums[k] += p * slopes[a, k]
        for k in range(classes):
            scores[k, i], sums[k] = sums[k], 0.0
    return scores


@kernel
def tally(
    cells: Integers, offsets: Integers, codes: Integers, weights: Floats, counts: Floats
) -> Floats:
    """Add each row's weight to `counts[class, offset + cell]` for each of its cells."""
    for start in range(0, len(cells), _TILE):
        for j in range(len(offsets)):
            offset = offsets[j]
            for row in range(start, min(start + _TILE, len(cells))):
                i = np.uint64(row)
                counts[np.uint64(codes[i]), np.uint64(offset + cells[i, j])] += weights[i]
    return counts


@kernel
def looked_up(cells: Integers, offsets: Integers, table: Floats) -> Floats:
    """For each class and row, the sum of `table[class, offset + cell]` over the row's cells."""
    scores = np.zeros((len(table), len(cells)))
    places = np.empty(_TILE, np.uint32)
    for start in range(0, len(cells), _TILE):
        count = min(_TILE, len(cells) - start)
        for j in range(len(offsets)):
            for i in range(count):
                places[i] = offsets[j] + cells[np.uint64(start + i), j]
            for k in range(len(table)):
                for i in range(count):
                    scores[k, np.uint64(start + i)] += table[k, places[i]]
    return scores
