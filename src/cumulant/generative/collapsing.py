"""Rows in shards as a table of their distinct cells, which is all that a joint model needs."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import polars as pl

from cumulant.errors import InputError
from cumulant.generative import reading
from cumulant.inputs.table import Table
from cumulant.numerics.forks import require_polars
from cumulant.shards.base import Shards
from cumulant.shards.budget import budget
from cumulant.shards.rowsets import Rowset, library, selected, size_of, stacked

COUNT = "(count)"


def collapsed(
    shards: Shards[Rowset],
    names: Sequence[Hashable],
    others: Sequence[Hashable],
    count: Any,
    levels: reading.Levels,
) -> Any:
    """The distinct rows of the variables and the `others`, with their weight in `COUNT`."""
    require_polars("a joint model of so many rows")
    parts = shards.fold(
        partial(_distinct, names, others, count, levels), partial(_merged, budget())
    )
    return as_polars(_grouped(stacked(parts)))


def as_polars(table: Any) -> Any:
    """Results are tables of the input's library, and a file has none."""
    if library(table) != "pyarrow":
        return table
    return pl.DataFrame([pl.Series(name, table[name]) for name in table.column_names])


def _distinct(
    names: Sequence[Hashable],
    others: Sequence[Hashable],
    count: Any,
    levels: reading.Levels,
    rowset: Rowset,
) -> list[Any]:
    table = Table(rowset.table)
    reading.from_table(table, names, None, levels)  # which names the row of a bad label
    given = count if isinstance(count, str) else rowset.arrays[0]
    counts = (
        np.ones(table.rows) if given is None else reading.row_counts(table, given, partial=True)
    )
    frame = nw.from_native(as_polars(selected(rowset.table, [*names, *others])), eager_only=True)
    return [
        _grouped(frame.with_columns(nw.new_series(COUNT, counts, backend=frame.implementation)))
    ]


def _grouped(table: Any) -> Any:
    frame = nw.from_native(table, eager_only=True)
    keys = [name for name in frame.columns if name != COUNT]
    return frame.group_by(keys).agg(nw.col(COUNT).sum()).sort(keys).to_native()


def _merged(most: int, first: list[Any], second: list[Any]) -> list[Any]:
    """Later parts wait until they are as long as the first, so no row is grouped many times."""
    whole, *later = *first, *second
    if sum(map(len, later)) < len(whole):
        return [whole, *later]
    whole = _grouped(stacked([whole, *later]))
    if size_of(whole) > max(most, 10**7):
        raise InputError(
            f"the table has over {len(whole):,} distinct rows, which take more than the budget of "
            f"{most / 1e6:,g} MB. Use fewer variables, or raise it with `cm.memory`"
        )
    return [whole]
