"""Regression on the constraints, whose residuals give a weighted estimate's standard error."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.curvature import Curvature, Setting, curvature_at
from cumulant.engine.distances import Linear, RatioSum, scores, totals
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import EPSILON, Floats
from cumulant.numerics.pool import serial_blas
lazy from cumulant.engine.spread.sums import Spread
lazy from cumulant.shards.base import Shards, added


class Regression:
    """Least squares on `features` and an intercept, with row weights `mass` that add up to 1.

    The features may be redundant. `means` are near theirs, and `softness` is a ridge for each.
    """

    def __init__(self, features: Features, mass: Floats, means: Floats, softness: Floats) -> None:
        self.features, origin, self.unit = features.standardised(means)
        self.mass, rows = mass, RatioSum(self.features, mass, Linear())
        with serial_blas:
            self.curvature = _curvature(rows, rows.at, origin, self.unit, softness)

    def fit(self, values: Floats) -> tuple[Floats, Floats]:
        """The slopes of the features as given, and the residuals."""
        features, mass = self.features, self.mass
        residuals = centred = values - (mass * values).sum()

        def pull(coefficients: Floats) -> Floats:
            nonlocal residuals
            if (own := coefficients[:, 0]).any():
                residuals = centred - (features.all_scores(own[:-1]) + own[-1])
            return features.summed(lambda part, at: totals(part, mass[at] * residuals[at]))[:, None]

        with serial_blas:
            sizes = np.sqrt([np.einsum("i,i,i", mass, centred, centred)])
            return _coefficients(self.curvature, pull, sizes)[:-1, 0] / self.unit, residuals


class Observed(NamedTuple):
    """Rows with their `mass`, and their `values` of some outcomes side by side."""

    features: Features
    mass: Floats
    values: Floats


class Slopes(NamedTuple):
    """A column of `coefficients` for each outcome, with the intercepts last."""

    origin: Floats
    unit: Floats
    coefficients: Floats

    def fitted(self, features: Features) -> Floats:
        moved = features.moved(self.origin, self.unit)
        return scores(moved.block(slice(0, moved.rows)), self.coefficients)


def regression(
    shards: Shards[Observed], origin: Floats, unit: Floats, softness: Floats, outcomes: int
) -> Slopes:
    """`Regression` over shards, whose masses add up to 1."""

    def sums(coefficients: Floats) -> Any:
        return shards.fold(partial(_sums, Slopes(origin, unit, coefficients)), added)

    with serial_blas, np.errstate(all="ignore"):
        whole = Spread(shards.map(partial(_linear, origin, unit)), 1e9, 0)
        curvature = _curvature(whole, whole.start, origin, unit, softness)
        first, squares = sums(np.zeros((len(unit) + 1, outcomes)))
        found = _coefficients(curvature, lambda c: sums(c)[0] if c.any() else first, squares**0.5)
    return Slopes(origin, unit, found)


def _curvature(
    rows: Any, at: Callable[[Floats], Any], origin: Floats, unit: Floats, softness: Floats
) -> Curvature:
    zeros, ridge = np.zeros(len(unit) + 1), np.append(softness / unit / unit, 0)
    rounding = np.append(8 * EPSILON * abs(origin / unit), 0)
    return curvature_at(rows, at(zeros), Setting(zeros, ridge, rounding))


def _coefficients(curvature: Curvature, pull: Callable[[Floats], Floats], sizes: Floats) -> Floats:
    """Those under which the residuals do not `pull`, for outcomes of these root mean squares."""
    scale, found = curvature.scale, np.zeros((len(curvature.scale), len(sizes)))
    # Many features are solved for roughly, so each round takes on what the last one left.
    for _ in range(50):
        gradients = curvature.softness[:, None] * found - pull(found)
        noise = np.outer(curvature.slack, sizes) + np.outer(scale, EPSILON * scale @ abs(found))
        if (abs(gradients) <= 4 * noise).all():
            return found
        for at in np.flatnonzero(sizes):
            step = curvature.solve(slice(None), gradients[:, at] / sizes[at]).step
            found[:, at] += step * sizes[at]
    raise NotConverged("the regression on the constraints did not settle in double precision")


def _linear(origin: Floats, unit: Floats, rows: Observed) -> RatioSum:
    return RatioSum(rows.features.moved(origin, unit), rows.mass, Linear())


def _sums(slopes: Slopes, rows: Observed) -> tuple[Floats, Floats]:
    residuals = rows.values - slopes.fitted(rows.features)
    weighted = residuals * rows.mass[:, None]
    moved = rows.features.moved(slopes.origin, slopes.unit)
    pull = np.vstack([moved.all_totals(weighted), weighted.sum(axis=0)])
    return pull, np.einsum("ij,ij->j", weighted, residuals)
