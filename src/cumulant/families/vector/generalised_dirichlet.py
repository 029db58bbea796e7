"""The generalised Dirichlet family of Connor and Mosimann (1969)."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.families.continuous.gamma import averaged_logs, log_moments, plain_shares
from cumulant.families.domains import POSITIVE, SHARES, TOLERANCE, Vectors, first_false, numbered
from cumulant.families.failures import Degenerate
from cumulant.families.family import Family, Moments
from cumulant.families.products.repeated import interleaved, side_by_side, split_evenly
from cumulant.families.rows import Rows
from cumulant.families.vector.dirichlet import Dirichlet, draw_shares
from cumulant.numerics import dirichlet
from cumulant.numerics.arrays import EPSILON
from cumulant.numerics.elementwise import Reals, columns, every, joined


class GeneralisedDirichlet(Family):
    """k + 1 shares, of which the i-th takes a part z_i ~ beta(a_i, b_i) of what is left.

    s(x) is the ln z_i and then the ln(1 − z_i), θ = (a − 1, b − 1), and h(x) = 1 / Π (what is left
    before share i), for i up to k. The coordinates are the pairs (z_i, 1 − z_i).

    >>> GeneralisedDirichlet(a=[1, 3], b=[1, 1]).mean().tolist()
    [0.5, 0.375, 0.125]
    """

    domains = frozendict(a=Vectors(POSITIVE), b=Vectors(POSITIVE))
    support = SHARES
    a: Reals
    b: Reals

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        super().__init__(a=a, b=b)

    @cached_property
    def _breaks(self) -> Dirichlet:
        return Dirichlet._unchecked(alpha=columns(self.a, self.b))

    def _natural(self) -> Reals:
        return joined(self.a, self.b) - 1

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(*np.split(theta + 1, 2, axis=-1))

    def _log_partition(self) -> Reals:
        return self._breaks._log_partition().sum(-1)

    def _fisher(self) -> Reals:
        return interleaved(self._breaks._fisher())

    def _population(self) -> Moments:
        return self._breaks._population()

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return self._breaks._log_density(y, spread).sum(-1) + _log_jacobian(y, spread)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        # Dividing by what is left can put equal parts a few roundings apart.
        varies = dirichlet.deficit(y, spread) > (4 * EPSILON) ** 2 * y.prod(-1)
        if not every(varies):
            *index, i = first_false(varies)
            cause = (
                f"column {i + 1} (counting from 1) takes the same part of what is left in every "
                f"row, so the likelihood rises without bound with a_{i + 1} and b_{i + 1}"
            )
            raise Degenerate(cause, tuple(index))
        return cls(*np.moveaxis(dirichlet.estimate(y, spread), -1, 0))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        alpha = self._breaks.alpha
        shares = _broken(draw_shares(rng, alpha, (*shape, *alpha.shape[-2:])))
        return np.maximum(shares, np.finfo(np.float64).tiny)

    def _mean(self) -> Reals:
        return _broken(self._breaks._mean())

    def _variance(self) -> Reals:
        # ln(E[x²] / E[x]²) adds up over independent factors.
        alpha = self._breaks.alpha
        excess = np.log1p(alpha[..., ::-1] / alpha / (alpha.sum(-1, keepdims=True) + 1))
        return self._mean() ** 2 * np.expm1(_broken(excess, np.add))

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        left = np.cumsum(x[..., ::-1], axis=-1)[..., ::-1]
        return columns(x[..., :-1], left[..., 1:]) / left[..., :-1, None]

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return dirichlet.divergence(y, centre, difference)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> Moments | None:
        shares = np.array(x.T, order="C")
        left = shares.copy()
        for i in reversed(range(len(left) - 1)):  # a cumulative sum along short rows is far slower
            left[i] += left[i + 1]
        if not (shares.min() > 0 and abs(left[0] - 1).max() <= TOLERANCE):
            return None
        shares[:-1] /= left[:-1]
        means, gaps = log_moments(shares[:-1], large)
        rests, rest_gaps = log_moments(np.divide(left[1:], left[:-1], out=shares[:-1]), large)
        return plain_shares(columns(means, rests), columns(gaps, rest_gaps))

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> Moments | None:
        return plain_shares(*averaged_logs(rows, y))

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return side_by_side(dirichlet.mean_logs(y, spread))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return dirichlet.moments(split_evenly(statistics, 2))

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return _log_jacobian(cls._coordinates(x), 0.0)

    def _statistic_names(self) -> list[str]:
        parts = numbered("z", self.a.shape[-1])
        return [*(f"ln {z}" for z in parts), *(f"ln(1 − {z})" for z in parts)]

    def _event_shape(self) -> tuple[int, ...]:
        return (self.a.shape[-1] + 1,)

    def _kl(self, other: Self) -> Reals:
        return self._breaks._kl(other._breaks).sum(-1)

    def _covariance(self) -> Reals:
        return interleaved(self._breaks._covariance())

    def _errors(self) -> Reals:
        return side_by_side(self._breaks._errors())


def _log_jacobian(y: Reals, spread: Reals) -> Reals:
    """The mean of ln h(x): each 1 − z_i is a factor of what is left before every later share."""
    return -dirichlet.mean_logs(y, spread)[..., 1] @ np.arange(y.shape[-2], dtype=float)[::-1]


def _broken(parts: Reals, times: np.ufunc = np.multiply) -> Reals:
    """The shares, from the pairs (z_i, 1 − z_i)."""
    one = np.full(1, times.identity, dtype=float)
    return times(joined(parts[..., 0], one), joined(one, times.accumulate(parts[..., 1], axis=-1)))
