"""Edges of events that cross a product at a slant, where no cut of an axis can follow them.

On each line along one axis, a panel that holds such an edge has its nodes shared out between the
two sides. Sums over whole lines are then smooth in the other coordinates.
"""

from collections.abc import Callable

import numpy as np

from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.quadrature import rules
from cumulant.quadrature.axis import SIGN, Axis, Nodes


class Lines:
    """Views of a grid as lines × panels × nodes along the `axis` at `position`."""

    def __init__(self, axis: Axis, position: int, points: Floats, shape: list[int]) -> None:
        self.axis, self.position, self.points = axis, position, points
        index = np.moveaxis(np.arange(points.shape[1]).reshape(shape), position, -1)
        self.index = index.reshape(-1, len(axis), shape[position] // len(axis))

    def at(self, line: Integers, panel: Integers, u: Floats) -> Floats:
        """The points with a row of own coordinates `u` in each `panel` of each `line`."""
        points = self.points[:, self.index[line, 0, 0]].repeat(u.shape[1], axis=1)
        points[self.position] = self.axis.only(panel).position(u).ravel()
        return points


def events(values: Floats) -> Mask:
    """Which functions are events. The first is the log prior, which is one if it is ever −inf."""
    rows = np.ones(len(values), np.bool_)
    for part in values[:, :: values.shape[1] // 16 + 1], values:  # most fail on a few points
        rows[rows] = ((part[rows] == 0) | (part[rows] == 1)).all(axis=1)
    rows[0] = values[0].min() == -np.inf
    return rows


def follow_edges(
    functions: Callable[[Floats], Floats],
    lines: Lines,
    nodes: Nodes,
    values: Floats,
    log_weight: Floats,
    remote: Mask,
) -> bool:
    """Change the `values` and `log_weight` of a grid, and say whether any edge slants."""
    rows, u = events(values), nodes.u

    def sides(found: Floats) -> Mask:
        return np.vstack([found[:1] == -np.inf, found[1:][rows[1:]] == 1])

    def sides_at(line: Integers, panel: Integers, at: Floats) -> Mask:
        return sides(functions(lines.at(line, panel, at))).reshape(-1, *at.shape)

    # An edge may lie between a panel's end and its first node.
    ends = lines.axis.nodes(rules.Rule(np.array([0.0, 1.0]), np.ones(2) / 2)).u
    line, panel = np.indices(lines.index.shape[:2]).reshape(2, -1)
    outer = sides_at(line, panel, ends[panel])
    inner = sides(values)[:, lines.index[line, panel]]
    changes = np.diff(np.concat([outer[..., :1], inner, outer[..., 1:]], axis=-1)).any(axis=0)
    single = (changes.sum(axis=1) == 1) & ~remote[lines.index[line, panel, 0]]
    if single.sum() < 5:
        return False
    line, panel, first = line[single], panel[single], outer[:, single, :1]
    places = np.hstack([ends[:, :1], u, ends[:, 1:]])[panel]
    step = changes[single].argmax(axis=1)[:, None]
    low, high = (np.take_along_axis(places, step + k, axis=1) for k in (0, 1))
    for _ in range(48):
        middle = (low + high) / 2
        before = (sides_at(line, panel, middle) == first).all(axis=0)
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    if len(np.unique(high)) <= len(np.unique(panel)):
        return False

    start, stop, _, sign = lines.axis.panels[: SIGN + 1, panel, None]
    left, right = rules.gauss(u.shape[1] // 2), rules.gauss((u.shape[1] + 1) // 2)
    moved = np.hstack([start + (high - start) * left.nodes, high + (stop - high) * right.nodes])
    weights = np.hstack([abs(high - start) * left.weights, abs(stop - high) * right.weights])
    index = lines.index[line, panel]
    values[:, index.ravel()] = functions(lines.at(line, panel, moved))
    log_weight[index] += np.log(weights) + abs(sign) * moved - nodes.log_weight[panel]
    return True
