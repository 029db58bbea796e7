"""What `train` and `predict` share: a file's columns as a frame, and scores against its labels."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cumulant import text
from cumulant.inputs.labels import match
from cumulant.io.table import Table
from cumulant.numerics.arrays import Floats

# The names in a header have no spaces around them, so these are free.
LABEL, WEIGHT = " label ", " weight "


class Scores(NamedTuple):
    """A row whose label is no class is `unseen`: it counts as wrong, and not in the log loss."""

    rows: int
    accuracy: float
    log_loss: float | None
    unseen: int

    def __str__(self) -> str:
        loss = "" if self.log_loss is None else f", log loss {text.number(self.log_loss, 4)}"
        words = f"accuracy {self.accuracy:.2%}{loss} on {counted(self.rows, 'row')}"
        if self.unseen:
            words += (
                f"\nThe model never saw the label of {counted(self.unseen, 'row')}, which the "
                "accuracy counts as wrong and the log loss leaves out."
            )
        return words


class Tally(NamedTuple):
    """The sums behind `Scores`. `known` is the weight of the rows whose label is a class."""

    rows: int
    unseen: int
    weight: float
    right: float
    known: float
    loss: float

    @classmethod
    def of(
        cls, classes: NDArray[Any], logs: Floats, labels: Any, weights: Floats | None = None
    ) -> Tally:
        """How well the log-probabilities `logs` predict the `labels`."""
        weights = np.ones(len(labels)) if weights is None else weights
        distinct, codes = np.unique(labels, return_inverse=True)
        places = np.array(match(distinct.tolist(), classes.tolist(), "the labels"))[codes]
        known = np.flatnonzero((places >= 0) & (weights > 0))
        right, loss = logs.argmax(axis=1) == places, 0.0 - logs[known, places[known]]
        sums = weights, weights[right], weights[known], weights[known] * loss
        return cls(len(labels), int(np.sum(places < 0)), *(float(own.sum()) for own in sums))

    def scores(self) -> Scores:
        loss = self.loss / self.known if self.known else None
        return Scores(self.rows, self.right / self.weight, loss, self.unseen)


def feature_columns(table: Table, levels: Mapping[str, Collection[str] | None]) -> dict[str, Any]:
    """The named columns, for `frame`: numbers where `levels` has None, and otherwise text.

    An empty cell is a level too. A code stands for its label if that is among the known `levels`.
    """
    return {
        name: table.later_numbers(name)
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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
