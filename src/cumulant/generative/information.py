"""Which parameters the cells with mass determine, and how precisely."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cumulant.engine.estimability import Spectrum
from cumulant.engine.partition import Tilt
from cumulant.engine.tables.cliques import over_cells
from cumulant.engine.tables.tree import Tables, Tree
from cumulant.errors import InputError
from cumulant.generative.model import Model
from cumulant.numerics.arrays import EPSILON, Floats, Mask
from cumulant.numerics.pool import serial_blas

# The information matrix has the square of this many entries, and takes the cube in time.
MOST_PARAMETERS = 5000
# A variance below this share of the features' size is what rounding leaves of 0.
FLAT = 1e-19
# Cells with less mass can give a direction as little variance as that.
FAINT = 1e-12


@dataclass(frozen=True, eq=False)
class Information:
    """The covariance of the model's statistics, where the `tree` has these `marginals`."""

    model: Model
    tree: Tree
    marginals: Tables

    @property
    def size(self) -> int:
        return len(self.model.basis) + len(self.model.features)

    @cached_property
    def regular(self) -> bool:
        """Whether every parameter is sure to be determined."""
        return not self.model.features and all(own.all() for own in self.marginals)

    @cached_property
    def _tilt(self) -> tuple[Tilt, Floats]:
        """The distribution as the engine holds it, and the unit of each feature."""
        if self.size > MOST_PARAMETERS:
            raise InputError(
                f"this needs the information matrix, which can have at most {MOST_PARAMETERS:,} "
                f"parameters, but the model has {self.size:,}"
            )
        cells = np.concat([own.ravel() for own in self.marginals])
        index = None if cells.all() else np.flatnonzero(cells)
        mass = cells if index is None else cells[index]
        features, theta = self.model.design(self.model.basis, self.tree, index), np.zeros(self.size)
        features, _, unit = features.standardised(features.all_totals(mass))
        partition = over_cells(self.tree, index, features, None)
        return Tilt(partition, theta, 0.0, features.all_totals(mass), mass, float(mass.min())), unit

    @cached_property
    def _spectrum(self) -> Spectrum:
        with serial_blas:
            return Spectrum.at(self._tilt[0])

    @cached_property
    def _structure(self) -> Spectrum:
        """A spectrum with the same flat directions, which depend only on where the mass is."""
        if (least := self._tilt[0].least) < FAINT:
            logs = [np.where(own > 0, 0.0, -np.inf) for own in self.marginals]
            self.tree.normalise(logs)
            if (even := Information(self.model, self.tree, logs))._tilt[0].least > least:
                return even._spectrum
        return self._spectrum

    @cached_property
    def rank(self) -> int:
        """The dimension of the model on the cells with mass, the constant included."""
        if self.regular:
            return self.size + 1
        return int(np.count_nonzero(self._structure.values > FLAT)) + 1

    @cached_property
    def determined(self) -> Mask:
        """Which parameters are the same in every way of writing the distribution."""
        if self.regular:
            return np.ones(self.size, dtype=np.bool_)
        values, vectors, _ = self._structure
        return np.asarray(np.square(vectors[:, values <= FLAT]).sum(axis=1) < 1e-12)

    @cached_property
    def root(self) -> Floats:
        """R such that R Rᵀ is a generalised inverse of the information in one observation."""
        values, vectors, scale = self._spectrum
        kept = np.argsort(values)[self.size + 1 - self.rank :]
        root = vectors[:, kept] / np.sqrt(np.maximum(values[kept], EPSILON**2))
        return np.asarray(root / (scale * self._tilt[1])[:, None])

    def leverages(self) -> Floats:
        """The diagonal of the hat matrix of a Poisson regression, on one table's filled cells."""
        tilt, unit = self._tilt
        partition, rows = tilt.partition, slice(0, len(tilt.mass))
        block, sums = partition.features.block(rows), np.ones(len(tilt.mass))
        with serial_blas:
            for direction in self.root.T * unit:
                sums += np.square(partition.deviations(tilt, direction, block, rows))
        return sums * tilt.mass
