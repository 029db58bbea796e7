"""The geometric family."""

from typing import Any

import numpy as np
lazy from scipy import stats

from cumulant.families.discrete.chance import FixedChance
from cumulant.families.discrete.negative_binomial import NegativeBinomial
from cumulant.numerics.elementwise import Reals


class Geometric(FixedChance, NegativeBinomial):
    """Failures before the first success, from 0 on: the negative binomial family with r = 1.

    s(x) = x, h(x) = 1, θ = ln(1 − p), A(θ) = −ln(1 − exp θ).

    >>> Geometric.fit([0, 2, 9, 1]).distribution
    Geometric(p=0.25)
    """

    r = np.float64(1)
    known = frozendict(r=r)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return y * self._log_q + self._log_p

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return 0.0 * difference

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        log_above = (x + 1) * self._log_q
        return -np.expm1(log_above), np.exp(log_above)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return np.floor(rng.standard_exponential(shape) / -self._log_q)

    def _scipy(self) -> Any:
        return stats.geom(self.p, loc=-1)
