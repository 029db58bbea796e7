"""A sample checked at the door, and its summary from one pass in blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cumulant.errors import InputError
from cumulant.families.domains import Domain, Range
from cumulant.families.rows import FEW_COLUMNS, Rows, aligned
from cumulant.families.summary import Summary
from cumulant.inputs import numbers
from cumulant.numerics import pool
from cumulant.numerics.elementwise import Reals, padded
lazy from cumulant.families.family import Family
lazy from cumulant.inputs.encoding import groups_of
lazy from cumulant.numerics import selection

BLOCK = 2**16
"""Numbers in a block: NumPy's temporaries for one then stay in the processor's cache."""

LARGE = 2**21
"""Numbers from which a compiled kernel repays its loading."""

KERNEL_BLOCK = 2**20

NARROW = 1e-4
"""Coordinates that agree this closely lose over 1e-12 of their spread when they are rounded."""


@dataclass(eq=False)
class Sample:
    """Observations along the first axis of `rows`. Their values are checked during a pass."""

    family: type[Family]
    rows: Reals
    weights: Reals = None
    codes: Any = None
    groups: tuple[Any, ...] | None = None
    axis: int = 0
    in_memory: ClassVar[bool] = True

    @classmethod
    def of(
        cls, family: type[Family], x: object, weights: ArrayLike | None, by: object, axis: int
    ) -> Sample:
        rows, support = family._read(x), family.support
        if not rows.size:
            raise InputError("x is empty")
        axes = rows.ndim - support.ndim
        if axes < 1:
            each = ("number", "vector", "matrix")[support.ndim]
            raise InputError(f"x must hold one {each} per observation, but has shape {rows.shape}")
        if not isinstance(support, Range):
            support.require_shape(rows.shape, "x")
        if not isinstance(axis, int | np.integer) or not -axes <= axis < axes:
            raise InputError(
                f"axis must be a whole number from {-axes} to {axes - 1}, not {axis!r}"
            )
        if axis := axis % axes:
            rows = np.moveaxis(rows, axis, 0)
        if weights is not None:
            weights = numbers.weights(weights, "weights", len(rows))
            if not weights.all():
                rows = _without_absent(rows, weights, family._support())
        if by is None:
            return cls(family, rows, weights, None, None, axis)
        groups, codes = groups_of(by, len(rows))
        return cls(family, rows, weights, codes, groups, axis)

    def check(self) -> None:
        """Raise at the first value outside the support, by its index in the user's array."""
        support, rows = self.family._support(), self.rows
        step = BLOCK * len(rows) // rows.size + 1
        with np.errstate(all="ignore"):
            if not pool.fold(
                lambda block: support.holds(np.asarray(rows[block], np.float64)),
                min,
                len(rows),
                step,
            ):
                support.require(np.moveaxis(rows, 0, self.axis), "x")

    def summarise(self) -> Summary:
        family, rows = self.family, self.rows
        with np.errstate(all="ignore"):
            if own := family._summarised(self):
                return own
            if rows.size <= BLOCK and rows.ndim == 1:
                return self._quickly(slice(None)) or self._block(slice(None))
            event = rows.shape[rows.ndim - family.support.ndim :]
            batch = rows.shape[1 : rows.ndim - len(event)]
            width = family._width(event) * math.prod(batch)
            step = span = max(BLOCK // width, 4 * len(self.groups or ()), 16)
            size = BLOCK
            if self._is_plain:
                size = KERNEL_BLOCK if rows.size >= LARGE else 2 * BLOCK
                span = max(size // width, 16)
            if batch and rows.size > size and len(rows) * family._width(event) < size:
                return self._in_slabs(max(size * batch[0] // rows.size, 1))

            def work(block: slice) -> Summary:
                return self._quickly(block) or self._in_blocks(block, step)

            return pool.fold(work, Summary._merged, len(rows), span)

    def fold[T](self, work: Callable[[Reals, Rows], T], merge: Callable[[T, T], T]) -> T:
        """`merge` the results of `work` on each block of observed rows, which must be checked."""
        step = max(BLOCK * len(self.rows) // self.rows.size, 4 * len(self.groups or ()), 16)

        def one(block: slice) -> T:
            return work(*self._observed(np.asarray(self.rows[block], np.float64), block))

        return pool.fold(one, merge, len(self.rows), step)

    def average(self, terms: Callable[..., list[Reals]], *values: Reals) -> Reals:
        """The weighted means of `terms(x, *values)`, for `values` with an entry for each sample."""
        return self.fold(partial(_part_of_means, terms, values, self.totals), np.add)

    def least(self, function: Callable[[Reals], Reals] = np.asarray) -> Reals:
        """The least value of a `function` of x in each sample."""
        return self.fold(partial(_least, function), np.minimum)

    def medians(self) -> Reals:
        return selection.medians(self.rows, self.weights, self.codes)

    @property
    def count(self) -> float:
        return float(len(self.rows) if self.weights is None else self.weights.sum())

    @cached_property
    def totals(self) -> Reals:
        """The weight of each group, or else the `count`."""
        if self.groups is None:
            return self.count
        return np.bincount(self.codes, self.weights, len(self.groups)).astype(np.float64)

    def _in_blocks(self, span: slice, step: int) -> Summary:
        def work(block: slice) -> Summary:
            return self._block(slice(span.start + block.start, span.start + block.stop))

        return pool.fold(work, Summary._merged, span.stop - span.start, step)

    @property
    def _is_plain(self) -> bool:
        """Whether the family's `_shortcut` may be tried."""
        single = self.rows.ndim == self.family.support.ndim + 1
        takes = single or self.family._shortcut_takes_batches
        return takes and self.weights is None and self.codes is None

    def _quickly(self, block: slice, *slab: slice) -> Summary | None:
        if not self._is_plain:
            return None
        x = self.rows[block, *slab]
        count: Reals = float(len(x))
        if self.family.support.ndim:
            x = np.asarray(x, dtype=np.float64)
        elif x.ndim == 1:
            x = np.ascontiguousarray(x, dtype=np.float64)
        else:
            count = np.full(x.shape[1:], count)
            x = np.ascontiguousarray(np.moveaxis(x, 0, -1), dtype=np.float64)
        moments = self.family._shortcut(x, self.rows.size >= LARGE)
        return Summary(self.family, count, *moments) if moments else None

    def _in_slabs(self, step: int) -> Summary:
        """Many short samples are split along the batch, which leaves nothing to merge."""

        def work(slab: slice) -> list[tuple[Reals, ...]]:
            return [(self._quickly(slice(None), slab) or self._block(slice(None), slab)).fields()]

        parts = pool.fold(work, list.__iadd__, self.rows.shape[1], step)
        axis = int(self.groups is not None)
        joined: list[Any] = [np.concatenate(field, axis) for field in zip(*parts, strict=True)]
        return replace(Summary(self.family, *joined), groups=self.groups)

    def _block(self, block: slice, *slab: slice) -> Summary:
        x = np.asarray(self.rows[block, *slab], dtype=np.float64)
        if not self.family._support().holds(x):
            self.check()
        return summary_of(self.family, self.groups, *self._observed(x, block))

    def _observed(self, x: Reals, block: slice) -> tuple[Reals, Rows]:
        """A block without its rows of weight 0, unless it has no others."""
        weights = None if self.weights is None else self.weights[block]
        codes = None if self.codes is None else self.codes[block]
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights) if weights.any() else [-1]
            x, weights, codes = x[kept], weights[kept], None if codes is None else codes[kept]
        return x, Rows(len(x), weights, codes, len(self.groups or ()))


def summary_of(family: type[Family], groups: Any, x: Reals, rows: Rows) -> Summary:
    """The summary of one block, by the formulas of `family`."""
    y, offset = family._coordinates(x), family._offset(x)
    y = np.asfortranarray(y) if y[0].size <= FEW_COLUMNS else y
    moments = family._averaged(rows, y) or _exact_moments(family, rows, x, y)
    mean, spread, remainder = (*moments, 0.0)[:3]
    batch = x.shape[1 : x.ndim - family.support.ndim]
    count = padded(rows.total, len(batch)) + np.zeros(batch)
    offset = rows.average(offset) if np.ndim(offset) else offset
    return Summary(family, count, mean, spread, remainder, offset, groups)


def _exact_moments(family: type[Family], rows: Rows, x: Reals, y: Reals) -> tuple[Reals, ...]:
    """The mean, spread and remainder of the coordinates y, however narrow the sample."""
    # Refining the mean makes it exact for equal values, whose spread is then exactly 0.
    mean = rows.average(y, empty=y[0])
    mean = mean + rows.average(y - rows.each(mean))
    centre = rows.each(mean)
    apart = y - centre
    remainder = rows.average(apart)
    if family._rounds() and np.any(rows.average(abs(apart), np.inf) < NARROW * abs(mean)):
        apart = apart + family._rounding(x, y)
        remainder = rows.average(apart)
        remainder = remainder + rows.average(apart - rows.each(remainder))
    return mean, family._spread(rows, y, centre, apart - rows.each(remainder)), remainder


def _part_of_means(terms: Any, values: Any, totals: Reals, x: Reals, rows: Rows) -> Reals:
    means = [rows.average(term) for term in terms(x, *map(rows.each, values))]
    return np.array(means) * aligned(rows.total / totals, means[0])


def _least(function: Callable[[Reals], Reals], x: Reals, rows: Rows) -> Reals:
    return rows.least(function(x))


def _without_absent(rows: Reals, weights: Reals, support: Domain) -> Reals:
    """Rows of weight 0 were not observed, and may lie outside the `support`. If any does, a copy
    in which an observed row takes their places. A NaN stays, to be named.
    """

    def inside(block: slice) -> bool:
        return support.holds(np.asarray(rows[block][weights[block] == 0], np.float64))

    with np.errstate(all="ignore"):
        if pool.fold(inside, min, len(rows), BLOCK * len(rows) // rows.size + 1):
            return rows
        observed = np.asarray(support.contains(rows)).reshape(len(rows), -1).all(1) & (weights > 0)
    absent = aligned(weights == 0, rows) & ~np.isnan(rows)
    return np.where(absent, rows[np.argmax(observed)], rows)
