"""How far the observed counts are from the fitted ones, in all and cell by cell."""

from typing import NamedTuple

import numpy as np

from cumulant.generative.counts import Counts
from cumulant.generative.distribution import JointDistribution
from cumulant.numerics.arrays import Floats
from cumulant.numerics.tables import quotient


class Goodness(NamedTuple):
    deviance: float
    pearson: float

    @classmethod
    def of(cls, counts: Counts, fitted: JointDistribution) -> Goodness:
        """Only the cells that were observed are visited: the others add their fitted total."""
        with np.errstate(all="ignore"):
            if counts.codes is None:
                table = np.asarray(counts.weights)
                observed, logs = table[table > 0], np.log(fitted.probabilities[table > 0])
            else:
                cells = counts.distinct
                observed, logs = np.asarray(cells.weights), fitted._log_at(cells.codes or ())
            # With r = ln(fitted / observed), each cell's terms are of the second order in r.
            ratios = logs - np.log(observed / counts.total)
            excess = np.expm1(ratios)
            unseen = max(-float(observed @ excess), 0.0)
            deviance = 2 * (float(observed @ (excess - ratios)) + unseen)
            return cls(deviance, float(observed @ (excess * excess * np.exp(-ratios))) + unseen)


def pearson_residuals(observed: Floats, fitted: Floats) -> Floats:
    residuals = quotient(observed - fitted, np.sqrt(fitted))
    residuals[(fitted == 0) & (observed > 0)] = np.inf
    return residuals


def deviance_residuals(observed: Floats, fitted: Floats) -> Floats:
    with np.errstate(all="ignore"):
        excess = (fitted - observed) / observed
        terms = np.where(observed > 0, observed * (excess - np.log1p(excess)), fitted)
    return np.asarray(np.sign(observed - fitted) * np.sqrt(2 * np.maximum(terms, 0)))
