"""The values of `--support`, and formulas over them."""

import csv
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import override
lazy import ast

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.io import expressions
from cumulant.numerics.arrays import Floats
from cumulant.supports.spaces import MOST_AXES, Circle, Integers, Interval, Line, Product, axes_of
lazy from cumulant.io.table import Table
lazy from cumulant.supports.question import inner_points

MOST_POINTS = 10_000_000
VARIABLES = ("x", "y", "z")

_RANGE = re.compile(r"([+-]?\d{1,99})\s*\.\.\s*([+-]?\d{1,99})")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?(/\d+)?")
_ENDLESS = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_FORMS = (
    "Write whole numbers as 1..6 or 0..inf, an interval as 0.5..2 with --continuous, or a list "
    "as 0.5,1,2 or red,green,blue."
)


@dataclass(frozen=True)
class Support[Point](ABC):
    """A finite set of points."""

    points: Sequence[Point]

    @abstractmethod
    def observations(self, table: Table, column: str) -> Floats | list[str]:
        """A column of a file as points."""

    @abstractmethod
    def _bind(self, source: str) -> tuple[ast.expr, dict[str, Floats]]:
        """A formula's tree, and the values of its variables at each point."""

    def feature(self, source: str) -> Floats:
        """The value of a formula at each point."""
        tree, variables = self._bind(source)
        values = np.full(len(self.points), expressions.evaluate(tree, variables))
        finite = np.isfinite(values)
        if not finite.all():
            first = int(finite.argmin())
            problem = expressions.why_not_finite(values[first])
            raise InputError(f"at x = {self.points[first]}, {source.strip()} is {problem}")
        return values

    def log_weights(self, source: str) -> Floats:
        """The logarithm of a formula at each point."""
        sign, logs = (
            np.full(len(self.points), a) for a in expressions.logarithm(*self._bind(source))
        )
        if (bad := (sign < 0) | ~(logs < np.inf)).any():
            first = int(bad.argmax())
            problem = "below 0" if sign[first] < 0 else expressions.why_not_finite(logs[first])
            raise InputError(f"at x = {self.points[first]}, {source.strip()} is {problem}")
        return logs

    def event(self, source: str) -> Floats:
        """1 at the points where a condition holds, and 0 elsewhere."""
        if not expressions.is_condition(self._bind(source)[0]):
            raise InputError(f"P needs a condition, such as P[x = {self.points[0]}]")
        return self.feature(source)


class Numbers(Support[float]):
    """Points to calculate with."""

    @override
    def observations(self, table: Table, column: str) -> Floats:
        return table.numbers(column)

    @override
    def _bind(self, source: str) -> tuple[ast.expr, dict[str, Floats]]:
        return expressions.parse(source), {"x": self._x, "X": self._x}

    @cached_property
    def _x(self) -> Floats:
        if isinstance(self.points, range):
            return np.arange(self.points.start, self.points.stop).astype(np.float64)
        return np.array(self.points, dtype=np.float64)


class Labels(Support[str]):
    """Points that can only be told apart."""

    @override
    def observations(self, table: Table, column: str) -> list[str]:
        labels = table.labels(column)
        spelled = {label: self._spelling(label) for label in labels.drop_nulls().unique()}
        points = labels.replace(spelled) if spelled else labels
        rule = f"in the support ({text.listing(self.points)})"
        table.require(column, points.is_not_null(), rule)
        return points.to_list()

    @override
    def _bind(self, source: str) -> tuple[ast.expr, dict[str, Floats]]:
        # A label such as `18-24` or `not sure` is no Python, so each test of x becomes a variable.
        known = "|".join(map(re.escape, sorted(self.points, key=len, reverse=True)))
        end = r"(?=\s*(?:$|[)&|]|(?:and|or)\b))"
        label = rf"""("[^"]*"|'[^']*'|(?:{known}){end}|.+?{end})"""
        test = rf"\bx\s*(?:(==?|!=|≠)\s*{label}|\s(not\s+)?in\s*(\{{.*?\}}|\[.*?\]|\(.*?\)))"
        variables: dict[str, Floats] = {}

        def bind(match: re.Match[str]) -> str:
            sign, single, negated, several = match.groups()
            items = [single] if sign else _items(several)
            name = f"_{len(variables)}"
            variables[name] = np.isin(self.points, [*map(self._point, items)]).astype(np.float64)
            return f"({name} == {0 if negated or sign in ('!=', '≠') else 1})"

        expressions.check_size(source)
        bound = re.sub(test, bind, source, flags=re.IGNORECASE)
        if not variables or re.search(r"\bx\b", bound, flags=re.IGNORECASE):
            raise InputError(
                f"the support holds labels, so x can only be tested, as in P[x = {self.points[0]}]"
            )
        return expressions.parse(bound), variables

    def _spelling(self, label: str) -> str | None:
        """The point that `label` names, in any letter case unless that fits several."""
        alike = [point for point in self.points if point.casefold() == label.casefold()]
        return label if label in alike else alike[0] if len(alike) == 1 else None

    def _point(self, typed: str) -> str:
        point = self._spelling(typed) or self._spelling(typed.strip("'\""))
        if point is None:
            raise InputError(
                f"{typed} is not in the support. {text.suggestion(typed, self.points)}"
            )
        return point


