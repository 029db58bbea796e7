"""Rows in shards as a table of their distinct cells, which is all that a joint model needs."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import polars as pl

from cumulant.errors import InputError
from cumulant.generative import published, reading
from cumulant.generative.request import listed, used_columns
from cumulant.generative.variables import several
from cumulant.inputs.codes import library_of
from cumulant.inputs.table import Table
from cumulant.numerics.forks import require_polars
from cumulant.shards import sources
from cumulant.shards.base import Shards
from cumulant.shards.budget import budget
from cumulant.shards.rowsets import Rowset, selected, size_of, stacked

COUNT = "(count)"


def in_memory(
    table: Any,
    count: Any,
    variables: Any,
    margins: Any,
    order: Any,
    functions: list[Any],
    stated: reading.Levels,
) -> tuple[Any, Any, Any]:
    """A table in memory that has the same counts, and its `count` and `variables`."""
    figures = published.has_figures(margins)
    hints = [] if figures or margins is None else [n for own in listed(margins, ()) for n in own]
    hints += [one for one in (count, *functions, *several(variables or ())) if isinstance(one, str)]
    beside = {"count": None if isinstance(count, str) else count}
    first = sources.first_rows(table, sources.Columns(optional=hints, everything=True))
    head = Table(first)
    sets = published.read_figures(margins, head.names) if figures else margins
    names = used_columns(head, count, variables, sets, order, functions)
    others = [
        one for one in functions if isinstance(one, str) and one in head.names and one not in names
    ]
    needed = [*names, *others, *[count] * isinstance(count, str)]
    if isinstance(found := sources.opened(table, sources.Columns(needed), beside), Rowset):
        return _as_polars(found.table), count, names
    levels = {name: stated[name] for name in names if name in stated}
    return _collapsed(found, names, [*{*others}], count, levels), COUNT, names


def _collapsed(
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
    return _as_polars(_grouped(stacked(parts)))


def _as_polars(table: Any) -> Any:
    """Results are tables of the input's library, and a file has none."""
    if library_of(table) != "pyarrow":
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
    frame = nw.from_native(_as_polars(selected(rowset.table, [*names, *others])), eager_only=True)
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
