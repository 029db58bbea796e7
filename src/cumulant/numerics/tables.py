"""Arrays with an axis for each variable of a scope, and their sums over some of those."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics.arrays import Floats

type Scope = tuple[int, ...]
"""The numbers of some variables, in increasing order."""

# Up to this many cells, a call into NumPy costs more than its work.
SMALL = 1024
# A table is summed down to a part of at most this share of it, to serve several margins.
SHRINK = 16


class Subtable(NamedTuple):
    """A function of the variables in `scope`."""

    scope: Scope
    values: NDArray[Any]

    def on(self, wider: Scope) -> NDArray[Any]:
        """The values with an axis for each variable of `wider`. Further axes stay last."""
        sizes = dict(zip(self.scope, self.values.shape, strict=False))
        shape = [sizes.get(variable, 1) for variable in wider]
        return self.values.reshape((*shape, *self.values.shape[len(self.scope) :]))


def axes_outside(scope: Scope, kept: Scope) -> tuple[int, ...]:
    return tuple([axis for axis, variable in enumerate(scope) if variable not in kept])


def sum_to(table: NDArray[Any], scope: Scope, kept: Scope) -> NDArray[Any]:
    """The margin of `table` on the variables `kept`, as a new array."""
    if table.size <= SMALL or len(scope) == len(kept) or table.dtype != np.float64:
        return np.asarray(np.add.reduce(table, axes_outside(scope, kept)), dtype=table.dtype)
    # NumPy is slow over several short axes at once, so each run of them is one step.
    shape = [*zip(scope, table.shape, strict=False)]
    final = [size for variable, size in shape if variable in kept] + [*table.shape[len(scope) :]]
    before = 1
    for keep, run in groupby(shape, lambda axis: axis[0] in kept):
        size = math.prod(size for _, size in run)
        if keep:
            before *= size
        elif size > 128:
            table = np.add.reduce(table.reshape(before, size, -1), 1)
        else:
            table = np.einsum("ijk->ik", table.reshape(before, size, -1))
    return table.reshape(final)


def contracted(first: Subtable, second: Subtable, kept: Scope) -> Subtable:
    """The sums of the product of two tables onto those of the variables `kept` that they have."""
    sizes = {v: n for s, values in (first, second) for v, n in zip(s, values.shape, strict=True)}
    shared = [v for v in first.scope if v in second.scope]
    batch, inner = [v for v in shared if v in kept], [v for v in shared if v not in kept]
    left, right = ([v for v in s if v in kept and v not in shared] for s, _ in (first, second))

    def stacked(part: Subtable, *groups: list[int]) -> Floats:
        order = [variable for group in groups for variable in group]
        values = sum_to(part.values, part.scope, scope := tuple(sorted(order)))
        shape = [math.prod([sizes[variable] for variable in group]) for group in groups]
        return values.transpose([*map(scope.index, order)]).reshape(shape)

    order = [*batch, *left, *right]
    values = stacked(first, batch, left, inner) @ stacked(second, batch, inner, right)
    scope, values = tuple(sorted(order)), values.reshape([sizes[variable] for variable in order])
    return Subtable(scope, values.transpose([*map(order.index, scope)]))


def spread(part: Subtable, scope: Scope, shape: Sequence[int]) -> NDArray[Any]:
    """`part.on(scope)`, repeated along the last axes where that speeds up an operation."""
    values, cells = part.on(scope), math.prod(shape)
    if cells <= SMALL:
        return values
    axis, run = len(shape), 1
    while run < 128:
        axis -= 1
        run *= shape[axis]
    wide = (*values.shape[:axis], *shape[axis:])
    if math.prod(values.shape[axis:]) == 1 or 4 * math.prod(wide) > cells:
        return values
    return np.ascontiguousarray(np.broadcast_to(values, wide))


def quotient(numerator: Floats, denominator: Floats) -> Floats:
    """The ratio of each pair, or 0 where the denominator is."""
    out = np.zeros(np.broadcast_shapes(numerator.shape, denominator.shape))
    return np.divide(numerator, denominator, out=out, where=denominator > 0)


class Group(NamedTuple):
    """Margins of a table on `scope`: its `own` by number, and others through smaller tables."""

    scope: Scope
    own: Mapping[int, Scope]
    inner: Sequence[Group]

    def sums(self, table: Floats) -> Iterator[tuple[int, Floats]]:
        """Each margin's number and values."""
        for number, margin in self.own.items():
            yield number, sum_to(table, self.scope, margin)
        for group in self.inner:
            yield from group.sums(sum_to(table, self.scope, group.scope))


def grouped(sizes: Sequence[int], scope: Scope, margins: Mapping[int, Scope]) -> Group:
    """A plan that reads a large table a few times, however many `margins` it has."""
    cells = math.prod(sizes[variable] for variable in scope)
    if cells <= 2 * SMALL or len(margins) <= 2:
        return Group(scope, margins, ())
    own: dict[int, Scope] = {}
    inner, waiting = [], dict(margins)
    while waiting:
        members: dict[int, Scope] = {}
        union: set[int] = set()
        size = 1
        for number, margin in waiting.items():
            grown = size * math.prod(sizes[v] for v in margin if v not in union)
            if not members or grown * SHRINK <= cells:
                members[number], size = margin, grown
                union.update(margin)
        waiting = {number: margin for number, margin in waiting.items() if number not in members}
        if len(members) == 1:
            own |= members
        else:
            inner.append(grouped(sizes, tuple(sorted(union)), members))
    return Group(scope, own, inner)