@dataclass(frozen=True)
class Unlisted:
    """An interval, endless integers or a product, on which a formula is a function."""

    points: Line | Product

    def observations(self, table: Table, column: str) -> Floats:
        if isinstance(self.points, Product):
            raise InputError("--sample takes one column, so it cannot go with a product")
        return table.numbers(column)

    def feature(self, source: str) -> Callable[[Floats], Floats]:
        tree = expressions.parse(source)
        expressions.evaluate(tree, self._variables(self._examples))  # to refuse unknown names
        return lambda x: self._spread(expressions.evaluate(tree, self._variables(x)), x)

    def event(self, source: str) -> Callable[[Floats], Floats]:
        if not expressions.is_condition(expressions.parse(source)):
            raise InputError("P needs a condition, such as P[x > 1]")
        return self.feature(source)

    def log_weights(self, source: str) -> Callable[[Floats], Floats]:
        tree = expressions.parse(source)
        if (expressions.logarithm(tree, self._variables(self._examples))[0] < 0).any():
            raise InputError("it is below 0 on a part of the support")

        def logarithm(x: Floats) -> Floats:
            sign, logs = expressions.logarithm(tree, self._variables(x))
            return self._spread(np.where(sign < 0, np.nan, logs), x)

        return logarithm

    @cached_property
    def _examples(self) -> Floats:
        lines = axes_of(self.points)
        points = inner_points([(line.lower, line.upper) for line in lines], lines, 50)
        return points if len(lines) > 1 else points[0]

    def _variables(self, x: Floats) -> Mapping[str, Floats]:
        rows = dict(zip(VARIABLES, x if isinstance(self.points, Product) else [x], strict=False))
        return rows | {name.upper(): row for name, row in rows.items()}

    def _spread(self, values: Floats, x: Floats) -> Floats:
        """A value for each point, even from a formula without x."""
        return np.broadcast_to(values, np.shape(self._variables(x)["x"]))


type Space = Numbers | Labels | Unlisted


def parse_support(source: str, continuous: bool = False, integers: Sequence[str] = ()) -> Space:
    """A range, `circle`, a product of those, or a list of ranges, numbers or labels.

    >>> parse_support("0..inf * circle * 1..3", continuous=True, integers=["z"]).points
    Interval(0, inf) * Circle() * Integers(1, 3)
    """
    whole = {name.strip().lower() for listed in integers for name in listed.split(",")}
    if whole and not continuous:
        raise InputError("--integers needs --continuous, without which every range is of integers")
    plain = expressions.plain_symbols(source).strip()
    # A product's sign stands before a whole range, and that of 0..2*pi does not.
    factors = re.split(r"\*(?=\s*(?:circle|[^*]*\.\.))", plain, flags=re.IGNORECASE)
    if "," not in plain and all(".." in f or f.strip().lower() == "circle" for f in factors):
        endless = any(_ENDLESS.fullmatch(end.strip()) for end in plain.split(".."))
        if len(factors) > MOST_AXES:
            raise InputError(f"it has {len(factors)} factors, and the limit is {MOST_AXES}")
        if continuous or endless or len(factors) > 1 or ".." not in plain:
            ranges = dict(zip(VARIABLES, map(str.strip, factors), strict=False))
            for name in sorted(name for name in whole if ".." not in ranges.get(name, "")):
                raise InputError(f"--integers names {name!r}, which is not the variable of a range")
            lines = [_line(own, continuous and name not in whole) for name, own in ranges.items()]
            return Unlisted(Product(*lines) if len(lines) > 1 else lines[0])
    if continuous:
        raise InputError("--continuous needs a range, such as 0..1 or -inf..inf")
    return _listed(source)


