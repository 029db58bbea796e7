"""A table with a row per candidate, gathered into cases."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.errors import COUNT, BadValue, InputError, about_rows
from cumulant.inputs import numbers
from cumulant.inputs.codes import Factor
from cumulant.inputs.labels import match, plain
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers, Mask

_YES, _NO = ("yes", "y", "true", "t", 1), ("no", "n", "false", "f", 0)


class _Columns(Table):
    """Fetches and codes each column once, however many terms use it."""

    def __init__(self, table: object) -> None:
        super().__init__(table)
        self._factors: dict[Hashable, Factor] = {}
        self._fetched: dict[Hashable, Any] = {}

    def _column(self, name: Hashable) -> Any:
        if name not in self._fetched:
            self._fetched[name] = super()._column(name)
        return self._fetched[name]

    def is_numeric(self, name: Hashable) -> bool:
        dtype = getattr(self._column(name), "dtype", None)
        return (isinstance(dtype, np.dtype) and dtype.kind in "biuf") or super().is_numeric(name)

    def codes(self, name: Hashable) -> Factor:
        if name not in self._factors:
            self._factors[name] = super().codes(name)
        return self._factors[name]


@dataclass(frozen=True, eq=False)
class LongTable:
    """Case c is at the positions from `edges[c]` up to `edges[c + 1]`.

    `order` has the table's row for each position, or is None if that is the position itself.
    """

    table: Table
    case: Sequence[Hashable]
    order: Integers | None
    edges: Integers

    @classmethod
    def of(cls, given: object, case: Sequence[Hashable]) -> Self:
        table = _Columns(given)
        ids = identifiers(table, case)
        starts = _starts(ids)
        heads = ids[starts]
        if (heads[1:] > heads[:-1]).all() or np.diff(np.sort(heads)).all():
            return cls(table, case, None, np.append(starts, table.rows))
        order = np.argsort(ids, kind="stable")
        return cls(table, case, order, np.append(_starts(ids[order]), table.rows))

    @property
    def count(self) -> int:
        return len(self.edges) - 1

    @property
    def positions(self) -> int:
        return int(self.edges[-1])

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.edges)

    def gathered(self, values: NDArray[Any], positions: Integers | slice = slice(None)) -> Any:
        """The values of a column at some or all of the positions."""
        return values[positions if self.order is None else self.order[positions]]

    def scattered[A: NDArray[Any]](self, values: A, fill: object) -> A:
        """A value per position, as a column with `fill` in the rows that are left out."""
        if self.order is None:
            return values
        column: Any = np.full(self.table.rows, fill, dtype=values.dtype)
        column[self.order] = values
        return column  # type: ignore[no-any-return]

    def keeping(self, kept: Mask) -> Self:
        """Only the `kept` positions, and only the cases that have some."""
        if kept.all():
            return self
        positions = np.flatnonzero(kept)
        edges = np.searchsorted(positions, self.edges)
        order = positions if self.order is None else self.order[positions]
        return replace(self, order=order, edges=np.append(0, edges[1:][np.diff(edges) > 0]))

    def available(self, name: Hashable | None) -> Self:
        """Only the rows that the column marks, of which each case must have one."""
        if name is None:
            return self
        kept = self.gathered(flags(self, name))
        self.require(np.logical_or.reduceat(kept, self.edges[:-1]), "has no available row")
        return self.keeping(kept)

    def require(self, valid: Mask, fault: str, remedy: str = "") -> None:
        """Raise for the first case that is not `valid`: "shopper 's3' has `fault`"."""
        if valid.all():
            return
        row = self.gathered(np.arange(self.table.rows), self.edges[np.argmin(valid)])
        factors = {name: self.table.factor(name) for name in self.case}
        case = ", ".join(f"{name} {f.labels[f.codes[row]]!r}" for name, f in factors.items())
        others = "", f" (one of {COUNT} such cases)"
        wordings = [f"{case} {fault}{more}. {remedy}".strip() for more in others]
        raise about_rows(InputError, remedy or fault, wordings, [row], int((~valid).sum()))

    def require_values(self, name: Hashable, valid: Mask, rule: str) -> None:
        """Raise at the table's first row that is in use and not `valid`, by its own index."""
        if not valid.all():
            column = self.table.values(name)
            numbers.require(column, self.scattered(valid, True), f"column {name!r}", rule)

    def factor(self, name: Hashable) -> Factor:
        """A column of labels, by row of the table. Only rows that are left out may lack one."""
        factor = self.table.codes(name)
        if (missing := self.gathered(factor.codes) < 0).any():
            rows = np.flatnonzero(self.scattered(missing, False))
            raise BadValue(f"column {name!r}", "filled in", "missing", (int(rows[0]),), len(rows))
        return factor

    def numbers(self, name: Hashable) -> Floats:
        """A column's finite values, by position."""
        values: Floats = self.gathered(self.table.values(name)).astype(np.float64, copy=False)
        self.require_values(name, np.isfinite(values), "finite")
        return values

    def amounts(self, name: Hashable) -> Floats:
        """The same for values that cannot be negative."""
        values = self.numbers(name)
        self.require_values(name, values >= 0, "0 or more")
        return values

    def per_case[A: NDArray[Any]](self, values: A, name: object, remedy: str = "") -> A:
        """The one value of each case, given one for each position."""
        firsts: A = values[self.edges[:-1]]  # type: ignore[assignment]
        if not (same := values == np.repeat(firsts, self.sizes)).all():
            valid = np.logical_and.reduceat(same, self.edges[:-1])
            self.require(valid, f"has more than one value of {name!r}", remedy)
        return firsts


