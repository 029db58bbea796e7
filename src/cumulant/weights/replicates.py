"""Replicate weights, each calibrated as the full sample was."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cumulant.engine.widening import Widening
from cumulant.errors import InputError
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.weights.design import Design
from cumulant.weights.estimates import Estimates
from cumulant.weights.households import evened
from cumulant.weights.outcomes import Blanks, Outcome
from cumulant.weights.recalibration import Recalibration
from cumulant.weights.survey import Survey

MOST_WEIGHTS = 2_000_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Replicates:
    """Replicate weights. A variance is `Σ scale · (replicate's estimate − full sample's)²`."""

    weights: Floats
    """A row for each row of the input, and a column for each replicate."""
    scale: Floats
    """The factor of each replicate in a variance."""
    degrees: int
    """The degrees of freedom for confidence limits."""
    _survey: Survey = field(repr=False)

    def estimate(self, what: object, by: object = None, *, missing: Blanks = "error") -> Estimates:
        """As `fit.estimate`, with standard errors from the replicates."""
        return self._survey.reading(what, by).estimates(
            what, by, missing, self._variances, self.degrees
        )

    def _variances(self, outcome: Outcome) -> Floats:
        figures = outcome.figures(self._survey.weights)
        deviations = np.array([outcome.figures(column) for column in self.weights.T]) - figures
        if (undefined := np.isnan(deviations)).any():
            replicate, cell = np.argwhere(undefined)[0]
            group = outcome.groups[cell // len(outcome.levels)]
            raise InputError(
                f"replicate {replicate} has no row with a value of {outcome.name}"
                + ("" if group is None else f" in the group {group!r}")
                + ". Merge small groups, or use `fit.estimate`"
            )
        return np.asarray(self.scale @ np.square(deviations))

    def __repr__(self) -> str:
        return "{1:,} replicates of {0:,} weights".format(*self.weights.shape)


def drawn(survey: Survey, method: str, design: Design, count: int, rng: Any) -> Replicates:
    """Replicates by the jackknife or the bootstrap."""
    if method == "jackknife":
        multiples, scale = design.jackknife()
    elif isinstance(count, int | np.integer) and 2 <= count <= MOST_WEIGHTS // len(survey.base):
        multiples, scale = design.bootstrap(count, np.random.default_rng(rng))
    else:
        most = MOST_WEIGHTS // len(survey.base)
        raise InputError(f"count must be a whole number from 2 to {most:,}, but is {count!r}")
    weights = _allocated(survey, len(scale))
    for row, multiple in zip(weights, multiples, strict=True):
        np.multiply(survey.base, multiple, out=row)
    return _recalibrated(survey, [*weights], weights, scale, design.degrees)


def supplied(survey: Survey, given: Any, scale: object) -> Replicates:
    """Replicates of the base weights from a list of columns or a matrix."""
    rows = survey.rows
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        columns, names = given, [f"column {name!r}" for name in given]
    else:
        matrix = numbers.as_floats(given, "the replicate weights")
        if matrix.ndim != 2 or len(matrix) != rows.length:
            raise InputError(
                f"the replicate weights must have {rows.length:,} rows and a column for each "
                f"replicate, but have shape {matrix.shape}"
            )
        columns, names = [*matrix.T], [f"replicate {at}" for at in range(matrix.shape[1])]
    if len(columns) < 2:
        raise InputError("there must be two or more replicates")
    if scale is None:
        raise InputError(
            "supplied replicates need their `scale`, which the survey's documents give. For R "
            "replicates it is 1/R for the bootstrap or BRR, (R − 1)/R for the plain jackknife, "
            "and 4/R for successive differences"
        )
    factors = numbers.as_floats(scale, "scale")
    factors = np.full(len(columns), factors) if factors.ndim == 0 else factors
    factors = numbers.weights(factors, "scale", len(columns)).copy()
    bases = [
        numbers.weights(rows.table(name).values(c) if isinstance(c, str) else c, name, rows.length)
        for c, name in zip(columns, names, strict=True)
    ]
    if survey.households is not None:
        bases = [evened(base, survey.households) for base in bases]
    return _recalibrated(survey, bases, _allocated(survey, len(bases)), factors, len(bases) - 1)


def _allocated(survey: Survey, count: int) -> Floats:
    if count * len(survey.base) > MOST_WEIGHTS:
        raise InputError(
            f"{count:,} replicates of {len(survey.base):,} rows are past the limit of "
            f"{MOST_WEIGHTS:,} weights. Use the bootstrap, or larger clusters"
        )
    return np.empty((count, len(survey.base)))


def _recalibrated(
    survey: Survey, bases: Sequence[Floats], weights: Floats, scale: Floats, degrees: int
) -> Replicates:
    unused = np.ones(len(survey.base), dtype=np.bool_)
    tight: dict[str, Widening] = {}
    with serial_blas:
        for calibrator in survey.calibrators:
            tight |= Recalibration(calibrator).run(bases, weights)
            unused[calibrator.part.rows.places] = False
    if tight:
        raise calibrator.rule.too_tight(tight)
    weights[:, np.flatnonzero(unused)] = 0
    weights.flags.writeable = False
    return Replicates(weights.T, scale, degrees, survey)
