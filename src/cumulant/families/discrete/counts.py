"""What the families of one whole number share."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from cumulant.families import sampling
from cumulant.families.discrete.window import Window
from cumulant.families.domains import COUNT
from cumulant.families.failures import guarded
from cumulant.families.family import Family, Moments
from cumulant.families.sampling import Sample
from cumulant.families.summary import Summary
from cumulant.numerics.arrays import Integers
from cumulant.numerics.elementwise import Reals, padded
from cumulant.numerics.frozen import frozen
from cumulant.numerics.inversion import Law
from cumulant.numerics.masses import Curve

TABLED = 1024
"""With counts below this, plain sums of log factorials lose no more than 1e-11."""


def as_whole(x: Reals) -> Any:
    """x as integers, unless some value is too large for them."""
    x = np.asarray(x)
    return x.astype(np.int64) if np.all(x < 2.0**63) else x


def tallied(sample: Sample) -> Sample:
    """A sample of valid counts as its distinct values and their weights, where that pays."""
    support: Any = sample.family._support()
    groups = len(sample.groups or [None])
    if not sample.in_memory or (window := Window.over(sample.rows, support, groups)) is None:
        return sample
    values, weights, codes = window.tally(sample.weights, sample.codes, groups)
    if len(values) > len(sample.rows) / 2 or not support.holds(values):
        return sample
    return replace(sample, rows=values, weights=weights, codes=codes)


def small_counts(x: Reals) -> Integers | None:
    """x as integers, if it is many whole numbers from 0 to below `TABLED`."""
    if x.size < sampling.BLOCK / 8 or not 0 <= x.min() <= x.max() < TABLED:
        return None
    whole = x.astype(np.intp)
    return whole if np.array_equal(whole, x) else None


def plain_summary(family: type[Family], mean: Reals, log_base: Reals) -> tuple[Reals, ...]:
    """A `_shortcut` from the means of x and ln h(x).

    The likelihood has only spread less offset, so the offset can hold both.
    """
    offset = log_base + (family._offset(mean) - family._log_base(mean))
    return family._coordinates(mean), 0 * offset, 0 * mean, offset


class Counts(Family):
    """A family of one whole number."""

    support: ClassVar[Any] = COUNT

    @abstractmethod
    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        """P(X ≤ x) and P(X > x)."""

    @guarded
    def logpdf(self, x: object) -> Reals:
        """The log probability; −inf outside the support."""
        values: Any = self.family._read(x)
        support: Any = self.family._support()
        if self.batch_shape or not (window := Window.over(values.reshape(-1), support)):
            return super().logpdf(values)

        def evaluate(some: Reals) -> Reals:
            return super(Counts, self).logpdf(values if np.isnan(some).any() else some)

        return window.apply(evaluate).reshape(values.shape)

    @classmethod
    def _summarised(cls, sample: Sample) -> Summary | None:
        return None if (shorter := tallied(sample)) is sample else shorter.summarise()

    def _write(self, x: Reals) -> Any:
        return as_whole(x)

    def _scipy(self) -> Any:
        support: Any = self.family._support()
        return frozen(self.logpdf, self._law(), self._draw, support.lower, support.upper, True)

    def _law(self) -> Law:
        support: Any = self.family._support()
        return Law(self._tails, support.lower, support.upper, True, self.batch_shape)


class NaturalCounts(Counts):
    """Counts with s(x) = x. Their spread only keeps the digits of the likelihood."""

    is_natural = True
    _labels: ClassVar[tuple[str, ...]] = ("x",)
    _shortcut_takes_batches = True

    @abstractmethod
    def _curve(self) -> Curve:
        """The terms of the sums that have no closed form."""

    def _fisher(self) -> Reals:
        return padded(self._variance(), 2)

    def _population(self) -> Moments:
        return self._mean(), 0.0

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if (whole := small_counts(x)) is None:
            return None
        counts = np.arange(whole.max() + 1.0)
        table = np.where(cls._support().contains(counts), cls._log_base(counts), np.nan)
        log_base = table.take(whole).mean(-1)
        return None if np.isnan(log_base).any() else plain_summary(cls, x.mean(-1), log_base)

    def _entropy(self) -> Reals:
        return self._curve().entropy()

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        return abs(self._log_density(y, 0.0) - self._log_density(self._population()[0], 0.0))

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        return self._curve().tails(x)
