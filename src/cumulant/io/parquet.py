"""Parquet."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import override

import polars as pl

from cumulant.errors import InputError
from cumulant.io.dataset import Column, Dataset, Written, distinct_names
from cumulant.io.formats import Format
from cumulant.io.header import Row, find_header
from cumulant.io.table import Request, Table
lazy from cumulant.io.pieces import ParquetPiece


class Parquet(Table):
    """Only the wanted columns are unpacked, until the file is written."""

    format = Format.PARQUET

    def __init__(self, request: Request, data: bytes | ParquetPiece) -> None:
        self._data = data
        with _reading(request.path):
            file = io.BytesIO(data) if isinstance(data, bytes) else data.absolute
            names = [*pl.read_parquet_schema(file)]
        super().__init__(request, find_header(request.path, [Row(names, 0, None)], request.wanted))

    @override
    def place(self, row: int) -> str:
        return super().place(row if isinstance(self._data, bytes) else self._data.rows[row])

    @override
    def _read(self, positions: Sequence[int]) -> list[Column]:
        with _reading(self.path):
            if isinstance(self._data, bytes):
                frame = pl.scan_parquet(io.BytesIO(self._data)).select(pl.nth(positions)).collect()
            else:
                names = [self._header.cells[place] for place in positions]
                frame = pl.DataFrame(self._data.arrow(names, coded=False))
        return [Column(values.name, values) for values in frame]

    @override
    def _dataset(self, target: Format) -> Dataset:
        columns = super()._dataset(target).columns
        if target is not self.format or not isinstance(self._data, bytes):
            return Dataset(columns)
        # The Arrow schema is written afresh, with the new columns.
        metadata = pl.read_parquet_metadata(io.BytesIO(self._data))
        metadata.pop("ARROW:schema", None)
        return Dataset(columns, {"metadata": metadata})


read = Parquet


def write(dataset: Dataset, path: Path) -> Written:
    """A Parquet file. A column that mixes numbers and words is text."""
    names = distinct_names([column.name for column in dataset.columns])
    values = [one.values if one.words is None else one.text() for one in dataset.columns]
    file = io.BytesIO()
    pl.DataFrame(dict(zip(names, values, strict=True))).write_parquet(file, **dataset.details)
    return Written(file.getvalue())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path} as Parquet: {cause}") from None
