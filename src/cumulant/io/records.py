"""Cut delimited text into records and fields, keeping every character.

`polars.read_csv` drops the quotes and line ends that the output must repeat, and cannot take a
quote inside a bare field (`5" tall`) or a space before an opening quote. Patterns can, and polars
matches them in linear time. Where a file is proved to be a plain grid, the far quicker `read_csv`
cuts it.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

SEPARATORS = (",", ";", "\t", "|")
LINE_END = r"\r\n|\n|\r"

# The pattern for a grid repeats for each column, and polars limits its size.
_WIDEST_GRID = 1000
_BLOCK_BYTES = 2**18
_QUOTED = r' *"(?:[^"]|"")*" *'


def _field(separator: str) -> str:
    return rf"(?:{_QUOTED}|[^{separator}\r\n]*)"


def split(content: str, separator: str) -> pl.DataFrame:
    """The records of `content`, as the columns `record` and `end` (the line end after it)."""
    field = _field(separator)
    pattern = f"{field}(?:[{separator}]{field})*(?:{LINE_END}|$)"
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


def grid(content: bytes, separator: str, top: pl.DataFrame, width: int) -> pl.DataFrame | None:
    """What `split` gives, if all lines from the last of `top` are empty or have `width` fields.

    `top` has the records down to the header. The fields must be quoted as the standard says.
    """
    if width > _WIDEST_GRID:
        return None
    try:
        lines = pl.read_lines(content, name="record")
    except pl.exceptions.PolarsError, OSError:  # It takes some starts, as `x^`, for compression.
        return None
    ended = lines.height - (not content.endswith(b"\n"))
    end = "\r\n" if b"\r" in content else "\n"
    if end == "\r\n" and not content.count(b"\r") == content.count(b"\r\n") == ended:
        return None
    if not top["record"].equals(lines["record"].head(top.height)):
        return None
    if not _are_even(content, separator, width, top.height - 1):
        field = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
        plain = pl.col("record").str.contains(f"^{field}(?:[{separator}]{field}){{{width - 1}}}$")
        others = lines.lazy().slice(top.height - 1).filter(~plain).collect(engine="streaming")
        if not others.select(is_empty(separator).all()).item():
            return None
    has_end = pl.int_range(pl.len()) < ended
    return lines.with_columns(end=pl.when(has_end).then(pl.lit(end)).otherwise(pl.lit("")))


def _are_even(content: bytes, separator: str, width: int, skip: int) -> bool:
    """Whether no field has quotes, and each line after `skip` has `width` of them."""
    if b'"' in content or width > 256:
        return False
    start = 0
    for _ in range(skip):
        start = content.index(b"\n", start) + 1
    while start < len(content):
        stop = content.find(b"\n", start + _BLOCK_BYTES) + 1 or len(content)
        block = np.frombuffer(content, np.uint8, stop - start, start)
        marks, ends = block == ord(separator), np.flatnonzero(block[:-1] == ord("\n"))
        # Counts in one byte are quick. They wrap at 256, which the total would show.
        counts = np.add.reduceat(marks.view(np.uint8), np.append(0, ends + 1), dtype=np.uint8)
        if (counts != width - 1).any() or np.count_nonzero(marks) != len(counts) * (width - 1):
            return False
        start = stop
    return True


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
    except pl.exceptions.PolarsError:  # An empty row can be wider than the grid.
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


def cells(records: pl.DataFrame, separator: str) -> pl.Series:
    """The list of each record's cells, without their outer spaces."""
    written = fields(pl.col("record"), separator)
    return records.select(written.list.eval(unquoted(pl.element()).str.strip_chars())).to_series()


def is_empty(separator: str) -> pl.Expr:
    """Whether a record holds nothing, as spreadsheets save an empty row."""
    return pl.col("record").str.contains(rf'^(?:[\s\x1a{separator}]|"")*$')


def quoted(field: pl.Expr, separator: str) -> pl.Expr:
    """Text as a field, in quotes where it needs them."""
    enclosed = '"' + field.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(field.str.contains(rf'["\r\n{separator}]')).then(enclosed).otherwise(field)
