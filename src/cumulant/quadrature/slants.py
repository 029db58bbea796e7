"""Edges of events that cross a product at a slant, where no cut of an axis can follow them.

On each line along one axis, a panel that holds such an edge has its nodes shared out among the
sides. Sums over whole lines are then smooth in the other coordinates.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.quadrature import rules
from cumulant.quadrature.axis import ANCHOR, SIGN, Axis, Nodes

# Rounds in which the search for edges is carried further into the tip of a region.
MOST_PASSES = 60


def events(values: Floats) -> Mask:
    """Which functions are events. The first is the log prior, which is one if it is ever −inf."""
    rows = np.ones(len(values), np.bool_)
    for part in values[:, :: values.shape[1] // 16 + 1], values:  # most fail on a few points
        rows[rows] = ((part[rows] == 0) | (part[rows] == 1)).all(axis=1)
    rows[0] = values[0].min() == -np.inf
    return rows


class Edges(NamedTuple):
    """Where lines cross edges, in order along each line. `u` is the panel's own coordinate."""

    line: Integers
    panel: Integers
    u: Floats


class Lines:
    """A grid as lines × panels × nodes along the `axis` at `position`."""

    def __init__(
        self,
        functions: Callable[[Floats], Floats],
        axis: Axis,
        position: int,
        points: Floats,
        shape: list[int],
    ) -> None:
        self.functions, self.axis, self.position, self.points = functions, axis, position, points
        index = np.moveaxis(np.arange(points.shape[1]).reshape(shape), position, -1)
        self.index = index.reshape(-1, len(axis), shape[position] // len(axis))

    def follow_edges(self, nodes: Nodes, values: Floats, log_weight: Floats, remote: Mask) -> bool:
        """Change the `values` and `log_weight` of the grid, and say whether any edge slants."""
        edges = self._all_edges(nodes.u, events(values), ~remote[self.index[..., 0]])
        if edges is None or len(np.unique(edges.u)) <= 8:  # cuts of the axis can follow a few
            return False
        keys = edges.line * len(self.axis) + edges.panel
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        for count in set(counts.tolist()) & {1, 2}:  # a panel with more fails its check, and is cut
            first = firsts[counts == count]
            line, panel = edges.line[first], edges.panel[first]
            start, stop, _, sign = self.axis.panels[: SIGN + 1, panel, None]
            cuts = pairwise([start, *(edges.u[first + k, None] for k in range(count)), stop])
            shares = np.array_split(nodes.u[0], count + 1)
            pieces = list(zip(cuts, (rules.gauss(len(share)) for share in shares), strict=True))
            u = np.hstack([a + (b - a) * rule.nodes for (a, b), rule in pieces])
            weights = np.hstack([abs(b - a) * rule.weights for (a, b), rule in pieces])
            index = self.index[line, panel]
            values[:, index.ravel()] = self._values(line, panel, u)
            log_weight[index] += np.log(weights) + abs(sign) * u - nodes.log_weight[panel]
        return True

    def _values(self, line: Integers, panel: Integers, u: Floats) -> Floats:
        """The functions at a row of own coordinates `u` in each `panel` of each `line`."""
        points = self.points[:, self.index[line, 0, 0]].repeat(u.shape[1], axis=1)
        points[self.position] = self.axis.only(panel).position(u).ravel()
        return self.functions(points)

    def _all_edges(self, u: Floats, rows: Mask, known: Mask) -> Edges | None:
        """The edges, or None if some may be hidden between the nodes.

        Near its tip, a region is too narrow for nodes to hit. So the middle of it, on the last line
        that sees it, becomes a probe for all lines. In three dimensions tips are whole curves.
        """
        ends = self.axis.nodes(rules.Rule(np.array([0.0, 1.0]), np.ones(2) / 2)).u
        anchor, sign = self.axis.panels[[ANCHOR, SIGN], :, None]
        low, high = np.sort(ends).T[..., None]
        heading, places, seen = np.sign(np.diff(ends)), np.hstack([ends, u]), -1
        for _ in range(MOST_PASSES):
            edges = self._edges(heading * np.sort(heading * places), rows, known)
            if len(edges.u) == seen or not len(tips := self._tips(edges)):
                return edges
            if len(self.points) > 2 or len(tips) > 16:
                break
            probes = np.where(sign, np.log(np.maximum(sign * (tips - anchor), 1e-300)), tips)
            places, seen = np.hstack([places, np.clip(probes, low, high)]), len(edges.u)
        return None

    def _edges(self, places: Floats, rows: Mask, known: Mask) -> Edges:
        """The edges between a row of `places` in each panel."""

        def sides(line: Integers, panel: Integers, u: Floats) -> Mask:
            values = self._values(line, panel, u)
            found = np.vstack([values[:1] == -np.inf, values[1:][rows[1:]] == 1])
            return found.reshape(-1, *u.shape)

        line, panel = np.nonzero(known)
        found = sides(line, panel, places[panel])
        pair, step = np.nonzero(np.diff(found).any(axis=0))
        line, panel, first = line[pair], panel[pair], found[:, pair, step, None]
        low, high = places[panel, step, None], places[panel, step + 1, None]
        for _ in range(48 if len(pair) else 0):
            middle = (low + high) / 2
            before = (sides(line, panel, middle) == first).all(axis=0)
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        return Edges(line, panel, high[:, 0])

    def _tips(self, edges: Edges) -> Floats:
        """The middle of the closest two edges, on each line that has two more than a neighbour."""
        counts = np.bincount(edges.line, minlength=len(self.index))
        padded = np.pad(counts, 1, "edge")
        x = self.axis.only(edges.panel).position(edges.u[:, None])[:, 0]
        middles = []
        for line in np.flatnonzero(counts >= np.minimum(padded[:-2], padded[2:]) + 2)[:17]:
            own = x[edges.line == line]
            closest = np.diff(own).argmin()
            middles.append(own[closest : closest + 2].mean())
        return np.unique(middles)
