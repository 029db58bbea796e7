"""The marginal of a junction tree on any variables, as another junction tree."""

import math
from collections.abc import Container, Sequence

import numpy as np

from cumulant.engine.tables.tree import Tables, Tree
from cumulant.engine.tables.triangulation import MOST_AXES, MOST_CELLS, TooLarge, one_table
from cumulant.numerics.tables import Subtable, sum_to


def summed_out(tree: Tree, marginals: Tables, kept: Sequence[int]) -> tuple[Tree, Tables]:
    """The tree and marginals of the variables `kept`, which are numbered anew in that order.

    A clique whose separator loses a variable merges into its parent. The others stay as they are.
    """
    numbers = {variable: number for number, variable in enumerate(kept)}
    sizes = [tree.sizes[variable] for variable in kept]

    def renumbered(part: Subtable) -> Subtable:
        scope = [numbers[variable] for variable in part.scope]
        values = part.values.transpose(np.argsort(scope)) if scope else part.values
        return Subtable(tuple(sorted(scope)), np.array(values, order="C"))

    if (home := tree.home(scope := tuple(sorted(kept)))) is not None:
        own = Subtable(scope, sum_to(marginals[home], tree.cliques[home], scope))
        return one_table(sizes), [renumbered(own).values]

    merged: list[list[Subtable]] = [[] for _ in tree.cliques]
    standing: dict[int, Subtable] = {}
    for number in reversed(range(len(tree.cliques))):
        separator = tree.separators[number]
        stands = all(variable in numbers for variable in separator)
        part = Subtable(tree.cliques[number], tree.conditional(number, marginals[number]))
        part = _absorbed(tree, part, merged[number], numbers, separator)
        if stands:
            standing[number] = renumbered(part)
        elif len(part.scope) > len(separator):  # or it is 1 everywhere
            merged[tree.parents[number]].append(part)

    places = {number: place for place, number in enumerate(sorted(standing))}
    holder: list[int] = []
    for number, parent in enumerate(tree.parents):
        holder.append(places[number] if number in places else holder[parent])
    parents = [holder[tree.parents[number]] if number else -1 for number in places]
    smaller = Tree(sizes, [standing[number].scope for number in places], parents)
    tables = [standing[number].values for number in places]
    smaller.weigh(tables)
    return smaller, tables


def _absorbed(
    tree: Tree, part: Subtable, others: Sequence[Subtable], *kept: Container[int]
) -> Subtable:
    """The product of `part` and the `others`, summed over each variable once nothing needs it."""
    last_use = {variable: place for place, other in enumerate(others) for variable in other.scope}
    for place in range(-1, len(others)):
        if place >= 0:
            scope = tuple(sorted({*part.scope, *others[place].scope}))
            if (cells := math.prod(tree.shape(scope))) > MOST_CELLS or len(scope) > MOST_AXES:
                raise TooLarge(cells, len(scope))
            part = Subtable(scope, part.on(scope) * others[place].on(scope))
        scope = tuple(
            v for v in part.scope if any(v in own for own in kept) or last_use.get(v, -1) > place
        )
        part = Subtable(scope, sum_to(part.values, part.scope, scope))
    return part
