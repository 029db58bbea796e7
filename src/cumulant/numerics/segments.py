"""Work on runs of rows. Run c lies between `edges[c]` and `edges[c + 1]`, and is not empty."""

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
lazy from cumulant.numerics import segment_kernels as kernels

# From this many entries on, the kernels repay the half second that it takes to load them.
LARGE = 2_000_000
# Up to this many columns, BLAS spends more on packing a matrix than on its products.
NARROW = 24


class Segments:
    """NumPy's way, which pays some tens of nanoseconds for each run."""

    def lower(self, values: Floats, edges: Integers) -> Floats:
        """Subtract each run's greatest value in place, and return those."""
        peaks = np.maximum.reduceat(values, edges[:-1])
        values -= np.repeat(peaks, np.diff(edges))
        return peaks

    def normalise(self, values: Floats, edges: Integers, totals: Floats) -> Floats:
        """Scale each run in place to add up to its total, and return the sums before that."""
        sums = np.add.reduceat(values, edges[:-1])
        values *= np.repeat(totals / sums, np.diff(edges))
        return sums

    def sums(self, matrix: Floats, edges: Integers, weights: Floats) -> Floats:
        """The weighted sum of each run of a matrix's rows."""
        return np.add.reduceat(matrix.T * weights, edges[:-1], axis=1).T

    def scatter(self, matrix: Floats, edges: Integers, weights: Floats, totals: Floats) -> Floats:
        """Σ weight·ddᵀ, for each row's deviation d from the mean of its run.

        The `weights` of each run add up to its total.
        """
        means = self.sums(matrix, edges, weights).T / totals
        deviations: Floats = matrix.T - np.repeat(means, np.diff(edges), axis=1)
        deviations *= np.sqrt(weights)
        return deviations @ deviations.T

    def relative(self, values: Floats, edges: Integers, anchors: Integers, out: Floats) -> float:
        """Write each value less the one at its run's anchor. Returns the sum of their sizes."""
        np.subtract(values, np.repeat(values[anchors], np.diff(edges)), out=out)
        return float(abs(values).sum())

    def softmax(self, scores: Floats, edges: Integers, totals: Floats, out: Floats) -> Floats:
        """Share out each run's total in proportion to exp(score), and return ln Σ exp(score).

        The `scores` are used up.
        """
        peaks = self.lower(scores, edges)
        return peaks + np.log(self.normalise(np.exp(scores, out=out), edges, totals))


class _Compiled(Segments):
    def lower(self, values: Floats, edges: Integers) -> Floats:
        return kernels.lower(values, edges)

    def normalise(self, values: Floats, edges: Integers, totals: Floats) -> Floats:
        return kernels.normalise(values, edges, totals)

    def sums(self, matrix: Floats, edges: Integers, weights: Floats) -> Floats:
        return kernels.sums(matrix, edges, weights)

    def scatter(self, matrix: Floats, edges: Integers, weights: Floats, totals: Floats) -> Floats:
        narrow = matrix.shape[1] <= NARROW
        return (kernels.scatter if narrow else super().scatter)(matrix, edges, weights, totals)

    def relative(self, values: Floats, edges: Integers, anchors: Integers, out: Floats) -> float:
        return kernels.relative(values, edges, anchors, out)


def for_size(entries: float) -> Segments:
    """The quickest way for a job that reads this many numbers in a pass."""
    return _Compiled() if entries >= LARGE else Segments()


def rows_of(edges: Integers, runs: Integers) -> Integers:
    """The rows of the given `runs`, one run after another."""
    sizes = edges[runs + 1] - edges[runs]
    ends = np.cumsum(sizes)
    return np.asarray(np.arange(ends[-1]) + np.repeat(edges[runs + 1] - ends, sizes))
