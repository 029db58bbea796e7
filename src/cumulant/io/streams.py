"""A CSV or Parquet file that is written a run of rows at a time."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

lazy import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from cumulant.errors import InputError
from cumulant.io import formats
from cumulant.io.formats import Format
lazy from cumulant.io import delimited
lazy from cumulant.io.dataset import Column, Dataset


def streamed_format(path: Path) -> Format:
    if (found := formats.of_name(path)) not in (Format.TEXT, Format.PARQUET):
        raise InputError(
            f"cannot write {path} in pieces: the output must be .csv, .tsv or .parquet"
        )
    return found


def encoded(path: Path, tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """The bytes of one file with all the `tables`, in the format of `path`'s suffix."""
    if streamed_format(path) is Format.PARQUET:
        yield from _as_parquet(tables)
        return
    for number, table in enumerate(tables):
        columns = [Column(own.name, own) for own in pl.DataFrame(table)]
        yield from delimited.write(Dataset(columns), path, header=not number).data  # type: ignore[misc]


class _Pipe(io.RawIOBase):
    """Holds what is written until it is taken."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(self.parts[-1])

    def taken(self) -> list[bytes]:
        parts, self.parts = self.parts, []
        return parts


def _as_parquet(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    pipe, writer = _Pipe(), None
    try:
        for table in tables:
            if writer is None:
                coded = [
                    field.name for field in table.schema if not pa.types.is_floating(field.type)
                ]
                writer = pq.ParquetWriter(pipe, table.schema, use_dictionary=coded)
            try:
                table = table.cast(writer.schema)
            except ValueError, pa.ArrowException:
                raise InputError(
                    "the parts of the table must have the same columns and types, but one has "
                    f"{_described(writer.schema)} and another {_described(table.schema)}"
                ) from None
            writer.write_table(table)
            yield from pipe.taken()
    finally:
        if writer is not None:
            writer.close()
    yield from pipe.taken()


def _described(schema: pa.Schema) -> str:
    return ", ".join(f"{field.name} ({field.type})" for field in schema)[:300]