def _starts(ids: Integers) -> Integers:
    return np.append(0, np.flatnonzero(ids[1:] != ids[:-1]) + 1)


def identifiers(table: Table, names: Sequence[Hashable]) -> Integers:
    """A whole number per row, which is equal where all the named columns are."""
    first, *others = names
    if not others and table.is_numeric(first) and (ids := table.values(first)).dtype.kind in "iu":
        return ids
    ids = table.factor(first).codes
    for codes, labels in map(table.factor, others):
        ids = np.unique(ids.astype(np.int64) * len(labels) + codes, return_inverse=True)[1]
    return ids


def level_named(table: Table, name: Hashable) -> tuple[str, Hashable] | None:
    """The column and the level that `"mode=air"` means, unless a column has that very name."""
    if name in table.names or not isinstance(name, str):
        return None
    for column in table.names:
        if isinstance(column, str) and name.startswith(f"{column}="):
            return column, find_level(name[len(column) + 1 :], table.codes(column).labels, column)
    return None


def find_level(label: Hashable, levels: Sequence[Hashable], column: Hashable) -> Hashable:
    if (found := match([label], levels, f"column {column!r}")[0]) < 0:
        hint = text.suggestion(label, levels)
        raise InputError(f"column {column!r} has no level {label!r}. {hint}")
    return levels[found]


def flags(cases: LongTable, name: Hashable) -> Mask:
    """A column of true and false, 1 and 0 or yes and no, or the rows at `"column=level"`.

    It has every row of the table, but only those of the `cases` are checked.
    """
    table, rule = cases.table, "true or false, 1 or 0, or yes or no"
    if named := level_named(table, name):
        codes, labels = cases.factor(named[0])
        return np.equal(codes, labels.index(named[1]))
    if table.is_numeric(name):
        if (values := table.values(name)).dtype.kind == "b":
            return values
        marks: Mask = values == 1
        if not (valid := marks | (values == 0)).all():
            cases.require_values(name, cases.gathered(valid), rule)
        return marks
    codes, labels = cases.factor(name)
    words = [*map(plain, labels)]
    strange = np.array([word not in _YES + _NO for word in words])
    if strange.any() and (marked := cases.gathered(strange[codes])).any():
        odd = np.flatnonzero(cases.scattered(marked, False))
        found = labels[codes[odd[0]]]
        rule += f" (or name a level, as in '{name}={found}')"
        raise BadValue(f"column {name!r}", rule, repr(found), (int(odd[0]),), len(odd))
    return np.array([*(word in _YES for word in words), False])[codes]
