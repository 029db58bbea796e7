"""Categorical columns, all fitted and scored together from their codes."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.errors import NoMaximum
from cumulant.families.discrete.categorical import Categorical, OvercompleteCategorical
from cumulant.families.family import Family
from cumulant.generative.bayes import blocks
from cumulant.generative.bayes.classes import Classes
from cumulant.generative.bayes.part import Query, Scorer, Task
from cumulant.generative.bayes.source import Coded, Layout
from cumulant.inputs.numbers import is_missing
from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved
lazy from cumulant.generative.bayes import kernels

_MISSING, _UNSEEN = -2, -1


@saved("bayes_levels", "columns", "family", "levels", "probabilities")
@dataclass(frozen=True, eq=False)
class Levels:
    """`probabilities` has a row for each class, with the columns' `levels` end to end."""

    columns: Integers
    family: type[Family]
    levels: list[list[Hashable]]
    probabilities: Floats
    grouped = False

    @classmethod
    def fit(cls, task: Task, columns: Integers, family: type[Family]) -> Levels:
        stated = family.known.get("labels")
        coded, tallies = task.over(partial(_counted, columns, stated), _merged)
        occurs, offsets = tallies.any(axis=0).tolist(), _offsets(coded).tolist()
        levels = [
            [*stated] if stated else _levels_among(labels, occurs[start : start + len(labels)])
            for labels, start in zip(coded.labels, offsets, strict=True)
        ]
        sizes = np.array([*map(len, levels)])
        task.require_observed(sizes[None], columns)
        places = _places(coded, _lookups(levels))
        known = places >= 0
        counts = np.full((len(tallies), sizes.sum()), task.alpha)
        np.add.at(counts.T, places[known], tallies.T[known])
        totals = np.add.reduceat(counts, sizes.cumsum() - sizes, axis=1)
        task.require_observed(totals, columns)
        return cls(columns, family, levels, counts / totals.repeat(sizes, axis=1))

    @cached_property
    def _lookups(self) -> list[dict[Hashable, int]]:
        return _lookups(self.levels)

    @cached_property
    def _table(self) -> Floats:
        """ln p, followed by the entries for `_MISSING` and `_UNSEEN`."""
        ends = np.tile([0.0, np.nan], (len(self.probabilities), 1))
        return np.hstack([np.log(self.probabilities), ends])

    def scorer(self, query: Query) -> Scorer:
        coded = query.source.coded(self.columns)
        places, offsets = _places(coded, self._lookups), _offsets(coded)
        if not query.strict:
            places[places == _UNSEEN] = _MISSING
        table, large = self._table.take(places, axis=1), blocks.is_large(coded.codes.size)

        def scores(rows: slice) -> Floats:
            cells = coded.codes[rows]
            if large:
                found = kernels.looked_up(cells, offsets, table)
            else:
                found = table.take((cells + offsets).T, axis=1).sum(axis=1)
            if np.isnan(found[0]).any():
                row, j = np.argwhere(places[cells + offsets] == _UNSEEN)[0]
                label = coded.labels[j][cells[row, j]]
                raise self._unseen(j, label, rows.start + row, query.source.layout)
            return found.T

        return Scorer(scores, len(self.columns) * (1 / 4 if large else len(table)))

    def _unseen(self, place: int, label: Hashable, row: int, layout: Layout) -> Exception:
        known = text.listing([*map(repr, self.levels[place])])
        rule = f"a level that the fit saw ({known}) unless unseen='missing'"
        return layout.bad(self.columns[place], rule, label, row)

    def _shares(self, place: int, k: int) -> Floats:
        start = self._lookups[place][self.levels[place][0]]
        return self.probabilities[k, start : start + len(self.levels[place])]

    def member(self, place: int, k: int) -> Family:
        levels, shares = self.levels[place], self._shares(place, k)
        if len(levels) == 1:
            raise NoMaximum(f"every value is {levels[0]!r}, and Categorical needs two levels")
        if not shares.all():
            raise NoMaximum(f"{levels[np.argmin(shares)]!r} never occurs. Set alpha above 0")
        form = Categorical if self.family.is_minimal else OvercompleteCategorical
        return form(shares, np.fromiter(levels, object))  # type: ignore[arg-type]

    def draw(self, k: int, count: int, rng: np.random.Generator) -> NDArray[Any]:
        cells = np.empty((count, len(self.columns)), object)
        for j, levels in enumerate(self.levels):
            cells[:, j] = rng.choice(np.fromiter(levels, object), count, p=self._shares(j, k))
        types = {type(level) for levels in self.levels for level in levels}
        return cells.astype(types.pop()) if types in ({bool}, {int}, {float}) else cells


