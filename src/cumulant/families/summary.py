"""A sample checked at the door, and its sufficient statistics from one pass in blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import BadValue, InputError, NoMaximum
from cumulant.families.domains import Domain, Range, first_false
from cumulant.families.failures import Degenerate, guarded
from cumulant.inputs import numbers
from cumulant.numerics import pool
from cumulant.numerics.elementwise import Reals, every, padded
lazy from cumulant.families.family import Family
lazy from cumulant.families.labels import encode, groups_of
lazy from cumulant.families.result import FamilyFit
lazy from cumulant.numerics import selection

BLOCK = 2**15
"""Numbers in a block: NumPy's temporaries for one then stay in the processor's cache."""

LARGE = 2**21
"""Numbers from which a compiled kernel repays its loading."""

KERNEL_BLOCK = 2**20

NARROW = 1e-4
"""Coordinates that agree this closely lose over 1e-12 of their spread when they are rounded."""


@dataclass(frozen=True, eq=False)
class Summary:
    """All that a family needs to know of a sample, or of a batch of samples.

    `a + b` is the summary of both samples together. `count` is the total weight; the other fields
    are the mean and spread of the family's coordinates, the part of that mean that float64 rounds
    off, and the mean of the terms of the log density that are free of parameters.

    >>> import cumulant as cm
    >>> both = cm.Normal.summarise([1e9 - 1, 1e9]) + cm.Normal.summarise([1e9, 1e9 + 1])
    >>> both.fit().distribution
    Normal(mean=1000000000, sd=0.707107)
    """

    family: type[Family]
    count: Reals
    mean: Reals
    spread: Reals
    remainder: Reals = 0.0
    offset: Reals = 0.0
    groups: tuple[Any, ...] | None = None

    @property
    @guarded
    def statistics(self) -> Reals:
        """The mean of s(x)."""
        return self.family._statistics(self.mean, self.spread)

    @guarded
    def log_likelihood(self, member: Family) -> Reals:
        """Σ weight · ln p(x) under a `member` of the family."""
        if not isinstance(member, self.family._unfixed or self.family) or not all(
            np.array_equal(value, member.family.known.get(name, ()))
            for name, value in self.family.known.items()
        ):
            raise InputError(f"{member!r} is not a member of {self.family.__name__}")
        return self.count * (member._log_density(self.mean, self.spread) + self.offset)

    def update(
        self, x: object, weights: ArrayLike | None = None, by: object = None, axis: int = 0
    ) -> Summary:
        """The summary with more observations added."""
        for name, value in self.family.known.items():
            if isinstance(value, np.ndarray) and value.ndim:
                raise InputError(
                    f"each sample of this summary has its own {name}, so it cannot take more "
                    f"observations; fit them all together, or fix one {name}"
                )
        return self + self.family.summarise(x, weights, by, axis)

    def fit(self, sample: Sample | None = None) -> FamilyFit:
        """The maximum-likelihood fit. It needs the `sample` only to plot it."""
        with np.errstate(all="ignore"):
            try:
                return FamilyFit(self.estimate(), self, sample)
            except Degenerate as error:
                raise self.no_maximum(error.cause, error.index) from None

    def estimate(self) -> Family:
        """The most likely member alone."""
        self.require_weight()
        if not (every(abs(self.mean) < np.inf) and every(abs(self.spread) < np.inf)):
            culprit = "x" if every(self.count < np.inf) else "the weights"
            raise InputError(f"the statistics of x are beyond float64; rescale {culprit}")
        try:
            return self.family._estimate(self.mean, self.spread)
        except BadValue as error:
            raise InputError(
                f"the estimate of {error.name}{self.place(error.index)} is {error.found}, "
                "beyond what float64 can hold; rescale x"
            ) from None

    def require_weight(self) -> None:
        if not every(self.count > 0):
            raise InputError(f"the weights{self.place(first_false(self.count > 0))} are all 0")

    def no_maximum(self, cause: str, index: tuple[int, ...]) -> NoMaximum:
        name = self.family.__name__
        return NoMaximum(f"{name} has no maximum-likelihood fit{self.place(index)}: {cause}")

    def place(self, index: tuple[int, ...]) -> str:
        """Words for one sample of the batch."""
        inner, parts = index[: np.ndim(self.count)], []
        if self.groups is not None:
            parts.append(f"group {self.groups[inner[0]]!r}")
            inner = inner[1:]
        if inner:
            parts.append(f"the sample at index {', '.join(map(str, inner))}")
        return f" for {', '.join(parts)}" if parts else ""

    def __add__(self, other: Summary) -> Summary:
        if not isinstance(other, Summary):
            return NotImplemented
        if not _same(self.family, other.family):
            raise InputError(
                f"a summary for {self.family.__name__} cannot merge with one for "
                f"{other.family.__name__}; use one family, with any labels or n fixed"
            )
        if (self.groups is None) != (other.groups is None):
            raise InputError("a summary by groups cannot merge with one without groups")
        if self.groups is not None and other.groups is not None and self.groups != other.groups:
            groups = encode([*self.groups, *other.groups], "by")[0]
            self, other = self._regrouped(groups), other._regrouped(groups)
        if np.shape(self.mean) != np.shape(other.mean):
            shapes = f"{np.shape(self.mean)} and {np.shape(other.mean)}"
            raise InputError(f"summaries of shapes {shapes} cannot merge")
        with np.errstate(all="ignore"):
            return self._merged(other)

    def __radd__(self, zero: int) -> Self:
        return self if zero == 0 else NotImplemented

    def __repr__(self) -> str:
        count = text.number(float(np.sum(self.count)))
        return f"<summary of {count} observations for {self.family.__name__}>"

    def _merged(self, other: Summary) -> Summary:
        """Chan's update of a mean and variance, for any Bregman divergence."""
        count = self.count + other.count
        shares = [np.where(count > 0, np.divide(part.count, count), 0.5) for part in (self, other)]
        first, second = (_aligned(share, self.mean) for share in shares)
        apart = (other.mean - self.mean) + (other.remainder - self.remainder)
        anchor = np.where(first >= second, self.mean, other.mean)
        shift = np.where(
            first >= second, self.remainder + second * apart, other.remainder - first * apart
        )
        mean = anchor + shift
        spread: Reals = 0.0
        for part, share, away in zip((self, other), shares, (-second, first), strict=True):
            moved = self.family._recentred(part.spread, part.mean, mean, away * apart)
            share = _aligned(share, moved)
            spread = spread + np.where(share > 0, share * moved, 0.0)
        offset = shares[0] * self.offset + shares[1] * other.offset
        remainder = shift - (mean - anchor)
        return Summary(self.family, count, mean[()], spread, remainder, offset, self.groups)

    def _regrouped(self, groups: tuple[Any, ...]) -> Summary:
        places = {group: place for place, group in enumerate(self.groups or ())}
        rows = np.array([places.get(group, -1) for group in groups])
        count, mean, spread, remainder, offset = (field[rows] for field in self.fields())
        count = count * _aligned(rows >= 0, count)
        return Summary(self.family, count, mean, spread, remainder, offset, groups)

    def fields(self) -> tuple[Reals, ...]:
        """The numerical fields, each with the batch's axes."""
        remainder = np.broadcast_to(self.remainder, np.shape(self.mean))
        offset = np.broadcast_to(self.offset, np.shape(self.count))
        return self.count, self.mean, self.spread, remainder, offset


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
                size = KERNEL_BLOCK if rows.size >= LARGE else BLOCK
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
    y = family._coordinates(x)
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
    spread = family._spread(rows, y, centre, apart - rows.each(remainder))
    offset = family._offset(x)
    batch = x.shape[1 : x.ndim - family.support.ndim]
    return Summary(
        family,
        padded(rows.total, len(batch)) + np.zeros(batch),
        mean,
        spread,
        remainder,
        rows.average(offset) if np.ndim(offset) else offset,
        groups,
    )


