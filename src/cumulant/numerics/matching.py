"""Natural parameters that give a `Curve` the wanted moments, for a whole batch at once."""

from collections.abc import Callable, Sequence

import numpy as np

from cumulant.errors import NotConverged
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats
from cumulant.numerics.elementwise import Reals, columns
from cumulant.numerics.masses import Curve, Masses


def exponent(statistics: Callable[..., Sequence[Floats]], size: int) -> Callable[..., Floats]:
    """The log term θ·`statistics`, for a curve with the `size` entries of θ and then the data."""

    def log_term(offsets: Floats, *parameters: Floats) -> Reals:
        parts = statistics(offsets, *parameters[size:])
        return sum(theta * part for theta, part in zip(parameters[:size], parts, strict=True))

    return log_term


def match_moments(
    curve: Callable[..., Curve],
    statistics: Callable[..., Sequence[Floats]],
    start: Sequence[Reals],
    *data: Reals,
) -> list[Reals]:
    """The θ under which each of `statistics(offsets, *data)` has mean 0, by Newton's method.

    `curve(*θ, *data)` has the terms exp(θ·statistics). The last entry of θ must stay below 0, and
    the caller must know that the answer lies short of that edge.
    """
    size, figures = len(start), columns(*start, *data)
    rows = figures.reshape(-1, figures.shape[-1])
    theta, known = rows[:, :size].copy(), rows[:, size:]
    step, value, active = np.zeros_like(theta), np.full(len(rows), np.inf), np.arange(len(rows))

    def describe(masses: Masses, *others: Floats) -> list[Floats]:
        parts = statistics(masses.offsets, *others)
        means = [masses.mean(part) for part in (*parts, *map(np.abs, parts))]
        return [masses.log_total, *means, *masses.covariances(*parts)]

    for _ in range(1000):
        if not len(active):
            return [entry.reshape(figures.shape[:-1])[()] for entry in theta.T]
        trial, others = theta[active] + step[active], known[active].T
        found = columns(*curve(*trial.T, *others).survey(describe, *others))
        level, gradient, sizes, covariance = np.split(found, [1, 1 + size, 1 + 2 * size], axis=1)
        newton = _step(trial, gradient, symmetric.from_triangle(covariance))
        better = level[:, 0] <= value[active] + 1e-12 * (1 + abs(value[active]))
        better &= np.isfinite(newton).all(1)
        step[active] /= 2
        moved = active[better]
        theta[moved], value[moved], step[moved] = trial[better], level[better, 0], newton[better]
        settled = (abs(newton) <= 1e-9 * abs(trial)) | (abs(gradient) <= 1e-13 * sizes)
        done = better & settled.all(1)
        theta[active[done]] += newton[done]
        active = active[~done]
    raise NotConverged("the likelihood equations could not be solved in float64")


def _step(theta: Floats, gradient: Floats, hessian: Floats) -> Floats:
    """The least point of the quadratic model, with the last entry kept clear of 0."""
    inverse = symmetric.inverse(hessian)
    step = -np.matvec(inverse, gradient)
    excess = np.maximum(step[:, -1:] + 0.9 * theta[:, -1:], 0)
    step -= inverse[:, -1] * (excess / inverse[:, -1, -1:])
    step[:, -1] = np.minimum(step[:, -1], -0.9 * theta[:, -1])
    return np.asarray(step)
