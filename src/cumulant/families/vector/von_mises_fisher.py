"""The von Mises–Fisher family."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.domains import NOT_NEGATIVE, SPHERE, TOLERANCE, numbered
from cumulant.families.failures import insist
from cumulant.families.family import Family, Moments
from cumulant.families.vector.peers import single
from cumulant.families.vector.scatter import squared_length
from cumulant.numerics import bessel, symmetric
from cumulant.numerics.arrays import EPSILON, contracted
from cumulant.numerics.divergences import others
from cumulant.numerics.elementwise import Reals, every, joined, padded
from cumulant.numerics.intervals import reach

_BALANCED = "the vectors sum to 0, so every mean is equally likely"


class VonMisesFisher(Family):
    """Unit vectors with density ∝ exp(kappa mean·x) per unit of the sphere's area.

    s(x) = x, h(x) = 1 and θ = kappa · mean. The spread is 1 − |mean of x|².

    >>> VonMisesFisher(mean=[0.6, 0.8, 0], kappa=10).natural.tolist()
    [6.0, 8.0, 0.0]
    """

    domains = frozendict(mean=SPHERE, kappa=NOT_NEGATIVE)
    support = SPHERE
    is_natural = True
    mu: Reals
    kappa: Reals

    def __init__(self, mean: ArrayLike, kappa: ArrayLike) -> None:
        super().__init__(mean=mean, kappa=kappa)

    @cached_property
    def _ratio(self) -> bessel.Ratio:
        return bessel.ratio(_order(self.mu), self.kappa)

    @cached_property
    def _log_peak(self) -> Reals:
        return -_log_area(self.mu) - bessel.log_scaled_mean(_order(self.mu), self.kappa)

    def _natural(self) -> Reals:
        return padded(self.kappa) * self.mu

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(*_polar(theta))

    def _log_partition(self) -> Reals:
        return _log_area(self.mu) + bessel.log_mean(_order(self.mu), self.kappa)

    def _fisher(self) -> Reals:
        along = padded(self._ratio.slope, 2) * symmetric.outer(self.mu, self.mu)
        return along + padded(self._ratio.over_x, 2) * self._across()

    def _across(self) -> Reals:
        """I − mean meanᵀ."""
        diagonal = np.eye(self.mu.shape[-1], dtype=bool)
        return np.where(diagonal, padded(others(self.mu**2)), -symmetric.outer(self.mu, self.mu))

    def _population(self) -> Moments:
        return self._mean(), self._ratio.complement * (1 + self._ratio.value)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return self._log_peak - self.kappa * (squared_length(y - self.mu) + spread) / 2

    @classmethod
    def from_expectation(cls, expectation: ArrayLike) -> Self:
        """The member with mean parameters E[x]; the uniform one if they are 0."""
        return cls._converted(lambda t: cls._matching(*cls._moments(t)), expectation, "expectation")

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(squared_length(y) > EPSILON**2, _BALANCED)
        return cls._matching(y, spread)

    @classmethod
    def _matching(cls, y: Reals, spread: Reals) -> Self:
        # Scaling to length 1 leaves vectors of one direction a rounding or two apart.
        cause = "all the directions are equal, so the likelihood rises without bound with kappa"
        insist(spread > (5 * EPSILON) ** 2, cause)
        mean, length = _polar(y)
        return cls(mean, bessel.invert_ratio(_order(y), length, spread / (1 + length)))

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "kappa" in given:
            insist(squared_length(y) > EPSILON**2, _BALANCED)
            insist(given["kappa"] > 0, "with kappa = 0, every mean is equally likely")
            return cls(_polar(y)[0], given["kappa"])
        mean = given["mean"]
        along, complement = np.maximum(y @ mean, 0.0), (squared_length(y - mean) + spread) / 2
        insist(
            complement > (5 * EPSILON) ** 2, "every vector equals the mean, so kappa has no bound"
        )
        return cls(mean, bessel.invert_ratio(_order(y), along, complement))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        d = self.mu.shape[-1]
        drop = _draw_drops(rng, np.broadcast_to(self.kappa, shape).ravel(), d).reshape(*shape, 1)
        side = rng.standard_normal((*shape, d))
        side -= self.mu * padded(np.vecdot(side, self.mu))
        side *= np.sqrt(drop * (2 - drop) / padded(squared_length(side)))
        return SPHERE.tidy((1 - drop) * self.mu + side)

    def _mean(self) -> Reals:
        return padded(self._ratio.value) * self.mu

    def _variance(self) -> Reals:
        squares = self.mu**2
        return padded(self._ratio.slope) * squares + padded(self._ratio.over_x) * others(squares)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return SPHERE.tidy(x)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return squared_length(difference)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        lengths = np.sqrt(squared_length(x))
        y = contracted(1 / lengths, x) / len(x)
        spread = 1 - y @ y
        return (y, spread) if spread > 1e-2 and every(abs(lengths - 1) <= TOLERANCE) else None

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return y

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics, 1 - squared_length(statistics)

    def _statistic_names(self) -> list[str]:
        return numbered("x", self.mu.shape[-1])

    def _kl(self, other: Self) -> Reals:
        turn = other.kappa * self._ratio.value * squared_length(self.mu - other.mu) / 2
        return bessel.divergence(_order(self.mu), other.kappa, self.kappa) + turn

    def _covariance(self) -> Reals:
        across = self._across() / padded(self.kappa * self._ratio.value, 2)
        return symmetric.block_diagonal(across, padded(1 / self._ratio.slope, 2))

    def _errors(self) -> Reals:
        mean = others(self.mu**2) / padded(self.kappa * self._ratio.value)
        return np.sqrt(joined(mean, padded(1 / self._ratio.slope)))

    def _covariance_given(self, y: Reals, spread: Reals, given: Collection[str]) -> Reals:
        if "mean" in given:
            return padded(1 / self._ratio.slope, 2)
        return self._across() / padded(self.kappa * np.vecdot(y, self.mu), 2)

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        """With the mean fixed, kappa can be estimated at 0, where the log scale does not reach."""
        if name != "kappa" or every(value > 0):
            return None
        margin = reach(level) * error
        return np.maximum(value - margin, 0.0), value + margin

    def _scipy(self) -> Any:
        single(self)
        if not self.kappa:
            return stats.uniform_direction(len(self.mu))
        return stats.vonmises_fisher(self.mu, float(self.kappa))


def _order(x: Reals) -> float:
    return float(x.shape[-1] / 2 - 1)


def _log_area(x: Reals) -> float:
    half = float(x.shape[-1] / 2)
    return math.log(2) + half * math.log(math.pi) - math.lgamma(half)


def _polar(v: Reals) -> Moments:
    """The direction and length of v. The zero vector gets the first axis."""
    length = np.hypot.reduce(v, axis=-1)
    return np.where(padded(length) > 0, v / padded(length), np.arange(v.shape[-1]) == 0), length


def _draw_drops(rng: np.random.Generator, kappa: Reals, d: int) -> Reals:
    """Draws of 1 − mean·x. Wood (1994), Simulation of the von Mises Fisher distribution."""
    drops, waiting = np.empty(len(kappa)), np.arange(len(kappa))
    while len(waiting):
        k = kappa[waiting]
        b = (d - 1) / (2 * k + np.hypot(2 * k, d - 1))
        first, second = rng.standard_gamma((d - 1) / 2, (2, len(k)))
        below = second + b * first
        drops[waiting] = drop = 2 * b * first / below
        odds = (1 + b) * (first + second) / (2 * below)
        log_chance = k * (2 * b / (1 + b) - drop) + (d - 1) * np.log(odds)
        waiting = waiting[~(log_chance >= -rng.exponential(size=len(k)))]
    return drops
