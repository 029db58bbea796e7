"""Margins that come as figures, with no rows behind them."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cumulant import text
from cumulant.engine.tables.scaling import scale
from cumulant.engine.tables.triangulation import MOST_CELLS, maximal, one_table
from cumulant.errors import Infeasible, InputError
from cumulant.generative.reading import Levels, is_array
from cumulant.generative.variables import Variables
from cumulant.inputs import numbers
from cumulant.inputs.labels import match
from cumulant.numerics.arrays import Floats
from cumulant.numerics.tables import Scope, Subtable, sum_to
from cumulant.weights import population
from cumulant.weights.population import Margin
from cumulant.weights.rows import joined
lazy from cumulant.weights.requests import from_long, is_long


class Figures(NamedTuple):
    """A `margin` of the variables `names`, with the label of each figure in each of them."""

    names: tuple[Hashable, ...]
    margin: Margin
    labels: Sequence[Sequence[Hashable]] | None
    shape: tuple[int, ...] = ()


def has_figures(margins: Any) -> bool:
    return isinstance(margins, Mapping) or hasattr(margins, "columns")


def read_figures(margins: Any, columns: Collection[Hashable]) -> list[Figures]:
    """Each margin, from a mapping or a long table. `a:b` crosses two, unless it is in `columns`."""
    if is_long(margins):
        margins, totals = from_long(margins, None)
        if totals:
            raise InputError(f"each row of the margins needs a level, but {totals[0]} has none")
    if not margins:
        raise InputError("`margins` is empty")
    return [_figures(key, figures, columns) for key, figures in margins.items()]


def _figures(key: Any, figures: Any, columns: Collection[Hashable]) -> Figures:
    names = key if isinstance(key, tuple) else (key,)
    if isinstance(key, str) and key not in columns:
        names = tuple(part.strip() for part in key.split(":"))
    if is_array(figures):
        array = numbers.weights_of(
            numbers.as_floats(figures, joined(key)), f"the margin of {joined(key)}"
        )
        if array.ndim != len(names):
            raise InputError(
                f"the margin of {joined(key)} must have an axis for each variable, but has shape "
                f"{array.shape}"
            )
        return Figures(names, population.checked(key, [], array.ravel(), False), None, array.shape)
    margin = population.read_margin(key, figures)
    if len(names) == 1:
        return Figures(names, margin, [margin.levels])
    cells = [
        level if isinstance(level, tuple) else str(level).split(":") for level in margin.levels
    ]
    for level, cell in zip(margin.levels, cells, strict=True):
        if len(cell) != len(names):
            raise InputError(
                f"the level {level!r} of {margin.name} must have {len(names)} parts, in a tuple or "
                "joined by ':'"
            )
    return Figures(names, margin, [*zip(*cells, strict=True)])


def levels_of(figures: Sequence[Figures], stated: Levels) -> Levels:
    """The levels of each variable, as `stated` or else in the order in which they first appear."""
    levels = dict(stated)
    for one in sorted(figures, key=lambda one: one.labels is None):
        for axis, name in enumerate(one.names):
            if name not in levels:
                own = range(one.shape[axis]) if one.labels is None else one.labels[axis]
                levels[name] = [*dict.fromkeys(own)]
    return levels


def seed_levels(figures: Sequence[Figures], stated: Levels) -> Levels:
    """The levels for a seed in a data frame, whose own order says nothing of an array's."""
    labelled = levels_of([one for one in figures if one.labels is not None], stated)
    for one in figures:
        if unnamed := [name for name in one.names if name not in labelled]:
            raise InputError(
                f"the margin of {one.margin.name} is an array, so give the order of the levels of "
                f"{unnamed[0]} in `levels`, or map each level to its figure"
            )
    return labelled


class Published(NamedTuple):
    """`margins` are shares that agree wherever they overlap. `total` is None if none was given."""

    margins: list[Subtable]
    total: float | None
    notes: list[str]


