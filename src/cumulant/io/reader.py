"""The one way in which commands read a table."""

from collections.abc import Sequence
from pathlib import Path

from cumulant.errors import InputError
from cumulant.io import files, formats
from cumulant.io.header import Wanted
from cumulant.io.numerals import Mark
from cumulant.io.table import Request, Table


def read_table(
    path: Path,
    wanted: Sequence[Wanted],
    decimal: Mark | None = None,
    everything: bool = False,
    *,
    observations: bool = True,
) -> Table:
    """The table in `path` whose header holds the wanted names, in any of the formats.

    It has those columns alone, or with `everything` all that have a name, in the file's order.
    Among `observations`, a last row that is a total or a footnote is an error.
    """
    path, sheet = files.split_sheet(path)
    data = files.read_bytes(path)
    found = formats.of_content(path, data)
    if sheet is not None and found is not formats.Format.EXCEL:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
    request = Request(path, sheet, wanted, decimal, everything, observations)
    table: Table = found.module.read(request, data)
    return table
