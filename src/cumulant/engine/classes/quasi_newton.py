"""Preconditioned L-BFGS, for dense features under an L2 penalty.

The products are in float32 for as long as that makes progress. The proof never is.
"""

from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from cumulant.engine.classes import preconditioners
from cumulant.engine.classes.duality import Candidate, Penalty, candidate
from cumulant.engine.classes.loss import LogLoss, Prediction
from cumulant.engine.classes.preconditioners import Preconditioner
from cumulant.engine.classes.samples import is_tall, miniature, rough_minimum
from cumulant.engine.newton import TOLERANCE
from cumulant.numerics.arrays import Floats

# The history takes at most this many numbers, and between 5 and 40 steps.
HISTORY_ENTRIES = 2**23
# With fewer columns than this, float32 saves less than rounding the features costs.
FEWEST_ROUNDED = 64
# The preconditioner is made again once the rows' variances have changed by this share.
DRIFT = 0.07
STEPS_PER_CHECK = 6
# Or after this many checks.
LIFE = 4

type History = deque[tuple[Floats, Floats, float]]


def quasi_newton(loss: LogLoss, penalty: Penalty, theta: Floats) -> Iterator[Candidate]:
    """One candidate per step."""
    softness = penalty.targets(loss).softness
    history: History = deque(maxlen=min(max(HISTORY_ENTRIES // (2 * loss.size), 5), 40))
    dtype: Any = np.float32 if loss.features.columns >= FEWEST_ROUNDED else np.float64
    sample = loss.pilot
    # A Hessian's products run about ten times as fast as those of a pass.
    if sample is None or sample.hessian_work > 10 * loss.entries or not loss.narrow:
        sample = miniature(loss) if is_tall(loss) and loss.narrow else None
    if sample and loss.is_cold(theta):
        theta = rough_minimum(sample, penalty, theta)

    def evaluate(theta: Floats) -> tuple[Prediction, float, Floats]:
        point = loss.rounded_at(theta, dtype)
        return point, point.value + penalty.value(loss, theta), point.mean + softness * theta

    def preconditioner(point: Prediction) -> Preconditioner:
        if sample:
            return preconditioners.whole(sample.at(point.theta), softness)
        rows_differ = loss.pinned or not loss.is_cold(point.theta)
        if rows_differ and preconditioners.blocks_are_affordable(loss):
            return preconditioners.by_class(point, penalty.l2)
        return preconditioners.shared(point, penalty.l2)

    point, value, gradient = evaluate(theta)
    precondition, reference, built = preconditioner(point), point.variances(slice(None)), -1
    period = max(STEPS_PER_CHECK, round(preconditioners.cost_in_passes(loss) / 2))
    for number in count():
        settled = loss.narrow and gradient @ precondition(gradient) <= TOLERANCE**2 * value
        yield candidate(point, penalty)._replace(settled=bool(settled))
        if number % period == period - 1:
            variances = point.variances(slice(None))
            # A direction of little variance can change a great deal without showing in the sum.
            old = number - built >= LIFE * period and preconditioners.blocks_are_affordable(loss)
            if old or abs(variances - reference).sum() > DRIFT * variances.sum():
                del precondition
                precondition, reference, built = preconditioner(point), variances, number
                history.clear()
        step = -_direction(history, gradient, precondition)
        slope, length = float(gradient @ step), 1.0
        noise = 8 * np.finfo(dtype).eps * value
        if dtype is np.float32 and not -slope > (1e-9 if loss.narrow else 1e-13) * value:
            dtype = np.float64
            point, value, gradient = evaluate(point.theta)
            continue
        for _ in range(20):
            after, lower, turned = evaluate(point.theta + length * step)
            end = float(turned @ step)
            # Values lose their digits before slopes do.
            if end <= 0 or lower <= value + 1e-4 * length * slope + noise * (end < -slope):
                break
            length *= max(slope / (slope - end), 0.1) if end > -slope else 0.5
        else:
            return
        if (bend := length * (end - slope)) > 0:
            history.append((length * step, turned - gradient, 1 / bend))
        point, value, gradient = after, lower, turned


def _direction(history: History, gradient: Floats, precondition: Preconditioner) -> Floats:
    """The two-loop recursion (Nocedal, 1980)."""
    direction, shares = gradient.copy(), []
    for step, change, inverse in reversed(history):
        shares.append(inverse * (step @ direction))
        direction -= shares[-1] * change
    direction = precondition(direction)
    if history:
        _, change, inverse = history[-1]
        direction /= inverse * (change @ precondition(change))
    for step, change, inverse in history:
        direction += (shares.pop() - inverse * (change @ direction)) * step
    return direction
