"""Large CSV and Parquet files, cut into pieces that can each be read on its own, anywhere."""

import codecs
import glob
import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from cumulant.errors import InputError
from cumulant.io import files, formats
from cumulant.io.formats import Format
from cumulant.io.spool import Spools
lazy from cumulant.io import delimited, records
lazy from cumulant.io.parquet import Parquet
lazy from cumulant.io.table import Request, Table

# How far to look for the end of the record that a piece ends in.
MOST_RECORD_BYTES = 2**20
_LINE_END = re.compile(rb"\r\n|\n|\r(?=[^\n])")

type Piece = TextPiece | ParquetPiece


def paths_of(pattern: Path) -> list[Path]:
    """The file, or the files that fit a pattern, or the Parquet files in a folder: 2 before 10."""
    if pattern.is_dir():
        found = [path for path in pattern.glob("*.parquet") if path.name[0] not in "._"]
        if not found:
            raise InputError(f"cannot read {pattern}: it is a folder with no .parquet file in it")
    elif files.split_sheet(pattern)[0].exists() or not glob.has_magic(str(pattern)):
        return [pattern]
    elif not (found := [*map(Path, glob.glob(str(pattern), recursive=True))]):  # noqa: PTH207
        raise InputError(f"no file fits the pattern {pattern}")

    def key(path: Path) -> list[Any]:
        parts = re.split(r"([0-9]+)", str(path))
        return [int(part) if at % 2 else part for at, part in enumerate(parts)]

    return sorted(found, key=key)


def format_of(paths: Sequence[Path]) -> Format | None:
    """That of all the files, or None for one file that can only be read whole."""
    kinds: set[Format | None] = set()
    for path in paths:
        if not path.is_file():
            kinds.add(None)
            continue
        with _opened(path) as file:
            found = formats.of_content(path, start := file.read(1024))
        narrow = found is Format.TEXT and b"\0" not in start  # unlike UTF-16
        kinds.add(found if narrow or found is Format.PARQUET else None)
    if len(paths) > 1 and (None in kinds or len(kinds) > 1):
        raise InputError(
            f"{paths[0]} and the files after it must be all Parquet, or all CSV and not in UTF-16"
        )
    return kinds.pop()


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _stamp(path: Path) -> int:
    with _opened(path):
        return path.stat().st_size


def _require_same(path: Path, stamp: int) -> None:
    if _stamp(path) != stamp:
        raise InputError(f"{path} has changed since it was first read")


class TextPiece(NamedTuple):
    """The records from byte `start` to `stop`, after the `top` of the file down to its header."""

    path: Path
    absolute: Path
    stamp: int
    top: bytes
    start: int
    stop: int
    part: delimited.Part
    last: bool
    """Whether it has the last row of the file that is not empty."""

    def table(self, request: Request) -> Table:
        _require_same(self.absolute, self.stamp)
        with _opened(self.absolute) as file:
            file.seek(self.start)
            data = self.top + file.read(self.stop - self.start)
        last = request.observations and self.last
        return delimited.Delimited(
            request._replace(path=self.path, observations=last), data, self.part, self._earlier
        )

    def _earlier(self, words: str) -> bool:
        spelled = words.encode(self.part.encoding.removesuffix("-sig"), "replace")
        with (
            _opened(self.absolute) as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            return content.find(spelled, len(self.top), self.start) >= 0


def text_start(path: Path) -> bytes:
    """Whole lines from the start of a file, enough to hold its header."""
    with _opened(path) as file:
        start = file.read(MOST_RECORD_BYTES)
    whole = max(start.rfind(b"\n"), start.rfind(b"\r")) + 1
    return start[:whole] if len(start) == MOST_RECORD_BYTES and whole else start


def text_pieces(request: Request, size: int) -> list[TextPiece]:
    """Pieces of about `size` bytes, from one pass over the file."""
    path, stamp = request.path, _stamp(request.path)
    start = text_start(path)
    part, lines = delimited.part_of(request, start)
    mark = len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8)
    top = b"".join(start.splitlines(keepends=True)[:lines])
    spans, place, skipped, sure = [], len(top), 0, not start.isascii()
    last, blank = 0, f' \t\r\n\x1a"{part.separator}'.encode()
    with _opened(path) as file:
        while place < stamp:
            file.seek(place)
            if (block := _whole_records(file, size, part.separator)) is None:
                raise InputError(
                    f"{path} has a row of over {MOST_RECORD_BYTES:,} bytes, or a quote that is not "
                    f"closed, after line {lines + skipped:,}. Mend it, or raise `cm.memory` so "
                    "that the file is read whole"
                )
            if not sure and (sure := not block.isascii()):
                part = part._replace(encoding=files.as_utf8(path, block)[1])
            if part.padded:
                rows = records.split(block.decode(errors="replace"), part.separator)
                if records.widths(records.filled(rows, part.separator), part.separator) - {
                    part.padded
                }:
                    part = part._replace(padded=0)
            last = place if block.lstrip(blank) else last
            spans.append((place, place + len(block), skipped))
            place += len(block)
            skipped += block.count(b"\n") or block.count(b"\r")
    return [
        TextPiece(
            path, path.absolute(), stamp, top[mark:], a, b, part._replace(skipped=lines), a == last
        )
        for a, b, lines in spans
    ]


