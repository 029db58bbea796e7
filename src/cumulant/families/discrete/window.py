"""Many counts take few distinct values, so the costly work is done once for each of those."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cumulant.families import sampling
from cumulant.families.domains import Range
from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.elementwise import Reals
lazy from cumulant.families.discrete import kernels

_PROBES = 512
_WIDEST = 2**18

type Tally = tuple[Floats, Floats, Integers | None]
type _Part = tuple[Floats, list[Integers]]


@dataclass(frozen=True)
class Window:
    """The `size` whole numbers from `low`, among which nearly all of the vector x lies."""

    x: Reals
    low: int
    size: int

    @classmethod
    def over(cls, x: Reals, support: Range, groups: int = 1) -> Self | None:
        """A window within `support`, if one is much shorter than each of the `groups` of x."""
        if x.ndim != 1 or len(x) < _PROBES:
            return None
        probes = x[:: len(x) // _PROBES].astype(np.float64)
        least, most = probes.min(), probes.max()
        if not -(2**52) < least <= most < math.inf or least > 2**52:
            return None
        size = min(8 * (most - least) + 64, len(x) // (4 * groups), _WIDEST, 16 * _WIDEST // groups)
        low = math.floor(max(least - max(size - (most - least), 0) / 2, support.lower))
        size = int(min(size, support.upper - low + 1))
        beyond = np.count_nonzero(probes >= low + size) / len(probes)
        return cls(x, low, size) if size > 0 and beyond < 0.01 else None

    def tally(self, weights: Reals = None, codes: Any = None, groups: int = 1) -> Tally:
        """Values, weights and group codes that stand for x. Those outside the window stay."""
        compiled = weights is None and codes is None and self._is_large
        width = self.size + 1

        def work(block: slice) -> _Part:
            if compiled:
                lanes, misses = np.zeros((width, 4)), np.empty(len(self.x[block]), np.intp)
                missed = kernels.count(self.x[block], self.low, lanes[:-1], misses)
                return lanes @ np.ones(4), [misses[:missed] + block.start]
            places, outside = self._places(block)
            if codes is not None:
                places += codes[block].astype(np.int64) * width
            shares = None if weights is None else weights[block]
            counts = np.bincount(places, shares, groups * width).astype(np.float64)
            return counts, [outside + block.start]

        def merge(first: _Part, second: _Part) -> _Part:
            return first[0] + second[0], first[1] + second[1]

        step = max(self._block if compiled else sampling.BLOCK, 4 * groups * width)
        counts, misses = pool.fold(work, merge, len(self.x), step)
        table, rest = counts.reshape(groups, width)[:, :-1], np.concatenate(misses)
        group, place = np.nonzero(table)
        rest_weights = np.ones(len(rest)) if weights is None else weights[rest]
        return (
            np.concat([place + float(self.low), self.x[rest]]),
            np.concat([table[group, place], rest_weights]),
            None if codes is None else np.concat([group, codes[rest]]),
        )

    def apply(self, function: Callable[[Reals], Reals]) -> Floats:
        """`function(x)`, through a table of its values."""
        table, result = function(np.arange(self.size) + float(self.low)), np.empty(len(self.x))

        def fill(block: slice) -> None:
            if self._is_large:
                misses: Integers = np.empty(len(self.x[block]), np.intp)
                missed = kernels.look_up(self.x[block], self.low, table, result[block], misses)
                outside = misses[:missed]
            else:
                places, outside = self._places(block)
                table.take(places, mode="clip", out=result[block])
            if len(outside):
                result[block][outside] = function(self.x[block][outside])

        pool.each(fill, len(self.x), self._block)
        return result

    @property
    def _is_large(self) -> bool:
        kind = self.x.dtype
        return len(self.x) >= sampling.LARGE and kind.isnative and kind.char not in "eg"

    @property
    def _block(self) -> int:
        return sampling.KERNEL_BLOCK if self._is_large else sampling.BLOCK

    def _places(self, block: slice) -> tuple[Integers, Integers]:
        """Each value's place, which is `size` for those outside; and where those are."""
        whole = self.x[block].astype(np.int64)
        places = whole - self.low
        outside = np.flatnonzero((places.view(np.uint64) >= self.size) | (whole != self.x[block]))
        places[outside] = self.size
        return places, outside
