"""Functions on the product of some axes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics.arrays import Floats, Integers
from cumulant.quadrature.axis import ANCHOR, ARM, REMOTE, SIGN, Axis, Nodes
from cumulant.quadrature.rules import Rule
from cumulant.quadrature.slants import Lines, events

type Functions = Callable[[Floats], Floats]
"""From points, with a row for each axis, to values with a row for each function."""

MOST_VALUES = 1e8
# The step in u between the last floats of an arm, from which functions are extrapolated.
STEP = np.log(8)


class TooFine(Exception):
    """A mesh would be past a limit. It is `slanted` if it has breaks that no cut can follow."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.slanted = any(axis.slanted for axis in axes)


class Grid(NamedTuple):
    """`values[j]` is function j at every combination of nodes, flattened like `log_weight`.

    Along the `slanted` axis, some lines have moved their nodes to follow a jump or kink.
    """

    nodes: Sequence[Nodes]
    values: Floats
    log_weight: Floats
    slanted: int | None = None

    @property
    def shape(self) -> list[int]:
        return [nodes.x.size for nodes in self.nodes]

    def point(self, index: int) -> Floats:
        places = np.unravel_index(index, self.shape)
        return np.array([n.x.flat[place] for n, place in zip(self.nodes, places, strict=True)])


def crossed(coordinates: Sequence[Floats]) -> Floats:
    """Every combination of the `coordinates`, as points."""
    if len(coordinates) == 1:
        return coordinates[0].reshape(1, -1)
    grids = np.meshgrid(*(x.ravel() for x in coordinates), indexing="ij", copy=False)
    return np.array(grids).reshape(len(grids), -1)


def summed(terms: Sequence[Floats]) -> Floats:
    """The sum of one term for each axis, at every combination."""
    total = terms[0].ravel()
    for term in terms[1:]:
        total = np.add.outer(total, term).ravel()
    return total


def sample(functions: Functions, count: int, axes: Sequence[Axis], rules: Sequence[Rule]) -> Grid:
    """The `count` functions at the nodes of one rule for each axis."""
    nodes = [axis.nodes(rule) for axis, rule in zip(axes, rules, strict=True)]
    if count * np.prod([n.x.size for n in nodes], dtype=np.float64) > MOST_VALUES:
        raise TooFine(axes)
    grid = Grid(nodes, _values(functions, axes, nodes), summed([n.log_weight for n in nodes]))
    for position, axis in enumerate(axes):
        if axis.slanted:
            lines, cells = lines_along(functions, axes, grid, position)
            # In three dimensions the tips of a region are whole curves, which no probe can follow.
            pieces = lines.pieces(cells, events(grid.values), into_tips=len(axes) == 2)
            if len(pieces.cell) > len(cells):
                cells, values, changes = lines.shared_out(pieces, nodes[position])
                index = by_panel(np.arange(len(grid.log_weight)), grid, position)
                index = index.reshape(-1, index.shape[-1])[cells]
                grid.values[:, index] = values
                grid.log_weight[index] += changes
            return grid._replace(slanted=position)
    return grid


def lines_along(
    functions: Functions, axes: Sequence[Axis], grid: Grid, position: int
) -> tuple[Lines, Integers]:
    """The lines of `by_panel`, and those of their cells that are not remote."""
    coordinates = [nodes.x for nodes in grid.nodes]
    pairs = zip(axes, coordinates, strict=True)
    remote = [abs(axis.panels[REMOTE]).repeat(x.shape[1]) for axis, x in pairs]
    coordinates[position], remote[position] = np.zeros(1), np.zeros(1)
    cells = np.flatnonzero(summed([*remote, abs(axes[position].panels[REMOTE])]) == 0)
    return Lines(functions, axes[position], position, crossed(coordinates)), cells


def by_panel[T: np.generic](values: NDArray[T], grid: Grid, position: int) -> NDArray[T]:
    """`values` on a grid, with its last axis as lines × panels × nodes along one axis."""
    lead = values.shape[:-1]
    if len(grid.nodes) > 1:
        values = np.moveaxis(values.reshape(*lead, *grid.shape), len(lead) + position, -1)
    return values.reshape(*lead, -1, *grid.nodes[position].x.shape)


def _values(functions: Functions, axes: Sequence[Axis], nodes: Sequence[Nodes]) -> Floats:
    if not any(axis.panels[REMOTE].any() for axis in axes):
        return functions(crossed([n.x for n in nodes]))
    arms = [_remote_arms(axis, n) for axis, n in zip(axes, nodes, strict=True)]
    coordinates = []
    for n, remote in zip(nodes, arms, strict=True):
        coordinates.append(x := np.concat([n.x.ravel(), *(arm.last for arm in remote)]))
        for arm in remote:
            x[arm.places] = arm.last[0]
    values = functions(crossed(coordinates)).reshape(-1, *map(len, coordinates))
    for position, (n, remote) in enumerate(zip(nodes, arms, strict=True), 1):
        lines = values.swapaxes(position, -1)
        for index, arm in enumerate(remote):
            first = n.x.size + 4 * index
            lines[..., arm.places] = _extrapolated(lines[..., first : first + 4], arm.steps)
        values = lines[..., : n.x.size].swapaxes(position, -1)
    return values.reshape(len(values), -1)


class _Remote(NamedTuple):
    """The nodes at `places` lie so many `steps` beyond the first of the four `last` floats."""

    places: slice
    steps: Floats
    last: Floats


def _remote_arms(axis: Axis, nodes: Nodes) -> list[_Remote]:
    found, order = [], nodes.x.shape[1]
    arms = np.where(axis.panels[REMOTE], axis.panels[ARM], 0)
    for arm in set(arms.tolist()) - {0}:
        first, last = np.flatnonzero(arms == arm)[[0, -1]]
        anchor, sign, end = axis.panels[[ANCHOR, SIGN, REMOTE], first]
        heading = 1 if abs(arm) == 1 else -1
        distance = np.exp(end) if heading > 0 else max(abs(np.spacing(anchor)), np.exp(end) / 2**17)
        steps = (nodes.u[first : last + 1].ravel() - np.log(distance)) * heading / STEP
        floats = anchor + sign * distance * 8.0 ** (-heading * np.arange(4))
        found.append(_Remote(slice(first * order, (last + 1) * order), steps, floats))
    return found


def _extrapolated(last: Floats, steps: Floats) -> Floats:
    """Functions that settle, or go as a quadratic in u, continued. NaN for any others."""
    final = last[..., :1]
    first, second, third = (last[..., k : k + 1] - last[..., k + 1 : k + 2] for k in range(3))
    bend = first - second
    regular = abs(bend - (second - third)) <= 1e-8 * abs(first)
    bend[abs(bend) <= 1e-9 * abs(first)] = 0
    curve = np.where(regular, final + steps * (first + (steps + 1) / 2 * bend), np.nan)
    return np.where((final == last[..., 1:2]) | (abs(first) <= abs(second) / 2), final, curve)
