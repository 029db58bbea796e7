"""The features of each variable given the others, from the terms of a joint model."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
lazy from scipy import sparse

from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.features.neighbours import Neighbours, Ties
from cumulant.features.sparse import Sparse
from cumulant.generative.basis import Basis, Columns
from cumulant.generative.counts import look_up
from cumulant.numerics.arrays import Integers
from cumulant.numerics.tables import Scope, Subtable


def conditional_features(
    basis: Basis, codes: Sequence[Integers], starts: Sequence[int]
) -> Neighbours:
    """A context has a level, which is not the reference, of all but one variable of a term."""
    offsets: dict[Scope, int] = {(): 0}
    for term in basis.scopes:
        for axis in range(len(term)):
            offsets.setdefault(term[:axis] + term[axis + 1 :], 0)
    spans = [math.prod(len(basis.levels[v]) for v in scope) for scope in offsets]
    *edges, count = accumulate(spans, initial=0)
    offsets = dict(zip(offsets, edges, strict=True))

    entries = []
    for term, shape, (start, stop) in zip(
        basis.scopes, basis.shapes, pairwise(basis.edges), strict=True
    ):
        columns = np.arange(stop - start)
        for axis, variable in enumerate(term):
            after = math.prod(shape[axis + 1 :])
            before, level = np.divmod(columns // after, shape[axis])
            contexts = offsets[term[:axis] + term[axis + 1 :]] + before * after + columns % after
            entries.append(
                (starts[variable] + basis.levels[variable][level], contexts, start + columns)
            )
    slots, contexts, columns = map(np.concat, zip(*entries, strict=True))
    order = np.argsort(slots, kind="stable")
    ties = Ties(sum(basis.variables.sizes), slots[order], contexts[order], columns[order])
    return Neighbours(_contexts(basis, codes, offsets, count), ties, len(basis))


def _contexts(
    basis: Basis, codes: Sequence[Integers], offsets: dict[Scope, int], count: int
) -> Features:
    scopes = Columns(basis.variables, [*offsets], basis.levels)
    rows, columns = [], []
    for scope, numbers in scopes.potentials(np.arange(1.0, count + 1)):
        own = look_up(Subtable(scope, numbers.astype(np.int32)), codes)
        rows.append(np.flatnonzero(own).astype(np.int32))
        columns.append(own[rows[-1]] - 1)
    where, shape = (np.concat(rows), np.concat(columns)), (len(codes[0]), count)
    matrix = sparse.coo_array((np.ones(len(where[0]), np.uint8), where), shape)
    return Dense(matrix.toarray()) if 12 * matrix.nnz > math.prod(shape) else Sparse(matrix)