class Rows:
    """Weighted means over the rows of one block, or over each group of them."""

    def __init__(self, length: int, weights: Reals, codes: Any, groups: int) -> None:
        self.codes = codes
        if codes is None:
            self.total: Reals = float(length) if weights is None else weights.sum()
            self.shares = None if weights is None else weights / (self.total or 1.0)
        else:
            self.total = np.bincount(codes, weights, groups).astype(np.float64)
            totals = self.total[codes]
            self.shares = (1.0 if weights is None else weights) / np.where(totals > 0, totals, 1.0)

    def average(self, values: Reals, empty: Reals = 0.0) -> Reals:
        if self.shares is None:
            return values.sum(0) / self.total
        values = _aligned(self.shares, values) * values
        if self.codes is None:
            return values.sum(0) if self.total else empty + values[0]
        sums = np.zeros((len(self.total), *values.shape[1:]))
        if values[0].size > 8:
            np.add.at(sums, self.codes, values)
        else:
            for index in np.ndindex(values.shape[1:]):
                sums[:, *index] = np.bincount(self.codes, values[:, *index], len(sums))
        return np.where(_aligned(self.total, sums) > 0, sums, empty)

    def least(self, values: Reals) -> Reals:
        values = values if np.any(self.total) else values + np.inf
        if self.codes is None:
            return values.min(0)
        least = np.full((len(self.total), *values.shape[1:]), np.inf)
        np.minimum.at(least, self.codes, values)
        return least

    def each(self, means: Reals) -> Reals:
        """For each row, the mean of its group."""
        return means if self.codes is None else means[self.codes]


def _part_of_means(terms: Any, values: Any, totals: Reals, x: Reals, rows: Rows) -> Reals:
    means = [rows.average(term) for term in terms(x, *map(rows.each, values))]
    return np.array(means) * _aligned(rows.total / totals, means[0])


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
    absent = _aligned(weights == 0, rows) & ~np.isnan(rows)
    return np.where(absent, rows[np.argmax(observed)], rows)


def _aligned(leading: Reals, like: Reals) -> Reals:
    return padded(leading, np.ndim(like) - np.ndim(leading))


def _same(first: Any, second: Any) -> bool:
    """Whether two families are one, or were made by equal calls."""
    if isinstance(first, type) and isinstance(second, type) and first is not second:
        return _same(vars(first).get("_recipe", 0), vars(second).get("_recipe", 1))
    if isinstance(first, dict) and isinstance(second, dict):
        return _same(tuple(sorted(first.items())), tuple(sorted(second.items())))
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_same, first, second, strict=True))
    return first is second or np.array_equal(first, second)
