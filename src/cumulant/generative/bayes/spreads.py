"""The variances of normal families: shared between classes if asked, and kept away from 0."""

import numpy as np

from cumulant.errors import InputError
from cumulant.generative.bayes.part import Task
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats, Integers

# Rounding can give a singular correlation matrix an eigenvalue of this size.
_MARGIN = 1e-14


def pooled(counts: Floats, values: Floats) -> Floats:
    """The mean over the classes, which lie along the first axis."""
    return np.asarray((counts / counts.sum(axis=0) * values).sum(axis=0))


def units(counts: Floats, means: Floats, variances: Floats) -> Floats:
    """What each column's floor is a share of: its variance within classes, else between, else 1."""
    within = pooled(counts, variances)
    if within.all():
        return within
    apart = means - means[0]
    between = pooled(counts, (apart - pooled(counts, apart)) ** 2)
    return np.where(within > 0, within, np.where(between > 0, between, 1.0))


def require_squares(task: Task, columns: Integers, means: Floats, variances: Floats) -> None:
    """Refuse a column so near 0 that it would pass for constant, since its squares underflow."""
    size = abs(means).max(axis=0)
    if (lost := (variances.max(axis=0) < 1e-290) & (size < 1e-125) & (size > 0)).any():
        title = task.source.layout.title(columns[lost])
        raise InputError(f"the squares of {title} are too small for float64; change the unit")


def settled_variances(
    task: Task, columns: Integers, counts: Floats, means: Floats, variances: Floats
) -> Floats:
    """The variances to use, from the sample's. All arrays are (classes, columns)."""
    require_squares(task, columns, means, variances)
    floor = task.var_smoothing * units(counts, means, variances)
    if task.shared:
        variances = np.broadcast_to(pooled(counts, variances), variances.shape)
    variances = np.maximum(variances, floor)
    if not variances.all():
        k, j = np.argwhere(variances == 0)[0]
        raise task.no_maximum([columns[j]], k, "all values are equal. Set var_smoothing above 0")
    return variances


def settled_covariances(
    task: Task, columns: Integers, counts: Floats, covariances: Floats, unit: Floats
) -> Floats:
    """The covariances to use: one for each class, or one for all, along the first axis.

    Raising the eigenvalues to a floor maximises the likelihood among matrices that respect it.
    """
    if task.shared:
        covariances = pooled(counts[:, None, None], covariances)[None]
    scale = symmetric.outer(np.sqrt(unit), np.sqrt(unit))
    settled = (covariances + covariances.mT) / 2
    for k in np.flatnonzero(np.linalg.eigvalsh(settled / scale)[:, 0] < task.var_smoothing):
        settled[k] += _lift(settled[k] / scale, task.var_smoothing) * scale
    require_regular(task, columns, settled)
    return np.asarray(settled)


def require_regular(task: Task, columns: Integers, covariances: Floats) -> None:
    if not (regular := symmetric.is_positive_definite(covariances, _MARGIN)).all():
        cause = (
            "the covariance is singular, since a column is constant or a linear function of "
            "others, or there are too few rows. Raise var_smoothing"
        )
        raise task.no_maximum(columns, int(np.argmin(regular)), cause)


def _lift(matrix: Floats, floor: float) -> Floats:
    """What raises the eigenvalues to the floor. A constant column stays exactly uncorrelated."""
    lift = np.diag(np.maximum(floor - matrix.diagonal(), 0.0))
    linked = np.ix_(*[np.count_nonzero(matrix, axis=0) > 1] * 2)
    values, vectors = np.linalg.eigh(matrix[linked])
    lift[linked] = vectors * np.maximum(floor - values, 0.0) @ vectors.T
    return lift
