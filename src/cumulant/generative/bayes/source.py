"""X, whatever holds it, as columns of numbers or of labels."""

import importlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from numbers import Real
from typing import Any, NamedTuple
lazy from decimal import Decimal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy import narwhals as nw

from cumulant import text
from cumulant.discriminative import encoders
from cumulant.errors import BadValue, InputError
from cumulant.generative.bayes.blocks import ENTRIES
from cumulant.inputs.codes import Factor
from cumulant.inputs.encoding import encode
from cumulant.inputs.numbers import as_real, is_missing
from cumulant.inputs.table import Table
from cumulant.numerics import pool
from cumulant.numerics.arrays import Integers
from cumulant.numerics.forks import polars_is_stuck
from cumulant.storage.kinds import saved
lazy from cumulant.shards.rowsets import taken

# Up to this many rows, looking up every cell is quicker than finding the distinct ones.
_FEW_ROWS = 16
_MOST_CODES = 2**20


class Content(IntEnum):
    """What a column holds, which decides its default family."""

    NUMBERS = 0
    LABELS = 1
    INDICATORS = 2


class Coded(NamedTuple):
    """Cell (i, j) is `labels[j][codes[i, j]]`, or missing if its code is −1.

    A column's labels may repeat, be missing values, or have no rows.
    """

    codes: Integers
    labels: Sequence[Sequence[Hashable]]


class _BadType(InputError, TypeError):
    """scikit-learn's callers expect a TypeError for a cell that is neither text nor a number."""


@saved("bayes_layout", "count", "names", "container")
@dataclass(frozen=True)
class Layout:
    """The columns that a model was fitted to. `container` is "array", "sparse" or a library."""

    count: int
    names: list[Hashable] | None
    container: str

    def name(self, column: int) -> Hashable:
        return int(column) if self.names is None else self.names[column]

    def title(self, columns: Iterable[int]) -> str:
        names = [repr(self.name(column)) for column in columns]
        return f"column{'s' * (len(names) > 1)} {text.listing(names)}"

    def bad(self, column: int, rule: str, value: object, row: int) -> BadValue:
        found = text.number(value, 15) if isinstance(value, float) else f"{value!r:.60}"
        return BadValue(self.title([column]), rule, found, (int(row),))

    def assembled(self, pieces: Sequence[tuple[Integers, NDArray[Any]]]) -> Any:
        """A table like the one that was fitted, from the values of some columns at a time."""
        if self.names is None:
            dtype = np.result_type(*{values.dtype for _, values in pieces})
            if self.container == "sparse" and dtype.kind == "O":
                dtype = np.dtype(np.float64)
            matrix = np.empty((len(pieces[0][1]), self.count), dtype)
            for columns, values in pieces:
                matrix[:, columns] = values
            return sparse.csr_array(matrix) if self.container == "sparse" else matrix
        found = {
            column: cells.tolist() if cells.dtype.kind == "O" else np.ascontiguousarray(cells)
            for columns, values in pieces
            for column, cells in zip(columns.tolist(), values.T, strict=True)
        }
        table = {name: found[column] for column, name in enumerate(self.names)}
        if self.container == "pyarrow":
            return importlib.import_module("pyarrow").table(table)
        library = "pandas" if self.container == "pandas" else "polars"
        return importlib.import_module(library).DataFrame(table)


def read(x: Any, fitted: Layout | None = None) -> Source:
    """X for fitting, or for a model that was `fitted`, whose columns a frame holds by name."""
    source: Source
    if encoders.is_frame(x) or (isinstance(x, Mapping) and not sparse.issparse(x)):
        table = Table(x)
        if not table.names:
            raise InputError("X has no columns")
        if fitted and fitted.names is not None:
            return Frame(table, fitted)
        source = Frame(table, Layout(len(table.names), table.names, table.library))
    else:
        matrix = _matrix(x)
        container = "array" if isinstance(matrix, np.ndarray) else "sparse"
        source = Matrix(matrix, fitted or Layout(matrix.shape[1], None, container))
    if fitted and source.width != fitted.count:
        raise InputError(
            f"X has {source.width} features, but GenerativeClassifier is expecting {fitted.count} "
            "features as input"
        )
    return source


