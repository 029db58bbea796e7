"""Some rows of a table, with the same rows of any arrays that go with it."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals as nw
lazy import polars as pl
lazy import pyarrow as pa

from cumulant.errors import InputError
from cumulant.inputs.codes import library_of
from cumulant.numerics.arrays import Integers


class Rowset(NamedTuple):
    """`table` is a data frame, a matrix or None. An array may be None too."""

    table: Any
    arrays: tuple[Any, ...] = ()

    @property
    def rows(self) -> int:
        return next(length(one) for one in (self.table, *self.arrays) if one is not None)

    def take(self, rows: Integers) -> Rowset:
        return Rowset(taken(self.table, rows), tuple(taken(one, rows) for one in self.arrays))

    @staticmethod
    def joined(sets: Sequence[Rowset]) -> Rowset:
        arrays = zip(*(one.arrays for one in sets), strict=True)
        return Rowset(stacked([one.table for one in sets]), tuple(map(stacked, arrays)))


def rows_in(rowset: Rowset) -> int:
    return rowset.rows


def length(values: Any) -> int:
    return int(values.shape[0] if hasattr(values, "shape") else len(values))


def taken(values: Any, rows: Integers | slice) -> Any:
    if library_of(values) == "pyarrow" and not isinstance(rows, slice):
        return values.take(rows)
    return None if values is None else getattr(values, "iloc", values)[rows]


def stacked(parts: Sequence[Any]) -> Any:
    """Frames, series, arrays or sparse matrices, one below another."""
    if len(parts) == 1 or parts[0] is None:
        return parts[0]
    match library_of(parts[0]):
        case "pyarrow" if hasattr(parts[0], "column_names"):
            try:
                return pa.concat_tables(parts, promote_options="permissive")
            except pa.ArrowException as error:
                raise InputError(f"the parts of the table differ in type: {error}") from None
        case "polars":
            frames = [part.to_frame() if isinstance(part, pl.Series) else part for part in parts]
            if any(frame.schema != frames[0].schema for frame in frames):
                frames = [frame.cast({pl.Enum: pl.Categorical}) for frame in frames]
            whole = pl.concat(frames, how="vertical_relaxed")
            return whole.to_series() if isinstance(parts[0], pl.Series) else whole
        case "pandas":
            return sys.modules["pandas"].concat(parts, ignore_index=True)
        case "scipy":
            return sys.modules["scipy.sparse"].vstack(parts, "csr")
    return np.concat([*map(np.asarray, parts)])


def names_in(table: Any) -> list[Any]:
    return [*(table.column_names if library_of(table) == "pyarrow" else table.columns)]


def selected(table: Any, names: Sequence[Any]) -> Any:
    return table.select([*names]) if library_of(table) == "pyarrow" else table[[*names]]


def size_of(table: Any) -> int:
    """The bytes that a data frame takes."""
    return int(nw.from_native(table).estimated_size())
