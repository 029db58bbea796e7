"""The log-partition function A, as the solver sees it and as a sum over rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from cumulant.features.base import BLOCK_ENTRIES, Features, Indicators, Work
from cumulant.numerics.arrays import Floats, Integers, contracted
from cumulant.numerics.pool import fold

# The square of a smaller mass underflows.
_TINY = 1e-154


class Point(Protocol):
    """A and its derivatives at one θ. Outside A's domain `value` is infinite."""

    @property
    def theta(self) -> Floats: ...
    @property
    def value(self) -> float: ...
    @property
    def mean(self) -> Floats:
        """∇A."""

    def hessian(self) -> Floats:
        """∇²A."""

    def diagonal(self) -> Floats:
        """The diagonal of ∇²A, or a close bound above it."""

    def product(self, vector: Floats) -> Floats:
        """∇²A times `vector`."""

    def curvature_along(self, directions: Floats) -> Floats:
        """Vᵀ ∇²A V, which keeps its digits where it is far smaller than ∇²A."""


class Partition[P: Point](Protocol):
    """A convex function A, which is all that the solver knows of a model."""

    def at(self, theta: Floats) -> P: ...

    @property
    def entries(self) -> float:
        """How many numbers one evaluation reads."""

    @property
    def hessian_work(self) -> float:
        """How many multiplications the Hessian takes."""


@dataclass(frozen=True, eq=False)
class Tilt:
    """The distribution over rows at one θ. `mass` adds up to 1, and `least` is its minimum."""

    partition: RowSum
    theta: Floats
    value: float
    mean: Floats
    mass: Floats
    least: float

    def hessian(self) -> Floats:
        return self.partition.hessian(self)

    def diagonal(self) -> Floats:
        features = self.partition.features
        squares = self.mean
        if not isinstance(features, Indicators):
            squares = features.summed(lambda block, rows: block.squares(self.mass[rows]))
        return squares - self.mean * self.mean

    @cached_property
    def terms(self) -> Floats:
        """A bound on Σ |mass·f|, the terms of the mean."""
        features = self.partition.features

        def capped(cap: float) -> Floats:
            mass = np.square(np.minimum(self.mass / cap, 1))
            squares = features.summed(lambda block, rows: block.squares(mass[rows]))
            return np.asarray(cap * np.sqrt(squares * features.rows))

        return capped(1) + (capped(_TINY) if self.least < _TINY else 0)

    @cached_property
    def _gram_product(self) -> Callable[[Floats], Floats] | None:
        one_case = isinstance(self.partition, OneCase)
        return self.partition.features.gram_product(self.mass) if one_case else None

    @property
    def tabulated(self) -> bool:
        """Whether a `product` needs no pass over the rows."""
        return self._gram_product is not None

    def product(self, vector: Floats) -> Floats:
        if self._gram_product is not None:
            return self._gram_product(vector) - self.mean * float(self.mean @ vector)

        def work(block: Features, rows: slice) -> Floats:
            deviations = self.partition.deviations(self, vector, block, rows)
            deviations *= self.mass[rows]
            return block.totals(deviations)

        return self.partition.fold(work, np.add)

    def curvature_along(self, directions: Floats) -> Floats:
        return self.partition.curvature_along(self, directions)


