"""Find the header of a table from the names that it must hold."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path

from cumulant import text
from cumulant.errors import InputError

SEARCHED_ROWS = 200


@dataclass(frozen=True)
class Wanted:
    """A column that a command needs. `origin` says who asked for it, such as `--column`.

    A `crossable` name `a:b` stands for the columns `a` and `b`, unless one column has that name.
    A `listed` name `a,b` does the same. A `pattern` such as `rep*` stands for all columns that fit
    it. A file need not have an `optional` column.
    """

    name: str
    origin: str = ""
    crossable: bool = False
    listed: bool = False
    pattern: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Row[Layout]:
    """A row that may be the header, under one `layout` of the file, such as a separator."""

    cells: Sequence[str]
    index: int
    layout: Layout

    @cached_property
    def width(self) -> int:
        """The number of cells up to the last that is not empty."""
        return max((place + 1 for place, cell in enumerate(self.cells) if cell), default=0)

    @property
    def span(self) -> int:
        """The number of columns that it could head: a lone cell is a title, however padded."""
        return len(self.cells) if self.width > 1 else 1

    def positions(self, name: str) -> list[int]:
        """Where `name` stands: as it is spelled, or else apart from letter case and spacing."""
        alike = self._places.get(_fold(name), [])
        return [place for place in alike if self.cells[place] == name] or alike

    def parts(self, wanted: Wanted) -> list[str]:
        """The names of the single columns that `wanted` stands for."""
        if self.positions(wanted.name):
            return [wanted.name]
        if wanted.crossable or wanted.listed:
            return [part.strip() for part in wanted.name.split("," if wanted.listed else ":")]
        if wanted.pattern:
            fitting = [cell for cell in self.cells if fnmatchcase(_fold(cell), _fold(wanted.name))]
            return fitting or [wanted.name]
        return [wanted.name]

    def lacks(self, wanted: Iterable[Wanted]) -> list[Wanted]:
        """The wanted columns that this row does not name."""
        return [
            Wanted(part, one.origin)
            for one in wanted
            for part in self.parts(one)
            if not (one.optional or (part and self.positions(part)))
        ]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, cell in enumerate(self.cells):
            places.setdefault(_fold(cell), []).append(place)
        return places


def find_header[Layout](
    path: Path, rows: Iterable[Row[Layout]], wanted: Sequence[Wanted]
) -> Row[Layout]:
    """The first of `rows` that holds all the wanted names and is not a title."""
    filled = sorted((row for row in rows if any(row.cells)), key=lambda row: row.index)
    # A title can hold the names too ("Rainfall, inches"), but is narrower than the table.
    complete, widest = list[Row[Layout]](), 0
    for row in filled:
        if not (complete and len(row.cells) <= complete[0].span) and not row.lacks(wanted):
            widest = max(widest, row.width)
            complete = [one for one in (*complete, row) if one.span >= widest]
    if complete:
        return complete[0]
    limit = f"The header must be among the first {SEARCHED_ROWS} rows."
    if not filled:
        raise InputError(f"{path} is empty, or starts with empty rows. {limit}")
    nearest = min(filled, key=lambda row: (len(row.lacks(wanted)), -_words(row)))
    missing = nearest.lacks(wanted)[0]
    origin = f", which {missing.origin} names" if missing.origin else ""
    hint = text.suggestion(missing.name, filter(None, nearest.cells))
    if filled[-1].index == SEARCHED_ROWS - 1 and not hint.endswith("?"):
        hint += f" {limit}"
    raise InputError(f"{path} has no column {missing.name!r}{origin}. {hint}")


def _words[Layout](row: Row[Layout]) -> int:
    return sum(cell[:1].isalpha() for cell in row.cells)


@lru_cache(maxsize=2**12)
def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
