"""What a model asks of each part: the law of some columns in every class."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cumulant.errors import ROW, InputError, NoMaximum, about_rows
from cumulant.families.family import Family
from cumulant.generative.bayes.classes import Classes
from cumulant.generative.bayes.source import Layout, Source
from cumulant.numerics.arrays import Floats, Integers, Mask

LARGEST = 1e100
"""Normal columns must be smaller, so that sums of their squares are finite."""


class Task(NamedTuple):
    """The data and settings of a fit. With `shards`, the rows are in those, each a task itself."""

    source: Source
    classes: Classes
    shared: bool
    alpha: float
    var_smoothing: float
    shards: Any = None

    def over[R](self, work: Callable[[Task], R], merge: Callable[[R, R], R]) -> R:
        """`work` on the rows, or merged over their shards."""
        return work(self) if self.shards is None else self.shards.fold(work, merge)

    def held[T](self, read: Callable[[Task], T]) -> Callable[..., Any]:
        """Like `over`, for passes over what is `read` from the rows once."""
        if self.shards is not None:
            return self.shards.map(read).kept().fold  # type: ignore[no-any-return]
        own = read(self)
        return lambda work, merge: work(own)

    def no_maximum(self, columns: Any, k: int, cause: str) -> NoMaximum:
        place = f"{self.source.layout.title(columns)} in {self.classes.title(k)}"
        return NoMaximum(f"there is no fit to {place}: {cause}")

    def require_observed(self, counts: Floats, columns: Integers) -> None:
        """Raise unless every class has weight in every column; `counts` is (classes, columns)."""
        if not (counts > 0).all():
            k, j = np.argwhere(counts <= 0)[0]
            raise self.no_maximum([columns[j]], k, "every value is missing")


class Numbers(NamedTuple):
    """Some columns side by side, with the classes of their rows."""

    matrix: Any
    classes: Classes
    layout: Layout


def with_numbers(columns: Integers, task: Task) -> Numbers:
    return Numbers(task.source.numbers(columns), task.classes, task.source.layout)


class Query(NamedTuple):
    """Rows to score. Unless the scores must be `normalised`, a row's may all be off by one number.

    If `strict`, a level that the fit never saw is an error, and otherwise a missing value.
    """

    source: Source
    normalised: bool
    strict: bool


class Scorer(NamedTuple):
    """`scores(rows)` is ln p(columns | class), as (rows, classes). A row takes `width` numbers."""

    scores: Callable[[slice], Floats]
    width: float


class Part(Protocol):
    @property
    def columns(self) -> Integers: ...

    @property
    def grouped(self) -> bool:
        """Whether the columns are one observation of a vector family."""

    def scorer(self, query: Query) -> Scorer: ...

    def member(self, place: int, k: int) -> Family:
        """The law in class k of `columns[place]`, or of the whole group."""

    def draw(self, k: int, count: int, rng: np.random.Generator) -> NDArray[Any]:
        """Rows of class k, as (count, columns)."""


def missing_in(x: NDArray[Any], start: int, columns: Integers, layout: Layout) -> Mask:
    """Which cells of the rows from `start` are missing. One that is too large is an error."""
    if (large := abs(x) > np.float64(LARGEST)).any():
        row, j = np.argwhere(large)[0]
        rule = f"at most {LARGEST:g} in size" if np.isfinite(x[row, j]) else "finite or missing"
        raise layout.bad(columns[j], rule, float(x[row, j]), start + row)
    return np.asarray(x != x)


def partly_missing(family: str, columns: Integers, row: int, layout: Layout) -> InputError:
    words = (
        f"the row at index {ROW} lacks some of {layout.title(columns)} but not all, which {family} "
        "cannot take. Fill in the rest, or mark the whole group as missing in that row"
    )
    return about_rows(InputError, "partly", [words], [row])
