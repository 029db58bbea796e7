"""What is known of some variables, applied to the factors of a distribution."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.generative.counts import look_up
from cumulant.generative.variables import Variables, several
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.tables import Subtable


def given(
    variables: Variables, parts: Sequence[Subtable], chosen: Mapping[int, int | Mask]
) -> tuple[Variables, list[Subtable], list[Subtable]]:
    """The variables that are not fixed, the `parts` on them, and log-masks for those narrowed."""
    fixed = {variable: code for variable, code in chosen.items() if isinstance(code, int)}
    kept = {v: new for new, v in enumerate(v for v in variables.everything if v not in fixed)}
    sliced = [
        Subtable(
            tuple(kept[v] for v in scope if v in kept),
            np.asarray(values[tuple(fixed.get(v, slice(None)) for v in scope)]),
        )
        for scope, values in parts
    ]
    narrowed = ((v, mask) for v, mask in chosen.items() if v in kept)
    masks = [Subtable((kept[v],), np.where(mask, 0.0, -np.inf)) for v, mask in narrowed]
    return variables.select([*kept]), sliced, masks


def rows_of(
    variables: Variables, rows: Any, without: int | None = None
) -> tuple[list[int], list[Integers]]:
    """The variables that `rows` has columns for, and their codes."""
    if isinstance(rows, Mapping):
        rows = {
            name: own if hasattr(own, "shape") and own.shape else several(own)
            for name, own in rows.items()
        }
    table = Table(rows)
    columns = set(table.names)
    present = [v for v, name in enumerate(variables.names) if name in columns and v != without]
    # A column that is nearly a variable's name would be summed out without a word.
    absent = {str(name).strip().casefold(): name for name in variables.names if name not in columns}
    for column in table.names:
        if column not in variables and (name := absent.get(str(column).strip().casefold())):
            raise InputError(
                f"the rows have a column {column!r}, but the variable is spelled {name!r}"
            )
    if not present:
        names = [repr(name) for v, name in enumerate(variables.names) if v != without]
        raise InputError(f"the rows have none of the columns {text.listing(names)}")
    return present, [variables.read(table, variable) for variable in present]


def posterior(logs: Sequence[Subtable], variable: int, others: Sequence[Integers]) -> Floats:
    """P(`variable` | the codes of all `others`), under the exponential of the sum of `logs`."""
    codes = [*others[:variable], others[0], *others[variable:]]
    scores = np.zeros((len(others[0]), 1))
    for scope, values in logs:
        rest = tuple(v for v in scope if v != variable)
        own = (
            np.moveaxis(values, scope.index(variable), -1)
            if variable in scope
            else values[..., None]
        )
        scores = scores + look_up(Subtable(rest, own), codes)
    peaks = scores.max(axis=1, keepdims=True)
    if (peaks == -np.inf).any():
        raise InputError(
            f"the row at index {int(peaks.argmin())} has probability 0 under the model, so nothing "
            "can be predicted from it. A fit with `smoothing` gives every row some probability"
        )
    scores = np.exp(scores - peaks)
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))
