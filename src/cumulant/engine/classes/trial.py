"""A classification that is solved only to be scored, so that its last digits do not matter."""

from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np

from cumulant.engine.classes.duality import Penalty
from cumulant.engine.classes.problem import Classification, Linear
from cumulant.engine.classes.samples import is_tall
from cumulant.engine.classes.solve import FEW_ENTRIES
from cumulant.engine.newton import descend
from cumulant.numerics.arrays import Floats

# Over a step that moves no score by more than this, the curvature changes by about as little.
SHORT_STEP = 0.05
MOST_STEPS = 12


class Trial(Classification):
    """A duality gap takes more passes than the fit itself, where a good start needs one step."""

    rough = True

    def minimum(self, alpha: float, l1_ratio: float, start: Floats) -> tuple[Floats, Linear]:
        loss = self.loss
        if is_tall(loss) and loss.entries > max(FEW_ENTRIES, loss.hessian_work / 50):
            penalty = self._penalty(alpha, l1_ratio)
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                if (theta := self._after_short_step(penalty, start)) is not None:
                    return theta, self.linear(theta)
        answer = self.fit(alpha, l1_ratio, start)
        return answer.theta, answer.linear

    def _after_short_step(self, penalty: Penalty, start: Floats) -> Floats | None:
        """A short Newton step leaves the scores an error of about its square."""
        loss = penalty.levelled(self.loss)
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
