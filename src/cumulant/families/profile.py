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
            found = family._profile(sample)
            given = replace(sample, family=with_known(family, found))
            # An estimated end of the support can leave rows of weight 0 outside it.
            unweighted = sample.in_memory and sample.weights is None
            if not np.ndim(count) and (unweighted or given.family._support() is family._support()):
                summary = given.summarise()
            else:
                work = partial(_by_row, given.family, sample.groups, found)
                summary = sample.fold(work, Summary._merged)
            member = summary.estimate()
            covariance = member._profile_covariance(sample) / padded(count, 2)
    except Degenerate as error:
        raise whole.no_maximum(error.cause, error.index) from None
    summary, kept = replace(summary, family=member.family), sample if sample.in_memory else None
    return FamilyFit(member, summary, kept, (*found,), covariance)


def _by_row(family: Any, groups: Any, found: Mapping[str, Reals], x: Reals, rows: Rows) -> Summary:
    """The summary of a block of samples that each have their own structural parameters."""
    known = {**family.known, **{name: rows.each(found[name]) for name in found}}
    summary = summary_of(make("ByRow", family, (), known=known), groups, x, rows)
    known.clear()  # a class lingers until the next collection of cycles
    return replace(summary, family=family)
