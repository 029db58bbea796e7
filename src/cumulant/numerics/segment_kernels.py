"""The compiled forms of the methods of `segments.Segments`.

Rows are counted without a sign, which spares the test for a negative index at every read.
"""

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.compiled import kernel

# This many rows of a narrow matrix stay in the fastest cache.
_TILE = 256


@kernel
def lower(values: Floats, edges: Integers) -> Floats:
    peaks = np.empty(len(edges) - 1)
    for run in range(len(peaks)):
        start, stop = np.uintp(edges[run]), np.uintp(edges[run + 1])
        peak = values[start]
        for row in range(start, stop):
            peak = max(peak, values[row])
        for row in range(start, stop):
            values[row] -= peak
        peaks[run] = peak
    return peaks


@kernel
def normalise(values: Floats, edges: Integers, totals: Floats) -> Floats:
    before = np.empty(len(totals))
    for run in range(len(totals)):
        start, stop = np.uintp(edges[run]), np.uintp(edges[run + 1])
        total = 0.0
        for row in range(start, stop):
            total += values[row]
        factor = totals[run] / total
        for row in range(start, stop):
            values[row] *= factor
        before[run] = total
    return before


@kernel
def sums(matrix: Floats, edges: Integers, weights: Floats) -> Floats:
    columns = matrix.shape[1]
    out = np.empty((len(edges) - 1, columns))
    for run in range(len(out)):
        start, stop = np.uintp(edges[run]), np.uintp(edges[run + 1])
        for column in range(columns):
            total = 0.0
            for row in range(start, stop):
                total += weights[row] * matrix[row, column]
            out[run, column] = total
    return out


@kernel
def scatter(matrix: Floats, edges: Integers, weights: Floats, totals: Floats) -> Floats:
    rows, columns = matrix.shape
    means, owners = sums(matrix, edges, weights), np.empty(rows, dtype=np.uintp)
    for run in range(len(totals)):
        inverse = 1 / totals[run]
        for column in range(columns):
            means[run, column] *= inverse
        for row in range(np.uintp(edges[run]), np.uintp(edges[run + 1])):
            owners[row] = run
    out, tile, roots = np.zeros((columns, columns)), np.empty((columns, _TILE)), np.sqrt(weights)
    for first in range(0, rows, _TILE):
        count = min(_TILE, rows - first)
        for i in range(columns):
            for place in range(count):
                at = np.uintp(first + place)
                tile[i, place] = roots[at] * (matrix[at, i] - means[owners[at], i])
            for j in range(i + 1):
                total = 0.0
                for place in range(count):
                    total += tile[i, place] * tile[j, place]
                out[i, j] = out[j, i] = out[i, j] + total
    return out


@kernel
def relative(values: Floats, edges: Integers, anchors: Integers, out: Floats) -> float:
    size = 0.0
    for run in range(len(anchors)):
        anchor = values[anchors[run]]
        for row in range(np.uintp(edges[run]), np.uintp(edges[run + 1])):
            out[row] = values[row] - anchor
            size += abs(values[row])
    return size
