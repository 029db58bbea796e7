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
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from cumulant.engine.classes.duality import Candidate, Penalty, Proof, balanced
from cumulant.engine.classes.loss import LogLoss, Reals
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers
lazy from cumulant.engine.classes import ascent_kernels

# The square of the intercept's feature, as a share of an average row's squared length.
REACH = 0.1
# Above this stiffness of the rows, the tether pays.
SUPPLE = 8
MOST_HEAVY = 24
# Of heavy columns × classes, which is the side of a matrix in the proof.
MOST_BALANCED = 1000


class Sizes(NamedTuple):
    """Each row's squared length, if the squares of each column count `ease` times.

    A few `heavy` columns, such as a price among words, would make every row stiff. They are
    tethered harder, to the size of the intercept's feature, and the proof balances them likewise.
    """

    lengths: Floats
    ease: Floats
    heavy: Integers

    @classmethod
    def of(cls, loss: LogLoss) -> Sizes:
        matrix = loss.features.matrix()
        squares = sparse.csr_array(
            (np.square(matrix.data), matrix.indices, matrix.indptr), matrix.shape
        )
        means, ease = loss.shares @ squares, np.ones(matrix.shape[1])
        usual = np.median(squares.data[:: squares.nnz // 1000 + 1]) if squares.nnz else 0
        large = np.unique(squares.indices[squares.data > 16 * usual])
        most = min(MOST_HEAVY, MOST_BALANCED // loss.classes)
        large = large[np.argsort(-means[large], kind="stable")[:most]]
        rest = np.delete(means, large).sum()
        if len(heavy := large[(means[large] > rest) & (rest > 0)]):
            # No row may become stiff through an outlier, either.
            peaks = squares[:, heavy].max(axis=0).toarray()
            ease[heavy] = rest / np.maximum(means[heavy] / REACH, peaks / 4)
        return cls(squares @ ease, ease, heavy)

    def stiffness(self, loss: LogLoss, l2: float) -> float:
        """How far a row's scores move when its probabilities do. Its weight counts twice over."""
        return float(loss.shares**2 @ self.lengths) / l2


def ascend(loss: LogLoss, penalty: Penalty, theta: Floats) -> Iterator[Candidate]:
    """One candidate per epoch."""
    state = _Ascent(loss, penalty, theta)
    generator, objective = np.random.default_rng(0), 1.0
    for number in count():
        gap = state.epoch(generator)
        if number % 8 == 2:
            objective = state.rough_objective()
        # Rows that start at their labels show no gap until they have moved.
        yield Candidate(gap if number > 1 else math.inf, objective, state.prove)
        state.run_ahead()


class _Ascent:
    """`logs` are the rows' log-probabilities. The weights are `pulls` shrunk by the L1 penalty.

    `firmness` is the L2 penalty with the tether, for a column whose `ease` is 1. `tether` is the
    tether's share in each column.
    """

    def __init__(self, loss: LogLoss, penalty: Penalty, theta: Floats) -> None:
        self.loss, self.penalty = loss, penalty
        sizes = Sizes.of(loss)
        excess = max(sizes.stiffness(loss, penalty.l2) / SUPPLE, 1)
        self.firmness, root = penalty.l2 * excess ** (2 / 3), excess ** (-1 / 3)
        self.momentum = np.float32((1 - root) / (1 + root))
        self.threshold = np.float32(penalty.l1 / self.firmness)
        self.heavy, self.ease = sizes.heavy, sizes.ease.astype(np.float32)[:, None]
        self.tether = 1 - np.float32(penalty.l2 / self.firmness) * self.ease
        self.tethered = bool(self.tether.any())

        lengths, self.gains = sizes.lengths, loss.shares / self.firmness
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
        self.pulls[:] = totals[: len(self.pulls)] * self.ease + self.tether * self.anchor
        self.drift[:] = self.reach * totals[-1]

    def epoch(self, generator: np.random.Generator) -> float:
        """Update every row once, and return a guess at the gap."""
        if self.stale:
            self._recount()
            self.stale = False
        matrix = self.loss.features.matrix()
        ascent_kernels.epoch(
            generator.permutation(len(self.gains)),
            *(
                matrix.indptr,
                matrix.indices,
                matrix.data,
                self.ease[:, 0],
                self.gains,
                self.stiffness,
            ),
            *(self.logs, self.pulls, self.threshold, self.intercept, self.drift, self.reach),
            self.gaps,
        )
        self.intercept += self.drift
        gap = float(self.loss.shares @ self.gaps)
        if self.tethered:
            strain = self.weights() - self.anchor
            # In a heavy column the proof balances the strain away, at about its own cost.
            force = self.firmness * self.tether[:, 0].astype(np.float64)
            costs = force * force / self.penalty.l2
            costs[self.heavy] = force[self.heavy] / self.ease[self.heavy, 0]
            gap += float(costs @ np.vecdot(strain, strain)) / 2
        return gap

    def run_ahead(self) -> None:
        if self.tethered:
            now = self.weights().copy()
            ahead = now - self.previous
            ahead *= self.momentum
            ahead += now
            self.pulls += self.tether * (ahead - self.anchor)
            self.anchor, self.previous = ahead, now

    def weights(self) -> Reals:
        if not self.threshold:
            return self.pulls
        limits = self.threshold * self.ease
        return self.pulls - np.clip(self.pulls, -limits, limits)

    def theta(self) -> Floats:
        intercept = self.intercept[: self.loss.size - self.pulls.size]
        return np.concat([self.weights().ravel(), intercept], dtype=np.float64)

    def rough_objective(self) -> float:
        loss, logs, labels = self.loss, self.logs, self.loss.labels
        own = np.vecdot(logs, labels) if labels.ndim == 2 else logs[np.arange(len(logs)), labels]
        return self.penalty.value(loss, self.theta()) - float(loss.shares @ own) + 1e-300

    def prove(self) -> Proof:
        loss, penalty, self.stale = self.loss, self.penalty, True
        weights = self.weights()[self.heavy].astype(np.float64)
        # At the minimum, G is minus the penalty's slope, which `pulls` gives at a kink too.
        kinks = (self.pulls[self.heavy] - weights) / self.ease[self.heavy] * self.firmness
        wanted = -penalty.l2 * weights - np.clip(kinks, -penalty.l1, penalty.l1)
        # Each row of G adds up to 0, so the side of it that is too large is scaled down.
        ups, downs = np.maximum(wanted, 0), np.maximum(-wanted, 0)
        sums = np.array([ups, downs]).sum(axis=2, keepdims=True) + 1e-300
        wanted = (ups / sums[0] - downs / sums[1]) * sums.min(axis=0)
        columns = loss.features.matrix()[:, self.heavy].toarray()
        entropy, gradient = balanced(loss, np.exp(self.logs), columns, wanted)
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
