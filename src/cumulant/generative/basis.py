"""The parameters of a hierarchical model: one for each combination of levels that are not first.

They are the coefficients of a regression on dummy variables, in which each variable's reference
level has none.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, combinations, pairwise, product
from typing import Any, overload

import numpy as np

from cumulant.engine.tables.tree import Tree
from cumulant.errors import InputError
from cumulant.features.cells import Cells, Patterns
from cumulant.generative.variables import Variables
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.patterns import Keys
from cumulant.numerics.tables import Scope, Subtable, sum_to

MOST_TERMS = 2**20


def subsets(scope: Scope) -> list[Scope]:
    return [term for order in range(len(scope)) for term in combinations(scope, order + 1)]


def bound_on_terms(margins: Iterable[Scope]) -> int:
    return sum([1 << order for order in map(len, margins)])


class Columns(Sequence[str]):
    """A column for each combination of the `levels` in each of some `scopes`, and its name."""

    def __init__(
        self, variables: Variables, scopes: Sequence[Scope], levels: Sequence[Integers]
    ) -> None:
        self.variables, self.scopes, self.levels = variables, scopes, levels
        counts = [*map(len, levels)]
        self.shapes = [[counts[variable] for variable in scope] for scope in scopes]
        self.edges = [*accumulate(map(math.prod, self.shapes), initial=0)]

    @classmethod
    def of_margins(cls, variables: Variables, margins: Sequence[Scope]) -> Columns:
        """Every cell of each margin."""
        return cls(variables, margins, [np.arange(size) for size in variables.sizes])

    def __len__(self) -> int:
        return self.edges[-1]

    @overload
    def __getitem__(self, column: int) -> str: ...
    @overload
    def __getitem__(self, column: slice) -> list[str]: ...
    def __getitem__(self, column: int | slice) -> str | list[str]:
        if isinstance(column, slice):
            return [self[one] for one in range(len(self))[column]]
        column = range(len(self))[column]
        number = bisect_right(self.edges, column) - 1
        rest, codes = column - self.edges[number], list[int]()
        for variable in reversed(self.scopes[number]):
            rest, place = divmod(rest, len(self.levels[variable]))
            codes.insert(0, int(self.levels[variable][place]))
        return self.variables.cell(self.scopes[number], codes)

    def features(self, tree: Tree) -> Cells:
        """The columns' indicators on the cells of a `tree` that covers the scopes."""
        homes: list[list[int]] = [[] for _ in tree.cliques]
        for number, scope in enumerate(self.scopes):
            homes[tree.home(scope) or 0].append(number)
        return Cells([*map(partial(self._patterns, tree), tree.cliques, homes, strict=True)])

    def _patterns(self, tree: Tree, clique: Scope, numbers: Sequence[int]) -> Patterns:
        layout, edges = Keys(tree.shape(clique)), self.edges
        fields = {
            v: (self.levels[v] + 1 << shift).tolist() if width else [0]
            for v, shift, width in zip(clique, layout.shifts, layout.widths, strict=True)
        }
        terms = [product(*[fields[v] for v in self.scopes[number]]) for number in numbers]
        spans = [range(edges[number], edges[number + 1]) for number in numbers]
        keys = np.fromiter(map(sum, chain(*terms)), np.int64)
        return Patterns(layout, keys, np.fromiter(chain(*spans), np.intp))

    @cached_property
    def _runs(self) -> list[slice | None]:
        """Each variable's levels, if they are consecutive."""
        ends = [(int(own[0]), int(own[-1]) + 1) if len(own) else (0, 0) for own in self.levels]
        pairs = zip(ends, self.levels, strict=True)
        return [slice(a, b) if b - a == len(own) else None for (a, b), own in pairs]

    def _index(self, scope: Scope) -> Any:
        """Where the columns of a scope are in its table."""
        runs = tuple([self._runs[variable] for variable in scope])
        return np.ix_(*[self.levels[variable] for variable in scope]) if None in runs else runs

    def potentials(self, theta: Floats) -> list[Subtable]:
        """The values of the columns as a table for each scope, with 0 in its other cells."""
        potentials = []
        for scope, shape, (start, stop) in zip(
            self.scopes, self.shapes, pairwise(self.edges), strict=True
        ):
            table = np.zeros([self.variables.sizes[variable] for variable in scope])
            table[self._index(scope)] = theta[start:stop].reshape(shape)
            potentials.append(Subtable(scope, table))
        return potentials

    def means(self, margins: Sequence[Subtable]) -> Floats:
        """The mean of each column, given the margins that the columns were made from."""
        return np.concat([np.zeros(0), *(margin.values.ravel() for margin in margins)])

    def coefficients(self, potentials: Iterable[Subtable]) -> Floats:
        """Coefficients whose scores are the sum of the `potentials`, apart from a constant."""
        theta = np.zeros(len(self))
        for scope, values in potentials:
            if scope in self._spans:
                theta[self._spans[scope]] += values.ravel()
        return theta

    @cached_property
    def _spans(self) -> dict[Scope, slice]:
        return {s: slice(*span) for s, span in zip(self.scopes, pairwise(self.edges), strict=True)}


class Basis(Columns):
    """The terms of the `margins`, main effects first, without the `reference` levels."""

    def __init__(
        self, variables: Variables, margins: Sequence[Scope], reference: Sequence[int]
    ) -> None:
        sizes = variables.sizes
        varying = [tuple([v for v in margin if sizes[v] > 1]) for margin in margins]
        if bound_on_terms(varying) > 4 * MOST_TERMS:
            raise InputError(
                f"this model has more interactions than the {MOST_TERMS:,} that can be listed"
            )
        self.reference = reference
        self._owners = {
            term: number
            for number in reversed(range(len(margins)))
            for term in subsets(varying[number])
        }
        levels = [np.arange(size - 1) for size in sizes]
        for own, first in zip(levels, reference, strict=True):
            own[first:] += 1
        super().__init__(variables, sorted(sorted(self._owners), key=len), levels)

    @property
    def main_effects(self) -> int:
        """How many of the first columns are main effects."""
        return self.edges[sum(len(term) == 1 for term in self.scopes)]

    def means(self, margins: Sequence[Subtable]) -> Floats:
        parts = [np.zeros(0)]
        for term in self.scopes:
            scope, shares = margins[self._owners[term]]
            own = shares if scope == term else sum_to(shares, scope, term)
            parts.append(own[self._index(term)])
        return np.concat(parts, axis=None)

    def coefficients(self, potentials: Iterable[Subtable]) -> Floats:
        theta = np.zeros(len(self))
        for scope, values in potentials:
            # Möbius inversion: along each axis, the reference and then the differences from it.
            for axis, variable in enumerate(scope):
                first = values.take([self.reference[variable]], axis)
                values = np.concat([first, values.take(self.levels[variable], axis) - first], axis)
            for term in subsets(tuple(v for v in scope if len(self.levels[v]))):
                index: Any = tuple(slice(1, None) if v in term else 0 for v in scope)
                theta[self._spans[term]] += values[index].ravel()
        return theta
