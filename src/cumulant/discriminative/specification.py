"""Which features a long table's columns stand for, fixed at the fit and kept for new cases."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple
lazy from decimal import Decimal

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw

from cumulant import text
from cumulant.discriminative.long_table import LongTable, find_level, level_named
from cumulant.errors import InputError
from cumulant.inputs.labels import match, plain
from cumulant.numerics.arrays import Integers
from cumulant.storage.kinds import saved

# Beyond this, the names of the features alone take gigabytes.
MOST_FEATURES = 20_000_000


@saved("conditional_levels", "column", "levels", "others", "closed")
@dataclass(frozen=True)
class Levels:
    """An indicator for each of the `levels` of a column. The `others` that are known have none.

    If it is `closed`, a level that is not known is an error.
    """

    column: Hashable
    levels: Sequence[Hashable]
    others: Sequence[Hashable]
    closed: bool

    def codes(self, cases: LongTable) -> Integers:
        """For each row of the table, the position of its level, or −1 if it has no indicator."""
        codes, labels = cases.factor(self.column)
        known = [*self.levels, *self.others]
        found = np.array(match(labels, known, f"column {self.column!r}"))
        if self.closed and (found < 0).any():
            used = cases.gathered(codes)
            if (unseen := used[found[used] < 0]).size:
                label = labels[unseen[0]]
                raise InputError(
                    f"column {self.column!r} has the level {label!r}, which the fit did not see "
                    f"and has no coefficient for. {text.suggestion(label, known)}"
                )
        return np.where(found < len(self.levels), found, -1)[codes]


class Entries(NamedTuple):
    """Row i of the table has `values[i]`, or 1, in the feature `codes[i]` of a term's `width`.

    No `codes` means the first feature, and a code of −1 means none.
    """

    values: NDArray[Any] | None
    codes: Integers | None
    width: int


@saved("conditional_term", "column", "factors")
@dataclass(frozen=True)
class Term:
    """A column of numbers, if there is one, times every combination of the `factors`' levels."""

    column: Hashable | None
    factors: tuple[Levels, ...] = ()

    @property
    def width(self) -> int:
        return math.prod(len(factor.levels) for factor in self.factors)

    @property
    def names(self) -> list[str]:
        parts = [[f"{f.column}={level}" for level in f.levels] for f in self.factors]
        own = [] if self.column is None else [[str(self.column)]]
        return [*map(":".join, product(*own, *parts))]

    def times(self, factor: Levels) -> Term:
        return replace(self, factors=(*self.factors, factor))

    def read(self, cases: LongTable) -> Entries:
        codes = None
        for factor in self.factors:
            own = factor.codes(cases)
            if codes is not None:
                own = np.where((codes < 0) | (own < 0), -1, codes * len(factor.levels) + own)
            codes = own
        values = None if self.column is None else cases.table.values(self.column)
        return Entries(values, codes, self.width)


@saved("conditional_specification", "case", "terms", "offset", "available")
@dataclass(frozen=True)
class Specification:
    """The columns that a table of cases needs."""

    case: Sequence[Hashable]
    terms: Sequence[Term]
    offset: Hashable | None
    available: Hashable | None

    @property
    def columns(self) -> list[Hashable]:
        own = [name for t in self.terms for name in (t.column, *(f.column for f in t.factors))]
        return [
            name for name in (*self.case, *own, self.offset, self.available) if name is not None
        ]

    def names(self) -> list[str]:
        if (count := sum(term.width for term in self.terms)) > MOST_FEATURES:
            raise InputError(f"the model has {count:,} features; the limit is {MOST_FEATURES:,}")
        names = [name for term in self.terms for name in term.names]
        if not names:
            raise InputError("the model has no features: name some, or the column of alternatives")
        if len(set(names)) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise InputError(f"the model has the feature {repeated} twice; name it once")
        return names


@dataclass(frozen=True)
class Vocabulary:
    """Makes terms from the names of columns, with the levels that the `cases` have.

    Without a penalty, one level of a column is the reference and has no coefficient. A penalty
    gives each level its own, so that the fit does not depend on that choice, and a new level has 0.
    """

    cases: LongTable
    references: Mapping[Hashable, Hashable]
    penalised: bool

    def _seen(self, column: Hashable) -> list[Any]:
        codes, labels = self.cases.factor(column)
        seen: list[Any] = [
            labels[c] for c in np.flatnonzero(np.bincount(self.cases.gathered(codes)))
        ]
        try:
            return sorted(seen)
        except TypeError:
            return sorted(seen, key=str)

    def every_level(self, column: Hashable) -> Levels:
        return Levels(column, self._seen(column), [], not self.penalised)

    def but_reference(self, column: Hashable) -> Levels:
        levels = self._seen(column)
        if len(levels) == 1:
            raise InputError(f"column {column!r} is {levels[0]!r} in every row, so drop it")
        reference = find_level(self.references.get(column, levels[0]), levels, column)
        return Levels(column, [level for level in levels if level != reference], [reference], True)

    def contrasts(self, column: Hashable) -> Levels:
        return self.every_level(column) if self.penalised else self.but_reference(column)

    def term(self, name: Hashable) -> Term:
        table = self.cases.table
        if named := level_named(table, name):
            column, level = named
            others = [other for other in self._seen(column) if other != level]
            return Term(None, (Levels(column, [level], others, False),))
        if table.is_numeric(name):
            return Term(name)
        dtype = nw.from_native(table.native).get_column(name).dtype
        if dtype.is_temporal():
            raise InputError(f"column {name!r} holds dates or durations; turn them into numbers")
        if dtype not in (nw.Categorical, nw.Enum):
            seen = self._seen(name)
            if not any(isinstance(label, str) for label in seen):
                return Term(name)
            if 2 * sum(isinstance(plain(label), Decimal) for label in seen) > len(seen):
                odd = [label for label in seen if not isinstance(plain(label), Decimal)]
                example = next(label for label in [*odd, *seen] if isinstance(label, str))
                raise InputError(
                    f"column {name!r} looks like numbers but holds text, such as {example!r}. "
                    "Turn it into numbers or, if they are labels, into a categorical column"
                )
        return Term(None, (self.contrasts(name),))