def _whole_records(file: IO[bytes], size: int, separator: str) -> bytes | None:
    """The next bytes, to the first end of a record after `size`, or None if that is too far."""
    data = file.read(size) + file.readline(MOST_RECORD_BYTES)
    if (end := _LINE_END.search(data, size)) and records.are_whole(data[: end.end()], separator):
        return data[: end.end()]
    data += file.read(MOST_RECORD_BYTES)
    is_last = not file.read(1)
    if (end := _LINE_END.search(data, size)) is None:
        return data if is_last else None
    if not is_last and records.leaves_quote_open(data, end.end(), separator):
        return None
    # Bytes as they are, since quotes, separators and line ends are the same in every encoding.
    found = records.split(data.decode("latin-1"), separator)
    ends = (found["record"].str.len_chars() + found["end"].str.len_chars()).cum_sum()
    return data[: ends.filter(ends >= end.end())[0]]


class _Slice(NamedTuple):
    """The `rows` of a large row `group`, which is cut every `step` rows."""

    spools: Spools
    group: int
    step: int
    rows: range


class ParquetPiece(NamedTuple):
    """The `rows` of a file, which are its row `groups`, or else part of a large one."""

    path: Path
    absolute: Path
    stamp: int
    groups: range | _Slice
    rows: range

    def arrow(self, columns: Sequence[str] | None, coded: bool = True) -> pa.Table:
        """The columns, with any text as codes if they are to be `coded`."""
        _require_same(self.absolute, self.stamp)
        with _parquet(self.path):
            schema = pq.read_schema(self.absolute)
            if lacking := [name for name in columns or () if name not in schema.names]:
                raise InputError(f"{self.path} has no column {lacking[0]!r}")
            if isinstance(self.groups, _Slice):
                spools, group, step, rows = self.groups
                return spools.read(self.absolute, group, step, columns, rows)
            texts = pa.string(), pa.large_string(), pa.string_view()
            words = [field.name for field in schema if coded and field.type in texts]
            with pq.ParquetFile(self.absolute, read_dictionary=words) as file:
                return file.read_row_groups(self.groups, columns, use_threads=False)

    def table(self, request: Request) -> Table:
        return Parquet(request._replace(path=self.path), self)


def parquet_names(path: Path) -> list[str]:
    with _parquet(path):
        schema = pq.read_schema(path)
    return [name for name in schema.names if not name.startswith("__index_level_")]


def parquet_pieces(path: Path, rows: int) -> list[ParquetPiece]:
    """Pieces of about so many `rows`. A row group is cut only if it is several times that."""
    with _parquet(path):
        metadata = pq.read_metadata(path)
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    spans: list[tuple[range | _Slice, range]] = []
    end, spools = 0, Spools()
    for group, size in enumerate(sizes):
        start, end = end, end + size
        if size > 8 * rows:
            for at in range(0, size, rows):
                own = _Slice(spools, group, rows, range(size)[at : at + rows])
                spans.append((own, range(start, end)[at : at + rows]))
        elif spans and isinstance((last := spans[-1])[0], range) and len(last[1]) + size <= rows:
            spans[-1] = range(last[0].start, group + 1), range(last[1].start, end)
        else:
            spans.append((range(group, group + 1), range(start, end)))
    stamp = _stamp(path)
    return [ParquetPiece(path, path.absolute(), stamp, *span) for span in spans if span[1]]


@contextmanager
def _parquet(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError):
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path} as Parquet: {cause}") from None
