"""The most likely means and covariances of normal rows that may have gaps, by EM."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cumulant.errors import NotConverged
from cumulant.generative.bayes import blocks, observed, spreads
from cumulant.generative.bayes.gaps import Gaps
from cumulant.generative.bayes.part import Task
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats, Integers
lazy from cumulant.shards.base import added

_MOST_STEPS = 10_000
# EM's steps, in standard deviations. Rounding can keep a near-singular fit above the first.
_TOLERANCE, _NOISE = 1e-12, 1e-7
_PATIENCE = 50
# After so many steps Newton's method takes over, if its Hessian is small enough.
_NEWTON_AFTER, _MOST_PARAMETERS, _MOST_NEWTON_STEPS = 200, 1500, 2000


class _Sample:
    """One class's deviations from a centre: sums over the whole rows, and the rows with gaps."""

    def __init__(self, z: Floats, weights: Floats | None, rows: Integers) -> None:
        weights = np.ones(len(z)) if weights is None else weights[rows]
        missing = np.isnan(z)
        some = missing.any(axis=1)
        partly = some & ~missing.all(axis=1) if some.any() else some
        self.z, self.weights, self.gaps = z[partly], weights[partly], Gaps(missing[partly])
        if some.any():
            z, weights = z[~some], weights[~some]
        self.whole = weights.sum()
        self.count = self.whole + self.weights.sum()
        self.total, self.products = _sums(z, weights)

    def expected(self, mean: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """The sums of z and of its products, in expectation over what is missing."""
        if not len(self.z):
            return self.total, self.products
        filled, scatter = self.gaps.filled(self.z - mean, precision, self.weights)
        total, products = _sums(filled + mean, self.weights)
        return self.total + total, self.products + products + scatter

    def rows(self) -> tuple[Floats, Floats]:
        """The rows with gaps and a few that have the sums of the whole ones, and their weights."""
        if not self.whole:
            return self.z, self.weights
        mean = self.total / self.whole
        scale = np.sqrt(np.where(self.products.diagonal() > 0, self.products.diagonal(), 1))
        spread = (self.products - np.outer(self.total, mean)) / np.outer(scale, scale)
        variances, axes = np.linalg.eigh(spread * len(mean) / self.whole)
        arms = (axes * np.sqrt(np.maximum(variances, 0))).T * scale
        shares = np.full(2 * len(mean), self.whole / (2 * len(mean)))
        return np.vstack([self.z, mean + arms, mean - arms]), np.append(self.weights, shares)

    def pairs(self) -> Any:
        """For each two columns, whether some row has both."""
        observed = (~self.gaps.missing).astype(np.float64)
        return (observed.T @ observed > 0) | (self.whole > 0)


def _sums(z: Floats, weights: Floats) -> tuple[Floats, Floats]:
    scaled = z * np.sqrt(weights)[:, None]
    return weights @ z, scaled.T @ scaled


def _samples(columns: Integers, centres: Floats, task: Task) -> list[_Sample]:
    matrix, classes = task.source.numbers(columns), task.classes
    return [
        _Sample(blocks.dense(matrix, rows) - centre, classes.weights, rows)
        for rows, centre in zip(classes.rows, centres, strict=True)
    ]


def _presence(samples: list[_Sample]) -> tuple[Floats, Any, int]:
    """Each class's weight and `pairs`, and the number of rows with gaps."""
    pairs = np.array([sample.pairs() for sample in samples])
    return np.array([sample.count for sample in samples]), pairs, sum(len(own.z) for own in samples)


def _expected(means: Floats, precisions: Floats, samples: list[_Sample]) -> tuple[Floats, ...]:
    found = map(_Sample.expected, samples, means, precisions, strict=True)
    return tuple(map(np.array, zip(*found, strict=True)))


def most_likely(
    task: Task, columns: Integers, centres: Floats, variances: Floats, unit: Floats
) -> tuple[Floats, Floats]:
    """The means less the `centres`, and the covariances. Without gaps, one step finds them."""
    over = task.held(partial(_samples, columns, centres))
    counts, seen, gaps = over(_presence, added)
    if not (seen := seen.any(axis=0, keepdims=True) if task.shared else seen).all():
        k, i, j = np.argwhere(~seen)[0]
        cause = "no row has both, so nothing determines their covariance. Put them in two groups"
        raise task.no_maximum(columns[[i, j]], k, cause)
    means, covariances = np.zeros(centres.shape), np.diag(unit)[None]
    precisions, least, stalled = np.diag(1 / unit)[None], np.inf, 0
    if gaps:
        covariances = symmetric.diagonal_matrix(variances)
        covariances = spreads.settled_covariances(task, columns, counts, covariances, unit)
        precisions = symmetric.inverse(covariances)
    size = len(columns) * ((len(counts) if task.shared else 1) + (len(columns) + 1) / 2)
    for number in range(_MOST_STEPS):
        if number == _NEWTON_AFTER and size <= _MOST_PARAMETERS:
            return _by_newton(task, columns, over, counts, means, covariances, unit)
        each = np.broadcast_to(precisions, (len(counts), *precisions.shape[1:]))
        totals, products = over(partial(_expected, means, each), added)
        before, means = (means, covariances), totals / counts[:, None]
        covariances = products / counts[:, None, None] - symmetric.outer(means, means)
        covariances = spreads.settled_covariances(task, columns, counts, covariances, unit)
        if not gaps:
            return means, covariances
        scale = np.sqrt(symmetric.diagonal(covariances))
        step = max(
            abs((means - before[0]) / scale).max(),
            abs((covariances - before[1]) / symmetric.outer(scale, scale)).max(),
        )
        least, stalled = (step, 0) if step < least else (least, stalled + 1)
        if step < _TOLERANCE or (step < _NOISE and stalled > _PATIENCE):
            return means, covariances
        precisions = symmetric.inverse(covariances)
    raise _unsettled(task, columns)


def _by_newton(
    task: Task,
    columns: Integers,
    over: Callable[..., Any],
    counts: Floats,
    means: Floats,
    covariances: Floats,
    unit: Floats,
) -> tuple[Floats, Floats]:
    """Each covariance in turn, with its classes' means. A constant column stays as it is."""
    for k, covariance in enumerate(covariances):
        classes = np.arange(len(counts)) if task.shared else np.array([k])
        linked = np.flatnonzero(np.count_nonzero(covariance, axis=0) > 1)
        if not len(linked):
            continue
        own, square, scale = np.ix_(classes, linked), np.ix_(linked, linked), np.sqrt(unit[linked])
        view = partial(_viewed, classes, linked, scale, counts[classes].sum())
        start = means[own] / scale, covariance[square] / np.outer(scale, scale)
        laws = observed.climb(partial(_summed, over, view), *start, task.var_smoothing)
        for number, law in enumerate(laws):
            factor = law.factor * scale[:, None]
            means[own], covariance[square] = law.means * scale, factor @ factor.T
            spreads.require_regular(task, columns, covariances)
            if number == _MOST_NEWTON_STEPS:
                raise _unsettled(task, columns)
    return means, covariances


def _summed(over: Callable[..., Any], view: Callable[..., Any], work: Any) -> Any:
    return over(partial(view, work), added)


def _viewed(
    classes: Integers,
    columns: Integers,
    scale: Floats,
    total: float,
    work: Callable[[Sequence[observed.Rows]], Any],
    samples: list[_Sample],
) -> Any:
    """`work` on some classes and columns, in units of `scale` and of the `total` weight."""
    rows = (samples[k].rows() for k in classes)
    return work([observed.Rows(z[:, columns] / scale, weights / total) for z, weights in rows])


def _unsettled(task: Task, columns: Integers) -> NotConverged:
    return NotConverged(
        f"the fit to {task.source.layout.title(columns)} has not settled, since too few rows have "
        "them together. Use smaller groups, or shared=True, or raise var_smoothing"
    )
