"""The penalty, and the duality gap that proves how near a point is to the minimum.

Take any table Q of probabilities whose class totals are the observed ones, and let G be the
features' totals under Q less the observed totals. Then no θ has an objective below

    entropy(Q) − Σ max(|G| − l1, 0)² / (2·l2).

Mixing Q with the labels shrinks G and, as entropy is concave, the entropy by no more. That gives
the second bound, `entropy(Q) · min(1, l1 / max |G|)`, which holds without an L2 penalty too.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.classes.loss import LogLoss, Prediction, Reals
from cumulant.engine.targets import Targets
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.numerics.arrays import EPSILON, Floats


class Penalty(NamedTuple):
    """`l1·Σ|w| + l2·Σw²/2` on all of θ but the intercepts, per unit of the rows' weight."""

    l1: float
    l2: float

    def value(self, loss: LogLoss, theta: Floats) -> float:
        weights = theta[: _penalised(loss)]
        value = self.l2 * float(weights @ weights) / 2
        return value + self.l1 * float(abs(weights).sum()) if self.l1 else value

    def levelled(self, loss: LogLoss) -> LogLoss:
        """The `loss`, told which rows of θ sum to 0 at the minimum under this penalty."""
        rows = int(loss.intercept) if self.l1 else loss.shape[0]
        return loss if loss.pinned else replace(loss, level_rows=rows)

    def targets(self, loss: LogLoss) -> Targets:
        penalised = (np.arange(loss.size) < _penalised(loss)).astype(np.float64)
        return Targets(-self.l1 * penalised, self.l1 * penalised, self.l2 * penalised)

    def bound(self, loss: LogLoss, entropy: float, misses: Floats) -> float:
        """The better of the two bounds, where `misses` is |G|."""
        misses = misses[: _penalised(loss)]
        worst = float(misses.max(initial=0))
        if worst <= self.l1:
            return entropy
        mixed = entropy * self.l1 / worst if self.l1 else -math.inf
        if not self.l2:
            return mixed
        excess = np.maximum(misses - self.l1, 0) if self.l1 else misses
        return max(mixed, entropy - float(excess @ excess) / (2 * self.l2))


class Proof(NamedTuple):
    """No θ has an objective more than `gap` below that of `theta`, which is `loss + penalty`."""

    theta: Floats
    loss: float
    penalty: float
    gap: float

    @property
    def relative_gap(self) -> float:
        least = self.loss + self.penalty - self.gap
        return self.gap / least if least > 0 else math.inf


class Candidate(NamedTuple):
    """What a solver offers after each round: cheap guesses, and the way to a proof.

    A solver of narrow problems says that a point is not `settled` until its last digits are right.
    """

    gap: float
    objective: float
    prove: Callable[[], Proof]
    settled: bool = True


def candidate(point: Prediction, penalty: Penalty, slack: Floats | None = None) -> Candidate:
    """The offer of a point whose own probabilities serve as Q.

    `slack` is the rounding error of the gradient. It counts to first order, where its square over
    a faint penalty would hide the answer.
    """
    loss, theta = point.loss, point.theta
    cost = penalty.value(loss, theta)

    def gap(point: Prediction, entropy: float, gradient: Floats) -> float:
        misses, rounding = abs(gradient), 0.0
        if slack is not None:
            # Found by subtraction, a tiny remainder would be lost beside a huge miss.
            left = np.clip(penalty.l1 + penalty.l2 * abs(theta), misses - slack, misses)
            misses, rounding = left, float((misses - left) @ abs(theta))
        return max(point.value + cost - penalty.bound(loss, entropy, misses), 0) + rounding

    count = _penalised(loss)

    def own_gap(point: Prediction) -> float:
        """The gap if the intercepts were exact."""
        return gap(point, point.value - float(theta[:count] @ point.mean[:count]), point.mean)

    def prove() -> Proof:
        exact = point if point.probabilities.dtype == np.float64 else loss.at(theta)
        if ((misses := abs(exact.mean[count:])) <= (0 if slack is None else slack[count:])).all():
            rounding = float(misses @ abs(theta[count:]))
            return Proof(theta, exact.value, cost, own_gap(exact) + rounding)
        if witnesses := loss.witnesses:
            found = gap(exact, *_balanced_by(witnesses, exact))
            if found <= 2 * own_gap(exact) + 1e-7 * exact.value:
                return Proof(theta, exact.value, cost, found)
        entropy, gradient = _balanced(loss, exact.over, None, None)
        return Proof(theta, exact.value, cost, gap(exact, entropy, gradient))

    return Candidate(own_gap(point), point.value + cost, prove)


