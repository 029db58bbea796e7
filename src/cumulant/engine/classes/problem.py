"""Classification in the user's units: the front ends' door to the solvers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant.engine.classes.duality import Penalty
from cumulant.engine.classes.loss import LogLoss
from cumulant.engine.classes.solve import Solved, solve
from cumulant.engine.outliers import ordinary_rows, some_rows
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.features.sparse import Sparse
from cumulant.numerics.arrays import Floats, Integers

# Sparse entries up to this size cannot hide an offset that would cost digits.
_MODEST = 16


class Linear(NamedTuple):
    """Class k scores `intercepts[k] + coefficients[k]·x`. Of two classes, only the second does."""

    coefficients: Floats
    intercepts: Floats


class Answer(NamedTuple):
    """A proved minimum. Its figures are sums over the rows, and `theta` can start another fit."""

    linear: Linear
    log_likelihood: float
    objective: float
    gap: float
    rounds: dict[str, int]
    theta: Floats


class Classification:
    """Rows with weights above 0, and labels in which each of the `classes` occurs."""

    rough = False

    def __init__(
        self,
        features: Features,
        labels: NDArray[Any],
        weights: Floats,
        classes: int,
        intercept: bool,
    ) -> None:
        self.columns, self.total = features.columns, float(weights.sum())
        features, self.used = _compact(features)
        features, self.origin = centred(features) if intercept else (features, None)
        self.loss = LogLoss(features, labels, weights / self.total, classes, intercept)

    def fit(self, alpha: float, l1_ratio: float, start: Floats | None = None) -> Answer:
        """The minimum of `−log-likelihood + alpha·(l1_ratio·Σ|w| + (1 − l1_ratio)·Σw²/2)`."""
        total = self.total
        proof, rounds = self._solve(self._penalty(alpha, l1_ratio), start)
        figures = -total * proof.loss, total * (proof.loss + proof.penalty), total * proof.gap
        return Answer(self.linear(proof.theta), *figures, rounds, proof.theta)

    def _penalty(self, alpha: float, l1_ratio: float) -> Penalty:
        return Penalty(alpha * l1_ratio / self.total, alpha * (1 - l1_ratio) / self.total)

    def _solve(self, penalty: Penalty, start: Floats | None) -> Solved:
        loss = self.loss
        try:
            return solve(loss, penalty, start, rough=self.rough)
        except NotConverged:
            # An outlier that the other rows predict rightly has no say, but blocks the way there.
            rows = np.flatnonzero(ordinary_rows(loss.features))
            rest = loss.take(rows, loss.shares[rows])
            if len(rows) == len(loss.shares) or not rest.class_shares.all():
                raise
        return solve(loss, penalty, solve(rest, penalty, rough=True).proof.theta)

    def linear(self, theta: Floats) -> Linear:
        """`theta` in the user's units."""
        loss = self.loss
        matrix = theta.reshape(loss.shape)
        weights = matrix[: loss.features.columns]
        intercepts = matrix[-1].copy() if loss.intercept else np.zeros(loss.shape[1])
        if self.origin is not None:
            intercepts -= np.einsum("j,jk->k", self.origin, weights)
        if not loss.pinned:
            intercepts -= intercepts.mean()
        # A feature's weights lie together, as sparse products want them.
        coefficients = np.zeros((self.columns, loss.shape[1]))
        coefficients[self.used] = weights
        return Linear(coefficients.T, intercepts)

    def telling_alphas(self, l1_ratio: float) -> tuple[float, float]:
        """A penalty that leaves the features almost no say, and one that lets nearly all speak."""
        loss = self.loss
        point = loss.at(loss.start())
        columns = loss.features.columns
        slopes = abs(point.mean.reshape(loss.shape)[:columns]) * self.total
        bends = point.diagonal().reshape(loss.shape)[:columns].sum(axis=1) * self.total
        if not (bends := bends[bends > 0]).size or not slopes.any():
            return 1.0, 1.0
        low = np.quantile(bends, 0.1, method="lower")
        limits = np.array([[slopes.max(), np.sqrt(low)], [bends.max(), low]])
        with np.errstate(divide="ignore"):
            strong, weak = (limits / [[l1_ratio], [1 - l1_ratio]]).min(axis=0)
        return float(strong), float(weak)


def centred(features: Features) -> tuple[Features, Floats | None]:
    """The features less an origin near their medians, wherever an offset would cost digits."""
    if isinstance(features, Sparse) and _largest(features.matrix().data) <= _MODEST:
        return features, None
    sample, origin = some_rows(features, 256), np.zeros(features.columns)
    if isinstance(sample, np.ndarray):
        origin = np.sort(sample, axis=0)[len(sample) // 2]
    elif len(full := np.flatnonzero(sample.count_nonzero(axis=0) == sample.shape[0])):
        origin[full] = np.median(sample[:, full].toarray(), axis=0)
    moved, origin, unit = features.standardised(origin)
    # A change of unit would change the penalty, and only absurdly small columns get one.
    return (moved, origin) if (unit == 1).all() else (features, None)


def _largest(values: Floats) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _compact(features: Features) -> tuple[Features, Integers | slice]:
    """Without its empty columns, if it has many: hashed features are mostly that."""
    if isinstance(features, Sparse):
        used = np.zeros(features.columns, dtype=np.bool_)
        used[features.matrix().indices] = True
        if 0 < np.count_nonzero(used) < 0.8 * features.columns:
            return features.select(np.flatnonzero(used)), np.flatnonzero(used)
    return features, slice(None)
