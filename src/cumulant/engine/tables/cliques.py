"""The partition function of a table that is held as a junction tree."""

from functools import cached_property
from typing import Self

import numpy as np

from cumulant.engine.partition import OneCase, RowSum, Tilt
from cumulant.engine.tables.tree import Tree
from cumulant.engine.tables.triangulation import CLIQUE_COST
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers


def over_cells(
    tree: Tree, index: Integers | None, features: Features, log_base: Floats | None
) -> RowSum:
    """A(θ) = ln Σ exp(log_base + θ·f) over the whole table.

    The rows are the cliques' cells, or those of them in `index`. A cell of the whole table has
    the sum of the scores of its cell in each clique.
    """
    if len(tree.cliques) == 1:
        return OneCase(features, log_base)
    return Cliques(tree, np.arange(tree.edges[-1]) if index is None else index, features, log_base)


class Cliques(RowSum):
    """A row's mass is its marginal probability, so the mass adds up to 1 in each clique."""

    def __init__(
        self, tree: Tree, index: Integers, features: Features, log_base: Floats | None
    ) -> None:
        self.tree, self.index, self.features, self.log_base = tree, index, features, log_base

    def _on_all_cells(self, values: Floats, fill: float) -> Floats:
        cells = np.full((self.tree.edges[-1], *values.shape[1:]), fill)
        cells[self.index] = values
        return cells

    def at(self, theta: Floats) -> Tilt:
        cells = self._on_all_cells(self.log_mass(self.features, slice(None), theta), -np.inf)
        value = self.tree.normalise(self.tree.split(cells))
        mass = cells[self.index]
        return Tilt(self, theta, value, self.features.totals(mass), mass, float(mass.min()))

    def hessian(self, tilt: Tilt) -> Floats:
        hessian = self.products(tilt, np.eye(self.features.columns))
        return (hessian + hessian.T) / 2

    def deviations(self, tilt: Tilt, vector: Floats, block: Features, rows: slice) -> Floats:
        cells = self._on_all_cells(block.scores(vector).reshape(block.rows, -1), 0.0)
        marginals = self.tree.split(self._on_all_cells(tilt.mass, 0.0))
        self.tree.expect(marginals, self.tree.split(cells))
        return cells[self.index].reshape(-1, *vector.shape[1:])

    def curvature_along(self, tilt: Tilt, directions: Floats) -> Floats:
        cells = self._on_all_cells(self.features.scores(directions), 0.0)
        mass = self._on_all_cells(tilt.mass, 0.0)
        self.tree.decorrelate(self.tree.split(mass), self.tree.split(cells))
        cells *= np.sqrt(mass)[:, None]
        return cells.T @ cells

    def summit(self, direction: Floats) -> tuple[float, Floats]:
        cells = self._on_all_cells(self.features.scores(direction), -np.inf)
        top = self.tree.maximise(self.tree.split(cells))
        return top, top - cells[self.index]

    def take(self, rows: Integers, log_base: Floats | None) -> Self:
        return type(self)(self.tree, self.index[rows], self.features.take(rows), log_base)

    @cached_property
    def floor(self) -> float:
        if self.log_base is None:
            return 0.0
        cells = self._on_all_cells(self.log_base, np.inf)
        return float(np.minimum.reduceat(cells, self.tree.edges[:-1]).sum())

    @property
    def entries(self) -> float:
        return super().entries + CLIQUE_COST * self.features.width * len(self.tree.cliques)

    @property
    def hessian_work(self) -> float:
        return 20.0 * self.features.rows * self.features.columns
