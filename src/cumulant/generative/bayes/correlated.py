"""A group of columns that is multivariate normal given the class: discriminant analysis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cumulant.families.vector.multivariate_normal import MultivariateNormal
from cumulant.generative.bayes import blocks, em, normals, spreads
from cumulant.generative.bayes.gaps import Gaps
from cumulant.generative.bayes.part import Query, Scorer, Task, missing_in
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved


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
        shifts, covariances = em.most_likely(task, columns, centres, variances, unit)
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
            shape._logpdf(gaps.filled(x - mean, precision)[0]) - gaps.log_peaks(precision)
            for shape, mean, precision in zip(
                self._shapes, self.means, self._precisions, strict=True
            )
        ]
        return np.array(found).T

    def member(self, place: int, k: int) -> MultivariateNormal:
        return MultivariateNormal(self.means[k], self._shapes[k].cov)

    def draw(self, k: int, count: int, rng: np.random.Generator) -> Floats:
        return np.asarray(self.means[k] + self._shapes[k].sample(count, rng))
