"""A sample and its targets, as the arguments of `reweight`."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cumulant import text
from cumulant.constraints import E, P, Total
from cumulant.errors import InputError
from cumulant.inputs.labels import plain
from cumulant.io.table import Table
from cumulant.io.targets import Target
from cumulant.views import Quantile
from cumulant.weights.part import Unanswered
from cumulant.weights.rows import MISSING

type Key = tuple[str, ...]


class _Aim(NamedTuple):
    """A `row` of the targets file, with the sample's `columns` and its label in each."""

    row: Target
    group: str | None
    columns: Key
    level: Key


class Aims:
    """Gathers the columns that `reweight` needs, each in the spelling that its targets use.

    With `gaps`, missing numbers are left for `reweight`'s policy.
    """

    def __init__(self, sample: Table, *, gaps: bool) -> None:
        self.sample, self._gaps = sample, gaps
        self.columns: dict[str, Any] = {}
        self._like: dict[str, Collection[str]] = {}
        self._present: dict[str, list[str]] = {}
        self._checked: set[str] = set()

    def naming_lines(self) -> AbstractContextManager[None]:
        names = self.sample.columns
        return self.sample.naming_lines({k: n for n in names for k in (n, f"column {n!r}")})

    def _add_labels(self, column: str, like: Collection[str] = ()) -> None:
        self.columns[column], self._like[column] = self.sample.later_factor(column, like), like
        self._present.pop(column, None)
        self._checked.discard(column)

    def _levels(self, column: str) -> list[str]:
        if column not in self._present:
            found = self.sample.distinct(column, self._like.get(column, ()))
            self._present[column] = found.to_list()
        return self._present[column]

    def weights(self, name: str) -> str:
        key = f"{self.sample.column(name)} as weights"
        self.columns[key] = self.sample.later_weights(name)
        return key

    def labels(self, name: str | None, *, exact: bool = False) -> str | None:
        """Add a column of labels, and return its name."""
        if name is None:
            return None
        column = self.sample.column(name)
        if column not in self.columns:
            self.columns[column] = self.sample.later_factor(column, exact=exact)
        return column

    def numbers(self, name: str) -> str:
        """Add a column of numbers, under a name that leaves its labels free for a margin."""
        key = f"{self.sample.column(name)} as a number"
        if key not in self.columns:
            self.columns[key] = self.sample.later_numbers(name, gaps=True)
        return key

    def _require_answers(self, name: str, key: str) -> None:
        """`reweight` would refuse too, but without the column's own name."""
        if not self._gaps and key not in self._checked:
            self._checked.add(key)
            check = partial(_answered, self.sample.column(name))
            with self.naming_lines():
                self.columns[key] = self.sample.later(check, self.columns[key])

    def outcome(self, name: str) -> str:
        """Add a column to estimate from, as numbers if it has them, and return its name."""
        column = self.sample.column(name)
        if column not in self.columns and self.sample.is_numeric(column):
            self.columns[column] = self.sample.later_numbers(column, gaps=True)
        return self.labels(column) or column

    def from_targets(
        self, targets: Sequence[Target], by: str | None, *, has_total: bool
    ) -> tuple[Any, Any]:
        """The margins and the other constraints, each for every group if the rows name groups."""
        aims = self._spelled(targets, by)
        own: dict[str | None, list[_Aim]] = defaultdict(list)
        for aim in aims:
            own[aim.group].append(aim)
        groups = [group for group in own if group is not None]
        if not groups or by is None:
            return self._of_group(aims, has_total)
        shared = own[None]
        if shared:
            known = set(map(plain, groups))
            present = sorted(self._levels(self.sample.column(by)))
            groups += [group for group in present if plain(group) not in known]
        found = {group: self._of_group([*shared, *own[group]], has_total) for group in groups}
        margins, others = ({key: pair[side] for key, pair in found.items()} for side in (0, 1))
        return margins, others

    def from_reference(
        self, reference: Table, margins: Iterable[str], means: Iterable[str], by: str | None
    ) -> tuple[list[Hashable], list[E], pl.DataFrame]:
        """The margins' keys, the means, and the reference's columns under the sample's names."""
        columns, keys = {}, list[Hashable]()
        for name in [*margins, *([] if by is None else [by])]:
            ours, theirs = self.sample.names[name], reference.names[name]
            if len(ours) != len(theirs):
                raise InputError(
                    f"{name!r} is one column in one file, but crosses some in the other"
                )
            for column, other in zip(ours, theirs, strict=True):
                # Either file may have the labels for the other's codes.
                if self.sample.has_value_labels(column) or not reference.has_value_labels(other):
                    levels = reference.factor(other)
                    renamed = self.sample.labelled(column, _levels(levels))
                    columns[column] = levels = levels.cast(pl.String).replace(renamed)
                    self._add_labels(column, _levels(levels))
                else:
                    self._add_labels(column)
                    columns[column] = reference.factor(other, self._levels(column))
            keys.append(ours if len(ours) > 1 else ours[0])
        measures = []
        for name in means:
            key = self.numbers(name)
            self._require_answers(name, key)
            columns[key] = pl.Series(reference.numbers(name, gaps=self._gaps))
            measures.append(E(key, self.sample.column(name)))
        return keys[: -1 if by is not None else None], measures, pl.DataFrame(columns)

    def _spelled(self, targets: Sequence[Target], by: str | None) -> list[_Aim]:
        """`targets` in the sample's names, with value labels in place of codes."""
        sample, grouping = self.sample, self.labels(by) or ""
        keys = [sample.names[target.variable] for target in targets]
        levels = [level_parts(target, key) for target, key in zip(targets, keys, strict=True)]
        # One margin may name a column's codes, and another its labels.
        written: dict[tuple[Key, str], dict[str, None]] = defaultdict(dict)
        for target, key, parts in zip(targets, keys, levels, strict=True):
            for column, part in zip(key, parts, strict=False):
                written[key, column][part] = None
            if target.group is not None:
                written[(), grouping][target.group] = None
        names, like = {}, defaultdict[str, list[str]](list)
        for (key, column), own in written.items():
            names[key, column] = {part: part for part in own} | sample.labelled(column, own)
            like[column] += names[key, column].values()
        for column, known in like.items():
            self._add_labels(column, known)
        return [
            _Aim(
                target,
                target.group and names[(), grouping][target.group],
                key,
                tuple(names[key, column][part] for column, part in zip(key, parts, strict=False)),
            )
            for target, key, parts in zip(targets, keys, levels, strict=True)
        ]

    def _of_group(self, aims: Sequence[_Aim], has_total: bool) -> tuple[Any, Any]:
        _refuse_repeats(aims)
        by_margin: dict[Key, list[_Aim]] = defaultdict(list)
        constraints = []
        for aim in aims:
            if aim.level:
                by_margin[aim.columns].append(aim)
            else:
                constraints.append(self._numeric(aim))
        margins, loose = {}, []
        for key, own in by_margin.items():
            if not all(aim.row.is_exact for aim in own):
                loose.append(own)
                continue
            has_total |= _are_counts([aim.row for aim in own])
            margins[key if len(key) > 1 else key[0]] = {
                _level(level): f"{row.value!r}%" if row.percent else row.value
                for row, _, _, level in own
            }
        for own in loose:
            if (counts := _are_counts([aim.row for aim in own])) and not has_total:
                raise InputError(
                    f"{own[0].row.place} gives a count that need not be met exactly, so the size "
                    "of the population is unknown. Add --total, or write the figures with %."
                )
            for aim in own:
                if counts and aim.row.percent:
                    raise InputError(f"{aim.row.place} is a percentage in a margin of counts")
                measure = (Total if counts else P)(*self._indicator(aim))
                constraints.append(_limited(measure, aim.row))
        return margins, constraints

    def _numeric(self, aim: _Aim) -> Any:
        row, (name, *others) = aim.row, aim.columns
        if others:
            raise InputError(f"{row.place} needs a level, since {row.variable!r} crosses columns")
        try:
            key = self.numbers(name)
        except InputError as error:
            raise InputError(
                f"{row.place} has no level, so it is about a numeric column. For that, {error}"
            ) from None
        self._require_answers(name, key)
        if isinstance(row.statistic, float):
            return _limited(Quantile(key, row.statistic, name), row)
        return _limited((E if row.statistic == "mean" else Total)(key, name), row)

    def _indicator(self, aim: _Aim) -> tuple[str, str]:
        """Add a column that is 1 in the rows of a level, and return its key and its name."""
        name = f"{':'.join(aim.columns)}={':'.join(aim.level)}"
        if (key := f"{name} as a number") in self.columns:
            return key, name
        wanted = {}
        for column, level in zip(aim.columns, aim.level, strict=False):
            present = self._levels(column)
            alike = [label for label in present if plain(label) == plain(level)]
            if not alike:
                raise InputError(
                    f"no row has the level {level!r} of {column}, which {aim.row.place} names. "
                    + text.suggestion(level, present)
                )
            self._require_answers(column, column)
            wanted[column] = alike
        inputs = (self.columns[column] for column in wanted)
        self.columns[key] = self.sample.later(partial(_marks, [*wanted.values()]), *inputs)
        return key, name