class Matrix:
    """An array of any type, or compressed rows or columns."""

    def __init__(self, values: Any, layout: Layout) -> None:
        self.values, self.layout = values, layout
        self.rows, self.width = values.shape

    def contents(self, columns: Integers) -> Integers:
        kind = self.values.dtype.kind
        if kind == "O":
            return np.array([_content(self.values[:, j], j, self.layout) for j in columns])
        if kind == "b" and sparse.issparse(self.values):
            return np.full(len(columns), Content.INDICATORS)
        return np.full(len(columns), Content.NUMBERS if kind in "iuf" else Content.LABELS)

    def numbers(self, columns: Integers) -> Any:
        """The columns side by side, dense or in compressed rows, with NaN for a missing value."""
        if self.values.dtype.kind in "biuf":
            values = self._taken(columns)
            return values if isinstance(values, np.ndarray) else values.tocsr()
        try:
            return _stacked([as_real(self.values[:, j], self.layout.title([j])) for j in columns])
        except BadValue as error:
            raise _BadType(
                f"{error}. The argument must be free of strings and other objects where the "
                "family takes a number"
            ) from None

    def by_column(self, columns: Integers) -> Any:
        """The same as compressed columns if they came as such, and otherwise None."""
        return self._taken(columns) if getattr(self.values, "format", None) == "csc" else None

    def coded(self, columns: Integers) -> Coded:
        values = self._taken(columns)
        if not isinstance(values, np.ndarray):
            by_column = values.tocsc()
            cells = (by_column[:, [j]].toarray()[:, 0] for j in range(len(columns)))
            return _joined([*map(_factor, cells)])
        if self.rows <= _FEW_ROWS:
            places = np.arange(self.rows).repeat(len(columns)).reshape(values.shape)
            return Coded(places, values.T.tolist())
        return _own_codes(values) or _joined([*map(_factor, values.T)])

    def take(self, rows: Integers) -> Matrix:
        return Matrix(self.values[rows], self.layout)

    def _taken(self, columns: Integers) -> Any:
        first, last = int(columns[0]), int(columns[-1])
        if not _is_run(columns):
            return self.values[:, columns]
        return self.values if len(columns) == self.width else self.values[:, first : last + 1]


