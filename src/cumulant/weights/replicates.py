"""Replicate weights, each calibrated as the full sample was."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.weights.calibrator import NeedsWidening
from cumulant.weights.design import Design
from cumulant.weights.estimates import Estimates
from cumulant.weights.outcomes import Blanks
from cumulant.weights.requests import naming
from cumulant.weights.survey import Survey

MOST_WEIGHTS = 2_000_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Replicates:
    """`weights` has a column for each replicate, and a row for each row of the input.

    A variance is `Σ scale · (replicate's estimate − full sample's)²`.
    """

    weights: Floats
    scale: Floats
    degrees: int
    _survey: Survey = field(repr=False)

    def estimate(self, what: object, by: object = None, *, missing: Blanks = "error") -> Estimates:
        """As `fit.estimate`, with standard errors from the replicates."""
        outcome = self._survey.outcome(what, by, missing)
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
        return outcome.estimates(figures, self.scale @ np.square(deviations), self.degrees)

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
    bases = (survey.base * multiple for multiple in multiples)
    return _recalibrated(survey, bases, scale, design.degrees)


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
    bases: Any = (
        rows.weights(column if isinstance(column, str) else np.ascontiguousarray(column), name)
        for column, name in zip(columns, names, strict=True)
    )
    return _recalibrated(survey, bases, factors, len(columns) - 1)


def _recalibrated(
    survey: Survey, bases: Iterable[Floats], scale: Floats, degrees: int
) -> Replicates:
    if len(scale) * len(survey.base) > MOST_WEIGHTS:
        raise InputError(
            f"{len(scale):,} replicates of {len(survey.base):,} rows are past the limit of "
            f"{text.number(MOST_WEIGHTS)} weights. Use the bootstrap, or larger clusters"
        )
    weights = np.zeros((len(scale), len(survey.base)))
    with serial_blas:
        for at, base in enumerate(bases):
            for calibrator in survey.calibrators:
                part = calibrator.part
                with naming(", ".join(filter(None, [f"replicate {at}", part.place]))):
                    try:
                        weights[at, part.rows.places] = calibrator.recalibrate(part.rows.pick(base))
                    except NeedsWidening as failure:
                        raise calibrator.rule.too_tight(failure.widening, "") from None
    weights.flags.writeable = False
    return Replicates(weights.T, scale, degrees, survey)
