"""Fits in which a structural parameter, such as Weibull's shape, is estimated too.

No summary of fixed size is sufficient for it, so its estimate takes passes of its own.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cumulant.families.failures import Degenerate
from cumulant.families.member import make
from cumulant.families.result import FamilyFit
from cumulant.families.rows import Rows
from cumulant.families.sampling import Sample, summary_of
from cumulant.families.summary import Summary
from cumulant.numerics.elementwise import Reals, padded
lazy from cumulant.families.restricted import with_known


def fit(sample: Sample) -> FamilyFit:
    sample.check()
    family = sample.family
    batch = sample.rows.shape[1 : sample.rows.ndim - family.support.ndim]
    count = padded(sample.totals, len(batch)) + np.zeros(batch)
    whole = Summary(family, count, 0.0, 0.0, groups=sample.groups)
    whole.require_weight()
    try:
        with np.errstate(all="ignore"):
            if given := (*family.known,):
                estimate, variance = family._profile_given(sample)
                found: Mapping[str, Reals] = dict.fromkeys(family.structural, estimate)
                summary, member = _summary(sample, found), family._unchecked(**found)
                covariance = padded(variance, 2)
            else:
                found = family._profile(sample)
                summary = _summary(sample, found)
                member = summary.estimate()
                covariance = member._profile_covariance(sample)
    except Degenerate as error:
        raise whole.no_maximum(error.cause, error.index) from None
    summary, kept = replace(summary, family=member.family), sample if sample.in_memory else None
    return FamilyFit(member, summary, kept, (*found,), covariance / padded(count, 2), given)


def _summary(sample: Sample, found: Mapping[str, Reals]) -> Summary:
    """The summary under the structural parameters that were `found` for each sample."""
    family = with_known(sample.family._unfixed or sample.family, found)
    single = not any(map(np.ndim, found.values()))
    # An estimated end of the support can leave rows of weight 0 outside it.
    unweighted = sample.in_memory and sample.weights is None
    if single and (unweighted or family._support() is sample.family._support()):
        return replace(sample, family=family).summarise()
    return sample.fold(partial(_by_row, family, sample.groups, found), Summary._merged)


def _by_row(family: Any, groups: Any, found: Mapping[str, Reals], x: Reals, rows: Rows) -> Summary:
    """The summary of a block of samples that each have their own structural parameters."""
    known = {**family.known, **{name: rows.each(found[name]) for name in found}}
    summary = summary_of(make("ByRow", family, (), known=known), groups, x, rows)
    known.clear()  # a class lingers until the next collection of cycles
    return replace(summary, family=family)
