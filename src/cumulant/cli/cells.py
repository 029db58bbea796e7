"""A file and a file of margins, as the arguments of `joint`."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cumulant import text
from cumulant.cli.aims import level_parts
from cumulant.errors import InputError
from cumulant.generative.reading import require_count
from cumulant.inputs.labels import plain
from cumulant.io.table import Table
from cumulant.io.targets import Target

type Figures = dict[tuple[str, ...], dict[Hashable, float | str]]


def figures_of(targets: Sequence[Target], table: Table | None) -> Figures:
    """The margins of a targets file, with the names of the `table`'s columns if there is one."""
    figures: Figures = defaultdict(dict)
    spellings: dict[Hashable, str] = {}
    for target in targets:
        if target.level is None or not target.is_exact:
            raise InputError(
                f"{target.place} must have a level and an exact target, as joint matches margins"
            )
        parts = (part.strip() for part in target.variable.split(":"))
        names = (
            table.names[target.variable]
            if table
            else tuple(spellings.setdefault(plain(one), one) for one in parts)
        )
        labels = level_parts(target, names)
        if table:
            pairs = zip(names, labels, strict=False)
            labels = tuple(table.labelled(name, [label]).get(label, label) for name, label in pairs)
        level = labels if len(labels) > 1 else labels[0]
        if level in figures[names]:
            raise InputError(
                f"{target.place} repeats the level {target.level!r} of {target.variable}"
            )
        figures[names][level] = f"{target.value!r}%" if target.percent else target.value or 0.0
    return dict(figures)


class Cells:
    """The columns of a `table`, if there is one, in the file's own spelling."""

    def __init__(
        self, table: Table | None, count: str | None, prior: str | None, features: Sequence[str]
    ) -> None:
        self._table = table
        self.count, self.prior = (
            table.column(name) if table and name else None for name in (count, prior)
        )
        self.features = [
            name for listed in features for name in (table.names[listed] if table else ())
        ]
        self.frame: Any = None
        self.variables: list[str] | None = None
        self._names: list[str] = []

    def choose(
        self, listed: Sequence[str], margins: Sequence[Sequence[str]], figures: Figures
    ) -> None:
        """Read the variables that are `listed`, or in the `margins`, or else all."""
        if (table := self._table) is None:
            self._names = [*dict.fromkeys(name for names in figures for name in names)]
            return
        numeric = [name for name in (self.count, self.prior, *self.features) if name]
        named = {name for names in (*margins, *figures) for name in names}
        for name in named.intersection(numeric):
            raise InputError(
                f"column {name!r} holds numbers for each cell, so it cannot be a variable too"
            )
        names = [name for one in listed for name in table.names[one]]
        if spare := names and named.difference(names):
            raise InputError(f"the margins name {min(spare)!r}, which is not among the --variables")
        if not names:
            if self.count is None:
                spare_columns = (name for name in table.columns if name not in (*named, *numeric))
                require_count(spare_columns, table.is_numeric)
            names = [
                name for name in table.columns if name in named or not (margins or name in numeric)
            ]
        self.variables = self._names = [*dict.fromkeys(names)]
        columns = {name: table.later(_sorted, table.later_factor(name)) for name in self.variables}
        columns |= {name: table.later_weights(name) for name in (self.count, self.prior) if name}
        columns |= {name: table.later_numbers(name, gaps=True) for name in self.features}
        self.frame = table.frame(columns)

    def naming_lines(self) -> AbstractContextManager[None]:
        columns = {f"column {name!r}": name for name in self._names}
        return self._table.naming_lines(columns) if self._table else nullcontext()

    def zeros(self, statements: Sequence[str]) -> list[Any]:
        """Each of `a=x,b=y` as a pattern, or `a=b` as the cells where two variables are equal."""
        names = {plain(name): name for name in self._names}
        found: list[Any] = []
        for statement in statements:
            pairs = [[side.strip() for side in part.split("=", 1)] for part in statement.split(",")]
            if any(len(pair) != 2 for pair in pairs):
                raise InputError(
                    f"--zeros takes cells such as Class=Crew,Age=Child, not {statement!r}"
                )
            for name in (name for name, _ in pairs if plain(name) not in names):
                raise InputError(
                    f"--zeros names {name!r}, which is not a variable. "
                    f"{text.suggestion(name, self._names)}"
                )
            if len({plain(name) for name, _ in pairs}) < len(pairs):
                raise InputError(
                    f"--zeros names a variable twice in {statement!r}. Repeat the flag for each "
                    "set of cells"
                )
            (first, second), *others = pairs
            if not others and plain(second) in names and plain(second) != plain(first):
                found.append(partial(_equal, names[plain(first)], names[plain(second)]))
            else:
                found.append({names[plain(name)]: level for name, level in pairs})
        return found


def _equal(first: str, second: str, /, **cell: Any) -> Any:
    codes: dict[Hashable, int] = {}
    one, other = (
        np.reshape(
            [codes.setdefault(plain(label), len(codes)) for label in cell[name].flat],
            cell[name].shape,
        )
        for name in (first, second)
    )
    return one == other


def _sorted(table: Table, labels: pl.Series) -> pl.Series:
    """Levels in increasing order, whatever that of the rows, so that the first is the reference."""
    if not isinstance(labels.dtype, pl.Enum):
        labels = labels.cast(pl.Enum(labels.drop_nulls().unique()))
    levels = labels.dtype.categories  # type: ignore[attr-defined]
    order = sorted(levels, key=lambda level: (isinstance(key := plain(level), str), key, level))
    return pl.Series(levels).cast(pl.Enum(order)).gather(labels.to_physical())
