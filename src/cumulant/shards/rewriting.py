"""A table written out again with new columns, a run of rows at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import polars as pl
lazy import pyarrow as pa

from cumulant.errors import InputError
from cumulant.io import streams
from cumulant.io.formats import Format
from cumulant.numerics.forks import require_polars
from cumulant.shards.kinds import is_dask, is_large
from cumulant.shards.streamed import Streamed
from cumulant.storage.atomic import write_atomically
from cumulant.storage.kinds import as_path
lazy from cumulant.io import numerals, pieces
lazy from cumulant.io.dataset import Column, distinct_names
lazy from cumulant.io.table import Table
lazy from cumulant.shards import sources
lazy from cumulant.shards.files import Pieces, open_table

_RUN = 2**20


def write(path: str | PathLike[str], columns: Mapping[str, Any], beside: object = None) -> None:
    """Write values that have one entry for each row, such as weights, without holding them all.

    Args:
        path: A `.parquet`, `.csv` or `.tsv` file. It is replaced only once it is complete.
        columns: Names and their values: arrays, `Streamed` results or Dask arrays. A matrix
            becomes the columns `name_1`, `name_2` and so on.
        beside: A table, or the path of one, whose columns come first.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(path := Path(folder, "weights.csv"), {"weight": [0.5, 1.5]})
    ...     path.read_text().split()
    ['weight', '0.5', '1.5']
    """
    if streams.streamed_format(target := as_path(path)) is Format.TEXT or beside is not None:
        require_polars("writing text, or beside a table,")
    if not isinstance(columns, Mapping) or not columns:
        raise InputError("columns must map names to values, as in {'weight': fit.weights}")
    feed = Feed(columns)
    names = feed.names()
    if isinstance(beside, str | PathLike):
        table = open_table(Path(beside), [], everything=True)
        table.check_output(target, columns, overwrite=True)
        _require_new(names, table.has_column)
        if isinstance(table, Pieces):
            write_atomically(target, with_columns(table, target, feed))
        else:
            table.write(target, feed.all(len(table)))
        return

    def alone() -> Iterator[pa.Table]:
        while count := feed.ready():
            yield pa.table(feed.take(count))

    def joined() -> Iterator[pa.Table]:
        for frame in sources.frames(beside) if is_large(beside) else [beside]:
            table = _arrow(frame)
            _require_new(names, table.column_names.__contains__)
            for name, values in feed.take(len(table)).items():
                table = table.append_column(name, pa.array(values))
            yield table

    write_atomically(
        target, streams.encoded(target, feed.checked(alone if beside is None else joined))
    )


def _arrow(frame: Any) -> pa.Table:
    try:
        own = nw.from_native(frame, eager_only=True)
    except TypeError:
        raise InputError(f"beside must be a table or a path, not {type(frame).__name__}") from None
    return nw.maybe_reset_index(own).to_arrow()


def _require_new(names: Iterable[str], has: Any) -> None:
    for name in filter(has, names):
        raise InputError(f"the table already has a column {name!r}; choose another name")


class Feed:
    """Hands out the values of some columns in runs of any length."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self._runs = {str(name): _runs(values) for name, values in columns.items()}
        self._held: dict[str, Any] = dict.fromkeys(self._runs, ())
        self._given = 0

    def _fill(self, name: str, count: int) -> None:
        parts = [self._held[name]] if len(self._held[name]) else []
        while sum(map(len, parts)) < count and (more := next(self._runs[name], None)) is not None:
            parts.append(more)
        self._held[name] = np.concat(parts) if len(parts) > 1 else parts[0] if parts else ()

    def ready(self) -> int:
        """How many rows can be taken without waiting for more."""
        for name in self._runs:
            self._fill(name, 1)
        return max(map(len, self._held.values()))

    def names(self) -> list[str]:
        """Those of the columns that `take` gives, which must all differ."""
        self.ready()
        names = [own for name, held in self._held.items() for own in _apart(name, held)]
        for name in (name for name, count in Counter(names).items() if count > 1):
            raise InputError(f"two columns would be named {name!r}; choose another name")
        return names

    def take(self, count: int) -> dict[str, Any]:
        found = dict[str, Any]()
        for name in self._runs:
            self._fill(name, count)
            values, self._held[name] = self._held[name][:count], self._held[name][count:]
            if len(values) < count:
                length = self._given + len(values)
                raise InputError(f"{name!r} has {length:,} values, which is fewer than the rows")
            found |= _apart(name, values)
        self._given += count
        return found

    def require_spent(self) -> None:
        if self.ready():
            name = max(self._held, key=lambda name: len(self._held[name]))
            raise InputError(f"{name!r} has more values than the {self._given:,} rows")

    def all(self, count: int) -> dict[str, Any]:
        found = self.take(count)
        self.require_spent()
        return found

    def checked[T](self, parts: Any) -> Iterator[T]:
        yield from parts()
        self.require_spent()
        if not self._given:
            raise InputError("there are no rows to write")


