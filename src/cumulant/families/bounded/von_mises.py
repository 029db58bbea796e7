"""The von Mises family of angles."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.domains import NOT_NEGATIVE, REAL
from cumulant.families.failures import insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.numerics import bessel, symmetric
from cumulant.numerics.elementwise import Reals, columns, every, matrix, padded
from cumulant.numerics.gammas import LOG_2PI
from cumulant.numerics.intervals import reach
from cumulant.numerics.masses import Curve
lazy from cumulant.families.bounded import kernels

_ROUNDING = 1e-28
"""The spread of equal angles that are written some turns apart."""

_ALL_EQUAL = "all angles are equal, so the likelihood rises without bound with kappa"


class VonMises(Family):
    """Angles in radians: s(x) = (cos x, sin x), h(x) = 1, θ = kappa (cos mean, sin mean).

    A(θ) = ln 2π I₀(|θ|). Any real x is an angle, and a fitted mean lies in (−π, π]. Draws, `cdf`,
    `quantile` and `variance` take the turn from mean − π to mean + π.

    >>> VonMises.fit(np.radians([350, 10, 20, 340, 30])).distribution
    VonMises(mean=0.105649, kappa=9.94236)
    """

    domains = frozendict(mean=REAL, kappa=NOT_NEGATIVE)
    support = REAL
    _labels = ("cos x", "sin x")
    _shortcut_takes_batches = True
    mu: Reals
    kappa: Reals

    def __init__(self, mean: ArrayLike, kappa: ArrayLike) -> None:
        super().__init__(mean=mean, kappa=kappa)

    @cached_property
    def _ratio(self) -> bessel.Ratio:
        return bessel.ratio(0, self.kappa)

    @cached_property
    def _log_peak(self) -> Reals:
        return -LOG_2PI - bessel.log_scaled_mean(0, self.kappa)

    def _natural(self) -> Reals:
        return padded(self.kappa) * self._coordinates(self.mu)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(*_polar(theta))

    def _log_partition(self) -> Reals:
        return self.kappa - self._log_peak

    def _fisher(self) -> Reals:
        cos, sin = np.cos(self.mu), np.sin(self.mu)
        axes = symmetric.diagonal_matrix(columns(self._ratio.slope, self._ratio.over_x))
        return symmetric.sandwich(matrix([[cos, -sin], [sin, cos]]), axes)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return columns(np.cos(x), np.sin(x))

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return difference[..., 0] ** 2 + difference[..., 1] ** 2

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return y

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        length = _polar(statistics)[1]
        return statistics, (1 - length) * (1 + length)

    def _population(self) -> Moments:
        length, shortfall, *_ = self._ratio
        return padded(length) * self._coordinates(self.mu), shortfall * (1 + length)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return self._log_peak - self.kappa * _mean_versine(y, spread, self.mu)

    def _logpdf(self, x: Reals) -> Reals:
        return self._log_peak + _log_term(x - self.mu, self.kappa)

    def _filler(self) -> Filler:
        figures = float(self.mu), float(self.kappa), float(self._log_peak)
        return lambda x, out: kernels.log_densities(x, *figures, out)

    def _entropy(self) -> Reals:
        return self.kappa * self._ratio.complement - self._log_peak

    def _kl(self, other: Self) -> Reals:
        turn = -self._ratio.value * _log_term(other.mu - self.mu, other.kappa)
        return bessel.divergence(0, other.kappa, self.kappa) + turn

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        n = x.shape[-1]
        if large:
            means = np.empty((2, *x.shape[:-1]))
            kernels.circular_means(x.reshape(-1, n), means.reshape(2, -1))
        else:
            apart = x - x[..., :1]
            means = np.add.reduce([np.sin(apart), 2 * np.sin(apart / 2) ** 2], -1) / n
        sine, versine = means
        spread = versine * (2 - versine) - sine * sine
        # A first angle of many turns would round the others away.
        if not every((spread > versine / 100) & (abs(x[..., 0]) < 1e3)):
            return None
        cos, sin, cosine = np.cos(x[..., 0]), np.sin(x[..., 0]), 1 - versine
        return columns(cos * cosine - sin * sine, sin * cosine + cos * sine), spread

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(spread > _ROUNDING, _ALL_EQUAL)
        mean, length = _polar(y)
        return cls(mean, bessel.invert_ratio(0, length, spread / (1 + length)))

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        if "kappa" in given:
            insist(given["kappa"] > 0, "with kappa at 0, every mean is as likely as any other")
            return cls(_polar(y)[0], given["kappa"])
        versine = _mean_versine(y, spread, given["mean"])
        insist(versine > _ROUNDING, _ALL_EQUAL)
        cosine = np.vecdot(y, cls._coordinates(given["mean"]))
        insist(cosine > 0, "the angles point away from the given mean, so kappa falls to 0")
        return cls(given["mean"], bessel.invert_ratio(0, cosine, versine))

    def _precisions(self) -> Reals:
        return columns(self.kappa * self._ratio.value, self._ratio.slope)

    def _information(self) -> Reals:
        return symmetric.diagonal_matrix(self._precisions())

    def _covariance(self) -> Reals:
        return symmetric.diagonal_matrix(1 / self._precisions())

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        """No interval for the mean is longer than a turn, and one for kappa can reach 0."""
        margin = reach(level) * error
        if name == "mean":
            return value - np.minimum(margin, np.pi), value + np.minimum(margin, np.pi)
        factor, weak = np.exp(margin / np.asarray(value)), value < margin
        return np.where(weak, 0.0, value / factor), np.where(weak, value + margin, value * factor)

    def _curve(self) -> Curve:
        scale = 1 / np.sqrt(1 + self.kappa)
        return Curve(_log_term, (self.kappa,), self.mu, self.mu - np.pi, self.mu + np.pi, scale)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self.mu + rng.vonmises(0.0, self.kappa, shape)

    def _mean(self) -> Reals:
        return self.mu

    def _variance(self) -> Reals:
        return self._curve().survey(lambda masses: [masses.mean(masses.offsets**2)])[0]

    def _law(self) -> Any:
        """scipy's is a normal approximation from kappa = 50 on."""
        return self._curve().law()

    def _scipy(self) -> Any:
        return stats.vonmises(self.kappa, self.mu)


def _log_term(angle: Reals, kappa: Reals) -> Reals:
    return np.sin(angle / 2) ** 2 * (-2 * kappa)


def _polar(vector: Reals) -> tuple[Reals, Reals]:
    cos, sin = np.unstack(vector, axis=-1)
    angle = np.arctan2(sin, cos)
    return np.where(angle == -np.pi, np.pi, angle)[()], np.hypot(cos, sin)


def _mean_versine(y: Reals, spread: Reals, mean: Reals) -> Reals:
    """The mean of 1 − cos(x − `mean`), which is half the squared distance on the circle."""
    return ((y[..., 0] - np.cos(mean)) ** 2 + (y[..., 1] - np.sin(mean)) ** 2 + spread) / 2
