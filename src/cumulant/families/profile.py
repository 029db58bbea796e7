"""Fits in which a structural parameter, such as Weibull's shape, is estimated too.

No summary of fixed size is sufficient for it, so each sample of a batch is taken on its own.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cumulant.errors import InputError
from cumulant.families.failures import Degenerate
from cumulant.families.result import FamilyFit
from cumulant.families.summary import Sample, Summary
from cumulant.numerics.elementwise import Reals
lazy from cumulant.families.restricted import with_known


def fit(sample: Sample) -> FamilyFit:
    sample.check()
    family, unknown = sample.family, tuple(sample.family._unknown())
    batch = sample.rows.shape[1 : sample.rows.ndim - family.support.ndim]
    shape = (len(sample.groups), *batch) if sample.groups is not None else batch
    whole = Summary(family, np.zeros(shape), 0.0, 0.0, groups=sample.groups)
    fits = []
    for index, single in zip(np.ndindex(shape), _split(sample, batch), strict=True):
        if not len(single.rows):
            raise InputError(f"the weights{whole.place(index)} are all 0")
        try:
            with np.errstate(all="ignore"):
                single = replace(single, family=with_known(family, family._profile(single)))
                summary = single.summarise()
                member = summary.estimate()
                covariance = member._profile_covariance(single)
                fits.append(FamilyFit(member, summary, sample, unknown, covariance))
        except Degenerate as error:
            raise whole.no_maximum(error.cause, index) from None
    if not shape:
        return fits[0]

    def stacked(values: list[Reals]) -> Reals:
        return np.reshape(values, shape + np.shape(values[0]))

    member = family._stacked([each.distribution for each in fits], shape)
    names = ("count", "mean", "spread", "remainder", "offset")
    fields = {name: stacked([getattr(each.summary, name) for each in fits]) for name in names}
    covariance = stacked([each.joint_covariance for each in fits])
    summary = replace(whole, family=member.family, **fields)
    return FamilyFit(member, summary, sample, unknown, covariance)


def _split(sample: Sample, batch: tuple[int, ...]) -> Iterator[Sample]:
    """The single samples, group by group, without the rows of weight 0."""
    parts: list[Reals] = [slice(None)]
    if sample.groups is not None:
        order = np.argsort(sample.codes, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(sample.codes))[:-1])
    for part in parts:
        rows, weights = sample.rows[part], None if sample.weights is None else sample.weights[part]
        if weights is not None and not weights.all():
            rows, weights = rows[weights > 0], weights[weights > 0]
        for index in np.ndindex(batch):
            yield Sample(sample.family, rows[:, *index], weights)
