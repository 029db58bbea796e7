"""How well a classifier predicts some labels, and which rows to test it on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.discriminative.training import turns
from cumulant.inputs.labels import match
from cumulant.numerics.arrays import Floats, Integers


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


def split(labels: Any, weights: Floats | None, share: float) -> tuple[Integers, Integers]:
    """The rows to fit to, and a `share` of each class to test on."""
    used = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
    strata = np.unique(labels[used], return_inverse=True)[1]
    places = turns(strata)
    held = np.floor((places + 1) * share) > np.floor(places * share)
    # The first row of each class stays, so that the fit knows them all.
    held[np.isin(places, np.cumsum(np.bincount(strata)) - np.bincount(strata))] = False
    return used[~held], used[held]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
