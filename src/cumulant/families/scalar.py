"""The distribution and quantile functions of a family of one variable."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cumulant.errors import InputError
from cumulant.families.domains import Range
from cumulant.families.family import Family
from cumulant.families.sampling import BLOCK
from cumulant.inputs.numbers import as_floats, require
from cumulant.numerics import pool
from cumulant.numerics.elementwise import Reals


def cdf(member: Family, x: ArrayLike) -> Reals:
    _range(member)
    values = member.family._read(x).astype(np.float64, copy=False)
    require(values, ~np.isnan(values), "x", "a number")
    member._broadcast(values.shape, "x")
    return _in_blocks(member, member._law().cdf, values)


def quantile(member: Family, q: ArrayLike) -> Any:
    support, levels = _range(member), as_floats(q, "q")
    require(levels, (levels >= 0) & (levels <= 1), "q", "from 0 to 1")
    member._broadcast(levels.shape, "q")
    # At q = 0, scipy steps below the first point of a discrete support.
    found = _in_blocks(member, member._law().ppf, levels)
    return member._write(np.clip(found, support.lower, support.upper))


def _in_blocks(member: Family, function: Callable[[Reals], Reals], values: Reals) -> Reals:
    if member.batch_shape or values.size <= BLOCK:
        return np.asarray(function(values))
    flat, result = values.reshape(-1), np.empty(values.size)

    def fill(block: slice) -> None:
        result[block] = function(flat[block])

    pool.each(fill, len(flat), BLOCK)
    return result.reshape(values.shape)


def _range(member: Family) -> Range:
    support = member.family._support()
    if not isinstance(support, Range):
        raise InputError(f"{type(member).__name__} has no cdf or quantile: x is not one number")
    return support
