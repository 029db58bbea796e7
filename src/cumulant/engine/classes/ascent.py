"""Coordinate ascent on the entropy side, for sparse features and three or more classes.

The unknowns are each row's probabilities, of which the weights are a function. A row's update
reads and writes only its own features' weights. The epochs needed grow as the L2 penalty weakens,
so a weak one is topped up by a tether to a point that runs ahead of the weights with Nesterov's
momentum (Shalev-Shwartz and Zhang, 2014). The free intercepts are the multipliers of the class
totals, found by the method of multipliers: within an epoch they act as one more penalised feature.
"""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from cumulant.engine.classes.duality import Candidate, Penalty, Proof, balanced
from cumulant.engine.classes.loss import LogLoss, Reals
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats
lazy from cumulant.engine.classes import ascent_kernels

# The square of the intercept's feature, as a share of an average row's squared length.
REACH = 0.1
# Above this stiffness of the rows, the tether pays.
SUPPLE = 8


def squared_lengths(loss: LogLoss) -> Floats:
    """Each row's squared length, for sparse features."""
    matrix = loss.features.matrix()
    running = np.concat([[0], np.cumsum(np.square(matrix.data))])
    return np.asarray(np.diff(running[matrix.indptr]))


def stiffness(loss: LogLoss, l2: float) -> float:
    """How far a row's scores move when its probabilities do. Heavy rows count twice over."""
    return float(loss.shares**2 @ squared_lengths(loss)) / l2


def ascend(loss: LogLoss, penalty: Penalty, theta: Floats) -> Iterator[Candidate]:
    """One candidate per epoch."""
    state = _Ascent(loss, penalty, theta)
    generator = np.random.default_rng(0)
    for number in count():
        gap = state.epoch(generator)
        if number % 8 == 2:
            objective = state.rough_objective()
        # Rows that start at their labels show no gap until they have moved.
        yield Candidate(gap / objective if number > 1 else math.inf, state.prove)
        state.run_ahead()


class _Ascent:
    """`logs` are the rows' log-probabilities. The weights are `pulls` shrunk by the L1 penalty.

    `firmness` is the L2 penalty with the tether, whose share of it is `tether`.
    """

    def __init__(self, loss: LogLoss, penalty: Penalty, theta: Floats) -> None:
        self.loss, self.penalty = loss, penalty
        excess = max(stiffness(loss, penalty.l2) / SUPPLE, 1)
        self.firmness = penalty.l2 * excess ** (2 / 3)
        self.tether, root = 1 - excess ** (-2 / 3), excess ** (-1 / 3)
        self.momentum = (1 - root) / (1 + root)
        self.threshold = np.float32(penalty.l1 / self.firmness)

        lengths, self.gains = squared_lengths(loss), loss.shares / self.firmness
        self.reach = REACH * float(loss.shares @ lengths) * loss.intercept
        self.stiffness = np.maximum(self.gains * (lengths + self.reach), 1e-30)
        self.gaps = np.zeros(len(lengths))

        matrix, columns = theta.reshape(loss.shape).astype(np.float32), loss.features.columns
        self.intercept = matrix[columns:].sum(axis=0)
        self.anchor = self.previous = matrix[:columns]
        table = np.maximum(_start(loss, penalty, theta), np.exp(ascent_kernels.FLOOR))
        self.logs = np.log(table, out=table)
        self.pulls, self.drift = np.zeros_like(self.anchor), np.zeros_like(self.intercept)
        self.stale = bool(self.anchor.any())

    def _recount(self) -> None:
        """Make `pulls` again from the probabilities, free of the rounding that has piled up."""
        loss = self.loss

        def work(block: Features, rows: slice) -> tuple[Floats]:
            table = np.exp(self.logs[rows], dtype=np.float64)
            table /= table.sum(axis=1, keepdims=True)
            return (loss.totals(block, loss.residuals(table, rows)),)

        totals = loss.summed(work)[0] / -self.firmness
        self.pulls[:] = totals[: len(self.pulls)] + self.tether * self.anchor
        self.drift[:] = self.reach * totals[-1]

    def epoch(self, generator: np.random.Generator) -> float:
        """Update every row once, and return a guess at the gap."""
        if self.stale:
            self._recount()
            self.stale = False
        matrix = self.loss.features.matrix()
        ascent_kernels.epoch(
            generator.permutation(len(self.gains)),
            *(matrix.indptr, matrix.indices, matrix.data, self.gains, self.stiffness),
            *(self.logs, self.pulls, self.threshold, self.intercept, self.drift, self.reach),
            self.gaps,
        )
        self.intercept += self.drift
        gap = float(self.loss.shares @ self.gaps)
        if self.tether:
            strain = (self.weights() - self.anchor).ravel()
            force = self.firmness * self.tether
            gap += force * force * float(strain @ strain) / (2 * self.penalty.l2)
        return gap

    def run_ahead(self) -> None:
        if self.tether:
            now = self.weights().copy()
            ahead = now - self.previous
            ahead *= self.momentum
            ahead += now
            self.pulls += self.tether * (ahead - self.anchor)
            self.anchor, self.previous = ahead, now

    def weights(self) -> Reals:
        pulls, threshold = self.pulls, self.threshold
        return pulls - np.clip(pulls, -threshold, threshold) if threshold else pulls

    def theta(self) -> Floats:
        intercept = self.intercept[: self.loss.size - self.pulls.size]
        return np.concat([self.weights().ravel(), intercept], dtype=np.float64)

    def rough_objective(self) -> float:
        loss, logs, labels = self.loss, self.logs, self.loss.labels
        own = np.vecdot(logs, labels) if labels.ndim == 2 else logs[np.arange(len(logs)), labels]
        return self.penalty.value(loss, self.theta()) - float(loss.shares @ own) + 1e-300

    def prove(self) -> Proof:
        loss, penalty, self.stale = self.loss, self.penalty, True
        entropy, gradient = balanced(loss, np.exp(self.logs))
        bound = penalty.bound(loss, entropy, np.abs(gradient, out=gradient))
        del gradient
        theta = self.theta()
        value, cost = loss.value(theta), penalty.value(loss, theta)
        return Proof(theta, value, cost, max(value + cost - bound, 0))


def _start(loss: LogLoss, penalty: Penalty, theta: Floats) -> Reals:
    """Probabilities between the labels, which give weights of 0, and those that `theta` predicts.

    They lie where the weights that they give come nearest to those of `theta`.
    """
    table = np.zeros((loss.features.rows, loss.classes), np.float32)
    if loss.labels.ndim == 2:
        table[:] = loss.labels
    else:
        table[np.arange(len(table)), loss.labels] = 1
    weights = theta[: loss.features.columns * loss.classes]
    if weights.any():
        point = loss.at(theta)
        wanted = penalty.l2 * weights + penalty.l1 * np.sign(weights)
        reached = -point.mean[: len(weights)] * (weights != 0)
        share = min(max(float(wanted @ reached / (reached @ reached + 1e-300)), 0), 1)
        table += share * (point.probabilities - table)
    return table
