"""What a classifier is given as X, as a matrix that is made the same way at fitting and after."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
lazy from sklearn.utils import check_array

from cumulant import text
from cumulant.discriminative.column_terms import Number, Term, learn_term, require_exact
from cumulant.errors import BadValue, InputError
from cumulant.inputs.indexed import Indexed
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Integers
from cumulant.storage.kinds import saved
lazy from cumulant.shards import calls

type Encoder = Positions | Indices | Columns | Keys

# A table is made dense unless that would take more than this many entries for each of its cells.
_MOST_DENSE = 8


def learn(x: Any, words: Sequence[str], penalised: bool) -> tuple[Encoder, Any]:
    """The encoder for `x`, and `x` as a matrix."""
    if is_frame(x):
        columns = learn_columns(table := Table(x), words, penalised)
        return columns, columns.encode(table.native, "")
    if words:
        raise InputError("words names columns of a data frame, but X is not one")
    if is_dictionaries(x):
        found: dict[str, int] = {}
        matrix = _read_keys(x, lambda name: found.setdefault(name, len(found)))
        names = sorted(found)
        if not names:
            raise InputError("the dictionaries in X hold no feature that is other than 0")
        return Keys(names, not penalised), matrix[:, [found[name] for name in names]]
    if isinstance(x, Indexed):
        indices = Indices(np.unique(x.indices[x.data != 0]))
        if not indices.count:
            raise InputError("no row has a feature that is other than 0")
        return indices, indices.encode(x, "")
    matrix = as_matrix(x)
    require_exact(matrix if isinstance(matrix, np.ndarray) else matrix.data, "X")
    return Positions(matrix.shape[1]), matrix


def learn_columns(table: Table, words: Sequence[str], penalised: bool) -> Columns:
    if lacking := [name for name in words if name not in table.names]:
        hint = text.suggestion(lacking[0], table.names)
        raise InputError(f"words names the column {lacking[0]!r}, which X lacks. {hint}")
    return Columns([learn_term(table, one, one in words, penalised) for one in table.names])


def with_count(x: Any) -> tuple[Any, int]:
    """`x` as a data frame in memory, a list of dictionaries or a matrix, and its number of rows."""
    if is_frame(x := framed(x)):
        return (table := Table(x)).native, table.rows
    return (x, len(x)) if is_dictionaries(x) else (matrix := as_matrix(x), matrix.shape[0])


def framed(x: Any) -> Any:
    return calls.as_frame(x) if isinstance(x, Mapping) else x


def is_frame(x: Any) -> bool:
    return hasattr(type(x), "columns")


def is_dictionaries(x: Any) -> bool:
    if sparse.issparse(x):
        return False
    if isinstance(x, Mapping):
        raise InputError("X must have an item per row: put one dictionary of features in a list")
    listed = isinstance(x, list | tuple) or getattr(x, "ndim", None) == 1
    return listed and isinstance(next(iter(x), None), Mapping)


def as_matrix(x: Any) -> Any:
    """A NumPy array, or compressed rows or columns. These skip scikit-learn's slow checks."""
    plain = type(x) is np.ndarray or getattr(x, "format", None) in ("csr", "csc")
    if plain and x.ndim == 2 and x.dtype.kind in "biuf" and all(x.shape):
        return x
    if isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(np.float64), np.nan)
    matrix = check_array(x, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if matrix.dtype.kind not in "biuf":
        return check_array(x, dtype=np.float64, ensure_all_finite=False, input_name="X")
    return matrix


@saved("classifier_positions", "count")
@dataclass(frozen=True)
class Positions:
    """The columns of a matrix."""

    count: int

    @cached_property
    def names(self) -> list[str]:
        return [f"x{column}" for column in range(self.count)]

    def encode(self, x: Any, model: str) -> Any:
        matrix = as_matrix(x)
        if matrix.shape[1] != self.count:
            raise InputError(
                f"X has {matrix.shape[1]} features, but {model} is expecting {self.count} "
                "features as input"
            )
        return matrix


@saved("classifier_indices", "indices")
@dataclass(frozen=True, eq=False)
class Indices:
    """Some columns of a matrix of any width."""

    indices: Integers

    @property
    def count(self) -> int:
        return len(self.indices)

    @cached_property
    def names(self) -> list[str]:
        return [*map(str, self.indices.tolist())]

    def encode(self, x: Any, model: str) -> Any:
        given = sparse.csr_array(as_matrix(x))
        places = np.searchsorted(self.indices[:-1], given.indices)
        known = self.indices[places] == given.indices
        starts = np.append(0, np.cumsum(known))[given.indptr]
        shape = given.shape[0], self.count
        return sparse.csr_array((given.data[known], places[known], starts), shape=shape)


@saved("classifier_columns", "terms")
@dataclass(frozen=True)
class Columns:
    """The columns of a data frame, found by name."""

    terms: Sequence[Term]

    @property
    def count(self) -> int:
        return len(self.terms)

    @cached_property
    def names(self) -> list[str]:
        return [*chain.from_iterable(term.names for term in self.terms)]

    def encode(self, x: Any, model: str) -> Any:
        if not is_frame(x := framed(x)):
            if self._numeric is None:
                raise InputError("X must be a data frame, like the one the model was fitted to")
            return Positions(self.count).encode(x, model)
        if self._numeric and hasattr(x, "to_numpy") and [*x.columns] == self._numeric:
            # One call for the whole frame, which often needs no copy. Faults are named below.
            matrix = x.to_numpy()
            if matrix.dtype.kind in "biuf" and matrix.size and np.isfinite(matrix).all():
                return matrix
        return self._read(Table(x))

    @cached_property
    def _numeric(self) -> list[Hashable] | None:
        """The columns, if all hold numbers."""
        plain = all(isinstance(term, Number) for term in self.terms)
        return [term.column for term in self.terms] if plain else None

    def _read(self, table: Table) -> Any:
        if not self.names:
            raise InputError("X has no column that yields a feature")
        parts = [term.read(table) for term in self.terms]
        if len(self.names) > _MOST_DENSE * len(parts):
            return sparse.hstack([*map(sparse.csr_array, parts)], "csr", dtype=np.float64)
        matrix, start = np.empty((parts[0].shape[0], len(self.names)), order="F"), 0
        for part in parts:
            stop = start + part.shape[1]
            matrix[:, start:stop] = part if isinstance(part, np.ndarray) else part.toarray()
            start = stop
        return matrix


@saved("classifier_keys", "names", "strict")
@dataclass(frozen=True)
class Keys:
    """A dictionary of features for each row. If `strict`, a new feature is an error."""

    names: Sequence[str]
    strict: bool

    @property
    def count(self) -> int:
        return len(self.names)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    def encode(self, x: Any, model: str) -> Any:
        if not is_dictionaries(x):
            raise InputError("X must be a list of dictionaries, like those the model was fitted to")

        def column(name: str) -> int | None:
            if self.strict and name not in self._columns:
                raise InputError(
                    f"the feature {name} is new, so a fit without a penalty has no coefficient "
                    "for it. With a penalty, such as alpha=1, its coefficient is 0"
                )
            return self._columns.get(name)

        matrix = _read_keys(x, column)
        matrix.resize(matrix.shape[0], self.count)
        return matrix


def _read_keys(x: Iterable[Any], column_of: Callable[[str], int | None]) -> Any:
    values, columns, starts = array("d"), array("q"), array("q", [0])
    for row, features in enumerate(x):
        if not isinstance(features, Mapping):
            raise BadValue("X", "a dictionary", f"{features!r:.60}", (row,))
        for key, value in features.items():
            name, number = _feature(key, value, row)
            if number and (column := column_of(name)) is not None:
                columns.append(column)
                values.append(number)
        starts.append(len(values))
    shape = len(starts) - 1, max(columns, default=0) + 1
    return sparse.csr_array((np.array(values), np.array(columns), np.array(starts)), shape=shape)


def _feature(key: Hashable, value: Any, row: int) -> tuple[str, float]:
    """A number is the value of the feature `key`. Anything else is a level of it."""
    if isinstance(value, (str, tuple)) or value is None:
        return f"{key}={value}", 1.0
    if isinstance(value, (float, int, Real, np.bool_)) and abs(number := float(value)) < np.inf:
        return str(key), number
    rule = "a finite number, a truth value, text, a tuple or None"
    raise BadValue(f"the feature {key}", rule, f"{value!r:.60}", (row,))
