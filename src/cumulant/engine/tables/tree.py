"""A junction tree, and the messages that it passes. One table is a tree of one clique."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics.arrays import Floats
from cumulant.numerics.tables import (
    Group,
    Scope,
    Subtable,
    axes_outside,
    grouped,
    quotient,
    spread,
    sum_to,
)
from cumulant.storage.kinds import saved

type Tables = Sequence[Floats]
"""An array for each clique."""


@saved("junction_tree", "sizes", "cliques", "parents")
@dataclass(frozen=True, eq=False)
class Tree:
    """Whatever a clique shares with earlier ones is in its parent, which is one of them.

    The first clique has no parent. `sizes` has each variable's number of levels.
    """

    sizes: Sequence[int]
    cliques: Sequence[Scope]
    parents: Sequence[int]

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return tuple(self.sizes[variable] for variable in scope)

    @cached_property
    def separators(self) -> list[Scope]:
        pairs = zip(self.cliques[1:], self.parents[1:], strict=True)
        return [(), *(tuple(v for v in own if v in self.cliques[parent]) for own, parent in pairs)]

    @cached_property
    def edges(self) -> list[int]:
        """Where each clique starts, and the last ends, when all their cells are in one vector."""
        return [*accumulate((math.prod(self.shape(own)) for own in self.cliques), initial=0)]

    def split(self, cells: NDArray[Any]) -> list[NDArray[Any]]:
        """Views of such a vector, or of a matrix with such columns, as a table for each clique."""
        spans = zip(self.cliques, pairwise(self.edges), strict=True)
        return [cells[a:b].reshape(self.shape(own) + cells.shape[1:]) for own, (a, b) in spans]

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        holders = defaultdict(list)
        for number, clique in enumerate(self.cliques):
            for variable in clique:
                holders[variable].append(number)
        return holders

    def home(self, scope: Scope) -> int | None:
        """The first clique that has all of `scope`."""
        if len(self.cliques) == 1 or not scope:
            return 0
        # That is where its last variable appears, as a clique's old variables are in its parent.
        number = max(self._holders[variable][0] for variable in scope)
        return number if set(scope) <= set(self.cliques[number]) else None

    def groups(self, margins: Sequence[Scope]) -> list[Group]:
        """For each clique, a plan for the margins whose home it is."""
        if len(self.cliques) == 1:
            return [grouped(self.sizes, self.cliques[0], dict(enumerate(margins)))]
        own: list[dict[int, Scope]] = [{} for _ in self.cliques]
        for number, margin in enumerate(margins):
            own[self.home(margin) or 0][number] = margin
        return [grouped(self.sizes, *pair) for pair in zip(self.cliques, own, strict=True)]

    def margins(self, tables: Iterable[Floats], margins: Sequence[Scope]) -> list[Floats]:
        """The sums of the cliques' `tables` onto `margins`, each of which is in some clique."""
        pairs = zip(self.groups(margins), tables, strict=True)
        found = {number: sums for group, table in pairs for number, sums in group.sums(table)}
        return [found[number] for number in range(len(margins))]

    def added(self, parts: Iterable[Subtable]) -> Floats:
        """The sum of the `parts` in each clique, as one vector."""
        cells = np.zeros(self.edges[-1])
        tables = self.split(cells)
        for part in parts:
            home = self.home(part.scope) or 0
            tables[home] += spread(part, self.cliques[home], tables[home].shape)
        return cells

    def above(self, number: int, values: NDArray[Any]) -> NDArray[Any]:
        """`values` on a clique's separator, shaped to go with its parent's table."""
        return Subtable(self.separators[number], values).on(self.cliques[self.parents[number]])

    def below(self, number: int, values: NDArray[Any]) -> NDArray[Any]:
        """`values` on a clique's separator, shaped to go with its own table."""
        return Subtable(self.separators[number], values).on(self.cliques[number])

    def from_clique(self, number: int, table: NDArray[Any]) -> NDArray[Any]:
        """The sums of a clique's table onto its separator."""
        return sum_to(table, self.cliques[number], self.separators[number])

    def from_parent(self, number: int, table: Floats) -> Floats:
        """The sums of the parent's table onto a clique's separator."""
        return sum_to(table, self.cliques[self.parents[number]], self.separators[number])

    def normalise(self, tables: Tables) -> float:
        """Turn log-potentials into the cliques' marginals, in place, and return ln Z."""
        for number, table in reversed([*enumerate(tables)]):
            outside = axes_outside(self.cliques[number], self.separators[number])
            peak = np.maximum(np.maximum.reduce(table, outside), -1e300)
            table -= self.below(number, peak)
            total = self.from_clique(number, np.exp(table, out=table))
            table /= self.below(number, np.maximum(total, 1))
            with np.errstate(divide="ignore"):
                message = np.log(total) + peak
            if number:
                tables[self.parents[number]][...] += self.above(number, message)
        self.weigh(tables)
        return float(message)

    def weigh(self, tables: Tables) -> None:
        """Turn each clique's `conditional` into its marginal, in place."""
        for number, table in [*enumerate(tables)][1:]:
            table *= self.below(number, self.from_parent(number, tables[self.parents[number]]))

    def conditional(self, number: int, marginal: Floats) -> Floats:
        """The distribution of a clique's new variables given its separator."""
        if not number:
            return marginal
        return quotient(marginal, self.below(number, self.from_clique(number, marginal)))

    def decorrelate(self, marginals: Tables, terms: Tables) -> None:
        """Rewrite the `terms` of sums s as uncorrelated terms of s − E[s].

        The terms have a last axis for the sums. Each ends with a mean of 0 given its separator.
        """
        for number, term in reversed([*enumerate(terms)]):
            conditional = self.conditional(number, marginals[number])[..., None]
            message = self.from_clique(number, term * conditional)
            term -= self.below(number, message)
            if number:
                terms[self.parents[number]][...] += self.above(number, message)

    def expect(self, marginals: Tables, terms: Tables) -> None:
        """Turn such `terms` into E[s | the clique's cell] − E[s]."""
        self.decorrelate(marginals, terms)
        for number, term in [*enumerate(terms)][1:]:
            parent = self.parents[number]
            sums = self.from_parent(number, terms[parent] * marginals[parent][..., None])
            totals = self.from_clique(number, marginals[number])[..., None]
            term += self.below(number, quotient(sums, totals))

    def maximise(self, terms: Tables) -> float:
        """Turn the `terms` of a sum into its greatest value in each cell, and return the most."""
        for number, term in reversed([*enumerate(terms)][1:]):
            message = term.max(axes_outside(self.cliques[number], self.separators[number]))
            terms[self.parents[number]][...] += self.above(number, message)
            term -= self.below(number, np.maximum(message, -1e300))
        for number, term in [*enumerate(terms)][1:]:
            parent = self.parents[number]
            outside = axes_outside(self.cliques[parent], self.separators[number])
            term += self.below(number, terms[parent].max(outside))
        return float(terms[0].max())

    def count(self, allowed: Sequence[NDArray[np.bool_]]) -> int:
        """How many cells of the whole table every clique allows."""
        if all(mask.all() for mask in allowed):
            return math.prod(self.sizes)
        if len(allowed) == 1:
            return int(np.count_nonzero(allowed[0]))
        kind = np.int64 if math.prod(self.sizes) < 2**63 else object
        counts = [mask.astype(np.int64).astype(kind) for mask in allowed]
        for number in range(len(counts) - 1, 0, -1):
            counts[self.parents[number]] *= self.above(
                number, self.from_clique(number, counts[number])
            )
        return int(counts[0].sum())
