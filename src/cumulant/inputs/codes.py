"""A column of labels as integer codes, by the quickest means that its library has.

narwhals has no call for this, and each library has the codes ready or makes them far faster than a
general route could.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl
lazy import pyarrow as pa

from cumulant.numerics import pool
from cumulant.numerics.arrays import Integers
from cumulant.numerics.forks import polars_is_stuck

_PROBE = 2**12
_FIRST_ROWS = 2**14
_SHARE = 2**18


class Factor(NamedTuple):
    """Row i has `labels[codes[i]]`. Some labels may have no rows."""

    codes: Integers
    labels: list[Hashable]


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_column(value: Any) -> bool:
    """Whether `value` is one pandas, polars or pyarrow column."""
    kind = type(value).__name__
    if library_of(value) == "pyarrow":
        return kind.endswith("Array")
    return kind == "Series" and library_of(value) in ("pandas", "polars")


def holds_words(value: Any) -> bool:
    """Whether `value` is such a column, with a type for text or categories."""
    if not is_column(value):
        return False
    kind = str(value.type if library_of(value) == "pyarrow" else value.dtype).casefold()
    return kind.removeprefix("large_").startswith(("str", "categor", "enum", "dictionary"))


def codes_of(column: Any) -> Factor:
    """The codes of such a column, with −1 where a label is missing."""
    if library_of(column) == "pandas":
        codes, labels = _pandas_codes(column)
    elif library_of(column) == "pyarrow":
        codes, labels = _arrow_codes(column)
    elif polars_is_stuck():
        codes, labels = _arrow_codes(column.to_arrow())
    else:
        codes, labels = _polars_codes(column)
    filled = [at for at, label in enumerate(labels) if label is not None and label == label]
    if len(filled) == len(labels):
        return Factor(codes, labels)
    positions = np.full(len(labels) + 1, -1)
    positions[filled] = np.arange(len(filled))
    return Factor(positions[codes], [labels[at] for at in filled])


def _pandas_codes(column: Any) -> Factor:
    values = column.array
    if hasattr(values, "categories"):
        return Factor(values.codes, values.categories.tolist())
    if getattr(values.dtype, "storage", None) == "pyarrow" and values.dtype.type is str:
        return _arrow_codes(values.__arrow_array__())
    codes, labels = values.factorize()
    return Factor(codes, labels.to_numpy(object).tolist())


def _arrow_codes(column: Any) -> Factor:
    def encoded(rows: slice) -> list[Any]:
        part = column[rows].dictionary_encode()
        return part.chunks if isinstance(part, pa.ChunkedArray) else [part]

    # Each share has its own dictionary, which pays only if labels repeat.
    shared = len(column) > _SHARE and not pa.types.is_dictionary(column.type)
    shared = shared and len(column[:_PROBE].unique()) < _PROBE / 4
    parts = pool.fold(encoded, list.__add__, len(column), _SHARE if shared else len(column))
    whole = pa.chunked_array(parts).combine_chunks() if len(parts) > 1 else parts[0]
    indices = whole.indices
    codes = indices.cast("int64").fill_null(-1) if indices.null_count else indices
    return Factor(codes.to_numpy(), whole.dictionary.to_pylist())


def enumerated(words: pl.Series) -> pl.Series:
    """Text as an `Enum` of the labels that occur, in the order of their first rows."""
    # The first rows usually hold every label, which spares a pass.
    labels = words.head(_FIRST_ROWS).drop_nulls().unique(maintain_order=True)
    coded = among(words, labels)
    if coded.null_count() > words.null_count():
        late = words.filter(coded.is_null()).drop_nulls().unique(maintain_order=True)
        coded = among(words, labels.append(late))
    return coded


def among(words: pl.Series, labels: pl.Series) -> pl.Series:
    """Text as an `Enum` of these `labels`, with null for any other."""
    if len(words) <= _SHARE // 4:
        return words.cast(pl.Enum(labels), strict=False)
    known = pl.first().cast(pl.Enum(labels), strict=False)  # on all of polars' threads
    return words.to_frame().lazy().select(known).collect(engine="streaming").to_series()


def _polars_codes(column: pl.Series) -> Factor:
    if column.null_count():
        codes = np.full(len(column), -1, dtype=np.int32)
        if column.null_count() == len(column):
            return Factor(codes, [])
        filled = _polars_codes(column.drop_nulls())
        codes[column.is_not_null().to_numpy()] = filled.codes
        return Factor(codes, filled.labels)
    if column.dtype == pl.String:
        column = enumerated(column)
    if isinstance(column.dtype, pl.Enum):
        return Factor(column.to_physical().to_numpy(), column.dtype.categories.to_list())
    labels, physical = column.unique(maintain_order=True), column.to_physical()
    positions = np.arange(len(labels), dtype=np.int32)
    if physical.dtype.is_integer() and len(labels):
        keys = labels.to_physical().to_numpy()
        if keys.min() >= 0 and keys.max() < max(len(column), _PROBE):
            table = np.zeros(int(keys.max()) + 1, dtype=np.int32)
            table[keys] = positions
            return Factor(table.take(physical.to_numpy()), labels.to_list())
    coded = physical.replace_strict(labels.to_physical(), positions)
    return Factor(coded.to_numpy(), labels.to_list())
