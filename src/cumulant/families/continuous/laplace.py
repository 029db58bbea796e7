"""The Laplace family."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.exponential import Exponential
from cumulant.families.domains import POSITIVE, REAL
from cumulant.families.failures import insist
from cumulant.families.family import Filler
from cumulant.families.sampling import Sample
from cumulant.families.transformed import Transformed
from cumulant.numerics.elementwise import Reals, padded
lazy from cumulant.families.continuous import kernels


class Laplace(Transformed):
    """The two-sided exponential law: s(x) = |x − location|, h(x) = ½, θ = −1 / scale."""

    domains = frozendict(location=REAL, scale=POSITIVE)
    support = REAL
    structural = ("location",)
    _parent = Exponential
    _labels = ("|x − location|",)
    location: Reals
    scale: Reals

    def __init__(self, location: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(location=location, scale=scale)

    def _inward(self) -> Mapping[str, Reals]:
        return {"rate": 1 / self.scale}

    @classmethod
    def _outward(cls, inner: Any) -> Mapping[str, Reals]:
        return {"scale": 1 / inner.rate}

    @classmethod
    def _forward(cls, x: Reals) -> Reals:
        return abs(x - cls._given("location"))

    @classmethod
    def _stretch(cls, y: Reals, spread: Reals) -> Reals:
        return -math.log(2)  # the two sides share each distance

    def _filler(self) -> Filler:
        peak = -np.log(2 * self.scale)
        return lambda x, out: kernels.peaked(x, out, self.location, 1 / self.scale, 0.0, peak)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Any:
        insist(y > 0, "every value equals the location, so the scale shrinks to 0")
        return super()._estimate(y, spread)

    @classmethod
    def _profile(cls, sample: Sample) -> Mapping[str, Reals]:
        return {"location": sample.medians()}

    @classmethod
    def _profile_given(cls, sample: Sample) -> tuple[Reals, Reals]:
        return sample.medians(), cls.known["scale"] ** 2

    def _profile_covariance(self, sample: Sample) -> Reals:
        # The likelihood has a corner at the median, so this is the expected information.
        return np.eye(2) * padded(self.scale**2, 2)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return rng.laplace(self.location, self.scale, shape)

    def _mean(self) -> Reals:
        return self.location

    def _variance(self) -> Reals:
        return 2 * self.scale**2

    def _scipy(self) -> Any:
        return stats.laplace(self.location, self.scale)

    def _law(self) -> Any:
        return self._scipy()
