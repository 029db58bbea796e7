"""Cut delimited text into records and fields, keeping every character.

`polars.read_csv` drops the quotes and line ends that the output must repeat, and cannot take a
quote inside a bare field (`5" tall`) or a space before an opening quote. Patterns can, and polars
matches them in linear time.
"""

import polars as pl

SEPARATORS = (",", ";", "\t", "|")
LINE_END = r"\r\n|\n|\r"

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


def cell(field: pl.Expr) -> pl.Expr:
    """What a field says, without its quotes and outer spaces."""
    inner = field.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
    unquoted = inner.str.replace_all('""', '"', literal=True)
    quoted = field.str.contains(f"^{_QUOTED}$")
    return pl.when(quoted).then(unquoted).otherwise(field).str.strip_chars()


def cells(records: pl.DataFrame, separator: str) -> pl.Series:
    """The list of each record's cells."""
    written = fields(pl.col("record"), separator)
    return records.select(written.list.eval(cell(pl.element()))).to_series()


def is_empty(separator: str) -> pl.Expr:
    """Whether a record holds nothing, as spreadsheets save an empty row."""
    return pl.col("record").str.contains(rf'^(?:[\s\x1a{separator}]|"")*$')


def quoted(field: pl.Expr, separator: str) -> pl.Expr:
    """Text as a field, in quotes where it needs them."""
    enclosed = '"' + field.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(field.str.contains(rf'["\r\n{separator}]')).then(enclosed).otherwise(field)
