"""Indicators of patterns of levels, on the cells of one or more tables."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from cumulant.features.base import Indicators
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.patterns import Keys, Transform


class Patterns:
    """The `keys` of the patterns in one table, and the `columns` that they are."""

    def __init__(self, layout: Keys, keys: Integers, columns: Integers) -> None:
        self.layout, self.keys, self.columns = layout, keys, columns
        self.cells = math.prod(layout.shape)

    @cached_property
    def transform(self) -> Transform:
        return Transform(self.layout, self.keys)

    @cached_property
    def _products(self) -> tuple[Integers, Integers, Transform]:
        """The product of two indicators is 0 if they disagree, and else that of both patterns."""
        keys, fixed = self.keys, self.layout.fixed(self.keys)
        agree = (keys[:, None] ^ keys) & fixed[:, None] & fixed == 0
        first, second = np.nonzero(np.triu(agree))
        both = Transform(self.layout, keys[first] | keys[second])
        return self.columns[first], self.columns[second], both

    def fill_gram(self, gram: Floats, mass: Floats) -> None:
        first, second, both = self._products
        gram[first, second] = gram[second, first] = both.sums(mass)

    def entries(self, cells: Integers) -> tuple[Integers, Integers]:
        """Which of the `cells` fit which columns."""
        shape, layout = self.layout.shape, self.layout
        full = np.zeros(len(cells), dtype=np.int64)
        for axis, levels in enumerate(np.unravel_index(cells, shape) if shape else ()):
            full += (levels + 1 << layout.shifts[axis]) * (shape[axis] > 1)
        fixed = layout.fixed(self.keys)
        rows, columns = [cells[:0]], [cells[:0]]
        for fields in np.unique(fixed):
            alike = np.flatnonzero(fixed == fields)
            alike = alike[np.argsort(self.keys[alike])]
            low, high = (
                np.searchsorted(self.keys[alike], full & fields, side) for side in ("left", "right")
            )
            for repeat in range((high - low).max(initial=0)):
                rows.append(np.flatnonzero(high - low > repeat))
                columns.append(self.columns[alike[low[rows[-1]] + repeat]])
        return np.concat(rows), np.concat(columns)


class Cells(Indicators):
    """A row for each cell of each table in turn, or for those in `index` alone."""

    whole = True
    # The transform reads each cell a few times, whatever the number of patterns.
    width = 4

    def __init__(self, tables: Sequence[Patterns], index: Integers | None = None) -> None:
        self.tables, self.index = tables, index
        *starts, self._cells = accumulate((table.cells for table in tables), initial=0)
        self._used = [
            (table, slice(start, start + table.cells))
            for table, start in zip(tables, starts, strict=True)
            if len(table.keys)
        ]
        self.rows = self._cells if index is None else len(index)
        self.columns = sum(len(table.keys) for table in tables)

    def block(self, rows: slice) -> Self:
        whole = rows.stop - rows.start == self.rows
        return self if whole else self.take(np.arange(rows.start, rows.stop))

    def take(self, rows: Integers) -> Self:
        return type(self)(self.tables, rows if self.index is None else self.index[rows])

    def select(self, columns: Integers) -> Self:
        renumbered = np.full(self.columns, -1)
        renumbered[columns] = np.arange(len(columns))
        tables = []
        for table in self.tables:
            own = renumbered[table.columns]
            tables.append(Patterns(table.layout, table.keys[own >= 0], own[own >= 0]))
        return type(self)(tables, self.index)

    def _on_all_cells(self, mass: Floats) -> Floats:
        if self.index is None:
            return mass
        full = np.zeros((self._cells, *mass.shape[1:]))
        full[self.index] = mass
        return full

    def scores(self, theta: Floats) -> Floats:
        if len(self.tables) == len(self._used) == 1:
            scores = self.tables[0].transform.spread(theta[self.tables[0].columns])
        else:
            scores = np.zeros((self._cells, *theta.shape[1:]))
            for table, cells in self._used:
                scores[cells] = table.transform.spread(theta[table.columns])
        return scores if self.index is None else scores[self.index]

    def totals(self, mass: Floats) -> Floats:
        mass, totals = self._on_all_cells(mass), np.empty((self.columns, *mass.shape[1:]))
        for table, cells in self._used:
            totals[table.columns] = table.transform.sums(mass[cells])
        return totals

    def gram(self, mass: Floats) -> Floats:
        mass, gram = self._on_all_cells(mass), np.zeros((self.columns, self.columns))
        for table, cells in self._used:
            table.fill_gram(gram, mass[cells])
        return gram

    def matrix(self) -> Any:
        index = np.arange(self._cells) if self.index is None else self.index
        rows, columns = [index[:0]], [index[:0]]
        for table, cells in self._used:
            own = np.flatnonzero((cells.start <= index) & (index < cells.stop))
            places, found = table.entries(index[own] - cells.start)
            rows.append(own[places])
            columns.append(found)
        entries = np.concat(rows), np.concat(columns)
        return sparse.csr_array((np.ones(len(entries[0])), entries), (self.rows, self.columns))
