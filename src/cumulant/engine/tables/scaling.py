"""Iterative proportional fitting: the exact step for one margin's multipliers at a time.

A sweep costs about as much as one product with the Hessian. So it comes first where the Hessian
is dear, and Newton's method takes over if it slows down, as it does towards a boundary.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cumulant.engine.tables.tree import Tables, Tree
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import fold
from cumulant.numerics.tables import Group, Scope, Subtable, contracted, quotient, spread, sum_to

# The share of its own size by which a cell of a margin may miss.
TOLERANCE = 1e-11
# The worst miss must halve within so many sweeps: more where Newton's method would cost more.
LEAST_PATIENCE, MOST_PATIENCE = 6, 150
# Steps are lengthened only below this miss, where the objective is nearly quadratic.
NEAR = 0.25
MOST_REACH = 1.96
SLAB_CELLS = 2**17


class Scaled(NamedTuple):
    """The cliques' marginals, and the log of each margin's factor if all are finite.

    The duality `gap` is None unless all margins are met.
    """

    marginals: Tables
    logs: list[Subtable]
    gap: float | None


def scale(tree: Tree, marginals: Tables, margins: Sequence[Subtable]) -> Scaled:
    """Move the cliques' `marginals`, in place, towards having the `margins`."""
    return _settled(_Passes(tree, marginals, margins))


def scale_three(whole: Tree, margins: Sequence[Subtable]) -> Scaled:
    """The same from an even table, for three margins."""
    return _settled(_Products(whole, margins))


