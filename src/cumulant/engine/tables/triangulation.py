"""From the scopes of a model to a junction tree whose cliques cover them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
lazy import networkx as nx
lazy from networkx.algorithms.approximation import treewidth

from cumulant.engine.tables.tree import Tree
from cumulant.numerics.tables import Scope

# All the cliques together. A fit holds a few tables of this size, at 8 bytes a cell.
MOST_CELLS = 2**27
# NumPy allows 64 axes, and some passes add their own.
MOST_AXES = 60
# A clique costs the interpreter as much time as this many cells cost NumPy.
CLIQUE_COST = 3000


class TooLarge(Exception):
    """The best tree found has at least `cells` cells, and a clique of `width` variables."""

    def __init__(self, cells: int, width: int) -> None:
        self.cells, self.width = cells, width


def maximal(scopes: Iterable[Scope]) -> list[Scope]:
    """The scopes that are inside no other, in the order of their first appearance."""
    distinct = [*dict.fromkeys(scopes)]
    longest = max(map(len, distinct), default=0)
    if min(map(len, distinct), default=0) == longest:
        return distinct
    holders = defaultdict(list)
    for scope in distinct:
        for variable in scope:
            holders[variable].append(scope)

    def is_inside(scope: Scope) -> bool:
        others = min((holders[variable] for variable in scope), key=len, default=distinct)
        return any(len(other) > len(scope) and set(scope) <= set(other) for other in others)

    return [scope for scope in distinct if len(scope) == longest or not is_inside(scope)]


def exact_tree(sizes: Sequence[int], scopes: Iterable[Scope]) -> Tree | None:
    """The tree whose cliques are the `scopes`, if they are decomposable.

    Variables in no scope are cliques by themselves. This is the maximum cardinality search of
    Tarjan and Yannakakis (1984).
    """
    scopes = maximal(scopes)
    scopes += [(v,) for v in sorted(set(range(len(sizes))).difference(*scopes))]
    if len(scopes) > max(len(sizes), 1):  # each clique brings a new variable
        return None
    holders = defaultdict(list)
    for number, scope in enumerate(scopes):
        for variable in scope:
            holders[variable].append(number)
    seen = np.zeros(len(scopes))
    first: dict[int, int] = {}
    cliques: list[Scope] = []
    parents: list[int] = []
    for _ in scopes:
        number = int(seen.argmax())
        seen[number], scope = -np.inf, scopes[number]
        old = {variable for variable in scope if variable in first}
        parent = max((first[variable] for variable in old), default=0)
        if old and not old <= set(cliques[parent]):
            return None
        for variable in set(scope) - old:
            first[variable] = len(cliques)
            seen[holders[variable]] += 1
        parents.append(parent if cliques else -1)
        cliques.append(scope)
    return checked(Tree(sizes, cliques or [()], parents or [-1]))


def checked(tree: Tree) -> Tree:
    width = max(map(len, tree.cliques))
    if tree.edges[-1] > MOST_CELLS or width > MOST_AXES:
        raise TooLarge(tree.edges[-1], width)
    return tree


def one_table(sizes: Sequence[int]) -> Tree:
    return Tree(sizes, [tuple(range(len(sizes)))], [-1])


def cheapest_tree(sizes: Sequence[int], scopes: Sequence[Scope]) -> Tree:
    """The tree that is quickest to work on, which may be one table. Raises `TooLarge`."""
    whole = one_table(sizes)
    if whole.edges[-1] <= 4 * CLIQUE_COST:
        return checked(whole)
    pairs = {pair for scope in scopes for pair in combinations(scope, 2)}
    if len(pairs) == math.comb(len(sizes), 2):
        return checked(whole)
    found = [whole]
    if exact := exact_tree(sizes, scopes):
        found.append(exact)
    elif whole.edges[-1] > 30 * CLIQUE_COST:  # or importing networkx would take longer than the fit
        found += _triangulated(sizes, pairs)
    return checked(min(found, key=lambda tree: tree.edges[-1] + CLIQUE_COST * len(tree.cliques)))


def _triangulated(sizes: Sequence[int], pairs: Iterable[tuple[int, int]]) -> list[Tree]:
    graph = nx.Graph()
    graph.add_nodes_from(range(len(sizes)))
    graph.add_edges_from(sorted(pairs))
    heuristics = [treewidth.MinDegreeHeuristic(graph).best_node]
    if len(sizes) <= 2000:  # its time grows with the square of that
        heuristics.append(treewidth.min_fill_in_heuristic)
    trees, failures = [], []
    for heuristic in heuristics:
        try:
            bags = treewidth.treewidth_decomp(graph, _within_limit(heuristic, sizes))[1]
            trees.append(exact_tree(sizes, [tuple(sorted(bag)) for bag in bags]))
        except TooLarge as failure:
            failures.append(failure)
    if not trees:
        raise min(failures, key=lambda failure: failure.cells)
    return [tree for tree in trees if tree]


def _within_limit(heuristic: Callable[[Any], Any], sizes: Sequence[int]) -> Callable[[Any], Any]:
    """Stops at the first clique that is too large, as the rest of the search can take minutes."""

    def choose(neighbours: Any) -> Any:
        if (node := heuristic(neighbours)) is not None:
            cells = math.prod(sizes[variable] for variable in (node, *neighbours[node]))
            if cells > MOST_CELLS:
                raise TooLarge(cells, len(neighbours[node]) + 1)
        return node

    return choose
