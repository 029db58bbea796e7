"""Excel workbooks, and those of OpenDocument."""

import datetime
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, override

import polars as pl
import python_calamine as calamine
lazy import xlsxwriter

from cumulant import text
from cumulant.errors import InputError
from cumulant.io import formats, xlsx
from cumulant.io.dataset import Column, Dataset, Written, code_text
from cumulant.io.formats import Format
from cumulant.io.header import SEARCHED_ROWS, Row, find_header
from cumulant.io.numerals import Mark
from cumulant.io.table import Request, Table

# calamine holds every cell up to the last that is filled, and refuses more than this too.
MOST_CELLS = 100_000_000
# Of a sheet that is less than a tenth full. A stray cell at the foot of column Z stays within it.
MOST_SPARSE_CELLS = 30_000_000
# Excel's own limits.
MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767

_DATE_FORMATS = frozendict(
    {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
)


class Workbook(Table):
    """The one sheet that has the wanted columns. Each cell has a type of its own."""

    format = Format.EXCEL

    def __init__(self, request: Request, data: bytes) -> None:
        self._data = data
        with _reading(request.path):
            sheet, header = _find_sheet(request, data)
            cells = _cells(sheet)
        self._sheet, self._width = sheet.name, len(cells[0])
        below, blank = range(header.index + 1, len(cells)), [None] * self._width
        self._rows = [at for at in below if cells[at] != blank and any(map(_is_filled, cells[at]))]
        self._cells = [cells[index] for index in self._rows]
        super().__init__(request, header)
        if request.observations:
            last = map(_text, self._cells[-1])
            self._check_last_row(last, lambda words: sum(words in row for row in self._cells))

    @override
    def place(self, row: int) -> str:
        return f"row {self._rows[row] + 1} of sheet {self._sheet!r} in {self.path}"

    @override
    def _read(self, positions: Sequence[int]) -> list[Column]:
        names = self._header.cells
        return [_column(names[at], [row[at] for row in self._cells]) for at in positions]

    @override
    def _usual_mark(self) -> Mark | None:
        # A number that is stored as text was typed in some country's way, which nothing shows.
        return None

    @override
    def _written(self, path: Path, new: Sequence[Column]) -> Written:
        if formats.of_name(path) is not self.format or not xlsx.is_plain_workbook(self._data):
            return super()._written(path, new)
        columns: dict[int, dict[int, Any]] = {}
        free = self._width
        for column in new:
            cells = dict(zip(self._rows, column.values, strict=True))
            if self.has_column(column.name):
                columns[self._position(column.name)] = cells
            else:
                columns[free] = {self._header.index: column.name} | cells
                free += 1
        _check_size(path, 0, free)
        return Written(xlsx.with_cells(self.path, self._data, self._sheet, columns))


read = Workbook


def write(dataset: Dataset, path: Path) -> Written:
    """A new workbook with one sheet. Text is stored as text, even `007` or `=A1`."""
    _check_size(path, len(dataset.columns[0].values) + 1, len(dataset.columns))
    columns = [_storable(column) for column in dataset.columns]
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet, bold = book.add_worksheet("Data"), book.add_format({"bold": True})
        styles = []
        for place, column in enumerate(columns):
            pattern = _DATE_FORMATS.get(column.values.dtype.base_type())
            styles.append(pattern and book.add_format({"num_format": pattern}))
            sheet.set_column(
                place, place, min(max(len(column.name) + 2, len(pattern or ""), 12), 40)
            )
            sheet.write_string(0, place, column.name, bold)
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(zip(*map(_python_cells, columns), strict=True), 1):
            for place, cell in enumerate(cells):
                match cell:
                    case None | "":
                        pass
                    case str():
                        sheet.write_string(row, place, cell)
                    case bool():
                        sheet.write_boolean(row, place, cell)
                    case float() if math.isfinite(cell):
                        sheet.write_number(row, place, _Exact(cell))
                    case float():
                        sheet.write_string(row, place, str(cell))
                    case _:
                        sheet.write_datetime(row, place, cell, styles[place])
    return Written(file.getvalue())


class _Exact(float):
    """XlsxWriter formats numbers with 16 digits, and a float can need 17."""

    @override
    def __format__(self, specification: str) -> str:
        return code_text(float(self))


def _storable(column: Column) -> Column:
    values, dtype = column.values, column.values.dtype
    if dtype.is_numeric():
        # Excel shows and keeps 15 digits.
        column = column.in_doubles(15)
    elif dtype in (pl.Date, pl.Datetime):
        # Excel's calendar is right from March 1900, and has no time zones.
        if getattr(dtype, "time_zone", None) or (values.dt.year() <= 1900).any():
            column = column.as_text()
    elif dtype not in (pl.Boolean, pl.Time):
        column = column.as_text()
    if column.values.dtype == pl.String and (column.values.str.len_chars() > MOST_CHARACTERS).any():
        raise InputError(
            f"column {column.name!r} has text longer than Excel's {MOST_CHARACTERS:,} characters"
        )
    return column


def _python_cells(column: Column) -> pl.Series | list[Any]:
    values = column.values
    if values.dtype.is_float():
        # By way of text, the 0.1 of a short float stays 0.1.
        values = values.cast(pl.String) if values.dtype != pl.Float64 else values
        values = values.cast(pl.Float64).fill_nan(None)
    if column.words is None:
        return values
    return [word or value for word, value in zip(column.words, values, strict=True)]


def _check_size(path: Path, rows: int, columns: int) -> None:
    for count, most, unit in ((rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")):
        if count > most:
            raise InputError(
                f"cannot write {path}: it would have {count:,} {unit}, and a sheet holds {most:,}"
            )


def _find_sheet(request: Request, data: bytes) -> tuple[Any, Row[None]]:
    """The sheet that was named, or else the only visible one that has the wanted columns."""
    path, book = request.path, calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    listed = [one for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [one.name for one in listed if one.visible == calamine.SheetVisibleEnum.Visible]
    if request.sheet is not None:
        names = [one.name for one in listed if one.name.casefold() == request.sheet.casefold()]
        if not names:
            hint = text.suggestion(request.sheet, [one.name for one in listed])
            raise InputError(f"{path} has no sheet {request.sheet!r}. {hint}")
    found, every_row = [], []
    for name in names:
        _check_extent(path, data, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.end and math.prod(side + 1 for side in sheet.end) > MOST_CELLS:
            raise _too_wide(path)
        first = enumerate(_cells(sheet, SEARCHED_ROWS))
        rows = [Row([*map(_text, cells)], index, None) for index, cells in first]
        every_row += rows
        if any(row.width and not row.lacks(request.wanted) for row in rows):
            found.append((sheet, rows))
    if len(found) > 1:
        sheets = text.listing([repr(sheet.name) for sheet, _ in found])
        raise InputError(
            f"the sheets {sheets} of {path} all have the needed columns. "
            f"Name one, as in '{path}#{found[0][0].name}'."
        )
    # Where no sheet fits, this raises with the nearest name in any of them.
    header = find_header(path, found[0][1] if found else every_row, request.wanted)
    return found[0][0], header


def _check_extent(path: Path, data: bytes, sheet: str) -> None:
    """calamine ends the process where it lacks the memory for a sheet, so this must come first."""
    if (extent := xlsx.extent_beyond(data, sheet, MOST_SPARSE_CELLS)) is None:
        return
    cells = extent.rows * extent.columns
    if cells > 10 * extent.filled:
        raise InputError(
            f"sheet {sheet!r} of {path} reaches to {extent.corner}, and so spans {cells:,} cells, "
            f"most of them empty. The limit for such a sheet is {MOST_SPARSE_CELLS:,}. Delete any "
            "stray cell far from the table."
        )
    if cells > MOST_CELLS:
        raise _too_wide(path)


def _cells(sheet: Any, count: int | None = None) -> list[list[Any]]:
    """The rows of a sheet, from cell A1."""
    rows: list[list[Any]] = sheet.to_python(False, count, preserve_errors=True, empty_as_none=True)
    return rows


def _is_filled(cell: object) -> bool:
    return cell is not None and not (isinstance(cell, str) and not cell.strip())


def _text(cell: object) -> str:
    return "" if cell is None else _written_as(cell).strip()


def _written_as(cell: object) -> str:
    match cell:
        case bool():
            return str(cell).lower()
        case float():
            return code_text(cell)
        case calamine.CellError():
            return cell.value
    return str(cell)


def _column(name: str, cells: list[Any]) -> Column:
    """The cells in the type that they share, or else as numbers with words among them."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {datetime.date, datetime.datetime}:
        kinds, midnight = {datetime.datetime}, datetime.time()
        cells = [
            datetime.datetime.combine(cell, midnight) if type(cell) is datetime.date else cell
            for cell in cells
        ]
    if len(kinds) == 1 and kinds.isdisjoint({int, calamine.CellError, datetime.timedelta}):
        return Column(name, pl.Series(cells))
    numeric = (int, float)
    numbers = pl.Series(
        [cell if type(cell) in numeric else None for cell in cells], dtype=pl.Float64
    )
    others = [
        None if cell is None or type(cell) in numeric else _written_as(cell) for cell in cells
    ]
    words = pl.Series(others, dtype=pl.String)
    return Column(name, numbers, words if any(others) else None)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise InputError(f"{path} is protected by a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        if "Cell limit exceeded" in str(error):
            raise _too_wide(path) from None
        raise InputError(f"cannot read {path} as a workbook: {error}") from None


def _too_wide(path: Path) -> InputError:
    return InputError(
        f"a sheet of {path} spans more than {MOST_CELLS:,} cells. Delete any stray cell far from "
        "the table, or save it as CSV."
    )
