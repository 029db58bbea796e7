"""Naming the cells that a fit leaves empty, though the prior allows them."""

from collections.abc import Hashable, Iterator, Mapping

import numpy as np

from cumulant.generative.distribution import JointDistribution
from cumulant.generative.model import Model
from cumulant.numerics.tables import Subtable
from cumulant.weights.rows import joined


def patterns(model: Model, fitted: JointDistribution) -> Iterator[dict[Hashable, Hashable]]:
    """The shortest patterns of levels that cover those cells: empty margins come first."""
    tree, marginals = fitted._tree, fitted._marginals
    if all(own.all() for own in marginals):
        return
    zeros = [Subtable(scope, np.where(logs > -np.inf, 0.0, logs)) for scope, logs in model.prior]
    terms = model.basis.scopes if model.most_terms <= 2**14 else model.margins
    scopes = [*dict.fromkeys([*terms, *tree.cliques])]
    shares = tree.margins(marginals, scopes)
    if zeros:
        possible = tree.margins(
            JointDistribution.of(model.variables, tree, zeros)[0]._marginals, scopes
        )
    named: list[Subtable] = []
    for number, scope in enumerate(scopes):
        empty = shares[number] == 0
        if not empty.any():
            continue
        if zeros:
            empty &= possible[number] > 0
        for earlier in named:
            if set(earlier.scope) <= set(scope):
                empty &= ~earlier.on(scope)
        named.append(Subtable(scope, empty))
        for cell in np.flatnonzero(empty):
            yield model.variables.pattern(scope, map(int, np.unravel_index(cell, empty.shape)))


def name(pattern: Mapping[Hashable, Hashable]) -> str:
    """`a:b=x:y`."""
    return f"{joined(tuple(pattern))}={joined(tuple(pattern.values()))}"
