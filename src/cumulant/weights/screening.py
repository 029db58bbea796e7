"""The rows that `balance` can use, with their covariates and groups."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from cumulant.errors import InputError
from cumulant.inputs.codes import Factor
from cumulant.numerics.arrays import Floats, Mask
from cumulant.weights import covariates
from cumulant.weights.covariates import Column
from cumulant.weights.part import refuse_blanks
from cumulant.weights.rows import Missing, Rows, in_order


class Tally(NamedTuple):
    """The rows with a base weight above 0, those `kept`, and those `lacking` a column."""

    positive: int
    kept: int
    lacking: dict[Hashable, int]

    @property
    def unanswered(self) -> Hashable | None:
        """A column that no row has."""
        return next((name for name, count in self.lacking.items() if count == self.positive), None)


class Screened(NamedTuple):
    """`lacking` marks the missing values that are left."""

    rows: Rows
    columns: dict[Any, Column]
    lacking: dict[Any, Mask]
    arms: Factor
    base: Floats
    tally: Tally


class Balancing(NamedTuple):
    """The arguments of `balance` that are read against the rows.

    `choices` are the moments, the interactions and the tolerance.
    """

    treatment: Hashable
    covariates: list[Hashable]
    categorical: list[Hashable]
    outcomes: list[Any]
    base_weights: Any
    clusters: Any
    missing: Missing
    choices: tuple[Any, Any, Any]

    def screen(self, rows: Rows, refused: Hashable = None) -> Screened:
        """Missing values in the column `refused` are an error in any case."""
        given = rows.weights(self.base_weights, "base_weights")
        if isinstance(given, np.ndarray):
            rows = rows.where(given > 0)
        checked = columns = covariates.read(rows, self.covariates, self.categorical)
        if self.missing == "exclude":
            others = [one for one in (self.treatment, *self.outcomes) if isinstance(one, str)]
            checked = columns | covariates.read(rows, others, ())
        lacking, positive = {}, len(rows)
        for name, column in checked.items() if positive else ():
            if (blank := covariates.blanks(column, rows, f"column {name!r}")) is not None:
                lacking[name] = blank
                if self.missing == "error" or name == refused:
                    refuse_blanks(rows, blank, f"column {name!r}")
        counts = {name: int(blank.sum()) for name, blank in lacking.items()}
        if lacking and self.missing == "exclude":
            kept = ~np.logical_or.reduce([*lacking.values()])
            columns = {name: covariates.subset(column, kept) for name, column in columns.items()}
            rows, lacking = rows.where(kept), {}
        arms = rows.labels(self.treatment)
        rows.refuse(arms.codes < 0, f"column {self.treatment!r}", "filled in")
        arms = in_order(arms) if len(rows) else Factor(arms.codes, [])
        base = (
            rows.pick(given)
            if isinstance(given, np.ndarray)
            else np.broadcast_to(given or 1.0, len(rows))
        )
        return Screened(rows, columns, lacking, arms, base, Tally(positive, len(rows), counts))

    def notes(self, tally: Tally) -> list[str]:
        if not tally.kept:
            cause = "lacks the value of some column" if tally.positive else "has a base weight of 0"
            raise InputError(f"every row {cause}")
        if excluded := tally.positive - tally.kept:
            return [f"Rows with a missing value have a weight of 0: {excluded:,} in all."]
        return [
            f"The share of rows with no value of {name} is balanced too: {count:,} lack it."
            for name in self.covariates
            if (count := tally.lacking.get(name))
        ]
