"""A sample and its targets, as the arguments of `reweight`."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cumulant import text
from cumulant.constraints import E, P, Total
from cumulant.errors import InputError
from cumulant.inputs.labels import plain
from cumulant.io.table import Table
from cumulant.io.targets import Target
from cumulant.weights.rows import MISSING
from cumulant.views import Quantile

type Key = tuple[str, ...]


class Aims:
    """Gathers the columns that `reweight` needs, each in the spelling that its targets use.

    With `gaps`, missing numbers are left for `reweight`'s policy.
    """

    def __init__(self, sample: Table, *, gaps: bool) -> None:
        self.sample, self._gaps = sample, gaps
        self.columns: dict[str, pl.Series] = {}

    def labels(self, name: str | None) -> str | None:
        """Add a column of labels, and return its name."""
        if name is None:
            return None
        column = self.sample.column(name)
        if column not in self.columns:
            self.columns[column] = self.sample.factor(column)
        return column

    def numbers(self, name: str) -> str:
        """Add a column of numbers, under a name that leaves its labels free for a margin."""
        key = f"{self.sample.column(name)} as a number"
        if key not in self.columns:
            self.columns[key] = pl.Series(self.sample.numbers(name, gaps=self._gaps))
        return key

    def outcome(self, name: str) -> str:
        """Add a column to estimate from, as numbers if it has them, and return its name."""
        column = self.sample.column(name)
        if column not in self.columns and self.sample.is_numeric(column):
            self.columns[column] = pl.Series(self.sample.numbers(column, gaps=True))
        return self.labels(column) or column

    def from_targets(
        self, targets: Sequence[Target], by: str | None, *, has_total: bool
    ) -> tuple[Any, Any]:
        """The margins and the other constraints, each for every group if the rows name groups."""
        targets = self._spelled(targets, by)
        groups = [*dict.fromkeys(target.group for target in targets if target.group is not None)]
        if not groups or by is None:
            return self._of_group(targets, has_total)
        shared = [target for target in targets if target.group is None]
        own = defaultdict(list)
        for target in targets:
            own[target.group].append(target)
        if shared:
            known = set(map(plain, groups))
            present = self.columns[self.sample.column(by)].drop_nulls().unique().sort()
            groups += [group for group in present if plain(group) not in known]
        found = {group: self._of_group([*shared, *own[group]], has_total) for group in groups}
        return tuple({group: pair[side] for group, pair in found.items()} for side in (0, 1))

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
                    self.columns[column] = self.sample.factor(column, _levels(levels))
                else:
                    self.columns[column] = self.sample.factor(column)
                    columns[column] = reference.factor(other, _levels(self.columns[column]))
            keys.append(ours if len(ours) > 1 else ours[0])
        measures = []
        for name in means:
            key = self.numbers(name)
            columns[key] = pl.Series(reference.numbers(name, gaps=self._gaps))
            measures.append(E(key, self.sample.column(name)))
        return keys[: -1 if by is not None else None], measures, pl.DataFrame(columns)

    def _spelled(self, targets: Sequence[Target], by: str | None) -> list[Any]:
        """`targets` with columns as `variable` and their labels as `level`, both in tuples."""
        keys = [self.sample.names[target.variable] for target in targets]
        levels = [_parts(target, key) for target, key in zip(targets, keys, strict=True)]
        named: dict[str, dict[str, None]] = defaultdict(dict)
        for target, key, parts in zip(targets, keys, levels, strict=True):
            for column, part in zip(key, parts, strict=False):
                named[column][part] = None
            if by is not None and target.group is not None:
                named[self.sample.column(by)][target.group] = None
        renamed: dict[str, dict[str, str]] = defaultdict(dict)
        for column, written in named.items():
            labels = renamed[column] = self.sample.labelled(column, written)
            self.columns[column] = self.sample.factor(column, [labels.get(w, w) for w in written])
        groups = renamed[self.labels(by) or ""]
        spelled = []
        for target, key, parts in zip(targets, keys, levels, strict=True):
            level = tuple(renamed[c].get(part, part) for c, part in zip(key, parts, strict=False))
            group = groups.get(target.group or "", target.group)
            spelled.append(replace(target, group=group, variable=key, level=level))  # type: ignore[arg-type]
        return spelled

    def _of_group(
        self, targets: Sequence[Any], has_total: bool
    ) -> tuple[dict[Any, Any], list[Any]]:
        _refuse_repeats(targets)
        by_margin: dict[Key, list[Any]] = defaultdict(list)
        constraints = []
        for target in targets:
            if target.statistic == "level":
                by_margin[target.variable].append(target)
            else:
                constraints.append(self._numeric(target))
        margins: dict[Hashable, dict[Hashable, float | str]] = {}
        loose = []
        for key, rows in by_margin.items():
            if not all(row.is_exact for row in rows):
                loose.append(rows)
                continue
            has_total |= _are_counts(rows)
            margins[key if len(key) > 1 else key[0]] = {
                _level(row.level): f"{row.value!r}%" if row.percent else row.value for row in rows
            }
        for rows in loose:
            if (counts := _are_counts(rows)) and not has_total:
                raise InputError(
                    f"{rows[0].place} gives a count that need not be met exactly, so the size of "
                    "the population is unknown. Add --total, or write the figures with %."
                )
            for row in rows:
                if counts and row.percent:
                    raise InputError(f"{row.place} is a percentage in a margin of counts")
                constraints.append(_limited((Total if counts else P)(*self._indicator(row)), row))
        return margins, constraints

    def _numeric(self, target: Any) -> Any:
        name, *others = target.variable
        if others:
            crossed = ":".join(target.variable)
            raise InputError(f"{target.place} needs a level, since {crossed!r} crosses columns")
        try:
            key = self.numbers(name)
        except InputError as error:
            raise InputError(
                f"{target.place} has no level, so it is about a numeric column. For that, {error}"
            ) from None
        if isinstance(target.statistic, float):
            return _limited(Quantile(key, target.statistic, name), target)
        return _limited((E if target.statistic == "mean" else Total)(key, name), target)

    def _indicator(self, target: Any) -> tuple[str, str]:
        """Add a column that is 1 in the rows of a level, and return its key and its name."""
        name = f"{':'.join(target.variable)}={':'.join(target.level)}"
        key, found = f"{name} as a number", np.ones(len(self.sample))
        if key in self.columns:
            return key, name
        for column, level in zip(target.variable, target.level, strict=False):
            labels = self.columns[column]
            present = _levels(labels)
            alike = [label for label in present if plain(label) == plain(level)]
            if not alike:
                raise InputError(
                    f"no row has the level {level!r} of {column}, which {target.place} names. "
                    + text.suggestion(level, present)
                )
            if not self._gaps:
                self.sample.require(column, labels.is_not_null(), "filled in")
            found *= labels.is_in([level] if level in alike else alike).cast(pl.Float64).to_numpy()
        self.columns[key] = pl.Series(found)
        return key, name


def _levels(labels: pl.Series) -> list[str]:
    return labels.drop_nulls().unique(maintain_order=True).to_list()


def _parts(target: Target, key: Key) -> Key:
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


def _refuse_repeats(targets: Sequence[Any]) -> None:
    seen: dict[Hashable, Any] = {}
    for target in targets:
        earlier = seen.setdefault((target.variable, target.level, target.statistic), target)
        if earlier is not target:
            what = target.statistic if isinstance(target.statistic, str) else "quantile"
            what = f"level {':'.join(target.level)!r}" if target.level else f"the {what}"
            hint = "" if target.group else ". If they are for groups, name their column in --by."
            raise InputError(
                f"{what} of {':'.join(target.variable)!r} has two targets, on {earlier.place} and "
                f"on {target.place}{hint}"
            )
