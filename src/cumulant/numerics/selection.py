"""The median of a sample, in memory that does not grow with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats

_BLOCK = 2**17
_BITS = 16
_SIGN = np.uint64(2**63)


def median(x: NDArray[Any], weights: Floats | None = None) -> np.float64:
    """The middle of the points that minimise Σ weight · |x − point|, for weights above 0.

    >>> float(median(np.array([9, 1, 4]), np.array([2.0, 1.0, 1.0])))
    6.5
    """
    if len(x) <= _BLOCK:
        order = np.argsort(x)
        running = np.arange(1.0, len(x) + 1) if weights is None else np.cumsum(weights[order])
        low, high = x[order[_crossings(running, running[-1] / 2)]].astype(np.float64)
    else:
        middle = _between_guesses(x) if weights is None else None
        low, high = _select(x, weights) if middle is None else middle
    return np.float64(low if low == high else low / 2 + high / 2)


def _crossings(running: Floats, half: float, slack: float = 0.0) -> NDArray[np.intp]:
    """Where the `running` weight first reaches `half`, and first passes it, but for rounding."""
    slack = slack or 1e-13 * half
    places = np.searchsorted(running, [half - slack, half + slack])
    return np.minimum(places, np.argmax(running))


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
    """The lower and upper medians, found from their leading bits on, by a tally in each pass."""
    half = (len(x) if weights is None else float(weights.sum())) / 2
    prefixes, before = [0, 0], [0.0, 0.0]
    for shift in range(64 - _BITS, -1, -_BITS):
        running = {prefix: _tally(x, weights, prefix, shift).cumsum() for prefix in set(prefixes)}
        for side, prefix in enumerate(prefixes):
            digit = int(_crossings(running[prefix], half - before[side], 1e-13 * half)[side])
            before[side] += running[prefix][digit - 1] if digit else 0.0
            prefixes[side] = prefix << _BITS | digit
    keys = np.array(prefixes, dtype=np.uint64)
    return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


def _tally(x: NDArray[Any], weights: Floats | None, prefix: int, shift: int) -> Floats:
    """The weight of each digit at `shift`, among the keys that begin with `prefix`."""

    def count(block: slice) -> Any:
        bits = x[block].astype(np.float64).view(np.int64)
        bits ^= (bits >> 63) | -(2**63)  # unsigned keys in the order of the numbers
        digits = bits.view(np.uint64)
        digits >>= shift
        digits -= prefix << _BITS
        kept = digits < 2**_BITS
        shares = None if weights is None else weights[block][kept]
        return np.bincount(digits[kept].view(np.int64), shares, 2**_BITS)

    return np.asarray(pool.fold(count, np.add, len(x), _BLOCK), dtype=np.float64)
