"""The terms of a long table as a feature matrix, dense unless most of it would be zeros."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
lazy from scipy import sparse

from cumulant.discriminative.candidates import Candidates
from cumulant.discriminative.long_table import LongTable
from cumulant.discriminative.specification import Entries, Specification
from cumulant.features.base import BLOCK_ENTRIES
from cumulant.features.dense import Dense
from cumulant.numerics import segments
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import fold

# A sparse entry costs as much as this many dense ones, since anchoring doubles the entries too.
SPARSE_COST = 8


class Design:
    """The columns that a specification reads from some cases."""

    def __init__(
        self, specification: Specification, cases: LongTable, names: Sequence[str]
    ) -> None:
        self.specification, self.cases, self.names = specification, cases, names
        self.entries = [term.read(cases) for term in specification.terms]
        self.relative = [_exact(entries, cases) for entries in self.entries]
        self.starts = [*accumulate((entries.width for entries in self.entries), initial=0)]

    def _at(self, entries: Entries, positions: Integers | slice) -> tuple[Floats, Integers | None]:
        values, codes, _ = entries
        own: Any = None if codes is None else self.cases.gathered(codes, positions)
        if values is None:
            return np.ones(len(own)), own
        return self.cases.gathered(values, positions).astype(np.float64, copy=False), own

    def totals(self, positions: Integers, weights: Floats) -> Floats:
        """The weighted total of each feature over some positions."""
        parts = []
        for entries in self.entries:
            values, codes = self._at(entries, positions)
            if codes is None:
                parts.append(np.einsum("i,i", values, weights)[None])
            else:
                parts.append(np.bincount(codes + 1, values * weights, entries.width + 1)[1:])
        return np.concat(parts)

    def anchored(self, anchors: Integers) -> Candidates:
        cases, offset = self.cases, self.specification.offset
        with np.errstate(all="ignore"):
            if len(self.names) <= SPARSE_COST * len(self.entries):
                candidates = self._dense(anchors)
            else:
                candidates = Candidates.from_sparse(self.names, self._sparse, cases.edges, anchors)
        # A term's entries in a level without a coefficient are in no feature's size.
        suspect = not np.isfinite(candidates.sizes).all()
        for term in self.specification.terms:
            if term.column is not None and (suspect or term.factors):
                cases.numbers(term.column)
        if offset is None:
            return candidates
        offsets = cases.numbers(offset)
        if (given := cases.table.values(offset)).dtype.kind in "iu":
            offsets = self._at(_exact(Entries(given, None, 1), cases), slice(None))[0]
        with np.errstate(over="ignore"):
            offsets = offsets - np.repeat(offsets[anchors], cases.sizes)
        return candidates._replace(offsets=offsets)

    def _dense(self, anchors: Integers) -> Candidates:
        cases, columns = self.cases, len(self.names)
        matrix = np.empty((cases.positions, columns), order="F")
        runs = segments.for_size(cases.positions * (columns + 1))

        def work(block: slice) -> Floats:
            first = int(cases.edges[block.start])
            rows = slice(first, int(cases.edges[block.stop]))
            edges, own = cases.edges[block.start : block.stop + 1] - first, anchors[block] - first
            sizes = np.empty(columns)
            for entries, start in zip(self.relative, self.starts, strict=False):
                values, codes = self._at(entries, rows)
                for code, column in enumerate(range(start, start + entries.width)):
                    feature = values if codes is None else values * (codes == code)
                    sizes[column] = runs.relative(feature, edges, own, matrix[rows, column])
            return sizes

        step = max(BLOCK_ENTRIES * cases.count // matrix.size, min(cases.count, 1024))
        sizes: Floats = fold(work, np.add, cases.count, step)
        sizes /= cases.positions
        return Candidates(self.names, Dense(matrix), sizes, cases.edges, self._sparse)

    def _sparse(self) -> sparse.csr_array:
        shape = self.cases.positions, len(self.entries)
        data, columns = np.empty(shape), np.empty(shape, dtype=np.int32)
        for term, (entries, start) in enumerate(zip(self.relative, self.starts, strict=False)):
            values, codes = self._at(entries, slice(None))
            data[:, term] = values if codes is None else values * (codes >= 0)
            columns[:, term] = start if codes is None else start + np.maximum(codes, 0)
        compressed = data.ravel(), columns.ravel(), np.arange(shape[0] + 1) * shape[1]
        return sparse.csr_array(compressed, shape=(shape[0], len(self.names)))


def _exact(entries: Entries, cases: LongTable) -> Entries:
    """Whole numbers that a float would round, less the least of their case."""
    values = entries.values
    if values is None or entries.codes is not None or values.dtype.kind not in "iu":
        return entries
    if int(values.min()) >= -(2**53) and int(values.max()) <= 2**53:
        return entries
    own = cases.gathered(values)
    own = own - np.repeat(np.minimum.reduceat(own, cases.edges[:-1]), cases.sizes)
    return entries._replace(values=cases.scattered(own.view(np.uint64), 0))
