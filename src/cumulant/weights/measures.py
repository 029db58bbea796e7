"""Constraints with their features worked out on a table, so that any of its rows can be taken."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E, P
from cumulant.errors import BadValue, InputError
from cumulant.inputs.numbers import as_real
from cumulant.numerics.arrays import Floats, Mask
from cumulant.views import Quantile, Ranking, View
from cumulant.weights.rows import Rows
lazy from cumulant.shards.rowsets import taken


class Share(E):
    """The probability of an event, where the feature may be scaled or missing."""

    form = P.form


def listed(constraints: object) -> list[Any]:
    one = isinstance(constraints, str) or not isinstance(constraints, Iterable)
    return [constraints] if one else list(constraints)  # type: ignore[call-overload]


def each_outcome(what: Any) -> list[Any]:
    """A list holds several outcomes, unless it holds the values of one."""
    several = isinstance(what, list | tuple) and all(isinstance(one, str | E) for one in what)
    return [*what] if several else [what]


def arrays_in(constraints: Sequence[Any], weights: Any) -> list[Any]:
    """The `weights` and the features, any of which may be something else."""
    owners = [getattr(c, "measure", getattr(c, "statistic", c)) for c in constraints]
    measures = [m for owner in owners for m in getattr(owner, "measures", [owner])]
    return [weights, *(getattr(measure, "feature", None) for measure in measures)]


def rows_without_table(constraints: Sequence[Any], weights: Any) -> Rows:
    """As many rows as the first array among the `weights` and the features has."""
    for given in arrays_in(constraints, weights):
        if shape := getattr(
            given, "shape", (len(given),) if isinstance(given, list | tuple) else ()
        ):
            if not shape[0]:
                raise InputError("the arrays have no rows")
            return Rows(None, int(shape[0]))
    raise InputError("without a table, give the features or the base weights as arrays")


def evaluated(measure: E, rows: Rows, default: str = "f") -> E:
    """`measure` with an array over the whole table as its feature. Missing values are NaN."""
    label, values = measure.label(default), measure.feature
    subject = measure.form.format(label)
    if isinstance(values, str):
        values = rows.table(subject).values(values)
    elif callable(values):
        values = values(rows.table(subject).native)
    name = measure.name or label
    if measure.name is None and hasattr(values, "columns"):
        name = [*map(str, getattr(values, "column_names", values.columns))]
    sparse = sys.modules.get("scipy.sparse")
    array: Any = values
    is_sparse = sparse is not None and sparse.issparse(values)
    array = array.tocsr() if is_sparse else as_real(values, f"the feature of {subject}")
    if array.shape[:1] != (rows.length,):
        raise InputError(
            f"the feature of {subject} must have a value or a row for each of the "
            f"{rows.length:,} rows, but has shape {array.shape}"
        )
    if rows.partial and callable(measure.feature):
        _require_rowwise(measure.feature, rows, array, subject)
    return type(measure)(array, name)


def _require_rowwise(function: Any, rows: Rows, values: Any, subject: str) -> None:
    """A function sees one shard at a time, so its first rows must not depend on the others."""
    some = slice(min(rows.length // 2 + 1, 100))
    alone, among = (
        1.0 * (own.toarray() if hasattr(own, "toarray") else as_real(own, subject))
        for own in (function(taken(rows.table(subject).native, some)), values[some])
    )
    noise = 1e-6 * abs(among).max(where=np.isfinite(among), initial=0)
    if alone.shape != among.shape or not np.allclose(alone, among, 0, noise, equal_nan=True):
        raise InputError(
            f"the function of {subject} gives a row a value that depends on other rows, but this "
            "table is read in pieces. Work out any mean or rank first, or make the result a column"
        )


def vector(measure: E, rows: Rows) -> Floats:
    """The values of a feature with one column, over the whole table."""
    values = evaluated(measure, rows).feature
    if not isinstance(values, np.ndarray) or values.ndim != 1:
        raise InputError(f"the feature of {measure} must have one number for each row")
    return values.astype(np.float64, copy=False)


def expectations(constraints: Sequence[Any], rows: Rows) -> list[Constraint]:
    """The `constraints` as limits on expectations of `evaluated` features."""
    found: list[Constraint] = []
    for position, given in enumerate(constraints):
        match given:
            case Constraint(measure=measure):
                found.append(replace(given, measure=evaluated(measure, rows, f"f{position}")))
            case View(statistic=Quantile() as quantile):
                found += _quantile(quantile, given, rows)
            case Ranking():
                for above, below in given.pairs:
                    name = f"{above.label('f')} - {below.label('f')}"
                    found.append(E(vector(above, rows) - vector(below, rows), name) >= 0)
            case View():
                raise InputError(f"{given.statistic} is a view for `cm.pool`")
            case E():
                raise InputError(f"{given} has no target: write `== value` after it")
            case _:
                raise InputError(
                    f"the constraint at index {position} is {given!r:.60}; "
                    "write one as `cm.E(feature) == target`"
                )
    return found


def _quantile(quantile: Quantile, view: View, rows: Rows) -> Iterator[Constraint]:
    values, label = vector(quantile.measures[0], rows), quantile.measures[0].label("f")

    def share(event: Mask, sign: str, limit: float) -> E:
        name = f"{label} {sign} {text.number(limit, 12)}"
        return Share(np.where(np.isnan(values), np.nan, event), name)

    if view.lower == view.upper:
        yield share(values <= view.upper, "<=", view.upper) == quantile.q
        return
    if view.upper < np.inf:
        yield share(values <= view.upper, "<=", view.upper) >= quantile.q
    if view.lower > -np.inf:
        yield share(values < view.lower, "<", view.lower) <= quantile.q


def blanks(constraint: Constraint, rows: Rows) -> Mask | None:
    """Which rows lack the value of a feature with one column; None if none does."""
    values: Any = constraint.measure.feature
    if not isinstance(values, np.ndarray) or values.ndim != 1 or values.dtype.kind != "f":
        return None
    values = rows.pick(values)
    if np.isfinite(values).all():
        return None
    if (infinite := np.isinf(values)).any():
        raise BadValue(
            name_of(constraint, rows), "finite", "infinite", (rows.row(infinite.argmax()),)
        )
    return np.asarray(np.isnan(values))


def name_of(constraint: Constraint, rows: Rows) -> str:
    label = constraint.measure.label("f")
    known = rows.source is not None and label in rows.source.names
    return f"column {label!r}" if known else f"the feature of {constraint.measure}"


def on_rows(constraint: Constraint, rows: Rows) -> Constraint:
    if rows.index is None:
        return constraint
    measure: Any = constraint.measure
    return replace(constraint, measure=type(measure)(measure.feature[rows.index], measure.name))


def among_answers(constraint: Constraint, blank: Mask, share: float) -> list[Constraint]:
    """Constraints that leave the `blank` rows their `share`, and hold among the others."""
    measure: Any = constraint.measure
    scaled = np.where(blank, 0, measure.feature / (1 - share))
    kind = Share if isinstance(measure, P) else type(measure)
    return [
        replace(constraint, measure=kind(scaled, measure.name)),
        P(blank, f"{measure.label('f')} is missing") == share,
    ]
