"""The features of candidates, each less those of one row of its case, the anchor.

Probabilities depend on those differences alone. Taking them first keeps the digits of a feature
that varies far more between cases than within them, and makes one that does not vary exactly 0.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from cumulant.engine.cases import ManyCases, differences
from cumulant.engine.outliers import ordinary_rows
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.features.sparse import Sparse
from cumulant.numerics import segments
from cumulant.numerics.arrays import EPSILON, Floats, Integers

# An anchor that scores this far below the best row starts to cost the others their digits.
_FAR = 1e3


class Candidates(NamedTuple):
    """Case c has the rows from `edges[c]` up to `edges[c + 1]`.

    `sizes` are the mean absolute values that the features had before they were anchored, and
    `given` makes a sparse matrix of those values.
    """

    names: Sequence[str]
    features: Features
    sizes: Floats
    edges: Integers
    given: Callable[[], Any]
    offsets: Floats | None = None

    @classmethod
    def from_sparse(
        cls, names: Sequence[str], given: Callable[[], Any], edges: Integers, anchors: Integers
    ) -> Candidates:
        matrix = given()
        sizes = np.asarray(abs(matrix).sum(axis=0)) / matrix.shape[0]
        features = Sparse(differences(matrix, edges, anchors))
        return cls(names, features, sizes, edges, given)

    def without_outliers(self) -> tuple[ManyCases, Floats]:
        """The cases less their rows with outliers, and the error in what varies among the rest."""
        kept = ordinary_rows(self.features)
        varies = abs(sparse.csc_array(self.features.matrix())).sign()
        given = kept @ abs(self.given()).multiply(varies) / np.maximum(kept @ varies, 1)
        cases = ManyCases(self.features, self.edges, np.ones(len(self.edges) - 1))
        return cases.restricted(np.flatnonzero(kept)), 4 * EPSILON * given

    def scores(self, coefficients: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scores = self.features.all_scores(coefficients)
            if self.offsets is not None:
                scores += self.offsets
        if not np.isfinite(scores).all():
            raise InputError("the features times their coefficients are too large for a float")
        return scores


def log_probabilities(
    anchored: Callable[[Integers], Candidates], edges: Integers, coefficients: Floats
) -> Floats:
    """Of each row in its case. `anchored` gives the candidates for some choice of anchors."""
    candidates = anchored(edges[:-1])
    scores = candidates.scores(coefficients)
    # Each new anchor is nearer the top by all the digits of a float.
    for _ in range(25):
        if scores.max() <= _FAR:
            break
        scores = anchored(best_rows(scores, edges)).scores(coefficients)
    runs = segments.for_size(candidates.features.rows * candidates.features.width)
    runs.lower(scores, edges)
    sums = runs.sums(np.exp(scores)[:, None], edges, np.ones(len(scores)))
    scores -= np.repeat(np.log(sums[:, 0]), np.diff(edges))
    return scores


def best_rows(scores: Floats, edges: Integers) -> Integers:
    """The row of each case with the highest score: the first, if several are equal."""
    segments.for_size(len(scores)).lower(lowered := scores.copy(), edges)
    tops = np.flatnonzero(lowered == 0)
    return tops[np.searchsorted(tops, edges[:-1])]
