"""Population figures from a file with the columns `variable`, `level` and `target`."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cumulant.errors import InputError
from cumulant.io.header import Wanted
from cumulant.io.numerals import Mark
from cumulant.io.reader import read_table
from cumulant.io.table import Table


@dataclass(frozen=True)
class Target:
    """One row of the file. Without a level, `value` is the total of a numeric column."""

    variable: str
    level: str | None
    value: float
    percent: bool
    place: str


def read_targets(path: Path, decimal: Mark | None = None) -> list[Target]:
    """The rows of a targets file."""
    table = read_table(path, [Wanted("variable"), Wanted("level"), Wanted("target")], decimal)
    variables, levels = table.labels("variable"), table.labels("level")
    table.require("variable", variables.is_not_null(), "the name of a column")
    values = pl.Series(table.numbers("target", unit="%"))
    percents = table.labels("target").str.ends_with("%")
    table.require("target", levels.is_not_null() | ~percents, "a total where the level is empty")
    table.require("target", levels.is_null() | (values >= 0), "0 or more")
    rows = zip(variables, levels, values, percents, strict=True)
    return [Target(*row, table.place(index)) for index, row in enumerate(rows)]


def wanted_columns(targets: list[Target]) -> list[Wanted]:
    """The columns that the sample must have."""
    first = {target.variable: target for target in reversed(targets)}
    return [Wanted(name, first[name].place, crossable=True) for name in reversed(first)]


def margins_and_totals(
    targets: list[Target], sample: Table
) -> tuple[dict[str, dict[str, float | str]], dict[str, float]]:
    """The targets as `reweight` takes them, under the sample's spelling of each name."""
    margins: dict[str, dict[str, float | str]] = {}
    totals: dict[str, float] = {}
    seen: dict[tuple[str, str | None], Target] = {}
    for target in targets:
        columns = sample.names[target.variable]
        name = ":".join(columns)
        earlier = seen.setdefault((name, target.level), target)
        if earlier is not target:
            what = f"level {target.level!r}" if target.level else "the total"
            raise InputError(
                f"{what} of {name!r} has two targets, on {earlier.place} and on {target.place}"
            )
        if target.level is not None:
            value = f"{target.value!r}%" if target.percent else target.value
            margins.setdefault(name, {})[target.level] = value
        elif len(columns) > 1:
            raise InputError(f"{target.place} needs a level, since {name!r} crosses columns")
        else:
            try:
                sample.numbers(name)
            except InputError as error:
                raise InputError(
                    f"{target.place} has no level, so it gives a total. For that, {error}"
                ) from None
            totals[name] = target.value
    return margins, totals
