"""Iterative proportional fitting: the exact step for one margin's multipliers at a time.

A sweep costs about as much as one product with the Hessian. So it comes first where the Hessian
is dear, and Newton's method takes over if it slows down, as it does towards a boundary.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cumulant.engine.tables.tree import Tables, Tree
from cumulant.numerics.arrays import Floats
from cumulant.numerics.tables import Group, Scope, Subtable, quotient, spread, sum_to

# The share of its own size by which a cell of a margin may miss.
TOLERANCE = 1e-11
# The worst miss must halve within this many sweeps.
PATIENCE = 6


class Scaled(NamedTuple):
    """The log of the factor that each margin applied, and whether all margins are met."""

    logs: list[Floats]
    converged: bool


def scale(tree: Tree, marginals: Tables, margins: Sequence[Subtable]) -> Scaled:
    """Move the cliques' `marginals`, in place, towards having the `margins`."""
    sweep = _Sweep(tree, marginals, margins)
    misses: list[float] = []
    with np.errstate(all="ignore"):
        while (miss := sweep.run()) > TOLERANCE:
            misses.append(miss)
            if len(misses) > PATIENCE and not miss < misses[-PATIENCE - 1] / 2:
                break
        logs = [np.log(np.where(factor > 0, factor, 1)) for factor in sweep.factors]
    for number in range(1, len(marginals)):
        sweep.move(tree.parents[number], number)
    return Scaled(logs, miss <= TOLERANCE and all(np.isfinite(log).all() for log in logs))


class _Sweep:
    """Only the clique at hand is up to date, and a move to its neighbour carries the change."""

    def __init__(self, tree: Tree, marginals: Tables, margins: Sequence[Subtable]) -> None:
        self.tree, self.marginals = tree, marginals
        self.targets = [margin.values for margin in margins]
        self.groups = tree.groups([margin.scope for margin in margins])
        self.factors = [np.ones(target.shape) for target in self.targets]
        # Adding 1 to both sides where a target is 0 makes the ratio 1 there.
        self.empty = [None if target.all() else target == 0 for target in self.targets]
        self.tour = [*_tour(tree)]

    def run(self) -> float:
        """One sweep, and the worst miss that it met."""
        misses = [self._fit(self.marginals[0], self.groups[0])]
        for source, number in self.tour:
            self.move(source, number)
            if number > source:
                misses.append(self._fit(self.marginals[number], self.groups[number]))
        return float(np.max(misses))

    def move(self, source: int, number: int) -> None:
        cliques, separator = self.tree.cliques, self.tree.separators[max(source, number)]
        new, old = (sum_to(self.marginals[at], cliques[at], separator) for at in (source, number))
        _multiply(self.marginals[number], cliques[number], separator, quotient(new, old))

    def _fit(self, table: Floats, group: Group) -> float:
        misses = [0.0]
        for number, scope in group.own.items():
            target, sums = self.targets[number], sum_to(table, group.scope, scope)
            empty = self.empty[number]
            ratio = target / sums if empty is None else (target + empty) / (sums + empty)
            misses.append(abs(ratio - 1).max())
            self.factors[number] *= ratio
            _multiply(table, group.scope, scope, ratio)
        for inner in group.inner:
            before = sum_to(table, group.scope, inner.scope)
            misses.append(self._fit(after := before.copy(), inner))
            _multiply(table, group.scope, inner.scope, quotient(after, before))
        return float(np.max(misses))


def _multiply(table: Floats, scope: Scope, part: Scope, ratio: Floats) -> None:
    table *= spread(Subtable(part, ratio), scope, table.shape)


def _tour(tree: Tree) -> Iterator[tuple[int, int]]:
    """Steps from the first clique along every edge and back."""
    children: list[list[int]] = [[] for _ in tree.cliques]
    for number in range(len(children) - 1, 0, -1):
        children[tree.parents[number]].append(number)
    here = 0
    while here or children[0]:
        source, here = here, children[here].pop() if children[here] else tree.parents[here]
        yield source, here
