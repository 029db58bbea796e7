"""The missing entries of normal vectors, given the entries that were observed.

With precision Λ and deviations z that are 0 where missing, the missing entries m have covariance
Λₘₘ⁻¹ and mean −Λₘₘ⁻¹(Λz)ₘ. So a row costs a solve of the size of its gap alone.
"""

from typing import NamedTuple

import numpy as np

from cumulant.generative.bayes.blocks import ENTRIES
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.gammas import LOG_2PI


class _Batch(NamedTuple):
    """Rows with equally many gaps: `rows[i]` lacks the columns `patterns[which[i]]`."""

    rows: Integers
    patterns: Integers
    which: Integers

    @property
    def squares(self) -> tuple[Integers, Integers]:
        return self.patterns[:, :, None], self.patterns[:, None, :]


class Gaps:
    """The places of the `missing` entries of some rows."""

    def __init__(self, missing: Mask) -> None:
        self.missing, self.batches = missing, []
        sizes = missing.sum(axis=1)
        for size in np.unique(sizes[sizes > 0]).tolist():
            alike, step = np.flatnonzero(sizes == size), 8 * ENTRIES // size**2 + 1
            for rows in np.split(alike, range(step, len(alike), step)):
                bits = np.ascontiguousarray(np.packbits(missing[rows], axis=1))
                keys = bits.view(f"V{bits.shape[1]}")[:, 0]
                _, first, which = np.unique(keys, return_index=True, return_inverse=True)
                patterns = np.nonzero(missing[rows[first]])[1].reshape(-1, size)
                self.batches.append(_Batch(rows, patterns, which))

    def filled(
        self, z: Floats, precision: Floats, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The deviations z, with each missing one replaced by its conditional mean.

        Then the sum of the rows' conditional covariances times their `weights`, if they have any.
        """
        z = np.where(self.missing, 0.0, z)
        pull, scatter = z @ precision, np.zeros(precision.shape)
        for batch in self.batches:
            cells = batch.rows[:, None], batch.patterns[batch.which]
            covariances = symmetric.inverse(precision[batch.squares])
            z[cells] = -np.matvec(covariances[batch.which], pull[cells])
            if weights is not None:
                masses = np.bincount(batch.which, weights[batch.rows])[:, None, None]
                np.add.at(scatter, batch.squares, masses * covariances)
        return z, scatter

    def log_peaks(self, precision: Floats) -> Floats:
        """For each row, the log conditional density of its missing entries at their mean."""
        peaks = np.zeros(len(self.missing))
        for batch in self.batches:
            doubled = symmetric.log_det(precision[batch.squares])
            peaks[batch.rows] = (doubled[batch.which] - batch.patterns.shape[1] * LOG_2PI) / 2
        return peaks
