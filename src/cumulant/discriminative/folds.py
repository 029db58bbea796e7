"""One split of a cross-validation, on its way down a path of penalties."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from cumulant.discriminative.linear import log_softmax
from cumulant.discriminative.training import Training
from cumulant.engine.classes.duality import Penalty
from cumulant.engine.classes.problem import Linear, Trial
from cumulant.engine.classes.samples import is_tall
from cumulant.engine.classes.solve import FEW_ENTRIES
from cumulant.engine.newton import descend
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers

# Over a step that moves no score by more than this, the curvature changes by about as little.
SHORT_STEP = 0.05
MOST_STEPS = 12


class _Path(Trial):
    """A duality gap takes more passes than the fit itself, where a good start needs one step."""

    def minimum(self, alpha: float, l1_ratio: float, start: Floats) -> tuple[Floats, Linear]:
        loss = self.loss
        if is_tall(loss) and loss.entries > max(FEW_ENTRIES, loss.hessian_work / 50):
            penalty = Penalty(alpha * l1_ratio / self.total, alpha * (1 - l1_ratio) / self.total)
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                if (theta := self._after_short_step(penalty, start)) is not None:
                    return theta, self._linear(theta)
        answer = self.fit(alpha, l1_ratio, start)
        return answer.theta, answer.linear

    def _after_short_step(self, penalty: Penalty, start: Floats) -> Floats | None:
        """A short Newton step leaves the scores an error of about its square."""
        loss = self.loss
        if not loss.pinned:
            loss = replace(loss, level_rows=int(loss.intercept) if penalty.l1 else loss.shape[0])
        steps = descend(loss, penalty.targets(loss), np.zeros(loss.size), loss.at(start))
        for iterate in islice(steps, MOST_STEPS):
            moves = self._reach @ abs(iterate.move.step.reshape(loss.shape))
            if moves.max() <= SHORT_STEP and not iterate.curvature.damping:
                return iterate.point.theta + iterate.move.step
        return None

    @cached_property
    def _reach(self) -> Floats:
        """The largest size of each feature, and of the intercept's."""
        sizes = abs(self.loss.features.all_extremes()).max(axis=0)
        return np.append(sizes, 1.0)[: self.loss.shape[0]]

    def step_between(self, old: Linear, new: Linear) -> Floats:
        """A change in the user's units, as one in θ."""
        weights = (new.coefficients - old.coefficients).T[self.used]
        intercepts = new.intercepts - old.intercepts
        if self.origin is not None:
            intercepts = intercepts + self.origin @ weights
        return np.append(weights, intercepts) if self.loss.intercept else weights.ravel()


class Fold:
    """`weight` is that of the held-out rows whose class it is trained on."""

    def __init__(self, data: Training, train: Integers, test: Integers) -> None:
        numbered = data.outcomes._replace(classes=np.arange(len(data.outcomes.classes)))
        labels, present = numbered.take(train, data.weights[train])
        if len(present) < 2:
            raise InputError("a fold has only one class to train on: use other folds or more rows")
        rows = data.features.take(train), labels, data.weights[train]
        self.path, self.present = _Path(*rows, len(present), data.intercept), present
        self.theta = self.path.loss.start()
        self.linear = self.before = self.path._linear(self.theta)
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
