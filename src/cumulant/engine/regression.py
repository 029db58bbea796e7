"""Regression on the constraints, whose residuals give a weighted estimate's standard error."""

import numpy as np

from cumulant.engine.curvature import Setting, curvature_at
from cumulant.engine.distances import Linear, RatioSum, totals
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import EPSILON, Floats
from cumulant.numerics.pool import serial_blas


class Regression:
    """Least squares on `features` and an intercept, with row weights `mass` that add up to 1.

    The features may be redundant. `means` are near theirs, and `softness` is a ridge for each.
    """

    def __init__(self, features: Features, mass: Floats, means: Floats, softness: Floats) -> None:
        self.features, self.origin, self.unit = features.standardised(means)
        self.mass = mass
        zeros = np.zeros(features.columns + 1)
        ridge = np.append(softness / self.unit / self.unit, 0)
        rounding = np.append(8 * EPSILON * abs(self.origin / self.unit), 0)
        partition = RatioSum(self.features, mass, Linear())
        with serial_blas:
            setting = Setting(zeros, ridge, rounding)
            self.curvature = curvature_at(partition, partition.at(zeros), setting)

    def fit(self, values: Floats) -> tuple[Floats, Floats]:
        """The slopes of the features as given, and the residuals."""
        residuals = values - (self.mass * values).sum()
        size = float(np.sqrt((self.mass * residuals * residuals).sum())) or 1.0
        residuals /= size
        curvature, coefficients = self.curvature, np.zeros(self.features.columns + 1)
        with serial_blas:
            # Many features are solved for roughly, so each round takes on what the last one left.
            for _ in range(50):
                pull = self.features.summed(
                    lambda block, rows: totals(block, self.mass[rows] * residuals[rows])
                )
                gradient = curvature.softness * coefficients - pull
                if (abs(gradient) <= 4 * curvature.slack).all():
                    return coefficients[:-1] * size / self.unit, residuals * size
                step = curvature.solve(slice(None), gradient).step
                coefficients += step
                np.subtract(
                    residuals, self.features.all_scores(step[:-1]) + step[-1], out=residuals
                )
        raise NotConverged("the regression on the constraints did not settle in double precision")
