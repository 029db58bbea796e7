"""The XML of a sheet in an `.xlsx` file: how far its cells reach, and new cells among them.

Libraries that load and save a workbook drop its charts, its pictures or the values of its formulas,
so every other byte of its parts is left alone.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from cumulant.errors import InputError

_WORKBOOK = "xl/workbook.xml"
_PLAIN = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_ROW = re.compile(r"<(\w+:|)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<(\w+:|)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_REFERENCE = re.compile(r"""\sr\s*=\s*["']([A-Z]*)(\d+)["']""")
_SPANS = re.compile(r"""\sspans\s*=\s*["'][^"']*["']""")
_FORMULA = re.compile(r"<(?:\w+:)?f\b")
_DIMENSION = re.compile(r'(<(?:\w+:)?dimension ref="[A-Z]+\d+:)([A-Z]+)')
_CORNER = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>\s*<[^/]')
_BLOCK_BYTES = 2**20
# Characters that XML cannot hold, and text that looks like Excel's escape for them.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")


def is_plain_workbook(data: bytes) -> bool:
    """Whether `data` is an `.xlsx` file, as opposed to `.xls`, `.xlsm`, `.xlsb` or `.ods`."""
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {_WORKBOOK, "[Content_Types].xml"}
        return parts <= {*archive.namelist()} and _PLAIN in archive.read("[Content_Types].xml")


class Extent(NamedTuple):
    """About so many cells are `filled`, and reach from A1 over so many `rows` and `columns`."""

    rows: int
    columns: int
    filled: int

    @property
    def corner(self) -> str:
        return f"{_letters(self.columns - 1)}{self.rows}"


def extent_beyond(data: bytes, sheet: str, cells: int) -> Extent | None:
    """That of a sheet which spans more than so many `cells`, found without holding them.

    None is also for a file that is no `.xlsx` or is damaged, which its reader will judge.
    """
    with (
        suppress(zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, StopIteration),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
        archive.open(_part(archive, sheet)) as file,
    ):
        # What a sheet declares includes cells that only have a style, so it is an upper bound.
        declared = _CORNER.search(block := file.read(2**12))
        if declared and (_index(declared[1].decode()) + 1) * int(declared[2]) <= cells:
            return None
        letters, rows, filled = set[bytes](), 0, 0
        while block:
            if found := _FILLED.findall(block):
                letters.update(cell[0] for cell in found)
                rows, filled = max(rows, int(found[-1][1])), filled + len(found)
            # Blocks overlap, as one may end inside a cell.
            block = (more := file.read(_BLOCK_BYTES)) and block[-200:] + more
        columns = max((_index(one.decode()) + 1 for one in letters), default=0)
        return Extent(rows, columns, filled) if rows * columns > cells else None
    return None


def with_cells(
    path: Path, data: bytes, sheet: str, columns: Mapping[int, Mapping[int, object]]
) -> bytes:
    """The workbook with `columns[column][row]`, counted from 0, in rows that `sheet` has."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        part = _part(old, sheet)
        for entry in old.infolist():
            content = old.read(entry)
            if entry.filename == part:
                content = _changed(path, content.decode(), columns).encode()
            new.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    """The name of the sheet's file in the archive."""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    attributes = next(one.attrib for one in sheets if one.get("name") == sheet)
    key = next(value for name, value in attributes.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _changed(path: Path, xml: str, columns: Mapping[int, Mapping[int, object]]) -> str:
    row = -1

    def changed_row(match: re.Match[str]) -> str:
        nonlocal row
        prefix, attributes, body = match.groups("")
        # A row or a cell without a reference follows the one before it.
        row = int(found[2]) - 1 if (found := _REFERENCE.search(attributes)) else row + 1
        new = {place: cells[row] for place, cells in columns.items() if row in cells}
        if not new:
            return match[0]
        written, place, end = {}, -1, 0
        for cell in _CELL.finditer(body):
            place = _index(found[1]) if (found := _REFERENCE.search(cell[2])) else place + 1
            written[place], end = cell[0], cell.end()
            if place in new and _FORMULA.search(cell[0]):
                raise InputError(
                    f"cell {_letters(place)}{row + 1} of {path} holds a formula, which other cells "
                    "may share. Choose another --name for the new column."
                )
        for place, value in new.items():
            written[place] = _cell(prefix, f"{_letters(place)}{row + 1}", value)
        cells = "".join(written[place] for place in sorted(written))
        return f"<{prefix}row{_SPANS.sub('', attributes)}>{cells}{body[end:]}</{prefix}row>"

    def widened(match: re.Match[str]) -> str:
        return match[1] + _letters(max(_index(match[2]), *columns))

    xml = re.sub(r'(dimension ref=")([A-Z]+\d+)"', r'\1\2:\2"', xml, count=1)
    return _ROW.sub(changed_row, _DIMENSION.sub(widened, xml, count=1))


def _cell(prefix: str, reference: str, value: object) -> str:
    start, end = f'<{prefix}c r="{reference}"', f"</{prefix}c>"
    if value is None:
        return f"{start}/>"
    if not isinstance(value, str):
        return f"{start}><{prefix}v>{value!r}</{prefix}v>{end}"
    words = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", escape(value, quote=False))
    inline = f'<{prefix}is><{prefix}t xml:space="preserve">{words}</{prefix}t></{prefix}is>'
    return f'{start} t="inlineStr">{inline}{end}'


def _letters(index: int) -> str:
    """
    >>> [_letters(index) for index in (0, 25, 26, 16_383)]
    ['A', 'Z', 'AA', 'XFD']
    """
    before, last = divmod(index, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)


def _index(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
