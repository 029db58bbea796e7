"""What the multinomial and negative multinomial families share."""

from abc import abstractmethod
from typing import Any

import numpy as np
lazy from scipy import special

from cumulant.families.discrete.counts import as_whole
from cumulant.families.discrete.shares import Shares
from cumulant.families.domains import first_false, numbered
from cumulant.families.failures import Degenerate
from cumulant.families.family import Moments
from cumulant.families.summary import BLOCK
from cumulant.numerics.elementwise import Reals

_TABLED = 1024
"""With totals below this, plain sums of log factorials lose no more than 1e-11."""


class CountVectors(Shares):
    """Vectors of counts, with s(x) = x and h(x) = g(Σ x) / Π x!."""

    is_natural = True

    @classmethod
    @abstractmethod
    def _log_numerator(cls, total: Reals) -> Reals:
        """ln g."""

    @classmethod
    def _allows(cls, totals: Reals) -> bool:
        return True

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return cls._log_numerator(x.sum(-1)) - special.gammaln(x + 1).sum(-1)

    @classmethod
    def _tabled_log_base(cls, x: Reals) -> Reals:
        """`_log_base` through tables, or None unless x is many rows of small and valid counts."""
        if x.ndim != 2 or x.size < BLOCK / 4:
            return None
        whole, ones = x.astype(np.int64), np.ones(x.shape[1])
        totals = x @ ones
        if not (0 <= whole.min() <= (most := totals.max()) < _TABLED):
            return None
        if not (np.array_equal(whole, x) and cls._allows(totals)):
            return None
        counts = np.arange(most + 1)
        denominators = special.gammaln(counts + 1).take(whole) @ ones
        return cls._log_numerator(counts).take(totals.astype(np.intp)) - denominators

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        """The likelihood has only spread less offset, so the offset can hold both."""
        if (log_base := cls._tabled_log_base(x)) is None:
            return None
        mean = np.ones(len(x)) @ x / len(x)
        return mean, 0.0, 0.0, log_base.mean() + (cls._offset(mean) - cls._log_base(mean))

    def _logpdf_anywhere(self, x: Reals) -> Reals:
        x = x.astype(np.float64, copy=False)
        if self.batch_shape or (log_base := self.family._tabled_log_base(x)) is None:
            return super()._logpdf_anywhere(x)
        plain = self._unchecked(**self.parameters, _log_p=self._log_p)
        return log_base + (x @ plain._natural() - plain._log_partition())

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return y

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics, 0.0

    def _statistic_names(self) -> list[str]:
        return numbered("x", self._event_shape()[0])

    def _population(self) -> Moments:
        return self._mean(), 0.0

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        return super()._gap(y, 0.0)

    def _write(self, x: Reals) -> Any:
        return as_whole(x)


def insist_all_occur(mean: Reals) -> None:
    if not np.all(mean > 0):
        *index, column = first_false(mean > 0)
        cause = f"the count at index {column} is always 0, so its ln p falls without bound"
        raise Degenerate(cause, tuple(index))
