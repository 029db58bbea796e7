"""The terms to balance: levels of categorical columns, and powers and products of numeric ones."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple, cast

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs.codes import Factor
from cumulant.numerics.arrays import Floats, Mask
from cumulant.weights.rows import MISSING, Rows, crossed, in_order, joined

MOST_POWER = 8
MOST_NUMERIC_TERMS = 4000

type Column = Floats | Factor


class Term(NamedTuple):
    """One numeric feature, or the indicators of a factor's levels."""

    name: str
    column: Column
    tolerance: float


def read(
    rows: Rows, names: Sequence[Hashable], categorical: Sequence[Hashable]
) -> dict[Any, Column]:
    """Each covariate, with NaN or the code −1 where it is missing."""
    _require_among(categorical, names, "categorical")
    table = rows.table("balance")
    return {
        name: rows.labels(name)
        if name in categorical or not table.is_numeric(name)
        else rows.pick(table.values(name)).astype(np.float64, copy=False)
        for name in names
    }


def blanks(column: Column, rows: Rows, name: str) -> Mask | None:
    """Which rows lack a value; None if none does."""
    if isinstance(column, Factor):
        return column.codes < 0 if column.codes.min() < 0 else None
    with np.errstate(all="ignore"):
        if np.isfinite(column.sum()):
            return None
    rows.refuse(np.isinf(column), name, "finite", "infinite")
    return blank if (blank := np.isnan(column)).any() else None


def subset(column: Column, kept: Mask | slice) -> Column:
    return Factor(column.codes[kept], column.labels) if isinstance(column, Factor) else column[kept]


class Whole:
    """What the terms depend on in all the rows, whose `target` weights add up to 1."""

    def __init__(self, target: Floats) -> None:
        self.target = target

    def levels(self, key: Any, column: Factor) -> Factor:
        """The column, or pair of columns, with a code for each level that occurs."""
        return column if isinstance(key, Pair) else in_order(column)

    def centre(self, key: Any, column: Floats, blank: Mask | None) -> float:
        """The mean of the values that are not `blank`."""
        if blank is None:
            return float((self.target * column).sum())
        known = self.target * ~blank
        return float(np.nansum(known * column) / known.sum() if known.any() else np.nanmean(column))

    def has_two_values(self, key: Any, column: Floats) -> bool:
        return bool(np.isin(column, [column.min(), column.max()]).all())


class Pair(NamedTuple):
    first: Any
    second: Any


def terms(
    columns: Mapping[Any, Column],
    lacking: Mapping[Any, Mask],
    whole: Whole,
    moments: Any,
    interactions: Any,
    tolerance: Any,
) -> list[Term]:
    """Powers and products are about the means in the `whole`, which keeps their digits."""
    powers = _each(moments, columns, "moments", 1)
    allowed = _each(tolerance, columns, "tolerance", 0)
    found: list[Term] = []
    filled: dict[Any, Column] = {}

    def centred(key: Any) -> Floats:
        values = cast(Floats, filled[key])
        return values - whole.centre(key, values, None)

    for key, column in columns.items():
        name, given, power = joined(key), allowed[key], powers[key]
        if not isinstance(given, int | float | np.number) or not 0 <= given < np.inf:
            raise InputError(f"the tolerance of {name} must be a number from 0 up, not {given!r}")
        slack = float(given)
        if not isinstance(power, int | np.integer) or not 1 <= power <= MOST_POWER:
            raise InputError(
                f"the moments of {name} must be an integer from 1 to {MOST_POWER}, not {power!r}"
            )
        if isinstance(column, Factor):
            codes, labels = whole.levels(key, column)
            if key in lacking:
                codes, labels = np.where(codes < 0, len(labels), codes), [*labels, MISSING]
            filled[key] = Factor(codes, labels)
            found.append(Term(name, filled[key], slack))
            continue
        if (blank := lacking.get(key)) is not None:
            column = np.where(blank, whole.centre(key, column, blank), column)
            found.append(Term(f"{name} is missing", blank.astype(np.float64), slack))
        filled[key] = column
        found.append(Term(name, column, slack))
        # The powers of a column with two values add nothing.
        if power > 1 and not whole.has_two_values(key, column):
            about = centred(key)
            found += [Term(f"{name}^{k}", about**k, slack) for k in range(2, power + 1)]

    pairs = [(a, b, filled[a], filled[b]) for a, b in pairs_of(interactions, [*columns])]
    widths = [[len(c.labels) if isinstance(c, Factor) else 0 for c in pair[2:]] for pair in pairs]
    count = len(found) + sum(max(a + b, 1) for a, b in widths if not (a and b))
    if count > MOST_NUMERIC_TERMS:
        raise InputError(
            f"that makes {count:,} terms to balance; the limit is {MOST_NUMERIC_TERMS:,}"
        )
    for a, b, first, second in pairs:
        slack = max(allowed[a], allowed[b])
        if isinstance(second, Factor) and not isinstance(first, Factor):
            a, b, first, second = b, a, second, first
        if isinstance(second, Factor):
            both = whole.levels(Pair(a, b), crossed([cast(Factor, first), second]))
            found.append(Term(f"{a}:{b}", both, slack))
        elif isinstance(first, Factor):
            about = centred(b)
            for at, label in enumerate(first.labels):
                found.append(Term(f"{a}={joined(label)}*{b}", about * (first.codes == at), slack))
        else:
            found.append(Term(f"{a}*{b}", centred(a) * centred(b), slack))
    return found


def _each(given: Any, names: Mapping[Any, Any], role: str, default: float) -> dict[Any, Any]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(names, given)
    _require_among([*given], [*names], role)
    return {name: given.get(name, default) for name in names}


def pairs_of(given: Any, names: Sequence[Hashable]) -> list[tuple[Any, ...]]:
    if isinstance(given, bool | None):
        return [*combinations(names, 2)] if given else []
    listed = [given] if isinstance(given, str) else given
    pairs = [tuple(pair.split(":") if isinstance(pair, str) else pair) for pair in listed]
    for pair in pairs:
        if len(pair) != 2:
            raise InputError(
                f"an interaction is a pair such as ('age', 'race'), not {joined(pair)!r}"
            )
        _require_among(pair, names, "interactions")
    return pairs


def _require_among(given: Sequence[Hashable], names: Sequence[Hashable], role: str) -> None:
    for name in given:
        if name not in names:
            raise InputError(
                f"{name!r} is in `{role}`, but is not a covariate. {text.suggestion(name, names)}"
            )
