"""Population figures from a file with the columns `variable`, `level` and `target`."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cumulant import text
from cumulant.errors import InputError
from cumulant.io.header import Wanted
from cumulant.io.numerals import Mark
from cumulant.io.reader import read_table
from cumulant.io.table import Table

_FIGURES = ("target", "lower", "upper", "sd")
_PERCENTILE = re.compile(r"p(\d{1,2}(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Target:
    """One row of the file: `value`, give or take `sd`, or else limits. Absent figures are None.

    A row without a `level` is about a numeric column. Its `statistic` is `"total"`, `"mean"` or
    the share below a quantile. With `percent`, the figures were written with `%`.
    """

    group: str | None
    variable: str
    level: str | None
    statistic: str | float
    value: float | None
    lower: float | None
    upper: float | None
    sd: float | None
    percent: bool
    place: str

    @property
    def is_exact(self) -> bool:
        return self.value is not None and not self.sd


def read_targets(path: Path, decimal: Mark | None = None, by: str | None = None) -> list[Target]:
    """The rows of a targets file. Their groups are in the column `by`, or else in `group`."""
    extras = ["statistic", *_FIGURES[1:], *([] if by is None else [by, "group"])]
    wanted = [Wanted("variable"), Wanted("level"), Wanted("target")]
    wanted += [Wanted(name, optional=True) for name in extras]
    table = read_table(path, wanted, decimal, observations=False)
    variables, levels = table.labels("variable"), table.labels("level")
    table.require("variable", variables.is_not_null(), "the name of a column")
    blank = pl.repeat(None, len(table), dtype=pl.String, eager=True)
    groups = next((table.labels(name) for name in extras[4:] if name in table.names), blank)
    statistics = table.labels("statistic") if "statistic" in table.names else blank

    figures = {name: _figures(table, name) for name in _FIGURES if name in table.names}
    limited = blank.is_not_null()
    for name, (values, _) in figures.items():
        negative = (values < 0) & (levels.is_not_null() | (name == "sd"))
        table.require(name, ~negative.fill_null(False), "0 or more")
        limited |= values.is_not_null() & (name in ("lower", "upper"))
    table.require("target", limited | figures["target"][0].is_not_null(), "a number")

    targets = []
    for row, place in enumerate(map(table.place, range(len(table)))):
        given = {name: (values[row], signs[row]) for name, (values, signs) in figures.items()}
        percents = {sign for value, sign in given.values() if value}
        if len(percents) > 1:
            raise InputError(f"{place} mixes percentages with plain numbers")
        value, lower, upper, sd = (given.get(name, (None,))[0] for name in _FIGURES)
        statistic = _statistic(statistics[row], levels[row], place)
        percent = any(percents or [given["target"][1]])
        names = groups[row], variables[row], levels[row]
        targets.append(Target(*names, statistic, value, lower, upper, sd, percent, place))
        _check(targets[-1])
    return targets


def wanted_columns(targets: list[Target]) -> list[Wanted]:
    """The columns that the sample must have."""
    first: dict[str, Target] = {}
    for target in targets:
        first.setdefault(target.variable, target)
    return [Wanted(name, target.place, crossable=True) for name, target in first.items()]


def _figures(table: Table, name: str) -> tuple[pl.Series, pl.Series]:
    """A column's numbers, and whether each has a percent sign."""
    values = pl.Series(table.numbers(name, unit="%", gaps=True), nan_to_null=True)
    return values, table.labels(name).str.ends_with("%").fill_null(False)


def _statistic(written: str | None, level: str | None, place: str) -> str | float:
    word = (written or "").casefold()
    if level is not None:
        if word not in ("", "share", "count", "total"):
            raise InputError(f"{place} has a level, so its statistic cannot be {written!r}")
        return "level"
    if word in ("", "total", "mean"):
        return word or "total"
    match = _PERCENTILE.fullmatch("p50" if word == "median" else word)
    if not match or not (share := float(match[1].replace(",", ".")) / 100):
        raise InputError(
            f"the statistic on {place} must be total, mean, median or a percentile such as p25, "
            f"but is {written!r}"
        )
    return share


def _check(target: Target) -> None:
    place, limited = target.place, target.lower is not None or target.upper is not None
    if limited and (target.value is not None or target.sd):
        raise InputError(f"{place} must have a target, with or without an sd, or else limits")
    lower = -math.inf if target.lower is None else target.lower
    if target.upper is not None and lower > target.upper:
        raise InputError(
            f"the lower limit on {place}, {text.number(lower)}, is above the upper one, "
            f"{text.number(target.upper)}"
        )
    if target.percent and target.statistic not in ("level", "mean"):
        raise InputError(
            f"{place} has no level, so its target must be a total or another statistic of a "
            "numeric column, not a percentage"
        )
    if target.percent and target.level and max(target.value or 0, lower) > 100:
        raise InputError(f"{place} asks for a share above 100%")
    if target.sd and isinstance(target.statistic, float):
        raise InputError(f"{place} is a quantile, which can have limits but no sd")
