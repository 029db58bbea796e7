"""Random draws from a member. Many are drawn in blocks, each with a stream of its own."""

import math

import numpy as np

from cumulant.errors import InputError
from cumulant.families import sampling
from cumulant.families.domains import Range
from cumulant.families.family import Family
from cumulant.numerics import pool
from cumulant.numerics.elementwise import Reals


def draw(member: Family, size: int | tuple[int, ...], rng: np.random.Generator) -> Reals:
    """See `Family.sample`. A seed gives the same draws for any number of threads."""
    lengths = np.atleast_1d(size)
    if lengths.size and (lengths.dtype.kind not in "iu" or lengths.min() < 0):
        raise InputError(f"size must be a whole number or a tuple of them, not {size!r}")
    shape = tuple(lengths.tolist())
    count = math.prod(shape)
    step = sampling.BLOCK // max(math.prod((*member.batch_shape, *member._event_shape())), 1) + 1
    if count <= 2 * step:
        return _inside(member, rng, shape)
    seed = rng.integers(2**63, size=4).tolist()
    first = _inside(member, rng, (1,))
    result = np.empty((count, *first.shape[1:]), np.result_type(first, np.float64))

    def fill(block: slice) -> None:
        own = np.random.default_rng([*seed, block.start])
        result[block] = _inside(member, own, (block.stop - block.start,))

    pool.each(fill, count, step)
    return result.reshape(*shape, *first.shape[1:])


def _inside(member: Family, rng: np.random.Generator, size: tuple[int, ...]) -> Reals:
    x, support = member._draw(rng, (*size, *member.batch_shape)), member.family._support()
    if isinstance(support, Range) and not support.closed and np.isrealobj(x):
        # A draw can round onto an open end.
        return np.clip(x, np.nextafter(support.lower, np.inf), np.nextafter(support.upper, -np.inf))
    return x
