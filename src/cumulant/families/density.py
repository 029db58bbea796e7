"""The log density at any points: checked, outside the support too, and in blocks."""

import numpy as np

from cumulant.errors import InputError
from cumulant.families import sampling
from cumulant.families.failures import guarded
from cumulant.families.family import Family
from cumulant.inputs.numbers import require
from cumulant.numerics import pool
from cumulant.numerics.elementwise import Reals, padded


def logpdf(member: Family, x: object) -> Reals:
    values, event = member.family._read(x), member._event_shape()
    points = leading(values, event)
    if member.batch_shape:
        member._broadcast(points, "x")
        return log_density(member, values, values)
    rows = values.reshape(-1, *event)
    result = np.empty(len(rows))
    step = max(sampling.BLOCK // member.family._width(event), 1)
    with np.errstate(all="ignore"):
        filler = member._filler() if rows.size >= sampling.LARGE else None

    def fill(span: slice) -> None:
        if filler and filler(np.ascontiguousarray(rows[span], dtype=np.float64), result[span]):
            return
        for start in range(span.start, span.stop, step):
            block = slice(start, min(start + step, span.stop))
            result[block] = log_density(member, rows[block], values)

    pool.each(fill, len(rows), sampling.KERNEL_BLOCK if filler else step)
    return result.reshape(points)[()]


def leading(x: Reals, event: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of x before the axes of one observation, which must have the shape `event`."""
    points: tuple[int, ...] = x.shape[: x.ndim - len(event)]
    if x.shape[len(points) :] != event:
        raise InputError(f"x must end in axes of shape {event}, but has shape {x.shape}")
    return points


@guarded
def log_density(member: Family, x: Reals, whole: Reals) -> Reals:
    """ln p(x) for a part x of the user's `whole` array, in which a NaN is named."""
    x, support = x if x.dtype == np.float64 else x.astype(np.float64), member.family._support()
    if support.holds(x):
        return member._logpdf(x)
    if np.isnan(x).any():
        require(whole, ~np.isnan(whole), "x", "a number")
    inside = support.contains(x)
    if support.ndim == 2:  # linear algebra raises where arithmetic would give NaN
        x = np.where(padded(inside, 2), x, support.example(x.shape[-1]))
    return np.where(inside, member._logpdf(x), -np.inf)
