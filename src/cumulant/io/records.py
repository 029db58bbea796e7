"""Cut delimited text into records and fields, keeping every character.

`polars.read_csv` drops the quotes and line ends that the output must repeat, and cannot take a
quote inside a bare field (`5" tall`) or a space before an opening quote. Patterns can, and polars
matches them in linear time. Where a file is proved to be a plain grid, the far quicker `read_csv`
cuts it. The few rows at either end are cut by `re`, which starts sooner.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

SEPARATORS = (",", ";", "\t", "|")
LINE_END = r"\r\n|\n|\r"

# The pattern for a grid repeats for each column, and polars limits its size.
_WIDEST_GRID = 1000
_BLOCK_BYTES = 2**18
# polars takes some starts, such as `x^`, for compressed data, and then raises OSError.
_REFUSALS = pl.exceptions.PolarsError, OSError
_QUOTED = r' *"[^"]*(?:""[^"]*)*" *'


def _field(separator: str) -> str:
    return rf"(?:{_QUOTED}|[^{separator}\r\n]*)"


def _record(separator: str) -> str:
    field = _field(separator)
    return f"{field}(?:[{separator}]{field})*(?:{LINE_END}|$)"


def each(content: str, separator: str) -> Iterator[str]:
    """The records of `content`, each with its line end."""
    return filter(None, map(re.Match.group, re.finditer(_record(separator), content)))


def cells(record: str, separator: str) -> list[str]:
    """What the fields of one record say, without their outer spaces.

    >>> cells('5" tall, "a,""b" ,', ",")
    ['5" tall', 'a,"b', '']
    """
    if '"' not in record:
        return [*map(str.strip, record.split(separator))]
    pattern = rf"(?:({_QUOTED})|([^{separator}\r\n]*))[{separator}]"
    return [
        (enclosed.strip(" ")[1:-1].replace('""', '"') or bare).strip()
        for enclosed, bare in re.findall(pattern, record.rstrip("\r\n") + separator)
    ]


def split(content: str, separator: str) -> pl.DataFrame:
    """The records of `content`, as the columns `record` and `end` (the line end after it)."""
    pattern = _record(separator)
    whole = pl.Series("whole", [content]).str.extract_all(pattern).explode(empty_as_null=False)
    record = pl.col("whole").str.strip_chars_end("\r\n")
    end = pl.col("whole").str.strip_prefix(record)
    return whole.to_frame().select(record=record, end=end)


def are_whole(content: bytes, separator: str) -> bool:
    """Whether these lines surely end between two records, and not inside quotes."""
    if b'"' not in content:
        return True
    field = rf'(?:{_QUOTED}| *(?:[^" {separator}\r\n][^{separator}\r\n]*)?)'
    return _holds(content, rf"^(?:{field}[{separator}\r\n])*$")


def leaves_quote_open(content: bytes, place: int, separator: str) -> bool:
    """Whether a field opens a quote before `place` that all of `content` does not close."""
    if b'"' in content[place:].replace(b'""', b""):
        return False
    return _holds(content[:place], rf'(?:^|[{separator}\r\n]) *"(?:[^"]|"")*$')


def _holds(content: bytes, pattern: str) -> bool:
    return bool(pl.Series([content.decode("latin-1")]).str.contains(pattern).item())


class Even(NamedTuple):
    """So many `lines` without quotes, of one width. If `filled`, none of them is an empty row."""

    lines: int
    filled: bool


def even(content: bytes, separator: str, width: int, skip: int) -> Even | None:
    """The lines after `skip`, if the file has no quote and each of them has `width` fields."""
    if b'"' in content or width > 256 or _line_end(content) is None:
        return None
    start, lines, filled = 0, 0, True
    for _ in range(skip):
        start = content.find(b"\n", start) + 1 or len(content)
    while start < len(content):
        stop = content.find(b"\n", start + _BLOCK_BYTES) + 1 or len(content)
        block = np.frombuffer(content, np.uint8, stop - start, start)
        marks = block == ord(separator)
        starts = np.append(0, np.flatnonzero(block[:-1] == ord("\n")) + 1)
        # Counts in one byte are quick. They wrap at 256, which the total would show.
        counts = np.add.reduceat(marks.view(np.uint8), starts, dtype=np.uint8)
        if (counts != width - 1).any() or np.count_nonzero(marks) != len(counts) * (width - 1):
            return None
        # As signed bytes, those outside ASCII are below the space too.
        filled = filled and block[starts].view(np.int8).min() > ord(" ") and not marks[starts].any()
        start, lines = stop, lines + len(starts)
    return Even(lines, filled)


def _line_end(content: bytes) -> str | None:
    """The one that every line has."""
    if b"\r" not in content:
        return "\n"
    block = np.frombuffer(content, np.uint8)
    for start in range(0, len(block), _BLOCK_BYTES):
        run = block[start : start + _BLOCK_BYTES + 1]
        if ((run[:-1] == ord("\r")) != (run[1:] == ord("\n"))).any():
            return None
    return None if content.startswith(b"\n") or content.endswith(b"\r") else "\r\n"


def lines(content: bytes) -> pl.DataFrame | None:
    """What `split` gives if each line is a record, or None if they do not all end alike."""
    if (end := _line_end(content)) is None:
        return None
    try:
        found = pl.read_lines(content, name="record")
    except _REFUSALS:
        return None
    has_end = pl.int_range(pl.len()) < found.height - (not content.endswith(b"\n"))
    return found.with_columns(end=pl.when(has_end).then(pl.lit(end)).otherwise(pl.lit("")))


def grid(content: bytes, separator: str, top: Sequence[str], width: int) -> pl.DataFrame | None:
    """`lines`, if all from the last of `top` on are empty or have `width` fields.

    `top` has the records down to the header. The fields must be quoted as the standard says.
    """
    if width > _WIDEST_GRID or (found := lines(content)) is None:
        return None
    if found["record"].head(len(top)).to_list() != [record.rstrip("\r\n") for record in top]:
        return None
    field = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
    plain = pl.col("record").str.contains(f"^{field}(?:[{separator}]{field}){{{width - 1}}}$")
    others = found.lazy().slice(len(top) - 1).filter(~plain).collect(engine="streaming")
    return found if others.is_empty() or others.select(is_empty(separator).all()).item() else None


def grid_cells(
    content: bytes, separator: str, skip: int, shape: tuple[int, int], positions: Sequence[int]
) -> pl.DataFrame | None:
    """The columns of a grid that starts after `skip` lines, named by their `positions`."""
    schema = dict.fromkeys(map(str, range(shape[1])), pl.String)
    try:
        cells = pl.read_csv(
            content,
            columns=sorted(positions),
            has_header=False,
            separator=separator,
            skip_lines=skip,
            schema=schema,
        )
    except _REFUSALS:  # An empty row can be wider than the grid.
        return None
    return cells if cells.height == shape[0] else None


def fields(record: pl.Expr, separator: str) -> pl.Expr:
    """The list of each record's fields as they are written."""
    simple = f'(?:"[^"{separator}]*"|[^"{separator}]*)'
    # Splitting is far quicker than matching, and right unless quotes hide a separator.
    splits = record.str.contains(f"^{simple}(?:[{separator}]{simple})*$")
    matched = (
        pl.when(~splits)
        .then(record + separator)
        .str.extract_all(f"{_field(separator)}[{separator}]")
        .list.eval(pl.element().str.strip_suffix(separator))
    )
    return pl.coalesce(matched, record.str.split(separator))


