"""Compiled passes over large samples of counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.compiled import kernel


@kernel
def count(x: NDArray[Any], low: int, counts: Floats, misses: Integers) -> int:
    """Add x − low to `counts`, list the places that are not in it, and return their number.

    Neighbours go to different columns of the four, so that equal values do not wait in turn.
    """
    missed, size = 0, np.uint64(len(counts))
    for i in range(len(x)):
        whole = np.int64(x[i])
        place = np.uint64(whole - low)
        if place < size and whole == x[i]:
            counts[place, np.uint64(i & 3)] += 1
        else:
            misses[missed] = i
            missed += 1
    return missed


@kernel
def look_up(x: NDArray[Any], low: int, table: Floats, out: Floats, misses: Integers) -> int:
    """Write `table[x − low]`, list the places that are not in it, and return their number."""
    missed, size = 0, np.uint64(len(table))
    for i in range(len(x)):
        whole = np.int64(x[i])
        place = np.uint64(whole - low)
        if place < size and whole == x[i]:
            out[i] = table[place]
        else:
            misses[missed] = i
            missed += 1
    return missed
