"""The distribution and quantile functions of a family of one variable."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cumulant.errors import InputError
from cumulant.families.domains import Range
from cumulant.families.family import Family
from cumulant.inputs.numbers import as_floats, require
from cumulant.numerics.elementwise import Reals


def cdf(member: Family, x: ArrayLike) -> Reals:
    _range(member)
    values = member.family._read(x).astype(np.float64, copy=False)
    require(values, ~np.isnan(values), "x", "a number")
    member._broadcast(values.shape, "x")
    return np.asarray(member._law().cdf(values))


def quantile(member: Family, q: ArrayLike) -> Any:
    support, levels = _range(member), as_floats(q, "q")
    require(levels, (levels >= 0) & (levels <= 1), "q", "from 0 to 1")
    member._broadcast(levels.shape, "q")
    # At q = 0, scipy steps below the first point of a discrete support.
    return member._write(np.clip(member._law().ppf(levels), support.lower, support.upper))


def _range(member: Family) -> Range:
    support = member.family._support()
    if not isinstance(support, Range):
        raise InputError(f"{type(member).__name__} has no cdf or quantile: x is not one number")
    return support