def _settled(sweep: _Passes | _Products) -> Scaled:
    misses: list[float] = []
    margins = sweep.margins
    steady, cells = 0, sum(margin.values.size for margin in margins)
    patience = min(max(cells // 25, LEAST_PATIENCE), MOST_PATIENCE)
    with np.errstate(all="ignore"):
        while (miss := sweep.run()) > TOLERANCE:
            misses.append(miss)
            if not miss < (misses[-patience - 1] / 2 if len(misses) > patience else math.inf):
                break
            if len(margins) == 2 and (steady := steady + 1) > 3 and misses[-3] < NEAR:
                sweep.reach, steady = _reach(sweep.reach, math.sqrt(miss / misses[-3])), 0
        marginals, fitted = sweep.finish()
        logs = [Subtable(m.scope, np.log(f)) for m, f in zip(margins, sweep.factors, strict=True)]
    if not all(np.isfinite(log.values).all() for log in logs):
        return Scaled(marginals, [], None)
    triples = zip(fitted, margins, logs, strict=True)
    gap = sum(float(abs((own - wanted.values) * log.values).sum()) for own, wanted, log in triples)
    return Scaled(marginals, logs, gap if miss <= TOLERANCE else None)


def _reach(reach: float, rate: float) -> float:
    """The best over-relaxation for sweeps that converge at this `rate` under the present one.

    This is Young's formula, which takes the root of the number of sweeps. It holds for two
    margins, and with more it can slow them down.
    """
    if not max(reach - 1, 0.3) < rate < 1:
        return reach
    plain = (rate + reach - 1) ** 2 / (reach * reach * rate)
    return min(2 / (1 + math.sqrt(max(1 - plain, 0))), MOST_REACH)


class _Sweep:
    """The factor that each margin has applied. Each step is `reach` times the exact one."""

    def __init__(self, tree: Tree, margins: Sequence[Subtable]) -> None:
        self.tree, self.margins, self.reach = tree, margins, 1.0
        self.factors = [np.ones(target.shape) for _, target in margins]
        # Adding 1 to both sides where a target is 0 makes the ratio 1 there.
        self.empty = [None if target.all() else target == 0 for _, target in margins]
        self.misses: list[float] = []

    def step(self, number: int, sums: Floats) -> Floats:
        """The ratio by which to scale a margin that has these `sums`."""
        target, empty = self.margins[number].values, self.empty[number]
        ratio: Floats = target / sums if empty is None else (target + empty) / (sums + empty)
        self.misses.append(abs(ratio - 1).max())
        if self.reach > 1 and self.misses[-1] < 2 * NEAR:
            ratio **= self.reach
        self.factors[number] *= ratio
        return ratio


class _Products(_Sweep):
    """With three factors, a margin is its own times a matrix product of the other two.

    So no table is made until the end. Until then a factor is 0 where its margin is.
    """

    def __init__(self, tree: Tree, margins: Sequence[Subtable]) -> None:
        super().__init__(tree, margins)
        self.parts = [Subtable(m.scope, own) for m, own in zip(margins, self.factors, strict=True)]
        unused = {*tree.cliques[0]}.difference(*(margin.scope for margin in margins))
        self.repeats = math.prod(tree.shape(tuple(unused)))
        self._fill_empty(0.0)

    def run(self) -> float:
        """One sweep, and the worst miss that it met."""
        self.misses = []
        for number in range(3):
            self.step(number, self._sums(number))
        return float(np.max(self.misses))

    def finish(self) -> tuple[Tables, list[Floats]]:
        """The cliques' marginals, and the margins that they have."""
        scope = self.tree.cliques[0]
        first, second, third = (part.on(scope) for part in self.parts)
        table = np.multiply(first, second, out=np.empty(self.tree.shape(scope)))
        table *= third
        fitted = [*map(self._sums, range(3))]
        self._fill_empty(1.0)
        return [table], fitted

    def _fill_empty(self, value: float) -> None:
        for factor, empty in zip(self.factors, self.empty, strict=True):
            if empty is not None:
                factor[empty] = value

    def _sums(self, number: int) -> Floats:
        scope, own = self.parts[number]
        sums = own * contracted(self.parts[number - 1], self.parts[number - 2], scope).on(scope)
        sums *= self.repeats
        return np.asarray(sums)


class _Passes(_Sweep):
    """Only the clique at hand is up to date, and a move to its neighbour carries the change.

    The `pending` step is applied by the next pass.
    """

    def __init__(self, tree: Tree, marginals: Tables, margins: Sequence[Subtable]) -> None:
        super().__init__(tree, margins)
        self.marginals, self.tour = marginals, [*_tour(tree)]
        self.groups = tree.groups([margin.scope for margin in margins])
        self.pending: Subtable | None = None

    def run(self) -> float:
        """One sweep, and the worst miss that it met."""
        self.misses = [0.0]
        self._fit(self.marginals[0], self.groups[0])
        for source, number in self.tour:
            self._move(source, number)
            if number > source:
                self._fit(self.marginals[number], self.groups[number])
        return float(np.max(self.misses))

    def finish(self) -> tuple[Tables, list[Floats]]:
        """The cliques' marginals, all up to date, and the margins that they have."""
        self._settle(self.marginals[0], self.tree.cliques[0])
        for number, table in [*enumerate(self.marginals)][1:]:
            self._move(self.tree.parents[number], number)
            self._settle(table, self.tree.cliques[number])
        return self.marginals, self.tree.margins(self.marginals, [m.scope for m in self.margins])

    def _settle(self, table: Floats, scope: Scope, kept: Scope | None = None) -> Floats:
        pending, self.pending = self.pending, None
        return _pass(table, scope, pending, kept)

    def _move(self, source: int, number: int) -> None:
        cliques, separator = self.tree.cliques, self.tree.separators[max(source, number)]
        new, old = (
            self._settle(self.marginals[at], cliques[at], separator) for at in (source, number)
        )
        self.pending = Subtable(separator, quotient(new, old))

    def _fit(self, table: Floats, group: Group) -> None:
        for number, scope in group.own.items():
            ratio = self.step(number, self._settle(table, group.scope, scope))
            self.pending = Subtable(scope, ratio)
        for inner in group.inner:
            before = self._settle(table, group.scope, inner.scope)
            self._fit(after := before.copy(), inner)
            self._settle(after, inner.scope)
            self.pending = Subtable(inner.scope, quotient(after, before))


def _pass(table: Floats, scope: Scope, ratio: Subtable | None, kept: Scope | None) -> Floats:
    """Multiply `table` by any `ratio` and sum it onto any variables `kept`, a slab at a time."""
    factor = None if ratio is None else spread(ratio, scope, table.shape)
    apart = kept is not None and kept[:1] == scope[:1]

    def work(rows: slice) -> list[Floats]:
        if factor is not None:
            table[rows] *= factor[rows] if len(factor) > 1 else factor
        return [np.zeros(0) if kept is None else sum_to(table[rows], scope, kept)]

    # Slabs that share all their sums must be thick, or adding those up would cost the most.
    block = max(SLAB_CELLS * len(table) // table.size, 1 if apart else 8)
    parts = fold(work, list.__add__ if apart else lambda a, b: [a[0] + b[0]], len(table), block)
    return parts[0] if len(parts) == 1 else np.concat(parts)


def _tour(tree: Tree) -> Iterator[tuple[int, int]]:
    """Steps from the first clique along every edge and back."""
    children: list[list[int]] = [[] for _ in tree.cliques]
    for number in range(len(children) - 1, 0, -1):
        children[tree.parents[number]].append(number)
    here = 0
    while here or children[0]:
        source, here = here, children[here].pop() if children[here] else tree.parents[here]
        yield source, here
