"""A file of targets or a reference sample, as the margins and constraints of `reweight`."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from cumulant import text
from cumulant.cli.gathered import Gathered
from cumulant.constraints import E, P, Total
from cumulant.errors import InputError
from cumulant.inputs.labels import plain
from cumulant.io.table import Table
from cumulant.io.targets import Target
from cumulant.views import Quantile
from cumulant.weights.rows import MISSING

type Key = tuple[str, ...]


class _Aim(NamedTuple):
    """A `row` of the targets file, with the sample's `columns` and its label in each."""

    row: Target
    group: str | None
    columns: Key
    level: Key


class Aims:
    """Turns targets into constraints, and adds the columns that they need to those `gathered`."""

    def __init__(self, gathered: Gathered) -> None:
        self.gathered, self.sample = gathered, gathered.sample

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
            present = sorted(self.gathered.levels(self.sample.column(by)))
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
                    self.gathered.spell(column, _levels(levels))
                else:
                    self.gathered.spell(column)
                    columns[column] = reference.factor(other, self.gathered.levels(column))
            keys.append(ours if len(ours) > 1 else ours[0])
        measures = []
        for name in means:
            key = self.gathered.numbers(name)
            self.gathered.require_answers(name, key)
            columns[key] = pl.Series(reference.numbers(name, gaps=self.gathered.gaps))
            measures.append(E(key, self.sample.column(name)))
        return keys[: -1 if by is not None else None], measures, pl.DataFrame(columns)

    def _spelled(self, targets: Sequence[Target], by: str | None) -> list[_Aim]:
        """`targets` in the sample's names, with value labels in place of codes."""
        sample, grouping = self.sample, self.gathered.labels(by) or ""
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
            self.gathered.spell(column, known)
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
            key = self.gathered.numbers(name)
        except InputError as error:
            raise InputError(
                f"{row.place} has no level, so it is about a numeric column. For that, {error}"
            ) from None
        self.gathered.require_answers(name, key)
        if isinstance(row.statistic, float):
            return _limited(Quantile(key, row.statistic, name), row)
        return _limited((E if row.statistic == "mean" else Total)(key, name), row)

    def _indicator(self, aim: _Aim) -> tuple[str, str]:
        """The key and the name of a column that is 1 in the rows of a level."""
        name, wanted = f"{':'.join(aim.columns)}={':'.join(aim.level)}", {}
        for column, level in zip(aim.columns, aim.level, strict=False):
            present = self.gathered.levels(column)
            wanted[column] = [label for label in present if plain(label) == plain(level)]
            if not wanted[column]:
                raise InputError(
                    f"no row has the level {level!r} of {column}, which {aim.row.place} names. "
                    + text.suggestion(level, present)
                )
        return self.gathered.indicator(name, wanted), name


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
