"""Newton's method on the likelihood of normal rows with gaps, for where EM crawls.

The covariance is `floor·I + R Rᵀ`, so a maximum on the floor is an ordinary one in R. A step is
taken along the whitened principal axes, where R Rᵀ is diag(s²). With N strictly lower triangular,
it moves the means by (I − N)⁻¹a, and R to (I − N)⁻¹ diag(s + e). A row's deviation along the
thinnest axis is then linear in the step.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cumulant.generative.bayes.blocks import ENTRIES
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats

# Gains in the mean log-likelihood: the least in one step, the least in ten, and rounding.
_TOLERANCE, _LEVEL, _NOISE = 1e-21, 1e-8, 1e-11
# The floor of the first stage, and the gain that ends any but the last.
_FIRST_FLOOR, _ROUGH = 1e-2, 1e-7


class Rows(NamedTuple):
    """Rows of one class, with NaN in their gaps. The `weights` of all classes add up to 1."""

    values: Floats
    weights: Floats


class Law(NamedTuple):
    """Normal laws with one covariance, whose standard deviations along `axes` are `sds`."""

    means: Floats
    axes: Floats
    sds: Floats
    free: Floats
    """s: the root of the share of each axis's variance that is above the floor."""

    @classmethod
    def of(cls, means: Floats, root: Floats, floor: float) -> Law:
        axes, lengths, _ = np.linalg.svd(root)
        sds = np.sqrt(lengths**2 + floor)
        return cls(means, axes, sds, lengths / sds)

    @property
    def factor(self) -> Floats:
        return self.axes * self.sds

    def moved(self, step: Floats, floor: float) -> Law:
        identity, lower = np.eye(len(self.sds)), np.zeros(self.axes.shape)
        shifts, lower[np.tril_indices(len(lower))] = np.split(step, [self.means.size])
        sheared = self.factor @ np.linalg.inv(identity - np.tril(lower, -1))
        means = self.means + shifts.reshape(self.means.shape) @ sheared.T
        return Law.of(means, sheared * (self.free + lower.diagonal()), floor)


type Summed = Callable[[Callable[[Sequence[Rows]], Any]], Any]
"""Adds up a function of the classes' rows over any shards."""


def climb(summed: Summed, means: Floats, covariance: Floats, floor: float) -> Iterator[Law]:
    """Laws on the way to a maximum, which is the last.

    A low floor makes narrow, bent valleys, so it is lowered in stages.
    """
    variances, axes = np.linalg.eigh(covariance)
    root, level = axes * np.sqrt(np.maximum(variances - floor, 1e-4)), _FIRST_FLOOR
    while True:
        level = max(level, floor)
        tolerance = _TOLERANCE if level == floor else _ROUGH
        for law in _steps(summed, Law.of(means, root, level), level, tolerance):
            yield law
        if level == floor:
            return
        means, root, level = law.means, law.factor * law.free, level / 10 * (law.free[-1] < 0.9)


def _steps(summed: Summed, law: Law, floor: float, tolerance: float) -> Iterator[Law]:
    values, damping, last = [summed(partial(_value, law))], 1e-3, np.inf
    while True:
        yield law
        gradient, hessian = _in_steps(law, *summed(partial(_slopes, law)))
        bends, directions = np.linalg.eigh(hessian)
        slopes = gradient @ directions
        # At a saddle there is no slope to follow, but either way leads up.
        slopes = np.where(bends < -1e-9, np.copysign(abs(slopes) - bends / 10, slopes), slopes)
        gain = float(slopes @ (slopes / (abs(bends) + 1e-12)))
        if gain < tolerance or last <= gain < _NOISE / 100:
            return
        # Rows that lie in a subspace can leave a level ridge, of which any point will do.
        if len(values) > 10 and values[-1] - values[-11] < max(10 * tolerance, _LEVEL):
            return
        last = gain
        while True:
            trial = law.moved(directions @ (slopes / (abs(bends) + 1e-12 + damping)), floor)
            if (new := summed(partial(_value, trial))) >= values[-1] - _NOISE:
                break
            if damping > 1e9:  # no step is short enough to beat the rounding
                return
            damping = 4 * damping + 1e-10
        law, damping = trial, damping / 5
        values.append(new)


