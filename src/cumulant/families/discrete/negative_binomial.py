"""The negative binomial family."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special, stats

from cumulant.families.discrete import dispersion
from cumulant.families.discrete.chance import NEGATIVE, Chance, log_complement, split_divergence
from cumulant.families.discrete.counts import tallied
from cumulant.families.discrete.poisson import draw_poisson
from cumulant.families.domains import POSITIVE, UNIT
from cumulant.families.failures import insist
from cumulant.families.sampling import Sample
from cumulant.numerics.elementwise import Reals, every, matrix, padded
from cumulant.numerics.gammas import factorial_remainder, stirling
from cumulant.numerics.masses import Curve


class NegativeBinomial(Chance):
    """Failures before success number `r`, which need not be whole; the mean is r (1 − p) / p.

    s(x) = x, h(x) = Γ(r + x) / (Γ(r) x!), θ = ln(1 − p), A(θ) = −r ln(1 − exp θ).
    `fit` estimates r unless it is given.

    >>> NegativeBinomial.fit([0, 2, 9, 1], r=2).distribution
    NegativeBinomial(r=2, p=0.4)
    """

    domains = frozendict(r=POSITIVE, p=UNIT)
    structural: ClassVar[tuple[str, ...]] = ("r",)
    r: Reals

    def __init__(self, r: ArrayLike, p: ArrayLike) -> None:
        super().__init__(r=r, p=p)

    def _natural(self) -> Reals:
        return padded(self._log_q)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        NEGATIVE.require(theta, "θ")
        return cls._from_logs(log_complement(theta[..., 0]), theta[..., 0])

    def _log_partition(self) -> Reals:
        return -self.r * self._log_p

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        r = cls._given("r")
        return cls._offset(x) + r * np.log1p(x / r) + special.xlog1py(x, r / x)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        excess = self.r * self._q - y * self.p
        return -split_divergence(self.r, y, excess, self._log_p, self._log_q) - spread

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return _offset(x, cls._given("r"))

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        r = cls._given("r")
        p, q = r / (r + centre), centre / (r + centre)
        return split_divergence(r, y, -difference * p, np.log(p), np.log(q))

    def _kl(self, other: Self) -> Reals:
        return self.r / self.p * self._trial_kl(other)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist(y > 0, "every value is 0, so ln(1 − p) falls without bound")
        return cls._from_odds(cls._given("r"), y)

    @classmethod
    def _profile(cls, sample: Sample) -> Mapping[str, Reals]:
        return {"r": dispersion.estimate(tallied(sample), "x")}

    @classmethod
    def _profile_given(cls, sample: Sample) -> tuple[Reals, Reals]:
        return dispersion.estimate_given(tallied(sample), cls.known["p"])

    def _profile_covariance(self, sample: Sample) -> Reals:
        own, slope = dispersion.variance_of_r(tallied(sample), self.r), self.p * self._q / self.r
        given_r = self._covariance()[..., 0, 0]
        return matrix([[own, slope * own], [slope * own, given_r + slope * slope * own]])

    def _covariance(self) -> Reals:
        return padded(self.p * self.p * self._q / self.r, 2)

    def _curve(self) -> Curve:
        mode = np.floor(np.maximum(self.r - 1, 0) * self._q / self.p)
        parameters = mode, self._mean() - mode, self.r, self.p, self._log_p, self._log_q
        return Curve(_log_term, parameters, mode, 0.0, np.inf)

    def _tails(self, x: Reals) -> tuple[Reals, Reals]:
        if every(self.r <= 1e5) and every(x <= 1e15):
            return self._beta_tails(self.r, x + 1)
        return super()._tails(x)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return draw_poisson(rng, rng.gamma(self.r, self._q / self.p, shape), shape)

    def _mean(self) -> Reals:
        return self.r * self._q / self.p

    def _variance(self) -> Reals:
        return self._mean() / self.p

    def _scipy(self) -> Any:
        return stats.nbinom(self.r, self.p)


def _offset(x: Reals, r: Reals) -> Reals:
    return (stirling(r + x) - stirling(r)) - factorial_remainder(x)


def _log_term(step: Reals, mode: Reals, lead: Reals, r: Reals, p: Reals, *logs: Reals) -> Reals:
    x = mode + step
    return _offset(x, r) - split_divergence(r, x, (lead - step) * p, *logs)
