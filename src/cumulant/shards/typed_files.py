"""A file of text or a workbook as shards for a library call, which gives no column a type."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from cumulant.io import delimited, numerals, pieces
from cumulant.io.formats import Format
from cumulant.io.header import Wanted
from cumulant.io.reader import read_table
from cumulant.io.table import Request, Table
from cumulant.shards.base import Shards
from cumulant.shards.files import open_table
from cumulant.shards.local import Local
from cumulant.shards.rowsets import Rowset, rows_in
lazy from cumulant.shards.sources import Columns

# Up to this many distinct values, a word among numbers is a level like them, and not a slip.
_FEW = 20


def shards_of(path: Path, first: Path, found: Format | None, columns: Columns) -> Shards[Rowset]:
    wanted = _wanted(first, found, columns)
    table = open_table(path, wanted, everything=columns.everything or not wanted)
    spelled = _spelled(table, columns)
    frame = table.frame({name: _typed(table, own) for name, own in spelled.items()})
    return frame if isinstance(frame, Shards) else Local([partial(Rowset, frame)]).numbered(rows_in)


def first_rows(first: Path, found: Format | None, columns: Columns) -> pl.DataFrame:
    """Some rows, as numbers where most cells are. No cell is an error, as it may not be needed."""
    wanted = _wanted(first, found, columns)
    if found is Format.TEXT:
        request = Request(first, None, wanted, None, True, False)
        table: Table = delimited.first_rows(request, pieces.text_start(first), _FEW)
    else:
        table = read_table(first, wanted, everything=True)
    heads = {name: table.text(own, _FEW) for name, own in _spelled(table, columns).items()}
    return pl.DataFrame({name: _roughly_typed(cells) for name, cells in heads.items()})


def _roughly_typed(cells: pl.Series) -> pl.Series:
    is_numeric = numerals.share_in(cells.drop_nulls()) >= 0.5
    return cells.cast(pl.Float64, strict=False) if is_numeric else cells


def _names(columns: Columns) -> list[str]:
    return [name for name in columns.candidates if isinstance(name, str) and name]


def _wanted(first: Path, found: Format | None, columns: Columns) -> list[Wanted]:
    names, held = _names(columns), list[str]()
    if found is not Format.TEXT:
        return [Wanted(name, optional=True) for name in names]
    # The header is the row that has most of the names.
    for row in delimited.rows_in(first, pieces.text_start(first)):
        held = max(held, [name for name in names if row.positions(name)], key=len)
        if held == names:
            break
    return [Wanted(name) for name in held]


def _spelled(table: Table, columns: Columns) -> dict[str, str]:
    """The file's name for each column. The caller's may differ from it in letter case."""
    asked = {table.column(name): name for name in _names(columns) if table.has_column(name)}
    spelled = {asked.get(cell, cell): cell for cell in table.header if cell}
    return {name: spelled[name] for name in map(str, columns.among([*spelled]))}


def _typed(table: Table, name: str) -> Any:
    cells = table.telling(name)
    if len(cells) and cells.str.to_lowercase().is_in(["true", "false"]).all():
        return table.later(partial(_truth, name))
    cells = cells.filter(~numerals.says_missing(cells))
    share = numerals.share_in(cells) if len(cells) else 1
    if cells.str.contains(numerals.IDENTIFIER).any() or share < (1 if len(cells) <= _FEW else 0.5):
        return table.later(_in_order, table.later_factor(name))
    return table.later_from_numbers(name, partial(_numbers, name))


def _in_order(table: Table, own: pl.Series) -> pl.Series:
    """The levels of text are in sorted order, as they are where its type lists none."""
    if not isinstance(own.dtype, pl.Enum):
        return own
    names = own.dtype.categories
    return names.cast(pl.Enum(names.sort())).gather(own.to_physical())


def _truth(name: str, table: Table) -> pl.Series:
    return table.labels(name).str.to_lowercase() == "true"


def _numbers(name: str, table: Table) -> pl.Series:
    if not table.is_coded(name):
        with suppress(pl.exceptions.InvalidOperationError):
            table.text(name, _FEW).cast(pl.Int64)  # which spares most other columns a pass
            return table.text(name).cast(pl.Int64)
    return pl.Series(table.numbers(name, gaps=True))
