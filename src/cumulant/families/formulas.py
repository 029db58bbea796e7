"""What a family states: ten formulas, and more only where a default does not hold or is slow.

A sample enters only through the mean of some *coordinates* y(x) and its *spread*, the mean Bregman
divergence of y from that mean: the variance for the normal family, ln(mean) − mean(ln) for the
gamma family. These hold the same information as the mean of s(x), without its cancellation. One
observation is a sample with spread 0, so one formula gives both density and likelihood, and the
member's own mean and spread turn it into entropy.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from cumulant.errors import InputError
from cumulant.families.domains import Domain
from cumulant.families.member import Member
from cumulant.families.rows import Rows
from cumulant.families.sampling import Sample
from cumulant.families.summary import Summary
from cumulant.inputs.numbers import as_real
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, padded
from cumulant.numerics.quadrature import bregman

type Moments = tuple[Reals, Reals]
"""The mean of the coordinates, and their spread."""

type Filler = Callable[[Reals, Reals], bool]
"""Writes ln p(x) for unchecked x to its second argument, and says whether it could."""


def spread_parts(spread: Reals) -> Moments:
    """The two entries of a spread that is a pair, or a plain 0 for one observation."""
    return (spread[..., 0], spread[..., 1]) if np.ndim(spread) else (spread, spread)


class Formulas(Member):
    """The hooks behind `Family`. They trust their input, and run with NumPy's warnings off."""

    is_natural: ClassVar[bool] = False
    """Whether s(x) = x."""
    is_minimal: ClassVar[bool] = True
    """Whether no linear combination of the statistics is constant."""

    _labels: ClassVar[tuple[str, ...]]

    @abstractmethod
    def _natural(self) -> Reals:
        """θ. It must accept complex parameters, which give its derivatives."""

    @classmethod
    @abstractmethod
    def _from_natural(cls, theta: Reals) -> Self: ...

    @abstractmethod
    def _log_partition(self) -> Reals: ...

    @abstractmethod
    def _fisher(self) -> Reals: ...

    @abstractmethod
    def _population(self) -> Moments:
        """The mean and spread of an endless sample from this member."""

    @abstractmethod
    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        """The mean of ln p(x) − `_offset(x)` over a sample with this mean and spread."""

    @classmethod
    @abstractmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        """The most likely member for a sample with this mean and spread."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        """Draws of the given `shape`, which ends in the batch's."""

    @abstractmethod
    def _mean(self) -> Reals: ...

    @abstractmethod
    def _variance(self) -> Reals: ...

    # Defaults.

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return x

    @classmethod
    def _rounds(cls) -> bool:
        """Whether `_rounding` can tell what float64 drops from the coordinates."""
        return False

    @classmethod
    def _rounding(cls, x: Reals, y: Reals) -> Reals:
        """The exact coordinates of x less the rounded ones, y."""
        return 0 * y

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        """The Bregman divergence of y from `centre`, where `difference` is y − centre."""
        return 0.0 * difference

    @classmethod
    def _recentred(cls, spread: Reals, y: Reals, centre: Reals, difference: Reals) -> Reals:
        """The mean divergence from `centre` of a sample with mean y and this `spread`."""
        return spread + cls._divergence(y, centre, difference)

    @classmethod
    def _spread(cls, rows: Rows, y: Reals, centre: Reals, difference: Reals) -> Reals:
        """The spread of a block of `rows`."""
        return rows.average(cls._recentred(0.0, y, centre, difference))

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        """The mean of s(x) over a sample with this mean and spread."""
        return padded(y)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        """A mean and spread that give these mean `statistics`."""
        return statistics[..., 0], 0.0

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        """ln h(x)."""
        return 0.0

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        """The part of ln p(x) that is free of parameters and left out of `_log_density`."""
        return 0.0

    @classmethod
    def _support(cls) -> Domain:
        return cls.support

    @classmethod
    def _read(cls, x: object) -> Reals:
        """The user's observations as an array of numbers."""
        return as_real(x, "x")

    def _write(self, x: Reals) -> Any:
        """Observations as the user knows them."""
        return x

    @classmethod
    def _suited(cls, x: object) -> type[Self]:
        """The family with the structure that can be read off the observations."""
        return cls

    @classmethod
    def _telling(cls, x: object) -> Any:
        """The places of a few observations from which `_suited` reads what it would from all."""
        return np.zeros(1, np.intp)

    @classmethod
    def _profile(cls, sample: Sample) -> Mapping[str, Reals]:
        """The most likely structural parameters for each sample. Some weights may be 0."""
        raise cls._lacking()

    @classmethod
    def _profile_given(cls, sample: Sample) -> tuple[Reals, Reals]:
        """The one structural parameter and n times its variance, where all others are `known`."""
        raise cls._lacking()

    def _profile_covariance(self, sample: Sample) -> Reals:
        """n times the covariance of all the estimates, structural ones included."""
        raise self._lacking()

    def _profile_interval(
        self, count: Reals, level: float, given: Collection[str]
    ) -> Moments | None:
        """A confidence interval for a structural estimate that is not asymptotically normal."""
        return None

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self | None:
        """The most likely member with some parameters `given`, where that has a closed form."""
        return None

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        """The mean and spread of unweighted and unchecked rows, where plain sums are accurate.

        The `remainder` and `offset` of a `Summary` may follow. Only a `large` sample is worth a
        compiled kernel.
        """
        return None

    _shortcut_takes_batches: ClassVar[bool] = False
    """Whether `_shortcut` also takes a batch of samples of numbers, each along the last axis."""

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> tuple[Reals, ...] | None:
        """The same by plain sums over the coordinates of checked `rows`, with weights or groups.

        Only the `remainder` may follow. A group without weight may have any finite spread.
        """
        return None

    @classmethod
    def _summarised(cls, sample: Sample) -> Summary | None:
        """The summary of a whole unchecked sample, where the family has a better way to it."""
        return None

    def _filler(self) -> Filler | None:
        """A compiled log density of this single member, for a large contiguous x."""
        return None

    @classmethod
    def _width(cls, event: tuple[int, ...]) -> int:
        """About how many numbers one observation of this shape becomes in a pass."""
        return math.prod(event)

    def _statistic_names(self) -> list[str]:
        return [*self._labels]

    def _expectation(self) -> Reals:
        return self.family._statistics(*self._population())

    def _entropy(self) -> Reals:
        return -self._log_density(*self._population())

    def _logpdf(self, x: Reals) -> Reals:
        return self._log_density(self.family._coordinates(x), 0.0) + self.family._offset(x)

    def _residuals(self, y: Reals, spread: Reals) -> Reals:
        return self._expectation() - self.family._statistics(y, spread)

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        """The duality gap: the entropy should equal the sample's cross-entropy."""
        return abs(self._log_density(y, spread) - self._log_density(*self._population()))

    def _kl(self, other: Self) -> Reals:
        """The difference of cross-entropies, or a form for close members where that cancels."""
        moments = self._population()
        own, cross = self._log_density(*moments), other._log_density(*moments)
        far = own - cross
        if np.all(far > 1e-2):
            return far
        near = self._kl_near(other)
        return np.where(abs(near - far) <= 1e-13 * (1 + abs(own) + abs(cross)), near, far)

    def _kl_near(self, other: Self) -> Reals:
        start = self._natural()
        step = other._natural() - start

        def curvature(t: float) -> Reals:
            fisher = self.family._from_natural(start + t * step)._fisher()
            return np.vecdot(step, np.matvec(fisher, step))

        return bregman(curvature, 0.0, 1.0)

    def _information(self) -> Reals:
        """The Fisher information of one observation about the entries of the free parameters."""
        return symmetric.sandwich(self._jacobian(type(self)._natural).mT, self._fisher())

    def _covariance(self) -> Reals:
        """The inverse of `_information`: n times the covariance of the estimates."""
        return symmetric.inverse(self._information())

    def _errors(self) -> Reals:
        return np.sqrt(symmetric.diagonal(self._covariance()))

    def _errors_given(self, given: Collection[str]) -> Reals | None:
        """`_errors` of the rest with some parameters `given`, if they leave θ on a flat surface."""
        return None

    def _covariance_given(self, y: Reals, spread: Reals, given: Collection[str]) -> Reals | None:
        """`_observed_covariance` of the rest with some parameters `given`, in closed form."""
        return None

    def _observed_covariance(self, y: Reals, spread: Reals) -> Reals | None:
        """`_covariance` from the observed information, where that is not the expected one."""
        return None

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        """A confidence interval for the entry `name`, where the usual one does not serve."""
        return None

    def _dimension(self) -> int:
        """The number of parameters that the data can determine."""
        return int(self._natural().shape[-1])

    def _scipy(self) -> Any:
        raise InputError(f"scipy.stats has no counterpart of {type(self).__name__}")

    def _law(self) -> Any:
        """What supplies `cdf`, `sf`, `ppf` and `isf`."""
        return self._scipy()
