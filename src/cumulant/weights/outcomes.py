"""A mean, total or set of shares to estimate, for all rows or for each of some subgroups."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from cumulant.constraints import E, P, Total
from cumulant.errors import BadValue, InputError
from cumulant.inputs.codes import Factor
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.views import Statistic
from cumulant.weights.estimates import Estimate
from cumulant.weights.measures import vector
from cumulant.weights.rows import Rows, choice, in_order, joined, relabelled, subject

MOST_ESTIMATES = 10_000

type Blanks = Literal["error", "exclude"]


class NoAnswer(BadValue):
    def describe(self, name: str, place: str) -> str:
        return (
            f"{name} has no value in {self.count:,} of the rows; the first is missing{place}. "
            "Choose missing='exclude' to estimate among the rest"
        )


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each row adds its value, or 1, to one of the `cells`, which are the `levels` of each group.

    Rows that do not count are in a last cell beyond those.
    """

    name: str
    levels: list[str | None]
    groups: list[str | None]
    cells: Integers
    values: Floats | None
    is_total: bool
    labels: tuple[list[Hashable], list[Hashable]] = ([], [])
    """The levels and the groups as the table has them."""

    @classmethod
    def of(cls, what: object, by: Any, rows: Rows, used: Mask, missing: Blanks) -> Self:
        """Only the rows that are `used`, which have weight, need a value."""
        choice(missing, "missing", ("error", "exclude"))
        if isinstance(what, Statistic):
            raise InputError(f"only means, totals and shares are estimated, not {what}")
        measure = what if isinstance(what, E) else E(what)
        feature, name = measure.feature, measure.label("y")

        def answered(blank: Mask, called: str) -> Mask:
            if (count := int(np.count_nonzero(blank := blank & used))) and missing == "error":
                raise NoAnswer(called, "filled in", "missing", (int(blank.argmax()),), count)
            return used & ~blank

        values, levels = None, Factor(np.zeros(len(rows), dtype=np.intp), [None])
        if _is_categorical(what, feature, rows):
            levels = rows.grouping(feature, name)
            used = answered(levels.codes < 0, subject(feature, name))
        else:
            values = vector(measure, rows)
            used = answered(np.isnan(values), subject(feature, name))
            rows.refuse(np.isinf(values) & used, subject(feature, name), "finite", "infinite")
            values = np.where(used, values, 0)
            if isinstance(measure, P):
                rows.refuse(
                    (values != 0) & (values != 1), repr(measure), "true or false", "neither"
                )
        groups = Factor(np.zeros(len(rows), dtype=np.intp), [None])
        if by is not None:
            groups = rows.grouping(by, "by")
            used = answered(groups.codes < 0, subject(by, "by"))
        levels, groups = (
            in_order(Factor(np.where(used, f.codes, np.intp(-1)), f.labels))
            for f in (levels, groups)
        )
        return cls.laid_out(name, levels, groups, values, isinstance(measure, Total), rows.partial)

    @classmethod
    def laid_out(
        cls, name: str, levels: Factor, groups: Factor, values: Any, is_total: bool, partial: bool
    ) -> Self:
        """Rows that do not count have the level −1. All may, if they are a `partial` table."""
        if not (levels.labels or partial):
            raise InputError(f"no row with weight has a value of {name}")
        if (count := len(levels.labels) * len(groups.labels)) > MOST_ESTIMATES:
            raise InputError(
                f"that makes {count:,} estimates, one for each level and group; "
                f"the limit is {MOST_ESTIMATES:,}"
            )
        cells = groups.codes.astype(np.intp) * len(levels.labels) + levels.codes
        cells[levels.codes < 0] = count
        names = ([None if x is None else joined(x) for x in f.labels] for f in (levels, groups))
        return cls(
            name, next(names), next(names), cells, values, is_total, (levels.labels, groups.labels)
        )

    def among(self, levels: list[Hashable], groups: list[Hashable]) -> Self:
        """The same rows, in the cells of a larger table."""
        own = np.divmod(self.cells, len(self.levels) or 1)
        counted = self.cells < len(self.levels) * len(self.groups)
        factors = [
            relabelled(Factor(np.where(counted, codes, -1), old), new)
            for codes, old, new in zip(own[::-1], self.labels, (levels, groups), strict=True)
        ]
        return self.laid_out(self.name, factors[0], factors[1], self.values, self.is_total, False)

    def sums(self, addends: Floats | None) -> Floats:
        shape = len(self.groups), len(self.levels)
        sums = np.bincount(self.cells, addends, shape[0] * shape[1] + 1)
        return sums[:-1].reshape(shape).astype(np.float64, copy=False)

    def sizes(self, weights: Floats) -> Floats:
        """The weight of each group."""
        return self.sums(weights).sum(axis=1)

    def totals(self, weights: Floats) -> Floats:
        return self.sums(weights if self.values is None else weights * self.values)

    def figures(self, weights: Floats) -> Floats:
        """The estimate in each cell: NaN for a mean in a group with no weight."""
        sums = self.totals(weights)
        if self.is_total:
            return sums.ravel()
        return self.ratios(sums, sums.sum(axis=1) if self.values is None else self.sizes(weights))

    def ratios(self, totals: Floats, sizes: Floats) -> Floats:
        """`figures` from the `totals` and `sizes`."""
        return (
            totals if self.is_total else totals / np.where(sizes == 0, np.nan, sizes)[:, None]
        ).ravel()

    def linearised(self, sizes: Floats, figures: Floats, cells: Iterable[int]) -> Iterator[Floats]:
        """For some `cells`, the derivative of the estimate by each row's weight."""
        width = len(self.levels)
        for cell in cells:
            own = (self.cells == cell) * (1.0 if self.values is None else self.values)
            if not self.is_total:
                inside = self._group_codes == cell // width
                own = (own - figures[cell] * inside) / sizes[cell // width]
            yield own

    @cached_property
    def _group_codes(self) -> Integers:
        return self.cells // len(self.levels)

    def estimates(
        self, figures: Floats, variances: Floats, degrees: int, rows: Floats | None = None
    ) -> list[Estimate]:
        names = [(self.name, level, group) for group in self.groups for level in self.levels]
        counts = map(int, (self.sums(None) if rows is None else rows).ravel())
        cells = zip(names, figures, variances, counts, strict=True)
        return [Estimate.of(n, f, v, degrees, rows) for n, f, v, rows in cells]


def _is_categorical(what: object, feature: object, rows: Rows) -> bool:
    """A bare name or a `Total` goes by the column's type. `P` asks for shares, `E` for a mean."""
    if type(what) is E:
        return False
    if not isinstance(feature, str):
        return hasattr(feature, "to_frame") and not Table(feature.to_frame(name="y")).is_numeric(
            "y"
        )
    if isinstance(what, P) or rows.columns(feature):
        return True
    return not rows.table(feature).is_numeric(feature)
