"""The log loss of rows × classes: `A(θ) − θ·t`, without ever expanding the features.

θ is a flattened matrix with a row per feature, then one for the intercept, and a column per free
class. Taking θ·t inside each row's term keeps the digits of a loss that is nearly 0.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cumulant.features.base import BLOCK_ENTRIES, Features
from cumulant.features.dense import Dense
from cumulant.numerics.arrays import Floats, Integers, contracted
from cumulant.numerics.pool import fold

# Up to this many parameters, a problem is narrow: its Hessian is small enough to invert often.
MOST_NARROW = 600

type Reals = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class LogLoss:
    """`Σ share · −ln P(label | row)`, where the `shares` add up to 1.

    `labels` holds each row's class, or a row of probabilities for each. Of two classes, the first
    is `pinned`: it scores 0 and has no parameters. Otherwise a number can be added to a whole row
    of θ to no effect, and the last `level_rows` rows sum to 0 at the minimum.
    """

    features: Features
    labels: NDArray[Any]
    shares: Floats
    classes: int
    intercept: bool
    level_rows: int = 0

    @property
    def pinned(self) -> bool:
        return self.classes == 2

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.features.columns + self.intercept, self.classes - self.pinned

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def narrow(self) -> bool:
        return self.size <= MOST_NARROW

    @property
    def entries(self) -> float:
        # An exponential costs about as much as ten products.
        return self.features.rows * (self.features.width + 10) * self.shape[1]

    @property
    def hessian_work(self) -> float:
        side = self.features.width + 1 if self.classes == 2 else self.size
        return self.features.rows * side * side / 2

    @cached_property
    def class_shares(self) -> Floats:
        if self.labels.ndim == 2:
            return np.asarray(self.shares @ self.labels)
        return np.bincount(self.labels, self.shares, self.classes).astype(np.float64)

    @property
    def pilot(self) -> LogLoss | None:
        """A sample at hand, with shares that add up to 1, if the rows themselves are far away."""
        return None

    @property
    def witnesses(self) -> LogLoss | None:
        """The pilot's rows with the shares that they have in the whole."""
        return None

    def take(self, rows: Integers, shares: Floats) -> Self:
        features, labels = self.features.take(rows), self.labels[rows]
        return replace(self, features=features, labels=labels, shares=shares)

    def pieces(self) -> Iterator[Self]:
        """Runs of rows whose probabilities take little room."""
        step = max(16 * BLOCK_ENTRIES // self.classes, 1)
        if self.features.rows <= step:
            yield self
            return
        for start in range(0, self.features.rows, step):
            rows = np.arange(start, min(start + step, self.features.rows))
            yield self.take(rows, self.shares[rows])

    def start(self) -> Floats:
        """The best θ that ignores the features."""
        theta = np.zeros(self.shape)
        if self.intercept:
            logs = np.log(self.class_shares)
            theta[-1] = logs[1:] - logs[0] if self.pinned else logs - logs.mean()
        return theta.ravel()

    def is_cold(self, theta: Floats) -> bool:
        """Whether `theta` ignores the features."""
        return not theta[: self.features.columns * self.shape[1]].any()

    def summed(self, work: Callable[[Features, slice], tuple[Any, ...]]) -> tuple[Any, ...]:
        """One pass that adds up each of the results of `work`."""
        return self.features.fold(work, _add, self.block_rows)

    @cached_property
    def block_rows(self) -> int:
        # Each block yields a whole gradient, which must not outweigh the work on its rows.
        entries = max(2 * BLOCK_ENTRIES, self.size)
        rows = int(entries / (self.features.width + self.classes))
        return max(rows, 256)

    def table(self, rows: int, dtype: Any = np.float64) -> Reals:
        """Room for a number per row and class, laid out so that sums over classes are quick."""
        return np.empty((rows, self.classes), dtype, order="F" if self.classes < 24 else "C")

    def free_scores(self, block: Features, theta: Reals, out: Reals | None = None) -> Reals:
        """Each free class's score in the rows of `block`."""
        matrix: Any = theta.reshape(self.shape)
        scores: Reals = block.scores(matrix[: block.columns])
        if out is not None:
            out[:], scores = scores, out
        if self.intercept:
            scores += matrix[-1]
        return scores

    def scores(self, block: Features, theta: Reals) -> Reals:
        """A table of each class's score in the rows of `block`."""
        table = self.table(block.rows, theta.dtype)
        table[:, : int(self.pinned)] = 0
        self.free_scores(block, theta, table[:, int(self.pinned) :])
        return table

    def free_totals(self, block: Features, masses: Any) -> Floats:
        """The transpose of `free_scores`, as a matrix like θ."""
        totals = np.empty(self.shape)
        totals[: block.columns] = block.totals(masses)
        if self.intercept:
            totals[-1] = masses.sum(axis=0, dtype=np.float64)
        return totals

    def totals(self, block: Features, table: Reals) -> Floats:
        """The transpose of `scores`."""
        return self.free_totals(block, table[:, int(self.pinned) :])

    def residuals(self, probabilities: Reals, rows: slice) -> Reals:
        """`share · (probability − label)`, as a new table."""
        shares = self.shares[rows, None].astype(probabilities.dtype, copy=False)
        labels = self.labels[rows]
        if labels.ndim == 2:
            return np.asarray((probabilities - labels.astype(probabilities.dtype)) * shares)
        residuals = np.multiply(probabilities, shares, out=np.empty_like(probabilities))
        cells, own = _cells(residuals, labels)
        cells[own] = 0
        cells[own] = -residuals.sum(axis=1)  # unlike p − 1, this is exact where p is nearly 1
        return residuals

    def normalise(self, scores: Reals, rows: slice) -> float:
        """Turn the `scores` of some rows into probabilities, and return those rows' loss."""
        labels = self.labels[rows]
        scores -= scores.max(axis=1, keepdims=True)
        if labels.ndim == 2:
            observed = np.einsum("ik,ik->i", scores, labels)
            excess = np.exp(scores, out=scores).sum(axis=1) - 1
        else:
            cells, own = _cells(scores, labels)
            observed = cells[own]
            if scores.dtype == np.float32:  # whose subnormal numbers would slow the products
                np.maximum(scores, -50, out=scores)
            np.exp(scores, out=scores)
            terms = cells[own]
            cells[own] = terms - 1
            excess = scores.sum(axis=1)
            cells[own] = terms
        scores *= (1 / (1 + excess))[:, None]
        return float(self.shares[rows] @ (np.log1p(excess) - observed))

    def value(self, theta: Floats) -> float:
        """The loss alone."""

        def work(block: Features, rows: slice) -> tuple[float]:
            return (self.normalise(self.scores(block, theta), rows),)

        return float(self.summed(work)[0])

    def at(self, theta: Floats) -> Prediction:
        """The `level_rows` are first made to sum to 0: no step would undo a drift along them."""
        if self.level_rows:
            theta = theta.copy()
            level = theta.reshape(self.shape)[-self.level_rows :]
            level -= level.sum(axis=1, keepdims=True) / self.classes
        return self.rounded_at(theta, np.float64)

    def rounded_at(self, theta: Floats, dtype: Any) -> Prediction:
        """The loss and its gradient, with the products and probabilities in `dtype`."""
        probabilities = self.table(self.features.rows, dtype)
        rounded = theta.astype(dtype, copy=False)

        def work(rows: slice) -> tuple[float, Floats]:
            block = self.block(rows, dtype)
            if self.pinned and self.labels.ndim == 1:
                return self._of_two(block, rounded, rows, probabilities[rows])
            table = self.scores(block, rounded)
            value = self.normalise(table, rows)
            probabilities[rows] = table
            return value, self.totals(block, self.residuals(table, rows))

        value, gradient = fold(work, _add, self.features.rows, self.block_rows)
        return Prediction(self, theta, value, gradient.ravel(), probabilities)

    def _of_two(
        self, block: Features, theta: Reals, rows: slice, table: Reals
    ) -> tuple[float, Floats]:
        """The same for two classes, which need one exponential a row. It fills their `table`."""
        # In place, since Dask's workers give freed memory back at once and fault it in again.
        scores, shares = self.free_scores(block, theta)[:, 0], self.shares[rows]
        odds = abs(scores)
        if scores.dtype == np.float32:  # whose subnormal numbers would slow the products
            np.minimum(odds, 50, out=odds)
        np.exp(np.negative(odds, out=odds), out=odds)
        spare, ahead, second = 1 + odds, scores > 0, self.labels[rows] > 0
        # A maximum with 0 or 1 chooses far faster than `where`, which stalls on each branch.
        for chances, likelier in zip(table.T, (~ahead, ahead), strict=True):
            np.maximum(odds, likelier, out=chances)
            chances /= spare
        np.abs(scores, out=scores)
        scores *= ahead != second
        scores += np.log1p(odds, out=odds)
        residuals = np.multiply(table[:, 1], ~second, out=odds)
        residuals -= np.multiply(table[:, 0], second, out=spare)
        residuals *= shares
        return float(shares @ scores), self.free_totals(block, residuals[:, None])

    def block(self, rows: slice, dtype: Any) -> Features:
        block = self.features.block(rows)
        return block if dtype is np.float64 else Dense(block.matrix().astype(dtype))


@dataclass(frozen=True, eq=False)
class Prediction:
    """Each row's class probabilities at one θ. `mean` is the gradient of the loss.

    The curvature is made positive along the sums of the `level_rows`. That changes no step, since
    the gradient has no part there, and it spares the solvers a singular matrix.
    """

    loss: LogLoss
    theta: Floats
    value: float
    mean: Floats
    probabilities: Reals

    def over(self, work: Callable[[LogLoss, Reals], tuple[Any, ...]]) -> tuple[Any, ...]:
        """`work` on the rows and their probabilities, added up over any shards."""
        return work(self.loss, self.probabilities)

    def hessian(self) -> Floats:
        loss = self.loss
        side, free = loss.shape
        if loss.classes == 2:
            return self._hessian_of_two()
        size = max(BLOCK_ENTRIES // (4 * side * loss.classes), min(side * loss.classes, 512))

        def work(block: Features, rows: slice) -> tuple[Floats]:
            roots = self.probabilities[rows].T * np.sqrt(loss.shares[rows])
            values = block.matrix()
            gram = np.zeros((side * loss.classes,) * 2)
            for start in range(0, block.rows, size):
                run = slice(start, start + size)
                part = with_ones(values[run], loss.intercept)
                crossed = (part[:, None] * roots[:, run]).reshape(len(gram), -1)
                gram += contracted(crossed, crossed.T)
            return (gram,)

        hessian = -loss.summed(work)[0].reshape(side, loss.classes, side, loss.classes)
        # diag(p) − ppᵀ has rows that sum to 0, which gives its diagonal without cancellation.
        own = np.einsum("ikjk->ikj", hessian)
        own[:] = 0
        own[:] = -hessian.sum(axis=3)
        if loss.level_rows:
            level = np.einsum("ikil->ikl", hessian)[-loss.level_rows :]
            level += np.einsum("ikk->i", level)[:, None, None] / free**2
        return np.asarray(hessian.reshape(loss.size, loss.size))

    def _hessian_of_two(self) -> Floats:
        loss, columns = self.loss, self.loss.features.columns

        def work(block: Features, rows: slice) -> tuple[Floats]:
            mass = self.variances(rows)[:, 0]
            gram = np.empty((loss.size, loss.size))
            gram[:columns, :columns] = block.gram(mass)
            if loss.intercept:
                gram[-1] = gram[:, -1] = np.append(block.totals(mass), mass.sum())
            return (gram,)

        return np.asarray(loss.summed(work)[0])

    @cached_property
    def _variances_of_two(self) -> Floats:
        first, second = self.probabilities.T
        return np.asarray((self.loss.shares * first * second)[:, None])

    def variances(self, rows: slice) -> Floats:
        """`share · p · (1 − p)` for each free class."""
        if self.loss.classes == 2:
            return self._variances_of_two[rows]
        table = self.probabilities[rows]
        return np.asarray(table * np.maximum(1 - table, 1e-16) * self.loss.shares[rows, None])

    @cached_property
    def _own_diagonal(self) -> Floats:
        def work(block: Features, rows: slice) -> tuple[Floats]:
            mass = self.variances(rows)
            return (np.vstack([block.squares(mass), mass.sum(axis=0)])[: self.loss.shape[0]],)

        return np.asarray(self.loss.summed(work)[0])

    @cached_property
    def _levelling(self) -> Floats:
        """The curvature that is given to the sum of each row of θ."""
        side, free = self.loss.shape
        level = np.arange(side) >= side - self.loss.level_rows
        return np.asarray((level * self._own_diagonal.sum(axis=1) / free**2)[:, None])

    def diagonal(self) -> Floats:
        return (self._own_diagonal + self._levelling).ravel()

    def deviations(self, vector: Floats, block: Features, rows: slice) -> Reals:
        """The scores of `vector` in one block, less each row's expected score."""
        scores = self.loss.scores(block, vector)
        scores -= np.einsum("ik,ik->i", scores, self.probabilities[rows])[:, None]
        return scores

    def product(self, vector: Floats) -> Floats:
        loss = self.loss

        def work(block: Features, rows: slice) -> tuple[Floats]:
            if loss.classes == 2:
                scores = loss.free_scores(block, vector)
                return (loss.free_totals(block, scores * self._variances_of_two[rows]),)
            changes = self.deviations(vector, block, rows)
            changes *= self.probabilities[rows]
            changes *= loss.shares[rows, None]
            return (loss.totals(block, changes),)

        product = loss.summed(work)[0]
        if loss.level_rows:
            product += self._levelling * vector.reshape(loss.shape).sum(axis=1, keepdims=True)
        return np.asarray(product.ravel())

    def curvature_along(self, directions: Floats) -> Floats:
        loss = self.loss

        def work(block: Features, rows: slice) -> tuple[Floats]:
            roots = np.sqrt(self.probabilities[rows] * loss.shares[rows, None])
            changes = np.array([self.deviations(one, block, rows) * roots for one in directions.T])
            changes = changes.reshape(len(changes), -1)
            return (changes @ changes.T,)

        curvature = loss.summed(work)[0]
        if loss.level_rows:
            sums = directions.reshape(*loss.shape, -1).sum(axis=1)
            curvature += sums.T @ (self._levelling * sums)
        return np.asarray(curvature)


def with_ones(values: Any, intercept: bool) -> Floats:
    """Some rows of a dense or sparse matrix as columns, over a row of ones for an `intercept`."""
    count, columns = values.shape
    part = np.ones((columns + intercept, count))
    part[:columns] = (values if isinstance(values, np.ndarray) else values.toarray()).T
    return part


def _cells(table: Reals, labels: Integers) -> tuple[Reals, Integers]:
    """A flat view of a contiguous table, and the place in it of each row's label."""
    across, down = (stride // table.itemsize for stride in table.strides[::-1])
    return table.ravel("K"), np.arange(0, down * len(table), down) + np.intp(across) * labels


def _add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(operator.iadd, first, second, strict=True))
