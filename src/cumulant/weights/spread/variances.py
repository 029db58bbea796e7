"""The variances of totals under a design of strata and clusters, over shards."""

from typing import Any, NamedTuple

import numpy as np

from cumulant.constraints import E
from cumulant.errors import InputError
from cumulant.inputs.numbers import require
from cumulant.inputs.table import Factor
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.members import members_of
from cumulant.shards.base import Shards, added
from cumulant.shards.exchange import totals_by_key
from cumulant.shards.rowsets import Rowset
from cumulant.weights.design import require_pairs
from cumulant.weights.measures import vector
from cumulant.weights.rows import Rows, compact, joined, subject


class Units(NamedTuple):
    """A shard's row i is in the unit `codes[i]`, or is one.

    Each unit has a stratum and an `fpc`, and a cluster if it may go on in other shards.
    """

    codes: Integers | None
    strata: Factor
    clusters: Factor | None
    fpc: Floats | None

    @classmethod
    def of(
        cls, rows: Rows, strata: Any, clusters: Any, fpc: Any, homes: Integers | None = None
    ) -> Units:
        """Without `clusters`, they are the `homes`, none of which is in two shards."""
        layers = Factor(np.zeros(len(rows), np.int8), [None])
        layers = layers if strata is None else rows.complete(strata, "strata")
        values = None
        if fpc is not None:
            values = vector(
                E(np.full(rows.length, fpc) if isinstance(fpc, int | float) else fpc, "fpc"), rows
            )
            require(values, values > 0, subject(fpc, "fpc"), "above 0")
            each = np.empty(len(layers.labels))
            each[layers.codes] = values
            require(values, values == each[layers.codes], subject(fpc, "fpc"), _SAME)
        if clusters is None and homes is None:
            return cls(None, layers, None, values)
        own = None if clusters is None else rows.complete(clusters, "clusters")
        inner: Any = homes if own is None else own.codes
        count = int(inner.max()) + 1
        present, codes = compact(
            layers.codes.astype(np.int64) * count + inner, len(layers.labels) * count
        )
        outer = Factor(present // count, layers.labels)
        named = None if own is None else Factor(present % count, own.labels)
        return cls(codes, outer, named, None if values is None else each[outer.codes])

    def totals(self, influence: Floats) -> Rowset:
        """The keys of the units, and for each its totals, and 1 beside its fpc."""
        if self.codes is not None:
            influence = members_of(self.codes) @ influence
        extra = np.ones((len(influence), 2))
        extra[:, 1] = 1 if self.fpc is None else self.fpc
        if self.clusters is None:
            return Rowset(self.strata, (influence, extra))
        keys = [
            np.array([*map(joined, own.labels)], np.str_)[own.codes]
            for own in (self.strata, self.clusters)
        ]
        return Rowset(np.column_stack(keys), (influence, extra))


_SAME = "the same throughout a stratum"


def variances(
    totals: Shards[Rowset], strata: Any, clustered: bool, spanning: bool, fpc: Any
) -> tuple[Floats, int]:
    """One for each column of the `totals`, and the degrees of freedom.

    Clusters are `spanning` if one may be in several shards.
    """
    found = (totals_by_key(totals.kept()) if spanning else totals).fold(_by_stratum, added)
    labels = sorted(found)
    counts, sums, squares, sizes = zip(*(found[label] for label in labels), strict=True)
    number, unsampled = np.array(counts), np.ones(len(labels))
    if fpc is not None:
        each, name = np.array([own[0] for own in sizes]), subject(fpc, "fpc")
        for label in (
            at for at, own in zip(labels, sizes, strict=True) if np.ptp(own) > 1e-9 * own[0]
        ):
            raise InputError(f"{name} must be {_SAME}, but is not in {label!r}")
        if each.max() > 1 and (few := each * (1 + 1e-12) < number).any():
            raise InputError(
                f"{name} must be at least the number of clusters sampled, but is not in "
                f"{labels[few.argmax()]!r}"
            )
        unsampled = 1 - (each if each.max() <= 1 else number / each)
    require_pairs(number, unsampled, labels, strata, clustered)
    spread = np.maximum(np.array(squares) - np.square(sums) / number[:, None], 0)
    return (unsampled * number / np.maximum(number - 1, 1)) @ spread, int(number.sum()) - len(
        labels
    )


def _by_stratum(rowset: Rowset) -> dict[str, Any]:
    """The number of units, the sums and squares of their totals, and the ends of their fpc."""
    totals, extra = rowset.arrays
    if isinstance(rowset.table, Factor):
        codes, names = rowset.table.codes, [*map(joined, rowset.table.labels)]
    else:
        distinct, codes = np.unique(rowset.table[:, 0], return_inverse=True)
        names = distinct.tolist()
    members, fpc = members_of(codes), extra[:, 1] / extra[:, 0]
    ends = np.array([[np.inf], [-np.inf]]).repeat(len(names), axis=1)
    np.minimum.at(ends[0], codes, fpc)
    np.maximum.at(ends[1], codes, fpc)
    figures = (
        np.bincount(codes).tolist(),
        members @ totals,
        members @ np.square(totals),
        ends.T.tolist(),
    )
    return dict(zip(names, zip(*figures, strict=True), strict=True))
