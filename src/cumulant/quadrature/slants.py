"""Jumps and kinks that cross a product at a slant, where no cut of an axis can follow them.

On each line along one axis, a panel that holds such a break has its nodes shared out among the
sides. Sums over whole lines are then smooth in the other coordinates, but for a few corners.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask
from cumulant.quadrature import rules
from cumulant.quadrature.axis import SIGN, Axis, Nodes
from cumulant.quadrature.breaks import located

# Rounds in which the search for edges is carried further into the tip of a region.
MOST_PASSES = 60
# A panel in more pieces keeps its nodes, fails its check, and is cut.
MOST_PIECES = 4
# As a share of a panel: a break this near to the end of a piece is taken to be that end.
NEAR = 1e-6


def events(values: Floats) -> Mask:
    """Which functions are events. The first is the log prior, which is one if it is ever −inf."""
    rows = np.ones(len(values), np.bool_)
    for part in values[:, :: values.shape[1] // 16 + 1], values:  # most fail on a few points
        rows[rows] = ((part[rows] == 0) | (part[rows] == 1)).all(axis=1)
    rows[0] = values[0].min() == -np.inf
    return rows


class Pieces(NamedTuple):
    """Parts of cells, in order, from the share `low` of each cell to the share `high`."""

    cell: Integers
    low: Floats
    high: Floats

    def only(self, chosen: Mask | Integers) -> Pieces:
        return Pieces(self.cell[chosen], self.low[chosen], self.high[chosen])

    def cut(self, cell: Integers, t: Floats) -> Pieces:
        """These pieces, which fill their cells, with more cuts."""
        cell, low = np.append(self.cell, cell), np.append(self.low, t)
        order = np.lexsort((low, cell))
        cell, low = cell[order], low[order]
        return Pieces(cell, low, np.where(np.diff(cell, append=-1), 1, np.roll(low, -1)))


class Lines:
    """Lines along the `axis` at `position`, through some `points`.

    A cell is one panel of one line, numbered line by line, and t is a share of its width.
    """

    def __init__(
        self, functions: Callable[[Floats], Floats], axis: Axis, position: int, points: Floats
    ) -> None:
        self.functions, self.axis, self.position, self.points = functions, axis, position, points

    def slanted(self, cells: Integers, rows: Mask) -> bool:
        """Whether the `cells` break at more places than a few cuts of the axis could follow."""
        pieces = self.pieces(cells, rows, into_tips=False)
        cell, t, _ = pieces.only(pieces.low > 0)
        line, panel = np.divmod(cell, len(self.axis))
        places = np.count_nonzero(np.diff(np.sort(panel + t)) > 1e-3) + 1
        return bool(places > np.bincount(line).max(initial=0) + 4)

    def pieces(self, cells: Integers, rows: Mask, into_tips: bool) -> Pieces:
        """The `cells`, cut at the edges of the events in `rows` and at any other breaks."""
        pieces = Pieces(cells, np.zeros(len(cells)), np.ones(len(cells)))
        if rows.any():
            pieces = pieces.cut(*self._edges(cells, rows, into_tips))
        unsearched = pieces
        for _ in range(MOST_PIECES - 1):
            cell, t = self._breaks(unsearched, ~rows | (np.arange(len(rows)) == 0))
            if not len(cell):
                break
            pieces = pieces.cut(cell, t)
            unsearched = pieces.only(np.isin(pieces.cell, cell))
        return pieces

    def shared_out(self, pieces: Pieces, nodes: Nodes) -> tuple[Integers, Floats, Floats]:
        """The cells that are in a few pieces, their new values, and the change in log weights."""
        _, counts = np.unique(pieces.cell, return_counts=True)
        counts = counts.repeat(counts)
        few = (counts > 1) & (counts <= MOST_PIECES)
        cell, low, high = pieces.only(few)
        cells, own = np.unique(cell, return_inverse=True)
        order = nodes.u.shape[1]
        # Each piece gets two nodes, and of the others a share that grows slowly with its width.
        claims = np.cbrt(high - low)
        spare = claims / np.bincount(own, claims)[own] * (order - 2 * counts[few])
        sizes = 2 + np.diff(np.cumsum(spare).round(), prepend=0).astype(np.intp)
        places, weights = rules.gausses(sizes)
        widths = (high - low).repeat(sizes)
        t = (low.repeat(sizes) + widths * places).reshape(-1, order)
        panel = cells % len(self.axis)
        start, stop, _, sign = self.axis.panels[: SIGN + 1, panel, None]
        logs = np.log(abs(stop - start) * (widths * weights).reshape(t.shape))
        logs += abs(sign) * (start + (stop - start) * t) - nodes.log_weight[panel]
        return cells, self._values(cells, t), logs

    def _x(self, cells: Integers, t: Floats) -> Floats:
        axis = self.axis.only(cells % len(self.axis))
        start, stop = axis.panels[:2, :, None]
        return axis.position(start + (stop - start) * t)

    def _values(self, cells: Integers, t: Floats) -> Floats:
        """Functions × cells × places, for a row of places `t` in each of the `cells`."""
        points = self.points[:, cells // len(self.axis)].repeat(t.shape[1], axis=1)
        points[self.position] = self._x(cells, t).ravel()
        return self.functions(points).reshape(-1, *t.shape)

    def _breaks(self, pieces: Pieces, rows: Mask) -> tuple[Integers, Floats]:
        """A jump or kink of the functions in `rows`, for each piece in which one is found."""
        cell, low, high = pieces.only(pieces.high - pieces.low > 4 * NEAR)
        low, high = low + NEAR, high - NEAR
        t = low[:, None] + (high - low)[:, None] * rules.lobatto(25).nodes
        values, x = self._values(cell, t), self._x(cell, t[:, [0, -1]])
        grain = 1e-9 + 64 * EPSILON * abs(x[:, 0] / (x[:, 1] - x[:, 0]))
        floors = grain * abs(values - values[..., :1]).max(axis=2)
        floors += 64 * EPSILON * abs(values[..., 0])
        rough = abs(values @ rules.last_coefficients(25)).max(axis=2) > floors
        row, piece = np.nonzero(rough & rows[:, None])

        def heights(which: Integers, t: Floats) -> Floats:
            return self._values(cell[piece[which]], t)[row[which], np.arange(len(which))]

        t = located(heights, low[piece], high[piece], floors[row, piece])
        piece, first = np.unique(piece[found := ~np.isnan(t)], return_index=True)
        return cell[piece], t[found][first]

    def _sides(self, cells: Integers, t: Floats, rows: Mask) -> Mask:
        values = self._values(cells, t)
        return np.concat([values[:1] == -np.inf, values[1:][rows[1:]] == 1])

    def _edges(self, cells: Integers, rows: Mask, into_tips: bool) -> tuple[Integers, Floats]:
        """Where events change in the `cells`.

        Near its tip, a region is too narrow for nodes to hit. So the middle of it, on the last line
        that sees it, becomes a probe for all lines.
        """
        inside = np.clip(rules.lobatto(25).nodes, 1e-12, 1 - 1e-12)
        t = np.tile(inside, (len(cells), 1))
        sides = self._sides(cells, t, rows)
        seen = -1
        for _ in range(MOST_PASSES):
            own, step = np.nonzero(np.diff(sides).any(axis=0))
            edges = Pieces(cells[own], t[own, step], t[own, step + 1])
            if not into_tips or len(own) == seen or not len(tips := self._tips(edges, rows)):
                break
            start, stop, anchor, sign = self.axis.panels[: SIGN + 1, cells % len(self.axis), None]
            u = np.where(sign, np.log(np.maximum(sign * (tips - anchor), 1e-300)), tips)
            probes = np.clip((u - start) / (stop - start), inside[0], inside[-1])
            t, seen = np.hstack([t, probes]), len(own)
            sides = np.concat([sides, self._sides(cells, probes, rows)], axis=2)
            order = t.argsort(kind="stable")
            t, sides = np.take_along_axis(t, order), np.take_along_axis(sides, order[None])
        return edges.cell, self._narrowed(edges, rows)

    def _narrowed(self, brackets: Pieces, rows: Mask) -> Floats:
        """The edge in each bracket. The fewer there are, the more places each step can try."""
        cell, low, high = brackets
        if not len(cell):
            return low
        bits = int(np.clip(np.log2(4096 / len(cell)), 1, 6))
        first, width = self._sides(cell, low[:, None], rows), high - low
        for _ in range(0, 44, bits):
            width = width / 2**bits
            t = low[:, None] + width[:, None] * np.arange(1, 2**bits)
            before = (self._sides(cell, t, rows) == first).all(axis=0)
            low = low + width * before.cumprod(axis=1).sum(axis=1)
        return low + width / 2

    def _tips(self, brackets: Pieces, rows: Mask) -> Floats:
        """The middle of the closest two edges, on lines that have two more than a neighbour."""
        line = brackets.cell // len(self.axis)
        counts = np.bincount(line, minlength=self.points.shape[1])
        padded = np.pad(counts, 1, "edge")
        tips = np.flatnonzero(counts >= np.minimum(padded[:-2], padded[2:]) + 2)[:16]
        brackets, line = brackets.only(chosen := np.isin(line, tips)), line[chosen]
        x = self._x(brackets.cell, self._narrowed(brackets, rows)[:, None])[:, 0]
        middles = []
        for own in (x[line == tip] for tip in tips):
            closest = np.diff(own).argmin()
            middles.append(own[closest : closest + 2].mean())
        return np.unique(middles)
