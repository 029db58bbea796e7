"""What SPSS and Stata files share: variables with labels, read and written by pyreadstat."""

import datetime
import io
import re
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, override

import polars as pl
import pyreadstat

from cumulant import text
from cumulant.errors import InputError
from cumulant.io.dataset import Column, Dataset, distinct_names
from cumulant.io.formats import Format
from cumulant.io.header import Row, find_header
from cumulant.io.table import Request, Table

_FAILURES = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)


class Labelled(Table):
    """A file whose columns have value labels and codes for missing values."""

    program: ClassVar[str]
    day: ClassVar[int]
    """The length of a day in the unit in which times are stored."""

    def __init__(self, request: Request, data: bytes, reader: Callable[..., Any]) -> None:
        self.path, self._data, self._reader = request.path, data, reader
        names = self._load(metadataonly=True)[1].column_names
        super().__init__(request, find_header(request.path, [Row(names, 0, None)], request.wanted))

    @abstractmethod
    def _column(self, name: str, cells: list[Any], metadata: Any) -> Column:
        """A variable with its codes for missing values."""

    @abstractmethod
    def _kept(self, columns: Sequence[Column], metadata: Any) -> Dataset:
        """The variables with what else the same format can keep of them."""

    @override
    def _read(self, positions: Sequence[int]) -> list[Column]:
        cells, metadata = self._load(usecols=[self._header.cells[at] for at in positions])
        # pyreadstat turns 25 hours into 01:00, so such a column keeps the numbers that are stored.
        clocks = [name for name in cells if isinstance(_first(cells[name]), datetime.time)]
        if clocks:
            stored = self._load(usecols=clocks, disable_datetime_conversion=True)[0]
            for name, times in stored.items():
                if not all(0 <= time < self.day for time in times if isinstance(time, float)):
                    cells[name] = times
        return self._variables(cells, metadata)

    @override
    def _dataset(self, target: Format) -> Dataset:
        if target is not self.format:
            return super()._dataset(target)
        # Dates stay the numbers that they are stored as, so that no conversion can round them.
        cells, metadata = self._load(disable_datetime_conversion=True)
        return self._kept(self._variables(cells, metadata), metadata)

    def _variables(self, cells: Mapping[str, list[Any]], metadata: Any) -> list[Column]:
        columns = []
        for name, values in cells.items():
            column = self._column(name, values, metadata)
            column = replace(column, title=metadata.column_names_to_labels.get(name))
            columns.append(column)
        return columns

    def _load(self, **options: Any) -> Any:
        try:
            file = io.BytesIO(self._data)
            return self._reader(file, user_missing=True, output_format="dict", **options)
        except _FAILURES as error:
            raise InputError(f"cannot read {self.path} as {self.program} data: {error}") from None


def series(cells: list[Any], stored: str) -> pl.Series:
    """A variable's values, whose type in the file is `stored`."""
    if stored.startswith("string"):
        return pl.Series(cells, dtype=pl.String)
    if not isinstance(_first(cells), int | float | None):
        return pl.Series(cells)
    kind = {"double": pl.Float64, "float": pl.Float32}.get(stored, pl.Int32)
    return pl.Series(cells, dtype=kind)


def _first(cells: list[Any]) -> object:
    return next((cell for cell in cells if cell is not None), None)


def storable(column: Column) -> Column:
    """`column` in one of the types that both programs have, without a change of its values."""
    values, dtype = column.values, column.values.dtype
    if column.words is not None and not column.missing:
        column = column.as_text()
    elif dtype == pl.Boolean:
        labels = {0: "False", 1: "True"}
        return replace(column, values=values.cast(pl.Int32), value_labels=labels)  # type: ignore[arg-type]
    elif dtype.is_integer() and (values.cast(pl.Float64).abs() < 2e9).all():
        return replace(column, values=values.cast(pl.Int32))
    elif dtype.is_float():
        return replace(column, values=values.fill_nan(None))
    elif dtype.is_numeric():
        column = column.in_doubles()
    elif dtype not in (pl.Date, pl.Time, pl.Datetime) or getattr(dtype, "time_zone", None):
        column = column.as_text()
    if column.values.dtype == pl.String:
        return replace(column, values=column.values.fill_null(""))
    return column


def renamed(
    columns: Sequence[Column], is_valid: Callable[[str], bool], longest: int, fold: bool
) -> tuple[list[Column], list[str]]:
    """The columns under names that the program allows, with an old name as the variable's label.

    `fold` says that names which differ only in letter case are the same.
    """

    def valid(name: str) -> str:
        if is_valid(name) and len(name.encode()) <= longest:
            return name
        stem = re.sub(r"\W+", "_", name).strip("_")
        if not is_valid(stem):
            stem = "v_" + re.sub(r"[^\w]", "", stem, flags=re.ASCII) if stem else ""
        # This leaves room for the number that tells two names apart.
        return stem.encode()[: longest - 5].decode(errors="ignore")

    names = [valid(column.name) or f"column_{at}" for at, column in enumerate(columns, 1)]
    # Names that were valid come first, so that they are not the ones to get a number.
    order = sorted(range(len(names)), key=lambda at: names[at] != columns[at].name)
    keys = [names[at].casefold() if fold else names[at] for at in order]
    for at, key, distinct in zip(order, keys, distinct_names(keys), strict=True):
        if distinct != key:
            names[at] = distinct
    result, changes = [], []
    for column, name in zip(columns, names, strict=True):
        if name != column.name:
            changes.append(f"{column.name!r} is {name}")
            column = replace(column, name=name, title=column.title or column.name or None)
        result.append(column)
    note = f"The format does not allow every name, so {text.listing(changes, most=4)}."
    return result, [note] if changes else []


def saved(
    writer: Callable[..., None], path: Path, columns: Sequence[Column], **options: Any
) -> bytes:
    """The file that `writer` makes of these variables."""
    frame = pl.DataFrame({column.name: column.values for column in columns})
    titles = [column.title for column in columns]
    labels = {column.name: dict(column.value_labels) for column in columns if column.value_labels}
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "draft")
        try:
            writer(frame, draft, column_labels=titles, variable_value_labels=labels, **options)
        except _FAILURES as error:
            raise InputError(f"cannot write {path}: {error}") from None
        return draft.read_bytes()
