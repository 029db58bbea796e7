"""Sums over the rows that share a code."""

from typing import Any

import numpy as np
lazy from scipy import sparse

from cumulant.numerics.arrays import Integers


def members_of(codes: Integers) -> Any:
    """The sparse matrix that adds up the rows of each code, from 0 to the greatest."""
    return sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))).tocsr()