def _answered(column: str, table: Table, values: Any) -> Any:
    blank = values.is_null() if isinstance(values, pl.Series) else np.isnan(values)
    if len(rows := np.flatnonzero(blank)):
        raise Unanswered(column, "filled in", "missing", (int(rows[0]),), len(rows))
    return values


def _marks(wanted: Sequence[Sequence[str]], table: Table, *columns: pl.Series) -> Any:
    pairs = zip(columns, wanted, strict=True)
    return np.prod([own.is_in(alike).cast(pl.Float64).to_numpy() for own, alike in pairs], axis=0)


def _levels(labels: pl.Series) -> list[str]:
    return labels.drop_nulls().unique(maintain_order=True).to_list()


def level_parts(target: Target, key: Key) -> Key:
    """A level's label for each column."""
    if target.level is None:
        return ()
    if len(key) == 1 or target.level == MISSING:
        return (target.level,)
    parts = tuple(part.strip() for part in target.level.split(":"))
    if len(parts) != len(key):
        raise InputError(
            f"the level {target.level!r} on {target.place} must have {len(key)} parts joined by "
            f"':', one for each of {text.listing(key)}"
        )
    return parts


def _level(parts: Key) -> Hashable:
    return parts if len(parts) > 1 else None if parts[0] == MISSING else parts[0]


