"""What was observed: a count for every cell, or rows of codes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cumulant.errors import InputError
from cumulant.features.coded import combine
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.tables import Scope, Subtable, sum_to
from cumulant.storage.kinds import register


@dataclass(frozen=True, eq=False)
class Counts:
    """Row i has the level `codes[v][i]` of variable v, and counts `weights[i]` times, or once.

    Without `codes`, the `weights` are the whole table.
    """

    sizes: Sequence[int]
    codes: Sequence[Integers] | None
    weights: Floats | None

    @cached_property
    def total(self) -> float:
        with np.errstate(over="ignore"):
            if (total := float(self.table(()))) > 1e305:
                raise InputError("the counts must add up to less than 1e305; change their unit")
        return total

    def table(self, scope: Scope) -> Floats:
        """The counts of each combination of the variables in `scope`."""
        if self.codes is None:
            whole = np.asarray(self.weights)
            return (
                whole if len(scope) == whole.ndim else sum_to(whole, (*range(whole.ndim),), scope)
            )
        if not scope:
            return np.array(
                float(len(self.codes[0]) if self.weights is None else self.weights.sum())
            )
        shape = [self.sizes[variable] for variable in scope]
        cells = combine([self.codes[variable] for variable in scope], shape)
        counts = np.bincount(cells, self.weights, math.prod(shape))
        return counts.astype(np.float64, copy=False).reshape(shape)

    def within(self, masks: Sequence[Subtable]) -> Counts:
        """The observations in the cells that all `masks` allow."""
        weights: Floats | float = 1.0 if self.weights is None else self.weights
        for mask in masks:
            if self.codes is None:
                weights = weights * mask.on((*range(len(self.sizes)),))
            else:
                weights = weights * look_up(mask, self.codes)
        return Counts(self.sizes, self.codes, np.asarray(weights)) if masks else self

    @cached_property
    def distinct(self) -> Counts:
        """A row for each cell that was observed, in the order of the table."""
        if self.codes is None:
            whole = np.asarray(self.weights)
            kind = np.min_scalar_type(max(self.sizes))
            return Counts(
                self.sizes, [own.astype(kind) for own in whole.nonzero()], whole[whole > 0]
            )
        if math.prod(self.sizes) < 2**62:
            keys = combine(self.codes, self.sizes)
        else:
            rows = np.stack(self.codes, axis=1).astype(np.min_scalar_type(max(self.sizes)))
            keys = rows.view(f"V{rows.strides[0]}").ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(inverse, self.weights).astype(np.float64)
        first = first[weights > 0]
        return Counts(self.sizes, [codes[first] for codes in self.codes], weights[weights > 0])

    def equals(self, other: Counts) -> bool:
        """Whether both have the same counts in the same cells."""
        ours, theirs = self.distinct, other.distinct
        same_cells = np.array_equal(np.asarray(ours.codes), np.asarray(theirs.codes))
        return same_cells and np.allclose(
            np.asarray(ours.weights), np.asarray(theirs.weights), 1e-12, 0
        )


def look_up(part: Subtable, codes: Sequence[Integers]) -> Floats:
    """The value of `part` for each row. Axes that it has beyond its scope come last."""
    if not part.scope:
        return np.broadcast_to(part.values, (len(codes[0]), *part.values.shape))
    shape, rest = part.values.shape[: len(part.scope)], part.values.shape[len(part.scope) :]
    cells = combine([codes[variable] for variable in part.scope], shape)
    return part.values.reshape(-1, *rest).take(cells, axis=0)


def _dump(counts: Counts) -> dict[str, object]:
    if counts.codes is None:
        return {"sizes": counts.sizes, "codes": None, "weights": counts.weights}
    distinct = counts.distinct
    return {"sizes": counts.sizes, "codes": np.asarray(distinct.codes), "weights": distinct.weights}


register("joint_counts", Counts, _dump, Counts)
