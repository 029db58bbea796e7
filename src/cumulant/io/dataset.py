"""Columns with their types and labels: what every format is read into and written from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import polars as pl

from cumulant.errors import InputError

type Code = float | str


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a file.

    `words` has the cells that are not of the type of `values`, which is null there: text among a
    workbook's numbers, or Stata's `.a`. `missing` has the ranges of codes that stand for no answer.
    """

    name: str
    values: pl.Series
    words: pl.Series | None = None
    title: str | None = None
    value_labels: Mapping[Code, str] = frozendict()
    missing: Sequence[tuple[Any, Any]] = ()

    def text(self) -> pl.Series:
        """Each cell as it would be written in a CSV file."""
        values = self.values
        if values.dtype.is_nested() or values.dtype == pl.Binary:
            raise InputError(
                f"column {self.name!r} has the type {values.dtype}, which only Parquet can hold"
            )
        if values.dtype.is_float():
            cells = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        elif values.dtype in (pl.Datetime, pl.Time):
            cells = values.dt.to_string("iso").str.replace(r"\.0+($|[+-])", "$1")
        elif values.dtype == pl.Duration:
            cells = values.dt.to_string("iso")
        else:
            cells = values.cast(pl.String)
        return cells if self.words is None else cells.fill_null(self.words)

    def slice(self, start: int, count: int) -> Self:
        words = None if self.words is None else self.words.slice(start, count)
        return replace(self, values=self.values.slice(start, count), words=words)

    def as_text(self) -> Self:
        """The column for a format that cannot hold its type."""
        return replace(self, values=self.text(), words=None)

    def unanswered(self) -> pl.Series:
        """Whether each cell holds a code for a missing value."""
        found = pl.repeat(False, len(self.values), eager=True)
        for low, high in self.missing:
            cells = self.words if isinstance(low, str) and self.words is not None else self.values
            found |= cells.is_between(pl.lit(low), pl.lit(high)).fill_null(False)
        return found

    def in_doubles(self, digits: int = 17) -> Self:
        """The column as floats or, if they would change a long identifier, as text."""
        values = self.values
        if values.dtype.is_float():
            return self
        floats = values.cast(pl.Float64)
        exact = (floats.abs() < min(10**digits, 2**53)).all()
        if values.dtype.is_decimal():
            figures = self.text().str.replace_all(r"\D", "").str.strip_chars("0")
            exact = exact and (figures.str.len_bytes() <= 15).all()
        return replace(self, values=floats) if exact else self.as_text()


@dataclass(frozen=True, eq=False)
class Dataset:
    """`details` are arguments for the writer of the format that the columns were read from."""

    columns: Sequence[Column]
    details: Mapping[str, Any] = field(default_factory=dict)


class Written(NamedTuple):
    """A file's bytes, and a sentence on each thing that its format could not take as it was."""

    data: bytes | Iterable[bytes]
    notes: Sequence[str] = ()


def code_text(code: Code) -> str:
    """A code as `Column.text` writes it."""
    return code.strip() if isinstance(code, str) else repr(code).removesuffix(".0")


def distinct_names(names: Sequence[str]) -> list[str]:
    """`names`, with empty ones and repeats numbered, for formats that need them to differ.

    >>> distinct_names(["a", "", "a", "a_2"])
    ['a', 'column_2', 'a_3', 'a_2']
    """
    taken, seen, result = set(names), set(), []
    for place, name in enumerate(names, 1):
        if not name or name in seen:
            stem, count = (name, 2) if name else ("column", place)
            while (name := f"{stem}_{count}") in taken:
                count += 1
        taken.add(name)
        seen.add(name)
        result.append(name)
    return result
