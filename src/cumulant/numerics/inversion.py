"""Distribution and quantile functions from the two tails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cumulant.numerics.elementwise import Reals

_MAGNITUDE = np.int64(2**63 - 1)


@dataclass(frozen=True)
class Law:
    """A batch of distributions on the real or `whole` numbers from `lower` to `upper`.

    `tails(x)` gives P(X ≤ x) and P(X > x). Only its values between the ends are used.
    """

    tails: Callable[[Reals], tuple[Reals, Reals]]
    lower: Reals
    upper: Reals
    whole: bool
    batch_shape: tuple[int, ...]

    def cdf(self, x: Reals) -> Reals:
        return self._tail(x, 0)

    def sf(self, x: Reals) -> Reals:
        return self._tail(x, 1)

    def ppf(self, q: Reals) -> Reals:
        if self.whole and not self.batch_shape and (found := self._looked_up(q)) is not None:
            return found
        return self._least(lambda x: (self.cdf(x) >= q) & (q < 1), q == 0)

    def isf(self, q: Reals) -> Reals:
        return self._least(lambda x: (self.sf(x) <= q) & (q > 0), q == 1)

    def _tail(self, x: Reals, side: int) -> Reals:
        x = np.floor(x) if self.whole else x
        below, above = (x < self.lower) if self.whole else (x <= self.lower), x >= self.upper
        x = np.where(below | above, np.clip(0.0, self.lower, self.upper), x)
        if self.batch_shape:
            mass = self.tails(x)[side]
        elif self.whole and x.size and (span := np.ptp(x)) < x.size and abs(x.flat[0]) < 2**52:
            least = x.min()
            mass = self.tails(least + np.arange(span + 1))[side].take((x - least).astype(np.intp))
        else:
            distinct, places = np.unique(x, return_inverse=True)
            mass = self.tails(distinct)[side][places].reshape(x.shape)
        return np.where(below, side, np.where(above, 1 - side, mass))

    def _looked_up(self, q: Reals) -> Reals | None:
        """Quantiles from a table of the first whole numbers, if that reaches them."""
        highest = np.max(q, where=q < 1, initial=0.0)
        for size in (64, 64 + np.size(q)):
            table = np.maximum.accumulate(self.cdf(self.lower + np.arange(float(size))))
            if table[-1] >= highest:
                return np.where(q < 1, self.lower + table.searchsorted(q), self.upper)
        return None

    def _least(self, reached: Callable[[Reals], Reals], at_once: Reals) -> Reals:
        """Bisection on the floats in their order, which takes at most 64 steps on any range."""
        zeros = np.zeros(np.broadcast_shapes(np.shape(at_once), self.batch_shape))
        low = self.lower + zeros
        high = np.where(at_once | reached(low), low, self.upper)
        while True:
            first, last = (_ordered(np.asarray(end).view(np.int64)) for end in (low, high))
            middle = _ordered((first >> 1) + (last >> 1) + (first & last & 1)).view(np.float64)
            if self.whole:
                middle = np.maximum(np.floor(middle), low + 1)
            open_ = (low < middle) & (middle < high)
            if not open_.any():
                return high
            found = reached(middle)
            low, high = np.where(open_ & ~found, middle, low), np.where(open_ & found, middle, high)


def _ordered(bits: Reals) -> Reals:
    """The bits of floats as integers in the same order, and back."""
    return np.asarray(np.where(bits < 0, bits ^ _MAGNITUDE, bits))
