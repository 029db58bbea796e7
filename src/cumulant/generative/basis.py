"""The parameters of a hierarchical model: one for each combination of levels that are not first.

They are the coefficients of a regression on dummy variables, in which each variable's reference
level has none.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, combinations, pairwise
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


def subsets(scope: Scope) -> Iterator[Scope]:
    for order in range(1, len(scope) + 1):
        yield from combinations(scope, order)


def bound_on_terms(margins: Iterable[Scope]) -> int:
    return sum(1 << len(margin) for margin in margins)


class Columns(Sequence[str]):
    """A column for each combination of the `levels` in each of some `scopes`, and its name."""

    def __init__(
        self, variables: Variables, scopes: Sequence[Scope], levels: Sequence[Integers]
    ) -> None:
        self.variables, self.scopes, self.levels = variables, scopes, levels
        self.shapes = [tuple(len(levels[v]) for v in scope) for scope in scopes]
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
        layouts = [Keys(tree.shape(clique)) for clique in tree.cliques]
        found: list[list[tuple[Integers, Integers]]] = [[(np.arange(0),) * 2] for _ in layouts]
        for scope, span in zip(self.scopes, pairwise(self.edges), strict=True):
            home = tree.home(scope) or 0
            axes = [*map(tree.cliques[home].index, scope)]
            keys = layouts[home].crossed(axes, [self.levels[variable] for variable in scope])
            found[home].append((keys, np.arange(*span)))
        pairs = zip(layouts, found, strict=True)
        return Cells(
            [Patterns(layout, *map(np.concat, zip(*own, strict=True))) for layout, own in pairs]
        )

    def _index(self, scope: Scope) -> tuple[Integers, ...]:
        last = len(scope) - 1
        return tuple(
            self.levels[v].reshape(-1, *[1] * (last - axis)) for axis, v in enumerate(scope)
        )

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
        varying = [tuple(v for v in margin if sizes[v] > 1) for margin in margins]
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
        super().__init__(
            variables, sorted(self._owners, key=lambda term: (len(term), term)), levels
        )

    @property
    def main_effects(self) -> int:
        """How many of the first columns are main effects."""
        return self.edges[sum(len(term) == 1 for term in self.scopes)]

    def means(self, margins: Sequence[Subtable]) -> Floats:
        parts = [np.zeros(0)]
        for term in self.scopes:
            scope, shares = margins[self._owners[term]]
            own = shares if scope == term else sum_to(shares, scope, term)
            parts.append(own[self._index(term)].ravel())
        return np.concat(parts)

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
