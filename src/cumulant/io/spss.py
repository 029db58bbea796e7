"""SPSS system files, `.sav` and `.zsav`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, override

import polars as pl
import pyreadstat

from cumulant.errors import InputError
from cumulant.io import labelled
from cumulant.io.dataset import Code, Column, Dataset, Written
from cumulant.io.formats import Format
from cumulant.io.table import Request

MOST_TEXT_BYTES = 32_767
_NAME = re.compile(r"(?!(?i:all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with)$)[^\W\d_][\w.@#$]*")


class Spss(labelled.Labelled):
    """Codes for missing values are ordinary values, which the file lists."""

    format, program, day = Format.SPSS, "SPSS", 86_400

    def __init__(self, request: Request, data: bytes) -> None:
        super().__init__(request, data, pyreadstat.read_sav)

    @override
    def _column(self, name: str, cells: list[Any], metadata: Any) -> Column:
        values = labelled.series(cells, metadata.readstat_variable_types[name])
        if values.dtype.is_temporal():
            return Column(name, values)
        missing = [(span["lo"], span["hi"]) for span in metadata.missing_ranges.get(name, ())]
        labels = metadata.variable_value_labels.get(name, {})
        return Column(name, values, value_labels=labels, missing=missing)

    @override
    def _kept(self, columns: Sequence[Column], metadata: Any) -> Dataset:
        formats, measures = metadata.original_variable_types, metadata.variable_measure
        details = {
            "file_label": metadata.file_label or "",
            "note": metadata.notes or None,
            "variable_display_width": metadata.variable_display_width,
            "variable_measure": {
                name: kind for name, kind in measures.items() if kind != "undetermined"
            },
            "variable_format": formats,
            "sets": [*metadata.mr_sets],
        }
        return Dataset([_full_width(one, formats[one.name] or "") for one in columns], details)


read = Spss


def write(dataset: Dataset, path: Path) -> Written:
    """An SPSS file in UTF-8."""
    columns = [_with_codes(labelled.storable(column)) for column in dataset.columns]
    columns, notes = labelled.renamed(columns, lambda name: bool(_NAME.fullmatch(name)), 64, True)
    details = dict(dataset.details)
    if sets := details.pop("sets", None):
        notes.append(f"{path} lacks the definitions of {len(sets)} multiple-response sets.")
    formats = dict(details.pop("variable_format", {}))
    for column in columns:
        is_text = column.values.dtype == pl.String
        if is_text and (column.values.str.len_bytes() > MOST_TEXT_BYTES).any():
            raise InputError(
                f"column {column.name!r} has text longer than SPSS's {MOST_TEXT_BYTES:,} bytes"
            )
        if is_text or (formats.get(column.name) or "A").rstrip("0123456789") in ("A", "AHEX"):
            formats[column.name] = _number_format(column.values)
    missing = {
        column.name: [{"lo": low, "hi": high} for low, high in column.missing]
        for column in columns
        if column.missing
    }
    formats = {name: shown for name, shown in formats.items() if shown}
    zipped = path.suffix.lower() == ".zsav"
    details |= {"compress": zipped, "row_compress": not zipped, "variable_format": formats}
    data = labelled.saved(pyreadstat.write_sav, path, columns, missing_ranges=missing, **details)
    return Written(data, notes)


def _number_format(values: pl.Series) -> str | None:
    """A format that shows all digits of whole numbers, and enough of a weight."""
    if not values.dtype.is_numeric():
        return None
    width = min(_digits(values) + 1, 30)
    return f"F{width}.0" if (values % 1 == 0).all() else f"F{width + 7}.6"


def _digits(values: pl.Series) -> int:
    """The most digits that any value has before its decimal point."""
    largest: Any = values.cast(pl.Float64).abs().max()
    return len(f"{largest or 0:.0f}")


def _full_width(column: Column, declared: str) -> Column:
    """Text that keeps its declared width, without which SPSS will not stack two files."""
    if not (width := re.fullmatch(r"A(\d+)", declared)):
        return column
    first = column.values[0]
    padded = first + " " * (int(width[1]) - len(first.encode()))
    return replace(column, values=column.values.clone().scatter(0, padded))


def _with_codes(column: Column) -> Column:
    """Stata's `.a` to `.z` as a range of codes above every value, such as 901 to 926."""
    if column.words is None:
        kept = {
            code: label for code, label in column.value_labels.items() if not _is_tag(column, code)
        }
        return replace(column, value_labels=kept)
    if not column.values.dtype.is_numeric():
        return labelled.storable(replace(column, missing=(), value_labels={}))
    known = [code for code in column.value_labels if not isinstance(code, str)]
    start = 9 * 10 ** max(map(_digits, (column.values, pl.Series([99, *known], dtype=pl.Float64))))
    codes = {f".{chr(96 + step)}": float(start + step) for step in range(1, 27)}
    labels: dict[Code, str] = {codes[tag]: tag for tag, _ in column.missing}
    for code, label in column.value_labels.items():
        labels[codes[code] if isinstance(code, str) else code] = label
    tags = column.words.replace_strict(codes, return_dtype=pl.Float64)
    values = column.values.cast(pl.Float64).fill_null(tags)
    return Column(column.name, values, None, column.title, labels, [(start + 1, start + 26)])


def _is_tag(column: Column, code: Code) -> bool:
    return isinstance(code, str) and column.values.dtype != pl.String
