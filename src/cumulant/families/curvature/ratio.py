"""The likelihood-ratio test of a curved or fixed family against the family that holds it."""

from dataclasses import replace
from typing import Any

from cumulant.engine.ratio import LikelihoodRatio
from cumulant.errors import InputError, NoMaximum
from cumulant.families.derived import Subfamily
from cumulant.families.family import Family, kl
from cumulant.families.summary import Summary
lazy from cumulant.families.result import FamilyFit


def likelihood_ratio(fit: FamilyFit) -> LikelihoodRatio:
    """See `FamilyFit.likelihood_ratio`."""
    member = fit.distribution
    if fit.given:
        raise InputError(
            f"with {fit.profiled[0]} estimated, the test needs the data again: fit "
            f"{type(member).__name__} with nothing fixed, and compare the two log_likelihood values"
        )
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
    return LikelihoodRatio.of(statistic, df)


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
