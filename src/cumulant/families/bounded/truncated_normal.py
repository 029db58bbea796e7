"""The normal family on an interval."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.bounded.truncated_exponential import rate_for_mean
from cumulant.families.bounded.truncation import Truncated, require_order
from cumulant.families.continuous.normal import Normal
from cumulant.families.domains import POSITIVE, REAL, Range
from cumulant.families.failures import insist
from cumulant.families.family import Filler, Moments
from cumulant.families.rows import Rows
from cumulant.numerics import bessel, symmetric
from cumulant.numerics.elementwise import Reals, columns, every, matrix
from cumulant.numerics.masses import Curve, Masses
from cumulant.numerics.matching import exponent, match_moments


class _End(Range):
    """Any number, or an infinity."""

    def contains(self, x: Reals) -> Any:
        return ~np.isnan(x)

    def holds(self, x: Reals) -> bool:
        return every(self.contains(x))


class TruncatedNormal(Truncated):
    """The normal law of this `mean` and `sd`, restricted to [lower, upper] and renormalised.

    s(x) = (x, x²), h(x) = 1, θ = (mean / sd², −1 / (2 sd²)). Either end may be infinite. `fit`
    needs at least one, and takes the other to be infinite if it is left out.

    >>> TruncatedNormal.fit([0.5, 1.0, 1.5, 3.0], lower=0).distribution
    TruncatedNormal(mean=1.13608, sd=1.192, lower=0, upper=inf)
    """

    domains = frozendict(mean=REAL, sd=POSITIVE, lower=_End("a number"), upper=_End("a number"))
    support = REAL
    _labels = ("x", "x²")
    mu: Reals
    sd: Reals

    def __init__(
        self, mean: ArrayLike, sd: ArrayLike, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf
    ) -> None:
        super().__init__(mean=mean, sd=sd, lower=lower, upper=upper)
        require_order(self.lower, self.upper)

    @classmethod
    def fixed(cls, **values: Any) -> type[Any]:
        """The subfamily in which the named parameters have these values.

        Given one end, the other is infinite.
        """
        if not cls.known and values.keys() & {"lower", "upper"}:
            values = {"lower": -np.inf, "upper": np.inf, **values}
        return super().fixed(**values)

    @cached_property
    def _curve(self) -> Curve:
        """About the mode, the log density is slope · d − (d / sd)² / 2."""
        mode = np.clip(self.mu, self.lower, self.upper)
        slope = (self.mu - mode) / self.sd / self.sd
        scale = np.minimum(np.minimum(self.sd, 1 / abs(slope)), self.upper - self.lower)
        return Curve(_log_term, (slope, self.sd), mode, self.lower, self.upper, scale)

    @cached_property
    def _sums(self) -> list[Reals]:
        """−ln p at the mode, the mean less the mode, and the covariances of z and z².

        z is x less its mean, in units of the curve's scale.
        """

        def describe(masses: Masses, scale: Reals) -> list[Reals]:
            z = masses.centred(masses.offsets) / scale
            return [masses.log_total, masses.mean(masses.offsets), *masses.covariances(z, z * z)]

        log_total, lead, *covariances = self._curve.survey(describe, self._curve.scale)
        # With the mode inside, the two sides cancel in the quadrature, but not in the closed form.
        below, above = (self.mu - self.lower) / self.sd, (self.upper - self.mu) / self.sd
        skew = ((self.upper + self.lower) - 2 * self.mu) / self.sd
        ends = np.exp(-(np.minimum(below, above) ** 2) / 2 - log_total)
        closed = -self.sd * (self.sd * np.expm1(-abs(skew) * (below + above) / 2) * ends)
        closed = np.where(np.isnan(skew), 0.0, np.sign(skew) * closed)
        return [log_total, np.where((below > 0) & (above > 0), closed, lead), *covariances]

    def _natural(self) -> Reals:
        return Normal._unchecked(mean=self.mu, sd=self.sd)._natural()

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        cls._ends()
        return cls._unchecked(**Normal._from_natural(theta).parameters)

    def _log_partition(self) -> Reals:
        mode = self._curve.anchor
        return self._sums[0] + mode / self.sd * (self.mu - mode / 2) / self.sd

    def _standard_covariance(self) -> Reals:
        return symmetric.from_triangle(columns(*self._sums[2:]))

    def _fisher(self) -> Reals:
        scale = self._curve.scale
        shear = matrix([[scale, 0.0], [2 * self._mean() * scale, scale * scale]])
        return symmetric.sandwich(shear, self._standard_covariance())

    def _covariance(self) -> Reals:
        scale, relative = self._curve.scale, (self.sd / self._curve.scale) ** 2
        apart = (self.mu - self._curve.anchor) - self._sums[1]
        slopes = matrix([[scale * relative, 2 * apart * relative], [0.0, self.sd * relative]])
        return symmetric.sandwich(slopes, symmetric.inverse(self._standard_covariance()))

    def _population(self) -> Moments:
        return self._mean(), self._variance()

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return Normal._divergence(y, centre, difference)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return Normal._statistics(y, spread)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return Normal._moments(statistics)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        return Normal._shortcut(x, large) if cls._support().holds(x) else None

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> tuple[Reals, ...] | None:
        return Normal._averaged(rows, y)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return self._about_mode(y - self._curve.anchor, np.sqrt(spread))

    def _filler(self) -> Filler:
        return self._peaked(self._curve.anchor, abs(self._curve.parameters[0]), self.sd)

    def _about_mode(self, lead: Reals, sd: Reals) -> Reals:
        """The mean log density of a sample with this `sd`, whose mean is `lead` above the mode."""
        return _log_term(lead, *self._curve.parameters) - (self._sums[0] + (sd / self.sd) ** 2 / 2)

    def _deviation(self) -> Reals:
        return np.sqrt(self._sums[2]) * self._curve.scale

    def _entropy(self) -> Reals:
        return -self._about_mode(self._sums[1], self._deviation())

    def _kl(self, other: Self) -> Reals:
        def describe(masses: Masses, slope: Reals, bend: Reals, sd: Reals) -> list[Reals]:
            z = masses.offsets / sd
            return [masses.divergence(z * (slope - bend * z / 2))]

        mode, ratio = self._curve.anchor, self.sd / other.sd
        bend = (self.sd - other.sd) / other.sd * (ratio + 1)
        slope = ((other.mu - self.mu) * ratio * ratio + (self.mu - mode) * bend) / self.sd
        (near,) = self._curve.survey(describe, slope, bend, self.sd)
        lead = (mode - other._curve.anchor) + self._sums[1]
        far = -other._about_mode(lead, self._deviation()) - self._entropy()
        return np.where(np.isnan(near), far, near)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        lower, upper = cls._ends()
        sd = Normal._estimate(y, spread).sd
        left, right = (lower - y) / sd, (upper - y) / sd
        insist(
            (left < 0) & (right > 0) & (_widest(left, right) > 1 + 1e-13),
            "x is as dispersed as an exponential law between these ends or more, so sd rises "
            "without bound",
        )
        slope, bend = match_moments(_trial_curve, _centred, (0.0, -0.5), left, right)
        whole = Normal(y - sd * slope / (2 * bend), sd / np.sqrt(-2 * bend))
        close = cls._unchecked(**whole.parameters)
        # One more step, by the closed form of the mean, gives a mean near 0 its digits.
        miss = (y - close._curve.anchor) - close._sums[1]
        plain = close._variance() > whole.sd**2 / 2
        step = np.where(plain, miss * (whole.sd**2 / close._variance()), 0.0)
        return cls._unchecked(mean=whole.mu + step, sd=whole.sd)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._curve.draw(rng, shape)

    def _mean(self) -> Reals:
        return self._curve.anchor + self._sums[1]

    def _variance(self) -> Reals:
        return self._deviation() ** 2

    def _law(self) -> Any:
        """scipy's is quicker, but loses its digits on a narrow interval and far from the mean."""
        return self._scipy() if every(self._curve.scale > self.sd / 10) else self._curve.law()

    def _scipy(self) -> Any:
        ends = ((end - self.mu) / self.sd for end in (self.lower, self.upper))
        return stats.truncnorm(*ends, self.mu, self.sd)


def _log_term(step: Reals, slope: Reals, sd: Reals) -> Reals:
    return step * (slope - step / sd * (0.5 / sd))


def _widest(left: Reals, right: Reals) -> Reals:
    """The variance of the exponential law with mean 0 between these ends: the family's limit."""
    half, margin = right / 2 - left / 2, np.minimum(-left, right)
    bounded = half < 100 * margin
    left, right = np.where(bounded, left, -1.0), np.where(bounded, right, 1.0)
    slope = bessel.ratio(0.5, abs(rate_for_mean(0.0, left, right)) * half).slope
    return np.where(bounded, slope * half * half, margin * margin)


def _centred(z: Reals, left: Reals, right: Reals) -> list[Reals]:
    return [z, z * z - 1]


def _trial_curve(slope: Reals, bend: Reals, left: Reals, right: Reals) -> Curve:
    peak = np.clip(-slope / (2 * bend), left, right)
    scale = 1 / np.maximum(np.sqrt(-2 * bend), abs(slope + 2 * bend * peak))
    return Curve(exponent(_centred, 2), (slope, bend, left, right), 0.0, left, right, scale, peak)
