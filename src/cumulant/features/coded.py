"""Indicators of the levels of categorical variables, held as integer codes.

Variables with few levels are bundled: one code names a combination of their levels. A pass then
reads one number per bundle, and small tables spread the result over the columns.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import accumulate, combinations
from typing import Any, Self, cast

import numpy as np
lazy from scipy import sparse

from cumulant.features.base import Features, Indicators
from cumulant.numerics.arrays import Floats, Integers

# One bundle needs no cross-tabulation, so it may be large. Two are crossed in a table that must
# stay small beside the rows.
SINGLE_BUNDLE_CELLS = 1024
BUNDLE_CELLS = 256


def combine(codes: Sequence[Integers], levels: Sequence[int]) -> Integers:
    """One code per row for the combination of several codes, the last varying fastest."""
    cells = math.prod(levels)
    combined = codes[0].astype(np.min_scalar_type(cells) if cells < 2**31 else np.int64)
    for more, count in zip(codes[1:], levels[1:], strict=True):
        combined *= count
        np.add(combined, more, out=combined, casting="unsafe", dtype=combined.dtype)
    return combined


class _Bundle:
    """`members[v, cell]` is the column that variable v sets in that cell, or `columns` for none."""

    def __init__(self, members: Integers, columns: int) -> None:
        self.members, self.columns = members, columns
        self.cells = members.shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Bundle, (self.members, self.columns)

    @cached_property
    def _indicators(self) -> Floats:
        indicators = np.zeros((self.columns + 1, self.cells))
        indicators[self.members, np.arange(self.cells)] = 1
        return indicators[:-1]

    def spread(self, table: Floats) -> Floats:
        """Sums over cells, which are the first axis of `table`, as sums by column."""
        if len(self.members) > 1:
            return self._indicators @ table
        sums = np.zeros((self.columns + 1, *table.shape[1:]))
        sums[self.members[0]] = table
        return sums[:-1]

    def gram(self, mass: Floats) -> Floats:
        if len(self.members) > 1:
            return (self._indicators * mass) @ self._indicators.T
        return np.diag(self.spread(mass))


class Coded(Indicators):
    """A column for each level of each variable. Build one with `Coded.of`."""

    def __init__(self, codes: Sequence[Integers], bundles: Sequence[_Bundle]) -> None:
        self.codes, self.bundles = codes, bundles
        self.rows, self.columns, self.width = len(codes[0]), bundles[0].columns, len(codes)

    @classmethod
    def of(cls, codes: Sequence[Integers], levels: Sequence[int]) -> Self:
        """The indicators of variables whose `codes` run from 0 to their number of `levels`."""
        *starts, columns = accumulate(levels, initial=0)
        merged, bundles = [], []
        for group in _groups(levels, columns):
            shape = [levels[v] for v in group]
            merged.append(combine([codes[v] for v in group], shape))
            members = np.array(np.unravel_index(np.arange(math.prod(shape)), shape))
            bundles.append(_Bundle(members + np.array([[starts[v]] for v in group]), columns))
        return cls(merged, bundles)

    def block(self, rows: slice) -> Self:
        return type(self)([c[rows].astype(np.intp, copy=False) for c in self.codes], self.bundles)

    def take(self, rows: Integers) -> Self:
        return type(self)([codes[rows] for codes in self.codes], self.bundles)

    def select(self, columns: Integers) -> Self:
        renumbered = np.full(self.columns + 1, len(columns))
        renumbered[columns] = np.arange(len(columns))
        bundles = [_Bundle(renumbered[bundle.members], len(columns)) for bundle in self.bundles]
        return type(self)(self.codes, bundles)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Features:
        codes = zip(*(part.codes for part in parts), strict=True)
        return cls([*map(np.concat, codes)], parts[0].bundles)

    def _by_cell(self, theta: Floats) -> list[Floats]:
        """The score of each cell of each bundle."""
        padded = np.zeros((self.columns + 1, *theta.shape[1:]))
        padded[:-1] = theta
        return [padded.take(bundle.members, axis=0).sum(axis=0) for bundle in self.bundles]

    def _crossed(self, a: int, b: int, mass: Floats) -> Floats:
        """The mass in each pair of cells of two bundles."""
        shape = self.bundles[a].cells, self.bundles[b].cells
        pairs = self.codes[a] * np.intp(shape[1])
        pairs += self.codes[b]
        return _tabulate(pairs, mass, shape[0] * shape[1]).reshape(shape)

    def scores(self, theta: Floats) -> Floats:
        pairs = zip(self._by_cell(theta), self.codes, strict=True)
        parts = (by_cell.take(codes, axis=0) for by_cell, codes in pairs)
        scores: Floats = next(parts)
        for part in parts:
            scores += part
        return scores

    def totals(self, mass: Floats) -> Floats:
        if mass.ndim == 2:
            return np.column_stack([self.totals(column) for column in mass.T])
        totals = np.zeros(self.columns)
        for codes, bundle in zip(self.codes, self.bundles, strict=True):
            totals += bundle.spread(_tabulate(codes, mass, bundle.cells))
        return totals

    def gram(self, mass: Floats) -> Floats:
        gram = np.zeros((self.columns, self.columns))
        margins = {}
        for a, b in combinations(range(len(self.codes)), 2):
            first, second = self.bundles[a], self.bundles[b]
            table = self._crossed(a, b, mass)
            cross = first.spread(second.spread(table.T).T)
            gram += cross + cross.T
            margins[a], margins[b] = table.sum(axis=1), table.sum(axis=0)
        if not margins:
            margins[0] = _tabulate(self.codes[0], mass, self.bundles[0].cells)
        for a, margin in margins.items():
            gram += self.bundles[a].gram(margin)
        return gram

    def gram_product(self, mass: Floats) -> Callable[[Floats], Floats] | None:
        pairs = [*combinations(range(len(self.bundles)), 2)]
        cells = sum(self.bundles[a].cells * self.bundles[b].cells for a, b in pairs)
        if not pairs or cells > 2 * self.rows * self.width:
            return None
        tables = self.fold(
            lambda block, rows: [cast(Coded, block)._crossed(a, b, mass[rows]) for a, b in pairs],
            lambda sums, more: [*map(operator.iadd, sums, more, strict=True)],
            self.block_rows(cells),
        )
        margins = [tables[0].sum(axis=1), *(t.sum(axis=0) for t in tables[: len(self.bundles) - 1])]

        def product(vector: Floats) -> Floats:
            scores = self._by_cell(vector)
            sums = [margin * score for margin, score in zip(margins, scores, strict=True)]
            for (a, b), table in zip(pairs, tables, strict=True):
                sums[a] += table @ scores[b]
                sums[b] += scores[a] @ table
            return reduce(np.add, map(_Bundle.spread, self.bundles, sums, strict=True))

        return product

    def two_way(self, mass: Floats | None) -> tuple[Floats, tuple[Integers, Integers]]:
        """The rows' mass by the cells of the first bundle and of all others, and their members."""
        first, *others = self.bundles
        shape = [bundle.cells for bundle in self.bundles]
        table = np.bincount(combine(self.codes, shape), mass, math.prod(shape)).astype(np.float64)
        cells = np.indices(shape[1:]).reshape(len(others), math.prod(shape[1:]))
        members = [bundle.members[:, own] for bundle, own in zip(others, cells, strict=True)]
        rest = np.vstack([np.empty((0, cells.shape[1]), np.intp), *members])
        return table.reshape(first.cells, -1), (first.members, rest)

    def matrix(self) -> Any:
        pairs = zip(self.codes, self.bundles, strict=True)
        columns = np.vstack([bundle.members[:, codes] for codes, bundle in pairs]).T
        starts = np.arange(self.rows + 1) * columns.shape[1]
        entries = (np.ones(columns.size), columns.ravel(), starts)
        return sparse.csr_array(entries, shape=(self.rows, self.columns + 1))[:, :-1]


def _tabulate(codes: Integers, mass: Floats, cells: int) -> Floats:
    return np.bincount(codes, mass, cells).astype(np.float64, copy=False)


def _groups(levels: Sequence[int], columns: int) -> list[list[int]]:
    """Variables packed first-fit, largest first, into bundles."""
    most = SINGLE_BUNDLE_CELLS if math.prod(levels) <= SINGLE_BUNDLE_CELLS else BUNDLE_CELLS
    if columns > SINGLE_BUNDLE_CELLS:  # a bundle's tables have a row for every column
        most = 1
    groups: list[list[int]] = []
    for v in sorted(range(len(levels)), key=lambda v: -levels[v]):
        roomy = (g for g in groups if math.prod(levels[u] for u in g) * levels[v] <= most)
        if (group := next(roomy, None)) is None:
            groups.append([v])
        else:
            group.append(v)
    return groups
