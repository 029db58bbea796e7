"""svmlight files: a label, then `index:value` for each feature that is not 0, on each line."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cumulant.errors import InputError
from cumulant.inputs.indexed import Indexed
from cumulant.io import files

MOST_INDEX = 2**62


class Examples(NamedTuple):
    """Column j of `rows` is the feature with index j, whether the file counts from 0 or from 1."""

    rows: Indexed
    labels: NDArray[Any]


def read_svmlight(path: Path, advice: str = "") -> Examples:
    """The examples in a file. `advice` ends the message if it does not look like one at all."""
    content = files.as_utf8(path, files.read_bytes(path))[0].decode()
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    tokens = pl.col("text").str.replace(r"#.*", "").str.extract_all(r"[^\s\x1a\ufeff]+")
    lines = (
        pl.DataFrame({"text": content.split("\n")})
        .with_row_index("line", offset=1)
        .select("line", tokens)
        .filter(pl.col("text").list.len() > 0)
    )
    if lines.is_empty():
        raise InputError(f"{path} is empty")

    def refuse(frame: pl.DataFrame, broken: pl.Expr, problem: str) -> None:
        if not (found := frame.filter(broken)).is_empty():
            line, token = found["line"][0], found["text"][0]
            ending = f" {advice}" if advice and line == lines["line"][0] else ""
            raise InputError(f"{token[:40]!r} on line {line} of {path} {problem}.{ending}")

    token = pl.col("text")
    labels = lines.select("line", token.list.first())
    refuse(labels, token.str.contains("[:,;]"), "is not a single label")
    parts = token.str.split_exact(":", 2).struct
    pairs = (
        lines.with_row_index("row")
        .with_columns(token.list.slice(1))
        .explode("text", empty_as_null=False)
        .filter(~token.str.starts_with("qid:"))
        .with_columns(
            index=parts[0].cast(pl.Int64, strict=False),
            value=parts[1].cast(pl.Float64, strict=False),
            surplus=parts[2],
        )
    )
    far = token.str.contains(r"^[0-9]+:") & (pl.col("index") > MOST_INDEX).fill_null(True)
    sound = pl.col("index").is_between(0, MOST_INDEX) & pl.col("value").is_finite()
    faulty = pairs.filter(~sound.fill_null(False) | pl.col("surplus").is_not_null()).head(1)
    refuse(faulty, far, f"has an index above the limit of {MOST_INDEX:,}")
    refuse(faulty, pl.lit(True), "is not index:value")
    if pairs.is_empty():
        raise InputError(f"{path} has no index:value on any line. {advice}".strip())

    row, index, value = (pairs[name].to_numpy() for name in ("row", "index", "value"))
    rows = Indexed((value, (row, index)), shape=(len(lines), int(index.max()) + 1))
    if rows.nnz < len(pairs):
        refuse(pairs, ~pl.struct("row", "index").is_first_distinct(), "repeats an index")

    numbers = labels["text"].cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return Examples(rows, labels["text"].to_numpy())
    whole = (numbers == numbers.round()) & (numbers.abs() < 2**53)
    refuse(labels, pl.lit(~whole), "is neither a whole number nor a word, so it is no class")
    return Examples(rows, numbers.to_numpy().astype(np.int64))
