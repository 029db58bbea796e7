"""CSV and its relatives."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, override

import polars as pl

from cumulant.errors import InputError
from cumulant.io import files, formats, numerals, records
from cumulant.io.dataset import Column, Dataset, Written
from cumulant.io.formats import Format
from cumulant.io.header import SEARCHED_ROWS, Row, find_header
from cumulant.io.numerals import Mark
from cumulant.io.table import Request, Table
from cumulant.numerics import pool

_SEARCHED_BYTES = 2**20
_LINE_END = re.compile(records.LINE_END.encode())
_WRITTEN_ROWS = 100_000
_SEPARATORS = frozendict({".csv": ",", ".tsv": "\t", ".tab": "\t"})


class Part(NamedTuple):
    """What all pieces of one file share, and the lines `skipped` between the header and a piece."""

    header: Row[str]
    separator: str
    encoding: str
    mark: Mark | None
    padded: int
    """The number of fields in every row, if that is more than the header's, and otherwise 0."""
    skipped: int = 0


class Delimited(Table):
    """A text file with one record a row. It keeps the records, to write them back as they were."""

    format = Format.TEXT

    def __init__(
        self,
        request: Request,
        data: bytes,
        part: Part | None = None,
        earlier: Callable[[str], bool] = lambda words: False,
    ) -> None:
        """A `part` of a file may ask whether `earlier` parts hold some words."""
        self._part = part
        if part is None:
            self._content, self._encoding = files.as_utf8(request.path, data)
            header, self._separator = _layout(request, self._content)
            self._skipped = 0
        else:
            header, self._separator, self._encoding, mark, _, self._skipped = part
            self._content = files.recoded(request.path, data, part.encoding)
            vars(self)["_shown_mark"] = mark
        self._even = records.even(
            self._content, self._separator, len(header.cells), header.index + 1
        )
        self._widths: pl.Series | None = None
        super().__init__(request, header)
        if request.observations:
            last = records.cells(self._last_record(), self._separator)
            self._check_last_row(last, lambda words: self._count(words) + earlier(words))

    @cached_property
    def _grid(self) -> pl.DataFrame | None:
        """The records, if each is one line that `read_csv` can cut."""
        if self._even:
            return records.lines(self._content)
        header, found = self._header, records.each(_start(self._content), self._separator)
        top = [*islice(found, header.index + 1)]
        return records.grid(self._content, self._separator, top, len(header.cells))

    @cached_property
    def _records(self) -> pl.DataFrame:
        if self._grid is None:
            return records.split(self._content.decode(), self._separator)
        return self._grid

    @cached_property
    def _rows(self) -> pl.Series:
        """The place among the records of each row that is not empty."""
        below = self._records.lazy().with_row_index().slice(self._header.index + 1)
        if not self._is_solid:
            below = below.filter(~records.is_empty(self._separator))
        return below.select("index").collect(engine="streaming").to_series()

    @property
    def _is_solid(self) -> bool:
        """Whether each line below the header is a row, so that reading needs no records."""
        return self._even is not None and self._even.filled

    def _last_record(self) -> str:
        if self._is_solid:
            return self._content[self._content.rfind(b"\n", 0, -1) + 1 :].decode()
        return str(self._records["record"][self._rows[-1]])

    @override
    def place(self, row: int) -> str:
        return f"line {self._lines[self._rows[row]] + self._skipped} of {self.path}"

    @override
    def _read(self, positions: Sequence[int]) -> list[Column]:
        header, cells = self._header, None
        if self._even or self._grid is not None:
            lines = self._even.lines + 1 if self._even else self._records.height - header.index
            shape = (lines, len(header.cells))
            cells = records.grid_cells(
                self._content, self._separator, header.index, shape, positions
            )
        if cells is None:
            cells = self._cut(positions)
        elif self._is_solid:
            cells = cells.slice(1)
        elif self._rows.len() and self._rows[-1] - header.index == len(self._rows):
            cells = cells.slice(1, len(self._rows))
        else:
            cells = cells[self._rows - header.index]
        return [Column(header.cells[place], cells[str(place)]) for place in positions]

    def _cut(self, positions: Sequence[int]) -> pl.DataFrame:
        """The cells at `positions`, from records of any shape."""
        fields, expected = pl.col("fields"), len(self._header.cells)
        # Columns go by position here, since polars would take some names for patterns.
        cells = {
            str(place): records.unquoted(fields.list.get(place, null_on_oob=True))
            for place in positions
        }
        found = (
            self._records[self._rows]
            .lazy()
            .select(fields=records.fields(pl.col("record"), self._separator))
            .select(
                width=fields.list.len(),
                surplus=fields.list.slice(expected).list.join("").str.contains(r'[^\s"]'),
                **cells,
            )
            .collect(engine="streaming")
        )
        # A row wider than the header has its cells under the wrong names.
        self._widths = widths = found["width"]
        even = self._part.padded if self._part else widths.n_unique() == 1
        wide = found["surplus"] if even else widths > expected
        if wide.any():
            row = wide.arg_true()[0]
            raise InputError(
                f"{self.place(row)} has {widths[row]} fields, but the header has {expected}: "
                f"{self._records['record'][self._rows[row]][:200]!r}. "
                f"Put quotes around each value that holds {self._separator!r}."
            )
        return found

    @override
    def _dataset(self, target: Format) -> Dataset:
        mark = self._trusted_mark()
        columns = super()._dataset(target).columns
        return Dataset([replace(one, values=numerals.typed(one.values, mark)) for one in columns])

    @override
    def _written(self, path: Path, new: Sequence[Column], header: bool = True) -> Written:
        if formats.of_name(path) is not Format.TEXT:
            data, notes = super()._written(path, new)
            if not self._encoding.startswith("utf"):
                notes = [*notes, f"{self.path} seems to be in {self._encoding}: check the accents."]
            return Written(data, notes)
        separator = self._separator
        if path.suffix.lower() != self.path.suffix.lower():
            named = _SEPARATORS.get(path.suffix.lower(), separator)
            separator = named if "\t" in (named, separator) else separator
        if separator == self._separator and self._only_appends(new):
            data = self._appended(new, header)
        else:
            frame, lines = self._lines_with(new, separator)
            data = _encoded(frame.slice(0 if header else self._header.index + 1), [lines])
        encoding = self._encoding if header else self._encoding.removesuffix("-sig")
        if encoding == "utf-8":
            return Written(data)
        try:
            return Written(b"".join(data).decode().encode(encoding))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path} is in {self._encoding}, which cannot spell "
                f"{error.object[error.start : error.end][:20]!r}. Save it as UTF-8."
            ) from None

    def _only_appends(self, new: Sequence[Column]) -> bool:
        """Whether each line below the header gets the `new` cells, and changes in no other way."""
        return (
            self._widths is None
            and len(self) == self._records.height - self._header.index - 1
            and self._content.endswith(b"\n")
            and not any(self.has_column(column.name) for column in new)
        )

    def _appended(self, new: Sequence[Column], header: bool) -> Iterator[bytes]:
        """What `_lines_with` makes, without putting each line together first."""
        separator, end, index = self._separator, self._records["end"][0], self._header.index
        if header:
            names = records.quoted(pl.lit(pl.Series([one.name for one in new])), separator)
            *above, titles = self._records["record"].head(index + 1)
            titles = separator.join([titles, *pl.select(names).to_series()])
            yield end.join([*above, titles, ""]).encode()
        cells = {f"new{number}": one.values for number, one in enumerate(new)}
        frame = self._records.slice(index + 1).with_columns(**cells)
        fields = (
            self._field(pl.col(key), one, separator) for key, one in zip(cells, new, strict=True)
        )
        yield from _encoded(frame, [pl.col("record"), *fields], separator, end)

    def _field(self, cell: pl.Expr, column: Column, separator: str) -> pl.Expr:
        """A `cell` of a new `column` as this file would have it."""
        if column.values.dtype.is_float():
            if (self._shown_mark or self._trusted_mark()) == ".":
                return cell
            cell = cell.cast(pl.String).str.replace(".", ",", literal=True)
            return records.quoted(cell, separator) if separator == "," else cell
        return records.quoted(cell.cast(pl.String), separator)

    def _lines_with(self, new: Sequence[Column], separator: str) -> tuple[pl.DataFrame, pl.Expr]:
        """The records beside the new cells, and how to make the output's lines from them."""
        header, old = self._header, self._separator
        # Each record's place in a new column that ends with the column's name.
        places = pl.repeat(None, self._records.height, dtype=pl.UInt32, eager=True)
        places.scatter(self._rows, pl.int_range(len(self), eager=True))
        places.scatter(header.index, len(self))
        rows = places.clip(0, len(self) - 1)
        cells = {f"new{number}": one.values.gather(rows) for number, one in enumerate(new)}
        frame = self._records.with_columns(place=places, **cells)

        record = changed = pl.col("record")
        if self._widths is not None:
            widths = pl.concat([self._widths, pl.Series([len(header.cells)], dtype=pl.UInt32)])
            lack = pl.select(pl.lit(widths).max() - pl.lit(widths)).to_series()
            frame = frame.with_columns(lack=lack.gather(places))
            changed = record + pl.lit("").str.pad_end(pl.col("lack"), old)
        if separator != old:
            record, changed = (records.separated(one, old, separator) for one in (record, changed))
        added = []
        for number, column in enumerate(new):
            cell = self._field(pl.col(f"new{number}"), column, separator).cast(pl.String)
            name = records.quoted(pl.lit(column.name), separator)
            field = pl.when(pl.col("place") == len(self)).then(name).otherwise(cell.fill_null(""))
            if self.has_column(column.name):
                position = self._position(column.name)
                fields = records.fields(changed, separator)
                parts = [fields.list.head(position), field, fields.list.slice(position + 1)]
                changed = pl.concat_list(parts).list.join(separator)
            else:
                added += [pl.lit(separator), field]
        end = pl.col("end")
        untouched = pl.col("place").is_null()
        lines = pl.concat_str(changed, *added, end)
        if places.has_nulls():
            lines = pl.when(untouched).then(record + end).otherwise(lines)
        return frame, lines

    @override
    def _usual_mark(self) -> Mark | None:
        if self._part is None and self._even and self._separator == ",":
            return "."  # No cell has a comma.
        # Spreadsheets turn to semicolons where the comma is the decimal mark.
        return self._shown_mark or (None if self._separator == ";" else ".")

    @cached_property
    def _shown_mark(self) -> Mark | None:
        return _mark_in(_first_below(self._header, _start(self._content), self._separator))

    @cached_property
    def _lines(self) -> pl.Series:
        """The line on which each record starts."""
        spans = self._records["record"].str.count_matches(records.LINE_END) + 1
        return spans.cum_sum() - spans + 1

    def _count(self, words: str) -> float:
        rows = self._records["record"].gather(self._rows)
        return int(rows.str.contains(words, literal=True).sum())


