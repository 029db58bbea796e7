"""Functions of a cell, which users give as priors, structural zeros and features."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any
lazy import inspect

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.constraints import Constraint, E, P
from cumulant.engine.tables.triangulation import MOST_AXES, MOST_CELLS
from cumulant.errors import InputError
from cumulant.features.coded import combine
from cumulant.generative.counts import Counts
from cumulant.generative.model import require_room
from cumulant.generative.reading import as_table, is_array
from cumulant.generative.variables import Variables
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.tables import Scope, Subtable, axes_outside


def arguments(function: Any) -> list[Hashable] | None:
    """The variables that a function names, or None if it takes them all or is no function."""
    if not callable(function):
        return None
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        parameters = inspect.signature(lambda *cell: None).parameters.values()
    if any(one.kind is one.VAR_KEYWORD for one in parameters):
        return None
    if any(one.kind in (one.VAR_POSITIONAL, one.POSITIONAL_ONLY) for one in parameters):
        raise InputError(
            f"{getattr(function, '__name__', 'a function')} must name the variables that it takes, "
            "as in `lambda origin, destination: origin == destination`"
        )
    return [one.name for one in parameters if one.default is one.empty]


class Functions:
    """Tabulates functions over the `variables`. A column is one of `table`, which has `counts`."""

    def __init__(self, variables: Variables, table: Table | None, counts: Counts | None) -> None:
        self.variables, self.table, self.counts = variables, table, counts

    def tabulate(self, function: Any, name: str, absent: float = math.nan) -> Subtable:
        """A callable, an array, a column's name or a long table. Cells it lacks are `absent`."""
        variables = self.variables
        if callable(function):
            return self._called(function, name)
        if is_array(function):
            values = numbers.as_floats(function, name)
            if values.shape != tuple(variables.sizes):
                raise InputError(
                    f"{name} must have the table's shape, {tuple(variables.sizes)}, but has shape "
                    f"{values.shape}"
                )
            return Subtable(variables.everything, np.array(values, order="C"))
        if not isinstance(function, Hashable):
            return self._from_own_table(function, name, absent)
        if self.table is None or self.counts is None or self.counts.codes is None:
            raise InputError(
                f"{name} is the column {function!r}, but there is no table that has columns"
            )
        column = self.table.values(function).astype(np.float64)
        return self._by_cell(variables.everything, self.counts.codes, column, name, absent)

    def _shape(self, scope: Scope, name: str) -> list[int]:
        shape = [self.variables.sizes[variable] for variable in scope]
        if math.prod(shape) > MOST_CELLS or len(shape) > MOST_AXES:
            raise InputError(
                f"{name} depends on {len(shape):,} variables, whose table has more cells than the "
                f"limit of {MOST_CELLS:,}. Give it as a function of a few variables"
            )
        return shape

    def _called(self, function: Any, name: str) -> Subtable:
        variables, names = self.variables, arguments(function)
        try:
            scope = (
                variables.everything if names is None else (*sorted(variables.positions(names)),)
            )
        except InputError as error:
            raise InputError(
                f"the arguments of {name} must be named after variables, but {error}"
            ) from None
        shape = self._shape(scope, name)
        grid = {
            str(variables.names[v]): Subtable((v,), _labels(variables.levels[v])).on(scope)
            for v in scope
        }
        with np.errstate(all="ignore"):
            try:
                values = function(**grid)
            except (TypeError, ValueError) as error:
                error.add_note(
                    f"cumulant calls {name} once, with an array of levels for each variable."
                )
                raise
        values = numbers.as_floats(values, name)
        if values.ndim not in (0, len(shape)) or any(
            a not in (1, b) for a, b in zip(values.shape, shape, strict=False)
        ):
            raise InputError(
                f"{name} must give one number for each cell, but gave shape {values.shape}"
            )
        return Subtable(scope, np.array(np.broadcast_to(values, shape), order="C"))

    def _from_own_table(self, data: Any, name: str, absent: float) -> Subtable:
        table, _ = as_table(data, None)
        spare = [column for column in table.names if column not in self.variables]
        scope = tuple(
            sorted(self.variables.position(one) for one in table.names if one not in spare)
        )
        if len(spare) != 1 or not scope:
            raise InputError(
                f"the table of {name} must have columns for some variables and one column of "
                f"numbers, but has {text.listing([*map(repr, table.names)])}"
            )
        codes = [self.variables.read(table, variable) for variable in scope]
        return self._by_cell(scope, codes, table.values(spare[0]).astype(np.float64), name, absent)

    def _by_cell(
        self, scope: Scope, codes: Sequence[Integers], column: Floats, name: str, absent: float
    ) -> Subtable:
        shape = self._shape(scope, name)
        cells, values = combine(codes, shape), np.full(math.prod(shape), absent)
        values[cells] = column
        both_missing = np.isnan(column) & np.isnan(values[cells])
        if len(rows := np.flatnonzero((values[cells] != column) & ~both_missing)):
            cell = self.variables.cell(scope, [own[rows[0]] for own in codes])
            raise InputError(
                f"{name} must have one value for each cell, but has both "
                f"{text.number(column[rows[0]])} and {text.number(values[cells[rows[0]]])} for "
                f"{cell}"
            )
        return Subtable(scope, values.reshape(shape))

    def require(self, part: Subtable, valid: Mask, name: str, rule: str) -> None:
        """Raise at the first cell of `part` that is not `valid`."""
        if not valid.all():
            codes = np.unravel_index(valid.argmin(), valid.shape)
            value = float(part.values[codes])
            found = "missing" if math.isnan(value) else text.number(value)
            cell = self.variables.cell(part.scope, map(int, codes))
            raise InputError(f"{name} must be {rule}, but is {found} for {cell}")

    def log_prior(self, prior: Any) -> Subtable:
        scope, values = part = self.tabulate(prior, "the prior", absent=0.0)
        valid = np.isfinite(values) & (values >= 0)
        self.require(part, valid, "the prior", "finite and not negative")
        with np.errstate(divide="ignore"):
            return Subtable(scope, np.asarray(np.log(values)))

    def seed(self, counts: Counts) -> Subtable:
        """The log of a table that is to be scaled."""
        self._shape(everything := self.variables.everything, "the seed")
        with np.errstate(divide="ignore"):
            return Subtable(everything, np.log(counts.table(everything)))

    def features(
        self, measures: Sequence[Constraint | E], prior: Sequence[Subtable]
    ) -> list[tuple[Constraint | E, Subtable]]:
        """Each of the `measures` with its values, which may be anything where the prior is 0."""
        found = []
        for position, one in enumerate(measures):
            measure = one if isinstance(one, E) else one.measure
            name = f"the feature {measure.label(f'f{position}')}"
            part = self.tabulate(measure.feature, name)
            require_room(len(measures), part.values.size)
            if not (valid := np.isfinite(part.values)).all():
                usual, spared = np.median(part.values[valid]) if valid.any() else 0.0, valid.copy()
                for scope, logs in prior:
                    shared = tuple(v for v in scope if v in part.scope)
                    spared |= (
                        Subtable(shared, logs.max(axes_outside(scope, shared))).on(part.scope)
                        == -np.inf
                    )
                self.require(part, spared, name, "finite")
                part.values[~valid] = 0.0 if isinstance(measure, P) else usual
            found.append((one, part))
        return found

    def allowed(self, zeros: Any) -> list[Subtable]:
        """Masks that are false in the structural `zeros`: patterns, or one function of a cell."""
        if zeros is None:
            return []
        if isinstance(zeros, Mapping):
            zeros = [zeros]
        if not isinstance(zeros, list | tuple) or not all(
            callable(one) or isinstance(one, Mapping) for one in zeros
        ):
            zeros = [zeros]
        masks: dict[Scope, NDArray[Any]] = {}
        for one in zeros:
            if isinstance(one, Mapping):
                chosen = dict(sorted(self.variables.evidence(one, {}).items()))
                shape = self._shape(scope := tuple(chosen), "a structural zero")
                mask = masks.setdefault(scope, np.ones(shape, dtype=np.bool_))
                mask[np.ix_(*map(np.atleast_1d, chosen.values()))] = False
            else:
                scope, values = part = self.tabulate(one, "`zeros`", absent=0.0)
                self.require(part, (values == 0) | (values == 1), "`zeros`", "true or false")
                masks[scope] = masks.get(scope, True) & (values == 0)
        return [Subtable(scope, np.asarray(mask)) for scope, mask in masks.items()]


def _labels(levels: Sequence[Hashable]) -> NDArray[Any]:
    kinds = {type(level) for level in levels}
    plain = kinds <= {int, float} or kinds in ({str}, {bool})
    return np.array(levels) if plain else np.fromiter(levels, dtype=object)
