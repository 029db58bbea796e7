"""One or many CSV or Parquet files as a table whose columns are read a piece at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from operator import or_
from pathlib import Path
from typing import Any, override

import numpy as np
import polars as pl

from cumulant.errors import InputError
from cumulant.io import pieces, streams
from cumulant.io.dataset import Column
from cumulant.io.formats import Format
from cumulant.io.header import Wanted
from cumulant.io.numerals import Evidence, Mark
from cumulant.io.pieces import Piece
from cumulant.io.reader import read_table
from cumulant.io.table import NoRows, Recipe, Request, Table, by_count, coded, label_rows
from cumulant.shards import census
from cumulant.shards.base import Numbering, Shards, added
from cumulant.shards.budget import budget, shard_bytes
from cumulant.shards.local import Local
from cumulant.shards.placing import from_loaders, has_scheduler
from cumulant.shards.rowsets import Rowset, rows_in
from cumulant.storage.atomic import write_atomically
lazy from cumulant.shards import rewriting
lazy from cumulant.shards.sources import settled

# Reading text whole takes this many times its size, and Parquet so many bytes a cell.
_TEXT_GROWTH, _CELL_BYTES = 6, 24


def open_table(
    path: Path, wanted: Sequence[Wanted], decimal: Mark | None = None, everything: bool = False
) -> Table:
    """`read_table`, which reads in pieces what is too large, or is in several files."""
    paths = pieces.paths_of(path)
    request = Request(paths[0], None, wanted, decimal, everything, True)
    alone = len(paths) == 1 and not has_scheduler()
    if (found := pieces.format_of(paths)) is Format.PARQUET:
        whole = alone and _fits(paths[0])
    else:
        whole = found is None or (alone and paths[0].stat().st_size * _TEXT_GROWTH <= budget())
    if found is None and has_scheduler():
        raise InputError(f"a cluster reads only CSV and Parquet files, and {path} is neither")
    if whole:
        return read_table(paths[0], wanted, decimal, everything)
    if found is Format.PARQUET:
        rows = max(shard_bytes() // (8 * len(pieces.parquet_names(paths[0]))), 1)
        cut: list[Piece] = [one for own in paths for one in pieces.parquet_pieces(own, rows)]
    else:
        each = (request._replace(path=own) for own in paths)
        cut = [one for own in each for one in pieces.text_pieces(own, shard_bytes())]
    return Pieces(path, request, cut)


def _fits(path: Path) -> bool:
    """Whether a Parquet file can be read whole, found without importing pyarrow."""
    with suppress(pl.exceptions.PolarsError, OSError):
        frame = pl.scan_parquet(path, glob=False)
        cells: int = frame.select(pl.len()).collect().item() * len(frame.collect_schema())
        return cells * _CELL_BYTES <= budget()
    return False


class Pieces(Table):
    """The columns that it holds are those of the first piece, and serve only for their names."""

    def __init__(self, path: Path, request: Request, cut: Sequence[Piece]) -> None:
        self.cut = cut
        first = next(filter(None, (_table(request, piece) for piece in cut)), None)
        if first is None:
            raise NoRows(f"{path} has no rows below its header")
        vars(self).update(_header=first._header, _decimal=request.decimal, names=first.names)
        self._columns = {name: Column(name, pl.Series()) for name in first.columns}
        self.path = path
        self._numeric = set[str]()
        self._stored_as_numbers = {
            name
            for name, column in first._columns.items()
            if column.values.dtype.is_numeric() and len(self.paths) == 1
        }
        # Later files may have the same columns in another order, or have more.
        wanted = [Wanted(name) for name in first.columns]
        self._loaders = [
            partial(_table, request._replace(wanted=wanted, everything=False), piece)
            for piece in cut
        ]
        if isinstance(cut[0], pieces.TextPiece):
            self._numbering = from_loaders(self._loaders).numbered(len).numbering
        else:
            self._numbering = Numbering(lambda: [len(piece.rows) for piece in cut])  # type: ignore[union-attr]

    @property
    @override
    def paths(self) -> list[Path]:
        return [*dict.fromkeys(piece.path for piece in self.cut)]

    @override
    def __len__(self) -> int:
        return self._numbering.starts[-1]

    @override
    def place(self, row: int) -> str:
        starts = self._numbering.starts
        at = int(np.searchsorted(starts, row, "right")) - 1
        return str(self._loaders[at]().place(row - starts[at]))  # type: ignore[union-attr]

    @override
    def _read(self, positions: Sequence[int]) -> list[Column]:
        raise NotImplementedError("a piece is read by its own table")

    def tables(self) -> Shards[Table]:
        shards = from_loaders(self._loaders)
        shards.numbering = self._numbering
        return shards

    @cached_property
    def _census(self) -> dict[str, census.Census]:
        lengths, whole = [], dict[str, census.Census]()
        for found in self.tables().map(partial(census.of_columns, self.columns)).values():
            lengths.append(found[0] if found else 0)
            for name, more in found[1].items() if found else ():
                whole[name] = whole[name].merged(more) if name in whole else more
        vars(self._numbering)["lengths"] = lengths
        return whole

    def _meanings(self, name: str, like: Collection[str]) -> tuple[pl.Series, pl.Series]:
        cells = self._census[self.column(name)].cells
        return cells["cell"], self.meanings(name, cells["cell"], cells["count"].to_list, like)

    @override
    def distinct(self, name: str, like: Collection[str] = ()) -> pl.Series:
        levels = self._meanings(name, like)[1]
        return levels.drop_nulls().unique(maintain_order=True).cast(pl.String)

    @override
    def telling(self, name: str) -> pl.Series:
        return self.distinct(name)

    @override
    def commonest(self, name: str) -> dict[str, int]:
        labels = self.tables().map(self.later_factor(name))
        return by_count(pl.concat(labels.beside(self._numbering.starts[:-1]).gather(_label_rows)))

    @override
    def later(self, recipe: Callable[..., Any], *others: Any) -> Recipe:
        return partial(_made, recipe, others)

    @override
    def later_from_numbers(self, name: str, recipe: Recipe) -> Recipe:
        self._numeric.add(self.column(name))
        return self.later(recipe)

    def _evidence(self) -> dict[Path, dict[str, Evidence]]:
        """What each file says of the decimal marks of those columns that leave any doubt."""
        names = self._numeric - self._stored_as_numbers
        if names and (doubtful := self.tables().fold(partial(_doubtful, names), or_)):
            return self.tables().fold(partial(_own_evidence, doubtful), added)
        return {}

    @override
    def later_factor(self, name: str, like: Collection[str] = (), *, exact: bool = False) -> Recipe:
        if exact:
            return partial(_own_factor, name, like, {})
        if self._census[self.column(name)].complete:
            return partial(_recoded, name, *self._meanings(name, like))
        cells, counts = census.lookalikes(self.tables(), name)
        old, new = (
            self.meanings(name, cells, counts.to_list, like, exact=apart) for apart in (True, False)
        )
        renamed = {a: b for a, b in zip(old, new, strict=True) if a != b}
        return partial(_own_factor, name, like, renamed)

    @override
    def frame(self, columns: Mapping[str, Any]) -> Any:
        shards = self.tables().map(partial(_frame, columns, self._evidence())).kept()
        if "lengths" not in vars(self._numbering):
            self._numbering = shards.numbered(rows_in).numbering
        found = settled(shards)
        return found.table if isinstance(found, Rowset) else found

    @override
    def check_output(self, path: Path, *arguments: Any, **options: Any) -> None:
        streams.streamed_format(path)
        super().check_output(path, *arguments, **options)

    @override
    def write(self, path: Path, columns: Mapping[str, Any]) -> Sequence[str]:
        write_atomically(path, rewriting.with_columns(self, path, rewriting.Feed(columns)))
        return []

    def here(self) -> Iterator[tuple[Piece, Table]]:
        """Each piece that has rows, read on this machine."""
        pairs = zip(self.cut, Local[Table](self._loaders).values(), strict=True)
        return ((piece, table) for piece, table in pairs if table is not None)


def _table(request: Request, piece: Piece) -> Table | None:
    with suppress(NoRows):
        return piece.table(request)
    return None


def _label_rows(pair: tuple[pl.Series, int]) -> pl.DataFrame:
    return label_rows(*pair)


def _made(recipe: Callable[..., Any], others: Sequence[Recipe], table: Table) -> Any:
    return recipe(table, *(other(table) for other in others))


def _recoded(name: str, found: pl.Series, levels: pl.Series, table: Table) -> pl.Series:
    cells = table.text(name)
    if (codes := coded(cells, found)).null_count() > cells.null_count():
        raise InputError(f"{table.path} has changed since it was first read")
    return levels.gather(codes)


def _own_factor(name: str, like: Collection[str], renamed: dict[str, str], table: Table) -> Any:
    labels = table.factor(name, like, exact=True).cast(pl.String)
    return labels.replace(renamed) if renamed else labels


def _doubtful(names: Collection[str], table: Table) -> set[str]:
    return {name for name in names if not table.is_plain(table.column(name))}


def _own_evidence(names: Collection[str], table: Table) -> dict[Path, dict[str, Evidence]]:
    return {table.path: {table.column(name): table.own_evidence(name) for name in names}}


def _frame(
    columns: Mapping[str, Recipe], evidence: Mapping[Path, Mapping[str, Evidence]], table: Table
) -> Rowset:
    table.evidence = evidence.get(table.path, {})
    made: dict[str, Any] = {}
    try:
        for name, recipe in columns.items():
            made[name] = recipe(table)
    except InputError as error:
        vars(error)["rank"] = len(made)
        raise
    return Rowset(pl.DataFrame(made))
