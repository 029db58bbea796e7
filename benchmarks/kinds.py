"""One set of columns in each of the forms in which users bring them.

A form is a function of the columns that gives the input, and a plain way to read it once: each
number into a sum, and each label into a count.
"""

import os
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from harness import scratch
from scipy import sparse

# A process that this one starts works in the same folder.
FOLDER = Path(
    os.environ.get("SWEEP_FOLDER") or os.environ.setdefault("SWEEP_FOLDER", str(scratch()))
)
_NUMBERS = count()


def _is_text(values):
    return values.dtype.kind == "U"


def _read(column):
    match column:
        case list():
            return Counter(column) if isinstance(column[0], str) else np.asarray(column).sum()
        case np.ndarray():
            return pd.factorize(column) if _is_text(column) else column.sum()
        case pa.ChunkedArray():
            return column.value_counts() if column.type == pa.string() else np.asarray(column).sum()
        case pl.Series():
            return column.sum() if column.dtype.is_numeric() else column.value_counts()
    return column.sum() if column.dtype.kind in "biuf" else column.value_counts()


def _in_memory(make):
    def form(columns):
        table = make(columns)
        return table, lambda: [_read(table[name]) for name in columns]

    return form


def _on_disk(suffix):
    def form(columns):
        path = FOLDER / f"{next(_NUMBERS)}.{suffix}"
        getattr(_polars(columns), f"write_{suffix}")(path)
        return path, lambda: getattr(pl, f"read_{suffix}")(path)

    return form


def _listed(columns):
    return {name: own.tolist() if _is_text(own) else own for name, own in columns.items()}


def _polars(columns):
    return pl.DataFrame(_listed(columns))


def _pandas(columns, text):
    words = {name: text for name, own in columns.items() if _is_text(own)}
    return pd.DataFrame(_listed(columns)).astype(words)


def _single(own):
    return own.astype(np.float32) if own.dtype == np.float64 else own


TABLES = {
    "lists": _in_memory(lambda columns: {name: own.tolist() for name, own in columns.items()}),
    "NumPy": _in_memory(dict),
    "float32": _in_memory(lambda columns: {name: _single(own) for name, own in columns.items()}),
    "pandas text": _in_memory(lambda columns: _pandas(columns, "str")),
    "pandas objects": _in_memory(lambda columns: _pandas(columns, object)),
    "pandas categories": _in_memory(lambda columns: _pandas(columns, "category")),
    "polars": _in_memory(_polars),
    "polars categories": _in_memory(
        lambda columns: _polars(columns).cast({pl.String: pl.Categorical})
    ),
    "pyarrow": _in_memory(lambda columns: pa.table(_listed(columns))),
}
FILES = {"Parquet": _on_disk("parquet"), "CSV": _on_disk("csv")}


def _matrix(make, read=np.sum):
    def form(columns):
        matrix = make(np.column_stack([*columns.values()]))
        return matrix, lambda: read(matrix)

    return form


MATRICES = {
    "lists": _matrix(np.ndarray.tolist),
    "NumPy": _matrix(np.asarray),
    "Fortran order": _matrix(np.asfortranarray),
    "float32": _matrix(_single),
    "pandas": TABLES["pandas text"],
    "polars": TABLES["polars"],
    "pyarrow": TABLES["pyarrow"],
}
SPARSE = {"CSR": _matrix(sparse.csr_array), "CSC": _matrix(sparse.csc_array)}
