"""What a joint model is asked to match, and the cells that it runs over."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy import sparse

from cumulant import text
from cumulant.engine.likelihood import Penalty
from cumulant.engine.tables.tree import Tree
from cumulant.engine.tables.triangulation import (
    MOST_CELLS,
    TooLarge,
    cheapest_tree,
    exact_tree,
    maximal,
)
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.generative.basis import Basis, Columns, bound_on_terms
from cumulant.generative.variables import Variables
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.tables import Scope, Subtable
from cumulant.storage.kinds import saved
lazy from cumulant.features.sparse import Sparse
lazy from cumulant.features.stacked import side_by_side

# Cells times features, each of which takes 8 bytes.
MOST_ENTRIES = 2**29


@saved(
    "joint_model", "variables", "margins", "prior", "features", "reference", "penalty", "smoothing"
)
@dataclass(frozen=True, eq=False)
class Model:
    """ln p = Σ prior + a term for each margin + θ·features − A.

    No margin is inside another. The `prior` is in logs, with −inf in cells that it rules out.
    `reference` has the level of each variable that has no parameter.
    """

    variables: Variables
    margins: Sequence[Scope]
    prior: Sequence[Subtable]
    features: Sequence[Subtable]
    reference: Sequence[int]
    penalty: Penalty
    smoothing: float

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.variables, self.margins, self.reference)

    @cached_property
    def most_terms(self) -> int:
        return bound_on_terms(self.margins)

    def has_at_most(self, count: int) -> bool:
        """Whether the basis is that small. One that is far larger is not listed to find out."""
        return self.most_terms <= 10 * count and len(self.basis) <= count

    @property
    def scopes(self) -> list[Scope]:
        return [*self.margins, *(part.scope for part in (*self.prior, *self.features))]

    @property
    def is_plain(self) -> bool:
        """Whether it matches its margins exactly, and nothing else."""
        return not (self.features or self.penalty.alpha)

    @property
    def has_zeros(self) -> bool:
        """Whether the prior rules out some cells."""
        return any(part.values.min() == -np.inf for part in self.prior)

    def penalties(self, count: int) -> Floats:
        """The factors on |θ| and on θ²/2 for `count` parameters. Main effects have none."""
        reach = np.arange(count) >= self.basis.main_effects
        return np.outer(self.penalty.parts, reach).astype(np.float64)

    def closed_form(self) -> Tree | None:
        """The tree whose cliques are the margins, if they alone decide the answer."""
        if self.prior or not self.is_plain:
            return None
        try:
            return exact_tree(self.variables.sizes, self.margins)
        except TooLarge as failure:
            raise self._refusal(failure) from None

    def tree(self, more: Sequence[Scope] = ()) -> Tree:
        """The best tree that covers the model, and `more` scopes."""
        try:
            return cheapest_tree(self.variables.sizes, [*self.scopes, *more])
        except TooLarge as failure:
            raise self._refusal(failure) from None

    def _refusal(self, failure: TooLarge) -> InputError:
        names, sizes = self.variables.names, self.variables.sizes
        largest = int(np.argmax(sizes))
        culprit = ""
        if sizes[largest] > 50 * np.median(sizes):
            culprit = f" Column {names[largest]!r} has {sizes[largest]:,} levels: is it a category?"
        return InputError(
            f"an exact fit is too large: the model ties {failure.width:,} of its {len(names):,} "
            f"variables together, which takes {text.whole(failure.cells)} cells or more, and the "
            f"limit is {MOST_CELLS:,}.{culprit} Use fewer interactions, or for an estimate from "
            "rows that is not the exact fit, method='pseudolikelihood'."
        )

    def design(self, columns: Columns, tree: Tree, index: Integers | None) -> Features:
        """The `columns` and then the features, on the tree's cells or on those in `index`."""
        cells = columns.features(tree)
        cells = cells if index is None else cells.take(index)
        if not self.features:
            return cells
        require_room(len(self.features), tree.edges[-1])
        rows: Any = slice(None) if index is None else index
        values: Floats = np.array([tree.added([one])[rows] for one in self.features]).T
        # A dense feature may be shifted, which on a tree would shift it in every clique.
        own = Dense(values) if len(tree.cliques) == 1 else Sparse(sparse.csr_array(values))
        return side_by_side([cells, own]) if cells.columns else own

    def require_comparable(self, other: Model) -> None:
        """Raise unless both models are over the same cells, with the same prior."""
        ours, theirs = self.variables, other.variables
        if [*ours.names] != [*theirs.names] or [*ours.levels] != [*theirs.levels]:
            first, second = (text.listing([*map(str, own.names)]) for own in (ours, theirs))
            raise InputError(
                f"a test needs two fits with the same variables and levels, but one has {first} "
                f"and the other {second}. Give both the same `variables`"
            )
        if not (_among(self.prior, other.prior) and _among(other.prior, self.prior)):
            raise InputError("a test needs two fits with the same prior and structural zeros")

    def is_within(self, other: Model) -> bool:
        """Whether `other` can express each of this model's margins and features."""
        margins = {*maximal(other.margins)}
        own = [one.scope for one in self.features if not _among([one], other.features)]
        return {*maximal([*other.margins, *self.margins, *own])} <= margins

    def describe_shrinkage(self) -> list[str]:
        alpha, ratio = map(text.number, self.penalty)
        lines = []
        if self.penalty.alpha:
            lines.append(f"Penalty on interactions: alpha {alpha}, l1_ratio {ratio}")
        if self.smoothing:
            lines.append(f"Smoothing: {text.number(self.smoothing)} imaginary observations")
        return lines


def _among(parts: Sequence[Subtable], others: Sequence[Subtable]) -> bool:
    return all(
        any(
            one.scope == other.scope and np.array_equal(one.values, other.values)
            for other in others
        )
        for one in parts
    )


def require_room(features: int, cells: int) -> None:
    if features * cells > MOST_ENTRIES:
        raise InputError(
            f"{features:,} features on {cells:,} cells are too many: their product can be at most "
            f"{MOST_ENTRIES:,}"
        )