def _whitened(law: Law, k: int, rows: Rows) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
    """Runs of rows: weights, orthogonal bases of what is observed, deviations, log-densities."""
    width = len(law.sds)
    for start in range(0, len(rows.values), step := 4 * ENTRIES // width**2 + 1):
        z = rows.values[start : start + step] - law.means[k]
        missing = np.isnan(z)[:, None]
        # A missing entry stands in as a standard normal of its own, which is observed to be 0.
        bases, upper = np.linalg.qr(np.hstack([law.factor.T * ~missing, np.eye(width) * missing]))
        u = np.linalg.solve(upper.mT, np.nan_to_num(z)[..., None])[..., 0]
        logs = -np.vecdot(u, u) / 2 - np.log(abs(symmetric.diagonal(upper))).sum(axis=1)
        yield rows.weights[start : start + step], bases[:, :width], u, logs


def _value(law: Law, classes: Sequence[Rows]) -> float:
    runs = (run for k, rows in enumerate(classes) for run in _whitened(law, k, rows))
    return sum(float(weights @ logs) for weights, _, _, logs in runs)


def _slopes(law: Law, classes: Sequence[Rows]) -> tuple[Floats, ...]:
    """The sums that make up the derivatives in a, and in S for the whitened covariance I + S.

    If P projects on what is observed of a row, and u is its expected deviation, the row adds
    u·a + tr((uuᵀ − P) S)/2 − aᵀPa/2 − aᵀPSu − tr(S P S (uuᵀ − P/2))/2.
    """
    count, width = law.means.shape
    us, ps, pus = (np.zeros((count, *[width] * order)) for order in (1, 2, 3))
    excess, fourth = np.zeros((width,) * 2), np.zeros((width,) * 4)
    for k, rows in enumerate(classes):
        for weights, bases, own, _ in _whitened(law, k, rows):
            u, p = np.matvec(bases, own), bases @ bases.mT
            squares, weighted = symmetric.outer(u, u), p * weights[:, None, None]
            us[k] += weights @ u
            ps[k] += weighted.sum(axis=0)
            pus[k] += np.tensordot(weighted, u, (0, 0))
            excess += np.tensordot(weights, squares - p, 1)
            fourth += np.tensordot(weighted, squares - p / 2, (0, 0))
    return us, ps, pus, excess / 2, fourth


def _in_steps(
    law: Law, us: Floats, ps: Floats, pus: Floats, slope: Floats, fourth: Floats
) -> tuple[Floats, Floats]:
    """The gradient and minus the Hessian, in a and then in the lower triangle of N + diag(e)."""
    s, (k, m) = law.free, np.tril_indices(len(law.sds))
    i, j = k[:, None], m[:, None]
    # To first order, entry (k, m) of the triangle adds this much to S[k, m] and to S[m, k].
    rates = np.where(k == m, s[m], s[m] ** 2)
    first = fourth[j, k, m, i] + fourth[j, m, k, i] + fourth[i, k, m, j] + fourth[i, m, k, j]
    second = (i == j) * (k == m) * (j == k) * slope[i, i] + (i > j) * (
        (j == k) * slope[i, m] * np.where(k == m, 4 * s[m], 2 * s[m] ** 2)
        + (j == m) * (k > m) * slope[i, k] * s[m] ** 2
    )
    shear = us[:, None, k] * (k > m) * (m == np.arange(len(s))[:, None])
    mixed = ((pus[..., k, m] + pus[..., m, k]) * rates - shear).reshape(us.size, -1)
    own = first * np.outer(rates, rates) - second - second.T
    hessian = np.block([[symmetric.block_diagonal(*ps), mixed], [mixed.T, own]])
    return np.append(us, 2 * slope[k, m] * rates), hessian
