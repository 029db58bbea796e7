"""Another A: a sum over rows of a convex function of each row's score.

A row with base mass q and score u has mass `q·g(u)`, where the ratio g is held within limits.
Then `A = Σ q·ψ(u)` with `ψ' = g`, and its minimum gives the masses nearest q in the distance whose
conjugate is ψ (Deville and Särndal, 1992). The last multiplier is an intercept, whose target of 1
makes the masses add up.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers, contracted
from cumulant.numerics.pool import each

# A ratio this small may be on its way to 0, which only the search for a boundary can tell.
VANISHING = 1e-7

type PerRow = Floats | float


class Distance(Protocol):
    """A ratio g with `g(0) = g'(0) = 1`."""

    def terms(self, score: Floats) -> tuple[Floats, Floats, PerRow]:
        """ψ, g and g'."""

    def score(self, ratio: PerRow) -> Any:
        """The inverse of g, which is infinite beyond its range."""


class Entropy:
    def terms(self, score: Floats) -> tuple[Floats, Floats, PerRow]:
        ratio = np.exp(score)
        return ratio, ratio, ratio

    def score(self, ratio: PerRow) -> Any:
        return np.log(np.maximum(ratio, 0))


class Linear:
    def terms(self, score: Floats) -> tuple[Floats, Floats, PerRow]:
        ratio = score + 1
        return ratio * ratio / 2, ratio, 1.0

    def score(self, ratio: PerRow) -> Any:
        return ratio - 1


class Logit:
    """A logistic curve from `lower` to `upper`."""

    def __init__(self, lower: float, upper: float) -> None:
        self.lower, self.upper, self.span = lower, upper, upper - lower
        # The intercept absorbs the centre, so any serves where 1 is out of range.
        centre = 1 if lower + 1e-6 < 1 < upper - 1e-6 else (lower + upper) / 2
        self.rate = self.span / ((centre - lower) * (upper - centre))
        self.shift = math.log((centre - lower) / (upper - centre))

    def terms(self, score: Floats) -> tuple[Floats, Floats, PerRow]:
        logit = score * self.rate + self.shift
        small = np.exp(-abs(logit))
        major = 1 / (1 + small)
        minor = small * major
        softplus = np.maximum(logit, 0) + np.log1p(small)
        return (
            self.lower * score + self.span / self.rate * softplus,
            self.lower + self.span * np.where(logit > 0, major, minor),
            self.span * self.rate * major * minor,
        )

    def score(self, ratio: PerRow) -> Any:
        odds = np.divide(np.maximum(ratio - self.lower, 0), np.maximum(self.upper - ratio, 0))
        return (np.log(odds) - self.shift) / self.rate


class Limits(NamedTuple):
    """The least and the greatest ratio of mass to base mass. Each is finite in all rows or none."""

    lower: PerRow = -math.inf
    upper: PerRow = math.inf

    def of(self, rows: slice | Integers) -> Limits:
        return Limits(*(end[rows] if isinstance(end, np.ndarray) else end for end in self))

    def scaled(self, lower: float, upper: float) -> Limits:
        return Limits(self.lower * lower, self.upper * upper)


UNLIMITED = Limits()


@dataclass(frozen=True, eq=False)
class Masses:
    """A and its derivatives at one θ. `bend` is each row's second derivative."""

    partition: RatioSum
    theta: Floats
    value: float
    mean: Floats
    mass: Floats
    bend: Floats

    def hessian(self) -> Floats:
        features = self.partition.features

        def work(block: Features, rows: slice) -> Floats:
            hessian = np.empty((len(self.theta), len(self.theta)))
            hessian[:-1, :-1] = block.gram(self.bend[rows])
            hessian[-1] = hessian[:, -1] = totals(block, self.bend[rows])
            return hessian

        return features.summed(work, features.block_rows(features.columns**2))

    def diagonal(self) -> Floats:
        features = self.partition.features
        squares = features.summed(lambda block, rows: block.squares(self.bend[rows]))
        return np.append(squares, self.bend.sum())

    @cached_property
    def _tabulated(self) -> tuple[Callable[[Floats], Floats], Floats] | None:
        """The product without the intercept, and the Hessian's column for the intercept."""
        features = self.partition.features
        if (product := features.gram_product(self.bend)) is None:
            return None
        return product, features.summed(lambda block, rows: totals(block, self.bend[rows]))

    def product(self, vector: Floats) -> Floats:
        if self._tabulated is not None:
            product, border = self._tabulated
            return np.append(product(vector[:-1]) + border[:-1] * vector[-1], border @ vector)
        return self.partition.features.summed(
            lambda block, rows: totals(block, scores(block, vector) * self.bend[rows])
        )

    def curvature_along(self, directions: Floats) -> Floats:
        def work(block: Features, rows: slice) -> Floats:
            along = scores(block, directions)
            return np.asarray(contracted(along.T, along * self.bend[rows, None]))

        features, count = self.partition.features, directions.shape[1]
        return features.summed(work, features.block_rows(count**2, count))


