"""Columns of a pandas, polars or pyarrow table, as numbers or as codes for labels."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw
lazy import polars as pl

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.inputs.codes import Factor, codes_of, is_column, library_of
from cumulant.inputs.encoding import encode
from cumulant.inputs.numbers import as_real, require_finite
from cumulant.numerics.arrays import Floats
from cumulant.numerics.forks import require_polars

_KNOWN = {("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")}


class Table:
    """A table from any library that narwhals knows, or a mapping from names to columns."""

    def __init__(self, table: Any) -> None:
        self._coded: Mapping[Any, Factor] = {}
        if isinstance(table, Mapping):
            table, self._coded = _from_columns(table)
        self.library = library_of(table)
        if (self.library, type(table).__name__) in _KNOWN:  # narwhals would cost more than a fit
            names = table.column_names if self.library == "pyarrow" else table.columns
        else:
            table = _collected(table)
            self.library, names = str(table.implementation), table.columns
            table = table.to_native()
        self.native, self.rows = table, len(table)
        self.names: list[Hashable] = names.tolist() if hasattr(names, "tolist") else list(names)
        if len(set(self.names)) < len(self.names):
            repeated = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"the table has more than one column named {repeated!r}")
        if not self.rows:
            raise InputError("the table has no rows")

    @cached_property
    def _frame(self) -> Any:
        return nw.from_native(self.native)

    def _column(self, name: Hashable) -> Any:
        if name not in self.names:
            raise InputError(f"there is no column {name!r}. {text.suggestion(name, self.names)}")
        return self.native[name]

    def is_numeric(self, name: Hashable) -> bool:
        """Whether the column's type is that of numbers or truth values."""
        self._column(name)
        dtype = self._frame.get_column(name).dtype
        return bool(dtype.is_numeric() or dtype == nw.Boolean)

    def declares_levels(self, name: Hashable) -> bool:
        """Whether the column's type lists its levels, in an order that someone chose."""
        column = self._column(name)
        if self.library == "pyarrow":
            return bool(getattr(column.type, "ordered", False))
        return hasattr(column.dtype, "categories") and type(column.dtype).__name__ != "Categorical"

    def values(self, name: Hashable) -> NDArray[Any]:
        """A column of numbers in its own type, with NaN where one is missing."""
        column = self._column(name)
        if self.library == "polars" and column.dtype.is_float():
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
        """A column of labels, with the code −1 where one is missing."""
        column = self._column(name)
        if name in self._coded:
            return self._coded[name]
        return codes_of(column if is_column(column) else self._frame[name].to_polars())


def _collected(table: Any) -> Any:
    try:
        frame: Any = nw.from_native(table)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"the table has columns of the same name: {error}") from None
    except TypeError:
        raise InputError(
            f"the table must be a pandas, polars or pyarrow one, not {type(table).__name__}"
        ) from None
    if not isinstance(frame, nw.LazyFrame):
        return frame
    require_polars("a lazy frame")
    return frame.collect()


def _from_columns(columns: Mapping[str, Any]) -> tuple[Any, dict[str, Factor]]:
    """A data frame, and the codes of NumPy's text, which polars would read a string at a time."""
    lengths = {
        name: len(own) if isinstance(own, list) else np.size(own) for name, own in columns.items()
    }
    if len(set(lengths.values())) > 1:
        described = [f"{name!r} has {length:,}" for name, length in lengths.items()]
        raise InputError(f"the columns must have equally many rows, but {text.listing(described)}")
    series, coded = dict(columns), {}
    for name, own in columns.items():
        if type(own) is np.ndarray and own.dtype.kind == "U" and own.ndim == 1:
            labels, codes = encode(own, "the column")
            series[name] = pl.Series(labels, dtype=pl.String).gather(codes)
            coded[name] = Factor(codes, [*labels])
    return pl.DataFrame(series, strict=False), coded
