"""Files, lazy frames, memory-mapped arrays and Dask collections, as shards of their rows."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs.codes import library_of
from cumulant.io import pieces
from cumulant.io.formats import Format
from cumulant.numerics.forks import require_polars
from cumulant.shards.base import Numbering, Shards
from cumulant.shards.budget import budget, shard_bytes, too_large
from cumulant.shards.kinds import is_dask
from cumulant.shards.local import Local, Stream
from cumulant.shards.placing import from_delayed, from_loaders
from cumulant.shards.rowsets import (
    Rowset,
    length,
    names_in,
    rows_in,
    selected,
    size_of,
    taken,
)
lazy from cumulant.shards import typed_files

# What a fit in memory takes for each row, and for each of its cells, besides the table itself.
_ROW_BYTES, _CELL_BYTES = 48, 8


class Columns(NamedTuple):
    """What a call needs of a table. A name may also cross columns, as `a:b`, or be `a=level`."""

    required: Sequence[Any] = ()
    optional: Sequence[Any] = ()
    everything: bool = False

    @property
    def candidates(self) -> list[Hashable]:
        found = [*self.required, *self.optional]
        return [*dict.fromkeys(one for name in found for way in _readings(name) for one in way)]

    def among(self, names: Sequence[Hashable]) -> list[Hashable]:
        known = set(names)
        for name in self.required:
            if not any(known.issuperset(way) for way in _readings(name)):
                lacking = next(one for one in _readings(name)[-1] if one not in known)
                raise InputError(
                    f"there is no column {lacking!r}. {text.suggestion(lacking, names)}"
                )
        wanted = set(self.candidates)
        # With none, the rows could not be counted.
        return [name for name in names if self.everything or name in wanted] or [*names[:1]]


def _readings(name: Any) -> list[Sequence[Hashable]]:
    if isinstance(name, tuple):
        return [[name], name]
    if not isinstance(name, str):
        return [[name]]
    ways: list[Sequence[Hashable]] = [[name[:at]] for at, sign in enumerate(name) if sign == "="]
    return [*ways, [name], *([[part.strip() for part in name.split(":")]] * (":" in name))]


def opened(
    table: Any, columns: Columns, beside: Mapping[str, Any] = frozendict()
) -> Rowset | Shards[Rowset]:
    """`shards_of`, or all their rows as one if those fit in memory."""
    return settled(shards_of(table, columns, beside))


def shards_of(
    table: Any, columns: Columns, beside: Mapping[str, Any] = frozendict()
) -> Shards[Rowset]:
    """The `columns` of a table, with the same rows of the arrays `beside` it, by their roles."""
    shards = _tables(table, columns)
    for role, values in beside.items():
        if values is None:
            shards = shards.map(_with_nothing)
        else:
            shards = shards.beside(_aligned(values, role, shards, table)).map(partial(_with, role))
    return shards


def settled(shards: Shards[Rowset]) -> Rowset | Shards[Rowset]:
    """All the rows as one, if they are on this machine and fit in the budget."""
    if shards.remote or shards.numbering.from_dask or shards.numbering.large:
        return shards
    held, spent = list[Rowset](), 0.0
    for rowset in shards:
        cost = _cost(rowset)
        spent += cost
        if spent > budget() or (not held and cost * (shards.count or 1) > 2 * budget()):
            shards.numbering.large = True
            return shards
        held.append(rowset)
    if not held:
        raise InputError("the table has no rows")
    return Rowset.joined(held)


def in_memory(table: Any, columns: Columns, what: str) -> Any:
    """The `columns` of a table that is too large unless they fit."""
    if not isinstance(found := opened(table, columns), Rowset):
        raise too_large(what)
    return found.table


def frames(table: Any) -> Iterator[Any]:
    """All of a table, a run of rows at a time."""
    return (rowset.table for rowset in _tables(table, Columns(everything=True)))


def first_rows(table: Any, columns: Columns) -> Any:
    """A few rows of a table, for the names and types of its columns."""
    if isinstance(table, str | PathLike):
        paths = pieces.paths_of(Path(table))
        if (found := pieces.format_of(paths)) is not Format.PARQUET:
            require_polars("a file that is not Parquet")
            return typed_files.first_rows(paths[0], found, columns)
    if (first := next(iter(_tables(table, columns).map(_head)), None)) is None:
        raise InputError("the table has no rows")
    if not hasattr(first, "columns"):
        raise InputError("the table must have named columns")
    return first


def _head(rowset: Rowset) -> Any:
    return taken(rowset.table, np.arange(min(rowset.rows, 100)))


def _cost(rowset: Rowset) -> float:
    if not hasattr(table := rowset.table, "columns"):
        return math.inf
    return size_of(table) + rowset.rows * (_ROW_BYTES + _CELL_BYTES * len(names_in(table)))


def _tables(table: Any, columns: Columns) -> Shards[Rowset]:
    if isinstance(table, Shards):
        return table
    if isinstance(table, str | PathLike):
        return _files(Path(table), columns)
    if is_dask(table):
        if hasattr(table, "columns"):
            table = table[columns.among([*table.columns])]
        shards = partitions(table).map(_rowset).numbered(rows_in)
        if hasattr(table, "chunks") and not np.isnan(table.chunks[0]).any():
            shards.numbering = Numbering(lambda: table.chunks[0])
        shards.numbering.from_dask = True
        return shards
    if isinstance(table, np.ndarray):
        step = max(shard_bytes() * len(table) // (8 * table.size), 1)
        runs = [table[start : start + step] for start in range(0, len(table), step)]
        numbering = Numbering(lambda: [*map(len, runs)])
        return Local([partial(Rowset, np.asarray(run)) for run in runs], numbering)
    return _lazy(table, columns)


def partitions(collection: Any) -> Shards[Any]:
    """Those of a Dask collection, each with whole rows."""
    if hasattr(collection, "chunks"):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return from_delayed(collection.to_delayed().ravel().tolist())
    return from_delayed(collection.to_delayed())


def _lazy(frame: pl.LazyFrame, columns: Columns) -> Shards[Rowset]:
    require_polars("a lazy frame")
    chosen = columns.among(names := frame.collect_schema().names())
    frame = frame.select(pl.nth([*map(names.index, chosen)]))  # type: ignore[arg-type]
    rows = max(shard_bytes() // (8 * len(chosen) + 8), 1)

    def loaders() -> Iterator[Any]:
        batches = frame.collect_batches(chunk_size=rows, engine="streaming")
        return (partial(_rowset, batch) for batch in batches)

    return Local[Rowset](Stream(loaders)).numbered(rows_in)


def _files(path: Path, columns: Columns) -> Shards[Rowset]:
    paths = pieces.paths_of(path)
    if (found := pieces.format_of(paths)) is not Format.PARQUET:
        require_polars("a file that is not Parquet")
        return typed_files.shards_of(path, paths[0], found, columns)
    chosen = columns.among(pieces.parquet_names(paths[0]))
    rows = max(shard_bytes() // (4 * len(chosen) + 4), 1)
    cut = [piece for own in paths for piece in pieces.parquet_pieces(own, rows)]
    shards = parquet_shards(cut, chosen).map(Rowset)
    shards.numbering = Numbering(lambda: [len(piece.rows) for piece in cut])
    return shards


def parquet_shards(
    cut: Iterable[Any], columns: Sequence[Any] | None, *, coded: bool = True, here: bool = False
) -> Shards[Any]:
    loaders = [partial(piece.arrow, columns, coded) for piece in cut]
    return Local(loaders) if here else from_loaders(loaders)


def _rowset(table: Any) -> Rowset | None:
    return Rowset(table) if length(table) else None


def _aligned(values: Any, role: str, shards: Shards[Rowset], table: Any) -> Any:
    """`values` in the same runs of rows as the `shards`."""
    if is_dask(values) and is_dask(table):
        both_frames = not (hasattr(values, "chunks") or hasattr(table, "chunks"))
        unknown = not hasattr(values, "chunks") or np.isnan(values.chunks[0]).any()
        if (both_frames or unknown) and (own := partitions(values)).count == shards.count:
            return own
        values = values.to_dask_array(lengths=True) if not hasattr(values, "chunks") else values
        values = values.compute_chunk_sizes() if np.isnan(values.chunks[0]).any() else values
    elif is_dask(values) or not hasattr(values, "shape"):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    starts = shards.numbering.starts
    if not values.shape or values.shape[0] != starts[-1]:
        raise InputError(
            f"{role} must have a value for each of the {starts[-1]:,} rows, but has shape "
            f"{tuple(values.shape)}"
        )
    if is_dask(values):
        return partitions(values.rechunk({0: tuple(shards.numbering.lengths)}))
    return [taken(values, slice(a, b)) for a, b in zip(starts, starts[1:], strict=False)]  # noqa: RUF007


def _with_nothing(rowset: Rowset) -> Rowset:
    return Rowset(rowset.table, (*rowset.arrays, None))


def _with(role: str, pair: tuple[Rowset, Any]) -> Rowset:
    rowset, values = pair
    if length(values) != rowset.rows:
        raise InputError(
            f"{role} must be in the same partitions as the table, but has {length(values):,} "
            f"rows where that has {rowset.rows:,}"
        )
    return Rowset(rowset.table, (*rowset.arrays, values))


def with_roles(rowset: Rowset, roles: Sequence[Any], keep: Sequence[Any] = ()) -> Rowset:
    """Each of `roles` that is a column's name, moved from the table to its place in the arrays.

    The table still has any that it is to `keep`.
    """
    if not (named := [role for role in roles if isinstance(role, str)]):
        return rowset
    table = rowset.table
    if not hasattr(table, "columns"):
        raise InputError(f"{named[0]!r} can name a column only of a data frame or a file")
    Columns(named).among(names := names_in(table))
    arrays = [
        _series(table[role]) if isinstance(role, str) else given
        for role, given in zip(roles, rowset.arrays, strict=True)
    ]
    return Rowset(
        selected(table, [name for name in names if name in keep or name not in named]),
        tuple(arrays),
    )


def _series(column: Any) -> Any:
    if library_of(column) != "pyarrow":
        return column
    coded = hasattr(column.type, "value_type") and hasattr(column.type, "index_type")
    return (column.cast(column.type.value_type) if coded else column).to_numpy()


def read_with_roles(
    table: Any, columns: Columns, roles: Mapping[str, Any]
) -> Rowset | Shards[Rowset]:
    """`opened`, where each of the `roles` is the name of a column, an array or None."""
    named = [given for given in roles.values() if isinstance(given, str)]
    arrays = {role: None if isinstance(one, str) else one for role, one in roles.items()}
    found = opened(table, columns._replace(required=[*columns.required, *named]), arrays)
    move = partial(
        with_roles,
        roles=[one if isinstance(one, str) else None for one in roles.values()],
        keep=columns.required,
    )
    return move(found) if isinstance(found, Rowset) else found.map(move)
