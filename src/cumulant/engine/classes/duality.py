"""The penalty, and the duality gap that proves how near a point is to the minimum.

Take any table Q of probabilities whose class totals are the observed ones, and let G be the
features' totals under Q less the observed totals. Then no θ has an objective below

    entropy(Q) − Σ max(|G| − l1, 0)² / (2·l2).

Mixing Q with the labels shrinks G and, as entropy is concave, the entropy by no more. That gives
the second bound, `entropy(Q) · min(1, l1 / max |G|)`, which holds without an L2 penalty too.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cumulant.engine.classes.loss import LogLoss, Prediction, Reals
from cumulant.engine.targets import Targets
from cumulant.features.base import Features
from cumulant.numerics.arrays import EPSILON, Floats


class Penalty(NamedTuple):
    """`l1·Σ|w| + l2·Σw²/2` on all of θ but the intercepts, per unit of the rows' weight."""

    l1: float
    l2: float

    def value(self, loss: LogLoss, theta: Floats) -> float:
        weights = theta[: _penalised(loss)]
        value = self.l2 * float(weights @ weights) / 2
        return value + self.l1 * float(abs(weights).sum()) if self.l1 else value

    def targets(self, loss: LogLoss) -> Targets:
        penalised = np.arange(loss.size) < _penalised(loss)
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
    """What a solver offers after each round: a cheap guess at the relative gap, and its proof."""

    guess: float
    prove: Callable[[], Proof]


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
            forgiven = np.clip(misses - penalty.l1 - penalty.l2 * abs(theta), 0, slack)
            misses, rounding = misses - forgiven, float(forgiven @ abs(theta))
        return max(point.value + cost - penalty.bound(loss, entropy, misses), 0) + rounding

    def own_gap(point: Prediction) -> float:
        return gap(point, point.value - float(theta @ point.mean), point.mean)

    def prove() -> Proof:
        exact = point if point.probabilities.dtype == np.float64 else loss.at(theta)
        free = slice(_penalised(loss), None)
        if (abs(exact.mean[free]) <= (0 if slack is None else slack[free])).all():
            return Proof(theta, exact.value, cost, own_gap(exact))
        entropy, gradient = balanced(loss, exact.probabilities)
        return Proof(theta, exact.value, cost, gap(exact, entropy, gradient))

    return Candidate(own_gap(point) / (point.value + cost), prove)


def balanced(loss: LogLoss, probabilities: Reals) -> tuple[float, Floats]:
    """The entropy and G of a table near `probabilities` that has the observed class totals.

    The table is `q · (1 + δ − q·δ)`. Its totals are linear in δ, so one solve makes them exact.
    """

    def read(rows: slice) -> Reals:
        table = loss.table(rows.stop - rows.start)
        table[:] = probabilities[rows]
        if probabilities.dtype != np.float64:
            table /= table.sum(axis=1, keepdims=True)
        return table

    def moments(block: Features, rows: slice) -> tuple[Floats, Floats]:
        table, roots = read(rows), np.sqrt(loss.shares[rows])
        table *= roots[:, None]
        return roots @ table, table.T @ table

    shift = np.zeros(loss.classes)
    if loss.intercept:
        totals, products = loss.summed(moments)
        np.fill_diagonal(products, 0)
        covariance = np.diag(products.sum(axis=1)) - products
        others = np.arange(loss.classes) != np.argmax(totals)
        try:
            shift[others] = np.linalg.solve(
                covariance[others][:, others], (loss.class_shares - totals)[others]
            )
        except np.linalg.LinAlgError:
            shift[:] = np.nan
        if not np.ptp(shift) < 1:  # some probability could turn negative
            return 0.0, np.zeros(loss.size)

    def work(block: Features, rows: slice) -> tuple[float, Floats]:
        table = read(rows)
        scratch = np.subtract(1 + shift, (table @ shift)[:, None], out=np.empty_like(table))
        table *= scratch
        np.log(np.maximum(table, 1e-300, out=scratch), out=scratch)
        entropy = -float(loss.shares[rows] @ np.einsum("ik,ik->i", table, scratch))
        del scratch
        return entropy, loss.totals(block, loss.residuals(table, rows))

    entropy, gradient = loss.summed(work)
    return entropy - 4 * EPSILON, gradient.ravel()


def _penalised(loss: LogLoss) -> int:
    return loss.features.columns * loss.shape[1]
