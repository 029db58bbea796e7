"""Fits in which a structural parameter, such as Weibull's shape, is estimated too.

No summary of fixed size is sufficient for it, so its estimate takes passes of its own.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cumulant.families.failures import Degenerate
from cumulant.families.member import make
from cumulant.families.result import FamilyFit
from cumulant.families.summary import Rows, Sample, Summary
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
            usual = not np.ndim(count) and (
                sample.weights is None or given.family._support() is family._support()
            )
            summary = given.summarise() if usual else _summarise(given, found)
            member = summary.estimate()
            covariance = member._profile_covariance(sample) / padded(count, 2)
    except Degenerate as error:
        raise whole.no_maximum(error.cause, error.index) from None
    return FamilyFit(member, replace(summary, family=member.family), sample, (*found,), covariance)


def _summarise(sample: Sample, found: Mapping[str, Reals]) -> Summary:
    """The summary of samples that each have their own structural parameters."""

    def work(x: Reals, rows: Rows) -> Summary:
        known = {**sample.family.known, **{name: rows.each(found[name]) for name in found}}
        summary = sample.summary_of(make("ByRow", sample.family, (), known=known), x, rows)
        known.clear()  # a class lingers until the next collection of cycles
        return summary

    return sample.fold(work, Summary._merged)
