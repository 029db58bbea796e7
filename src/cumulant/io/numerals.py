"""Numbers as people write them, with either decimal mark and with grouped digits."""

from typing import Literal, NamedTuple

import polars as pl

type Mark = Literal[".", ","]

IDENTIFIER = r"^\s*(?:0[0-9]+|[0-9]{19,})\s*$"
"""Digits that would not survive as a number. One such cell makes text of its whole column."""

_AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_MISSING = r"(?i)^\s*(?:|\.|#?n/?a|nan|null)\s*$"
_TRUTH_VALUES = {"true": "1", "false": "0"}


class Evidence(NamedTuple):
    """What some cells say of their decimal mark. Each field counts cells, so that parts add up."""

    lead: int
    """How many more are numbers under a point than under a comma."""
    grouped: int
    """Those that can be read in two ways, and that the trusted mark would make thousands of."""
    broken: int

    @classmethod
    def of(
        cls, cells: pl.Series, point: pl.Series, comma: pl.Series, mark: Mark | None
    ) -> Evidence:
        """From the `cells` as they are `read` under each mark, and the trusted `mark`."""
        disputed = cells.filter(point != comma)
        fractions = disputed.str.contains(mark, literal=True).sum() if mark else 0
        broken = (~says_missing(cells.filter(point.is_null()))).sum()
        return cls(point.count() - comma.count(), len(disputed) - int(fractions), int(broken))


def read(cells: pl.Series, mark: Mark) -> pl.Series:
    """`cells` as floats under this decimal mark; null where a cell is no number under it.

    >>> read(pl.Series(["1.234,5", "1 000", "0,5", "0.5"]), ",").to_list()
    [1234.5, 1000.0, 0.5, None]
    """
    # Most cells are plain digits around the mark, and need no pattern.
    other = "," if mark == "." else "."
    plain = cells if mark == "." else cells.str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    rest = ~values.is_finite().fill_null(False) | cells.str.contains(other, literal=True)
    rows = (rest & cells.is_not_null()).arg_true()
    return values.scatter(rows, _spelled_out(cells.gather(rows), mark)) if len(rows) else values


def _spelled_out(cells: pl.Series, mark: Mark) -> pl.Series:
    group = "[, ']" if mark == "." else "[. ']"
    whole = f"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    pattern = f"^[+-]?(?:{whole})(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?$"
    cell = pl.first()
    plain = cell.str.replace_all(group, "").str.replace(",", ".", literal=True)
    value = pl.when(cell.str.contains(pattern)).then(plain.cast(pl.Float64, strict=False))
    spelled = cells.str.normalize("NFKC").str.to_lowercase().replace(_TRUTH_VALUES)
    return spelled.str.replace_many(["−", "’"], ["-", "'"]).to_frame().select(value).to_series()


def share_in(cells: pl.Series) -> float:
    """The share of `cells` that are numbers under some decimal mark."""
    others = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    hopeful = others.filter(others.str.contains(r"(?i)\pN|true|false"))
    rescued = max(read(hopeful, mark).count() for mark in (".", ",")) if len(hopeful) else 0
    return 1 - (len(others) - rescued) / len(cells) if len(cells) else 0.0


def says_missing(cells: pl.Series) -> pl.Series:
    """Whether each cell is empty, or has what programs write in place of a missing number."""
    return cells.str.contains(_MISSING).fill_null(True)


def typed(cells: pl.Series, mark: Mark | None) -> pl.Series:
    """`cells` as numbers if that loses nothing, and otherwise as they are.

    >>> [typed(pl.Series(cells), ".").dtype for cells in (["7", ""], ["007"], ["1.1", "1.10"])]
    [Int64, String, String]
    """
    filled = cells.str.strip_chars().replace("", None)
    whole = "-?(?:0|[1-9][0-9]{0,14})"
    if filled.str.contains(f"^{whole}$").all() and filled.count():
        return filled.cast(pl.Int64)
    fraction = f"^{whole}(?:[{mark}][0-9]+)?(?:[eE][+-][0-9]{{1,2}})?$"
    if mark and filled.str.contains(fraction).all() and filled.count():
        values = filled.str.replace(",", ".", literal=True).cast(pl.Float64)
        digits = filled.str.replace_all(r"[eE].*|\D", "").str.strip_chars("0").str.len_bytes()
        if (digits <= 17).all() and values.n_unique() == filled.n_unique():
            return values
    return cells.replace("", None)


def shown_mark(cells: pl.Series) -> Mark | None:
    """The decimal mark of most of those `cells` that can be read in one way only."""
    clear = cells.filter(~cells.str.contains(_AMBIGUOUS))
    points = clear.str.contains(r"^[+-]?[0-9]*(?:,[0-9]{3})*\.[0-9]+$").sum()
    commas = clear.str.contains(r"^[+-]?[0-9]*(?:\.[0-9]{3})*,[0-9]+$").sum()
    return None if points == commas else "." if points > commas else ","
