"""A weighted sample, with what it takes to work out standard errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.calibrator import Calibrator
from cumulant.weights.design import Design, Sampling
from cumulant.weights.estimates import Estimate, Estimates
from cumulant.weights.measures import each_outcome
from cumulant.weights.outcomes import Blanks, Outcome
from cumulant.weights.rows import Rows
lazy from cumulant.weights import large

type Variances = Callable[[Outcome], Floats]


@dataclass(frozen=True, eq=False)
class Survey:
    rows: Rows
    weights: Floats
    base: Floats
    calibrators: Sequence[Calibrator]
    households: Integers | None
    file: object = None
    """The file or lazy frame of which only some columns were read, if it was one."""

    def reading(self, *arguments: Any) -> Survey:
        """The same, with the columns that the `arguments` name."""
        if self.file is None:
            return self
        return replace(self, rows=large.read_again(self.rows, self.file, arguments))

    def design(self, sampling: Sampling) -> Design:
        return Design.of(self.rows, sampling, self.households)

    def estimates(
        self, what: object, by: Any, missing: Blanks, variances: Variances, degrees: int
    ) -> Estimates:
        """Those of one outcome, or of each in a list."""
        found: list[Estimate] = []
        for one in each_outcome(what):
            outcome = Outcome.of(one, by, self.rows, self.weights != 0, missing)
            found += outcome.estimates(outcome.figures(self.weights), variances(outcome), degrees)
        return Estimates(tuple(found))

    def linearised(self, design: Design, outcome: Outcome) -> Floats:
        """The variances: only what the targets leave unexplained varies between samples."""
        variances, figures = [], outcome.figures(self.weights)
        sizes = outcome.sizes(self.weights)
        for derivative in outcome.linearised(sizes, figures, range(len(figures))):
            residuals = np.zeros(len(derivative))
            for calibrator in self.calibrators:
                rows = calibrator.part.rows
                if (own := rows.pick(derivative)).any():
                    residuals[rows.places] = calibrator.residuals(own)
            variances.append(design.variance(residuals * self.weights))
        return np.array(variances)
