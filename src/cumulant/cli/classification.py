"""What `train` and `predict` share: a file's features, labels and weights as a frame."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import polars as pl

from cumulant.io.table import Table

# The names in a header have no spaces around them, so these are free.
LABEL, WEIGHT = " label ", " weight "


def feature_columns(
    table: Table, levels: Mapping[str, Collection[str] | None], advice: str = ""
) -> dict[str, Any]:
    """The named columns, for `frame`: numbers where `levels` has None, and otherwise text.

    An empty cell is a level too. A code stands for its label if that is among the known `levels`.
    """
    return {
        name: table.later_numbers(name, advice=advice)
        if known is None
        else table.later(_filled, table.later_factor(name, known))
        for name, known in levels.items()
    }


def label_column(table: Table, name: str, known: Collection[str] = ()) -> Any:
    return table.later(partial(_required, name), table.later_factor(name, known))


def _filled(table: Table, labels: pl.Series) -> pl.Series:
    return labels.cast(pl.String).fill_null("")


def _required(name: str, table: Table, labels: pl.Series) -> pl.Series:
    table.require(name, labels.is_not_null(), "a label")
    return labels.cast(pl.String)


def apart(frame: pl.DataFrame) -> tuple[pl.DataFrame, Any, Any]:
    """The features, and the labels and weights if the frame has them."""
    own = (frame[name].to_numpy() if name in frame else None for name in (LABEL, WEIGHT))
    return frame.drop(LABEL, WEIGHT, strict=False), next(own), next(own)
