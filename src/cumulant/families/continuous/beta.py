"""The beta family, and the beta prime family of its odds."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.gamma import (
    PLAIN_SHAPE,
    averaged_logs,
    is_plain,
    log_moments,
    plain_shares,
)
from cumulant.families.domains import POSITIVE, UNIT
from cumulant.families.failures import ALL_EQUAL, insist
from cumulant.families.family import Family, Filler, Moments
from cumulant.families.rows import Rows
from cumulant.families.transformed import Transformed
from cumulant.numerics import dirichlet, laws
from cumulant.numerics.elementwise import Reals, columns, every
from cumulant.numerics.gammas import digamma_gap, trigamma
lazy from cumulant.families.continuous import kernels


class Beta(Family):
    """The density ∝ x^(a − 1) (1 − x)^(b − 1): s(x) = (ln x, ln(1 − x)), θ = (a − 1, b − 1).

    It is the Dirichlet family of the two shares x and 1 − x.
    """

    domains = frozendict(a=POSITIVE, b=POSITIVE)
    support = UNIT
    _labels = ("ln x", "ln(1 − x)")
    a: Reals
    b: Reals

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        super().__init__(a=a, b=b)

    @property
    def _alpha(self) -> Reals:
        return columns(self.a, self.b)

    def _natural(self) -> Reals:
        return self._alpha - 1

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(theta[..., 0] + 1, theta[..., 1] + 1)

    def _log_partition(self) -> Reals:
        return dirichlet.log_beta(self._alpha)

    def _fisher(self) -> Reals:
        return dirichlet.fisher(self._alpha)

    def _covariance(self) -> Reals:
        return dirichlet.covariance(self._alpha)

    def _population(self) -> Moments:
        return dirichlet.population(self._alpha)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return dirichlet.log_density(self._alpha, y, spread)

    def _logpdf(self, x: Reals) -> Reals:
        if not every(self.a + self.b < PLAIN_SHAPE):
            return super()._logpdf(x)
        return (self.a - 1) * np.log(x) + (self.b - 1) * np.log1p(-x) - self._log_partition()

    def _filler(self) -> Filler | None:
        return _filler(self, -1.0, self.b - 1)

    def _kl(self, other: Self) -> Reals:
        return dirichlet.kl(self._alpha, other._alpha)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return columns(x, 1 - x)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return dirichlet.divergence(y, centre, difference)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return dirichlet.mean_logs(y, spread)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return dirichlet.moments(statistics)

    _shortcut_takes_batches = True

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        rest = kernels.log_moments(x, 1.0, -1.0) if large else log_moments(1 - x, large)
        return _paired(log_moments(x, large), rest)

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> Moments | None:
        return plain_shares(*averaged_logs(rows, y))

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        if y.shape[-1] != 2:
            raise ValueError
        parts = (*y.tolist(), *spread.tolist()) if y.ndim == 1 else (*y.T, *spread.T)
        if shapes := _plain_shapes(*parts):
            return cls(*shapes) if y.ndim == 1 else cls(shapes[0].T, shapes[1].T)
        insist(dirichlet.deficit(y, spread) > 0, ALL_EQUAL)
        return cls(*np.unstack(dirichlet.estimate(y, spread), axis=-1))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return rng.beta(self.a, self.b, shape)

    def _mean(self) -> Reals:
        return self.a / (self.a + self.b)

    def _variance(self) -> Reals:
        total = self.a + self.b
        return self.a / total * (self.b / total) / (total + 1)

    def _scipy(self) -> Any:
        return stats.beta(self.a, self.b)

    def _law(self) -> Any:
        return laws.beta(self.a, self.b)


class BetaPrime(Transformed):
    """The odds of a beta variable: x / (1 + x) is beta(a, b), and h(x) = 1 / (1 + x)²."""

    domains = Beta.domains
    support = POSITIVE
    _parent = Beta
    _labels = ("ln(x / (1 + x))", "−ln(1 + x)")
    a: Reals
    b: Reals

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        super().__init__(a=a, b=b)

    @staticmethod
    def _forward(x: Reals) -> Reals:
        return x / (1 + x)

    # For a large x the share rounds to 1, so all that follows works with both shares or with x.

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return columns(x / (1 + x), 1 / (1 + x))

    @classmethod
    def _stretch(cls, y: Reals, spread: Reals) -> Reals:
        return 2 * dirichlet.mean_logs(y, spread)[..., 1]

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        rest = 1 / (1 + x)
        return _paired(log_moments(x * rest, large), log_moments(rest, large))

    def _logpdf(self, x: Reals) -> Reals:
        return self._log_density(self._coordinates(x), 0.0)

    def _filler(self) -> Filler | None:
        return _filler(self, 1.0, -self.a - self.b)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        # Gamma(k + 1) U^(1/k) is gamma(k), and its logarithm does not underflow for a small k.
        up, down = (
            np.log(rng.standard_gamma(k + 1, shape)) - rng.standard_exponential(shape) / k
            for k in (self.a, self.b)
        )
        return np.exp(up - down)

    def _mean(self) -> Reals:
        return self.a / np.maximum(self.b - 1, 0)

    def _variance(self) -> Reals:
        return self._mean() * (self._mean() + 1) / np.maximum(self.b - 2, 0)

    def _scipy(self) -> Any:
        return stats.betaprime(self.a, self.b)

    def _law(self) -> Any:
        return self._scipy()


def _filler(member: Beta | BetaPrime, sign: float, exponent: float) -> Filler | None:
    if member.a + member.b >= PLAIN_SHAPE:
        return None
    constant = -float(member._log_partition())
    return lambda x, out: kernels.two_powers(x, out, member.a - 1, sign, exponent, constant)


def _paired(first: Moments, second: Moments) -> Moments | None:
    """The moments of two shares from those of each, if plain sums have given their digits."""
    (y, spread), (rest, rest_spread) = first, second
    weighted = y * spread + rest * rest_spread
    if not (is_plain(y, weighted) and is_plain(rest, weighted)):
        return None
    both = np.array([[y, rest], [spread, rest_spread]])
    both = both if both.ndim == 2 else np.moveaxis(both, 1, -1)
    return both[0], both[1]


def _plain_shapes(y: Reals, rest: Reals, spread: Reals, rest_spread: Reals) -> Moments | None:
    """a and b by Newton's method, for samples whose likelihood equations do not cancel."""
    if not every((y > 1e-3) & (rest > 1e-3) & (spread > 0) & (rest_spread > 0)):
        return None
    exp, log = (math.exp, math.log) if isinstance(y, float) else (np.exp, np.log)
    first, second = y * exp(-spread), rest * exp(-rest_spread)
    deficit = 1 - first - second
    if not every((deficit > 1e-4) & (deficit < 0.7)):
        return None
    # ψ(k) ≈ ln(k − ½) gives the start.
    a, b = (1 + first / deficit) / 2, (1 + second / deficit) / 2
    for _ in range(12):
        total = a + b
        gap, shared = digamma_gap(total), trigamma(total)
        u = log(a / total / y) + spread - digamma_gap(a) + gap
        v = log(b / total / rest) + rest_spread - digamma_gap(b) + gap
        p, q = trigamma(a) - shared, trigamma(b) - shared
        determinant = p * q - shared * shared
        da, db = (q * u + shared * v) / determinant / a, (p * v + shared * u) / determinant / b
        if not every((da > -1) & (db > -1)):
            break
        # The equations are nearly linear in 1/a and 1/b.
        a, b = a / (1 + da), b / (1 + db)
        if every(abs(da) + abs(db) < 1e-8):
            return a, b
    return None