class Frame:
    """A pandas, polars or pyarrow table."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table, self.layout = table, layout
        self.rows, self.width = table.rows, len(table.names)

    def contents(self, columns: Integers) -> Integers:
        types = [*nw.from_native(self.table.native).schema.values()]

        def content(column: int) -> Content:
            if types[column].is_numeric():
                return Content.NUMBERS
            if types[column] in (nw.Boolean, nw.Categorical, nw.Enum):
                return Content.LABELS
            if types[column] == nw.String and self.table.library != "pandas":
                return Content.LABELS
            name = self.layout.name(column)
            if getattr(getattr(self.table.native[name], "dtype", None), "type", None) is str:
                return Content.LABELS
            return _content(self.table.codes(name).labels, column, self.layout)

        return np.array([*map(content, columns.tolist())])

    def numbers(self, columns: Integers) -> Any:
        """The columns side by side, with NaN for a missing value."""
        names = [*map(self.layout.name, columns.tolist())]
        if (whole := self._whole(names)) is not None:
            return whole
        return _stacked([*map(self.table.values, names)])

    def by_column(self, columns: Integers) -> Any:
        return None

    def coded(self, columns: Integers) -> Coded:
        names = [*map(self.layout.name, columns.tolist())]
        types = {*getattr(self.table.native, "dtypes", ())} if names == self.table.names else ()
        if len(types) == 1 and str(*types).lower().startswith(("int", "uint")):
            whole = self._whole(names)
            if whole is not None and whole.dtype.kind in "iu" and (own := _own_codes(whole)):
                return own
        return _joined([*map(self.table.codes, names)])

    def take(self, rows: Integers) -> Frame:
        return Frame(Table(taken(self.table.native, rows)), self.layout)

    def _whole(self, names: list[Hashable]) -> Any:
        """All columns in one call, which often needs no copy, if they are plain numbers."""
        native, library = self.table.native, self.table.library
        if names != self.table.names or library not in ("pandas", "polars"):
            return None
        if library == "polars" and (
            polars_is_stuck() or not all(dtype.is_numeric() for dtype in native.dtypes)
        ):
            return None
        matrix = native.to_numpy()
        return matrix if matrix.dtype.kind in "biuf" else None


type Source = Matrix | Frame


def _matrix(x: Any) -> Any:
    if hasattr(x, "to_frame"):
        raise InputError("X must be a table, not a series: select a list of rows or of columns")
    if isinstance(x, list | tuple):
        if encoders.is_dictionaries(x):
            raise InputError("X must be a table, not a list of dictionaries: make a data frame")
        try:
            array = np.asarray(x)
        except ValueError:
            raise InputError("X must have rows of equal length") from None
        # NumPy would turn the numbers in a row with text into text.
        x = np.array(x, dtype=object) if array.dtype.kind in "US" else array
    if isinstance(x, np.ma.MaskedArray) and x.dtype.kind in "OUS":
        x = np.where(np.ma.getmaskarray(x), np.array(None), x.data.astype(object))
    if isinstance(x, np.ndarray) and x.dtype.kind in "OUST":
        if x.ndim != 2 or not x.size:
            raise InputError(f"X must have rows and columns, but has shape {x.shape}")
        return x
    if isinstance(x, np.ndarray) and x.dtype.kind in "Mm":
        raise InputError("X must hold numbers or labels, not dates or durations")
    try:
        return encoders.as_matrix(x)
    except ValueError as error:
        raise InputError(str(error)) from None


def _content(cells: Iterable[Any], column: int, layout: Layout) -> Content:
    """What a column of Python objects holds."""
    examples = {type(cell): cell for cell in cells if not is_missing(cell)}.values()
    found = set()
    for cell in examples:
        if not isinstance(cell, str | bytes | Real | Decimal | np.bool_):
            raise _BadType(
                f"{layout.title([column])} has {cell!r:.60}. Without a family for it, each cell of "
                "the argument must be a string, a truth value or a number"
            )
        found.add(isinstance(cell, str | bytes | bool | np.bool_))
    if len(found) > 1:
        raise InputError(
            f"{layout.title([column])} mixes numbers with text or truth values. Convert it to one "
            "of them, or give it the family Categorical"
        )
    return Content.LABELS if True in found else Content.NUMBERS


def _is_run(columns: Integers) -> bool:
    return len(columns) == 1 or bool((columns[1:] - columns[:-1] == 1).all())


def _stacked(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if len(columns) == 1:
        return columns[0][:, None]
    matrix = np.empty((len(columns), len(columns[0])), np.result_type(*{c.dtype for c in columns}))

    def copy(some: slice) -> None:
        for j in range(some.start, some.stop):
            matrix[j] = columns[j]

    pool.each(copy, len(columns), 8 * ENTRIES // matrix.shape[1] + 1)
    return matrix.T


def _joined(factors: Sequence[Factor]) -> Coded:
    longest = max(len(factor.labels) for factor in factors)
    codes = np.empty((len(factors), len(factors[0].codes)), np.int8 if longest < 128 else np.int32)
    for row, factor in zip(codes, factors, strict=True):
        row[:] = factor.codes
    return Coded(codes.T, [factor.labels for factor in factors])


def _factor(cells: NDArray[Any]) -> Factor:
    if cells.dtype.kind in "OT":
        places: dict[Hashable, int] = {}
        codes = [places.setdefault(cell, len(places)) for cell in cells.tolist()]
        return Factor(np.array(codes), [*places])
    present, coded = cells == cells, np.full(len(cells), -1)
    labels, coded[present] = encode(cells[present], "X") if present.any() else ((), 0)
    return Factor(coded, [*labels])


def _own_codes(values: NDArray[Any]) -> Coded | None:
    """Small whole numbers from 0 serve as their own codes, which takes one pass and no sort."""
    (rows, width), kind = values.shape, values.dtype.kind
    if kind == "b":
        return Coded(values.view(np.int8), [(False, True)] * width)
    if kind not in "iuf" or not values.dtype.isnative:
        return None
    limit = min(rows, _MOST_CODES // width, 2**15 - 1)
    own = kind == "i" or values.dtype == np.uint8
    codes = values if own else np.empty_like(values, np.int16)

    def greatest(block: slice) -> int:
        x = values[block]
        if own:  # seen without its sign, a negative number is beyond the limit
            return int(x.view(f"u{x.itemsize}").max()) if x.itemsize > 1 or x.min() >= 0 else limit
        with np.errstate(all="ignore"):
            codes[block] = x
        if codes[block].min() < 0 or not (codes[block] == x).all():
            absent = x != x
            if not (absent | ((codes[block] == x) & (x >= 0))).all():
                return limit
            codes[block][absent] = -1
        return int(codes[block].max())

    most = pool.fold(greatest, max, rows, ENTRIES // width + 64)
    labels = np.arange(max(most, 0) + 1, dtype=values.dtype).tolist() if most < limit else None
    return None if labels is None else Coded(codes, [labels] * width)
