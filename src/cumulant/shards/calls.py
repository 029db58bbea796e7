"""What the front ends share in taking large arguments."""

from collections.abc import Callable, Mapping, Sized
from functools import partial
from typing import Any

import numpy as np

from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Integers
from cumulant.shards.base import Shards
from cumulant.shards.budget import too_large
from cumulant.shards.kinds import is_large
from cumulant.shards.rowsets import Rowset
from cumulant.shards.sources import Columns, opened, read_with_roles, with_roles
from cumulant.shards.streamed import delivered


def as_frame(x: Any) -> Any:
    """A mapping of columns as a data frame, and anything else as it is.

    A mapping with no column in it is one row's features, and one with a shape is a sparse matrix.
    """
    if not isinstance(x, Mapping) or hasattr(x, "shape"):
        return x
    return Table(x).native if any(map(_is_column, x.values())) else x


def _is_column(values: Any) -> bool:
    return isinstance(values, Sized) and not isinstance(values, str | bytes)


def examples(x: Any, roles: Mapping[str, Any]) -> Rowset | Shards[Rowset]:
    """All columns of `x` but those that `roles` name, and then each role's values."""
    if is_large(x):
        return read_with_roles(x, Columns(everything=True), roles)
    return with_roles(Rowset(as_frame(x), tuple(roles.values())), [*roles.values()])


def examples_in_memory(x: Any, roles: Mapping[str, Any], what: str) -> Rowset:
    if isinstance(x, np.ndarray):  # a mapped one is read in place
        return Rowset(x, tuple(roles.values()))
    if not isinstance(found := examples(x, roles), Rowset):
        raise too_large(what)
    return found


def for_each_row(function: Callable[[Any], Any], table: Any, columns: Columns) -> Any:
    """`function` of a large table: an array if its `columns` fit in memory, and else streamed."""
    if isinstance(found := opened(table, columns), Rowset):
        return function(found.table)
    return delivered(found.map(partial(_of_table, function)))


def _of_table(function: Callable[[Any], Any], rowset: Rowset) -> Any:
    table = rowset.table
    return function(_in_memory(table) if isinstance(table, np.ndarray) else table)


def _in_memory(array: Any) -> Any:
    """A run of a mapped array may itself be above a small budget."""
    return array.copy() if is_large(array) else array


def first_rows(table: Table, names: Any, among: Integers | slice = slice(None)) -> Integers:
    """Rows, of those `among`, that between them have every label of each of the named columns."""
    rows = np.arange(table.rows)[among]
    found = [
        rows[np.unique(table.codes(name).codes[among], return_index=True)[1]] for name in names
    ]
    return np.unique(np.concat([rows[:1], *found]))