read = Delimited


def write(dataset: Dataset, path: Path, header: bool = True) -> Written:
    """A new text file in UTF-8, with decimal points."""
    columns, separator = dataset.columns, _SEPARATORS.get(path.suffix.lower(), ",")

    def encoded(cells: Iterable[pl.Series]) -> bytes:
        frame = pl.DataFrame({str(at): one.replace("", None) for at, one in enumerate(cells)})
        return frame.write_csv(include_header=False, separator=separator).encode()

    def part(start: int) -> bytes:
        return encoded(column.slice(start, _WRITTEN_ROWS).text() for column in columns)

    def parts() -> Iterator[bytes]:
        if header:
            yield encoded(pl.Series([column.name]) for column in columns)
        yield from pool.in_order(part, range(0, len(columns[0].values), _WRITTEN_ROWS), 4)

    return Written(parts())


def _encoded(
    frame: pl.DataFrame, fields: Sequence[pl.Expr], separator: str = ",", end: str = ""
) -> Iterator[bytes]:
    """The `fields` of each row as they are, in pieces whose memory is used again."""
    for part in frame.iter_slices(_WRITTEN_ROWS):
        file = io.BytesIO()
        part.lazy().select(fields).sink_csv(
            file,
            include_header=False,
            quote_style="never",
            separator=separator,
            line_terminator=end,
        )
        yield file.getvalue()