def _line(source: str, continuous: bool) -> Line:
    if source.lower() == "circle":
        return Circle()
    typed = [end.strip() for end in source.split("..")]
    if len(typed) != 2 or not all(typed) or "..." in source:
        raise InputError(f"{source!r} is not a range. {_FORMS}")
    lower, upper = (
        (-math.inf if end[0] == "-" else math.inf)
        if _ENDLESS.fullmatch(end)
        else expressions.constant(end)
        for end in typed
    )
    if lower > upper:
        raise InputError(f"{source} is empty. Did you mean {typed[1]}..{typed[0]}?")
    if not continuous and any(math.isfinite(end) and end % 1 for end in (lower, upper)):
        raise InputError(f"{source} is not a range of whole numbers, so it must be --continuous")
    return (Interval if continuous else Integers)(lower, upper)


def _listed(source: str) -> Numbers | Labels:
    """Ranges of whole numbers, numbers or labels, with commas between them.

    >>> parse_support("-1..1, 2.5").points, parse_support("red, light blue").points
    ([-1, 0, 1, 2.5], ['red', 'light blue'])
    """
    items = _items(source)
    if not items or not all(items):
        raise InputError(f"a value is missing. {_FORMS}")
    runs = [_run(item.replace("−", "-")) for item in items]
    numeric = [run for run in runs if run is not None]
    if len(numeric) < len(items):
        for item, run in zip(items, runs, strict=True):
            if ".." in item or "…" in item or (run is None and len(items) == 1):
                raise InputError(f"{item!r} is not a finite set of values. {_FORMS}")
        return Labels(items)
    size = sum(map(len, numeric))
    if size > MOST_POINTS:
        raise InputError(f"it has {size:,} points, and the limit is {MOST_POINTS:,}")
    return Numbers(numeric[0] if len(numeric) == 1 else [x for run in numeric for x in run])


def parse_log_prior(source: str, support: Space) -> Floats | Callable[[Floats], Floats]:
    """The logarithm of a formula in `x`, or of a list with one weight for each point."""
    if isinstance(support, Unlisted) or re.search(r"\b[xX]\b", source):
        return support.log_weights(source)
    weights = [expressions.constant(item) for item in _items(source)]
    if len(weights) != len(support.points):
        raise InputError(
            f"it needs one weight for each of the {len(support.points):,} points, with commas "
            f"between them, but has {len(weights):,}"
        )
    if min(weights) < 0:
        raise InputError(f"a weight is {text.number(min(weights))}, which is below 0")
    with np.errstate(divide="ignore"):
        return np.log(weights)


def _items(source: str) -> list[str]:
    """The entries of a list, which may stand in brackets."""
    line = " ".join(source.split())
    if re.fullmatch(r"\{[^{}]*\}|\[[^][]*\]|\([^()]*\)", line):
        line = line[1:-1]
    return [item.strip() for item in next(csv.reader([line], skipinitialspace=True))]


def _run(item: str) -> Sequence[float] | None:
    """The numbers that one entry stands for, if it is not a label."""
    if ends := _RANGE.fullmatch(item):
        first, last = map(int, ends.groups())
    elif re.fullmatch(r"[+-]?\d{1,99}", item):
        first = last = int(item)
    else:
        return [expressions.constant(item)] if _NUMBER.fullmatch(item) else None
    if first > last:
        raise InputError(f"{item} is empty. Did you mean {last}..{first}?")
    if max(-first, last) > expressions.LARGEST_EXACT:
        raise InputError(
            f"the limit is {MOST_POINTS:,} points, none of them a whole number beyond ±2^53"
        )
    return range(first, last + 1)
