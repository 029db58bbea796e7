"""The likelihood-ratio test of a curved or fixed family against the family that holds it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy import special

from cumulant.errors import InputError, NoMaximum
from cumulant.families.derived import Subfamily
from cumulant.families.family import Family, kl
from cumulant.families.member import brief
from cumulant.families.summary import Summary
from cumulant.numerics.elementwise import Reals
lazy from cumulant.families.result import FamilyFit


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio:
    """Twice the log-likelihood that the full family gains, against χ² with `df` degrees of freedom.

    A small `p_value` speaks against the subfamily. For a batch or groups, the figures are arrays.
    """

    statistic: Reals
    df: int
    p_value: Reals

    def __repr__(self) -> str:
        statistic, p_value = brief(np.asarray(self.statistic)), brief(np.asarray(self.p_value))
        return f"LikelihoodRatio(statistic={statistic}, df={self.df}, p_value={p_value})"


def likelihood_ratio(fit: FamilyFit) -> LikelihoodRatio:
    """See `FamilyFit.likelihood_ratio`."""
    member = fit.distribution
    if not isinstance(member, Subfamily):
        raise InputError(
            f"{fit.summary.family.__name__} is a full exponential family, with none around it to "
            "be tested against; the test is for cm.curved, or a family with a parameter fixed"
        )
    inner = member._inner
    df = inner._dimension() - member._dimension()
    if df < 1:
        raise InputError(
            f"{type(member).__name__} has as many parameters as {type(inner).__name__}, "
            "so there is nothing to test"
        )
    # The full fit matches the sample's mean statistic, so its gain is a KL, which cannot cancel.
    statistic = (
        2 * fit.count * kl(_full_fit(replace(fit.summary, family=inner.family), inner), inner)
    )
    p_value = special.chdtrc(df, statistic)
    if np.ndim(statistic):
        return LikelihoodRatio(statistic, df, p_value)
    return LikelihoodRatio(float(statistic), df, float(p_value))


def _full_fit(summary: Summary, inner: Any) -> Family:
    try:
        return summary.fit().distribution
    except NoMaximum:
        if not summary.family.support.discrete:
            raise
    # Probabilities are bounded, so an empty cell leaves a finite supremum. A trace of the
    # subfamily's own fit brings the sample just inside the edge.
    mean, spread = inner._population()
    trace = replace(summary, count=summary.count * 1e-15, mean=mean, spread=spread, remainder=0.0)
    return (summary + trace).fit().distribution
