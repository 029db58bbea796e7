"""Values that dwarf the rest of their column, such as a code for "missing" or "impossible"."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from scipy import sparse

from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Mask

# A value this many times the usual ones of its column is an outlier.
OUTLIER = 1e4
# From this ratio on, the usual values are lost in the rounding of sums that hold the outlier.
DWARFING = 1e8


def usual_sizes(matrix: Any) -> Floats:
    """Each column's lowest decile of the sizes other than 0, or 0 if it has none."""
    if isinstance(matrix, np.ndarray):
        ordered = np.sort(abs(matrix), axis=0)
        zeros = np.count_nonzero(ordered == 0, axis=0)
        places = np.minimum(zeros + (len(matrix) - zeros) // 10, len(matrix) - 1)
        return np.asarray(ordered[places, np.arange(len(places))])
    sizes = abs(sparse.csc_array(matrix))
    sizes.eliminate_zeros()
    counts = np.diff(sizes.indptr)
    order = np.lexsort((sizes.data, np.repeat(np.arange(len(counts)), counts)))
    usual = np.zeros(len(counts))
    usual[counts > 0] = sizes.data[order[(sizes.indptr[:-1] + counts // 10)[counts > 0]]]
    return usual


def ordinary_rows(features: Features) -> Mask:
    """Those that hold no outlier."""
    sizes = abs(sparse.csc_array(features.matrix()))
    limits = np.repeat(OUTLIER * usual_sizes(sizes), np.diff(sizes.indptr))
    kept = np.ones(features.rows, dtype=np.bool_)
    kept[sizes.indices[sizes.data > limits]] = False
    return kept


def dwarfed(features: Features, extremes: Floats) -> Mask:
    """The columns whose `extremes` dwarf their usual values."""
    usual = usual_sizes(some_rows(features))
    return np.asarray((usual > 0) & (abs(extremes).max(axis=0) > DWARFING * usual))


def require_no_outlier(
    features: Features, names: Sequence[str], extremes: Floats | None = None
) -> None:
    """After a fit has failed, raise if an outlier is there to take the blame.

    If the `features` are only a sample, `extremes` are those of all rows.
    """
    extremes = features.all_extremes() if extremes is None else extremes
    if (faulty := dwarfed(features, extremes)).any():
        column = int(np.argmax(faulty))
        largest, usual = abs(extremes[:, column]).max(), usual_sizes(some_rows(features))[column]
        raise InputError(
            f"{names[column]} has values near {largest:.0e} in size beside others that differ by "
            f"about {usual:.0e}, and double precision cannot fit both. "
            "If the large ones are a code, such as for a missing value, drop those rows or give "
            "the code a column of its own"
        ) from None


def some_rows(features: Features, most: int = 1024) -> Any:
    """Evenly spaced rows, as a matrix."""
    if features.rows > most:
        features = features.take(np.arange(0, features.rows, features.rows // most + 1))
    return features.matrix()
