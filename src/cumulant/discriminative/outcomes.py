"""What each case of a long table chose, and which likelihood that calls for."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from cumulant import text
from cumulant.discriminative.estimation import Likelihood, Outcome
from cumulant.discriminative.long_table import LongTable, flags
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers, Mask

# Shares that were rounded for print add up to 1 within this.
SHARE_SLACK = 0.02
_SEVERAL: dict[str | None, Likelihood] = {None: "single", "exact": "exact", "independent": "counts"}


class NoCases(InputError):
    """No case is left to tell anything."""


class Response(NamedTuple):
    """The column that holds the outcome."""

    column: Hashable
    likelihood: Likelihood
    marked: bool
    """Whether it marks rows, and does not hold amounts."""

    @classmethod
    def of(
        cls, chosen: Hashable, count: Hashable, shares: Hashable, several: str | None
    ) -> Response:
        if sum(name is not None for name in (chosen, count, shares)) != 1:
            raise InputError("name the outcome's column in exactly one of chosen, count and shares")
        if several not in [*_SEVERAL]:
            raise InputError(f"several must be 'exact' or 'independent', not {several!r}")
        if chosen is not None:
            return cls(chosen, _SEVERAL[several], True)
        if several is not None:
            raise InputError("several applies to chosen, and not to count or shares")
        return cls(shares, "shares", False) if count is None else cls(count, "counts", False)

    def read(
        self, whole: LongTable, usable: LongTable, weights: Hashable
    ) -> tuple[LongTable, Outcome]:
        """The outcome of those cases of `usable` that tell something, and those cases."""
        available, weight = usable, np.ones(usable.count)
        counted: Any = True
        if weights is not None:
            remedy = "A weight belongs to a whole case."
            weight = usable.per_case(usable.amounts(weights), weights, remedy)
            counted = weight > 0
            usable, weight = _keeping(usable, weight, counted, f"a value of {weights!r} above 0")
        column = flags(usable, self.column) if self.marked else whole.table.values(self.column)
        if available is not whole:
            absent = available.scattered(np.zeros(available.positions, np.bool_), True)
            barred = np.logical_or.reduceat(whole.gathered((column > 0) & absent), whole.edges[:-1])
            whole.require(~(barred & counted), "has a chosen row that is not available")
        values = usable.gathered(column) if self.marked else usable.amounts(self.column)
        rows, owners = _picked(values, usable.edges)
        totals = np.bincount(owners, values[rows], usable.count).astype(np.float64, copy=False)
        self._check(usable, totals)
        telling, needs = totals > 0, "a chosen row"
        if self.likelihood == "exact":
            telling, needs = telling & (totals < usable.sizes), "both a chosen and an unchosen row"
        if not telling.all():
            usable, weight = _keeping(usable, weight, telling, needs)
            rows, owners = _picked(values := usable.gathered(column), usable.edges)
        amounts = values[rows] * weight[owners]
        if self.likelihood == "shares":
            amounts /= totals[owners]
        elif self.likelihood == "counts":
            weight = weight * totals[telling]
        return usable, Outcome(self.likelihood, usable.edges, rows, owners, amounts, weight)

    def _check(self, cases: LongTable, totals: Floats) -> None:
        if self.likelihood == "single":
            cases.require(
                totals <= 1,
                "has several chosen rows",
                "Check the case column, or say which likelihood applies: several='exact' if the "
                "number of chosen rows is fixed, as in matched sets and panels, or "
                "several='independent' if each is a choice of its own from all the case's rows.",
            )
            remedy = "Drop such cases, or add a row for the choice of none."
            cases.require(totals == 1, "has no chosen row", remedy)
        if self.likelihood == "shares":
            valid = abs(totals - 1) <= SHARE_SLACK
            fault = f"has shares that add up to {text.number(totals[np.argmin(valid)])}, not 1"
            cases.require(valid, fault, "Add the missing alternative, or give count=.")


def _keeping(cases: LongTable, weights: Floats, kept: Mask, needs: str) -> tuple[LongTable, Floats]:
    if not kept.any():
        raise NoCases(f"no case has {needs}")
    return cases.keeping(np.repeat(kept, cases.sizes)), weights[kept]


def _picked(values: Floats, edges: Integers) -> tuple[Integers, Integers]:
    """The positions of the values above 0, and their cases."""
    rows = np.flatnonzero(values)
    if len(rows) == len(edges) - 1 and (edges[:-1] <= rows).all() and (rows < edges[1:]).all():
        return rows, np.arange(len(rows))
    return rows, np.searchsorted(edges, rows, side="right") - 1
