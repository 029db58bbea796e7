"""What the families of one whole number share."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from cumulant.families.discrete.window import Window
from cumulant.families.domains import COUNT, Range
from cumulant.families.failures import guarded
from cumulant.families.family import Family, Moments
from cumulant.families.summary import Sample, Summary
from cumulant.numerics.elementwise import Reals, padded
from cumulant.numerics.inversion import Law
from cumulant.numerics.masses import Curve


def as_whole(x: Reals) -> Any:
    """x as integers, unless some value is too large for them."""
    x = np.asarray(x)
    return x.astype(np.int64) if np.all(x < 2.0**63) else x


def tallied(sample: Sample) -> Sample:
    """A plain sample of valid counts as its distinct values and their weights, where that pays."""
    support = sample.family._support()
    if not isinstance(support, Range) or sample.codes is not None:
        return sample
    if (window := Window.over(sample.rows, support)) is None:
        return sample
    values, weights = window.tally(sample.weights)
    if len(values) > len(sample.rows) / 2 or not support.contains(values).all():
        return sample
    return replace(sample, rows=values, weights=weights)


class Counts(Family):
    """A family of one whole number."""

    support: Any = COUNT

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

    def _law(self) -> Law:
        support: Any = self.family._support()
        return Law(self._tails, support.lower, support.upper, True, self.batch_shape)


class NaturalCounts(Counts):
    """Counts with s(x) = x. Their spread only keeps the digits of the likelihood."""

    is_natural = True
    _labels = ("x",)

    @abstractmethod
    def _curve(self) -> Curve:
        """The terms of the sums that have no closed form."""

    def _fisher(self) -> Reals:
        return padded(self._variance(), 2)

    def _population(self) -> Moments:
        return self._mean(), 0.0

    def _entropy(self) -> Reals:
        return self._curve().entropy()

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        return super()._gap(y, 0.0)

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        return self._curve().tails(x)
