"""One split of a cross-validation, on its way down a path of penalties."""

import numpy as np

from cumulant.discriminative.linear import log_softmax
from cumulant.discriminative.training import Training
from cumulant.engine.classes.trial import Trial
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers


class Fold:
    """`weight` is that of the held-out rows whose class it is trained on."""

    def __init__(self, data: Training, train: Integers, test: Integers) -> None:
        numbered = data.outcomes._replace(classes=np.arange(len(data.outcomes.classes)))
        labels, present = numbered.take(train, data.weights[train])
        if len(present) < 2:
            raise InputError("a fold has only one class to train on: use other folds or more rows")
        rows = data.features.take(train), labels, data.weights[train]
        self.path, self.present = Trial(*rows, len(present), data.intercept), present
        self.theta = self.path.loss.start()
        self.linear = self.before = self.path.linear(self.theta)
        # A class that the fold never saw costs the same under every penalty, so it is left out.
        self.features, labels = data.features.take(test), numbered.labels[test]
        table = labels[:, present] if labels.ndim == 2 else labels[:, None] == present
        self.masses = np.asfortranarray(table * data.weights[test, None])
        self.weight = float(self.masses.sum())

    def advance(self, alpha: float, l1_ratio: float, leader: Fold | None) -> None:
        """Fit the next penalty. Folds share most rows, so this one moves as its `leader` did."""
        start, self.before = self.theta, self.linear
        if leader and np.array_equal(leader.present, self.present):
            start = start + self.path.step_between(leader.before, leader.linear)
        self.theta, self.linear = self.path.minimum(alpha, l1_ratio, start)

    def score(self) -> tuple[float, float]:
        """The held-out log loss and accuracy of the last fit."""
        coefficients, intercepts = self.linear

        def work(block: Features, rows: slice) -> Floats:
            masses = self.masses[rows]
            scores = np.zeros(masses.shape, order="F")
            scores[:, -len(intercepts) :] = block.scores(coefficients.T) + intercepts
            hits = masses[np.arange(len(masses)), scores.argmax(axis=1)].sum()
            return np.array([-np.einsum("ik,ik->", masses, log_softmax(scores)), hits])

        loss, hits = self.features.summed(work) / self.weight
        return loss, hits
