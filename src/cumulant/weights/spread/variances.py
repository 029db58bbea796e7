"""The variances of totals under a design of strata and clusters, over shards."""

from typing import Any, NamedTuple

import numpy as np

from cumulant.inputs.codes import Factor
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.members import members_of
from cumulant.shards.base import Shards
from cumulant.shards.exchange import totals_by_key
from cumulant.shards.rowsets import Rowset
from cumulant.weights.design import Sampling, Units, variance_factors
from cumulant.weights.rows import joined


class _Strata(NamedTuple):
    """The `counts` of units in some strata, and the `means` and squared deviations of totals."""

    labels: list[str]
    counts: Integers
    means: Floats
    squares: Floats

    def merged(self, other: _Strata) -> _Strata:
        labels, codes = np.unique([*self.labels, *other.labels], return_inverse=True)
        parts: Any = map(np.concat, zip(self[1:], other[1:], strict=True))
        return _pooled(labels.tolist(), codes, *parts)


def totals(units: Units, influence: Floats) -> Rowset:
    """The keys of a shard's units, and their totals of each column of `influence`."""
    if units.codes is not None:
        influence = members_of(units.codes) @ influence
    if units.clusters is None:
        return Rowset(units.strata, (influence,))
    keys = [
        np.array([*map(joined, own.labels)], np.str_)[own.codes]
        for own in (units.strata, units.clusters)
    ]
    return Rowset(np.column_stack(keys), (influence,))


def variances(
    shards: Shards[Rowset], sampling: Sampling, fpc: dict[Any, list[float]], clustered: bool
) -> tuple[Floats, int]:
    """One for each column of the `totals` of some shards, and the degrees of freedom."""
    whole = shards if sampling.clusters is None else totals_by_key(shards)
    labels, counts, _, squares = whole.fold(_by_stratum, _Strata.merged)
    ends = {joined(label): own for label, own in fpc.items()}
    unsampled = sampling.unsampled(labels, counts, ends, clustered)
    return variance_factors(counts, unsampled) @ squares, int(counts.sum()) - len(labels)


def _by_stratum(rowset: Rowset) -> _Strata:
    if isinstance(keys := rowset.table, Factor):
        labels, codes = [*map(joined, keys.labels)], keys.codes
    else:
        distinct, codes = np.unique(keys[:, 0], return_inverse=True)
        labels = distinct.tolist()
    return _pooled(labels, codes, np.ones(len(codes), np.intp), rowset.arrays[0], 0.0)


def _pooled(
    labels: list[str], codes: Integers, counts: Integers, means: Floats, squares: Floats | float
) -> _Strata:
    """From parts of the strata. Deviations from each mean keep their digits."""
    members, weights = members_of(codes), counts[:, None]
    number = np.bincount(codes, counts).astype(np.intp)
    mean = members @ (weights * means) / number[:, None]
    return _Strata(labels, number, mean, members @ (squares + weights * (means - mean[codes]) ** 2))
