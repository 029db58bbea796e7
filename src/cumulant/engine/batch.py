"""Many small problems that differ only in their base masses, solved as one.

Their A is the sum of their own. In a basis where one solution's Hessian is the identity, that of
each problem near it nearly is, so conjugate gradients need a few matrix products for all at once.
"""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cumulant.engine.curvature import WEAK
from cumulant.engine.distances import Masses, RatioSum, scores
from cumulant.engine.newton import descend
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import Floats, Mask

# Beyond this many entries in the features, a problem's own passes outweigh the interpreter's work.
MOST_ENTRIES = 100_000
# In standard deviations of any combination of the features.
TOLERANCE = 2e-11


@dataclass(frozen=True, eq=False)
class _Point:
    basis: Floats
    theta: Floats
    value: float
    mean: Floats
    mass: Floats
    bend: Floats

    def diagonal(self) -> Floats:
        return np.ones(len(self.theta))

    def product(self, vector: Floats) -> Floats:
        along = vector.reshape(len(self.bend), -1) @ self.basis.T
        along *= self.bend
        return (along @ self.basis).ravel()

    def hessian(self) -> Floats:
        return self.curvature_along(np.eye(len(self.theta)))

    def curvature_along(self, directions: Floats) -> Floats:
        return np.array([self.product(direction) for direction in directions.T]) @ directions


@dataclass(frozen=True, eq=False)
class _Batch:
    """A problem for each row of `bases`. θ is the change from the scores `start`."""

    model: RatioSum
    bases: Floats
    basis: Floats
    start: Floats
    hessian_work = math.inf

    @property
    def entries(self) -> float:
        return self.bases.size

    def at(self, theta: Floats) -> _Point:
        score = theta.reshape(len(self.bases), -1) @ self.basis.T
        score += self.start
        mass, bend = np.empty(score.shape), np.empty(score.shape)
        value = self.model.row_terms(slice(None), self.bases, score, mass, bend)
        return _Point(self.basis, theta, value, (mass @ self.basis).ravel(), mass, bend)


def solve_together(solved: Masses, targets: Floats, bases: Floats) -> tuple[Floats, Mask]:
    """The masses with means `targets` for each row of `bases`, and which of them were found.

    `solved` is the solution for a base like them.
    """
    model = solved.partition
    block = model.features.block(slice(0, model.features.rows))
    columns = scores(block, np.eye(len(targets)))
    gram = columns.T @ (columns * (solved.bend + model.base / 1000)[:, None])
    size = np.sqrt(gram.diagonal())
    size[size == 0] = 1
    values, vectors = np.linalg.eigh(gram / size / size[:, None])
    change = vectors[:, values > WEAK] / np.sqrt(values[values > WEAK]) / size[:, None]
    batch = _Batch(model, bases, columns @ change, columns @ solved.theta)
    wanted = np.tile(targets @ change, len(bases))
    zeros = np.zeros(len(wanted))
    # One impossible problem would hold up the rest, so the caller is left to deal with it.
    for iterate in islice(
        descend(batch, Targets(wanted, wanted, zeros), zeros, batch.at(zeros)), 12
    ):
        found = abs(iterate.gradient).reshape(len(bases), -1).max(axis=1) <= TOLERANCE
        if found.all() or iterate.curvature.strained:
            break
    return iterate.point.mass, found
