"""Newton's steps by coordinate descent, for an L1 penalty on many weights.

Each step minimises the quadratic model plus the penalty over the weights that are in use or would
most like to be (Yuan, Ho and Lin, 2012), with Anderson's extrapolation between sweeps (Bertrand
and Massias, 2021). The model has the exact Hessian, the terms between classes included.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from cumulant.engine.classes.duality import Candidate, Penalty, candidate
from cumulant.engine.classes.loss import LogLoss, Prediction
from cumulant.features.sparse import Sparse
from cumulant.numerics.arrays import Floats, Integers
lazy from cumulant.engine.classes import coordinate_kernels as kernels

FIRST_WEIGHTS, FIRST_SPARSE_WEIGHTS = 2000, 8000
SWEEPS_PER_LEAP = 5
MOST_LEAPS = 40
# A step ends when the worst slope has fallen to this share.
FORCING, SPARSE_FORCING = 0.05, 0.1
# The model holds only nearby, so no weight moves a score by more than this in one step.
STRIDE = 2

type Columns = tuple[Integers, Integers, Floats]


def descend_coordinates(loss: LogLoss, penalty: Penalty, theta: Floats) -> Iterator[Candidate]:
    """One candidate per Newton step."""
    matrix = sparse.csc_array(loss.features.matrix())
    # Unsigned indices spare the kernels a test for negative ones.
    columns = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data
    sizes, filled = np.zeros(matrix.shape[1]), np.diff(matrix.indptr) > 0
    sizes[filled] = np.maximum.reduceat(abs(matrix.data), matrix.indptr[:-1][filled])
    point = loss.at(theta)
    while True:
        yield candidate(point, penalty)
        model = _Model(point, penalty, columns, sizes)
        step = np.zeros(loss.size)
        step[model.places] = model.minimum() - model.start
        before = penalty.value(loss, point.theta)
        promise = float(point.mean @ step) + penalty.value(loss, point.theta + step) - before
        for length in 0.5 ** np.arange(30):
            after = loss.at(point.theta + length * step)
            rise = after.value - point.value + penalty.value(loss, after.theta) - before
            if rise <= 0.01 * length * promise + 1e-14 * (point.value + before):
                break
        else:
            return
        point = after


class _Place(NamedTuple):
    value: float
    position: Floats
    scores: Floats


class _Model:
    """The quadratic model over some `places` in θ: each class's weights, then the intercepts."""

    def __init__(
        self, point: Prediction, penalty: Penalty, columns: Columns, sizes: Floats
    ) -> None:
        loss = point.loss
        self.penalty, self.columns, self.intercept = penalty, columns, loss.intercept
        free, count = loss.shape[1], loss.features.columns * loss.shape[1]
        weights, gradient = point.theta[:count], point.mean[:count]
        wishes = abs(gradient) - penalty.l1
        used = np.flatnonzero(weights)
        slopes = gradient[used] + penalty.l2 * weights[used] + np.sign(weights[used]) * penalty.l1
        wishes[used] = 0
        new = np.flatnonzero(wishes > 0)
        self.sparse = isinstance(loss.features, Sparse)
        first = FIRST_SPARSE_WEIGHTS if self.sparse else FIRST_WEIGHTS
        if len(new) > (most := max(first, len(used))):
            new = new[np.argpartition(wishes[new], -most)[-most:]]
        places = np.sort(np.concat([used, new]))
        places = places[np.argsort(places % free, kind="stable")]
        edges = np.searchsorted(places % free, np.arange(free + 1))
        self.runs = [*map(slice, edges[:-1], edges[1:], strict=True)]
        self.chosen = places // free
        self.places = np.concat([places, np.arange(count, loss.size)])
        self.start, self.gradient = point.theta[self.places], point.mean[self.places]
        # A long column's slope is dear to mend and costs the objective little, so it counts less.
        self.costs = np.sqrt(np.diff(columns[0])[self.chosen] + float(kernels.OVERHEAD))
        self.intercept_cost = (loss.features.rows + kernels.OVERHEAD) ** 0.5
        wishes[used] = abs(slopes)
        self.steepest = max(
            (wishes[places] / self.costs).max(initial=0),
            abs(point.mean[count:]).max(initial=0) / self.intercept_cost,
        )

        self.shares = loss.shares
        self.probabilities = np.ascontiguousarray(point.probabilities.T[-free:])
        self.masses = np.maximum(point.variances(slice(None)).T, 1e-200, order="C")
        self.sums = self.masses.sum(axis=1) + 1e-300
        self.totals, squares = moments = np.empty((2, len(places)))
        for mass, run in zip(self.masses, self.runs, strict=True):
            kernels.moments(*columns, self.chosen[run], mass, moments[:, run])
        self.means = self.totals / self.sums[places % free] * loss.intercept
        self.bends = np.maximum(squares - self.totals * self.means, 1e-12 * squares) + 1e-300
        reach = STRIDE / sizes[self.chosen]
        self.lowest, self.highest = weights[places] - reach, weights[places] + reach
        self.generator = np.random.default_rng(0)

    def minimum(self) -> Floats:
        """A point at which the worst slope is a small part of what it was."""
        position: Floats = self.start.copy()
        scores = np.zeros(self.masses.shape)
        enough = (SPARSE_FORCING if self.sparse else FORCING) * self.steepest
        for number in range(MOST_LEAPS):
            trail = [position.copy()]
            orders = [self.generator.permutation(run.stop - run.start) for run in self.runs]
            expected = np.einsum("ki,ki->i", self.probabilities, scores)
            for _ in range(SWEEPS_PER_LEAP):
                worst = self._sweep(position, scores, expected, orders, enough)
                if worst <= enough:
                    return position
                trail.append(position.copy())
            best = _Place(self._value(position, scores), position, scores)
            best = self._lower(best, self._extrapolated(np.array(trail))) or best
            _, position, scores = self._slid(best, trail) if number and self.sparse else best
        return position

    def _lower(self, best: _Place, leap: Floats) -> _Place | None:
        value = self._value(leap, scores := self._scores(leap))
        return _Place(value, leap, scores) if value < best.value else None

    def _slid(self, best: _Place, trail: list[Floats]) -> _Place:
        """Redundant words creep along a flat valley at a steady pace, so take them further."""
        before, pace = np.diff(trail[-3:], axis=0)
        pace[abs(pace - before) >= 0.1 * abs(pace)] = 0
        start = best.position
        for sweeps in 2.0 ** np.arange(3, 20, 2) if pace.any() else ():
            if not (lower := self._lower(best, self._allowed(start + sweeps * pace, trail[-1]))):
                break
            best = lower
        return best

    def _sweep(
        self,
        position: Floats,
        scores: Floats,
        expected: Floats,
        orders: list[Integers],
        enough: float,
    ) -> float:
        """Update `position`, its `scores` and each row's `expected` score, class by class."""
        worst, count = 0.0, len(self.chosen)
        for k, run in enumerate(self.runs):
            before = (scores[k] - expected) * self.probabilities[k] * self.shares
            pulls = before.copy()
            slope = float(self.gradient[count + k] + pulls.sum()) if self.intercept else 0.0
            shift, steepest = kernels.sweep(
                *self.columns,
                self.chosen[run],
                orders[k],
                self.masses[k],
                pulls,
                self.gradient[run],
                self.totals[run],
                self.means[run],
                self.bends[run],
                self.costs[run],
                position[run],
                self.lowest[run],
                self.highest[run],
                -slope / self.sums[k],
                *self.penalty,
                enough / 3,
            )
            if self.intercept:
                position[count + k] += shift
            change = np.subtract(pulls, before, out=pulls)
            change /= self.masses[k]
            change += shift
            scores[k] += change
            change *= self.probabilities[k]
            expected += change
            worst = max(worst, steepest, abs(slope) / self.intercept_cost)
        return worst

    def _extrapolated(self, trail: Floats) -> Floats:
        """The mix of the sweeps' results whose moves cancel best."""
        moves = np.diff(trail, axis=0)
        moves *= np.sqrt(np.concat([self.bends, self.sums])[: trail.shape[1]])
        gram = moves @ moves.T
        gram += (1e-12 * gram.trace() + 1e-300) * np.eye(len(gram))
        mix = np.linalg.solve(gram / gram.trace(), np.ones(len(gram)))
        return self._allowed(trail[-1] + mix / mix.sum() @ (trail[1:] - trail[-1]), trail[-1])

    def _allowed(self, leap: Floats, last: Floats) -> Floats:
        """The `leap` within the model's reach, and with no weight's sign changed."""
        weights = leap[: len(self.chosen)]
        weights[weights * last[: len(weights)] <= 0] = 0
        np.clip(weights, self.lowest, self.highest, out=weights)
        return leap

    def _scores(self, position: Floats) -> Floats:
        step, scores = position - self.start, np.zeros(self.masses.shape)
        for row, run in zip(scores, self.runs, strict=True):
            kernels.add_scores(*self.columns, self.chosen[run], step[run], row)
        if self.intercept:
            scores += step[len(self.chosen) :, None]
        return scores

    def _value(self, position: Floats, scores: Floats) -> float:
        tilted = self.probabilities * scores
        variances = np.einsum("ki,ki->i", tilted, scores) - tilted.sum(axis=0) ** 2
        new, old = position[: len(self.chosen)], self.start[: len(self.chosen)]
        l1, l2 = self.penalty
        cost = l1 * (abs(new) - abs(old)).sum() + l2 * (new - old) @ (new + old) / 2
        return float(self.gradient @ (position - self.start) + self.shares @ variances / 2 + cost)
