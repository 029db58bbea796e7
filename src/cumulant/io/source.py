"""A file of columns under a header, which can be written again with more of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from cumulant import text
from cumulant.errors import InputError
from cumulant.io import files, formats
from cumulant.io.dataset import Column, Dataset, Written
from cumulant.io.formats import Format
from cumulant.io.header import Row
from cumulant.storage.atomic import write_atomically


class Source(ABC):
    """A format gives `_read`, and overrides `_dataset` or `_written` to keep more of the file."""

    format: ClassVar[Format]

    def __init__(self, path: Path, header: Row[Any]) -> None:
        self.path, self._header = path, header

    @property
    def header(self) -> Sequence[str]:
        """The names of all the file's columns."""
        return self._header.cells

    @property
    def paths(self) -> list[Path]:
        return [self.path]

    def has_column(self, name: str) -> bool:
        """Whether the file has this column, wanted or not."""
        return bool(self._header.positions(name))

    def place(self, row: int) -> str:
        """Where a user finds this row, such as `line 7 of rain.csv`."""
        return f"row {row + 1} of {self.path}"

    @abstractmethod
    def _read(self, positions: Sequence[int]) -> list[Column]:
        """The columns at these places in the header, without the rows that are wholly empty."""

    def _dataset(self, target: Format) -> Dataset:
        """Every column, to be written in the format `target`."""
        return Dataset(self._read(range(len(self._header.cells))))

    def check_output(
        self, path: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[Path] = ()
    ) -> None:
        """Raise if `write` would fail for columns of these names, or replace something unasked."""
        formats.of_name(path)
        files.check_outputs({"--output": path}, [*self.paths, *inputs], overwrite)
        for name in names:
            if not name.strip():
                raise InputError("the new column needs a name")
            if self.has_column(name) and not overwrite:
                raise InputError(
                    f"{self.path} already has a column {name!r}. "
                    "Add --overwrite to replace it in the output, or give one of them another name."
                )

    def write(self, path: Path, columns: Mapping[str, Any]) -> Sequence[str]:
        """Save the file with these columns added or replaced, in the format of `path`'s suffix.

        Returns a sentence on each thing that the format could not take as it was.
        """
        new = [Column(name, pl.Series(values)) for name, values in columns.items()]
        data, notes = self._written(path, new)
        write_atomically(path, data)
        return notes

    def _written(self, path: Path, new: Sequence[Column]) -> Written:
        target = formats.of_name(path)
        dataset = self._dataset(target)
        # A sheet's empty margin is no column.
        columns = [
            one for one in self._with(dataset.columns, new) if one.name or one.text().count()
        ]
        written: Written = target.module.write(replace(dataset, columns=columns), path)
        coded = [repr(column.name) for column in columns if column.value_labels or column.missing]
        if coded and target not in (Format.SPSS, Format.STATA):
            note = (
                f"{path} has the codes of {text.listing(coded, most=4)}, since it cannot hold "
                "value labels or mark codes as missing."
            )
            return Written(written.data, [*written.notes, note])
        return written

    def _with[C: Column](self, old: Sequence[C], new: Sequence[C]) -> list[C]:
        """The file's columns, with the `new` ones in the place of their names or at the end."""
        columns = [*old]
        for column in new:
            if self.has_column(column.name):
                place = self._position(column.name)
                columns[place] = replace(column, name=columns[place].name)
            else:
                columns.append(column)
        return columns

    def _position(self, name: str) -> int:
        first, *others = self._header.positions(name)
        if others:
            raise InputError(
                f"columns {first + 1} and {others[0] + 1} of {self.path} are both called "
                f"{name!r}. Rename one of them."
            )
        return first


def write_columns(path: Path, columns: Mapping[str, Any] | pl.DataFrame) -> Sequence[str]:
    """Save a new table, in the format of `path`'s suffix. Returns what `Source.write` does."""
    frame, target = pl.DataFrame(columns), formats.of_name(path)
    if target not in (Format.TEXT, Format.PARQUET):
        frame = frame.cast({pl.Enum: pl.String})
    dataset = Dataset([Column(values.name, values) for values in frame])
    written: Written = target.module.write(dataset, path)
    write_atomically(path, written.data)
    return written.notes
