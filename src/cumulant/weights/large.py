"""Files, lazy frames and Dask collections as the table of `reweight` or `balance`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cumulant.constraints import Constraint, E
from cumulant.errors import InputError
from cumulant.inputs.labels import plain
from cumulant.inputs.table import Table
from cumulant.shards import sources
from cumulant.shards.base import Shards
from cumulant.shards.kinds import is_dask
from cumulant.shards.rowsets import Rowset
from cumulant.shards.sources import Columns
from cumulant.views import Ranking
from cumulant.weights.measures import arrays_in
from cumulant.weights.requests import Asking, is_long
from cumulant.weights.rows import Rows
from cumulant.weights.screening import Balancing

_FOR_EACH_ROW = "base_weights", "by", "same_weight_within", "clusters"


class Slot(NamedTuple):
    """Stands for the array at this place among those of a shard."""

    place: int


@dataclass(frozen=True, eq=False)
class Source[A: (Asking, Balancing)]:
    """A large `table`, and what is asked of it, with a slot for each of the `arrays` beside it."""

    table: Any
    asking: A
    arrays: dict[str, Any]

    @classmethod
    def of(cls, table: Any, asking: A) -> Source[A]:
        arrays: dict[str, Any] = {}

        def slotted(role: str, given: Any) -> Any:
            if not _is_array(given):
                return given
            arrays[role if role not in arrays else f"{role} ({len(arrays)})"] = given
            return Slot(len(arrays) - 1)

        def constraint(given: Any) -> Any:
            if not isinstance(given, Constraint) or not _is_array((own := given.measure).feature):
                return given
            slot = slotted(f"the feature of {own}", own.feature)
            return replace(given, measure=type(own)(slot, own.name))

        roles = [role for role in _FOR_EACH_ROW if role in asking._fields]
        changes = {role: slotted(role, getattr(asking, role)) for role in roles}
        if isinstance(getattr(asking, "constraints", None), list):
            changes["constraints"] = [*map(constraint, asking.constraints)]
        return cls(table, asking._replace(**changes), arrays)

    def shards(self, *more: Any) -> Shards[Rowset]:
        """The columns that are needed, and those that `more` arguments name."""
        if self.table is None:
            first = next(filter(is_dask, self.arrays.values()))
            return sources.shards_of(first, Columns(), self.arrays).map(_without_table)
        asking: Any = self.asking
        given = [getattr(asking, role, None) for role in _FOR_EACH_ROW]
        if isinstance(asking, Balancing):
            needed = named([asking.treatment, asking.covariates, asking.outcomes, given, more])
        else:
            needed = _with_margins(
                named([asking.constraints, given, more]), asking.margins, asking.by
            )
        return sources.shards_of(self.table, needed, self.arrays)

    def opened(self) -> Rowset | Shards[Rowset]:
        return sources.settled(self.shards())


def filled[A: (Asking, Balancing)](asking: A, rowset: Rowset) -> tuple[A, Rows]:
    """The arguments for one shard, and its rows."""

    def own(given: Any) -> Any:
        if isinstance(given, Constraint) and isinstance(slot := given.measure.feature, Slot):
            return replace(given, measure=type(given.measure)(own(slot), given.measure.name))
        return rowset.arrays[given.place] if isinstance(given, Slot) else given

    changes = {role: own(getattr(asking, role)) for role in _FOR_EACH_ROW if role in asking._fields}
    if isinstance(getattr(asking, "constraints", None), list):
        changes["constraints"] = [*map(own, asking.constraints)]
    table = None if rowset.table is None else Table(rowset.table)
    return asking._replace(**changes), Rows(table, rowset.rows, partial=True)


def named(arguments: Iterable[Any], rows: int = -1) -> Columns:
    """The columns that the `arguments` name. A function of the table may use any."""
    found = [*_features(arguments, rows)]
    names = [one for one in found if isinstance(one, str)]
    return Columns(names, everything=any(map(callable, found)))


def require_names(arguments: Iterable[Any], rows: int = -1) -> None:
    """Raise for any argument that has a value for each of so many `rows`."""
    if any(map(_is_array, _features(arguments, rows))):
        raise InputError("for rows that are not in memory, name a column in place of each array")


def reference(table: Any, margins: Any, constraints: Any, by: Any, weights: Any) -> Any:
    """The columns of a reference sample that its figures come from."""
    return sources.in_memory(table, named([margins, constraints, by, weights]), "a reference")


def read_again(rows: Rows, file: Any, arguments: Iterable[Any]) -> Rows:
    """The same rows, with the columns of the `file` that the `arguments` name."""
    columns, have = named(arguments, rows.length), rows.table("a column").names
    if not columns.everything and all(name in have for name in columns.required):
        return rows
    table = Table(sources.in_memory(file, columns._replace(optional=have), "this estimate"))
    if table.rows != rows.length:
        raise InputError(f"the table had {rows.length:,} rows, but now has {table.rows:,}")
    return Rows(table, rows.length, rows.index)


def _is_array(given: Any) -> bool:
    if isinstance(given, list | tuple) and not isinstance(given, Slot):
        return len(given) > 8 or not all(isinstance(one, str | E) for one in given)
    return (
        np.ndim(given) > 0
        if isinstance(given, np.ndarray)
        else hasattr(given, "shape") and bool(given.shape)
    )


def _features(arguments: Iterable[Any], rows: int = -1) -> Iterator[Any]:
    """The names, functions and arrays in them. A list as long as the `rows` is an array."""
    for given in arguments:
        if isinstance(given, Mapping):
            yield from _features(given.values())
        elif isinstance(given, list | tuple):
            yield from [given] if len(given) == rows and _is_array(given) else _features(given)
        elif isinstance(given, Ranking):
            yield from _features(given.pairs)
        elif hasattr(given, "measure") or hasattr(given, "statistic") or isinstance(given, E):
            yield from arrays_in([given], None)[1:]
        else:
            yield given


def _with_margins(columns: Columns, margins: Any, by: Any) -> Columns:
    if margins is not None and is_long(margins):
        table = Table(margins)
        keys = [
            key
            for name in table.names
            if plain(name) == "variable"
            for key in table.codes(name).labels
        ]
    elif isinstance(margins, Mapping):
        keys = [*margins]
        if by is not None:  # the keys may be groups, each with its margins
            inner = [key for own in margins.values() if isinstance(own, Mapping) for key in own]
            return columns._replace(optional=[*keys, *inner])
    else:
        keys = [*named([margins]).required]
    return columns._replace(required=[*columns.required, *keys])


def _without_table(rowset: Rowset) -> Rowset:
    return Rowset(None, rowset.arrays)
