"""A weighted sample, with what it takes to work out standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.calibrator import Calibrator
from cumulant.weights.design import Design
from cumulant.weights.estimates import Estimates
from cumulant.weights.outcomes import Blanks, Outcome
from cumulant.weights.rows import Rows


@dataclass(frozen=True, eq=False)
class Survey:
    rows: Rows
    weights: Floats
    base: Floats
    calibrators: Sequence[Calibrator]
    households: Integers | None

    def design(self, strata: Any, clusters: Any, fpc: object) -> Design:
        return Design.of(self.rows, strata, self.households if clusters is None else clusters, fpc)

    def outcome(self, what: object, by: Any, missing: Blanks) -> Outcome:
        return Outcome.of(what, by, self.rows, self.weights != 0, missing)

    def estimate(self, outcome: Outcome, design: Design) -> Estimates:
        """By linearisation: only what the targets leave unexplained varies between samples."""
        variances = []
        for derivative in outcome.linearised(self.weights):
            residuals = np.zeros(len(derivative))
            for calibrator in self.calibrators:
                rows = calibrator.part.rows
                if (own := rows.pick(derivative)).any():
                    residuals[rows.places] = calibrator.residuals(own)
            variances.append(design.variance(residuals * self.weights))
        return outcome.estimates(outcome.figures(self.weights), np.array(variances), design.degrees)
