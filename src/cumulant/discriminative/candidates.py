"""The features of candidates, each less those of one row of its case, the anchor.

Probabilities depend on those differences alone. Taking them first keeps the digits of a feature
that varies far more between cases than within them, and makes one that does not vary exactly 0.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.features.sparse import Sparse
from cumulant.numerics import segments
from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask

# Beyond this factor from 1, a feature's square or its coefficient's variance leaves float64.
WIDEST_SCALE = 1e120


class Candidates(NamedTuple):
    """Case c has the rows from `edges[c]` up to `edges[c + 1]`.

    `sizes` are the mean absolute values that the features had before they were anchored.
    """

    names: Sequence[str]
    features: Features
    sizes: Floats
    edges: Integers
    offsets: Floats | None = None

    @classmethod
    def from_sparse(
        cls, names: Sequence[str], matrix: Any, edges: Integers, anchors: Integers
    ) -> Candidates:
        sizes = np.asarray(abs(matrix).sum(axis=0)) / matrix.shape[0]
        return cls(names, Sparse(matrix - matrix[np.repeat(anchors, np.diff(edges))]), sizes, edges)

    @property
    def rounding(self) -> Floats:
        """The error in each feature. Raises if a feature is too large or too small to be fitted."""
        valid = (self.sizes == 0) | ((self.sizes > 1 / WIDEST_SCALE) & (self.sizes < WIDEST_SCALE))
        if not valid.all():
            raise InputError(
                f"the values of {self.names[int(np.argmin(valid))]} must have a size between "
                f"{1 / WIDEST_SCALE:g} and {WIDEST_SCALE:g}; rescale them"
            )
        return 4 * EPSILON * self.sizes

    def log_probabilities(self, coefficients: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scores = self.features.all_scores(coefficients)
            if self.offsets is not None:
                scores += self.offsets
        if not np.isfinite(scores).all():
            raise InputError("the features times their coefficients are too large for a float")
        runs = segments.for_size(self.features.rows * self.features.width)
        runs.lower(scores, self.edges)
        sums = runs.sums(np.exp(scores)[:, None], self.edges, np.ones(len(scores)))
        scores -= np.repeat(np.log(sums[:, 0]), np.diff(self.edges))
        return scores

    def best(self, coefficients: Floats) -> Mask:
        """Marks the most probable row of each case: the first, if several are equal."""
        logs = self.log_probabilities(coefficients)
        segments.for_size(len(logs)).lower(logs, self.edges)
        tops = np.flatnonzero(logs == 0)
        marks = np.zeros(len(logs), dtype=np.bool_)
        marks[tops[np.searchsorted(tops, self.edges[:-1])]] = True
        return marks
