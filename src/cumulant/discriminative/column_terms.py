"""One column of a data frame as features: a number, a category or a bag of words."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number as AnyNumber
from typing import Any

import numpy as np
from scipy import sparse
lazy import narwhals as nw
lazy import polars as pl

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.inputs.labels import match
from cumulant.inputs.numbers import is_missing
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.forks import require_polars
from cumulant.storage.kinds import saved

type Term = Number | Category | Words


def learn_term(table: Table, name: Hashable, words: bool, penalised: bool) -> Term:
    """The term for a column, going by its type and by its values."""
    if words:
        return Words(name, _words(table, name)["word"].unique().sort().to_list())
    if table.is_numeric(name):
        require_exact(table.values(name), f"column {name!r}")
        return Number(name)
    dtype = _series(table, name).dtype
    codes, labels = table.factor(name)
    levels: list[Any] = [labels[code] for code in np.unique(codes)]
    if dtype not in (nw.Categorical, nw.Enum):
        if all(isinstance(level, AnyNumber) for level in levels):
            return Number(name)
        if odd := [level for level in levels if not isinstance(level, str)]:
            raise InputError(
                f"column {name!r} must hold numbers alone or text alone, but has {odd[0]!r:.60}. "
                "Convert it to one of them, or to a categorical type"
            )
    if not states_order(table, name):
        levels.sort()
    return Category(name, levels, not penalised)


def require_exact(values: Any, name: str) -> None:
    """Raise if whole numbers differ by so little, for their size, that floats would blur them."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return
    if int(values.min()) >= -(2**53) and int(values.max()) <= 2**53:
        return
    for column in values.reshape(len(values), -1).T:
        least, most = int(column.min()), int(column.max())
        if (size := max(most, -least)) > 2**53 and 0 < most - least < 1e-10 * size:
            raise InputError(
                f"{name} has whole numbers above 2^53 that differ only in digits that a float "
                f"drops. Subtract {least} from them"
            )


def states_order(table: Table, name: Hashable) -> bool:
    """Whether the column's type lists its levels."""
    own = getattr(table.native[name], "dtype", None)
    return _series(table, name).dtype == nw.Enum or hasattr(own, "ordered")


@saved("classifier_number", "column")
@dataclass(frozen=True)
class Number:
    column: Hashable

    @property
    def names(self) -> list[str]:
        return [str(self.column)]

    def read(self, table: Table) -> Floats:
        return table.numbers(self.column)[:, None]


@saved("classifier_category", "column", "levels", "referenced")
@dataclass(frozen=True)
class Category:
    """An indicator per level. If `referenced`, the first has none and a new one is an error."""

    column: Hashable
    levels: Sequence[Hashable]
    referenced: bool

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={level}" for level in self.levels[self.referenced :]]

    def read(self, table: Table) -> Any:
        codes, labels = table.factor(self.column)
        places = np.array(match(labels, self.levels, f"column {self.column!r}"))[codes]
        if self.referenced and places.min() < 0:
            row = int(np.argmin(places))
            known = text.listing([repr(level) for level in self.levels])
            rule = f"one of the levels that this fit without a penalty has seen ({known})"
            raise BadValue(f"column {self.column!r}", rule, repr(labels[codes[row]]), (row,))
        present = np.flatnonzero(places >= self.referenced)
        shape = len(codes), len(self.levels) - self.referenced
        return _indicators(present, places[present] - self.referenced, shape)


@saved("classifier_words", "column", "vocabulary")
@dataclass(frozen=True)
class Words:
    """An indicator for each word: a run of letters, digits or underscores, in lower case."""

    column: Hashable
    vocabulary: Sequence[str]

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:{word}" for word in self.vocabulary]

    @cached_property
    def _places(self) -> pl.DataFrame:
        return pl.Series("word", self.vocabulary, pl.String).to_frame().with_row_index("place")

    def read(self, table: Table) -> Any:
        found = _words(table, self.column).join(self._places, on="word")
        shape = table.rows, len(self.vocabulary)
        return _indicators(found["row"].to_numpy(), found["place"].to_numpy(), shape)


def _words(table: Table, name: Hashable) -> pl.DataFrame:
    """The distinct words of each row, one to a line."""
    require_polars("a column of words")
    cells = ["" if is_missing(cell) else str(cell) for cell in _series(table, name).to_list()]
    lowered = pl.Series("word", cells, pl.String).str.normalize("NFKC")
    words = lowered.str.to_lowercase().str.extract_all(r"\w+").list.unique()
    frame: pl.DataFrame = words.to_frame().with_row_index("row")
    return frame.explode("word", empty_as_null=False)


def _series(table: Table, name: Hashable) -> Any:
    table.is_numeric(name)  # which names the column if it is lacking
    return nw.from_native(table.native[name], series_only=True)


def _indicators(rows: Integers, columns: Integers, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