@dataclass(frozen=True, eq=False)
class RatioSum:
    """`A(θ) = Σ base·ψ(θ·f + intercept)`, where ψ goes on straight past the `limits`.

    With a `leak` it bends that much there, so the limits give a little and A has no flat part.
    """

    features: Features
    base: Floats
    distance: Distance
    limits: Limits = UNLIMITED
    leak: float = 0.0

    @cached_property
    def _score_limits(self) -> Limits | None:
        lower, upper = map(self.distance.score, self.limits)
        return None if np.max(lower) == -np.min(upper) == -np.inf else Limits(lower, upper)

    def row_terms(
        self, rows: slice, base: Floats, score: Floats, mass: Floats, bend: Floats
    ) -> float:
        """Fill in the `mass` and `bend` of some rows, and return their part of A."""
        limits = self._score_limits
        held = score if limits is None else score.clip(*limits.of(rows))
        conjugate, ratio, slope = self.distance.terms(held)
        np.multiply(base, ratio, out=mass)
        np.multiply(base, slope, out=bend)
        value = np.vdot(base, conjugate)
        if limits is not None:
            beyond = np.subtract(score, held, out=held)
            value += np.vdot(mass, beyond)
            bend *= beyond == 0
            if self.leak:
                give = self.leak * base * (beyond != 0)
                value += np.vdot(give, beyond * beyond) / 2
                mass += give * beyond
                bend += give
        return float(value)

    def at(self, theta: Floats) -> Masses:
        mass, bend = np.empty(self.features.rows), np.empty(self.features.rows)

        def work(block: Features, rows: slice) -> Floats:
            score = scores(block, theta)
            value = self.row_terms(rows, self.base[rows], score, mass[rows], bend[rows])
            return np.concat([totals(block, mass[rows]), [value]])

        sums = self.features.fold(work, operator.iadd, self.features.block_rows(scratch=4))
        return Masses(self, theta, float(sums[-1]), sums[:-1], mass, bend)

    def masses(self, theta: Floats) -> Floats:
        """The `mass` of `at` alone."""
        mass = np.empty(self.features.rows)

        def work(rows: slice) -> None:
            score = scores(self.features.block(rows), theta)
            if (limits := self._score_limits) is not None:
                score = score.clip(*limits.of(rows))
            np.multiply(self.base[rows], self.distance.terms(score)[1], out=mass[rows])

        each(work, len(mass), self.features.block_rows(scratch=4))
        return mass

    def take(self, rows: Integers) -> Self:
        features = self.features.take(rows)
        return type(self)(features, self.base[rows], self.distance, self.limits.of(rows))

    def sampled(self, rows: Integers) -> Self:
        """The same sum, estimated from some of the rows."""
        some = self.take(rows)
        return replace(some, base=some.base / some.base.sum())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        features = parts[0].features.joined([part.features for part in parts])
        ends = zip(*(part.limits for part in parts), strict=True)
        limits = Limits(*(np.concat(end) if np.ndim(end[0]) else end[0] for end in ends))
        return cls(features, np.concat([part.base for part in parts]), parts[0].distance, limits)

    @property
    def entries(self) -> float:
        return self.features.rows * (self.features.width + 1)

    @property
    def hessian_work(self) -> float:
        return self.entries * self.features.width / 2


def scores(block: Features, theta: Floats) -> Floats:
    """Fθ with the intercept."""
    result = block.scores(theta[:-1])
    result += theta[-1]
    return result


def totals(block: Features, mass: Floats) -> Floats:
    """Fᵀp with the intercept."""
    return np.concat([block.totals(mass), [mass.sum()]])
