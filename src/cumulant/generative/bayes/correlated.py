"""A group of columns that is multivariate normal given the class: discriminant analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cumulant.errors import NotConverged
from cumulant.families.vector.multivariate_normal import MultivariateNormal
from cumulant.generative.bayes import blocks, normals, spreads
from cumulant.generative.bayes.gaps import Gaps
from cumulant.generative.bayes.part import Query, Scorer, Task, missing_in
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved
lazy from cumulant.shards.base import added

_MOST_STEPS = 10_000
# EM's steps, in standard deviations. Rounding can keep a near-singular fit above the first.
_TOLERANCE, _NOISE = 1e-12, 1e-7
_PATIENCE = 50


@saved("bayes_correlated", "columns", "means", "covariances")
@dataclass(frozen=True, eq=False)
class Correlated:
    """`means` has a row for each class, and `covariances` a matrix for each or one for all."""

    columns: Integers
    means: Floats
    covariances: Floats
    grouped = True

    @classmethod
    def fit(cls, task: Task, columns: Integers) -> Correlated:
        counts, centres, variances = normals.moments(task, columns)
        spreads.require_squares(task, columns, centres, variances)
        unit = spreads.units(counts, centres, variances)
        shifts, covariances = _most_likely(
            task, columns, task.held(partial(_samples, columns, centres)), unit
        )
        return cls(columns, centres + shifts, covariances)

    @cached_property
    def _shapes(self) -> list[MultivariateNormal]:
        """For each class, the law of the deviations from its mean."""
        origin = np.zeros(len(self.columns))
        shapes = [MultivariateNormal._unchecked(mean=origin, cov=cov) for cov in self.covariances]
        return shapes * (len(self.means) // len(shapes))

    @cached_property
    def _precisions(self) -> Floats:
        precisions = symmetric.inverse(self.covariances)
        return np.broadcast_to(precisions, (len(self.means), *precisions.shape[1:]))

    @cached_property
    def _discriminant(self) -> tuple[Floats, Floats] | None:
        """The slopes and constants in x − `means[0]`, if the classes differ by a linear term."""
        if len(self.covariances) > 1:
            return None
        whitener = self._shapes[0]._whitener
        apart = (self.means - self.means[0]) @ whitener.T
        squares = np.vecdot(apart, apart)
        return ((apart @ whitener).T, squares / -2) if squares.max() <= normals.FAR else None

    @cached_property
    def _idle(self) -> Integers:
        """The columns that have one law in all classes and no correlation, as constant ones do."""
        variances = symmetric.diagonal(self.covariances)
        lone = np.count_nonzero(self.covariances, axis=1) == 1
        same = (self.means == self.means[0]) & (variances == variances[0])
        return np.flatnonzero((lone & same).all(axis=0))

    def scorer(self, query: Query) -> Scorer:
        matrix, discriminant = query.source.numbers(self.columns), self._discriminant

        def whole(x: Floats) -> Floats:
            if discriminant is None:
                pairs = zip(self._shapes, self.means, strict=True)
                return np.array([shape._logpdf(x - mean) for shape, mean in pairs]).T
            z = x - self.means[0]
            found = blocks.product(z, discriminant[0])
            found += discriminant[1]
            return found + self._shapes[0]._logpdf(z)[:, None] if query.normalised else found

        def scores(rows: slice) -> Floats:
            x = blocks.dense(matrix, rows).astype(np.float64, copy=False)
            if len(idle := self._idle) and not query.normalised:
                # Their squares could be large enough to drown what tells the classes apart.
                x = x.copy()
                x[:, idle] = np.where(np.isinf(x[:, idle]), x[:, idle], self.means[0, idle])
            found = whole(x)
            if not abs(found.sum()) < 1e100:
                missing = missing_in(x, rows.start, self.columns, query.source.layout)
                some, empty = missing.any(axis=1), missing.all(axis=1)
                found[some & ~empty], found[empty] = self._marginal(x[some & ~empty]), 0.0
            return found

        return Scorer(scores, min(len(self.columns), 256))

    def _marginal(self, x: Floats) -> Floats:
        """p(observed) = p(observed, missing) / p(missing | observed), at the likeliest missing."""
        gaps = Gaps(np.isnan(x))
        found = [
            shape._logpdf(gaps.filled(x - mean, precision)) - gaps.log_peaks(precision)
            for shape, mean, precision in zip(
                self._shapes, self.means, self._precisions, strict=True
            )
        ]
        return np.array(found).T

    def member(self, place: int, k: int) -> MultivariateNormal:
        return MultivariateNormal(self.means[k], self._shapes[k].cov)

    def draw(self, k: int, count: int, rng: np.random.Generator) -> Floats:
        return np.asarray(self.means[k] + self._shapes[k].sample(count, rng))


class _Sample:
    """One class's deviations from a centre: sums over the whole rows, and the rows with gaps."""

    def __init__(self, z: Floats, weights: Floats | None, rows: Integers) -> None:
        weights = np.ones(len(z)) if weights is None else weights[rows]
        missing = np.isnan(z)
        some = missing.any(axis=1)
        partial = some & ~missing.all(axis=1) if some.any() else some
        self.z, self.weights, self.gaps = z[partial], weights[partial], Gaps(missing[partial])
        if some.any():
            z, weights = z[~some], weights[~some]
        self.whole, self.count = len(z), weights.sum() + self.weights.sum()
        self.total, self.products = _sums(z, weights)

    def expected(self, mean: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """The sums of z and of its products, in expectation over what is missing."""
        if not len(self.z):
            return self.total, self.products
        total, products = _sums(self.gaps.filled(self.z - mean, precision) + mean, self.weights)
        return self.total + total, self.products + products + self.gaps.scatter(
            precision, self.weights
        )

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


def _most_likely(
    task: Task, columns: Integers, over: Callable[..., Any], unit: Floats
) -> tuple[Floats, Floats]:
    """The means and covariances by EM, whose first step is the last if no row has a gap."""
    counts, seen, gaps = over(_presence, added)
    if not (seen := seen.any(axis=0, keepdims=True) if task.shared else seen).all():
        k, i, j = np.argwhere(~seen)[0]
        cause = "no row has both, so nothing determines their covariance. Put them in two groups"
        raise task.no_maximum(columns[[i, j]], k, cause)
    means, covariances = np.zeros((len(counts), len(columns))), np.diag(unit)[None]
    precisions, least, stalled = np.diag(1 / unit)[None], np.inf, 0
    for _ in range(_MOST_STEPS):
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
    raise NotConverged(
        f"the fit to {task.source.layout.title(columns)} has not settled in {_MOST_STEPS:,} steps "
        "of EM, since too few rows have them together. Use smaller groups, or shared=True"
    )