def filled(records: pl.DataFrame, separator: str) -> pl.DataFrame:
    return records.filter(~is_empty(separator))


def widths(records: pl.DataFrame, separator: str) -> set[int]:
    """The numbers of fields that occur."""
    return {*records.select(fields(pl.col("record"), separator).list.len().unique()).to_series()}


def unquoted(field: pl.Expr) -> pl.Expr:
    """What a field says, without its quotes."""
    inner = field.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
    inner = inner.str.replace_all('""', '"', literal=True)
    return pl.when(field.str.contains(f"^{_QUOTED}$")).then(inner).otherwise(field)


def separated(record: pl.Expr, old: str, new: str) -> pl.Expr:
    """A record with another separator."""
    return fields(record, old).list.eval(quoted(unquoted(pl.element()), new)).list.join(new)


def is_empty(separator: str) -> pl.Expr:
    """Whether a record holds nothing, as spreadsheets save an empty row."""
    return pl.col("record").str.contains(rf'^(?:[\s\x1a{separator}]|"")*$')


def quoted(field: pl.Expr, separator: str) -> pl.Expr:
    """Text as a field, in quotes where it needs them."""
    enclosed = '"' + field.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(field.str.contains(rf'["\r\n{separator}]')).then(enclosed).otherwise(field)