class RowSum(ABC):
    """An A that sums `exp(log_base + θ·f)` over the rows of `features`, in one or more cases.

    Knowing the rows lets the engine prove that targets are impossible or on the boundary.
    """

    features: Features
    log_base: Floats | None

    @abstractmethod
    def at(self, theta: Floats) -> Tilt: ...

    @abstractmethod
    def hessian(self, tilt: Tilt) -> Floats: ...

    @abstractmethod
    def deviations(self, tilt: Tilt, vector: Floats, block: Features, rows: slice) -> Floats:
        """The scores of `vector` in one block, less their mean within each case."""

    @abstractmethod
    def summit(self, direction: Floats) -> tuple[float, Floats]:
        """The greatest mean score of any distribution, and each row's shortfall from the best."""

    @abstractmethod
    def take(self, rows: Integers, log_base: Floats | None) -> Self:
        """The same sum over some of the rows, which are in increasing order."""

    def products(self, tilt: Tilt, directions: Floats) -> Floats:
        """∇²A times a matrix, a few columns at a time, for features that are `whole`."""
        count, parts = max(16 * BLOCK_ENTRIES // self.features.rows, 1), [directions[:, :0]]
        block = self.features.block(rows := slice(0, self.features.rows))
        for start in range(0, directions.shape[1], count):
            deviations = self.deviations(tilt, directions[:, start : start + count], block, rows)
            deviations *= tilt.mass[:, None]
            # The deviations' mean is 0 but for rounding, which would swamp a flat direction.
            parts.append(block.totals(deviations) - np.outer(tilt.mean, deviations.sum(axis=0)))
        return np.hstack(parts)

    def curvature_along(self, tilt: Tilt, directions: Floats) -> Floats:
        if self.features.whole:
            return directions.T @ self.products(tilt, directions)

        def work(block: Features, rows: slice) -> Floats:
            deviations = self.deviations(tilt, directions, block, rows)
            return np.asarray(contracted(deviations.T, deviations * tilt.mass[rows, None]))

        count = directions.shape[1]
        return self.fold(work, np.add, self.features.block_rows(count**2, count))

    def changes(self, tilt: Tilt, direction: Floats) -> Floats:
        """The slope of each row's log-mass along `direction`."""
        changes = np.empty(self.features.rows)

        def work(block: Features, rows: slice) -> None:
            changes[rows] = self.deviations(tilt, direction, block, rows)

        self.fold(work, lambda first, second: None)
        return changes

    def restricted(self, rows: Integers) -> Self:
        return self.take(rows, None if self.log_base is None else self.log_base[rows])

    def fold[T](self, work: Work[T], merge: Callable[[T, T], T], block: int | None = None) -> T:
        """One pass, in blocks that `deviations` can work on."""
        return self.features.fold(work, merge, block)

    def log_mass(self, block: Features, rows: slice, theta: Floats) -> Floats:
        """`log_base + θ·f` in one block."""
        scores = block.scores(theta)
        if self.log_base is not None:
            scores += self.log_base[rows]
        return scores

    @cached_property
    def floor(self) -> float:
        """A number below which `A(θ) − θ·t` cannot fall if any distribution has mean t."""
        return 0.0 if self.log_base is None else float(self.log_base.min())

    @cached_property
    def entries(self) -> float:
        return self.features.rows * (self.features.width + 1)

    @cached_property
    def hessian_work(self) -> float:
        return self.entries * self.features.width / 2


class OneCase(RowSum):
    """A(θ) = ln Σ exp(log_base + θ·f) over all rows."""

    def __init__(self, features: Features, log_base: Floats | None = None) -> None:
        self.features, self.log_base = features, log_base
        self._whole, self._block_rows = None, features.block_rows()
        if features.rows <= self._block_rows:
            self._whole = features.block(slice(0, features.rows))

    def fold[T](self, work: Work[T], merge: Callable[[T, T], T], block: int | None = None) -> T:
        if self._whole is None or (block or math.inf) < self.features.rows:
            return self.features.fold(work, merge, block)
        return work(self._whole, slice(0, self.features.rows))

    def at(self, theta: Floats) -> Tilt:
        if (whole := self._whole) is not None:
            mass = self.log_mass(whole, slice(None), theta)
            mass -= (peak := float(np.maximum.reduce(mass)))
            total = float(np.add.reduce(np.exp(mass, out=mass)))
            mean = whole.totals(mass) / total
            mass *= 1 / total
            least = float(np.minimum.reduce(mass))
            return Tilt(self, theta, peak + math.log(total), mean, mass, least)
        mass = np.empty(self.features.rows)
        peaks: dict[int, float] = {}

        # Each block is scaled by its own greatest term, so nothing overflows.
        def work(block: Features, rows: slice) -> tuple[float, float, Floats]:
            scores = self.log_mass(block, rows, theta)
            peak = peaks[rows.start] = float(np.maximum.reduce(scores))
            scores -= peak
            terms = np.exp(scores, out=mass[rows])
            return peak, float(np.add.reduce(terms)), block.totals(terms)

        peak, total, totals = self.fold(work, _merge_sums)

        def normalise(rows: slice) -> float:
            mass[rows] *= math.exp(peaks[rows.start] - peak) / total
            return float(np.minimum.reduce(mass[rows]))

        least = fold(normalise, min, len(mass), self._block_rows)
        return Tilt(self, theta, peak + math.log(total), totals / total, mass, least)

    def hessian(self, tilt: Tilt) -> Floats:
        if self._whole is not None:
            gram = self._whole.gram(tilt.mass)
        else:
            size = self.features.block_rows(self.features.columns**2)
            gram = self.features.summed(lambda block, rows: block.gram(tilt.mass[rows]), size)
        hessian: Floats = gram - tilt.mean[:, None] * tilt.mean
        return hessian

    def deviations(self, tilt: Tilt, vector: Floats, block: Features, rows: slice) -> Floats:
        scores = block.scores(vector)
        scores -= tilt.mean @ vector
        return scores

    def summit(self, direction: Floats) -> tuple[float, Floats]:
        scores = self.features.all_scores(direction)
        top = float(scores.max())
        return top, np.subtract(top, scores, out=scores)

    def take(self, rows: Integers, log_base: Floats | None) -> Self:
        return type(self)(self.features.take(rows), log_base)


def _merge_sums(
    first: tuple[float, float, Floats], second: tuple[float, float, Floats]
) -> tuple[float, float, Floats]:
    peak = max(first[0], second[0])
    a, b = math.exp(first[0] - peak), math.exp(second[0] - peak)
    return peak, a * first[1] + b * second[1], a * first[2] + b * second[2]
