"""Stata's `.dta` files."""

import re
import string
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, override

import polars as pl
import pyreadstat

from cumulant import text
from cumulant.errors import InputError
from cumulant.io import labelled
from cumulant.io.dataset import Code, Column, Dataset, Written, code_text
from cumulant.io.formats import Format
from cumulant.io.table import Request

_RESERVED = (
    r"_all|_b|byte|_coef|_cons|double|float|if|in|int|long|_n|_N|_pi|_pred|_rc|_skip|str\d+|strL"
    "|using|with"
)
_NAME = re.compile(rf"(?!(?:{_RESERVED})$)[^\W\d]\w*")
# Stata 14 brought UTF-8, and every later edition reads its files.
_VERSION = 14


class Stata(labelled.Labelled):
    """The missing values `.a` to `.z` stand in place of numbers."""

    format, program, day = Format.STATA, "Stata", 86_400_000

    def __init__(self, request: Request, data: bytes) -> None:
        super().__init__(request, data, pyreadstat.read_dta)

    @override
    def _column(self, name: str, cells: list[Any], metadata: Any) -> Column:
        words, tags = None, metadata.missing_user_values.get(name, ())
        if tags:
            words = pl.Series([f".{cell}" if isinstance(cell, str) else None for cell in cells])
            cells = [None if isinstance(cell, str) else cell for cell in cells]
        values = labelled.series(cells, metadata.readstat_variable_types[name])
        given = metadata.variable_value_labels.get(name, {}) if values.dtype.is_numeric() else {}
        labels = {f".{code}" if isinstance(code, str) else code: given[code] for code in given}
        return Column(name, values, words, None, labels, [(f".{tag}", f".{tag}") for tag in tags])

    @override
    def _kept(self, columns: Sequence[Column], metadata: Any) -> Dataset:
        formats = metadata.original_variable_types
        return Dataset(
            columns, {"file_label": metadata.file_label or "", "variable_format": formats}
        )


read = Stata


def write(dataset: Dataset, path: Path) -> Written:
    """A Stata file in UTF-8."""
    given = [labelled.storable(column) for column in dataset.columns]
    given, notes = labelled.renamed(given, lambda name: bool(_NAME.fullmatch(name)), 32, False)
    columns, tags, reduced = [], {}, []
    for column in given:
        if column.values.dtype == pl.String:
            if column.value_labels or column.missing:
                reduced.append(repr(column.name))
            columns.append(replace(column, value_labels={}))
            continue
        column = _with_tags(column)
        if column.words is not None and not column.values.dtype.is_numeric():
            column = labelled.storable(replace(column, missing=()))
        labels = {_stored(code): label for code, label in column.value_labels.items()}
        if labels.pop(None, None) is not None:
            reduced.append(repr(column.name))
        used = {code for code in labels if isinstance(code, str)}
        values = column.values
        if column.words is not None:
            letters = column.words.str.strip_prefix(".")
            used |= set(letters.drop_nulls())
            cells = [letter or value for letter, value in zip(letters, values, strict=True)]
            values = pl.Series(cells, dtype=pl.Object)
        elif used:
            values = pl.Series(values.to_list(), dtype=pl.Object)
        if used:
            tags[column.name] = sorted(used)
        columns.append(replace(column, values=values, value_labels=labels))  # type: ignore[arg-type]
    if reduced:
        notes.append(
            f"Stata has labels and missing codes for whole numbers only, so "
            f"{text.listing(reduced, most=4)} lost some of theirs."
        )
    formats = {
        column.name: kept
        for column in columns
        if (kept := dataset.details.get("variable_format", {}).get(column.name))
        and kept.endswith("s") == (column.values.dtype == pl.String)
    }
    details = {**dataset.details, "variable_format": formats, "missing_user_values": tags}
    data = labelled.saved(pyreadstat.write_dta, path, columns, version=_VERSION, **details)
    return Written(data, notes)


def _stored(code: Code) -> int | str | None:
    """A labelled code as pyreadstat takes it, if Stata can label it."""
    if isinstance(code, str):
        return code.removeprefix(".")
    return int(code) if float(code).is_integer() and abs(code) < 2e9 else None


def _with_tags(column: Column) -> Column:
    """SPSS's codes for missing values as `.a` to `.z`, since Stata would count 99 as an answer."""
    if column.words is not None or not column.missing:
        return column
    unanswered = column.unanswered()
    codes = column.values.filter(unanswered).unique().sort().to_list()
    if len(codes) > len(string.ascii_lowercase):
        raise InputError(
            f"column {column.name!r} has {len(codes):,} codes for missing values, "
            "but Stata has only 26"
        )
    tags = {code: f".{letter}" for code, letter in zip(codes, string.ascii_lowercase, strict=False)}
    labels = dict(column.value_labels)
    for code, tag in tags.items():
        label = labels.pop(code, None)
        labels[tag] = f"{label} ({code_text(code)})" if label else code_text(code)
    words = column.values.replace_strict(tags, default=None, return_dtype=pl.String)
    values = column.values.set(unanswered, None)
    return replace(column, values=values, words=words if tags else None, value_labels=labels)