def _offsets(coded: Coded) -> Integers:
    """Where each column's labels start, end to end, with a place before each for the code −1."""
    return np.array([*accumulate((len(labels) + 1 for labels in coded.labels[:-1]), initial=1)])


def _tallies(coded: Coded, classes: Classes) -> Floats:
    """The weight of each class at each of the places that `_offsets` lays out."""
    offsets, (count, width) = _offsets(coded), coded.codes.shape
    shape = len(classes), int(offsets[-1]) + len(coded.labels[-1])

    def work(rows: slice) -> Floats:
        cells, codes = coded.codes[rows], classes.codes[rows]
        weights = np.ones(len(codes)) if classes.weights is None else classes.weights[rows]
        if blocks.is_large(coded.codes.size):
            return kernels.tally(cells, offsets, codes, weights, np.zeros(shape))
        places = cells + offsets + (codes * shape[1])[:, None]
        counts = np.bincount(places.ravel(), weights.repeat(width), shape[0] * shape[1])
        return counts.astype(np.float64, copy=False).reshape(shape)

    return pool.fold(work, np.add, count, 8 * max(blocks.ENTRIES, shape[0] * shape[1]) // width + 1)


def _counted(columns: Integers, stated: Any, task: Task) -> tuple[Coded, Floats]:
    """The columns' labels, without any rows, and their `_tallies`."""
    coded = task.source.coded(columns)
    tallies, offsets = _tallies(coded, task.classes), _offsets(coded)
    if stated:
        places = _places(coded, _lookups([stated] * len(columns)))
        if (strangers := (places == _UNSEEN) & tallies.any(axis=0)).any():
            j = int(np.searchsorted(offsets, cell := np.argmax(strangers), "right")) - 1
            code, rule = cell - offsets[j], f"one of {text.listing([*map(repr, stated)])}"
            row = int(np.argmax(coded.codes[:, j] == code))
            raise task.source.layout.bad(columns[j], rule, coded.labels[j][code], row)
    return Coded(coded.codes[:0].copy(), coded.labels), tallies


def _merged(first: tuple[Coded, Floats], second: tuple[Coded, Floats]) -> tuple[Coded, Floats]:
    labels = [
        [*dict.fromkeys(one for one in (*ours, *theirs) if not is_missing(one))]
        for ours, theirs in zip(first[0].labels, second[0].labels, strict=True)
    ]
    whole = Coded(first[0].codes, labels)
    starts = zip(labels, _offsets(whole).tolist(), strict=True)
    lookups = [{label: at for at, label in enumerate(own, start)} for own, start in starts]
    tallies = np.zeros((len(first[1]), sum(map(len, labels)) + len(labels)))
    for coded, own in (first, second):
        known = (places := _places(coded, lookups)) >= 0
        np.add.at(tallies.T, places[known], own.T[known])
    return whole, tallies


def _levels_among(labels: Sequence[Hashable], occurs: Sequence[bool]) -> list[Hashable]:
    pairs = zip(labels, occurs, strict=True)
    levels: list[Any] = [*{label: 0 for label, seen in pairs if seen and not is_missing(label)}]
    levels = [level.item() if isinstance(level, np.generic) else level for level in levels]
    if levels and all(isinstance(level, bool) for level in levels):
        return [False, True]
    with suppress(TypeError):
        return sorted(levels)
    return levels


def _lookups(levels: Sequence[Sequence[Hashable]]) -> list[dict[Hashable, int]]:
    starts = accumulate(map(len, levels[:-1]), initial=0)
    return [
        {level: place for place, level in enumerate(own, start)}
        for own, start in zip(levels, starts, strict=True)
    ]


def _places(coded: Coded, lookups: Sequence[dict[Hashable, int]]) -> Integers:
    """For each of the places that `_offsets` lays out, that of its level among all levels."""
    places = []
    for labels, lookup in zip(coded.labels, lookups, strict=True):
        places.append(_MISSING)
        places += [
            lookup[label] if label in lookup else _MISSING if is_missing(label) else _UNSEEN
            for label in labels
        ]
    return np.array(places)
