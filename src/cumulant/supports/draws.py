"""Draws from a prior as a support, and a distribution on them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.evaluation import Caller
from cumulant.supports.influence import Influence
from cumulant.supports.points import Points
from cumulant.tabular import Shown


@saved("draws_points", "points")
class Draws:
    """Independent draws from a prior, one to a row. Features read `x[0]`, `x[1]`, and so on.

    Draws of one number each are a vector, and features read `x`.

    >>> Draws(np.zeros((1000, 5)))
    Draws(1,000 points in 5 dimensions)
    """

    def __init__(self, points: ArrayLike) -> None:
        array = np.array(numbers.as_floats(points, "the draws"), order="F")
        if array.ndim not in (1, 2) or not array.size or len(array) <= array[0].size:
            raise InputError(
                "the draws must have a row for each draw, and more draws than dimensions, "
                f"but have shape {array.shape}"
            )
        numbers.require_finite(array, "the draws")
        self.points: Floats = array[:, 0] if array.shape[1:] == (1,) else array
        """The draws, one to a row."""
        self.points.flags.writeable = False

    def __repr__(self) -> str:
        size = self.points[0].size
        return f"Draws({len(self.points):,} points in {size:,} dimension{'s' * (size > 1)})"


def values_on(feature: Any, name: str, points: Floats) -> Floats:
    """A feature at each of the `points`: a vector, or a column for each of its values."""
    if isinstance(feature, str):
        raise InputError(f"{name} must be a function of the draws or its values, not text")
    if not callable(feature):
        values = numbers.as_floats(feature, name)
        if values.ndim not in (1, 2) or len(values) != len(points):
            raise InputError(
                f"{name} must have a value or a row for each of the {len(points):,} draws, "
                f"but has shape {values.shape}"
            )
        return values
    coordinates = points.reshape(len(points), -1).T
    with np.errstate(all="ignore"):
        rows = Caller(feature, name, [False] * len(coordinates))(coordinates)
    return rows[0] if len(rows) == 1 else rows.T


@saved("draws_distribution", "support", "probabilities", influence="_influence")
@dataclass(frozen=True, eq=False, repr=False)
class WeightedDraws(Shown):
    """The tilted distribution, as `probabilities` of the `points`."""

    support: Draws
    """The draws as they were given."""
    probabilities: Floats
    """One for each draw."""
    _influence: Influence

    @property
    def points(self) -> Floats:
        """The draws, one to a row."""
        return self.support.points

    @cached_property
    def effective_size(self) -> float:
        """Kish's 1 / Σ p²: about how many unweighted draws these are worth."""
        return float(1 / (self.probabilities @ self.probabilities))

    def _held(self, feature: object) -> Floats:
        values, held = values_on(feature, "the function", self.points), self._influence.held
        numbers.require(values, (np.isfinite(values.T) | ~held).T, "the function", "finite")
        return values[held]

    def expect(self, feature: Callable[[Any], object] | ArrayLike) -> Floats:
        """The mean of a function of the draws, or of its values."""
        return self._influence.mass @ self._held(feature)

    def stderr(self, feature: Callable[[Any], object] | ArrayLike) -> Floats:
        """The Monte Carlo error of `expect(feature)`, with that of the multipliers included."""
        return self._influence.errors(self._influence.unexplained(self._held(feature)))

    def mean(self) -> Floats:
        """The mean of each coordinate."""
        return self.probabilities @ self.points

    def variance(self) -> Floats:
        """The variance of each coordinate."""
        return self.probabilities @ np.square(self.points - self.mean())

    def sample(
        self, size: int | tuple[int, ...] = (), rng: np.random.Generator | int | None = None
    ) -> Floats:
        """Some of the `points`, picked with replacement. `rng` is a generator or a seed."""
        picks = np.random.default_rng(rng).choice(len(self.points), size, p=self.probabilities)
        return self.points[picks]

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X ≤ x), in one dimension."""
        return self._merged.cdf(x)

    def sf(self, x: ArrayLike) -> Floats:
        """P(X > x), in one dimension."""
        return self._merged.sf(x)

    def quantile(self, q: ArrayLike) -> Floats:
        """The least draw whose `cdf` reaches q, in one dimension."""
        return self._merged.quantile(q)

    @cached_property
    def _merged(self) -> FiniteDistribution:
        if self.points.ndim > 1:
            raise InputError("draws of vectors have no cdf or quantiles: use `expect` of an event")
        distinct, places = np.unique(self.points, return_inverse=True)
        return FiniteDistribution(Points(distinct), np.bincount(places, self.probabilities))

    def pdf(self, x: object) -> NoReturn:
        """Raises `InputError`, since draws have no density."""
        raise InputError("draws do not tell the prior's density, so their tilt has none either")

    def kl(self, other: object) -> float:
        """KL(self ‖ other) in nats, for another tilt of the same draws."""
        if not isinstance(other, WeightedDraws) or not np.array_equal(self.points, other.points):
            raise InputError(
                "kl on draws needs another tilt of the same draws. "
                "The divergence from the prior is the fit's `relative_entropy`"
            )
        mass, theirs = self._influence.mass, other.probabilities[self._influence.held]
        return max(float(mass @ (np.log(mass) - np.log(theirs))), 0.0) if theirs.all() else math.inf

    def _paragraphs(self) -> list[str]:
        points = self.points.reshape(len(self.points), -1)
        figures = (self.mean(), self.stderr(points), np.sqrt(self.variance()))
        means, errors, spreads = map(np.atleast_1d, figures)

        def row(axis: int) -> list[str]:
            error = errors[axis] * (errors[axis] > 1e-12 * spreads[axis])
            name = "x" if len(means) == 1 else f"x[{axis}]"
            return [
                name,
                text.number(means[axis]),
                text.number(error, 2),
                text.number(spreads[axis]),
            ]

        return [text.table(["coordinate", "mean", "std. error", "sd"], len(means), row)]
