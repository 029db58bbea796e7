"""What `train` and `predict` share: a file's columns as a frame, and scores against its labels."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cumulant import text
from cumulant.discriminative.linear import LinearClassifier
from cumulant.inputs.labels import match
from cumulant.io.table import Table
from cumulant.numerics.arrays import Floats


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


def scores(
    model: LinearClassifier, logs: Floats, labels: NDArray[Any], weights: Floats | None = None
) -> Scores:
    """How well the log-probabilities `logs` predict the `labels`."""
    weights = np.ones(len(labels)) if weights is None else weights
    distinct, codes = np.unique(labels, return_inverse=True)
    places = np.array(match(distinct.tolist(), model.classes_.tolist(), "the labels"))[codes]
    accuracy = float(np.average(logs.argmax(axis=1) == places, weights=weights))
    known = np.flatnonzero((places >= 0) & (weights > 0))
    loss = None
    if len(known):
        loss = 0.0 - float(np.average(logs[known, places[known]], weights=weights[known]))
    return Scores(len(labels), accuracy, loss, int(np.sum(places < 0)))


def frame(table: Table, levels: Mapping[str, Collection[str] | None]) -> pl.DataFrame:
    """The named columns: numbers where `levels` has None, and otherwise text.

    An empty cell is a level too. A code stands for its label if that is among the known `levels`.
    """
    return pl.DataFrame(
        {
            name: table.numbers(name) if known is None else table.labels(name, known).fill_null("")
            for name, known in levels.items()
        }
    )


def read_labels(table: Table, name: str, known: Collection[str] = ()) -> NDArray[Any]:
    labels = table.labels(name, known)
    table.require(name, labels.is_not_null(), "a label")
    return labels.to_numpy()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
