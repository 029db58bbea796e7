"""Indicators and counts, whose statistic is x itself, so that sparse rows stay sparse."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from cumulant.discriminative.linear import FEW_CLASSES
from cumulant.errors import ROW, InputError, NoMaximum, about_rows
from cumulant.families.discrete.bernoulli import Bernoulli
from cumulant.families.discrete.multinomial import Multinomial
from cumulant.families.discrete.poisson import Poisson, draw_poisson
from cumulant.families.family import Family
from cumulant.generative.bayes import blocks
from cumulant.generative.bayes.blocks import Block
from cumulant.generative.bayes.part import Query, Scorer, Task, partly_missing
from cumulant.generative.bayes.source import Layout, Source
from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved
lazy from cumulant.shards.base import added

# Above this rate, x ln rate − rate − ln x! cancels more than five digits.
_LARGE_RATE = 1e4
_FIELDS = "columns", "family", "events", "exposures"


class _Affine(NamedTuple):
    """Σ (x · slope + constant) over a row's observed cells. Both are (columns, classes)."""

    slopes: Floats
    constants: Floats
    constant: Floats

    @classmethod
    def of(cls, slopes: Any, constants: Any) -> _Affine:
        """From arrays (classes, columns)."""
        slopes, constants = (np.ascontiguousarray(a.T, np.float64) for a in (slopes, constants))
        return cls(slopes, constants, constants.sum(axis=0))

    def at(self, block: Block, absent: Block | None) -> Floats:
        found = block.times(self.slopes)
        found += self.constant if absent is None else self.constant - absent.times(self.constants)
        return found


@dataclass(frozen=True, eq=False)
class _Counts(ABC):
    """`events` holds the smoothed sums of x, as (classes, columns)."""

    columns: Integers
    family: type[Family]
    events: Floats
    exposures: Floats
    grouped: ClassVar[bool] = False
    _rule: ClassVar[str]
    _additive: ClassVar[bool] = True
    """Whether a sum of values in the support is in it too."""

    def __post_init__(self) -> None:
        # A loaded file must not lead a kernel, which checks no index, beyond its table.
        if self.events.shape[1:] != self.columns.shape:
            raise InputError("its counts do not match its columns")

    @staticmethod
    @abstractmethod
    def _allows(values: NDArray[Any]) -> Any:
        """Which values lie in the support."""

    @classmethod
    def _holds(cls, values: NDArray[Any]) -> bool:
        return bool(cls._allows(values).all())

    @classmethod
    @abstractmethod
    def _exposures(cls, sums: Floats, counts: Floats, alpha: float) -> Floats: ...

    @property
    @abstractmethod
    def _forms(self) -> tuple[_Affine, _Affine | None]:
        """θ·x − A where that is finite, and a form that is above 0 for the rows where it is not."""

    def _log_base(self, block: Block) -> Any:
        return 0.0

    @classmethod
    def _checked(
        cls, block: Block, columns: Integers, family: type[Family], layout: Layout
    ) -> tuple[Block, Block | None]:
        """The block with 0 for each missing value, and the indicators of those if it has any."""
        if not block.values.size or cls._holds(block.values):
            return block, None
        block = block.tidied()
        values = block.values
        missing = values != values
        if (broken := ~(missing | cls._allows(values))).any():
            row, j, value = block.first(broken)
            raise layout.bad(columns[j], f"{cls._rule} for {family.__name__}", value, row)
        return block.holding(np.where(missing, 0.0, values)), block.holding(missing)

    @classmethod
    def _by_column(cls, source: Source, columns: Integers, family: type[Family]) -> Any:
        """Compressed columns with nothing to check row by row, which are then not transposed."""
        if (matrix := source.by_column(columns)) is None or (cls.grouped and family.known):
            return None
        tidy = cls._additive or not blocks.may_repeat(matrix)
        return matrix if tidy and matrix.nnz and cls._holds(matrix.data) else None

    @classmethod
    def fit(cls, task: Task, columns: Integers, family: type[Family]) -> Self:
        sums, lacking = task.over(partial(cls._sums, columns, family), added)
        counts = _difference(task.classes.totals[:, None] + 0 * sums, lacking)
        exposures = cls._exposures(sums, counts, task.alpha)
        task.require_observed(counts + task.alpha * (cls is Indicators), columns)
        return cls(columns, family, sums + task.alpha, exposures)._validated(task)

    @classmethod
    def _sums(cls, columns: Integers, family: type[Family], task: Task) -> tuple[Any, Any]:
        """Each class's totals of the values, and of the indicators of missing ones."""
        if (whole := cls._by_column(task.source, columns, family)) is not None:
            return blocks.column_sums(whole, task.classes), 0.0
        matrix, classes = task.source.numbers(columns), task.classes
        untidy = not cls._additive and blocks.may_repeat(matrix)

        def work(rows: slice) -> tuple[Any, Any]:
            given = blocks.block_of(matrix, rows)
            given = given.tidied() if untidy else given
            block, absent = cls._checked(given, columns, family, task.source.layout)
            return block.class_sums(classes), 0.0 if absent is None else absent.class_sums(classes)

        def merge(first: tuple[Any, Any], second: tuple[Any, Any]) -> tuple[Any, Any]:
            return np.add(first[0], second[0], out=first[0]), first[1] + second[1]

        # Each block makes a table of sums, which must stay small beside the block.
        length = max(blocks.row_length(matrix), 1.0)
        step = max(blocks.step(length, 4), int(8 * len(classes) * len(columns) / length))
        return pool.fold(work, merge, matrix.shape[0], step)

    def _validated(self, task: Task) -> Self:
        return self

    def scorer(self, query: Query) -> Scorer:
        finite, barred = self._forms
        linear = barred is None and not query.normalised and len(self.events) <= FEW_CLASSES
        whole = self._by_column(query.source, self.columns, self.family) if linear else None
        if whole is not None:
            products = whole @ finite.slopes
            return Scorer(lambda rows: np.add(products[rows], finite.constant, order="F"), 1)
        matrix, layout = query.source.numbers(self.columns), query.source.layout
        untidy = (query.normalised or not self._additive) and blocks.may_repeat(matrix)

        def scores(rows: slice) -> Floats:
            given = blocks.block_of(matrix, rows)
            given = given.tidied() if untidy else given
            block, absent = self._checked(given, self.columns, self.family, layout)
            found = finite.at(block, absent)
            if barred is not None:
                found[barred.at(block, absent) > 0] = -np.inf
            if query.normalised:
                found += self._log_base(block)
            return found

        return Scorer(scores, blocks.row_length(matrix))


