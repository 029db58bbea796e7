"""What the multinomial and negative multinomial families share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy import special

from cumulant.families import sampling
from cumulant.families.discrete.counts import TABLED, as_whole, plain_summary, small_counts
from cumulant.families.discrete.shares import Shares
from cumulant.families.domains import first_false, numbered
from cumulant.families.failures import Degenerate
from cumulant.families.family import Filler, Moments
from cumulant.numerics.elementwise import Reals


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
        if x.ndim != 2 or (whole := small_counts(x)) is None:
            return None
        ones = np.ones(x.shape[1])
        totals = x @ ones
        if (most := totals.max()) >= TABLED or not cls._allows(totals):
            return None
        counts = np.arange(most + 1)
        denominators = special.gammaln(counts + 1).take(whole) @ ones
        return cls._log_numerator(counts).take(totals.astype(np.intp)) - denominators

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if (log_base := cls._tabled_log_base(x)) is None:
            return None
        return plain_summary(cls, np.ones(len(x)) @ x / len(x), log_base.mean())

    def _logpdf(self, x: Reals) -> Reals:
        tabled = None if self.batch_shape else self._tabled_logpdf(x)
        return super()._logpdf(x) if tabled is None else tabled

    def _filler(self) -> Filler:
        """The tables check x themselves, and sooner than the support does."""

        def fill(x: Reals, out: Reals) -> bool:
            parts = min(x.size // sampling.BLOCK + 1, len(x))
            for rows, place in zip(
                np.array_split(x, parts), np.array_split(out, parts), strict=True
            ):
                if (tabled := self._tabled_logpdf(rows)) is None:
                    return False
                place[:] = tabled
            return True

        return fill

    def _tabled_logpdf(self, x: Reals) -> Reals:
        if (log_base := self.family._tabled_log_base(x)) is None:
            return None
        plain = self._unshifted
        return log_base + (x @ plain._natural() - plain._log_partition())

    @cached_property
    def _unshifted(self) -> Self:
        return self._unchecked(**self.parameters, _log_p=self._log_p)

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
