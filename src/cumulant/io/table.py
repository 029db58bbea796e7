"""The wanted columns of a file, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.io import numerals
from cumulant.io.numerals import Mark
from cumulant.numerics.arrays import Floats


class Table(ABC):
    """Cells as text, which become labels or numbers on request. Errors name the file's line.

    `names` maps each name that was asked for to the columns of `cells` that it stands for.
    `decimal` is the user's word on numbers that can be read in two ways.
    """

    def __init__(
        self,
        path: Path,
        cells: Mapping[str, pl.Series],
        names: Mapping[str, tuple[str, ...]],
        decimal: Mark | None,
    ) -> None:
        self.path, self.names = path, names
        self._cells, self._decimal = cells, decimal

    def __len__(self) -> int:
        return len(next(iter(self._cells.values())))

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a user finds this row, such as `line 7 of rain.csv`."""

    @abstractmethod
    def has_column(self, name: str) -> bool:
        """Whether the file has this column, wanted or not."""

    @abstractmethod
    def check_output(self, path: Path, name: str) -> None:
        """Raise if `with_column(name, ...)` would not make a sound file called `path`."""

    @abstractmethod
    def with_columns(self, columns: Mapping[str, Floats | pl.Series]) -> Iterator[bytes]:
        """The file, piece by piece, with these columns of numbers or text, which may be new."""

    @abstractmethod
    def _usual_mark(self) -> Mark | None:
        """The decimal mark that the file as a whole speaks for, if it speaks for one."""

    def with_column(self, name: str, values: Floats) -> Iterator[bytes]:
        """`with_columns` for one column."""
        return self.with_columns({name: values})

    @property
    def columns(self) -> list[str]:
        """The names of the columns that were read."""
        return [*self._cells]

    def share_of_numbers(self, name: str) -> float:
        """The share of a column's distinct values that are numbers under some decimal mark."""
        cells = self._cells[self.column(name)].drop_nulls().unique()
        others = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
        unread = min(numerals.read(others, mark).null_count() for mark in (".", ","))
        return 1 - unread / len(cells) if len(cells) else 0.0

    def column(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        return name if name in self._cells else self.names[name][0]

    def labels(self, name: str) -> pl.Series:
        """A column as text; an empty cell is null, and `NA` is a label like any other."""
        return self._cells[self.column(name)].str.normalize("NFC")

    def numbers(self, name: str, unit: str = "") -> Floats:
        """A column as finite numbers, each of which may be followed by `unit`."""
        cells = self._cells[self.column(name)]
        if unit:
            cells = cells.str.strip_suffix(unit).str.strip_chars_end()
        values = cells.cast(pl.Float64, strict=False)
        if values.has_nulls() or self._trusted_mark() != ".":
            values = self._local_numbers(cells, self.column(name))
        self.require(name, values.is_finite().fill_null(False), "a number")
        return values.to_numpy()

    def require(self, name: str, valid: pl.Series, rule: str) -> None:
        """Raise at the first row that is not `valid`: "column `name` must be `rule`, but ..."."""
        broken = (~valid).arg_true()
        if len(broken):
            cell = self._cells[self.column(name)][broken[0]]
            found = "empty" if cell is None else repr(cell if len(cell) < 60 else cell[:57] + "...")
            raise self._located(BadValue(name, rule, found, (broken[0],), len(broken)), name)

    @contextmanager
    def naming_lines(self, columns: Mapping[str, str | None]) -> Iterator[None]:
        """Restate errors about an array's element by column and line.

        `columns` maps the library's name for each array to the column that it came from.
        """
        try:
            yield
        except BadValue as error:
            column = columns.get(error.name)
            if column is None or not error.index:
                raise
            raise self._located(error, column) from None

    def _located(self, error: BadValue, name: str) -> InputError:
        place = f" on {self.place(error.index[0])}"
        return InputError(error.describe(f"column {self.column(name)!r}", place))

    def _trusted_mark(self) -> Mark | None:
        return self._decimal or self._usual_mark()

    def _local_numbers(self, cells: pl.Series, name: str) -> pl.Series:
        """`cells` under the decimal mark that makes numbers of most of them."""
        point, comma = numerals.read(cells, "."), numerals.read(cells, ",")
        if point.null_count() != comma.null_count():
            return min(point, comma, key=pl.Series.null_count)
        disputed = (point != comma).arg_true()
        mark = self._trusted_mark()
        # Only the user's word makes thousands of 1.234 or 1,234: a wrong guess is too costly.
        fractions = mark and cells.gather(disputed).str.contains(mark, literal=True).all()
        if len(disputed) and not (self._decimal or fractions or point.has_nulls()):
            row = disputed[0]
            raise InputError(
                f"{cells[row]!r} in column {name!r} on {self.place(row)} is ambiguous. "
                f"Add --decimal . to read it as {text.number(point[row])}, "
                f"or --decimal , to read it as {text.number(comma[row])}."
            )
        return comma if mark == "," else point
