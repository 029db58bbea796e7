"""The median of a sample, in memory that does not grow with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats
from cumulant.numerics.elementwise import padded

_BLOCK = 2**17
_BITS = 16
_SLACK = 1e-13
_SIGN = np.uint64(2**63)


def medians(x: NDArray[Any], weights: Floats | None = None, codes: Any = None) -> Any:
    """The middle of the points that minimise Σ weight · |x − point|, along the first axis.

    `codes` numbers the rows' groups from 0, and gives the result an axis for them.

    >>> float(medians(np.array([9, 1, 4]), np.array([2.0, 1.0, 1.0])))
    6.5
    """
    if codes is None:
        return _along(x, weights)[()]
    order, sizes = np.argsort(codes), np.bincount(codes)
    starts, result = sizes.cumsum() - sizes, np.empty((len(sizes), *x.shape[1:]))
    for size in np.unique(sizes):  # groups of one size form a batch
        alike, step = np.flatnonzero(sizes == size), _BLOCK // size + 1
        for some in np.split(alike, range(step, len(alike), step)):
            rows = order[starts[some] + np.arange(size)[:, None]]
            result[some] = _along(x[rows], None if weights is None else weights[rows])
    return result


def _along(x: NDArray[Any], weights: Floats | None) -> Floats:
    """`weights` has the leading axes of x."""
    if weights is not None:
        weights = np.broadcast_to(padded(weights, x.ndim - weights.ndim), x.shape)
    if x.size <= _BLOCK:
        low, high = _by_sorting(x, weights).astype(np.float64)
    elif x.ndim == 1:
        middle = _between_guesses(x) if weights is None else None
        low, high = _select(x, weights) if middle is None else middle
    else:
        step = _BLOCK * x.shape[1] // x.size
        slabs: list[Any] = [
            slice(j, j + step) if step else j for j in range(0, x.shape[1], step or 1)
        ]
        parts = [_along(x[:, s], None if weights is None else weights[:, s]) for s in slabs]
        return np.concatenate(parts) if step else np.stack(parts)
    return np.asarray(np.where(low == high, low, low / 2 + high / 2))


def _by_sorting(x: NDArray[Any], weights: Floats | None) -> NDArray[Any]:
    """The lower and upper medians."""
    if weights is None:
        return np.sort(x, 0)[[(len(x) - 1) // 2, len(x) // 2]]
    order = np.argsort(x, 0)
    running = np.take_along_axis(weights, order, 0).cumsum(0)
    places = np.array([np.sum(running < running[-1] / 2 * (1 + e), 0) for e in (-_SLACK, _SLACK)])
    return np.take_along_axis(x, np.take_along_axis(order, places, 0), 0)


def _between_guesses(x: NDArray[Any]) -> Floats | None:
    """The lower and upper medians in one pass, if a subsample brackets them closely enough."""
    some = np.sort(x[:: len(x) // _BLOCK + 1])
    margin = int(2 * len(some) ** 0.5)  # four standard errors of the median's rank
    low, high = some.take([len(some) // 2 - margin, len(some) // 2 + margin], mode="clip")

    def gather(block: slice) -> tuple[int, list[Any]]:
        under = x[block] < low
        return int(np.count_nonzero(under)), [x[block][(x[block] <= high) ^ under]]

    def merge(first: tuple[int, list[Any]], second: tuple[int, list[Any]]) -> tuple[int, list[Any]]:
        full = first[0] < 0 or sum(map(len, first[1])) > 4 * _BLOCK
        return (-1, []) if full else (first[0] + second[0], first[1] + second[1])

    below, parts = pool.fold(gather, merge, len(x), _BLOCK)
    places = np.array([(len(x) - 1) // 2, len(x) // 2]) - below
    if places[0] < 0 or places[1] >= sum(map(len, parts)):
        return None
    return np.asarray(np.partition(np.concatenate(parts), places)[places], dtype=np.float64)


def _select(x: NDArray[Any], weights: Floats | None) -> Floats:
    """The lower and upper medians of a long vector."""

    def passes(count: Callable[..., Floats]) -> Floats:
        def work(block: slice) -> Floats:
            return count(x[block], None if weights is None else weights[block], None)

        return pool.fold(work, np.add, len(x), _BLOCK)

    return by_passes(passes, halves(len(x) if weights is None else float(weights.sum())))[:, 0]


def halves(total: Any) -> Floats:
    """The goals of `by_passes` for the lower and upper medians of samples of this weight."""
    return np.outer([0.5 - _SLACK / 2, 0.5 + _SLACK / 2], total)


def by_passes(passes: Callable[[Callable[..., Floats]], Floats], goals: Floats) -> Floats:
    """The least values at which the running weight reaches the `goals`, as (goals, samples).

    They are found from their leading bits on. `passes(count)` adds up `count(x, weights, samples)`
    over all values, where `samples` numbers the sample of each, or is None if there is one.
    """
    bits = max(min(_BITS, 22 - goals.size.bit_length()), 2)
    prefixes, before, left = np.zeros(goals.shape, np.uint64), np.zeros(goals.shape), 64
    while left:
        step = min(bits, left)
        left -= step
        distinct, which = np.unique(prefixes, axis=0, return_inverse=True)
        running = passes(partial(_tally, distinct, left, step)).cumsum(axis=-1)[which.ravel()]
        wanted = np.minimum(goals - before, running[..., -1])[..., None]
        digits = np.argmax((running >= wanted) & (running > 0), axis=-1)[..., None]
        before += (np.take_along_axis(running, digits - 1, -1) * (digits > 0))[..., 0]
        prefixes = prefixes << np.uint64(step) | digits[..., 0].astype(np.uint64)
    return np.where(prefixes >= _SIGN, prefixes ^ _SIGN, ~prefixes).view(np.float64)


def _tally(
    prefixes: NDArray[np.uint64], shift: int, bits: int, x: Any, weights: Any, samples: Any
) -> Floats:
    """The weight of each digit at `shift`, among the keys with each of the `prefixes`."""
    signed = x.astype(np.float64).view(np.int64)
    signed ^= (signed >> 63) | -(2**63)  # unsigned keys in the order of the numbers
    keys, found = signed.view(np.uint64) >> np.uint64(shift), []
    for own in prefixes << np.uint64(bits):
        digits = keys - (own[0] if samples is None else own[samples])
        kept = np.flatnonzero(digits < 2**bits)
        cells = digits[kept].view(np.int64) + (0 if samples is None else samples[kept] << bits)
        counts = np.bincount(cells, None if weights is None else weights[kept], len(own) << bits)
        found.append(counts.reshape(len(own), -1))
    return np.array(found, dtype=np.float64)
