"""The distinct cells of a column that is read in pieces, and the spellings among them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cumulant.io import numerals
from cumulant.io.table import Table
from cumulant.shards.base import Shards

# A column with more distinct cells than this in one piece, or in all, is not counted in full.
MOST_IN_PIECE, MOST_COUNTED = 10_000, 1_000_000

type Hashes = NDArray[np.uint64]


class Census(NamedTuple):
    """The `count` of each `cell` of a column or, unless it is `complete`, of some.

    Those include an identifier, if a column of whole numbers has one.
    """

    cells: pl.DataFrame
    complete: bool

    def merged(self, other: Census) -> Census:
        if not self.complete and len(self.cells) > MOST_IN_PIECE:
            other = Census(_counted(_an_identifier(other.cells["cell"])), False)
        cells = _summed([self.cells, other.cells])
        return Census(cells, self.complete and other.complete and len(cells) <= MOST_COUNTED)


def of_columns(names: Sequence[str], table: Table) -> tuple[int, dict[str, Census]]:
    """The rows of one piece, and the census of each column."""
    found = {}
    for name in names:
        cells = table.text(name, 2 * MOST_IN_PIECE)
        if complete := cells.n_unique() <= MOST_IN_PIECE:
            cells = table.text(name)
        elif cells.cast(pl.Int64, strict=False).count() > len(cells) / 2:
            cells = pl.concat([cells, _an_identifier(table.text(name))])
        found[name] = Census(_counted(cells), complete)
    return len(table), found


def lookalikes(tables: Shards[Table], name: str) -> pl.DataFrame:
    """The `count` of each `cell` that may be a spelling of another.

    There may be as many cells as rows, so they are compared by hashes, a share at a time.
    """
    count = tables.count or 1
    hands = tables.map(partial(_hashes, name)).dealt(partial(_dealt, count), count, np.hstack)
    if not len(shared := np.concat(hands.gather(_shared))):
        return _counted(pl.Series(dtype=pl.String))
    return _summed(tables.gather(partial(_counted_among, name, shared)))


def _an_identifier(cells: pl.Series) -> pl.Series:
    return cells.filter(cells.str.contains(numerals.IDENTIFIER)).head(1)


def _counted(cells: pl.Series) -> pl.DataFrame:
    frame = cells.drop_nulls().rename("cell").to_frame()
    return frame.group_by("cell", maintain_order=True).agg(count=pl.len().cast(pl.Int64))


def _summed(counts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(counts).group_by("cell", maintain_order=True).sum()


def _outlines(cells: pl.Series) -> Hashes:
    """A hash that all spellings of a label share."""
    plain = cells.str.normalize("NFKC").str.to_lowercase()
    return plain.str.replace_all(r"\.0+\s*$|\s", "").hash().to_numpy()


def _hashes(name: str, table: Table) -> Hashes:
    cells = table.text(name).drop_nulls().unique()
    return np.array([_outlines(cells), cells.hash().to_numpy()])


def _dealt(count: int, hashes: Hashes) -> dict[int, Hashes]:
    places = (hashes[0] % count).astype(np.min_scalar_type(count))
    ends = np.bincount(places, minlength=count).cumsum()
    runs = np.split(np.argsort(places, kind="stable"), ends[:-1])
    return {at: hashes.take(run, axis=1) for at, run in enumerate(runs)}


def _shared(hashes: Hashes) -> Hashes:
    outlines, cells = hashes[:, np.argsort(hashes[0])]
    return np.unique(outlines[1:][(outlines[1:] == outlines[:-1]) & (cells[1:] != cells[:-1])])


def _counted_among(name: str, outlines: Hashes, table: Table) -> pl.DataFrame:
    counts = _counted(table.text(name))
    return counts.filter(np.isin(_outlines(counts["cell"]), outlines))