@saved("bayes_indicators", *_FIELDS)
@dataclass(frozen=True, eq=False)
class Indicators(_Counts):
    """Bernoulli columns. `exposures` holds the smoothed numbers of zeros."""

    _rule = "0 or 1"
    _additive = False

    @staticmethod
    def _allows(values: NDArray[Any]) -> Any:
        return np.True_ if values.dtype.kind == "b" else (values == 0) | (values == 1)

    @classmethod
    def _exposures(cls, sums: Floats, counts: Floats, alpha: float) -> Floats:
        return _difference(counts, sums) + alpha

    @cached_property
    def _forms(self) -> tuple[_Affine, _Affine | None]:
        total = self.events + self.exposures
        log_p, log_q = _logs(self.events / total), _logs(self.exposures / total)
        never, always = 1.0 * (self.events == 0), 1.0 * (self.exposures == 0)
        barred = _Affine.of(never - always, always) if never.any() or always.any() else None
        return _Affine.of(log_p - log_q, log_q), barred

    def member(self, place: int, k: int) -> Family:
        ones, zeros = self.events[k, place], self.exposures[k, place]
        if not (ones and zeros):
            raise NoMaximum(f"every value is {int(ones > 0)}. Set alpha above 0")
        member = Bernoulli._from_odds(ones, zeros)
        return member if self.family.is_minimal else member.overcomplete()

    def draw(self, k: int, count: int, rng: np.random.Generator) -> Integers:
        p = self.events[k] / (self.events[k] + self.exposures[k])
        return np.asarray(rng.random((count, len(p))) < p, np.int64)


