"""The Pareto family."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.exponential import Exponential
from cumulant.families.continuous.gamma import log_moments
from cumulant.families.domains import POSITIVE, Range, shown
from cumulant.families.failures import insist
from cumulant.families.family import Filler, Moments
from cumulant.families.rows import aligned
from cumulant.families.sampling import Sample
from cumulant.families.transformed import Transformed
from cumulant.numerics.divergences import log_ratio
from cumulant.numerics.elementwise import Reals, every, matrix
lazy from cumulant.families.continuous import kernels


class Pareto(Transformed):
    """The power law P(X > x) = (minimum / x)^shape: s(x) = ln(x / minimum), h(x) = 1/x."""

    domains = frozendict(shape=POSITIVE, minimum=POSITIVE)
    support = POSITIVE
    structural = ("minimum",)
    _parent = Exponential
    _labels = ("ln(x / minimum)",)
    shape: Reals
    minimum: Reals

    def __init__(self, shape: ArrayLike, minimum: ArrayLike) -> None:
        super().__init__(shape=shape, minimum=minimum)

    @classmethod
    def _support(cls) -> Range:
        if (least := cls.known.get("minimum")) is None:
            return POSITIVE
        return Range(f"finite and at least {shown(least, 'the minimum')}", least, closed=True)

    @classmethod
    def _forward(cls, x: Reals) -> Reals:
        return log_ratio(x, cls._given("minimum"))

    @classmethod
    def _backward(cls, y: Reals) -> Reals:
        root = np.exp(y / 2)  # exp y itself can overflow where the product does not
        return cls._given("minimum") * root * root

    @classmethod
    def _stretch(cls, y: Reals, spread: Reals) -> Reals:
        return -y - np.log(cls._given("minimum"))

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        least, (mean, spread) = cls._given("minimum"), log_moments(x, large)
        y = np.log(mean / least) - spread
        return (y, 0 * y) if x.min() >= least and every((y > 1e-2) & (y < math.inf)) else None

    def _filler(self) -> Filler | None:
        least, peak = self.minimum, np.log(self.shape) - np.log(self.minimum)

        def fill(x: Reals, out: Reals) -> bool:
            return x.min() >= least and kernels.power(
                x, out, 1 / least, 1, -1 - self.shape, 0.0, peak
            )

        return fill if self.shape < 1e3 else None

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Any:
        insist(y > 0, "every value equals the minimum, so the shape rises without bound")
        return super()._estimate(y, spread)

    @classmethod
    def _profile(cls, sample: Sample) -> Mapping[str, Reals]:
        return {"minimum": sample.least()}

    @classmethod
    def _profile_given(cls, sample: Sample) -> tuple[Reals, Reals]:
        least = sample.least()
        return least, _variance_of_least(sample, least, cls.known["shape"])

    def _profile_covariance(self, sample: Sample) -> Reals:
        own = _variance_of_least(sample, self.minimum, self.shape)
        return matrix([[self.shape**2, 0.0], [0.0, own]])

    def _profile_interval(self, count: Reals, level: float, given: Collection[str]) -> Moments:
        """The minimum is never above its estimate. The pivot is exponential, or F(2, 2n − 2)."""
        tail = -math.log1p(-level)
        reach = tail / count if given else np.expm1(tail / np.maximum(count - 1, 0))
        return self.minimum * np.exp(-reach / self.shape), self.minimum

    def _mean(self) -> Reals:
        return self.minimum * self.shape / np.maximum(self.shape - 1, 0)

    def _variance(self) -> Reals:
        return self._mean() ** 2 / self.shape / np.maximum(self.shape - 2, 0)

    def _scipy(self) -> Any:
        return stats.pareto(self.shape, scale=self.minimum)


def _variance_of_least(sample: Sample, least: Reals, shape: Reals) -> Reals:
    """n times it. The least of n values is Pareto with n times the shape, and independent of it."""
    return (least / shape) ** 2 / aligned(sample.totals, least)
