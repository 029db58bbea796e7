"""What the engine asks of a feature matrix F, with a row per point and a column per feature."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import each, fold

# A block's entries fit in cache, and outweigh the interpreter's share of the work.
BLOCK_ENTRIES = 2**18

type Work[T] = Callable[[Features, slice], T]


class Frame(NamedTuple):
    """Features as the engine sees them: `(given − origin) / unit`, column by column."""

    features: Features
    origin: Floats
    unit: Floats


class Features(ABC):
    """F as an operator. The products work on all rows at once, so call them on a `block`."""

    rows: int
    columns: int
    width: float
    """Entries read per row."""
    whole = False
    """Whether a product needs all rows at once, and shares out its own work among threads."""

    @abstractmethod
    def block(self, rows: slice) -> Self:
        """A run of rows, ready for products."""

    @abstractmethod
    def take(self, rows: Integers) -> Self:
        """The given rows."""

    @abstractmethod
    def select(self, columns: Integers) -> Features:
        """The given columns, which are in increasing order."""

    @abstractmethod
    def scores(self, theta: Floats) -> Floats:
        """Fθ as a new array, for a vector or a matrix θ."""

    @abstractmethod
    def totals(self, mass: Floats) -> Floats:
        """Fᵀp, for a vector or a matrix p."""

    @abstractmethod
    def squares(self, mass: Floats) -> Floats:
        """The diagonal of Fᵀ diag(p) F."""

    @abstractmethod
    def gram(self, mass: Floats) -> Floats:
        """Fᵀ diag(p) F."""

    @abstractmethod
    def extremes(self) -> Floats:
        """The least and the greatest value of each column, with shape (2, columns)."""

    @abstractmethod
    def matrix(self) -> Any:
        """F as a NumPy array or a SciPy sparse array."""

    def standardised(self, targets: Floats) -> Frame:
        """The features moved and scaled so that their products keep their digits near `targets`."""
        return Frame(self, np.zeros(self.columns), np.ones(self.columns))

    def moved(self, origin: Floats, unit: Floats) -> Features:
        """The features in a frame that `standardised` gave for other rows of the same kind."""
        return self

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Features:
        """The rows of all `parts`, which have the same columns."""
        raise NotImplementedError(f"{cls.__name__} is never in shards")

    def gram_product(self, mass: Floats) -> Callable[[Floats], Floats] | None:
        """v ↦ Fᵀ diag(p) F v, if one pass over all rows can make it far cheaper than a pass."""
        return None

    def block_rows(self, output: int = 0, scratch: int = 0) -> int:
        """Rows per block, for work that yields `output` numbers and uses `scratch` per row."""
        if self.whole:
            return max(self.rows, 1)
        entries = max(BLOCK_ENTRIES, 4 * max(output, self.columns))
        return max(int(entries / max(self.width + scratch, 2)), 1)

    def fold[T](self, work: Work[T], merge: Callable[[T, T], T], block: int | None = None) -> T:
        """One pass: `work` on each block and its rows, merged in order."""
        block = block or self.block_rows()
        return fold(lambda rows: work(self.block(rows), rows), merge, self.rows, block)

    def summed(self, work: Work[Floats], block: int | None = None) -> Floats:
        """One pass that adds up the results of `work`."""
        return self.fold(work, operator.iadd, block)

    def all_scores(self, theta: Floats) -> Floats:
        """Fθ, in one pass."""
        scores = np.empty(self.rows)

        def work(rows: slice) -> None:
            scores[rows] = self.block(rows).scores(theta)

        each(work, self.rows, self.block_rows())
        return scores

    def all_totals(self, mass: Floats) -> Floats:
        """Fᵀp, in one pass."""
        return self.summed(lambda block, rows: block.totals(mass[rows]))

    def all_extremes(self) -> Floats:
        """`extremes`, in one pass."""
        return self.fold(
            lambda block, rows: block.extremes(),
            lambda a, b: np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])]),
        )


class Indicators(Features):
    """Features whose every entry is 0 or 1."""

    def squares(self, mass: Floats) -> Floats:
        return self.totals(mass)

    def extremes(self) -> Floats:
        counts = self.totals(np.ones(self.rows))
        return np.array([counts == self.rows, counts > 0], dtype=np.float64)


def safe_units(sizes: Floats) -> Floats:
    """Powers of two for columns whose squares could overflow or vanish; 1 for the others."""
    exponents = np.frexp(sizes)[1]
    # A large column is scaled down no further than it must be, to spare its small values.
    shifts = np.where(exponents < -200, exponents - 1, np.maximum(exponents - 450, 0))
    return np.asarray(np.ldexp(1.0, shifts))
