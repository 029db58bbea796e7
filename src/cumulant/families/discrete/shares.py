"""What the families with a vector of probabilities share."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cumulant.families.family import Family, Moments
from cumulant.numerics import symmetric
from cumulant.numerics.divergences import balanced, count_divergence, log_shares, others
from cumulant.numerics.elementwise import Reals, every, padded
from cumulant.numerics.intervals import logit_interval


class Shares(Family):
    """A family with probabilities `p` that sum to 1.

    A member keeps their logarithms, which hold the shares that underflow, and the `_shift` by which
    overcomplete natural parameters exceed those.
    """

    _kept: ClassVar[tuple[str, ...]] = ("_log_p", "_shift")
    p: Reals
    _shift: Reals = 0.0

    @cached_property
    def _log_p(self) -> Reals:
        return log_shares(self.p)

    @classmethod
    def _made(cls, p: Reals, **exact: Any) -> Self:
        if cls._unknown():
            raise cls._lacking()
        cls.domains["p"].require_shape(p.shape, "p")  # type: ignore[union-attr]
        return cls._unchecked(p=p, **exact)

    @classmethod
    def _from_scores(cls, scores: Reals) -> Self:
        """The member with p proportional to exp(`scores`)."""
        top = scores.max(-1, keepdims=True)
        terms = np.exp(scores - top)
        excess = np.log1p(others(terms).min(-1, keepdims=True))
        p = terms / terms.sum(-1, keepdims=True)
        return cls._made(p, _log_p=scores - top - excess, _shift=(top + excess)[..., 0])

    def _trial_kl(self, other: Self) -> Reals:
        """The KL of one trial."""
        apart = balanced(self.p - other.p, self.p + other.p)
        return count_divergence(self.p, None, apart, other._log_p).sum(-1)

    def _trial_variance(self) -> Reals:
        return self.p * others(self.p)

    def _trial_covariance(self) -> Reals:
        """diag(p) − p pᵀ."""
        diagonal = np.eye(self.p.shape[-1], dtype=bool)
        return np.where(diagonal, padded(self._trial_variance()), -symmetric.outer(self.p, self.p))

    def _trials(self) -> Reals:
        """The mean number of trials in one observation."""
        return 1.0

    def _covariance(self) -> Reals:
        return self._trial_covariance() / padded(self._trials(), 2)

    def _errors(self) -> Reals:
        return np.sqrt(self._trial_variance() / padded(self._trials()))

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        """A share near 1 takes its distance from 1 from the others."""
        if every(value < 0.5):
            return None
        place = self._entry_names("p").index(name)
        rest = others(self.p)[..., place]
        return logit_interval(np.log(value / rest), error / (value * rest), level)

    def _dimension(self) -> int:
        return int(self.p.shape[-1]) - 1