@saved("bayes_rates", *_FIELDS)
@dataclass(frozen=True, eq=False)
class Rates(_Counts):
    """Poisson columns. `exposures` holds the numbers of observed rows."""

    _rule = "a whole number, 0 or more,"

    @staticmethod
    def _allows(values: NDArray[Any]) -> Any:
        return Poisson.support.contains(values) if values.dtype.kind == "f" else values >= 0

    @classmethod
    def _exposures(cls, sums: Floats, counts: Floats, alpha: float) -> Floats:
        return counts

    @cached_property
    def _rates(self) -> Floats:
        return self.events / self.exposures

    @cached_property
    def _forms(self) -> tuple[_Affine, _Affine | None]:
        return _Affine.of(_logs(self._rates), -self._rates), _zeros_barred(self.events)

    def _log_base(self, block: Block) -> Floats:
        return -_log_factorials(block)[:, None]

    def scorer(self, query: Query) -> Scorer:
        if self._rates.max() <= _LARGE_RATE:
            return super().scorer(query)
        matrix = query.source.numbers(self.columns)

        def scores(rows: slice) -> Floats:
            x = blocks.dense(matrix, rows).astype(np.float64)
            block = blocks.DenseBlock(rows, x)
            cells = self._checked(block, self.columns, self.family, query.source.layout)[0].values
            found = []
            for rates in self._rates:
                logs = Poisson(np.where(rates > 0, rates, 1.0)).logpdf(cells)
                logs = np.where(rates > 0, logs, np.where(cells > 0, -np.inf, 0.0))
                found.append(logs.sum(axis=1, where=x == x))
            return np.array(found).T

        return Scorer(scores, 4 * len(self.columns))

    def member(self, place: int, k: int) -> Family:
        if not self.events[k, place]:
            raise NoMaximum("every value is 0. Set alpha above 0")
        return Poisson(self._rates[k, place])

    def draw(self, k: int, count: int, rng: np.random.Generator) -> Integers:
        return np.asarray(draw_poisson(rng, self._rates[k], (count, len(self.columns))))


@saved("bayes_bag", *_FIELDS)
@dataclass(frozen=True, eq=False)
class Bag(_Counts):
    """A multinomial group, given each row's total. `exposures` holds each class's mean total."""

    grouped = True
    _rule = "finite and not negative"

    @staticmethod
    def _allows(values: NDArray[Any]) -> Any:
        return (values >= 0) & (values < np.inf)

    @classmethod
    def _holds(cls, values: NDArray[Any]) -> bool:
        if values.dtype == np.float64:
            # As unsigned integers, negative floats and NaN lie above infinity: one pass finds all.
            return bool(values.view(np.uint64).max() < np.float64(np.inf).view(np.uint64))
        return bool(values.min() >= 0 and (values.dtype.kind != "f" or values.max() < np.inf))

    @classmethod
    def _checked(
        cls, block: Block, columns: Integers, family: type[Family], layout: Layout
    ) -> tuple[Block, Block | None]:
        block, absent = super()._checked(block, columns, family, layout)
        gaps: Any = 0.0 if absent is None else absent.row_sums()
        if absent is not None and (partly := (gaps > 0) & (gaps < len(columns))).any():
            row = block.rows.start + int(np.argmax(partly))
            raise partly_missing("Multinomial", columns, row, layout)
        if (n := family.known.get("n")) and (wrong := (block.row_sums() != n) & (gaps == 0)).any():
            words = (
                f"{layout.title(columns)} must sum to {n:.0f} for {family.__name__}, but do not "
                f"at index {ROW}. Without n, totals may differ"
            )
            raise about_rows(InputError, "total", [words], [block.rows.start + int(wrong.argmax())])
        return block, absent

    @classmethod
    def _exposures(cls, sums: Floats, counts: Floats, alpha: float) -> Floats:
        return np.asarray(sums.sum(axis=1) / counts[:, 0])

    def _validated(self, task: Task) -> Self:
        if not (some := self.events.any(axis=1)).all():
            cause = "every count is 0. Set alpha above 0"
            raise task.no_maximum(self.columns, int(np.argmin(some)), cause)
        return self

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self.events / self.events.sum(axis=1, keepdims=True))

    @cached_property
    def _forms(self) -> tuple[_Affine, _Affine | None]:
        return _Affine.of(_logs(self._shares), 0 * self.events), _zeros_barred(self.events)

    def _log_base(self, block: Block) -> Floats:
        return np.asarray(special.gammaln(block.row_sums() + 1) - _log_factorials(block))[:, None]

    def _trials(self, k: int) -> int:
        return max(round(self.exposures[k]), 1)

    def member(self, place: int, k: int) -> Family:
        if not self.events[k].all():
            place = int(np.argmin(self.events[k]))
            raise NoMaximum(f"the count at index {place} is always 0. Set alpha above 0")
        return Multinomial(self._trials(k), self._shares[k])

    def draw(self, k: int, count: int, rng: np.random.Generator) -> Integers:
        return rng.multinomial(self._trials(k), self._shares[k], count)


def _difference(whole: Floats, part: Floats) -> Floats:
    """whole − part, which is 0 where they are one sum of weights taken in two orders."""
    rest = whole - part
    return np.where(rest > 1e-13 * whole, rest, 0.0)


def _logs(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, 1.0))


def _zeros_barred(events: Floats) -> _Affine | None:
    return None if events.all() else _Affine.of(events == 0, 0 * events)


def _log_factorials(block: Block) -> Floats:
    return block.holding(special.gammaln(np.add(block.values, 1, dtype=np.float64))).row_sums()