def reconcile(figures: Sequence[Figures], variables: Variables, stated: float | None) -> Published:
    """The figures as tables. Disagreements that rounding explains go the way of the earlier one."""
    margins = [one.margin for one in figures]
    total = population.population_size(margins, stated)
    notes = population.rescaling_notes(margins, total or 1.0)
    tables = [_tabulated(one, variables) for one in figures]
    holders: dict[int, list[int]] = defaultdict(list)
    for number, table in enumerate(tables):
        earlier = sorted({other for variable in table.scope for other in holders[variable]})
        overlaps: dict[Scope, int] = {}
        for other in earlier:
            overlaps.setdefault(tuple(v for v in table.scope if v in tables[other].scope), other)
        wanted, moved = [], []
        for scope in maximal(overlaps):
            pair = [overlaps[scope], number]
            theirs, ours = (sum_to(tables[at].values, tables[at].scope, scope) for at in pair)
            wanted.append(Subtable(tuple(map(table.scope.index, scope)), theirs))
            if (abs(theirs - ours) > 1e-13 * theirs).any():
                _require_close([margins[at] for at in pair], theirs, ours, scope, variables)
                moved.append((scope, abs(theirs - ours).max() > 1e-9, margins[pair[0]].name))
        if moved:
            scale(one_table(table.values.shape), [table.values], wanted)
            notes += [
                f"The targets of {margins[number].name} were scaled to agree on "
                f"{variables.name(scope)} with those of {other}, from which rounding parts them."
                for scope, visible, other in moved
                if visible
            ]
        for variable in table.scope:
            holders[variable].append(number)
    by_scope = {table.scope: table for table in reversed(tables)}
    return Published([by_scope[s] for s in maximal(t.scope for t in tables)], total, notes)


def _tabulated(figures: Figures, variables: Variables) -> Subtable:
    positions, margin = variables.positions(figures.names), figures.margin
    shape = tuple(variables.sizes[variable] for variable in positions)
    if math.prod(shape) > MOST_CELLS:
        raise InputError(
            f"the margin of {margin.name} has more cells than the limit of {MOST_CELLS:,}"
        )
    if figures.labels is None:
        if figures.shape != shape:
            raise InputError(
                f"the margin of {margin.name} has shape {figures.shape}, but its levels call for "
                f"{shape}"
            )
        table = margin.figures.reshape(shape)
    else:
        codes = [
            _codes(labels, v, variables, margin)
            for labels, v in zip(figures.labels, positions, strict=True)
        ]
        cells = np.ravel_multi_index(codes, shape)
        if (repeats := np.bincount(cells)[cells] > 1).any():
            level = margin.levels[int(repeats.argmax())]
            raise InputError(
                f"the margin of {margin.name} lists the level {level!r} more than once"
            )
        table = np.bincount(cells, margin.figures, math.prod(shape)).reshape(shape)
    shares = np.ascontiguousarray(table.transpose(np.argsort(positions))) / margin.total
    return Subtable(tuple(sorted(positions)), shares)


def _codes(
    labels: Sequence[Hashable], variable: int, variables: Variables, margin: Margin
) -> list[int]:
    """A cell that a margin leaves out is 0, but a whole level that it leaves out is a slip."""
    name, levels = variables.names[variable], variables.levels[variable]
    codes = match(labels, levels, f"the margin of {margin.name}")
    if -1 in codes:
        label = labels[codes.index(-1)]
        raise InputError(
            f"the margin of {margin.name} has the level {label!r} of {name}, which is not among "
            f"those given before. {text.suggestion(label, levels)}"
        )
    if lacking := set(range(len(levels))).difference(codes):
        raise InputError(
            f"the margin of {margin.name} has no target for the level {levels[min(lacking)]!r} of "
            f"{name}. Give it one, or 0 to leave it empty"
        )
    return codes


def _require_close(
    margins: Sequence[Margin], theirs: Floats, ours: Floats, scope: Scope, variables: Variables
) -> None:
    """Raise unless rounding explains how two margins differ on the variables that they share."""
    allowed = 1e-6 * theirs
    for margin in margins:
        summed = len(margin.figures) / theirs.size
        most = population.MOST_SHARE_ERROR if margin.whole else population.MOST_COUNT_ERROR
        rounding = population.last_digit(margin.figures) / 2 / margin.total
        allowed += np.minimum(rounding * (summed + len(margin.figures) * theirs), most)
    excess = np.where((theirs == 0) == (ours == 0), abs(theirs - ours) - allowed, np.inf)
    if excess.max() > 0:
        worst = np.unravel_index(excess.argmax(), excess.shape)
        size = next((margin.total for margin in margins if not margin.whole), 1.0)
        first, second = (text.number(shares[worst] * size, 12) for shares in (theirs, ours))
        raise Infeasible(
            f"the margins of {margins[0].name} and of {margins[1].name} disagree: for "
            f"{variables.cell(scope, map(int, worst))} they add up to {first} and to {second}.",
            [margin.name for margin in margins],
        )