def part_of(request: Request, start: bytes) -> tuple[Part, int]:
    """What the `start` of a file says of all of it, and its lines down to the end of the header."""
    content, encoding = files.as_utf8(request.path, start)
    header, separator = _layout(request, content)
    top = "".join(islice(records.each(_start(content), separator), header.index + 1))
    below = _first_below(header, _start(content), separator)
    padded = len(below[0]) if below and len(below[0]) > len(header.cells) else 0
    lines = len(top.encode().splitlines())
    return Part(header, separator, encoding, _mark_in(below), padded), lines


def rows_in(path: Path, start: bytes) -> Iterator[Row[str]]:
    """The rows at the `start` of a file that may be its header."""
    return _first_rows(_start(files.as_utf8(path, start)[0]))


def first_rows(request: Request, start: bytes, count: int) -> Delimited:
    """The table of the first `count` rows, from the `start` of a file."""
    content = files.as_utf8(request.path, start)[0]
    header, separator = _layout(request, content)
    found = records.each(_start(content), separator)
    top = [*islice(found, header.index + 1)]
    below = islice((one for one in found if any(records.cells(one, separator))), count)
    return Delimited(request, "".join([*top, *below]).encode())


def _layout(request: Request, content: bytes) -> tuple[Row[str], str]:
    """The header and the separator."""
    header = find_header(request.path, _first_rows(_start(content)), request.wanted)
    # In a lone column a comma belongs to the value.
    unused = (one for one in records.SEPARATORS if one.encode() not in content)
    return header, next(unused, header.layout) if len(header.cells) == 1 else header.layout


def _first_below(header: Row[str], start: str, separator: str) -> list[list[str]]:
    """The cells of the first rows that are not empty."""
    below = islice(records.each(start, separator), header.index + 1, None)
    return [*islice(filter(any, (records.cells(one, separator) for one in below)), SEARCHED_ROWS)]


def _mark_in(rows: Iterable[Sequence[str]]) -> Mark | None:
    return numerals.shown_mark(pl.Series([cell for row in rows for cell in row], dtype=pl.String))


def _start(content: bytes) -> str:
    """Enough text to hold the header."""
    # Ten times as many lines as rows leaves room for cells of several lines.
    ends = islice(_LINE_END.finditer(content, 0, _SEARCHED_BYTES), 10 * SEARCHED_ROWS - 1, None)
    last = next(ends, None)
    return content[: last.end() if last else _SEARCHED_BYTES].decode(errors="ignore")


def _first_rows(start: str) -> Iterator[Row[str]]:
    """The rows that may be the header, under each separator."""
    for separator in records.SEPARATORS:
        if separator == "," or separator in start:
            for index, record in enumerate(islice(records.each(start, separator), SEARCHED_ROWS)):
                yield Row(records.cells(record, separator), index, separator)
