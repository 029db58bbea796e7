"""The Conway–Maxwell–Poisson family.

ln x! enters through its height above the chord between two neighbouring counts. That is 0 on both,
so a sample's spread is 0 exactly when it holds no more than two adjacent values.
"""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special

from cumulant import text
from cumulant.errors import InputError
from cumulant.families.discrete.counts import Counts
from cumulant.families.domains import POSITIVE, Range
from cumulant.families.failures import insist
from cumulant.families.family import Moments
from cumulant.numerics import symmetric
from cumulant.numerics.divergences import count_divergence, log_ratio
from cumulant.numerics.elementwise import Reals, columns, matrix
from cumulant.numerics.gammas import stirling
from cumulant.numerics.masses import Curve, Masses
from cumulant.numerics.matching import exponent, match_moments

_CENTRES = Range("below 1e250, as it is near the mean", upper=1e250)


class ConwayMaxwellPoisson(Counts):
    """P(x) ∝ rateˣ / (x!)^nu: s(x) = (x, ln x!), h(x) = 1, θ = (ln rate, −nu).

    nu = 1 is Poisson; a smaller nu gives a variance above the mean, and a larger one below.

    >>> ConwayMaxwellPoisson.fit([2, 3, 3, 4, 5, 3]).distribution
    ConwayMaxwellPoisson(rate=296.676, nu=4.3253)
    """

    domains = frozendict(rate=POSITIVE, nu=POSITIVE)
    _labels = ("x", "ln x!")
    _kept = ("_log_rate", "_centre")
    rate: Reals
    nu: Reals

    def __init__(self, rate: ArrayLike, nu: ArrayLike) -> None:
        super().__init__(rate=rate, nu=nu)
        with np.errstate(all="ignore"):
            _CENTRES.require(self._centre, "rate^(1/nu)")

    @cached_property
    def _log_rate(self) -> Reals:
        return np.log(self.rate)

    @cached_property
    def _centre(self) -> Reals:
        return self.rate ** (1 / self.nu)

    @cached_property
    def _chord(self) -> tuple[Reals, Reals]:
        """A count k beside the mode, and ln P(k + 1) − ln P(k)."""
        upper = np.maximum(np.rint(self._centre), 1)
        rise = self.nu * log_ratio(self._centre, upper)
        return upper - 1, np.where(upper == 1, self._log_rate, rise)

    def _curve(self) -> Curve:
        k, rise = self._chord
        return Curve(_log_term, (k, rise, self.nu), k, 0.0, np.inf, peak=1.0 * (rise > 0))

    @cached_property
    def _sums(self) -> list[Reals]:
        """−ln P(mode), the mean, the spread, and the covariances of x with the height above k."""

        def describe(masses: Masses, k: Reals) -> list[Reals]:
            steps, mean = masses.offsets, masses.mean(masses.offsets)
            shift = np.floor(mean)[:, None]
            spread = masses.mean(_height(steps - shift, k + shift))
            covariances = masses.covariances(steps, _height(steps, k))
            return [masses.log_total, k[:, 0] + mean, spread, *covariances]

        return self._curve().survey(describe, self._chord[0])

    def _natural(self) -> Reals:
        return columns(self._log_rate, -self.nu)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        log_rate, nu = theta[..., 0], -theta[..., 1]
        return cls(np.exp(log_rate), nu)._keeping(_log_rate=log_rate, _centre=np.exp(log_rate / nu))

    def _log_partition(self) -> Reals:
        mode = self._chord[0] + (self._chord[1] > 0)
        return self._sums[0] + (mode * self._log_rate - self.nu * special.gammaln(mode + 1))

    def _chord_covariance(self) -> Reals:
        return symmetric.from_triangle(columns(*self._sums[3:]))

    def _fisher(self) -> Reals:
        shear = matrix([[1.0, 0.0], [np.log1p(self._chord[0]), 1.0]])
        return symmetric.sandwich(shear, self._chord_covariance())

    def _log_covariance(self) -> Reals:
        """The covariance for ln rate and nu; the square of the rate itself can overflow."""
        slopes = matrix([[1.0, -np.log1p(self._chord[0])], [0.0, -1.0]])
        return symmetric.sandwich(slopes, symmetric.inverse(self._chord_covariance()))

    def _covariance(self) -> Reals:
        scales = columns(self.rate, 1.0)
        return self._log_covariance() * symmetric.outer(scales, scales)

    def _errors(self) -> Reals:
        return np.sqrt(symmetric.diagonal(self._log_covariance())) * columns(self.rate, 1.0)

    def _population(self) -> Moments:
        return self._sums[1], self._sums[2]

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        whole, k = np.floor(y), np.floor(centre)
        return _height(whole - k, k) + (y - whole) * log_ratio(whole + 1, k + 1)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return columns(y, _log_factorial(y) + spread)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics[..., 0], statistics[..., 1] - _log_factorial(statistics[..., 0])

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        k, rise = self._chord
        height = self._recentred(spread, y, k, y - k)
        return rise * ((y - k) - (rise > 0)) - self.nu * height - self._sums[0]

    def _entropy(self) -> Reals:
        return self._curve().entropy()

    def _kl(self, other: Self) -> Reals:
        def describe(masses: Masses, *change: Reals) -> list[Reals]:
            return [masses.divergence(_log_term(masses.offsets, *change)), masses.entropy()]

        k, nu = self._chord[0], other.nu - self.nu
        rise = log_ratio(other.rate, self.rate) - nu * np.log1p(k)
        near, entropy = self._curve().survey(describe, k, rise, nu)
        return np.where(np.isnan(near), -other._log_density(*self._population()) - entropy, near)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(y > 0, "every value is 0, so ln rate falls without bound")
        insist(spread > 0, "x holds one count or two adjacent ones, so nu rises without bound")
        if np.any(y > 2**53):  # the rate and nu then cannot place the mean within its spread
            raise InputError("ConwayMaxwellPoisson fits counts up to 2^53, beyond which they round")
        k = np.floor(y)
        geometric = Curve(np.multiply, (-np.log1p(1 / y),), 0.0, 0.0, np.inf)
        (widest,) = geometric.survey(lambda m, k: [m.mean(_height(m.offsets - k, k))], k)
        insist(
            spread < widest * (1 - 1e-13),
            "x is as dispersed as a geometric law or more, so nu falls to 0; try NegativeBinomial",
        )
        nu = np.minimum(0.5 / spread, 1 + y)
        start = nu * np.log((y + 0.5) / (k + 1)) - np.log1p(0.5 / y), -nu
        rise, bend = match_moments(_trial_curve, _centred, start, k, y - k, spread)
        log_rate = rise - bend * np.log1p(k)
        if np.any(log_rate > 709):
            raise InputError(
                "x varies so little for its size that the ConwayMaxwellPoisson rate, "
                f"exp({text.number(np.max(log_rate))}), is beyond float64"
            )
        return cls._from_natural(columns(log_rate, bend))

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        return self._curve().tails(x)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._curve().draw(rng, shape)

    def _mean(self) -> Reals:
        return self._sums[1]

    def _variance(self) -> Reals:
        return self._sums[3]


def _log_factorial(y: Reals) -> Reals:
    """ln y!, along the chords between the whole numbers."""
    whole = np.floor(y)
    return special.gammaln(whole + 1) + (y - whole) * np.log1p(whole)


def _height(step: Reals, k: Reals) -> Reals:
    """ln (k + step)! − ln k! − step ln(k + 1)."""
    z = (k + step) + 1
    height = (stirling(z) - stirling(k + 1)) + count_divergence(z, k + 1, step)
    return np.where((step == 0) | (step == 1), 0.0, height)


def _log_term(step: Reals, k: Reals, rise: Reals, nu: Reals) -> Reals:
    return rise * (step - (rise > 0)) - nu * _height(step, k)


def _centred(step: Reals, k: Reals, mean: Reals, spread: Reals) -> list[Reals]:
    return [step - mean, _height(step, k) - spread]


def _trial_curve(rise: Reals, bend: Reals, k: Reals, *targets: Reals) -> Curve:
    peak = np.floor((k + 1) * np.exp(np.minimum(-rise / bend, 100))) - k
    return Curve(exponent(_centred, 2), (rise, bend, k, *targets), k, 0.0, np.inf, peak=peak)
