"""A sample in a table, a file or shards. Each shard is summarised as a sample in memory is."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, override

import numpy as np

from cumulant.errors import InputError
from cumulant.families.family import Family
from cumulant.families.formulas import Formulas
from cumulant.families.rows import Rows
from cumulant.families.sampling import Sample
from cumulant.families.summary import Summary
from cumulant.inputs.encoding import encode
from cumulant.inputs.numbers import as_floats
from cumulant.inputs.table import Table
from cumulant.numerics import selection
from cumulant.numerics.elementwise import Reals, padded
from cumulant.shards import sources
from cumulant.shards.base import Shards, added
from cumulant.shards.kinds import is_large
from cumulant.shards.rowsets import Rowset, names_in, selected, stacked, taken
from cumulant.shards.sources import Columns

type Chosen = Hashable | Sequence[Hashable] | None


def observations(
    family: type[Family] | None, x: Any, column: Chosen, weights: Any, by: Any
) -> Rowset | Shards[Rowset]:
    """The observations as an array, beside their weights and groups."""
    names = [] if column is None else [*column] if isinstance(column, list | tuple) else [column]
    names = names or [*(getattr(family, "_names", None) or ())]
    roles, read = {"weights": weights, "by": by}, partial(_observed, family, column, names)
    if isinstance(x, Shards) and column is None:  # the library's own, which are ready
        return x
    if not is_large(x):
        table = Table(x).native
        Columns(names).among(names_in(table))
        return read(sources.with_roles(Rowset(table, (weights, by)), [weights, by], keep=names))
    found = sources.read_with_roles(x, Columns(names, everything=not names), roles)
    return read(found) if isinstance(found, Rowset) else found.map(read)


def _observed(family: Any, column: Chosen, names: list[Hashable], rowset: Rowset) -> Rowset:
    if not hasattr(table := rowset.table, "columns"):
        if column is not None:
            raise InputError("column is for a data frame or a file, but x is not one")
        return rowset
    if getattr(family, "_names", None) and column is None:
        return rowset._replace(table=selected(table, names))
    own = Table(table)
    arrays = [
        own.values(name) if own.is_numeric(name) else _labels(own, name)
        for name in names or own.names
    ]
    if (
        len(arrays) == 1
        and not isinstance(column, list | tuple)
        and not (family and family.support.ndim)
    ):
        return rowset._replace(table=arrays[0])
    return rowset._replace(table=np.column_stack(arrays))


def _labels(table: Table, name: Hashable) -> Any:
    codes, labels = table.codes(name)
    return np.fromiter([*labels, None], object)[codes]


def sample_of(family: type[Family], shards: Shards[Rowset]) -> SpreadSample:
    if family._suited.__func__ is not Formulas._suited.__func__:  # type: ignore[attr-defined]
        shards = shards.kept()
        if examples := shards.gather(partial(_examples, family)):
            family = family._suited(stacked(examples))
    if family._unknown():  # its estimate takes several passes
        shards = shards.kept()
    return SpreadSample(family, None, shards=shards)


def _weighted(rowset: Rowset) -> Any:
    """The rows that have weight, or that have one which is no number."""
    if (weights := rowset.arrays[0]) is None:
        return np.arange(rowset.rows)
    return np.flatnonzero(as_floats(weights, "weights") != 0)


def _examples(family: type[Family], rowset: Rowset) -> Any:
    """Observations from which the family can read all its structure."""
    if not len(rows := _weighted(rowset)):
        return None
    x = rowset.table if len(rows) == rowset.rows else taken(rowset.table, rows)
    return taken(x, family._telling(x))


def _sample(family: type[Family], groups: Any, rowset: Rowset) -> Sample | None:
    if rowset.arrays[0] is not None and not len(_weighted(rowset)):
        return None
    if "labels" in family.known and rowset.arrays[0] is None:
        family._suited(rowset.table)  # which names a label that is not among them
    sample = Sample.of(family, rowset.table, rowset.arrays[0], rowset.arrays[1], 0)
    if groups is None or sample.groups is None:
        return sample
    places = {label: place for place, label in enumerate(groups)}
    codes = np.array([places[label] for label in sample.groups])[sample.codes]
    return replace(sample, groups=groups, codes=codes)


def _outline(sample: Sample) -> tuple[list[Reals], dict[Any, float]]:
    sample.check()
    totals = np.atleast_1d(sample.totals).tolist()
    return [sample.rows[:1].copy()], dict(zip(sample.groups or [None], totals, strict=True))


@dataclass(eq=False, kw_only=True)
class SpreadSample(Sample):
    """After `check`, `rows` has one row for its shape, and the `groups` are known."""

    shards: Shards[Rowset]
    weight: Reals = None
    in_memory: ClassVar[bool] = False

    def _samples(self) -> Shards[Sample]:
        return self.shards.map(partial(_sample, self.family, self.groups))

    def _passed[T](self, work: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        if (found := self._samples().map(work).merged(merge)) is None:
            raise InputError("x is empty, or its weights are all 0")
        return found

    @override
    def check(self) -> None:
        (self.rows, *_), totals = self._passed(_outline, added)
        self.groups = None if None in totals else encode(np.fromiter(totals, object), "by")[0]
        self.weight = (
            np.array([totals[own] for own in self.groups]) if self.groups else totals[None]
        )

    @override
    def summarise(self) -> Summary:
        return self._passed(Sample.summarise, Summary.__add__)

    @override
    def fold[T](self, work: Callable[[Reals, Rows], T], merge: Callable[[T, T], T]) -> T:
        return self._passed(partial(Sample.fold, work=work, merge=merge), merge)

    @property
    @override
    def count(self) -> float:
        return float(np.sum(self.weight))

    @cached_property
    @override
    def totals(self) -> Reals:
        return self.weight

    @override
    def medians(self) -> Reals:
        batch = self.rows.shape[1:]
        totals = padded(self.totals, len(batch)) + np.zeros(batch)

        def passes(tally: Callable[..., Reals]) -> Reals:
            return self._passed(partial(_tallied, tally), np.add)

        low, high = selection.by_passes(passes, selection.halves(totals.ravel()))
        return np.where(low == high, low, low / 2 + high / 2).reshape(totals.shape)[()]


def _tallied(tally: Callable[..., Reals], sample: Sample) -> Reals:
    x = sample.rows.reshape(len(sample.rows), -1)
    if (width := x.shape[1]) == 1:
        return tally(x[:, 0], sample.weights, sample.codes)
    codes = np.zeros(len(x), np.intp) if sample.codes is None else sample.codes
    weights = None if sample.weights is None else sample.weights.repeat(width)
    return tally(x.ravel(), weights, (codes[:, None] * width + np.arange(width)).ravel())
