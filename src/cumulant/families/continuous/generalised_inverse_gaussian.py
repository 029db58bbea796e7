"""The generalised inverse Gaussian family."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.errors import InputError
from cumulant.families.continuous.gamma import Gamma
from cumulant.families.continuous.inverse_gaussian import InverseGaussian, two_sided_filler
from cumulant.families.domains import POSITIVE, REAL
from cumulant.families.failures import ALL_EQUAL, insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.families.formulas import spread_parts
from cumulant.inputs.numbers import require
from cumulant.numerics import gammas, hyperbolic, symmetric
from cumulant.numerics.divergences import expm1_excess, log_divergence, log_ratio
from cumulant.numerics.elementwise import Reals, columns, every, matrix, padded
from cumulant.numerics.inversion import Law
from cumulant.numerics.masses import Masses


class GeneralisedInverseGaussian(Family):
    """The density ∝ x^(p − 1) exp(−(a x + b/x) / 2).

    s(x) = (ln x, x, 1/x), h(x) = 1 and θ = (p − 1, −a/2, −b/2). The spread is that of the gamma
    family and that of the inverse Gaussian family.

    >>> print(GeneralisedInverseGaussian(p=-0.5, a=1, b=4).mean().round(12))
    2.0
    """

    domains = frozendict(p=REAL, a=POSITIVE, b=POSITIVE)
    support = POSITIVE
    _labels = ("ln x", "x", "1/x")
    p: Reals
    a: Reals
    b: Reals

    def __init__(self, p: ArrayLike, a: ArrayLike, b: ArrayLike) -> None:
        super().__init__(p=p, a=a, b=b)
        omega, least = np.asarray(self._omega), hyperbolic.LEAST_OMEGA
        require(omega, omega >= least, "√(a b)", f"{least:g} or more")

    @property
    def _omega(self) -> Reals:
        return np.sqrt(self.a) * np.sqrt(self.b)

    @cached_property
    def _weights(self) -> tuple[Reals, Reals]:
        """α = a·peak/2 and β = b/(2·peak)."""
        return hyperbolic.weights(self.p, self._omega)

    @cached_property
    def _peak(self) -> Reals:
        """The x at the mode of ln x. Below, u is ln(x / peak)."""
        alpha, beta = self._weights
        return np.where(self.p >= 0, 2 * alpha / self.a, self.b / (2 * beta))

    @cached_property
    def _figures(self) -> list[Reals]:
        """The log normaliser, mean, entropy and two gaps of u."""
        return hyperbolic.survey(
            lambda m, *_: [m.log_total, m.mean(m.offsets), m.entropy(), *hyperbolic.gaps(m)],
            *self._weights,
        )

    def _natural(self) -> Reals:
        return columns(self.p - 1, -self.a / 2, -self.b / 2)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(theta[..., 0] + 1, -2 * theta[..., 1], -2 * theta[..., 2])

    def _log_partition(self) -> Reals:
        return self.p * np.log(self._peak) - sum(self._weights) + self._figures[0]

    def _fisher(self) -> Reals:
        def describe(masses: Masses, *_: Reals) -> list[Reals]:
            u = masses.offsets
            return masses.covariances(u, np.expm1(u), np.expm1(-u))

        relative = symmetric.from_triangle(columns(*hyperbolic.survey(describe, *self._weights)))
        units = columns(1.0, self._peak, 1 / self._peak)
        return relative * padded(units) * units[..., None, :]

    def _population(self) -> Moments:
        _, centre, _, above, below = self._figures
        mean = self._peak * np.exp(centre + above)
        return mean, columns(above, np.expm1(above + below) / mean)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        gap, reciprocal = spread_parts(spread)
        (alpha, beta), peak = self._weights, self._peak
        above = log_divergence(y, peak, y - peak) + gap
        below = log_divergence(peak, y, peak - y) + (peak * reciprocal - gap)
        return gap - np.log(y) - self._figures[0] - alpha * above - beta * below

    def _filler(self) -> Filler | None:
        alpha, beta = map(float, self._weights)
        return two_sided_filler(self, self._peak[()], self.p - 1, alpha, beta)

    def _entropy(self) -> Reals:
        return self._figures[2] + self._figures[1] + np.log(self._peak)

    def _kl(self, other: Self) -> Reals:
        """For close members, a sum over a grid that covers both."""
        alpha, beta = self._weights
        step = other.p - self.p
        rise, fall = (other.a - self.a) / self.a, (other.b - self.b) / self.b
        shift = log_ratio(other._peak, self._peak)
        low, high = hyperbolic.span(alpha, beta)
        other_low, other_high = (end + shift for end in hyperbolic.span(*other._weights))
        far = -other._log_density(*self._population()) - self._entropy()
        close = far < 1e-2
        if not np.any(close):
            return far
        ends = (
            np.where(close, np.fmin(low, other_low), low),
            np.where(close, np.fmax(high, other_high), high),
        )

        def describe(
            masses: Masses, _: Reals, __: Reals, step: Reals, up: Reals, down: Reals
        ) -> Any:
            u = masses.offsets
            return [masses.divergence((step - up + down) * u + hyperbolic.log_term(u, up, down))]

        near = hyperbolic.survey(describe, alpha, beta, step, alpha * rise, beta * fall, ends=ends)
        return np.where(close, near[0], far)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return columns(*(f._divergence(y, centre, difference) for f in (Gamma, InverseGaussian)))

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        gap, reciprocal = spread_parts(spread)
        return columns(np.log(y) - gap, y, 1 / y + reciprocal)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        y, gap = Gamma._moments(statistics)
        return y, columns(gap, statistics[..., 2] - 1 / y)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        # The estimate rests on the third moment, which plain sums keep only in a wide sample.
        if not (moments := Gamma._shortcut(x, large)) or moments[1] < 0.05:
            return None
        return moments[0], np.array([moments[1], np.mean(1 / x) - 1 / moments[0]])

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        above, excess = spread[..., 0], y * spread[..., 1]
        insist((above > 0) & (excess > 0), ALL_EQUAL)
        below = np.log1p(excess) - above
        # The family is not steep: these are the gaps of its two edges with the sample's `excess`.
        edge = gammas.digamma_gap(1 + 1 / excess)
        rising = (
            "the likelihood keeps rising as {} falls to 0, where the family becomes {}; fit that"
        )
        insist(above > edge, rising.format("b", "Gamma"))
        insist(below > edge, rising.format("a", "InverseGamma"))
        p, omega = hyperbolic.match(above, below)
        if not every(omega > hyperbolic.LEAST_OMEGA):
            raise InputError(
                f"the estimate of √(a b) is below {hyperbolic.LEAST_OMEGA:g}, the least that this "
                "family takes; fit its limits, Gamma and InverseGamma"
            )
        scale = y / cls._unchecked(p=p, a=omega, b=omega)._mean()
        return cls(p, omega / scale, omega * scale)

    def _covariance(self) -> Reals:
        """By QR: for a narrow member the statistics are too nearly collinear to square first."""

        def describe(masses: Masses, *_: Reals) -> Any:
            u = masses.offsets
            parts = (masses.centred(part) for part in (u, expm1_excess(u), expm1_excess(-u)))
            root = np.linalg.qr(columns(*parts) * padded(np.sqrt(masses.masses)), mode="r")
            return np.linalg.inv(root).reshape(-1, 9).T

        flat = columns(*hyperbolic.survey(describe, *self._weights))
        slopes = matrix([[1.0, -1, 1], [0, -2 / self._peak, 0], [0, 0, -2 * self._peak]])
        root = slopes @ flat.reshape(*flat.shape[:-1], 3, 3)
        return root @ root.mT

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._peak * np.exp(hyperbolic.draw(rng, *self._weights, shape))

    def _mean(self) -> Reals:
        return self._population()[0]

    def _variance(self) -> Reals:
        return self._fisher()[..., 1, 1]

    def _scipy(self) -> Any:
        return stats.geninvgauss(self.p, self._omega, scale=np.sqrt(self.b) / np.sqrt(self.a))

    def _law(self) -> Law:
        """scipy integrates the density from 0, and misses a peak that is narrow or far from 1."""

        def tails(x: Reals) -> tuple[Reals, Reals]:
            u, (alpha, beta) = log_ratio(x, self._peak), self._weights
            sides = np.where(u >= 0, alpha, beta), np.where(u >= 0, beta, alpha)
            tail = np.exp(hyperbolic.log_tail(abs(u), *sides) - self._figures[0])
            return np.where(u >= 0, 1 - tail, tail), np.where(u >= 0, tail, 1 - tail)

        return Law(tails, 0.0, np.inf, False, self.batch_shape)