def balanced(
    loss: LogLoss, probabilities: Reals, columns: Floats | None = None, wanted: Floats | None = None
) -> tuple[float, Floats]:
    """The entropy and G of a table near `probabilities` that has the observed class totals.

    For some `columns` of the features, G is brought to its `wanted` value too. The table is
    `q · (1 + s − q·s)` for scores s, so its totals are linear in them and one solve is exact.
    """
    return _balanced(loss, lambda work: work(loss, probabilities), columns, wanted)


def _balanced_by(some: LogLoss, point: Prediction) -> tuple[float, Floats]:
    """`balanced` with no pass over all rows: `some` of them make up for the misses of all."""
    own, count = some.at(point.theta), _penalised(some)
    others = point.mean - own.mean
    entropy, gradient = balanced(some, own.probabilities, None, -others[None, count:])
    if not entropy:
        return 0.0, np.zeros(some.size)
    return entropy + point.value - own.value - float(point.theta @ others), gradient + others


def _balanced(
    loss: LogLoss, over: Callable[[Any], Any], columns: Floats | None, wanted: Floats | None
) -> tuple[float, Floats]:
    count = 0 if columns is None else columns.shape[1]
    shift = np.zeros((count + loss.intercept) * loss.shape[1])
    if shift.size:
        misses, hessian = over(partial(_moments, columns, shift))
        if wanted is not None:
            misses[: len(wanted)] -= wanted
        # Redundant columns must not make the matrix singular.
        np.einsum("ii->i", hessian)[: count * loss.shape[1]] *= 1 + 1e-12
        free = loss.pinned | (np.arange(shift.size) % loss.classes != np.argmax(loss.class_shares))
        try:
            shift[free] = np.linalg.solve(hessian[free][:, free], -misses.ravel()[free])
        except np.linalg.LinAlgError:
            shift[:] = np.nan
    entropy, gradient = over(partial(_shifted, columns, shift))
    if math.isnan(entropy):  # no such table is near, but the labels themselves are one
        return 0.0, np.zeros(loss.size)
    return entropy - 4 * EPSILON, gradient.ravel()


def _run(
    loss: LogLoss, probabilities: Reals, columns: Floats | None, shift: Floats, rows: slice
) -> Prediction:
    """A copy of some rows' probabilities, as a point of the model with those `columns` alone."""
    table = loss.table(rows.stop - rows.start)
    table[:] = probabilities[rows]
    if probabilities.dtype != np.float64:
        table /= table.sum(axis=1, keepdims=True)
    features = Dense(np.empty((len(table), 0)) if columns is None else columns[rows])
    few = LogLoss(features, loss.labels[rows], loss.shares[rows], loss.classes, loss.intercept)
    return Prediction(few, shift, 0.0, shift, table)


def _moments(
    columns: Floats | None, shift: Floats, loss: LogLoss, probabilities: Reals
) -> tuple[Any, ...]:
    def work(block: Features, rows: slice) -> tuple[Floats, Floats]:
        point = _run(loss, probabilities, columns, shift, rows)
        residuals = loss.residuals(point.probabilities, rows)
        return point.loss.totals(point.loss.features, residuals), point.hessian()

    return loss.summed(work)


def _shifted(
    columns: Floats | None, shift: Floats, loss: LogLoss, probabilities: Reals
) -> tuple[Any, ...]:
    def work(block: Features, rows: slice) -> tuple[float, Floats]:
        point = _run(loss, probabilities, columns, shift, rows)
        table = point.probabilities
        scratch = point.deviations(shift, point.loss.features, slice(None))
        scratch += 1
        if not scratch.min() >= 0:
            return math.nan, np.zeros(loss.shape)
        table *= scratch
        np.log(np.maximum(table, 1e-300, out=scratch), out=scratch)
        entropy = -float(loss.shares[rows] @ np.einsum("ik,ik->i", table, scratch))
        del scratch
        return entropy, loss.totals(block, loss.residuals(table, rows))

    return loss.summed(work)


def _penalised(loss: LogLoss) -> int:
    return loss.features.columns * loss.shape[1]