def _apart(name: str, values: Any) -> dict[str, Any]:
    if np.ndim(values) < 2:
        return {name: values}
    return {f"{name}_{at}": own for at, own in enumerate(values.T, 1)}


def _runs(values: Any) -> Iterator[Any]:
    if is_dask(values):
        values = Streamed(sources.partitions(values))
    if isinstance(values, Streamed):
        return map(np.asarray, values.chunks())
    array = np.asarray(values)
    if array.ndim not in (1, 2):
        raise InputError(f"a column must have a value for each row, but has shape {array.shape}")
    return (array[start : start + _RUN] for start in range(0, len(array), _RUN))


def with_columns(table: Pieces, path: Path, feed: Feed) -> Iterator[bytes]:
    """The bytes of the files of `table` as one, with the new columns of `feed`."""
    if not isinstance(table.cut[0], pieces.TextPiece):
        return streams.encoded(path, feed.checked(lambda: _from_parquet(table, feed)))
    if streams.streamed_format(path) is Format.PARQUET:
        return streams.encoded(path, feed.checked(lambda: _typed(table, feed)))
    return feed.checked(lambda: _as_text(table, path, feed))


def _from_parquet(table: Pieces, feed: Feed) -> Iterator[pa.Table]:
    for whole in sources.parquet_shards(table.cut, None, coded=False, here=True):
        for name, values in feed.take(len(whole)).items():
            if table.has_column(name):
                at = whole.column_names.index(own := table.column(name))
                whole = whole.set_column(at, own, pa.array(values))
            else:
                whole = whole.append_column(name, pa.array(values))
        yield whole


def _new(feed: Feed, piece: Table) -> list[Column]:
    return [Column(name, pl.Series(values)) for name, values in feed.take(len(piece)).items()]


def _alike(table: Pieces) -> Iterator[Any]:
    """The pieces, whose files must all have the first one's layout."""
    first: Any = None
    for piece, own in table.here():
        layout = piece.part.header.cells, piece.part.separator  # type: ignore[union-attr]
        if (first := first or (layout, piece.path))[0] != layout:
            raise InputError(
                f"{piece.path} cannot be written below {first[1]}, since it has other columns or "
                "another separator"
            )
        yield own


def _as_text(table: Pieces, path: Path, feed: Feed) -> Iterator[bytes]:
    last, encodings = b"\n", {one.part.encoding for one in table.cut}  # type: ignore[union-attr]
    for number, piece in enumerate(_alike(table)):
        if len(encodings) > 1:
            piece._encoding = "utf-8"
        if not last.endswith((b"\n", b"\r")):
            yield b"\n"
        data = piece._written(path, _new(feed, piece), header=not number).data
        for last in [data] if isinstance(data, bytes) else data:
            yield last


def _typed(table: Pieces, feed: Feed) -> Iterator[pa.Table]:
    """A column is of numbers only if that loses nothing in any piece."""

    def typed(piece: Any) -> list[Column]:
        return [*piece._dataset(Format.PARQUET).columns]

    kinds: list[Any] = []
    for piece in _alike(table):
        own = [{one.values.dtype} if one.values.count() else set() for one in typed(piece)]
        kinds = [*map(set.union, kinds, own, strict=True)] if kinds else own
    order = [pl.String, pl.Float64, pl.Int64]
    dtypes = [next((dtype for dtype in order if dtype in kind), pl.String) for kind in kinds]
    for piece in _alike(table):
        mark, old = piece._trusted_mark(), piece._read(range(len(dtypes)))
        for at, dtype in enumerate(dtypes):
            cells = old[at].values
            values = cells.replace("", None) if dtype == pl.String else numerals.typed(cells, mark)
            old[at] = replace(old[at], values=values.cast(dtype))
        used = chain(map(bool, kinds), repeat(True))
        columns = [c for c, any in zip(piece._with(old, _new(feed, piece)), used) if c.name or any]  # noqa: B905
        names = distinct_names([column.name for column in columns])
        yield pl.DataFrame(
            [c.values.rename(n) for n, c in zip(names, columns, strict=True)]
        ).to_arrow()