def _are_counts(rows: Sequence[Target]) -> bool:
    plain_rows = [row for row in rows if not row.percent]
    if all(row.is_exact for row in rows):
        return math.fsum(row.value or 0 for row in plain_rows) >= 2
    return any(
        (figure or 0) > 1 for row in plain_rows for figure in (row.value, row.lower, row.upper)
    )


def _limited(measure: Any, target: Target) -> Any:
    """The constraint that a row of the file puts on `measure`."""
    figures = (target.value, target.lower, target.upper, target.sd)
    value, lower, upper, sd = (one and one / (100 if target.percent else 1) for one in figures)
    if value is not None:
        return measure.near(value, sd) if sd else measure == value
    if lower is None or upper is None:
        return measure <= upper if lower is None else measure >= lower
    return measure.between(lower, upper)


def _refuse_repeats(aims: Sequence[_Aim]) -> None:
    seen: dict[Hashable, Target] = {}
    for row, group, columns, level in aims:
        earlier = seen.setdefault((columns, level, row.statistic), row)
        if earlier is not row:
            what = row.statistic if isinstance(row.statistic, str) else "quantile"
            what = f"level {':'.join(level)!r}" if level else f"the {what}"
            hint = "" if group else ". If they are for groups, name their column in --by."
            raise InputError(
                f"{what} of {':'.join(columns)!r} has two targets, on {earlier.place} and on "
                f"{row.place}{hint}"
            )
