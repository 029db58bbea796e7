"""The columns of a sample, as the table for `reweight`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cumulant.errors import InputError
from cumulant.io.table import Table
from cumulant.weights.part import Unanswered


class Gathered:
    """The columns that `reweight` needs, each in the spelling that its targets use.

    With `gaps`, missing numbers are left for `reweight`'s policy.
    """

    def __init__(self, sample: Table, *, gaps: bool) -> None:
        self.sample, self.gaps = sample, gaps
        self.columns: dict[str, Any] = {}
        self._like: dict[str, Collection[str]] = {}
        self._present: dict[str, list[str]] = {}
        self._checked: set[str] = set()

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Restate errors by the file's lines, and by its columns in place of their keys here."""
        roles = "", " as a number", " as weights"
        names = {name + role: name for name in self.sample.columns for role in roles}
        try:
            with self.sample.naming_lines(names | {f"column {k!r}": n for k, n in names.items()}):
                yield
        except InputError as error:
            for key, name in names.items():
                error.args = (str(error).replace(repr(key), repr(name)),)
            raise

    def spell(self, column: str, like: Collection[str] = ()) -> None:
        """Add a column of labels, spelled `like` these."""
        self.columns[column], self._like[column] = self.sample.later_factor(column, like), like
        self._present.pop(column, None)
        self._checked.discard(column)

    def levels(self, column: str) -> list[str]:
        if column not in self._present:
            found = self.sample.distinct(column, self._like.get(column, ()))
            self._present[column] = found.to_list()
        return self._present[column]

    def weights(self, name: str) -> str:
        key = f"{self.sample.column(name)} as weights"
        self.columns[key] = self.sample.later_weights(name)
        return key

    def labels(self, name: str | None, *, exact: bool = False) -> str | None:
        """Add a column of labels, and return its name."""
        if name is None:
            return None
        column = self.sample.column(name)
        if column not in self.columns:
            self.columns[column] = self.sample.later_factor(column, exact=exact)
        return column

    def numbers(self, name: str) -> str:
        """Add a column of numbers, under a name that leaves its labels free for a margin."""
        key = f"{self.sample.column(name)} as a number"
        if key not in self.columns:
            self.columns[key] = self.sample.later_numbers(name, gaps=True)
        return key

    def require_answers(self, name: str, key: str) -> None:
        """`reweight` would refuse too, but without the column's own name."""
        if not self.gaps and key not in self._checked:
            self._checked.add(key)
            check = partial(_answered, self.sample.column(name))
            with self.naming_lines():
                self.columns[key] = self.sample.later(check, self.columns[key])

    def outcome(self, name: str) -> str:
        """Add a column to estimate from, as numbers if it has them, and return its name."""
        column = self.sample.column(name)
        if column not in self.columns and self.sample.is_numeric(column):
            self.columns[column] = self.sample.later_numbers(column, gaps=True)
        return self.labels(column) or column

    def indicator(self, name: str, wanted: Mapping[str, Sequence[str]]) -> str:
        """Add a column that is 1 where each column has one of its `wanted` labels."""
        if (key := f"{name} as a number") not in self.columns:
            for column in wanted:
                self.require_answers(column, column)
            inputs = (self.columns[column] for column in wanted)
            self.columns[key] = self.sample.later(partial(_marks, [*wanted.values()]), *inputs)
        return key


def _answered(column: str, table: Table, values: Any) -> Any:
    blank = values.is_null() if isinstance(values, pl.Series) else np.isnan(values)
    if len(rows := np.flatnonzero(blank)):
        raise Unanswered(column, "filled in", "missing", (int(rows[0]),), len(rows))
    return values


def _marks(wanted: Sequence[Sequence[str]], table: Table, *columns: pl.Series) -> Any:
    pairs = zip(columns, wanted, strict=True)
    return np.prod([own.is_in(alike).cast(pl.Float64).to_numpy() for own, alike in pairs], axis=0)
