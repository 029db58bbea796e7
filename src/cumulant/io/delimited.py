"""CSV and its relatives."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import override

import polars as pl

from cumulant.errors import InputError
from cumulant.io import files, numerals, records
from cumulant.io.header import SEARCHED_ROWS, Row, Wanted, find_header
from cumulant.io.numerals import Mark
from cumulant.io.table import Table
from cumulant.numerics.arrays import Floats

_SEARCHED_CHARACTERS = 2**20
_BLOCK = 2**16
_OTHER_FORMATS = {".dta", ".gz", ".json", ".ods", ".parquet", ".sav", ".xls", ".xlsx", ".zip"}
_TOTALS = r"(?i)^(?:grand )?(?:totals?|sum|summe|gesamt|mean|average):?$"


class Delimited(Table):
    """A text file with one record a row. It keeps the records, to write them back as they were."""

    def __init__(
        self, path: Path, wanted: Sequence[Wanted], decimal: Mark | None, everything: bool = False
    ) -> None:
        self.path = path
        content, self._encoding = files.read_text(path)
        self._header = find_header(path, _first_rows(content), wanted)
        self._separator = self._header.layout
        if len(self._header.cells) == 1:
            # In a lone column a comma belongs to the value.
            unused = (separator for separator in records.SEPARATORS if separator not in content)
            self._separator = next(unused, self._separator)
        self._records = records.split(content, self._separator)
        names = {one.name: tuple(map(self._spelling, self._header.parts(one))) for one in wanted}
        needed = [name for parts in names.values() for name in parts]
        if everything:
            needed = [*map(self._spelling, filter(None, self._header.cells))]
        self._rows, cells = self._read_rows(needed)
        super().__init__(path, cells, names, decimal)
        self._check_widths()
        self._check_last_row()

    @override
    def place(self, row: int) -> str:
        return f"line {self._lines[self._rows['index'][row]]} of {self.path}"

    @override
    def has_column(self, name: str) -> bool:
        return bool(self._header.positions(name))

    @override
    def check_output(self, path: Path, name: str) -> None:
        if path.suffix.lower() in _OTHER_FORMATS:
            raise InputError(f"the output is text like {self.path}, so it cannot be called {path}")
        if not name.strip():
            raise InputError("the new column needs a name")
        if self._spelled(name) != name:
            raise InputError(f"{self.path} is in {self._encoding}, which cannot spell {name!r}")

    @override
    def with_columns(self, columns: Mapping[str, Floats | pl.Series]) -> Iterator[bytes]:
        separator, header = self._separator, self._header
        mark = self._shown_mark or self._decimal or self._usual_mark() or ","
        blank = pl.repeat(None, self._records.height, dtype=pl.String, eager=True)
        widths = blank.cast(pl.UInt32).fill_null(len(header.cells))
        widths.scatter(self._rows["index"], self._rows["width"])

        record, end = pl.col("record"), pl.col("end")
        padding = pl.lit("").str.pad_end(pl.lit(widths.max()) - pl.col("width"), separator)
        changed, new, added = record + padding, {}, []
        for place, (name, values) in enumerate(columns.items()):
            cells = pl.Series(values).cast(pl.String)
            if not isinstance(values, pl.Series):
                cells = cells.str.replace(".", mark, literal=True)
            elif (found := cells.str.join().item()) != self._spelled(found):
                raise InputError(
                    f"{self.path} is in {self._encoding}, which cannot spell every value of "
                    f"{name!r}. Save it as UTF-8."
                )
            key = f"new{place}"
            new[key] = blank.clone().scatter(self._rows["index"], cells).scatter(header.index, name)
            field = records.quoted(pl.col(key), separator)
            if self.has_column(name):
                position = header.cells.index(self._spelling(name))
                fields = records.fields(changed, separator)
                parts = [fields.list.head(position), field, fields.list.slice(position + 1)]
                changed = pl.concat_list(parts).list.join(separator)
            else:
                added.append(field)
        changed = pl.concat_str(changed, *added, separator=separator)
        lines = pl.when(pl.col("new0").is_null()).then(record).otherwise(changed) + end
        frame = self._records.with_columns(**new, width=widths)
        blocks = (block.select(lines.str.join()).item() for block in frame.iter_slices(_BLOCK))
        return codecs.iterencode(blocks, self._encoding)

    def _spelled(self, words: str) -> str:
        return words.encode(self._encoding, "replace").decode(self._encoding)

    @override
    def _usual_mark(self) -> Mark | None:
        # Spreadsheets turn to semicolons where the comma is the decimal mark.
        return self._shown_mark or (None if self._separator == ";" else ".")

    @cached_property
    def _shown_mark(self) -> Mark | None:
        first = self._records[self._rows["index"].head(SEARCHED_ROWS)]
        cells = records.cells(first, self._separator).explode(empty_as_null=False)
        return numerals.shown_mark(cells)

    @cached_property
    def _lines(self) -> pl.Series:
        """The line on which each record starts."""
        spans = self._records["record"].str.count_matches(records.LINE_END) + 1
        return spans.cum_sum() - spans + 1

    def _spelling(self, name: str) -> str:
        first, *others = self._header.positions(name)
        if others:
            raise InputError(
                f"columns {first + 1} and {others[0] + 1} of {self.path} are both called "
                f"{name!r}. Rename one of them."
            )
        return self._header.cells[first]

    def _read_rows(self, names: Sequence[str]) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """The index and shape of each record that holds data, and its cells under `names`."""
        fields, header = pl.col("fields"), self._header.cells
        # Columns go by position here, since polars would take some names for patterns.
        keys = {name: str(header.index(name)) for name in names}
        cells = {
            key: records.cell(fields.list.get(int(key), null_on_oob=True)).replace("", None)
            for key in keys.values()
        }

        found = (
            self._records.lazy()
            .with_row_index()
            .slice(self._header.index + 1)
            .filter(~records.is_empty(self._separator))
            .select("index", fields=records.fields(pl.col("record"), self._separator))
            .select(
                "index",
                width=fields.list.len(),
                surplus=fields.list.slice(len(header)).list.join("").str.contains(r'[^\s"]'),
                **cells,
            )
            .collect(engine="streaming")
        )
        if found.is_empty():
            raise InputError(f"{self.path} has no rows below its header")
        return found, {name: found[key] for name, key in keys.items()}

    def _check_widths(self) -> None:
        """A row wider than the header has its cells under the wrong names."""
        widths, expected = self._rows["width"], len(self._header.cells)
        wide = self._rows["surplus"] if widths.n_unique() == 1 else widths > expected
        if wide.any():
            row = wide.arg_true()[0]
            raise InputError(
                f"{self.place(row)} has {widths[row]} fields, but the header has {expected}: "
                f"{self._records['record'][self._rows['index'][row]][:200]!r}. "
                f"Put quotes around each value that holds {self._separator!r}."
            )

    def _check_last_row(self) -> None:
        """A spreadsheet's row of totals would pass for one more observation."""
        last = self._records[self._rows["index"].tail(1)]
        label = next(filter(None, records.cells(last, self._separator)[0]), "")
        if pl.Series([label]).str.contains(_TOTALS).item():
            rows = self._records["record"].gather(self._rows["index"])
            if rows.str.contains(label, literal=True).sum() == 1:
                raise InputError(
                    f"{self.place(len(self) - 1)} looks like a summary of the rows above it "
                    f"({label!r}). Delete it, or move it up if it is data."
                )


def _first_rows(content: str) -> Iterator[Row[str]]:
    """The rows that may be the header, under each separator."""
    start = content[:_SEARCHED_CHARACTERS]
    for separator in records.SEPARATORS:
        first = records.split(start, separator).head(SEARCHED_ROWS)
        for index, cells in enumerate(records.cells(first, separator).to_list()):
            yield Row(cells, index, separator)
