"""Numbers as people write them, with either decimal mark and with grouped digits."""

from typing import Literal

import polars as pl

type Mark = Literal[".", ","]

_AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_TRUTH_VALUES = {"true": "1", "false": "0"}


def read(cells: pl.Series, mark: Mark) -> pl.Series:
    """`cells` as floats under this decimal mark; null where a cell is no number under it.

    >>> read(pl.Series(["1.234,5", "1 000", "0,5", "0.5"]), ",").to_list()
    [1234.5, 1000.0, 0.5, None]
    """
    group = "[, ']" if mark == "." else "[. ']"
    whole = f"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    pattern = f"^[+-]?(?:{whole})(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?$"
    cell = pl.first()
    plain = cell.str.replace_all(group, "").str.replace(",", ".", literal=True)
    value = pl.when(cell.str.contains(pattern)).then(plain.cast(pl.Float64, strict=False))
    spelled = cells.str.normalize("NFKC").str.to_lowercase().replace(_TRUTH_VALUES)
    return spelled.str.replace_many(["−", "’"], ["-", "'"]).to_frame().select(value).to_series()


def shown_mark(cells: pl.Series) -> Mark | None:
    """The decimal mark of most of those `cells` that can be read in one way only."""
    clear = cells.filter(~cells.str.contains(_AMBIGUOUS))
    points = clear.str.contains(r"^[+-]?[0-9]*(?:,[0-9]{3})*\.[0-9]+$").sum()
    commas = clear.str.contains(r"^[+-]?[0-9]*(?:\.[0-9]{3})*,[0-9]+$").sum()
    return None if points == commas else "." if points > commas else ","
