"""Bringing rows with the same key into one shard, and their results back into the first order.

Keys are dealt out by range, so rows in the order of their keys move to a neighbour at most.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, override

import numpy as np

from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Integers
from cumulant.numerics.members import members_of
from cumulant.shards.base import Numbering, Shards, lengths_of
from cumulant.shards.rowsets import Rowset, rows_in

_KEYS_SEEN = 64

type Key = Callable[[Rowset], Sequence[Any]]


class Regrouped(NamedTuple):
    """`rows` has the row in the `source` that each one came from."""

    shards: Shards[Rowset]
    rows: Shards[Integers]
    source: Numbering

    def restored(self, results: Shards[Any]) -> Shards[Any]:
        """An array with an entry for each row of `shards`, in the shards of the source."""
        starts = np.array(self.source.starts)
        pairs = results.beside(self.rows).map(_as_rowset)
        back = pairs.dealt(partial(_by_row, starts), len(starts) - 1, Rowset.joined).map(_in_order)
        back.numbering = self.source
        return back


class _Moved(Numbering):
    def __init__(self, rows: Shards[Integers]) -> None:
        super().__init__(partial(lengths_of, rows.map(len)))
        self.rows = rows

    @override
    def row(self, shard: int, position: int) -> int:
        return int(self.rows.map(lambda rows: rows[position]).only(shard) or 0)


def regrouped(shards: Shards[Rowset], keys: Key) -> Regrouped:
    """Shards in which rows are together if they agree in all of `keys`, which gives columns."""
    shards = shards.kept().numbered(rows_in)
    starts = shards.numbering.starts
    moved = together(shards.beside(starts[:-1]).map(_with_rows), keys)
    rows = moved.map(_last_array)
    moved.numbering = _Moved(rows)
    return Regrouped(moved.map(_without_rows), rows, shards.numbering)


def together(shards: Shards[Rowset], keys: Key) -> Shards[Rowset]:
    """`regrouped`, without the way back."""
    seen = shards.gather(partial(_some_keys, keys))
    columns = [np.sort(np.concat(own)) for own in zip(*seen, strict=True)] or [np.zeros(1)]
    # Any one of the keys will do, and the one with most values spreads the rows best.
    best = max(range(len(columns)), key=lambda at: len(np.unique(columns[at])))
    cuts = np.unique(columns[best][_KEYS_SEEN::_KEYS_SEEN])
    return shards.dealt(partial(_by_key, keys, best, cuts), len(cuts) + 1, Rowset.joined)


def totals_by_key(shards: Shards[Rowset]) -> Shards[Rowset]:
    """From keys and matrices with a row for each, the distinct keys and the sums of their rows.

    The keys are a matrix of text, as `labelled` makes them.
    """
    return together(shards.map(_summed).kept(), _all_keys).map(_summed)


def labelled(columns: Sequence[Any]) -> Any:
    """Keys for `totals_by_key`: a matrix of text with a column for each of `columns`."""
    return np.column_stack([*map(_spelled, columns)])


def columns_named(names: Sequence[Hashable], rowset: Rowset) -> list[Any]:
    table = Table(rowset.table)
    return [keys_of(table, name) for name in names]


def keys_of(table: Table, name: Hashable) -> Any:
    if table.is_numeric(name):
        return table.values(name)
    codes, labels = table.codes(name)
    return np.array([*map(_word, labels), ""], np.str_)[codes]


def _word(label: Hashable) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def _spelled(values: Any) -> Any:
    distinct, codes = np.unique(values, return_inverse=True)
    return np.array([*map(_word, distinct.tolist())], np.str_)[codes]


def _comparable(values: Any) -> Any:
    """One shard may hold as floats the numbers that another holds as integers."""
    values = np.asarray(values)
    if values.dtype.kind in "biuf":
        return np.nan_to_num(values.astype(np.float64))
    return values if values.dtype.kind == "U" else np.array(values.tolist(), np.str_)


def _some_keys(keys: Key, rowset: Rowset) -> list[Any]:
    picked = np.linspace(0, rowset.rows - 1, _KEYS_SEEN).astype(np.intp)
    return [*map(_comparable, keys(rowset.take(picked)))]


def _by_key(keys: Key, best: int, cuts: Any, rowset: Rowset) -> dict[int, Rowset]:
    own = _comparable(keys(rowset)[best])
    if own.dtype.kind != "f":
        distinct, codes = np.unique(own, return_inverse=True)
        return _dealt(rowset, np.searchsorted(cuts, distinct, "right")[codes])
    return _dealt(rowset, np.searchsorted(cuts, own, "right"))


def _by_row(starts: Integers, rowset: Rowset) -> dict[int, Rowset]:
    return _dealt(rowset, np.searchsorted(starts, rowset.arrays[0], "right") - 1)


def _dealt(rowset: Rowset, places: Integers) -> dict[int, Rowset]:
    order = np.argsort(places.astype(np.min_scalar_type(places.max())), kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(places[order])) + 1)
    return {int(places[run[0]]): rowset.take(run) for run in runs}


def _with_rows(pair: tuple[Rowset, int]) -> Rowset:
    rowset, start = pair
    return Rowset(rowset.table, (*rowset.arrays, np.arange(start, start + rowset.rows)))


def _without_rows(rowset: Rowset) -> Rowset:
    return Rowset(rowset.table, rowset.arrays[:-1])


def _last_array(rowset: Rowset) -> Any:
    return rowset.arrays[-1]


def _as_rowset(pair: tuple[Any, Integers]) -> Rowset:
    return Rowset(pair[0], (pair[1],))


def _in_order(rowset: Rowset) -> Any:
    return rowset.table[np.argsort(rowset.arrays[0], kind="stable")]


def _all_keys(rowset: Rowset) -> list[Any]:
    return [*rowset.table.T]


def _summed(rowset: Rowset) -> Rowset:
    codes = np.zeros(rowset.rows, np.int64)
    for column in rowset.table.T:
        own = np.unique(column, return_inverse=True)[1]
        _, first, codes = np.unique(codes * len(own) + own, return_index=True, return_inverse=True)
    members = members_of(codes)
    return Rowset(rowset.table[first], tuple(members @ values for values in rowset.arrays))
