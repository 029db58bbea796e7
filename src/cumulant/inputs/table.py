"""Columns of a pandas, polars or pyarrow table, as numbers or as codes for labels."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw
lazy import polars as pl

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.inputs.numbers import as_real, require_finite
from cumulant.numerics.arrays import Floats, Integers


class Factor(NamedTuple):
    """Row i has `labels[codes[i]]`. Some labels may have no rows."""

    codes: Integers
    labels: list[Hashable]


class Table:
    """A table from any library that narwhals knows, or a mapping from names to columns."""

    def __init__(self, table: Any) -> None:
        if isinstance(table, Mapping):
            table = _from_columns(table)
        try:
            frame: Any = nw.from_native(table)
        except nw.exceptions.DuplicateError:
            names = list(getattr(table, "column_names", table.columns))
            repeated = next(name for name in names if names.count(name) > 1)
            raise InputError(f"the table has more than one column named {repeated!r}") from None
        except TypeError:
            raise InputError(
                f"the table must be a pandas, polars or pyarrow one, not {type(table).__name__}"
            ) from None
        self._frame: Any = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        self.native = self._frame.to_native()
        self.names: list[Hashable] = list(self._frame.columns)
        self.rows = len(self._frame)
        if not self.rows:
            raise InputError("the table has no rows")

    def _column(self, name: Hashable) -> Any:
        if name not in self.names:
            raise InputError(f"there is no column {name!r}. {text.suggestion(name, self.names)}")
        return self.native[name]

    def is_numeric(self, name: Hashable) -> bool:
        """Whether the column's type is that of numbers or truth values."""
        self._column(name)
        dtype = self._frame.get_column(name).dtype
        return bool(dtype.is_numeric() or dtype == nw.Boolean)

    def values(self, name: Hashable) -> NDArray[Any]:
        """A column of numbers in its own type, with NaN where one is missing."""
        column = self._column(name)
        if self._frame.implementation.is_polars() and column.dtype.is_float():
            column = column.to_numpy()  # NumPy's own look at a series costs more than this
        return as_real(column, f"column {name!r}")

    def numbers(self, name: Hashable) -> Floats:
        """A column of finite numbers."""
        values = self.values(name).astype(np.float64, copy=False)
        require_finite(values, f"column {name!r}")
        return values

    def factor(self, name: Hashable) -> Factor:
        """A column of labels with none missing."""
        factor = self.codes(name)
        if factor.codes.min() < 0:
            missing = np.flatnonzero(factor.codes < 0)
            where = (int(missing[0]),)
            raise BadValue(f"column {name!r}", "filled in", "missing", where, len(missing))
        return factor

    def codes(self, name: Hashable) -> Factor:
        """A column of labels, with the code −1 where one is missing.

        narwhals has no call for a column's codes, and each library has them ready or makes them
        far faster than a general route could.
        """
        column = self._column(name)
        if self._frame.implementation.is_pandas():
            codes, labels = _pandas_codes(column)
        elif self._frame.implementation.is_pyarrow():
            codes, labels = _arrow_codes(column)
        else:
            codes, labels = _polars_codes(self._frame[name].to_polars())
        filled = [at for at, label in enumerate(labels) if label is not None and label == label]
        if len(filled) == len(labels):
            return Factor(codes, labels)
        positions = np.full(len(labels) + 1, -1)
        positions[filled] = np.arange(len(filled))
        return Factor(positions[codes], [labels[at] for at in filled])


def _from_columns(columns: Mapping[str, Any]) -> Any:
    lengths = {name: np.size(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        described = [f"{name!r} has {length:,}" for name, length in lengths.items()]
        raise InputError(f"the columns must have equally many rows, but {text.listing(described)}")
    return pl.DataFrame(dict(columns), strict=False)


def _pandas_codes(column: Any) -> Factor:
    values = column.array
    if hasattr(values, "categories"):
        return Factor(values.codes, values.categories.tolist())
    codes, labels = values.factorize()
    return Factor(codes, labels.to_numpy(object).tolist())


def _arrow_codes(column: Any) -> Factor:
    encoded = column.dictionary_encode().combine_chunks()
    indices = encoded.indices
    codes = indices.cast("int64").fill_null(-1) if indices.null_count else indices
    return Factor(codes.to_numpy(), encoded.dictionary.to_pylist())


def _polars_codes(column: pl.Series) -> Factor:
    if column.null_count():
        codes = np.full(len(column), -1, dtype=np.int32)
        if column.null_count() == len(column):
            return Factor(codes, [])
        filled = _polars_codes(column.drop_nulls())
        codes[column.is_not_null().to_numpy()] = filled.codes
        return Factor(codes, filled.labels)
    if isinstance(column.dtype, pl.Enum):
        return Factor(column.to_physical().to_numpy(), column.dtype.categories.to_list())
    labels = column.unique(maintain_order=True)
    if column.dtype == pl.String:
        coded = column.cast(pl.Enum(labels)).to_physical()
    else:
        positions = np.arange(len(labels), dtype=np.int32)
        coded = column.to_physical().replace_strict(labels.to_physical(), positions)
    return Factor(coded.to_numpy(), labels.to_list())
