"""The one way in which commands read a table."""

from collections.abc import Sequence
from pathlib import Path

from cumulant.io.delimited import Delimited
from cumulant.io.header import Wanted
from cumulant.io.numerals import Mark
from cumulant.io.table import Table


def read_table(
    path: Path, wanted: Sequence[Wanted], decimal: Mark | None = None, everything: bool = False
) -> Table:
    """The table in `path` whose header holds the wanted names.

    It has those columns alone, or with `everything` all that have a name, in the file's order.
    """
    return Delimited(path, wanted, decimal, everything)
