"""Rows, a table of counts or an array, as variables and their counts."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cumulant.errors import InputError
from cumulant.generative.counts import Counts
from cumulant.generative.variables import Variables, several
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.rows import in_order

MOST_VARIABLES = 20_000
_USUAL_COUNTS = ("count", "counts", "freq", "frequency", "n")

type Levels = dict[Hashable, list[Hashable]]


def stated_levels(levels: Any) -> Levels:
    """The `levels` argument, checked."""
    if levels is None:
        return {}
    if not isinstance(levels, Mapping):
        raise InputError("`levels` must map each variable's name to the list of its levels")
    found = {
        name: several(own.tolist() if hasattr(own, "tolist") else own)
        for name, own in levels.items()
    }
    for name, own in found.items():
        if not own or len(set(own)) < len(own):
            raise InputError(f"the levels of {name} must be one or more, all different")
    return found


def is_array(data: Any) -> bool:
    return isinstance(data, np.ndarray | list | tuple)


def as_table(data: Any, count: Any) -> tuple[Table, Any]:
    """The data as a long table, and its column of counts. pandas may hold levels in an index."""
    if type(data).__module__.startswith("pandas") and all(n is not None for n in data.index.names):
        if data.ndim == 2 and all(name is not None for name in data.columns.names):  # a crosstab
            _require_no_totals(data)
            data = data.stack(level=[*range(data.columns.nlevels)]).dropna()
        if data.ndim == 1:
            count = "count" if count is None else count
            data = data.rename(count).reset_index()
    return Table(data), count


def _require_no_totals(crosstab: Any) -> None:
    cells, name = crosstab.to_numpy(), crosstab.index[-1] if len(crosstab) > 1 else None
    label = name[0] if isinstance(name, tuple) else name
    named = str(label).strip().casefold() in ("all", "total", "sum")
    if named and cells.dtype.kind in "iuf" and np.allclose(cells[-1], np.nansum(cells[:-1], 0)):
        raise InputError(
            f"the row {label!r} of the table holds the totals of the others, and would count as "
            "a level. Make the table with margins=False"
        )


def from_array(data: Any, levels: Levels, name: str = "the table") -> tuple[Variables, Counts]:
    """An array of counts with an axis for each variable, which `levels` may name in order."""
    array = numbers.as_floats(data, name)
    if not array.ndim or not array.size:
        raise InputError(f"{name} must be an array of counts, but has shape {array.shape}")
    numbers.weights_of(array, name)
    levels = levels or {f"x{axis}": [*range(size)] for axis, size in enumerate(array.shape)}
    variables = Variables([*levels], [*levels.values()])
    if tuple(variables.sizes) != array.shape:
        raise InputError(
            f"{name} has shape {array.shape}, but `levels` describes one of shape "
            f"{tuple(variables.sizes)}"
        )
    return variables, Counts(variables.sizes, None, np.array(array, order="C"))


def from_table(
    table: Table, names: Sequence[Hashable], count: Any, levels: Levels
) -> tuple[Variables, Counts]:
    """The columns `names` of a long table, in which a row counts once or `count` times."""
    if not names:
        raise InputError("the table has no column to use as a variable")
    if len(names) > MOST_VARIABLES:
        raise InputError(
            f"a model can have at most {MOST_VARIABLES:,} variables, not {len(names):,}"
        )
    own, codes = zip(*(_column(table, name, levels.get(name)) for name in names), strict=True)
    variables = Variables([*names], [*own], table.library)
    return variables, Counts(variables.sizes, codes, row_counts(table, count))


def row_counts(table: Table, count: Any, *, partial: bool = False) -> Floats | None:
    """The column that `count` names, or its own values. A `partial` table's may all be 0."""
    if count is None:
        return None
    name = "count"
    if isinstance(count, Hashable) and not isinstance(count, tuple | range):
        name, count = f"column {count!r}", table.values(count)
    values = numbers.vector(count, name, table.rows).copy()
    return values if partial and not values.any() else numbers.weights_of(values, name)


def _column(table: Table, name: Hashable, stated: list[Hashable] | None) -> tuple[Any, Integers]:
    if stated is not None:
        return stated, Variables([name], [stated]).read(table, 0)
    factor = table.factor(name)
    codes, labels = factor if table.declares_levels(name) else in_order(factor)
    return labels, codes.astype(np.min_scalar_type(len(labels)))


def require_count[N: Hashable](spare: Iterable[N], is_numeric: Callable[[N], bool]) -> None:
    """Raise if a `spare` column looks like counts, without which each cell would count once."""
    for name in spare:
        if str(name).strip().casefold() in _USUAL_COUNTS and is_numeric(name):
            raise InputError(
                f"column {name!r} looks like the number of times that each row occurs. If it is, "
                f"give count={name!r}. If it is not, list the columns to use in `variables`"
            )
