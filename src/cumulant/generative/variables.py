"""The variables of a table and their levels, between the user's labels and codes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any, Self

import numpy as np
lazy import polars as pl
lazy import pyarrow as pa

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs.labels import match
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Integers, Mask
from cumulant.numerics.tables import Scope, Subtable
from cumulant.storage.kinds import saved
from cumulant.weights.rows import joined

saved("subtable", "scope", "values")(Subtable)


def several(value: Any) -> list[Any]:
    """The items of a collection, or else the one value."""
    return (
        [*value] if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    )


@saved("joint_variables", "names", "levels", "library")
@dataclass(frozen=True, eq=False)
class Variables:
    """Tables go back to the user in the `library` that the data came in."""

    names: Sequence[Hashable]
    levels: Sequence[Sequence[Hashable]]
    library: str = "polars"

    @cached_property
    def sizes(self) -> list[int]:
        return [len(levels) for levels in self.levels]

    @cached_property
    def everything(self) -> Scope:
        return tuple(range(len(self.names)))

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, Hashable) and name in self._positions

    def position(self, name: Any) -> int:
        """The number of a variable that is given by its name, or by that number."""
        if name in self:
            return self._positions[name]
        numbered = all(isinstance(own, str) for own in self.names)
        if numbered and isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return int(name)
        raise InputError(f"there is no variable {name!r:.60}. {text.suggestion(name, self.names)}")

    def positions(self, names: Any) -> list[int]:
        """The numbers of one variable or of several, which must differ."""
        found = [*map(self.position, [names] if names in self else several(names))]
        if len(set(found)) < len(found):
            repeated = next(self.names[one] for one in found if found.count(one) > 1)
            raise InputError(f"the variable {repeated!r} is named twice in {names!r:.100}")
        return found

    def codes(self, variable: int, labels: Sequence[Hashable]) -> list[int]:
        """The code of each of a variable's `labels`."""
        name, levels = self.names[variable], self.levels[variable]
        codes = match(labels, levels, f"variable {name!r}")
        if -1 in codes:
            label = labels[codes.index(-1)]
            raise InputError(f"{name} has no level {label!r:.60}. {text.suggestion(label, levels)}")
        return codes

    def chosen(self, variable: int, wanted: Any) -> int | Mask:
        """The code of one level, or which levels are in a list, a set or a range."""
        listed = isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes)
        if not listed or (isinstance(wanted, tuple) and wanted in self.levels[variable]):
            return self.codes(variable, [wanted])[0]
        mask = np.zeros(self.sizes[variable], dtype=np.bool_)
        mask[self.codes(variable, [*wanted])] = True
        return mask

    def evidence(self, given: Any, named: Mapping[str, Any]) -> dict[int, int | Mask]:
        """What is `chosen` of each variable in either mapping."""
        if given is not None and not hasattr(given, "items"):
            raise InputError(f"give a level for each variable, as in {self._example()}")
        items = [*({} if given is None else given).items(), *named.items()]
        variables = self.positions([name for name, _ in items])
        return {v: self.chosen(v, wanted) for v, (_, wanted) in zip(variables, items, strict=True)}

    def _example(self) -> str:
        return repr(
            {name: levels[0] for name, levels in zip(self.names[:1], self.levels, strict=False)}
        )

    def read(self, table: Table, variable: int) -> Integers:
        """The code of each row of `table`, whose column must have none but known levels."""
        codes, labels = table.factor(self.names[variable])
        known = np.array(match(labels, self.levels[variable], f"column {self.names[variable]!r}"))
        if known.min() < 0:  # labels without rows do not matter
            present = np.flatnonzero(np.bincount(codes))
            self.codes(variable, [labels[code] for code in present.tolist()])
        return known.astype(np.min_scalar_type(self.sizes[variable])).take(codes)

    def select(self, variables: Sequence[int]) -> Self:
        names = [self.names[variable] for variable in variables]
        return replace(self, names=names, levels=[self.levels[variable] for variable in variables])

    def name(self, scope: Scope) -> str:
        """`a:b`."""
        return joined(tuple(self.names[variable] for variable in scope))

    def pattern(self, scope: Scope, codes: Iterable[int]) -> dict[Hashable, Hashable]:
        return {self.names[v]: self.levels[v][code] for v, code in zip(scope, codes, strict=True)}

    def cell(self, scope: Scope, codes: Iterable[int]) -> str:
        """`a:b=x:y`."""
        return f"{self.name(scope)}={joined(tuple(self.pattern(scope, codes).values()))}"

    def all_cells(self) -> list[Integers]:
        """The codes of every cell, the last variable's varying fastest."""
        kind = np.min_scalar_type(max(self.sizes, default=0))
        return [codes.ravel() for codes in np.indices(self.sizes, dtype=kind)]

    def frame(self, codes: Iterable[Integers], figures: Mapping[str, Any] = frozendict()) -> Any:
        """A data frame with the labels of `codes`, and then columns of `figures`."""
        columns = zip(self.names, self.levels, codes, strict=True)
        more = {self._unused(name): np.ravel(values) for name, values in figures.items()}
        if self.library == "pandas":
            pandas = import_module("pandas")
            labels = {
                name: pandas.Categorical.from_codes(own, levels)
                if isinstance(levels[0], str)
                else pandas.Index(levels).take(own)
                for name, levels, own in columns
            }
            return pandas.DataFrame(labels | more)
        series = {str(name): _series(levels).gather(own) for name, levels, own in columns}
        frame = pl.DataFrame(series | more)
        if self.library == "pyarrow":  # by columns, as the whole would hang in a forked process
            return pa.table({own.name: own.to_arrow() for own in frame})
        return frame

    def columns(self, title: str, figures: Any) -> dict[str, Any]:
        """The labels of every cell, and then its one of the `figures`."""
        cells = zip(self.names, self.levels, self.all_cells(), strict=True)
        labels = {str(name): _series(levels).to_numpy()[own] for name, levels, own in cells}
        return labels | {self._unused(title): np.ravel(figures)}

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}_") if name in self else name


def _series(levels: Sequence[Hashable]) -> pl.Series:
    if len({type(level) for level in levels}) > 1 or isinstance(levels[0], tuple):
        levels = [*map(joined, levels)]
    series = pl.Series([*levels], strict=False)
    return (
        series.cast(pl.Enum(series.unique(maintain_order=True)))
        if series.dtype == pl.String
        else series
    )


class Labelled:
    """A distribution over all combinations of the levels of some variables."""

    _variables: Variables

    @property
    def variables(self) -> list[Hashable]:
        """The names of the variables, in the order of the axes."""
        return [*self._variables.names]

    @property
    def levels(self) -> dict[Hashable, list[Hashable]]:
        """Each variable's levels, in the order of its axis."""
        return {n: [*own] for n, own in zip(self.variables, self._variables.levels, strict=True)}

    @property
    def shape(self) -> tuple[int, ...]:
        """Each variable's number of levels."""
        return tuple(self._variables.sizes)
